import contextlib
import json
import random

import numpy as np
import pandas as pd
import pytest

from core.errors import MeterwatchError
from core.io.files import Upload
from core.io.weather.files import read_weather_file

TIMEZONE = "America/New_York"


def make_upload(*lines, name="export.csv"):
    return Upload(name, "\n".join(lines).encode())


def read_hourly(*arguments):
    return read_weather_file(*arguments).hourly


def read_celsius(file, timezone=TIMEZONE, unit=None):
    """Return the temperatures by local time, as {"MM-DD HH": °C}."""
    hourly = read_hourly(file, timezone, unit)["temperature_c"].dropna().tz_convert(timezone).round(1)
    return dict(zip(hourly.index.strftime("%m-%d %H"), hourly, strict=True))


def make_two_hour_upload(header, first, second, month="01"):
    return make_upload(f"Time,{header}", f"2026-{month}-15 10:00,{first}", f"2026-{month}-15 11:00,{second}")


@pytest.mark.parametrize(
    ("header", "first", "second"),
    [
        ("Temperature (°F)", 32, 41),
        ("OAT degF", 32, 41),
        ("temp_f", 32, 41),
        ("TempF", 32, 41),
        ("tempi", 32, 41),
        ("Outside Air [C]", 0, 5),
        ("Außentemperatur (°C)", 0, 5),
        ("temperature_c", 0, 5),
        ("air_temperature (K)", 273.15, 278.15),
        ("temp", 273.15, 278.15),
        ("Temperature", "32 °F", "41 °F"),
        ("Temperature,Unit", "32,F", "41,F"),
        ("Dew point (°C),Feels like (°C),Temp (°C)", "9,8,0", "9,8,5"),
        ("Zone temp (°F),Supply air temp (°F),OA-T (°F)", "70,55,32", "70,55,41"),
        ("Temp 1 (°F),Outdoor temp (°F)", "70,32", "70,41"),
    ],
)
def test_column_and_unit_are_detected(header, first, second):
    assert read_celsius(make_two_hour_upload(header, first, second)) == {"01-15 10": 0, "01-15 11": 5}


def test_ambiguous_unit_requires_unit_argument():
    file = make_two_hour_upload("temp", 32, 41)
    with pytest.raises(MeterwatchError, match=r'"temp" runs from 32 to 41, which may be Celsius or Fahrenheit'):
        read_celsius(file)
    assert read_celsius(file, unit="F") == {"01-15 10": 0, "01-15 11": 5}
    assert read_celsius(make_two_hour_upload("temp (°C)", 32, 41), unit="F")["01-15 10"] == 32


@pytest.mark.parametrize(
    ("file", "timezone", "first", "unit"),
    [
        (make_two_hour_upload("temp", 59, 68), TIMEZONE, 15, "°F"),
        (make_two_hour_upload("temp", 25, 28, month="07"), TIMEZONE, 25, "°C"),
        (make_two_hour_upload("temp", -5, 2), "Europe/Oslo", -5, "°C"),
    ],
)
def test_inferred_unit_is_reported(file, timezone, first, unit):
    result = read_weather_file(file, timezone)
    assert result.hourly["temperature_c"].iloc[0] == first
    assert f"read as {unit}" in result.findings[0].text


@pytest.mark.parametrize(("values", "expected"), [(("50", "59"), [10, 15]), (("10.6", "15.0"), [10.6, 15])])
def test_noaa_local_reports_use_standard_time(values, expected):
    file = make_upload(
        "STATION,DATE,REPORT_TYPE,DailyAverageDryBulbTemperature,HourlyDewPointTemperature,HourlyDryBulbTemperature",
        f"1,2026-07-15T09:52:00,FM-15,,1,{values[0]}",
        "1,2026-07-15T10:10:00,FM-16,,1,3",
        f"1,2026-07-15T10:52:00,FM-15,,1,{values[1]}",
        "1,2026-07-15T23:59:00,SOD  ,20,,",
    )
    assert read_celsius(file) == dict(zip(["07-15 11", "07-15 12"], expected, strict=True))


def test_noaa_global_hourly_uses_utc_and_tenths():
    rows = [f'2026-01-15T{hour}:00:00,"0,1,N","{t}","+0001,1"' for hour, t in ((15, "-0011,1"), (16, "+0056,5"))]
    file = make_upload("DATE,WND,TMP,DEW", *rows, '2026-01-15T17:00:00,"0,1,N","+9999,9","+0001,1"')
    assert read_celsius(file) == {"01-15 10": -1.1, "01-15 11": 5.6}


def make_isd_upload(*reports):
    """Return a global hourly file from the report type and TMP cell of each hour, from 10:00 local time."""
    rows = (f'1,2026-01-15T{hour}:00:00,{kind},"{cell}"' for hour, (kind, cell) in enumerate(reports, 15))
    return make_upload("STATION,DATE,REPORT_TYPE,TMP", *rows)


def test_other_reports_fill_hours_without_routine_report():
    file = make_isd_upload(("FM-12", "+0010,1"), ("FM-15", "+0050,1"), ("FM-12", "+0020,1"), ("FM-16", "+0070,1"))
    assert read_celsius(file) == {"01-15 10": 1, "01-15 11": 5, "01-15 12": 2, "01-15 13": 7}


@pytest.mark.parametrize(("code", "expected"), [*((code, 1) for code in "2367"), *((code, 25) for code in "01459ACM")])
def test_isd_quality_code_decides(code, expected):
    file = make_isd_upload(("FM-15", "+0000,1"), ("FM-15", f"+0250,{code}"), ("FM-15", "+0020,1"))
    assert read_celsius(file)["01-15 11"] == expected


def test_suspect_lcd_value_yields_to_other_report():
    reports = [("09:52", "FM-15", "32"), ("10:52", "FM-15", "99s"), ("11:00", "FM-12", "41"), ("11:52", "FM-15", "32")]
    rows = (f"1,2026-01-15T{time}:00,{kind},{cell},," for time, kind, cell in reports)
    headers = (f"{name}DryBulbTemperature" for name in ("Hourly", "DailyMinimum", "DailyMaximum"))
    file = make_upload(f"STATION,DATE,REPORT_TYPE,{','.join(headers)}", *rows, "1,2026-01-15T23:59:00,SOD,,20,40")
    assert read_celsius(file) == {"01-15 10": 0, "01-15 11": 5, "01-15 12": 0}
    assert "suspect or erroneous were left out: 1." in str(read_weather_file(file, TIMEZONE).findings)


def test_metric_lcd_in_whole_degrees_is_not_fahrenheit():
    rows = (f"USW00014739,2026-07-15T{hour}:00:00,FM-15,{hour + 10}.0" for hour in (10, 11))
    file = make_upload("STATION,DATE,REPORT_TYPE,HourlyDryBulbTemperature", *rows)
    assert list(read_celsius(file).values()) == [20, 21]


def test_minus_99_is_a_value_only_in_tenths():
    file = make_isd_upload(("FM-15", "-0050,1"), ("FM-15", "-0099,1"), ("FM-15", "-0050,1"))
    assert read_celsius(file)["01-15 11"] == -9.9
    file = make_upload("time,temp_c", *(f"2026-01-15 1{n}:00,{t}" for n, t in enumerate((-9.9, -99, -7.9))))
    assert list(read_celsius(file).values()) == [-9.9, -8.9, -7.9]


@pytest.mark.parametrize(
    ("time_header", "time_format"),
    [("DATE", "2026-01-15T{}:00:00"), ("Year|Month|Day|Hour|Minute", "2026|01|15|{}|00")],
)
@pytest.mark.parametrize(
    ("code", "source", "expected"),
    [("", 413, 25), ("5", 343, 25), ("A", 343, 25), ("5", 223, 1), ("7", 343, 1), ("2", 223, 1), ("s", 413, 1)],
)
def test_ghcnh_uses_utc_celsius_and_quality_codes(time_header, time_format, code, source, expected):
    fields = ("", "_Measurement_Code", "_Quality_Code", "_Report_Type", "_Source_Code", "_Source_Station_ID")
    headers = "|".join(name + field for name in ("temperature", "dew_point_temperature") for field in fields)
    rows = (
        f"USW00014739|BOSTON|{time_format.format(hour)}|42.36|{value}||{quality}|FM15|{source}|K|-9.0||7|FM15|343|K"
        for hour, value, quality in ((15, "0.0", "1"), (16, "25.0", code), (17, "2.0", "1"))
    )
    file = make_upload(f"Station_ID|Station_name|{time_header}|Latitude|{headers}", *rows, name="export.psv")
    assert read_celsius(file) == {"01-15 10": 0, "01-15 11": expected, "01-15 12": 2}


def test_ghcnh_without_code_columns_is_identified_by_station():
    file = make_upload("STATION,DATE,temperature", *(f"USW00014739,2026-01-15T{h}:00:00,{h - 15}" for h in (15, 16)))
    assert read_celsius(file) == {"01-15 10": 0, "01-15 11": 1}


def test_daily_value_with_quality_flag_is_left_out():
    rows = (f'S,2026-06-0{day},68,",{flag},7",50,",,7"' for day, flag in ((1, ""), (2, "I"), (3, "")))
    hourly = read_celsius(make_upload("STATION,DATE,TMAX,TMAX_ATTRIBUTES,TMIN,TMIN_ATTRIBUTES", *rows))
    assert {hour[:5] for hour in hourly} == {"06-01", "06-03"}


def test_open_meteo_has_fixed_offset_and_end_aligned_irradiance():
    file = make_upload(
        "latitude,longitude,elevation,utc_offset_seconds,timezone,timezone_abbreviation",
        "42.1,-72.6,20.0,-14400,America/New_York,EDT",
        "",
        "time,apparent_temperature (°C),temperature_2m (°C),direct_radiation (W/m²),shortwave_radiation (W/m²)",
        "2026-01-15T11:00,-4,0,1,200",
        "2026-01-15T12:00,-4,5,1,300",
    )
    assert read_celsius(file) == {"01-15 10": 0, "01-15 11": 5}
    assert read_hourly(file, TIMEZONE)["sunshine_w_m2"].iloc[0] == 300


@pytest.mark.parametrize(("high", "low"), [(68, 50), (200, 100)])
def test_daily_extremes_are_upsampled_to_cosine(high, low):
    rows = [f"S,2026060{day},{high},{-9999 if day == 2 else low},{low}" for day in (1, 2, 3)]
    hourly = read_celsius(make_upload("STATION,DATE,TMAX,TMIN,TOBS", *rows))
    assert (hourly["06-01 03"], hourly["06-01 09"], hourly["06-03 15"], len(hourly)) == (10, 15, 20, 48)


def test_daily_mean_fills_25_hour_day():
    hourly = read_hourly(make_upload("date,tavg,prcp,wpgt,tsun", "2026-10-31,4,0,,", "2026-11-01,7,0,,"), TIMEZONE)
    assert hourly["temperature_c"].value_counts().to_dict() == {4: 24, 7: 25}


def test_outdoor_sensor_is_selected_from_trend_log():
    readings = [("10:00", "Zone temp", 70), ("10:00", "OAT", 30), ("10:20", "OAT", 34), ("11:00", "OAT", 41)]
    file = make_upload("Timestamp,Point,Value,Units", *(f"1/15/2026 {t},{point},{v},°F" for t, point, v in readings))
    assert read_celsius(file) == {"01-15 10": 0, "01-15 11": 5}


def test_only_short_gaps_are_interpolated():
    file = make_upload(
        "time,temp_c", *(f"2026-01-15 {h:02}:00,{t}" for h, t in ((0, 0), (1, 1), (4, 4), (5, 5), (15, 9)))
    )
    assert list(read_celsius(file).values()) == [0, 1, 2, 3, 4, 5, 9]


@pytest.mark.parametrize("seed", range(12))
def test_random_layout_round_trips(seed):
    rng = random.Random(seed)
    times = pd.date_range(rng.choice(["2026-02-27", "2026-10-20"]), periods=500, freq="h", tz=TIMEZONE)
    truth = pd.Series(8 + 5 * np.cos((times.hour - 15) * np.pi / 12) + np.sin(np.arange(500) / 40), times)
    header, values = rng.choice([("Temp (°C)", truth), ("Outdoor air °F", truth * 1.8 + 32)])
    time_format = rng.choice(["%Y-%m-%d %H:%M", "%d.%m.%Y %H:%M", "%m/%d/%Y %I:%M %p", "%Y-%m-%dT%H:%M:%S%z"])
    timestamps = times.tz_convert(rng.choice([TIMEZONE, "UTC"])).strftime(time_format)
    table = pd.DataFrame({"Humidity": 60, header: values.round(2).to_numpy()}, timestamps.rename("Time"))
    separator, decimal = rng.choice([(",", "."), (";", ","), ("\t", ".")])
    content = rng.choice(["", "Roof station\n\n"]) + table[:: rng.choice([1, -1])].to_csv(
        sep=separator, decimal=decimal
    )
    hourly = read_hourly(Upload("roof.csv", content.encode(rng.choice(["utf-8", "cp1252", "utf-16"]))), TIMEZONE)
    assert hourly.index.equals(times.tz_convert("UTC"))
    np.testing.assert_allclose(hourly["temperature_c"], truth, atol=0.01)


@pytest.mark.parametrize(
    ("file", "message"),
    [
        (make_two_hour_upload("Main (kWh)", 12, 14), "no column of outdoor temperatures"),
        (make_two_hour_upload("Room temp (°C)", 21, 22), "no column of outdoor temperatures"),
        (make_two_hour_upload("Temp (°C)", 71, 72), "row 2: the value is out of range for outdoor air in °C"),
        (make_upload("time,temp_c", "2026-01-01,1", "2026-02-01,2", "2026-03-01,3"), "no hourly or daily"),
        (
            make_upload("time,temp_c", "2026-01-01,1", "2026-01-02,2", "2206-01-03,3"),
            "row 4: the dates span more than 30",
        ),
    ],
)
def test_invalid_file_error_names_cause(file, message):
    with pytest.raises(MeterwatchError, match=message):
        read_celsius(file)


def test_fuzzed_files_raise_only_meterwatch_error():
    original = b"time,Temp (F),tmin,tmax,Solar\n" + b"".join(
        b"2026-01-15 1%d:00,3%d,1,40,20\n" % (n, n) for n in range(4)
    )
    rng, success_count = random.Random(0), 0
    for _ in range(80):
        content = bytearray(original)
        for _ in range(rng.randint(1, 3)):
            offset = rng.randrange(len(content))
            content[offset : offset + rng.randint(0, 4)] = rng.choice([b"", b"9", b",", b"\n", b"\xff", b"-", b'"'])
        with contextlib.suppress(MeterwatchError):
            success_count += (
                read_hourly(Upload("a.csv", bytes(content)), TIMEZONE)["temperature_c"].between(-70, 60).any()
            )
    assert 0 < success_count < 80


def test_real_exports_match_expected_statistics(shared_data):
    entries = json.loads((shared_data / "exports/expected.json").read_text("utf-8"))
    entries = [entry for entry in entries if entry["path"].startswith("weather/")]
    assert entries
    for entry in entries:
        expected = entry["expected"]
        result = read_weather_file(shared_data / "exports" / entry["path"], expected["time_zone"]).observations_c
        result = result * 1.8 + 32 if expected["temperature_unit"] == "F" else result
        if "lcd-v2" in entry["path"]:  # the expected values omit two reports in hours that have no routine one
            result = result[result.index.minute > 50]
        assert list(result.index[[0, -1]]) == [pd.Timestamp(expected[end]) for end in ("first", "last")]
        statistics = ["count", "min", "max", "mean"]
        assert list(result.agg(statistics)) == pytest.approx([expected[name] for name in statistics], abs=0.001)


def test_adjacent_logs_use_their_own_time_columns():
    rows = "".join(f"2024-03-01 0{hour}:00,7,2024-01-15 0{hour}:00,{hour}\n" for hour in range(3))
    hourly = read_hourly(Upload("logs.csv", f"Time,Gym (kW),Time,Outside (°C)\n{rows}".encode()), "UTC")
    assert (str(hourly.index[0]), hourly["temperature_c"].tolist()) == ("2024-01-15 00:00:00+00:00", [0, 1, 2])
