"""The Calendar page in a real browser, on a stored site, with a loopback mock of Open-Meteo."""

from dataclasses import replace
from datetime import date

import pytest
from playwright.sync_api import expect

from core.domain.calendar import Calendar, DayRange, WeeklyHours
from core.domain.incident_record import Verdict
from core.domain.site import Site
from core.service.demo import load_demo_site
from core.service.workspace import Workspace
from tests.support.browser import click, get_chart, open_page, run_server, select_option, wait_until_idle
from tests.support.ics import make_event, make_ics
from tests.support.open_meteo import ARCHIVE_C, mock_open_meteo
from tests.support.storage import make_incident

METER = "Middle school"
# Plotly gives its bars no role or label, so a cell is found by the date that is bound to it.
FIND_CELL_SCRIPT = """(chart, day) => [...chart.querySelectorAll('.trace.bars .point')]
    .find(cell => cell.closest('.trace').__data__[0].trace.customdata?.[cell.__data__.i][0] === day)"""


@pytest.fixture(scope="module")
def mock_server():
    with mock_open_meteo() as server:
        yield server


@pytest.fixture(scope="module")
def workspace(tmp_path_factory):
    return Workspace(tmp_path_factory.mktemp("calendar"))


@pytest.fixture(scope="module")
def page(browser, workspace, mock_server):
    viewport = {"width": 1280, "height": 1600}
    with run_server(workspace.directory) as url, browser.new_page(base_url=url, viewport=viewport) as page:
        page.set_default_timeout(60_000)
        yield page


@pytest.fixture
def service(workspace):
    site = load_demo_site()
    meters = {METER: replace(site.meters[METER], readings=site.meters[METER].readings["2026-09-08":])}
    yield workspace.add_site(Site("School", site.timezone, meters))
    workspace.delete_site("School")


def upload_file(page, name, content):
    page.get_by_label("file upload").set_input_files({"name": name, "mimeType": "text/plain", "buffer": content})
    wait_until_idle(page)


def load_day(service, iso_date):
    """Return the day type and reason of `iso_date` in the site's configured calendar."""
    day = date.fromisoformat(iso_date)
    return tuple(service.load_config().calendar.get_days(day, day).loc[iso_date, ["day_type", "reason"]])


def click_day(page, iso_date, modifiers=()):
    """Click the grid cell of `iso_date`, and return its tooltip."""
    chart, day = get_chart(page, "Day types and daily use in 2026"), date.fromisoformat(iso_date)
    cell = chart.evaluate_handle(FIND_CELL_SCRIPT, iso_date).as_element()
    cell.hover(force=True)  # Plotly's transparent drag layer receives the pointer events
    tooltip = chart.locator(".hovertext", has_text=f" {day.day} {day:%B}").text_content()
    cell.click(force=True, modifiers=list(modifiers))
    wait_until_idle(page)
    return tooltip


def test_selected_range_is_changed_and_partly_undone(page, service):
    open_page(page, "/calendar")
    click_day(page, "2026-10-12")
    click_day(page, "2026-10-16", ["Shift"])
    page.get_by_role("textbox", name="Reason").fill("<b>Boiler</b> *repair*")
    click(page, "Change these days")
    assert load_day(service, "2026-10-14") == ("closed", "Set by you: <b>Boiler</b> *repair*")
    expect(page.get_by_text("5 closed weekdays")).to_be_visible()

    assert "<b>Boiler</b> *repair*" in click_day(page, "2026-10-14")
    click(page, "Undo my changes")
    assert [load_day(service, f"2026-10-{day}")[0] for day in (13, 14, 15)] == ["closed", "open", "closed"]


def test_expected_event_is_shown_but_not_saved_in_meter_calendar(page, service):
    config = service.load_config()
    service.save_config(config.with_meter_config(METER, calendar=Calendar()), based_on=config)
    incident = make_incident("2026-10-20 08:00", 6, METER, excess=-500.0)
    service.record_verdict([incident], Verdict.EXPECTED_EVENT, "Strike")
    open_page(page, "/calendar")
    assert "Expected event: Strike" in click_day(page, "2026-10-20")
    click_day(page, "2026-10-06")
    click(page, "Change these days")
    expect(page.get_by_text("2 closed weekdays")).to_be_visible()
    config, day = service.load_config(), date(2026, 10, 6)
    assert (config.calendar, config.meter_calendars) == (Calendar(), {METER: Calendar(ranges=(DayRange(day, day),))})


def test_calendar_file_is_saved_only_after_review(page, service):
    open_page(page, "/calendar?tab=School+calendar")
    file = make_ics(make_event("No school", "2026-10-12"), make_event("Book fair", "2026-10-13"))
    upload_file(page, file.name, file.content)
    click(page, "closures only", "radio")
    assert load_day(service, "2026-10-12")[0] == "open"
    click(page, "Add to the calendar")
    assert load_day(service, "2026-10-13") == ("closed", "Book fair")

    upload_file(page, file.name, file.content)
    click(page, "a whole school calendar", "radio")
    expect(page.get_by_text("This changes 1 day.")).to_be_visible()
    click(page, "Add to the calendar")
    assert load_day(service, "2026-10-13")[0] == "open"
    click(page, "Remove calendar files")
    click(page, "Yes, remove")
    assert service.load_config().calendar == Calendar()


def test_suggestions_holidays_and_hours_are_saved(page, service):
    open_page(page, "/calendar?tab=Suggestions")
    click(page, "Accept")
    assert (load_day(service, "2026-12-09")[0], load_day(service, "2026-11-25")[0]) == ("closed", "half")
    click_day(page, "2026-12-09")
    click(page, "Undo my changes")
    assert load_day(service, "2026-12-09")[0] == "open"
    click_day(page, "2026-12-09")
    click(page, "Undo my changes")
    expect(page.get_by_text("You have not changed these days.")).to_be_visible()

    click(page, "Holidays and hours", "tab")
    select_option(page, "Country", "United Kingdom")
    expect(page.get_by_text("Easter Monday would be missing")).to_be_visible()
    expect(page.get_by_role("button", name="Save holidays")).to_be_disabled()
    select_option(page, "Country", "Norway")
    click(page, "Save holidays")
    click(page, "Sat")
    click(page, "Save hours")
    calendar = service.load_config().calendar
    assert (calendar.country, calendar.opening_hours) == ("NO", WeeklyHours((0, 1, 2, 3, 4, 5)))


def test_weather_is_uploaded_fetched_on_request_and_removed(page, service, mock_server):
    open_page(page, "/calendar?tab=Weather")
    upload_file(page, "roof.csv", b"time,temp\n2026-01-15 10:00,32\n2026-01-15 11:00,41\n")
    expect(page.get_by_role("alert").filter(has_text="may be Celsius or Fahrenheit")).to_be_visible()
    click(page, "°F", "radio")
    click(page, "Add this weather")
    assert list(service.load_site().weather["temperature_c"]) == pytest.approx([0, 5])

    expect(page.get_by_role("link", name="Weather data by Open-Meteo.com")).to_be_visible()
    page.get_by_role("textbox", name="Town or postal code").fill("Springfield, Massachusetts")
    assert not mock_server.requests
    click(page, "Look up")
    click(page, "Fetch history and forecast")
    site = service.load_site()
    assert site.weather.loc["2026-09-10 12:00", "temperature_c"] == ARCHIVE_C
    config = service.load_config()
    assert (config.location.name, config.fetch_weather) == ("Springfield, Massachusetts", False)

    click(page, "Remove the weather")
    click(page, "Yes, remove")
    assert (service.load_site().weather, service.load_config().location) == (None, None)
