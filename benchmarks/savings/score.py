"""Inject retrofits of known size into real readings, and score a `savings` command. docs/savings.md has the method."""

import argparse
import io
import os
import shlex
import subprocess
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd

from ..detection.datasets import TIMEZONES, load_dataset, write_readings

FOLD_COUNT = 3
MISS_PENALTY = 20
"""2 / alpha in the interval score, for a 90% interval."""
VARIANTS = ["site", "alone", "six-months", "bills", "no-weather"]


def inject_retrofit(rows: pd.DataFrame, year: int, rng: np.random.Generator) -> pd.Series:
    """Cut use in `year` by 0 to 25% around the clock, or by 0 to 40% outside weekday working hours."""
    timestamps = rows["timestamp"].dt
    is_unoccupied = ~timestamps.hour.between(7, 17) | (timestamps.day_of_week > 4)
    reduction = rng.uniform(0, 0.25) if rng.random() < 0.5 else rng.uniform(0, 0.4) * is_unoccupied
    return (rows["kwh"] * (1 - reduction * (timestamps.year == year))).round(3)


def write_bills(readings: pd.DataFrame, path: Path) -> list[str]:
    """Write monthly bills with a weather file, and return the command-line arguments that describe them."""
    weather = readings.groupby("timestamp", as_index=False)["temperature_c"].mean()
    weather_path, *options = write_readings(weather, path.with_name("weather.csv"))
    months = readings["timestamp"].dt.tz_localize(None).dt.to_period("M").rename("month")
    bills = readings.groupby(["meter", months])["kwh"].sum(min_count=1).round(3).dropna().reset_index()
    dates = {"start_date": bills["month"].dt.start_time.dt.date, "end_date": bills["month"].dt.end_time.dt.date}
    bills.assign(**dates)[["meter", *dates, "kwh"]].to_csv(path, index=False)
    return [str(path), *options, "--weather", weather_path]


def run_savings(command: str, readings: pd.DataFrame, meters: list[str], year: int, variant: str) -> pd.DataFrame:
    """Return the command's rows for `meters`, with an equal part of its `seconds` and `cpu_seconds` in each."""
    last = readings["timestamp"].max().date()
    periods = ["--baseline", f"{year - 1}-01-01..{year - 1}-12-31", "--reporting", f"{year}-01-01..{last}"]
    if variant == "no-weather":
        readings = readings.drop(columns="temperature_c")
    with tempfile.TemporaryDirectory() as directory:
        write_file = write_bills if variant == "bills" else write_readings
        arguments = [*write_file(readings, Path(directory, "readings.csv")), *periods]
        arguments += [word for meter in meters for word in ("--meter", meter)]
        start_time, start_cpu = time.perf_counter(), sum(os.times()[2:4])
        process = subprocess.run([*shlex.split(command), "savings", *arguments], capture_output=True, check=False)
        times = {"seconds": time.perf_counter() - start_time, "cpu_seconds": sum(os.times()[2:4]) - start_cpu}
    assert process.returncode == 0, process.stderr.decode()
    rows = pd.read_csv(io.BytesIO(process.stdout), index_col="meter").reindex(meters)
    return rows.assign(**{name: total / len(meters) for name, total in times.items()})


def score_intervals(percentages: pd.DataFrame, meter_count: int) -> dict[str, float]:
    """Score `savings`, `lower` and `upper` against `truth`, for those of `meter_count` that were not refused."""
    truth, width = percentages["truth"], percentages["upper"] - percentages["lower"]
    miss = (percentages["lower"] - truth).clip(lower=0) + (truth - percentages["upper"]).clip(lower=0)
    return {
        "refused_pct": 100 * (1 - len(percentages) / meter_count),
        "median_error_pct": (percentages["savings"] - truth).abs().median(),
        "coverage_pct": 100 * (miss == 0).mean(),
        "median_half_width_pct": width.median() / 2,
        "interval_score_pct": (width + MISS_PENALTY * miss).mean(),
    }


def score_savings(command: str, readings: pd.DataFrame, year: int, seed: int, variant: str) -> dict[str, float]:
    """Treat each meter once, a third at a time. Figures are percentages of the meter's true counterfactual use."""
    if variant == "six-months":
        readings = readings[(readings["timestamp"].dt.year < year) | (readings["timestamp"].dt.month <= 6)]
    rng, folds, in_year = np.random.default_rng(seed), [], readings["timestamp"].dt.year == year
    true_use = readings[in_year].groupby("meter")["kwh"].sum()
    for meters in np.array_split(rng.permutation(true_use.index.to_numpy()), FOLD_COUNT):
        treated = readings.copy()
        for meter in meters:
            is_meter = readings["meter"] == meter
            treated.loc[is_meter, "kwh"] = inject_retrofit(readings[is_meter], year, rng)
        true_savings = true_use - treated[in_year].groupby("meter")["kwh"].sum()
        runs = [(treated, list(meters))]
        if variant == "alone":
            runs = [(treated[treated["meter"] == meter], [meter]) for meter in meters]
        folds += [run_savings(command, *run, year, variant).assign(truth=true_savings) for run in runs]
    results = pd.concat(folds)
    accepted = results[results["status"] == "ok"]
    percentages = 100 * accepted[["savings", "lower", "upper", "truth"]].div(true_use[accepted.index], axis=0)
    return score_intervals(percentages, len(results)) | results[["seconds", "cpu_seconds"]].sum().to_dict()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--command", default="meterwatch")
    parser.add_argument("--datasets", nargs="+", choices=TIMEZONES, default=["district", "campus", "gas"])
    parser.add_argument("--variant", choices=VARIANTS, default="site")
    parser.add_argument("--year", type=int, default=2019)
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()
    scores = {
        name: score_savings(args.command, load_dataset(name, args.year), args.year, args.seed, args.variant)
        for name in args.datasets
    }
    table = pd.DataFrame(scores)
    print(table.assign(mean=table.mean(axis=1)).round(1).to_string())


if __name__ == "__main__":
    main()
