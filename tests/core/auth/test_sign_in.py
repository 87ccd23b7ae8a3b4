"""The real dashboard against a real OpenID Connect provider, both on loopback."""

import json
import re
from dataclasses import replace
from datetime import date
from unittest.mock import Mock

import pytest

from core.cli.serve import serve_dashboard
from core.domain.bill import Bill, BilledMeter
from core.domain.building import Building
from core.errors import MeterwatchError
from core.service.bills import import_bills
from core.service.recipients import add_variable_recipient
from core.service.workspace import Workspace
from dashboard import PAGES
from tests.support.browser import click, get_main_text, navigate_to, open_page, run_server, wait_until_idle
from tests.support.oidc_provider import serve_oidc_provider
from tests.support.storage import MARKUP, add_load, create_sample_site, import_meters, simulate_building

LARGE_NUMBER = re.compile(r"(?<![\w.])\d{2,3}(?:,\d{3}){2,}|(?<![\w.])\d(?:,\d{3}){3,}|(?<=,)\d{8,}(?=[.,\n])")


def test_serve_rejects_non_loopback_address_without_sharing(monkeypatch):
    for launcher in ("os.execv", "subprocess.call"):
        monkeypatch.setattr(launcher, Mock(side_effect=AssertionError("The server must not start.")))
    with pytest.raises(MeterwatchError, match="must sign in"):
        serve_dashboard(address="energy.invalid")


@pytest.fixture
def shared_page(browser, write_sharing_file, tmp_path):
    with serve_oidc_provider() as metadata_url:
        path = write_sharing_file(
            redirect_uri="http://127.0.0.1:{port}/oauth2callback", server_metadata_url=metadata_url
        )
        with run_server(tmp_path, options=["--sharing", path]) as url, browser.new_page(base_url=url) as page:
            page.set_default_timeout(60_000)
            yield page


def sign_in(page, email, **claims):
    page.get_by_role("button", name="Sign in").click()
    page.get_by_label("E-mail").fill(email)
    page.get_by_label("Claims").fill(json.dumps(claims))
    page.get_by_role("button", name="Continue").click()
    page.get_by_role("button", name="Sign out").wait_for()
    wait_until_idle(page)


def test_access_of_unlisted_user_viewer_and_editor(shared_page, write_sharing_file, tmp_path):
    page, service = shared_page, create_sample_site(tmp_path, "Town")
    open_page(page, "/overview")
    assert "Sign in to Meterwatch" in page.inner_text("body")
    assert "Town" not in page.content()
    assert page.request.get("/", headers={"Host": "other.example"}).status == 403

    page.goto("/incidents?site=Town")
    sign_in(page, "viewer@school.example", email_verified=True)
    assert "Only editors can give one" in page.inner_text("body")
    with page.expect_download() as download:
        page.get_by_test_id("stDownloadButton").get_by_role("button", name="Download").click()
    download_url = download.value.url
    assert "Gym" in page.request.get(download_url).text()

    page.get_by_role("button", name="Sign out").click()
    page.get_by_role("button", name="Sign in").wait_for()
    assert page.request.get(download_url).status == 403
    sign_in(page, "stranger@other.example", email_verified=True)
    assert "not on the list" in page.inner_text("body")
    assert page.request.get(download_url).status == 403

    write_sharing_file(editors=["@other.example"])
    open_page(page, "/incidents")
    click(page, "Real fault", "radio")
    click(page, "Save verdict")
    page.get_by_role("button", name="Undo").wait_for()
    decisions = [record.verdict_decision for record in service.list_incident_records()]
    assert [decision.author for decision in decisions if decision] == ["stranger@other.example"]


def test_unverified_address_is_refused_until_id_is_listed(shared_page, write_sharing_file, tmp_path):
    page = shared_page
    create_sample_site(tmp_path, "Town")
    open_page(page, "/overview")
    sign_in(page, "editor@school.example", sub="user-1")
    assert "id:user-1" in page.inner_text("body")
    assert page.request.get("/media/any.csv").status == 403

    click(page, "Sign out")
    sign_in(page, "editor@school.example", email_verified=True, tid="tenant-1", oid="object-1")
    assert "id:object-1" in page.inner_text("body")
    assert "Town" not in page.content()

    write_sharing_file(viewers=["id:object-1"])
    open_page(page, "/overview")
    assert "object-1). You can look, but not change anything." in page.inner_text("body")


def create_estate(directory):
    """Store a site in which Ann has the gym. The others have "Secret" in every name, and use in the millions."""
    service = create_sample_site(directory, "Town")
    service.delete_meter(MARKUP)
    other = add_load(simulate_building("Secret mill", seed=1), 25, "2024-04-12 19:00", "2024-04-15 05:00")
    import_meters(service, replace(other, readings=other.readings * 1e6), source="Secret.csv")
    bills = BilledMeter("Secret barn", (Bill(date(2024, 1, 1), date(2024, 4, 1), 5e9, 7e8),))
    import_bills(service, {bills.name: bills}, "Secret bills.csv")
    config = service.load_config().with_building(Building("Gym", 900, people=("ann@school.example",)))
    service.update_config(buildings=config.with_building(Building("Secret mill", 4e7, "Secret type")).buildings)
    add_variable_recipient(service, "UNSET_DIGEST_URL", "Secret recipient")
    service.refresh_evaluation()
    other_ids = [record.id for record in service.list_incident_records("Secret mill")]
    service.assign_incidents(other_ids, "Secret person", "Secret note")
    Workspace(directory).create_site("Secret site", service.timezone)
    return service


def test_limited_user_gets_nothing_of_other_buildings_on_any_page(shared_page, write_sharing_file, tmp_path):
    page, service, frames = shared_page, create_estate(tmp_path), []
    page.on("websocket", lambda socket: socket.on("framereceived", lambda frame: frames.append(frame)))

    def find_leaks():
        """Search what the server has sent for names, and the page with its downloads for numbers of ten million."""
        texts = [page.get_by_test_id("stMain").text_content()]
        for button in page.get_by_test_id("stDownloadButton").get_by_role("button", disabled=False).all():
            with page.expect_download() as download:
                button.click()
            texts.append(download.value.path().read_text("utf-8", "replace"))
            wait_until_idle(page)
        leaks = [name for each in (*map(str, frames), *texts) for name in re.findall(r"Secret \w+", each)]
        frames.clear()
        visible = [re.sub(r"(?s)<(script|style|svg).*?</\1>", "", text) for text in texts]
        return leaks + [number for text in visible for number in LARGE_NUMBER.findall(text)]

    write_sharing_file(access={"building_editors": ["ann@school.example"]})
    page.goto("/overview")
    sign_in(page, "ann@school.example", email_verified=True)
    assert "Gym" in get_main_text(page)
    for title in (title for group in PAGES.values() for title, _ in group.values()):
        navigate_to(page, title)
        assert find_leaks() == [], title
        for tab in page.get_by_role("tab", selected=False).all_inner_texts():
            if (target := page.get_by_role("tab", name=tab, exact=True)).count():  # not one that was inside the first
                target.first.click()
                wait_until_idle(page)
                assert find_leaks() == [], (title, tab)

    for url in ("/meter?meter=Secret+mill", "/buildings?building=Secret+mill", "/overview?site=Secret+site"):
        open_page(page, url)
        assert [leak for leak in find_leaks() if leak.replace(" ", "+") not in url] == [], url

    open_page(page, "/incidents")
    click(page, "Real fault", "radio")
    click(page, "Save verdict")
    assert {record.incident.meter for record in service.list_incident_records() if record.verdict} == {"Gym"}

    write_sharing_file(viewers=["ann@school.example"])
    open_page(page, "/buildings")
    leaks = find_leaks()
    assert {"Secret mill", "Secret barn", "Secret site"} < set(leaks)
    assert any(map(LARGE_NUMBER.fullmatch, leaks))
