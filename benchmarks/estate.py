"""Time the estate pages of a simulated district in a real browser: `python -m benchmarks.estate [METERS]`."""

import sys
from dataclasses import replace
from datetime import timedelta
from functools import partial
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

import pandas as pd

from benchmarks.dashboard import print_timing, time_action, time_navigation
from benchmarks.scale import simulate_readings
from core.daily_run import run_daily
from core.domain.bill import Bill, BilledMeter
from core.domain.building import Building
from core.domain.meter import Meter
from core.domain.project import Project
from core.domain.site import Site
from core.domain.time import HOUR
from core.service.demo import load_demo_site
from core.service.workspace import Workspace
from tests.support.browser import launch_chromium, open_page, run_server

REPEAT_COUNT = 3


def sum_monthly_bills(meter, timezone):
    totals = meter.readings.tz_convert(timezone).tz_localize(None).resample("MS").sum().iloc[1:-1]
    bills = (Bill(start.date(), (start + pd.offsets.MonthBegin()).date(), total) for start, total in totals.items())
    return BilledMeter(meter.name, tuple(bills))


def simulate_estate(meter_count):
    """Return a site with a building for each meter, bills for a third of them, and three projects."""
    demo, readings = load_demo_site(), simulate_readings(meter_count)
    names = [f"School {number}" for number in range(meter_count)]
    meters = {name: Meter(name, readings.iloc[:, index], HOUR) for index, name in enumerate(names)}
    works_date = readings.index[-1].date() - timedelta(300)
    site = Site("Simulated estate", demo.timezone, meters, demo.weather, calendar=demo.calendar)
    return replace(
        site,
        bills={name: sum_monthly_bills(meters[name], demo.timezone) for name in names[::3]},
        buildings={name: Building(name, 5000, "School") for name in names},
        projects={name: Project(name, (name,), works_date, works_date, 10_000) for name in names[:3]},
    )


def time_tab_switch(page, name):
    return time_action(page, partial(page.get_by_role("tab", name=name).dispatch_event, "click"))


def time_estate_pages(page):
    """Return the seconds to open each page and view, by its label."""
    seconds = {title: time_navigation(page, title) for title in ("Opportunities", "Savings", "Buildings")}
    seconds |= {f"Buildings, {view}": time_tab_switch(page, view) for view in ("Budget", "Bills")}
    seconds["Report"] = time_navigation(page, "Report")
    seconds["Report, Year"] = time_tab_switch(page, "Year")
    return seconds


def main(meter_count):
    with TemporaryDirectory() as directory:
        workspace, site = Workspace(Path(directory)), simulate_estate(meter_count)
        workspace.add_site(site)
        if errors := run_daily(workspace, backup_count=0):
            raise RuntimeError(f"The daily run failed: {errors[0]}")
        with launch_chromium() as browser, run_server(directory) as url:
            page = browser.new_page(viewport={"width": 1280, "height": 900})
            open_page(page, f"{url}/overview?site={site.name}")
            first, *later = (time_estate_pages(page) for _ in range(1 + REPEAT_COUNT))
    for label, seconds in first.items():
        target = "none set" if label.startswith("Report") else 1 if meter_count <= 30 else 2
        print_timing(f"{label}, {meter_count:,} meters, first visit", seconds, target)
        print_timing(f"{label}, {meter_count:,} meters, later", median(each[label] for each in later), target)


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 30)
