"""What new rows do to one stored meter. Nothing here writes, so a preview runs the same code as an import."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd

from ...domain.meter import Meter
from ...errors import MeterwatchError
from ...formatting import format_count
from ..channel import DAY_S, HOUR_S
from ..read_options import Alignment, AmbiguousInputError, NoMetersError
from ..read_result import Finding, MeterOrigin, format_interval
from ..readings.clock import format_local_time
from ..readings.future import find_future_rows
from ..readings.merge import merge_meters
from ..readings.quality import check_quality
from ..readings.resampling import to_epoch_seconds
from .derivation import derive_meter, interpret_rows
from .pieces import MIN_ROWS_FOR_INTERVAL, Piece, add_piece, merge_meter_type, require_same_type
from .source import CODES, GUESSED, MEASURED, ROW, MeterSource, convert_to_source, select_latest_rows
from .window import Window, verify_meter, verify_source

_RELATIVE_TOLERANCE = 1e-9  # two exports of one reading may differ in the last digits
_MAX_SCALE_RATIO = 100
_MAX_REVISED_DAYS = 7
"""Utilities replace the last days' estimates with actual readings, which is no reason to hold a file back."""
_MEANINGS = {
    "start": "the starts of their intervals",
    "end": "the ends of their intervals",
    "interval": "the use in each interval",
    "register": "a running total",
    "level": "the level of a tank",
}


@dataclass(eq=False)
class MeterUpdate:
    """The change to the meter `name`. `stored` and `previous` are its state before, `meter` and `source` after."""

    name: str
    timezone: str
    import_id: int = 1
    stored: Meter | None = None
    previous: MeterSource | None = None
    window: Window | None = None
    """If set, the meters and the sources hold only this part, and adding rows may raise `WholeHistoryNeededError`."""
    meter: Meter | None = field(init=False)
    source: MeterSource | None = field(init=False)
    file_meter: Meter | None = None
    """The readings of the new rows alone."""
    origin: MeterOrigin | None = None
    findings: list[Finding] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    added_count: int = 0
    corrected_count: int = 0
    unchanged_count: int = 0
    is_meter_changed: bool = False
    is_replacement: bool = False
    """Whether the new rows contradict so many readings that they are probably another meter's."""

    def __post_init__(self) -> None:
        self.previous = self.previous or (convert_to_source(self.stored) if self.stored else None)
        self.meter, self.source = self.stored, self.previous

    def add_meter(self, meter: Meter) -> None:
        """Add readings that were not read from a file."""
        new, self.file_meter = convert_to_source(meter), meter
        source = self.source or replace(new, rows=new.rows[:0])
        require_same_type(self.name, source.convention, meter.unit, meter.commodity)
        self._append_rows(source, [new.rows], None if self.source else meter)

    def add_pieces(self, pieces: Sequence[Piece], now_s: int) -> None:
        """Add `pieces`, of which a later one takes precedence, without their rows from after `now_s`."""
        if self.stored and all(map(self._is_stored_export, pieces)):
            self._compare_meters()
            return
        source, groups, minutes = self.source, [], _get_minutes(self.stored)
        for piece in pieces:
            convention = merge_meter_type(self.name, source.convention if source else None, piece)
            source = replace(source, convention=convention) if source else MeterSource(convention, np.empty(0, ROW))
            source, rows = add_piece(source, piece, minutes)
            groups.append(self._drop_future_rows(rows, now_s))
        assert source is not None
        is_whole = not self.source and len(pieces) == 1 and len(groups[0]) == len(rows) >= MIN_ROWS_FOR_INTERVAL
        if is_whole:
            self._read_pieces_alone(pieces, {})
        if self.file_meter and self.origin:
            source = self._adopt_inference(replace(source, rows=rows), piece)
        self._append_rows(source, groups, self.file_meter, pieces)
        if self.stored and self.file_meter and piece.is_layout_unit and not piece.channel.unit:
            _require_same_scale(self.stored, self.file_meter, piece.file_name)

    def _adopt_inference(self, source: MeterSource, piece: Piece) -> MeterSource:
        """Return `source` without rows, keeping an alignment that only the file's other meters give evidence of."""
        convention = source.convention
        if len(piece.channel.time_axis.samples) > 1 and not (convention.stamps or convention.stated_stamps):
            stamps: Alignment = "end" if any(each.kind == "end stamps" for each in self.findings) else "start"
            if interpret_rows(self.name, source, self.timezone).stamps not in (None, stamps):
                convention = replace(convention, stated_stamps=stamps)
        return MeterSource(convention, source.rows[:0])

    def set_stamps(self, stamps: Alignment, format_1_stamps: Alignment) -> None:
        """Read all rows whose files left it open with `stamps`. `format_1_stamps` is what format 1 assumed."""
        assert self.source is not None
        convention = replace(self.source.convention, stamps=stamps)
        if not convention.layout_hash and not self.source.rows["import_id"].all():
            convention = replace(convention, format_1_stamps=convention.format_1_stamps or format_1_stamps)
        self._append_rows(replace(self.source, convention=convention), [], None)

    def _is_stored_export(self, piece: Piece) -> bool:
        """Return whether `piece` lists the stored readings. Storing it would detach them from their convention."""
        assert self.stored is not None
        channel, options = piece.channel, piece.options
        if not channel.is_normalized or options.stamps or options.values:
            return False
        meter, origin, _ = piece.convert_alone()
        readings = meter.readings.dropna()
        is_same_type = (meter.unit, meter.interval) == (self.stored.unit, self.stored.interval)
        if not (is_same_type and np.allclose(readings, self.stored.readings.reindex(readings.index), 1e-9, 1e-9)):
            return False
        self.file_meter, self.origin = replace(meter, name=self.name), origin
        return True

    def _drop_future_rows(self, rows: np.ndarray, now_s: int) -> np.ndarray:
        is_future, note = find_future_rows(self.name, rows["time_s"], rows["value"], now_s, self.timezone)
        if note:
            self.notes.append(f"{self.name}: {note}")
        return np.asarray(rows[~is_future])

    def _read_pieces_alone(self, pieces: Sequence[Piece], defaults: dict[str, object]) -> None:
        """Set `file_meter`, `origin` and `findings` to the reader's, with `defaults` where a file states nothing."""
        for piece in pieces:
            stated = {"stamps": piece.channel.time_axis.alignment, "values": piece.channel.value_type}
            is_home = self.source and self.source.convention.layout_hash == piece.layout_hash
            applicable = {name: value for name, value in defaults.items() if is_home or not stated.get(name)}
            with suppress(NoMetersError):  # one register reading, or part of an interval
                meter, self.origin, findings = piece.convert_alone(**applicable)
                meter = replace(meter, name=self.name)
                self.findings += [replace(each, meter_name=each.meter_name and self.name) for each in findings]
                if self.file_meter:
                    meter, findings = merge_meters(self.file_meter, meter, self.timezone)
                    self.findings += findings
                self.file_meter = meter
        self.findings += check_quality(self.file_meter, self.timezone) if self.file_meter else []

    def _append_rows(
        self, source: MeterSource, groups: list[np.ndarray], whole: Meter | None, pieces: Sequence[Piece] = ()
    ) -> None:
        """Derive the meter with the rows of `groups`, unless it is `whole`, and keep those rows that matter."""
        old_rows = source.rows
        for rows in groups:
            rows["import_id"] = self.import_id
            self._require_fitting_interval(rows)
        source = replace(source, rows=np.concatenate([old_rows, *groups]))
        source = replace(source, interpretation=interpret_rows(self.name, source, self.timezone))
        if self.window and self.stored and self.previous:
            source = verify_source(self.previous, source)
            self.meter = verify_meter(self.window, self.stored, derive_meter(self.name, source, self.timezone), source)
        else:
            self.meter = whole or derive_meter(self.name, source, self.timezone)
        self.source = source
        if pieces and not whole:
            self._read_pieces_alone(
                pieces, vars(source.interpretation) | {"interval_minutes": _get_minutes(self.meter)}
            )
        changed_s = self._compare_meters()
        if self._note_interpretation(source) and self.is_replacement and self.stored:
            # The stored readings moved, so only a difference from where they are now is a contradiction.
            moved = derive_meter(self.name, replace(source, rows=old_rows), self.timezone)
            self.is_replacement = bool(
                moved and self.meter and _is_replacement(moved, self.meter, self.file_meter, self.timezone)
            )
        kept = [old_rows]
        for rows in groups:
            is_needed = _mask_new_rows(np.concatenate(kept), rows) | _mask_nearby_times(rows["time_s"], changed_s)
            kept.append(rows[is_needed])
        self.source = replace(source, rows=np.concatenate(kept))

    def _require_fitting_interval(self, rows: np.ndarray) -> None:
        """Refuse intervals that would blur the stored ones: longer than those and than an hour, or between them."""
        if (
            not self.stored
            or not self.source
            or (rows["length_basis"] == GUESSED).all()
            or np.isnan(rows["value"]).all()
        ):
            return
        if CODES["interval"] < (rows["values"][0] or CODES[self.source.interpretation.values]):
            return
        stored_s, length_s = int(self.stored.interval.total_seconds()), int(np.median(rows["length_s"]))
        phases_s = (rows["time_s"] - to_epoch_seconds(self.stored.readings.index[:1])) % stored_s
        if length_s > max(stored_s, HOUR_S) or (length_s == stored_s <= HOUR_S and phases_s.all()):
            raise MeterwatchError(
                f"{self.name} is stored every {stored_s / 60:g} minutes, and the file's readings, every "
                f"{length_s / 60:g} minutes, do not fit those intervals; export them as before, or give the "
                "meter another name."
            )

    def _note_interpretation(self, source: MeterSource) -> bool:
        """Add a note for each change in how the stored rows are read, and return whether there is any."""
        if not (self.previous and self.corrected_count):
            return False
        before = self.previous.interpretation
        before = replace(before, stamps=before.stamps or source.convention.format_1_stamps)
        changes = [
            f"{self.name}: the stored {noun} are now read as {_MEANINGS[new]}, not as {_MEANINGS[old]}."
            for noun, name in (("timestamps", "stamps"), ("values", "values"))
            if (old := getattr(before, name)) and (new := getattr(source.interpretation, name))
            if old != new
        ]
        self.notes[:0] = changes
        return bool(changes)

    def _compare_meters(self) -> np.ndarray:
        """Set the counts and the note on corrections, and return the start of each reading that changed."""
        old, new = self.stored, self.meter
        if not (old and new):
            self.added_count, self.is_meter_changed = int(new.readings.count()) if new else 0, old is not new
            if not new and self.source:
                self.notes.append(f"{self.name}: its rows are kept until another file completes an interval.")
            return np.empty(0, np.int64)
        if old.interval != new.interval:
            lengths = (format_interval(meter.interval.total_seconds()) for meter in (old, new))
            self.notes.append("{}: the interval changed from {} to {}.".format(self.name, *lengths))
        index, before, after = _align_readings(old, new, self.timezone)
        differs = _mask_differences(before, after)
        is_corrected = differs & ~np.isnan(before)
        self.corrected_count = int(is_corrected.sum())
        self.added_count = int(differs.sum()) - self.corrected_count
        self.unchanged_count = max(
            _count_readings(self.file_meter, max(old.interval, new.interval)) - int(differs.sum()), 0
        )
        self.is_replacement = (
            _is_replacement(old, new, self.file_meter, self.timezone) if self.corrected_count else False
        )
        if self.corrected_count:
            first, last = (format_local_time(time_s, self.timezone) for time_s in index[is_corrected][[0, -1]])
            span = (
                f"the reading of {first}"
                if first == last
                else f"{self.corrected_count:,} readings from {first} to {last}"
            )
            totals = f"from {before[is_corrected].sum():,.2f} to {np.nansum(after[is_corrected]):,.2f} {old.unit}"
            self.notes.append(f"{self.name}: corrected {span}, {totals} in all.")
        self._note_register_gaps(old, new)
        self.is_meter_changed = bool(differs.any()) or not _has_same_context(old, new)
        return np.asarray(index[differs])

    def _note_register_gaps(self, old: Meter, new: Meter) -> None:
        """Add notes on the register rows that were stored but give no interval a reading, so are in no count."""
        if jumps := sorted(set(new.register_jumps) - set(old.register_jumps)):
            first = format_local_time(int(jumps[0].timestamp()), self.timezone)
            self.notes.append(
                f"{self.name}: left out an implausible register reading; the use from {first} is missing."
            )
        if new.gap_use is None or old.interval != new.interval:
            return
        gap_use = new.gap_use.dropna()
        if old.gap_use is not None:
            gap_use = gap_use.drop(old.gap_use.dropna().index, errors="ignore")
        if len(gap_use):
            first = format_local_time(int(gap_use.index[0].timestamp()), self.timezone)
            self.notes.append(
                f"{self.name}: stored the register's rise of {gap_use.sum():,.2f} {new.unit} across "
                f"{format_count(len(gap_use), 'interval')} without a reading, from {first}."
            )


def _get_minutes(meter: Meter | None) -> int | None:
    return int(meter.interval.total_seconds()) // 60 if meter else None


def _require_same_scale(stored: Meter, new: Meter, file_name: str) -> None:
    old_rate, new_rate = (
        each.readings[each.readings > 0].median() / each.interval.total_seconds() for each in (stored, new)
    )
    if max(old_rate / new_rate, new_rate / old_rate) > _MAX_SCALE_RATIO:
        problem = f"{file_name} does not state the unit of {stored.name}, and the one saved for its layout does not fit"
        raise AmbiguousInputError(problem, "unit", "the meter's own")


def _align_readings(old: Meter, new: Meter, timezone: str) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return common interval starts in UTC seconds, and the readings of `old` and of `new` at those."""
    if old.interval != new.interval:
        blank_old, blank_new = (replace(each, readings=each.readings * np.nan) for each in (old, new))
        old, new = merge_meters(blank_new, old, timezone)[0], merge_meters(blank_old, new, timezone)[0]
    old_s, new_s = (to_epoch_seconds(each.readings.index) for each in (old, new))
    times_s = new_s if np.array_equal(old_s, new_s[: len(old_s)]) else np.union1d(old_s, new_s)
    before, after = np.full((2, len(times_s)), np.nan)
    before[times_s.searchsorted(old_s)] = old.readings.to_numpy(float)
    after[times_s.searchsorted(new_s)] = new.readings.to_numpy(float)
    return times_s, before, after


def _mask_differences(before: np.ndarray, after: np.ndarray) -> np.ndarray:
    return np.asarray(~np.isclose(after, before, _RELATIVE_TOLERANCE, 0, equal_nan=True))


def _count_readings(meter: Meter | None, interval: pd.Timedelta) -> int:
    return int(meter.readings.count() * (meter.interval / interval)) if meter else 0


def _is_replacement(old: Meter, new: Meter, file_meter: Meter | None, timezone: str) -> bool:
    """Return whether most readings that the file repeats differ, over more than a week or half of the history."""
    _, before, after = _align_readings(old, new, timezone)
    differs, interval = _mask_differences(before, after), max(old.interval, new.interval)
    corrected_count, added_count = (differs & ~np.isnan(before)).sum(), (differs & np.isnan(before)).sum()
    days = corrected_count * interval.total_seconds() / DAY_S
    is_long = days > _MAX_REVISED_DAYS or (days > 2 and corrected_count > (~np.isnan(before)).sum() / 2)
    # Zeros agree by chance, as on two gas meters in summer.
    nonzero = file_meter and replace(file_meter, readings=file_meter.readings.where(file_meter.readings != 0))
    return bool(is_long and corrected_count > (_count_readings(nonzero, interval) - added_count) / 2)


def _has_same_context(old: Meter, new: Meter) -> bool:
    """Return whether the meters agree in everything but the values of their readings."""

    def is_equal(first: Any, second: Any) -> bool:
        return first.equals(second) if isinstance(first, pd.Series) else type(first) is type(second) and first == second

    names = vars(old).keys() - {"readings"}
    return len(old.readings) == len(new.readings) and all(
        is_equal(getattr(old, name), getattr(new, name)) for name in names
    )


def _mask_new_rows(stored: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """Return a mask of the `rows`, which are of one piece, that add to the latest `stored` row of their kind."""
    if len(rows):
        is_in_span = (stored["time_s"] >= rows["time_s"][0]) & (stored["time_s"] <= rows["time_s"][-1])
        stored = stored[is_in_span & (stored["stamps"] == rows["stamps"][0]) & (stored["values"] == rows["values"][0])]
    if not (len(rows) and len(stored)):
        return np.ones(len(rows), bool)
    stored = select_latest_rows(stored)
    old = stored[np.searchsorted(stored["time_s"][:-1], rows["time_s"])]
    is_new = (old["time_s"] != rows["time_s"]) | (old["is_rate"] != rows["is_rate"])
    is_new |= (rows["length_basis"] < old["length_basis"]) | (
        (rows["length_basis"] == MEASURED) & (old["length_s"] != rows["length_s"])
    )
    for name in ("value", "temperature_c"):
        is_new |= ~np.isnan(rows[name]) & _mask_differences(old[name], rows[name])
    return np.asarray(is_new)


def _mask_nearby_times(times_s: np.ndarray, changed_s: np.ndarray) -> np.ndarray:
    """Return a mask of `times_s` within a day of `changed_s`. A repeated row there may undo another source's."""
    return np.asarray(
        np.searchsorted(changed_s, times_s - DAY_S - HOUR_S) < np.searchsorted(changed_s, times_s + DAY_S)
    )
