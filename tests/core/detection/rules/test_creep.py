from dataclasses import replace
from datetime import date

import numpy as np
import pandas as pd
import pytest

from core.domain.incident_kind import Kind
from core.domain.settings import Settings
from core.domain.site import Feedback
from tests.support.buildings import modify_readings, parse_local_time, simulate_building
from tests.support.rules import assert_raised_causally, make_ramp, make_step, run_meter

SETTINGS = Settings(learn_until=date(2023, 12, 31))
RAMP = make_ramp(10, "2024-02-04", 169)


def simulate_change(change, first="2023-01-01", **options):
    meter = simulate_building(first=first, **options)
    added = np.asarray(change(meter.readings.index)) * (meter.interval / pd.Timedelta(hours=1))
    return replace(meter, readings=meter.readings + added)


@pytest.mark.parametrize("interval", ["15min", "h", "D"])
@pytest.mark.parametrize("first", ["2023-01-01", "2023-10-01"])
def test_a_creep_is_one_incident_of_its_true_size(first, interval):
    (creep,) = run_meter(simulate_change(RAMP, first, interval=interval), SETTINGS).incidents
    assert (creep.kind, creep.is_open) == (Kind.BASELOAD_RISE, True)
    assert creep.excess == pytest.approx(20_280, rel=0.15)
    assert creep.excess_lower < 20_280 < creep.excess_upper
    assert abs(creep.start - parse_local_time("2024-02-04")) < pd.Timedelta(days=15)
    assert creep.raised < parse_local_time("2024-05-22" if first == "2023-01-01" else "2024-07-01")


def test_a_creep_that_began_in_the_training_period_is_found():
    (creep,) = run_meter(simulate_change(RAMP, "2024-01-01"), Settings()).incidents
    assert creep.excess == pytest.approx(20_280, rel=0.15)


def test_a_creep_hides_no_other_fault_and_ignores_later_readings():
    meter = modify_readings(simulate_change(RAMP), "2024-06-22", "2024-06-24", 40, hours=range(7, 16))
    incidents = run_meter(meter, SETTINGS).incidents
    assert [incident.kind for incident in incidents] == [Kind.BASELOAD_RISE, Kind.LEFT_ON]
    assert_raised_causally(meter, incidents, SETTINGS)


def test_a_rise_that_the_previous_year_shared_is_no_creep():
    meter = simulate_change(lambda index: 6 - 6 * np.cos(index.day_of_year / 365 * 2 * np.pi))
    assert run_meter(meter, SETTINGS).incidents == []


def test_a_rise_that_the_weather_explains_is_no_creep():
    meter = simulate_building(first="2023-10-01")
    cooling = np.asarray(make_ramp(20, "2024-02-04", 169)(meter.readings.index))
    meter = replace(meter, readings=meter.readings + cooling / 2, temperature_c=meter.temperature_c - cooling)
    assert Kind.BASELOAD_RISE not in [incident.kind for incident in run_meter(meter, SETTINGS).incidents]


def test_a_step_is_reported_once():
    (step,) = run_meter(simulate_change(make_step(10, "2024-03-05")), SETTINGS).incidents
    assert step.raised < parse_local_time("2024-03-10")


def test_a_repair_ends_a_creep():
    meter = simulate_change(lambda index: RAMP(index) * (index < parse_local_time("2024-07-21")), until="2024-09-15")
    (creep,) = [each for each in run_meter(meter, SETTINGS).incidents if not each.explanation]
    assert not creep.is_open
    assert abs(creep.end - parse_local_time("2024-07-21")) <= pd.Timedelta(days=7)


def test_a_creep_that_stays_stops_growing_and_becomes_a_question():
    (creep,) = run_meter(simulate_change(RAMP, until="2025-06-01"), SETTINGS).incidents
    assert creep.is_possible_new_normal
    assert creep.end < parse_local_time("2025-02-20")


def test_a_new_normal_ends_a_creep():
    feedback = {"School": Feedback(new_normal_dates=(date(2024, 6, 16),))}
    creep = run_meter(simulate_change(RAMP), SETTINGS, feedback=feedback).incidents[0]
    assert (creep.end, creep.is_open) == (parse_local_time("2024-06-16"), False)
