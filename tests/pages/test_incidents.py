"""The Incidents page, in a real browser."""

import re
from urllib.parse import urlencode

import pandas as pd
import pytest
from playwright.sync_api import expect

from tests.support.browser import (
    DEMO,
    click,
    download_file,
    get_chart,
    get_main_text,
    get_trace_values,
    open_page,
    select_grid_cell,
    wait_until_idle,
)
from tests.support.storage import add_load, import_meters, simulate_building


def get_alert_rate(page):
    return float(re.search(r"[\d.]+", page.get_by_text("alerts a month").inner_text())[0])


def test_costliest_incident_is_selected_first_and_a_selection_is_kept_in_the_url(page):
    open_page(page, f"/incidents?site={DEMO}")
    incidents = pd.read_csv(download_file(page, "Download"))
    heading = page.get_by_role("heading", level=2)
    assert incidents["cost"][0] == incidents["cost"].max()
    assert heading.inner_text().startswith(incidents["meter"][0])
    expect(page.get_by_text("default prices")).to_have_count(0)
    chart_name = "Middle school, early start"
    expect(get_chart(page, chart_name)).to_have_count(0)

    select_grid_cell(page, "Incidents, costliest first", re.compile("Still going on.*Middle school"), "Early start")
    page.wait_for_url(re.compile("incident="))
    wait_until_idle(page)
    observed = get_trace_values(page, chart_name, "Observed")
    open_page(page, page.url)
    assert get_trace_values(page, chart_name, "Observed") == pytest.approx(observed, nan_ok=True)

    assert len(get_trace_values(page, f"{chart_name}, beside a normal day", "Normal")) == 24
    click(page, "Week", "radio")
    assert len(get_trace_values(page, f"{chart_name}, beside a normal week", "Normal")) == 168

    saved_rate = get_alert_rate(page)
    page.get_by_role("slider", name="Sensitivity").press("End")
    page.get_by_role("button", name="Use for alerts").wait_for()
    wait_until_idle(page)
    assert get_alert_rate(page) > saved_rate


def test_filter_in_the_url_applies_and_a_main_meter_names_its_sub_meter(page):
    open_page(page, f"/incidents?site={DEMO}&meters=High school&kinds=Left on out of hours")
    incidents = pd.read_csv(download_file(page, "Download"))
    assert set(zip(incidents["meter"], incidents["kind"], strict=True)) == {("High school", "left on out of hours")}
    assert re.search(r"High school gym \(\d+%\)", page.get_by_text("Seen on").inner_text())

    click(page, "Old faults", "tab")
    assert page.get_by_text("Kept out of learning").is_visible()


def test_incident_parameter_accepts_an_id_and_a_meter_with_its_raised_time(page, service):
    """Digests link by id, and the Overview by meter and time. Both forms are in links that were already sent."""
    name = "Shed @ A&B"
    import_meters(service, add_load(simulate_building(name, seed=2), 15, "2024-04-16 19:00", "2024-04-17 05:00"))
    service.run_evaluation()
    [record] = service.list_incident_records(name)
    heading = page.get_by_role("heading", level=2)
    open_page(page, f"/incidents?{urlencode({'site': service.name})}")
    expect(heading).to_contain_text("Gym")
    expect(page.get_by_text("default prices")).to_be_visible()

    for reference in (record.id, f"{name}@{record.incident.raised.tz_convert('UTC'):%Y%m%dT%H%MZ}"):
        open_page(page, f"/incidents?{urlencode({'site': service.name, 'incident': reference})}")
        assert heading.inner_text().replace("\u2060", "").startswith(name)
        assert "not among this site's" not in get_main_text(page)


def test_link_to_an_unknown_site_and_incident_shows_warnings(page):
    open_page(page, "/incidents?site=Nowhere *else*&incident=99999")
    assert "no site named Nowhere *else* here" in get_main_text(page)
    assert page.get_by_text("The incident in this link is not among").is_visible()


def test_link_to_a_meter_opens_the_month_of_the_incident_and_an_unknown_meter_warns(page, service):
    service.save_config(
        service.load_config().with_meter_config("Gym", display_name="Hall"), based_on=service.load_config()
    )
    open_page(page, f"/incidents?{urlencode({'site': service.name})}")
    assert set(pd.read_csv(download_file(page, "Download"))["meter"]) == {"Hall"}
    click(page, "See the meter", "link")
    assert "day=2024-04-1" in page.url and "Hall: electricity" in get_main_text(page)

    open_page(page, f"/meter?{urlencode({'site': service.name, 'meter': 'Gym'})}")
    assert "Hall: electricity" in get_main_text(page) and "in that link" not in get_main_text(page)
    open_page(page, f"/meter?{urlencode({'site': service.name, 'meter': 'Nowhere'})}")
    assert "no readings for the meter in that link" in get_main_text(page)


def test_list_shows_the_assignee_and_filters_by_it(page, service):
    import_meters(service, add_load(simulate_building("Shed", seed=2), 15, "2024-04-16 19:00", "2024-04-17 05:00"))
    service.run_evaluation()
    service.assign_incidents([record.id for record in service.list_incident_records("Shed")], "Kim Lee")
    for assignee, meter in {"(nobody)": "Gym", "Kim Lee": "Shed"}.items():
        open_page(page, f"/incidents?{urlencode({'site': service.name, 'assignees': assignee})}")
        assert set(pd.read_csv(download_file(page, "Download"))["meter"]) == {meter}
    expect(page.get_by_role("gridcell", name="Kim Lee", include_hidden=True)).to_have_count(1)
