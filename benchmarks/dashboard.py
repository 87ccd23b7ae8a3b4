"""Time the dashboard in a real browser: `python -m benchmarks.dashboard`."""

import compileall
import time
from contextlib import contextmanager
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd

from core.domain.meter import Meter
from core.domain.site import Site
from core.service.workspace import Workspace
from tests.support.browser import (
    IDLE_SECONDS,
    ROOT,
    launch_chromium,
    open_page,
    open_popover,
    run_server,
    wait_until_idle,
)

FEATURE_LABELS = ("Day of year", "Month", "Half day")
READING_SECONDS = 5
"""How long a user looks at a list before changing it. The server prefetches meanwhile."""


def print_timing(label, seconds, target):
    print(f"{label:<58} {seconds:5.2f} s   (at most {target})", flush=True)


def time_action(page, action):
    """Return the seconds from `action` until the page is idle."""
    start = time.perf_counter()
    action()
    wait_until_idle(page)
    return time.perf_counter() - start - IDLE_SECONDS


def time_navigation(page, name):
    return time_action(
        page, lambda: page.get_by_test_id("stSidebarNav").get_by_role("link", name=name).dispatch_event("click")
    )


def time_meter_switch(page, name):
    page.get_by_role("combobox", name="Meter").click()
    page.get_by_role("option", name=name, exact=True).hover()
    return time_action(page, lambda: page.keyboard.press("Enter"))


def time_feature_change(page):
    popover = open_popover(page, "Features")
    checkboxes = [popover.get_by_role("checkbox", name=name) for name in FEATURE_LABELS]
    seconds = [time_action(page, lambda checkbox=checkbox: checkbox.press("Space")) for checkbox in checkboxes]
    page.keyboard.press("Escape")
    return median(seconds)


def simulate_site(name, years, interval):
    index = pd.date_range(f"{2025 - years}", "2025", freq=interval, tz="UTC")
    is_open = (index.day_of_week < 5) & (index.hour >= 7) & (index.hour < 16)
    readings = pd.Series((20 + 50 * is_open) * np.random.default_rng(1).lognormal(0, 0.1, len(index)), index)
    return Site(name, "UTC", {"Main": Meter("Main", readings, pd.Timedelta(interval))})


@contextmanager
def time_server_start(page, directory, label):
    start = time.perf_counter()
    with run_server(directory) as url:
        page.goto(url)
        page.locator(".main-svg").first.wait_for()
        print_timing(f"serve, to the first chart of the demo, {label} start", time.perf_counter() - start, 3)
        yield


def time_demo(page, directory):
    with time_server_start(page, directory, "first"):
        page.goto("about:blank")
    with time_server_start(page, directory, "later"):
        wait_until_idle(page)
        for name in ("Incidents", "Meter", "Model", "Overview"):
            print_timing(f"Switch to {name}, for the first time", time_navigation(page, name), "none set")
        for name in ("Meter", "Overview", "Incidents"):
            print_timing(f"Switch to {name}", time_navigation(page, name), 0.4)
        slider = page.get_by_role("slider", name="Sensitivity")
        print_timing("Switch sensitivity at once", time_action(page, lambda: slider.press("ArrowRight")), 0.4)
        time.sleep(READING_SECONDS)
        seconds = [time_action(page, lambda key=key: slider.press(key)) for key in ("ArrowRight", "Home", "ArrowRight")]
        print_timing(f"Switch sensitivity after {READING_SECONDS} s on the page", median(seconds), 0.4)
        print_timing("Switch to Model", time_navigation(page, "Model"), 0.4)
        print_timing(
            "Switch meter",
            median(time_meter_switch(page, name) for name in ("Preschool", "Bus depot", "Middle school")),
            0.4,
        )
        print_timing("Change a feature, with the demo's other meters", time_feature_change(page), "none set")


def time_long_meters(page, directory):
    workspace, frame_sizes = Workspace(directory), []
    workspace.add_site(simulate_site("Two years", 2, "1h"))
    workspace.add_site(simulate_site("Five years", 5, "15min"))
    page.on("websocket", lambda socket: socket.on("framereceived", lambda frame: frame_sizes.append(len(frame))))
    with run_server(directory) as url:
        open_page(page, f"{url}/model?site=Two years")
        print_timing("Change a feature: one meter, two years, hourly", time_feature_change(page), 1.5)
        open_page(page, f"{url}/model?site=Five years")
        frame_sizes.clear()
        seconds = time_action(page, lambda: page.get_by_role("radio", name="All", exact=True).dispatch_event("click"))
        print_timing(
            f"Chart five years of 15-minute readings, {sum(frame_sizes) / 1e6:.2f} MB sent", seconds, "1, and 2 MB"
        )


if __name__ == "__main__":
    for package in ("core", "pages"):
        compileall.compile_dir(ROOT / package, quiet=1)  # as pip does on installation
    with launch_chromium() as browser:
        for benchmark in (time_demo, time_long_meters):
            with TemporaryDirectory() as directory, browser.new_page(viewport={"width": 1280, "height": 900}) as page:
                page.set_default_timeout(120_000)
                benchmark(page, Path(directory))
