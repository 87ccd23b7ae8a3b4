"""Evidence by hour of the day: the days of a habit, beside other days in like weather."""

import numpy as np

from ..features.rolling import compute_mean
from .estimate import Evidence
from .hourly import HOURS, HourlyLoad

_NOON = 12


def build_day_evidence(
    load: HourlyLoad, excess: np.ndarray, label: str, is_comparable: np.ndarray, comparison_label: str
) -> Evidence:
    """Return the mean profile of the days that have `excess`, and that of `is_comparable` days in like weather."""
    days = np.asarray(excess.any(1))
    observed = load.rates[days].mean(0)
    return Evidence(
        "hour",
        HOURS,
        observed,
        observed - excess[days].mean(0),
        f"{label}, on average",
        "Achievable",
        comparison=_average_weather_matches(load, load.rates, days, is_comparable),
        comparison_label=f"{comparison_label} in like weather",
    )


def build_night_evidence(load: HourlyLoad, excess: np.ndarray, is_high: np.ndarray) -> Evidence:
    """Return the mean profile from noon to noon of the nights that end on `is_high` days, and that of the others."""
    rates, excess = (np.roll(each, _NOON) for each in (load.rates, excess))
    observed = compute_mean(rates[is_high], 0)
    return Evidence(
        "hour",
        HOURS + _NOON,
        observed,
        observed - excess[is_high].mean(0),
        "These nights, on average",
        "Achievable",
        comparison=_average_weather_matches(load, rates, is_high, ~is_high),
        comparison_label="Other nights in like weather",
    )


def _average_weather_matches(
    load: HourlyLoad, rates: np.ndarray, days: np.ndarray, is_comparable: np.ndarray
) -> np.ndarray | None:
    """Return the mean `rates` of the `is_comparable` day that is nearest in weather to each of `days`."""
    candidates = np.flatnonzero(is_comparable & load.is_counted)
    if not len(candidates):
        return None
    distances = np.abs(load.weather_index[days, None] - load.weather_index[candidates])
    distances += distances.max() * (load.is_closed[days, None] != load.is_closed[candidates])  # the same type first
    return compute_mean(rates[candidates[distances.argmin(1)]], 0)
