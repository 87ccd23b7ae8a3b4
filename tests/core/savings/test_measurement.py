from dataclasses import replace
from datetime import date

import numpy as np
import pandas as pd
import pytest

from core.domain.bill import Bill
from core.domain.project import NonRoutineEvent, Project
from core.errors import MeterwatchError
from core.savings.guideline_14 import FitStatistics
from core.savings.placebo import list_untreated_meters
from core.savings.project_savings import measure_project
from tests.support.buildings import make_site, modify_readings
from tests.support.projects import PROJECT, scale_readings, simulate_heated_building, sum_into_bills, sum_readings

SCHOOL = simulate_heated_building()
TREATED = scale_readings(SCHOOL, 0.8)


def measure(*meters, project=PROJECT, **fields):
    return measure_project(make_site(*meters, **fields), project).meters["School"]


def with_events(*events):
    return replace(PROJECT, events=tuple(NonRoutineEvent("School", *event) for event in events))


@pytest.mark.parametrize("interval", ["h", "D"])
@pytest.mark.parametrize("cut", [0, 0.2])
def test_a_cut_is_recovered_in_a_warmer_year(interval, cut):
    meter = simulate_heated_building(interval=interval, warming_c=2)
    savings = measure(scale_readings(meter, 1 - cut)).savings
    assert savings.value == pytest.approx(cut * sum_readings(meter), abs=0.015 * sum_readings(meter))
    assert (savings.lower > 0) == (cut > 0)


def test_a_cut_is_recovered_from_bills_that_follow_the_works():
    result = measure(bills={"School": sum_into_bills(TREATED)})
    assert result.daily.index[0] == pd.Timestamp("2024-02-01")
    assert result.savings.value == pytest.approx(0.2 * sum_readings(SCHOOL, "2024-02-01"), rel=0.1)


def test_bills_are_used_where_the_readings_start_too_late():
    meter = replace(TREATED, readings=TREATED.readings["2023-11":])
    assert measure(meter, bills={"School": sum_into_bills(TREATED)}).savings.lower > 0


def test_overlapping_bills_count_each_date_once():
    billed = sum_into_bills(TREATED)
    billed = replace(
        billed, bills=(*billed.bills, Bill(date(2024, 6, 15), date(2024, 7, 10), 12_000, temperature_c=17))
    )
    assert measure(bills={"School": billed}).daily.index.is_unique


def test_no_later_reading_of_a_treated_or_related_meter_moves_the_baseline_or_its_interval():
    related = [simulate_heated_building(name, seed) for seed, name in enumerate(["Campus", "Wing", "Kitchen", "Oven"])]
    untreated = [scale_readings(simulate_heated_building(f"Hall {seed}", seed), 0.7) for seed in range(5)]
    main_meters = {"Wing": "Campus", "School": "Wing", "Kitchen": "School", "Oven": "Kitchen"}
    original, changed = (
        measure(
            *(scale_readings(each, factor, "2024-01-01") for each in (SCHOOL, *related)),
            *untreated,
            main_meters=main_meters,
        )
        for factor in (1, 0.3)
    )
    assert len(original.placebo_ratios) == 5
    assert original.placebo_ratios == changed.placebo_ratios
    pd.testing.assert_series_equal(original.daily["baseline"], changed.daily["baseline"], check_exact=True)
    assert original.savings.upper - original.savings.lower == pytest.approx(
        changed.savings.upper - changed.savings.lower
    )


def test_the_building_and_concurrent_projects_are_not_untreated():
    meters = [replace(SCHOOL, name=name) for name in ("School", "School power", "Gym", "Pool", "Library")]
    recent = Project("Recent", ("Gym",), date(2024, 6, 1), date(2024, 6, 1))
    old = Project("Old", ("Pool",), date(2020, 6, 1), date(2020, 6, 1))
    site = make_site(*meters, projects={"Recent": recent, "Old": old})
    assert set(list_untreated_meters(site, site.all_meters, PROJECT)) == {"Pool", "Library"}


def test_a_fall_across_untreated_meters_widens_the_interval_but_steady_ones_do_not_narrow_it():
    halls = [simulate_heated_building(f"Hall {seed}", seed) for seed in range(12)]
    alone = measure(TREATED).savings
    assert measure(TREATED, *halls).savings == alone
    closed = measure(TREATED, *(scale_readings(each, 0.75) for each in halls)).savings
    assert closed.value == alone.value
    assert closed.lower < 0 < alone.lower


def test_a_fall_before_the_works_is_mostly_not_credited_to_them():
    meter = scale_readings(SCHOOL, 0.8, "2023-10-01")
    result = measure(meter)
    unadjusted = result.reporting_periods["regression"].sum() - sum_readings(meter)
    assert unadjusted > 0.12 * sum_readings(meter)
    assert 0 < result.savings.value < 0.6 * unadjusted


def test_a_break_that_the_calendar_lacks_does_not_lower_the_level():
    meter = modify_readings(SCHOOL, "2023-11-20", "2024-01-01", -10, weekdays=range(5))
    assert measure(meter).baseline.level_factor == pytest.approx(1, abs=0.01)


@pytest.mark.parametrize("year", [2023, 2024])
@pytest.mark.parametrize("daily_change", [None, 900])
def test_an_excluded_or_adjusted_event_does_not_distort_the_saving(year, daily_change):
    readings = TREATED.readings.tz_convert("Europe/Oslo")
    readings.loc[f"{year}-04-01" : f"{year}-04-30"] += 900
    meter = replace(TREATED, readings=readings.tz_convert("UTC"))
    project = with_events((date(year, 4, 1), date(year, 4, 30), "Drying out", daily_change))
    distorted, corrected = (measure(meter, project=each).daily.sum() for each in (PROJECT, project))
    assert corrected["savings"] / corrected["baseline"] == pytest.approx(0.2, abs=0.01)
    assert distorted["savings"] / distorted["baseline"] != pytest.approx(0.2, abs=0.02)


def test_a_permanent_adjustment_applies_to_every_later_day():
    adjusted = measure(TREATED, project=with_events((date(2024, 12, 1), None, "Extension", 100)))
    assert adjusted.savings.value - measure(TREATED).savings.value == pytest.approx(3100)


@pytest.mark.parametrize("factor", [0, np.nan])
def test_a_failed_meter_is_not_a_saving(factor):
    result = measure(scale_readings(SCHOOL, factor, "2024-02-01", "2024-03-31"))
    assert len(result.daily) == 365 - 60
    assert abs(result.savings.value) < 0.015 * sum_readings(SCHOOL)


def test_without_temperature_a_cut_is_measured_but_not_normalized():
    result = measure(replace(TREATED, temperature_c=None))
    assert 0 < result.savings.lower < 0.2 * sum_readings(SCHOOL) < result.savings.upper
    assert result.normalized_savings is None


@pytest.mark.parametrize(
    ("meter", "reason"),
    [
        (scale_readings(SCHOOL, np.nan, "2023-01-01", "2023-04-30"), "too short: it has 245 usable days"),
        (scale_readings(SCHOOL, np.nan, "2023-01-01", "2023-12-31"), "too short: it has 0 usable days"),
        (scale_readings(SCHOOL, np.nan, "2023-01-01", "2023-12-30"), "too short: it has 1 usable day,"),
        (scale_readings(SCHOOL, 2.9, "2023-09-01", "2023-10-31"), "fits too poorly"),
        (simulate_heated_building(warming_c=12), "does not cover the reporting period's temperatures"),
        (simulate_heated_building(until="2023-12-31"), "no usable day or bill yet"),
        (
            replace(SCHOOL, temperature_c=SCHOOL.temperature_c[:360].reindex_like(SCHOOL.readings)),
            "no outdoor temperature",
        ),
        (replace(SCHOOL, readings=SCHOOL.readings * 0), "no use to save"),
        (replace(SCHOOL, role="generation"), "measures generation"),
    ],
)
def test_a_refusal_gives_its_reason_and_no_figure(meter, reason):
    result = measure(meter)
    assert reason in result.status
    assert result.savings is result.normalized_savings is result.persistence is None


def test_the_smallest_provable_saving_is_known_before_the_works():
    fraction = measure(simulate_heated_building(until="2023-12-31")).min_provable_fraction
    smaller, larger = (measure(scale_readings(SCHOOL, 1 - fraction + margin)).savings for margin in (0.02, -0.02))
    assert smaller.lower < 0 < larger.lower


def test_normalized_savings_remove_the_reporting_years_weather():
    meter = simulate_heated_building(warming_c=2)
    result = measure(scale_readings(meter, 0.8))
    assert result.normalized_savings.value == pytest.approx(0.2 * sum_readings(meter, "2023") / 2, rel=0.05)
    assert result.normalized_savings.value > 1.02 * result.savings.value


@pytest.mark.parametrize(
    ("factor", "last", "state"), [(0.7, "2025", "persists"), (0.7, "2024-06-30", "fading"), (1, "2025", "unclear")]
)
def test_persistence(factor, last, state):
    assert measure(scale_readings(SCHOOL, factor, last=last)).persistence.state == state


def test_guideline_14_matches_a_calculation_by_hand():
    monthly = FitStatistics(12, 3, cv_rmse=0.1, nmbe=0, r_squared=0.9, autocorrelation=0)
    assert monthly.compute_relative_uncertainty(12) == pytest.approx(1.833 * 1.26 * 0.1 * (14 / 144) ** 0.5, rel=1e-3)
    daily = replace(monthly, period_count=360, autocorrelation=0.5)
    expected = 1.649 * 1.26 * 0.1 * (3 * (1 + 2 / 120) / 180) ** 0.5
    assert daily.compute_relative_uncertainty(180) == pytest.approx(expected, rel=1e-3)


def test_cv_rmse_has_the_parameter_correction():
    result = measure(bills={"School": sum_into_bills(TREATED)})
    bills, statistics = result.periods.query("phase == 'baseline'"), result.fit_statistics
    squared_error = ((bills["metered"] - bills["regression"]) ** 2).sum()
    assert statistics.parameter_count > 1
    assert statistics.cv_rmse == pytest.approx(
        (squared_error / (12 - statistics.parameter_count)) ** 0.5 / bills["metered"].mean()
    )


@pytest.mark.parametrize(
    ("changes", "parameter"),
    [
        ({"name": " "}, "name"),
        ({"meters": ()}, "meters"),
        ({"meters": "School"}, "meters"),
        ({"works_end": date(2023, 1, 1)}, "works"),
        ({"works_start": "2024-01-01"}, "works"),
        ({"cost": -1}, "cost"),
        ({"promised_saving": 120, "promised_unit": "%"}, "promised_saving"),
        ({"baseline": (date(2023, 1, 1), date(2024, 1, 1))}, "baseline"),
        ({"reporting": (date(2023, 12, 1), date(2024, 12, 1))}, "reporting"),
    ],
)
def test_an_invalid_project_names_its_parameter(changes, parameter):
    with pytest.raises(MeterwatchError) as error:
        replace(PROJECT, **changes)
    assert error.value.parameter == parameter


def test_an_event_needs_a_note():
    with pytest.raises(MeterwatchError, match="note must be"):
        with_events((date(2024, 4, 1), date(2024, 4, 2), " "))
