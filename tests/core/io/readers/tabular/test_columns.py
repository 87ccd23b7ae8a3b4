import pytest

from tests.support.meter_files import (
    get_finding_kinds,
    get_first_timestamp,
    get_only_meter,
    get_values,
    make_csv,
    read_content,
)


@pytest.mark.parametrize(
    ("header", "name"),
    [
        ("Day,Night", "file"),
        ("Zone 1 day,Zone 1 night", "Zone 1"),
        ("Peak (kWh),Off-peak (kWh)", "file"),
        ("Bezug HT,Bezug NT", "Bezug"),
        ("Import T1 kWh,Import T2 kWh", "Import"),
        ("Gym rate 1,Gym rate 2", "Gym"),
        ("Consommation heures pleines,Consommation heures creuses", "Consommation"),
        ("consumo_punta,consumo_valle", "consumo"),
        ("VerbruikNormaal,VerbruikLaag", "Verbruik"),
        ("Low tariff,High tariff", "file"),
    ],
)
@pytest.mark.parametrize("idle", ["0", ""])
def test_tariff_columns_are_one_meter(header, name, idle):
    rows = [f"{idle},5", f"{idle},3", f"4,{idle}", f"2,{idle}"]
    assert get_values(read_content(make_csv(rows, f"time,{header}"), unit="kWh")) == {name: [5, 3, 4, 2]}


@pytest.mark.parametrize(
    ("header", "rows", "step", "expected"),
    [
        ("Gym day kWh,Gym night kWh", [",5", ",3"], "h", {"Gym": [5, 3]}),
        ("Gym day kWh,Gym night kWh", ["0,5", "0,", "4,0", "2,0"], "h", {"Gym": [5, None, 4, 2]}),
        ("Gym day kWh,Gym night kWh,Total kWh", ["1,5,6", "2,3,5"], "D", {"Gym": [6, 5]}),
        (
            "1.8.1 kWh,1.8.2 kWh",
            ["900,70", "905,70", "908,70", "908,74", "908,76", "909,76"],
            "h",
            {"file": [5, 3, 4, 2, 1]},
        ),
        ("Peak kW,Off-peak kW", ["2,1", "3,1"], "D", {"Peak": [48, 72], "Off-peak": [24, 24]}),
        ("T1 kWh,T2 kWh", ["1,5", "2,3"], "h", {"T1": [1, 2], "T2": [5, 3]}),
        ("High hall kWh,Low hall kWh", ["1,5", "2,3"], "D", {"High hall": [1, 2], "Low hall": [5, 3]}),
    ],
)
def test_tariff_columns_need_evidence_and_keep_gaps(header, rows, step, expected):
    assert get_values(read_content(make_csv(rows, f"time,{header}", step=step))) == expected


def test_daily_tariff_rows_are_one_meter():
    rows = [f"2024-01-1{day},7,{rate},{day + extra}" for day in (5, 6, 7) for rate, extra in (("Day", 0), ("Night", 1))]
    assert get_values(read_content("\n".join(["date,meter,register,kWh", *rows]))) == {"7": [11, 13, 15]}


@pytest.mark.parametrize(
    "header",
    [
        "kWh,Delivered kWh,Received kWh",
        "Energie (kWh),Bezug (kWh),Einspeisung (kWh)",
        "Saldo kWh,Afname kWh,Teruglevering kWh",
        "Net usage kWh,Forward kWh,Reverse kWh",
    ],
)
def test_net_column_is_left_out_beside_import_and_export(header):
    result = read_content(make_csv(["7,5,5,0", "7,-1,1,2"], f"time,meter,{header}"))
    assert get_values(result) == {"7": [5, 1], "7 export": [0, 2]}


def test_columns_that_only_resemble_a_net_are_kept():
    header = "time,Usage kWh,Import kWh,Export kWh,Net zero lab kWh"
    assert len(read_content(make_csv(["9,5,0,1", "8,1,2,2"], header)).meters) == 4


@pytest.mark.parametrize(
    "header",
    ["buitentemperatuur", "Außentemperatur", "Température extérieure", "Utetemp", "Ulkolämpötila", "Temperature value"],
)
def test_temperature_is_not_a_meter(header):
    assert list(read_content(make_csv(["5,1.5", "3,2.5"], f"time,Main,{header}"), unit="kWh").meters) == ["Main"]
    rows = [f"2024-01-15 0{hour}:00,{name},{hour}" for hour in (0, 1) for name in ("Main", "Außentemperatur")]
    assert list(read_content("\n".join(["time,name,value", *rows]), unit="kWh").meters) == ["Main"]


@pytest.mark.parametrize(
    "header", ["Building No 5", "Day centre", "EV charge", "Wind turbine", "Flow rate", "Usage 15 min", "Row house"]
)
def test_given_unit_keeps_a_column_with_a_misleading_word(header):
    assert get_values(read_content(make_csv(["5,1.5", "3,2.5"], f"time,Main,{header}"), unit="kWh"))[header] == [
        1.5,
        2.5,
    ]


@pytest.mark.parametrize(
    "header", ["Unit rate", "Day rate", "Electricity tariff", "Price", "Week", "Rainfall", "Demand"]
)
def test_given_unit_does_not_make_another_quantity_a_meter(header):
    assert list(read_content(make_csv(["5,0.25", "3,0.25"], f"time,Usage,{header}"), unit="kWh").meters) == ["Usage"]


def test_given_unit_keeps_columns_of_a_long_table():
    text = make_csv(["7,5,1,90", "7,3,2,90"], "time,meter,Main kWh,Gas,Area")
    assert get_values(read_content(text, unit="m3")) == {"7 Main": [5, 3], "7 Gas": [1, 2]}


USES = [5, 3, 4, 1, 2, 6]
TOTALS = [9005, 9008, 9012, 9013, 9015, 9021]


@pytest.mark.parametrize(
    ("header", "factor"),
    [
        ("Meter reading (kWh),Usage (kWh)", 1),
        ("Zählerstand (kWh),Verbrauch (kWh)", 40),
        ("Index (m3),Consommation (kWh)", 11.2),
        ("Read,Usage (gal)", 100),
        ("Stav (kWh),Spotřeba (kWh)", 1),
    ],
)
def test_register_beside_its_use_gives_one_meter_that_ends_at_each_reading(header, factor):
    rows = [f"{total},{use * factor:g}" for total, use in zip(TOTALS, USES, strict=True)]
    meter = get_only_meter(read_content(make_csv(rows, f"time,{header}", "2024-01-15 09:00")))
    assert meter.readings.tolist() == pytest.approx([use * factor for use in USES])
    assert get_first_timestamp(meter) == "2024-01-15T08:00:00+01:00"


def test_opening_and_closing_registers_are_left_out():
    rows = [f"{total - use},{total},{use}" for total, use in zip(TOTALS, USES, strict=True)]
    meter = get_only_meter(read_content(make_csv(rows, "date,Previous read,Current read,Usage", step="D"), unit="kWh"))
    assert (meter.readings.tolist(), get_first_timestamp(meter)) == (USES, "2024-01-15T00:00:00+01:00")


def test_register_beside_another_meter_is_kept():
    rows = [f"{total},{use}" for total, use in zip(TOTALS, USES[::-1], strict=True)]
    assert list(read_content(make_csv(rows, "time,Main reading kWh,Gym kWh")).meters) == ["Main reading", "Gym"]


@pytest.mark.parametrize(
    ("header", "valid", "invalid"),
    [
        ("Status", "OK", "Invalid"),
        ("Quality", "Good", "Bad"),
        ("Quality", "", "Missing"),
        ("Status", "{ok}", "{fault}"),
        ("Qualität", "gültig", "ungültig"),
        ("Validatiestatus", "Gevalideerd", "Ongeldig"),
        ("Read status", "Not validated", "Comms error"),
        ("Valid", "true", "false"),
        ("is_valid", "1", "0"),
        ("Error", "0", "1"),
        ("Main status", "no error", "error"),
    ],
)
def test_readings_flagged_as_invalid_are_missing(header, valid, invalid):
    result = read_content(make_csv([f"5,{valid}", f"99,{invalid}", f"4,{valid}"], f"time,Main,{header}"), unit="kWh")
    assert get_values(result) == {"Main": [5, None, 4]}
    assert "invalid" in get_finding_kinds(result)


@pytest.mark.parametrize(("header", "cell"), [("Notes", "boiler fault"), ("Chiller status", "Fault")])
def test_equipment_fault_does_not_invalidate_a_reading(header, cell):
    assert get_values(read_content(make_csv(["5,", f"9,{cell}"], f"time,Main kWh,{header}"))) == {"Main": [5, 9]}


@pytest.mark.parametrize("header", ["A kWh,Status,B kWh,Status", "A kWh,A quality,B kWh,B quality"])
def test_status_column_applies_to_its_own_meter(header):
    result = read_content(make_csv(["5,ok,1,ok", "3,bad,2,ok", "4,ok,0,ok"], f"time,{header}"))
    assert get_values(result) == {"A": [5, None, 4], "B": [1, 2, 0]}


@pytest.mark.parametrize("cell", ["#DIV/0!", "#VALUE!", "#NAME?", "#WERT!", "#¡DIV/0!", "#ДЕЛ/0!", "Err:502", "#####"])
def test_spreadsheet_error_is_missing(cell):
    result = read_content(make_csv([cell, 5, cell, 4]))
    assert get_values(result) == {"Main": [5, None, 4]}
    assert f'2 spreadsheet errors under "Main (kWh)", left missing (first "{cell}" in row 2)' in str(result.findings[0])
