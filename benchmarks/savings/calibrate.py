"""Derive `CALIBRATION` in core/savings/interval.py, and cross-validate it: `python -m benchmarks.savings.calibrate`.

No works are injected: the baseline sees no reporting reading, so the apparent saving of a meter is its error.
"""

from dataclasses import replace
from datetime import date, timedelta
from itertools import pairwise
from zlib import crc32

import numpy as np
import pandas as pd
from scipy.optimize import minimize

from core.domain.bill import Bill, BilledMeter
from core.domain.calendar import Calendar
from core.domain.meter import Meter
from core.domain.site import Site
from core.savings.interval import PLACEBO_QUANTILE, Calibration
from core.savings.measurement import measure_meter
from core.savings.plan import Plan

from ..detection.datasets import HEATING_DATASETS, HOLIDAY_CODES, TIMEZONES, load_dataset
from .score import FOLD_COUNT, MISS_PENALTY, score_intervals

BUILDING_FOLD_COUNT = 5
# name: (the first day of the baseline year, the first and the last reporting day)
WINDOWS = {
    "2019": ("2018-01-01", "2019-01-01", "2019-12-31"),
    "January to June": ("2018-01-01", "2019-01-01", "2019-06-30"),
    "January to March": ("2018-01-01", "2019-01-01", "2019-03-31"),
    "April to December": ("2018-04-01", "2019-04-01", "2019-12-31"),
    "July to December": ("2018-07-01", "2019-07-01", "2019-12-31"),
    "August to December": ("2018-08-01", "2019-08-01", "2019-12-31"),
    "September to December": ("2018-09-01", "2019-09-01", "2019-12-31"),
    "October to December": ("2018-10-01", "2019-10-01", "2019-12-31"),
}
# Only `district` has 2020. These windows are scored, and never fitted.
HELD_OUT_WINDOWS = {
    "2020": ("2019-01-01", "2020-01-01", "2020-12-31"),
    "2020 from 2018": ("2018-01-01", "2020-01-01", "2020-12-31"),
    "lockdown": ("2019-01-01", "2020-03-01", "2020-05-31"),
}


def load_sites(dataset: str) -> dict[str, Site]:
    """Return `dataset` as a site of hourly `readings`, and as one of monthly `bills`."""
    readings = pd.concat([load_dataset(dataset, 2018), load_dataset(dataset, 2020)])
    commodity = dataset if dataset in HEATING_DATASETS else "electricity"
    meters, bills = {}, {}
    for name, rows in readings.set_index("timestamp").groupby("meter"):
        hourly = rows.tz_convert("UTC").asfreq("h")
        meters[name] = Meter(name, hourly["kwh"], pd.Timedelta(hours=1), "kWh", commodity, hourly["temperature_c"])
        totals = rows["kwh"].resample("MS").sum(min_count=1)
        periods = zip(pairwise(totals.index.union(totals.index.shift(1)).date), totals, strict=True)
        bills[name] = BilledMeter(
            name, tuple(Bill(*dates, kwh) for dates, kwh in periods if kwh >= 0), "kWh", commodity
        )
    weather = readings.groupby("timestamp")[["temperature_c"]].mean().tz_convert("UTC")
    site = Site(dataset, TIMEZONES[dataset], meters, calendar=Calendar(*HOLIDAY_CODES[TIMEZONES[dataset]].split("-")))
    return {"readings": site, "bills": replace(site, meters={}, bills=bills, weather=weather)}


def measure_case(site: Site, meter: str, window: tuple[str, ...]) -> dict[str, float]:
    """Return the inputs of the estimate and its interval, or nothing for a refusal."""
    baseline_first, *reporting = map(date.fromisoformat, window)
    result = measure_meter(site, Plan(meter, baseline_first, baseline_first + timedelta(364), *reporting))
    if result.savings is None:
        return {}
    return {
        "regression": result.reporting_periods["regression"].sum(),
        "metered": result.reporting_periods["metered"].sum(),
        "recent_residual": result.baseline.recent_residual,
        "lag_years": result.baseline.compute_lag_years(result.daily.index)[-1],
        "scatter": float(result.baseline.compute_scatter(len(result.daily))),
    }


def measure_cases() -> pd.DataFrame:
    rows = [
        {"dataset": dataset, "source": source, "window": name, "meter": meter} | measure_case(site, meter, window)
        for dataset in TIMEZONES
        for source, site in load_sites(dataset).items()
        for name, window in (WINDOWS | (HELD_OUT_WINDOWS if dataset == "district" else {})).items()
        for meter in site.all_meters
    ]
    return pd.DataFrame(rows)


def compute_errors(cases: pd.DataFrame, calibration: Calibration) -> tuple[pd.Series, pd.Series]:
    """Return each case's error and half-width, as percentages of its metered use."""
    baseline = cases["regression"] * calibration.compute_level_factor(cases["recent_residual"])
    half_width = calibration.compute_half_width(
        *(cases[name] for name in ("regression", "recent_residual", "lag_years", "scatter"))
    )
    return 100 * (baseline / cases["metered"] - 1), 100 * half_width / cases["metered"]


def fit_calibration(cases: pd.DataFrame) -> Calibration:
    """Return the calibration with the lowest mean interval score in `WINDOWS`."""
    cases = cases[cases["window"].isin(WINDOWS)].dropna()

    def compute_interval_score(values: np.ndarray) -> float:
        error, half_width = compute_errors(cases, Calibration(*values))
        return (2 * half_width + MISS_PENALTY * (error.abs() - half_width).clip(lower=0)).mean()

    values = minimize(compute_interval_score, [0.5, 0.1, 0.5, 0.5], method="Nelder-Mead").x
    error, half_width = compute_errors(cases, Calibration(*values))
    reference = (error.abs() / half_width).quantile(PLACEBO_QUANTILE)
    return Calibration(*(round(float(value), 3) for value in (*values, reference)))


def cross_validate(cases: pd.DataFrame, folds: pd.Series, *, has_placebo: bool) -> pd.DataFrame:
    """Return each case's error and interval under the calibration that was fitted without its fold."""
    results, rng = [], np.random.default_rng(0)
    for fold in folds.unique():
        calibration = fit_calibration(cases[folds != fold])
        error, half_width = compute_errors(cases, calibration)
        ratios = error.abs() / half_width
        for _, group in ratios.groupby([cases["dataset"], cases["source"], cases["window"]]) if has_placebo else ():
            for treated in np.array_split(rng.permutation(group.index), FOLD_COUNT):
                half_width[treated] *= calibration.compute_placebo_factor(group.drop(treated).dropna().tolist())
        results.append(cases.assign(savings=error, lower=error - half_width, upper=error + half_width)[folds == fold])
    return pd.concat(results).assign(truth=0)


def print_scores(title: str, results: pd.DataFrame) -> None:
    """Print the mean over `district`, `campus` and `gas` for each source and window, and `heat` apart."""
    scores = results.groupby(["source", "window", "dataset"]).apply(
        lambda rows: pd.Series(score_intervals(rows.dropna(), len(rows)))
    )
    is_heat = scores.index.get_level_values("dataset") == "heat"
    means = pd.concat(
        [
            scores[~is_heat].groupby(level=[0, 1]).mean(),
            scores[is_heat].droplevel(2).loc[:, ["2019"], :].rename({"2019": "2019, heat"}),
        ]
    )
    print(f"\n{title}\n{means.sort_index().round(1).to_string()}")


def main() -> None:
    cases = measure_cases()
    print(fit_calibration(cases))
    # A building's meters of different commodities share the number at the end of their names.
    buildings = cases["meter"].map(lambda name: crc32(name.rpartition("-")[2].encode()) % BUILDING_FOLD_COUNT)
    print_scores("Cross-validated by building", cross_validate(cases, buildings, has_placebo=True))
    print_scores("The same, each meter alone", cross_validate(cases, buildings, has_placebo=False))
    by_country = cross_validate(cases, cases["dataset"].map(TIMEZONES), has_placebo=True)
    print_scores("Calibrated on the other country", by_country[by_country["window"] == "2019"])


if __name__ == "__main__":
    main()
