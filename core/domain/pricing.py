"""The cost and CO2 of quantities, at the tariff in force. No other module multiplies by a price.

Times are naive local times. A quantity is spread evenly over its interval, so a day or a bill takes the mean of the
times of use and of the tariff's versions that it spans.
"""

from collections import defaultdict
from collections.abc import Mapping
from datetime import date
from functools import lru_cache

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from .calendar import WeeklyHours
from .config import SiteConfig
from .meter import MeterLike, Role
from .tariff import Tariff

_MINUTES_PER_DAY, _MINUTES_PER_WEEK = 24 * 60, 7 * 24 * 60
_FIRST_MONDAY = np.datetime64("1970-01-05", "m")


def get_meter_tariff(config: SiteConfig, meter: MeterLike) -> Tariff | None:
    return config.get_prices(meter.name).get_tariff(meter.commodity, meter.unit)


def price_quantities(
    config: SiteConfig, meter: MeterLike, quantities: pd.Series, duration: pd.Timedelta, tariff_date: date | None = None
) -> pd.DataFrame:
    """Return `cost` and `co2_kg` on the index of `quantities`, the local starts of intervals of length `duration`.

    Both are NaN if `meter` has no tariff. With `tariff_date`, every interval takes the version in force on that date.
    """
    starts = pd.DatetimeIndex(quantities.index).tz_localize(None)
    rates = compute_rates(get_meter_tariff(config, meter), meter.role, starts, starts + duration, tariff_date)
    return pd.DataFrame(rates * quantities.to_numpy(float)[:, None], quantities.index, ["cost", "co2_kg"])


def price_rows(
    config: SiteConfig, meters: Mapping[str, MeterLike], rows: pd.DataFrame, tariff_date: date | None = None
) -> pd.DataFrame:
    """Return `rows`, which have `meter`, `start`, an exclusive `end` and `quantity`, with `cost` and `co2_kg`.

    It is `price_quantities` for many meters and for intervals of any length, with one pass for each distinct tariff.
    """
    codes, names = pd.factorize(rows["meter"])
    codes_by_tariff = defaultdict(list)
    for code, name in enumerate(names):
        codes_by_tariff[get_meter_tariff(config, meters[name]), meters[name].role].append(code)
    starts, ends, rates = rows["start"].to_numpy(), rows["end"].to_numpy(), np.empty((len(rows), 2))
    for (tariff, role), tariff_codes in codes_by_tariff.items():
        mask = np.isin(codes, tariff_codes)
        rates[mask] = compute_rates(tariff, role, starts[mask], ends[mask], tariff_date)
    cost, co2_kg = rates.T * rows["quantity"].to_numpy(float)
    return rows.assign(cost=cost, co2_kg=co2_kg)


def compute_rates(
    tariff: Tariff | None, role: Role, starts: ArrayLike, ends: ArrayLike, tariff_date: date | None = None
) -> np.ndarray:
    """Return one row for each interval: its mean price and its mean emission factor per unit."""
    first, last = _to_minutes(starts), _to_minutes(ends)
    if tariff is None:
        return np.full((len(first), 2), np.nan)
    tariff, last = tariff.get_version(tariff_date) if tariff_date else tariff, np.maximum(last, first + 1)
    bounds = [None, *_to_minutes(np.array([change.valid_from for change in tariff.changes])), None]
    rates = np.zeros((len(first), 2))
    for index, version in enumerate([tariff, *(change.tariff for change in tariff.changes)]):
        start, end = (np.clip(each, bounds[index], bounds[index + 1]) for each in (first, last))
        has_export_price = role == "export" and version.export_price_per_unit is not None
        price = version.export_price_per_unit if has_export_price else version.price_per_unit
        rates += np.outer((end - start) / (last - first), [price or 0.0, version.co2_kg_per_unit])
        if version.times_of_use and not has_export_price:
            rates[:, 0] += _sum_surcharges(version, start, end) / (last - first)
    return np.maximum(rates, 0)  # rounding may take a free period below 0


def _to_minutes(timestamps: ArrayLike) -> np.ndarray:
    return np.asarray(np.asarray(timestamps, "datetime64[m]") - _FIRST_MONDAY, np.int64)


def _sum_surcharges(tariff: Tariff, start: np.ndarray, end: np.ndarray) -> np.ndarray:
    """Return the sum, over the minutes from `start` to `end`, of the time-of-use price minus `price_per_unit`."""
    totals = _accumulate_surcharges(tariff)
    (first_week, first), (last_week, last) = np.divmod(start, _MINUTES_PER_WEEK), np.divmod(end, _MINUTES_PER_WEEK)
    return np.asarray((last_week - first_week) * totals[-1] + totals[last] - totals[first])


@lru_cache(maxsize=64)
def _accumulate_surcharges(tariff: Tariff) -> np.ndarray:
    """Return the cumulative surcharge before each minute of the week, and at its end."""
    weekdays, minutes = np.divmod(np.arange(_MINUTES_PER_WEEK), _MINUTES_PER_DAY)
    surcharges = np.zeros(_MINUTES_PER_WEEK)
    for period in tariff.times_of_use:
        applies = WeeklyHours(from_hour=period.from_hour, to_hour=period.to_hour).contains((minutes + 0.5) / 60)
        applies &= (weekdays < 5) | (not period.weekdays_only)
        surcharges[applies] = period.price_per_unit - tariff.price_per_unit
    return np.append(0, surcharges.cumsum())
