"""The rest level: what a building draws on a good night, day by day, in that day's weather."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from ..baseline.weather_curve import build_weather_design, compute_weather_load, fit_weather_curve
from ..features.rolling import compute_mean, compute_quantile, fill_nan
from .hourly import HourlyLoad
from .steps import fit_steps

GOOD_QUANTILE = 0.2
_MEDIAN_SHORTFALL = 0.44  # of a standard normal variable, below its `GOOD_QUANTILE`
GOOD_NIGHT_RANGE = 2.0
"""In standard deviations above that quantile."""
MIN_WEEKLY_EXCESS = 0.08
MIN_NIGHT_FRACTION = 0.55
WINDOW_DAYS = 29
MIN_DAYTIME_GAP = 0.1
"""Relative to the mean rate. Nights that are higher than closed days by less may be outdoor lighting."""


@dataclass(frozen=True, eq=False)
class RestLevel:
    """Each array has one rate for each day."""

    nights: np.ndarray
    """As observed."""
    curve: np.ndarray
    offsets: np.ndarray
    """`nights` is modelled as `curve`, a function of the weather, plus these lasting changes of level."""
    level: np.ndarray
    """That model, shifted to the good nights of the surrounding weeks, or to closed days if those are lower."""
    regular_excess: np.ndarray
    """The usual excess over `level` on this night of the week."""
    noise: np.ndarray
    """The standard deviation of a good night."""


def estimate_rest_level(load: HourlyLoad) -> RestLevel:
    nights = _measure_nights(load)
    weekly_excess = _estimate_weekly_excess(load, nights)
    adjusted = nights - weekly_excess
    curve, offsets = fit_levels(load, adjusted, load.weather_index, GOOD_NIGHT_RANGE)
    fitted = np.maximum(curve + offsets, 0)
    # On an electricity meter, a night far below the model is a power cut or a missing channel.
    residuals = np.where(load.is_heating | (nights >= MIN_NIGHT_FRACTION * curve), adjusted - fitted, np.nan)
    low_nights = np.maximum(fitted + _compute_local_quantile(residuals, GOOD_QUANTILE, WINDOW_DAYS), 0)
    noise = np.fmax(_estimate_noise(load, adjusted, low_nights), _estimate_cycling_noise(load))
    good_residuals = np.where(adjusted <= low_nights + GOOD_NIGHT_RANGE * noise, residuals, np.nan)
    good_nights = np.fmax(fitted + _compute_local_quantile(good_residuals, 0.5, WINDOW_DAYS), low_nights)
    gap = _measure_daytime_gap(load)
    return RestLevel(nights, curve, offsets, np.maximum(good_nights - gap, 0), weekly_excess + gap, noise)


def _measure_nights(load: HourlyLoad) -> np.ndarray:
    """Return each day's rate from 00:00 to 03:00, or the best substitute."""
    if not load.has_schedule:
        return np.where(load.is_closed | ~load.is_closed.any(), load.daily_means, np.nan)
    if has_storage_heating(load):
        return np.asarray(load.rates[:, 21:23].mean(1))
    first, second, third = load.rates[:, :3].T
    return np.asarray((first + second + np.minimum(third, np.maximum(first, second))) / 3)  # the third may be a start


def _estimate_weekly_excess(load: HourlyLoad, nights: np.ndarray) -> np.ndarray:
    """Return by how much each night of the week is usually above the two lowest. Holidays are a night of their own."""
    residuals = nights - fit_weather_curve(nights, load.weather_index, 0.5)
    residuals -= _compute_local_quantile(residuals, 0.5, 15)
    groups = np.where(load.is_closed & ~load.is_weekend, 7, load.dates.day_of_week)
    members = np.where(groups == np.arange(8)[:, None], residuals, np.nan)
    effects = compute_quantile(members, 0.5)
    effects = fill_nan(effects - np.sort(effects[:7])[:2].mean())
    return np.asarray(np.where(effects > MIN_WEEKLY_EXCESS * load.mean_rate, effects, 0)[groups])


def _compute_local_quantile(values: np.ndarray, quantile: float, window_days: int) -> np.ndarray:
    return pd.Series(values).rolling(window_days, center=True, min_periods=1).quantile(quantile).to_numpy()


def fit_levels(
    load: HourlyLoad, levels: np.ndarray, weather_index: np.ndarray, max_deviation: float
) -> tuple[np.ndarray, np.ndarray]:
    """Return the weather curve and the offsets of daily `levels`.

    They are first clipped at `max_deviation` standard deviations above the good ones of the surrounding days.
    """
    curve = fit_weather_curve(levels, weather_index, 0.5)
    if np.isnan(curve).any():
        return curve, curve
    good_levels = curve + _compute_local_quantile(levels - curve, GOOD_QUANTILE, 9 if load.has_schedule else 15)
    clipped = np.minimum(levels, good_levels + max_deviation * _estimate_noise(load, levels, good_levels))
    design = build_weather_design(weather_index, ~np.isnan(levels))
    return fit_steps(clipped, design, 0.3 * load.mean_rate + compute_weather_load(curve))


def _estimate_noise(load: HourlyLoad, nights: np.ndarray, good_nights: np.ndarray) -> np.ndarray:
    """Return a standard deviation for each day from the nights below `good_nights`, which contain no waste."""
    scales = 0.2 * load.mean_rate + np.abs(good_nights)
    shortfalls = ((good_nights - nights) / scales)[nights <= good_nights]
    return np.asarray(scales * (np.median(shortfalls) / _MEDIAN_SHORTFALL if len(shortfalls) else 0))


def _estimate_cycling_noise(load: HourlyLoad) -> np.ndarray:
    """Return the standard deviation that plant which cycles, or a coarse register, adds to a mean of three hours."""
    changes = pd.Series(np.abs(load.rates[:, 1] - load.rates[:, 0]))
    return 0.6 * changes.rolling(WINDOW_DAYS, center=True, min_periods=1).mean().to_numpy()


def has_storage_heating(load: HourlyLoad) -> bool:
    """Return whether electricity peaks at night on cold working days only, as off-peak storage heaters do."""
    if load.meter.commodity != "electricity" or load.meter.role == "net":
        return False
    cold, _, warm = (compute_mean(load.rates[days & ~load.is_closed], 0) for days in _split_by_weather(load))
    cold_ratio, warm_ratio = (each[1:5].mean() / (each[10:15].mean() or np.nan) for each in (cold, warm))
    return bool(cold_ratio > 1 and cold_ratio > 1.8 * warm_ratio)


def _measure_daytime_gap(load: HourlyLoad) -> float:
    """Return how much lower closed days are by day than by night in every season, which sunshine cannot explain."""
    if load.meter.role == "net" or not load.has_schedule:
        return 0.0
    seasons = [load.rates[days & load.is_closed] for days in _split_by_weather(load)]
    if min(map(len, seasons)) < 4:
        return 0.0
    gaps = []
    for rates in seasons:
        blocks = rates.reshape(-1, 8, 3).mean(2)[:, [0, 1, 2, 5, 6, 7]]  # solar panels would lower 09:00 to 15:00
        gaps.append(compute_quantile(blocks[:, :1] - blocks, 0.35, 0))
    gap = float(np.min(gaps, 0).max())
    return gap if gap > MIN_DAYTIME_GAP * load.mean_rate else 0.0


def _split_by_weather(load: HourlyLoad) -> list[np.ndarray]:
    """Return masks of the coldest, the middle and the warmest third of the days."""
    terciles = np.digitize(load.weather_index, np.quantile(load.weather_index, [1 / 3, 2 / 3]))
    return [terciles == tercile for tercile in range(3)]
