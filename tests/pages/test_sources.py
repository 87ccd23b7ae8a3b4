"""Sources, in a real browser."""

from datetime import UTC, datetime, timedelta

import pytest

from core.service.recipients import add_variable_recipient
from core.service.scheduler import save_schedule
from core.service.source_secrets import resolve_secrets
from core.service.sources import list_sources
from core.service.workspace import Workspace
from tests.support.browser import DEMO, click, get_main_text, navigate_to, open_page, select_option, wait_until_idle
from tests.support.connectors import assert_stored
from tests.support.https_server import respond_with, serve_https
from tests.support.sources import PASSWORD, URL_TOKEN, add_https_source, format_readings, make_recent_readings

READINGS = make_recent_readings(5)


def fill_inputs(page, texts):
    for label, text in texts.items():
        field = page.get_by_role("textbox", name=label, exact=True)
        field.fill(text)
        field.blur()
    wait_until_idle(page)


@pytest.fixture
def workspace(server_workspace):
    yield (workspace := Workspace(server_workspace))
    if workspace.find_site("Sourced"):
        workspace.delete_site("Sourced")


def test_new_site_gets_a_source_with_the_unit_chosen_in_its_preview(page, workspace):
    with serve_https(respond_with(format_readings(READINGS).replace("kwh", "consumption"))) as server:
        open_page(page, f"/settings?site={DEMO}&section=Sources")
        fill_inputs(page, {"Site name": "Sourced"})
        select_option(page, "Time zone of its buildings", "Europe/Oslo")
        click(page, "Create the site")
        click(page, "Add a source")
        fill_inputs(page, {"Name": "Supplier", "Address": f"{server.url}/{URL_TOKEN}"})
        click(page, "Test")
        assert "certificate is not trusted" in get_main_text(page)
        page.get_by_text("More settings").click()
        fill_inputs(page, {"Private certificate authority, if any": server.ca_pem})
        click(page, "Preview")
        select_option(page, "Unit, where none is stated", "kWh")
        assert "Readings: 120 new" in get_main_text(page)
        assert not workspace.get_site("Sourced").list_meter_names()
        click(page, "Save")
        click(page, "Fetch now")
        assert_stored(workspace.get_site("Sourced"), READINGS)
        server.respond = respond_with("", 403)
        click(page, "Fetch now")
    navigate_to(page, "Overview")
    assert "The server answered 403" in get_main_text(page)


def test_missing_secret_is_asked_for_and_no_stored_one_is_shown(page, workspace):
    service = workspace.create_site("Sourced", "UTC")
    with serve_https(respond_with(format_readings(READINGS))) as server:
        service.database.secrets.delete_secret(add_https_source(service, server).id)
        open_page(page, "/settings?site=Sourced&section=Sources")
        click(page, "Enter it again")
        fill_inputs(page, {"Address": f"{server.url}/{URL_TOKEN}", "Password or token, if any": PASSWORD})
        click(page, "Save")
        click(page, "Edit")
        assert URL_TOKEN not in page.content()
        fill_inputs(page, {"User name, if any": "another"})
        click(page, "Test")
        assert "must be entered again" in get_main_text(page)
        assert not server.received
        click(page, "Cancel")
        click(page, "Preview")
        assert "Readings: 120 new" in get_main_text(page)
    click(page, "Cancel")
    click(page, "More")
    click(page, "Remove the source")
    assert not list_sources(service)


def test_password_is_saved_after_tab_moves_focus_to_its_visibility_toggle(page, workspace):
    service = workspace.create_site("Sourced", "UTC")
    with serve_https(respond_with(format_readings(READINGS))) as server:
        add_https_source(service, server)
        open_page(page, "/settings?site=Sourced&section=Sources")
        click(page, "Edit")
        field = page.get_by_role("textbox", name="Password or token, if any")
        field.press_sequentially("new password")
        field.press("Tab")
        click(page, "Save")
    assert resolve_secrets(service, list_sources(service)[0], {})["password"] == "new password"


@pytest.mark.parametrize("section", ["Sources", "Alerts"])
def test_section_links_to_the_schedule_until_one_is_saved(page, workspace, section):
    service = workspace.create_site("Sourced", "UTC")
    with serve_https() as server:
        add_https_source(service, server)
    add_variable_recipient(service, "UNSET_DIGEST_URL")
    url = f"/settings?site=Sourced&section={section}"
    open_page(page, url)
    click(page, "Schedule it", "link")
    assert "Run every day" in get_main_text(page)
    local_time = (datetime.now(UTC) - timedelta(hours=1)).time().replace(second=0, microsecond=0)  # not due in the test
    save_schedule(workspace, local_time, "UTC")
    try:
        open_page(page, url)
        assert f"at {local_time:%H:%M} (UTC)" in get_main_text(page)
        assert "Schedule it" not in get_main_text(page)
    finally:
        save_schedule(workspace, None, "UTC")
