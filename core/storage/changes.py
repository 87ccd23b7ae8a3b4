"""The log of changes to readings, bills and weather, from which results are updated incrementally."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal

import numpy as np
import pandas as pd

from .chunks import Columns
from .database import SiteTransaction, generate_revision

BEGINNING = pd.Timestamp("1900-01-01", tz="UTC")
"""The start of a change that affects every date."""
BEGINNING_S = int(BEGINNING.timestamp())
_MAX_ENTRY_COUNT = 100_000


@dataclass(frozen=True)
class Changes:
    """The first timestamp, in UTC, at which each series differs. A deleted meter is not listed."""

    meters: Mapping[str, pd.Timestamp]
    weather: pd.Timestamp | None
    bills: frozenset[str]


def record_change(
    transaction: SiteTransaction,
    subject: Literal["readings", "bills", "weather"],
    meter: str | None = None,
    start_s: int = BEGINNING_S,
) -> None:
    """Log a change from `start_s` on, and renew the site's revision."""
    token = generate_revision()[:16]
    entry_id = transaction.insert_row("changes", token=token, subject=subject, meter=meter, start_s=start_s)
    # The unary plus makes SQLite search by id.
    transaction.execute("DELETE FROM changes WHERE +site_id = :site_id AND id <= :id", id=entry_id - _MAX_ENTRY_COUNT)
    transaction.renew_revision()


def read_change_marker(transaction: SiteTransaction) -> str:
    """Return the argument for a later `read_changes`. It is random, so no other history of the site repeats it."""
    row = transaction.execute("SELECT id, token FROM changes WHERE site_id = :site_id ORDER BY id DESC").fetchone()
    return f"{row['id']}-{row['token']}" if row else ""


def read_changes(transaction: SiteTransaction, marker: str) -> Changes | None:
    """Return the changes since `marker`, or None if the log does not have it, as after a restore."""
    entry_id, _, token = marker.partition("-")
    query = "SELECT 1 FROM changes WHERE site_id = :site_id AND id = :id AND token = :token"
    if not transaction.execute(query, id=entry_id, token=token).fetchone():
        return None
    query = "SELECT subject, meter, min(start_s) FROM changes WHERE site_id = :site_id AND id > :id GROUP BY 1, 2"
    rows = transaction.execute(query, id=int(entry_id)).fetchall()
    timestamps = {start_s: pd.Timestamp(start_s, unit="s", tz="UTC") for start_s in {row[2] for row in rows}}
    return Changes(
        {meter: timestamps[start_s] for subject, meter, start_s in rows if subject == "readings" and meter},
        next((timestamps[start_s] for subject, _, start_s in rows if subject == "weather"), None),
        frozenset(meter for subject, meter, _ in rows if subject == "bills" and meter),
    )


def remove_meter_name(transaction: SiteTransaction, meter: str) -> None:
    """Erase the name of a deleted `meter`. Its entries stay, since they may be markers."""
    transaction.execute("UPDATE changes SET meter = NULL WHERE site_id = :site_id AND meter = :meter", meter=meter)


def find_first_difference(old: Columns, new: Columns) -> int | None:
    """Return the first `time_s` at which two sorted series with the same columns differ, or None if they are equal."""
    if not (old and new):
        return int((old or new)["time_s"][0]) if old or new else None
    count = min(len(old["time_s"]), len(new["time_s"]))
    differs = np.zeros(count + 1, bool)
    differs[count] = True
    for name in old:
        before, after = old[name][:count], new[name][:count]
        differs[:count] |= (before != after) & ~(np.isnan(before) & np.isnan(after))
    row = int(differs.argmax())
    return min((int(each["time_s"][row]) for each in (old, new) if row < len(each["time_s"])), default=None)
