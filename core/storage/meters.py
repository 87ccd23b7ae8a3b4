"""Meters and their readings."""

import json
import math
from datetime import datetime
from functools import lru_cache, partial
from typing import Any

import numpy as np
import pandas as pd

from ..domain.meter import Meter, MeterSummary, Role
from ..domain.time import DAY
from ..io.readings.resampling import to_epoch_seconds
from ..io.units import infer_role
from .bills import delete_bills
from .changes import BEGINNING_S, find_first_difference, record_change, remove_meter_name
from .chunks import Columns, read_chunks, write_chunks
from .database import SiteTransaction
from .derived_tables import delete_derived_rows
from .meter_sources import delete_source
from .serialization import decode_timestamp, encode_timestamp

_CHUNKS = "reading_chunks"
_WHERE_NAME = "WHERE site_id = :site_id AND name = :name"


def read_meter_summaries(transaction: SiteTransaction) -> dict[str, MeterSummary]:
    rows = transaction.execute(
        "SELECT name, unit, commodity, interval_seconds, first_reading, read_until, facts FROM meters "
        "WHERE site_id = :site_id ORDER BY rowid"
    )
    decode = partial(decode_timestamp, timezone=transaction.timezone)
    return {
        name: MeterSummary(
            name, unit, commodity, pd.Timedelta(seconds, "s"), decode(first), decode(until), _get_role(name, facts)
        )
        for name, unit, commodity, seconds, first, until, facts in rows
    }


def read_meter_names(transaction: SiteTransaction) -> set[str]:
    """Return the names of the meters that have readings or bills."""
    query = " UNION ".join(f"SELECT name FROM {each} WHERE site_id = :site_id" for each in ("meters", "billed_meters"))
    return {name for (name,) in transaction.execute(query)}


def read_span(transaction: SiteTransaction, name: str) -> tuple[int, int] | None:
    """Return `first_reading` and `read_until` of the meter `name` in UTC seconds, or None if it has no readings."""
    row = transaction.execute(f"SELECT first_reading, read_until FROM meters {_WHERE_NAME}", name=name).fetchone()
    if row is None:
        return None
    first_s, until_s = (int(datetime.fromisoformat(text).timestamp()) for text in row)
    return first_s, until_s


def _get_role(name: str, facts: str) -> Role:
    """Format 1 stored no role, so its solar meters would count as use."""
    role: Role = json.loads(facts).get("role") or infer_role(name)
    return role


def read_meter(
    transaction: SiteTransaction, name: str, start: pd.Timestamp | None = None, end: pd.Timestamp | None = None
) -> Meter | None:
    """Return the meter with the intervals that begin from `start` to before `end`, or None if there are none."""
    start_s, end_s = (None if each is None else math.ceil(each.timestamp()) for each in (start, end))
    row = transaction.execute(f"SELECT * FROM meters {_WHERE_NAME}", name=name).fetchone()
    if row is None or not (columns := read_chunks(transaction, _CHUNKS, name, start_s, end_s)):
        return None
    time_s = columns.pop("time_s")
    is_regular = (np.diff(time_s) == row["interval_seconds"]).all()
    index = (
        _get_regular_index(int(time_s[0]), len(time_s), row["interval_seconds"]).view()
        if is_regular
        else _to_index(time_s)
    )
    series = {column: pd.Series(values, index, copy=False) for column, values in columns.items()}
    jumps = map(pd.Timestamp, json.loads(row["facts"]).get("register_jumps", ()))
    facts: dict[str, Any] = {"role": _get_role(name, row["facts"]), "readings": series.pop("value"), **series}
    facts["register_jumps"] = tuple(each for each in jumps if index[0] <= each <= index[-1])
    interval = pd.Timedelta(row["interval_seconds"], "s")
    return Meter(name, interval=interval, unit=row["unit"], commodity=row["commodity"], **facts)


@lru_cache(maxsize=8)  # most meters of a site share one index, which is half of their size
def _get_regular_index(start_s: int, count: int, step_s: int) -> pd.DatetimeIndex:
    return _to_index(start_s + step_s * np.arange(count))


def _to_index(time_s: np.ndarray) -> pd.DatetimeIndex:
    return pd.DatetimeIndex((time_s * 10**9).view("datetime64[ns]"), tz="UTC")


def write_meter(transaction: SiteTransaction, name: str, meter: Meter | None, start_s: int | None = None) -> None:
    """Store `meter`, or remove the readings of `name` if it is None, and log the first interval that differs.

    With `start_s`, `meter` replaces only the intervals from then on, and must have the stored type and series.
    """
    if meter is None:
        transaction.execute(f"DELETE FROM meters {_WHERE_NAME}", name=name)
        write_chunks(transaction, _CHUNKS, name, {})
        return record_change(transaction, "readings", name)
    row = transaction.execute(f"SELECT * FROM meters {_WHERE_NAME}", name=name).fetchone()
    old, new = read_chunks(transaction, _CHUNKS, name, start_s), _get_columns(meter)
    old_jumps = json.loads(row["facts"]).get("register_jumps", []) if row else []
    jumps = [each for each in old_jumps if start_s is not None and pd.Timestamp(each).timestamp() < start_s]
    jumps += map(encode_timestamp, meter.register_jumps)
    first, last = (pd.Timestamp(each, unit="s", tz="UTC") for each in new["time_s"][~np.isnan(new["value"])][[0, -1]])
    # A local day may last 23 or 25 hours.
    duration = pd.DateOffset(days=meter.interval.days) if meter.interval >= DAY else meter.interval
    meter_type = {"unit": meter.unit, "commodity": meter.commodity, "interval_seconds": meter.interval.total_seconds()}
    columns = meter_type | {
        "first_reading": encode_timestamp(first) if start_s is None else row["first_reading"],
        "read_until": encode_timestamp(last.tz_convert(transaction.timezone) + duration),
        "facts": json.dumps({"role": meter.role, "register_jumps": jumps}),
    }
    # An update keeps the rowid, which orders the meters.
    update = f"UPDATE meters SET {', '.join(f'{column} = :{column}' for column in columns)} {_WHERE_NAME}"
    if not transaction.execute(update, name=name, **columns).rowcount:
        transaction.insert_row("meters", name=name, **columns)

    is_same_type = row is not None and all(row[column] == value for column, value in meter_type.items())
    if is_same_type and _get_role(name, row["facts"]) == meter.role and old.keys() == new.keys():
        starts_s = [int(pd.Timestamp(each).timestamp()) for each in set(jumps) ^ set(old_jumps)]
        starts_s += [each for each in [find_first_difference(old, new)] if each is not None]
    else:
        assert start_s is None
        starts_s = [BEGINNING_S]
    if starts_s:
        is_changed = new["time_s"] >= (first_s := min(starts_s))
        write_chunks(transaction, _CHUNKS, name, {column: each[is_changed] for column, each in new.items()}, first_s)
        record_change(transaction, "readings", name, first_s)


def _get_columns(meter: Meter) -> Columns:
    series = {"value": meter.readings, "temperature_c": meter.temperature_c, "gap_use": meter.gap_use}
    values = {column: each.to_numpy(float) for column, each in series.items() if each is not None}
    return {"time_s": to_epoch_seconds(meter.readings.index), **values}


def delete_meter(transaction: SiteTransaction, name: str) -> None:
    write_meter(transaction, name, None)
    delete_source(transaction, name)
    delete_bills(transaction, name)
    for table in ("incidents", "reported_periods", "opportunity_progress"):
        transaction.execute(f"DELETE FROM {table} WHERE site_id = :site_id AND meter = :name", name=name)
    for table in ("import_meters", "import_undo_log"):
        is_of_site = "import_id IN (SELECT id FROM imports WHERE site_id = :site_id)"
        transaction.execute(f"DELETE FROM {table} WHERE meter = :name AND {is_of_site}", name=name)
    remove_meter_name(transaction, name)
    delete_derived_rows(transaction, name)
