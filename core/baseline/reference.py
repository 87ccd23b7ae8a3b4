"""The adjustment of earlier days' use to the weather of the days that are compared with them."""

import numpy as np
import pandas as pd

from ..domain.site import Site
from ..domain.time import DAY, WEEK
from .model import fit_baseline
from .periods import get_daily_conditions, get_temperature_history, get_usage_periods, select_periods
from .typical_year import compute_typical_temperatures

MIN_FITTED_DAYS = 28
MIN_ADJUSTED_FRACTION = 0.8


def compute_weather_effects(
    site: Site, meter: str, reference_dates: pd.DatetimeIndex, dates: pd.DatetimeIndex, *, is_typical: bool = False
) -> np.ndarray | None:
    """Return the use that the weather and the day type of each of `dates` add to that on each of `reference_dates`.

    The baseline is fitted to 52 weeks that hold the first reference date and end before `dates`. An effect is 0 where
    either day lacks a temperature. The result is None if too many do. With `is_typical`, `dates` have the
    typical weather of their time of year, so they may lie in the future.
    """
    if dates.empty:
        return None
    end = min(reference_dates.min() + 52 * WEEK, dates.min())
    first, last = end - 52 * WEEK, end - DAY
    periods = select_periods(get_usage_periods(site, meter), first.date(), last.date()).dropna()
    if len(periods) < MIN_FITTED_DAYS:
        return None
    days = get_daily_conditions(site, meter, first.date(), dates.max().date())
    baseline = fit_baseline(periods, days)
    predicted = baseline.predict(days).where(days["temperature_c"].notna())
    reference = predicted.reindex(reference_dates).to_numpy()
    if is_typical and baseline.has_weather:
        temperatures = compute_typical_temperatures(get_temperature_history(site, meter))
        predicted = baseline.predict_typical(days[dates.min() :], temperatures)
    effects = predicted.reindex(dates).to_numpy() - reference
    is_adjusted = baseline.has_weather and np.isfinite(effects).mean() >= MIN_ADJUSTED_FRACTION
    return np.nan_to_num(effects) if is_adjusted else None
