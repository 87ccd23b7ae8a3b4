import os
import shutil
import sqlite3
from contextlib import closing
from datetime import date, timedelta
from pathlib import Path

import numpy as np
import pytest

from core.errors import MeterwatchError
from core.io.files import Upload
from core.service.workspace import Workspace
from core.storage.backup import list_daily_backups, restore_backup, write_daily_backup
from tests.support.storage import import_meters, load_values, make_meter

PAGE_BYTES = 4096
CORRUPTIONS = {
    "header": lambda data: b"x" * 100 + data[100:],
    "schema": lambda data: data[:100] + b"x" * 900 + data[1000:],
    "version": lambda data: data[:60] + b"\x7f" * 4 + data[64:],
    "truncated": lambda data: data[: len(data) // 2],
    "first table": lambda data: data[:PAGE_BYTES] + b"x" * PAGE_BYTES + data[2 * PAGE_BYTES :],
    "index": lambda data: data[: 2 * PAGE_BYTES] + b"x" * PAGE_BYTES + data[3 * PAGE_BYTES :],
}


@pytest.fixture
def backup_path(workspace, service, tmp_path_factory):
    """Return a backup in which the only reading is 1."""
    import_meters(service, make_meter([1]))
    workspace.write_backup(path := tmp_path_factory.mktemp("backup") / "backup.sqlite")
    return path


def corrupt_database(workspace, corrupt):
    workspace.database.path.write_bytes(content := corrupt(workspace.database.path.read_bytes()))
    return content


def test_backup_and_restore_work_during_a_read(workspace, service):
    import_meters(service, make_meter([1]))
    with service.begin_read():
        content = workspace.create_backup_bytes()
        import_meters(service, make_meter([2]))
        workspace.restore_backup(Upload("backup.sqlite", content))
    assert load_values(service) == [1]
    with workspace.database.connect() as connection:
        assert connection.execute("PRAGMA journal_mode").fetchone()[0] == "wal"


def test_each_restore_keeps_its_own_private_copy(workspace, service, backup_path):
    paths = {}
    for value in (2, 3, 4):
        import_meters(service, make_meter([value]))
        paths[value] = workspace.restore_backup(backup_path).path
    for value, path in paths.items():
        workspace.restore_backup(path)
        assert load_values(service) == [value]
    assert {path.stat().st_mode & 0o777 for path in (backup_path, *paths.values())} == {0o600}


@pytest.mark.parametrize("corrupt", [lambda _: b"", lambda _: b"meter,kwh\n" * 99, *CORRUPTIONS.values()])
def test_corrupt_backup_changes_nothing(workspace, service, corrupt):
    import_meters(service, make_meter([1]))
    with pytest.raises(MeterwatchError, match=r"^bad\.sqlite (is|has format)"):
        workspace.restore_backup(Upload("bad.sqlite", corrupt(workspace.create_backup_bytes())))
    assert load_values(service) == [1]


@pytest.mark.parametrize("corrupt", CORRUPTIONS.values(), ids=CORRUPTIONS)
def test_damaged_database_is_replaced_and_kept(workspace, service, backup_path, corrupt):
    contents = {}
    for value in (2, 3):
        import_meters(service, make_meter([value]))
        content = corrupt_database(workspace, corrupt)
        replaced = restore_backup(workspace.database, backup_path)
        assert (load_values(service), replaced.is_damaged) == ([1], True)
        contents[replaced.path] = content
    assert [path.read_bytes() == content for path, content in contents.items()] == [True, True]


def test_restore_succeeds_after_random_damage(workspace, service, backup_path):
    random = np.random.default_rng(0)

    def overwrite_bytes(data):
        start = random.integers(len(data) if random.random() < 0.5 else 2 * PAGE_BYTES)
        noise = random.bytes(random.choice([1, 30, 3000]))
        return data[:start] + noise + data[start + len(noise) :]

    for _ in range(30):
        corrupt_database(workspace, overwrite_bytes)
        restore_backup(workspace.database, backup_path)
        assert load_values(service) == [1]


@pytest.mark.parametrize("source_type", ["in use", "copied", "copied with -shm", "linked", "uploaded"])
def test_commits_in_the_write_ahead_log_are_restored(workspace, service, tmp_path_factory, source_type):
    directory, path = tmp_path_factory.mktemp("copy"), workspace.database.path
    import_meters(service, make_meter([1]))
    target, copy_path = Workspace(directory / "target"), directory / "old #1?.sqlite"
    with service.begin_read():  # an open reader prevents the checkpoint
        import_meters(service, make_meter([2]))
        if source_type == "in use":
            target.restore_backup(path)
        for suffix in ("", "-wal", "-shm")[: 2 + ("-shm" in source_type)]:
            shutil.copyfile(f"{path}{suffix}", f"{copy_path}{suffix}")
    contents = [Path(f"{copy_path}{suffix}").read_bytes() for suffix in ("", "-wal")]
    if source_type == "uploaded":
        target.restore_backup(*(Upload("old.sqlite", content) for content in contents))
    elif source_type == "linked":
        (directory / "link").symlink_to(copy_path)
        target.restore_backup(directory / "link")
    elif source_type != "in use":
        target.restore_backup(copy_path)
    assert load_values(target.get_site(service.name)) == [2]
    assert [Path(f"{copy_path}{suffix}").read_bytes() for suffix in ("", "-wal")] == contents


def test_backup_overwrites_only_a_backup_or_an_empty_file(workspace, service, backup_path):
    directory = backup_path.parent
    (directory / "readings.csv").write_text("meter,kwh\n")
    with closing(sqlite3.connect(directory / "other.sqlite")) as connection:
        connection.execute("CREATE TABLE other (value)")
    other_database_path = Workspace(directory / "other").database.path
    for path in (directory / "readings.csv", directory / "other.sqlite", other_database_path, workspace.database.path):
        content = path.read_bytes()
        with pytest.raises(MeterwatchError, match="another name"):
            workspace.write_backup(path)
        assert path.read_bytes() == content
    (directory / "empty").touch()
    import_meters(service, make_meter([2]))
    for path in (backup_path, directory / "empty"):
        workspace.write_backup(path)
        workspace.restore_backup(path)
        assert load_values(service) == [2]


def test_daily_backups_rotate_and_other_files_stay(workspace, service):
    workspace.database.backup_directory.mkdir()
    (own_path := workspace.database.backup_directory / "daily-keep.sqlite").touch()
    for day in (1, 2, 3, 4):
        import_meters(service, make_meter([day]))
        write_daily_backup(workspace.database, date(2024, 1, day), 3)
    assert write_daily_backup(workspace.database, date(2024, 1, 4), 3) is None
    paths = list_daily_backups(workspace.database)
    assert [path.name for path in paths] == [f"daily-2024-01-0{day}.sqlite" for day in (4, 3, 2)]
    workspace.restore_backup(paths[1])
    assert (load_values(service), own_path.exists()) == ([3], True)


def test_daily_backup_deletes_only_old_temporary_directories(workspace, service):
    paths = [workspace.directory / name for name in (".meterwatch-old", ".restore-old", ".other", ".meterwatch-new")]
    for path in paths:
        path.mkdir()
    for path in paths[:3]:
        os.utime(path, (0, 0))
    write_daily_backup(workspace.database, date(2024, 1, 1), 1)
    assert [path.exists() for path in paths] == [False, False, True, True]


@pytest.mark.parametrize("corruption", ["first table", "index"])
def test_damaged_database_does_not_displace_a_daily_backup(workspace, service, corruption):
    path = write_daily_backup(workspace.database, day := date(2024, 1, 1), 1)
    corrupt_database(workspace, CORRUPTIONS[corruption])
    with pytest.raises(MeterwatchError, match=r"[Rr]estore"):
        write_daily_backup(workspace.database, day + timedelta(1), 1)
    assert list(path.parent.iterdir()) == [path]


def test_locked_database_is_not_taken_for_a_damaged_one(workspace, service, backup_path, monkeypatch):
    import_meters(service, make_meter([2]))
    with workspace.database.connect() as connection:
        connection.execute("PRAGMA locking_mode = EXCLUSIVE")
        connection.execute("BEGIN EXCLUSIVE")
        monkeypatch.setattr("core.storage.database._BUSY_TIMEOUT_SECONDS", 0)
        with pytest.raises(MeterwatchError, match="Another process"):
            workspace.restore_backup(backup_path)
    assert load_values(service) == [2]
