"""Connections to the SQLite file, and transactions on it."""

import sqlite3
import uuid
from collections.abc import Iterator
from contextlib import AbstractContextManager, closing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from ..errors import MeterwatchError
from ..io.files import flush_file
from .access import restrict_connection
from .secret_store import SecretStore

TEMPORARY_PREFIX = ".meterwatch-"
_BUSY_TIMEOUT_SECONDS = 120

_REMEDIES = {
    sqlite3.SQLITE_FULL: "Free some disk space and try again.",
    sqlite3.SQLITE_IOERR: "Check that the disk has free space, and try again.",
    sqlite3.SQLITE_BUSY: "Another process is writing to it; try again when that has finished.",
    sqlite3.SQLITE_READONLY: "Check that its directory is writable.",
    sqlite3.SQLITE_CANTOPEN: "Check that its directory exists and is writable.",
    sqlite3.SQLITE_CORRUPT: "Restore a backup; the daily run keeps some in {backups}.",
    sqlite3.SQLITE_NOTADB: "Restore a backup; the daily run keeps some in {backups}.",
}


@dataclass(frozen=True)
class Database:
    """Each transaction has its own connection, so threads can share one instance."""

    path: Path
    read_only: bool = False
    people: frozenset[str] | None = None
    """If set, `begin_read` shows only the buildings that list one of these, and every other access is refused."""

    @property
    def secrets(self) -> SecretStore:
        self._require_unrestricted()
        return SecretStore(self.path.with_name("secrets"))

    @property
    def backup_directory(self) -> Path:
        return self.path.with_name("backups")

    def connect(self) -> AbstractContextManager[sqlite3.Connection]:
        """Open a connection in autocommit mode. Closing it rolls back any open transaction."""
        self._require_unrestricted()
        return self._open_connection()

    @contextmanager
    def _open_connection(self) -> Iterator[sqlite3.Connection]:
        try:
            with closing(sqlite3.connect(self.path, timeout=_BUSY_TIMEOUT_SECONDS, isolation_level=None)) as connection:
                connection.row_factory = sqlite3.Row
                connection.execute("PRAGMA foreign_keys = ON")
                connection.execute("PRAGMA journal_size_limit = 16000000")
                yield connection
        except sqlite3.Error as error:
            remedy = _REMEDIES.get(getattr(error, "sqlite_errorcode", 0) & 0xFF)
            if remedy is None:
                raise
            remedy = remedy.format(backups=self.backup_directory)
            raise MeterwatchError(f"{self.path}: {error}, so nothing was changed. {remedy}") from error

    @contextmanager
    def begin_read(self) -> Iterator[sqlite3.Connection]:
        """Open a snapshot, which neither waits for a writer nor blocks one."""
        with self._open_connection() as connection:
            connection.execute("BEGIN")
            if self.people is not None:
                restrict_connection(connection, self.people)
            yield connection

    @contextmanager
    def begin_write(self) -> Iterator[sqlite3.Connection]:
        """Open a transaction that takes the write lock before its first read, so that what it reads stays valid."""
        self.require_writable()
        with self.connect() as connection:
            connection.execute("BEGIN IMMEDIATE")
            yield connection
            connection.execute("COMMIT")

    def require_writable(self) -> None:
        if self.read_only:
            raise MeterwatchError("The workspace is read-only for viewers; ask an editor to make the change.")
        self._require_unrestricted()

    def _require_unrestricted(self) -> None:
        if self.people is not None:
            raise MeterwatchError(
                "Your access is limited to your buildings; ask an editor of the whole site to do this."
            )

    def copy_into(self, target: "Database") -> None:
        """Replace the contents of `target` with the last committed state, in one transaction."""
        with self.connect() as source_connection, target.connect() as target_connection:
            source_connection.backup(target_connection)

    def move_to(self, path: Path) -> None:
        """Replace `path` atomically with this closed database, and let only its owner read it."""
        self.path.chmod(0o600)
        flush_file(self.path)  # `VACUUM INTO` does not sync its output
        self.path.replace(path)


@contextmanager
def create_temporary_database(parent_directory: Path) -> Iterator[Database]:
    """Yield a database with no file yet, in a private directory from which it can be renamed atomically."""
    with TemporaryDirectory(dir=parent_directory, prefix=TEMPORARY_PREFIX) as directory:
        yield Database(Path(directory, "temporary.sqlite"))


def generate_revision() -> str:
    """Return a random id. A counter could repeat a cache key after a restore, or in another workspace."""
    return uuid.uuid4().hex


@dataclass(frozen=True)
class SiteTransaction:
    """An open transaction on one site. The functions of this package take it as their first argument."""

    connection: sqlite3.Connection
    site_row: sqlite3.Row
    """The row of `sites` at the start of the transaction."""

    @property
    def timezone(self) -> str:
        return str(self.site_row["timezone"])

    @property
    def data_revision(self) -> str:
        """The part of the revision that a verdict does not change."""
        return str(self.site_row["revision"][:32])

    def execute(self, sql: str, **parameters: Any) -> sqlite3.Cursor:
        """Execute `sql` with named `parameters`, and with `:site_id` bound."""
        return self.connection.execute(sql, {"site_id": self.site_row["id"], **parameters})

    def insert_row(self, table: str, on_conflict: str = "ABORT", /, **values: Any) -> int:
        """Insert `values` and the site's id into `table`, and return the rowid."""
        columns = ["site_id", *values]
        sql = f"INSERT OR {on_conflict} INTO {table} ({', '.join(columns)}) VALUES (:{', :'.join(columns)})"
        return self.execute(sql, **values).lastrowid or 0

    def update_site(self, **values: Any) -> None:
        assignments = ", ".join(f"{column} = :{column}" for column in values)
        self.execute(f"UPDATE sites SET {assignments} WHERE id = :site_id", **values)

    def renew_revision(self) -> None:
        """Invalidate the cached predictions and the last evaluation run."""
        self.update_site(revision=generate_revision())

    def renew_verdict_revision(self) -> None:
        """Like `renew_revision`, but keep `data_revision`, which is the first 32 characters of the revision."""
        update = "UPDATE sites SET revision = substr(revision, 1, 32) || :suffix WHERE id = :site_id"
        self.execute(update, suffix=generate_revision())
