import numpy as np
import pandas as pd
import pytest

from core.domain.settings import Windows
from core.domain.time import HOUR
from core.errors import MeterwatchError
from core.features.grid import Grid
from tests.support.buildings import TIMEZONE


def make_grid(first, last, interval=HOUR):
    index = pd.date_range(first, f"{last} 23:00", freq=interval, tz=TIMEZONE).tz_convert("UTC")
    return Grid.from_index(index, interval, TIMEZONE)


def test_a_skipped_hour_is_nan():
    matrix = make_grid("2024-03-31", "2024-03-31").to_matrix(np.arange(23))
    np.testing.assert_array_equal(matrix, [[0, 1, np.nan, *range(2, 23)]])


def test_a_repeated_hour_keeps_its_first_value():
    grid = make_grid("2024-10-27", "2024-10-27")
    assert grid.to_intervals(grid.to_matrix(np.arange(25))).tolist() == [0, 1, 2, 2, *range(4, 25)]


@pytest.mark.parametrize(("output_hours", "period"), [(1, "h"), (24, "D"), (168, "W-SUN")])
@pytest.mark.parametrize("gap_hours", [0, 5, 24])
def test_input_windows_end_one_gap_before_the_output_window(output_hours, period, gap_hours):
    grid, windows = make_grid("2024-01-03", "2024-01-25"), Windows(24, gap_hours, output_hours)
    local = pd.date_range("2024-01-03", "2024-01-25 23:00", freq="h")
    ends = [timestamp.to_period(period).start_time - gap_hours * HOUR for timestamp in local]
    expected = [(local < end).sum() for end in ends]
    assert grid.get_input_ends(windows).ravel().tolist() == expected
    assert grid.count_visible_days(windows).tolist() == [end // 24 for end in expected[::24]]


def test_an_interval_that_does_not_divide_a_day_is_refused():
    with pytest.raises(MeterwatchError, match="interval must be a divisor of one day"):
        make_grid("2024-01-01", "2024-01-09", 7 * HOUR)
