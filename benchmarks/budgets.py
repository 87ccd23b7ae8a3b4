"""Backtest the year-end forecast and its 90% range: `python -m benchmarks.budgets DATA_DIRECTORY`.

DATA_DIRECTORY holds `district`, `heat`, `campus` and `gas`, each with a `readings.csv.gz`. Each site is cut after some
months of a year, readings and temperatures alike, and its forecast cost is compared with that of the whole year.
"""

import argparse
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from core import api
from core.analytics.annual.review import RANGE_FACTOR
from core.domain.year import Year

DATASETS = {
    "district": ("Europe/Oslo", "NO"),
    "heat": ("Europe/Oslo", "NO"),
    "campus": ("Europe/London", "GB-ENG"),
    "gas": ("Europe/London", "GB-ENG"),
}
CUTOFFS = {Year(2019): (1, 3, 6, 9), Year(2018, 7): (6, 9)}
"""The counts of ended months."""
FOLD_COUNT = 5
MAX_MISSING_FRACTION = 0.05


def truncate_site(site: api.Site, end: pd.Timestamp) -> api.Site:
    def truncate(series: pd.Series) -> pd.Series:
        return series[series.index < end]

    meters = {
        name: replace(each, readings=truncate(each.readings), temperature_c=truncate(each.temperature_c), gap_use=None)
        for name, each in site.meters.items()
        if each.temperature_c is not None and truncate(each.readings).count()
    }
    return replace(site, meters=meters)


def convert_to_bills(site: api.Site) -> api.Site:
    """Return `site` with a bill for each month that has 90% of its readings, and no readings."""
    bills = {}
    for name, meter in site.meters.items():
        months = meter.readings.tz_convert(site.timezone).resample("MS")
        sums = (months.mean() * months.size())[months.count() > 0.9 * 24 * months.size().index.days_in_month]
        rows = (
            api.Bill(start.date(), (start + pd.offsets.MonthBegin()).date(), total) for start, total in sums.items()
        )
        if len(sums):
            bills[name] = api.BilledMeter(name, tuple(rows), meter.unit, meter.commodity)
    temperature = max((each.temperature_c for each in site.meters.values()), key=pd.Series.count)
    return replace(site, meters={}, bills=bills, weather=temperature.to_frame("temperature_c"))


def backtest_site(site: api.Site) -> pd.DataFrame:
    """Return a row for each building and forecast, and one named "total" for their sum."""
    frames = []
    for year, month_counts in CUTOFFS.items():
        final = api.review_year(site, year.start_year, year.start_month).tabulate_budgets()
        truth = final["forecast"][final["actual"] > (1 - MAX_MISSING_FRACTION) * final["forecast"]]
        for month_count in month_counts:
            known = truncate_site(site, pd.Timestamp(year.get_month_start(month_count), tz=site.timezone))
            for source, inputs in {"readings": known, "bills": convert_to_bills(known)}.items():
                review = api.review_year(inputs, year.start_year, year.start_month)
                table = review.tabulate_budgets().assign(truth=truth).dropna(subset=["truth", "forecast"])
                months = review.months[review.months.index.droplevel("month").isin(table.index)]
                table["naive"] = table["actual"] * 12 / month_count
                total = replace(review, months=months).sum_budgets().fillna(0).to_dict()
                table.loc[("total", ""), :] = pd.Series(total | table[["truth", "naive"]].sum().to_dict())
                frames.append(table.reset_index().assign(source=source, month_count=review.month_count))
    return pd.concat(frames, ignore_index=True)


def print_scores(rows: pd.DataFrame) -> None:
    rows = rows.assign(error=(rows["forecast"] - rows["truth"]).abs())
    rows["score"] = RANGE_FACTOR * rows["error"] / rows["half_width"]
    rows["covered"] = rows["score"] <= RANGE_FACTOR
    totals, rows = rows[rows["building"] == "total"], rows[rows["building"] != "total"]
    folds = pd.factorize(rows["building"].str.extract(r"(\w+)$")[0], sort=True)[0] % FOLD_COUNT
    factors = np.array([rows["score"][folds != fold].quantile(0.9) for fold in range(FOLD_COUNT)])
    rows = rows.assign(
        covered_held_out=rows["score"] <= factors[folds],
        error=rows["error"] / rows["truth"],
        naive_error=(rows["naive"] / rows["truth"] - 1).abs(),
        half_width=rows["half_width"] / rows["truth"],
    )
    print(f"RANGE_FACTOR is {RANGE_FACTOR}; fitted {rows['score'].quantile(0.9):.2f}; by fold {factors.round(2)}")
    aggregations = {"truth": "size", "covered": "mean", "covered_held_out": "mean"}
    aggregations |= dict.fromkeys(["error", "naive_error", "half_width"], "median")
    for key in (lambda _: "all", "dataset", "source", "month_count"):
        print(rows.groupby(key).agg(aggregations).rename(columns={"truth": "count"}).round(3).to_string())
    print(f"Site totals: {totals['covered'].sum()} of {len(totals)} are in range")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data_directory", type=Path)
    directory, frames = parser.parse_args().data_directory, []
    for name, (timezone, holidays) in DATASETS.items():
        site, _ = api.read_site(directory / name / "readings.csv.gz", timezone, holidays=holidays)
        frames.append(backtest_site(site).assign(dataset=name))
    print_scores(pd.concat(frames, ignore_index=True))


if __name__ == "__main__":
    main()
