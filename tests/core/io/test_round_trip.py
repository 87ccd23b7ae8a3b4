"""Known readings, written in random layouts, are read back."""

import csv
import io

import numpy as np
import pandas as pd
from hypothesis import given, settings
from hypothesis import strategies as st

from core.io.meter_csv import TEMPLATE_CSV, write_meter_csv
from tests.support.meter_files import get_values, read_content

SEEDED = settings(max_examples=80, derandomize=True, deadline=None, database=None)
CLOCK_CHANGES = {
    "Europe/Berlin": ["2024-03-30", "2024-10-26"],
    "America/New_York": ["2026-03-07", "2024-11-02"],
    "Australia/Adelaide": ["2024-04-06", "2024-10-05"],
    "Asia/Kolkata": ["2024-02-28", "2023-12-31"],
}
DATE_FORMATS = ["%Y-%m-%d", "%d.%m.%Y", "%d/%m/%y", "%m/%d/%Y", "%d-%b-%Y", "%Y/%m/%d", "%B %d, %Y"]
TIME_FORMATS = ["%H:%M", "%H:%M:%S", "%I:%M %p", "%H:%M:%S%z", "%H:%M %Z"]


@st.composite
def draw_meter_file(draw):
    """Return a file's content, its time timezone and the expected kWh."""

    def choose(*options):
        return draw(st.sampled_from(options))

    timezone = choose(*CLOCK_CHANGES)
    step = pd.Timedelta(minutes=choose(15, 30, 60))
    starts = pd.date_range(
        choose(*CLOCK_CHANGES[timezone]), periods=pd.Timedelta(hours=55) // step, freq=step, tz=timezone
    )
    rng = np.random.default_rng(draw(st.integers(0, 999)))
    expected = pd.DataFrame(rng.integers(1, 9999, (len(starts), 2)) / 4, starts, ["Gym", "Küche 2"])
    unit, factor = choose(("kWh", 1), ("Wh", 1000), ("kW", pd.Timedelta(hours=1) / step))
    kind = choose("starts", "ends", "register") if unit != "kW" else choose("starts", "ends")
    written = (expected * factor).set_axis(starts + step * int(kind != "starts"))
    if kind == "register":
        written = pd.concat([expected[:1] * 0, written]).cumsum() + 50_000
    date, clock, decimal_mark = choose(*DATE_FORMATS), choose(*TIME_FORMATS), choose(".", ",")
    formats = choose([f"{date} {clock}"], [date, clock])
    time_headers = ["Timestamp"] if len(formats) == 1 else ["Date", "Time"]
    lines = [
        [time.strftime(part) for part in formats] + [f"{value:.2f}".replace(".", decimal_mark) for value in row]
        for time, row in zip(written.index, written.to_numpy(), strict=True)
    ][:: choose(1, -1)]
    header = time_headers + [choose("{} ({})", "{} [{}]", "{}_{}").format(name, unit) for name in expected]
    if draw(st.booleans()):
        header = ["Meter ID", *time_headers, "Value", "Unit"]
        lines = [[name, *line[:-2], line[index - 2], unit] for line in lines for index, name in enumerate(expected)]
        lines = sorted(lines, key=lambda line: line[0]) if draw(st.booleans()) else lines
    lines.insert(draw(st.integers(1, len(lines))), choose([], [""] * len(header), header))
    title = choose([], [["Energy report, 2024"], []], [["Exported", "2025-01-01 10:00"], ["Rows", "12"]])
    text = io.StringIO()
    dialect = {"delimiter": choose(",", ";", "\t", "|"), "quoting": choose(csv.QUOTE_MINIMAL, csv.QUOTE_ALL)}
    csv.writer(text, **dialect).writerows(
        [*title, header, *lines, *choose([], [["Total", "5"]], [[], ["End of report"]])]
    )
    return text.getvalue().encode(choose("utf-8", "utf-8-sig", "cp1252", "utf-16")), timezone, expected


@SEEDED
@given(draw_meter_file())
def test_random_layouts_are_read_back(file):
    content, timezone, expected = file
    meters = read_content(content, timezone).meters
    assert list(meters) == list(expected)
    for name, meter in meters.items():
        assert (meter.readings.index == expected.index).all()
        np.testing.assert_allclose(meter.readings, expected[name])


@settings(SEEDED, max_examples=15)
@given(draw_meter_file(), st.floats(0.05, 1))
def test_written_csv_round_trips_and_truncation_preserves_earlier_readings(file, fraction):
    content, timezone, _ = file
    complete, output = read_content(content, timezone), io.BytesIO()
    write_meter_csv(complete.meters.values(), timezone, output)
    assert get_values(read_content(output.getvalue(), timezone)) == get_values(complete)
    lines = output.getvalue().splitlines()
    for name, numbers in get_values(read_content(b"\n".join(lines[: int(len(lines) * fraction)]), timezone)).items():
        assert numbers == get_values(complete)[name][: len(numbers)]


def test_template_has_no_findings():
    result = read_content(TEMPLATE_CSV)
    assert (list(result.meters), result.findings) == (["Main building", "Gym"], ())
