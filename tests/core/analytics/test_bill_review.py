from dataclasses import replace
from datetime import timedelta

import numpy as np
import pandas as pd
import pytest

from core.analytics.bills.review import FLAGS, list_flagged_bills, review_bills
from core.domain.bill import Bill
from core.domain.site import Site
from core.reporting.bills import describe_flags
from tests.support.bills import BOILER, WEATHER, make_billed_meters, scale_bill, simulate_bills
from tests.support.buildings import TIMEZONE

BILLS, EXACT_BILLS = simulate_bills(), simulate_bills(noise=0)


def make_site(bills, meter=None, weather=WEATHER, unit="kWh"):
    return Site(
        "Town", TIMEZONE, {"Boiler": meter} if meter else {}, weather, bills=make_billed_meters(bills, unit=unit)
    )


def list_flags(*arguments, **options):
    review = review_bills(make_site(*arguments, **options))
    return [(row.start.date(), row.status) for row in review[review["status"].isin(FLAGS)].itertuples()]


def estimate_bill(bills, index, factor, is_marked):
    """Return `bills` with an estimate of `factor` times the use of one, which the next corrects."""
    estimated = scale_bill(bills, index, factor, is_estimated=is_marked)
    return scale_bill(estimated, index + 1, 1 + bills[index].quantity * (1 - factor) / bills[index + 1].quantity)


@pytest.mark.parametrize("count", [1, 8, 12, 24, 48])
def test_bills_that_follow_the_weather_are_not_flagged(count):
    review = review_bills(make_site(simulate_bills(count)))
    assert review["status"].tolist() == ["normal" if count > 8 else "unchecked"] * count


@pytest.mark.parametrize(("count", "index"), [(12, 11), (24, 0), (24, 10), (24, 23), (48, 3), (48, 47)])
@pytest.mark.parametrize(("factor", "status"), [(1.4, "too high"), (10, "too high"), (0.5, "too low")])
def test_wrong_bill_is_flagged_with_its_true_use(count, index, factor, status):
    bills = simulate_bills(count)
    review = review_bills(make_site(scale_bill(bills, index, factor)))
    assert review["status"].tolist() == ["normal"] * index + [status] + ["normal"] * (count - index - 1)
    assert review["expected"][index] == pytest.approx(bills[index].quantity, rel=0.08)


def test_consecutive_wrong_bills_do_not_hide_each_other():
    assert list_flags(scale_bill(scale_bill(BILLS, 22, 1.6), 23, 1.6)) == [
        (bill.start, "too high") for bill in BILLS[22:]
    ]


def test_temperatures_on_the_bills_replace_the_weather():
    daily = WEATHER["temperature_c"].tz_convert(TIMEZONE).tz_localize(None)
    bills = [replace(bill, temperature_c=daily[str(bill.start) : str(bill.last_day)].mean()) for bill in BILLS]
    assert list_flags(scale_bill(bills, 23, 1.4), weather=None) == [(BILLS[23].start, "too high")]


def test_estimate_and_its_catch_up_are_checked_as_one():
    review = review_bills(make_site(estimate_bill(BILLS, 10, 0.3, True)))
    assert set(review["status"]) == {"normal"}
    assert (review["bill_count"][10], review["end"][10].date()) == (2, BILLS[11].end)


def test_unmarked_estimate_is_recognized_by_its_catch_up():
    assert review_bills(make_site(estimate_bill(BILLS, 10, 0.4, False)))["status"][10:12].tolist() == ["catch-up"] * 2


def test_overestimate_that_stands_is_flagged_and_priced_as_billed():
    site = make_site(scale_bill(BILLS, 23, 2, is_estimated=True))
    [flag] = describe_flags(list_flagged_bills(review_bills(site), site, site.bills), site)
    assert flag.cost == pytest.approx(BILLS[23].cost, rel=0.08)
    assert "15 Dec 2024 to 14 Jan 2025" in flag.text
    assert "send the supplier a reading" in flag.text


def test_gap_and_overlap_have_their_dates():
    bills = [*BILLS[:4], *BILLS[5:-1], replace(BILLS[-1], start=BILLS[-1].start - timedelta(3))]
    breaks = review_bills(make_site(bills)).query("bill_count == 0")
    assert [(row.status, row.start.date(), row.end.date()) for row in breaks.itertuples()] == [
        ("gap", BILLS[4].start, BILLS[4].end),
        ("overlap", bills[-1].start, BILLS[-1].start),
    ]


def test_overcharge_is_the_difference_from_the_readings():
    review = review_bills(make_site(scale_bill(EXACT_BILLS[-3:], 1, 1.08), BOILER))
    assert review["status"].tolist() == ["normal", "more than metered", "normal"]
    assert review["excess"][1] == pytest.approx(0.08 * EXACT_BILLS[-2].quantity, rel=1e-3)


def test_meter_read_at_any_hour_of_the_boundary_dates_is_no_overcharge():
    times = [pd.Timestamp(bill.start, tz=TIMEZONE) + pd.Timedelta(hours=23 * (i % 2)) for i, bill in enumerate(BILLS)]
    totals = BOILER.readings.cumsum().shift()[times].diff().iloc[1:]
    bills = [Bill(bill.start, bill.end, total) for bill, total in zip(BILLS, totals, strict=False)]
    assert list_flags(bills, BOILER) == []


@pytest.mark.parametrize(("missing_day_count", "is_reconciled"), [(5, True), (10, False)])
def test_missing_readings_are_no_overcharge(missing_day_count, is_reconciled):
    readings = BOILER.readings.copy()
    readings["2024-12-20" : f"2024-12-{19 + missing_day_count}"] = np.nan
    review = review_bills(make_site(EXACT_BILLS, replace(BOILER, readings=readings)))
    assert set(review["status"]) == {"normal"}
    assert review["metered"].notna().iloc[-1] == is_reconciled


@pytest.mark.parametrize(("unit", "kwh_per_unit"), [("therm", 29.3071), ("m3", 11.1), ("CCF", 30.4)])
def test_bills_in_another_unit_are_reconciled(unit, kwh_per_unit):
    bills = [replace(bill, quantity=round(bill.quantity / kwh_per_unit)) for bill in EXACT_BILLS]
    assert list_flags(scale_bill(bills, 23, 1.15), BOILER, unit=unit) == [(BILLS[23].start, "more than metered")]


def test_high_bill_that_the_readings_confirm_is_left_to_their_incidents():
    readings = BOILER.readings.copy()
    readings["2024-12-15":] *= 2
    assert list_flags(scale_bill(EXACT_BILLS, 23, 2), replace(BOILER, readings=readings)) == []


@pytest.mark.parametrize("quantity", [0, 500, -500])
def test_constant_bills_are_normal(quantity):
    bills = [replace(bill, quantity=quantity * bill.day_count) for bill in BILLS]
    assert set(review_bills(make_site(bills, weather=None))["status"]) == {"normal"}


def test_lower_bound_of_erratic_bills_is_clipped_at_zero():
    bills = [replace(bill, quantity=10 + 5000 * (index % 2)) for index, bill in enumerate(BILLS)]
    assert review_bills(make_site(bills))["lower"].min() == 0
