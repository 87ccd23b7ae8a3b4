import logging
from dataclasses import replace
from datetime import date
from urllib.parse import parse_qs, urlsplit

import numpy as np
import pytest

from core.domain.calendar import Calendar, DayRange
from core.domain.config import MeterConfig
from core.domain.incident_kind import Explanation, Kind
from core.domain.incident_record import Verdict
from core.domain.site import Site
from core.errors import MeterwatchError
from core.reporting.digest.delivery import preview_digest, send_digests, send_test_message
from core.service.recipients import add_recipient
from core.service.workspace import create_temporary_site
from tests.support.buildings import TIMEZONE, modify_readings, parse_local_time
from tests.support.receivers import SECRET, serve_smtp, serve_webhook
from tests.support.storage import import_meters, make_incident, make_meter, simulate_building, store_incidents


@pytest.fixture
def webhook():
    with serve_webhook() as server:
        yield server


@pytest.fixture
def service(webhook):
    service = create_temporary_site(
        Site("Oak & Elm", TIMEZONE, {"Gym": make_meter(simulate_building().readings.to_numpy()[: 64 * 24])})
    )
    add_recipient(service, webhook.url)
    service.update_config(stale_after_days=60)
    return service


@pytest.fixture
def send_on_day(service, webhook):
    """Return a function that sends the digests on a `day` of March 2024, and returns the webhook's body or None."""

    def send(day, on_failure=pytest.fail, problems=()):
        send_digests(service, on_failure, parse_local_time(f"2024-03-{day} 06:00"), problems)
        return webhook.received.pop() if webhook.received else None

    return send


def test_assigned_incident_is_not_reported_as_open_once_withdrawn(service, send_on_day):
    incident = make_incident(is_open=True)
    service.assign_incidents(store_incidents(service, incident), "Sam")
    assert "Assigned to Sam" in send_on_day(5)["message"]
    store_incidents(service, make_incident("2024-02-20 19:00", kind=Kind.SPIKE))
    digest = send_on_day(6)
    assert "1 new incident" in digest["title"]
    assert "Assigned to Sam" not in digest["message"]


def test_new_incident_is_sent_once_with_cost_and_link(service, send_on_day):
    assert send_on_day(5) is None
    [record_id] = store_incidents(service, make_incident(is_open=True, yearly_excess=125_000.0))
    service.update_config(meter_configs={"Gym": MeterConfig("Sports hall")}, dashboard_url="https://watch.example.org/")
    assert preview_digest(service, parse_local_time("2024-03-05")).topics == {f"incident {record_id}"}
    message = send_on_day(5)
    _, _, title, text, link, *_ = message["message"].splitlines()
    assert message["title"] == "Oak & Elm: 1 new incident, about $390"
    assert title == "Sports hall: left on over the weekend"
    assert text.startswith(
        "42 kW above normal since Fri 1 Mar 19:00: 2,440 kWh so far, about $390. About $20,000 a year if it goes on."
    )
    assert link.startswith("https://watch.example.org/incidents?")
    assert parse_qs(urlsplit(link).query) == {"site": ["Oak & Elm"], "incident": [str(record_id)]}
    assert (send_on_day(5), send_on_day(6), preview_digest(service, parse_local_time("2024-03-06"))) == (
        None,
        None,
        None,
    )


def test_open_incidents_are_appended_to_a_later_digest(service, send_on_day):
    ongoing = make_incident(is_open=True)
    service.assign_incidents(store_incidents(service, ongoing), "Kim")
    send_on_day(5)
    store_incidents(service, ongoing, make_incident("2024-03-04 20:00", 3, "Pool"))
    new, still_open = send_on_day(6)["message"].split("STILL OPEN")
    assert ("Pool" in new, "Gym" in new, "Assigned to Kim" in still_open) == (True, False, True)


def test_failed_delivery_is_retried_only_for_that_recipient(service, webhook, send_on_day, caplog):
    caplog.set_level(logging.INFO)
    store_incidents(service, make_incident())
    failures, webhook.status = [], 500
    with serve_smtp() as mail:
        add_recipient(service, mail.url)
        assert send_on_day(5, failures.append) is None
        webhook.status = 200
        assert "Gym" in send_on_day(5)["message"]
    assert (len(failures), len(mail.received)) == (1, 1)
    assert SECRET not in f"{failures} {service.load_config()} {caplog.text}"


def test_email_escapes_user_text(service):
    name = "<img src=x onerror=alert(1)>"
    store_incidents(service, make_incident(name=name))
    with serve_smtp() as mail:
        service.update_config(recipients=(add_recipient(service, mail.url),))
        [recipient] = send_digests(service, pytest.fail, parse_local_time("2024-03-05"))
    [message] = mail.received
    html = message.get_body(("html",)).get_content()
    assert (recipient.name, message["To"]) == ("staff@example.org", "staff@example.org")
    assert ("&lt;img src=x" in html, "<img" in html, "incident=1" in html) == (True, False, True)


def test_markdown_escapes_links_in_user_text(service, webhook, send_on_day):
    service.update_config(recipients=(add_recipient(service, f"{webhook.url}?format=markdown"),))
    store_incidents(service, make_incident(name="[pay](here)"))
    text = send_on_day(5)["message"]
    assert ("[pay](here)" in text, "](<http://localhost:8501/incidents?" in text) == (False, True)


def test_test_message_reports_a_wrong_password_without_revealing_it(service):
    with serve_smtp() as mail:
        send_test_message(service, add_recipient(service, mail.url))
        with pytest.raises(MeterwatchError, match="check its address and password") as error:
            send_test_message(service, add_recipient(service, mail.url.replace(SECRET, "wrong-one")))
    assert [message["Subject"] for message in mail.received] == ["Oak & Elm: test message"]
    assert "wrong-one" not in str(error.value)
    with pytest.raises(MeterwatchError, match="not an address"):
        add_recipient(service, "staff@example.org")


def test_weekly_digest_is_deferred_for_seven_days(service, send_on_day):
    service.update_config(digest_frequency="weekly")
    store_incidents(service, make_incident())
    send_on_day(5)
    store_incidents(service, make_incident(), make_incident(name="Pool"))
    assert send_on_day(11) is None
    assert "Pool" in send_on_day(12)["message"]


def test_small_muted_old_and_dismissed_incidents_are_not_sent(service, send_on_day):
    service.update_config(min_alert_cost=50, muted_kinds=frozenset({Kind.SPIKE}))
    service.record_verdict(store_incidents(service, make_incident()), Verdict.FALSE_ALARM)
    store_incidents(
        service,
        make_incident(),
        make_incident(name="A", excess=300.0),
        make_incident(name="B", kind=Kind.SPIKE),
        make_incident("2024-02-01"),
    )
    assert send_on_day(5) is None


def test_incident_is_sent_again_after_a_snooze(service, send_on_day):
    ids = store_incidents(service, make_incident())
    send_on_day(5)
    service.snooze_incidents(ids, date(2024, 3, 8))
    assert [bool(send_on_day(day)) for day in (7, 8, 9)] == [False, True, False]


def test_site_wide_closure_is_one_item_and_is_not_resent_as_it_grows(service, send_on_day):
    closed = [
        make_incident("2024-03-04 07:00", 9, f"School {n}", kind=Kind.LOOKS_CLOSED, excess=-125.0, is_open=True)
        for n in range(9)
    ]
    waste = [make_incident(f"2024-02-2{n} 19:00", name=f"Hall {n}") for n in range(8)]
    store_incidents(service, *closed[:7], *waste)
    message = send_on_day(5)
    assert message["title"].startswith("Oak & Elm: 7 meters at once: looks closed")
    assert "Since Monday 4 March, at School 0, School 1, School 2 and 4 more." in message["message"]
    store_incidents(service, *closed, *waste)
    assert send_on_day(6) is None


def test_incidents_are_merged_by_meter_and_meter_faults_are_separate(service, send_on_day):
    store_incidents(
        service,
        make_incident(),
        make_incident("2024-02-23", excess=75.0),
        make_incident(name="Pool", kind=Kind.FROZEN),
    )
    message = send_on_day(5)
    assert message["title"] == "Oak & Elm: 2 new incidents, about $402; 1 meter fault"
    assert (message["message"].count("Gym"), "Also here: " in message["message"]) == (1, True)
    assert send_on_day(6) is None


def test_stale_feed_is_reported_weekly(service, send_on_day):
    service.update_config(stale_after_days=3)
    titles = {day: message["title"] for day in (7, 8, 9, 14, 15) if (message := send_on_day(day))}
    assert titles == {8: "Oak & Elm: no readings for 3 days", 15: "Oak & Elm: no readings for 10 days"}


def test_stale_meter_and_invalid_file_are_reported_once(service, send_on_day):
    import_meters(service, make_meter(np.ones(24), name="Pool"))
    message = send_on_day(5, problems=["march.csv holds no readings."])
    assert message["title"] == "Oak & Elm: 1 meter gone quiet; 1 problem with the data"
    assert send_on_day(6, problems=["march.csv holds no readings."]) is None


def test_holiday_reminder_includes_the_previous_holidays_waste(service, send_on_day):
    winter = DayRange(date(2024, 2, 19), date(2024, 2, 23), reason="Winter break")
    service.update_config(
        calendar=Calendar(ranges=(winter, DayRange(date(2024, 3, 11), date(2024, 3, 15), reason="Easter")))
    )
    flat = make_meter(np.full(64 * 24, 10.0))
    import_meters(service, modify_readings(flat, "2024-02-19", "2024-02-24", 25))  # 3,000 kWh at $0.16
    assert send_on_day(4) is None
    text = send_on_day(6)["message"]
    assert "Easter\nClosed from Saturday 9 March to Sunday 17 March." in text
    assert "(Winter break, from Saturday 17 February) used about $480 above the baseload" in text
    assert send_on_day(7) is None


def test_failed_fix_is_reported(service, send_on_day):
    fault = make_incident("2024-02-26", 24)
    service.record_verdict(store_incidents(service, fault), Verdict.FIXED)
    store_incidents(service, replace(fault, end=parse_local_time("2024-03-04"), is_open=True))
    assert send_on_day(5)["title"] == "Oak & Elm: 1 fix did not hold"
    assert "fix 1 of incident 1: not fixed" in service.get_delivered_topics(*service.load_config().recipients)
    assert service.list_incident_records()[0].needs_attention(date(2024, 3, 5))


def test_urgent_incident_heads_the_digest_and_an_explained_one_is_omitted(service, send_on_day):
    boiler = make_incident("2024-03-04 06:00", 6, kind=Kind.LOWER, excess=-80.0, commodity="gas")
    heat_wave = make_incident("2024-02-26", kind=Kind.HIGHER, explanation=Explanation.HEAT_WAVE)
    store_incidents(service, heat_wave, boiler)
    assert send_on_day(5) is None
    store_incidents(service, heat_wave, make_incident(), replace(boiler, is_urgent=True))
    message = send_on_day(6)
    assert message["title"].startswith("Oak & Elm: urgent: Gym: little or no heating in cold weather; 1 new incident")
    assert message["message"].startswith("URGENT") and "heat wave" not in message["message"]
    assert send_on_day(7) is None
