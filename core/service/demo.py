"""The simulated school district in data/, read like a user's own files.

This module is imported before the server starts, so slow imports are deferred to the functions that need them.
"""

import hashlib
import shutil
import subprocess
import sys
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

from ..directories import get_cache_directory
from ..runtime import tune_for_short_process

if TYPE_CHECKING:
    from ..domain.site import Site
    from .site_service import SiteService

DATA_DIRECTORY = Path(__file__).resolve().parents[2] / "data"
RIDERSHIP_PATH = DATA_DIRECTORY / "ridership.csv"
SITE_NAME = "Demo district (simulated)"
TIMEZONE = "America/New_York"
_METER_FILES = ("electricity.csv", "water.csv", "gas.csv", "daily-gas.csv", "solar.csv", "bills.csv")


@cache
def load_demo_site() -> "Site":
    """Return the demo site. All callers share it, so copy its frames before modifying them."""
    from ..domain.site import Site
    from ..io.calendars.build import build_calendar
    from ..io.meter_files import read_meter_files
    from ..io.weather.files import read_weather_file
    from .demo_config import build_demo_config

    result = read_meter_files([DATA_DIRECTORY / name for name in _METER_FILES], TIMEZONE)
    weather = read_weather_file(DATA_DIRECTORY / "weather.csv", TIMEZONE).hourly
    calendar = build_calendar(TIMEZONE, "US", ics=[DATA_DIRECTORY / "school-calendar.ics"])
    site = Site(SITE_NAME, TIMEZONE, result.meters, weather, bills=result.bills)
    return site.with_config(build_demo_config(calendar))


def create_demo_copy(progress: Callable[[float], object] | None = None) -> "SiteService":
    """Return a temporary copy of the evaluated demo. It is evaluated once for each installation, and cached."""
    from filelock import FileLock

    get_cache_directory().mkdir(parents=True, exist_ok=True)
    marker = _get_marker_path()
    if progress and not marker.exists():
        progress(0)
    with FileLock(get_cache_directory() / "demo.lock"):
        from .workspace import Workspace, create_temporary_copy

        directory = marker.parent
        if not marker.exists():
            shutil.rmtree(directory, ignore_errors=True)
            Workspace(directory, cache_directory=directory).add_site(load_demo_site()).run_evaluation(progress)
            marker.touch()
        return create_temporary_copy(Workspace(directory, cache_directory=directory).get_site(SITE_NAME))


def start_demo_evaluation() -> None:
    """Evaluate the demo if it is not cached, in a subprocess, which runs on another core while the server starts."""
    if not _get_marker_path().exists():
        subprocess.Popen([sys.executable, "-m", __name__], stderr=subprocess.DEVNULL)


def _get_marker_path() -> Path:
    """Return the path of the file whose existence marks the cached demo as complete and current."""
    return get_cache_directory() / "demo" / _hash_installation()


@cache
def _hash_installation() -> str:
    """Return a hash that changes with any source or data file that the demo's incidents depend on."""
    paths = sorted([*DATA_DIRECTORY.with_name("core").rglob("*.py"), *DATA_DIRECTORY.glob("*.*")])
    return hashlib.sha256(repr([(str(path), path.stat().st_mtime_ns) for path in paths]).encode()).hexdigest()


if __name__ == "__main__":
    tune_for_short_process()
    create_demo_copy()
