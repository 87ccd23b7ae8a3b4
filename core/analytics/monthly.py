"""Usage by calendar month."""

import pandas as pd

from ..baseline.periods import get_usage_periods
from ..baseline.reference import compute_weather_effects
from ..domain.site import Site
from .usage import FIFTY_TWO_WEEKS


def select_evaluated_days(daily_totals: pd.DataFrame, month: pd.Period) -> pd.DataFrame:
    return daily_totals[daily_totals["is_evaluated"] & daily_totals["date"].between(month.start_time, month.end_time)]


def compare_monthly_usage(daily_totals: pd.DataFrame, month: pd.Period) -> pd.DataFrame:
    """Return each meter's `observed`, `coverage`, and relative change `vs_predicted` in `month`."""
    days = select_evaluated_days(daily_totals, month)
    day_count = days["date"].nunique()
    sums = days.groupby("meter", observed=True)[["observed", "predicted", "coverage"]].sum()
    return sums.assign(
        coverage=sums["coverage"] / day_count,
        vs_predicted=sums["observed"] / sums["predicted"].where(sums["predicted"] > 0) - 1,
    )


def compare_with_last_year(site: Site, meter: str, dates: pd.DatetimeIndex) -> tuple[float, bool]:
    """Return the relative change in use on `dates` from 52 weeks earlier, and whether it is adjusted for weather.

    It pairs whole days, and is NaN unless at least half of `dates` have a pair.
    """
    daily = get_usage_periods(site, meter).set_index("start")["quantity"].dropna()
    paired = dates[dates.isin(daily.index) & (dates - FIFTY_TWO_WEEKS).isin(daily.index)]
    effects = compute_weather_effects(site, meter, paired - FIFTY_TWO_WEEKS, paired)
    expected = daily[paired - FIFTY_TWO_WEEKS].sum() + (0 if effects is None else effects.sum())
    is_known = 2 * len(paired) >= len(dates) and expected > 0
    return daily[paired].sum() / expected - 1 if is_known else float("nan"), effects is not None
