from dataclasses import replace

import numpy as np
import pytest

from core import api
from core.domain.calendar import Calendar, WeeklyHours
from core.domain.config import MeterConfig
from core.domain.incident_kind import Kind
from core.domain.settings import Settings
from core.domain.site import Feedback
from core.errors import MeterwatchError
from core.pipeline import run_pipeline
from tests.support.buildings import make_site, modify_readings, parse_local_time, simulate_building
from tests.support.rules import assert_raised_causally, run_meter, simulate_water

LIMITS = {"School": MeterConfig(alert_limit_kw=75)}


def simulate_new_building(name="School", until="2024-01-21", **options):
    return simulate_building(name, until, **options)


@pytest.mark.parametrize("interval", ["15min", "h", "D"])
@pytest.mark.parametrize("until", ["2024-01-08", "2024-01-21", "2024-02-24"])
def test_a_healthy_new_building_is_checked_and_raises_nothing(until, interval):
    result = api.check(make_site(simulate_new_building(until=until, interval=interval)))
    assert (result.incidents, result.failures) == ([], {})
    assert result.predictions["School"].evaluation_start == parse_local_time("2024-01-08")
    assert any("provisional until it has eight weeks" in note for note in result.notes)


def test_the_first_week_is_refused():
    with pytest.raises(MeterwatchError, match="has 7 days of readings"):
        api.check(make_site(simulate_new_building(until="2024-01-07")))


@pytest.mark.parametrize(
    ("interval", "start", "end", "hours", "excess"),
    [
        ("h", "2024-01-13", "2024-01-15", range(7, 16), 540),
        ("15min", "2024-01-09 18:00", "2024-01-10 06:00", range(24), 360),
        ("D", "2024-01-13", "2024-01-15", range(24), 1440),
    ],
)
def test_use_at_night_or_on_closed_days_is_a_provisional_incident(interval, start, end, hours, excess):
    meter = modify_readings(simulate_new_building(interval=interval), start, end, 30, hours)
    (incident,) = run_meter(meter, Settings()).incidents
    assert (incident.kind, incident.is_provisional) == (Kind.LEFT_ON, True)
    assert incident.excess == pytest.approx(excess, rel=0.2)
    assert incident.cost == pytest.approx(0.16 * incident.excess)
    assert_raised_causally(meter, [incident], Settings())


def test_a_weekend_left_on_does_not_hide_the_next():
    meter = modify_readings(simulate_new_building(), "2024-01-13", "2024-01-22", 30, range(7, 16), (5, 6))
    assert [incident.excess for incident in run_meter(meter).incidents] == pytest.approx([540, 540], rel=0.25)


def test_community_hours_are_not_out_of_hours():
    meter = modify_readings(simulate_new_building(), "2024-01-13 09:00", "2024-01-13 15:00", 30)
    assert run_meter(meter, calendar=Calendar(community_hours=(WeeklyHours((5,), 9, 15),))).incidents == []


def test_a_new_meter_reports_leaks_gaps_and_a_stop():
    gap = modify_readings(simulate_new_building("Gap"), "2024-01-10", "2024-01-11", lambda _: np.nan)
    site = make_site(gap, simulate_new_building("Stopped", "2024-01-18"), simulate_water(0.1, until="2024-01-21"))
    incidents = {each.meter: (each.kind, each.is_open) for each in run_pipeline(site).incidents}
    assert incidents == {"Gap": (Kind.NO_DATA, False), "Stopped": (Kind.NO_DATA, True), "Water": (Kind.LEAK, True)}


def test_a_stored_site_is_provisional_until_its_training_period_has_ended():
    settings = Settings(learn_until=parse_local_time("2024-03-03").date())
    for until, is_profile in (("2024-03-03", True), ("2024-03-04", False)):
        assert run_meter(simulate_new_building(until=until), settings).predictions["School"].is_profile == is_profile


def test_demand_over_the_limit_is_one_incident_while_it_recurs():
    meter = modify_readings(simulate_new_building(interval="15min"), "2024-01-09", "2024-01-18", lambda _: 20, [10])
    meter = modify_readings(meter, "2024-01-13", "2024-01-15", lambda _: 6, [10])
    (incident,) = run_meter(meter, meter_configs=LIMITS).incidents
    assert (incident.kind, incident.occasion_count, incident.cost) == (Kind.OVER_LIMIT, 7, 0)
    assert (incident.excess, incident.raised) == (pytest.approx(7 * 5), parse_local_time("2024-01-09 10:15"))


def test_a_spike_over_the_limit_is_one_incident():
    meter = modify_readings(simulate_building(), "2024-06-04 10:00", "2024-06-04 13:00", 60)
    (incident,) = run_meter(meter, meter_configs=LIMITS).incidents
    assert (incident.kind, incident.raised) == (Kind.SPIKE, parse_local_time("2024-06-04 11:00"))
    assert_raised_causally(meter, [incident], meter_configs=LIMITS)


def test_a_false_alarm_suppresses_a_similar_later_incident():
    meter = modify_readings(simulate_new_building(), "2024-01-09", "2024-01-18", lambda _: 80, [10], [1])
    first, _ = run_meter(meter, meter_configs=LIMITS).incidents
    feedback = {"School": Feedback(false_alarms=((first.kind, first.excess, first.end),))}
    assert run_meter(meter, meter_configs=LIMITS, feedback=feedback).incidents == [first]


def test_generation_has_no_limit_and_no_closed_days():
    meter = modify_readings(replace(simulate_new_building(), role="generation"), "2024-01-13", "2024-01-15", 80)
    assert run_meter(meter, meter_configs=LIMITS).incidents == []
