"""The figures in docs/exploring.md: `python -m benchmarks.exploring [sweeps] [verdicts] [forecasts]`, by default all.

It reads the real district from ../shared/data, or from the directory in METERWATCH_SHARED_DATA.
"""

import os
import sys
import time
from collections import Counter
from dataclasses import replace
from pathlib import Path

import pandas as pd

from core.api import read_site
from core.domain.settings import Forest
from core.domain.site import Site
from core.evaluation.comparison import Comparison
from core.evaluation.forecast import MAX_HORIZON_DAYS, calibrate_forecast
from core.evaluation.meter_study import MeterStudy
from core.evaluation.replay import truncate_site
from core.evaluation.runs import Run
from core.evaluation.sweeps import SWEEPS
from core.evaluation.table_study import TableStudy
from core.features.dataset import TableSettings
from tests.support.datasets import make_dataset, simulate_ridership

READINGS_PATH = Path(os.environ.get("METERWATCH_SHARED_DATA", "../shared/data"), "district", "readings.csv.gz")
SIMULATION_COUNT = 100


def time_sweeps() -> None:
    """Print the cold run time of each sweep on the first meter, without and with its peers."""
    district = _load_two_years()
    meter = next(iter(district.meters))
    for site in (district.select_meters(meter), district):
        for name, sweep in SWEEPS.items():
            study, wall_start, cpu_start = MeterStudy(site, meter), time.perf_counter(), time.process_time()
            Comparison(study).evaluate_runs(sweep.make_runs(study))
            seconds, cpu_seconds = time.perf_counter() - wall_start, time.process_time() - cpu_start
            print(f"{len(site.meters)} meters, {name}: {seconds:.1f} s, {cpu_seconds:.1f} CPU-s", flush=True)


def count_verdicts() -> None:
    """Print how often a noise feature and an informative one are classified as better, with six holdout weeks."""
    base = TableSettings(frozenset({"time_of_day", "closed_day", "stop"}), forest=Forest(trees=8))
    for settings in (base, replace(base, model="linear")):
        candidates = [Run(name, replace(settings, features=base.features | {name})) for name in ("noise", "rain")]
        runs, counts = [Run("base", settings), *candidates], Counter[str]()
        for seed in range(SIMULATION_COUNT):
            comparison = Comparison(TableStudy(make_dataset(simulate_ridership(12, seed, rain_effect=15)), settings))
            comparison.evaluate_runs(runs)
            counts.update(comparison.build_report(runs).query("metric == 'rmse' and verdict == 'better'")["run"])
        print(f"{settings.model}: of {SIMULATION_COUNT}, better with noise {counts['noise']}, rain {counts['rain']}")


def score_forecasts() -> None:
    """Print the backtest coverage and error by horizon, over all meters, with typical weather."""
    site, scores = _load_two_years(), []
    for name, meter in site.meters.items():
        forecast = calibrate_forecast(MeterStudy(site, name).forecast_days(MAX_HORIZON_DAYS))
        scores.append(forecast.backtest_scores.assign(mean=meter.readings.mean()))
    by_horizon = pd.concat(scores).eval("cv_rmse = rmse / mean").groupby("horizon")
    print(by_horizon.agg({"coverage": ["min", "median", "max"], "cv_rmse": "median"}).round(3))


def _load_two_years() -> Site:
    site, _ = read_site(READINGS_PATH, "Europe/Oslo", holidays="NO")
    start, _ = MeterStudy(site, next(iter(site.meters))).span
    return truncate_site(site, (start + pd.Timedelta(days=730)).date())


if __name__ == "__main__":
    benchmarks = {"sweeps": time_sweeps, "verdicts": count_verdicts, "forecasts": score_forecasts}
    for name in sys.argv[1:] or benchmarks:
        benchmarks[name]()
