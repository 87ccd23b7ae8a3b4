"""Inject a habit into a simulated building, and recover its kind and size."""

import re
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from core import api
from core.domain.building import Building
from core.domain.calendar import Calendar, DayRange, WeeklyHours
from core.domain.opportunity import OpportunityKind as Kind
from core.domain.tariff import Prices, Tariff, TimeOfUse
from core.opportunities.estate import estimate_site
from core.reporting.charts.opportunity import plot_evidence
from tests.support.buildings import make_site, parse_local_time
from tests.support.habits import (
    DAY,
    HEATING_DEGREES,
    HOUR,
    IS_OPEN,
    IS_WORKDAY,
    LOCAL,
    TEMPERATURE,
    WEEKDAY,
    make_meter,
    resample_meter,
    simulate_electricity,
    simulate_gas,
)

LAST_DATE = LOCAL[-1].date()
NIGHTS = 15 * ((HOUR >= 19) | (HOUR < 6)) * ((DAY - (HOUR < 12)) % 3 == 0)
WEEKENDS = 25 * (WEEKDAY >= 5) * (HOUR >= 7) * (HOUR < 16)
EARLY_START = 30 * IS_WORKDAY * (HOUR >= 4) * (HOUR < 7)
LATE_STOP = 30 * IS_WORKDAY * (HOUR >= 17) * (HOUR < 21)


def simulate_timed_gas(added=0):
    """Return `simulate_gas` without its constant 1 kW."""
    return simulate_gas(added - 1)


def find_amounts(site, incidents=()):
    return {each.kind: each.avoidable for each in api.find_opportunities(site, incidents)}


@pytest.mark.parametrize(
    ("simulate", "kind", "added"),
    [
        (simulate_electricity, Kind.NIGHTS, NIGHTS),
        (simulate_electricity, Kind.NIGHTS, 10 * ((HOUR >= 22) | (HOUR < 5))),
        (simulate_electricity, Kind.EARLY_START, EARLY_START),
        (simulate_electricity, Kind.LATE_STOP, LATE_STOP),
        (simulate_electricity, Kind.WEEKENDS, WEEKENDS * (DAY // 7 % 2)),
        (simulate_electricity, Kind.WEEKENDS, 10 * (WEEKDAY >= 5)),
        (lambda added: simulate_electricity(added - HEATING_DEGREES / 2), Kind.BASELOAD, 8 * (DAY > 120)),
        (simulate_timed_gas, Kind.BASELOAD, np.full(len(DAY), 3)),
        (simulate_timed_gas, Kind.WARM_HEATING, 8 * (TEMPERATURE > 16)),
        (simulate_timed_gas, Kind.CLOSED_HEATING, WEEKENDS / 6 * HEATING_DEGREES),
    ],
)
def test_habit_is_recovered_under_its_kind(simulate, kind, added):
    [largest, *others] = api.find_opportunities(make_site(simulate(added)), [])
    assert (largest.kind, largest.avoidable) == (kind, pytest.approx(added.sum(), rel=0.15))
    assert largest.avoidable_lower < added.sum() < largest.avoidable_upper
    assert sum(each.avoidable for each in others) < 0.15 * added.sum()


@pytest.mark.parametrize("has_temperature", [True, False])
def test_electric_heating_and_noise_are_not_waste(has_temperature):
    meter = simulate_electricity(3 * HEATING_DEGREES)
    amounts = find_amounts(make_site(meter if has_temperature else replace(meter, temperature_c=None)))
    assert Kind.BASELOAD not in amounts
    assert sum(amounts.values()) < (0.01 if has_temperature else 0.06) * meter.readings.sum()


def test_baseload_rise_under_electric_heating_is_not_overstated():
    added = 8 * (DAY > 200)
    assert 0.7 < find_amounts(make_site(simulate_electricity(added)))[Kind.BASELOAD] / added.sum() < 1.1


def test_baseload_that_has_come_down_is_not_listed():
    assert find_amounts(make_site(simulate_electricity(8 * (DAY < 240)))) == {}


@pytest.mark.parametrize(("open_fraction", "is_listed"), [(1, True), (0, False)])
def test_low_baseload_is_achievable_only_if_the_building_was_in_use(open_fraction, is_listed):
    is_summer = (DAY >= 150) & (DAY < 262)
    meter = make_meter(np.where(is_summer, 16 + 40 * IS_OPEN * open_fraction, 20 + 40 * IS_OPEN))
    assert (Kind.BASELOAD in find_amounts(make_site(meter))) == is_listed


def test_brief_and_shallow_dip_is_not_an_achievable_baseload():
    assert find_amounts(make_site(make_meter(20 + 40 * IS_OPEN - 2.8 * (DAY >= 270) * (DAY < 333)))) == {}
    assert Kind.BASELOAD in find_amounts(make_site(make_meter(20 + 40 * IS_OPEN - 2.8 * (DAY >= 30) * (DAY < 200))))


def test_standing_load_is_needed_in_opening_hours_if_hot_water_is_drawn():
    rows = {each.kind: each for each in api.find_opportunities(make_site(simulate_gas(2 + 14 * IS_OPEN)), [])}
    assert rows[Kind.BASELOAD].avoidable == pytest.approx(3 * (~IS_OPEN).sum(), rel=0.02)
    assert "outside opening hours, 18 hours a day" in rows[Kind.BASELOAD].sentence


def test_weather_adjustment_does_not_extrapolate_far_below_the_metered_baseload():
    site = make_site(simulate_electricity(12 * (DAY > 100) + HEATING_DEGREES * (DAY > 100)))
    [(_, estimates)] = estimate_site(site, LAST_DATE, [], {})
    [baseload] = [each for each in estimates if each.kind == Kind.BASELOAD]
    assert baseload.facts["reference"] > 14


def test_baseload_sentence_and_chart_name_the_best_weeks():
    site = make_site(simulate_electricity(8 * (DAY >= 120) - HEATING_DEGREES / 2))
    [row] = api.find_opportunities(site, [])
    assert "8 kW above the 19 kW of its 16 best weeks, the last of which was in April 2023" in row.sentence
    assert row.last_date == LAST_DATE
    [(_, [estimate])] = estimate_site(site, LAST_DATE, [], {})
    [best] = [trace for trace in plot_evidence(estimate.evidence, "kW").data if trace.name == "Its best weeks"]
    assert list(best.y) == pytest.approx([19.3] * 16, abs=0.5)


def test_constant_process_load_is_neither_baseload_nor_heating():
    meter = simulate_gas(40 + 20 * IS_OPEN)
    assert sum(find_amounts(make_site(meter)).values()) < 0.02 * meter.readings.sum()
    [row] = api.find_opportunities(make_site(simulate_gas(2)), [])
    assert (row.headline, row.avoidable) == ("Never switches off", pytest.approx(3 * 8760, rel=0.1))


def test_warm_up_from_six_is_early_only_against_opening_hours_that_are_set():
    site = make_site(simulate_electricity(40 * IS_WORKDAY * np.isin(HOUR, (6, 7, 17))))
    assert find_amounts(site) == {}
    building = Building("School", opening_hours=WeeklyHours(from_hour=8, to_hour=16))
    assert find_amounts(site.with_building(building)).keys() == {Kind.EARLY_START, Kind.LATE_STOP}


def test_people_who_come_and_go_gradually_are_not_waste():
    occupancy = np.interp(HOUR, [7, 11, 15, 18, 22], [0, 1, 1, 0.45, 0]) * np.select(
        [IS_WORKDAY, WEEKDAY == 5], [1, 0.6], 0.1
    )
    assert find_amounts(make_site(make_meter(20 + 40 * occupancy))) == {}
    amounts = find_amounts(make_site(make_meter(20 + 40 * occupancy + WEEKENDS)))
    assert amounts == {Kind.WEEKENDS: pytest.approx(WEEKENDS.sum(), rel=0.15)}


def test_round_the_clock_building_wastes_no_nights():
    assert find_amounts(make_site(make_meter(80 + 8 * np.sin((HOUR - 8) / 24 * 2 * np.pi)))) == {}
    assert find_amounts(make_site(make_meter(50 + 25 * (HOUR >= 6) * (HOUR < 22) + 10 * IS_OPEN))) == {}
    site = make_site(simulate_electricity(NIGHTS + WEEKENDS))
    for fields in ({"type": "Hospital"}, {"opening_hours": WeeklyHours(tuple(range(7)), 0, 24)}):
        assert find_amounts(site.with_building(Building("School", **fields))) == {}


def test_opening_hours_and_community_hours_are_not_waste():
    site = make_site(simulate_electricity(EARLY_START + LATE_STOP))
    calendar = Calendar(
        opening_hours=WeeklyHours(from_hour=5), community_hours=(WeeklyHours(from_hour=17, to_hour=21),)
    )
    assert find_amounts(site).keys() == {Kind.EARLY_START, Kind.LATE_STOP}
    assert find_amounts(replace(site, calendar=calendar)) == {}


def test_working_schedule_in_holidays_is_avoidable():
    ranges = tuple(DayRange(LOCAL[24 * first].date(), LOCAL[24 * (first + 13)].date()) for first in (92, 190))
    amounts = find_amounts(make_site(simulate_electricity(), calendar=Calendar(ranges=ranges)))
    assert amounts == {Kind.HOLIDAYS: pytest.approx(20 * 9 * 40, rel=0.05)}


def test_closed_days_need_only_frost_protection_once_the_hours_are_set():
    site = make_site(simulate_gas())
    assert Kind.CLOSED_HEATING not in find_amounts(site)
    amounts = find_amounts(site.with_building(Building(site.get_building("Boiler").name, opening_hours=WeeklyHours())))
    expected = np.minimum(HEATING_DEGREES, 6)[~IS_WORKDAY].sum()
    assert amounts[Kind.CLOSED_HEATING] == pytest.approx(expected, rel=0.3)


def test_storage_heaters_are_not_left_on():
    assert find_amounts(make_site(simulate_electricity(9 * HEATING_DEGREES * IS_WORKDAY * (HOUR < 7)))) == {}


def test_solar_generation_does_not_turn_nights_into_waste():
    solar = np.maximum(np.sin((HOUR - 6) / 12 * np.pi), 0) * (30 + TEMPERATURE)
    assert find_amounts(make_site(replace(simulate_electricity(-solar), role="net"))) == {}
    assert find_amounts(make_site(simulate_electricity(-8 * (HOUR >= 9) * (HOUR < 15)))) == {}


def test_continuous_water_flow():
    site = make_site(make_meter(0.2 + 0.3 * IS_OPEN, commodity="water", unit="m3"))
    assert find_amounts(site) == {Kind.CONTINUOUS_FLOW: pytest.approx(0.2 * 8760, rel=0.01)}
    assert find_amounts(make_site(make_meter(0.3 * IS_OPEN, commodity="water", unit="m3"))) == {}


def test_peaks_and_capacity_are_priced_by_their_charges():
    site = make_site(make_meter(20 + 40 * IS_OPEN + 40 * (LOCAL.day == 10) * (HOUR == 9) * IS_OPEN))
    assert find_amounts(site) == {}
    site = site.with_meter_config("School", supply_capacity_kw=200, demand_charge_per_kw_month=10)
    peak, capacity = api.find_opportunities(site, [])
    peak_count = (IS_OPEN * (LOCAL.day == 10) * (HOUR == 9)).sum()
    assert (peak.kind, peak.unit, peak.yearly_cost) == (Kind.PEAK_DEMAND, "kW", pytest.approx(peak_count * 400))
    assert (capacity.kind, capacity.avoidable, capacity.yearly_cost) == (Kind.UNUSED_CAPACITY, pytest.approx(80), None)
    priced = api.find_opportunities(site.with_meter_config("School", capacity_charge_per_kw_month=2), [])
    assert priced[1].yearly_cost == pytest.approx(80 * 2 * 12)


def test_baseload_is_compared_with_like_buildings_only():
    site = make_site(*(simulate_electricity(15 * (index == 0), f"Hall {index}", index) for index in range(6)))
    for name in site.meters:
        site = site.with_building(Building(name, 1000, "Hall"), [name])
    [row] = api.find_opportunities(site, [])
    assert (row.meter, row.kind, row.avoidable) == ("Hall 0", Kind.PEER_BASELOAD, pytest.approx(15 * 8760, rel=0.1))
    assert find_amounts(site.with_building(Building("Hall 0", 1000, "Pool"))) == {}


def test_cost_follows_times_of_use():
    prices = Prices(tariffs={"electricity kWh": Tariff(0.3, 0.5, (TimeOfUse(0, 7, 0.1),))})
    late, early = api.find_opportunities(make_site(simulate_electricity(EARLY_START + LATE_STOP), prices=prices), [])
    assert (late.yearly_cost / late.avoidable, early.yearly_cost / early.avoidable) == pytest.approx((0.3, 0.1))
    assert early.co2_kg == pytest.approx(0.5 * early.avoidable)
    assert "from 04:00" in early.sentence
    assert "until 21:00" in late.sentence


def test_waste_of_an_incident_is_not_repeated():
    start, end = map(parse_local_time, ("2023-10-01", "2024-01-01"))
    fault = EARLY_START * (start <= LOCAL)
    site = make_site(simulate_electricity(LATE_STOP + fault))
    incident = api.Incident("School", start, end, start, api.Kind.EARLY_START, 1, fault.sum())
    assert find_amounts(site)[Kind.EARLY_START] == pytest.approx(fault.sum(), rel=0.05)
    assert find_amounts(site, [incident]) == {Kind.LATE_STOP: pytest.approx(LATE_STOP.sum(), rel=0.03)}


def test_figures_of_a_sentence_multiply_to_its_quantity():
    start, end = map(parse_local_time, ("2023-03-01", "2023-03-11"))
    incident = api.Incident("School", start, end, start, api.Kind.EARLY_START, 1, 700)
    [row] = api.find_opportunities(make_site(simulate_electricity(LATE_STOP * (DAY < 120))), [incident])
    pattern = r"On (\d+) working days it drew about (\S+) kW .* for (\S+) hours.*; the estimate omits (\d+)%"
    day_count, rate, hours, percent = map(float, re.match(pattern, row.sentence).groups())
    assert day_count * rate * hours * (1 - percent / 100) == pytest.approx(row.avoidable, rel=0.03)


@pytest.mark.parametrize("seed", range(4))
def test_habits_are_counted_once_in_a_tree_of_meters(seed):
    habits = np.array([NIGHTS, WEEKENDS / 2, EARLY_START, LATE_STOP])
    added = np.random.default_rng(seed).integers(0, 2, (3, 4)) @ habits
    meters, below = [], 0
    for index, name in enumerate(("Oven", "Kitchen", "Main")):
        meters.append(simulate_electricity(added[index] + below, name, index))
        below = meters[-1].readings.to_numpy()
    site = make_site(*meters, main_meters={"Oven": "Kitchen", "Kitchen": "Main"})
    assert 0.7 < sum(each.avoidable for each in api.find_opportunities(site, [])) / added.sum() < 1.05
    for load, estimates in estimate_site(site, LAST_DATE, [], {}):
        assert (sum(estimate.excess for estimate in estimates) <= load.rates + 1e-9).all()


def test_gaps_and_finer_readings_give_the_same_yearly_amount():
    meter = simulate_electricity(LATE_STOP)
    quarters = meter.readings.resample("15min").ffill() / 4
    finer = replace(meter, readings=quarters, interval=pd.Timedelta("15min"), temperature_c=None)
    for each in (finer, replace(meter, readings=meter.readings.mask((DAY > 100) & (DAY < 200)))):
        assert find_amounts(make_site(each))[Kind.LATE_STOP] == pytest.approx(LATE_STOP.sum(), rel=0.05)


def test_daily_readings_show_weekends_but_no_schedule():
    added = WEEKENDS * (DAY // 7 % 2)
    amounts = find_amounts(make_site(resample_meter(make_meter(20 + 40 * IS_OPEN + added + LATE_STOP), "1D")))
    assert amounts == {Kind.WEEKENDS: pytest.approx(added.sum(), rel=0.1)}


@pytest.mark.parametrize(
    "changes",
    [
        {"role": "generation"},
        {"commodity": "count", "unit": "count"},
        {"readings": pd.Series(0.0, LOCAL)},
        {"readings": pd.Series(5.0, LOCAL)},
        {"readings": pd.Series(np.nan, LOCAL)},
        {"readings": simulate_electricity(LATE_STOP).readings.mask(DAY < 330)},
        {"readings": simulate_electricity(LATE_STOP).readings.shift(-800, "D"), "temperature_c": None},
    ],
)
def test_meter_that_cannot_be_assessed_does_not_affect_others(changes):
    odd = replace(simulate_electricity(LATE_STOP, "Odd"), **changes)
    assert [each.meter for each in api.find_opportunities(make_site(simulate_electricity(NIGHTS), odd), [])] == [
        "School"
    ]


def test_every_estimate_has_a_chart_of_its_avoidable_part():
    electricity = simulate_electricity(NIGHTS + LATE_STOP + 8 * (DAY > 120) + 90 * (LOCAL.day == 10) * (HOUR == 9))
    site = make_site(electricity, simulate_gas(8 * (TEMPERATURE > 16))).with_meter_config(
        "School", supply_capacity_kw=400
    )
    evidence = [estimate.evidence for _, estimates in estimate_site(site, LAST_DATE, [], {}) for estimate in estimates]
    assert {each.axis for each in evidence} == {"date", "hour", "month", "temperature"}
    for each in evidence:
        [trace] = [trace for trace in plot_evidence(each, "kW").data if trace.name.startswith("Avoidable")]
        assert np.nanmax(trace.y) > 0
