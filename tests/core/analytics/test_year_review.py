"""The split of a change on last year, the year-end forecast, and weather-adjusted comparisons."""

from dataclasses import replace
from datetime import date

import numpy as np
import pandas as pd
import pytest

from core import api
from core.analytics.annual.review import CAUSES
from core.analytics.monthly import compare_with_last_year
from core.analytics.progress import compute_target_progress
from core.analytics.usage import compute_usage
from core.reporting.budgets import describe_own_use, round_causes
from core.reporting.sentences import describe_target_progress
from tests.support.years import compute_heating_load, make_billed_meter, make_meter, make_site, simulate_temperatures


def sum_cost_changes(site):
    return api.review_year(site, 2024).sum_changes().loc["cost"]


def test_injected_weather_price_calendar_and_own_use_are_recovered():
    meter = make_meter(cooling_c=2, factor=0.9)
    tariff = api.Tariff(0.2, 0.3).with_version(date(2024, 1, 1), api.Tariff(0.25, 0.3))
    totals, use = sum_cost_changes(make_site(meter, tariff=tariff)), meter.readings["2024":].sum()
    heating = compute_heating_load(simulate_temperatures(2)) - compute_heating_load(simulate_temperatures())
    assert totals["weather"] == pytest.approx(0.2 * heating.sum(), rel=0.03)
    assert totals["price"] == pytest.approx(0.05 * use)
    assert totals["own_use"] == pytest.approx(-0.2 * use / 9, rel=0.01)
    leap_day_heating = compute_heating_load(simulate_temperatures())["2023-02-28"]
    assert totals["calendar"] == pytest.approx(0.2 * (2 * 300 - 100 + leap_day_heating), rel=0.01)
    assert (totals["own_change"], totals["coverage"]) == pytest.approx((-0.1, 0), abs=1e-3)


@pytest.mark.parametrize("seed", range(6))
def test_causes_add_up_to_the_change_and_totals_equal_the_league_table(seed):
    rng, meters = np.random.default_rng(seed), []
    for name in ("School", "Gym", "Kitchen"):
        meter = make_meter(name, rng.normal(), rng.uniform(0.2, 1.5), rng.random() < 0.7)
        readings = meter.readings * rng.lognormal(0, 0.2, len(meter.readings)) * (0.2 if name == "Kitchen" else 1)
        start = rng.integers(0, 600)
        readings.iloc[start : start + rng.integers(0, 120)] = np.nan
        meters.append(replace(meter, readings=readings))
    tariff = api.Tariff(0.2, 0.3).with_version(date(2023 + seed % 2, 1 + seed, 15), api.Tariff(rng.random(), 0.1))
    site = make_site(*meters, tariff=tariff, bills={"Depot": make_billed_meter(second_year_price=rng.random())})
    site = site.with_meter_config("Kitchen", main_meter="School", building="Canteen" if seed % 2 else None)
    review = api.review_year(site, 2024, 1 + seed % 3 * 3)
    changes = review.changes.fillna(0)
    np.testing.assert_allclose(changes[CAUSES].sum(axis=1), changes["actual"] - changes["last_year"], atol=1e-6)
    league = api.league_table(site, review.year.first, review.last).buildings
    for measure, totals in review.sum_changes().iterrows():
        assert sum(round_causes(totals).values()) == round(totals["actual"]) - round(totals["last_year"])
        assert totals["actual"] == pytest.approx(league[measure].sum())


def test_gap_is_neither_a_saving_nor_under_budget():
    meter = make_meter()
    readings = meter.readings.copy()
    readings["2024-01-20":"2024-03-05"] = np.nan
    review = api.review_year(make_site(replace(meter, readings=readings)), 2024)
    assert review.sum_changes().loc["cost", "own_change"] == pytest.approx(0, abs=1e-3)
    assert review.sum_budgets()["forecast"] == pytest.approx(0.2 * meter.readings["2024":].sum(), rel=1e-3)


def test_replaced_meter_is_not_estimated_beside_its_successor():
    meter = make_meter()
    old, new = make_meter("Old", end="2024-02-29"), api.Meter("New", meter.readings["2024-03-01":], meter.interval)
    site = make_site(old, new, make_meter("Gym")).with_building(api.Building("Hall"), ["Old", "New"])
    totals = api.review_year(site, 2024).select("building", "Hall").sum_budgets()
    assert totals["forecast"] == pytest.approx(0.2 * meter.readings["2024":].sum())


def test_forecast_range_contains_the_year_end_and_follows_billed_prices():
    billed = make_billed_meter(second_year_price=0.15)
    weather = simulate_temperatures().resample("h").ffill().to_frame("temperature_c")
    bills = {"Depot": replace(billed, bills=billed.bills[:18])}
    review = api.review_year(make_site(make_meter(end="2024-06-30"), bills=bills, weather=weather), 2024)
    table, use = review.tabulate_budgets(), make_meter().readings["2024":].sum()
    assert review.month_count == 6
    assert table["forecast"].tolist() == pytest.approx([0.15 * use, 0.2 * use], rel=0.02)
    assert ((table["forecast"] - [0.15 * use, 0.2 * use]).abs() < table["half_width"]).all()


def test_short_history_has_no_forecast_proposal_or_comparison():
    review = api.review_year(make_site(make_meter(end="2023-03-31")), 2023)
    assert review.sum_budgets()[["forecast", "proposed"]].isna().all()
    assert "too little data" in describe_own_use(review)


def test_proposal_is_at_normal_weather():
    meter = make_meter(cooling_c=4)
    proposed = api.review_year(make_site(meter), 2025).sum_budgets()["proposed"]
    assert proposed == pytest.approx(0.2 * meter.readings.sum() / 2, rel=0.02)
    assert proposed < 0.95 * 0.2 * meter.readings["2024":].sum()


@pytest.mark.parametrize("has_temperature", [True, False])
def test_cold_year_is_adjusted_in_every_comparison_or_the_text_says_that_it_is_not(has_temperature):
    site = make_site(make_meter(cooling_c=3, has_temperature=has_temperature))
    progress = compute_target_progress(compute_usage(site, "School"), 5, date(2023, 1, 2))
    change, is_adjusted = compare_with_last_year(site, "School", pd.date_range("2024-03-01", "2024-03-31"))
    changes = [change, progress["observed"].iloc[-1] / progress["baseline"].iloc[-1] - 1]
    changes.append(sum_cost_changes(site)["own_change"])
    assert is_adjusted == has_temperature
    assert max(map(abs, changes)) < 0.005 if has_temperature else min(changes) > 0.05
    for text in (describe_target_progress(progress, 5, None), describe_own_use(api.review_year(site, 2024))):
        assert ("not adjusted for weather" in text) != has_temperature
