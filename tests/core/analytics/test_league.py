from dataclasses import replace
from datetime import date
from itertools import pairwise

import numpy as np
import pandas as pd
import pytest

from core.analytics.annual.review import build_year_review
from core.analytics.annual.usage import compute_annual_usage
from core.analytics.league import build_league_table
from core.analytics.period_usage import compute_period_usage
from core.analytics.reporting_period import ReportingPeriod, find_reporting_period
from core.domain.bill import Bill, BilledMeter
from core.domain.building import Building
from core.domain.pricing import price_quantities
from core.domain.site import Site
from core.domain.tariff import Prices, Tariff, TariffChange, TimeOfUse
from core.domain.year import Year
from tests.support.buildings import TIMEZONE
from tests.support.storage import make_meter, simulate_building

YEAR = date(2023, 1, 1), date(2023, 12, 31)
DATES = pd.date_range("2022-01-01", "2023-12-31")
# The second year is 3 °C colder.
TEMPERATURES = 10 - 10 * np.cos(2 * np.pi * DATES.day_of_year.to_numpy() / 365) - 3 * (DATES.year == 2023)


def make_daily_meter(name, values, **fields):
    return make_meter(np.broadcast_to(values, len(DATES)), "2022-01-01", name, "D", **fields)


def make_site(*meters, **fields):
    return Site("Town", TIMEZONE, {meter.name: meter for meter in meters}, **fields)


def compute_table(site, period=YEAR):
    league = build_league_table(site, site.all_meters, compute_period_usage(site, period), {}, {})
    return league.buildings.set_index("building")


def test_sub_meters_and_generation_are_counted_once():
    site = make_site(
        *(make_daily_meter(*each) for each in {"Hall": 100, "Wing": 50, "Annex": 20}.items()),
        make_daily_meter("Hall gas", 1, unit="therm", commodity="gas"),
        make_daily_meter("Hall water", 2, unit="m3", commodity="water"),
        make_daily_meter("Hall solar", 30, role="generation"),
        make_daily_meter("Hall export", 5, role="export"),
    )
    site = site.with_meter_config("Wing", main_meter="Hall").with_meter_config("Annex", main_meter="Wing")
    table = compute_table(site.with_building(Building("Annex"), ["Annex"]).with_building(Building("Hall", 365)))
    assert table["electricity_kwh"].to_dict() == pytest.approx({"Hall": 80 * 365, "Annex": 20 * 365})
    hall = table.loc["Hall"]
    assert (hall["generation_kwh"], hall["water_m3"]) == (30 * 365, 2 * 365)
    assert hall["energy_kwh_per_m2"] == pytest.approx(80 + 29.3071)
    assert hall["cost_per_m2"] == pytest.approx(80 * 0.16 + 1.2 + 2 * 3)


@pytest.mark.parametrize("unit", ["gal", "m3"])
def test_oil_has_a_cost_and_a_budget_but_no_energy(unit):
    bounds = pd.date_range("2022-01-01", "2024-01-01", freq="MS").date
    bills = tuple(Bill(start, end, (end - start).days, 4 * (end - start).days) for start, end in pairwise(bounds))
    site = make_site(make_daily_meter("Hall", 100), bills={"Tank": BilledMeter("Tank", bills, unit, "heat")})
    site = site.with_building(Building("Hall", 365), ["Tank"])
    hall = compute_table(site).loc["Hall"]
    assert (hall["energy_kwh"], hall["cost_per_m2"]) == pytest.approx((100 * 365, 100 * 0.16 + 4))
    assert hall[["heat_kwh", "energy_kwh_per_m2", "co2_kg_per_m2"]].isna().all()
    review = build_year_review(site, site.all_meters, compute_annual_usage(site, Year(2023, 1), 12), Year(2023, 1))
    assert review.tabulate_budgets().loc[("Hall", "heat"), ["proposed", "forecast"]].tolist() == pytest.approx(
        [4 * 365, 4 * 365], rel=0.01
    )


@pytest.mark.parametrize("is_billed", [False, True])
def test_change_recovers_a_saving_in_a_colder_year(is_billed):
    use = (50 + 20 * np.maximum(15 - TEMPERATURES, 0)) * np.where(DATES.year == 2023, 0.9, 1)
    assert use[365:].sum() > 1.1 * use[:365].sum()
    meter = make_daily_meter("Hall", use)
    hours = pd.date_range(meter.readings.index[0], periods=24 * len(DATES), freq="h")
    weather = pd.DataFrame({"temperature_c": np.repeat(TEMPERATURES, 24)}, hours)
    months = pd.Series(use, DATES).resample("MS").sum().items()
    bills = tuple(Bill(day.date(), (day + pd.offsets.MonthBegin()).date(), total, 100.0) for day, total in months)
    site = make_site(bills={"Hall": BilledMeter("Hall", bills)}) if is_billed else make_site(meter)

    row = compute_table(replace(site, weather=weather)).loc["Hall"]
    assert (row["change"], row["is_weather_adjusted"]) == (pytest.approx(-0.1, abs=0.005), True)
    assert row["cost"] == pytest.approx(1200 if is_billed else 0.16 * use[365:].sum())
    assert not compute_table(site).loc["Hall", "is_weather_adjusted"]
    assert find_reporting_period(site) == ReportingPeriod(*YEAR, None)


def test_missing_data_is_missing_and_a_replaced_meter_is_not():
    def keep_months(name, first, last):
        return make_daily_meter(name, np.where((first <= DATES) & (last > DATES), 10, np.nan))

    site = make_site(
        keep_months("Stale", "2022-01", "2022-06"),
        keep_months("Half", "2022-01", "2023-07"),
        keep_months("Most", "2022-01", "2023-12"),
        keep_months("Old", "2022-01", "2023-07"),
        keep_months("New", "2023-07", "2024-01"),
    )
    for name in ("Stale", "Half", "Most", "Empty"):
        site = site.with_building(Building(name, 10))
    table = compute_table(site.with_building(Building("Replaced", 10), ["Old", "New"]))
    for name in ("Stale", "Empty"):
        assert table.loc[name].drop(["type", "floor_area_m2", "coverage"]).isna().all()
    assert table["coverage"].dropna().to_dict() == {"Stale": 0, "Half": 181 / 365, "Most": 334 / 365, "Replaced": 1}
    assert table["energy_kwh"].dropna().to_dict() == {"Half": 1810, "Most": 3340, "Replaced": 3650}
    assert table["energy_kwh_per_m2"].dropna().to_dict() == pytest.approx({"Most": 365, "Replaced": 365})


def test_bills_fill_only_the_days_without_readings():
    meter = make_daily_meter("Hall", np.where(DATES < "2023-12", 10, np.nan))
    bills = BilledMeter("Hall", (Bill(date(2023, 11, 1), date(2024, 1, 1), 61 * 20),))
    row = compute_table(make_site(meter, bills={"Hall": bills})).loc["Hall"]
    assert (row["energy_kwh"], row["coverage"]) == (334 * 10 + 31 * 20, 1)


def test_cost_equals_that_of_each_hour_at_the_dated_tariff_of_its_building():
    later = Tariff(0.5, 0.1, (TimeOfUse(7, 12, 2.0, weekdays_only=True),))
    tariff = Tariff(0.2, 0.3, (TimeOfUse(22, 6, 0.05),), changes=(TariffChange(date(2024, 1, 18), later),))
    meter = simulate_building(weeks=5)
    site = make_site(meter, prices=Prices(tariffs={"electricity kWh": Tariff(9, 9)}))
    site = site.with_building(Building("Gym", tariffs={"electricity kWh": tariff}))
    expected = price_quantities(site, meter, meter.readings.tz_convert(TIMEZONE), meter.interval).sum()
    row = compute_table(site, (date(2024, 1, 1), date(2024, 2, 4))).loc["Gym"]
    assert (row["cost"], row["co2_kg"]) == pytest.approx((expected["cost"], expected["co2_kg"]))
