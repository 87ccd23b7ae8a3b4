"""Detection that resumes from a checkpoint equals a whole run, and searches only the days that it must."""

from dataclasses import replace
from datetime import date, timedelta
from functools import cache

import numpy as np
import pandas as pd
import pytest

from core.detection import incidents
from core.detection.checkpoint import DetectionState
from core.detection.generation import find_lost_output
from core.detection.incidents import detect_meter_incidents
from core.detection.output_days import OutputDays
from core.detection.residuals import Residuals
from core.detection.resumption import crop_to_lookback
from core.detection.statistics import compute_statistics
from core.domain.calendar import Calendar, DayRange
from core.domain.settings import Forest, Settings
from core.domain.site import Feedback
from core.domain.time import DAY
from core.models.predict import predict_meter
from core.models.prediction import Prediction
from tests.support.buildings import make_site, modify_readings, parse_local_time, simulate_building
from tests.support.solar import simulate_array, simulate_sunshine

SETTINGS = Settings(forest=Forest(trees=4), learn_until=date(2021, 12, 31))
SUMMER_BREAKS = tuple(DayRange(date(year, 6, 25), date(year, 8, 15), "closed") for year in (2021, 2022, 2023))
CALENDAR = Calendar(ranges=SUMMER_BREAKS)


def inject_fault(meter, generator, start):
    """Return `meter` with a random burst, lasting step, recurrence, drop, frozen reading or gap from `start`."""
    hour_count, change, hours = [
        (generator.integers(3, 60), 30, range(24)),
        (generator.integers(100, 1700), 9, range(24)),
        (generator.integers(100, 900), 25, range(4, 7)),
        (generator.integers(24, 150), lambda readings: 0.4 * readings, range(24)),
        (generator.integers(12, 200), lambda _: 33.0, range(24)),
        (generator.integers(12, 200), lambda _: np.nan, range(24)),
    ][generator.integers(6)]
    return modify_readings(meter, str(start), str(start + timedelta(int(hour_count) // 24 + 1)), change, hours)


@cache
def predict_building(seed, fault_count):
    """Return a site of one meter with three years of readings, and its prediction with a checksum for each day."""
    generator, meter = np.random.default_rng(seed), simulate_building(until="2023-12-31", first="2021-01-01", seed=seed)
    for days in SUMMER_BREAKS:
        meter = modify_readings(meter, str(days.first), str(days.last + timedelta(1)), -40, range(7, 16), range(5))
    for day in generator.integers(0, 700, fault_count).tolist():
        meter = inject_fault(meter, generator, date(2022, 1, 1) + timedelta(day))
    site = make_site(meter, calendar=CALENDAR)
    prediction = predict_meter(site, SETTINGS, meter.name)
    return site, replace(prediction, input_checksums=np.arange(3 * 365, dtype=np.uint64))


def detect_until(site, prediction, end, state=DetectionState(), sub_meters=()):
    frame = prediction.frame[prediction.frame.index < end]
    day_count = (frame.index[-1].tz_convert(site.timezone).date() - date(2021, 1, 1)).days + 1
    truncated = replace(prediction, frame=frame, input_checksums=prediction.input_checksums[:day_count])
    result = detect_meter_incidents(site, truncated, sub_meters, 4, frame.index[-1], state)
    assert isinstance(result, DetectionState), result
    return result


@pytest.fixture
def searched_day_counts(monkeypatch):
    """The number of days that each pass of the detectors searched for alarms."""

    def count_days(residuals, threshold):
        day_counts.append((len(residuals) - residuals.first_alarm_cell) // 24)
        return []

    day_counts = []
    monkeypatch.setattr(incidents, "DETECTORS", (*incidents.DETECTORS, count_days))
    return day_counts


@pytest.mark.parametrize("seed", range(2))
def test_resumed_detection_equals_a_whole_run(seed):
    (site, prediction), generator = predict_building(seed, 14), np.random.default_rng(seed)
    end, state = parse_local_time("2022-01-05"), DetectionState()
    for step in range(1, 49):
        end += pd.Timedelta(hours=int(generator.integers(1, 680)))
        if step % 8 == 0 and state.incidents:
            incident = state.incidents[generator.integers(len(state.incidents))]
            verdicts = Feedback(((incident.start, incident.end),)), Feedback((), (incident.start.date(),))
            site = replace(site, feedback={"School": verdicts[generator.integers(2)]})
        state = detect_until(site, prediction, end, state)
        if step % 8 == 0:
            assert state.incidents == detect_until(site, prediction, end).incidents, end
    assert len(state.incidents) >= 8


@pytest.mark.parametrize("resume_day", [366, 600, 601, 960, 1090])
def test_resumed_statistics_equal_those_of_a_whole_run(resume_day):
    whole = Residuals.from_prediction(*predict_building(0, 14))
    expected = compute_statistics(whole)[:, resume_day * 24 - whole.evaluation_start :]
    for cached_day_count in (0, resume_day - 20, resume_day):
        residuals = replace(whole, extremes=whole.extremes.select_days(0, cached_day_count))
        np.testing.assert_allclose(compute_statistics(crop_to_lookback(residuals, resume_day)), expected, atol=1e-6)


def test_a_daily_run_searches_two_days_and_a_correction_those_since_it(searched_day_counts):
    site, prediction = predict_building(0, 0)
    end = parse_local_time("2023-12-01")
    state = detect_until(site, prediction, end + DAY, detect_until(site, prediction, end))
    changed_checksums = prediction.input_checksums + np.uint64(1) * (np.arange(3 * 365) >= 3 * 365 - 40)
    detect_until(site, replace(prediction, input_checksums=changed_checksums), end + DAY, state)
    assert searched_day_counts == [699, 2, 10]


def test_an_incident_that_starts_before_the_resumed_day_is_detected_again_from_its_start(searched_day_counts):
    site, prediction = predict_building(0, 0)
    frame, start = prediction.frame, parse_local_time("2022-02-01 20:00")
    prediction = replace(prediction, frame=frame.assign(observed=frame["observed"].where(frame.index < start)))
    before = detect_until(site, prediction, parse_local_time("2022-02-02 03:00"))
    after = detect_until(site, prediction, parse_local_time("2022-02-03"), before)
    assert [[each.start for each in state.checkpoint.incidents] for state in (before, after)] == [[], [start]]
    assert searched_day_counts == [33, 1, 2]


def test_a_correction_of_the_last_training_day_invalidates_every_day():
    site, prediction = predict_building(0, 0)
    end, checksums = parse_local_time("2022-03-01"), prediction.input_checksums
    changed = replace(prediction, input_checksums=checksums + np.uint64(1) * (checksums >= 364))
    before, after = (detect_until(site, each, end).checkpoint.checksums for each in (prediction, changed))
    assert (before != after).all()


def test_a_correction_of_a_sub_meter_alone_changes_the_attribution_of_a_settled_incident():
    def add_fault(prediction, name):
        is_faulty = (prediction.frame.index >= start) & (prediction.frame.index < start + DAY)
        frame = prediction.frame.assign(observed=prediction.frame["observed"] + 30 * is_faulty)
        checksums = prediction.input_checksums + np.uint64(1) * (prediction.input_checksums >= 365 + 31)
        return replace(prediction, meter=name, frame=frame, input_checksums=checksums)

    (site, normal), start, end = predict_building(0, 0), parse_local_time("2022-02-01"), parse_local_time("2022-05-01")
    site, main = (
        make_site(site.meters["School"], replace(site.meters["School"], name="Gym")),
        add_fault(normal, "School"),
    )
    before = detect_until(site, main, end, sub_meters=[replace(normal, meter="Gym")])
    after = detect_until(site, main, end, before, [add_fault(normal, "Gym")])
    assert [[list(dict(each.explained_by)) for each in state.incidents] for state in (before, after)] == [
        [[]],
        [["Gym"]],
    ]


def test_a_lasting_new_normal_is_not_tracked_again_each_day(searched_day_counts):
    site, _ = predict_building(0, 0)
    meter = modify_readings(site.meters["School"], "2023-03-06", "2024", 12)
    site = make_site(meter, calendar=CALENDAR, feedback={"School": Feedback(new_normal_dates=(date(2023, 3, 9),))})
    prediction = replace(predict_meter(site, SETTINGS, "School"), input_checksums=np.arange(3 * 365, dtype=np.uint64))
    end = parse_local_time("2023-06-20")
    state = detect_until(site, prediction, end + DAY, detect_until(site, prediction, end))
    assert date(2023, 3, 6) in [incident.start.date() for incident in state.incidents]
    assert searched_day_counts[-1] == 2


def test_resumed_search_for_lost_output_equals_a_whole_run(monkeypatch):
    def find_until(meter, end, *checkpoint):
        site = make_site(replace(meter, readings=meter.readings[:end]), weather=sunshine)
        return find_lost_output(
            site, Prediction("Solar", pd.DataFrame(), parse_local_time("2024-01-01")), 3, *checkpoint
        )

    sunshine = simulate_sunshine(first="2023-07-01")
    meter = modify_readings(simulate_array(sunshine), "2024-03-04", "2024-03-25", lambda _: 0.0)
    corrected = modify_readings(meter, "2024-05-06", "2024-06-03", lambda readings: readings / 2)
    checkpoint = find_until(meter, "2024-03-10")[1]
    for each, end, incident_count in ((meter, "2024-07-01", 1), (corrected, "2024-07-02", 2)):
        actual, checkpoint = find_until(each, end, checkpoint)
        assert actual == find_until(each, end)[0]
        assert len(actual) == incident_count

    days, compute_evidence = [], OutputDays.compute_evidence
    monkeypatch.setattr(OutputDays, "compute_evidence", lambda *args: days.append(1) or compute_evidence(*args))
    assert find_until(corrected, "2024-07-03", checkpoint)[0][1].start == actual[1].start
    assert 1 <= len(days) <= 10
