from dataclasses import replace
from datetime import date

import numpy as np
import pandas as pd
import pytest

from core.domain.incident_kind import Kind
from core.domain.settings import Settings
from core.domain.site import Feedback
from core.pipeline import run_pipeline
from tests.support.buildings import make_site, parse_local_time
from tests.support.rules import assert_raised_causally, make_ramp, make_step, run_meter, run_rules, simulate_water

SETTINGS = Settings(learn_until=date(2024, 3, 17))
METER_TYPES = [(0.001, "h"), (0.1, "h"), (1, "h"), (0.01, "15min"), (1, "15min"), (0.001, "D"), (1, "D")]


@pytest.mark.parametrize(("resolution", "interval"), METER_TYPES)
def test_a_healthy_meter_raises_nothing_at_any_resolution(resolution, interval):
    assert run_rules(simulate_water(0, resolution, interval), SETTINGS) == []


@pytest.mark.parametrize("interval", ["h", "15min"])
def test_counting_in_whole_units_adds_no_incident(interval):
    healthy = run_meter(simulate_water(0, 1, interval), SETTINGS)
    assert (healthy.predictions["Water"].resolution, healthy.incidents) == (1, [])
    leaking = run_meter(simulate_water(make_step(0.2, "2024-04-02", "2024-07-02"), 1, interval), SETTINGS)
    assert [incident.kind for incident in leaking.incidents] == [Kind.LEAK]


@pytest.mark.parametrize(("resolution", "interval"), METER_TYPES)
def test_a_leak_is_one_incident_of_its_true_size_at_any_resolution(resolution, interval):
    meter = simulate_water(make_step(0.2, "2024-04-02", "2024-07-02"), resolution, interval)
    (leak,) = run_rules(meter, SETTINGS)
    assert (leak.kind, leak.is_open) == (Kind.LEAK, False)
    assert leak.excess == pytest.approx(437, rel=0.12)
    assert leak.excess_lower < 437 < leak.excess_upper
    assert leak.cost == pytest.approx(3 * leak.excess)
    assert parse_local_time("2024-04-02") < leak.raised <= parse_local_time("2024-04-16")
    assert abs(leak.end - parse_local_time("2024-07-02")) <= pd.Timedelta(days=5)


@pytest.mark.parametrize(("rate", "resolution"), [(0.02, 0.001), (0.1, 1)])
def test_a_leak_that_was_always_there_is_raised_at_the_start(rate, resolution):
    meter = simulate_water(rate, resolution)
    (leak,) = run_meter(meter, SETTINGS).incidents
    assert (leak.kind, leak.is_open) == (Kind.LEAK, True)
    assert leak.raised <= parse_local_time("2024-01-08" if resolution < 1 else "2024-01-22")
    assert leak.excess == pytest.approx(rate * len(meter.readings), rel=0.15)
    assert leak.yearly_cost == pytest.approx(3 * rate * 8760, rel=0.3)


@pytest.mark.parametrize("resolution", [0.001, 1])
def test_a_creeping_leak_is_one_incident_that_ignores_later_readings(resolution):
    meter = simulate_water(make_ramp(0.2, "2024-04-01", 112), resolution)
    (leak,) = run_meter(meter, SETTINGS).incidents
    assert (leak.kind, leak.excess) == (Kind.LEAK, pytest.approx(0.1 * 112 * 24, rel=0.25))
    assert_raised_causally(meter, [leak], SETTINGS)


@pytest.mark.parametrize(
    ("rate", "start"), [(0.5, "2024-05-01 22:00"), (1, "2024-04-28 02:00"), (0.2, "2024-05-02 10:00")]
)
def test_a_sudden_leak_keeps_the_time_at_which_it_was_first_raised(rate, start):
    meter = simulate_water(make_step(rate, start))
    (leak,) = run_meter(meter, SETTINGS).incidents
    assert leak.kind == Kind.LEAK
    assert leak.raised < parse_local_time(start) + pd.Timedelta(days=5)
    assert_raised_causally(meter, [leak], SETTINGS)


@pytest.mark.parametrize("resolution", [0.001, 1])
def test_irrigation_at_night_is_no_leak(resolution):
    meter = simulate_water(lambda index: 2.0 * (index.hour == 2), resolution)
    assert run_meter(meter, SETTINGS).incidents == []


def test_the_excess_never_exceeds_the_metered_use():
    meter = simulate_water(0.3, 1)
    meter.readings[:] = np.diff(np.floor(0.3 * np.arange(len(meter.readings) + 1)))
    leaks = [each for each in run_meter(meter, SETTINGS).incidents if each.kind == Kind.LEAK]
    assert 0 < sum(leak.excess_upper for leak in leaks) <= meter.readings.sum()


def test_a_flow_that_was_accepted_as_normal_is_the_baseline_of_the_next_leak():
    meter = simulate_water(lambda index: 0.2 + make_ramp(0.4, "2024-05-01", 70)(index))
    feedback = {"Water": Feedback(new_normal_dates=(date(2024, 1, 1),))}
    (leak,) = run_meter(meter, SETTINGS, feedback=feedback).incidents
    assert leak.start > parse_local_time("2024-04-30")
    assert leak.excess == pytest.approx(0.4 * 24 * (35 + 12), rel=0.2)


def test_a_leak_that_a_main_meter_includes_is_costed_once():
    main, sub = simulate_water(0.2), simulate_water(0.2, seed=1)
    site = make_site(main, replace(sub, name="Gym"), settings=SETTINGS, main_meters={"Gym": "Water"})
    assert {each.meter: each.counted_in for each in run_pipeline(site).incidents} == {"Water": None, "Gym": "Water"}
