from dataclasses import replace
from datetime import date

import numpy as np
import pytest

from core import api
from core.analytics.bills.matching import apply_bill_matches, find_bill_matches
from core.analytics.bills.reconciliation import spread_bills
from core.analytics.bills.review import get_flag_key
from core.daily_run import run_daily
from core.domain.building import Building
from core.domain.project import Project
from core.errors import MeterwatchError
from core.service import bill_matches
from core.service.anonymization import create_anonymous_copy
from core.service.bill_flags import load_flagged_bills, set_flag_dismissed
from core.service.bills import delete_billed_meter, import_bills
from core.service.workspace import Workspace
from tests.support.bills import BOILER, make_bill_file, make_billed_meters, scale_bill, simulate_bills
from tests.support.buildings import TIMEZONE, make_site
from tests.support.storage import import_meters

BILLS = simulate_bills(noise=0.01)


def scale_bills(factor, bills=BILLS):
    return [replace(bill, quantity=bill.quantity * factor) for bill in bills]


@pytest.fixture
def service(tmp_path):
    service = Workspace(tmp_path).create_site("Town", TIMEZONE)
    import_meters(service, BOILER)
    return service


@pytest.mark.parametrize(
    ("name", "bills", "unit", "is_match"),
    [
        ("Account 1", BILLS, "kWh", True),
        ("Account 1", scale_bills(1 / 29.3071), "therm", True),
        ("Account 1", scale_bills(1 / 11.2), "m3", True),
        ("Account 1", BILLS, "m3", False),
        ("Account 1", BILLS[:5], "kWh", False),
        ("Account 1", scale_bills(1.015, simulate_bills(6, 0)), "kWh", False),
        ("Account 1", scale_bills(1.015, simulate_bills(12, 0)), "kWh", True),
        ("Account 1", scale_bills(1.03), "kWh", False),
        ("Account 1", scale_bills(0), "kWh", False),
        ("Boiler gas", scale_bills(1.03)[:3], "kWh", True),
        ("Boiler gas", scale_bills(1.1), "kWh", False),
    ],
)
def test_match_depends_on_error_bill_count_and_building(name, bills, unit, is_match):
    site = make_site(BOILER, bills=make_billed_meters(bills, name, unit))
    assert find_bill_matches(site) == ({name: "Boiler"} if is_match else {})


def test_only_the_closest_of_concurrent_accounts_matches():
    bills = make_billed_meters(scale_bills(1.01), "Account 1") | make_billed_meters(BILLS, "Account 2")
    annex = replace(BOILER, name="Annex", readings=BOILER.readings * 0.97)
    assert find_bill_matches(make_site(annex, BOILER, bills=bills)) == {"Account 2": "Boiler"}


def test_consecutive_accounts_match_one_meter():
    bills = make_billed_meters(BILLS[:12], "Old supplier") | make_billed_meters(BILLS[12:], "New supplier")
    site = make_site(BOILER, bills=bills)
    assert apply_bill_matches(site, find_bill_matches(site)).bills == make_billed_meters(BILLS)


def test_confirmation_moves_the_meter_to_the_building_of_its_bills(service):
    import_bills(service, make_billed_meters(BILLS, "Library gas"), "Bills")
    service.update_config(buildings={"Library": Building("Library", 900, people=("ann",))})
    bill_matches.link_matching_bills(service)
    assert service.load_config().get_building("Boiler").name == "Boiler"
    bill_matches.confirm_bill_links(service, ["Library gas"])
    assert service.load_config().get_building("Boiler").name == "Library"


def test_bills_are_spread_in_the_unit_of_the_readings():
    by_volume = replace(BOILER, readings=BOILER.readings / 11, unit="m3")
    days = spread_bills(make_billed_meters(BILLS)["Boiler"], by_volume, TIMEZONE)
    assert days["quantity"].sum() == pytest.approx(sum(bill.quantity for bill in BILLS) / 11, rel=0.01)


def test_use_counts_once_until_the_match_is_undone(service):
    def sum_energy():
        return api.league_table(service.load_site()).buildings["energy_kwh"].sum()

    expected = sum_energy()
    import_bills(service, make_billed_meters(BILLS, "Account 1"), "Bills")
    service.update_config(projects={"Pump": Project("Pump", ("Account 1",), date(2024, 3, 1), date(2024, 3, 2))})
    assert bill_matches.link_matching_bills(service) == {"Account 1": "Boiler"}
    assert sum_energy() == pytest.approx(expected)
    assert service.load_config().projects["Pump"].meters == ("Boiler",)
    assert bill_matches.list_bill_links(service, unconfirmed_only=True) == {"Account 1": "Boiler"}
    bill_matches.confirm_bill_links(service, ["Account 1"])
    assert bill_matches.list_bill_links(service, unconfirmed_only=True) == {}

    bill_matches.unlink_bills(service, "Boiler")
    assert bill_matches.link_matching_bills(service) == bill_matches.list_bill_links(service) == {}
    assert sum_energy() > 1.8 * expected


def test_unchanged_inputs_load_no_readings(service, monkeypatch):
    import_bills(service, make_billed_meters(scale_bills(2), "Account 1"), "Bills")
    assert bill_matches.link_matching_bills(service) == {}
    monkeypatch.setattr(type(service), "load_site", None)
    assert bill_matches.link_matching_bills(service) == {}


def test_daily_run_and_read_site_match_bills(tmp_path):
    service = Workspace(tmp_path).create_site("Town", TIMEZONE)
    paths = [service.inbox_directory / name for name in ("bills.csv", "readings.csv")]
    paths[0].write_bytes(make_bill_file(simulate_bills(6, 0), "Account 1").content)
    readings = BOILER.readings["2024-07-01":]
    readings = readings * np.random.default_rng(0).normal(1, 0.05, len(readings))  # a smooth series reads as a register
    readings.rename("Boiler gas (kWh)").rename_axis("timestamp").to_csv(paths[1])
    site = api.read_site(paths, TIMEZONE)[0]
    assert site.bills.keys() == site.meters.keys()
    assert run_daily(Workspace(tmp_path), backup_count=0) == []
    assert list(bill_matches.list_bill_links(service)) == ["Account 1"]


def test_dismissed_flag_returns_when_restored_or_rebilled(service):
    def dismiss_flag(user, is_dismissed):
        set_flag_dismissed(user, "Boiler", flag_key, is_dismissed)

    import_bills(service, make_billed_meters(scale_bill(BILLS, -1, 1.5)), "Bills")
    config = service.load_config().with_building(Building("Boiler", people=("ann",)))
    service.update_config(buildings=config.with_building(Building("Gym", people=("bob",))).buildings)
    flag_key = get_flag_key(load_flagged_bills(service).iloc[0])
    people = ("ann", "bob")
    ann, bob = (replace(service, database=replace(service.database, people=frozenset({each}))) for each in people)
    with pytest.raises(MeterwatchError, match="not yours"):
        dismiss_flag(bob, True)
    with pytest.raises(MeterwatchError, match="read-only"):
        dismiss_flag(service.restrict_to("ann"), True)
    dismiss_flag(ann, True)
    for each in (service, ann, create_anonymous_copy(service, "Site 1")):
        assert load_flagged_bills(each).empty
    dismiss_flag(service, False)
    assert len(load_flagged_bills(service)) == 1

    dismiss_flag(service, True)
    import_bills(service, make_billed_meters(scale_bill(BILLS, -1, 1.4)), "Rebill")
    assert len(load_flagged_bills(service)) == 1
    delete_billed_meter(service, "Boiler")
    import_bills(service, make_billed_meters(scale_bill(BILLS, -1, 1.5)), "Bills")
    assert len(load_flagged_bills(service)) == 1
