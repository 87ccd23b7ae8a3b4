from dataclasses import replace

import pytest

from core.service.opportunities import list_opportunities, set_progress
from core.service.projects import list_projects, measure_projects
from core.service.workspace import Workspace
from tests.support.browser import (
    click,
    download_file,
    get_main_text,
    get_trace_values,
    open_page,
    select_option,
    wait_until_idle,
)
from tests.support.buildings import TIMEZONE, make_site
from tests.support.habits import HOUR, IS_WORKDAY, simulate_electricity
from tests.support.projects import WORKS_DATE, scale_readings, simulate_heated_building


@pytest.fixture
def service(server_workspace):
    workspace = Workspace(server_workspace)
    workspace.create_site("Before Retrofit", TIMEZONE)  # so that a lost `site` parameter opens another site
    yield workspace.add_site(replace(make_site(scale_readings(simulate_heated_building(), 0.8)), name="Retrofit"))
    workspace.delete_site("Retrofit")
    workspace.delete_site("Before Retrofit")


def fill_field(page, label, text):
    field = page.get_by_role("dialog").get_by_label(label, exact=True)
    field.fill(text)
    field.press("Tab")
    wait_until_idle(page)


def fill_date(page, label, digits):
    page.get_by_role("dialog").get_by_role("spinbutton", name=f"year, {label}").click()
    page.keyboard.type(digits)
    page.get_by_role("dialog").get_by_role("heading").first.click()
    wait_until_idle(page)


def test_a_project_is_recorded_measured_adjusted_and_deleted(page, service):
    open_page(page, "/savings?site=Retrofit")
    assert "% of use, about" in get_main_text(page)
    click(page, "New project")
    fill_field(page, "Name", "New *boiler*")
    select_option(page, "Building", "School")
    fill_date(page, "Works began", "20240101")
    click(page, "Save")
    [result] = measure_projects(service)
    assert (result.project.meters, result.project.works_end) == (("School",), WORKS_DATE)
    assert "A saving is proven" in get_main_text(page)
    assert get_trace_values(page, "Avoided since the works", "Avoided")[-1] == pytest.approx(
        result.sum_savings("kWh").value
    )
    assert "<h1>New *boiler*</h1>" in download_file(page, "Auditor's report").read_text()

    click(page, "Events", "tab")
    click(page, "Add an event")
    fill_date(page, "First day", "20240301")
    fill_date(page, "Last day", "20240310")
    fill_field(page, "Note", "Flood")
    click(page, "Save")
    assert len(measure_projects(service)[0].meters["School"].daily) == 355

    click(page, "Edit")
    click(page, "Delete")
    click(page, "Delete the project and its events")
    assert list_projects(service) == []


def test_a_finished_opportunity_becomes_a_project_in_one_click(page, service):
    service.delete_meter("School")
    service.import_readings({"Gym": simulate_electricity(30 * IS_WORKDAY * (HOUR >= 17) * (HOUR < 21), "Gym")}, "Gym")
    set_progress(service, "Gym", "late stop", "done")
    [opportunity] = (each for each in list_opportunities(service) if each.progress.status == "done")
    open_page(page, "/opportunities?site=Retrofit&opportunity=late stop@Gym&closed=true")
    click(page, "Measure the saving")
    page.get_by_text("There are no readings from after the works yet.").wait_for()
    assert "site=Retrofit" in page.url
    [project] = list_projects(service)
    assert (project.meters, project.promised_saving) == (("Gym",), opportunity.avoidable)
