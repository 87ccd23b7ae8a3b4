"""The buildings table in Settings and the league table, in a real browser."""

import pandas as pd

from tests.support.browser import click, download_file, get_main_text, open_page, select_grid_cell, wait_until_idle
from tests.support.storage import MARKUP


def upload_table(page, text):
    file = {"name": "buildings.csv", "mimeType": "text/csv", "buffer": text.encode()}
    page.locator("input[type=file]").set_input_files(file)


def test_imported_buildings_are_ranked_and_open_to_their_incidents(page, service):
    open_page(page, f"/settings?site={service.name}&section=Buildings")
    upload_table(page, "Name;Area;Meters\nSports hall;1 000;Gym\nAnnex;big;\n")
    page.get_by_text("Row 3: the floor area must be a number").wait_for()
    upload_table(page, "Name;Area;Meters\nSports hall;1 000;Gym\nAnnex;50;\n")
    page.get_by_text("1 building would have no meter yet").wait_for()
    assert service.load_config().buildings == {}
    click(page, "Change 3 buildings")
    assert service.load_config().get_building("Gym").floor_area_m2 == 1000
    select_grid_cell(page, "Buildings", "Sports hall", "1000")
    page.keyboard.press("Enter")
    page.locator(".gdg-input").fill("1,250")
    page.keyboard.press("Enter")
    wait_until_idle(page)
    click(page, "Save buildings")
    assert service.load_config().get_building("Gym").floor_area_m2 == 1250

    open_page(page, f"/buildings?site={service.name}")
    table = pd.read_csv(download_file(page, "Download")).set_index("building")
    assert list(table.index) == ["Sports hall", MARKUP, "Annex"]
    assert list(table["cost"].isna()) == [False, False, True]
    grid = page.get_by_role("region", name="League table").bounding_box()
    page.mouse.click(grid["x"] + 40, grid["y"] + 50, delay=100)  # the first name; a grid is a canvas
    page.get_by_role("heading", name="Needs a look").wait_for()
    wait_until_idle(page)
    assert "left on over the weekend" in get_main_text(page)
    assert "building=Sports" in page.url
