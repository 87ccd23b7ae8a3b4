"""Baseload above the building's own best weeks, or above like buildings."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from ..analytics.baseload import (
    BASELOAD_QUANTILE,
    MAX_MILD_WEATHER_FRACTION,
    compute_mild_baseload,
    is_dark,
    select_mild_levels,
)
from ..baseline.weather_curve import build_weather_design, compute_weather_load, has_temperature
from ..domain.opportunity import OpportunityKind as Kind
from ..domain.time import YEAR
from ..features.rolling import compute_quantile, fill_nan
from .estimate import Estimate, Evidence, compute_ratio
from .hourly import HOURS, HourlyLoad, compute_weekly_medians
from .rest import fit_levels
from .schedule import MIDDAY, compute_empty_fractions

BEST_WEEK_COUNT = 8
"""A level is achievable if it was held in all but one of this many weeks."""
MIN_MEAN_EXCESS = 0.055
"""Of the mean rate, on top of the tolerance of the best weeks and the scatter of all weeks."""
MIN_WEEKLY_DROP = 0.1
"""Of the mean rate, for one week to be lower than the steps."""
MIN_RELATIVE_EXCESS = 0.05
"""Of the achievable level, in one week."""
MAX_AVOIDABLE_FRACTION = 0.85
"""Of the baseload in mild weather. A week that implies more had less heating, or was an outage."""
MIN_METERED_FRACTION = 0.7
"""Of the lowest metered week. It limits how far the weather adjustment can extrapolate the achievable level."""
WEATHER_TOLERANCE, LOOSE_TOLERANCE = 0.04, 0.4
"""The relative error of the weather load, and that without temperatures or on a heating meter."""
SHUTDOWN_TOLERANCE = 0.1
"""Of the mean rate: by how much the baseload may fall merely because the building is out of use."""
MIN_ACTIVITY = 0.6
"""Of a quiet working week's rise from night to midday. Below it, the building is out of use."""
BRIEF_TOLERANCE, SEASONAL_TOLERANCE, DIP_TOLERANCE = 0.045, 0.045, 0.15
"""Of the mean rate: if the best weeks are under 13, if the same weeks were not high a year later, and if both hold."""
SOLAR_WEIGHT, THERMAL_MASS_WEIGHT, THERMAL_MASS_HALF_LIFE_DAYS = 0.2, 0.25, 7
"""The weights are those of the seasonal cycle of daylight, and of the temperature of the preceding weeks."""
_RECENT_WEEK_COUNT, _SEASON_WEEK_COUNT = 6, 13
_YEAR_END_DAYS = (351, 5)
_MAX_DEVIATION = 6
_DAYS_FROM_SOLSTICE_TO_NEW_YEAR = 10


@dataclass(frozen=True, eq=False)
class _WeeklyBaseload:
    """Each array has one value for each of `HourlyLoad.week_dates`. Rates are without heating and cooling."""

    observed: np.ndarray
    levels: np.ndarray
    """`observed`, smoothed into lasting steps."""
    tolerances: np.ndarray
    """By how much the weather or a shutdown may have lowered `levels`."""
    is_mild: np.ndarray
    lowest_metered: float
    """The lowest weekly baseload before any adjustment."""


def estimate_baseload(load: HourlyLoad) -> Estimate | None:
    """Estimate the part of the baseload that is above the lowest that the building has sustained in normal use."""
    if not (weeks := _fit_weekly_baseload(load)):
        return None
    levels, mild_level = weeks.levels, np.quantile(weeks.levels[weeks.is_mild][-_SEASON_WEEK_COUNT:], 0.75)
    is_usual = ~(np.isnan(levels) | _find_holiday_weeks(load))
    is_candidate = is_usual & (levels > (1 - MAX_AVOIDABLE_FRACTION) * mild_level)
    if is_candidate.sum() < 1.5 * BEST_WEEK_COUNT:
        return None
    best_weeks = np.argsort(np.where(is_candidate, levels + weeks.tolerances, np.inf), kind="stable")[:BEST_WEEK_COUNT]
    best_level, tolerance = (np.sort(each[best_weeks])[-2] for each in (levels, weeks.tolerances))
    best_level = max(best_level, MIN_METERED_FRACTION * weeks.lowest_metered)
    tolerance += np.median(np.abs(weeks.observed - levels)[is_candidate])

    # What does not also show in mild weather is heating or cooling.
    weekly = fill_nan(np.minimum(levels, mild_level) - best_level)
    weekly *= weekly > MIN_RELATIVE_EXCESS * abs(best_level)
    daily = np.r_[np.zeros(len(load.dates) % 7), np.repeat(weekly, 7)]
    is_high = (daily > 0) & load.is_counted
    rate = daily[is_high].mean() if is_high.any() else 0
    is_best = is_candidate & (weekly == 0) & (weeks.observed < best_level + rate / 2)
    tolerance = max(tolerance, load.mean_rate * _get_reference_tolerance(weekly > rate / 2, is_candidate))
    if rate < MIN_MEAN_EXCESS * load.mean_rate + tolerance or _has_ended(weekly[is_usual]):
        return None

    empty = np.where(load.is_closed[:, None], 1, compute_empty_fractions(load))
    weights = (empty + (1 - empty) * _estimate_daytime_fraction(load, daily)) * load.is_counted[:, None]
    lower_ratio = 1 - (tolerance + MIN_RELATIVE_EXCESS * best_level) / rate
    ambitious = np.fmax(weeks.observed - np.sort(weeks.observed[is_candidate])[1], 0)
    upper_ratio = compute_ratio(ambitious[-52:], weekly[-52:])
    evidence = Evidence(
        "date",
        load.week_dates,
        weeks.observed,
        np.full(len(levels), best_level),
        "Lowest load, without heating or cooling",
        "Achievable",
        compute_weekly_medians(1.0 * is_high) > 0.5,
        max_avoidable=mild_level - best_level,
        is_best=is_best,
    )
    latest = load.week_dates[int(max(np.flatnonzero(is_best), default=best_weeks[0]))]
    facts = {"rate": rate, "reference": best_level, "week_count": is_best.sum(), "date": latest.toordinal()}
    return Estimate(Kind.BASELOAD, daily[:, None] * weights, lower_ratio, upper_ratio, evidence, facts)


def measure_baseload(load: HourlyLoad) -> float:
    """Return the Meter page's baseload, from hourly means."""
    return compute_mild_baseload(select_mild_levels(_compute_daily_baseload(load), load.weather_index))


def estimate_peer_baseload(load: HourlyLoad, targets: np.ndarray, allocated_rate: float) -> Estimate | None:
    """Estimate the baseload above the peers' median, less `allocated_rate`. `targets` are their quartiles."""
    baseload = measure_baseload(load)
    upper, rate, lower = np.maximum(baseload - allocated_rate - targets, 0)
    if not rate > MIN_RELATIVE_EXCESS * baseload:
        return None
    weekly = compute_weekly_medians(np.where(load.is_counted, _compute_daily_baseload(load), np.nan))
    observed, x = np.minimum(weekly, baseload)[~np.isnan(weekly)], load.week_dates[~np.isnan(weekly)]
    labels = "Baseload, without heating or cooling", "Like buildings, at this floor area"
    evidence = Evidence("date", x, observed, np.full(len(x), targets[1]), *labels)
    excess = np.clip(fill_nan(load.rates) - targets[1], 0, rate) * load.is_counted[:, None]
    facts = {"observed": baseload, "reference": targets[1]}
    return Estimate(Kind.PEER_BASELOAD, excess, lower / rate, upper / rate, evidence, facts)


def _compute_daily_baseload(load: HourlyLoad) -> np.ndarray:
    if not load.has_schedule and load.is_closed.any():
        return np.where(load.is_closed, load.daily_means, np.nan)
    return compute_quantile(load.rates[:, is_dark(HOURS) | (load.meter.role != "net")], BASELOAD_QUANTILE)


def _fit_weekly_baseload(load: HourlyLoad) -> _WeeklyBaseload | None:
    """Return the baseload of each week, or None if no week has readings in mild weather."""
    daily = _compute_daily_baseload(load)
    curve, offsets = fit_levels(load, daily, _compute_effective_temperature(load), _MAX_DEVIATION)
    if np.isnan(curve).any():
        return None
    daily_weather_load = compute_weather_load(curve)
    observed, fitted = (compute_weekly_medians(each - daily_weather_load) for each in (daily, curve + offsets))
    weather_load = compute_weekly_medians(daily_weather_load)
    is_modelled = has_temperature(load.temperature_c) and not load.is_heating
    tolerances = weather_load * (WEATHER_TOLERANCE if is_modelled else LOOSE_TOLERANCE)
    # A week that is far below the steps has a level of its own, as has a week without readings.
    levels = np.where(observed > fitted - MIN_WEEKLY_DROP * load.mean_rate - 4 * tolerances, fitted, observed)
    is_mild = weather_load <= np.maximum(np.quantile(weather_load, 0.25), MAX_MILD_WEATHER_FRACTION * levels)
    tolerances += SHUTDOWN_TOLERANCE * load.mean_rate * _find_shutdown_weeks(load, daily)
    return (
        _WeeklyBaseload(observed, levels, tolerances, is_mild, np.nanmin(compute_weekly_medians(daily)))
        if is_mild.any()
        else None
    )


def _compute_effective_temperature(load: HourlyLoad) -> np.ndarray:
    """Return `load.weather_index` with solar gain and thermal mass, so that seasons compare at the same temperature."""
    index = load.weather_index
    solar = np.cos(2 * np.pi * (load.dates.day_of_year.to_numpy() + _DAYS_FROM_SOLSTICE_TO_NEW_YEAR) / YEAR.days)
    solar *= np.polyfit(solar, index, 1)[0]  # the amplitude and sign of this site's seasons
    stored = pd.Series(index).ewm(halflife=THERMAL_MASS_HALF_LIFE_DAYS).mean().to_numpy()
    return np.asarray(index + SOLAR_WEIGHT * solar + THERMAL_MASS_WEIGHT * (stored - index))


def _find_shutdown_weeks(load: HourlyLoad, daily_levels: np.ndarray) -> np.ndarray:
    """Return a mask of the weeks whose working days hardly rise above their nights, or that have no working days."""
    levels = daily_levels if load.has_schedule else compute_quantile(daily_levels, 0.5)
    rises = compute_weekly_medians(np.where(load.is_closed, np.nan, load.rates[:, MIDDAY].mean(1) - levels))
    return np.asarray(~(rises >= MIN_ACTIVITY * compute_quantile(rises, 0.35)))


def _find_holiday_weeks(load: HourlyLoad) -> np.ndarray:
    """Return a mask of the weeks that have several holidays, or are around the new year."""
    is_holiday = (load.is_closed & ~load.is_weekend)[len(load.dates) % 7 :]
    days = load.week_dates.day_of_year
    return np.asarray(
        (is_holiday.reshape(-1, 7).sum(1) > 1) | (days >= _YEAR_END_DAYS[0]) | (days <= _YEAR_END_DAYS[1])
    )


def _get_reference_tolerance(is_high: np.ndarray, is_candidate: np.ndarray) -> float:
    """Return the further excess, relative to the mean rate, that is required if chance or the season may explain it."""
    is_best = is_candidate & ~is_high
    is_brief = is_best.sum() < _SEASON_WEEK_COUNT
    if len(is_high) < 52 + _SEASON_WEEK_COUNT or np.count_nonzero(is_best[:-52] & is_high[52:]) >= _RECENT_WEEK_COUNT:
        return BRIEF_TOLERANCE if is_brief else 0
    return DIP_TOLERANCE if is_brief else SEASONAL_TOLERANCE


def _has_ended(weekly: np.ndarray) -> bool:
    """Return whether the excess is gone in the latest weeks, and has never come back after such a break."""
    means = np.convolve(weekly, np.ones(_RECENT_WEEK_COUNT) / _RECENT_WEEK_COUNT, "valid")
    is_high = means > 0.4 * weekly.sum() / max(np.count_nonzero(weekly), 1)
    return bool(not is_high[-1] and np.count_nonzero(is_high[:-1] & ~is_high[1:]) < 2)


def _estimate_daytime_fraction(load: HourlyLoad, daily: np.ndarray) -> float:
    """Return the fraction of the nightly excess `daily` that also shows at midday, by regression."""
    midday = load.rates[:, MIDDAY].mean(1)
    days = ~np.isnan(midday)
    design = build_weather_design(load.weather_index, days)
    columns = np.column_stack([daily, design * load.is_closed[:, None], design * ~load.is_closed[:, None]])
    return float(np.clip(2 * np.linalg.lstsq(columns[days], midday[days])[0][0], 0, 1))
