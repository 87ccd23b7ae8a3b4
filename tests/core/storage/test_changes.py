from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from core.service.workspace import Workspace
from core.storage import changes
from core.storage.changes import BEGINNING, Changes, read_change_marker, read_changes
from core.storage.meters import read_meter
from tests.support.buildings import TIMEZONE, parse_local_time
from tests.support.storage import import_meters, make_meter


@pytest.fixture
def service(tmp_path):
    service = Workspace(tmp_path).create_site("School", TIMEZONE)
    import_meters(service, make_meter(np.arange(300 * 24)), make_meter([1, 2], name="Hall"))
    return service


def observe_changes(service, *actions):
    with service.begin_read() as transaction:
        marker = read_change_marker(transaction)
    for action in actions:
        action()
    with service.begin_read() as transaction:
        return read_changes(transaction, marker)


@pytest.mark.parametrize(
    ("start", "values", "expected"),
    [
        ("2024-01-01", [0, 1, 2], None),
        ("2024-01-01", [0, 1, 9], "2024-01-01 02:00"),
        ("2023-12-30", [7], "2023-12-30"),
        ("2024-11-05", [7], "2024-10-27 01:00"),
    ],
    ids=["unchanged", "corrected", "earlier", "after a gap"],
)
def test_import_and_its_undo_log_the_first_interval_that_differs(service, start, values, expected):
    logged = observe_changes(service, lambda: import_meters(service, make_meter(values, start)))
    assert logged == Changes({"Gym": parse_local_time(expected)} if expected else {}, None, frozenset())
    if expected:
        assert observe_changes(service, lambda: service.undo_import(service.list_imports()[0].id)) == logged


def test_new_meter_and_new_series_change_every_date_and_a_deleted_meter_is_not_named(service):
    meter = make_meter([1], "2024-10-20")
    logged = observe_changes(
        service,
        lambda: import_meters(service, make_meter([1, 2], name="Pool"), replace(meter, temperature_c=meter.readings)),
        lambda: service.delete_meter("Hall"),
    )
    assert logged.meters == {"Pool": BEGINNING, "Gym": BEGINNING}


def test_weather_logs_its_first_changed_hour(service):
    weather = make_meter([1, 2, 3]).readings.to_frame("temperature_c")
    assert observe_changes(service, lambda: service.add_weather(weather)).weather == BEGINNING
    assert observe_changes(service, lambda: service.add_weather(weather)).weather is None
    assert observe_changes(service, lambda: service.add_weather(weather.clip(upper=2))).weather == weather.index[2]
    assert observe_changes(service, service.delete_weather).weather == BEGINNING


def test_marker_is_unknown_after_a_restore_even_if_its_id_is_used_again(service, tmp_path):
    workspace = Workspace(tmp_path)
    workspace.write_backup(path := tmp_path / "backup.sqlite")
    import_meters(service, make_meter([5]))
    actions = lambda: workspace.restore_backup(path), lambda: import_meters(service, make_meter([6]))
    assert observe_changes(service, *actions) is None


def test_marker_is_unknown_once_later_entries_may_have_been_pruned(service, monkeypatch):
    monkeypatch.setattr(changes, "_MAX_ENTRY_COUNT", 2)
    assert observe_changes(service, lambda: import_meters(service, make_meter([5]))) is not None
    meters = [make_meter([6], name=name) for name in ("Gym", "Hall")]
    assert observe_changes(service, lambda: import_meters(service, *meters)) is None


def test_range_equals_a_slice_of_the_whole_after_writes_across_chunks(service):
    rng, expected = np.random.default_rng(0), make_meter(np.arange(300 * 24)).readings
    for _ in range(5):
        first, last = np.sort(rng.integers(len(expected), size=2))
        expected.iloc[first : last + 1] += 1
        import_meters(service, replace(make_meter([]), readings=expected.iloc[first : last + 1]))
        start, end = expected.index[np.sort(rng.integers(len(expected), size=2))]
        with service.begin_read() as transaction:
            pd.testing.assert_series_equal(read_meter(transaction, "Gym").readings, expected, check_freq=False)
            part = read_meter(transaction, "Gym", start, end).readings
            assert part.equals(expected[start:end].iloc[:-1])
            assert read_meter(transaction, "Gym", end=expected.index[0]) is None
