"""The ledger's properties on random meter trees, faults, verdicts and tariffs, and the evidence that a saving needs."""

from dataclasses import astuple, replace
from datetime import date

import numpy as np
import pandas as pd
import pytest

from core.analytics.incident_filter import IncidentFilter
from core.domain.incident_kind import Explanation, Kind
from core.domain.incident_record import Verdict
from core.domain.meter_tree import list_ancestors
from core.domain.tariff import Tariff, TariffChange, TimeOfUse
from core.result import incidents_table
from tests.support.ledger import (
    DATES,
    add_verdict,
    draw_estate,
    draw_tariff,
    look_up_prices,
    make_config,
    make_ledger,
    make_load,
    make_record,
)

FLAT = Tariff(0.16, 0.4)
THREE_LEVELS = {"Kitchen": "Block", "Block": "Main"}
FAULT = make_load(10, 35, 21)
"""10 kW for three weeks from 5 February: $38.40 a day."""


@pytest.fixture(params=range(12))
def rng(request):
    return np.random.default_rng(request.param)


def draw_verdicts(rng, records):
    """Mark about half of `records` as fixed, and give some of the others any verdict."""
    choices = [None, *Verdict, *[Verdict.FIXED] * 4]
    verdicts = (choices[index] for index in rng.integers(len(choices), size=len(records)))
    return [add_verdict(record, each) if each else record for record, each in zip(records, verdicts, strict=True)]


def test_energy_is_counted_once_at_any_depth_however_incidents_are_split(rng):
    estate = draw_estate(rng)
    ledger, daily_costs = estate.build_ledger(), (estate.true_excess * look_up_prices(estate.tariff)).reshape(-1, 24)
    by_date = ledger.waste.groupby("date")["cost"].sum().reindex(DATES, fill_value=0)
    assert by_date.tolist() == pytest.approx(daily_costs.sum(1).tolist(), abs=1e-3)
    assert ledger.waste["quantity"].sum() == pytest.approx(estate.true_excess.sum())


def test_filter_keeps_the_events_and_counts_once_among_what_it_selects(rng):
    estate = draw_estate(rng, noise=0.4)
    ledger, names = estate.build_ledger(), list(estate.readings)
    events = [{record.id for record in group} for group in ledger.groups]
    for meters in ([name] for name in names):
        own_cost = sum(record.incident.cost for record in ledger.records if record.incident.meter in meters)
        assert sum(group.cost for group in IncidentFilter(meters).select_groups(ledger)) == pytest.approx(own_cost)
    meters = rng.choice(names, 3).tolist()
    selected = [record for record in estate.records if record.incident.meter in meters]
    groups, selected_ids = IncidentFilter(meters).select_groups(ledger), {record.id for record in selected}
    assert sum(group.cost for group in groups) == pytest.approx(estate.build_ledger(selected).sum_waste().cost)
    expected = {frozenset(event & selected_ids) for event in events} - {frozenset()}
    assert {frozenset(record.id for record in group) for group in groups} == expected


def test_events_months_fixes_and_the_table_add_up_to_the_same_totals(rng):
    estate = draw_estate(rng, noise=0.4)
    ledger = estate.build_ledger(draw_verdicts(rng, estate.records))
    waste, table = ledger.sum_waste(), incidents_table(each for group in ledger.groups for each in group.incidents)
    assert sum(group.cost for group in ledger.groups) == pytest.approx(waste.cost)
    assert sum(ledger.sum_monthly_waste(month).cost for month in DATES.to_period("M").unique()) == pytest.approx(
        waste.cost
    )
    assert (table["cost"].sum(), table["co2_kg"].sum()) == pytest.approx(astuple(waste), abs=0.1)
    assert sum(fix.saving for fix in ledger.fixes) == pytest.approx(ledger.sum_savings().cost)


def test_dismissing_never_raises_waste_on_any_day_and_confirming_changes_nothing(rng):
    estate = draw_estate(rng, noise=0.4)
    records, previous = list(estate.records), estate.build_ledger()
    confirmed = estate.build_ledger([add_verdict(record, Verdict.REAL_FAULT) for record in records])
    assert [each.incident for each in confirmed.records] == [each.incident for each in previous.records]
    for index in rng.permutation(len(records))[:5]:
        records[index] = add_verdict(records[index], Verdict.FALSE_ALARM)
        ledger = estate.build_ledger(list(records))
        new, old = (each.waste.groupby("date")[["quantity", "cost", "co2_kg"]].sum() for each in (ledger, previous))
        assert (new.sub(old, fill_value=0) <= 1e-9).all(axis=None)
        previous = ledger


def test_new_prices_reprice_everything_and_a_dated_change_leaves_earlier_days_alone(rng):
    def scale_tariff(tariff):
        periods = tuple(replace(each, price_per_unit=3 * each.price_per_unit) for each in tariff.times_of_use)
        changes = tuple(TariffChange(each.valid_from, scale_tariff(each.tariff)) for each in tariff.changes)
        return Tariff(3 * tariff.price_per_unit, tariff.co2_kg_per_unit / 2, periods, changes=changes)

    def list_amounts(ledger):
        amounts = [(each.incident.cost, each.incident.yearly_cost, each.incident.co2_kg) for each in ledger.records]
        waste, savings = ledger.sum_waste(), ledger.sum_savings()
        return np.array([*amounts, (waste.cost, 0, waste.co2_kg), (savings.cost, savings.cost_upper, savings.co2_kg)])

    estate = draw_estate(rng, noise=0.4)
    records = draw_verdicts(rng, estate.records)
    old, new = estate.build_ledger(records), estate.build_ledger(records, scale_tariff(estate.tariff), "£")
    assert list_amounts(new) == pytest.approx(list_amounts(old) * [3, 3, 0.5])
    assert all(record.incident.currency == "£" for record in new.records)
    last_day, change_day = DATES[rng.integers(20, 80) + np.arange(2)].date
    dated = estate.build_ledger(records, estate.tariff.with_version(change_day, draw_tariff(rng).get_version(last_day)))
    assert astuple(dated.sum_waste(last=last_day)) == pytest.approx(astuple(old.sum_waste(last=last_day)))
    assert astuple(dated.sum_savings(last=last_day)) == pytest.approx(astuple(old.sum_savings(last=last_day)))


def test_no_cost_or_saving_exceeds_the_metered_spend(rng):
    estate = draw_estate(rng, noise=0.4)
    ledger = estate.build_ledger([add_verdict(record, Verdict.FIXED) for record in estate.records])
    for name, readings in estate.readings.items():
        spend = pd.Series((readings * look_up_prices(estate.tariff)).reshape(-1, 24).sum(1), DATES)
        inside = [each for each in estate.readings if name in (each, *list_ancestors(each, estate.main_meters))]
        part = ledger.select(lambda record, inside=inside: record.incident.meter in inside)
        assert (part.waste.groupby("date")["cost"].sum().sub(spend, fill_value=0) <= 1e-6).all()
        savings = part.sum_savings()
        assert savings.cost_lower - 1e-6 <= savings.cost <= min(savings.cost_upper + 1e-6, spend.sum())


def build_fault_ledger(verdicts, fault=FAULT, day=None, later=0.0, base=30.0, tariff=FLAT, others=(), **fields):
    """Return the ledger of a fault in the kitchen, which each meter of `verdicts` reports. `later` is other use."""
    records = [make_record(name, fault, index, **fields) for index, name in enumerate(verdicts, 1)]
    records = [add_verdict(each, verdicts[each.incident.meter], day) for each in records]
    readings = dict.fromkeys(verdicts, base + fault + later)
    return make_ledger([*records, *others], make_config(THREE_LEVELS, tariff), readings)


@pytest.mark.parametrize("main_verdict", [Verdict.FIXED, Verdict.REAL_FAULT])
def test_fault_on_three_levels_is_one_event_one_fix_and_one_saving(main_verdict):
    ledger = build_fault_ledger({"Kitchen": Verdict.FIXED, "Block": Verdict.FIXED, "Main": main_verdict})
    [group], [fix] = ledger.groups, ledger.fixes
    assert (group.meters, group.cost, group.yearly_cost) == (
        ("Main",),
        pytest.approx(21 * 38.4),
        pytest.approx(365 * 38.4),
    )
    assert ledger.sum_savings(last=date(2024, 4, 7)).cost == pytest.approx(42 * 38.4)
    assert (fix.saving_lower, fix.saving, fix.saving_upper) == pytest.approx(np.array([0.8 * 21, 63, 1.3 * 63]) * 38.4)


def test_main_meters_incident_that_is_split_in_two_stays_in_the_sub_meters_event():
    fragments = [make_record("Main", make_load(10, day, 5), day) for day in (35, 48)]
    [group] = build_fault_ledger({"Kitchen": Verdict.REAL_FAULT}, others=fragments).groups
    assert (group.cost, group.yearly_cost) == pytest.approx((21 * 38.4, 365 * 38.4))


@pytest.mark.parametrize(
    ("options", "reason"),
    [
        ({"fault": make_load(70, 35, 5)}, "not persistent"),
        ({"yearly_excess": None}, "not persistent"),
        ({"explanation": Explanation.HEAT_WAVE}, "not waste"),
        ({"day": date(2024, 3, 6)}, "ended earlier"),
        ({"later": make_load(10, 56, 64)}, "no change in use"),
    ],
)
def test_no_saving_without_evidence(options, reason):
    [fix] = build_fault_ledger({"Kitchen": Verdict.FIXED}, **options).fixes
    assert (fix.state, fix.no_saving_reason, fix.saving, fix.saving_upper) == ("confirmed", reason, 0, 0)


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({"later": make_load(6, 56, 64)}, 63 * 38.4 * 0.4),
        ({"base": 0.0}, 21 * 38.4),
        ({"others": [make_record("Kitchen", make_load(10, 76, 2), 9)]}, 20 * 38.4),
        ({"others": [make_record("Kitchen", make_load(10, 76, 2), 9, kind=Kind.SPIKE)]}, 63 * 38.4),
        ({"later": np.where(make_load(1, 80, 30), np.nan, 0)}, 33 * 38.4),
        ({"fault": make_load(10, 35, 21, 0, 6), "tariff": Tariff(0.3, 0, (TimeOfUse(0, 6, 0.1),))}, 61 * 6),
    ],
    ids=["smaller fall", "metered use", "recurrence", "other kind", "missing readings", "night price"],
)
def test_saving_is_limited_by_the_evidence(options, expected):
    [fix] = build_fault_ledger({"Kitchen": Verdict.FIXED}, **options).fixes
    assert fix.saving == pytest.approx(expected)


def test_yearly_cost_takes_the_price_at_the_end_of_the_incident():
    tariff = FLAT.with_version(date(2024, 2, 19), Tariff(0.32, 0.4))
    [record] = build_fault_ledger({"Kitchen": Verdict.REAL_FAULT}, tariff=tariff).records
    assert (record.incident.cost, record.incident.yearly_cost) == pytest.approx((28 * 38.4, 2 * 365 * 38.4))
