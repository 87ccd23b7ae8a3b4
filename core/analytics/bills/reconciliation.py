"""What a meter's readings show for the period of each of its bills."""

from collections.abc import Sequence
from statistics import fmean

import numpy as np
import pandas as pd

from ...baseline.periods import sum_daily_usage
from ...domain.bill import Bill, BilledMeter
from ...domain.meter import Meter

MIN_COVERAGE = 0.8
METER_TOLERANCE = 0.01
CONVERSION_TOLERANCE = 0.04
"""Gas that is metered by volume and billed as energy varies by this much from month to month."""
_STATED_BOUNDS, _INFERRED_BOUNDS = (range(-1, 1), 1), (range(-10, 1), 4)
"""The days by which the period between two meter readings may be shifted from a bill's dates, and lengthened."""
_KWH_PER_M3 = (9.5, 12.0)
_BASE_FACTORS = {"kWh": 1.0, "therm": 29.307107, "m3": 1.0, "CCF": 2.8316846592, "gal": 0.003785411784}
_ENERGY_UNITS = ("kWh", "therm")


def reconcile_bills(billed: BilledMeter, meter: Meter | None, timezone: str) -> pd.DataFrame:
    """Return `metered` and `max_metered`, in the unit of `billed`, for each of its settled bills.

    `max_metered` is the most that an honest bill can show: the meter may have been read at any hour of the boundary
    dates, and a day without readings may have been the period's busiest. Both are NaN below `MIN_COVERAGE`.
    """
    bills = billed.settled_bills
    totals = np.full((len(bills), 2), np.nan)
    if meter and can_reconcile(billed.unit, meter.unit):
        totals = _sum_bill_periods(billed, meter, timezone)
        factor, tolerance = _get_conversion(billed, meter.unit, totals[:, 0])
        totals *= factor
        totals[:, 1] += tolerance * np.abs(totals[:, 1]) + _infer_resolution(billed.bills)
    return pd.DataFrame(totals, columns=["metered", "max_metered"])


def can_reconcile(billed_unit: str, metered_unit: str) -> bool:
    units = {billed_unit, metered_unit}
    return len(units) == 1 or not ("count" in units or ("gal" in units and units & set(_ENERGY_UNITS)))


def get_conversion_range(billed_unit: str, metered_unit: str) -> tuple[float, float]:
    """Return the bounds of the factor from `metered_unit` to `billed_unit`. They differ between volume and energy."""
    factor = _BASE_FACTORS.get(metered_unit, 1.0) / _BASE_FACTORS.get(billed_unit, 1.0)
    exponent = (billed_unit in _ENERGY_UNITS) - (metered_unit in _ENERGY_UNITS)
    low, high = sorted(factor * each**exponent for each in _KWH_PER_M3)
    return low, high


def spread_bills(billed: BilledMeter, meter: Meter | None, timezone: str) -> pd.DataFrame:
    """Return `billed.spread_over_days()`, with `quantity` in the unit of `meter` if that is given."""
    days = billed.spread_over_days()
    if meter and meter.unit != billed.unit:
        factor = _get_conversion(billed, meter.unit, _sum_bill_periods(billed, meter, timezone)[:, 0])[0]
        days["quantity"] /= factor if can_reconcile(billed.unit, meter.unit) else np.nan
    return days


def _sum_bill_periods(billed: BilledMeter, meter: Meter, timezone: str) -> np.ndarray:
    usage = sum_daily_usage(meter, timezone)
    first_day, quantities = usage["start"].iloc[0].date(), usage["quantity"].to_numpy()
    return np.array([_sum_period(quantities, (bill.start - first_day).days, bill) for bill in billed.settled_bills])


def _sum_period(quantities: np.ndarray, offset: int, bill: Bill) -> tuple[float, float]:
    """Return the estimate and the maximum of the use in `bill`, which starts at `offset` in the daily `quantities`."""
    shifts, extra_days = _INFERRED_BOUNDS if bill.has_inferred_dates else _STATED_BOUNDS
    indices = np.arange(offset + shifts[0], offset + bill.day_count + extra_days)
    window = np.where((indices >= 0) & (indices < len(quantities)), quantities.take(indices, mode="clip"), np.nan)
    period = window[-shifts[0] :][: bill.day_count]
    if np.mean(~np.isnan(period)) < MIN_COVERAGE:
        return np.nan, np.nan
    sums = np.r_[0, np.nan_to_num(window, nan=np.nanmax(window)).cumsum()]
    length, estimate = bill.day_count + extra_days, float(np.nanmean(period)) * bill.day_count
    return estimate, max(float((sums[length:] - sums[:-length]).max()), estimate)


def _get_conversion(billed: BilledMeter, metered_unit: str, metered: np.ndarray) -> tuple[float, float]:
    """Return the factor from `metered_unit` to the unit of `billed`, and its relative tolerance.

    Between volume and energy it is the bills' median, within the range of natural gas.
    """
    low, high = get_conversion_range(billed.unit, metered_unit)
    if low == high or not (is_valid := metered > 0).any():
        return (low + high) / 2, METER_TOLERANCE
    quantities = np.array([bill.quantity for bill in billed.settled_bills])
    return float(np.clip(np.median(quantities[is_valid] / metered[is_valid]), low, high)), CONVERSION_TOLERANCE


def _infer_resolution(bills: Sequence[Bill]) -> float:
    """Return the step to which most `bills` are rounded, such as 1,000 gallons. A few round numbers prove nothing."""
    steps = (1000, 100, 10, 1) if len(bills) > 3 else (1,)
    return next((step for step in steps if fmean(bill.quantity % step == 0 for bill in bills) > 0.75), 0)
