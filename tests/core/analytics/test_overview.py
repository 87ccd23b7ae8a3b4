from dataclasses import replace
from datetime import date

import numpy as np
import pandas as pd
import pytest

from core.analytics.daily_totals import build_daily_totals
from core.analytics.incident_filter import IncidentFilter, compute_monthly_alert_rate
from core.analytics.ledger import Ledger
from core.analytics.monthly import compare_monthly_usage
from core.analytics.overview import compute_daily_deviations, find_stale_meters, list_pending_steps, triage_incidents
from core.domain.config import SiteConfig
from core.domain.incident import Incident
from core.domain.incident_kind import Explanation, Kind
from core.domain.incident_record import Decision, IncidentRecord, Verdict
from core.domain.meter import MeterSummary
from core.domain.time import DAY, HOUR
from core.reporting.key_figures import build_site_figures

NOW = pd.Timestamp("2024-03-20", tz="America/New_York")
GYM_IN_SCHOOL = SiteConfig().with_meter_config("Gym", main_meter="School")


def list_figures(ledger):
    triage = triage_incidents(ledger, NOW, NOW.date())
    return list(build_site_figures(triage, ledger, build_daily_totals({})))


def make_record(meter, start, days=1, cost=100.0, action=None, day=None, record_id=0, **changes):
    start = pd.Timestamp(start, tz=NOW.tz)
    incident = Incident(meter, start, start + pd.Timedelta(days=days), start, Kind.LEFT_ON, 5, cost / 0.16)
    incident = replace(incident, **changes)
    return IncidentRecord(record_id, incident, history=(Decision(1, action, incident, NOW, day),) if action else ())


def test_triage_lists_recent_unresolved_incidents_by_cost():
    records = [
        make_record("Cheap", "2024-03-18", cost=60),
        make_record("Costly", "2024-03-10", cost=900),
        make_record("Ongoing fault", "2024-01-01", 79, 500, Verdict.REAL_FAULT, is_open=True),
        make_record("Snooze ended", "2023-12-01", cost=70, action="snooze", day=NOW.date()),
        make_record("Snoozed", "2024-03-15", action="snooze", day=date(2024, 3, 21)),
        make_record("False", "2024-03-15", action=Verdict.FALSE_ALARM),
        make_record("Old", "2024-02-01"),
        make_record("Small", "2024-03-13", cost=10),
        make_record("Muted", "2024-03-12", kind=Kind.SPIKE),
    ]
    triage = triage_incidents(
        Ledger(records, SiteConfig(min_alert_cost=50, muted_kinds=frozenset({Kind.SPIKE}))), NOW, NOW.date()
    )
    assert [group.primary.incident.meter for group in triage.groups] == [
        "Costly",
        "Ongoing fault",
        "Snooze ended",
        "Cheap",
    ]
    assert (triage.older_count, triage.snoozed_count, triage.muted_count) == (1, 1, 2)


def test_waste_is_prorated_between_months_and_counted_once():
    records = [
        make_record("School", "2024-02-27", 4, 400),
        make_record("Gym", "2024-02-27", 4, 300),
        make_record("Fixed", "2024-03-05", cost=50, action=Verdict.FIXED),
        make_record("Concert", "2024-03-05", action=Verdict.EXPECTED_EVENT),
        make_record("Low", "2024-03-05", cost=-80),
    ]
    ledger = Ledger(records, GYM_IN_SCHOOL)
    costs = [ledger.sum_monthly_waste(pd.Period(month)).cost for month in ("2024-02", "2024-03")]
    assert costs == pytest.approx([300, 150])


def test_readings_until_midnight_on_the_first_belong_to_the_previous_month():
    meters = {"Gym": MeterSummary("Gym", "kWh", "electricity", HOUR, NOW - 365 * DAY, NOW.replace(day=1))}
    assert list_figures(Ledger([], SiteConfig(), meters))[1].label == "Waste in February"


@pytest.mark.parametrize(
    ("verdict", "expected_count"), [(None, 1), (Verdict.REAL_FAULT, 1), (Verdict.FIXED, 0), (Verdict.FALSE_ALARM, 0)]
)
@pytest.mark.parametrize("changes", [{}, {"excess": 1}, {"explanation": Explanation.HEAT_WAVE}])
def test_assigned_work_stays_until_a_verdict_closes_it(verdict, expected_count, changes):
    record = make_record("Gym", "2023-11-01", action=verdict, **changes)
    record = replace(record, history=(Decision(2, "assign", record.incident, NOW, person="Sam"), *record.history))
    ledger = Ledger([record], SiteConfig())
    assert len(triage_incidents(ledger, NOW, NOW.date()).groups) == expected_count
    assert not IncidentFilter(assignees=[""]).select_groups(ledger)
    assert len(IncidentFilter(assignees=["Sam"]).select_groups(ledger)) == (verdict != Verdict.FALSE_ALARM)


def test_assignee_filter_includes_withdrawn_record_with_open_assignment():
    record = make_record("Gym", "2023-11-01")
    record = replace(record, is_withdrawn=True, history=(Decision(2, "assign", record.incident, NOW, person="Sam"),))
    ledger = Ledger([record], SiteConfig())
    assert len(triage_incidents(ledger, NOW, NOW.date()).groups) == 1
    assert len(IncidentFilter(assignees=["Sam"]).select_groups(ledger)) == 1
    assert not IncidentFilter().select_groups(ledger)


def test_meter_is_stale_when_it_lags_the_newest_reading():
    meters = {
        name: MeterSummary(name, "kWh", "electricity", pd.Timedelta(hours=1), NOW, NOW - pd.Timedelta(days=lag))
        for name, lag in {"Fresh": 0, "Gone": 200, "Late": 3, "Stale": 4}.items()
    }
    assert [meter.name for meter in find_stale_meters(meters, 3)] == ["Stale", "Gone"]


def test_deviations_are_sorted_by_size_and_omit_sparse_days():
    index = pd.MultiIndex.from_product([["Normal", "Unused", "Abnormal"], pd.date_range("2024-01-01", periods=40)])
    totals = pd.DataFrame({"observed": 200.0, "predicted": 200.0, "coverage": 1.0}, index)
    totals.loc[("Abnormal", "2024-02-08"), "observed"] = 260
    totals.loc[("Normal", "2024-02-08")] = [50, 5, 0.1]
    totals.loc["Unused", ["observed", "predicted"]] = 0
    table = compute_daily_deviations(totals.reset_index(names=["meter", "date"]), [], [])
    assert (table.index.tolist(), table.shape[1]) == (["Abnormal", "Normal", "Unused"], 28)
    np.testing.assert_allclose(table["2024-02-08"], [0.3, np.nan, np.nan])


def test_deviations_keep_a_baseload_rise_after_the_prediction_adapts():
    dates = pd.date_range(end="2024-03-19", periods=28)
    totals = pd.DataFrame({"meter": "Gym", "date": dates, "observed": 100.0, "predicted": 100.0, "coverage": 1.0})
    rise = make_record("Gym", "2024-03-15", 5, kind=Kind.BASELOAD_RISE, excess=150)
    assert compute_daily_deviations(totals, [rise], []).loc["Gym"].tolist() == [0] * 23 + [0.3] * 5
    dismissed = make_record("Gym", "2024-03-15", 5, action=Verdict.NEW_NORMAL, kind=Kind.BASELOAD_RISE)
    assert not compute_daily_deviations(totals, [dismissed], []).loc["Gym"].any()
    solar = MeterSummary("Gym", "kWh", "electricity", HOUR, NOW, NOW, "generation")
    assert "Gym" not in compute_daily_deviations(totals, [rise], [solar]).index


def test_main_meter_without_sub_meters_is_a_pending_step():
    assert list_pending_steps(SiteConfig(), ["Main", "Gym"], False) == ["calendar", "weather", "sub-meters", "digest"]
    assert "sub-meters" not in list_pending_steps(
        SiteConfig().with_meter_config("Gym", main_meter="Main"), ["Main", "Gym"], True
    )
    assert "sub-meters" not in list_pending_steps(SiteConfig(), ["Oak School", "Gym"], True)


def test_group_counts_a_sub_meter_once_and_is_open_while_any_incident_is():
    main = make_record("School", "2024-03-05", 3, 600, yearly_excess=9000 / 0.16)
    sub = make_record("Gym", "2024-03-06", 3, 300, yearly_excess=7000 / 0.16, is_open=True)
    [group] = Ledger([sub, main], GYM_IN_SCHOOL).groups
    assert (group.primary.incident.meter, group.meters, group[1].incident.counted_in) == (
        "School",
        ("School",),
        "School",
    )
    assert (group.cost, group.yearly_cost) == pytest.approx((700, 9000))
    assert (group.is_open, group.start, group.end) == (True, main.incident.start, sub.incident.end)


@pytest.mark.parametrize(
    ("criteria", "expected"),
    [
        ({}, "ABC"),
        ({"status": "open"}, "A"),
        ({"status": "unreviewed"}, "AC"),
        ({"status": "dismissed"}, "D"),
        ({"meters": ["B", "D"]}, "B"),
        ({"kinds": [Kind.LOWER]}, "C"),
        ({"since": date(2024, 2, 2)}, "AB"),
        ({"min_cost": 200, "status": "unreviewed"}, "A"),
    ],
)
def test_incident_filter(criteria, expected):
    records = [
        make_record("C", "2024-01-01", cost=-50, kind=Kind.LOWER),
        make_record("B", "2024-02-01", action=Verdict.REAL_FAULT),
        make_record("A", "2024-03-01", cost=201, is_open=True),
        make_record("D", "2024-03-09", action=Verdict.FALSE_ALARM),
    ]
    incident_filter = IncidentFilter(**{"meters": [], **criteria})
    assert (
        "".join(group.primary.incident.meter for group in incident_filter.select_groups(Ledger(records, SiteConfig())))
        == expected
    )
    assert incident_filter.active_count == len(criteria)


def test_alert_rate_counts_each_alerting_event_once():
    records = [
        *(make_record(meter, "2024-03-01") for meter in "ABC"),
        make_record("A", "2024-03-05"),
        make_record("A", "2024-03-08", cost=1),
        replace(make_record("A", "2024-03-11"), is_withdrawn=True),
    ]
    totals = pd.DataFrame({"date": pd.date_range("2024-01-01", periods=100), "is_evaluated": np.arange(100) >= 39})
    assert compute_monthly_alert_rate(Ledger(records, SiteConfig()), totals) == pytest.approx(1, abs=0.01)


def test_monthly_usage_is_compared_with_the_prediction():
    dates = pd.date_range("2023-01-01", "2024-02-29")
    observed = np.where(dates.day_of_week < 5, 100.0, 10.0) * np.where(dates.year == 2024, 1.2, 1)
    totals = pd.DataFrame({"meter": "Gym", "date": dates, "observed": observed, "predicted": observed / 1.5})
    row = compare_monthly_usage(totals.assign(coverage=1.0, is_evaluated=True), pd.Period("2024-02")).loc["Gym"]
    assert row[["vs_predicted", "coverage"]].tolist() == pytest.approx([0.5, 1])


def test_urgent_incident_heads_the_triage_and_explained_ones_are_only_counted():
    records = [
        make_record("Costly", "2024-03-10", cost=900),
        make_record("Boiler", "2024-03-18", cost=-2, kind=Kind.LOWER, is_urgent=True),
        make_record("Chiller", "2024-03-13", explanation=Explanation.HEAT_WAVE),
        make_record("Question", "2023-10-01", cost=300, is_possible_new_normal=True),
    ]
    config = SiteConfig(min_alert_cost=50, muted_kinds=frozenset({Kind.LOWER}))
    triage = triage_incidents(Ledger(records, config), NOW, NOW.date())
    assert [group.primary.incident.meter for group in triage.groups] == ["Boiler", "Costly", "Question"]
    assert (triage.explained_count, triage.muted_count, triage.older_count) == (1, 0, 0)
    assert len(IncidentFilter(min_cost=500).select_groups(Ledger(records, config))) == 2


def test_waste_of_an_unevaluated_month_is_not_shown_as_zero():
    meters = {"Gym": MeterSummary("Gym", "kWh", "electricity", HOUR, NOW - 21 * DAY, NOW)}
    waste = list_figures(Ledger([], SiteConfig(), meters))[1]
    assert (waste.value, waste.detail) == ("Not known", "Too few earlier readings")


def test_urgent_incident_is_not_grouped_with_a_closure():
    records = [make_record(name, "2024-03-18", cost=-20, kind=Kind.LOWER, is_urgent=name == "D") for name in "ABCD"]
    assert {group.meters for group in Ledger(records, SiteConfig()).groups} == {("A", "B", "C"), ("D",)}
