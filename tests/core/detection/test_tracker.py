"""Incident tracking on synthetic residuals, against loops that compute the same quantities cell by cell."""

import numpy as np
import pandas as pd
import pytest

from core.detection.association import track_incidents
from core.detection.detector import Alarm
from core.detection.incidents import DETECTORS
from core.detection.residuals import Residuals
from core.detection.sizing import refine_excess
from core.detection.tracker import IncidentTracker
from core.domain.calendar import Calendar
from core.domain.incident_kind import Kind
from core.domain.meter import Meter
from core.domain.time import HOUR
from core.features.grid import Grid

DAY_COUNT = 84
START = 35 * 24 + 2
"""02:00 on a Monday in the evaluation period."""


def make_residuals(errors, scale=1.0):
    """Return residuals of `errors` around a constant 50 kW, hourly from a Monday, with weekends closed."""
    index = pd.date_range("2024-01-01", periods=len(errors), freq="h", tz="UTC")
    meter, grid = Meter("Main", pd.Series(50 + errors, index), HOUR), Grid.from_index(index, HOUR, "UTC")
    expected, zeros, open_days = np.full(len(errors), 50.0), np.zeros(len(errors)), grid.dates.day_of_week < 5
    return Residuals(
        meter,
        "UTC",
        Calendar(),
        grid,
        24,
        28 * 24,
        24,
        open_days,
        50 + errors,
        expected,
        expected,
        zeros,
        zeros,
        scale + zeros,
        zeros,
        zeros + np.nan,
    )


def make_errors(*faults, seed=0, noise=0.3):
    errors = np.random.default_rng(seed).normal(0, noise, DAY_COUNT * 24)
    for start, length, height in faults:
        errors[start : start + length] += height
    return errors


def track(residuals):
    alarms = [alarm for detector in DETECTORS for alarm in detector(residuals, 1.0)]
    return track_incidents(residuals, alarms, 1.0, [])


@pytest.mark.parametrize("seed", range(3))
def test_the_reference_adds_the_median_error_of_like_days_before_the_start(seed):
    errors = make_errors((0, START, 3), seed=seed, noise=2)
    residuals = make_residuals(errors)
    reference = residuals.compute_reference(START)
    np.testing.assert_array_equal(reference[: 37 * 24], 50)
    for cell in range(37 * 24, 44 * 24):
        like_days = [day for day in range(21, 35) if residuals.open_days[day] == residuals.open_days[cell // 24]]
        assert reference[cell] == pytest.approx(50 + np.median([errors[24 * day + cell % 24] for day in like_days]))


@pytest.mark.parametrize("seed", range(20))
def test_a_run_ends_at_the_peak_of_a_cusum(seed):
    generator = np.random.default_rng(seed)
    scale = generator.uniform(1, 12, DAY_COUNT * 24)
    residuals = make_residuals(make_errors((START, generator.integers(20, 90), 8), seed=seed, noise=2.5), scale)
    tracker = IncidentTracker(residuals, +1, START, START + 3)
    tracker.add_run(START, START + 3)

    magnitude = np.average(tracker.excess[START : START + 4], weights=scale[START : START + 4] ** -2)
    cusum, maximum, peak, cell = 0, 0, START + 3, START + 3
    while maximum - cusum <= min(max(0.15 * (peak + 1 - START) - 1, 0.7), 9):
        cell += 1
        fraction = min(max(tracker.excess[cell] / magnitude, -0.5), 1.5)
        cusum += (fraction - (0.45 if cell - START > 48 else 0.6)) * min(magnitude / scale[cell], 1)
        if cusum >= maximum:
            maximum, peak = cusum, cell
    assert tracker.magnitude == pytest.approx(magnitude)
    assert np.flatnonzero(tracker.is_abnormal).tolist() == list(range(START, peak + 1))
    assert tracker.run_until == cell


@pytest.mark.parametrize(
    ("sign", "fault_days", "expected_days"),
    [(+1, [0, 1, 3, 7], [0, 1, 3, 7]), (+1, [0, 1, 4], [0, 1]), (+1, [0, 5], [0]), (-1, [0, 1, 3], [0, 1])],
)
def test_recurrences_on_like_days_are_added_until_the_miss_limit(sign, fault_days, expected_days):
    errors = make_errors(*((START + 24 * day, 3, 20 * sign) for day in fault_days))
    tracker = IncidentTracker(make_residuals(errors), sign, START, START + 1)
    tracker.add_run(START, START + 1)
    expected_cells = [START + 24 * day + hour for day in expected_days for hour in range(3)]
    assert np.flatnonzero(tracker.is_abnormal).tolist() == expected_cells


def test_overlapping_incidents_share_the_excess_without_counting_it_twice():
    inner_start = START + 9 * 24 + 17
    trackers = track(make_residuals(make_errors((START, 21 * 24, 8), (inner_start, 10, 30))))
    refine_excess(trackers, [])
    assert [tracker.start for tracker in trackers] == [START, inner_start]
    totals = [tracker.excess[tracker.is_abnormal].sum() for tracker in trackers]
    assert totals == pytest.approx([21 * 24 * 8, 10 * 30], rel=0.15)
    assert sum(totals) == pytest.approx(21 * 24 * 8 + 10 * 30, rel=0.02)


def test_a_meter_fault_reclassifies_the_incident_that_it_caused():
    alarms = [
        Alarm(START + 2, slice(START, START + 3), 2.0, +1),
        Alarm(START + 8, slice(START, START + 30), 1.5, meter_fault=Kind.FROZEN),
    ]
    (tracker,) = track_incidents(make_residuals(make_errors((START, 30, 20))), alarms, 1.0, [])
    assert (tracker.meter_fault, tracker.raised, tracker.is_abnormal.sum()) == (Kind.FROZEN, START + 2, 30)


@pytest.mark.parametrize("day_count", [36, 37, 45, 52, 61])
def test_truncating_the_readings_changes_no_raised_incident(day_count):
    errors = make_errors((START, 14 * 24, 8), (START + 200, 10, 30), (START + 560, 20, -25), noise=1)
    errors[START + 400 : START + 430] = np.nan
    expected = [each.raised for each in track(make_residuals(errors)) if each.raised < 24 * day_count]
    assert expected
    assert [each.raised for each in track(make_residuals(errors[: 24 * day_count]))] == expected
