"""Stored tables are updated only where their inputs changed, and equal those that are computed from nothing."""

from dataclasses import replace
from datetime import date

import numpy as np
import pandas as pd
import pytest

from core import api
from core.analytics import reporting_period
from core.domain.bill import Bill, BilledMeter
from core.domain.building import Building
from core.domain.calendar import Calendar, DayRange
from core.domain.config import MeterConfig, SiteConfig
from core.domain.incident_record import Verdict
from core.domain.project import Project
from core.service import derived
from core.service.bill_review import load_bill_review
from core.service.bills import import_bills
from core.service.budgets import load_annual_usage, load_year_review
from core.service.derived import TablePlan, load_derived_table
from core.service.league import load_league_table, load_period_usage
from core.service.opportunities import list_opportunities, load_estimates
from core.service.placebo import load_placebo_table
from core.service.site_service import SiteService
from core.service.workspace import Workspace, create_temporary_copy
from core.storage.database import Database
from core.storage.derived_tables import read_derived_table
from tests.support.buildings import TIMEZONE, parse_local_time
from tests.support.storage import (
    add_load,
    import_meters,
    make_incident,
    make_meter,
    simulate_building,
    store_incidents,
    truncate_meter,
)


def make_weather(start, hour_count, mean=5.0):
    index = pd.date_range(parse_local_time(start), periods=hour_count, freq="h", unit="ns").tz_convert("UTC")
    return pd.DataFrame({"temperature_c": mean + 8 * np.sin(np.arange(hour_count) / 700)}, index)


@pytest.fixture
def service(tmp_path):
    config = SiteConfig(meter_configs={"Kitchen": MeterConfig(main_meter="Hall", building="Canteen")})
    service = Workspace(tmp_path).create_site("School", TIMEZONE, config)
    import_meters(service, *(make_meter([1] * 48, name=name) for name in ("Gym", "Hall", "Kitchen")))
    return service


def update_totals(service, cutoff=None, key=None):
    """Return each meter's total, and the meters that were computed for it."""
    computed = []

    def compute_totals(site):
        computed.extend(site.meters)
        return pd.DataFrame(
            [(each.name, each.readings.sum()) for each in site.meters.values()], columns=["meter", "sum"]
        )

    viewer = replace(service, database=Database(service.database.path, read_only=True))
    table = load_derived_table(
        viewer, "totals", lambda outline: TablePlan(compute_totals, dict.fromkeys(outline.meters, key), cutoff), key
    )
    return table["sum"].tolist(), computed


def test_only_the_buildings_with_changed_inputs_are_computed(service):
    everything = ["Gym", "Hall", "Kitchen"]
    assert update_totals(service) == ([48, 48, 48], everything)
    assert update_totals(service) == ([48, 48, 48], [])
    import_meters(service, make_meter([3]))
    assert update_totals(service) == ([50, 48, 48], ["Gym"])
    import_meters(service, make_meter([2], name="Kitchen"))
    assert update_totals(service) == ([50, 48, 49], ["Hall", "Kitchen"])
    service.update_config(min_alert_cost=50)
    assert update_totals(service)[1] == []
    service.record_verdict(store_incidents(service, make_incident("2024-01-01 08:00", 5)), Verdict.EXPECTED_EVENT)
    assert update_totals(service)[1] == ["Gym"]
    service.delete_meter("Kitchen")
    assert update_totals(service) == ([50, 48], ["Hall"])
    assert update_totals(service, key="other")[1] == ["Gym", "Hall"]


def test_deleted_meter_leaves_no_row_in_a_table_that_is_not_loaded_again(service):
    update_totals(service)
    service.delete_meter("Gym")
    with service.begin_read() as transaction:
        for name in ("totals", "inputs of totals"):
            assert read_derived_table(transaction, name, None)["meter"].tolist() == ["Hall", "Kitchen"]


def test_changes_after_the_cutoff_are_neither_loaded_nor_computed(service):
    cutoff = date(2024, 1, 1)
    service.add_weather(make_weather("2024-01-01", 24))
    assert update_totals(service, cutoff)[0] == [24, 24, 24]
    import_meters(service, make_meter([5], "2024-01-02"))
    service.add_weather(make_weather("2024-01-02", 24))
    assert update_totals(service, cutoff) == ([24, 24, 24], [])
    import_meters(service, make_meter([5], "2024-01-01 23:00"))
    assert update_totals(service, cutoff) == ([28, 24, 24], ["Gym"])
    service.add_weather(make_weather("2024-01-01 23:00", 1, mean=20))
    assert len(update_totals(service, cutoff)[1]) == 3


def test_reading_that_is_imported_during_a_computation_is_in_the_next_result(service):
    def compute_and_import(site):
        import_meters(service, make_meter([3]))
        return pd.DataFrame({"meter": list(site.meters), "sum": 48.0})

    load_derived_table(service, "totals", lambda outline: TablePlan(compute_and_import, dict.fromkeys(outline.meters)))
    assert update_totals(service) == ([50, 48, 48], ["Gym"])


def load_tables(service):
    loaders = load_estimates, load_period_usage, load_annual_usage, load_bill_review, load_placebo_table
    return [load(service).reset_index(drop=True) for load in loaders]


def assert_tables_equal_new_ones(service):
    copy = create_temporary_copy(service)
    with copy.begin_write() as transaction:
        transaction.execute("DELETE FROM derived_tables")
    for updated, new in zip(load_tables(service), load_tables(copy), strict=True):
        assert len(new)
        pd.testing.assert_frame_equal(updated, new)


@pytest.mark.parametrize("max_meters", [3, 50], ids=["with cutoff", "without cutoff"])
def test_updated_tables_equal_those_computed_from_nothing(tmp_path, monkeypatch, max_meters):
    monkeypatch.setattr(reporting_period, "MAX_METERS_WITHOUT_CUTOFF", max_meters)
    monkeypatch.setattr(derived, "_JOB_READING_COUNT", 30_000)
    monkeypatch.setattr(derived, "_LOADED_JOB_COUNT", 2)
    monkeypatch.setattr(SiteService, "refresh_evaluation", lambda _: None)  # the test stores the incidents
    names = [f"School {letter}" for letter in "ABCDE"]
    meters = [simulate_building(name, 62, seed) for seed, name in enumerate(names)]
    meters[0] = add_load(meters[0], 15, "2024-01-01", "2026-01-01")
    config = SiteConfig(
        buildings={name: Building(name, floor_area_m2=2000, type="School") for name in names},
        projects={"LED": Project("LED", (names[4],), date(2024, 12, 1), date(2024, 12, 1))},
    )
    service = Workspace(tmp_path).create_site("Town", TIMEZONE, config)
    import_meters(service, *(truncate_meter(each, "2025-02-27") for each in meters))
    service.add_weather(make_weather("2024-01-01", 62 * 168))
    bills = [Bill(date(2024, month, 1), date(2024, month + 1, 1), 13_000) for month in range(1, 9)]
    import_bills(service, {names[1]: BilledMeter(names[1], tuple(bills[:-1]))}, "bills.csv")
    load_tables(service)

    import_meters(service, *(truncate_meter(each, "2025-02-28") for each in meters))
    import_meters(service, add_load(truncate_meter(meters[1], "2024-08-01"), 4, "2024-02-01", "2024-08-01"))
    store_incidents(service, make_incident("2024-10-04 19:00", name=names[0]))
    assert_tables_equal_new_ones(service)
    calendar = Calendar(ranges=(DayRange(date(2024, 6, 3), date(2024, 6, 14), "closed"),))
    service.update_config(meter_configs={names[2]: MeterConfig(calendar=calendar)})
    import_bills(service, {names[1]: BilledMeter(names[1], tuple(bills))}, "bills.csv")
    assert_tables_equal_new_ones(service)
    import_meters(service, *meters[1:], make_meter([1] * 48, "2025-03-03", "New"))
    assert_tables_equal_new_ones(service)

    site, league = service.load_site(), load_league_table(service)
    assert league.last == (date(2025, 2, 28) if max_meters == 3 else date(2025, 3, 9))
    pd.testing.assert_series_equal(api.league_table(site).buildings["cost"], league.buildings["cost"])
    pd.testing.assert_frame_equal(
        api.review_year(site, 2025).months, load_year_review(service).months, check_index_type=False
    )
    incidents = [record.incident for record in service.list_incident_records()]
    found = [
        [(each.meter, each.kind, each.avoidable) for each in result]
        for result in (api.find_opportunities(site, incidents), list_opportunities(service))
    ]
    assert found[0] == found[1]
    assert (names[0], "peer_baseload") in [(meter, kind.name.lower()) for meter, kind, _ in found[0]]
