import pandas as pd
import pytest

from core.errors import MeterwatchError
from core.io.feed.update import MeterUpdate
from tests.support.meter_files import TIMEZONE, make_csv, read_content

VALID_CSV = make_csv([5, 3, 4] * 16)
NEXT_YEAR = str(pd.Timestamp.now().year + 2)


def read_register(last_values):
    values = [70000 + 120 * day + day % 7 for day in range(60)] + last_values
    days = pd.date_range("2024-01-01", periods=len(values))
    rows = "".join(f"{day:%Y-%m-%d},{value}\n" for day, value in zip(days, values, strict=True))
    [meter] = read_content("date,Main (kWh)\n" + rows).meters.values()
    return meter


def test_file_dated_in_the_future_is_refused():
    with pytest.raises(MeterwatchError, match="begin in the future"):
        read_content(VALID_CSV.replace("2024", NEXT_YEAR))


def test_future_readings_are_left_out():
    result = read_content(VALID_CSV + VALID_CSV.replace("2024", NEXT_YEAR).partition("\n")[2])
    assert [len(meter.readings) for meter in result.meters.values()] == [48]
    assert any("left out 48 readings in the future" in finding.text for finding in result.findings)


@pytest.mark.parametrize(("value", "jump_count"), [(999999, 2), (0, 0), ("", 0)])
def test_stray_register_reading_marks_both_adjacent_intervals(value, jump_count):
    assert len(read_register([value, 77330]).register_jumps) == jump_count


@pytest.mark.parametrize(
    ("last_values", "expected"), [([999999], "implausible register reading"), (["", 77330], "rise of 247.00 kWh")]
)
def test_register_row_without_an_interval_reading_is_noted(last_values, expected):
    update = MeterUpdate("Main", TIMEZONE, stored=read_register([]))
    update.meter = read_register(last_values)
    update._compare_meters()
    assert expected in update.notes[0]
