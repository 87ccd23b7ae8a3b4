import gzip

import pandas as pd
import pytest

from core.io.files import Upload
from core.io.readers.tabular.number_parsing import to_frame
from core.io.readers.tabular.table_detection import load_table
from core.io.readers.tabular.time_columns import parse_utc_times
from tests.support.archives import build_workbook, build_zip
from tests.support.layouts import LAYOUTS, format_rows
from tests.support.meter_files import (
    TIMEZONE,
    get_finding_kinds,
    get_first_timestamp,
    get_only_meter,
    get_values,
    read_content,
)

TIMESTAMP_FORMATS = [
    "2024-01-15T0{h}:00:00+01:00",
    "2024-01-15T0{h}:00+0100",
    "2024-01-15 0{h}:00:00.000 +01:00",
    "2024-01-15T0{h}:00:00+01:00[Europe/Berlin]",
    "2024/01/15 {h}:00",
    "15.01.2024 0{h}:00 Uhr",
    "15.1.2024 {h}.00",
    "15/01/24 0{h}:00:07",
    "1/15/2024 {h}:00",
    "15-Jan-24 0{h}:00:00 CET",
    "15JAN2024:0{h}:00:00",
    '"Monday, January 15th, 2024 at {h}:00"',
    '"Jan 15, 2024 0{h}:00"',
    "15. Januar 2024 0{h}:00",
    "lundi 15 janvier 2024 0{h}h00",
    "Mon 15 Jan 2024 0{h}:00:00 GMT+0100",
    "0{h}:00 15/01/2024",
    "202401150{h}00",
    "20240115T0{h}0000",
    "20240115 0{h}:00",
    "2024-01-15 0{h}",
    "2024-01-15 0{h}:00-0{e}:00 ",
    "2024-01-15 0{h}:00 to 2024-01-15 0{e}:00",
    "15.01.2024 0{h}:00 - 0{e}:00",
    "{u}",
    "{u}000",
]


def assert_reference_readings(result, name):
    assert get_values(result) == {name: [5, 3, 4]}
    assert get_first_timestamp(get_only_meter(result)) == "2024-01-15T00:00:00+01:00"


@pytest.mark.parametrize("timestamp_format", TIMESTAMP_FORMATS)
def test_timestamp_formats(timestamp_format):
    assert_reference_readings(read_content(format_rows("time,Main (kWh)", timestamp_format + ",{v}")), "Main")


@pytest.mark.parametrize(("name", "text"), LAYOUTS.values(), ids=LAYOUTS)
def test_layouts(name, text):
    assert_reference_readings(read_content(text), name)


def test_headerless_file_uses_unit_option_and_file_name():
    assert_reference_readings(read_content(format_rows("", "15.01.2024;0{h}:00;{v},0"), unit="kW"), "file")


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_encodings(encoding):
    assert_reference_readings(
        read_content(format_rows("Zeit;Küche (kWh)", "15.01.2024 0{h}:00;{v}").encode(encoding)), "Küche"
    )


def test_archives():
    text = LAYOUTS["unnamed"][1]
    assert_reference_readings(read_content(gzip.compress(text.encode()), name="gym.csv.gz"), "gym")
    members = {"data/gym.csv": text, "readme.txt": "Thank you.", "__MACOSX/._gym.csv": b"\0\5"}
    assert_reference_readings(read_content(build_zip(members), name="export.zip"), "gym")


def test_workbook_with_text_numbers_and_one_sheet_per_meter():
    def build_sheet(*numbers):
        return [["Report"], ["time", "Usage (kWh)"], *([f"2024-01-15 0{h}:00", v] for h, v in enumerate(numbers))]

    result = read_content(
        build_workbook(About=[["Hello"]], Gym=build_sheet(1.234, "3,5", 4), Hall=build_sheet(5, 3, 4)), name="a.xlsx"
    )
    assert get_values(result) == {"Usage Gym": [1.234, 3.5, 4], "Usage Hall": [5, 3, 4]}


@pytest.mark.parametrize("timezone", [None, TIMEZONE])
def test_parquet(timezone):
    frame = pd.DataFrame({"Main (kWh)": [5.0, 3, 4]}, pd.date_range("2024-01-15", periods=3, freq="h", tz=timezone))
    assert_reference_readings(read_content(frame.to_parquet(), name="a.parquet"), "Main")


def test_import_and_export_are_positive_meters_and_net_is_dropped():
    text = format_rows("Meter,time,Import kWh,Export kWh,Net kWh", "7,2024-01-15 0{h}:00,{v},-{h},1")
    assert get_values(read_content(text)) == {"7": [5, 3, 4], "7 export": [0, 1, 2]}
    text = format_rows(
        "ESIID,time,kWh,Kind", "7,2024-01-15 0{h}:00,{v},Consumption\n7,2024-01-15 0{h}:00,{h},Surplus Generation"
    )
    assert get_values(read_content(text)) == {"7": [5, 3, 4], "7 export": [0, 1, 2]}


def test_single_net_column_keeps_its_sign():
    assert get_values(read_content(format_rows("time,Net (kWh)", "2024-01-15 0{h}:00,-{v}"))) == {"Net": [-5, -3, -4]}


def test_unrecognized_column_groups_rows_with_duplicate_timestamps():
    text = format_rows("time,Mittari,kWh", "2024-01-15 0{h}:00,north,{v}\n2024-01-15 0{h}:00,south,1")
    assert get_values(read_content(text)) == {"north": [5, 3, 4], "south": [1, 1, 1]}


def test_blocks_are_grouped_by_title_id():
    def format_block(meter, hours):
        return format_rows(f"Meter: {meter}\ntime,kWh", "2024-01-15 0{h}:00,{v}", hours) + "Total,9\n\n"

    assert get_values(
        read_content(format_block("A", (0, 1)) + format_block("B", (0, 1)) + format_block("A", (2,)))
    ) == {
        "A": [5, 3, 4],
        "B": [5, 3],
    }


@pytest.mark.parametrize(
    "headers",
    [
        [f"kWh_{n}" for n in range(1, 25)],
        [f"HE{n:02}" for n in range(1, 25)],
        [f"{n}" for n in range(1, 25)],
        [f"{n:02}:00" for n in range(24)],
        [f"[{n:02}:00]" for n in range(1, 25)],
        [f"{n % 24:02}:00" for n in range(1, 25)],
        [f"{n:02}00" for n in range(1, 25)],
        [f"{n}:00-{n + 1}:00" for n in range(24)],
        [f"{n % 12 or 12}:00 {'AP'[n // 12]}M" for n in range(24)],
    ],
    ids=lambda headers: headers[0],
)
def test_one_row_per_day(headers):
    day = [5, 3, 4] * 8
    lines = [["Date", *headers, "Total", "MPAN"], *([f"{d}/01/2024", *day, 96, "0042"] for d in (15, 16))]
    result = read_content("\n".join(",".join(map(str, line)) for line in lines), unit="kWh")
    assert get_values(result) == {"0042": day * 2}
    assert get_first_timestamp(get_only_meter(result)) == "2024-01-15T00:00:00+01:00"


def test_24_numbered_meters_are_not_parsed_as_hour_columns():
    header = "date," + ",".join(f"Building {n} (kWh)" for n in range(1, 25))
    assert len(read_content(format_rows(header, "2024-01-1{h}" + ",{v}" * 24)).meters) == 24


def test_estimated_readings_are_kept_and_reported():
    result = read_content(
        format_rows("time,kWh,Read type", "2024-01-15 0{h}:00,{v},Actual").replace("3,Actual", "3,Estimated")
    )
    assert_reference_readings(result, "file")
    assert get_finding_kinds(result) == {"estimated"}


def test_temperature_is_grouped_by_meter():
    text = format_rows(
        "meter,timestamp,kwh,temperature_c", "A,2024-01-15 0{h}:00,{v},-{h}\nB,2024-01-15 0{h}:00,{v},{h}"
    )
    assert [meter.temperature_c.tolist() for meter in read_content(text).meters.values()] == [[0, -1, -2], [0, 1, 2]]


def test_load_table_drops_title_and_summary_rows():
    table = load_table(Upload("a.csv", b"Survey\n\nroom;area;seats\nHall;1,5;3\n\nGym;2,25;\nTotal;3,75;3\n"))
    assert to_frame(table).fillna(0).to_dict("list") == {"room": ["Hall", "Gym"], "area": [1.5, 2.25], "seats": [3, 0]}


def test_parse_utc_times_keeps_row_order():
    times = parse_utc_times(load_table(Upload("a.csv", LAYOUTS["newest first"][1].encode())), TIMEZONE)
    assert times.hour.tolist() == [1, 0, 23]


@pytest.mark.parametrize(
    ("header", "row"),
    [
        ("time,unit,value", "2024-01-15 0{h}:00,\uff2b\uff37\uff28,{v}"),
        ("Date,Excel Time,unit,Value", "2024-01-15 0{h}:00,45306.{h},kWh,{v}"),
        ("Tuote,time,unit,Määrä", "8716867000030,2024-01-15 0{h}:00,kWh,{v}"),
        ("Installed,time,kWh", "3/27/2007,45306.{h}00000,{v}"),
    ],
)
def test_identifier_and_secondary_time_columns_are_ignored(header, row):
    text = format_rows(header, row).replace("45306.100000", "45306.0416667").replace("45306.200000", "45306.0833333")
    assert list(get_values(read_content(text)).values()) == [[5, 3, 4]]


def test_matching_unix_time_implies_utc():
    text = "epochTimestamp,kWh,dateTime\n1705276800,5,2024-01-15T00:00:00\n1705280400,3,2024-01-15T01:00:00\n"
    assert get_first_timestamp(get_only_meter(read_content(text))) == "2024-01-15T01:00:00+01:00"


def test_uk_reactive_codes_are_dropped():
    text = format_rows("MPAN,time,Kind,kWh", "7,2024-01-15 0{h}:00,AI,{v}\n7,2024-01-15 0{h}:00,RI,1")
    assert get_values(read_content(text)) == {"7": [5, 3, 4]}


@pytest.mark.parametrize("header", ["Time,Gym (kWh),Time,Hall (kWh)", "Time 1,Gym,Time 2,Hall\n,kWh,,kWh"])
def test_side_by_side_logs_have_separate_timestamps(header):
    text = format_rows(header, "2024-01-15 0{h}:00,{v},2024-01-16 0{h}:00,{h}")
    result = read_content(text + "\n,,2024-01-16 03:00,9\n")
    assert get_values(result) == {"Gym": [5, 3, 4], "Hall": [0, 1, 2, 9]}
    assert get_first_timestamp(result.meters["Hall"]) == "2024-01-16T00:00:00+01:00"


def test_date_headers_are_unpivoted():
    days = "kWh,2024-01-15,2024-01-16,2024-01-17\n00:00,1,3,5\n12:00,2,4,6\nTotal,3,7,11\n"
    assert get_values(read_content(days, stamps="start")) == {"file": [1, 2, 3, 4, 5, 6]}
    sensors = "entity_id,unit,2024-01-15 00:00,2024-01-15 01:00,2024-01-15 02:00\ngym,kWh,5,3,4\nhall,Wh,1000,0,2000\n"
    assert get_values(read_content(sensors)) == {"gym": [5, 3, 4], "hall": [1, 0, 2]}
