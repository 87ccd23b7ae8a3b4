"""For each meter, how far its readings have been evaluated, and how far a verdict has made that result final."""

from collections.abc import Mapping

import pandas as pd

from .database import SiteTransaction
from .serialization import decode_timestamp, encode_timestamp


def read_final_until(transaction: SiteTransaction) -> dict[str, pd.Timestamp]:
    query = "SELECT meter, final_until FROM reported_periods WHERE site_id = :site_id AND final_until IS NOT NULL"
    return {meter: decode_timestamp(text, transaction.timezone) for meter, text in transaction.execute(query)}


def write_reported_periods(
    transaction: SiteTransaction, evaluated_until: Mapping[str, pd.Timestamp], final_until: Mapping[str, pd.Timestamp]
) -> None:
    for meter, until in evaluated_until.items():
        final = encode_timestamp(final_until[meter]) if meter in final_until else None
        values = {"meter": meter, "evaluated_until": encode_timestamp(until), "final_until": final}
        transaction.insert_row("reported_periods", "REPLACE", **values)


def finalize_reported_periods(transaction: SiteTransaction, is_evaluated: bool) -> None:
    """Make final all that has been evaluated, or nothing if the site has no verdict in force.

    With `is_evaluated`, the last evaluation is current, so it covers even the meters of an upgraded site without a row.
    """
    if is_evaluated:
        rows = "SELECT site_id, name, read_until, NULL FROM meters WHERE site_id = :site_id"
        transaction.execute(f"INSERT OR IGNORE INTO reported_periods {rows}")
    transaction.execute(
        "UPDATE reported_periods SET final_until = CASE WHEN EXISTS ("
        "SELECT 1 FROM decisions WHERE site_id = :site_id AND undone_by IS NULL AND action NOT IN ('assign', 'snooze')"
        ") THEN evaluated_until END WHERE site_id = :site_id"
    )


def delete_reported_periods(transaction: SiteTransaction) -> None:
    """Let the next evaluation revise the past, because an input other than a verdict has changed."""
    transaction.execute("DELETE FROM reported_periods WHERE site_id = :site_id")
