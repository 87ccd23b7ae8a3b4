"""Score inferred day types against two schools' calendars: `python -m benchmarks.closed_days DATA_DIRECTORY`.

A closed day is a weekday outside regular classes: a holiday, or any day from the last day of school to the first.
That is what the same school's .ics file would give, so every period that the first school marks counts as closed.
"""

import sys
from datetime import date
from pathlib import Path

import pandas as pd

from core.analytics.day_types import get_date_span, infer_day_ranges
from core.domain.calendar import Calendar
from core.domain.meter import Meter
from core.io.calendars.build import build_calendar
from core.io.meter_files import read_meter_files
from core.io.read_options import ReadOptions

SNOW_DAYS = ["2017-02-09", "2017-02-13", "2017-03-14..2017-03-15"]


def infer_dates(meter: Meter, timezone: str, day_type: str) -> set[date]:
    day_ranges = infer_day_ranges([meter], timezone, Calendar())
    return {day for day_range in day_ranges if day_range.day_type == day_type for day in day_range.list_dates()}


def print_score(name: str, inferred: set[date], expected: set[date]) -> None:
    expected = {day for day in expected if day.weekday() < 5}
    true_positive_count = len(inferred & expected)
    f1_score = 2 * true_positive_count / (len(inferred) + len(expected))
    print(f"| {name} | {true_positive_count} of {len(expected)} | {len(inferred - expected)} | {f1_score:.2f} |")


def main(data_directory: Path) -> None:
    print("| Truth | Found | Wrong | F1 |\n|---|---|---|---|")
    timezone, directory = "America/Los_Angeles", data_directory / "unlabelled-calendar"
    (meter,) = read_meter_files([directory / "load.csv"], timezone, ReadOptions(unit_needed=False)).meters.values()
    periods = pd.read_csv(directory / "true-calendar.csv", index_col=0, parse_dates=True)
    expected = set(pd.DatetimeIndex(periods.index[periods.any(axis=1)]).date)
    print_score("School year: closed days", infer_dates(meter, timezone, "closed"), expected)

    timezone, directory = "America/New_York", data_directory / "high-school"
    meter = read_meter_files([directory / "power.csv"], timezone).meters["Main"]
    days = build_calendar(timezone, ics=directory.glob("*.ics"), closed=SNOW_DAYS).get_days(
        *get_date_span([meter], timezone)
    )
    for day_type in ("closed", "half"):
        expected = set(pd.DatetimeIndex(days.index[days["day_type"] == day_type]).date)
        print_score(f"High school: {day_type} days", infer_dates(meter, timezone, day_type), expected)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
