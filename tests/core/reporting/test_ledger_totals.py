"""With real detection, every surface shows the ledger's totals, whatever the verdicts and the prices."""

import re
from dataclasses import replace
from datetime import date

import numpy as np
import pandas as pd
import pytest
from streamlit.testing.v1 import AppTest

from core import api
from core.analytics.incident_filter import IncidentFilter
from core.analytics.overview import get_read_until, triage_incidents
from core.domain.building import Building
from core.domain.incident_record import Verdict
from core.domain.settings import Settings
from core.domain.site import Site
from core.domain.tariff import Prices, Tariff, TimeOfUse
from core.domain.time import DAY
from core.reporting.context import load_report_context
from core.reporting.digest.delivery import preview_digest
from core.reporting.key_figures import build_site_figures
from core.reporting.report import render_monthly_report
from core.reporting.slides import list_slides
from core.service.anonymization import create_anonymous_copy
from core.service.workspace import Workspace
from tests.support.buildings import TIMEZONE
from tests.support.ledger import draw_tariff, make_config
from tests.support.storage import add_load, import_meters, simulate_building, truncate_meter

APRIL = pd.Period("2024-04")
MAIN_METERS = {"Kitchen": "Block", "Block": "School"}


def simulate_meters(rng):
    """Return three nested meters, with a rise in the kitchen from 2 to 15 April and a later night on the outermost."""
    kitchen, block, school = (simulate_building(name, 18, rng.integers(99)) for name in ("Kitchen", "Block", "School"))
    kitchen = add_load(kitchen, rng.uniform(10, 15), "2024-04-02", "2024-04-16")
    block = replace(block, readings=block.readings + kitchen.readings)
    school = add_load(
        replace(school, readings=school.readings + block.readings), 60, "2024-04-24 19:00", "2024-04-25 05:00"
    )
    return kitchen, block, school


def create_site(directory, rng, until="2024-05-01"):
    meters = simulate_meters(rng)
    config = make_config(MAIN_METERS, draw_tariff(rng, pd.date_range("2024-04-01", "2024-04-30")), "£")
    config = config.with_building(Building("Annex", tariffs={"electricity kWh": draw_tariff(rng)}), ["Block"])
    config = replace(config, settings=Settings(learn_until=date(2024, 3, 24)))
    site = Site("Town", TIMEZONE, {each.name: truncate_meter(each, until) for each in meters}).with_config(config)
    service = Workspace(directory).add_site(site)
    service.run_evaluation()
    return service, meters


def find_amount(pattern, text):
    return re.search(pattern.replace("AMOUNT", r"(£[\d,]*\d)"), text, re.DOTALL)[1]


def list_shown_totals(service):
    """Return the waste and the savings of April, which are also those of all time, as each surface shows them."""
    context = load_report_context(service)
    ledger, format_money, read_until = context.ledger, context.format_money, get_read_until(context.meters)
    figures = list(
        build_site_figures(triage_incidents(ledger, read_until, read_until.date()), ledger, context.daily_totals)
    )
    groups = IncidentFilter().select_groups(service.preview_ledger(context.config.sensitivity))
    slides, report = list_slides(context, next(iter(context.meters))), render_monthly_report(context, APRIL)
    waste = {
        "overview": figures[1].value,
        "list": format_money(sum(group.cost for group in groups)),
        "download": format_money(
            api.incidents_table(each for group in groups for each in group.incidents)["cost"].clip(0).sum()
        ),
        "slides": find_amount("AMOUNT wasted", slides["found"].build().title),
        "report": find_amount("AMOUNT[^£]*wasted in incidents", report),
    }
    savings = {"overview": figures[3].value, "report": find_amount("AMOUNT[^£]*saved by fixes", report)}
    if ledger.fixes:
        savings["slides"] = find_amount("AMOUNT saved", slides["fixed"].build().title)
    return waste, savings


@pytest.mark.parametrize("seed", range(2))
def test_every_surface_shows_the_same_totals_with_real_or_hidden_names(tmp_path, seed):
    rng = np.random.default_rng(seed)
    service, _ = create_site(tmp_path, rng)
    checked = api.build_ledger(api.check(service.load_site()))
    rise, night = service.load_ledger().groups
    assert (len(rise), len(night)) == (3, 1)
    counted = checked.waste.loc[checked.waste["date"] < "2024-04-20", "quantity"].sum()
    assert counted == pytest.approx(max(each.excess for each in rise.incidents), rel=0.02)
    service.assign_incidents([record.id for record in rise], "Sam")  # it is too old for the digest otherwise
    now = get_read_until(service.list_meters())
    waste = checked.config.prices.format_money(checked.sum_waste().cost)
    assert find_amount("2 new incidents, about AMOUNT", preview_digest(service, now).subject) == waste

    service.record_verdict([record.id for record in rise], Verdict.FIXED)
    ledger = api.load_ledger("Town", tmp_path)
    saving = ledger.config.prices.format_money(ledger.sum_savings().cost)
    assert ledger.sum_savings().cost == pytest.approx(rise.cost, rel=0.6)
    for each in (service, create_anonymous_copy(service, "Site 1")):
        shown_waste, shown_savings = list_shown_totals(each)
        assert (set(shown_waste.values()), set(shown_savings.values())) == ({waste}, {saving})
    digest = preview_digest(service, now)
    assert ("1 fix held" in digest.subject, find_amount("saved AMOUNT", digest.text)) == (True, saving)

    service.update_config(prices=Prices("€"))
    assert "£" not in render_monthly_report(load_report_context(service), APRIL)


@pytest.mark.parametrize("seed", range(3))
def test_random_verdicts_rewrite_no_reported_day(tmp_path, seed):
    def list_sizes(ledger):
        return {each.id: (each.incident.kind, round(each.incident.cost, 2)) for each in ledger.records}

    rng = np.random.default_rng(seed)
    service, meters = create_site(tmp_path, rng, until="2024-04-10")
    before = service.load_ledger()
    for record in rng.permutation(np.array(before.records, object))[:2]:
        service.record_verdict([record.id], list(Verdict)[rng.integers(len(Verdict))])
    service.run_evaluation()
    reviewed = service.load_ledger()
    assert list_sizes(reviewed) == list_sizes(before)
    assert reviewed.sum_waste().cost <= before.sum_waste().cost + 1e-6
    import_meters(service, *meters)
    service.run_evaluation()
    later = service.load_ledger()
    assert later.sum_waste(last=date(2024, 4, 9)).cost == pytest.approx(reviewed.sum_waste().cost, rel=1e-5)
    assert later.sum_waste(first=date(2024, 4, 24)).cost > 0


def test_daily_meters_incident_takes_the_mean_price_of_the_day():
    gym = add_load(simulate_building(), 30, "2024-04-08", "2024-04-12")
    readings = gym.readings.tz_convert(TIMEZONE).resample("D").sum().tz_convert("UTC").iloc[:-1]
    prices = Prices(tariffs={"electricity kWh": Tariff(0.3, 0.4, (TimeOfUse(23, 7, 0.1),))})
    site = Site("Town", TIMEZONE, {"Gym": replace(gym, readings=readings, interval=DAY)}, prices=prices)
    incident = max(api.check(site, Settings(learn_until=date(2024, 3, 24))).incidents, key=lambda each: each.cost)
    assert incident.cost == pytest.approx(incident.excess * (16 * 0.3 + 8 * 0.1) / 24)
    assert incident.excess == pytest.approx(30 * 96, rel=0.1)


def show_meter_page(service, meter):
    from runpy import run_module
    from unittest.mock import patch

    with (
        patch.multiple(
            "pages.components.context",
            get_evaluated_service=lambda: service,
            get_meter_name=lambda: meter,
        ),
        patch.multiple(
            "pages.components.model_context", get_site=service.load_site, get_prediction=service.predict_meter
        ),
        patch("pages.components.summaries.show_page_link"),
    ):
        run_module("pages.meter")


def test_meter_page_shows_the_costs_of_the_list_filtered_to_that_meter(tmp_path):
    service, meters = create_site(tmp_path, np.random.default_rng(0))
    ledger = service.load_ledger()
    for name in (meter.name for meter in meters):
        app = AppTest.from_function(show_meter_page, args=(service, name), default_timeout=60).run()
        assert not app.exception
        shown_costs = [re.sub(r"[*\\]", "", each.value) for each in app.markdown if each.value.startswith("**£")]
        groups = ledger.select_groups(lambda record, name=name: record.incident.meter == name)
        assert groups
        assert sorted(shown_costs) == sorted(ledger.config.prices.format_money(group.cost) for group in groups)
