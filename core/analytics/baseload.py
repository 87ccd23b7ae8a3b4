"""Baseload: a meter's rate while the building is unoccupied, without heating or cooling."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from ..baseline.periods import get_daily_conditions
from ..baseline.weather_curve import compute_weather_index, compute_weather_load, fit_weather_curve
from ..domain.time import DAY, WEEK, YEAR
from .usage import FIFTY_TWO_WEEKS, HOURS_PER_YEAR, Usage

BASELOAD_WINDOW = 4 * WEEK
BASELOAD_QUANTILE = 0.1
"""Of one day's rates. The minimum would follow a single dropout."""
MAX_MILD_WEATHER_FRACTION = 0.15
"""A day is mild if heating and cooling explain at most this fraction of its load at rest."""


@dataclass(frozen=True, eq=False)
class Baseload:
    """Rates are in `Usage.rate_unit`. A value is NaN if readings or a tariff are missing."""

    weekly: pd.Series
    """The median of `compute_daily_baseload`, which includes heating and cooling."""
    current: float
    """See `compute_mild_baseload`."""
    previous_year: float
    yearly_cost: float
    """The cost of drawing `current` for a year, but at most that of the last year's readings."""


def compute_baseload(usage: Usage) -> Baseload:
    daily = compute_daily_baseload(usage)
    last, rows = usage.rows["date"].max(), usage.last_year
    first = max(usage.rows["date"].min(), last - 2 * YEAR + DAY)
    temperature = get_daily_conditions(usage.site, usage.meter.name, first.date(), last.date())["temperature_c"]
    levels = daily.reindex(temperature.index).to_numpy()
    mild_levels = select_mild_levels(levels, compute_weather_index(temperature, levels))
    current = compute_mild_baseload(mild_levels)
    cost = current * HOURS_PER_YEAR * (rows["cost"] / rows["quantity"]).mean()
    yearly_spend = rows["cost"].clip(lower=0).sum() * HOURS_PER_YEAR / rows["duration_hours"].sum()
    return Baseload(
        weekly=daily.resample("W-MON", closed="left", label="left").median(),
        current=current,
        previous_year=compute_mild_baseload(mild_levels[: -FIFTY_TWO_WEEKS.days]),
        yearly_cost=float(np.clip(cost, 0, yearly_spend)),
    )


def compute_daily_baseload(usage: Usage) -> pd.Series:
    """Return the `BASELOAD_QUANTILE` of the rate on each complete day."""
    rows = usage.rows
    if usage.meter.role == "net" and usage.has_intraday_resolution:
        rows = rows[is_dark(rows["hour"].to_numpy())]
    return rows.groupby("date")["rate"].quantile(BASELOAD_QUANTILE).reindex(usage.sum_complete_days().index)


def is_dark(clock_hours: np.ndarray) -> np.ndarray:
    """Return a mask of the `clock_hours` in which solar generation cannot hide the load of a net meter."""
    return (clock_hours < 4) | (clock_hours >= 22)


def select_mild_levels(daily_levels: np.ndarray, weather_index: np.ndarray) -> np.ndarray:
    """Return `daily_levels`, with NaN on the days that have more than `MAX_MILD_WEATHER_FRACTION` of weather load."""
    curve = fit_weather_curve(daily_levels, weather_index, 0.5)
    return np.where(compute_weather_load(curve) <= MAX_MILD_WEATHER_FRACTION * np.abs(curve), daily_levels, np.nan)


def compute_mild_baseload(mild_levels: np.ndarray) -> float:
    """Return the median of the latest `BASELOAD_WINDOW` of mild days: last summer's, if the meter has heating."""
    latest = mild_levels[~np.isnan(mild_levels)][-BASELOAD_WINDOW.days :]
    return float(np.median(latest)) if len(latest) else np.nan


def compute_baseload_before(daily: pd.Series, end: pd.Timestamp) -> float:
    return float(daily[(daily.index >= end - BASELOAD_WINDOW) & (daily.index < end)].median())
