from dataclasses import replace
from datetime import date

import pandas as pd
import pytest

from core import api
from tests.support.buildings import SETTINGS, make_site, modify_readings, simulate_building

SITE = make_site(*(simulate_building(name, seed=seed) for seed, name in enumerate(["Main", "Wing", "Gym"])))

INVALID_CALLS = [
    ("preset", lambda: api.Settings.of("modern")),
    ("preset", lambda: api.Settings(preset="modern")),
    ("changes", lambda: api.Settings.of("classic", trees=3)),
    ("model", lambda: api.Settings(model="network")),
    ("features", lambda: api.Settings(features="temperature")),
    ("features", lambda: api.Settings(features={"wind"})),
    ("windows", lambda: api.Settings(windows=24)),
    ("learn_until", lambda: api.Settings(learn_until="2024-05-01")),
    ("learn_until", lambda: api.Settings(learn_until=pd.Timestamp("2024-05-01"))),
    ("learn_from", lambda: api.Settings(learn_from=date(2024, 6, 1), learn_until=date(2024, 5, 1))),
    ("gap_hours", lambda: api.Windows(gap_hours=1.5)),
    ("output_hours", lambda: api.Windows(output_hours=5)),
    ("trees", lambda: api.Forest(trees="16")),
    ("price_per_unit", lambda: api.Tariff(float("nan"), 0.2)),
    ("to_hour", lambda: api.TimeOfUse(22, 30, 0.1)),
    ("tariffs", lambda: api.Prices("£", {"electricity": api.Tariff(0.25, 0.2)})),
    ("tariffs", lambda: api.Prices("£", {"electricity kWh": 0.25})),
    ("prices", lambda: replace(SITE, prices=0.25)),
    ("timezone", lambda: replace(SITE, timezone="Oslo")),
    ("readings", lambda: api.Meter("Main", SITE.meters["Main"].readings.tz_localize(None), pd.Timedelta("1h"))),
    ("holidays", lambda: api.Calendar("XX").get_days(date(2024, 1, 1), date(2024, 1, 2))),
    ("files", lambda: api.read_site([], "UTC")),
    ("files", lambda: api.read_site(None, "UTC")),
    ("options", lambda: api.read_site("readings.csv", "UTC", options={"unit": "kW"})),
    ("main", lambda: api.with_main_meter(SITE, "Hall")),
    ("sub_meters", lambda: api.with_main_meter(SITE, "Main", ["Hall"])),
    ("site", lambda: api.check((SITE, []))),
    ("settings", lambda: api.check(SITE, "classic")),
    ("sensitivity", lambda: api.check(SITE, SETTINGS, 0)),
]


@pytest.mark.parametrize(("parameter", "call"), INVALID_CALLS)
def test_invalid_input_is_refused_with_its_parameter(parameter, call):
    with pytest.raises(api.MeterwatchError) as raised:
        call()
    assert raised.value.parameter == parameter


def test_preset_names_ignore_letter_case():
    assert api.Settings.of("Recommended") == api.Settings()
    assert api.Settings.of("CLASSIC").preset == "classic"


def test_a_cycle_of_main_meters_is_refused():
    nested = api.with_main_meter(api.with_main_meter(SITE, "Main", ["Wing"]), "Wing", "Gym")
    assert nested.main_meters == {"Wing": "Main", "Gym": "Wing"}
    with pytest.raises(api.MeterwatchError, match="Wing in Main in Gym in Wing"):
        api.with_main_meter(nested, "Gym", ["Main"])


def test_a_result_is_saved_to_a_string_path(tmp_path):
    result = api.check(SITE.select_meters("Gym"), SETTINGS)
    result.save(str(tmp_path / "out"))
    assert len(pd.read_csv(tmp_path / "out" / "predictions.csv")) == len(result.predictions["Gym"].judged) == 56 * 24


def test_check_raises_when_every_meter_fails():
    with pytest.raises(api.MeterwatchError, match="School has 5 days"):
        api.check(make_site(simulate_building(until="2024-01-05")))


def test_changed_commodity_reprices_the_incidents():
    site = make_site(modify_readings(simulate_building(), "2024-06-07 18:00", "2024-06-10 05:00", 30))
    incidents = api.check(api.with_meter_type(site, commodity="heat"), SETTINGS).incidents
    incident = max(incidents, key=lambda each: each.cost)
    assert (incident.commodity, incident.cost) == ("heat", pytest.approx(0.08 * incident.excess))


@pytest.mark.parametrize(
    ("arguments", "parameter"),
    [({"commodity": "water"}, "commodity"), ({"role": "solar"}, "role"), ({"meters": "Pool"}, "meters")],
)
def test_invalid_meter_type_names_the_parameter(arguments, parameter):
    with pytest.raises(api.MeterwatchError) as caught:
        api.with_meter_type(make_site(simulate_building()), **arguments)
    assert caught.value.parameter == parameter
