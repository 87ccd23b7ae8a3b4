"""Time opportunities, savings, bills and the annual report: `python -m benchmarks.analyses [METERS...]`, on Linux.

Python starts from a site in memory. A command starts from a file, except `report`, which reads a stored site.
"""

import os
import sys
from datetime import timedelta
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from timeit import timeit

import pandas as pd

from benchmarks.estate import simulate_estate
from benchmarks.processes import measure_command
from core import api
from core.daily_run import run_daily
from core.service import demo
from core.service.workspace import Workspace


def write_inputs(site, directory):
    readings = pd.DataFrame({f"{name} (kWh)": meter.readings for name, meter in site.meters.items()})
    readings.rename_axis("timestamp").to_csv(directory / "readings.csv")
    bills = [(name, bill.start, bill.end, bill.quantity) for name, meter in site.bills.items() for bill in meter.bills]
    pd.DataFrame(bills, columns=["meter", "start", "end", "kWh"]).to_csv(directory / "bills.csv", index=False)
    (workspace := Workspace(directory / "workspace")).add_site(site)
    if errors := run_daily(workspace, backup_count=0):
        raise RuntimeError(f"The daily run failed: {errors[0]}")


def list_analyses(site, directory):
    """Return each analysis's function and command arguments, by its label."""
    project = next(iter(site.projects.values()))
    [meter], last = project.meters, project.works_start - timedelta(1)
    baseline, year = f"{last - timedelta(364)}..{last}", last.year - 1
    options = ["--timezone", site.timezone, "--holidays", "US", "--weather", demo.DATA_DIRECTORY / "weather.csv"]
    readings, output = [directory / "readings.csv", *options], ["--out", directory / "output"]
    return {
        "opportunities": (partial(api.find_opportunities, site), ["opportunities", *readings]),
        "savings": (
            partial(api.measure_savings, site, meter, baseline),
            ["savings", *readings, "--meter", meter, "--baseline", baseline],
        ),
        "bills": (partial(api.review_bills, site), ["check", directory / "bills.csv", *options, *output]),
        "annual report": (
            partial(api.render_annual_report, site, year),
            ["report", "--workspace", directory / "workspace", "--year", str(year), "--out", directory / "report.html"],
        ),
    }


def main(meter_counts):
    print(f"{'':<28}{'Python':>8}{'command':>10}")
    for meter_count in meter_counts:
        with TemporaryDirectory() as temporary_path:
            site, directory = simulate_estate(meter_count), Path(temporary_path)
            os.environ["METERWATCH_CACHE"] = str(directory / "cache")
            write_inputs(site, directory)
            for label, (function, arguments) in list_analyses(site, directory).items():
                python_seconds = timeit(function, number=1)
                command_seconds, _ = measure_command([sys.executable, "-m", "core.cli", *arguments])
                print(f"{f'{label}, {meter_count} meters':<28}{python_seconds:6.2f} s{command_seconds:8.2f} s")


if __name__ == "__main__":
    main([*map(int, sys.argv[1:])] or [3, 100])
