from dataclasses import replace

import pytest

from core.domain.building import Building, infer_building_name
from core.domain.calendar import Calendar, WeeklyHours
from core.domain.config import SiteConfig
from tests.support.storage import make_meter

LATE_HOURS = WeeklyHours(from_hour=12, to_hour=22)


@pytest.mark.parametrize(
    ("meter", "expected"),
    [
        ("High school gas", "High school"),
        ("Library (water)", "Library"),
        ("Gas - Town hall", "Town hall"),
        ("Depot_main_meter", "Depot"),
        ("Electricity", "Main building"),
        ("Water treatment plant", "Water treatment plant"),
        ("Las Vegas", "Las Vegas"),
        ("gas-17", "gas-17"),
    ],
)
def test_building_name_is_inferred_from_the_meter(meter, expected):
    assert infer_building_name(meter) == expected


def test_calendar_edit_is_stored_where_each_part_comes_from():
    config = SiteConfig(calendars={"Clubs": Calendar("NO")}).with_building(Building("Gym", opening_hours=LATE_HOURS))
    config = config.with_building(Building("Pool", calendar_name="Clubs"))
    calendar = Calendar("SE", opening_hours=replace(LATE_HOURS, to_hour=23))
    edited = config.with_configured_calendar("Gym gas", calendar).with_configured_calendar("Pool", Calendar("DK"))
    calendars = [edited.get_configured_calendar(meter) for meter in ("Gym", "Pool", "Hall")]
    assert calendars == [calendar, Calendar("DK"), Calendar("SE")]


def test_only_a_change_of_schedule_changes_the_model_inputs():
    config = SiteConfig().with_building(Building("Gym", opening_hours=LATE_HOURS))
    assert SiteConfig().has_same_model_inputs(SiteConfig().with_building(Building("Gym", 900, "Leisure"), ["Pool"]))
    assert not config.has_same_model_inputs(SiteConfig())
    assert not config.has_same_model_inputs(config.with_meter_config("Pool", building="Gym"))


def test_only_a_meter_of_the_whole_building_has_its_area():
    meters = {name: make_meter([1], name=name) for name in ("Hall", "Kitchen", "Lights", "East", "West")}
    meters["Hall gas"] = make_meter([1], name="Hall gas", commodity="gas")
    config = SiteConfig().with_building(Building("Hall", 900)).with_building(Building("Gym", 500), ["East", "West"])
    config = config.with_meter_config("Kitchen", main_meter="Hall", served_area_m2=80)
    config = config.with_meter_config("Lights", main_meter="Hall")
    assert config.get_floor_areas(meters) == {"Hall": 900, "Kitchen": 80, "Hall gas": 900}
