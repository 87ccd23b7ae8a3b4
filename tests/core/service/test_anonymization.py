from core.domain.building import Building
from core.domain.calendar import Calendar
from core.domain.config import MeterConfig, Recipient
from core.domain.incident_record import Verdict
from core.service.anonymization import create_anonymous_copy
from tests.support.storage import import_meters, load_values, make_incident, make_meter, store_incidents


def test_copy_has_the_same_facts_and_no_real_name(service):
    service.update_config(
        meter_configs={"Secret gym": MeterConfig("Secret label", main_meter="Secret school")},
        recipients=(Recipient("Secret staff", "mailtos://Secret@example.org"),),
    )
    import_meters(service, make_meter([3], name="Secret school"), make_meter([1], name="Secret gym"), source="Secret")
    service.run_evaluation()
    ids = store_incidents(
        service,
        make_incident(name="Secret school", explained_by=(("Secret gym", 0.8),)),
        make_incident(name="Secret gym"),
        make_incident(name="Secret meter of an undone import"),
    )
    service.record_verdict(ids, Verdict.REAL_FAULT, "Secret note", "Secret author")
    service.undo_decision(service.assign_incidents(ids, "Secret person"), "Secret editor")
    copy = create_anonymous_copy(service, "Site 1")
    with copy.database.connect() as connection:
        assert "Secret" not in "".join(connection.iterdump())
    gym, removed, school = copy.list_incident_records()
    assert school.incident.sentence.startswith("Meter 2: left on over the weekend. 42 kW above normal")
    assert school.incident.sentence.endswith("Seen on Meter 1 (sub-meter) (80%).")
    assert (gym.incident.counted_in, gym.verdict) == ("Meter 2", Verdict.REAL_FAULT)
    assert (removed.incident.meter, load_values(copy, "Meter 2")) == ("A removed meter", [3])


def test_copy_has_the_same_buildings_under_aliases(service):
    import_meters(service, *(make_meter([1], name=name) for name in ("Secret gym", "Secret gym gas", "Secret hall")))
    building = Building("Secret gym", 900, "Leisure", calendar_name="Secret terms", people=("Secret person",))
    service.update_config(buildings={building.name: building}, calendars={"Secret terms": Calendar("NO")})
    copy = create_anonymous_copy(service, "Site 1")
    config = copy.load_config()
    assert "Secret" not in repr(config)
    assert config.group_by_building(copy.list_meters()) == {
        "Building 1": ["Meter 1", "Meter 2"],
        "Building 2": ["Meter 3"],
    }
    assert (config.get_building("Meter 2").floor_area_m2, config.get_configured_calendar("Meter 2")) == (
        900,
        Calendar("NO"),
    )
