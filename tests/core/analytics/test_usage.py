from dataclasses import replace
from datetime import date

import numpy as np
import pandas as pd
import pytest

from core.analytics.baseload import compute_baseload
from core.analytics.excess import compute_cumulative_excess
from core.analytics.holidays import compute_holiday_usage, select_reference_holiday
from core.analytics.load_profiles import (
    compute_hourly_rates,
    compute_load_profiles,
    compute_monthly_peaks,
    compute_usage_by_period,
)
from core.analytics.progress import compute_target_progress, compute_usage_per_area
from core.analytics.usage import compute_usage
from core.domain.calendar import Calendar, DayRange, WeeklyHours
from core.domain.meter import Meter
from core.domain.site import Site
from core.domain.tariff import Prices, Tariff, TimeOfUse
from core.models.prediction import Prediction
from tests.support.buildings import TIMEZONE, make_site, modify_readings, simulate_building

PRICES = Prices(tariffs={"electricity kWh": Tariff(0.1, 0)})


def make_school(first="2023-01-02", days=728, minutes=60, closed=(), **changes):
    """Return a site whose one meter draws 50 kW from 07:00 to 16:00 on open days, and otherwise 10 kW."""
    start = pd.Timestamp(first)
    index = pd.date_range(start, start + pd.Timedelta(days=days), freq=f"{minutes}min", tz=TIMEZONE, inclusive="left")
    calendar = Calendar(ranges=tuple(closed))
    day_types = calendar.get_days(index[0].date(), index[-1].date())["day_type"]
    is_open = day_types.reindex(index.tz_localize(None).normalize()).to_numpy() == "open"
    kw = np.where(is_open & (index.hour >= 7) & (index.hour < 16), 50.0, 10.0)
    meter = Meter("School", pd.Series(kw * minutes / 60, index.tz_convert("UTC")), pd.Timedelta(minutes=minutes))
    return replace(Site("Town", TIMEZONE, {"School": meter}, calendar=calendar, prices=PRICES), **changes)


def modify_school(site, start, end, transform):
    return replace(site, meters={"School": modify_readings(site.meters["School"], start, end, transform)})


def compute_school_usage(site):
    return compute_usage(site, "School")


@pytest.mark.parametrize("minutes", [15, 60])
def test_load_profiles_are_rates_by_local_time(minutes):
    days = compute_load_profiles(compute_school_usage(make_school(minutes=minutes)))
    assert days.loc[[6, 7, 15, 16], "open"].tolist() == [10, 50, 50, 10]
    assert set(days["closed"]) == {10}


def test_gap_is_nan_in_hourly_rates():
    table = compute_hourly_rates(
        compute_school_usage(modify_school(make_school(days=14), "2023-01-04", "2023-01-05", lambda _: np.nan))
    )
    assert table.shape == (24, 14)
    assert table["2023-01-04"].isna().all()
    assert table.loc[7, "2023-01-05"] == 50


def test_usage_is_split_by_period_and_annualised():
    periods = compute_usage_by_period(compute_school_usage(make_school(days=28)))
    weekly_kwh = {"Opening hours": 45 * 50, "Evenings and nights": 75 * 10, "Weekends": 48 * 10}
    assert periods["fraction"].to_dict() == pytest.approx({name: kwh / 3480 for name, kwh in weekly_kwh.items()})
    assert periods.loc[periods["out_of_hours"], "yearly_cost"].sum() == pytest.approx(1230 * 0.1 * 365 / 7)


def test_community_hours_may_pass_midnight_and_split_a_reading():
    calendar = Calendar(community_hours=(WeeklyHours((6,), 22.5, 1), WeeklyHours((0,), 15, 17)))
    periods = compute_usage_by_period(compute_school_usage(make_school(days=28, calendar=calendar)))
    assert periods.loc["Community use", "fraction"] == pytest.approx(3.5 * 10 / 3480)
    assert not periods.loc["Community use", "out_of_hours"]
    assert periods["fraction"].sum() == pytest.approx(1)


def test_nights_use_the_time_of_use_price():
    prices = Prices(tariffs={"electricity kWh": Tariff(0.1, 0, (TimeOfUse(16, 7, 0.05),))})
    nights = compute_usage_by_period(compute_school_usage(make_school(days=28, prices=prices))).loc[
        "Evenings and nights"
    ]
    assert nights["yearly_cost"] == pytest.approx(nights["yearly_quantity"] * 0.05)


def test_baseload_follows_a_rise_and_ignores_a_dropout():
    site = modify_school(make_school(), "2024-10-01", "2025-01-01", lambda kwh: kwh + 4)
    result = compute_baseload(
        compute_school_usage(modify_school(site, "2024-12-20 03:00", "2024-12-20 04:00", lambda _: 0))
    )
    assert (result.current, result.previous_year) == (14, 10)
    assert result.yearly_cost == pytest.approx(14 * 8760 * 0.1)
    assert result.weekly.min() == 10


def test_each_month_is_charged_for_its_own_peak():
    site = modify_school(make_school(minutes=15), "2024-11-05 09:15", "2024-11-05 09:30", lambda _: 30)
    peaks = compute_monthly_peaks(compute_school_usage(site), charge_per_kw_month=8)
    assert len(peaks) == 12
    assert peaks.loc["2024-11-01"].tolist() == [120, pd.Timestamp("2024-11-05 09:15", tz=TIMEZONE), 960]
    assert peaks["charge"].sum() == 11 * 400 + 960


def test_holiday_is_compared_with_the_same_one_a_year_before():
    closed = [
        DayRange(date(2023, 2, 20), date(2023, 2, 24), reason="Winter break"),
        DayRange(date(2023, 5, 17), date(2023, 5, 17), reason="One day is no holiday"),
        DayRange(date(2023, 10, 2), date(2023, 10, 6), reason="Autumn break"),
        DayRange(date(2024, 2, 19), date(2024, 2, 23), reason="Winter break"),
    ]
    site = modify_school(make_school(closed=closed), "2024-02-17", "2024-02-26", lambda kwh: kwh + 5)
    winter, autumn, latest = compute_holiday_usage(compute_school_usage(site))
    assert (latest.name, latest.first, latest.last) == ("Winter break", date(2024, 2, 17), date(2024, 2, 25))
    assert latest.above_baseload_cost == pytest.approx(5 * 24 * 9 * 0.1)
    assert (winter.daily_quantity, winter.above_baseload) == (240, 0)
    assert select_reference_holiday([winter, autumn], latest) == winter
    assert select_reference_holiday([winter], autumn) == winter
    assert select_reference_holiday([], winter) is None


def test_gap_does_not_count_as_target_progress():
    site = modify_school(make_school(), "2024-06-03", "2025-01-01", lambda kwh: kwh * 0.92)
    site = modify_school(site, "2024-07-01", "2024-08-01", lambda _: np.nan)
    total = compute_target_progress(compute_school_usage(site), 10, date(2023, 6, 5)).iloc[-1]
    assert total["observed"] / total["baseline"] == pytest.approx(0.92, abs=1e-3)
    assert total["target"] / total["baseline"] == pytest.approx(0.9)
    assert compute_target_progress(compute_school_usage(site), 10, date(2021, 1, 4)).empty


def test_usage_per_area_compares_only_the_same_commodity():
    hour, index = pd.Timedelta(hours=1), pd.date_range("2024-01-01", periods=2000, freq="h", tz="UTC")
    meters = {name: Meter(name, pd.Series(kwh, index), hour) for name, kwh in {"A": 10.0, "B": 30.0, "C": 1.0}.items()}
    meters["Gas"] = replace(meters["A"], name="Gas", commodity="gas")
    result = compute_usage_per_area(Site("Town", TIMEZONE, meters), "A", {"A": 1000, "B": 2000, "Gas": 1000, "Gone": 5})
    assert list(result.items()) == [("B", pytest.approx(131.4)), ("A", pytest.approx(87.6))]


def test_cumulative_excess_covers_only_the_evaluation_period():
    index = pd.date_range("2024-01-01", periods=72, freq="h", tz=TIMEZONE).tz_convert("UTC")
    frame = pd.DataFrame({"observed": 12.0, "predicted": 10.0}, index)
    frame.iloc[-1, 0] = np.nan
    assert compute_cumulative_excess(Prediction("School", frame, index[24]), [], TIMEZONE).tolist() == [48, 94]


def test_daily_readings_keep_their_totals_across_a_clock_change():
    days = pd.date_range("2024-03-25", periods=14, tz=TIMEZONE).tz_convert("UTC")
    meter = Meter("School", pd.Series(100.0, days), pd.Timedelta(days=1), "count", "count")
    daily_usage = compute_school_usage(Site("Town", TIMEZONE, {"School": meter}))
    periods = compute_usage_by_period(daily_usage)
    assert daily_usage.sum_complete_days()["quantity"].tolist() == [100] * 14
    assert periods["fraction"].to_dict() == pytest.approx({"Opening hours": 5 / 7, "Weekends": 2 / 7})
    assert periods["yearly_cost"].isna().all()


def test_implausible_reading_is_left_out_of_usage():
    meter = modify_readings(simulate_building(), "2024-06-05 10:00", "2024-06-05 11:00", lambda old: 0 * old + 999_999)
    assert compute_usage(make_site(meter), meter.name).rows["rate"].max() < 80


def test_baseload_of_a_net_meter_ignores_daytime_export():
    meter = modify_readings(simulate_building(), "2024-01-01", "2025-01-01", -90, hours=range(10, 16))
    baseload = compute_baseload(compute_usage(make_site(replace(meter, role="net")), meter.name))
    assert baseload.current == pytest.approx(22, abs=3)


def test_baseload_excludes_winter_heating_and_costs_less_than_the_bill():
    meter = make_school().meters["School"]
    days = np.arange(len(meter.readings)) / 24
    temperature = pd.Series(8 - 12 * np.cos(2 * np.pi * days / 365) + 3 * np.sin(days), meter.readings.index)
    heated = replace(meter, readings=meter.readings + 6 * (14 - temperature).clip(lower=0))
    for each in (heated, replace(heated, temperature_c=temperature)):
        baseload = compute_baseload(compute_school_usage(make_site(each, prices=PRICES)))
        assert (baseload.current, baseload.previous_year) == pytest.approx((10, 10), abs=1)
        assert baseload.yearly_cost == pytest.approx(10 * 8760 * 0.1, rel=0.1)
