import re
from dataclasses import replace
from datetime import date

import numpy as np
import pandas as pd
import pytest

from core.api import check
from core.detection import incidents as detection
from core.detection import incidents as incidents_module
from core.detection.grouping import label_events
from core.detection.incidents import compute_incident_reference
from core.detection.plain_faults import detect_closures
from core.detection.records import detect_records
from core.domain.calendar import Calendar, WeeklyHours
from core.domain.incident_kind import Kind
from core.domain.site import Feedback
from core.domain.tariff import Prices, Tariff, TimeOfUse
from tests.support.buildings import (
    SETTINGS,
    make_site,
    modify_readings,
    parse_local_time,
    simulate_building,
    truncate_meter,
)

SCHOOL = simulate_building()
WEEKDAYS = range(5)


def detect_incidents(*meters, **fields):
    return check(make_site(*meters, **fields), SETTINGS).incidents


def delay_to_last_reading(readings):
    return np.r_[np.zeros(len(readings) - 1), readings.sum()]


FAULTS = [
    (Kind.LEFT_ON, "2024-06-11 18:00", "2024-06-12 05:00", {"change": 20}),
    (Kind.LEFT_ON, "2024-06-14 19:00", "2024-06-17 05:00", {"change": 25}),
    (Kind.BASELOAD_RISE, "2024-06-11 10:00", "2024-06-29 10:00", {"change": 6}),
    (
        Kind.EARLY_START,
        "2024-06-10 04:00",
        "2024-06-21 07:00",
        {"change": 40, "hours": [4, 5, 6], "weekdays": WEEKDAYS},
    ),
    (
        Kind.LATE_STOP,
        "2024-06-10 16:00",
        "2024-06-21 19:00",
        {"change": 40, "hours": [16, 17, 18], "weekdays": WEEKDAYS},
    ),
    (Kind.SPIKE, "2024-06-12 11:00", "2024-06-12 13:00", {"change": 50}),
    (Kind.HIGHER, "2024-06-10 08:00", "2024-06-13 15:00", {"change": 20, "hours": range(8, 15)}),
    (Kind.LOWER, "2024-06-12 20:00", "2024-06-13 05:00", {"change": -15}),
    (Kind.LOOKS_CLOSED, "2024-06-12 07:00", "2024-06-12 16:00", {"change": -40}),
    (Kind.FROZEN, "2024-06-11 12:00", "2024-06-13 12:00", {"change": lambda old: old.iloc[0]}),
    (Kind.NO_DATA, "2024-06-11 12:00", "2024-06-13 12:00", {"change": lambda old: np.nan}),
    (Kind.CATCH_UP, "2024-06-11 12:00", "2024-06-12 12:00", {"change": delay_to_last_reading}),
]


def test_a_fault_free_building_raises_no_incident():
    assert detect_incidents(SCHOOL) == []


@pytest.mark.parametrize("interval", ["h", "15min"])
@pytest.mark.parametrize(("kind", "start", "end", "fault"), FAULTS)
def test_each_fault_is_one_incident_with_its_kind_time_and_size(interval, kind, start, end, fault):
    normal = simulate_building(interval=interval)
    faulty = modify_readings(normal, start, end, **fault)
    (incident,) = detect_incidents(faulty)
    assert (incident.kind, incident.is_open) == (kind, False)
    assert abs(incident.start - parse_local_time(start)) <= pd.Timedelta(hours=2)
    assert abs(incident.end - parse_local_time(end)) <= pd.Timedelta(hours=12 if kind == Kind.BASELOAD_RISE else 3)
    assert incident.start < incident.raised <= parse_local_time(start) + pd.Timedelta(days=2)
    assert 2 <= len(incident.checks) <= 3
    if incident.is_meter_fault:
        assert incident.cost == incident.co2_kg == 0
    else:
        injected = (faulty.readings - normal.readings).sum()
        assert incident.excess == pytest.approx(injected, rel=0.15)
        assert incident.excess_lower < injected < incident.excess_upper
        assert incident.cost == pytest.approx(0.16 * incident.excess)


@pytest.mark.parametrize("interval", ["4h", "D"])
def test_faults_are_detected_in_coarse_readings(interval):
    incident = detect_incidents(modify_readings(simulate_building(interval=interval), "2024-06-10", "2024-06-20", 12))[
        0
    ]
    assert (incident.start.day, incident.end.day, incident.excess) == (10, 20, pytest.approx(2880, rel=0.15))


@pytest.mark.parametrize(("is_confirmed", "day_count"), [(False, 56), (True, 140)])
def test_a_long_change_stays_open_but_grows_only_if_a_verdict_confirms_it(is_confirmed, day_count):
    faults = ((parse_local_time("2024-06-03"), parse_local_time("2024-10-21")),) * is_confirmed
    meter = modify_readings(simulate_building(until="2024-10-20"), "2024-06-03", "2025", 8)
    (incident,) = detect_incidents(meter, feedback={"School": Feedback(faults)})
    assert (incident.is_open, incident.is_possible_new_normal) == (True, not is_confirmed)
    assert incident.excess == pytest.approx(8 * day_count * 24, rel=0.15)
    assert incident.yearly_cost == pytest.approx(8 * 8760 * 0.16, rel=0.15)


@pytest.mark.parametrize("interval", ["h", "15min"])
@pytest.mark.parametrize(("kind", "start", "end", "fault"), FAULTS[1:4])
def test_the_reference_gives_the_stated_excess_and_fits_after_the_repair(interval, kind, start, end, fault):
    result = check(make_site(modify_readings(simulate_building(interval=interval), start, end, **fault)), SETTINGS)
    (incident,) = result.incidents
    frame = compute_incident_reference(result.site, result.predictions["School"], incident, 3)
    excess = frame["observed"] - frame["reference"]
    assert excess[frame["is_abnormal"]].sum() == pytest.approx(incident.excess, rel=1e-4)
    after_repair = excess[incident.end : incident.end + pd.Timedelta(days=3)]
    assert abs(after_repair.sum()) / 72 < 1


def test_a_total_far_above_the_preceding_year_is_raised_without_the_classifier(monkeypatch):
    monkeypatch.setattr(incidents_module, "DETECTORS", (detect_records,))
    meter = modify_readings(simulate_building(until="2025-02-28"), "2025-02-11 10:00", "2025-02-11 12:00", 40)
    (incident,) = detect_incidents(modify_readings(meter, "2025-02-18 10:00", "2025-02-18 12:00", 8))
    assert (incident.kind, incident.raised) == (Kind.SPIKE, parse_local_time("2025-02-11 11:00"))


def test_a_recurring_fault_is_not_absorbed_by_an_incident_that_ended_a_week_before():
    faulty = modify_readings(SCHOOL, "2024-06-07 19:00", "2024-06-10 06:00", 60)
    faulty = modify_readings(faulty, "2024-06-17", "2024-06-29", 12, hours=[3, 4, 5], weekdays=WEEKDAYS)
    assert [each.excess for each in detect_incidents(faulty)] == pytest.approx([59 * 60, 30 * 12], rel=0.15)


def test_a_new_fault_is_raised_while_another_is_open_and_each_has_its_own_size():
    faulty = modify_readings(
        modify_readings(SCHOOL, "2024-06-03", "2024-07-01", 8), "2024-06-13 19:00", "2024-06-14 05:00", 30
    )
    assert [(each.kind, each.excess) for each in detect_incidents(faulty)] == [
        (Kind.BASELOAD_RISE, pytest.approx(8 * 28 * 24, rel=0.1)),
        (Kind.LEFT_ON, pytest.approx(300, rel=0.15)),
    ]


@pytest.mark.parametrize("calendar", [Calendar(), Calendar(covered=((date(2024, 1, 1), date(2025, 1, 1)),))])
def test_closures_with_an_open_day_between_them_are_two(calendar):
    faulty = SCHOOL
    for start, end in (("2024-06-10", "2024-06-12"), ("2024-06-13", "2024-06-14")):
        faulty = modify_readings(faulty, start, end, -40, hours=range(7, 16))
    assert [(each.start.day, each.end.day) for each in detect_incidents(faulty, calendar=calendar, sensitivity=4)] == [
        (10, 11),
        (13, 13),
    ]


@pytest.mark.parametrize(("end", "expected"), [("2024-06-12", []), ("2024-06-15", [(10, 12, 14)])])
def test_an_unlisted_closure_is_raised_by_its_third_day_without_the_classifier(monkeypatch, end, expected):
    monkeypatch.setattr(incidents_module, "DETECTORS", (detect_closures,))
    incidents = detect_incidents(modify_readings(SCHOOL, "2024-06-10", end, -40, range(7, 16), WEEKDAYS))
    assert [(each.start.day, each.raised.day, each.end.day) for each in incidents] == expected


def simulate_correlated_meters(meter_count):
    shared_noise = np.convolve(np.random.default_rng(7).normal(0, 1, len(SCHOOL.readings)), np.ones(9) / 2, "same")
    meters = [simulate_building(f"Building {number}", seed=number) for number in range(meter_count)]
    return [replace(meter, readings=meter.readings + shared_noise) for meter in meters]


def test_a_fault_on_every_meter_is_detected_on_each_and_grouped():
    incidents = detect_incidents(
        *(modify_readings(meter, "2024-06-11 18:00", "2024-06-12 05:00", 12) for meter in simulate_correlated_meters(6))
    )
    assert len(set(label_events(incidents, {}))) == 1
    assert [each.excess for each in incidents] == pytest.approx([132] * 6, rel=0.3)


@pytest.mark.parametrize("is_declared", [True, False])
def test_sub_meters_explain_their_main_meter_and_never_mask_its_fault(is_declared):
    gym = modify_readings(simulate_building("Gym", seed=1), "2024-06-14 19:00", "2024-06-17 05:00", 15)
    sub_meters = [gym, simulate_building("Kitchen", seed=2), simulate_building("Hall", seed=3)]
    main = replace(SCHOOL, name="Main", readings=sum(sub.readings for sub in sub_meters))
    incidents = detect_incidents(main, *sub_meters, main_meters={sub.name: "Main" for sub in sub_meters if is_declared})
    assert {each.meter: each.excess for each in incidents} == pytest.approx({"Main": 870, "Gym": 870}, rel=0.15)
    if is_declared:
        sub_incident, main_incident = sorted(incidents, key=lambda incident: incident.meter)
        assert main_incident.explained_by == (("Gym", pytest.approx(1, abs=0.1)),)
        assert sub_incident.counted_in == "Main"
        counted_cost = sum(each.counted_cost for each in incidents)
        assert counted_cost == pytest.approx(max(main_incident.cost, sub_incident.cost), rel=0.02)


def test_a_meter_that_stops_before_the_others_has_no_data():
    (incident,) = detect_incidents(
        SCHOOL, truncate_meter(simulate_building("Hall", seed=1), parse_local_time("2024-07-18"))
    )
    assert (incident.meter, incident.kind, incident.start, incident.is_open, incident.excess) == (
        "Hall",
        Kind.NO_DATA,
        parse_local_time("2024-07-18"),
        True,
        0,
    )


def test_the_sentence_and_the_cost_follow_the_users_prices():
    prices = Prices("NOK", {"electricity kWh": Tariff(2, 0.1, (TimeOfUse(22, 6, 0.5),))})
    (incident,) = detect_incidents(modify_readings(SCHOOL, "2024-06-11 18:00", "2024-06-12 04:00", 100), prices=prices)
    assert (incident.cost, incident.co2_kg, incident.uses_default_prices) == (
        pytest.approx(4 * 100 * 2 + 6 * 100 * 0.5, rel=0.02),
        pytest.approx(100, rel=0.02),
        False,
    )
    assert re.match(
        r"School: left on overnight. (99|100) kW above normal from Tue 11 Jun 18:00 to Wed", incident.sentence
    )
    assert incident.sentence.endswith(f"about {incident.cost:,.0f} NOK.")


def test_community_hours_are_not_waste():
    faulty = modify_readings(SCHOOL, "2024-06-11 18:00", "2024-06-11 21:00", 40)
    assert detect_incidents(faulty)
    assert detect_incidents(faulty, calendar=Calendar(community_hours=(WeeklyHours((1,), 18, 21),))) == []


def test_sensitivity_and_false_alarms_set_the_detection_threshold():
    faulty = SCHOOL
    for day, kw in (("06-04", 60), ("06-20", 28), ("07-09", 12)):
        faulty = modify_readings(faulty, f"2024-{day} 11:00", f"2024-{day} 12:00", kw)
    result = check(make_site(faulty), SETTINGS)
    assert [len(detection.detect_incidents(result.site, result.predictions, level)) for level in (1, 3, 5)] == [1, 2, 3]
    first = result.incidents[0]
    assert detect_incidents(
        faulty, feedback={"School": Feedback(false_alarms=((first.kind, first.excess, first.end),))}
    ) == [first]


def test_a_new_normal_ends_the_incident():
    faulty = modify_readings(SCHOOL, "2024-06-03", "2025", 8)
    (incident,) = detect_incidents(faulty, feedback={"School": Feedback(new_normal_dates=(date(2024, 6, 10),))})
    assert (incident.end, incident.is_open) == (parse_local_time("2024-06-10"), False)
