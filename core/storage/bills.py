"""Bills as each import gave them, and the billed meters that are derived from those."""

import json
from collections.abc import Collection
from datetime import date
from functools import reduce
from typing import Any

import pandas as pd

from ..domain.bill import Bill, BilledMeter
from ..domain.meter import MeterLike, MeterSummary
from ..domain.time import get_local_midnight
from ..io.bills.merge import merge_billed_meters
from .changes import record_change
from .database import SiteTransaction

_NOMINAL_INTERVAL = pd.Timedelta(days=30)
_WHERE_NAME = "WHERE site_id = :site_id AND name = :name"


def read_billed_meter_summaries(transaction: SiteTransaction) -> dict[str, MeterSummary]:
    """Return the billed meters in order of first import. `interval` is nominal."""
    query = "SELECT name, unit, commodity, role, start, end FROM billed_meters WHERE site_id = :site_id ORDER BY rowid"
    rows, timezone = transaction.execute(query).fetchall(), transaction.timezone
    days = {row[column] for row in rows for column in ("start", "end")}
    midnights = {day: get_local_midnight(date.fromisoformat(day), timezone).tz_convert(timezone) for day in days}
    return {
        name: MeterSummary(name, unit, commodity, _NOMINAL_INTERVAL, midnights[start], midnights[end], role)
        for name, unit, commodity, role, start, end in rows
    }


def read_billed_meters(transaction: SiteTransaction, names: Collection[str] | None = None) -> dict[str, BilledMeter]:
    """Return all billed meters, or those among `names`."""
    query = (
        "SELECT name, bills, unit, commodity, role FROM billed_meters WHERE site_id = :site_id "
        "AND (:names = 'null' OR name IN (SELECT value FROM json_each(:names))) ORDER BY rowid"
    )
    rows = transaction.execute(query, names=json.dumps(None if names is None else list(names)))
    return {row["name"]: _decode_meter(*row) for row in rows}


def insert_bills(transaction: SiteTransaction, import_id: int, meter: BilledMeter) -> None:
    """Store the bills that one import gives for `meter`. They take precedence over those of earlier imports."""
    alias = {name: each for each, name in read_bill_aliases(transaction).items()}.get(meter.name)
    transaction.insert_row("imported_bills", import_id=import_id, alias=alias, **_encode_meter(meter))
    _derive_meter(transaction, meter.name)


def delete_imported_bills(transaction: SiteTransaction, import_id: int) -> None:
    delete = "DELETE FROM imported_bills WHERE site_id = :site_id AND import_id = :id RETURNING name"
    for (name,) in transaction.execute(delete, id=import_id).fetchall():
        _derive_meter(transaction, name)


def delete_bills(transaction: SiteTransaction, name: str) -> None:
    for table in ("imported_bills", "bill_aliases"):
        transaction.execute(f"DELETE FROM {table} {_WHERE_NAME}", name=name)
    transaction.execute("DELETE FROM dismissed_bill_flags WHERE site_id = :site_id AND meter = :name", name=name)
    _derive_meter(transaction, name)


def read_bill_aliases(transaction: SiteTransaction, *, unconfirmed_only: bool = False) -> dict[str, str]:
    query = "SELECT alias, name FROM bill_aliases WHERE site_id = :site_id AND NOT (:only AND is_confirmed)"
    return dict(transaction.execute(f"{query} ORDER BY rowid", only=unconfirmed_only))


def confirm_bill_alias(transaction: SiteTransaction, alias: str) -> None:
    transaction.execute(
        "UPDATE bill_aliases SET is_confirmed = 1 WHERE site_id = :site_id AND alias = :alias", alias=alias
    )


def move_bills(transaction: SiteTransaction, name: str, meter: MeterLike, *, is_confirmed: bool) -> None:
    """Give the bills of `name` to `meter`, and make `name` an alias of it for later files."""
    assignments = "alias = name, name = :target, commodity = :commodity, role = :role"
    parameters = {"name": name, "target": meter.name, "commodity": meter.commodity, "role": meter.role}
    transaction.execute(f"UPDATE imported_bills SET {assignments} {_WHERE_NAME}", **parameters)
    transaction.insert_row("bill_aliases", "REPLACE", alias=name, name=meter.name, is_confirmed=is_confirmed)
    for each in (name, meter.name):
        _derive_meter(transaction, each)


def restore_bill_names(transaction: SiteTransaction, name: str) -> None:
    """Reverse every `move_bills` to the meter `name`. Each alias then maps to itself."""
    transaction.execute(f"UPDATE bill_aliases SET name = alias, is_confirmed = 1 {_WHERE_NAME}", name=name)
    update = f"UPDATE imported_bills SET name = alias, alias = NULL {_WHERE_NAME} AND alias IS NOT NULL RETURNING name"
    for each in {name, *(alias for (alias,) in transaction.execute(update, name=name).fetchall())}:
        _derive_meter(transaction, each)


def read_dismissed_flags(transaction: SiteTransaction) -> set[tuple[str, str]]:
    """Return the meter and the key of each dismissed flag."""
    return set(
        map(tuple, transaction.execute("SELECT meter, flag_key FROM dismissed_bill_flags WHERE site_id = :site_id"))
    )


def write_flag_dismissal(transaction: SiteTransaction, meter: str, flag_key: str, is_dismissed: bool) -> None:
    if is_dismissed:
        transaction.insert_row("dismissed_bill_flags", "REPLACE", meter=meter, flag_key=flag_key)
    else:
        delete = "DELETE FROM dismissed_bill_flags WHERE site_id = :site_id AND meter = :meter AND flag_key = :key"
        transaction.execute(delete, meter=meter, key=flag_key)


def _derive_meter(transaction: SiteTransaction, name: str) -> None:
    record_change(transaction, "bills", name)
    query = f"SELECT name, bills, unit, commodity, role FROM imported_bills {_WHERE_NAME} ORDER BY import_id, rowid"
    if not (parts := [_decode_meter(*row) for row in transaction.execute(query, name=name)]):
        transaction.execute(f"DELETE FROM billed_meters {_WHERE_NAME}", name=name)
        return
    meter = reduce(merge_billed_meters, parts)
    columns = _encode_meter(meter) | {"start": str(meter.start), "end": str(meter.end)}
    # An update keeps the rowid, which orders the meters.
    update = f"UPDATE billed_meters SET {', '.join(f'{column} = :{column}' for column in columns)} {_WHERE_NAME}"
    if not transaction.execute(update, **columns).rowcount:
        transaction.insert_row("billed_meters", **columns)


def _encode_meter(meter: BilledMeter) -> dict[str, str]:
    bills = json.dumps([list(vars(bill).values()) for bill in meter.bills], default=str)
    return {"name": meter.name, "bills": bills, "unit": meter.unit, "commodity": meter.commodity, "role": meter.role}


def _decode_meter(name: str, text: str, *properties: Any) -> BilledMeter:
    bills = (Bill(date.fromisoformat(start), date.fromisoformat(end), *rest) for start, end, *rest in json.loads(text))
    return BilledMeter(name, tuple(bills), *properties)
