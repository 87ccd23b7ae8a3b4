import io
from dataclasses import replace

import pytest

from core.errors import MeterwatchError
from core.io.files import Upload
from core.io.meter_csv import write_meter_csv
from core.io.meter_files import read_meter_files
from core.io.read_options import AmbiguousInputError, ReadOptions
from core.io.units import UNITS, parse_unit, split_unit
from tests.support.meter_files import TIMEZONE, get_finding_kinds, get_only_meter, get_values, make_csv, read_content


@pytest.mark.parametrize(
    ("header", "name", "factor", "base_unit"),
    [
        ("Gas (ccf (hundred cubic feet))", "Gas", 1, "CCF"),
        ("Gas (Mcf (million cubic feet))", "Gas", 1e4, "CCF"),
        ("Gas (kcf (thousand cubic feet))", "Gas", 10, "CCF"),
        ("Gas (cm (cubic meters))", "Gas", 1, "m3"),
        ("Gas in hundreds of cubic feet", "Gas", 1, "CCF"),
        ("Gas (100 cu ft)", "Gas", 1, "CCF"),
        ("Gas (ft3 x 100)", "Gas", 1, "CCF"),
        ("Gas (10³ m³)", "Gas", 1e3, "m3"),
        ("Gas [Tsd. m³]", "Gas", 1e3, "m3"),
        ("Gas (miles de m3)", "Gas", 1e3, "m3"),
        ("Gaz (milliers de m3)", "Gaz", 1e3, "m3"),
        ("Газ, тыс. м3", "Газ", 1e3, "m3"),
        ("Gas (Dth)", "Gas", 10, "therm"),
        ("Steam (MBtu (million Btu))", "Steam", 293.07107, "kWh"),
        ("Steam (MBtu/MMBtu/Dth (million Btu/dekatherm))", "Steam", 293.07107, "kWh"),
        ("Water (kGal (thousand gallons) (US))", "Water", 1e3, "gal"),
        ("Water (kGal (thousand gallons) (UK))", "Water", 4.54609, "m3"),
        ("Water (Gallons (UK))", "Water", 4.54609e-3, "m3"),
        ("Water (imperial gallons)", "Water", 4.54609e-3, "m3"),
        ("Water (1,000 gallons)", "Water", 1e3, "gal"),
        ("Water (1000s of gallons)", "Water", 1e3, "gal"),
        ("Water (x100 gal)", "Water", 100, "gal"),
        ("Water (gal) (x10)", "Water", 10, "gal"),
        ("Water gallons (thousands)", "Water", 1e3, "gal"),
        ("Water (gallons, in hundreds)", "Water", 100, "gal"),
        ("usage_100_gal", "usage", 100, "gal"),
        ("Wasser in 100 Liter", "Wasser", 0.1, "m3"),
        ("Strom (0,1 kWh)", "Strom", 0.1, "kWh"),
        ("Main (kWh x 40)", "Main", 40, "kWh"),
        ("Main ('000 kWh)", "Main", 1e3, "kWh"),
        ("Main (kWh 000s)", "Main", 1e3, "kWh"),
        ("Building 100 kWh", "Building 100", 1, "kWh"),
        ("Building 100 (gal)", "Building 100", 1, "gal"),
        ("Annex 10 kWh", "Annex 10", 1, "kWh"),
        ("Thousand Oaks (kWh)", "Thousand Oaks", 1, "kWh"),
        ("Chiller (100 kW) (kWh)", "Chiller (100 kW)", 1, "kWh"),
        ("Tank (1000 L) (kWh)", "Tank (1000 L)", 1, "kWh"),
        ("Roof (2 x 50 kW) [kWh]", "Roof (2 x 50 kW)", 1, "kWh"),
    ],
)
def test_scale_in_a_header(header, name, factor, base_unit):
    actual_name, unit = split_unit(header)
    assert (actual_name, unit.factor, unit.base_unit) == (name, pytest.approx(factor), base_unit)
    assert parse_unit(unit.name).factor == pytest.approx(factor)


def test_every_unit_is_parsed_from_its_name():
    assert [parse_unit(name) for name in UNITS] == list(UNITS.values())


@pytest.mark.parametrize(
    ("header", "rows", "expected"),
    [
        ("time,Main", ["750 Wh", "1.2 kWh", "0"], {"Main": [0.75, 1.2, 0]}),
        ("time,Main (kWh)", ["750Wh", "2", "0.001 MWh"], {"Main": [0.75, 2, 1]}),
        ("time,Main", ["900 W"] * 70 + ["1.5 kW", "900 W"], {"Main": [0.9] * 70 + [1.5, 0.9]}),
        ("time,Gas", ["5 therms", "1 therm", "3 therms"], {"Gas": [5, 1, 3]}),
        ("time,Wasser", ['"1,5 m³"', "800 Liter", "900 l"], {"Wasser": [1.5, 0.8, 0.9]}),
        ("time,Id,Wert,Einheit", ["A,750,Wh", "A,1.2,kWh", "A,900,Wh"], {"A": [0.75, 1.2, 0.9]}),
        ("time,Water,Units", ["5,100 GAL", "3,100 GAL"], {"Water": [500, 300]}),
        ("time,Gas,Unit of measure", ["5,cf (cubic feet)", "3,cf (cubic feet)"], {"Gas": [0.05, 0.03]}),
        ("time,Main,Unit,Water,Unit", ["5,MWh,100,L", "3,MWh,200,L"], {"Main": [5e3, 3e3], "Water": [0.1, 0.2]}),
        ("time,Demand,Demand unit,Usage,Usage unit", ["9,kW,500,Wh", "8,kW,300,Wh"], {"Usage": [0.5, 0.3]}),
        ("time,Gas\n,ccf (hundred cubic feet)", ["5", "3"], {"Gas": [5, 3]}),
        ("time,Water (x100),Unit", ["5,gal", "3,gal"], {"Water (x100)": [500, 300]}),
        ("time,Main (kWh/day)", ["48", "24"], {"Main": [2, 1]}),
        ("time,Meter,kWh", ["5W,5", "5W,3"], {"5W": [5, 3]}),
        ("Unit:,100 gal\ntime,Water", ["5", "3"], {"Water": [500, 300]}),
        ("Usage in 1000 gallons\ntime,Water", ["5", "3"], {"Water": [5000, 3000]}),
    ],
)
def test_units_outside_the_header(header, rows, expected):
    assert get_values(read_content(make_csv(rows, header))) == expected


@pytest.mark.parametrize("cells", [["5 kWh", "3 kW", "4 kWh"], ["5 kWh", "3", "400 Wh"]])
def test_cells_in_incompatible_units_are_refused(cells):
    with pytest.raises(MeterwatchError, match=r"row 3: .*use one unit"):
        read_content(make_csv(cells, "time,Main"))


@pytest.mark.parametrize("header", ["Usage (100s)", "Usage (x100)", "Usage (in hundreds)"])
def test_scale_without_a_unit_applies_to_the_given_unit(header):
    assert get_values(read_content(make_csv([5, 3], f"time,{header}"), unit="gal")) == {header: [500, 300]}


def get_types(result):
    return [(meter.commodity, meter.unit) for meter in result.meters.values()]


@pytest.mark.parametrize(
    ("timezone", "unit", "gas_unit"),
    [("Europe/Berlin", "kWh", "m3"), ("Europe/London", "kWh", "kWh"), ("America/Chicago", "kWh,gas=therm", "therm")],
)
def test_gas_beside_electricity_has_its_own_unit(timezone, unit, gas_unit):
    result = read_content(make_csv(["5,1", "3,2"], "Zeit,Stromverbrauch,Gasverbrauch"), timezone, unit=unit)
    assert get_types(result) == [("electricity", "kWh"), ("gas", gas_unit)]
    assert ("unit" in get_finding_kinds(result)) == ("=" not in unit)


@pytest.mark.parametrize(
    ("header", "unit"),
    [("Electricity,Gas", "kWh"), ("Main,Gas", "kWh"), ("Electricity,Gas", "therm"), ("Electricidad,Agua", "kWh")],
)
def test_one_unit_for_two_commodities_raises(header, unit):
    with pytest.raises(AmbiguousInputError, match="one unit for each"):
        read_content(make_csv(["5,1", "3,2"], f"time,{header}"), "America/Chicago", unit=unit)


def test_one_unit_for_two_commodities_in_separate_files_raises():
    files = [Upload(f"{name}.csv", make_csv([5, 3], "time,value").encode()) for name in ("electricity", "gas")]
    with pytest.raises(AmbiguousInputError, match=r"gas\.csv"):
        read_meter_files(files, "America/Chicago", ReadOptions(unit="kWh"))


def test_electric_loads_named_after_water_share_the_unit():
    result = read_content(make_csv(["5,1,1", "3,2,0"], "time,Electricity,Water heater,Water tower"), unit="kWh")
    assert get_types(result) == [("electricity", "kWh")] * 3


@pytest.mark.parametrize(
    ("commodity", "role", "names"),
    [
        ("heat", "consumption", ["heat-6409", "School heat", "Fernwärme", "Warmte", "Fjärrvärme"]),
        ("gas", "consumption", ["gas-113", "Kitchen gas", "Gasverbruik", "Gas production"]),
        ("electricity", "generation", ["Solar generation", "PV roof", "Gym solar", "Erzeugung", "Energy produced"]),
        ("electricity", "export", ["Export", "Grid export", "Netzeinspeisung", "Solar export", "Surplus generation"]),
        ("electricity", "net", ["Net", "Main net usage", "Saldo"]),
        ("electricity", "consumption", ["Heat pump 2", "Pompe à chaleur", "Gaston Elementary", "Electric heat"]),
        ("electricity", "consumption", ["Production", "Production hall", "Export warehouse", "Net zero lab"]),
        ("electricity", "consumption", ["Next Generation Academy", "Generator room", "Solar pump", "PV consumption"]),
    ],
)
def test_commodity_and_role_follow_the_name(commodity, role, names):
    for name in names:
        wide, long = make_csv([5, 3], f"time,{name} (kWh)"), make_csv([f"{name},5", f"{name},3"], "time,meter,kWh")
        for meter in (get_only_meter(read_content(text)) for text in (wide, long)):
            assert (name, meter.commodity, meter.role) == (name, commodity, role)


def test_role_follows_the_header_of_a_meter_named_by_its_id():
    result = read_content(make_csv(["7,5,1", "7,3,2"], "time,meter,Consumption kWh,Production kWh"))
    assert [meter.role for meter in result.meters.values()] == ["consumption", "generation"]


def test_commodity_option_applies_unless_the_file_states_one():
    result = read_content(make_csv(["5,1,1", "3,2,0"], "time,Boiler kWh,Electricity kWh,Pool m3"), commodity="heat")
    assert get_types(result) == [("heat", "kWh"), ("electricity", "kWh"), ("water", "m3")]
    assert "commodity" in get_finding_kinds(result)


@pytest.mark.parametrize(
    ("name", "unit", "commodity", "role"),
    [
        ("Main", "kWh", "electricity", "consumption"),
        ("Main", "kWh", "gas", "consumption"),
        ("Main", "m3", "gas", "consumption"),
        ("Gas Street", "m3", "water", "consumption"),
        ("Gas Street", "kWh", "electricity", "net"),
        ("Main", "CCF", "water", "consumption"),
        ("Main", "therm", "heat", "consumption"),
        ("Roof", "kWh", "electricity", "generation"),
        ("export", "kWh", "electricity", "consumption"),
        ("=Gym (kW)", "kWh", "electricity", "consumption"),
        ("007", "gal", "water", "consumption"),
        ("1.5", "gal", "water", "consumption"),
        ("Door temperature", "count", "count", "consumption"),
    ],
)
def test_output_reads_back_unchanged(name, unit, commodity, role):
    meter = get_only_meter(read_content(make_csv([5.25, "", -3, 0, 1234.5, 7])))
    output = io.BytesIO()
    write_meter_csv([replace(meter, name=name, unit=unit, commodity=commodity, role=role)], TIMEZONE, output)
    copy = get_only_meter(read_content(output.getvalue(), name="gas and water.csv"))
    assert (copy.name, copy.unit, copy.commodity, copy.role) == (name, unit, commodity, role)
    assert copy.readings.equals(meter.readings)
