"""Mutation fuzzing: any input gives a result or a MeterwatchError, and no warning.

For a longer run, with other inputs:

    FUZZ_RUNS=5000 FUZZ_SEED=1 .venv/bin/pytest tests/core/io/test_fuzz.py
"""

import gzip
import io
import os
import random
import re
import traceback
import zipfile

import numpy as np
import pandas as pd
import pytest

from core.errors import MeterwatchError
from core.io.calendars.school import read_calendar_file
from core.io.files import Upload
from core.io.meter_csv import BILL_TEMPLATE_CSV
from core.io.weather.files import read_weather_file
from tests.core.io.bills import test_bill_tables
from tests.core.io.readers.tabular import test_rows
from tests.core.io.readers.test_green_button import EQUIVALENT_STREAMS
from tests.support.archives import build_workbook, build_zip
from tests.support.ics import make_event, make_ics
from tests.support.layouts import LAYOUTS
from tests.support.meter_files import make_csv, read_content
from tests.support.standard_formats import GREEN_BUTTON, NEM12, make_feed

RUN_COUNT, SEED = int(os.environ.get("FUZZ_RUNS", "120")), os.environ.get("FUZZ_SEED", "0")
TIMEZONES = ("Europe/Berlin", "Europe/Berlin", "America/Havana", "Australia/Lord_Howe", "Asia/Kathmandu", "UTC")
NUMBERS = ("0", "1", "-1", "12", "24", "25", "60", "1899", "9999", "0.5", "86400", "1e9", "1e308", "nan", "9" * 25, "")
FRAGMENTS = (*',;\t\n\r"-.:=/<> \0٣é²', "1e999", "24:00", "kW", "Total", "Z", "+14:00", "2024-03-31 02:00", "\n\n")
OPTIONS = {
    "unit": ("kWh", "kW"),
    "stamps": ("start", "end"),
    "clock": ("utc", "standard", "local"),
    "date_order": ("dmy", "mdy"),
    "values": ("interval", "register"),
    "interval_minutes": (7, 15, 60, 1440),
}
CSV = make_csv([5, 3, 4, 1, 2])
ROW_LAYOUTS = [*test_rows.PERIOD_LAYOUTS.values(), *test_rows.ELAPSED_LAYOUTS.values()]
TABLES = [
    *(text for _, text in LAYOUTS.values()),
    *(test_rows.format_rows(*layout, test_rows.make_readings(test_rows.DST_END, 1)) for layout in ROW_LAYOUTS * 2),
    make_csv([9000, 9005, 0, 9011, 2, 7], "time,Total (kWh)", "2024-10-27"),
    make_csv([5, 3, 4] * 4, step="10min") + make_csv([1, 2] * 4, "", "2024-01-15 02:00", "min"),
    make_csv([5, 3, 4, 1], "date,Gas (m3)", "2024-03-29", "D"),
    "Date," + ",".join(f"kWh_{n + 1}" for n in range(24)) + "\n31/03/2024" + ",1,2" * 12,
    "Date,Units," + ",".join(f"[{n + 1:02}:00]" for n in range(24)) + "\nMar 31 2024 12:00AM,kWh" + ",1,2" * 12,
    "Datum;von;bis;kWh\n45306;0,25;0,5;5\n45306;0,5;0,75;3\n45306;0,75;1;4",
    "Date,Period,kWh\n2024-01-15,5,3\n2024-01-15,6,2",
]
BILLS = [
    *(test_bill_tables.format_bills(*layout) for layout in test_bill_tables.DATED_LAYOUTS.values()),
    *(
        test_bill_tables.format_bills(*each, test_bill_tables.MONTHS)
        for each in test_bill_tables.MONTH_LAYOUTS.values()
    ),
    BILL_TEMPLATE_CSV,
    "kWh,2023,2024\nJan,4,7\nFeb,,4\nMar,5,",
    "Year,Unit,Jan,Feb,Mar\n2023,kWh,,5,6\n2024,kWh,7,4,",
    "Date,Meter reading (m3),HDD\n2024-01-03,100,300\n2024-02-02,150,280\n2024-03-04,190,200",
    "Bill date,Gas (therms),Gas $,kWh,Cost,Temp\n1/15/24,5,$3,7,$2,40\n2/15/24,-5,($3),8,$2,42\n3/15/24,6,$4,,,50",
    "meter,timestamp,value,unit,end,cost,estimated\nA,2024-01-01T00:00:00+01:00,5,kWh,2024-02-01T00:00:00+01:00,2,true",
    "Property Name,Meter Name,Start Date,End Date,Delivery Date,Usage/Quantity,Usage Units\n"
    "A,B,2024-01-01,2024-02-01,Not Available,5,therms\nA,C,Not Available,Not Available,2024-01-09,5,Gallons (US)",
]
ARCHIVES = [
    build_workbook(A=[["Zeit", "kWh"], [45306.25, 5], [45306.5, 3]], B=[line.split(",") for line in CSV.splitlines()]),
    build_zip({"a.csv": CSV, "b/nem.csv": NEM12, "c.zip": build_zip({"d.xml": GREEN_BUTTON})}),
    gzip.compress(CSV.encode(), mtime=0),
    pd.read_csv(io.StringIO(CSV), parse_dates=["time"]).to_parquet(),
]
CALENDARS = [
    make_ics(make_event("Term", "2024-01-08", "2024-03-28"), make_event("Term", "2024-04-15", "2024-07-19")),
    make_ics(
        make_event("No school", "2024-01-15", None, "UID:1", "SEQUENCE:1", "RRULE:FREQ=WEEKLY;COUNT=9;BYDAY=MO"),
        make_event("No school", "2024-01-22", None, "UID:1", "RECURRENCE-ID;VALUE=DATE:20240122", "STATUS:CANCELLED"),
        ["SUMMARY:Early dismissal", "DTSTART;TZID=Europe/Berlin:20240301T120000", "DURATION:PT4H"],
        make_event("Last day of school", "2024-06-14"),
        make_event("First day of school", "2024-08-26", None, "EXDATE;VALUE=DATE:20240827"),
    ),
]
WEATHER = [
    make_csv(["-2.5,80", "0.5,75", "3.0,70"], "time,Temperature (°C),Humidity (%)"),
    make_csv([30, 41, 59], "date,tavg", step="D"),
    make_csv(["FM-15,41s", "SOD,", "FM-15,43"], "DATE,REPORT_TYPE,HourlyDryBulbTemperature", "2024-01-15 00:52"),
    "latitude,longitude,utc_offset_seconds\n52.5,13.4,3600\n\n" + make_csv([1.5, 2.5], "time,temperature_2m (°C)"),
    "STATION|Year|Month|Day|Hour|Minute|temperature|temperature_Quality_Code\nX1|2024|1|15|0|51|-9.9|1\n"
    "X1|2024|1|15|1|51|-8.3|3\nX1|2024|1|15|2|51|-7.2|5\n",
]


def mutate_bytes(rng, content, donor):
    start = rng.randrange(len(content) + 1)
    numbers, lines = list(re.finditer(rb"\d+", content)), content.splitlines(keepends=True)
    kind = rng.choice(["number"] * 4 + ["fragment"] * 2 + ["line", "splice", "byte", "truncate"])
    if kind == "number" and numbers:
        match, number = rng.choice(numbers), rng.choice([rng.choice(NUMBERS), f"{rng.randrange(32):02}"]).encode()
        if rng.random() < 0.2:
            return content.replace(match[0], number)
        return content[: match.start()] + number + content[match.end() :]
    if kind == "line" and lines:
        lines.insert(rng.randrange(len(lines)), lines.pop(rng.randrange(len(lines))) * rng.choice([0, 0, 1, 2]))
        return b"".join(lines)
    if kind == "truncate":
        return content[:start]
    insertions = {"splice": donor[rng.randrange(len(donor)) :][: rng.randrange(80)], "byte": rng.randbytes(1)}
    insertion = insertions.get(kind, rng.choice(FRAGMENTS).encode())
    return content[:start] + insertion + content[start + rng.choice([0, 1, 1, 2, 20]) :]


def mutate_file(rng, corpus):
    content, donor = (each.encode() if isinstance(each, str) else each for each in rng.choices(corpus, k=2))
    if content.startswith(b"PK") and rng.random() < 0.6:  # a checksum would reject most changes to a member
        archive = zipfile.ZipFile(io.BytesIO(content))
        members = {name: archive.read(name) for name in archive.namelist()}
        name = rng.choice(list(members))
        return build_zip(members | {name: mutate_bytes(rng, members[name], donor)})
    for _ in range(rng.choice([1, 1, 2, 4])):
        content = mutate_bytes(rng, content, donor)
    return content


def read_meters(rng, content):
    options = {name: rng.choice(choices) for name, choices in OPTIONS.items() if rng.random() < 0.15}
    for meter in read_content(content, rng.choice(TIMEZONES), **options).meters.values():
        assert meter.readings.notna().any()
        assert not np.isinf(meter.readings).any()


def read_calendar(rng, content):
    read_calendar_file(Upload("a.ics", content), rng.choice(TIMEZONES))


def read_weather(rng, content):
    read_weather_file(Upload("a.csv", content), rng.choice(TIMEZONES), rng.choice([None, None, "C", "F"]))


TARGETS = {
    "tables": (read_meters, TABLES),
    "green_button": (read_meters, [GREEN_BUTTON, *(make_feed(*streams) for streams in EQUIVALENT_STREAMS.values())]),
    "bills": (read_meters, BILLS),
    "nem12": (read_meters, [NEM12]),
    "archives": (read_meters, ARCHIVES),
    "calendars": (read_calendar, [file.content for file in CALENDARS]),
    "weather": (read_weather, WEATHER),
}


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("target", TARGETS)
def test_mutated_file_gives_a_result_or_a_meterwatch_error(target, tmp_path):
    read, corpus = TARGETS[target]
    refusal_count, failures = 0, {}
    for run in range(RUN_COUNT):
        rng = random.Random(f"{target} {SEED} {run}")
        content = mutate_file(rng, corpus)
        try:
            read(rng, content)
        except MeterwatchError:
            refusal_count += 1
        except BaseException as error:  # a panic in a Rust extension is not an Exception
            if isinstance(error, KeyboardInterrupt):
                raise
            (path := tmp_path / str(run)).write_bytes(content)
            frames = [
                frame for frame in traceback.extract_tb(error.__traceback__) if "site-packages" not in frame.filename
            ]
            failures.setdefault(f"{frames[-1].filename}:{frames[-1].lineno}", f"{error!r:.200} for {path}")
    assert not failures, "\n".join(f"{location}: {failure}" for location, failure in failures.items())
    assert 0.03 * RUN_COUNT < refusal_count < 0.97 * RUN_COUNT
