"""The summary of each site's latest evaluation, from which overviews and digests are built without fitting."""

import json
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pyarrow as pa

from .database import SiteTransaction
from .serialization import decode_table, decode_timestamp, encode_table, encode_timestamp
from .sites import read_config


@dataclass(frozen=True)
class EvaluationRun:
    created_at: pd.Timestamp
    revision: str
    is_current: bool
    """Whether the site still has the revision and the sensitivity that were evaluated."""
    skipped_meters: Mapping[str, str]
    """The reason for each meter that was not evaluated."""
    has_failures: bool = False
    """Whether a meter was skipped for a reason other than insufficient history."""


def write_run(
    transaction: SiteTransaction,
    revision: str,
    sensitivity: int,
    daily_totals: pd.DataFrame,
    insufficient_history: Mapping[str, str],
    failed: Mapping[str, str],
) -> None:
    transaction.insert_row(
        "evaluation_runs",
        "REPLACE",
        revision=revision,
        sensitivity=sensitivity,
        created_at=encode_timestamp(),
        skipped_meters=json.dumps({"insufficient_history": insufficient_history, "failed": failed}),
        daily_totals=encode_table(pa.Table.from_pandas(daily_totals, preserve_index=False)),
    )


def read_run(transaction: SiteTransaction) -> EvaluationRun | None:
    query = "SELECT revision, sensitivity, created_at, skipped_meters FROM evaluation_runs WHERE site_id = :site_id"
    if (row := transaction.execute(query).fetchone()) is None:
        return None
    skipped, created_at = json.loads(row["skipped_meters"]), decode_timestamp(row["created_at"], transaction.timezone)
    is_current = row[:2] == (transaction.site_row["revision"], read_config(transaction).sensitivity)
    reasons = skipped["insufficient_history"] | skipped["failed"]
    return EvaluationRun(created_at, row["revision"], is_current, reasons, bool(skipped["failed"]))


def read_daily_totals(transaction: SiteTransaction, last_days: int | None = None) -> pd.DataFrame | None:
    row = transaction.execute("SELECT daily_totals FROM evaluation_runs WHERE site_id = :site_id").fetchone()
    if row is None:
        return None
    table = decode_table(row[0], read_dictionary=["meter", "day_type"])
    if last_days and len(dates := table["date"].to_numpy()):
        table = table.filter(dates > dates.max() - np.timedelta64(last_days, "D"))
    totals: pd.DataFrame = table.to_pandas()
    return totals
