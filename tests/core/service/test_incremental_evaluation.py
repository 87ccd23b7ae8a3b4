"""An evaluation that reuses the cache stores what one without it would, whatever happened in between."""

import errno
import pickletools
import shutil
from dataclasses import replace
from datetime import date, timedelta
from itertools import count
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from core.domain.calendar import Calendar, DayRange
from core.domain.config import MeterConfig
from core.domain.incident_record import Verdict
from core.domain.settings import Forest, Settings
from core.pipeline import detections, predictions, run_pipeline
from core.service import evaluation
from core.service.workspace import Workspace
from core.storage import evaluation_cache
from tests.support.buildings import modify_readings
from tests.support.storage import add_load, import_meters, simulate_building, truncate_meter

SETTINGS = Settings(forest=Forest(trees=4), learn_until=date(2024, 3, 10))
EVENTS = ("correction", "correction", "verdict", "verdict", "undo verdict", "undo import", "calendar", "setting")
FIRST_RUN_DATE = date(2024, 3, 25)


class Killed(BaseException):
    """Like a signal, it is not caught by the handlers of ordinary errors."""


def simulate_meters(generator):
    """Return a main meter, its sub-meter and a peer, each with random faults."""
    meters = []
    for seed, name in enumerate(("Main", "Gym", "Pool")):
        meter = simulate_building(name, weeks=44, seed=seed)
        for day in generator.integers(-10, 200, 3).tolist():
            start = FIRST_RUN_DATE + timedelta(day)
            end = start + timedelta(int(generator.choice([1, 1, 3, 12])))
            meter = add_load(meter, generator.uniform(8, 25), f"{start} 19:00", f"{end} 05:00")
        meters.append(meter)
    return [replace(meters[0], readings=meters[0].readings + meters[1].readings), *meters[1:]]


def kill_evaluation(service, write_count):
    """Evaluate, and stop halfway through the cache's write number `write_count`, or else before the commit."""

    def write_or_kill(path, content):
        if next(counter) < write_count:
            return write_bytes(path, content)
        write_bytes(path, content[: len(content) // 2])
        raise Killed

    def kill(*_):
        raise Killed

    counter, write_bytes = count(), Path.write_bytes
    with pytest.MonkeyPatch.context() as patch, pytest.raises(Killed):
        patch.setattr(Path, "write_bytes", write_or_kill)
        patch.setattr(evaluation, "write_run", kill)
        service.run_evaluation()


def assert_equals_whole_run(service, directory):
    """Evaluate `service`, and a copy of its database with an empty cache, and compare what they store."""
    copy = Workspace(directory, cache_directory=directory / "cache")
    service.database.copy_into(copy.database)
    reference = copy.get_site(service.name)
    (result, new_ids), (expected, expected_ids) = service.run_evaluation(), reference.run_evaluation()
    assert (result.incidents, result.failures, new_ids) == (expected.incidents, {}, expected_ids)
    assert service.list_incident_records() == reference.list_incident_records()
    pd.testing.assert_frame_equal(service.load_daily_totals(), reference.load_daily_totals(), check_exact=True)
    for name, prediction in expected.predictions.items():
        pd.testing.assert_frame_equal(result.predictions[name].frame, prediction.frame, check_exact=True)
    shutil.rmtree(directory)
    return result


def apply_event(service, event, generator, meters, today):
    """Correct old readings in `meters`, record or undo a verdict, change a setting, or undo an import."""
    index, day = generator.integers(len(meters)), today - timedelta(int(generator.integers(1, 60)))
    records = [record for record in service.list_incident_records() if not record.is_withdrawn]
    config = service.load_config()
    match event:
        case "correction":
            factor = generator.choice([0.3, 1.01, 2])
            meters[index] = modify_readings(meters[index], str(day), str(day + timedelta(2)), lambda old: old * factor)
        case "verdict" if records:
            service.record_verdict([generator.choice([each.id for each in records])], generator.choice(list(Verdict)))
        case "undo verdict":
            for decision in [each for record in records for each in record.history][-1:]:
                service.undo_decision(decision.id)
        case "undo import":
            service.undo_import(service.list_imports()[0].id)
            result = service.run_evaluation()[0]
            assert result.incidents == run_pipeline(result.site).incidents
        case "calendar":
            service.update_config(calendar=config.calendar.with_range(DayRange(day, day + timedelta(3), "closed")))
        case "setting":
            edits = [
                replace(config, sensitivity=int(generator.integers(2, 6))),
                config.with_meter_config("Pool", alert_limit_kw=55.0),
                config.with_meter_config("Gym", settings=replace(SETTINGS, learn_until=date(2024, 3, 17))),
            ]
            service.save_config(edits[generator.integers(len(edits))], based_on=config)


@pytest.mark.parametrize("seed", range(2))
def test_incremental_evaluations_equal_a_whole_run(service, tmp_path, monkeypatch, seed):
    monkeypatch.setattr(evaluation_cache, "CHUNK_ROWS", 1000)
    service.update_config(settings=SETTINGS, calendar=Calendar(), meter_configs={"Gym": MeterConfig(main_meter="Main")})
    generator, today = np.random.default_rng(seed), FIRST_RUN_DATE
    meters = simulate_meters(generator)
    import_meters(service, *(truncate_meter(meter, "2024-03-24") for meter in meters))
    for step, event in enumerate(["correction", *generator.permutation(EVENTS)], 1):
        today += timedelta(int(generator.choice([1, 2, 25, 35])))
        today = min(today, date(2024, 11, 1))
        apply_event(service, event, generator, meters, today)
        delays = generator.choice([0, 0, 0, 5, 130], len(meters))
        ends = [f"{pd.Timestamp(today) - pd.Timedelta(hours=delay):%F %H:%M}" for delay in delays]
        import_meters(service, *map(truncate_meter, meters, ends))
        if generator.random() < 0.4:
            stored_records = service.list_incident_records()
            kill_evaluation(service, generator.integers(12))
            assert service.list_incident_records() == stored_records
        if step % 3:
            service.run_evaluation()
        else:
            result = assert_equals_whole_run(service, tmp_path / "reference")
    assert result.incidents == run_pipeline(result.site).incidents
    assert any(incident.explained_by for incident in result.incidents)


@pytest.fixture
def evaluated(service):
    """A service that has evaluated two meters that are not peers."""
    service.update_config(settings=replace(SETTINGS, features=SETTINGS.features - {"other_meters"}))
    gym = add_load(simulate_building(), 25, "2024-04-12 19:00", "2024-04-15 05:00")
    import_meters(service, gym, simulate_building("Pool", seed=1))
    service.run_evaluation()
    return service


@pytest.fixture
def computed(monkeypatch):
    """The meters and the date `since` of each prediction, and the meter of each detection."""

    def predict_group(site, periods, settings, requested, states, since, *arguments):
        calls.append((list(requested), since))
        return original_predict(site, periods, settings, requested, states, since, *arguments)

    def detect_meter_incidents(site, prediction, *arguments):
        calls.append(prediction.meter)
        return original_detect(site, prediction, *arguments)

    calls, original_predict, original_detect = [], predictions.predict_group, detections.detect_meter_incidents
    monkeypatch.setattr(predictions, "predict_group", predict_group)
    monkeypatch.setattr(detections, "detect_meter_incidents", detect_meter_incidents)
    return calls


def test_a_verdict_recomputes_only_its_meter_from_its_date(evaluated, computed):
    evaluated.run_evaluation()
    assert computed == []
    [record] = evaluated.list_incident_records()
    evaluated.record_verdict([record.id], Verdict.REAL_FAULT)
    evaluated.refresh_evaluation()
    assert computed[-2:] == [(["Gym"], date(2024, 4, 12)), "Gym"]
    assert "Pool" not in str(computed)


def test_a_new_version_of_the_code_replaces_the_cache(evaluated, computed, monkeypatch):
    monkeypatch.setattr(evaluation_cache, "_hash_implementation", lambda: "next")
    evaluated.run_evaluation()
    assert computed[0] == (["Gym", "Pool"], date.min)
    assert [path.name for path in (evaluated.cache_directory / "evaluation").iterdir()] == ["next"]


@pytest.mark.parametrize("pattern", ["prediction", "rows-*", "detection"])
def test_a_corrupt_cache_file_changes_no_result(evaluated, tmp_path, pattern):
    for path in list(evaluated.cache_directory.rglob(pattern)) or pytest.fail(f"No file matches {pattern}."):
        content = path.read_bytes()
        path.write_bytes(content[:-200] + bytes(100) + content[-100:])
    import_meters(evaluated, simulate_building("Pool", weeks=17, seed=1))
    assert assert_equals_whole_run(evaluated, tmp_path / "reference").incidents


def test_evaluation_needs_no_writable_cache_directory(evaluated, tmp_path):
    (tmp_path / "file").touch()
    result, _ = replace(evaluated, cache_directory=tmp_path / "file" / "cache").run_evaluation()
    assert result.incidents == [record.incident for record in evaluated.list_incident_records()] != []


def test_a_full_disk_changes_no_result(evaluated, monkeypatch):
    def raise_disk_full(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    import_meters(evaluated, simulate_building("Pool", weeks=17, seed=1))
    monkeypatch.setattr(Path, "write_bytes", raise_disk_full)
    result, _ = evaluated.run_evaluation()
    assert result.incidents == run_pipeline(result.site).incidents != []


def test_the_cache_has_no_pickle_of_our_classes_and_is_deleted_with_its_meter(evaluated):
    paths = list(evaluated.cache_directory.glob("evaluation/*/*/*"))
    strings = {
        value for path in paths for _, value, _ in pickletools.genops(path.read_bytes()[4:]) if type(value) is str
    }
    assert "Gym" in strings
    assert not [each for each in strings if each.startswith(("core.", "meterwatch."))]
    evaluated.delete_meter("Gym")
    assert not [path for path in paths if path.exists() and b"Gym" in path.read_bytes()]
    assert sum(path.exists() for path in paths) == len(paths) / 2
