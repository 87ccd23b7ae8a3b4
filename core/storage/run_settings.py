"""The stored settings of the daily run."""

import sqlite3

from pydantic import TypeAdapter

from ..domain.run_settings import RunSettings

_ADAPTER = TypeAdapter(RunSettings)


def read_run_settings(connection: sqlite3.Connection) -> RunSettings:
    row = connection.execute("SELECT settings FROM run_settings").fetchone()
    return _ADAPTER.validate_json(row[0]) if row else RunSettings()


def write_run_settings(connection: sqlite3.Connection, settings: RunSettings) -> None:
    connection.execute("REPLACE INTO run_settings VALUES (1, ?)", (_ADAPTER.dump_json(settings).decode(),))
