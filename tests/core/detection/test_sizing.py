"""Sizing on simulated meters whose use drops permanently before, during or after a known fault."""

import pandas as pd
import pytest

from core.api import check
from core.detection.incidents import compute_incident_reference
from core.domain.config import DEFAULT_SENSITIVITY
from tests.support.buildings import (
    SETTINGS,
    make_site,
    modify_readings,
    parse_local_time,
    simulate_building,
    truncate_meter,
)

SCHOOL = simulate_building(until="2024-11-30")
FAULT_START = "2024-09-02 09:00"
NIGHTLY_FAULT = {"change": 10, "hours": [20, 21, 22, 23, 0, 1, 2, 3]}
DAYTIME_FAULT = {"change": 12, "hours": range(9, 14), "weekdays": range(5)}
STEP_FAULT = {"change": 8}


def scale_readings(meter, start, factor, **selection):
    return modify_readings(meter, start, "2025", lambda readings: factor * readings, **selection)


def inject_fault(normal, end, fault):
    """Return `normal` with `fault` from `FAULT_START` to `end`, and the injected excess."""
    faulty = modify_readings(normal, FAULT_START, end, **fault)
    return faulty, (faulty.readings - normal.readings).sum()


def detect_waste(meter):
    """Return the only incident of `meter` with a positive excess, and the rows of its reference."""
    site = make_site(meter)
    result = check(site, SETTINGS)
    (incident,) = (each for each in result.incidents if each.excess > 0)
    return incident, compute_incident_reference(site, result.predictions[meter.name], incident, DEFAULT_SENSITIVITY)


@pytest.mark.parametrize(
    ("drop_start", "factor", "fault"),
    [("2024-08-05", 0.75, NIGHTLY_FAULT), ("2024-06-03", 0.75, DAYTIME_FAULT), ("2024-06-03", 0.75, STEP_FAULT)],
)
def test_a_fault_after_a_lasting_drop_has_its_size_and_a_reference_that_matches_earlier_readings(
    drop_start, factor, fault
):
    faulty, injected = inject_fault(scale_readings(SCHOOL, drop_start, factor), "2024-10-07", fault)
    incident, rows = detect_waste(faulty)
    assert incident.excess == pytest.approx(injected, rel=0.1)
    previous_week = rows[incident.start - pd.Timedelta(days=7) : incident.start].iloc[:-1]
    assert previous_week["reference"].mean() == pytest.approx(previous_week["observed"].mean(), rel=0.02)


def test_a_lasting_drop_at_the_end_of_a_step_does_not_inflate_its_excess():
    faulty, injected = inject_fault(scale_readings(SCHOOL, "2024-10-07", 0.75), "2024-10-07", STEP_FAULT)
    assert detect_waste(faulty)[0].excess == pytest.approx(injected, rel=0.1)


def test_a_lasting_drop_in_other_hours_does_not_prolong_a_recurrence():
    normal = scale_readings(SCHOOL, "2024-09-17", 0.6, hours=range(4, 20))
    faulty, injected = inject_fault(normal, "2024-09-17 09:00", NIGHTLY_FAULT)
    incident, _ = detect_waste(faulty)
    assert abs(incident.end - parse_local_time("2024-09-17 04:00")) <= pd.Timedelta(days=1)
    assert incident.excess == pytest.approx(injected, rel=0.1)


@pytest.mark.parametrize("fault", [NIGHTLY_FAULT, STEP_FAULT])
def test_readings_after_the_last_counted_day_do_not_change_the_excess(fault):
    faulty, _ = inject_fault(scale_readings(SCHOOL, "2024-11-02", 0.95), "2024-11-12", fault)
    earlier, _ = detect_waste(truncate_meter(faulty, parse_local_time("2024-11-01")))
    later, _ = detect_waste(faulty)
    assert earlier.is_possible_new_normal
    assert later.excess == pytest.approx(earlier.excess, rel=1e-5)
