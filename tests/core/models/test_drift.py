"""The drift correction of a base prediction that is known exactly. Day 0 is a Monday."""

from dataclasses import replace
from datetime import date

import numpy as np
import pytest

from core.domain.settings import Windows
from core.domain.site import Feedback
from core.features.occupancy import Occupancy
from core.models.base_model import BasePrediction
from core.models.drift import correct_drift
from tests.support.buildings import SETTINGS, modify_readings, parse_local_time, simulate_building
from tests.support.histories import average_days, make_history

SCHOOL = simulate_building()
TRUE_MEAN = np.float32(20 + 40 * np.outer(np.arange(203) % 7 < 5, (np.arange(24) >= 7) & (np.arange(24) < 16)))
TRUE_MEAN += 0.5 * (15 - np.nan_to_num(make_history(SCHOOL).weather["now"]))


def run_correction(meter=SCHOOL, settings=SETTINGS, base=TRUE_MEAN, **feedback):
    history = make_history(meter, settings, feedback={"School": Feedback(**feedback)})
    occupancy = Occupancy(*[1.0 * (history.weekday < 5)] * 4)
    drift = correct_drift(history, settings, BasePrediction(base, base, base, base, occupancy, None))
    return history, drift.combined, drift.terms


@pytest.mark.parametrize("day", [20, 105, 159, 163])
def test_terms_match_a_slow_calculation(day):
    history, _, terms = run_correction(modify_readings(SCHOOL, "2024-06-05 03:00", "2024-06-05 09:00", np.nan))
    load, residuals = history.load, history.load - TRUE_MEAN
    heating = np.where(np.isnan(load), np.nan, 17 - history.weather["now"])
    window = range(max(day - 29, 0), day - 1)
    like_days = [past for past in window if (past % 7 < 5) == (day % 7 < 5)]
    colder = heating[day] - average_days(heating, like_days, 4)
    expected = {
        "latest residuals": residuals[day - 2, -4:].mean(),
        "residual, last like day": average_days(residuals, like_days, 1, 0.3),
        "residual, recent like days": average_days(residuals, like_days, 4, 0.3),
        "residual, all like days": average_days(residuals, like_days, 12, 0.3),
        "residual, same weekday": average_days(residuals, [past for past in window if past % 7 == day % 7], 2, 0.3),
        "residual, last day, whole day": average_days(residuals, window, 1, 0.3).mean(),
        "reading, last like day": average_days(load, like_days, 1) - TRUE_MEAN[day],
        "colder (now) than recent like days": colder,
        "colder (now), by load": colder * average_days(load, like_days, 4) / np.nanmean(load[:146]),
    }
    for name, values in expected.items():
        np.testing.assert_allclose(terms[name][day], values, atol=1e-4, err_msg=name)


def test_both_ridge_regressions_get_the_documented_inputs(monkeypatch):
    calls = []
    monkeypatch.setattr(
        "core.models.drift.predict_expanding_ridge",
        lambda _, terms, target, weights=1, **__: calls.append((terms, weights)) or np.full(target.shape, 0.25),
    )
    monkeypatch.setattr("core.models.drift.predict_residuals", lambda *_: np.full(TRUE_MEAN.shape, 0.25))
    history, drift, terms = run_correction()
    (_, huber_weights), (shifts, _) = calls
    np.testing.assert_allclose(drift, 0.5, atol=1e-4)

    errors = np.abs(history.load - TRUE_MEAN - terms["residual, recent like days"])
    np.testing.assert_allclose(huber_weights, np.minimum(2 * np.nanmean(errors[:146]) / errors, 1), rtol=1e-4)

    remainder, shift = history.load - TRUE_MEAN - 0.25, terms["residual, last like day"] - 0.25
    like_days = [day for day in range(131, 159) if day % 7 >= 5]
    covariance, variance = (
        average_days(products, like_days, 4)[6:15].mean()
        for products in (remainder * shift, shift**2 + 0.1 * remainder**2)
    )
    assert shifts[3][160, 10] == pytest.approx(shift[160, 10] * np.clip(covariance / variance, -0.5, 1.2), rel=1e-3)


def test_white_noise_gives_almost_no_correction():
    assert run_correction()[1][147:].std() < 0.15


def test_a_slow_error_of_the_base_model_is_removed():
    base_error = np.float32(6 * np.sin(np.arange(203) / 15))[:, None]
    assert (run_correction(base=TRUE_MEAN + base_error)[1] + base_error)[147:].std() < 0.3 * base_error.std()


def test_a_spike_is_not_amplified_or_reversed():
    base = TRUE_MEAN + np.float32(np.sin(np.arange(203) / 2))[:, None]
    history, drift, terms = run_correction(modify_readings(SCHOOL, "2024-06-04 20:00", "2024-06-05", 500), base=base)
    recent = np.stack([terms[f"residual, {name}"] for name in ("last like day", "recent like days", "last day")])
    margin = 2 * np.nanmean(np.abs(history.load - base)[:146])
    assert np.abs(drift[157, :20]).max() <= np.abs(recent[:, 157, :20]).max() + 1.2 * margin


def test_a_new_normal_is_followed_in_full():
    meter = modify_readings(SCHOOL, "2024-06-03", "2025", 10)
    assert run_correction(meter)[1][162].mean() < 5
    assert run_correction(meter, new_normal_dates=(date(2024, 6, 3),))[1][162].mean() == pytest.approx(10, abs=1)


def test_a_confirmed_fault_is_treated_as_missing():
    span = "2024-06-03", "2024-06-10"
    confirmed = run_correction(modify_readings(SCHOOL, *span, 10), faults=(tuple(map(parse_local_time, span)),))
    np.testing.assert_array_equal(confirmed[1], run_correction(modify_readings(SCHOOL, *span, np.nan))[1])


def test_a_frozen_reading_is_treated_as_missing_after_half_a_day():
    frozen = modify_readings(SCHOOL, "2024-06-03", "2024-06-10", lambda _: 25)
    missing = modify_readings(frozen, "2024-06-03 12:00", "2024-06-10", np.nan)
    np.testing.assert_array_equal(run_correction(frozen)[1], run_correction(missing)[1])


def test_a_short_input_window_uses_only_its_own_residuals():
    history, _, terms = run_correction(settings=replace(SETTINGS, windows=Windows(2, 1, 1)))
    residuals = (history.load - TRUE_MEAN)[160]
    expected = {"latest residuals": residuals[7:9].mean(), "last residual": residuals[8]}
    assert {name: term[160, 10] for name, term in terms.items()} == pytest.approx(expected, abs=1e-4)
