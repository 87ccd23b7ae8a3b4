"""One meter's cost in a past holiday, projected to the length, weather and prices of the next."""

from dataclasses import dataclass, replace

import pandas as pd

from ..baseline.periods import get_usage_periods
from ..domain.calendar import DayRange
from ..domain.meter import OUTPUT_ROLES
from ..domain.plausibility import get_plausible_readings
from ..domain.pricing import price_quantities
from ..domain.site import Site
from ..domain.time import DAY, WEEK
from .baseload import BASELOAD_WINDOW
from .holidays import compute_holiday_usage, compute_holiday_weather_effect
from .usage import compute_usage

_MIN_COVERAGE = 0.5
"""The fraction of a holiday's days that must have readings."""


@dataclass(frozen=True)
class HolidayComparison:
    above_baseload_cost: float
    past_cost: float
    """Days without readings count at the mean of the others."""
    projected_cost: float
    is_weather_adjusted: bool


def compare_holidays(site: Site, meter_name: str, past: DayRange, upcoming: DayRange) -> HolidayComparison | None:
    """Return None for generation or export, without a tariff, or with under `_MIN_COVERAGE` of `past`."""
    meter, periods = site.meters[meter_name], get_usage_periods(site, meter_name)
    quantities = periods.set_index("start")["quantity"].reindex(pd.date_range(past.first, past.last))
    if meter.role in OUTPUT_ROLES or quantities.notna().mean() < _MIN_COVERAGE:
        return None

    def price_holiday(holiday: DayRange, daily_quantity: float) -> float:
        days = pd.Series(daily_quantity, pd.date_range(holiday.first, holiday.last))
        return float(price_quantities(site, meter, days, DAY)["cost"].sum(min_count=1))

    mean = float(quantities.mean())
    past_cost, above_baseload_cost = price_holiday(past, mean), _compute_above_baseload_cost(site, meter_name, past)
    if pd.isna(past_cost + above_baseload_cost):
        return None
    effect = compute_holiday_weather_effect(site, meter_name, past, upcoming, is_upcoming=True)
    projected = mean if effect is None else max(mean + effect, min(mean, 0))
    return HolidayComparison(above_baseload_cost, past_cost, price_holiday(upcoming, projected), effect is not None)


def _compute_above_baseload_cost(site: Site, meter_name: str, holiday: DayRange) -> float:
    margin = BASELOAD_WINDOW + WEEK  # the other readings do not affect the result, and are slow to process
    window = slice(pd.Timestamp(holiday.first, tz="UTC") - margin, pd.Timestamp(holiday.last, tz="UTC") + margin)
    meter = site.meters[meter_name]
    meter = replace(meter, readings=get_plausible_readings(meter)[window])
    usage = compute_usage(replace(site, meters={meter_name: meter}), meter_name)
    overlapping = (
        each for each in compute_holiday_usage(usage) if each.first <= holiday.last and holiday.first <= each.last
    )
    return next((each.above_baseload_cost for each in overlapping), float("nan"))
