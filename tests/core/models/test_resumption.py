"""A prediction that resumes from stored fits equals a whole run, and computes a bounded number of days."""

import pickle
import pickletools
import zlib
from dataclasses import replace
from datetime import date, timedelta

import numpy as np
import pandas as pd
import pytest

from core.domain.calendar import Calendar, DayRange
from core.domain.settings import FEATURES, Forest, Settings, Windows
from core.domain.time import get_local_midnight
from core.features.training_period import get_training_periods
from core.models import checksums, group, residual_model
from core.models.group import predict_group
from core.models.prediction import Prediction
from core.models.state_files import delete_states, prune_states, read_states, write_states
from tests.support.buildings import TIMEZONE, make_site, modify_readings, simulate_building, truncate_meter

FAST_SETTINGS = Settings(forest=Forest(trees=4), learn_until=date(2021, 12, 31))


def simulate_meters(until, interval, first_dates=("2021-01-01", "2021-01-01", "2021-03-10")):
    """Return meters with a shared drift, so that they serve as peers, and with a break that no calendar lists."""
    meters = []
    for seed, first in enumerate(first_dates):
        meter = simulate_building("ABC"[seed], until, "h", seed, first)
        drift = 4 * np.sin((meter.readings.index - pd.Timestamp("2021", tz="UTC")) / pd.Timedelta(hours=50)) ** 3
        meter = replace(meter, readings=meter.readings + drift)
        for year in range(2021, 2027):
            meter = modify_readings(meter, f"{year}-07-05", f"{year}-07-26", -35, range(7, 16), range(5))
        meters.append(meter if interval == "h" else sum_by_day(meter))
    return meters


def sum_by_day(meter):
    readings, temperature = (each.tz_convert(TIMEZONE).resample("D") for each in (meter.readings, meter.temperature_c))
    readings, temperature = readings.sum().tz_convert("UTC"), temperature.mean().tz_convert("UTC")
    return replace(meter, readings=readings, temperature_c=temperature, interval=pd.Timedelta(days=1))


def truncate_site(site, end):
    end = get_local_midnight(end, TIMEZONE) if type(end) is date else end
    return replace(site, meters={name: truncate_meter(meter, end) for name, meter in site.meters.items()})


def resume_predictions(site, settings, directory, since=None):
    """Return the predictions of `site`, as one peer group, and update the states in `directory`."""
    states = read_states(directory, settings, site.meters)
    results, states = predict_group(site, get_training_periods(site, settings), settings, site.meters, states, since)
    write_states(directory, settings, states)
    assert isinstance(results["A"], Prediction), results["A"]
    return {name: result for name, result in results.items() if isinstance(result, Prediction)}


def assert_resumes_exactly(site, settings, directory, since):
    """Return the whole run's predictions, with the checksums of the resumed run."""
    periods = get_training_periods(site, settings)
    expected = predict_group(site, periods, settings, site.meters, None)[0]
    actual = resume_predictions(site, settings, directory, since)
    assert list(actual) == [name for name, result in expected.items() if isinstance(result, Prediction)]
    for name, prediction in actual.items():
        rows = expected[name].frame.loc[get_local_midnight(since, TIMEZONE) :]
        pd.testing.assert_frame_equal(prediction.frame, rows, check_exact=True, check_freq=False)
        for attribute in ("evaluation_start", "training_start", "gap", "screened_spans", "resolution"):
            assert getattr(prediction, attribute) == getattr(expected[name], attribute)
    return {name: replace(expected[name], input_checksums=each.input_checksums) for name, each in actual.items()}


def change_site(site, generator, today):
    """Return `site` with one random change before `today`."""
    name = generator.choice(list(site.meters)).item()
    meter, first = site.meters[name], today - timedelta(int(generator.choice([2, 20, 70, 200, 500])))
    last = first + timedelta(int(generator.integers(1, 12)))
    start, end = (get_local_midnight(day, TIMEZONE) for day in (first, last))
    is_changed, feedback = (meter.readings.index >= start) & (meter.readings.index < end), site.get_feedback(name)
    calendar = site.calendar
    match generator.integers(8):
        case 0:
            meter = replace(meter, readings=meter.readings.mask(is_changed, meter.readings * 1.5))
        case 1:
            meter = replace(meter, readings=meter.readings.mask(is_changed, generator.choice([np.nan, 31, -2, 999999])))
        case 2:
            meter = replace(meter, temperature_c=meter.temperature_c.mask(is_changed, generator.choice([np.nan, -20])))
        case 3:
            feedback = replace(feedback, faults=(*feedback.faults, (start, end)))
        case 4:
            feedback = replace(feedback, new_normal_dates=(*feedback.new_normal_dates, first))
        case 5:
            calendar = calendar.with_range(DayRange(first, last, generator.choice(["closed", "half"]).item()))
        case 6:
            meter = truncate_meter(meter, start) if first > date(2022, 1, 1) else meter
    feedback = {**site.feedback, name: feedback}
    return replace(site, meters={**site.meters, name: meter}, feedback=feedback, calendar=calendar)


def assert_checksums_cover_rows(before, after):
    day_count = min(len(before.input_checksums), len(after.input_checksums))
    equal_count = int((before.input_checksums[:day_count] == after.input_checksums[:day_count]).sum())
    end = get_local_midnight(after.training_start.tz_convert(TIMEZONE).date() + timedelta(equal_count), TIMEZONE)
    before_rows, after_rows = (each.frame[each.frame.index < end] for each in (before, after))
    pd.testing.assert_frame_equal(before_rows, after_rows, check_exact=True, check_freq=False)


CASES = {
    "hourly": ("h", {}),
    "daily": ("D", {}),
    "short training": ("D", {"learn_until": date(2021, 5, 20), "forest": Forest(trees=2)}),
    "weekly output": ("D", {"windows": Windows(240, 50, 168), "features": set(FEATURES)}),
    "short input": ("h", {"windows": Windows(6, 1, 3), "model": "extra_trees"}),
    "linear": ("D", {"model": "linear", "features": {"day_of_week", "temperature"}}),
    "boosting": ("D", {"model": "gradient_boosting"}),
    "classic": ("D", {"preset": "classic", "windows": Windows(168, 24, 72)}),
}


def run_random_changes(case, seed, directory, step_count):
    (interval, changes), generator = CASES[case], np.random.default_rng(seed)
    settings, today = replace(FAST_SETTINGS, **changes), date(2022, 9, 1) + timedelta(int(generator.integers(110)))
    site, previous = make_site(*simulate_meters("2024-02-01", interval), calendar=Calendar("NO")), {}
    for _ in range(step_count):
        end = get_local_midnight(today, TIMEZONE) + timedelta(hours=int(generator.choice([0, 9])))
        since = today - timedelta(int(generator.choice([1, 3, 40])))
        predictions = assert_resumes_exactly(truncate_site(site, end), settings, directory, since)
        for name in previous.keys() & predictions.keys():
            assert_checksums_cover_rows(previous[name], predictions[name])
        if generator.random() < 0.2 and (paths := sorted(directory.glob("models/*/*"))):  # a kill during a write
            paths[0].write_bytes(paths[0].read_bytes()[:-100])
        site, previous = change_site(site, generator, today), predictions
        today += timedelta(int(generator.choice([-3, 1, 1, 10, 45])))


@pytest.mark.parametrize(("seed", "case"), list(enumerate(CASES)))
def test_a_resumed_run_equals_the_whole_after_random_changes(seed, case, tmp_path):
    run_random_changes(case, seed, tmp_path, step_count=5)


@pytest.fixture
def computed_day_counts(monkeypatch):
    counts, original = [], group.predict_without_peers

    def record_day_count(history, settings):
        counts.append(history.day_count)
        return original(history, settings)

    monkeypatch.setattr(group, "predict_without_peers", record_day_count)
    return counts


def test_the_days_computed_and_the_state_are_bounded_in_a_long_history(tmp_path, computed_day_counts):
    site, sizes = make_site(*simulate_meters("2028-12-31", "D", ["2021-01-01"])), []
    for today, max_day_count in [("2026-12-01", 9999), ("2028-10-10", 9999), ("2028-10-11", 120), ("2028-12-31", 1350)]:
        today = date.fromisoformat(today)
        assert_resumes_exactly(truncate_site(site, today), FAST_SETTINGS, tmp_path, today - timedelta(1))
        assert computed_day_counts[-1] <= max_day_count
        sizes.append(sum(path.stat().st_size for path in tmp_path.glob("models/*/*")))
    assert max(sizes) < min(1.1 * sizes[0], 400_000)
    # The fits for this date have been dropped.
    assert_resumes_exactly(site, FAST_SETTINGS, tmp_path, date(2023, 1, 1))


SITE = make_site(*simulate_meters("2022-02-10", "D"))
SINCE = date(2022, 2, 10)


def test_a_day_without_a_refit_fits_and_writes_nothing(tmp_path, monkeypatch, computed_day_counts):
    resume_predictions(truncate_site(SITE, SINCE), FAST_SETTINGS, tmp_path)
    write_times = {path: path.stat().st_mtime_ns for path in tmp_path.glob("models/*/*")}
    monkeypatch.setattr(residual_model, "fit_parameters", None)
    predictions = resume_predictions(SITE, FAST_SETTINGS, tmp_path, SINCE)
    assert [len(each.frame) for each in predictions.values()] == [1, 1, 1]
    assert max(computed_day_counts[3:]) <= 120
    assert [path.stat().st_mtime_ns for path in write_times] == [*write_times.values()]


def test_a_meter_that_starts_to_fail_is_no_longer_a_peer(tmp_path, monkeypatch):
    resume_predictions(SITE, FAST_SETTINGS, tmp_path)

    def fail_for_b(history, settings, original=group.predict_without_peers):
        return 1 / 0 if history.meter.name == "B" else original(history, settings)

    monkeypatch.setattr(group, "predict_without_peers", fail_for_b)
    assert list(assert_resumes_exactly(SITE, FAST_SETTINGS, tmp_path, SINCE)) == ["A", "C"]


def test_changed_peers_and_settings_are_not_served_from_the_cache(tmp_path):
    assert_resumes_exactly(SITE.select_meters("A", "B"), FAST_SETTINGS, tmp_path, SINCE)
    assert_resumes_exactly(SITE, FAST_SETTINGS, tmp_path, SINCE)
    assert_resumes_exactly(make_site(*SITE.meters.values(), main_meters={"A": "B"}), FAST_SETTINGS, tmp_path, SINCE)
    assert_resumes_exactly(SITE, replace(FAST_SETTINGS, forest=Forest(trees=4, max_depth=1)), tmp_path, SINCE)


def test_states_of_other_versions_settings_and_deleted_meters_are_removed(tmp_path, monkeypatch):
    other_settings = replace(FAST_SETTINGS, model="extra_trees")
    for settings in (FAST_SETTINGS, other_settings):
        resume_predictions(SITE, settings, tmp_path)
    delete_states(tmp_path, "B")
    prune_states(tmp_path, [FAST_SETTINGS], "ABC")
    assert list(read_states(tmp_path, FAST_SETTINGS, "ABC")) == ["A", "C"]
    assert read_states(tmp_path, other_settings, "ABC") == {}
    monkeypatch.setattr(checksums, "hash_implementation", lambda *_: 0)
    assert read_states(tmp_path, FAST_SETTINGS, "ABC") == {}


def test_an_unusable_directory_changes_nothing(tmp_path):
    (tmp_path / "file").touch()
    assert_resumes_exactly(SITE, FAST_SETTINGS, tmp_path / "file", SINCE)


@pytest.mark.parametrize(("model", "library_class"), [("forest", "Tree"), ("linear", "dtype")])
def test_only_library_classes_are_stored(tmp_path, model, library_class):
    settings = replace(FAST_SETTINGS, model=model)
    resume_predictions(SITE.select_meters("A"), settings, tmp_path)
    state = read_states(tmp_path, settings, "A")["A"]
    contents = [
        pickle.dumps(state),
        *(zlib.decompress(each[-1]) for _, fits in state.values() for each in fits.values()),
    ]
    strings = {str(value) for content in contents for _, value, _ in pickletools.genops(content)}
    assert library_class in strings
    assert [text for text in strings if text.startswith("core.")] == []
