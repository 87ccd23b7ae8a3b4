import re
from dataclasses import replace
from datetime import date

import numpy as np
import pandas as pd
import pytest

from core.analytics.holiday_comparison import compare_holidays
from core.analytics.holidays import find_holidays, find_previous_year_holiday
from core.domain.bill import Bill, BilledMeter
from core.domain.building import Building
from core.domain.calendar import CLOSED_DAY_REASON, Calendar, DayRange
from core.domain.incident_record import Verdict
from core.domain.site import Site
from core.reporting.digest.delivery import preview_digest, send_digests
from core.service.bills import import_bills
from core.service.recipients import add_recipient, set_person, set_secret
from core.service.workspace import create_temporary_site
from tests.support.buildings import TIMEZONE, modify_readings, parse_local_time
from tests.support.receivers import serve_smtp, serve_webhook
from tests.support.storage import import_meters, make_incident, make_meter, store_incidents

NOW = parse_local_time("2024-03-06 06:00")
PEOPLE = {"Gym": "gym caretaker", "Pool": "pool caretaker"}


@pytest.fixture
def service():
    meters = {name: make_meter(np.full(64 * 24, 10.0), name=name) for name in PEOPLE}
    buildings = {name: Building(name, people=(person,)) for name, person in PEOPLE.items()}
    return create_temporary_site(Site("Estate", TIMEZONE, meters, buildings=buildings))


@pytest.fixture
def send_all(service):
    """Return a function that sends the digests, and returns the subject and body of each by `Recipient.person`."""
    with serve_webhook() as manager, serve_webhook() as gym, serve_webhook() as pool:
        servers = {"": manager, PEOPLE["Gym"]: gym, PEOPLE["Pool"]: pool}
        for person, server in servers.items():
            add_recipient(service, server.url, person=person)

        def send_messages(on_failure=pytest.fail, problems=()):
            send_digests(service, on_failure, NOW, problems)
            bodies = {person: server.received.pop() for person, server in servers.items() if server.received}
            return {person: f"{body['title']}\n{body['message']}" for person, body in bodies.items()}

        yield send_messages


def test_no_section_includes_another_building(service, send_all):
    fault = make_incident("2024-02-12", 24, name="Pool")
    service.record_verdict(store_incidents(service, fault), Verdict.FIXED)
    recurrence = replace(fault, end=parse_local_time("2024-03-04"), is_open=True)
    store_incidents(service, recurrence, make_incident(), make_incident("2024-03-03", 5, name="Pool"))
    import_meters(service, make_meter(np.ones(24), name="Pool water"))
    bills = (Bill(date(2023, 11, 1), date(2023, 12, 1), 900), Bill(date(2024, 2, 1), date(2024, 3, 1), 900))
    import_bills(service, {"Pool gas": BilledMeter("Pool gas", bills, "kWh", "gas")}, "bills.csv")
    messages = send_all(problems=["Pool.csv holds no readings."])
    for heading in ("FIXES", "GONE QUIET", "BILLS TO CHECK"):
        assert [heading in text for text in messages.values()] == [True, False, True]
    assert ["PROBLEMS" in text for text in messages.values()] == [True, False, False]
    assert messages["gym caretaker"].startswith("Estate: 1 new incident, about $390\n")
    assert "This covers Gym." in messages["gym caretaker"] and "This covers" not in messages[""]
    assert "Pool" not in messages["gym caretaker"] and "Gym" not in messages["pool caretaker"]
    assert "Gym" in messages[""] and "Pool" in messages[""]
    assert preview_digest(service, NOW, "gym caretaker") is None


def test_person_without_buildings_gets_no_digest(service, send_all):
    store_incidents(service, make_incident())
    service.update_config(buildings={})
    errors = []
    assert list(send_all(errors.append)) == [""]
    assert len(errors) == 2 and "No building lists gym caretaker" in errors[0]


def test_new_password_keeps_the_person(service):
    with serve_smtp() as server:
        recipient = add_recipient(service, server.url, person="gym caretaker")
        set_secret(service, recipient, "another")
        assert add_recipient(service, server.url).person == "gym caretaker"
        store_incidents(service, make_incident(name="Pool"))
        assert send_digests(service, pytest.fail, NOW) == []
        set_person(service, recipient, "")
        send_digests(service, pytest.fail, NOW)
        assert len(server.received) == 1


def test_reminder_follows_each_buildings_calendar(service, send_all):
    past, upcoming = DayRange(date(2024, 2, 19), date(2024, 2, 23)), DayRange(date(2024, 3, 11), date(2024, 3, 15))
    buildings = service.load_config().buildings
    service.update_config(
        calendars={"Terms": Calendar(ranges=(past, upcoming))},
        buildings={**buildings, "Pool": replace(buildings["Pool"], calendar_name="Terms")},
    )
    for name in PEOPLE:
        flat = make_meter(np.full(64 * 24, 10.0), name=name)
        import_meters(service, modify_readings(flat, "2024-02-19", "2024-02-24", 25))  # 3,000 kWh at $0.16
    messages = send_all()
    assert list(messages) == ["", "pool caretaker"]
    assert "March break\nClosed from Saturday 9 March to Sunday 17 March: Pool." in messages[""]
    assert all("about $480 above the baseload." in text for text in messages.values())


@pytest.mark.parametrize(
    ("calendar", "day", "expected"),
    [
        (Calendar("GB", "ENG"), date(2024, 12, 26), "Christmas break"),
        (Calendar("NO"), date(2019, 4, 19), "Easter break"),
        (
            Calendar("US", ranges=(DayRange(date(2024, 12, 23), date(2025, 1, 1), reason="Recess"),)),
            date(2025, 1, 1),
            "Recess",
        ),
        (
            Calendar(ranges=(DayRange(date(2024, 6, 20), date(2024, 8, 20), reason=CLOSED_DAY_REASON),)),
            date(2024, 7, 1),
            "June to August break",
        ),
        (
            Calendar(ranges=(DayRange(date(2024, 2, 19), date(2024, 2, 23), reason="No School"),)),
            date(2024, 2, 20),
            "February break",
        ),
    ],
)
def test_holiday_is_named_as_a_whole(calendar, day, expected):
    holidays = find_holidays(calendar, date(2019, 1, 1), date(2025, 6, 1))
    assert [each.reason for each in holidays if each.first <= day <= each.last] == [expected]


def test_movable_holiday_is_matched_by_name():
    easter = DayRange(date(2018, 3, 29), date(2018, 4, 2), reason="Easter break")
    other = DayRange(date(2018, 4, 28), date(2018, 5, 1), reason="April break")
    latest = DayRange(date(2019, 4, 18), date(2019, 4, 22), reason="Easter break")
    assert find_previous_year_holiday([easter, other], latest) == easter
    assert find_previous_year_holiday([easter], DayRange(date(2019, 2, 25), date(2019, 3, 1))) is None


PAST, UPCOMING = DayRange(date(2024, 2, 17), date(2024, 2, 25)), DayRange(date(2025, 2, 15), date(2025, 2, 26))


def simulate_heated_site(anomaly_c):
    """Return a site that uses 10 kW and 1 kW per °C below 15, whose weather in `PAST` is `anomaly_c` from typical."""
    index = make_meter(np.ones(406 * 24)).readings.index
    temperature = pd.Series(10 - 10 * np.cos(2 * np.pi * (index.day_of_year - 50) / 365), index)
    temperature[parse_local_time("2024-02-17") : parse_local_time("2024-02-25 23:00")] += anomaly_c
    meters = {"Gym": make_meter((10 + (15 - temperature).clip(lower=0)).to_numpy())}
    weather = temperature.to_frame("temperature_c")
    return Site("Estate", TIMEZONE, meters, weather, calendar=Calendar(ranges=(PAST, UPCOMING)))


def test_projection_adjusts_for_weather():
    site = simulate_heated_site(-8)
    adjusted = compare_holidays(site, "Gym", PAST, UPCOMING)
    unadjusted = compare_holidays(replace(site, weather=None), "Gym", PAST, UPCOMING)
    assert (adjusted.is_weather_adjusted, unadjusted.is_weather_adjusted) == (True, False)
    assert adjusted.past_cost == pytest.approx(33 * 24 * 9 * 0.16, rel=0.01)
    assert unadjusted.projected_cost == pytest.approx(33 * 24 * 12 * 0.16, rel=0.01)
    # The typical weather is estimated from a history that includes the anomaly.
    assert 25 <= adjusted.projected_cost / (24 * 12 * 0.16) <= 28


def test_reminder_compares_with_the_previous_year():
    text = preview_digest(create_temporary_site(simulate_heated_site(0)), parse_local_time("2025-02-12")).text
    assert "The same break last year (9 days from Saturday 17 February 2024)" in text
    costs = re.search(
        r"It cost \$(\S+) in all.* this year's 12 days would cost about \$(\S+), in typical weather", text
    )
    daily_cost = 25 * 24 * 0.16
    assert [int(each.replace(",", "")) for each in costs.groups()] == pytest.approx(
        [9 * daily_cost, 12 * daily_cost], rel=0.01
    )
