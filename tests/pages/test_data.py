"""The Data page, in a real browser."""

import pandas as pd
from playwright.sync_api import expect

from core.service.demo import DATA_DIRECTORY
from core.service.workspace import Workspace
from tests.support.browser import (
    click,
    get_chart,
    open_page,
    run_server,
    select_grid_cell,
    select_option,
    wait_until_idle,
)
from tests.support.feed import import_text
from tests.support.meter_files import make_csv
from tests.support.storage import load_values

HEADER = "time,*Gym*,Hall"


def upload_csv(page, text, name="east.csv"):
    file = {"name": name, "mimeType": "text/csv", "buffer": text.encode()}
    page.get_by_role("region", name="Meter readings").locator("input").set_input_files(file)
    page.get_by_role("combobox", name="Time zone").wait_for()
    wait_until_idle(page)


def test_upload_is_corrected_imported_with_saved_options_and_undone(page, tmp_path):
    def load_readings():
        meters = Workspace(tmp_path).get_site("east").load_site().meters
        return {name: meter.readings.dropna().tolist() for name, meter in meters.items()}

    with run_server(tmp_path) as url:
        open_page(page, f"{url}/data")
        upload_csv(page, make_csv(["8,1", "4,2", ",1", "12,2"], HEADER, step="15min"))
        select_option(page, "Time zone", "Europe/Berlin")
        expect(page.get_by_role("alert")).to_contain_text(["*Gym*"])
        expect(page.get_by_role("alert")).to_contain_text(["under Unit, where none is stated"])
        select_option(page, "Unit, where none is stated", "kW")
        expect(page.get_by_text("1 reading missing in 1 gap")).to_be_visible()
        expect(get_chart(page, "Readings")).to_contain_text("kWh per 15 minutes")
        select_grid_cell(page, "Meters found", "Hall", "true")
        page.keyboard.press("Enter")
        expect(page.get_by_role("button", name="Undo corrections")).to_be_visible()
        click(page, "Keep in a new site")
        expect(page.get_by_text("3 new")).not_to_have_count(0)
        assert load_readings() == {"*Gym*": [2, 1, 3]}

        upload_csv(page, make_csv(["20,1", "16,1"], HEADER, pd.Timestamp("2024-01-15 01:00"), "15min"))
        click(page, "Keep in this site")
        assert load_readings() == {"*Gym*": [2, 1, 3, 5, 4]}

        second_import = page.get_by_role("group").filter(has_text="2 new")
        second_import.get_by_text("east.csv").click()
        click(page, "Undo", scope=second_import)
        click(page, "Undo this import")
        assert load_readings() == {"*Gym*": [2, 1, 3]}

        upload_csv(page, make_csv([5, "x", 4]))
        expect(page.get_by_text("row 3")).to_be_visible()


def test_finding_names_the_field_that_corrects_it(page):
    open_page(page, "/data")
    upload_csv(page, make_csv(range(10_000, 10_480, 10)))
    select_option(page, "Time zone", "Europe/Berlin")
    expect(page.get_by_role("cell", name='change "Values" above')).to_be_visible()


def test_replacement_needs_confirmation_and_times_can_be_corrected(page, tmp_path):
    service, values = Workspace(tmp_path).create_site("School", "Europe/Berlin"), [5, 9, 2, 7] * 60
    import_text(service, make_csv(values, "time,kWh"), "Lastgang 2012-12-31.csv")
    [name] = service.list_meters()
    with run_server(tmp_path) as url:
        open_page(page, f"{url}/data?site=School")
        upload_csv(page, make_csv([1, 6, 3, 8] * 61, "time,kWh"), "Lastgang 2013-01-15.csv")
        expect(page.get_by_text("Readings: 4 new, 240 changed, 0 unchanged.")).to_be_visible()
        expect(page.get_by_role("button", name="Keep in this site")).to_be_disabled()
        assert load_values(service, name) == values
        page.get_by_text("The file is right").click()
        click(page, "Keep in this site")
        expect(page.get_by_text("240 corrected").first).to_be_visible()
        assert (list(service.list_meters()), load_values(service, name)) == ([name], [1, 6, 3, 8] * 61)

        click(page, "Correct the times")
        page.get_by_text("The end of its interval").click()
        click(page, "Move the readings")
        expect(page.get_by_text("Times now mark the end")).to_be_visible()
        assert f"{service.list_meters()[name].first_reading:%H:%M}" == "23:00"


def test_calendar_and_weather_files_go_to_the_site(page, tmp_path):
    service = Workspace(tmp_path).create_site("School", "America/New_York")
    import_text(service, make_csv([5, 9, 2]))
    with run_server(tmp_path) as url:
        for name, label in (("school-calendar.ics", "Add to the calendar"), ("weather.csv", "Add this weather")):
            open_page(page, f"{url}/data?site=School")
            page.get_by_role("region", name="Meter readings").locator("input").set_input_files(DATA_DIRECTORY / name)
            click(page, label)
    site = service.load_site()
    assert (list(site.meters), bool(site.calendar.ranges), site.weather is None) == (["Main"], True, False)
