"""The cache is private, outlives no meter or site, and need not be writable."""

import errno
import os
import shutil
import sys
from datetime import date

import pytest
from typer.testing import CliRunner

from core.cli import app
from core.daily_run import run_daily
from core.domain.settings import Forest, Settings
from core.models.state_files import read_states
from tests.support.storage import import_meters, simulate_building

SETTINGS = Settings(forest=Forest(trees=2), learn_until=date(2024, 3, 10))


@pytest.fixture
def service(service):
    service.update_config(settings=SETTINGS)
    import_meters(service, simulate_building("Gym", weeks=12))
    return service


def count_cached_meters(service):
    """Return the number of meters with a model state, and the number with a prediction."""
    return tuple(len(list(service.cache_directory.glob(pattern))) for pattern in ("models/*/*", "evaluation/*/*"))


def evaluate_with_second_meter(service):
    """Return the record of the second meter's import."""
    record = import_meters(service, simulate_building("Pool", weeks=12, seed=1))
    service.run_evaluation()
    assert count_cached_meters(service) == (2, 2)
    return record


@pytest.mark.skipif(sys.platform == "win32", reason="Windows has no POSIX permissions.")
def test_only_the_owner_can_read_an_existing_cache_directory_after_an_evaluation(service):
    service.cache_directory.mkdir(parents=True)
    service.cache_directory.chmod(0o755)
    service.run_evaluation()
    assert service.cache_directory.stat().st_mode & 0o777 == 0o700


@pytest.mark.parametrize("operation", [lambda each: each.run_evaluation(), lambda each: each.delete_meter("Gym")])
def test_the_fitted_models_of_format_1_are_deleted(service, operation):
    (directory := service.cache_directory / "scikit-learn-1.9.1").mkdir(parents=True)
    (directory / "meter.pickle").touch()
    operation(service)
    assert not directory.exists()


def test_undoing_the_only_import_of_a_meter_deletes_its_cache(service):
    service.undo_import(evaluate_with_second_meter(service).id)
    assert count_cached_meters(service) == (1, 1)
    assert list(read_states(service.cache_directory, SETTINGS, ["Gym", "Pool"])) == ["Gym"]


def test_a_meter_can_be_deleted_with_a_read_only_cache_which_a_later_evaluation_prunes(service, monkeypatch):
    def raise_read_only(*_, **__):
        raise OSError(errno.EROFS, "Read-only file system")

    evaluate_with_second_meter(service)
    with monkeypatch.context() as patch:
        patch.setattr("os.unlink", raise_read_only)
        service.delete_meter("Pool")
    assert count_cached_meters(service) == (2, 2)
    service.run_evaluation()
    assert count_cached_meters(service) == (1, 1)


@pytest.mark.parametrize("uses_command", [False, True])
def test_a_restore_deletes_the_cache_of_meters_that_the_backup_lacks(workspace, service, tmp_path, uses_command):
    workspace.write_backup(path := tmp_path / "backup.sqlite")
    evaluate_with_second_meter(service)
    if uses_command:
        arguments = ["restore", str(path), "--replace", "--workspace", str(workspace.directory)]
        assert CliRunner().invoke(app, arguments).exit_code == 0
    else:
        workspace.restore_backup(path)
    assert not service.cache_directory.exists()


def test_the_daily_run_deletes_only_the_cache_that_an_evaluation_wrote_after_its_site_was_deleted(workspace, service):
    deleted = workspace.create_site("Library", service.timezone)
    service.run_evaluation()
    workspace.delete_site("Library")
    shutil.copytree(service.cache_directory, deleted.cache_directory)
    assert run_daily(workspace, backup_count=0) == []
    assert list(workspace.cache_directory.iterdir()) == [service.cache_directory]


def test_deleting_the_weather_deletes_the_cached_responses(service):
    (directory := service.cache_directory / "weather").mkdir(parents=True)
    (directory / "42.10_-72.59_forecast.json").touch()
    service.delete_weather()
    assert not directory.exists()


def test_an_inaccessible_cache_directory_stops_no_run_deletion_or_restore(workspace, service, tmp_path, monkeypatch):
    def deny_cache_access(function):
        def call_function(path=".", *arguments, **options):
            if str(path).startswith(str(workspace.cache_directory)):
                raise PermissionError(errno.EACCES, "Permission denied")
            return function(path, *arguments, **options)

        return call_function

    for name in ("stat", "lstat", "scandir", "mkdir"):  # permissions have no effect on root
        monkeypatch.setattr(os, name, deny_cache_access(getattr(os, name)))
    assert run_daily(workspace, backup_count=0) == []
    workspace.write_backup(path := tmp_path / "backup.sqlite")
    service.delete_meter("Gym")
    workspace.restore_backup(path)
    assert list(service.list_meters()) == ["Gym"]
