"""The inputs of a baseline: use by period, and the temperature and day type of each date."""

from datetime import date
from functools import lru_cache

import numpy as np
import pandas as pd

from ..domain.bill import BilledMeter, tabulate_bills
from ..domain.meter import Meter
from ..domain.plausibility import get_plausible_readings
from ..domain.site import Site
from ..domain.time import DAY, HOUR, localize_dates
from ..features.history import get_calendar_days

MIN_DAY_COVERAGE = 0.9
"""A day with this fraction of its readings is scaled to a whole day. One with less has no quantity."""
MAX_INTERPOLATED_DAYS = 3
_CLOSED_FRACTIONS = {"open": 0.0, "half": 0.5, "staff": 0.5, "closed": 1.0}


def get_usage_periods(site: Site, meter: str) -> pd.DataFrame:
    """Return `start`, `end` and `quantity` for each local day of `meter`, or for each bill if it has no readings.

    `start` and the exclusive `end` are naive midnights. `quantity` is NaN where it is not known.
    """
    if meter in site.meters:
        return sum_daily_usage(site.meters[meter], site.timezone)
    return get_billed_periods(site.bills[meter])


def get_billed_periods(meter: BilledMeter) -> pd.DataFrame:
    """Return the periods of `get_usage_periods` from the settled bills. An estimate that stands has no quantity."""
    bills = tabulate_bills(meter.settled_bills)
    return bills[["start", "end"]].assign(quantity=bills["quantity"].mask(bills["is_estimated"]))


def sum_daily_usage(meter: Meter, timezone: str) -> pd.DataFrame:
    """Return the periods of `get_usage_periods` from the plausible readings of `meter`."""
    readings = get_plausible_readings(meter)
    first, last = (timestamp.tz_convert(timezone).date() for timestamp in readings.index[[0, -1]])
    dates, midnights = _list_midnights(first, last, timezone)
    sums, counts = _sum_by_day(readings, midnights)
    coverage = counts if meter.interval >= DAY else counts * meter.interval.to_timedelta64() / np.diff(midnights)
    quantity = sums / np.where(coverage >= MIN_DAY_COVERAGE, np.minimum(coverage, 1), np.nan)
    return pd.DataFrame({"start": dates[:-1], "end": dates[1:], "quantity": quantity})


def get_daily_conditions(site: Site, meter: str, first: date, last: date) -> pd.DataFrame:
    """Return `temperature_c` and `closed` for each date from `first` to `last`, indexed by naive midnight.

    `temperature_c` is the day's mean from the meter's file, else from the site's weather, else the mean that its bill
    states, else NaN. `closed` is 0 or 1, or 0.5 on a half day or a staff day.
    """
    dates, midnights = _list_midnights(first, last, site.timezone)
    temperature = np.full(len(dates) - 1, np.nan)
    for series in _list_temperature_sources(site, meter):
        temperature = np.where(np.isnan(temperature), _average_by_day(series, midnights), temperature)
    temperature = _interpolate_gaps(temperature)
    if meter not in site.meters:
        for bill in site.bills[meter].bills:
            if bill.temperature_c is not None:
                days = temperature[max((bill.start - first).days, 0) : max((bill.end - first).days, 0)]
                days[np.isnan(days)] = bill.temperature_c
    day_types = get_calendar_days(site.get_calendar(meter), first, last)["day_type"].tolist()
    closed = [_CLOSED_FRACTIONS[day_type] for day_type in day_types]
    return pd.DataFrame({"temperature_c": temperature, "closed": closed}, dates[:-1])


def get_period_conditions(site: Site, meter: str, periods: pd.DataFrame) -> pd.DataFrame:
    """Return the `get_daily_conditions` that cover `periods`."""
    return get_daily_conditions(site, meter, periods["start"].min().date(), (periods["end"].max() - DAY).date())


def get_temperature_history(site: Site, meter: str) -> pd.Series:
    """Return the mean temperature of every date for which `meter` has one."""
    sources = _list_temperature_sources(site, meter)
    ends = [timestamp.tz_convert(site.timezone).date() for series in sources for timestamp in series.index[[0, -1]]]
    if meter not in site.meters:
        ends += [site.bills[meter].start, site.bills[meter].end]
    if not ends:
        return pd.Series(index=pd.DatetimeIndex([], name="date"), dtype=float)
    return get_daily_conditions(site, meter, min(ends), max(ends))["temperature_c"].dropna()


def select_periods(periods: pd.DataFrame, first: date, last: date) -> pd.DataFrame:
    """Return the periods that lie wholly within the dates `first` to `last`."""
    return periods[(periods["start"] >= pd.Timestamp(first)) & (periods["end"] <= pd.Timestamp(last) + DAY)]


def sum_by_period(daily_values: np.ndarray, periods: pd.DataFrame, days: pd.DataFrame) -> np.ndarray:
    """Sum the rows of `daily_values`, one for each of `days`, over each of `periods`. NaN propagates."""
    starts, ends = (days.index.to_numpy().searchsorted(periods[name].to_numpy()) for name in ("start", "end"))
    padded = np.concatenate([daily_values, np.full_like(daily_values[:1], np.nan)])
    if (ends - starts == 1).all():
        return np.asarray(padded[starts])
    return np.add.reduceat(padded, np.column_stack([starts, ends]).ravel())[::2]


def _list_temperature_sources(site: Site, meter: str) -> list[pd.Series]:
    """Return the temperature series of `meter`, in order of precedence."""
    own = site.meters[meter].temperature_c if meter in site.meters else None
    shared = None if site.weather is None else site.weather.get("temperature_c")
    return [series for series in (own, shared) if series is not None and len(series)]


@lru_cache(maxsize=16)  # most of a site's meters span the same days
def _list_midnights(first: date, last: date, timezone: str) -> tuple[pd.DatetimeIndex, np.ndarray]:
    """Return the dates from `first` to the day after `last`, and the UTC instant at which each begins."""
    dates = pd.date_range(first, pd.Timestamp(last) + DAY, name="date", unit="us")
    return dates, localize_dates(dates, timezone).tz_convert(None).to_numpy()


def _sum_by_day(series: pd.Series, midnights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the sum and the count of the values of `series` between consecutive `midnights`."""
    bounds = pd.DatetimeIndex(series.index).tz_convert(None).to_numpy().searchsorted(midnights)
    values = series.to_numpy(float)[bounds[0] : bounds[-1]]
    is_valid = ~np.isnan(values)
    day_indices = np.repeat(np.arange(len(bounds) - 1), np.diff(bounds))[is_valid]
    day_count = len(bounds) - 1
    return np.bincount(day_indices, values[is_valid], day_count), np.bincount(day_indices, minlength=day_count)


def _average_by_day(series: pd.Series, midnights: np.ndarray) -> np.ndarray:
    """Return the mean of each day that has at least half of its values."""
    sums, counts = _sum_by_day(series, midnights)
    interval = series.index[1] - series.index[0] if len(series) > 1 else HOUR
    return np.asarray(sums / np.where(counts >= max(DAY / interval / 2, 1), counts, np.nan))


def _interpolate_gaps(values: np.ndarray) -> np.ndarray:
    """Fill each run of at most `MAX_INTERPOLATED_DAYS` NaN between two values."""
    known, missing = np.flatnonzero(~np.isnan(values)), np.flatnonzero(np.isnan(values))
    if not (len(known) and len(missing)):
        return values
    gap_lengths = np.r_[np.inf, np.diff(known) - 1, np.inf][known.searchsorted(missing)]
    filled = values.copy()
    filled[missing] = np.where(gap_lengths <= MAX_INTERPOLATED_DAYS, np.interp(missing, known, values[known]), np.nan)
    return filled
