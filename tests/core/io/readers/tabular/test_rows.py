"""Layouts of rows: each is written from known readings, which must be recovered."""

import numpy as np
import pandas as pd
import pytest

from core.errors import MeterwatchError
from tests.support.archives import build_workbook
from tests.support.meter_files import TIMEZONE, get_finding_kinds, get_only_meter, read_content

DST_START, DST_END = "2024-03-31", "2024-10-27"


def make_readings(first_day="2024-01-15", day_count=2, step="1h"):
    """Return readings for whole local days."""
    end = pd.Timestamp(first_day) + pd.Timedelta(days=day_count)
    starts = pd.date_range(first_day, end, freq=step, tz=TIMEZONE, inclusive="left")
    return pd.Series(np.arange(len(starts)) * 7 % 11 + 1.0, starts)


def format_rows(header, template, readings, step="1h"):
    """Format `template` with s and e (start and end), v (value), and n (the row's number within its day)."""
    numbers = readings.groupby(readings.index.date).cumcount() + 1
    rows = zip(readings.index, readings, numbers, strict=True)
    return "\n".join([header, *(template.format(s=s, e=s + pd.Timedelta(step), v=int(v), n=n) for s, v, n in rows)])


def assert_recovered(result, expected):
    actual = get_only_meter(result).readings.dropna()
    assert actual.tolist() == pytest.approx(expected.tolist())
    assert (actual.index == expected.index).all()


PERIOD_LAYOUTS = {
    "two timestamps": ("From,To,kWh", "{s:%Y-%m-%d %H:%M},{e:%Y-%m-%d %H:%M},{v}"),
    "four columns": ("Datum von;Zeit von;Datum bis;Zeit bis;kWh", "{s:%d.%m.%Y;%H:%M};{e:%d.%m.%Y;%H:%M};{v}"),
    "one cell": ("Period,kWh", "{s:%d/%m/%Y %H:%M} - {e:%d/%m/%Y %H:%M},{v}"),
}


@pytest.mark.parametrize(("header", "template"), PERIOD_LAYOUTS.values(), ids=PERIOD_LAYOUTS)
@pytest.mark.parametrize(("first_day", "length"), [("2024-01-15", "91D"), ("2023-10-01", "31D"), ("2024-01-16", "1D")])
def test_summary_row_is_left_out(header, template, first_day, length):
    expected = make_readings()
    summary = format_rows("", template, pd.Series([900], pd.DatetimeIndex([first_day])), length)
    rows = format_rows("", template, expected)
    for text in (header + rows + summary, header + summary + rows):
        result = read_content(text)
        assert_recovered(result, expected)
        assert get_finding_kinds(result) == {"summary rows"}


@pytest.mark.parametrize(("step", "month_end"), [("1D", "2024-02-01"), ("0D", "2024-01-31")])
def test_monthly_total_among_dates_is_left_out(step, month_end):
    expected = make_readings("2024-01-01", 9, "D")
    text = format_rows("Start date,End date,kWh", "{s:%Y-%m-%d},{e:%Y-%m-%d},{v}", expected, step)
    assert_recovered(read_content(f"{text}\n2024-01-01,{month_end},900"), expected)


@pytest.mark.parametrize("total", ["15.01.2024;Summe;900", "01.01.2024 - 31.03.2024;;900"])
def test_total_with_a_date_is_left_out(total):
    lines = format_rows("Datum;Zeit;kWh", "{s:%d.%m.%Y;%H:%M};{v}", make_readings()).split("\n")
    assert_recovered(read_content("\n".join([*lines[:25], total, *lines[25:]])), make_readings())


def test_summary_row_in_unix_time_is_left_out():
    rows = [(int(start.timestamp()), 3600, value) for start, value in make_readings().items()]
    lines = [f"{start},{start + length},{value}" for start, length, value in [*rows, (rows[0][0], 30 * 86400, 900)]]
    assert_recovered(read_content("\n".join(["start,end,kWh", *lines])), make_readings())


def test_end_of_billing_period_is_not_the_end_of_a_row():
    expected = make_readings("2024-01-01", 9, "D")
    assert_recovered(
        read_content(format_rows("Date,Period end,kWh", "{s:%Y-%m-%d},2024-01-31,{v}", expected)), expected
    )


@pytest.mark.parametrize(("header", "template"), PERIOD_LAYOUTS.values(), ids=PERIOD_LAYOUTS)
@pytest.mark.parametrize("day", [DST_START, DST_END])
def test_row_across_a_clock_change_is_no_summary(header, template, day):
    expected = make_readings(day)
    assert_recovered(read_content(format_rows(header, template, expected)), expected)


@pytest.mark.parametrize("is_end", [False, True])
@pytest.mark.parametrize("gap_days", [0, 2])
@pytest.mark.parametrize(
    "parts",
    [
        [("10min", 24 * 6), ("1min", 1)],
        [("1min", 24), ("10min", 24)],
        [("1h", 24 * 30), ("5min", 1)],
        [("10min", 24), ("15min", 24)],
        [("15min", 24), ("1h", 48), ("15min", 24)],
        [("1D", 24 * 60), ("1h", 24)],
    ],
    ids=str,
)
def test_constant_power_is_recovered_across_a_change_of_interval(parts, gap_days, is_end):
    start, lines = pd.Timestamp("2024-01-01"), ["End" if is_end else "Start"]
    for step, hours in parts:
        end = start + pd.Timedelta(hours=hours)
        lines += map(str, pd.date_range(start, end, freq=step, inclusive="right" if is_end else "left"))
        start = end + pd.Timedelta(days=gap_days)
    meter = get_only_meter(read_content(lines[0] + ",kW\n" + ",6\n".join([*lines[1:], ""])))
    assert meter.readings.sum() == pytest.approx(6 * sum(hours for _, hours in parts))
    assert meter.readings.dropna().to_numpy() == pytest.approx(6 * meter.interval / pd.Timedelta("1h"))


ELAPSED_LAYOUTS = {
    "time column": ("fecha;hora;kWh", "{s:%Y/%m/%d};{n:02}:00;{v}"),
    "one column": ("time,kWh", "{s:%Y-%m-%d} {n:02}:00,{v}"),
    "numbers": ("Date,Hour,kWh", "{s:%Y-%m-%d},{n},{v}"),
}


@pytest.mark.parametrize(("header", "template"), ELAPSED_LAYOUTS.values(), ids=ELAPSED_LAYOUTS)
@pytest.mark.parametrize(
    ("first_day", "day_count"), [("2024-03-30", 3), ("2024-10-26", 3), (DST_START, 1), (DST_END, 1)]
)
def test_hours_count_to_23_or_25_at_a_clock_change(header, template, first_day, day_count):
    expected = make_readings(first_day, day_count)
    assert_recovered(read_content(format_rows(header, template, expected)), expected)


@pytest.mark.parametrize("first_day", ["2024-03-30", "2024-10-26"])
@pytest.mark.parametrize("is_end", [False, True])
def test_quarter_hours_count_elapsed_time(first_day, is_end):
    expected = make_readings(first_day, 3, "15min")
    minutes = (expected.index - expected.index.normalize()) // pd.Timedelta("1min") + 15 * is_end
    lines = [
        f"{s:%d.%m.%Y};{m // 60:02}:{m % 60:02};{v:.0f}" for (s, v), m in zip(expected.items(), minutes, strict=True)
    ]
    assert_recovered(read_content("\n".join(["Datum;Zeit;kWh", *lines])), expected)


def test_hour_25_is_refused_where_the_clock_does_not_change():
    text = format_rows(*ELAPSED_LAYOUTS["time column"], make_readings(DST_END))
    with pytest.raises(MeterwatchError, match='row 26: "25:00" is not'):
        read_content(text, "America/New_York")


def to_serial(timestamp):
    return (timestamp.tz_localize(None) - pd.Timestamp("1899-12-30")) / pd.Timedelta("1D")


SERIAL_LAYOUTS = {
    "Von;Bis": lambda start, end: [start, end],
    "Bis;Von": lambda start, end: [end, start],
    "Gültig von;Gültig bis": lambda start, end: [start, end],
    "Beginn": lambda start, end: [start],
    "Intervallende": lambda start, end: [end],
    "Zeitstempel": lambda start, end: [start],
    "Ablesung": lambda start, end: [start],
    "Datum;Uhrzeit": lambda start, end: [start // 1, start % 1],
    "Tag;Zeit": lambda start, end: [start // 1, start % 1],
    "Datum;von;bis": lambda start, end: [start // 1, start % 1, end % 1],
    "Datum von;Zeit von;Datum bis;Zeit bis": lambda start, end: [start // 1, start % 1, end // 1, end % 1],
}


@pytest.mark.parametrize("header", SERIAL_LAYOUTS)
@pytest.mark.parametrize("decimals", [3, 4, 10])
def test_serial_dates(header, decimals):
    expected = make_readings("2024-01-15", 2, "15min")
    rows = [
        [*np.round(SERIAL_LAYOUTS[header](to_serial(s), to_serial(s + pd.Timedelta("15min"))), decimals), value]
        for s, value in expected.items()
    ]
    rows = [[*header.split(";"), "Verbrauch (kWh)"], *rows]
    text = "\n".join(";".join(str(cell).replace(".", ",") for cell in row) for row in rows)
    for content in (text, build_workbook(A=[["Lastgang"], *rows])):
        assert_recovered(read_content(content), expected)


def test_invalid_serial_date_is_named():
    with pytest.raises(MeterwatchError, match=r'row 4: "999999" is not a date'):
        read_content("Von;kWh\n45306;5\n45307;3\n999999;4")


@pytest.mark.parametrize("day_count", [1, 2])
@pytest.mark.parametrize(
    "date_format", ["%Y-%m-%d", "%b %d %Y 12:00AM", "%m/%d/%Y 12:00:00 AM", "%d/%m/%Y 00:00", "%Y-%m-%d 23:59:59", None]
)
def test_day_rows_headed_by_end_times(date_format, day_count):
    expected = make_readings("2024-01-15", day_count, "30min")
    lines = ["ID,Date,Location,Units,Total Units," + ",".join(f"[{n // 2:02}:{n % 2 * 30:02}]" for n in range(1, 49))]
    for day, values in expected.groupby(expected.index.normalize()):
        date = day.strftime(date_format) if date_format else f"{day.tz_convert('UTC'):%Y-%m-%dT%H:%M:%SZ}"
        lines.append(f"{day.day:032x},{date},Gym,kWh,{values.sum()}," + ",".join(map(str, values)))
    result = read_content("\n".join(lines))
    assert_recovered(result, expected)
    assert list(result.meters) == ["Gym"]


@pytest.mark.parametrize("first_day", ["2024-03-30", "2024-10-26"])
def test_day_rows_with_a_column_for_hour_25(first_day):
    expected = make_readings(first_day, 3)
    lines = [f"{day}," + ",".join(map(str, values)) for day, values in expected.groupby(expected.index.date)]
    header = "Date," + ",".join(f"{hour:02}:00" for hour in range(1, 26))
    assert_recovered(read_content("\n".join([header, *lines]), unit="kWh"), expected)


PIECE_LAYOUTS = {
    "starts": ("time,kWh", "{s:%Y-%m-%d %H:%M},{v}", "start"),
    "ends": ("Datum;Zeit;kWh", "{e:%d.%m.%Y;%H:%M};{v}", "end"),
    "no header": ("", "{s:%Y-%m-%d %H:%M},{v}", "start"),
    "long": ("meter,timestamp,value", "Gym,{s:%Y-%m-%dT%H:%M%z},{v}", "start"),
    "both ends": (*PERIOD_LAYOUTS["four columns"], None),
    "periods": ("Date,Settlement period,kWh", "{s:%Y-%m-%d},{n},{v}", "end"),
    "hours": ("Date,Hour,kWh", "{s:%Y-%m-%d},{n},{v}", "end"),
}


@pytest.mark.parametrize("layout", PIECE_LAYOUTS)
@pytest.mark.parametrize(
    "rows", [[0], [5], [23], [4, 5], [4, 6], [4, 6, 8], [1, 2, 4, 6, 8], range(24), range(22, 26)], ids=str
)
def test_piece_is_read_with_the_stored_interval_and_alignment(layout, rows):
    header, template, stamps = PIECE_LAYOUTS[layout]
    minutes = 60 if layout == "hours" else 15
    readings = make_readings(step=f"{minutes}min")
    lines = format_rows(header, template, readings, f"{minutes}min").split("\n")
    text = "\n".join([header, *(lines[row + 1] for row in rows)])
    assert_recovered(read_content(text, unit="kWh", stamps=stamps, interval_minutes=minutes), readings.iloc[list(rows)])


def test_periods_for_part_of_a_day_need_the_interval():
    with pytest.raises(MeterwatchError, match="numbered periods for part of one day"):
        read_content("Date,Period,kWh\n2024-01-15,5,3\n2024-01-15,6,2")


def test_piece_that_begins_in_the_repeated_hour_and_continues_past_it():
    expected = make_readings(DST_END, step="15min")[14:20]
    assert_recovered(read_content(format_rows("Start,kWh", "{s:%Y-%m-%d %H:%M},{v}", expected)), expected)
