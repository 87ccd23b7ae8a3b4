"""What each bill should have been, from a degree-day baseline of the meter's other bills."""

import numpy as np
import pandas as pd

from ...baseline.model import fit_baseline
from ...baseline.periods import get_billed_periods, get_period_conditions
from ...domain.site import Site

MIN_BILL_COUNT = 9
"""Of actual bills, counting a run of estimates and its catch-up as one."""
TOLERANCE_SCALES = 3.2
MIN_RELATIVE_TOLERANCE = 0.15
_MAX_OUTLIER_FRACTION = 0.25
_QUARTILE_SCALES = 1.15
"""The upper quartile of the absolute value of a standard normal variable."""
_MAX_YEAR_OFFSET_DAYS = 16
_WINDOW_BILL_COUNT, _WINDOW_STEP = 36, 12


def estimate_bills(site: Site, name: str) -> pd.DataFrame:
    """Return `expected`, `lower`, `upper` and `has_weather` for each of the settled bills of the meter `name`.

    The quantities are NaN if there are too few bills, and for a bill whose weather is unknown. Use drifts over the
    years, so each year of a long history is compared with only the years beside it.
    """
    meter = site.bills[name]
    periods = get_billed_periods(meter).assign(billed=[bill.quantity for bill in meter.settled_bills])
    days, count = get_period_conditions(site, name, periods), len(periods)
    if count <= _WINDOW_BILL_COUNT:
        return _estimate_window(periods, days)
    parts = []
    for stop in range(count, 0, -_WINDOW_STEP):
        first = int(np.clip(stop + _WINDOW_STEP - _WINDOW_BILL_COUNT, 0, count - _WINDOW_BILL_COUNT))
        window = _estimate_window(periods.iloc[first : first + _WINDOW_BILL_COUNT], days)
        parts.append(window.loc[max(stop - _WINDOW_STEP, 0) : stop - 1])
    return pd.concat(parts[::-1])


def _estimate_window(periods: pd.DataFrame, days: pd.DataFrame) -> pd.DataFrame:
    """Refit without the worst bill for as long as that bill lies outside the limits that the others give."""
    billed, is_fitted = periods["billed"].to_numpy(), periods["quantity"].notna().to_numpy().copy()
    if is_fitted.sum() < MIN_BILL_COUNT:
        return pd.DataFrame(
            dict.fromkeys(("expected", "lower", "upper"), np.nan) | {"has_weather": False}, periods.index
        )
    limits = _compute_limits(periods, days, is_fitted)
    for _ in range(int(_MAX_OUTLIER_FRACTION * is_fitted.sum())):
        excess = np.maximum(billed - limits["upper"], limits["lower"] - billed) / (limits["upper"] - limits["lower"])
        worst = int(np.argmax(np.where(is_fitted, np.nan_to_num(excess, nan=-np.inf), -np.inf)))
        is_fitted[worst] = False
        refitted = _compute_limits(periods, days, is_fitted)
        if not (billed[worst] > refitted["upper"][worst] or billed[worst] < refitted["lower"][worst]):
            break
        limits = refitted
    if (billed >= 0).all():
        limits["lower"] = np.maximum(limits["lower"], 0)
    return pd.DataFrame(limits, periods.index)


def _compute_limits(periods: pd.DataFrame, days: pd.DataFrame, is_fitted: np.ndarray) -> dict[str, np.ndarray]:
    baseline = fit_baseline(periods[is_fitted], days)
    billed, expected = periods["billed"].to_numpy(), baseline.predict_periods(periods, days).to_numpy()
    starts, ends = (periods[name].to_numpy("datetime64[D]").astype(int) for name in ("start", "end"))
    is_fitted, day_counts = is_fitted & ~np.isnan(expected), ends - starts
    # Errors grow with use, but less than in proportion: a summer's gas is small and erratic.
    mean_daily = np.abs(billed[is_fitted]).sum() / day_counts[is_fitted].sum()
    sizes = np.maximum((np.abs(expected) + mean_daily * day_counts) / 2, 1e-9)
    errors = (billed - expected) / sizes
    correction = np.sqrt(is_fitted.sum() / max(is_fitted.sum() - baseline.parameter_count, 1))
    scale = np.quantile(np.abs(errors[is_fitted]), 0.75) / _QUARTILE_SCALES * correction
    tolerance = max(TOLERANCE_SCALES * scale, MIN_RELATIVE_TOLERANCE)
    # What also happened a year before is a habit, such as a closure that the calendar lacks.
    middles = (starts + ends) / 2
    is_year_before = np.abs(middles[:, None] - middles - 365) <= _MAX_YEAR_OFFSET_DAYS
    habits = np.where(is_year_before.any(axis=1), np.nan_to_num(errors)[is_year_before.argmax(axis=1)], 0)
    habits = np.where(is_fitted[is_year_before.argmax(axis=1)], habits, 0)
    return {
        "expected": expected,
        "lower": expected + (np.minimum(habits, 0) - tolerance) * sizes,
        "upper": expected + (np.maximum(habits, 0) + tolerance) * sizes,
        "has_weather": np.full(len(periods), baseline.has_weather),
    }
