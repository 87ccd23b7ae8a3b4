"""Time a large district's first run and daily runs, on Linux: `python -m benchmarks.scale --help`."""

import argparse
import os
import resource
import shutil
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd

from benchmarks.dashboard import print_timing, time_navigation
from benchmarks.processes import measure_command
from core.domain.config import SiteConfig
from core.service.demo import load_demo_site
from core.service.recipients import add_recipient
from core.service.workspace import Workspace
from tests.support.browser import launch_chromium, open_page, run_server
from tests.support.receivers import serve_webhook

DAILY_RUN_LABELS = "daily run", "next daily run", "run that completes a month"
TARGET_RATIO = 0.15
PERIOD_HOURS = 104 * 168
"""A longer history repeats the demo's last 104 weeks. Each file of the history has this many rows."""


def extend_history(frame, years):
    """Return the last `years` of the hourly `frame`, repeated backwards as often as needed."""
    rows = np.arange(-years * PERIOD_HOURS // 2, 0) % PERIOD_HOURS
    index = pd.date_range(end=frame.index[-1], periods=len(rows), freq="h", name="timestamp")
    return frame.iloc[-PERIOD_HOURS:].iloc[rows].set_axis(index)


def simulate_readings(meter_count, years=2):
    """Return hourly copies of the demo's buildings, each with its own scale, drift and noise."""
    rng = np.random.default_rng(0)
    meters = (each for each in load_demo_site().meters.values() if (each.unit, each.role) == ("kWh", "consumption"))
    buildings = extend_history(pd.DataFrame({each.name: each.readings for each in meters}), years)
    columns = {}
    for number in range(meter_count):
        factors = rng.uniform(0.5, 2) * rng.lognormal(rng.normal(0, 0.0005, len(buildings)).cumsum(), 0.05)
        columns[f"Building {number} (kWh)"] = (buildings.iloc[:, number % buildings.shape[1]] * factors).round(2)
    return pd.DataFrame(columns)


def measure_run(directory):
    """Return the seconds, CPU seconds and peak GB of `run`. It includes the backup, which is written once a day."""
    shutil.rmtree(directory / "backups", ignore_errors=True)
    command = [sys.executable, "-m", "core.cli", "run", "--workspace", directory]
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    seconds, gigabytes = measure_command(command, os.environ | {"METERWATCH_CACHE": str(directory / "cache")})
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return seconds, after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime, gigabytes


def time_runs(directory, webhook_url, meter_count, years):
    """Import all but the last days of the last whole month, and then each of those days with its weather."""
    demo = load_demo_site()
    readings = simulate_readings(meter_count, years)
    weather = extend_history(demo.weather[: readings.index[-1]], years)
    month_end = readings.index[-1].tz_convert(demo.timezone).normalize().replace(day=1)
    ends = pd.date_range(end=month_end, periods=len(DAILY_RUN_LABELS) + 1).tz_convert("UTC")
    service = Workspace(directory).create_site("Simulated district", demo.timezone, SiteConfig(calendar=demo.calendar))
    add_recipient(service, webhook_url)
    start_row, first_run = 0, None
    for label, end in zip(("first run", *DAILY_RUN_LABELS), ends, strict=True):
        end_row = readings.index.searchsorted(end)
        rows, start_row = readings.iloc[start_row:end_row], end_row
        for row in range(0, len(rows), PERIOD_HOURS):
            rows.iloc[row : row + PERIOD_HOURS].to_csv(service.inbox_directory / f"{rows.index[row]:%Y-%m-%d}.csv")
        service.add_weather(weather[weather.index < end])
        seconds, cpu_seconds, gigabytes = measure_run(directory)
        first_run = first_run or (seconds, cpu_seconds)
        print(
            f"{meter_count:,} meters, {years} years, {label:<27} {seconds:6.1f} s ({seconds / first_run[0]:.2f})",
            f"{cpu_seconds:6.1f} CPU s ({cpu_seconds / first_run[1]:.2f}) {gigabytes:5.2f} GB",
            flush=True,
        )
    cache_mb = sum_file_sizes_mb(*directory.glob("cache/**/*"))
    print(f"Workspace {sum_file_sizes_mb(service.database.path):,} MB, cache {cache_mb:,} MB")


def time_pages(directory):
    with launch_chromium() as browser, run_server(directory) as url, browser.new_context() as context:
        for label in ("first tab of a fresh server", "another tab"):
            page, start = context.new_page(), time.perf_counter()
            page.goto(url)
            page.locator(".main-svg").first.wait_for(timeout=120_000)
            print_timing(f"Overview, {label}", time.perf_counter() - start, 1)
        open_page(page, f"{url}/data")
        print_timing("Overview, from another page", time_navigation(page, "Overview"), 1)
        for title in ("Buildings", "Opportunities", "Savings"):
            print_timing(f"{title}, from another page", time_navigation(page, title), 2)


def sum_file_sizes_mb(*paths):
    return sum(path.stat().st_size for path in paths if path.is_file()) // 10**6


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("meters", type=int, nargs="?", default=1000)
    parser.add_argument("--years", type=int, nargs="+", default=[2, 10], help="the lengths of history to compare")
    parser.add_argument("--no-pages", action="store_true", help="skip the pages, which need Chromium")
    arguments = parser.parse_args()
    print(f"In brackets: the ratio to the first run. Targets at 1,000 meters: {TARGET_RATIO} and 1.5 GB.")
    for years in arguments.years:
        with TemporaryDirectory() as temporary_path, serve_webhook() as webhook:
            time_runs(Path(temporary_path), webhook.url, arguments.meters, years)
            if not arguments.no_pages and years == arguments.years[0]:
                time_pages(Path(temporary_path))


if __name__ == "__main__":
    main()
