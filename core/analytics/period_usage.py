"""Each meter's part of its building's use in a period: the slow part of the league table, which holds no money."""

from collections import defaultdict
from dataclasses import dataclass
from datetime import date
from typing import Any

import numpy as np
import pandas as pd

from ..baseline.model import fit_baseline
from ..baseline.periods import MIN_DAY_COVERAGE, get_billed_periods, get_period_conditions
from ..domain.config import SiteConfig
from ..domain.meter import OUTPUT_ROLES, get_quantity_key
from ..domain.plausibility import get_plausible_readings
from ..domain.pricing import get_meter_tariff
from ..domain.site import Site
from ..domain.tariff import Tariff
from ..domain.time import DAY, HOUR
from ..errors import require
from .bills.reconciliation import spread_bills

MIN_COVERAGE = 0.8
"""The fraction of a period's days below which use is neither scaled to the period nor compared with last year."""
MAX_PERIOD_DAYS = 3660
_DTYPES: dict[str, Any] = {
    "meter": "str",
    "start": "datetime64[s]",
    "end": "datetime64[s]",
    "quantity": float,
    "billed_cost": float,
}
_DTYPES |= {"coverage": float, "observed": float, "expected": float, "has_weather": bool}
_DTYPES |= {"first": "datetime64[s]", "last": "datetime64[s]"}


@dataclass(frozen=True)
class _Contribution:
    """What one meter adds to its building, on each date of the period. NaN is unknown."""

    daily: pd.DataFrame
    coverage: np.ndarray
    """NaN before the meter's first reading and after its last."""
    comparison: dict[str, Any]


def list_usage_inputs(config: SiteConfig) -> object:
    """Return what `sum_by_price_class` reads from the tariffs of `config`."""
    has_times_of_use = [key for key, tariff in _list_tariffs(config).items() if _has_times_of_use(tariff)]
    return has_times_of_use, list_change_dates(config).tolist()


def compute_period_usage(site: Site, period: tuple[date, date]) -> pd.DataFrame:
    """Return rows for `price_rows` that sum to the use from the first to the last date of `period`, counted once.

    A sub-meter has rows only if it is in another building than its main meter, whose rows then exclude it. Each row
    sums the intervals that share the price of the one from `start` to `end`. These columns repeat for each meter:

    - `coverage`: the fraction of the period in which its building's use of that commodity is known;
    - `observed` and `expected`: its use, and that which a baseline of the same dates a year earlier predicts;
    - `has_weather`: whether that baseline allows for weather;
    - `first` and `last`: the period.
    """
    first, last = period
    require(0 <= (last - first).days < MAX_PERIOD_DAYS, "last", "from first to ten years after it", last)
    dates, meters = pd.date_range(first, last), site.all_meters
    parts = {name: _compute_contribution(site, name, subs, dates) for name, subs in list_counted_meters(site).items()}
    keys = {name: (site.get_building(name).name, *get_quantity_key(meters[name])[::2]) for name in parts}
    groups = defaultdict(list)
    for name, part in parts.items():
        groups[keys[name]].append(part)
    coverage = {key: _compute_coverage(group) for key, group in groups.items()}
    change_dates = list_change_dates(site)
    frames = []
    for name, part in parts.items():
        rows = sum_by_price_class(site, name, part.daily, change_dates)
        constants = {"meter": name, "coverage": coverage[keys[name]], "first": dates[0], "last": dates[-1]}
        frames.append(
            rows | {key: [value] * len(rows["start"]) for key, value in (constants | part.comparison).items()}
        )
    columns = {column: np.concatenate([frame[column] for frame in frames] or [[]]) for column in _DTYPES}
    return pd.DataFrame(columns).astype(_DTYPES)


def list_counted_meters(site: Site) -> dict[str, list[str]]:
    """Return the meters that count towards their building, each with its sub-meters in other buildings."""
    meters = site.all_meters
    mains = {
        sub: main
        for sub, main in site.config.main_meters.items()
        if sub in meters and main in meters and get_quantity_key(meters[sub]) == get_quantity_key(meters[main])
    }
    inner = {sub for sub, main in mains.items() if site.get_building(sub).name == site.get_building(main).name}
    counted: dict[str, list[str]] = {name: [] for name in meters if name not in inner}
    for sub, main in mains.items():
        while main in inner:
            main = mains[main]
        if sub in counted and main in counted:
            counted[main].append(sub)
    return counted


def _list_tariffs(config: SiteConfig) -> dict[tuple[str, str], Tariff]:
    """Return the configured tariffs by building, which is "" for the site's, and key."""
    owners = {"": config.prices.tariffs} | {name: each.tariffs for name, each in config.buildings.items()}
    return {(owner, key): tariff for owner, tariffs in owners.items() for key, tariff in tariffs.items()}


def _has_times_of_use(tariff: Tariff) -> bool:
    return bool(tariff.times_of_use) or any(change.tariff.times_of_use for change in tariff.changes)


def list_change_dates(config: SiteConfig) -> np.ndarray:
    days = {change.valid_from for tariff in _list_tariffs(config).values() for change in tariff.changes}
    return np.array(sorted(days), "datetime64[s]")


def _get_daily_usage(site: Site, name: str) -> pd.DataFrame:
    """Return `quantity`, the billed `cost` and `coverage` by date. Bills give only the days that lack readings."""
    frames = []
    if meter := site.meters.get(name):
        readings = get_plausible_readings(meter)
        days = readings.groupby(
            pd.DatetimeIndex(readings.index).tz_convert(site.timezone).tz_localize(None).normalize()
        )
        # The first and the last day may be partial, and a clock change makes a day of 23 hours.
        coverage = days.count() / days.size().clip(lower=23 * HOUR / meter.interval)
        frames.append(pd.DataFrame({"quantity": days.sum(min_count=1), "cost": np.nan, "coverage": coverage}))
    if name in site.bills:
        frames.append(
            spread_bills(site.bills[name], meter, site.timezone).dropna(subset="quantity").assign(coverage=1.0)
        )
    rows = pd.concat(frames)
    rows = rows.iloc[np.argsort(rows["coverage"].to_numpy() < MIN_DAY_COVERAGE, kind="stable")]
    return rows[~rows.index.duplicated()].sort_index()


def get_counted_usage(site: Site, name: str, sub_meters: list[str]) -> pd.DataFrame:
    """Return the `quantity`, billed `cost` and `coverage` of the meter `name` by date, less its `sub_meters`."""
    daily = _get_daily_usage(site, name)
    for sub_meter in sub_meters:
        used = _get_daily_usage(site, sub_meter)["quantity"].reindex(daily.index).fillna(0) * daily["coverage"]
        daily["cost"] *= 1 - (used / daily["quantity"].replace(0, np.nan)).fillna(0)
        daily["quantity"] -= used
    return daily


def get_counted_periods(site: Site, name: str, daily: pd.DataFrame) -> pd.DataFrame:
    """Return the whole days or the settled bills of `daily`, from `get_counted_usage`, for `fit_baseline`."""
    whole_days = (daily["quantity"] / daily["coverage"]).where(daily["coverage"] >= MIN_DAY_COVERAGE)
    if name in site.meters:
        starts = pd.DatetimeIndex(daily.index)
        return pd.DataFrame({"start": starts, "end": starts + DAY, "quantity": whole_days.to_numpy()}).dropna()
    periods = get_billed_periods(site.bills[name]).dropna()
    periods["quantity"] = [whole_days[start : end - DAY].sum() for start, end, _ in periods.itertuples(index=False)]
    return periods


def _compute_contribution(site: Site, name: str, sub_meters: list[str], dates: pd.DatetimeIndex) -> _Contribution:
    daily = get_counted_usage(site, name, sub_meters)
    known = daily.index[daily["coverage"] > 0]
    comparison = {"observed": np.nan, "expected": np.nan, "has_weather": False}
    if len(known) and (site.meters.get(name) or site.bills[name]).role not in OUTPUT_ROLES:
        comparison |= _compare_with_last_year(site, name, get_counted_periods(site, name, daily), dates)
    daily = daily.reindex(dates)
    is_in_service = (dates >= known.min()) & (dates <= known.max())
    return _Contribution(daily, np.where(is_in_service, daily["coverage"].fillna(0), np.nan), comparison)


def _compare_with_last_year(site: Site, name: str, periods: pd.DataFrame, dates: pd.DatetimeIndex) -> dict[str, Any]:
    """Return nothing unless both years are covered. A bill belongs to the year that has its midpoint."""
    lengths = periods["end"] - periods["start"]
    midpoints, first, end, year = periods["start"] + lengths / 2, dates[0], dates[-1] + DAY, pd.DateOffset(years=1)
    is_current = (midpoints >= first) & (midpoints < end)
    is_previous = (midpoints >= first - year) & (midpoints < min(end - year, first))
    min_length = MIN_COVERAGE * (end - first)
    if lengths[is_current].sum() < min_length or lengths[is_previous].sum() < min(min_length, MIN_COVERAGE * 365 * DAY):
        return {}
    days = get_period_conditions(site, name, periods[is_current | is_previous])
    baseline = fit_baseline(periods[is_previous], days)
    expected = baseline.predict_periods(periods[is_current], days).dropna()
    if lengths[expected.index].sum() < min_length:
        return {}
    observed = periods["quantity"][expected.index].sum()
    return {"observed": observed, "expected": expected.sum(), "has_weather": baseline.has_weather}


def _compute_coverage(parts: list[_Contribution]) -> float:
    """A meter that was replaced does not count before its first reading or after its last."""
    return float(np.nan_to_num(np.fmin.reduce([part.coverage for part in parts])).mean())


def sum_by_price_class(
    site: Site, name: str, daily: pd.DataFrame, change_dates: np.ndarray, *, by_month: bool = False
) -> dict[str, Any]:
    """Sum `daily` by tariff version and weekend, and by hour if the tariff has times of use.

    With no use known, the result is one row of NaN.
    """
    dates, quantity, cost = pd.DatetimeIndex(daily.index), *daily[["quantity", "cost"]].to_numpy(float).T
    is_known = ~np.isnan(quantity)
    is_included = is_known if is_known.any() else np.arange(len(dates)) == 0
    days = dates.to_numpy("datetime64[s]")
    # Both terms rise with the date, so their sum changes whenever either does.
    spans = change_dates.searchsorted(days, "right") + by_month * days.astype("datetime64[M]").astype(int)
    classes = (spans * 2 + (dates.day_of_week >= 5)) * 2 + np.isnan(cost)
    _, first_indices, codes = np.unique(np.asarray(classes)[is_included], return_index=True, return_inverse=True)
    starts = days[is_included][first_indices]
    quantity, cost = (np.bincount(codes, values[is_included]) for values in (quantity, cost))
    meter = site.meters.get(name)
    tariff = meter and get_meter_tariff(site, meter)
    if not (meter and tariff and _has_times_of_use(tariff) and meter.interval < DAY):
        return {"start": starts, "end": starts + DAY.to_timedelta64(), "quantity": quantity, "billed_cost": cost}

    readings = get_plausible_readings(meter).dropna()
    local = pd.DatetimeIndex(readings.index).tz_convert(site.timezone).tz_localize(None)
    step, slot_count = max(meter.interval, HOUR / 2).to_timedelta64(), DAY // max(meter.interval, HOUR / 2)
    day_indices = dates[is_included].get_indexer(local.normalize())
    slots = codes[day_indices] * slot_count + (local - local.normalize()).to_numpy() // step % slot_count
    is_valid = day_indices >= 0
    sums = np.bincount(slots[is_valid], readings.to_numpy()[is_valid], len(starts) * slot_count).reshape(-1, slot_count)
    totals = sums.sum(axis=1, keepdims=True)
    fractions = np.divide(sums, totals, out=np.full(sums.shape, 1 / slot_count), where=totals != 0)
    starts = (starts[:, None] + np.arange(slot_count) * step).ravel()
    quantity, cost = ((values[:, None] * fractions).ravel() for values in (quantity, cost))
    return {"start": starts, "end": starts + step, "quantity": quantity, "billed_cost": cost}
