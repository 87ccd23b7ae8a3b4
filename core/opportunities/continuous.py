"""Use that should stop and never does: a flow of water, or a boiler that fires through summer nights."""

import numpy as np
import pandas as pd

from ..domain.opportunity import OpportunityKind as Kind
from ..features.rolling import fill_nan
from .estimate import Estimate, Evidence, compute_ratio
from .heating import WARM_DAY_C, find_warm_days
from .hourly import HOURS, HourlyLoad, compute_overlap, compute_weekly_medians
from .schedule import WARM_UP_HOURS, get_opening_hours

MILD_DAY_C = 10.0
"""A mild day's mean is from this to `WARM_DAY_C`."""
MIN_DAY_COUNT = 14
"""Of mild days, and of warm days."""
MILD_QUANTILE, WARM_QUANTILE = 0.05, 0.5
"""Of the daily minima. A standing load shows on nearly all mild days, and on most warm days."""
MIN_STANDING_FRACTION = 0.05
"""Of the mean rate."""
MAX_STANDING_FRACTION = 0.5
"""Of the mean rate. A higher minimum on a usual mild day indicates a process, unless the meter is idle in summer."""
MAX_IDLE_DEMAND = 0.15
"""A warm day's mean above its minimum, relative to the year's mean above the standing load."""


def estimate_continuous_flow(load: HourlyLoad) -> Estimate | None:
    """Estimate the lowest flow of each day, where it persists for a week, in a building that is empty at night."""
    if load.meter.commodity != "water" or load.is_round_the_clock or not load.has_schedule:
        return None
    minima, year = _compute_daily_minima(load), load.is_counted
    daily = _clip_minima(minima) * year
    reference = np.zeros(year.sum())
    evidence = Evidence("date", load.dates[year], minima[year], reference, "Lowest flow of each day", "No flow")
    lower_ratio = compute_ratio(np.minimum(daily, np.median(daily[year])), daily)
    upper_ratio = compute_ratio(np.median(load.rates[year, :4], 1), daily)
    facts = {"rate": daily[daily > 0].mean() if daily.any() else 0}
    return Estimate(Kind.CONTINUOUS_FLOW, np.repeat(daily[:, None], 24, 1), lower_ratio, upper_ratio, evidence, facts)


def measure_standing_load(load: HourlyLoad) -> np.ndarray:
    """Return the rate that a heating meter draws at all hours of each counted day, without space heating.

    It must also show on mild days, or else it is heating in warm weather.
    """
    is_warm, is_mild = find_warm_days(load), _find_mild_days(load)
    if not load.has_schedule or min(is_mild.sum(), is_warm.sum()) < MIN_DAY_COUNT:
        return np.zeros(len(load.dates))
    minima = _clip_minima(_compute_daily_minima(load)) * load.is_counted
    rate = min(np.quantile(minima[is_mild], MILD_QUANTILE), np.quantile(minima[is_warm], WARM_QUANTILE))
    return np.asarray(np.minimum(minima, rate))


def estimate_standing_load(load: HourlyLoad, daily: np.ndarray) -> Estimate | None:
    """Estimate `daily`, from `measure_standing_load`, unless it is small or seems to serve a process."""
    rate = daily.max()
    if rate < MIN_STANDING_FRACTION * load.mean_rate or has_process_load(load):
        return None
    minima, is_warm = _compute_daily_minima(load), find_warm_days(load)
    weights = np.ones(load.rates.shape)
    if not _is_idle_in_summer(load):  # it must then be on for hot water while the building is open
        opening, closing = get_opening_hours(load)
        weights -= np.outer(~load.is_closed, compute_overlap(HOURS, opening - WARM_UP_HOURS, closing))
    weekly, labels = compute_weekly_medians(minima)[-52:], ("Quietest three hours of the day", "Switched off")
    evidence = Evidence("date", load.week_dates[-52:], weekly, np.zeros(len(weekly)), *labels, max_avoidable=rate)
    lower_ratio = compute_ratio(daily[is_warm], daily)  # in the heating season, the lost heat may be of use
    upper_ratio = compute_ratio(np.minimum(minima, np.median(minima[is_warm]))[load.is_counted], daily) / weights.mean()
    facts = {"rate": daily[daily > 0].mean(), "has_hot_water": weights.min() < 1}
    return Estimate(Kind.BASELOAD, daily[:, None] * weights, lower_ratio, upper_ratio, evidence, facts)


def has_process_load(load: HourlyLoad) -> bool:
    """Return whether a heating meter seems to serve residents, a pool or a process, which need heat at all hours."""
    minima, is_warm, is_mild = _compute_daily_minima(load), find_warm_days(load), _find_mild_days(load)
    if load.is_round_the_clock or not (load.has_schedule and is_warm.any() and is_mild.any()):
        return load.is_round_the_clock
    return bool(np.median(minima[is_mild]) > MAX_STANDING_FRACTION * load.mean_rate and not _is_idle_in_summer(load))


def _is_idle_in_summer(load: HourlyLoad) -> bool:
    """Return whether the usual warm day draws little more than its minimum, so that there is no demand to serve."""
    minima, is_warm = _compute_daily_minima(load), find_warm_days(load)
    demand = np.median((load.daily_means - minima)[is_warm])
    return bool(demand < MAX_IDLE_DEMAND * (load.mean_rate - np.median(minima[is_warm])))


def _find_mild_days(load: HourlyLoad) -> np.ndarray:
    return np.asarray(load.is_counted & (load.temperature_c >= MILD_DAY_C) & (load.temperature_c < WARM_DAY_C))


def _compute_daily_minima(load: HourlyLoad) -> np.ndarray:
    """Return each day's lowest three-hour mean, since a register of whole units shows a slow flow as pulses."""
    return np.asarray(load.rates.reshape(-1, 8, 3).mean(2).min(1))


def _clip_minima(minima: np.ndarray) -> np.ndarray:
    """Return `minima`, limited to about the median of the surrounding week, and 0 where they are missing."""
    medians = pd.Series(minima).rolling(7, center=True, min_periods=3).median().to_numpy()
    return fill_nan(np.maximum(np.minimum(minima, 1.2 * medians), 0))
