"""The forecast of one meter, with a backtest from every day of its recent history.

The forecast at a horizon of `n` days is the monitoring model with a gap of `n - 1` days, so one prediction with that
gap yields both the forecast and its backtest.
"""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
import pandas as pd

from ..domain.meter import Meter
from ..domain.pricing import compute_rates, get_meter_tariff
from ..domain.settings import Forest, Settings, Windows
from ..domain.site import Site
from ..domain.time import DAY, HOUR, WEEK, get_local_midnight, to_wall_clock
from ..errors import MeterwatchError, require_number
from ..features.training_period import MIN_HISTORY_DAYS, describe_history_shortfall, get_date_range
from ..models.inspection import fit_single_regressor
from ..models.predict import predict_meter
from ..models.regressors import predict_target
from .forecast import MAX_HORIZON_DAYS, UncalibratedForecast

# A horizon between two of these uses the longer one's model, which halves the run time at little cost in accuracy.
FITTED_HORIZONS = (1, 2, 3, 5, 7, 10, 14)
_ROLLING_MEAN_DAYS = 15
_CLIMATOLOGY_YEARS = 5
_ANOMALY_DAILY_PERSISTENCE = 0.7


def forecast_meter(
    site: Site, settings: Settings, name: str, days: int, progress: Callable[[float], object]
) -> UncalibratedForecast:
    """Forecast the meter `name`, without its peers, for `days` after its last reading."""
    require_number("days", days, 1, MAX_HORIZON_DAYS, integer=True)
    meter, timezone = site.meters[name], site.timezone
    tariff = get_meter_tariff(site, meter)  # while the site still has the main meter that decides its building
    meter = replace(meter, readings=meter.readings.loc[: meter.readings.last_valid_index()])
    site = replace(site.select_meters(name), meters={name: meter})
    notes = ["Forecasts use the Recommended preset, with your features."] if settings.preset == "classic" else []
    settings = _make_backtest_settings(meter, timezone, settings)
    if reason := describe_history_shortfall(site, settings, name):
        raise MeterwatchError(reason)

    future_index = _make_future_index(meter, timezone, days)
    wall_times = to_wall_clock(future_index, timezone)
    horizons = pd.Series((wall_times.normalize() - wall_times[0].normalize()).days + 1, future_index)
    readings = meter.readings.reindex(meter.readings.index.append(future_index))
    weather = get_meter_weather(site, name) if "temperature" in settings.features else None
    site = replace(site, meters={name: replace(meter, readings=readings, temperature_c=None)}, weather=weather)
    known_weather_days = 0
    if weather is not None:
        is_known = align_temperature(weather, future_index).notna()
        known_weather_days = int(is_known.groupby(horizons).all().cummin().sum())
        notes.append(_describe_weather_source(known_weather_days, days))

    forecasts, backtests = [], []
    for previous, horizon in zip((0, *FITTED_HORIZONS), FITTED_HORIZONS, strict=False):
        if previous >= days:
            break
        progress(previous / days)
        rows, weather_error = _predict_horizon(site, settings, name, horizon)
        for day in range(previous + 1, min(horizon, days) + 1):
            forecasts.append(rows.loc[future_index[horizons == day]].assign(horizon=day))
            backtests.append(rows.assign(horizon=day))
            if day > known_weather_days:
                backtests[-1][["predicted", "lower", "upper"]] += weather_error[:, None]

    future = pd.concat(forecasts).drop(columns="observed").tz_convert(timezone)
    if tariff:
        future["price"] = compute_rates(tariff, meter.role, wall_times, wall_times + meter.interval)[:, 0]
    last_week = rows.loc[future_index[0] - WEEK : meter.readings.index[-1], ["time", "series", "observed", "day_type"]]
    return UncalibratedForecast(future, pd.concat(backtests), last_week, bool((readings < 0).any()), tuple(notes))


def get_meter_weather(site: Site, name: str) -> pd.DataFrame | None:
    """Return the site's hourly weather, overridden by the temperature of the meter `name` where it has one."""
    if (temperature := site.meters[name].temperature_c) is None:
        return site.weather
    hourly = temperature.resample(HOUR).mean().ffill(limit=24).to_frame("temperature_c")
    return hourly if site.weather is None else hourly.combine_first(site.weather)


def align_temperature(weather: pd.DataFrame, index: pd.Index) -> pd.Series:
    return weather["temperature_c"].reindex(index, method="ffill", tolerance=2 * HOUR)


def _predict_horizon(site: Site, settings: Settings, name: str, horizon: int) -> tuple[pd.DataFrame, np.ndarray]:
    """Return the backtest and future rows, and the change in each if typical weather replaced the actual weather."""
    settings = replace(settings, windows=Windows(settings.windows.input_hours, (horizon - 1) * 24))
    readings, typical = site.meters[name].readings, None
    if site.weather is not None:
        typical = _estimate_typical_weather(site.weather, readings.index[-1], horizon)
        site = replace(site, weather=site.weather.combine_first(typical.loc[readings.last_valid_index() :]))
    rows = predict_meter(site, settings, name).judged[["observed", "predicted", "lower", "upper", "day_type"]]
    rows = rows.assign(time=to_wall_clock(rows.index, site.timezone), series="")
    if site.weather is None or typical is None:
        return rows, np.zeros(len(rows))
    typical_site = replace(site, weather=typical.loc[rows.index[0] :].combine_first(site.weather))
    model, actual_features, *_ = fit_single_regressor(site, settings, name)
    typical_features = fit_single_regressor(typical_site, settings, name)[1]
    typical_estimate = predict_target(model, typical_features.loc[rows.index])
    return rows, typical_estimate - predict_target(model, actual_features.loc[rows.index])


def _estimate_typical_weather(weather: pd.DataFrame, end: pd.Timestamp, horizon: int) -> pd.DataFrame:
    """Return the weather of each hour up to `end`, estimated from the data available `horizon` days earlier.

    The estimate is the mean of the climatology and a rolling mean, plus the decayed temperature anomaly.
    """
    hourly = weather.reindex(pd.date_range(weather.index[0], end + DAY, freq="h"))
    by_hour = hourly.groupby(pd.DatetimeIndex(hourly.index).hour)
    rolling_mean = by_hour.transform(lambda days: days.rolling(_ROLLING_MEAN_DAYS, min_periods=1).mean())
    lag_days = (365 * years - _ROLLING_MEAN_DAYS // 2 for years in range(1, _CLIMATOLOGY_YEARS + 1))
    climatology = pd.concat(rolling_mean.shift(24 * lag) for lag in lag_days).groupby(level=0).mean()
    baseline = pd.concat([climatology, rolling_mean.shift(24 * horizon)]).groupby(level=0).mean()
    anomaly = (hourly - baseline).rolling(24, min_periods=1).mean().shift(24 * horizon).fillna(0)
    anomaly[anomaly.columns.drop("temperature_c")] = 0
    return baseline + anomaly * _ANOMALY_DAILY_PERSISTENCE**horizon


def _make_backtest_settings(meter: Meter, timezone: str, settings: Settings) -> Settings:
    """Reserve the last half of the history, up to a year, for the backtest. The model is refitted throughout it."""
    first_day, last_day = get_date_range(meter, timezone)
    history_days = (last_day - max(first_day, settings.learn_from or first_day)).days + 1
    backtest_days = max(min(history_days // 2, history_days - MIN_HISTORY_DAYS, 365), 0)
    if settings.preset == "classic":
        settings = replace(settings, preset="recommended", forest=Forest())
    return replace(settings, learn_until=last_day - backtest_days * DAY)


def _make_future_index(meter: Meter, timezone: str, days: int) -> pd.DatetimeIndex:
    """Return the intervals of the next `days`. The remainder of the last reading's day counts as the first."""
    last_timestamp = meter.readings.index[-1]
    if meter.interval == DAY:
        dates = pd.date_range(last_timestamp.tz_convert(timezone).date(), periods=days + 1)[1:]
        return pd.DatetimeIndex([get_local_midnight(date, timezone) for date in dates.date])
    start = last_timestamp + meter.interval
    end = get_local_midnight(start.tz_convert(timezone).date() + days * DAY, timezone)
    return pd.date_range(start, end, freq=meter.interval, inclusive="left")


def _describe_weather_source(known_weather_days: int, days: int) -> str:
    typical = "typical weather, from the last fortnight and the same season of any earlier years"
    if not known_weather_days:
        return f"There is no weather forecast for these days, so this takes {typical}."
    suffix = f", and then {typical}" if known_weather_days < days else ""
    return (
        f"This takes the site's own weather or forecast up to day {known_weather_days}{suffix}. "
        "The band does not allow for a wrong weather forecast."
    )
