from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from core import api
from core.domain.incident_kind import Kind
from core.domain.plausibility import find_implausible_readings
from tests.support.buildings import SETTINGS, TIMEZONE, modify_readings, parse_local_time, simulate_building
from tests.support.rules import assert_raised_causally, run_meter, run_rules, simulate_water


def set_readings(meter, start, value, hours=1):
    return modify_readings(meter, start, str(pd.Timestamp(start) + pd.Timedelta(hours=hours)), lambda _: value)


def leave_weekend_on(meter):
    return modify_readings(meter, "2024-06-15", "2024-06-17", 40, hours=range(7, 16))


def check_register(path, register):
    register.rename("Register (kWh)").rename_axis("Time").to_csv(path)
    return api.check(api.read_site(path, TIMEZONE)[0], SETTINGS)


def to_register(meter):
    """Return the running total without the effect of the weather, which the file lacks."""
    return 50_000 + (meter.readings - 0.5 * (15 - meter.temperature_c)).cumsum().shift(fill_value=0)


@pytest.mark.parametrize(("value", "hours"), [(999_999, 1), (-999, 1), (54_321.5, 1), (2**32 - 1, 30)])
def test_an_implausible_reading_costs_nothing_and_hides_nothing(value, hours):
    meter = leave_weekend_on(simulate_building())
    faulty = set_readings(meter, "2024-06-04 10:00", value, hours)
    result = run_meter(faulty)
    fault, weekend = result.incidents
    assert (fault.kind, fault.cost, fault.excess, fault.duration_hours) == (Kind.IMPLAUSIBLE, 0, 0, hours)
    assert (weekend.kind, weekend.excess) == (Kind.LEFT_ON, pytest.approx(720, rel=0.15))
    expected = run_meter(set_readings(meter, "2024-06-04 10:00", np.nan, hours)).predictions["School"].frame
    pd.testing.assert_frame_equal(result.predictions["School"].frame, expected)
    assert_raised_causally(faulty, result.incidents)


@pytest.mark.parametrize("start", ["2024-01-01 00:00", "2024-03-05 10:00"])
def test_an_implausible_training_reading_is_screened(start):
    result = run_meter(set_readings(simulate_building(), start, 999_999))
    assert result.incidents == []
    assert result.predictions["School"].frame[["observed", "upper"]].max().max() < 90


def test_a_real_spike_is_costed():
    (spike,) = run_meter(set_readings(simulate_building(), "2024-06-04 10:00", 400)).incidents
    assert (spike.kind, spike.excess) == (Kind.SPIKE, pytest.approx(335, rel=0.05))


def test_a_boiler_that_was_idle_and_a_burst_pipe_are_plausible():
    boiler = modify_readings(simulate_building(), "2024-01-01", "2024-04-01", lambda readings: readings / 1000)
    assert not find_implausible_readings(replace(boiler, commodity="gas")).any()
    pipe = simulate_water()
    assert not find_implausible_readings(
        set_readings(replace(pipe, readings=pipe.readings / 20), "2024-06-04", 8)
    ).any()


def test_a_lasting_change_of_scale_is_accepted_after_four_days():
    meter = modify_readings(simulate_building(), "2024-06-04", "2025-01-01", lambda readings: readings * 1000)
    assert 72 <= find_implausible_readings(meter).sum() <= 120


def test_a_replaced_register_is_a_meter_fault(tmp_path):
    register = to_register(simulate_building())
    register[parse_local_time("2024-06-04 10:00") :] += 300_000
    result = check_register(tmp_path / "register.csv", register)
    assert [(incident.kind, incident.cost) for incident in result.incidents] == [(Kind.IMPLAUSIBLE, 0)]
    assert all(prediction.frame["observed"].max() < 90 for prediction in result.predictions.values())


@pytest.mark.parametrize(("is_left_on", "kind", "excess"), [(True, Kind.LEFT_ON, 720), (False, Kind.NO_DATA, 0)])
def test_a_register_gives_the_use_inside_its_gap(tmp_path, is_left_on, kind, excess):
    register = to_register(leave_weekend_on(simulate_building()) if is_left_on else simulate_building())
    register[parse_local_time("2024-06-14 20:00") : parse_local_time("2024-06-17 04:00")] = np.nan
    result = check_register(tmp_path / "register.csv", register.dropna())
    (incident,) = result.incidents
    assert (incident.kind, incident.excess) == (kind, pytest.approx(excess, rel=0.25))
    assert incident.cost == pytest.approx(0.16 * incident.excess)
    assert incident.raised == parse_local_time("2024-06-15 07:00")


@pytest.mark.parametrize(
    ("interval", "hours", "fill_value"),
    [("D", 72, np.nan), ("D", 72, 0), ("h", 3, np.nan), ("h", 200, 0), ("15min", 20, 0)],
)
def test_a_catch_up_reading_is_one_incident_with_no_cost(interval, hours, fill_value):
    meter = simulate_building(interval=interval)
    start = meter.readings.index.get_loc(parse_local_time("2024-06-04" if interval == "D" else "2024-06-04 09:00"))
    end = start + pd.Timedelta(hours=hours) // meter.interval
    meter.readings.iloc[end] += meter.readings.iloc[start:end].sum()
    meter.readings.iloc[start:end] = fill_value
    (incident,) = run_meter(meter).incidents
    assert (incident.kind, incident.cost) == (Kind.CATCH_UP, 0)
    assert (incident.start, incident.end) == tuple(meter.readings.index[[start, end + 1]])
    assert_raised_causally(meter, [incident])


def test_a_boiler_that_restarts_is_no_catch_up():
    meter = set_readings(replace(simulate_building(), commodity="gas"), "2024-06-04 01:00", 0, 2)
    assert run_rules(set_readings(meter, "2024-06-04 03:00", 65)) == []
