"""A year's spend against its budget, its year-end forecast, and the causes of its change on the year before."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from datetime import date, timedelta

import numpy as np
import pandas as pd

from ...domain.config import SiteConfig
from ...domain.meter import MeterLike
from ...domain.pricing import price_rows
from ...domain.year import MONTH_COUNT, Year
from ...errors import require
from ..league import get_kwh_per_unit

KEYS = ["building", "commodity"]
CAUSES = ["weather", "price", "calendar", "own_use", "coverage"]
RANGE_FACTOR = 1.8
"""The half-width of a 90% range, per unit of `error_scale`. `benchmarks/budgets.py` calibrates it."""
ERROR_CORRELATION = 0.5
"""Assumed between the forecast errors of two buildings or commodities, which share the weather."""


@dataclass(frozen=True, eq=False)
class YearReview:
    """An unknown value is NaN. Every frame's index begins with `KEYS`."""

    year: Year
    month_count: int
    """The months that have ended. Actual figures, and last year's, cover only these."""
    months: pd.DataFrame
    """Costs by `month`: `actual`, `last_year`, `budget`, `proposed`, `estimated` and its `half_width`.

    `estimated` is the cost of missing data in a month that has ended, and the forecast in a later one.
    """
    changes: pd.DataFrame
    """By `measure` (`cost`, `energy_kwh` or `co2_kg`): `last_year`, `actual`, and the `CAUSES` of their difference.

    `expected` is last year's figure in the compared months, moved to this year's weather and calendar.
    `unadjusted` is the part of `expected` that lacks temperatures.
    """

    @property
    def last(self) -> date:
        """The last day of the months that have ended."""
        return self.year.get_month_start(self.month_count) - timedelta(1)

    @property
    def is_complete(self) -> bool:
        return self.month_count == MONTH_COUNT

    def select(self, level: str, value: str) -> "YearReview":
        """Return the review of the rows whose `level`, one of `KEYS`, is `value`."""
        months, changes = (rows[rows.index.get_level_values(level) == value] for rows in (self.months, self.changes))
        return replace(self, months=months, changes=changes)

    def tabulate_budgets(self) -> pd.DataFrame:
        """Return each `budget`, `proposed` budget, `actual` cost, year-end `forecast`, `half_width` and `variance`.

        A budget that lacks one of the year's months is unknown. `variance` is `forecast` minus `budget`.
        """
        groups = self.months.groupby(KEYS)
        table = groups[["budget", "proposed", "estimated", "half_width"]].sum(skipna=False)
        table["actual"] = groups["actual"].sum(min_count=1)
        table["forecast"] = table["actual"].fillna(0) + table.pop("estimated")
        table["variance"] = table["forecast"] - table["budget"]
        return table[["budget", "proposed", "actual", "forecast", "half_width", "variance"]]

    def sum_budgets(self) -> pd.Series:
        """Return the totals of `tabulate_budgets`. `budget` and `variance` cover the rows that have a variance."""
        table = self.tabulate_budgets()
        totals, widths = table.sum(min_count=1), table["half_width"]
        if table["variance"].notna().any():
            totals["budget"] = table["budget"][table["variance"].notna()].sum()
        variance = (1 - ERROR_CORRELATION) * (widths**2).sum() + ERROR_CORRELATION * widths.sum(min_count=1) ** 2
        totals["half_width"] = np.sqrt(variance)
        return totals

    def sum_months(self) -> pd.DataFrame:
        return self.months.drop(columns="half_width").groupby("month").sum(min_count=1)

    def sum_changes(self) -> pd.DataFrame:
        """Return `changes` by measure, with the relative `change` and the weather-adjusted `own_change`."""
        totals = self.changes.groupby("measure").sum(min_count=1).reindex(["cost", "energy_kwh", "co2_kg"])
        return totals.assign(
            change=totals["actual"] / totals["last_year"].where(totals["last_year"] > 0) - 1,
            own_change=totals["own_use"] / totals["expected"].where(totals["expected"] > 0),
        )


def build_year_review(
    config: SiteConfig, meters: Mapping[str, MeterLike], usage: pd.DataFrame, year: Year
) -> YearReview:
    """Price `usage`, from `compute_annual_usage`."""
    require(len(usage), "site", "a site with a meter of energy or water use", "one with none")
    rows = price_rows(config, meters, usage)
    is_estimate = rows["month_count"].notna()
    estimates, metered = rows[is_estimate], rows[~is_estimate]
    names, month_count = pd.Index(estimates["meter"].unique()), int(estimates["month_count"].iloc[0])
    # Every array has a row for each meter and a column for each month.
    model = {str(name): estimates[name].to_numpy().reshape(-1, MONTH_COUNT) for name in estimates.select_dtypes(float)}
    metered = metered.assign(cost=metered["billed_cost"].fillna(metered["cost"]))
    sums = _sum_by_month(metered, names, year)
    sums["energy_kwh"] = sums["quantity"] * [[get_kwh_per_unit(meters[name])] for name in names]
    keys = pd.DataFrame([(config.get_building(name).name, meters[name].commodity) for name in names], columns=KEYS)

    changes = pd.concat(
        keys.assign(measure=measure, **_split_change(sums[measure], sums["quantity"], model, month_count))
        for measure in ("cost", "energy_kwh", "co2_kg")
    )
    previous_rates, rates = _estimate_rates(config, meters, names, sums, year)
    costs = {
        "actual": sums["cost"][1],
        "last_year": sums["cost"][0],
        "proposed": model["proposed"] * previous_rates,
        "estimated": model["estimated"] * rates,
        "half_width": RANGE_FACTOR * model["error_scale"] * np.abs(rates),
    }
    frame = keys.loc[keys.index.repeat(MONTH_COUNT)].assign(month=estimates["start"].to_numpy())
    groups = frame.assign(**{name: values.ravel() for name, values in costs.items()}).groupby([*KEYS, "month"])
    months = groups[["actual", "last_year"]].sum(min_count=1)
    months = months.join(groups[["proposed", "estimated", "half_width"]].sum(skipna=False))
    budgets = {name: building.budgets for name, building in config.buildings.items()}
    lines, month_keys = months.groupby(KEYS).size().index, year.month_keys
    months["budget"] = [
        budgets.get(building, {}).get(commodity, {}).get(key, np.nan)
        for building, commodity in lines
        for key in month_keys
    ]
    return YearReview(year, month_count, months, changes.groupby([*KEYS, "measure"]).sum(min_count=1))


def _sum_by_month(rows: pd.DataFrame, names: pd.Index, year: Year) -> dict[str, np.ndarray]:
    """Return arrays by year (last, then this), meter and month."""
    months = rows["start"].to_numpy().astype("datetime64[M]") - np.datetime64(year.get_month_start(-MONTH_COUNT), "M")
    year_indices, month_indices = np.divmod(months.astype(int), MONTH_COUNT)
    cells = (year_indices * len(names) + names.get_indexer(pd.Index(rows["meter"]))) * MONTH_COUNT + month_indices
    sums = rows[["quantity", "cost", "co2_kg"]].groupby(cells).sum(min_count=1)
    sums = sums.reindex(range(2 * len(names) * MONTH_COUNT))
    return {str(name): sums[name].to_numpy().reshape(2, -1, MONTH_COUNT) for name in sums}


def _divide_sums(numerators: np.ndarray, denominators: np.ndarray) -> np.ndarray:
    """Return the ratio of the sums over months, or NaN where the denominator is not positive."""
    totals = np.nansum(denominators, axis=-1)
    return np.asarray(np.nansum(numerators, axis=-1) / np.where(totals > 0, totals, np.nan))


def _split_change(
    values: np.ndarray, quantities: np.ndarray, model: Mapping[str, np.ndarray], month_count: int
) -> dict[str, np.ndarray]:
    """Value each change of quantity at last year's mean rate. The rest of a compared month's change is price."""
    is_compared, values = model["is_compared"] > 0, np.where(np.arange(MONTH_COUNT) < month_count, values, np.nan)
    compared, compared_quantities = (np.where(is_compared, each, 0) for each in (values, quantities))
    previous_rate, rate = _divide_sums(compared, compared_quantities)
    rate = np.nan_to_num(np.where(np.isnan(previous_rate), rate, previous_rate))
    weather, calendar, gaps = (model[name].sum(axis=1) * rate for name in ("weather", "calendar", "gaps"))
    change, compared_change, quantity_change = (
        np.diff(np.nansum(each, axis=2), axis=0)[0] for each in (values, compared, compared_quantities)
    )
    expected = (compared_quantities[0] + model["weather"] + model["calendar"] + model["gaps"]) * rate[:, None]
    last_year, actual = np.where(np.isnan(values).all(axis=2), np.nan, np.nansum(values, axis=2))
    parts = {
        "weather": weather,
        "price": compared_change - quantity_change * rate,
        "calendar": calendar,
        "own_use": quantity_change * rate - weather - calendar - gaps,
        "coverage": change - compared_change + gaps,
        "expected": expected.sum(axis=1),
        "unadjusted": (expected * (1 - model["has_weather"])).sum(axis=1),
    }
    is_known = ~np.isnan(values).all(axis=(0, 2))
    return {"last_year": last_year, "actual": actual} | {key: np.where(is_known, parts[key], np.nan) for key in parts}


def _estimate_rates(
    config: SiteConfig, meters: Mapping[str, MeterLike], names: pd.Index, sums: Mapping[str, np.ndarray], year: Year
) -> tuple[np.ndarray, np.ndarray]:
    """Return the cost per unit in each month of `year`, as last year suggests and as this year so far suggests.

    Each is the tariff's mean price, times the ratio of actual cost to that price, which bills and times of use set.
    """
    bounds = np.array([year.get_month_start(index) for index in range(-MONTH_COUNT, MONTH_COUNT + 1)], "datetime64[s]")
    starts, ends = np.tile(bounds[:-1], len(names)), np.tile(bounds[1:], len(names))
    units = pd.DataFrame({"meter": names.repeat(2 * MONTH_COUNT), "start": starts, "end": ends, "quantity": 1.0})
    prices = price_rows(config, meters, units)["cost"].to_numpy().reshape(-1, 2, MONTH_COUNT).swapaxes(0, 1)
    billed_prices = _divide_sums(np.hstack(list(sums["cost"])), np.hstack(list(sums["quantity"])))
    prices = np.where(np.isnan(prices), billed_prices[:, None], prices)  # oil, for example, has no default tariff
    costs, at_mean_price = sums["cost"], sums["quantity"] * prices
    previous, current = _divide_sums(costs, at_mean_price)
    is_paired = ~np.isnan(costs).any(axis=0)
    paired = _divide_sums(costs * is_paired, at_mean_price * is_paired)
    drifted = previous * paired[1] / np.where(paired[0] > 0, paired[0], np.nan)
    ratios = pd.DataFrame({"drifted": drifted, "current": current, "previous": previous}).bfill(axis=1).fillna(1)
    return prices[1] * ratios[["previous"]].to_numpy(), prices[1] * ratios[["drifted"]].to_numpy()
