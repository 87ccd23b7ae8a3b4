"""Read-only queries on an SQLite file. They create no file, and cannot read Meterwatch's own data."""

import os
import sqlite3
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from datetime import datetime
from pathlib import Path
from typing import Any

from ...directories import APPLICATION_ID, DATABASE_NAME
from ...errors import MeterwatchError
from .. import limits
from ..protocol import Request, TransientError
from . import NOT_READ_ONLY, Cursor, build_timeout_error, get_query_timeout_seconds

PLACEHOLDER = ":since"
MAX_ROW_BYTES = 100_000
_ALLOWED_ACTIONS = {sqlite3.SQLITE_SELECT, sqlite3.SQLITE_READ, sqlite3.SQLITE_FUNCTION, sqlite3.SQLITE_RECURSIVE}
"""ATTACH and VACUUM INTO, which a read-only connection permits, could read and create other files."""
_PROGRESS_STEP_COUNT = 100_000
_OWN_DATA = "The file is Meterwatch's own database, backup or secret, which a source may not read."


class _Cursor(sqlite3.Cursor):
    """Applies the timeout to each batch, and detects a write to a file that is read without locks."""

    deadline = 0.0
    unlocked_file: tuple[Path, int] | None = None
    """The path and its modification time in nanoseconds."""

    def restart_timeout(self) -> None:
        self.deadline = time.monotonic() + get_query_timeout_seconds()

    def fetchmany(self, size: int | None = 1) -> list[Any]:
        self.restart_timeout()
        rows = super().fetchmany(size)
        if self.unlocked_file and self.unlocked_file[0].stat().st_mtime_ns != self.unlocked_file[1]:
            raise TransientError("The database file changed while it was read.")
        return rows


@contextmanager
def execute_query(request: Request, query: str, since: datetime) -> Iterator[Cursor]:
    path = _resolve_path(request.values["path"])
    is_immutable = _is_closed_wal_database(path)
    uri = f"{path.as_uri()}?mode=ro&{'immutable' if is_immutable else 'readonly_shm'}=1"
    try:
        with closing(sqlite3.connect(uri, limits.TIMEOUT_SECONDS, uri=True)) as connection:
            cursor = connection.cursor(_Cursor)
            cursor.unlocked_file = (path, path.stat().st_mtime_ns) if is_immutable else None
            if connection.execute("PRAGMA application_id").fetchone()[0] == APPLICATION_ID:
                raise MeterwatchError(_OWN_DATA, "path")
            connection.execute("PRAGMA temp_store = MEMORY")
            connection.text_factory = lambda text: text.decode(errors="replace")
            connection.setlimit(sqlite3.SQLITE_LIMIT_LENGTH, MAX_ROW_BYTES)
            connection.set_authorizer(_authorize_action)
            connection.set_progress_handler(
                lambda: request.cancelled.is_set() or time.monotonic() > cursor.deadline, _PROGRESS_STEP_COUNT
            )
            cursor.restart_timeout()
            yield cursor.execute(query, {"since": f"{since:%Y-%m-%d %H:%M:%S}"})
    except sqlite3.Error as error:
        raise _convert_error(error) from None


def _authorize_action(action: int, table: str | None, *_: str | None) -> int:
    """SQLite reports the use of a table-valued function, such as json_each, as an update of its schema table."""
    is_allowed = action in _ALLOWED_ACTIONS or (action, table) == (sqlite3.SQLITE_UPDATE, "sqlite_master")
    return sqlite3.SQLITE_OK if is_allowed else sqlite3.SQLITE_DENY


def _resolve_path(text: str) -> Path:
    path = Path(os.path.expanduser(text.strip('"')))  # noqa: PTH111 (Path.expanduser raises for an unknown user)
    if not path.is_absolute():
        raise MeterwatchError(f"The database file must be an absolute path, not {text}.", "path")
    if not (os.access(path, os.R_OK) and path.is_file()):
        raise MeterwatchError(f"{text} is not a file that Meterwatch can read.", "path")
    path = path.resolve()
    # This precedes any open(): closing a descriptor releases every lock that this process holds on the file.
    database, parent_database = path.with_name(DATABASE_NAME), path.parent.parent / DATABASE_NAME
    is_database = database.exists() and path.name.lower().startswith(DATABASE_NAME)
    if is_database or (path.parent.name.lower() == "secrets" and parent_database.exists()):
        raise MeterwatchError(_OWN_DATA, "path")
    return path


def _is_closed_wal_database(path: Path) -> bool:
    """Even a read-only connection would create -wal and -shm files beside it, unless it is opened as immutable."""
    with path.open("rb") as file:
        return file.read(20)[18:] == b"\2\2" and not Path(f"{path}-wal").exists()


def _convert_error(error: sqlite3.Error) -> MeterwatchError:
    code = getattr(error, "sqlite_errorcode", 0) & 0xFF
    if code == sqlite3.SQLITE_INTERRUPT:
        return build_timeout_error()
    if code == sqlite3.SQLITE_BUSY:
        return TransientError("Another program holds a lock on the database file.")
    if code in (sqlite3.SQLITE_NOTADB, sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_CANTOPEN, sqlite3.SQLITE_READONLY):
        return MeterwatchError(f"The file cannot be read as an SQLite database ({error}).", "path")
    if code == sqlite3.SQLITE_AUTH or "one statement" in str(error):
        return MeterwatchError(NOT_READ_ONLY, "query")
    return MeterwatchError(f"The query failed ({str(error).rstrip('.')}).", "query")
