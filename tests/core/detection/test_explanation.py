from dataclasses import replace
from datetime import date

import numpy as np
import pandas as pd
import pytest

from core.api import check
from core.detection import incidents as incidents_module
from core.detection.detector import Alarm
from core.domain.incident_kind import Explanation, Kind
from core.domain.settings import Settings
from tests.support.buildings import TIMEZONE, make_site, modify_readings, parse_local_time, simulate_building

SETTINGS = Settings(learn_until=date(2024, 12, 31))
BASE = simulate_building(until="2025-12-31")
LOCAL = BASE.readings.index.tz_convert(TIMEZONE)
SEASON_C = 10 - 10 * np.cos((LOCAL.day_of_year.to_numpy() - 15) / 365 * 2 * np.pi)
TEMPERATURE_C = SEASON_C + (BASE.temperature_c - 7.5) / 2.5
NOISE = np.random.default_rng(1).normal(0, 1, len(LOCAL))


def mask_period(start, end):
    return (parse_local_time(start) <= LOCAL) & (LOCAL < parse_local_time(end))  # noqa: SIM300


def make_electric_meter(temperature):
    """Return a building whose cooling and heating grow with the square of the temperature's distance from mild."""
    load = 30 + 30 * ((LOCAL.day_of_week < 5) & (LOCAL.hour >= 7) & (LOCAL.hour < 16)) + NOISE
    load = load + 0.2 * np.maximum(temperature - 16, 0) ** 2 + 0.1 * np.maximum(4 - temperature, 0) ** 2
    return replace(BASE, readings=load, temperature_c=temperature)


def make_gas_meter(is_on):
    """Return a boiler that runs from 05:00 to 18:00 while `is_on`, and reads zero otherwise."""
    load = (40 + 5 * np.maximum(16 - TEMPERATURE_C, 0) + 3 * NOISE) * ((LOCAL.hour >= 5) & (LOCAL.hour < 18) & is_on)
    return replace(BASE, readings=load, temperature_c=TEMPERATURE_C, commodity="gas")


def detect_incidents(meter):
    return check(make_site(meter), SETTINGS).incidents


@pytest.mark.parametrize(
    ("start", "end", "change_c", "expected"),
    [("2025-07-14", "2025-07-19", 10, Explanation.HEAT_WAVE), ("2025-01-20", "2025-01-25", -14, Explanation.COLD_SNAP)],
)
def test_extreme_weather_is_explained_and_costs_nothing(start, end, change_c, expected):
    incidents = detect_incidents(make_electric_meter(TEMPERATURE_C + change_c * mask_period(start, end)))
    assert incidents
    assert {(each.explanation, each.cost) for each in incidents if each.excess > 0} == {(expected, 0)}


def test_the_same_excess_in_ordinary_weather_is_waste():
    (incident,) = detect_incidents(modify_readings(make_electric_meter(TEMPERATURE_C), "2025-05-12", "2025-05-17", 30))
    assert (incident.explanation, incident.cost) == (None, pytest.approx(0.16 * 30 * 120, rel=0.1))


def force_alarm(monkeypatch, time, sign):
    """Raise one alarm at `time`, since the classifier often passes over a change that has an ordinary cause."""

    def detect_once(residuals, threshold):
        index = residuals.get_cell(parse_local_time(time))
        return [Alarm(index, slice(index - 3, index + 1), 2.0, sign)]

    monkeypatch.setattr(incidents_module, "DETECTORS", (detect_once,))


@pytest.mark.parametrize(
    ("time", "sign", "expected"),
    [
        ("2025-05-05 10:00", -1, Explanation.HEATING_SEASON_END),
        ("2025-09-25 10:00", 1, Explanation.HEATING_SEASON_START),
    ],
)
def test_the_start_and_end_of_the_heating_season_are_not_waste(monkeypatch, time, sign, expected):
    force_alarm(monkeypatch, time, sign)
    is_on = ~(mask_period("2024-06-01", "2024-10-20") | mask_period("2025-05-05", "2025-09-25"))
    (incident,) = detect_incidents(make_gas_meter(is_on))
    assert (incident.explanation, incident.cost, incident.is_urgent) == (expected, 0, False)


@pytest.mark.parametrize(("extra_kw", "expected"), [(0, Explanation.RETURN_FROM_SHUTDOWN), (20, None)])
def test_a_rise_after_a_shutdown_is_explained_only_up_to_the_earlier_level(monkeypatch, extra_kw, expected):
    force_alarm(monkeypatch, "2025-05-12 04:00", 1)
    meter = modify_readings(make_electric_meter(TEMPERATURE_C), "2025-04-21", "2025-05-12", -15)
    (incident,) = detect_incidents(modify_readings(meter, "2025-05-12", "2025-06-01", extra_kw))
    assert incident.explanation == expected


def test_a_boiler_that_fails_to_start_in_cold_weather_is_urgent():
    (incident,) = detect_incidents(make_gas_meter(~mask_period("2025-01-22", "2025-01-23")))
    assert (incident.kind, incident.is_urgent, incident.explanation) == (Kind.LOWER, True, None)
    assert incident.raised <= parse_local_time("2025-01-22 12:00")


def test_a_long_shutdown_is_one_incident_and_its_end_costs_nothing():
    meter = modify_readings(make_electric_meter(TEMPERATURE_C), "2025-04-07", "2025-05-12", lambda old: 0.6 * old)
    first, *later = detect_incidents(meter)
    assert (first.excess < 0, first.start.date()) == (True, date(2025, 4, 7))
    assert abs(first.end - parse_local_time("2025-05-12")) < pd.Timedelta(days=1)
    assert not any(each.cost > 0 for each in later)


@pytest.mark.parametrize(("ramp_days", "expected"), [(6, Explanation.SEASONAL_CHANGE), (0.01, None)])
def test_a_rise_to_the_usual_level_is_waste_only_if_it_switches_on_and_off(monkeypatch, ramp_days, expected):
    force_alarm(monkeypatch, "2025-05-14 04:00", 1)
    days = ((LOCAL - parse_local_time("2025-05-12")) / pd.Timedelta(days=1)).to_numpy()
    rise = np.interp(days, [0, ramp_days, 12, 12 + ramp_days], [0, 4, 4, 0])
    meter = make_electric_meter(TEMPERATURE_C)
    (incident,) = detect_incidents(replace(meter, readings=meter.readings - 4 * (days > -24) + rise))
    assert incident.explanation == expected
