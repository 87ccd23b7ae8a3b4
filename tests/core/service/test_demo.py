import subprocess
import sys
from datetime import date

import pandas as pd
import pytest

from core.analytics.bills.review import BillStatus
from core.domain.incident_record import Verdict
from core.domain.time import DAY, WEEK
from core.service.bill_flags import load_flagged_bills
from core.service.budgets import load_year_review
from core.service.demo import DATA_DIRECTORY, create_demo_copy, load_demo_site
from core.service.opportunities import list_opportunities
from core.service.projects import load_verified_savings


@pytest.mark.parametrize("script", ["simulate_district.py", "simulate_ridership.py"])
def test_simulation_scripts_reproduce_the_committed_files(script, tmp_path):
    subprocess.run([sys.executable, DATA_DIRECTORY / script, tmp_path], check=True)
    assert list(tmp_path.glob("*.csv"))
    for path in tmp_path.iterdir():
        if path.suffix == ".csv":
            pd.testing.assert_frame_equal(pd.read_csv(path), pd.read_csv(DATA_DIRECTORY / path.name), atol=0.11)
        else:
            assert path.read_text() == (DATA_DIRECTORY / path.name).read_text()


def test_demo_site_has_all_readings_and_weather():
    site = load_demo_site()
    assert [len(meter.readings) * meter.interval for meter in site.meters.values()] == [730 * DAY] * 11
    assert site.weather.index.equals(site.meters["High school"].readings.index)
    assert (site.meters["Middle school water"].commodity, site.meters["Middle school water"].unit) == ("water", "m3")


def test_injected_fault_matches_its_ground_truth():
    fault = pd.read_csv(DATA_DIRECTORY / "faults.csv").query("kind == 'left on out of hours'").iloc[-1]
    readings = load_demo_site().meters[fault["meter"]].readings
    start, end = pd.Timestamp(fault["start"]), pd.Timestamp(fault["end"])
    excess_over_previous_week = readings[start:end].sum() - readings[start - WEEK : end - WEEK].sum()
    assert excess_over_previous_week == pytest.approx(fault["excess"], rel=0.1)


def test_every_demo_meter_is_in_a_configured_building():
    site = load_demo_site()
    assert site.group_by_building(site.all_meters).keys() == site.buildings.keys()
    assert site.meters["Middle school solar"].role == "generation"


def test_injected_bills_habit_and_saving_are_recovered():
    service = create_demo_copy()
    flags = load_flagged_bills(service).set_index("meter")["status"].to_dict()
    assert flags == {"District office electricity": BillStatus.HIGH, "Elementary school": BillStatus.OVERCHARGE}
    largest = list_opportunities(service)[0]
    assert (largest.meter, largest.kind) == ("High school gas", "heating on closed days")
    saving = load_verified_savings(service, date(2026, 1, 1), date(2026, 12, 31)).quantities["therm"]
    injected = load_demo_site().meters["Middle school gas"].readings["2026-01-03":].sum() * 0.22 / 0.78
    assert saving.lower > 0 and saving.value == pytest.approx(injected, rel=0.1)


def test_demo_budgets_are_close_to_the_forecast():
    table = load_year_review(create_demo_copy()).tabulate_budgets()
    assert len(table) == 10 and table["budget"].tolist() == pytest.approx(table["forecast"].tolist(), rel=0.1)


def test_demo_copies_are_evaluated_and_independent():
    first, second = create_demo_copy(), create_demo_copy()
    first.record_verdict([1], Verdict.FALSE_ALARM)
    verdicts = [each.list_incident_records()[0].verdict for each in (first, second, create_demo_copy())]
    assert verdicts == [Verdict.FALSE_ALARM, None, None]
