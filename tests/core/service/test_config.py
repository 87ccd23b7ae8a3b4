from dataclasses import replace
from datetime import date

import pytest

from core.domain.calendar import Calendar, DayRange
from core.domain.config import Location, MeterConfig
from core.domain.config_merge import EditConflictError
from core.domain.incident_record import Verdict
from core.domain.settings import Settings
from tests.support.storage import import_meters, make_incident, make_meter, store_incidents


def test_concurrent_edits_are_merged_unless_they_conflict(service):
    base = service.load_config()
    service.save_config(replace(base.with_meter_config("Gym", served_area_m2=900), sensitivity=4), based_on=base)
    saved = service.save_config(base.with_meter_config("Gym", display_name="Sports hall"), based_on=base)
    assert (saved.sensitivity, saved.get_meter_config("Gym")) == (4, MeterConfig("Sports hall", 900))
    with pytest.raises(EditConflictError, match="sensitivity"):
        service.save_config(replace(base, sensitivity=2, min_alert_cost=9), based_on=base)
    assert service.load_config() == saved


def test_only_model_inputs_change_the_revision_but_the_cached_site_follows_every_edit(service):
    revision, site = service.get_revision(), service.load_site()
    assert service.load_site() is site
    service.update_config(digest_frequency="weekly")
    assert (service.get_revision(), service.load_site().digest_frequency) == (revision, "weekly")
    service.update_config(calendar=Calendar("NO"))
    assert service.get_revision() != revision


def test_expected_event_overlays_a_later_calendar_edit_and_can_be_undone(service):
    import_meters(service, *(make_meter([1], name=name) for name in "ABC"))
    ids = store_incidents(service, make_incident("2024-03-02 09:00", 8, "A"))
    decision_id = service.record_verdict(ids, Verdict.EXPECTED_EVENT, "Fair")
    calendar = Calendar(ranges=(DayRange(date(2024, 3, 5), date(2024, 3, 5), reason="Strike"),))
    service.save_calendar(calendar, "A")
    assert (service.load_config().calendar, service.load_config().meter_calendars) == (calendar, {})
    assert [each.reason for each in service.load_site().get_calendar("A").ranges] == ["Strike", "Expected event: Fair"]
    service.undo_decision(decision_id)
    assert service.load_site().get_calendar("A") == calendar


def test_save_settings_replaces_those_that_the_meter_uses(service):
    import_meters(service, make_meter([1], name="A"), make_meter([1], name="B"))
    service.update_config(meter_configs={"B": MeterConfig(settings=Settings())})
    service.save_settings(Settings.of("classic"), "B")
    assert [service.load_settings(name).preset for name in "AB"] == ["recommended", "classic"]
    service.save_settings(Settings.of("classic"), "A")
    config = service.load_config()
    assert (config.settings.preset, [name for name, each in config.meter_configs.items() if each.settings]) == (
        "classic",
        ["B"],
    )


def test_deleting_weather_stops_the_daily_fetch(service):
    service.update_config(location=Location("Drammen", 59.7, 10.2), fetch_weather=True)
    service.add_weather(make_meter([1]).readings.to_frame("temperature_c"))
    service.delete_weather()
    site = service.load_site()
    assert (site.weather, site.location, site.fetch_weather) == (None, None, False)
