"""Usage during holidays."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date
from functools import lru_cache
from itertools import groupby
from operator import itemgetter

import pandas as pd

from ..baseline.periods import get_usage_periods
from ..baseline.reference import compute_weather_effects
from ..domain.calendar import CLOSED_DAY_REASON, SET_BY_USER, Calendar, DayRange
from ..domain.site import Site
from ..domain.time import DAY
from .baseload import compute_baseload_before, compute_daily_baseload
from .usage import FIFTY_TWO_WEEKS, Usage

_MIN_CLOSED_WORKDAYS = 2
_MAX_SHIFT_DAYS = 14
_MAX_NAMED_SHIFT_DAYS = 42  # Easter moves by up to five weeks
_MAX_SINGLE_MONTH_DAYS = 31
_GENERIC_REASON = re.compile(
    rf"{SET_BY_USER}.*|{CLOSED_DAY_REASON}|Expected event|(schools? )?closed|no (school|classes)|holidays?|", re.I
)
"""A reason that states a closure without identifying it."""


@dataclass(frozen=True)
class HolidayUsage:
    """Totals over the complete days of one holiday. The cost is NaN without a tariff."""

    name: str
    first: date
    last: date
    daily_quantity: float
    above_baseload: float
    """The quantity above the baseload of the preceding weeks, which a shutdown would have saved."""
    above_baseload_cost: float

    @property
    def date_range(self) -> DayRange:
        return DayRange(self.first, self.last, reason=self.name)


@lru_cache(maxsize=64)  # most of a site's meters share one calendar and span
def find_holidays(calendar: Calendar, first: date, last: date) -> tuple[DayRange, ...]:
    """Return each run of closed days, with its weekends, that contains at least `_MIN_CLOSED_WORKDAYS` workdays.

    Its `reason` is the name of the whole run.
    """
    days, holidays = calendar.get_days(first, last), []
    rows = zip(pd.DatetimeIndex(days.index).date, days["day_type"], days["reason"], strict=True)
    for run in (list(run) for day_type, run in groupby(rows, itemgetter(1)) if day_type == "closed"):
        reasons = [reason for day, _, reason in run if day.weekday() in calendar.opening_hours.weekdays]
        if len(reasons) >= _MIN_CLOSED_WORKDAYS:
            start, end = run[0][0], run[-1][0]
            holidays.append(DayRange(start, end, reason=_derive_holiday_name(start, end, reasons)))
    return tuple(holidays)


def compute_holiday_usage(usage: Usage) -> list[HolidayUsage]:
    """Return the usage of each holiday that has readings, oldest first."""
    all_days = usage.sum_complete_days()
    if all_days.empty:
        return []
    daily_baseload, calendar, results = compute_daily_baseload(usage), usage.site.get_calendar(usage.meter.name), []
    for holiday in find_holidays(calendar, all_days.index[0].date(), all_days.index[-1].date()):
        start, end = pd.Timestamp(holiday.first), pd.Timestamp(holiday.last)
        if (days := all_days.loc[start:end]).empty:
            continue
        quantity, cost = days["quantity"].sum(), days["cost"].sum(min_count=1)
        if pd.isna(baseload := compute_baseload_before(daily_baseload, start)):
            baseload = compute_baseload_before(daily_baseload, days.index[-1] + DAY)
        excess = max(quantity - baseload * 24 * len(days), 0.0)
        excess_cost = cost * excess / quantity if quantity else cost
        daily_quantity = quantity / len(days)
        results.append(HolidayUsage(holiday.reason, holiday.first, holiday.last, daily_quantity, excess, excess_cost))
    return results


def find_previous_year_holiday(earlier: Sequence[DayRange], latest: DayRange) -> DayRange | None:
    """Return the holiday of `earlier` that starts closest to a year before `latest`, preferring one of its name."""

    def count_shift_days(holiday: DayRange) -> int:
        return abs((latest.first - holiday.first).days - FIFTY_TWO_WEEKS.days)

    same_name = [
        each for each in earlier if each.reason == latest.reason and count_shift_days(each) <= _MAX_NAMED_SHIFT_DAYS
    ]
    same_dates = [each for each in earlier if count_shift_days(each) <= _MAX_SHIFT_DAYS]
    return min(same_name or same_dates, key=count_shift_days, default=None)


def select_reference_holiday(earlier: Sequence[HolidayUsage], latest: HolidayUsage) -> HolidayUsage | None:
    """Return the holiday a year before `latest`, whose weather is most similar, or else the last of `earlier`."""
    usages = {each.date_range: each for each in earlier}
    match = find_previous_year_holiday(list(usages), latest.date_range)
    return usages[match] if match else next(reversed(earlier), None)


def compute_holiday_weather_effect(
    site: Site, meter: str, reference: DayRange, holiday: DayRange, *, is_upcoming: bool = False
) -> float | None:
    """Return the use a day that the weather of `holiday` adds to that of `reference`, or None without temperatures.

    Only days with readings count. With `is_upcoming`, every day of `holiday` does, at its typical weather.
    """
    metered = get_usage_periods(site, meter).dropna()["start"]
    reference_days, days = (pd.date_range(each.first, each.last) for each in (reference, holiday))
    pairs = pd.MultiIndex.from_product(
        [reference_days[reference_days.isin(metered)], days[is_upcoming | days.isin(metered)]]
    )
    reference_dates, dates = (pd.DatetimeIndex(pairs.get_level_values(level)) for level in (0, 1))
    effects = compute_weather_effects(site, meter, reference_dates, dates, is_typical=is_upcoming)
    return None if effects is None else float(effects.mean())


def _derive_holiday_name(first: date, last: date, reasons: Sequence[str]) -> str:
    """Return the name of the whole holiday from `first` to `last`, given the calendar's reason for each workday."""
    counts = Counter(reason for reason in reasons if not _GENERIC_REASON.fullmatch(reason))
    for reason, count in counts.most_common(1):
        if count >= max(_MIN_CLOSED_WORKDAYS, len(reasons) / 2):
            return reason
    if first <= date(first.year, 12, 25) <= last:
        return "Christmas break"
    if pd.offsets.Easter().rollforward(pd.Timestamp(first)).date() <= last:
        return "Easter break"
    if len(counts) == len(reasons) == _MIN_CLOSED_WORKDAYS:
        return " and ".join(counts)
    if (last - first).days > _MAX_SINGLE_MONTH_DAYS:
        return f"{first:%B} to {last:%B} break"
    return f"{first + (last - first) / 2:%B} break"
