"""Imports of readings and bills and their undoing, and the read options and inbox files that they used."""

import json
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from ..domain.bill import BilledMeter
from ..domain.meter import Meter
from ..errors import MeterwatchError
from ..formatting import format_count
from ..io.bills.merge import count_bill_changes, require_same_unit
from ..io.feed.derivation import derive_meter, interpret_rows
from ..io.feed.pieces import Piece
from ..io.feed.source import MeterSource
from ..io.feed.update import MeterUpdate
from ..io.feed.window import WholeHistoryNeededError, select_window, slice_meter
from ..io.limits import MAX_METERS, MAX_MISSING_READINGS
from ..io.read_options import ReadOptions
from ..io.readings.resampling import to_epoch_seconds
from .bills import delete_imported_bills, insert_bills, read_billed_meters
from .database import SiteTransaction
from .meter_sources import delete_source, read_source, write_source
from .meters import read_meter, read_span, write_meter
from .serialization import decode_time_series, decode_timestamp, encode_timestamp

_READING_COUNTS = ("added_count", "corrected_count", "unchanged_count")


@dataclass(frozen=True)
class ImportRecord:
    id: int | None
    """None if the import changed nothing, and so was not recorded."""
    source: str
    created_at: pd.Timestamp
    notes: tuple[str, ...]
    """The corrections to each meter, then the reader's findings."""
    meter_count: int
    added_count: int
    corrected_count: int
    unchanged_count: int
    is_undone: bool = False
    bill_counts: tuple[int, ...] = ()
    """The new, corrected and unchanged bills, if the import had any. The other counts are of readings."""

    @property
    def summary(self) -> str:
        counts = {"readings": (self.added_count, self.corrected_count, self.unchanged_count), "bills": self.bill_counts}
        counts = {noun: each for noun, each in counts.items() if any(each)} or {"readings": (0, 0, 0)}
        if self.id is None or all(each[2] and not any(each[:2]) for each in counts.values()):
            stored = " and ".join(f"{each[2]:,} {noun}" for noun, each in counts.items())
            return f"Nothing new: all {stored} were already stored."
        scope = f" of {format_count(self.meter_count, 'meter')}" * (len(counts) == 1)
        return " ".join(
            f"{noun.capitalize()}{scope}: {added:,} new, {corrected:,} corrected, {unchanged:,} unchanged."
            for noun, (added, corrected, unchanged) in counts.items()
        )


class ImportWriter:
    """Stores one import, a meter at a time, so that only one meter's history is in memory."""

    def __init__(self, transaction: SiteTransaction) -> None:
        self.transaction = transaction
        self.import_id: int = transaction.execute("SELECT coalesce(max(id), 0) + 1 FROM imports").fetchone()[0]
        self.notes: list[str] = []
        self.counts = dict.fromkeys(_READING_COUNTS, 0)
        self.bill_counts = np.zeros(3, int)
        self.missing_count = 0
        self.previous_conventions: dict[str, str | None] = {}

    def begin_update(self, name: str) -> MeterUpdate:
        return begin_update(self.transaction, name, self.import_id)

    def add_pieces(self, name: str, pieces: Sequence[Piece], now_s: int) -> MeterUpdate:
        """Return the update of the meter `name` with `pieces`, not yet written."""
        first_s = min(int(piece.channel.time_axis.wall_times.wall_s.min()) for piece in pieces)
        return self._add_rows(name, first_s, lambda update: update.add_pieces(pieces, now_s))

    def add_meter(self, meter: Meter) -> MeterUpdate:
        """Return the update with the readings of `meter`, not yet written."""
        return self._add_rows(meter.name, int(meter.readings.index[0].timestamp()), lambda each: each.add_meter(meter))

    def _add_rows(self, name: str, first_s: int, add_rows: Callable[[MeterUpdate], None]) -> MeterUpdate:
        """Try a window of the history first. A refusal is decided from the whole."""
        with suppress(WholeHistoryNeededError, MeterwatchError):
            if update := _begin_window_update(self.transaction, name, self.import_id, first_s):
                add_rows(update)
                if not update.is_replacement:
                    return update
        add_rows(update := self.begin_update(name))
        return update

    def write_update(self, update: MeterUpdate) -> None:
        self.missing_count += int(update.file_meter.readings.isna().sum()) if update.file_meter else 0
        if self.missing_count > MAX_MISSING_READINGS:
            problem = f"The gaps exceed the limit of {MAX_MISSING_READINGS:,} intervals"
            raise MeterwatchError(f"{problem} at {update.name}; check the years, or split the file.")
        self.notes += update.notes
        self.counts = {name: count + getattr(update, name) for name, count in self.counts.items()}
        source, previous = update.source, update.previous
        if source is None:
            return
        start_s = update.window.start_s if update.window else None
        old = vars(previous.convention) if previous else {}
        changes = {name: value for name, value in old.items() if value != getattr(source.convention, name)}
        if update.is_meter_changed or changes or not previous or len(source.rows) > len(previous.rows):
            self.previous_conventions[update.name] = json.dumps(changes) if changes else None
            meter = update.meter if update.is_meter_changed else update.stored
            write_source(self.transaction, update.name, source, meter, start_s)
        if update.is_meter_changed:
            write_meter(self.transaction, update.name, update.meter, start_s)

    def write_bills(self, meter: BilledMeter) -> None:
        stored = read_billed_meters(self.transaction, [meter.name]).get(meter.name)
        require_same_unit(stored or meter, meter)
        counts = count_bill_changes(stored, meter)
        self.bill_counts += counts
        if any(counts[:2]):
            self.previous_conventions.setdefault(meter.name, None)
            insert_bills(self.transaction, self.import_id, meter)

    def write_record(self, source: str, findings: Iterable[object] = ()) -> ImportRecord:
        """Finish the import of the files `source`. It is not recorded if it changed nothing."""
        transaction, now, meter_count = self.transaction, encode_timestamp(), len(self.previous_conventions)
        names = " UNION ".join(
            f"SELECT name FROM {each} WHERE site_id = :site_id" for each in ("meters", "billed_meters")
        )
        if transaction.execute(f"SELECT count(*) FROM ({names})").fetchone()[0] > MAX_METERS:
            raise MeterwatchError(f"The site would exceed the limit of {MAX_METERS:,} meters; import into a new site.")
        notes = tuple(dict.fromkeys([*self.notes, *map(str, findings)]))
        columns: dict[str, Any] = {"source": source, "meter_count": meter_count, **self.counts}
        bill_counts = tuple(self.bill_counts.tolist()) if self.bill_counts.any() else ()
        if meter_count:
            transaction.insert_row("imports", id=self.import_id, created_at=now, notes=json.dumps(notes), **columns)
            rows = ((self.import_id, *each) for each in self.previous_conventions.items())
            transaction.connection.executemany("INSERT INTO import_meters VALUES (?, ?, ?)", rows)
            if bill_counts:
                insert = "INSERT INTO import_bill_counts VALUES (:id, :counts)"
                transaction.execute(insert, id=self.import_id, counts=json.dumps(bill_counts))
        columns |= {"created_at": decode_timestamp(now, transaction.timezone), "bill_counts": bill_counts}
        return ImportRecord(self.import_id if meter_count else None, notes=notes, **columns)


def begin_update(transaction: SiteTransaction, name: str, import_id: int) -> MeterUpdate:
    meter = read_meter(transaction, name)
    return MeterUpdate(name, transaction.timezone, import_id, meter, read_source(transaction, name, meter))


def _begin_window_update(transaction: SiteTransaction, name: str, import_id: int, first_s: int) -> MeterUpdate | None:
    if not (span := read_span(transaction, name)) or not (window := select_window(*span, first_s)):
        return None
    meter = read_meter(transaction, name, pd.Timestamp(window.rows_start_s, unit="s", tz="UTC"))
    if not meter or not (source := read_source(transaction, name, meter, window.rows_start_s)):
        return None
    return MeterUpdate(name, transaction.timezone, import_id, slice_meter(meter, window.start_s), source, window)


def read_imports(transaction: SiteTransaction) -> list[ImportRecord]:
    query = "SELECT * FROM imports LEFT JOIN import_bill_counts ON import_id = id WHERE site_id = :site_id"
    return [
        ImportRecord(
            created_at=decode_timestamp(row["created_at"], transaction.timezone),
            notes=tuple(json.loads(row["notes"])),
            is_undone=bool(row["is_undone"]),
            bill_counts=tuple(json.loads(row["counts"] or "[]")),
            **{name: row[name] for name in ("id", "source", "meter_count", *_READING_COUNTS)},
        )
        for row in transaction.execute(f"{query} ORDER BY id DESC")
    ]


def undo_import(transaction: SiteTransaction, import_id: int) -> None:
    update = "UPDATE imports SET is_undone = 1 WHERE id = :id AND site_id = :site_id AND NOT is_undone"
    if not transaction.execute(update, id=import_id).rowcount:
        raise MeterwatchError(f"The site has no import {import_id}, or it is already undone.")
    delete = "DELETE FROM import_meters WHERE import_id = :id RETURNING meter, previous_convention"
    for name, text in transaction.execute(delete, id=import_id).fetchall():
        if source := begin_update(transaction, name, import_id).source:
            convention = replace(source.convention, **json.loads(text or "{}"))
            _replace_source(
                transaction, name, MeterSource(convention, source.rows[source.rows["import_id"] != import_id])
            )
    delete = "DELETE FROM import_undo_log WHERE import_id = :id RETURNING meter, previous_readings"
    for name, blob in transaction.execute(delete, id=import_id).fetchall():
        previous = decode_time_series(blob)
        _require_no_later_correction(transaction, import_id, name, previous.index)
        if source := begin_update(transaction, name, import_id).source:
            _replace_source(transaction, name, replace(source, rows=_restore_format_1_rows(source.rows, previous)))
    delete_imported_bills(transaction, import_id)
    transaction.renew_revision()


def _replace_source(transaction: SiteTransaction, name: str, source: MeterSource) -> None:
    if np.isnan(source.rows["value"]).all():
        delete_source(transaction, name)
        return write_meter(transaction, name, None)
    source = replace(source, interpretation=interpret_rows(name, source, transaction.timezone))
    meter = derive_meter(name, source, transaction.timezone)
    write_source(transaction, name, source, meter)
    write_meter(transaction, name, meter)


def _restore_format_1_rows(rows: np.ndarray, previous: pd.DataFrame) -> np.ndarray:
    """Return `rows` with the `previous` values, which format 1 logged because it overwrote them."""
    old, previous = rows[rows["import_id"] == 0], previous.reindex(columns=["value", "temperature_c"])
    _, indices, logged = np.intersect1d(old["time_s"], to_epoch_seconds(previous.index), return_indices=True)
    for name in previous:
        old[str(name)][indices] = previous[name].to_numpy()[logged]
    valid = np.flatnonzero(~np.isnan(old["value"]))
    return np.concatenate([old[valid.min(initial=0) : valid.max(initial=-1) + 1], rows[rows["import_id"] != 0]])


def _require_no_later_correction(transaction: SiteTransaction, import_id: int, meter: str, index: pd.Index) -> None:
    query = (
        "SELECT source, previous_readings FROM imports JOIN import_undo_log ON import_id = id "
        "WHERE site_id = :site_id AND id > :id AND meter = :meter AND corrected_count ORDER BY id DESC"
    )
    for source, blob in transaction.execute(query, id=import_id, meter=meter):
        if decode_time_series(blob)["value"].dropna().index.isin(index).any():
            raise MeterwatchError(f"The later import of {source} corrected these readings of {meter}; undo that first.")


def read_saved_options(transaction: SiteTransaction) -> dict[str, ReadOptions]:
    rows = transaction.execute("SELECT layout_hash, options FROM read_options WHERE site_id = :site_id")
    return {layout_hash: ReadOptions(**json.loads(text)) for layout_hash, text in rows}


def write_saved_options(transaction: SiteTransaction, layout_hash: str, options: ReadOptions) -> None:
    text = json.dumps(asdict(options))
    transaction.insert_row("read_options", "REPLACE", layout_hash=layout_hash, options=text)


def read_inbox_files(transaction: SiteTransaction) -> dict[str, str]:
    """Return the fingerprints of the wholly imported inbox files, oldest first, with the hash that format 1 stored."""
    query = "SELECT fingerprint, sha256 FROM inbox_files WHERE site_id = :site_id ORDER BY rowid"
    return dict(transaction.execute(query))


def is_copy(transaction: SiteTransaction, digest: str, meter: str, inbox_file: str) -> bool:
    """Return whether `digest` repeats the last import of `inbox_file` or, if that file is new, any import."""
    query = "SELECT digest FROM imported_channels WHERE site_id = :site_id AND inbox_file = :file AND meter = :meter"
    if last := transaction.execute(f"{query} ORDER BY rowid DESC", file=inbox_file, meter=meter).fetchone():
        return bool(last[0] == digest)
    query = "SELECT 1 FROM imported_channels WHERE site_id = :site_id AND digest = :digest"
    return transaction.execute(query, digest=digest).fetchone() is not None


def insert_digest(transaction: SiteTransaction, digest: str, meter: str, inbox_file: str) -> None:
    transaction.insert_row("imported_channels", "REPLACE", digest=digest, meter=meter, inbox_file=inbox_file)
