from dataclasses import replace
from datetime import date

import pandas as pd
import pytest

from core.domain.incident import Incident
from core.domain.incident_kind import Kind
from core.domain.incident_record import IncidentRecord
from core.domain.project import NonRoutineEvent, Project
from core.domain.tariff import Prices, Tariff, TimeOfUse
from core.reporting.savings import describe_result
from core.savings.events import suggest_events
from core.savings.project_savings import measure_project, sum_verified_savings
from tests.support.buildings import make_site, modify_readings, parse_local_time
from tests.support.projects import PROJECT, scale_readings, simulate_heated_building, sum_readings

SCHOOL = simulate_heated_building()
TREATED = scale_readings(SCHOOL, 0.8)
TARIFF = Tariff(0.25, 0.4)


def measure(*meters, project=PROJECT, tariff=TARIFF, **fields):
    return measure_project(make_site(*meters, prices=Prices(tariffs={"electricity kWh": tariff}), **fields), project)


def test_cost_co2_and_their_intervals_follow_the_tariff():
    result = measure(TREATED)
    use = vars(result.meters["School"].savings)
    for name, rate in {"kWh": 1, "cost": 0.25, "co2_kg": 0.4}.items():
        assert vars(result.sum_savings(name)) == pytest.approx({key: rate * value for key, value in use.items()})


def test_a_change_of_tariff_applies_from_its_date():
    result = measure(TREATED, tariff=TARIFF.with_version(date(2024, 7, 1), Tariff(0.5, 0.4)))
    savings = result.meters["School"].daily["savings"]
    assert result.sum_savings("cost").value == pytest.approx(
        0.25 * savings[:"2024-06"].sum() + 0.5 * savings["2024-07":].sum()
    )


def test_a_saving_at_night_is_priced_at_the_night_rate():
    meter = modify_readings(simulate_heated_building(interval="h"), "2024-01-02", "2025", -15, hours=range(6))
    result = measure(meter, tariff=replace(TARIFF, times_of_use=(TimeOfUse(0, 6, 0.1, weekdays_only=False),)))
    baseline_error = result.sum_savings("kWh").value - 15 * 6 * 365
    assert result.sum_savings("cost").value == pytest.approx(0.1 * 15 * 6 * 365 + 0.2125 * baseline_error, rel=0.02)


@pytest.mark.parametrize(("promise", "unit"), [(80_000, "kWh"), (20_000, "cost")])
def test_a_yearly_promise_accrues_with_the_season_and_is_whole_after_a_year(promise, unit):
    promised = measure(
        TREATED, project=replace(PROJECT, promised_saving=promise, promised_unit=unit)
    ).accumulate_savings("kWh")["promised"]
    assert promised.iloc[-1] == pytest.approx(80_000)
    assert promised["2024-03-31"] > 0.3 * 80_000


@pytest.mark.parametrize(
    ("factor", "percent", "phrases"),
    [
        (0.8, 15, ["is proven", "20%", "meets"]),
        (0.8, 25, ["is proven", "within its range"]),
        (0.95, 25, ["not yet proven", "falls short"]),
        (1.1, 25, ["no saving", "rose", "falls short"]),
    ],
)
def test_the_summary_compares_the_saving_with_zero_and_the_promise(factor, percent, phrases):
    project = replace(PROJECT, promised_saving=percent, promised_unit="%")
    summary = describe_result(measure(scale_readings(SCHOOL, factor), project=project))
    assert [phrase for phrase in phrases if phrase not in summary] == []


def test_payback_from_a_winter_is_scaled_to_a_year():
    yearly_cost = 0.2 * 0.25 * sum_readings(SCHOOL)
    winter = scale_readings(simulate_heated_building(until="2024-03-31"), 0.8)
    payback = measure(winter, project=replace(PROJECT, cost=3 * yearly_cost)).payback
    assert payback.years.lower < payback.years.value == pytest.approx(3, rel=0.08)
    assert payback.paid_back_on is None
    cheap = replace(PROJECT, cost=0.2 * 0.25 * sum_readings(SCHOOL, last="2024-03-15"))
    assert abs((measure(TREATED, project=cheap).payback.paid_back_on - date(2024, 3, 15)).days) <= 7
    assert measure(scale_readings(SCHOOL, 1.1), project=replace(PROJECT, cost=1)).payback.years.value == float("inf")


def test_a_sub_meter_is_not_added_to_its_main_meter():
    project = replace(PROJECT, meters=("School", "Kitchen", "Gym"))
    meters = [replace(TREATED, name=name) for name in project.meters]
    total = measure(*meters, project=project, main_meters={"Kitchen": "School"}).sum_savings("kWh")
    assert total.value == pytest.approx(2 * measure(TREATED).sum_savings("kWh").value)


@pytest.mark.parametrize(
    ("event_meters", "expected_change"),
    [(["Kitchen"], 3100), (["Oven"], 3100), (["School", "Kitchen", "Oven"], 3100), (["Kitchen", "Hall"], 6200)],
)
def test_a_sub_meter_adjustment_changes_the_project_total_once(event_meters, expected_change):
    main_meters = {"Kitchen": "School", "Oven": "Kitchen", "Hall": "School"}
    project = replace(PROJECT, meters=("School", *main_meters))
    meters = [replace(TREATED, name=name) for name in project.meters]
    events = tuple(NonRoutineEvent(name, date(2024, 7, 1), date(2024, 7, 31), "Camp", 100) for name in event_meters)
    unadjusted, adjusted = (
        measure(*meters, project=each, main_meters=main_meters).sum_savings("kWh").value
        for each in (project, replace(project, events=events))
    )
    assert adjusted - unadjusted == pytest.approx(expected_change)


def test_a_sub_meter_adjustment_is_not_applied_to_a_main_meter_with_another_unit():
    event = NonRoutineEvent("Kitchen", date(2024, 7, 1), None, "Extension", 100)
    project = replace(PROJECT, meters=("School", "Kitchen"), events=(event,))
    meters = replace(TREATED, commodity="gas"), replace(TREATED, name="Kitchen", unit="m3", commodity="gas")
    result = measure(*meters, project=project, main_meters={"Kitchen": "School"})
    assert [each.plan.events for each in result.meters.values()] == [(), (event,)]


def test_successive_projects_on_one_meter_count_no_saving_twice():
    meter = simulate_heated_building(until="2025-12-31")
    treated = scale_readings(scale_readings(meter, 0.8), 0.5, "2025-01-02")
    later = Project("Windows", ("School",), date(2025, 1, 1), date(2025, 1, 1))
    duplicate = replace(later, name="Windows again")
    site = make_site(treated, projects={each.name: each for each in (PROJECT, later, duplicate)})
    results = [measure_project(site, each) for each in site.projects.values()]
    assert "record both as one project" in results[2].refusals["School"]
    for year, name, fraction in [(2024, "Boiler", 0.2), (2025, "Windows", 0.4)]:
        verified = sum_verified_savings(results, date(year, 1, 1), date(year, 12, 31))
        expected = fraction * sum_readings(meter, f"{year}-01-02", str(year))
        assert [each.project.name for each in verified.projects] == [name]
        assert verified.quantities["kWh"].value == pytest.approx(expected, rel=0.05)
    assert sum_verified_savings(results, date(2023, 1, 1), date(2023, 12, 31)).cost is None


def test_events_are_suggested_from_material_incidents_but_not_from_the_saving_itself():
    def make_record(day, excess, kind=Kind.LEFT_ON, **fields):
        start = parse_local_time(day)
        return IncidentRecord(
            1, Incident("School", start, start + pd.Timedelta(days=5), start, kind, 1, excess), **fields
        )

    records = [
        make_record("2023-05-01", 5000),
        make_record("2024-01-03", -5000, Kind.LOWER),
        make_record("2024-05-01", 50),
        make_record("2024-06-01", 5000, is_withdrawn=True),
        make_record("2024-07-01", 0, Kind.FROZEN),
        make_record("2022-07-01", 5000),
    ]
    events = suggest_events(measure(TREATED), records)
    assert [(each.first, each.last, each.daily_change) for each in events] == [
        (date(2023, 5, 1), date(2023, 5, 5), 1000),
        (date(2024, 7, 1), date(2024, 7, 5), None),
    ]
    assert suggest_events(measure(TREATED, project=replace(PROJECT, events=tuple(events))), records) == []
