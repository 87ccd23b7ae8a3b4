"""The distribution of a meter's usage over the day and the week, and its monthly peaks."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np
import pandas as pd

from ..domain.calendar import WeeklyHours
from ..domain.incident import Incident
from .usage import FULL_COVERAGE, HOURS_PER_YEAR, Usage

IN_HOURS_PERIODS = ("Opening hours", "Community use")


def compute_load_profiles(usage: Usage) -> pd.DataFrame:
    """Return the last year's median rate by clock time (rows) and day type (columns)."""
    return usage.last_year.pivot_table("rate", "hour", "day_type", aggfunc="median")


def compute_hourly_rates(usage: Usage) -> pd.DataFrame:
    """Return the last year's mean rate by hour (rows) and date (columns), with NaN in gaps."""
    rows = usage.last_year
    table = rows.assign(hour=rows["hour"].astype(int)).pivot_table("rate", "hour", "date")
    return table.reindex(columns=pd.date_range(rows["date"].min(), rows["date"].max()))


def compute_usage_by_period(usage: Usage) -> pd.DataFrame:
    """Return `fraction`, `yearly_quantity`, `yearly_cost` and `out_of_hours` for each period of the week that occurs.

    The last year's readings are scaled to a full year. Half days and staff days have the usual opening hours. Without
    intraday resolution, the whole of an open day counts as opening hours.
    """
    rows, calendar = usage.last_year, usage.site.get_calendar(usage.meter.name)
    is_closed = (rows["day_type"] == "closed").to_numpy()
    is_weekend = ~rows["date"].dt.day_of_week.isin(calendar.opening_hours.weekdays).to_numpy()
    opening, community = (~is_closed).astype(float), np.zeros(len(rows))
    if usage.has_intraday_resolution:
        opening *= _compute_overlap_fraction(rows, [replace(calendar.opening_hours, weekdays=tuple(range(7)))])
        community = np.minimum(_compute_overlap_fraction(rows, calendar.community_hours), 1 - opening)
    remainder = 1 - opening - community
    weights = pd.DataFrame(
        {
            "Opening hours": opening,
            "Community use": community,
            "Evenings and nights": remainder * ~is_closed,
            "Weekends": remainder * (is_closed & is_weekend),
            "Holidays": remainder * (is_closed & ~is_weekend),
        }
    )
    annualised = rows[["quantity", "cost"]].to_numpy() * HOURS_PER_YEAR / rows["duration_hours"].sum()
    periods = pd.DataFrame(weights.to_numpy().T @ annualised, weights.columns, ["yearly_quantity", "yearly_cost"])
    periods["fraction"] = periods["yearly_quantity"] / (periods["yearly_quantity"].sum() or np.nan)
    periods["out_of_hours"] = ~periods.index.isin(IN_HOURS_PERIODS)
    return periods[weights.any()]


def sum_out_of_hours(periods: pd.DataFrame) -> pd.Series:
    """Return the totals of the out-of-hours rows of `compute_usage_by_period`, NaN if there are none."""
    return periods[periods["out_of_hours"]].sum(min_count=1)


def find_typical_week(daily_totals: pd.DataFrame, meter: str, incidents: Iterable[Incident]) -> pd.Period:
    """Return the latest week with the most complete, incident-free days; then evaluated days; then open days."""
    days = daily_totals[daily_totals["meter"] == meter]
    is_normal = days["coverage"] > FULL_COVERAGE
    for incident in incidents:
        if incident.meter == meter:
            is_normal &= ~days["date"].dt.date.between(incident.start.date(), incident.end.date())
    flags = pd.DataFrame({"normal": is_normal, "evaluated": days["is_evaluated"], "open": days["day_type"] == "open"})
    day_counts = flags.groupby(days["date"].dt.to_period("W")).sum()
    week: pd.Period = day_counts.sort_values(list(flags.columns)).index[-1]
    return week


def _compute_overlap_fraction(rows: pd.DataFrame, schedule: Iterable[WeeklyHours]) -> np.ndarray:
    """Return the fraction of each reading's interval that lies in `schedule`, whose hours may pass midnight."""
    minute_mask = np.zeros(7 * 24 * 60)
    for hours in schedule:
        minutes = np.arange(round(((hours.to_hour - hours.from_hour) % 24 or 24) * 60))
        for weekday in hours.weekdays:
            minute_mask[(round((weekday * 24 + hours.from_hour) * 60) + minutes) % len(minute_mask)] = 1
    cumulative = np.concatenate([[0], np.tile(minute_mask, 2).cumsum()])
    start = ((rows["date"].dt.day_of_week * 24 + rows["hour"]) * 60).round().to_numpy(int)
    length = (rows["duration_hours"] * 60).round().to_numpy(int)
    return np.asarray((cumulative[start + length] - cumulative[start]) / length)


def compute_monthly_peaks(usage: Usage, charge_per_kw_month: float | None = None) -> pd.DataFrame:
    """Return the `peak`, its `timestamp` and its demand `charge` for each of the last twelve calendar months.

    A peak is the highest mean rate of one reading, so hourly readings understate a quarter-hourly billed peak.
    """
    rows = usage.last_year
    by_month = rows.groupby(rows["date"].dt.to_period("M").dt.start_time.rename("month"))["rate"]
    peaks = pd.DataFrame({"peak": by_month.max(), "timestamp": by_month.idxmax()}).tail(12)
    return peaks.assign(charge=peaks["peak"].clip(lower=0) * (charge_per_kw_month or float("nan")))


def get_highest_peak(peaks: pd.DataFrame) -> tuple[float, pd.Timestamp]:
    """Return the highest rate in `peaks`, and its timestamp."""
    highest = peaks.sort_values("peak").iloc[-1]
    return highest["peak"], highest["timestamp"]
