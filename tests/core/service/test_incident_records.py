"""Incident identity across evaluations, and the history of decisions."""

from dataclasses import replace
from datetime import date

import pytest

from core.domain.config import MeterConfig
from core.domain.incident_kind import Kind
from core.domain.incident_record import Verdict
from core.domain.time import HOUR
from core.errors import MeterwatchError
from tests.support.storage import import_meters, make_incident, make_meter, store_incidents


def test_incident_keeps_its_id_and_history_when_it_grows_moves_or_reappears(service):
    ids = store_incidents(service, make_incident(hours=5))
    service.assign_incidents(ids, "Caretaker")
    assert store_incidents(service, make_incident(hours=90, kind=Kind.BASELOAD_RISE)) == ids
    assert store_incidents(service, make_incident("2024-03-02 08:00")) == ids
    assert store_incidents(service) == []
    assert store_incidents(service, make_incident()) == ids
    assert service.list_incident_records()[0].assignee == "Caretaker"


def test_confirmed_incident_keeps_its_kind_and_earlier_excess_as_it_grows(service):
    ids = store_incidents(service, make_incident(hours=10, excess=100.0, is_open=True))
    service.record_verdict(ids, Verdict.REAL_FAULT)
    for _ in range(2):
        store_incidents(service, make_incident("2024-03-01 09:00", 50, kind=Kind.BASELOAD_RISE, excess=2500.0))
        [incident] = (record.incident for record in service.list_incident_records())
        assert (incident.kind, incident.start) == (Kind.LEFT_ON, make_incident().start)
        assert (incident.excess, incident.duration_hours) == pytest.approx((100 + 30 * 50, 40))
    assert store_incidents(service) == ids
    assert service.list_incident_records()[0].incident.excess == pytest.approx(100)


def test_different_meter_time_or_direction_gets_a_new_id(service):
    [record_id] = store_incidents(service, make_incident())
    low_use = make_incident("2024-03-02", kind=Kind.LOWER, excess=-9.0)
    assert record_id not in store_incidents(service, make_incident(name="Pool"), make_incident("2024-03-08"), low_use)


def test_incident_nested_in_a_longer_one_keeps_its_own_id(service):
    outer, spike = make_incident(hours=500), make_incident("2024-03-05", 2, kind=Kind.SPIKE)
    store_incidents(service, outer, spike)
    store_incidents(service, *(replace(each, raised=each.raised + HOUR) for each in (spike, outer)))
    assert [record.incident.kind for record in service.list_incident_records()] == [Kind.LEFT_ON, Kind.SPIKE]


def test_merged_incidents_keep_the_record_with_a_verdict(service):
    _, second_id = store_incidents(service, make_incident(), make_incident("2024-03-05", 3))
    service.record_verdict([second_id], Verdict.REAL_FAULT)
    assert store_incidents(service, make_incident("2024-03-01 12:00", 100)) == [second_id]


def test_undo_restores_the_previous_verdict_and_stays_in_the_history(service):
    import_meters(service, make_meter([1]))
    ids = store_incidents(service, make_incident())
    service.record_verdict(ids, Verdict.REAL_FAULT, "Fans on manual", "a@example.org")
    decision_id = service.record_verdict(ids, Verdict.FALSE_ALARM)
    assert len(service.load_site().feedback["Gym"].false_alarms) == 1
    service.undo_decision(decision_id, "b@example.org")
    [record] = service.list_incident_records()
    assert (record.verdict_decision.note, record.verdict_decision.author) == ("Fans on manual", "a@example.org")
    history = [(each.summary, each.undone_by) for each in record.history]
    assert history == [("Real fault", None), ("False alarm", "b@example.org")]
    assert service.load_site().feedback["Gym"].false_alarms == ()


def test_snooze_ends_on_its_date(service):
    ids = store_incidents(service, make_incident())
    service.assign_incidents(ids, " Caretaker ")
    service.snooze_incidents(ids, date(2024, 3, 10))
    [record] = service.list_incident_records()
    assert record.assignee == "Caretaker"
    assert [record.needs_attention(date(2024, 3, day)) for day in (9, 10)] == [False, True]


def test_verdict_cannot_refer_to_another_sites_incident(workspace, service):
    with pytest.raises(MeterwatchError, match="no incident"):
        workspace.create_site("Other", "UTC").record_verdict(store_incidents(service, make_incident()), Verdict.FIXED)


def test_previewed_incident_is_stored_only_with_a_valid_decision(service):
    incident = make_incident()
    with pytest.raises(MeterwatchError, match="began on 2024-03-01"):
        service.record_verdict([incident], Verdict.FIXED, day=date(2024, 2, 29))
    assert service.match_incident_record(incident).id == 0
    service.record_verdict([incident], Verdict.REAL_FAULT)
    service.assign_incidents([incident], "Caretaker")
    [record] = service.list_incident_records()
    assert (service.match_incident_record(incident), len(record.history)) == (record, 2)


def test_expected_event_applies_to_its_meters_and_to_the_site_if_they_are_most(service):
    def get_day(meter, day):
        day = date(2024, 3, day)
        return service.load_site().get_calendar(meter).get_days(day, day).iloc[0].tolist()[:2]

    import_meters(service, *(make_meter([1], name=name) for name in "ABCD"))
    closures = [make_incident("2024-03-06 07:00", 9, name, kind=Kind.LOOKS_CLOSED, excess=-90.0) for name in "ABC"]
    fair_id, *closure_ids = store_incidents(service, make_incident("2024-03-02 09:00", 8, "A"), *closures)
    service.record_verdict([fair_id], Verdict.EXPECTED_EVENT, "Fair")
    decision_id = service.record_verdict(closure_ids, Verdict.EXPECTED_EVENT, "Snow", day=date(2024, 3, 7))
    assert get_day("A", 2) == ["staff", "Expected event: Fair"]
    assert get_day("B", 2) == get_day(None, 2) == ["closed", "Weekend"]
    assert get_day("A", 7) == get_day("B", 6) == get_day(None, 6) == ["closed", "Expected event: Snow"]
    assert get_day("D", 6) == ["open", "Weekday"]
    service.undo_decision(decision_id)
    assert get_day("B", 6) == ["open", "Weekday"]


def test_expected_closure_suppresses_daytime_incidents_but_not_night_ones(service):
    closure = make_incident("2024-03-04 07:00", 33, kind=Kind.LOOKS_CLOSED, excess=-90.0)
    service.record_verdict(store_incidents(service, closure), Verdict.EXPECTED_EVENT, day=date(2024, 3, 15))
    night, later = make_incident("2024-03-12 19:00", 9), make_incident("2024-03-18 08:00", 6)
    store_incidents(service, make_incident("2024-03-11 08:00", 6), night, later)
    assert [each.incident.start for each in service.list_incident_records()] == [
        closure.start,
        night.start,
        later.start,
    ]


def test_extra_use_is_expected_only_on_the_sub_meters_that_showed_it_and_a_closure_on_all(service):
    def list_day_types(day):
        return [site.get_calendar(name).get_days(day, day)["day_type"].item() for name in ("Gym", "Kitchen", "Oven")]

    main_meters = {"Gym": "Main", "Kitchen": "Main", "Oven": "Kitchen"}
    import_meters(service, *(make_meter([1], name=name) for name in ("Main", *main_meters)))
    service.update_config(meter_configs={name: MeterConfig(main_meter=main) for name, main in main_meters.items()})
    fair = make_incident("2024-03-02 09:00", 8, "Main", explained_by=(("Gym", 0.9),))
    closure = make_incident("2024-03-06 07:00", 9, "Main", kind=Kind.LOOKS_CLOSED, excess=-90.0)
    for record_id in store_incidents(service, fair, closure):
        service.record_verdict([record_id], Verdict.EXPECTED_EVENT)
    site = service.load_site()
    assert list_day_types(date(2024, 3, 2)) == ["staff", "closed", "closed"]
    assert list_day_types(date(2024, 3, 6)) == ["closed"] * 3


def test_expected_event_withdraws_a_sub_meters_part_of_it_until_it_is_undone(service):
    service.update_config(meter_configs={"Gym": MeterConfig(main_meter="Main")})
    main, gym = make_incident(name="Main"), make_incident()
    gym_id, main_id = store_incidents(service, main, gym)
    decision_id = service.record_verdict([main_id], Verdict.EXPECTED_EVENT)
    assert store_incidents(service) == [main_id]
    assert service.load_ledger().sum_waste().cost == 0
    service.undo_decision(decision_id)
    assert store_incidents(service, main, gym) == [gym_id, main_id]
