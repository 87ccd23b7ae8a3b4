from dataclasses import replace

import pytest

from core.domain.building import Building
from core.domain.calendar import Calendar, WeeklyHours
from core.domain.config import SiteConfig
from core.domain.tariff import Tariff, TimeOfUse
from core.errors import MeterwatchError
from core.io.buildings.cells import parse_area, parse_opening_hours, parse_people, parse_price
from core.io.buildings.files import read_building_file
from core.io.buildings.rows import BuildingRow, apply_building_rows
from core.io.buildings.table import build_building_table, list_changes
from core.io.csv_output import to_csv
from core.io.files import Upload
from tests.support.archives import build_workbook
from tests.support.storage import make_meter

METERS = {name: make_meter([1], name=name) for name in ("Gym", "Hall", "Hall kitchen", "007", "Pool, deep; end")}
METERS["Gym gas"] = make_meter([1], name="Gym gas", commodity="gas")
CONFIG = SiteConfig(calendar=Calendar("NO")).with_meter_config("Hall kitchen", main_meter="Hall")
WEEKDAYS, ALL_DAYS = tuple(range(5)), tuple(range(7))


def import_table(content, config=CONFIG, meters=METERS):
    upload = Upload("buildings.csv", content if isinstance(content, bytes) else content.encode())
    return apply_building_rows(config, meters, read_building_file(upload, meters).rows)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Mon-Fri 07:30-16:00", (WEEKDAYS, 7.5, 16)),
        ("7.30 – 15.30", (WEEKDAYS, 7.5, 15.5)),
        ("8am to 4:30 PM", (WEEKDAYS, 8, 16.5)),
        ("9-5", (WEEKDAYS, 9, 17)),
        ("1-5pm", (WEEKDAYS, 13, 17)),
        ("0800-1600 weekdays", (WEEKDAYS, 8, 16)),
        ("Monday to Saturday, 10:00-02:00", (tuple(range(6)), 10, 2)),
        ("Tues, Thurs & Sat 10-14", ((1, 3, 5), 10, 14)),
        ("Sun-Thu 22:00:00-06:00:00", ((0, 1, 2, 3, 6), 22, 6)),
        ("24/7", (ALL_DAYS, 0, 24)),
        ("Mon-Fri 24 hours", (WEEKDAYS, 0, 24)),
    ],
)
def test_opening_hours_are_parsed_as_typed(text, expected):
    assert parse_opening_hours(text) == WeeklyHours(*expected)


@pytest.mark.parametrize("text", ["Mon-Fri 8-16, Sat 9-12", "8-25", "8:75-16", "term time 8-16", "S 8-16", "Mon-Fri"])
def test_invalid_opening_hours_are_refused(text):
    with pytest.raises(MeterwatchError, match="one range"):
        parse_opening_hours(text)


def test_numbers_and_people_are_parsed_as_typed():
    assert {*map(parse_area, ["1200", "1,200", "1.200", "1 200 m²", "1200,0", "1,200.00", "1.200,0 sqm"])} == {1200}
    assert parse_area("10,000 sq ft") == 929.03
    assert {*map(parse_price, ["1.165", "1,165", "€1,165", "1.165 NOK"])} == {1.165}
    people = parse_people("Lee, Ann <ann@a.example>, bob@a.example cy@a.example; Dee; group:North, South")
    assert people == ("ann@a.example", "bob@a.example", "cy@a.example", "Dee", "group:North, South")


def test_download_round_trips():
    tariffs = {"gas kWh": Tariff(0.05, 0.2, (TimeOfUse(0, 6, 0.01),))}
    building = Building(
        "=Sports, etc", 123.456, "Leisure", WeeklyHours((0, 2), 7.25, 24), "Clubs", tariffs, ("@a.example",)
    )
    config = replace(CONFIG, calendars={"Clubs": Calendar("SE")}).with_building(building, ["Gym", "007"])
    table = build_building_table(config, METERS)
    assert import_table(to_csv(table), config) == config
    assert list_changes(table, build_building_table(import_table(to_csv(table)), METERS)).empty
    assert import_table(to_csv(build_building_table(CONFIG, METERS))) == CONFIG


def test_spreadsheet_with_own_headers_and_a_row_for_each_meter():
    config = import_table(
        "Our estate;;\n\n"
        "Site;BUILDING NAME;Gross floor area (sq ft);Meter ID;Opens;Closes;Caretaker;Gas price;Calendar\n"
        "North;Sports centre;10 000;gym;08:00;22:00;ann@a.example;0,05;Clubs\n"
        ";;;Gym gas;;;bob@a.example;;\n"
        ";;;;;;;;\n"
        "North;sports centre;;7;;;;;clubs\n"
        "South;Town hall;n/a;Hall;;;;;\n"
        ";Total;10 000;;;;;;\n"
    )
    groups = {"Sports centre": ["Gym", "007", "Gym gas"], "Town hall": ["Hall", "Hall kitchen"]}
    assert config.group_by_building(METERS) == groups | {"Pool, deep; end": ["Pool, deep; end"]}
    building = config.get_building("007")
    assert (building.floor_area_m2, building.people) == (929.03, ("ann@a.example", "bob@a.example"))
    assert config.get_configured_calendar("Gym") == Calendar("NO", opening_hours=WeeklyHours(WEEKDAYS, 8, 22))
    assert [config.get_prices(each).get_tariff("gas", "kWh").price_per_unit for each in ("Gym", "Hall")] == [0.05, 0.04]


def test_omitted_columns_are_kept_and_a_renamed_building_keeps_its_settings():
    config = CONFIG.with_building(Building("Hall", 900, "Office", people=("Ann",)), ["Hall"])
    assert import_table("Building,Type\nHall,\n", config).buildings == {"Hall": Building("Hall", 900, people=("Ann",))}
    renamed = import_table("Building,Meters\nTown hall,Hall\n", config)
    assert renamed.buildings == {"Town hall": replace(config.buildings["Hall"], name="Town hall")}
    assert renamed.get_building("Hall kitchen").name == "Town hall"


def test_edited_table_moves_a_meter_that_is_listed_twice_and_removes_a_deleted_row():
    config = CONFIG.with_building(Building("Annex", 50), ["007"])
    rows = [{"Building": "Gym", "Meters": "Gym; Gym gas"}, {"Building": "Hall", "Meters": "Hall; Gym gas"}]
    edited = apply_building_rows(config, METERS, [BuildingRow("Row", each) for each in rows], is_complete=True)
    assert list(edited.list_buildings(METERS)) == ["Gym", "Hall", "007", "Pool, deep; end"]
    assert edited.group_by_building(METERS)["Hall"] == ["Hall", "Hall kitchen", "Gym gas"]


def test_every_invalid_row_is_named():
    with pytest.raises(MeterwatchError) as error:
        import_table("Name,Area,Meters\nA,big,\nB,5,Gym gs\n\nC,5,Hall\nD,5,Hall\nC,6,\n,7,\nE,-1,\n")
    for expected in (
        'Row 2: the floor area must be a number above 0, not "big"',
        'Row 3: this site has no meter "Gym gs" (did you mean "Gym gas")',
        "Row 6: the meter Hall is also listed under C",
        'Row 7: Floor area (m²) of C is "6" here and "5" in Row 5',
        "Row 8: a building needs a name",
        "Row 9: the floor area",
    ):
        assert expected in str(error.value)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "no header row"),
        ("time,kwh\n1,2\n", "no header row"),
        ("Building,Area\n", "no rows"),
        ("Building,Area\nA,1,200\n", "Row 2 has more cells"),
    ],
)
def test_other_files_are_refused(content, message):
    with pytest.raises(MeterwatchError, match=message):
        import_table(content)


def test_200_buildings_are_imported():
    meters = {f"M{number}": METERS["Gym"] for number in range(400)}
    rows = [f"B{number},{number + 1},M{number},M{number + 200}" for number in range(200)]
    config = import_table("\n".join(["Building,m2,Electricity meter,Gas meter", *rows]), meters=meters)
    assert [config.get_building(name).floor_area_m2 for name in meters] == [*range(1, 201)] * 2


def test_workbook_is_read_from_the_sheet_with_the_table():
    rows = [["Estate"], ["Building", "Area m2", "Meters", "Electricity price"], ["Annex", 123.456, 7, 1.234]]
    building = import_table(build_workbook(Notes=[["Read me"]], Buildings=rows)).get_building("007")
    assert (building.name, building.floor_area_m2) == ("Annex", 123.456)
    assert building.tariffs["electricity kWh"].price_per_unit == 1.234


@pytest.mark.parametrize("header", ["Primary Use", "Primary Property Type - Self Selected", "Building type"])
def test_type_header_is_recognized(header):
    assert import_table(f"Property Name,{header}\nGym,Office").buildings["Gym"].type == "Office"
