"""Creating a database, and upgrading one of an earlier format."""

import sqlite3
from pathlib import Path

from filelock import FileLock

from ..directories import APPLICATION_ID
from ..errors import MeterwatchError
from .database import Database, create_temporary_database
from .format_1 import remove_recipients, upgrade_format_1
from .schema import FORMAT_VERSION, create_schema
from .secret_store import SecretStore

_UPGRADES = {1: upgrade_format_1}
"""For each earlier version, the function that converts its tables to the next. `create_schema` adds new tables."""


def prepare_database(path: Path) -> None:
    """Create the database at `path` or migrate it, if necessary. Several processes may call this at once."""
    database = Database(path)
    if not path.exists():
        path.touch(mode=0o600)
    with database.begin_read() as connection:
        is_empty = connection.execute("SELECT 1 FROM sqlite_master").fetchone() is None
    if is_empty:
        # SQLite fails, instead of waiting, when two processes change the journal mode at once.
        with FileLock(path.with_suffix(".lock")), database.connect() as connection:
            connection.execute("PRAGMA journal_mode = WAL")
        with database.begin_write() as connection:
            create_schema(connection)
    migrate_database(database, str(path), database.secrets, keep_copy=True)


def migrate_database(database: Database, name: str, secrets: SecretStore, *, keep_copy: bool) -> None:
    """Upgrade `database` in one transaction, and move its passwords to `secrets`. Errors refer to it as `name`."""
    with database.begin_read() as connection:
        is_current = _read_format_version(connection, name) == FORMAT_VERSION
    if not is_current:
        _upgrade_tables(database, name, secrets, keep_copy)
    _erase_deleted_content(database)


def _upgrade_tables(database: Database, name: str, secrets: SecretStore, keep_copy: bool) -> None:
    with database.begin_write() as connection:
        version = _read_format_version(connection, name)
        if version == FORMAT_VERSION:  # another process migrated it while this one waited for the write lock
            return
        if keep_copy:
            with create_temporary_database(database.path.parent) as copy:
                database.copy_into(copy)
                with copy.connect() as copy_connection:
                    remove_recipients(copy_connection)
                    copy_connection.execute("VACUUM")
                copy.move_to(database.path.with_name(f"before-migration-from-format-{version}.sqlite"))
        try:
            for source_version in range(version, FORMAT_VERSION):
                _UPGRADES[source_version](connection, secrets)
        except (LookupError, TypeError, ValueError) as error:
            raise MeterwatchError(
                f"{name} has invalid data for format version {version} ({error!r}), so nothing was changed. "
                "Restore a backup, or use the release that wrote it."
            ) from error
        create_schema(connection)
        connection.execute("CREATE TABLE pending_vacuum (unused)")


def _erase_deleted_content(database: Database) -> None:
    """Erase the passwords that a migration leaves in free pages and in the write-ahead log.

    VACUUM cannot be part of the migration's transaction, so the table `pending_vacuum` exists until it has succeeded.
    """
    with database.connect() as connection:
        if connection.execute("SELECT 1 FROM sqlite_master WHERE name = 'pending_vacuum'").fetchall():
            connection.execute("VACUUM")
            if not connection.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()["busy"]:
                connection.execute("DROP TABLE IF EXISTS pending_vacuum")


def _read_format_version(connection: sqlite3.Connection, name: str) -> int:
    application_id, version = connection.execute("SELECT * FROM pragma_application_id, pragma_user_version").fetchone()
    if application_id != APPLICATION_ID:
        raise MeterwatchError(f"{name} is not a Meterwatch workspace or backup; restore a file that is.")
    if version > FORMAT_VERSION:
        raise MeterwatchError(
            f"{name} has format version {version}, and this release reads up to version {FORMAT_VERSION}; "
            "upgrade Meterwatch."
        )
    return int(version)
