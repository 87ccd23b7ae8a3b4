from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from core.domain.settings import Forest, Settings
from core.errors import MeterwatchError
from core.evaluation.forecast import UncalibratedForecast, calibrate_forecast
from core.evaluation.meter_study import MeterStudy
from core.evaluation.table_study import TableStudy
from core.features.dataset import TableSettings
from tests.support.buildings import make_site, parse_local_time, simulate_building, truncate_meter
from tests.support.datasets import make_dataset, simulate_ridership


def forecast_site(site, days):
    return calibrate_forecast(MeterStudy(site, "School", Settings(forest=Forest(trees=4))).forecast_days(days))


def split_meter(meter, origin):
    """Return a site with the readings of `meter` before `origin`, and the remaining readings."""
    return make_site(truncate_meter(meter, parse_local_time(origin))), meter.readings[parse_local_time(origin) :]


def make_uncalibrated_forecast(daily_error_scales):
    """Return a band of plus or minus one, with Gaussian backtest errors of `daily_error_scales`."""
    times = pd.date_range("2025-01-01", periods=24 * len(daily_error_scales), freq="h")
    observed = 50 + np.repeat(daily_error_scales, 24) * np.random.default_rng(0).normal(size=len(times))
    rows = pd.DataFrame({"time": times, "horizon": 1, "observed": observed, "predicted": 50.0})
    rows = rows.assign(lower=49.0, upper=51.0)
    return UncalibratedForecast(rows.tail(24), rows, rows.head(0), can_be_negative=False)


def test_calibration_widens_a_narrow_band():
    forecast = calibrate_forecast(make_uncalibrated_forecast(np.full(200, 3.0)))
    assert forecast.rows["upper"].tolist() == pytest.approx([50 + 1.96 * 3] * 24, abs=0.2)
    assert forecast.backtest_scores["coverage"][1] == pytest.approx(0.93, abs=0.02)


def test_growing_errors_give_a_coverage_warning():
    assert "may be too narrow" in calibrate_forecast(make_uncalibrated_forecast(np.geomspace(1, 100, 100))).notes[0]


def test_meter_forecast_covers_the_following_two_weeks():
    site, actual = split_meter(simulate_building(until="2024-06-30"), "2024-06-17")
    forecast = forecast_site(site, 14)
    assert forecast.table["timestamp"].tolist() == actual.index.tolist()
    assert str(forecast.table["timestamp"].dt.tz) == site.timezone
    assert actual.between(forecast.rows["lower"].to_numpy(), forecast.rows["upper"].to_numpy()).mean() > 0.88
    assert forecast.total == pytest.approx(actual.sum(), rel=0.1)
    assert forecast.cost == pytest.approx(0.16 * forecast.total)
    assert list(forecast.backtest_scores.index) == list(range(1, 15))
    assert forecast.backtest_scores["coverage"].between(0.85, 0.99).all()


def test_weather_forecast_narrows_the_band():
    meter = simulate_building(until="2024-04-30")
    site, actual = split_meter(meter, "2024-04-29")
    typical = forecast_site(site, 2).rows
    known = forecast_site(replace(site, weather=meter.temperature_c.to_frame("temperature_c")), 2).rows
    assert (known["upper"] - known["lower"]).mean() < 0.8 * (typical["upper"] - typical["lower"]).mean()
    assert (known["predicted"] - actual).abs().mean() < 1.8


def test_daily_forecast_stays_at_local_midnight_across_a_clock_change():
    forecast = forecast_site(make_site(simulate_building(until="2024-03-29", interval="D")), 3)
    assert forecast.rows["time"].tolist() == list(pd.date_range("2024-03-30", periods=3))


@pytest.mark.parametrize("days", [0, 15])
def test_horizon_is_validated(days):
    with pytest.raises(MeterwatchError, match=f"days must be an integer from 1 to 14, not {days}"):
        forecast_site(make_site(simulate_building()), days)


def test_table_forecast_imputes_calendar_columns():
    frame = simulate_ridership(8).eval("hour = time.dt.hour \n weekend = time.dt.day_of_week // 5", engine="python")
    history, actual = frame.query("time < '2025-02-21'"), frame.query("time >= '2025-02-21'")
    settings = TableSettings(frozenset({"hour", "weekend", "stop"}), forest=Forest(trees=4))
    rows = calibrate_forecast(TableStudy(make_dataset(history), settings).forecast_days(10)).rows
    joined = rows.merge(actual, left_on=["time", "series"], right_on=["time", "stop"])
    assert len(joined) == len(rows) == len(actual)
    assert (joined["predicted"] - joined["riders"]).abs().mean() < 12


@pytest.mark.parametrize("features", [{"time_of_day", "closed_day"}, {"time_of_day", "closed_day", "stop"}])
def test_table_forecast_without_a_series_column_totals_every_row(features):
    frame = simulate_ridership(6)
    history, actual = frame.query("time < '2025-02-10'"), frame.query("time >= '2025-02-10'")
    history = pd.concat([history, history.tail(6)])  # a day that was exported twice
    study = TableStudy(make_dataset(history, series=None), TableSettings(frozenset(features), forest=Forest(trees=2)))
    future = study.forecast_days(7).future
    assert len(future) == len(actual)
    assert future["predicted"].sum() == pytest.approx(actual["riders"].sum(), rel=0.04)
