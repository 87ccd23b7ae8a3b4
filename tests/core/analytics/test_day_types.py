import numpy as np
import pandas as pd
import pytest

from core.analytics.day_types import infer_day_ranges, infer_site_day_ranges
from core.domain.calendar import Calendar
from core.domain.meter import Meter
from core.domain.site import Site
from core.errors import MeterwatchError
from core.io.calendars.build import build_calendar
from core.io.meter_files import read_meter_files
from core.io.read_options import ReadOptions

TIMEZONE = "Europe/Oslo"
CLOSED_DATES = ["2026-02-23", "2026-02-24", "2026-04-06"]
HALF_DATES = ["2026-03-11"]


def simulate_school(name="School", closed=CLOSED_DATES, noise=0.05, rise=60, weeks=14):
    times = pd.date_range("2026-01-05", periods=weeks * 168, freq="h", tz=TIMEZONE)
    dates = times.strftime("%Y-%m-%d")
    closing_hour = np.where(dates.isin(HALF_DATES), 12, np.where(times.day_of_week == 4, 14, 16))
    is_occupied = (times.day_of_week < 5) & ~dates.isin(closed) & (times.hour >= 7) & (times.hour < closing_hour)
    load = (20 + rise * is_occupied) * np.random.default_rng(0).normal(1, noise, len(times))
    return Meter(name, pd.Series(load, times.tz_convert("UTC")), pd.Timedelta(hours=1))


def infer_day_types(*meters, calendar=Calendar(), timezone=TIMEZONE):
    return {
        str(day): each.day_type for each in infer_day_ranges(meters, timezone, calendar) for day in each.list_dates()
    }


@pytest.mark.parametrize("noise", [0, 0.05])
def test_injected_days_are_inferred_but_short_fridays_are_not(noise):
    assert infer_day_types(simulate_school(noise=noise)) == dict.fromkeys(CLOSED_DATES, "closed") | dict.fromkeys(
        HALF_DATES, "half"
    )


def simulate_occupancy(occupancy_by_dates, weeks=14):
    meter = simulate_school(closed=[], noise=0, weeks=weeks)
    local_dates = meter.readings.index.tz_convert(TIMEZONE).strftime("%Y-%m-%d")
    for (first, last), occupancy in occupancy_by_dates.items():
        is_selected = (local_dates >= first) & (local_dates <= last)
        meter.readings[is_selected] = 20 + (meter.readings[is_selected] - 20) * occupancy
    return meter


def infer_closed_dates(meter):
    return {day for day, day_type in infer_day_types(meter).items() if day_type == "closed"}


def test_break_includes_partly_occupied_days_but_not_fully_occupied_ones():
    occupancy_by_dates = {
        ("2026-01-21", "2026-01-22"): 0.6,
        ("2026-02-09", "2026-02-13"): 0,
        ("2026-02-16", "2026-02-27"): 0.6,
        ("2026-02-18", "2026-02-18"): 1.3,
        ("2026-02-24", "2026-02-24"): 1 / 0.6,
    }
    expected = set(pd.bdate_range("2026-02-09", "2026-02-27").strftime("%Y-%m-%d")) - {"2026-02-24"}
    assert infer_closed_dates(simulate_occupancy(occupancy_by_dates)) == expected


def test_lasting_reduction_is_not_a_break():
    meter = simulate_occupancy({("2027-06-01", "2028-12-31"): 0.45, ("2027-10-04", "2027-10-04"): 0}, weeks=104)
    assert infer_closed_dates(meter) == {"2027-10-04"}


def test_closed_days_are_inferred_from_daily_readings():
    days = simulate_school().readings.tz_convert(TIMEZONE).resample("D").sum().tz_convert("UTC")[:-1]
    assert infer_day_types(Meter("School", days, pd.Timedelta(days=1))) == dict.fromkeys(CLOSED_DATES, "closed")


@pytest.mark.parametrize("value", [np.nan, 0, 21.5])
def test_missing_or_stuck_readings_are_not_closures(value):
    meter = simulate_school()
    meter.readings["2026-03-16 23:00":"2026-03-18 22:00"] = value
    assert set(infer_day_types(meter)) == {*CLOSED_DATES, *HALF_DATES}


def test_median_of_meters_decides_and_known_days_are_skipped():
    meters = simulate_school("A"), simulate_school("B"), simulate_school("C", closed=["2026-03-03"])
    assert set(infer_day_types(*meters, calendar=build_calendar(TIMEZONE, "NO", closed=CLOSED_DATES[:1]))) == {
        CLOSED_DATES[1],
        *HALF_DATES,
    }


@pytest.mark.parametrize("meter", [simulate_school(rise=0), simulate_school(weeks=1)])
def test_uninformative_readings_raise(meter):
    with pytest.raises(MeterwatchError, match="cannot be inferred"):
        infer_day_types(meter)


def test_only_meters_that_share_the_calendar_are_used():
    meters = {"A": simulate_school("A"), "B": simulate_school("B"), "C": simulate_school("C", closed=["2026-03-03"])}
    site = Site("Town", TIMEZONE, meters).with_meter_config("C", calendar=Calendar())
    for meter, expected_date, expected_count in (("A", CLOSED_DATES[0], 2), ("C", "2026-03-03", 1)):
        ranges, meter_count = infer_site_day_ranges(site, meter)
        assert (str(ranges[0].first), meter_count) == (expected_date, expected_count)


def test_real_school_year_f1_score(shared_data):
    directory, timezone = shared_data / "unlabelled-calendar", "America/Los_Angeles"
    meters = read_meter_files([directory / "load.csv"], timezone, ReadOptions(unit_needed=False)).meters
    inferred = {
        day for day, day_type in infer_day_types(*meters.values(), timezone=timezone).items() if day_type == "closed"
    }
    truth = pd.read_csv(directory / "true-calendar.csv", index_col=0).any(axis=1)
    closed = set(truth.index[truth & (pd.to_datetime(truth.index).day_of_week < 5)])
    assert 2 * len(inferred & closed) / (len(inferred) + len(closed)) >= 0.85
