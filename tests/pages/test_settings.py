"""The Settings page, in a real browser."""

from dataclasses import replace
from datetime import date

from core.domain.config import MeterConfig
from core.service.workspace import Workspace
from tests.support.browser import (
    click,
    download_file,
    get_main_text,
    open_page,
    select_grid_cell,
    select_option,
    wait_until_idle,
)
from tests.support.receivers import SECRET, serve_webhook
from tests.support.storage import MARKUP


def test_concurrent_edits_are_merged_and_a_conflict_is_rejected(page, service):
    open_page(page, f"/settings?site={service.name}&section=Prices")
    page.get_by_role("spinbutton", name="Price per kWh").fill("0.25")
    service.update_config(prices=replace(service.load_config().prices, currency="kr"))
    click(page, "Save price")
    prices = service.load_config().prices
    assert (prices.currency, prices.get_tariff("electricity", "kWh").price_per_unit) == ("kr", 0.25)

    page.get_by_role("textbox", name="Sign or code").fill("£")
    service.update_config(prices=replace(prices, currency="€"))
    click(page, "Save currency")
    assert "Someone else changed the currency" in get_main_text(page)
    assert service.load_config().prices.currency == "€"


def test_validation_error_names_its_field_and_saves_nothing(page, service):
    config = service.load_config()
    open_page(page, f"/settings?site={service.name}&section=Alerts")
    page.get_by_role("textbox", name="Dashboard address").fill("*no* scheme")
    click(page, "Save alerts")
    assert "not '*no* scheme'. Check Dashboard address, for its links." in page.get_by_role("alert").inner_text()
    assert service.load_config() == config


def test_recipient_receives_a_test_message_and_its_secret_is_never_rendered(page, service):
    with serve_webhook() as webhook:
        open_page(page, f"/settings?site={service.name}&section=Alerts")
        click(page, "Teams, Slack or other", "radio")
        page.get_by_role("textbox", name="Address", exact=True).fill(webhook.url)
        click(page, "Add recipient")
        click(page, "Send a test")
        assert [service.name in body["title"] for body in webhook.received] == [True]
    click(page, "Preview the next digest")
    digest_text = page.get_by_title("The next digest").content_frame.locator("body").inner_text()
    assert "above normal from Fri 12 Apr" in digest_text
    assert SECRET not in page.content()


def test_deletion_needs_confirmation_and_a_backup_restores_the_site(page, service, server_workspace):
    workspace = Workspace(server_workspace)
    open_page(page, f"/settings?site={service.name}&section=Backup")
    backup_path = download_file(page, "Download a backup")
    click(page, "Delete the whole site")
    assert workspace.find_site(service.name)
    click(page, "Yes, delete it")
    assert not workspace.find_site(service.name)

    page.get_by_role("region", name="A backup").locator("input").set_input_files(backup_path)
    click(page, "Restore")
    click(page, "Yes, restore it")
    assert list(workspace.get_site(service.name).list_meters()) == [MARKUP, "Gym"]


def test_edited_commodity_is_saved_with_the_limit_and_gets_its_own_price(page, service):
    service.update_config(meter_configs={"Gym": MeterConfig(alert_limit_kw=120)})
    open_page(page, f"/settings?site={service.name}")
    select_grid_cell(page, "Names and types", "Gym", "electricity")
    page.keyboard.press("Enter")
    page.get_by_role("option", name="heat").click()
    wait_until_idle(page)
    click(page, "Save meters")
    assert service.load_config().meter_configs == {"Gym": MeterConfig(commodity="heat", alert_limit_kw=120)}
    click(page, "Prices", "tab")
    assert "Heat, in $" in get_main_text(page)


def test_price_change_leaves_earlier_days_alone_and_a_building_can_have_its_own_price(page, service):
    def get_price(meter, day):
        return service.load_config().get_prices(meter).get_tariff("electricity", "kWh").get_version(day).price_per_unit

    open_page(page, f"/settings?site={service.name}&section=Prices")
    page.get_by_text("Add a price change from a date").click()
    page.get_by_role("spinbutton", name="New price").fill("0.3")
    click(page, "Add change")
    assert [get_price("Gym", day) for day in (date(2024, 1, 1), date.max)] == [0.16, 0.3]

    select_option(page, "Prices for", "Gym")
    page.get_by_role("spinbutton", name="Price per kWh").fill("0.5")
    click(page, "Save price")
    assert [get_price(meter, date.max) for meter in ("Gym", MARKUP)] == [0.5, 0.3]
    assert "This building has its own prices" in get_main_text(page)
