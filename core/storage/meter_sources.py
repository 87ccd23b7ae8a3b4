"""Each meter's source rows and convention."""

import json

import numpy as np

from ..domain.meter import Meter
from ..io.feed.source import ROW, Convention, Interpretation, MeterSource
from ..io.readings.resampling import to_epoch_seconds
from .chunks import read_chunks, write_chunks
from .database import SiteTransaction

_CHUNKS = "source_chunks"
_WHERE_METER = "WHERE site_id = :site_id AND meter = :meter"
_SHARED = np.inf
"""Stands for a value that equals the meter's reading at that time, so that most rows take no space."""


def read_conventions(transaction: SiteTransaction) -> dict[str, tuple[Convention, Interpretation]]:
    rows = transaction.execute("SELECT meter, convention FROM meter_sources WHERE site_id = :site_id ORDER BY rowid")
    return {name: _decode_convention(text) for name, text in rows}


def read_source(
    transaction: SiteTransaction, name: str, meter: Meter | None, start_s: int | None = None
) -> MeterSource | None:
    """Return the source of the stored `meter`, or None if it has had no import since format 1.

    With `start_s`, it has only the rows from then on, and `meter` needs only those readings.
    """
    row = transaction.execute(f"SELECT convention FROM meter_sources {_WHERE_METER}", meter=name).fetchone()
    if row is None:
        return None
    columns = read_chunks(transaction, _CHUNKS, name, start_s)
    order = np.argsort(columns.get("import_id", []), kind="stable")
    rows = np.empty(len(order), ROW)
    for column, values in columns.items():
        rows[column] = values[order]
    rows["value"] = np.where(rows["value"] == _SHARED, _get_readings(meter, rows), rows["value"])
    convention, interpretation = _decode_convention(row["convention"])
    return MeterSource(convention, rows, interpretation)


def write_source(
    transaction: SiteTransaction, name: str, source: MeterSource, meter: Meter | None, start_s: int | None = None
) -> None:
    """Store `source`, or only its rows from `start_s` on. `meter` must be stored too, since they share values."""
    rows = source.rows if start_s is None else source.rows[source.rows["time_s"] >= start_s]
    columns = {column: rows[column] for column in ROW.fields or ()}
    columns["value"] = np.where(rows["value"] == _get_readings(meter, rows), _SHARED, rows["value"])
    write_chunks(transaction, _CHUNKS, name, columns, start_s)
    text = json.dumps([vars(source.convention), vars(source.interpretation)])
    transaction.insert_row("meter_sources", "REPLACE", meter=name, convention=text)


def delete_source(transaction: SiteTransaction, name: str) -> None:
    transaction.execute(f"DELETE FROM meter_sources {_WHERE_METER}", meter=name)
    write_chunks(transaction, _CHUNKS, name, {})


def _decode_convention(text: str) -> tuple[Convention, Interpretation]:
    convention, interpretation = json.loads(text)
    convention["file_span_s"] = tuple(convention["file_span_s"])
    return Convention(**convention), Interpretation(**interpretation)


def _get_readings(meter: Meter | None, rows: np.ndarray) -> np.ndarray:
    """Return, for each row, the reading of `meter` that starts at or next after its time."""
    if meter is None:
        return np.full(len(rows), np.nan)
    return meter.readings.to_numpy(float)[np.searchsorted(to_epoch_seconds(meter.readings.index)[:-1], rows["time_s"])]
