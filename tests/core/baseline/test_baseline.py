from dataclasses import replace
from datetime import date

import numpy as np
import pandas as pd
import pytest

from core.baseline.model import Term, fit_baseline
from core.baseline.periods import (
    get_daily_conditions,
    get_period_conditions,
    get_temperature_history,
    get_usage_periods,
    select_periods,
)
from core.baseline.typical_year import compute_typical_temperatures
from core.errors import MeterwatchError
from tests.support.buildings import make_site, modify_readings, simulate_building


def simulate_days(day_count=730, seed=0):
    dates, rng = pd.date_range("2022-01-01", periods=day_count), np.random.default_rng(seed)
    temperature = 11 - 11 * np.cos(2 * np.pi * dates.day_of_year / 365) + rng.normal(0, 4, day_count)
    return pd.DataFrame({"temperature_c": temperature, "closed": (dates.day_of_week > 4) * 1.0}, dates)


def simulate_use(days, noise=5):
    temperature = days["temperature_c"]
    use = 300 - 100 * days["closed"] + 20 * (14 - temperature).clip(lower=0) + 12 * (temperature - 20).clip(lower=0)
    return use + np.random.default_rng(1).normal(0, noise, len(days))


def to_periods(use, frequency="D"):
    totals = use.resample(frequency).sum(min_count=1)
    return pd.DataFrame({"start": totals.index, "end": totals.index.shift(1), "quantity": totals.to_numpy()})


def test_days_recover_the_base_temperatures_and_slopes():
    days = simulate_days()
    baseline = fit_baseline(to_periods(simulate_use(days)), days)
    expected = {Term("constant"): 300, Term("closed"): -100, Term("heating", 14): 20, Term("cooling", 20): 12}
    assert baseline.coefficients == pytest.approx(expected, rel=0.02)
    assert baseline.parameter_count == 6
    assert baseline.rmse == pytest.approx(5, rel=0.1)


def test_twelve_bills_predict_a_colder_year():
    days = simulate_days(365)
    colder = days.assign(temperature_c=days["temperature_c"] - 2)
    bills = to_periods(simulate_use(days), "MS")
    baseline = fit_baseline(bills, days)
    assert baseline.parameter_count <= 4
    assert baseline.fitted.sum() == pytest.approx(bills["quantity"].sum())
    assert baseline.predict_periods(bills, colder).sum() == pytest.approx(simulate_use(colder).sum(), rel=0.02)


@pytest.mark.parametrize("seed", range(20))
def test_predictions_of_noisy_bills_sum_to_the_bills(seed):
    days = simulate_days(365)
    bills = to_periods(simulate_use(days), "MS")
    bills["quantity"] *= np.random.default_rng(seed).lognormal(0, 0.3, 12)
    assert fit_baseline(bills, days).predict(days).sum() == pytest.approx(bills["quantity"].sum(), rel=0.01)


def test_use_that_ignores_weather_gets_no_degree_day_term():
    days = simulate_days()
    use = pd.Series(np.random.default_rng(1).normal(100, 5, len(days)), days.index)
    assert list(fit_baseline(to_periods(use), days).coefficients) == [Term("constant")]


def test_without_temperature_a_year_is_fitted_by_season_and_a_quarter_by_day_type():
    days = simulate_days()
    periods, unknown = to_periods(simulate_use(days)), days.assign(temperature_c=np.nan)
    baseline = fit_baseline(periods, unknown)
    predicted = baseline.predict(unknown)
    assert not baseline.has_weather
    assert predicted["2023-01":"2023-01"].sum() == pytest.approx(simulate_use(days).loc["2023-01"].sum(), rel=0.1)
    assert {term.kind for term in fit_baseline(periods[:90], unknown).coefficients} == {"constant", "closed"}


def test_a_day_without_temperature_is_neither_fitted_nor_predicted():
    days = simulate_days()
    periods = to_periods(simulate_use(days))
    days.iloc[10:20, 0] = np.nan
    baseline = fit_baseline(periods, days)
    assert len(baseline.observed) == 720
    assert baseline.predict(days).isna().sum() == 10


@pytest.mark.parametrize("quantities", [[0.0] * 12, [50.0], [50.0, 70.0]])
def test_degenerate_bills_give_their_mean(quantities):
    days = simulate_days(365)
    bills = to_periods(simulate_use(days), "MS")[: len(quantities)].assign(quantity=quantities)
    assert fit_baseline(bills, days).predict_periods(bills, days).sum() == pytest.approx(sum(quantities))


def test_periods_without_quantities_are_refused():
    days = simulate_days(30)
    with pytest.raises(MeterwatchError, match="at least one period"):
        fit_baseline(to_periods(simulate_use(days) * np.nan), days)


def test_typical_weather_preserves_the_mean_degree_days():
    days = simulate_days(3652)
    baseline = fit_baseline(to_periods(simulate_use(days)), days)
    typical = baseline.predict_typical(days, compute_typical_temperatures(days["temperature_c"]))
    assert typical.sum() == pytest.approx(simulate_use(days).sum(), rel=0.01)
    assert np.isnan(compute_typical_temperatures(days["temperature_c"][:60])[180]).all()


@pytest.mark.parametrize("interval", ["15min", "h", "D"])
def test_daily_usage_equals_the_readings_across_a_clock_change(interval):
    meter = simulate_building(interval=interval, until="2024-04-30")
    site = make_site(meter)
    periods = get_usage_periods(site, "School")
    assert len(periods) == len(get_temperature_history(site, "School")) == 121
    assert periods["quantity"].sum() == pytest.approx(meter.readings.sum())
    assert len(select_periods(periods, date(2024, 3, 1), date(2024, 3, 31))) == 31
    assert get_period_conditions(site, "School", periods)["closed"][:7].tolist() == [0, 0, 0, 0, 0, 1, 1]


def test_a_short_gap_is_scaled_and_a_long_gap_is_missing():
    meter = modify_readings(simulate_building(until="2024-01-10"), "2024-01-01", "2024-01-11", lambda old: 10)
    meter = modify_readings(meter, "2024-01-02 03:00", "2024-01-02 05:00", np.nan)
    meter = modify_readings(meter, "2024-01-03 03:00", "2024-01-03 09:00", np.nan)
    np.testing.assert_allclose(get_usage_periods(make_site(meter), "School")["quantity"][:3], [240, 240, np.nan])


def test_site_weather_fills_in_for_the_meter_and_only_short_gaps_are_interpolated():
    meter = simulate_building(until="2024-01-31")
    weather = pd.DataFrame({"temperature_c": 3.0}, meter.readings.index)
    weather.loc["2024-01-05":"2024-01-06"] = weather.loc["2024-01-15":"2024-01-24"] = np.nan
    site = make_site(replace(meter, temperature_c=None), weather=weather)
    temperature = get_daily_conditions(site, "School", date(2024, 1, 1), date(2024, 1, 31))["temperature_c"]
    assert temperature.isna().sum() == 10
    assert set(temperature.dropna()) == {3}
