from datetime import date

import numpy as np
import pytest

from core.domain.site import Feedback
from core.features.screening import screen_faults
from tests.support.buildings import modify_readings, parse_local_time, simulate_building
from tests.support.histories import make_history

SCHOOL = simulate_building()


def find_screened_cells(meter, residuals=None, **feedback):
    """Return (day, hour) pairs. Day 0 is 1 January, a Monday, and day 147 is the first evaluated one."""
    history = make_history(meter, feedback={"School": Feedback(**feedback)})
    mask = screen_faults(history, 1.0 * (history.weekday < 5), history.day_count, residuals)
    return {*map(tuple, np.argwhere(mask).tolist())}


def list_cells(days, hours=range(24)):
    return {(day, hour) for day in days for hour in hours}


def test_an_outlier_screens_its_quarter_of_the_day_unless_it_follows_a_new_normal():
    meter = modify_readings(SCHOOL, "2024-01-10 01:00", "2024-01-10 04:00", 30)
    assert find_screened_cells(meter) == list_cells([9], range(6))
    assert find_screened_cells(meter, new_normal_dates=(date(2024, 1, 10),)) == set()


def test_nothing_is_screened_if_over_a_fifth_of_the_cells_would_be():
    assert find_screened_cells(modify_readings(SCHOOL, "2024-02-01", "2024-04-01", lambda _: 25)) == set()


def test_a_confirmed_fault_is_screened_however_small():
    fault = parse_local_time("2024-01-10 01:00"), parse_local_time("2024-01-10 03:00")
    assert find_screened_cells(SCHOOL, faults=(fault,)) == list_cells([9], [1, 2])


@pytest.mark.parametrize(("end", "expected_days"), [("2024-01-13", []), ("2024-01-14", range(8, 13))])
def test_a_constant_reading_is_screened_after_four_days(end, expected_days):
    flat = modify_readings(SCHOOL, "2024", "2025", lambda old: np.random.default_rng(0).normal(20, 1, len(old)))
    assert find_screened_cells(modify_readings(flat, "2024-01-09", end, lambda _: 20)) == list_cells(expected_days)


@pytest.mark.parametrize(("first_day", "step", "is_screened"), [(154, 5, True), (189, -5, False), (98, 5, False)])
def test_an_upward_step_in_evaluated_residuals_is_screened_until_it_reverts(first_day, step, is_screened):
    residuals = np.zeros((203, 24), np.float32)
    residuals[first_day : first_day + 14, :6] = step
    expected = list_cells(range(first_day, first_day + 14), range(6)) if is_screened else set()
    assert find_screened_cells(SCHOOL, residuals) == expected
