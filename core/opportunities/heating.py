"""Heating in warm weather, and the level that protects an empty building from frost."""

import numpy as np

from ..baseline.weather_curve import has_temperature
from ..domain.opportunity import OpportunityKind as Kind
from ..features.rolling import compute_quantile, safe_divide
from .estimate import Estimate, Evidence, compute_ratio
from .hourly import HourlyLoad
from .rest import RestLevel

WARM_DAY_C, COLD_DAY_C = 14.0, 7.0
"""Daily means."""
MAX_HOT_WATER_FRACTION = 0.06
"""Of a cold day's use, which is about a tenth of the year's mean."""
HOT_WATER_QUANTILE = 0.1
"""Of the working days' means, and of the closed days'."""
MIN_DAILY_EXCESS = 0.03
"""Of the mean rate."""
FROST_SETBACK_C = 6.0
"""The difference between the indoor temperatures of a night setback and of frost protection."""
_MIN_COLD_DAY_COUNT = 10
_CHART_MARGIN_C = 5


def find_warm_days(load: HourlyLoad) -> np.ndarray:
    """Return a mask of the counted days on which a heating meter should supply only hot water."""
    return np.asarray((load.temperature_c >= WARM_DAY_C) & load.is_counted & load.is_heating)


def estimate_warm_heating(
    load: HourlyLoad, unallocated: np.ndarray, standing: np.ndarray, baseload: Estimate | None, has_process: bool
) -> Estimate | None:
    """Estimate the use on warm days above the `standing` load, `baseload` and hot water.

    Hot water is the rest of the meter's lowest days. Unless it `has_process`, it is at most a fraction of a cold day.
    """
    is_warm, temperature = find_warm_days(load), load.temperature_c
    if not is_warm.any():
        return None
    allocated = baseload.excess.mean(1) if baseload else np.zeros(len(is_warm))
    means, remaining, standing = load.daily_means, unallocated.mean(1), np.maximum(standing, allocated)
    closed_level, working_level = (
        compute_quantile(np.where(days & load.is_counted, means - standing, np.nan), HOT_WATER_QUANTILE)
        for days in (load.is_closed, ~load.is_closed)
    )
    hot_water = np.fmax(np.where(load.is_closed, closed_level, working_level), 0)
    cold_means = (means - standing)[(temperature <= COLD_DAY_C) & load.is_counted]
    if len(cold_means) >= _MIN_COLD_DAY_COUNT and not has_process:
        hot_water = np.minimum(hot_water, MAX_HOT_WATER_FRACTION * cold_means.mean())
    daily = np.maximum(remaining + allocated - standing - hot_water, 0) * is_warm
    daily *= daily > MIN_DAILY_EXCESS * load.mean_rate
    excess = unallocated * safe_divide(daily, remaining, 0)[:, None]
    lower_ratio = compute_ratio(daily[temperature >= WARM_DAY_C + 2], daily)
    upper_ratio = compute_ratio((means - standing - hot_water / 2)[is_warm], daily)
    shown, is_high = load.is_counted & (temperature >= WARM_DAY_C - _CHART_MARGIN_C), daily > 0
    level = (hot_water + standing)[is_high].mean() if is_high.any() else 0
    reference = np.where(is_warm, level, np.nan)[shown]
    labels = "Each day", "Without heating"
    evidence = Evidence("temperature", temperature[shown], means[shown], reference, *labels, is_high[shown])
    observed, rate = (each[is_high].mean() if is_high.any() else 0 for each in (means, daily))
    facts = {"observed": observed, "rate": rate, "temperature": WARM_DAY_C}
    return Estimate(Kind.WARM_HEATING, excess, lower_ratio, upper_ratio, evidence, facts)


def compute_frost_level(load: HourlyLoad, rest: RestLevel) -> np.ndarray:
    """Return what the meter draws on a night that is `FROST_SETBACK_C` warmer, or `rest.level` if it is not heating."""
    if not (load.is_heating and has_temperature(load.temperature_c)):
        return rest.level
    order = np.argsort(load.weather_index)
    return np.asarray(
        np.interp(load.weather_index + FROST_SETBACK_C, load.weather_index[order], rest.curve[order]) + rest.offsets
    ).clip(0)
