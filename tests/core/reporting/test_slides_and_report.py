import re
from dataclasses import replace
from datetime import date
from html.parser import HTMLParser

import pandas as pd
import pytest
from jinja2 import UndefinedError
from typer.testing import CliRunner

from core.analytics.monthly import select_evaluated_days
from core.cli import app
from core.domain.calendar import Calendar, DayRange
from core.domain.config import Recipient
from core.domain.incident_record import Verdict
from core.errors import MeterwatchError
from core.evaluation.replay import choose_injection_start, remove_feedback, replay_day
from core.reporting.context import load_report_context
from core.reporting.report import _build_usage_panels, get_default_month, render_monthly_report
from core.reporting.sentences import describe_replay_status
from core.reporting.slides import list_slides, render_deck
from core.reporting.templating import render_template
from core.service.anonymization import create_anonymous_copy
from core.service.workspace import Workspace, create_temporary_site
from tests.support.buildings import SETTINGS, make_site, modify_readings, parse_local_time, simulate_building
from tests.support.storage import make_incident, store_incidents, truncate_meter

SCHOOL, GYM = 'Oakwood <img src=x onerror="go()"> & co', "Fairview gym"
SECRETS = ("Oakwood", "Fairview", "Riverton", "Lindqvist", "Okafor", "hunter2")
JUNE = pd.Period("2024-06")


@pytest.fixture(scope="module")
def workspace_directory(tmp_path_factory):
    return tmp_path_factory.mktemp("workspace")


@pytest.fixture(scope="module")
def context(workspace_directory):
    """The gym, a sub-meter, has 20 kW of excess for a weekend. The school has 15 kW for ten days, then a fix."""
    gym = modify_readings(simulate_building(GYM, seed=1), "2024-06-07 18:00", "2024-06-10 05:00", 20)
    rest = modify_readings(simulate_building(SCHOOL), "2024-06-24", "2024-07-04", 15)
    school = replace(rest, readings=rest.readings + gym.readings)
    calendar = Calendar(ranges=(DayRange(date(2024, 2, 3), date(2024, 2, 4), reason="Riverton fair"),))
    site = replace(
        make_site(school, gym, main_meters={GYM: SCHOOL}, calendar=calendar, settings=SETTINGS),
        name="Riverton <b>schools",
    )
    service = Workspace(workspace_directory).add_site(site, source="Riverton.csv")
    config = service.load_config()
    edited = replace(config, recipients=(Recipient("Okafor", "mailto://a:hunter2@localhost"),))
    service.save_config(edited.with_meter_config(GYM, display_name="Fairview hall"), based_on=config)
    rise = max(load_report_context(service).records, key=lambda record: record.incident.cost)
    service.assign_incidents([rise.id], "Okafor", author="Lindqvist")
    service.record_verdict([rise.id], Verdict.FIXED, "Riverton pump", "Lindqvist", date(2024, 7, 6))
    return load_report_context(service)


def build_panels(context, meter=SCHOOL):
    return {key: slide.build() for key, slide in list_slides(context, meter).items()}


def parse_dollars(text):
    return float(re.search(r"\$([\d,]+)", text)[1].replace(",", ""))


def test_slides_show_injected_faults_in_order_of_cost(context):
    panels = build_panels(context)
    rise, weekend = [slide for key, slide in panels.items() if key.startswith("incident")][:2]
    assert parse_dollars(rise.figures[0][0]) == pytest.approx(15 * 240 * 0.16, rel=0.15)
    assert parse_dollars(weekend.figures[0][0]) == pytest.approx(
        20 * 59 * 0.16, rel=0.15
    )  # the gym's is not counted twice
    assert parse_dollars(panels["fixed"].title) == pytest.approx(15 * 24 * 15 * 0.16, rel=0.2)
    assert [label for _, label in panels["week"].chart.x_ticks][::6] == ["Mon 15 Jul", "Sun 21 Jul"]


def test_without_fixes_slides_claim_no_saving_and_sort_by_yearly_cost():
    long = modify_readings(simulate_building("Long", seed=1), "2024-06-03", "2024-06-17", 10)
    steep = modify_readings(simulate_building("Steep", seed=2), "2024-06-24", "2024-06-29", 20)
    panels = build_panels(load_report_context(create_temporary_site(make_site(long, steep, settings=SETTINGS))), "Long")
    assert [panels[key].items[0].title.split(":")[0] for key in ("found", "fixed")] == ["Long", "Steep"]
    assert "no saving is claimed" in panels["fixed"].note


def test_error_for_a_short_history_gives_the_missing_days():
    with pytest.raises(MeterwatchError, match=r"School has 5 days .* more days"):
        get_default_month(load_report_context(create_temporary_site(make_site(simulate_building(until="2024-01-05")))))


def test_report_prorates_incidents_to_its_month(context):
    june, july = (render_monthly_report(context, month) for month in (JUNE, JUNE + 1))
    assert get_default_month(context) == JUNE
    wasted = parse_dollars(re.search(r"<b>[^<]*</b> wasted in incidents", june)[0])
    assert wasted == pytest.approx((20 * 59 + 15 * 7 * 24) * 0.16, rel=0.15)
    assert "<b>$0</b> saved" in june and "<b>$0</b> saved" not in july
    assert "only part of the month" in july and "only part of the month" not in june


def test_event_whose_costliest_incident_has_ended_names_the_open_one():
    meters = [simulate_building(name, seed=seed) for seed, name in enumerate(["Hall", "Pool", "Shed"])]
    service = create_temporary_site(make_site(*meters, settings=SETTINGS))
    service.run_evaluation()
    ended = [make_incident("2024-07-12 19:00", name=name) for name in ("Hall", "Pool")]
    store_incidents(service, *ended, make_incident("2024-07-12 19:00", 200, "Shed", excess=500, is_open=True))
    context = load_report_context(service)
    panels = build_panels(context, "Hall")
    assert panels["found"].items[0].detail.endswith("Ended, except at Shed")
    assert [item.title.split(":")[0] for item in panels["next"].items] == ["Shed"]
    report = render_monthly_report(context, JUNE + 1)
    assert "Still going on at Shed" in report and "Still going on." not in report


def test_report_chart_omits_a_partial_last_day():
    meter = truncate_meter(replace(simulate_building(), temperature_c=None), "2024-07-10 02:00")
    context = load_report_context(create_temporary_site(make_site(meter, settings=SETTINGS)))
    [panel] = _build_usage_panels(context, select_evaluated_days(context.daily_totals, JUNE + 1))
    assert len(re.findall(r"[\d.]+ [\d.]+", panel.chart.observed)) == 9
    assert "Incomplete days are not drawn" in panel.text


def test_undefined_template_variable_raises():
    with pytest.raises(UndefinedError, match="footnote"):
        render_template("digest.txt", sections=[], overview_link="")


def test_files_escape_user_text_and_load_no_resources(context):
    for html in (
        render_monthly_report(context, JUNE),
        render_deck(build_panels(context).values(), context.service.name, as_file=True),
    ):
        attributes, text, parser = set(), [], HTMLParser()
        parser.handle_starttag = lambda _, pairs, seen=attributes: seen.update(dict(pairs))
        parser.handle_data = text.append
        parser.feed(html)
        assert attributes.isdisjoint({"src", "href", "onerror"}) and "url(" not in html
        assert SCHOOL in "".join(text) and "Riverton <b>schools" in text
        assert len(html) < 150_000


def test_anonymous_copy_has_no_names_and_the_same_incidents(context):
    copy = create_anonymous_copy(context.service, "Site 1")
    assert copy.get_last_evaluation().is_current
    with copy.database.connect() as db:
        dump = "".join(db.iterdump()) + str(copy.load_daily_totals()["meter"].unique())
    assert [secret for secret in SECRETS if secret in dump] == []

    def summarize_records(service):
        return [
            (record.id, record.verdict, record.incident.raised, round(record.incident.cost))
            for record in service.list_incident_records()
        ]

    copy.run_evaluation()
    assert summarize_records(copy) == summarize_records(context.service)


def test_replay_uses_no_later_readings(context):
    site = remove_feedback(context.service.load_site())
    prediction = context.predict(GYM)

    def find_weekend_incidents(day):
        state = replay_day(site, prediction, date(2024, 6, day))
        assert state.rows.index[-1] == parse_local_time(f"2024-06-{day} 23:00")
        return [incident for incident in state.incidents if incident.end > parse_local_time("2024-06-07 18:00")]

    assert find_weekend_incidents(6) == []
    [saturday], [later] = find_weekend_incidents(8), find_weekend_incidents(11)
    assert saturday.is_open and saturday.raised == later.raised
    days = saturday.raised.date(), date(2024, 6, 9)
    assert [
        *(describe_replay_status(saturday, day) for day in days),
        describe_replay_status(replace(later, is_open=False), days[1]),
    ] == [
        "New",
        "Still going on",
        "Ended",
    ]
    assert saturday.excess == pytest.approx(20 * 30, rel=0.1)
    assert later.excess == pytest.approx(20 * 59, rel=0.1)
    assert context.service.load_site().feedback and not site.feedback


def test_injection_date_avoids_incidents_and_holidays(context):
    incidents = [record.incident for record in context.records if record.incident.cost > 300]
    period, holiday = (date(2024, 5, 27), date(2024, 7, 21)), DayRange(date(2024, 6, 5), date(2024, 6, 6))
    assert choose_injection_start(incidents, Calendar(), *period) == date(2024, 6, 3)
    assert choose_injection_start(incidents, Calendar(ranges=(holiday,)), *period) == date(2024, 5, 27)


def test_report_command_writes_a_file_or_raises(context, workspace_directory, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def run_report_command(*options, workspace=workspace_directory):
        CliRunner().invoke(app, ["report", "--workspace", str(workspace), *options], catch_exceptions=False)

    run_report_command()
    assert (tmp_path / "report-2024-06.html").read_text("utf-8") == render_monthly_report(context, JUNE)
    run_report_command("--month", "2024-07", "--hide-names", "--out", "new/public.html")
    public = (tmp_path / "new" / "public.html").read_text("utf-8")
    assert "Site 1: July 2024" in public and not any(secret in public for secret in SECRETS)
    with pytest.raises(MeterwatchError, match="from 2024-05 to 2024-07"):
        run_report_command("--month", "2024-02")
    with pytest.raises(MeterwatchError, match="no sites"):
        run_report_command(workspace=tmp_path / "empty")
