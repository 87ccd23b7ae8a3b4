"""The charts and totals of a site with electricity, water and solar meters."""

import re
from dataclasses import replace

import pandas as pd
import pytest

from core.domain.incident_kind import Kind
from core.formatting import format_amount
from core.reporting.charts.incident import build_incident_frame, plot_incident
from core.reporting.context import load_report_context
from core.reporting.report import render_monthly_report
from core.reporting.slides import list_slides
from core.service.workspace import create_temporary_site
from tests.support.buildings import SETTINGS, make_site, modify_readings, simulate_building
from tests.support.solar import simulate_array, simulate_sunshine
from tests.support.storage import make_incident

SCHOOL = modify_readings(simulate_building(), "2024-06-10", "2024-06-28", 15)


@pytest.fixture(scope="module")
def context():
    array = simulate_array(simulate_sunshine(first="2024-01-01", until="2024-07-21"))
    water = simulate_building("Water", seed=2)
    water = replace(water, readings=(water.readings - 35).clip(lower=0) / 50, unit="m3", commodity="water")
    meters = (
        SCHOOL,
        modify_readings(array, "2024-06-03", "2024-06-24", lambda old: 0 * old),
        modify_readings(water, "2024-06-05", "2024-07-01", 0.2),
    )
    return load_report_context(create_temporary_site(make_site(*meters, settings=SETTINGS)))


@pytest.mark.parametrize("meter", ["School", "Solar", "Water"])
def test_shaded_area_is_the_stated_excess(context, meter):
    incidents = [record.incident for record in context.records if record.incident.meter == meter]
    incident, site = max(incidents, key=lambda each: each.cost), context.service.load_site()
    rows = build_incident_frame(site, context.predict(meter), incident, site.sensitivity)
    reference, edge, *lines = plot_incident(rows, incident, site.timezone, "kWh").data
    assert (edge.y - reference.y).sum() == pytest.approx(incident.excess, rel=0.01)
    assert [line.name for line in lines] == ["Normal", "Observed"]


def test_outage_is_the_only_incident_of_a_generation_meter(context):
    assert [each.incident.kind for each in context.records if each.incident.meter == "Solar"] == [Kind.LOST_OUTPUT]


def test_report_totals_generation_apart_from_use(context):
    html = render_monthly_report(context, pd.Period("2024-06"))
    totals = dict(re.findall(r"<b>(Electricity[\w ]*):</b> ([\d,]+ kWh)", html))
    expected = SCHOOL.readings.tz_convert("Europe/Oslo").loc["2024-06"].sum()
    assert totals["Electricity"] == format_amount(expected, "kWh")
    assert "Electricity generation" in totals


def test_slide_of_a_generation_meter_has_no_baseload(context):
    panel = list_slides(context, "Solar")["week"].build()
    assert [label for _, label in panel.figures] == ["in this week"]


def test_report_of_a_new_site_does_not_claim_zero_waste():
    context = load_report_context(create_temporary_site(make_site(simulate_building(until="2024-01-21"))))
    assert "<b>Not known</b> wasted" in render_monthly_report(context, pd.Period("2024-01"))


def test_incident_that_is_no_longer_raised_is_shaded_at_its_stated_excess(context):
    incident, site = make_incident("2024-07-05 19:00", name="School"), context.service.load_site()
    rows = build_incident_frame(site, context.predict("School"), incident, site.sensitivity)
    assert (rows["excess_edge"] - rows["reference"]).sum() == pytest.approx(incident.excess)
