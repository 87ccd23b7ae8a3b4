"""The Overview page and the pages that it links to, in a real browser."""

import re

import pandas as pd
from playwright.sync_api import expect

from core.domain.incident_kind import Explanation, Kind
from core.domain.incident_record import Verdict
from core.service.workspace import Workspace
from tests.support.browser import click, get_chart, get_main_text, navigate_to, open_page, run_server, wait_until_idle
from tests.support.storage import (
    MARKUP,
    TIMEZONE,
    add_load,
    import_meters,
    make_incident,
    simulate_building,
    store_incidents,
    truncate_meter,
)

FAULT_TEXT = "above normal from Fri 12 Apr"
FIND_POINT_SCRIPT = """(chart, [meter, day]) => {
    const {x, customdata} = chart._fullData.find(trace => trace.type === 'scatter');
    return [...chart.querySelectorAll('.scatterlayer .point')]
        .find(({__data__: {i}}) => customdata[i][0] === meter && x[i].startsWith(day));
}"""


def get_metric(page, label):
    return page.get_by_test_id("stMetric").filter(has_text=label)


def test_verdict_removes_an_incident_from_the_overview_until_it_is_undone(page, service):
    import_meters(service, truncate_meter(simulate_building("Depot", seed=2), "2024-04-10"))
    open_page(page, f"/?site={service.name}")  # as a digest links to it
    page.wait_for_url(re.compile("/overview"))
    wait_until_idle(page)
    assert FAULT_TEXT in get_main_text(page)
    assert "No reading since 10 Apr 2024" in get_main_text(page)

    page.get_by_role("link", name="Open").and_(page.locator("[href*='incident=Gym']")).click()
    wait_until_idle(page)
    click(page, "Expected event", "radio")
    page.get_by_role("textbox", name="Note").fill(MARKUP)
    click(page, "Save verdict")
    [record] = [record for record in service.list_incident_records() if record.history]
    assert (record.incident.meter, record.verdict) == ("Gym", Verdict.EXPECTED_EVENT)
    assert record.verdict_decision.note == MARKUP
    assert MARKUP in get_main_text(page)
    navigate_to(page, "Overview")
    assert FAULT_TEXT not in get_main_text(page)

    open_page(page, f"/incidents?site={service.name}&incident={record.id}")
    click(page, "Undo")
    click(page, "Assign")
    page.get_by_role("textbox", name="To whom?").fill("Caretaker")
    click(page, "Assign it")
    navigate_to(page, "Overview")
    assert FAULT_TEXT in get_main_text(page)
    assert "Caretaker" in get_main_text(page)


def test_heatmap_cell_opens_its_meter_and_day_and_the_meter_tabs_show_figures(page, service):
    open_page(page, f"/overview?site={service.name}")
    heatmap = get_chart(page, "Each meter's days against normal")
    heatmap.evaluate_handle(FIND_POINT_SCRIPT, ["Gym", "2024-04-13"]).as_element().click(force=True)
    page.wait_for_url(re.compile("/meter.*day=2024-04-13"))
    wait_until_idle(page)
    assert "Gym: electricity" in get_main_text(page)

    open_page(page, f"/meter?site={service.name}&meter={MARKUP}&view=Habits")
    assert f"{MARKUP}: electricity" in get_main_text(page)
    # 1,230 of 3,030 kWh a week, which is 64,136 kWh and $10,262 a year before noise.
    assert re.search(r"41% is used out of hours: 64,[012]00 kWh a year, about \$10,[23]00", get_main_text(page))
    click(page, "Baseload and peaks", "tab")
    assert "At rest it draws 9.6 kW" in get_main_text(page)  # 10 kW, less one standard deviation of its noise


def test_new_building_has_provisional_alerts_and_no_claim_of_zero_waste(page, server_workspace):
    service = Workspace(server_workspace).create_site("Three weeks", TIMEZONE)
    import_meters(service, simulate_building(weeks=3))
    open_page(page, f"/overview?site={service.name}")
    expect(get_metric(page, "Waste in January")).to_contain_text("Not known")
    assert "Nothing needs a look" not in get_main_text(page)

    import_meters(service, add_load(simulate_building("Hall", weeks=3), 25, "2024-01-12 19:00", "2024-01-15 05:00"))
    open_page(page, page.url)
    assert re.search(r"Hall: left on over the weekend.*Provisional", get_main_text(page), re.DOTALL)
    expect(get_metric(page, "Waste in January")).to_contain_text(re.compile(r"\$2[23]\d"))  # 58 h, 25 kW, $0.16
    Workspace(server_workspace).delete_site(service.name)


def test_urgent_incident_is_first_an_explained_one_is_free_and_a_question_takes_one_click(page, service):
    service.run_evaluation()
    urgent = {"kind": Kind.LOWER, "excess": -900.0, "cost": 0.0, "commodity": "gas", "is_urgent": True}
    question = {"kind": Kind.BASELOAD_RISE, "is_possible_new_normal": True, "excess_lower": 2e3, "excess_upper": 3e3}
    store_incidents(
        service,
        make_incident("2024-04-18 06:00", 8, is_open=True, **urgent),
        make_incident("2024-03-05 00:00", 500, **question),
        make_incident("2024-04-16 09:00", 8, MARKUP, kind=Kind.HIGHER, cost=0.0, explanation=Explanation.HEAT_WAVE),
    )
    ids = {record.incident.kind: record.id for record in service.list_incident_records()}
    question_id, explained_id = ids[Kind.BASELOAD_RISE], ids[Kind.HIGHER]
    open_page(page, f"/incidents?site={service.name}&incident={explained_id}")
    assert "2 incidents, with $390 of waste, and 1 explained change" in get_main_text(page)
    expect(get_metric(page, "Cost")).to_contain_text(re.compile(r"None\s*Heat wave"))
    open_page(page, f"/incidents?site={service.name}&incident={question_id}")
    expect(get_metric(page, "Extra use")).to_contain_text("2,000 to 3,000 kWh")

    navigate_to(page, "Overview")
    assert re.search(r"no heating.*Urgent.*new normal\?.*1 explained", get_main_text(page), re.DOTALL)
    click(page, "Yes, it is the new normal")
    verdicts = {record.id: record.verdict for record in service.list_incident_records() if record.verdict}
    assert verdicts == {question_id: Verdict.NEW_NORMAL}
    assert "new normal?" not in get_main_text(page)


def test_generation_meter_has_no_consumption_advice(page, service):
    config = service.load_config()
    service.save_config(config.with_meter_config("Gym", role="generation"), based_on=config)
    open_page(page, f"/meter?site={service.name}&meter=Gym")
    assert "Gym: electricity generation" in get_main_text(page)
    assert not re.search("baseload|out of hours|cumulative excess", get_main_text(page), re.IGNORECASE)


def test_weather_is_a_pending_step_until_the_site_has_some(page, service):
    open_page(page, f"/overview?site={service.name}")
    click(page, "Add the weather", "link")
    assert "The site has no weather" in get_main_text(page)
    service.add_weather(
        pd.DataFrame({"temperature_c": 5.0}, pd.date_range("2024-01-01", periods=48, freq="h", tz="UTC"))
    )
    open_page(page, f"/overview?site={service.name}")
    assert "Add the weather" not in get_main_text(page)


def test_empty_workspace_links_to_the_first_source(browser, tmp_path):
    with run_server(tmp_path) as url, browser.new_page(base_url=url) as page:
        page.set_default_timeout(120_000)
        open_page(page, "/overview")
        click(page, "Add a source", "link")
        assert "Create the site" in get_main_text(page)
