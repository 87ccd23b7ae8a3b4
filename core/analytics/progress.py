"""A meter's usage against its reduction target and against other buildings."""

from collections.abc import Mapping
from datetime import date

import pandas as pd

from ..baseline.reference import compute_weather_effects
from ..domain.meter import get_quantity_key
from ..domain.plausibility import get_plausible_readings
from ..domain.site import Site
from ..domain.time import YEAR
from .usage import FIFTY_TWO_WEEKS, Usage


def compute_target_progress(usage: Usage, percent: float, baseline_from: date) -> pd.DataFrame:
    """Return cumulative `observed`, `baseline` and `target` quantities by date, from the end of the baseline year.

    A day's baseline is the corresponding weekday of the baseline year, adjusted to the day's weather if
    `is_weather_adjusted`. A day that lacks either value is omitted.
    """
    daily, baseline_start = usage.sum_complete_days()["quantity"], pd.Timestamp(baseline_from)
    observed = daily.loc[baseline_start + FIFTY_TWO_WEEKS :]
    baseline_dates = baseline_start + (pd.DatetimeIndex(observed.index) - baseline_start) % FIFTY_TWO_WEEKS
    effects = compute_weather_effects(usage.site, usage.meter.name, baseline_dates, pd.DatetimeIndex(observed.index))
    baseline = daily.reindex(baseline_dates).to_numpy() + (0 if effects is None else effects)
    totals = observed.to_frame("observed").assign(baseline=baseline).dropna().cumsum()
    return totals.assign(target=totals["baseline"] * (1 - percent / 100), is_weather_adjusted=effects is not None)


def compute_usage_per_area(site: Site, meter: str, floor_areas_m2: Mapping[str, float]) -> pd.Series:
    """Return yearly usage per square metre of the meters that measure the same as `meter`, highest first."""
    reference, intensities = site.meters[meter], {}
    for name, area_m2 in floor_areas_m2.items():
        other = site.meters.get(name)
        if other and area_m2 > 0 and get_quantity_key(other) == get_quantity_key(reference):
            interval_count = YEAR // other.interval
            intensities[name] = get_plausible_readings(other).iloc[-interval_count:].mean() * interval_count / area_m2
    return pd.Series(intensities, dtype=float).dropna().sort_values(ascending=False)
