"""Backup and restore, while other processes have the database open."""

import json
import shutil
import sqlite3
import time
from contextlib import closing, suppress
from dataclasses import dataclass
from datetime import date
from itertools import count
from pathlib import Path
from tempfile import TemporaryDirectory

from filelock import FileLock

from ..directories import APPLICATION_ID
from ..errors import MeterwatchError
from ..io.files import Upload
from .database import TEMPORARY_PREFIX, Database, create_temporary_database
from .migration import migrate_database, prepare_database
from .serialization import decode_config
from .sites import read_site_names

_JOURNAL_SUFFIXES = ("-wal", "-journal")
_TEMPORARY_MAX_AGE_SECONDS = 24 * 3600
_READ_ERRORS = (MeterwatchError, sqlite3.Error, ValueError)
"""Corruption also appears as a missing table, or as invalid UTF-8 or JSON."""
_SELECT_RECIPIENTS = "SELECT name, json_extract(config, '$.recipients') FROM sites"


@dataclass(frozen=True)
class ReplacedDatabase:
    """The file that holds what a restore replaced."""

    path: Path
    is_damaged: bool


def write_backup(database: Database, path: Path) -> None:
    """Write a verified copy that only its owner can read. `path` may exist only if it is a backup or is empty."""
    path = path.resolve()
    if not path.parent.is_dir() or (path.exists() and not path.is_file()):
        raise MeterwatchError(f"{path} cannot be written; name a file in a directory that exists.")
    # The database's header is not read, since closing any descriptor of it would release this process's locks on it.
    is_database = path.exists() and path.samefile(database.path)
    if is_database or path.name.startswith(f"{database.path.name}-") or (path.exists() and not _is_replaceable(path)):
        raise MeterwatchError(f"{path} is not a Meterwatch backup, so it is not overwritten; choose another name.")
    with create_temporary_database(path.parent) as copy:
        with database.connect() as connection:
            connection.execute("VACUUM INTO ?", (str(copy.path),))
        if not _is_intact(copy):
            raise MeterwatchError(f"{database.path} is damaged, so no backup was written; restore an earlier one.")
        copy.move_to(path)


def create_backup_bytes(database: Database) -> bytes:
    with TemporaryDirectory() as directory:
        write_backup(database, path := Path(directory, "backup.sqlite"))
        return path.read_bytes()


def write_daily_backup(database: Database, day: date, keep_count: int) -> Path | None:
    """Write and return the backup of `day` unless it exists. Only then delete those beyond the newest `keep_count`."""
    path = database.backup_directory / f"daily-{day}.sqlite"
    if path.exists():
        return None
    path.parent.mkdir(0o700, exist_ok=True)
    # Killed backups and restores leave these directories. Those of format 1, also `.restore-*`, contain passwords.
    for pattern in (f"{TEMPORARY_PREFIX}*", ".restore-*", f"{path.parent.name}/{TEMPORARY_PREFIX}*"):
        for leftover in database.path.parent.glob(pattern):
            with suppress(OSError):
                if time.time() - leftover.stat().st_mtime > _TEMPORARY_MAX_AGE_SECONDS:
                    shutil.rmtree(leftover)
    write_backup(database, path)
    for expired in [other for other in list_daily_backups(database) if other != path][keep_count - 1 :]:
        expired.unlink()
    return path


def list_daily_backups(database: Database) -> list[Path]:
    """Return the paths, newest first."""
    return sorted(database.backup_directory.glob("daily-????-??-??.sqlite"), reverse=True)


def restore_backup(database: Database, backup: Path | Upload, wal: Upload | None = None) -> ReplacedDatabase | None:
    """Replace `database`, which may be damaged, and keep it under an unused name unless it has no sites.

    `wal` is the write-ahead log of an uploaded `backup`. That of a path is found beside it.
    """
    database.require_writable()
    with FileLock(database.path.with_name("restore.lock")), create_temporary_database(database.path.parent) as copy:
        _copy_with_journal(backup, wal, copy)
        if not _is_intact(copy):
            raise MeterwatchError(
                f"{backup.name} is corrupt or is not a Meterwatch backup, so nothing was changed; try another."
            )
        migrate_database(copy, backup.name, database.secrets, keep_copy=False)
        site_names, replaced = verify_site_names(database), None
        _merge_recipients(database, copy)
        if site_names is None:
            replaced = ReplacedDatabase(_move_damaged_database(database), is_damaged=True)
            prepare_database(database.path)
        elif site_names:
            replaced = ReplacedDatabase(_find_unused_path(database, "before-restore"), is_damaged=False)
            write_backup(database, replaced.path)
        copy.copy_into(database)
    return replaced


def verify_site_names(database: Database) -> list[str] | None:
    """Create or migrate `database` and return its sites' names, or None if it is damaged or cannot be read."""
    try:
        prepare_database(database.path)
        with database.begin_read() as connection:
            return read_site_names(connection) if _is_intact(database) else None
    except _READ_ERRORS as error:
        if getattr(error.__cause__, "sqlite_errorname", "").startswith(("SQLITE_BUSY", "SQLITE_FULL")):
            raise
        return None


def is_wal_mode(header: bytes) -> bool:
    """Return whether a file that starts with `header` is a workspace's database, as opposed to a backup."""
    return header[18:20] == b"\2\2"


def _is_replaceable(path: Path) -> bool:
    with path.open("rb") as file:
        header = file.read(100)  # SQLite's header, with the application id at offset 68
    return not header or (int.from_bytes(header[68:72]) == APPLICATION_ID and not is_wal_mode(header))


def _is_intact(database: Database) -> bool:
    with suppress(*_READ_ERRORS), database.begin_read() as connection:
        return bool(connection.execute("PRAGMA integrity_check").fetchone()[0] == "ok")
    return False


def _copy_with_journal(source: Path | Upload, wal: Upload | None, copy: Database) -> None:
    """Copy `source` without changing it. Its latest commits may be only in its write-ahead log."""
    if isinstance(source, Upload):
        copy.path.write_bytes(source.content)
        if wal:
            Path(f"{copy.path}-wal").write_bytes(wal.content)
    elif not source.is_file():
        raise MeterwatchError(f"{source} is not a file, so nothing was changed; check the path.")
    elif Path(f"{(source := source.resolve())}-shm").exists():  # it may be in use, so only SQLite can take a snapshot
        try:
            with closing(sqlite3.connect(f"{source.as_uri()}?mode=ro", uri=True)) as reader, copy.connect() as writer:
                reader.backup(writer)
        except (sqlite3.Error, MeterwatchError) as error:
            cause = error.__cause__ or error
            raise MeterwatchError(f"{source.name} cannot be copied, so nothing was changed: {cause}.") from error
    else:
        shutil.copyfile(source, copy.path)
        for suffix in _JOURNAL_SUFFIXES:
            with suppress(FileNotFoundError):
                shutil.copyfile(f"{source}{suffix}", f"{copy.path}{suffix}")


def _merge_recipients(current: Database, restored: Database) -> None:
    """Add the recipients of `current`, if they can be read, to the sites of the same name in `restored`."""
    recipients = {}
    with suppress(*_READ_ERRORS, TypeError), current.begin_read() as connection:
        for name, config in connection.execute("SELECT name, config FROM sites"):
            recipients[name] = [vars(recipient) for recipient in decode_config(config).recipients]
    with restored.begin_write() as connection:
        for name, text in connection.execute(_SELECT_RECIPIENTS).fetchall():
            by_key = {each["key"]: each for each in (*json.loads(text), *recipients.get(name, ()))}
            query = "UPDATE sites SET config = json_set(config, '$.recipients', json(?)) WHERE name = ?"
            connection.execute(query, (json.dumps(list(by_key.values())), name))


def _move_damaged_database(database: Database) -> Path:
    """Rename the database and its journals. The journals go first, since SQLite would apply them to the next one."""
    path = _find_unused_path(database, "damaged")
    for suffix in (*_JOURNAL_SUFFIXES, "-shm", ""):
        with suppress(FileNotFoundError):
            Path(f"{database.path}{suffix}").rename(f"{path}{suffix}").chmod(0o600)
    return path


def _find_unused_path(database: Database, stem: str) -> Path:
    paths = (database.path.with_name(f"{stem}{f'-{number}' * (number > 1)}.sqlite") for number in count(1))
    return next(path for path in paths if not path.exists())
