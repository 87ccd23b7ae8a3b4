"""The Budget view and the printed annual report, in a real browser."""

import re
from dataclasses import replace

import pytest

from core import api
from core.service.budgets import load_year_review
from core.service.workspace import Workspace
from tests.support.browser import click, get_main_text, open_page, open_popover, select_grid_cell, wait_until_idle
from tests.support.years import make_billed_meter, make_site


@pytest.fixture
def billed_service(server_workspace):
    workspace = Workspace(server_workspace)
    yield workspace.add_site(replace(make_site(bills={"Depot": make_billed_meter()}), name="Budgeted"))
    workspace.delete_site("Budgeted")


def test_budget_is_proposed_typed_imported_and_reported(page, billed_service):
    def load_budget():
        return load_year_review(billed_service).sum_budgets()["budget"]

    open_page(page, "/buildings?site=Budgeted&view=Budget")
    assert "No budget is set for 2024" in get_main_text(page)
    click(page, "Propose 1 budget from last year")
    assert load_budget() == pytest.approx(load_year_review(billed_service).sum_budgets()["actual"], rel=0.02)
    page.get_by_role("button", name="Save budgets").scroll_into_view_if_needed()
    select_grid_cell(page, "Budgets", "Depot", "gas")
    page.keyboard.press("ArrowRight")
    wait_until_idle(page)
    page.keyboard.press("Enter")
    page.locator(".gdg-input").fill("9000")
    page.keyboard.press("Enter")
    wait_until_idle(page)
    click(page, "Save budgets")
    assert load_budget() == pytest.approx(9000)
    open_popover(page, "Import")
    file = {"name": "budgets.csv", "mimeType": "text/csv", "buffer": b"Building;Gas\ndepot;20 000\n"}
    page.locator("input[type=file]").set_input_files(file)
    click(page, "Set 1 budget for 2024")
    open_page(page, "/report?site=Budgeted")
    page.frame_locator("iframe").get_by_text("under its budget of $20,000").first.wait_for()


@pytest.mark.parametrize("paper", ["A4", "Letter"])
def test_report_on_many_buildings_prints_on_four_pages(page, paper):
    names = [f"School {number} with a long name that needs more than one line of the table" for number in range(40)]
    meter = make_billed_meter()
    site = make_site(bills={name: replace(meter, name=name) for name in names})
    site = replace(site, prices=api.Prices("NOK"))
    amounts = {(name, "gas"): 1000.0 * number for number, name in enumerate(names)}
    page.set_content(api.render_annual_report(api.with_budgets(site, 2024, amounts), 2024))
    page.emulate_media(media="print")
    page.set_viewport_size({"width": 672, "height": 900})  # A4 less its margins
    assert page.evaluate("[...document.querySelectorAll('.scroll')].every(box => box.scrollWidth <= box.clientWidth)")
    assert len(re.findall(rb"/Type /Page\b", page.pdf(format=paper))) == 4
