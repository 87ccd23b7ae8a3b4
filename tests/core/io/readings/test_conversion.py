import json
from dataclasses import asdict

import pytest

from core.errors import MeterwatchError
from core.io.files import Upload
from core.io.meter_files import read_meter_files
from core.io.read_options import AmbiguousInputError, ReadOptions
from tests.support.meter_files import TIMEZONE, get_finding_kinds, get_only_meter, get_values, make_csv, read_content


@pytest.mark.parametrize(
    ("header", "value", "unit", "commodity"),
    [
        ("Main (kW)", 2, "kWh", "electricity"),
        ("power_w", 0.002, "kWh", "electricity"),
        ("EnergyKwh", 8, "kWh", "electricity"),
        ("Usage (Real energy in kilowatt-hours)", 8, "kWh", "electricity"),
        ("usage_k_wh", 8, "kWh", "electricity"),
        ("VA hospital (kWh)", 8, "kWh", "electricity"),
        ("Main [Wh]", 0.008, "kWh", "electricity"),
        ("Main MWh", 8000, "kWh", "electricity"),
        ("Heat pump (kWh)", 8, "kWh", "electricity"),
        ("Water heater (kWh)", 8, "kWh", "electricity"),
        ("Wing W (kWh)", 8, "kWh", "electricity"),
        ("District heating (MWh)", 8000, "kWh", "heat"),
        ("Gas (kWh)", 8, "kWh", "gas"),
        ("Gas m³", 8, "m3", "gas"),
        ("Usage (therms)", 8, "therm", "gas"),
        ("Water (CCF)", 8, "CCF", "water"),
        ("Litres", 0.008, "m3", "water"),
        ("Flow (m3/h)", 2, "m3", "water"),
        ("Visitors (count)", 8, "count", "count"),
    ],
)
def test_units(header, value, unit, commodity):
    meter = get_only_meter(read_content(make_csv([8, 1], f"time,{header}", step="15min")))
    assert (meter.readings.iloc[0], meter.unit, meter.commodity) == (pytest.approx(value), unit, commodity)


@pytest.mark.parametrize("header", ["load", "Wing W", "Block L", "Energy", "Main (mW)"])
def test_missing_unit_is_not_guessed(header):
    with pytest.raises(AmbiguousInputError, match=r"file\.csv.*unit.*set unit to"):
        read_content(make_csv([5, 3], f"time,{header}"))
    assert get_values(read_content(make_csv([5, 3], f"time,{header}"), unit="wh")) == {header: [0.005, 0.003]}
    assert get_only_meter(read_content(make_csv([5, 3], f"time,{header}"), unit_needed=False)).unit == "count"


@pytest.mark.parametrize("header", ["temp", "No. 5", "hour", "cost of living", ""])
def test_single_column_with_a_given_unit_is_a_meter_under_any_header(header):
    assert get_only_meter(read_content(make_csv([5, 3], f"time,{header}"), unit="kWh")).readings.tolist() == [5, 3]


def test_stated_unit_overrides_the_option_with_a_finding():
    result = read_content(make_csv([5, 3]), unit="Wh")
    assert (get_values(result), get_finding_kinds(result)) == ({"Main": [5, 3]}, {"unit"})


@pytest.mark.parametrize(
    ("separator", "cells", "numbers"),
    [
        (";", ["1.234,5", "1.234", "7"], [1234.5, 1234, 7]),
        (";", ["1,234", "0,500", "7"], [1.234, 0.5, 7]),
        (";", ["1 234,5", "1'234,5", "\N{MINUS SIGN}7"], [1234.5, 1234.5, -7]),
        (";", ["1.234", "987", "1.001"], [1234, 987, 1001]),
        (",", ['"1,234"', "987", "(7)"], [1234, 987, -7]),
        (",", ['"1,5"', '"1,234"', ".145"], [1.5, 1.234, 0.145]),
        (",", ["1.234", "N/A", "1e2"], [1.234, None, 100]),
        (",", ["1", "Fault", "Fault", "Fault", "2"], [1, None, None, None, 2]),
    ],
)
def test_numbers(separator, cells, numbers):
    lines = [f"2024-01-15 0{hour}:00{separator}{cell}" for hour, cell in enumerate(cells)]
    assert get_values(read_content("\n".join([f"time{separator}kWh", *lines]))) == {"file": numbers}


def test_ambiguous_decimal_mark_raises():
    text = make_csv(['"1,234"', '"1,001"'])
    with pytest.raises(AmbiguousInputError, match=r"row 2.*1,234.*set decimal to"):
        read_content(text)
    assert get_values(read_content(text, decimal="point")) == {"Main": [1234, 1001]}


@pytest.mark.parametrize(
    ("totals", "expected", "finding"),
    [
        ([9000, 9005, 9008, 9012, 9013, 9015], [5, 3, 4, 1, 2], "register"),
        ([9000, 9005, 8000, 9011, 9012, 9014], [5, 3, 3, 1, 2], "dips"),
        ([9000, 9005, 99999, 9011, 9012, 9014], [5, 3, 3, 1, 2], "dips"),
        ([0, 0, 9000, 9005, 0, 9011, 9012, 9014, 0], [5, 3, 3, 1, 2], "dips"),
        ([9000, 9005, "unavailable", 9011, 9012, 9014], [5, 3, 3, 1, 2], "estimated"),
        ([5000, 5005, 5008, 4, 5, 7], [5, 3, 4, 1, 2], "resets"),
        ([5000, 5005, 5008, 700, 701, 703], [5, 3, None, 1, 2], "resets"),
        ([99990, 99995, 99998, 2, 3, 5], [5, 3, 4, 1, 2], "rollovers"),
    ],
)
def test_registers(totals, expected, finding):
    result = read_content(make_csv(totals, "time,Register (kWh)"))
    assert get_values(result) == {"Register": expected}
    assert finding in get_finding_kinds(result)


def test_register_with_daily_reset():
    day = [sum(([5, 3, 4] * 8)[: hour + 1]) for hour in range(24)]
    assert get_values(read_content(make_csv(day * 3, start="2024-01-15 01:00"))) == {"Main": ([5, 3, 4] * 24)[1:]}


def test_constant_register_is_inferred_from_other_channels():
    result = read_content(make_csv([f"{9000 + 3 * n},70" for n in range(6)], "time,Import kWh,Export kWh"))
    assert get_values(result) == {"Import": [3] * 5, "Export": [0] * 5}
    result = read_content(make_csv([f"70,{9000 + 3 * n}" for n in range(6)], "time,Gym kWh,Hall kWh"))
    assert get_values(result) == {"Gym": [0] * 5, "Hall": [3] * 5}


def test_values_option_overrides_register_inference():
    rising = list(range(100, 140))
    assert get_values(read_content(make_csv(rising))) == {"Main": [1] * 39}
    assert get_values(read_content(make_csv(rising), values="interval")) == {"Main": rising}
    own = read_content(make_csv([f"A,{value}" for value in rising], "timestamp,meter,kwh"))
    assert (get_values(own), get_finding_kinds(own)) == ({"A": rising}, {"register"})


def test_frozen_runs_outliers_and_negatives_are_flagged_and_kept():
    numbers = [5, 3, 4] * 20 + [7] * 24 + [9999, -2]
    result = read_content(make_csv(numbers))
    assert (get_values(result), get_finding_kinds(result)) == ({"Main": numbers}, {"frozen", "outliers", "negative"})


@pytest.mark.parametrize(("high_count", "high_value", "is_flagged"), [(5, 61, True), (5, 60, False), (6, 61, False)])
def test_an_outlier_exceeds_ten_times_the_95th_percentile(high_count, high_value, is_flagged):
    numbers = ([5, 6] * 50)[high_count:] + [high_value] * high_count
    assert ("outliers" in get_finding_kinds(read_content(make_csv(numbers)))) == is_flagged


def test_last_duplicate_takes_precedence():
    result = read_content(make_csv([5, 3, 4]) + make_csv([5, 9, ""], ""))
    assert get_values(result) == {"Main": [5, 9, 4]}
    assert [finding.kind for finding in result.findings] == ["duplicates", "duplicates"]


def read_csv_files(*texts):
    return read_meter_files(
        [Upload(f"{name}.csv", text.encode()) for name, text in zip("abc", texts, strict=False)], TIMEZONE
    )


def test_later_file_takes_precedence():
    result = read_csv_files(make_csv([5, 3, 4, 1]), make_csv([4, 2, "", 6], start="2024-01-15 02:00"))
    assert get_values(result) == {"Main": [5, 3, 4, 2, None, 6]}
    assert "2 readings given before, of which 1 differed" in str(result.findings)


def test_files_of_different_intervals_are_merged_at_the_longer():
    assert get_values(
        read_csv_files(make_csv([2, 1, 4, 1], step="30min"), make_csv([7, 6], start="2024-01-15 02:00"))
    ) == {"Main": [3, 5, 7, 6]}


def test_unnamed_files_are_merged_only_without_conflicts():
    first = make_csv([5, 3], "time,kWh")
    assert get_values(read_csv_files(first, make_csv([4, 1], "time,kWh", "2024-01-15 02:00"))) == {"a": [5, 3, 4, 1]}
    assert get_values(read_csv_files(first, make_csv([4, 1], "time,kWh"))) == {"a": [5, 3], "b": [4, 1]}


def test_files_in_different_units_are_not_merged():
    with pytest.raises(MeterwatchError, match="kWh in one file and m3 in another"):
        read_csv_files(make_csv([5, 3]), make_csv([5, 3], "time,Main (m3)"))


def test_corrections_override_the_file_and_round_trip_through_json():
    options = ReadOptions(corrections={"A": {"name": "Boiler", "unit": "Wh", "commodity": "gas"}, "B": {"skip": True}})
    assert ReadOptions(**json.loads(json.dumps(asdict(options)))) == options
    meter = get_only_meter(
        read_content(make_csv(["5,1", "3,1"], "time,A (kWh),B (kWh)"), corrections=options.corrections)
    )
    assert (meter.name, meter.commodity, meter.readings.iloc[0]) == ("Boiler", "gas", 0.005)


def test_layout_hash_depends_only_on_headers():
    assert read_content(make_csv([5, 3])).layout_hash == read_content(make_csv([1, 2], start="2025-01-01")).layout_hash
    assert read_content(make_csv([5, 3])).layout_hash != read_content(make_csv([5, 3], "time,Gym (kWh)")).layout_hash


def test_resolved_options_disambiguate_a_single_row():
    first = read_content("time\tkWh\n13/01/2024 01:00\t1,5\n13/01/2024 02:00\t2\n")
    meter = get_only_meter(read_content("time\tkWh\n01/02/2024 09:00\t1,234\n", **asdict(first.resolved_options)))
    assert meter.readings.tz_convert(TIMEZONE).rename(str).to_dict() == {"2024-02-01 08:00:00+01:00": 1.234}


def test_long_register_gap_is_missing_unless_its_delta_is_zero():
    text = make_csv([9000, 9005, 9008, "", "", "", 9048, 9049, "", "", "", 9049, 9051], "time,Register (kWh)")
    result = read_content(text)
    assert get_values(result) == {"Register": [5, 3, None, None, None, None, 1, 0, 0, 0, 0, 2]}
    assert any("their 40 kWh" in finding.text for finding in result.findings)
    assert get_values(read_content(text, spread_gaps=True))["Register"][2:6] == [10] * 4


def test_decimal_mark_inferred_from_the_separator_is_reported():
    text = "time;Main (kWh)\n2024-01-15 00:00;1,065\n2024-01-15 01:00;1,070\n"
    assert (get_values(read_content(text)), get_finding_kinds(read_content(text))) == (
        {"Main": [1.065, 1.07]},
        {"decimal"},
    )
    assert (
        get_values(read_content(text, decimal="point")),
        get_finding_kinds(read_content(text, decimal="point")),
    ) == ({"Main": [1065, 1070]}, set())
