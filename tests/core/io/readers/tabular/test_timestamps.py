import numpy as np
import pandas as pd
import pytest

from core.io.read_options import AmbiguousInputError
from tests.support.meter_files import (
    TIMEZONE,
    get_finding_kinds,
    get_first_timestamp,
    get_only_meter,
    get_values,
    make_csv,
    read_content,
)

INTERVAL = pd.Timedelta("15min")
DST_START, DST_END = "2024-03-31", "2024-10-27"


def make_transition_readings(day):
    """Return 15-minute readings across the DST transition on `day`. The values are distinct and not monotonic."""
    starts = pd.date_range(day, periods=32, freq=INTERVAL, tz=TIMEZONE)
    return pd.Series(np.arange(32) * 7 % 32 + 1.0, starts)


def drop_timezone(times):
    return times.tz_localize(None)


def format_table(times, numbers, header="time"):
    return f"{header},Main (kWh)\n" + "".join(f"{t:%d.%m.%Y %H:%M},{v}\n" for t, v in zip(times, numbers, strict=True))


def assert_readings_equal(result, expected):
    readings = get_only_meter(result).readings
    assert readings.tolist() == expected.tolist()
    assert (readings.index == expected.index).all()


CONVENTIONS = {
    "start": drop_timezone,
    "end, with the offset of the start": lambda starts: drop_timezone(starts) + INTERVAL,
    "end, with the offset of the end": lambda starts: drop_timezone(starts + INTERVAL),
}


@pytest.mark.parametrize("day", [DST_START, DST_END])
@pytest.mark.parametrize("convention", CONVENTIONS)
@pytest.mark.parametrize("order", ["oldest first", "newest first", "interleaved"])
def test_dst_transitions(day, convention, order):
    expected = make_transition_readings(day)
    times = CONVENTIONS[convention](expected.index)
    rows = {"oldest first": slice(None), "newest first": slice(None, None, -1)}.get(order)
    rows = rows or np.argsort(times.to_numpy(), kind="stable")
    assert_readings_equal(read_content(format_table(times[rows], expected.to_numpy()[rows])), expected)


def test_wrong_repeated_hour_is_resolved_by_row_order():
    expected = make_transition_readings(DST_END)
    times = pd.date_range(DST_END, periods=28, freq=INTERVAL)
    assert_readings_equal(read_content(format_table(times[:16].append(times[12:]), expected)), expected)


@pytest.mark.parametrize("padding", ["", 0])
@pytest.mark.parametrize("shift", [0, 1])
def test_padding_in_nonexistent_hour_is_dropped(padding, shift):
    expected = make_transition_readings(DST_START)
    times = pd.date_range(DST_START, periods=36, freq=INTERVAL) + shift * INTERVAL
    assert_readings_equal(read_content(format_table(times, [*expected[:8], *[padding] * 4, *expected[8:]])), expected)


def test_nonexistent_time_is_shifted_forward():
    text = (
        "time,kWh\n2024-03-31 00:00,5\n2024-03-31 01:00,3\n2024-03-31 02:00,4\n2024-03-31 04:00,1\n2024-03-31 05:00,2"
    )
    assert get_values(read_content(text)) == {"file": [5, 3, 4, 1, 2]}


def test_ambiguous_hour_given_once_leaves_a_gap():
    assert get_values(read_content(make_csv([5, 3, 4, 1, 2], start=DST_END))) == {"Main": [5, 3, 4, None, 1, 2]}


@pytest.mark.parametrize(("day", "count"), [("31/03/2024", 46), ("27/10/2024", 50)])
def test_numbered_periods_on_dst_days(day, count):
    numbers = [n * 7 % 50 + 1 for n in range(count)]
    wide = "Date," + ",".join(f"kWh_{n + 1}" for n in range(50)) + f"\n{day}," + ",".join(map(str, numbers))
    long = "Date,Settlement period,kWh\n" + "".join(f"{day},{n},{v}\n" for n, v in enumerate(numbers, 1))
    for text in (wide, long):
        assert get_values(read_content(text, "Europe/London")) == {"file": numbers}


def test_24_hour_dst_day_suggests_clock_option():
    text = "Date," + ",".join(f"kWh_{n + 1}" for n in range(48)) + "\n27/10/2024" + ",1,2" * 24
    assert any('clock option to "utc"' in finding.text for finding in read_content(text, "Europe/London").findings)
    assert get_values(read_content(text, "Europe/London", clock="utc")) == {"file": [1, 2] * 24}


@pytest.mark.parametrize(("clock", "start"), [("local", "00:00"), ("standard", "01:00"), ("utc", "02:00")])
def test_clock_option(clock, start):
    result = read_content(make_csv([5, 3], start="2024-07-01"), clock=clock)
    assert get_first_timestamp(get_only_meter(result)) == f"2024-07-01T{start}:00+02:00"


def test_end_alignment_is_inferred_from_first_timestamp_except_in_native_layout():
    offset_start = make_csv([5, 3, 4], start="2024-01-15 01:00")
    assert get_first_timestamp(get_only_meter(read_content(offset_start))) == "2024-01-15T00:00:00+01:00"
    assert get_finding_kinds(read_content(offset_start)) == {"end stamps"}
    assert (
        get_first_timestamp(get_only_meter(read_content(offset_start, stamps="start"))) == "2024-01-15T01:00:00+01:00"
    )
    native = make_csv(["A,5", "A,3"], "timestamp,meter,kwh", "2024-01-15 01:00")
    assert get_first_timestamp(get_only_meter(read_content(native))) == "2024-01-15T01:00:00+01:00"


def test_later_first_timestamp_of_one_meter_does_not_imply_end_alignment():
    text = make_csv(["A,5"] * 6, "time,site,kWh") + make_csv(["B,5"] * 5, "", "2024-01-15 01:00")
    assert get_first_timestamp(read_content(text).meters["B"]) == "2024-01-15T01:00:00+01:00"


@pytest.mark.parametrize("midnight", ["24:00", "00:00"])
def test_midnight_end_may_have_previous_date(midnight):
    lines = [f"15.01.2024;{time};{v}" for time, v in (("22:00", 5), ("23:00", 3), (midnight, 4))]
    assert get_values(read_content("\n".join(["Datum;bis;kWh", *lines, "16.01.2024;01:00;1"]))) == {
        "file": [5, 3, 4, 1]
    }


def test_date_order_is_inferred_from_column_or_raises_if_ambiguous():
    one_day = "time,kWh\n01/02/2024 00:00,5\n01/02/2024 01:00,3\n"
    with pytest.raises(AmbiguousInputError, match=r"row 2.*01/02/2024.*date_order") as raised:
        read_content(one_day)
    assert raised.value.parameter == "date_order"
    assert get_first_timestamp(get_only_meter(read_content(one_day, date_order="mdy"))).startswith("2024-01-02")
    assert get_first_timestamp(get_only_meter(read_content(one_day + "13/02/2024 00:00,1"))).startswith("2024-02-01")
    assert get_first_timestamp(get_only_meter(read_content(one_day + "01/03/2024 00:00,1"))).startswith("2024-01-02")


@pytest.mark.parametrize("steps", [("30min", "15min"), ("15min", "30min")])
def test_interval_change_conserves_energy(steps):
    days = [pd.date_range(f"2024-01-{15 + n}", f"2024-01-{16 + n}", freq=step) for n, step in enumerate(steps)]
    for times in (days[0][:-1].append(days[1][:-1]), days[0][1:].append(days[1][1:])):
        result = read_content(format_table(times, [8] * len(times)).replace("kWh", "kW"))
        assert get_values(result) == {"Main": [4] * 96}
        assert "interval" in get_finding_kinds(result)


def test_gaps_are_not_an_interval_change():
    lines = make_csv([5, 3, 4] * 20).splitlines()
    del lines[10:18:2]
    assert get_only_meter(read_content("\n".join(lines))).readings.isna().sum() == 4


def test_one_minute_readings_are_summed_to_five_minutes():
    assert get_values(read_content(make_csv([2, 1] * 5, step="min"))) == {"Main": [8, 7]}


def test_daily_power_is_integrated_over_local_days():
    meter = get_only_meter(read_content(make_csv([1, 1, 1], "date,Main (kW)", "2024-03-30", "D")))
    assert meter.readings.tolist() == [24, 23, 24]
    assert set(meter.readings.index.tz_convert(TIMEZONE).hour) == {0}


def test_irregular_power_is_integrated_as_step_function():
    times = ["00:00:00", "00:02:30", "00:03:45", "00:11:15", "00:12:30", "00:15:00"]
    lines = [f"2024-01-15 {time},{kw}" for time, kw in zip(times, (12, 48, 24, 0, 48, 0), strict=True)]
    assert get_values(read_content("\n".join(["time,kW", *lines]))) == {"file": [2, 2, 2.5]}


def test_outlier_year_is_dropped_and_reported():
    result = read_content(make_csv([5, 3, 4] * 8).replace("2024-01-15 07", "2042-01-15 07"))
    assert len(get_only_meter(result).readings) == 24
    assert any("row 9" in finding.text for finding in result.findings)
