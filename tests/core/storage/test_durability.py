"""Killed processes, a full disk and concurrent writers."""

import itertools
import signal

import numpy as np
import pytest

from core.errors import MeterwatchError
from core.service.workspace import Workspace
from tests.support.database import hook_connections, kill_at_statement, requires_fork, start_process, wait_for_exit_code
from tests.support.storage import import_meters, load_values, make_meter

METER_NAMES = ("Gym", "Pool")


def make_random_meters(seed):
    return [make_meter(np.random.default_rng(seed).random(5000), name=name) for name in METER_NAMES]


def load_first_values(service):
    return [load_values(service, name)[0] for name in METER_NAMES]


@requires_fork
def test_import_killed_at_any_statement_is_rolled_back(service):
    import_meters(service, *make_random_meters(0))
    old_values, new_meters = load_first_values(service), make_random_meters(1)
    for index in itertools.count():
        if (exit_code := kill_at_statement(index, lambda: import_meters(service, *new_meters))) == 0:
            break
        assert (exit_code, load_first_values(service), len(service.list_imports())) == (-signal.SIGKILL, old_values, 1)
    assert index > 10
    assert load_first_values(service) == [meter.readings.iloc[0] for meter in new_meters]


def test_full_disk_rolls_back_the_import_and_is_reported(service, monkeypatch):
    def limit_page_count(connection):
        connection.execute(f"PRAGMA max_page_count = {connection.execute('PRAGMA page_count').fetchone()[0] + 14}")

    import_meters(service, *(make_meter([1], name=name) for name in METER_NAMES))
    hook_connections(monkeypatch.setattr, limit_page_count)
    with pytest.raises(MeterwatchError, match="disk is full, so nothing was changed"):
        import_meters(service, *make_random_meters(0))
    monkeypatch.undo()
    assert load_first_values(service) == [1, 1]
    assert import_meters(service, *make_random_meters(0)).added_count == 9998


@requires_fork
def test_io_error_during_an_import_rolls_it_back(service):
    def import_with_file_size_limit():
        import resource

        resource.setrlimit(resource.RLIMIT_FSIZE, (60_000, 60_000))
        with pytest.raises(MeterwatchError, match="free space"):
            import_meters(service, *make_random_meters(0))

    import_meters(service, *(make_meter([1], name=name) for name in METER_NAMES))
    assert wait_for_exit_code(start_process(import_with_file_size_limit)) == 0
    assert load_first_values(service) == [1, 1]


@requires_fork
def test_concurrent_writers_lose_no_update(service):
    def write_alternate_hours(parity):
        for hour in range(parity, 20, 2):
            import_meters(service, make_meter([hour], f"2024-01-01 {hour}:00"))
            config = service.load_config()
            service.save_config(config.with_meter_config(f"m{hour}", served_area_m2=hour + 1), based_on=config)

    for process in [start_process(write_alternate_hours, parity) for parity in (0, 1)]:
        process.join()
    assert (load_values(service), len(service.load_config().meter_configs)) == (list(range(20)), 20)


@requires_fork
def test_concurrent_processes_can_create_the_workspace(tmp_path):
    for process in [start_process(lambda name: Workspace(tmp_path).create_site(name, "UTC"), each) for each in "abcd"]:
        process.join()
    assert sorted(Workspace(tmp_path).list_site_names()) == list("abcd")
