from datetime import date

import numpy as np
import pandas as pd
import pytest

from core.domain.calendar import Calendar
from core.domain.settings import Settings
from core.features.occupancy import compute_activity, estimate_occupancy, match_previous_year
from tests.support.buildings import modify_readings, simulate_building
from tests.support.histories import make_history

SETTINGS = Settings(learn_until=date(2023, 12, 31))
SCHOOL = simulate_building(first="2023-01-01", until="2024-04-30")


def estimate_with_closures(*closures, **site_fields):
    meter = SCHOOL
    for start, end in closures:
        meter = modify_readings(meter, start, end, -40, hours=range(7, 16), weekdays=range(5))
    history = make_history(meter, SETTINGS, **site_fields)
    return pd.DataFrame(estimate_occupancy(history, SETTINGS)._asdict(), history.grid.dates).round()


def test_activity_is_the_daytime_rise_relative_to_a_typical_workday():
    is_workday = np.arange(70) % 7 < 5
    expected = 1.0 * is_workday
    expected[[8, 9]] = 0, 0.4
    load = 20 + np.outer(5 + 40 * expected, (np.arange(24) >= 8) & (np.arange(24) < 15))
    arguments = is_workday, np.zeros(70), np.ones(70, bool)
    assert compute_activity(load, *arguments) == pytest.approx(expected, abs=1e-5)
    assert np.isnan(compute_activity(np.random.default_rng(0).normal(20, 1, (70, 24)), *arguments)).all()


@pytest.mark.parametrize(
    ("day", "expected"),
    [("2025-02-12", "2024-02-14"), ("2025-04-15", "2024-03-26"), ("2025-03-25", "2024-02-27")],
    ids=["ordinary day", "before Easter", "before last year's Easter"],
)
def test_the_previous_year_is_aligned_by_weekday_and_by_holiday(day, expected):
    days = Calendar("NO").get_days(date(2024, 1, 1), date(2025, 6, 30))
    assert days.index[match_previous_year(days)[days.index.get_loc(day)]] == pd.Timestamp(expected)


def test_last_years_break_is_expected_until_two_open_days_are_visible():
    occupancy = estimate_with_closures(("2023-02-20", "2023-02-25"))
    assert occupancy.loc["2023-02-20":"2023-02-24", "actual"].tolist() == [0] * 5
    assert occupancy.loc[["2024-02-19", "2024-02-20", "2024-02-22"], "expected"].tolist() == [0, 0, 1]
    assert occupancy.loc["2024-02-19", "upper"] == 1


def test_a_closure_is_plausible_only_near_last_years_break():
    lower = estimate_with_closures(("2023-02-20", "2023-02-25"))["lower"]
    assert lower[["2024-01-31", "2024-02-14", "2024-02-28", "2024-03-13"]].tolist() == [1, 0, 0, 1]


def test_a_new_closure_is_expected_once_it_is_visible():
    expected = estimate_with_closures(("2024-03-04", "2024-03-23"))["expected"]
    assert expected["2024-03-04":"2024-03-05"].tolist() == [1, 1]
    assert expected[["2024-03-07", "2024-03-18"]].tolist() == [0, 0]


def test_a_day_that_the_calendar_covers_is_not_inferred():
    calendar = Calendar(covered=((date(2023, 1, 1), date(2023, 3, 1)),))
    assert estimate_with_closures(("2023-02-20", "2023-02-25"), calendar=calendar).loc["2023-02-21", "actual"] == 1
