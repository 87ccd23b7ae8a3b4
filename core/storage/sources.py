"""Each site's sources, their state, and the keys of the files that they have imported."""

import json
from collections.abc import Iterable
from dataclasses import asdict
from datetime import date, datetime
from typing import Any

from ..io.read_options import ReadOptions
from ..sources.source import Source, SourceState
from .database import SiteTransaction

_TIME_FIELDS = ("complete_until", "last_success_at", "last_new_data_at", "last_failure_at", "failing_since")


def read_sources(transaction: SiteTransaction) -> list[Source]:
    """Return the sources, oldest first."""
    rows = transaction.execute("SELECT settings, state FROM sources WHERE site_id = :site_id ORDER BY rowid")
    return [_decode_source(*row) for row in rows]


def write_source(transaction: SiteTransaction, source: Source) -> None:
    upsert = (
        "INSERT INTO sources VALUES (:site_id, :id, :settings, :state) "
        "ON CONFLICT DO UPDATE SET settings = :settings, state = :state"
    )
    transaction.execute(upsert, **_encode_source(source))


def write_state(transaction: SiteTransaction, source: Source, keys: Iterable[str] = ()) -> None:
    """Store the state of `source` and add its imported `keys`, unless it has since been edited or removed."""
    update = "UPDATE sources SET state = :state WHERE site_id = :site_id AND id = :id AND settings = :settings"
    if transaction.execute(update, **_encode_source(source)).rowcount:
        for key in filter(None, keys):
            transaction.insert_row("source_files", "IGNORE", source_id=source.id, file_key=json.dumps(key))


def read_imported_keys(transaction: SiteTransaction, source_id: str) -> frozenset[str]:
    query = "SELECT file_key FROM source_files WHERE site_id = :site_id AND source_id = :id"
    return frozenset(json.loads(key) for (key,) in transaction.execute(query, id=source_id))


def delete_imported_keys(transaction: SiteTransaction, source_id: str) -> None:
    transaction.execute("DELETE FROM source_files WHERE site_id = :site_id AND source_id = :id", id=source_id)


def delete_source(transaction: SiteTransaction, source_id: str) -> None:
    transaction.execute("DELETE FROM sources WHERE site_id = :site_id AND id = :id", id=source_id)


def _encode_source(source: Source) -> dict[str, str]:
    settings = asdict(source)
    state = settings.pop("state")
    texts = (json.dumps(each, default=lambda time: time.isoformat(), sort_keys=True) for each in (settings, state))
    return dict(zip(("id", "settings", "state"), (source.id, *texts), strict=True))


def _decode_fields(text: str) -> dict[str, Any]:
    return {name: tuple(value) if isinstance(value, list) else value for name, value in json.loads(text).items()}


def _decode_source(settings_text: str, state_text: str) -> Source:
    settings, state = _decode_fields(settings_text), _decode_fields(state_text)
    state |= {name: datetime.fromisoformat(state[name]) for name in _TIME_FIELDS if state[name]}
    settings["backfill_from"] = date.fromisoformat(settings["backfill_from"])
    settings["options"] = ReadOptions(**settings["options"])
    return Source(**settings, state=SourceState(**state))
