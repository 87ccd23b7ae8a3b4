"""One channel of one file, as rows and as evidence for its meter's convention."""

import hashlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from typing import Any

import numpy as np
import pyarrow as pa

from ...domain.meter import Commodity, Meter
from ...errors import MeterwatchError
from ..channel import DAY_S, HOUR_S, NO_OFFSET, Channel, TimeAxis
from ..read_options import Alignment, ReadOptions
from ..read_result import Finding, MeterOrigin
from ..readings.conversion import ChannelConverter, resolve_role, resolve_unit
from ..readings.timeline import Timeline, build_timeline
from ..units import Unit, find_commodity, infer_commodity, parse_unit
from .source import (
    BY_CONVENTION,
    CODES,
    EXTRAPOLATED,
    GUESSED,
    MEASURED,
    Convention,
    MeterSource,
    apply_format_1_stamps,
    make_rows,
    select_latest_rows,
)

MIN_ROWS_FOR_INTERVAL = 4
_PLACEHOLDER_MINUTES = 5
"""The interval at which a single row is read. Its real one comes from the meter's other rows."""


@dataclass(frozen=True, eq=False)
class Piece:
    channel: Channel
    file_name: str
    layout_hash: str
    timezone: str
    options: ReadOptions
    """`stamps` and `values` are as given for this import. The others include the meter's own defaults."""
    format_1_stamps: Alignment | None = None
    """What format 1 saved for the layout, if the meter has had no import since."""
    is_layout_unit: bool = False
    """Whether `options.unit` is what format 1 saved for the layout, which may be another meter's."""

    @cached_property
    def unit(self) -> Unit:
        return resolve_unit(self.channel, self.options, self.timezone, self.file_name)

    def get_options(self, **defaults: Any) -> ReadOptions:
        """Return the options, with `defaults` for those that were not given."""
        times = self.channel.time_axis.wall_times
        if times.period_s is None and not np.ptp(times.wall_s):
            defaults["interval_minutes"] = defaults.get("interval_minutes") or _PLACEHOLDER_MINUTES
        return replace(self.options, **{name: getattr(self.options, name) or each for name, each in defaults.items()})

    def convert_alone(self, **defaults: Any) -> tuple[Meter, MeterOrigin, list[Finding]]:
        """Return what the reader makes of the channel without the meter's other rows."""
        findings: list[Finding] = []
        converter = ChannelConverter(self.file_name, self.timezone, self.get_options(**defaults), findings, {})
        return *converter.convert_channel(self.channel), findings


def compute_digest(meter_name: str, pieces: Sequence[Piece]) -> str:
    """Return a hash that is equal for a copy, even one that was saved again with other quotes or line ends."""
    digest = hashlib.sha256(meter_name.encode())
    for channel in (piece.channel for piece in pieces):
        digest.update(channel.time_axis.wall_times.wall_s.tobytes() + np.nan_to_num(channel.values, nan=-1).tobytes())
    return digest.hexdigest()[:24]


def has_conflicts(piece: Piece, source: MeterSource | None, earlier: Sequence[Piece]) -> bool:
    """Return whether `piece` has other values than `source` or an `earlier` piece at the wall times that they share."""
    series = [(each.channel.time_axis.wall_times.wall_s, each.channel.values) for each in earlier]
    if source:
        rows, factor = source.rows[::-1], parse_unit(source.convention.unit or source.convention.base_unit).factor
        series.append((rows["time_s"] + rows["offset_s"], rows["value"] / factor))
    for wall_s, values in series:
        _, old, new = np.intersect1d(wall_s, piece.channel.time_axis.wall_times.wall_s, return_indices=True)
        differences = np.abs(values[old] - piece.channel.values[new])
        if (differences > 1e-6).sum() > 0.1 * (differences >= 0).sum():
            return True
    return False


def add_piece(source: MeterSource, piece: Piece, minutes: int | None) -> tuple[MeterSource, np.ndarray]:
    """Return `source` with what `piece` says about its convention, and the rows of `piece`, not yet appended.

    `minutes` is the meter's interval, which a short piece may not show.
    """
    channel, given, stated_stamps = piece.channel, piece.options, piece.channel.time_axis.alignment
    has_both_ends = bool(stated_stamps) and channel.time_axis.wall_times.length_s is not None
    is_same_layout = source.convention.layout_hash in ("", piece.layout_hash)
    # What a file of another source states is no evidence about the usual source, and is not overridden for it.
    follows_stamps = bool(given.stamps or not stated_stamps or is_same_layout)
    follows_stamps &= not (has_both_ends and stated_stamps == "start")
    if follows_stamps and not has_both_ends:
        source = _adopt_format_1_rows(source, piece.format_1_stamps or stated_stamps)
    convention, stated_values = source.convention, "interval" if piece.unit.is_rate else channel.value_type
    is_overridden = given.values or (convention.values and piece.layout_hash == convention.layout_hash)
    follows_values = not stated_values or (is_overridden and not piece.unit.is_rate)
    stamps = given.stamps or convention.stamps or stated_stamps or source.interpretation.stamps
    rows = _extract_rows(piece, stamps if follows_stamps else stated_stamps, minutes)
    if has_both_ends or not follows_stamps:
        rows["stamps"] = CODES["end" if has_both_ends else stated_stamps]
    rows["values"] = BY_CONVENTION if follows_values else CODES[stated_values]

    for name in ("stamps", "values"):
        value, is_guess = getattr(given, name), is_same_layout and not getattr(convention, name)
        if (
            value not in (None, getattr(source.interpretation, name))
            and not is_guess
            and not _is_reimport(source, rows)
        ):
            source = _freeze_rows(source, name)  # the source has changed its convention, so the history was right
    changes = {name: getattr(given, name) or getattr(convention, name) for name in ("stamps", "values", "clock")}
    if follows_stamps:
        if not is_same_layout and convention.stated_stamps and not changes["stamps"]:
            source = _freeze_rows(source, "stamps")
        times = channel.time_axis.wall_times
        bounds_s = [*source.convention.file_span_s, *_get_file_span(channel.time_axis)]
        changes |= {
            "layout_hash": piece.layout_hash,
            "stated_stamps": stated_stamps or (convention.stated_stamps if is_same_layout else None),
            "date_order": given.date_order,
            "decimal": given.decimal,
            "has_offsets": times.offset_s is not None and bool((times.offset_s != NO_OFFSET).all()),
            "file_span_s": (min(bounds_s), max(bounds_s)),
        }
    if follows_values:
        changes["header"] = next(iter(channel.descriptions), "")
        changes["has_register_peer"] = convention.has_register_peer or channel.has_register_peer
    changes["unit"] = (convention.unit if channel.unit else None) or piece.unit.name
    return replace(source, convention=replace(source.convention, **changes)), rows


def merge_meter_type(name: str, convention: Convention | None, piece: Piece) -> Convention:
    """Return `convention`, or a new meter's, with the commodity and role of `piece`. Raise if they conflict."""
    channel, unit = piece.channel, piece.unit
    override = piece.options.corrections.get(channel.name, {})
    commodity = override.get("commodity") or channel.commodity or infer_commodity(unit, *channel.descriptions)
    if convention is None:
        role = override.get("role") or resolve_role(channel, commodity)
        return Convention(unit.base_unit, commodity, role, is_export=channel.is_export)
    # Format 1 did not infer a commodity from every name that gives one.
    if "commodity" in override or (not convention.unit and find_commodity(name, base_unit=unit.base_unit) == commodity):
        convention = replace(convention, commodity=commodity)
    is_stated = channel.commodity or find_commodity(*channel.descriptions, base_unit=unit.base_unit)
    is_same_unit = unit.base_unit == convention.base_unit
    require_same_type(
        name, convention, unit.base_unit, commodity if is_stated or not is_same_unit else convention.commodity
    )
    return replace(convention, role=override.get("role") or convention.role)


def require_same_type(name: str, convention: Convention, base_unit: str, commodity: Commodity) -> None:
    if (convention.base_unit, convention.commodity) != (base_unit, commodity):
        raise MeterwatchError(
            f"{name} is stored as {convention.commodity} in {convention.base_unit}, but the file has {commodity} in "
            f"{base_unit}; give the right unit, or another name for the meter."
        )


def _adopt_format_1_rows(source: MeterSource, stamps: Alignment | None) -> MeterSource:
    """Put the rows that format 1 read with `stamps` under the convention, so that a correction moves them too."""
    convention = source.convention
    if not stamps or convention.layout_hash or convention.format_1_stamps or source.rows["import_id"].all():
        return source
    convention = replace(convention, format_1_stamps=stamps, stated_stamps=stamps)
    return MeterSource(convention, source.rows, replace(source.interpretation, stamps=stamps))


def _get_file_span(axis: TimeAxis) -> list[int]:
    bounds_s = axis.file_first_s, axis.file_last_s, axis.wall_times.wall_s.min(), axis.wall_times.wall_s.max()
    return [int(each) for each in bounds_s if each is not None]


@contextmanager
def release_parsed_files() -> Iterator[None]:
    """On exit, return the memory of the parsed tables to the system. A cached axis refers to its whole table."""
    try:
        yield
    finally:
        _build_timeline.cache_clear()
        pa.default_memory_pool().release_unused()


@lru_cache(maxsize=2)  # the columns of a wide table share one axis
def _build_timeline(axis: TimeAxis, timezone: str, options: ReadOptions) -> tuple[Timeline, np.ndarray]:
    """Return the timeline of `axis`, and the UTC time that each of its rows wrote."""
    times, has_lengths = axis.wall_times, axis.wall_times.length_s is not None
    timeline = build_timeline(axis, timezone, options, False)
    if not has_lengths and (timeline.length_s >= DAY_S - HOUR_S).all():
        # A register needs the time of day, and a date at midnight is a local date on any clock.
        if not (times.wall_s % DAY_S).any():
            axis, options = replace(axis, wall_times=replace(times, offset_s=None)), replace(options, clock=None)
        timeline = build_timeline(axis, timezone, options, True)
        return timeline, timeline.start_s
    is_end = has_lengths or (options.stamps or timeline.inferred_alignment) == "end"
    return timeline, timeline.start_s + timeline.length_s * is_end


def _extract_rows(piece: Piece, stamps: Alignment | None, minutes: int | None) -> np.ndarray:
    channel, times = piece.channel, piece.channel.time_axis.wall_times
    is_date = not (times.wall_s % DAY_S).any()
    options = piece.get_options(
        interval_minutes=None if is_date and np.ptp(times.wall_s) and minutes != 1440 else minutes
    )
    options = ReadOptions(stamps=stamps, clock=options.clock, interval_minutes=options.interval_minutes)
    timeline, time_s = _build_timeline(channel.time_axis, piece.timezone, options)
    is_daily = (timeline.length_s >= DAY_S - HOUR_S) & (timeline.length_s <= DAY_S + HOUR_S)
    # In a few rows, a step may be a gap.
    is_even = len(time_s) >= MIN_ROWS_FOR_INTERVAL and (np.diff(time_s) == timeline.step_s).mean() > 0.5
    is_known = is_even or (is_date and is_daily.all()) or piece.options.interval_minutes or times.length_s is not None
    is_known = is_known or times.period_s or len(time_s) >= 3 * MIN_ROWS_FOR_INTERVAL
    is_measured = np.diff(timeline.start_s, append=0) == timeline.length_s
    if (time_s != timeline.start_s).any():  # end timestamps
        is_measured = np.diff(time_s, prepend=0) == timeline.length_s
    is_measured |= is_daily | (times.length_s is not None)
    rows = make_rows(
        time_s,
        channel.values[timeline.rows] * piece.unit.factor,
        None if channel.temperature_c is None else channel.temperature_c[timeline.rows],
        offset_s=np.round((times.wall_s[timeline.rows] - time_s) / 900) * 900,
        length_s=np.where(is_daily, DAY_S, timeline.length_s),
        is_rate=piece.unit.is_rate,
        length_basis=GUESSED
        if timeline.is_irregular or not is_known
        else np.where(is_measured, MEASURED, EXTRAPOLATED),
    )
    return select_latest_rows(rows)


def _is_reimport(source: MeterSource, rows: np.ndarray) -> bool:
    """Return whether most of `rows` are stored already, as when a file is imported again to correct an option."""
    stored = select_latest_rows(apply_format_1_stamps(source))
    common_s = np.intersect1d(stored["time_s"], rows["time_s"], assume_unique=True)
    return len(common_s) > min(len(rows), len(stored)) / 2


def _freeze_rows(source: MeterSource, name: str) -> MeterSource:
    """Write the current interpretation of the field `name` into the rows, so that no later convention moves them."""
    rows = apply_format_1_stamps(source).copy()
    rows[name][rows[name] == BY_CONVENTION] = CODES[getattr(source.interpretation, name)]
    return replace(source, rows=rows, convention=replace(source.convention, format_1_stamps=None, file_span_s=()))
