"""The Any table page, and the Diagnostics, Compare and Forecast views, in a real browser."""

import re

import pandas as pd
from playwright.sync_api import expect

from tests.support.browser import (
    DEMO,
    click,
    download_file,
    get_chart,
    get_main_text,
    open_page,
    open_popover,
    select_option,
    upload_table,
    wait_until_idle,
)
from tests.support.datasets import simulate_ridership


def get_in_sample_r2(page):
    return float(re.search(r"R² in-sample\s+([\d.]+)", get_main_text(page))[1])


def test_uploaded_table_is_fitted_compared_and_forecast(page, tmp_path):
    simulate_ridership(8).to_csv(tmp_path / "riders.csv", index=False)
    upload_table(page, tmp_path / "riders.csv", "riders")
    r2_without_stop = get_in_sample_r2(page)
    select_option(page, "Series", "stop")
    assert get_in_sample_r2(page) > r2_without_stop + 0.3
    click(page, "Linear regression", "radio")
    expect(page.get_by_text("the contributions add up to")).to_be_visible()

    click(page, "Compare", "link")
    page.get_by_role("textbox", name="Name of this run").fill("line")
    click(page, "Pin these settings")
    click(page, "Random forest", "radio")
    click(page, "Pin these settings")
    report = pd.read_csv(download_file(page, "Download the evidence")).query("metric == 'median_ape'")
    assert report[["run", "verdict"]].to_numpy().tolist() == [["line", "reference"], ["Model: forest", "better"]]
    click(page, "Use these settings")
    expect(page.get_by_role("radio", name="Linear regression")).to_be_checked()

    click(page, "Forecast", "tab")
    expect(page.get_by_text("3 Mar 2025 to 16 Mar 2025")).to_be_visible()
    click(page, "Compare", "tab")
    click(page, "Meter", "radio")
    assert "about=Table" not in page.url


def test_selecting_a_run_restores_its_holidays(page):
    open_page(page, f"/model?view=Compare&site={DEMO}")
    click(page, "Linear regression", "radio", open_popover(page, "Model"))
    open_popover(page, "Holidays").get_by_role("textbox", name="Closed days").fill("2026-03-02")
    page.keyboard.press("Enter")
    wait_until_idle(page)
    page.keyboard.press("Escape")
    click(page, "Pin these settings")
    click(page, re.compile("Reset$"))
    expect(open_popover(page, "Holidays").get_by_role("textbox", name="Closed days")).to_have_value("")
    page.keyboard.press("Escape")
    click(page, "Use these settings")
    expect(open_popover(page, "Holidays").get_by_role("textbox", name="Closed days")).to_have_value("2026-03-02")


def test_meter_diagnostics_show_every_chart_and_a_sweep_can_be_cancelled(page):
    open_page(page, f"/diagnostics?site={DEMO}")
    for name in (
        *("histogram of residuals", "probability plot", "scatter of observed against predicted"),
        *("residuals by time of day", "residuals by day type", "residuals by temperature"),
        *("permutation importance", "use against temperature", "autocorrelation of residuals"),
    ):
        expect(get_chart(page, name)).to_be_visible()
    assert "not a test against ASHRAE Guideline 14" in get_main_text(page)
    assert "measured on a separate fit" in get_main_text(page)

    click(page, "Compare", "tab")
    page.get_by_role("button", name="Gap").click()
    click(page, "Cancel")
    expect(page.get_by_text("Finished trials are kept")).to_be_visible()
