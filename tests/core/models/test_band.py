"""The band around a prediction whose errors are known. Day 0 is a Monday, and day 147 the first evaluated one."""

import math
from dataclasses import replace
from datetime import date

import numpy as np
import pytest

from core.domain.calendar import Calendar, DayRange
from core.models import band
from core.models.prediction import NOVELTIES
from tests.support.buildings import simulate_building
from tests.support.histories import average_days, make_history

SCHOOL = simulate_building()
HISTORY = make_history(SCHOOL)
OCCUPANCY = 1.0 * (HISTORY.weekday < 5)
NOISE = np.random.default_rng(7).normal(size=HISTORY.grid.shape)
ZEROS = np.zeros(HISTORY.grid.shape)


def smooth(values, radius):
    return np.array([values[max(slot - radius, 0) : slot + radius + 1].mean() for slot in range(24)])


def test_the_scale_recovers_the_mean_absolute_error_of_each_hour():
    deviation = np.where(HISTORY.is_occupied, 3, 1)
    scale = band.estimate_scale(replace(HISTORY, load=50 + deviation * NOISE), ZEROS + 50, OCCUPANCY, [])
    weekdays = scale[147:][OCCUPANCY[147:] == 1].mean(0)
    assert weekdays[[2, 11]] == pytest.approx(np.sqrt(2 / np.pi) * np.array([1, 3]), rel=0.15)


@pytest.mark.parametrize("day", [160, 163])
def test_the_scales_terms_match_a_slow_calculation(day, monkeypatch):
    history, calls = replace(HISTORY, load=50 + NOISE**3), []
    monkeypatch.setattr(band, "predict_expanding_ridge", lambda _, terms, *__, **___: calls.append(terms) or ZEROS)
    scale = band.estimate_scale(history, ZEROS + 50, OCCUPANCY, [-NOISE])

    errors, window = np.abs(NOISE**3), range(day - 29, day - 1)
    priors = {state: smooth(errors[:146][OCCUPANCY[:146] == state].mean(0), 1) for state in (0, 1)}
    prior = np.array([priors[state] for state in OCCUPANCY]) + 0.1 * errors[:146].mean() + history.mean_load / 1000
    deviations = np.minimum(errors, 6 * prior) - prior
    like_days = prior[day] + average_days(deviations, [d for d in window if OCCUPANCY[d] == OCCUPANCY[day]], 8, 0.5)
    same_weekday = prior[day] + average_days(deviations, [d for d in window if d % 7 == day % 7], 4, 0.5)
    last_days = smooth(prior[day] + average_days(deviations, window, 2, 0.5), 24)
    smoothed = smooth(like_days, 2)
    expected = [prior[day], like_days, smoothed, same_weekday, last_days, ZEROS[day] + 50, np.abs(NOISE[day])]
    np.testing.assert_allclose([term[day] for term in calls[0]], expected, rtol=1e-4)
    np.testing.assert_allclose(scale[day], 0.4 * np.minimum(smoothed, (smoothed + prior[day]) / 2), rtol=1e-4)


@pytest.mark.parametrize(("day", "calibration_day_count"), [(150, 146), (176, 174)])
@pytest.mark.parametrize("hour", [2, 11])
def test_bounds_are_order_statistics_of_earlier_scores_in_the_same_class(day, calibration_day_count, hour):
    scores = np.where(HISTORY.is_occupied, np.exp(NOISE) - 2, NOISE)
    lower, upper = band.compute_bounds(replace(HISTORY, load=50 + 2 * scores), ZEROS + 50, ZEROS + 2)
    in_class = HISTORY.is_occupied == HISTORY.is_occupied[day, hour]
    sample = sorted(scores[:calibration_day_count][in_class[:calibration_day_count]])
    rank = math.floor(0.0225 * (len(sample) + 1))
    assert (lower[day, hour], upper[day, hour]) == pytest.approx((50 + 2 * sample[rank - 1], 50 + 2 * sample[-rank]))


def test_scores_older_than_a_year_are_not_used():
    history = make_history(simulate_building(first="2023-01-01"))
    is_old = np.arange(history.day_count) < history.training_day_count - 365
    load = np.where(is_old[:, None], 9, np.ones(history.grid.shape))
    assert (band.compute_bounds(replace(history, load=load), 0 * load, 0 * load + 1)[1] == 1).all()


def test_a_persistent_fault_widens_the_band_by_at_most_30_percent():
    load = NOISE + 20 * (np.arange(203) >= 150)[:, None]
    upper = band.compute_bounds(replace(HISTORY, load=load), ZEROS, ZEROS + 1)[1]
    assert upper[200, 2] == pytest.approx(1.3 * upper[150, 2])


@pytest.mark.parametrize(
    ("temperature_c", "factor", "novelty"), [(-5, 1.6, "cold"), (40, 2.5, "warm"), (-1, 1, "none")]
)
def test_a_temperature_outside_the_training_range_widens_the_band(temperature_c, factor, novelty):
    temperature = ZEROS.copy()
    temperature[160] = temperature_c
    factors, codes = band.compute_novelty_factors(replace(HISTORY, weather={"8 h": temperature}), OCCUPANCY)
    assert (factors[160, 0], NOVELTIES[codes[160, 0]]) == (pytest.approx(factor), novelty)


def test_a_long_closure_and_a_new_day_type_widen_the_band():
    half_day = DayRange(date(2024, 5, 29), date(2024, 5, 29), "half")
    history = replace(make_history(SCHOOL, calendar=Calendar(ranges=(half_day,))), weather={})
    occupancy = OCCUPANCY.copy()
    occupancy[154:159] = 0  # with both weekends, days 152 to 160
    factors, codes = band.compute_novelty_factors(history, occupancy)
    assert {day: NOVELTIES[code] for day, code in enumerate(codes[:, 0]) if code} == {
        149: "new_day_type",
        **dict.fromkeys([158, 159, 160], "long_closure"),
    }
    assert factors[[149, 158], 0] == pytest.approx(1.6)
