"""Choices on the Explore pages outlast a reload and a new tab. In a real browser."""

import re

import pytest
from playwright.sync_api import expect

from tests.support.browser import (
    DEMO,
    click,
    fill_popover_input,
    get_main_text,
    navigate_to,
    open_page,
    open_popover,
    upload_table,
    wait_until_idle,
)
from tests.support.datasets import simulate_ridership


def get_popover_value(page, popover, label):
    field = open_popover(page, popover).get_by_label(label, exact=True)
    wait_until_idle(page)
    value = field.input_value()
    page.keyboard.press("Escape")
    return value


def get_forecast_total(page):
    return re.search(r"Expected total\D*([\d,.]+)", get_main_text(page))[1]


@pytest.mark.parametrize(
    ("path", "expected"), [("compare", "model?{}&view=Compare"), ("replay", "present?{}&view=Replay")]
)
def test_released_url_redirects_with_its_query(page, path, expected):
    open_page(page, f"/{path}?meter=Preschool")
    assert expected.format("meter=Preschool") in page.url
    assert page.get_by_role("tab", selected=True).inner_text() == path.capitalize()


def test_new_tab_gives_the_same_forecast_with_its_holidays(page, service):
    open_page(page, f"/model?site={service.name}&view=Forecast&days=1")
    original_total = get_forecast_total(page)
    fill_popover_input(page, "Holidays", "Closed days", "2024-04-15..2024-12-31")
    assert (total := get_forecast_total(page)) != original_total
    with page.context.new_page() as tab:
        open_page(tab, page.url)
        assert get_forecast_total(tab) == total


def test_preset_keeps_the_windows_and_optional_inputs_can_be_emptied(page, service):
    open_page(page, f"/model?site={service.name}&view=Compare")
    fill_popover_input(page, "Windows", "Gap (hours)", "72")
    page.keyboard.press("Escape")
    click(page, "Classic", "radio")
    assert get_popover_value(page, "Windows", "Gap (hours)") == "72"
    for model, label, value in (("Random forest", "Depth", "3"), ("Linear regression", "Learning rate", "0.05")):
        click(page, model, "radio", open_popover(page, "Model"))
        fill_popover_input(page, "Model", label, value)
        open_page(page, page.url)
        assert get_popover_value(page, "Model", label) == value
        fill_popover_input(page, "Model", label, "")
        assert get_popover_value(page, "Model", label) == ""
    page.go_back()
    wait_until_idle(page)
    assert get_popover_value(page, "Model", "Learning rate") == "0.05"


def test_named_experiment_opens_in_another_tab_of_the_demo(page):
    open_page(page, f"/model?site={DEMO}&view=Compare")
    fill_popover_input(page, "Windows", "Gap (hours)", "168")
    fill_popover_input(page, "Experiments", "Name of the experiment", "Long *gap*")
    open_page(page, f"/model?site={DEMO}&view=Compare")
    assert get_popover_value(page, "Windows", "Gap (hours)") == "24"
    expect(open_popover(page, "Experiments").get_by_text("Long *gap*")).to_be_visible()
    click(page, "Open", scope=page.get_by_test_id("stPopoverBody"))
    assert get_popover_value(page, "Windows", "Gap (hours)") == "168"


def test_uploaded_table_and_pinned_run_open_only_with_their_link(page, tmp_path):
    simulate_ridership(4).to_csv(tmp_path / "riders.csv", index=False)
    upload_table(page, tmp_path / "riders.csv", "riders")
    click(page, "Compare", "link")
    page.get_by_role("textbox", name="Name of this run").fill("first try")
    click(page, "Pin these settings")
    link = page.url

    open_page(page, "/table")
    assert "riders.csv" not in get_main_text(page)
    open_page(page, link)
    assert 'Only "first try" has been tried' in get_main_text(page)
    navigate_to(page, "Any table")
    assert "riders.csv has 336 rows" in get_main_text(page)
    click(page, "Delete this table", scope=open_popover(page, "Open a table"))
    open_page(page, link)
    assert "expired or was deleted" in get_main_text(page)
    assert "Ridership" not in get_main_text(page)
