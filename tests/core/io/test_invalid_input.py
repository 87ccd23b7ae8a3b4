import gzip
from pathlib import Path

import pytest

from core.errors import MeterwatchError
from core.io import files
from core.io.meter_files import read_meter_files
from core.io.read_options import ReadOptions
from tests.support.archives import build_workbook, build_zip
from tests.support.meter_files import TIMEZONE, make_csv, read_content
from tests.support.standard_formats import GREEN_BUTTON, NEM12

VALID_CSV = make_csv([5, 3, 4, 1, 2])
INVALID_FILES = {
    "empty": ("", "holds no readings"),
    "header only": ("time,kWh\n", "holds no readings"),
    "one row": (make_csv([5]), "row 2: one reading"),
    "no dates": ("room,kWh\nHall,5\nGym,3\n", "no column holds dates"),
    "no meter": (make_csv([5, 3], "time,Outside (°C)"), r"no meter.*Outside"),
    "bad number": (make_csv([5, "3x", 4]), r'row 3: "3x" under "Main \(kWh\)" is not a number'),
    "bad date": (VALID_CSV.replace("2024-01-15 02", "2024-13-15 02"), r"row 4: .2024-13-15 02:00:00. is not a date"),
    "bad clock": (VALID_CSV.replace(" 02:00", " 25:00"), "row 4: .* is not a date"),
    "word for a date": (VALID_CSV.replace("2024-01-15 02:00:00", "noon"), 'row 4: "noon" is not a date'),
    "word for the first date": (VALID_CSV.replace("2024-01-15 00:00:00", "noon"), 'row 2: "noon" is not a date'),
    "word for the last date": (VALID_CSV.replace("2024-01-15 04:00:00", "noon"), 'row 6: "noon" is not a date'),
    "no date": (VALID_CSV.replace("2024-01-15 02:00:00", ""), "row 4: the date is missing"),
    "no meter's name": (make_csv(["A,5", ",3", "B,4", "A,1"], "timestamp,meter,kwh"), "row 3: the meter"),
    "bare decimal comma": (make_csv([5, "3,5", 4]), "row 3: there are more cells"),
    "open quote": (make_csv([5, '"3', 4, 1]), "row 3: a quotation mark"),
    "conflicting duplicates": (make_csv(range(9, 0, -1)) + make_csv([20] * 9, ""), "no column tells them apart"),
    "weekly": (make_csv([5, 3, 4, 1], step="7D"), "7 days apart"),
    "centuries": (VALID_CSV.replace("2024-01-15 02", "2204-01-15 02"), "row 4: 2204-01-15 .* 30 years"),
    "year 24": (VALID_CSV.replace("2024-01-15 02", "1024-01-15 02"), "row 4"),
    "many meters": (make_csv([f"m{n},1" for n in range(2001)], "timestamp,meter,kwh"), "2,000 meters"),
    "many columns": (make_csv([",1" * 2000] * 2, "time" + ",m (kW)" * 2001).replace(",,", ",1,"), "2,000 meters"),
    "deep XML": ("<feed>" + "<a>" * 99, "nests deeper"),
    "XML entities": (
        '<?xml version="1.0"?><!DOCTYPE feed [<!ENTITY a "b">]><feed>&a;</feed>',
        "not valid Green Button",
    ),
    "truncated XML": (GREEN_BUTTON[:900], "not valid Green Button"),
    "truncated NEM12": (NEM12[:150], "row 3: this 300 record"),
    "truncated gzip": (gzip.compress(VALID_CSV.encode())[:40], "damaged"),
    "truncated zip": (build_zip({"a.csv": VALID_CSV})[:60], "damaged"),
    "PDF": (b"%PDF-1.7", "PDF"),
}


@pytest.mark.parametrize(("content", "message"), INVALID_FILES.values(), ids=INVALID_FILES)
def test_error_names_the_file_and_the_cause(content, message):
    with pytest.raises(MeterwatchError, match=rf"^file\.csv.*{message}"):
        read_content(content)


def test_invalid_timezone_and_path_are_named():
    with pytest.raises(MeterwatchError, match=r"timezone must be .* not 'Berlin'"):
        read_content(VALID_CSV, "Berlin")
    with pytest.raises(MeterwatchError, match=r"nowhere\.csv"):
        read_meter_files([Path("nowhere.csv")], TIMEZONE)


@pytest.mark.parametrize(
    ("name", "value", "message"),
    [
        ("unit", "horses", "must be one of kWh, .* not 'horses'"),
        ("unit", 5, "must be one of kWh, .* not 5"),
        ("stamps", "End", "must be one of start, end, not 'End'"),
        ("clock", "UTC+1", "must be one of local, utc, standard"),
        ("date_order", "dym", "must be one of dmy, mdy, ymd"),
        ("decimal", ",", "must be one of point, comma"),
        ("values", "cumulative", "must be one of interval, register"),
        ("interval_minutes", 0, "must be an integer from 1 to 1440, not 0"),
        ("interval_minutes", "15", "must be an integer"),
        ("unit_needed", "no", "must be of type bool"),
        ("spread_gaps", None, "must be of type bool"),
        ("corrections", [], "must be of type dict"),
        ("corrections", {"A": "Gym"}, "must be of type dict"),
        ("corrections", {"A": {"units": "kWh"}}, "key must be one of name, unit"),
        ("corrections", {"A": {"name": 5}}, "must be of type str"),
        ("corrections", {"A": {"unit": "horses"}}, "must be one of kWh"),
        ("corrections", {"A": {"commodity": "coal"}}, "must be one of electricity"),
        ("corrections", {"A": {"values": "sum"}}, "must be one of interval"),
        ("corrections", {"A": {"skip": "no"}}, "must be of type bool"),
    ],
)
def test_read_options_reject_invalid_values(name, value, message):
    with pytest.raises(MeterwatchError, match=f"^{name}.*{message}") as raised:
        ReadOptions(**{name: value})
    assert raised.value.parameter.startswith(name)


@pytest.mark.parametrize("compress", [gzip.compress, lambda content: build_zip({"a.csv": content})])
def test_size_limit_applies_after_decompression(monkeypatch, compress):
    monkeypatch.setattr(files, "MAX_FILE_BYTES", 10_000)
    with pytest.raises(MeterwatchError, match="limit of 1 GB"):
        read_content(compress(b"0" * 10_001))


def test_workbook_with_a_distant_cell_is_rejected():
    cells = [["time", "kWh"], ['x</t></is></c></row><row r="1000000"><c r="XFD1000000" t="inlineStr"><is><t>x']]
    with pytest.raises(MeterwatchError, match="limit"):
        read_content(build_workbook(Sheet=cells))
