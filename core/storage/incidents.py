"""Incidents, and the decisions about them. Decisions are append-only, so concurrent users cannot overwrite one."""

import hashlib
import sqlite3
from collections import defaultdict
from collections.abc import Iterable
from datetime import date

from ..domain.incident import Incident
from ..domain.incident_record import Action, Decision, IncidentRecord, Verdict
from .database import SiteTransaction
from .evaluation_runs import read_run
from .reported_periods import finalize_reported_periods
from .serialization import decode_incident, decode_timestamp, encode_incident, encode_timestamp


def read_records(
    transaction: SiteTransaction, *, meter: str | None = None, record_id: int | None = None, decided_only: bool = False
) -> list[IncidentRecord]:
    """Return the site's records that pass all the given filters, in order of id."""
    where = (
        "WHERE incidents.site_id = :site_id"
        + " AND meter = :meter" * (meter is not None)
        + " AND incidents.id = :id" * (record_id is not None)
        + " AND incidents.id IN (SELECT incident_id FROM incident_decisions)" * decided_only
    )
    histories, timezone = defaultdict(list), transaction.timezone
    query = (
        "SELECT decisions.*, incident_id, incident_snapshot FROM incidents "
        "JOIN incident_decisions ON incident_id = incidents.id JOIN decisions ON decision_id = decisions.id"
    )
    for row in transaction.execute(f"{query} {where} ORDER BY decision_id", meter=meter, id=record_id):
        histories[row["incident_id"]].append(_decode_decision(row, timezone))
    query = "SELECT id, incident, is_withdrawn FROM incidents"
    return [
        IncidentRecord(row_id, decode_incident(text, timezone), bool(is_withdrawn), tuple(histories[row_id]))
        for row_id, text, is_withdrawn in transaction.execute(f"{query} {where} ORDER BY id", meter=meter, id=record_id)
    ]


def compute_records_digest(transaction: SiteTransaction) -> str:
    """Return a hash of the site's records and decisions, which is much faster than decoding them."""
    digest = hashlib.sha256()
    for columns in ("id, is_withdrawn, incident FROM incidents", "id, undone_by FROM decisions"):
        for row in transaction.execute(f"SELECT {columns} WHERE site_id = :site_id ORDER BY id"):
            digest.update(" ".join(map(str, row)).encode() + b"\n")
    return digest.hexdigest()


def _decode_decision(row: sqlite3.Row, timezone: str) -> Decision:
    return Decision(
        row["id"],
        row["action"] if row["action"] in ("assign", "snooze") else Verdict(row["action"]),
        decode_incident(row["incident_snapshot"], timezone),
        decode_timestamp(row["created_at"], timezone),
        date.fromisoformat(row["day"]) if row["day"] else None,
        *(row[name] for name in ("person", "note", "author", "undone_by")),
    )


def insert_incident(transaction: SiteTransaction, incident: Incident) -> int:
    return transaction.insert_row("incidents", meter=incident.meter, incident=encode_incident(incident))


def update_incident(transaction: SiteTransaction, record_id: int, incident: Incident) -> None:
    update = "UPDATE incidents SET incident = :incident, is_withdrawn = 0 WHERE id = :id"
    transaction.execute(update, incident=encode_incident(incident), id=record_id)


def withdraw_incident(transaction: SiteTransaction, record_id: int) -> None:
    transaction.execute("UPDATE incidents SET is_withdrawn = 1 WHERE id = :id", id=record_id)


def insert_decision(
    transaction: SiteTransaction, record_ids: Iterable[int], action: Action, day: date | None, **text_columns: str
) -> int:
    """Store a decision with a snapshot of each incident, and return its id."""
    decision_id = transaction.insert_row(
        "decisions", action=str(action), day=day and day.isoformat(), created_at=encode_timestamp(), **text_columns
    )
    transaction.connection.executemany(
        "INSERT INTO incident_decisions SELECT id, ?, incident FROM incidents WHERE id = ?",
        [(decision_id, record_id) for record_id in record_ids],
    )
    if isinstance(action, Verdict):
        _apply_verdict_change(transaction)
    return decision_id


def undo_decision(transaction: SiteTransaction, decision_id: int, author: str) -> None:
    update = (
        "UPDATE decisions SET undone_by = :author "
        "WHERE id = :id AND site_id = :site_id AND undone_by IS NULL RETURNING action"
    )
    rows = transaction.execute(update, author=author, id=decision_id).fetchall()
    if rows and rows[0]["action"] in set(Verdict):
        _apply_verdict_change(transaction)


def _apply_verdict_change(transaction: SiteTransaction) -> None:
    finalize_reported_periods(transaction, is_evaluated=bool((run := read_run(transaction)) and run.is_current))
    transaction.renew_verdict_revision()
