"""The Model page, in a real browser."""

import re

import numpy as np
import pandas as pd
import pytest

from core.domain.site import Site
from core.io.meter_files import read_meter_files
from core.io.read_options import ReadOptions
from core.io.settings_file import read_settings_file
from core.service.workspace import Workspace
from tests.support.browser import (
    DEMO,
    click,
    download_file,
    fill_popover_input,
    get_chart,
    get_trace_values,
    navigate_to,
    open_page,
    open_popover,
    run_server,
    select_option,
    wait_until_idle,
)

METER_NAME = "Hall *one* <b>and</b> :red[two]"
PREDICTION_CHART = re.compile("observed against predicted")


@pytest.fixture
def readings_path(tmp_path):
    """Sixteen weeks of 40 kWh an hour in working hours, and 10 otherwise."""
    times = pd.date_range("2025-01-06", periods=16 * 168, freq="h")
    is_occupied = (times.day_of_week < 5) & (times.hour >= 8) & (times.hour < 16)
    kwh = 10 + 30 * is_occupied + np.random.default_rng(0).normal(0, 1, len(times))
    pd.DataFrame({"time": times, METER_NAME: kwh.round(2)}).to_csv(tmp_path / "hall.csv", index=False)
    return tmp_path / "hall.csv"


@pytest.fixture
def service(server_workspace, readings_path):
    workspace = Workspace(server_workspace)
    meters = read_meter_files([readings_path], "UTC", ReadOptions("kWh")).meters
    yield workspace.add_site(Site("Town hall", "UTC", meters))
    workspace.delete_site("Town hall")


def get_outputs(page):
    """Return the plotted predictions, the histogram's counts, and the text of the RMSE row."""
    rmse_row = page.get_by_role("row").filter(has=page.get_by_text("RMSE", exact=True))
    histogram = get_trace_values(page, re.compile("histogram of residuals"), "In the band")
    return get_trace_values(page, PREDICTION_CHART, "Predicted"), histogram, rmse_row.inner_text()


def count_plotted_readings(page):
    return len(get_trace_values(page, PREDICTION_CHART, "Observed"))


def drag_over_dates(page, start, end):
    """Select a range of the prediction chart, using Plotly's own mapping from dates to coordinates."""
    chart = get_chart(page, PREDICTION_CHART)
    box = chart.bounding_box()
    script = "({_fullLayout: {xaxis}}, dates) => dates.map(date => xaxis._offset + xaxis.d2p(date))"
    start_x, end_x = chart.evaluate(script, [start, end])
    page.mouse.move(box["x"] + start_x, box["y"] + box["height"] / 2)
    page.mouse.down()
    page.mouse.move(box["x"] + end_x, box["y"] + box["height"] / 2, steps=3)
    page.mouse.up()


def test_deep_link_on_a_new_server_shows_the_charts_with_no_external_request(browser, tmp_path):
    with run_server(tmp_path) as url, browser.new_page(viewport={"width": 1280, "height": 1400}) as page:
        page.set_default_timeout(60_000)
        request_urls = []
        page.on("request", lambda request: request_urls.append(request.url))
        open_page(page, f"{url}/model?meter=Preschool")

        assert page.get_by_role("combobox", name="Meter").input_value() == "Preschool"
        assert page.get_by_role("combobox", name="Site").input_value() == DEMO
        assert all(get_outputs(page))
        get_chart(page, PREDICTION_CHART).hover()
        with page.expect_download() as download:
            get_chart(page, PREDICTION_CHART).get_by_role("button", name="Download plot").click()
        assert download.value.path().read_bytes().startswith(b"\x89PNG")
        assert not [each for each in request_urls if each.startswith("http") and not each.startswith(url)]

        click(page, "Compare", "tab")
        assert page.url == f"{url}/model?meter=Preschool&view=Compare"


def test_zooming_a_downsampled_chart_restores_every_reading(page):
    open_page(page, f"/model?site={DEMO}&meter=Preschool")
    click(page, re.compile("^All$"), "radio")
    downsampled_count = count_plotted_readings(page)
    assert downsampled_count < 2 * 8760

    drag_over_dates(page, "2025-06-01", "2025-08-13")
    page.get_by_role("button", name="Zoom out").wait_for()
    wait_until_idle(page)
    assert count_plotted_readings(page) == pytest.approx(73 * 24, rel=0.03)

    click(page, "Zoom out")
    assert count_plotted_readings(page) == downsampled_count


def test_feature_window_and_holiday_inputs_each_change_every_output(page, readings_path):
    open_page(page, f"/model?site={DEMO}")
    page.get_by_role("button", name="Try a file").click()
    dialog = page.get_by_role("dialog")
    dialog.locator("input[type=file]").set_input_files(readings_path)
    select_option(page, "Time zone", "UTC")
    assert "unit" in dialog.get_by_role("alert").inner_text()
    select_option(page, "Unit", "kWh")
    dialog.get_by_role("button", name="Model it").click()
    dialog.wait_for(state="detached")
    wait_until_idle(page)
    assert page.get_by_role("combobox", name="Meter").input_value() == METER_NAME
    assert page.get_by_text("Provisional", exact=True).is_visible()
    outputs = [get_outputs(page)]
    assert max(outputs[0][0]) == pytest.approx(40, abs=3)

    features = open_popover(page, "Features")
    assert features.get_by_role("checkbox", name="Temperature").is_disabled()
    assert features.get_by_text("The site has no weather yet").is_visible()
    features.get_by_text("Time of day", exact=True).click()
    wait_until_idle(page)
    outputs.append(get_outputs(page))

    fill_popover_input(page, "Windows", "Input window (days)", "0")
    outputs.append(get_outputs(page))

    fill_popover_input(page, "Holidays", "Closed days", "next week")
    assert re.search("next week.*Check Closed days", page.get_by_role("alert").inner_text())
    fill_popover_input(page, "Holidays", "Closed days", "2025-04-14..2025-04-18")
    outputs.append(get_outputs(page))
    for values in zip(*outputs, strict=True):
        assert len(set(map(str, values))) == len(outputs)

    page.keyboard.press("Escape")
    config = read_settings_file(download_file(page, "Settings file"))
    assert ("time_of_day" in config.settings.features, config.settings.windows.input_hours) == (False, 0)
    assert str(config.calendar.ranges[-1].last) == "2025-04-18"
    predictions = pd.read_csv(download_file(page, "Predictions"))
    assert predictions["predicted"].to_numpy() == pytest.approx(outputs[-1][0], rel=1e-4)
    assert "closed_day" in " ".join(pd.read_csv(download_file(page, "Feature table")).columns)

    navigate_to(page, "Data")
    navigate_to(page, "Model")
    assert get_outputs(page) == outputs[-1]
    open_page(page, page.url)
    assert get_outputs(page) == outputs[-1]
    click(page, re.compile("Reset$"))
    assert get_outputs(page) == outputs[0]

    for feature, popover, label in (
        ("Past readings", "Windows", "Gap (hours)"),
        ("Closed day", "Holidays", "Closed days"),
    ):
        open_popover(page, "Features").get_by_text(feature, exact=True).click()
        wait_until_idle(page)
        assert open_popover(page, popover).get_by_label(label, exact=True).is_disabled()
        assert page.get_by_text(f'need the feature "{feature}"').first.is_visible()


def test_stored_site_changes_only_when_overrides_are_saved(page, service):
    original = service.load_config()
    open_page(page, "/model?site=Town hall")
    click(page, "Classic", "radio")
    fill_popover_input(page, "Holidays", "Half days", "2025-04-14")
    assert service.load_config() == original

    page.keyboard.press("Escape")
    click(page, "Use for monitoring")
    config = service.load_config()
    assert (config.settings.preset, config.settings.forest.trees) == ("classic", 40)
    assert [(str(each.first), each.day_type) for each in config.calendar.ranges] == [("2025-04-14", "half")]
    assert page.get_by_role("button", name="Use for monitoring").count() == 0
