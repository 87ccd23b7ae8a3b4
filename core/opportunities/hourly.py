"""A meter's recent readings as a matrix of days by hours, with its schedule and weather: the estimators' input."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import date
from functools import cached_property

import numpy as np
import pandas as pd

from ..baseline.periods import get_daily_conditions
from ..baseline.weather_curve import compute_weather_index
from ..domain.calendar import Calendar, WeeklyHours
from ..domain.incident import Incident
from ..domain.meter import HEATING_COMMODITIES, Meter
from ..domain.plausibility import find_implausible_readings
from ..domain.site import Site
from ..domain.time import DAY, HOUR, YEAR, get_local_midnight
from ..features.grid import Grid
from ..features.rolling import compute_mean, compute_quantile

HOURS = np.arange(24)
HISTORY = 2 * YEAR
"""References are taken from this period. Only its last year is counted."""
MAX_SCHEDULE_INTERVAL = 2 * HOUR
"""Longer intervals do not show when a building starts and stops."""
_ROUND_THE_CLOCK_TYPES = re.compile(
    r"care.?home|nursing|hospi|residen|dormitor|hostel|hotel|housing|prison|fire station|police|data cent|24", re.I
)


@dataclass(frozen=True, eq=False)
class HourlyLoad:
    """Arrays have one row for each of `dates`."""

    meter: Meter
    dates: pd.DatetimeIndex
    rates: np.ndarray
    """The quantity in each wall-clock hour. A day with a gap of more than four hours is all NaN."""
    daily_peaks: np.ndarray
    """The highest rate of one reading."""
    temperature_c: np.ndarray
    is_closed: np.ndarray
    calendar: Calendar
    has_opening_hours: bool
    """Whether the user has set them."""
    is_round_the_clock: bool
    """By the building's type or opening hours."""

    @property
    def is_heating(self) -> bool:
        return self.meter.commodity in HEATING_COMMODITIES

    @property
    def has_schedule(self) -> bool:
        return self.meter.interval <= MAX_SCHEDULE_INTERVAL

    @cached_property
    def daily_means(self) -> np.ndarray:
        return np.asarray(self.rates.mean(1))

    @cached_property
    def is_counted(self) -> np.ndarray:
        """A mask of the last year's days that have readings."""
        return np.asarray((self.dates > self.dates[-1] - YEAR) & ~np.isnan(self.daily_means))

    @cached_property
    def mean_rate(self) -> float:
        return float(np.abs(self.daily_means[self.is_counted]).mean())

    @cached_property
    def working_profile(self) -> np.ndarray:
        """The mean rate in each hour of the counted days that are not closed."""
        return compute_mean(self.rates[self.is_counted & ~self.is_closed], 0)

    @cached_property
    def weather_index(self) -> np.ndarray:
        return compute_weather_index(pd.Series(self.temperature_c, self.dates), self.rates[:, :3].mean(1))

    @cached_property
    def week_dates(self) -> pd.DatetimeIndex:
        """The middle date of each week of `compute_weekly_medians`."""
        return self.dates[len(self.dates) % 7 + 3 :: 7]

    @cached_property
    def is_weekend(self) -> np.ndarray:
        return np.asarray(~self.dates.day_of_week.isin(self.calendar.opening_hours.weekdays))

    @cached_property
    def community_fractions(self) -> np.ndarray:
        """The fraction of each hour that is in the community hours."""
        week, fractions = np.arange(7 * 24), np.zeros(7 * 24)
        for hours in self.calendar.community_hours:
            duration = (hours.to_hour - hours.from_hour) % 24 or 24
            for start in (24 * weekday + hours.from_hour for weekday in hours.weekdays):
                fractions += compute_overlap(week, start, start + duration, len(week))
        return np.minimum(fractions, 1).reshape(7, 24)[self.dates.day_of_week]


def compute_weekly_medians(daily: np.ndarray) -> np.ndarray:
    """Return the median of each seven values of `daily`, counted back from the last."""
    return compute_quantile(daily[len(daily) % 7 :].reshape(-1, 7), 0.5)


def compute_overlap(hours: np.ndarray, start: float, end: float, period: int = 24) -> np.ndarray:
    """Return the fraction of each of `hours` that lies from `start` to `end`, a span that repeats every `period`."""
    shifted = hours + period * np.array([[-1], [0], [1]])
    overlaps = np.clip(np.minimum(shifted + 1, end) - np.maximum(shifted, start), 0, 1)
    return np.asarray(np.minimum(overlaps.sum(0), 1))


def build_hourly_load(site: Site, name: str, last_date: date, incidents: Iterable[Incident] = ()) -> HourlyLoad:
    """Return the `HISTORY` up to `last_date`, without implausible readings and the meter faults in `incidents`."""
    meter, calendar = site.meters[name], site.get_calendar(name)
    index = pd.DatetimeIndex(meter.readings.index)
    values = np.where(find_implausible_readings(meter, include_catch_up=True), np.nan, meter.readings)
    for fault in (each for each in incidents if each.is_meter_fault):
        values[index.searchsorted(fault.start) : index.searchsorted(fault.end)] = np.nan
    first_date = max(last_date - HISTORY + DAY, index[0].tz_convert(site.timezone).date())
    conditions = get_daily_conditions(site, name, first_date, last_date)
    dates = pd.DatetimeIndex(conditions.index)

    rows = slice(min(index.searchsorted(get_local_midnight(first_date, site.timezone)), len(index) - 1), None)
    grid = Grid.from_index(index[rows], meter.interval, site.timezone)
    slots = pd.DataFrame(grid.to_matrix(values[rows]), grid.dates).reindex(dates).to_numpy(float)
    slots = slots * (HOUR / meter.interval)
    step_count = np.lcm(grid.slots_per_day, 24)
    rates = compute_mean(np.repeat(slots, step_count // grid.slots_per_day, 1).reshape(len(dates), 24, -1), 2)
    is_incomplete = np.isnan(rates).sum(1) > 4
    rates = pd.DataFrame(rates.T, dtype=float).ffill().bfill().to_numpy().T
    rates = np.where(is_incomplete[:, None], np.nan, rates)

    building, hours = site.get_building(name), calendar.opening_hours
    has_opening_hours = building.opening_hours is not None or hours != WeeklyHours()
    is_always_open = hours.from_hour % 24 == hours.to_hour % 24 and len(hours.weekdays) == 7
    is_round_the_clock = is_always_open or (
        building.opening_hours is None and bool(_ROUND_THE_CLOCK_TYPES.search(building.type))
    )
    return HourlyLoad(
        meter,
        dates,
        rates,
        np.fmax.reduce(slots, 1),
        conditions["temperature_c"].to_numpy(),
        (conditions["closed"].to_numpy() == 1) & (not is_round_the_clock),
        calendar,
        has_opening_hours,
        is_round_the_clock,
    )
