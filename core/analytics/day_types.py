"""Infer closed days and half days from daily load profiles."""

from collections.abc import Iterable
from dataclasses import replace
from datetime import date

import numpy as np
import pandas as pd

from ..domain.calendar import CLOSED_DAY_REASON, HALF_DAY_REASON, Calendar, DayRange, DayType, group_into_ranges
from ..domain.meter import Meter
from ..domain.plausibility import get_plausible_readings
from ..domain.site import Site
from ..errors import MeterwatchError
from ..features.grid import Grid
from ..features.occupancy import FULL_OCCUPANCY_ACTIVITY, compute_activity
from ..features.rolling import compute_mean, safe_divide

CLOSED_ACTIVITY_THRESHOLD = 0.5
MIN_BREAK_DAY_COUNT = 3
MAX_BREAK_ACTIVITY = 0.85
"""A day above this is open even inside a break."""
LEVEL_WINDOW_WORKDAYS = 130
"""Half a year, which is longer than any school break."""
MAX_HALF_DAY_AFTERNOON_RATIO = 0.75
MIN_HALF_DAY_Z_SCORE = 3
ROLLING_WINDOW_DAYS = 57


def get_date_span(meters: Iterable[Meter], timezone: str) -> tuple[date, date]:
    """Return the local dates of the first and the last reading of `meters`."""
    dates = [timestamp.tz_convert(timezone).date() for meter in meters for timestamp in meter.readings.index[[0, -1]]]
    return min(dates), max(dates)


def infer_day_ranges(meters: Iterable[Meter], timezone: str, calendar: Calendar) -> tuple[DayRange, ...]:
    """Return the ordinary weekdays of `calendar` that the median of `meters` shows as closed or as half days."""
    meters = list(meters)
    days = calendar.get_days(*get_date_span(meters, timezone))
    frames = [frame for meter in meters if (frame := _compute_daily_features(meter, timezone, days)) is not None]
    if not frames:
        raise MeterwatchError(
            "Closed days cannot be inferred from these readings: that requires at least three weeks in which working "
            "days differ from weekends. Give a calendar instead."
        )
    median = pd.concat(frames).groupby(level=0).median().reindex(days.index)
    is_ordinary = (days["day_type"] == "open") & (days["reason"] == "Weekday")
    is_workday = pd.DatetimeIndex(days.index).day_of_week.isin(calendar.opening_hours.weekdays)
    is_closed = _detect_closures(median["activity"][is_workday].dropna()).reindex(days.index, fill_value=False)
    is_half = _detect_early_closing(median["afternoon"].where(is_ordinary & ~is_closed))
    is_half &= median["morning"] > CLOSED_ACTIVITY_THRESHOLD

    inferred: dict[date, tuple[DayType, str]] = {}
    for day in days.index[is_ordinary & (is_closed | is_half)]:
        inferred[day.date()] = ("half", HALF_DAY_REASON) if is_half[day] else ("closed", CLOSED_DAY_REASON)
    return group_into_ranges(inferred)


def infer_site_day_ranges(site: Site, meter: str) -> tuple[tuple[DayRange, ...], int]:
    """Return the inferred ranges for the calendar of `meter`, and the count of meters that use that calendar."""
    own_calendars = site.meter_calendars
    calendar_name = site.get_building(meter).calendar_name
    shared = (name for name in site.meters if site.get_building(name).calendar_name == calendar_name)
    names = [meter] if meter in own_calendars else [name for name in shared if name not in own_calendars]
    return infer_day_ranges((site.meters[name] for name in names), site.timezone, site.get_calendar(meter)), len(names)


def add_inferred_ranges(calendar: Calendar, ranges: Iterable[DayRange]) -> Calendar:
    return replace(calendar, ranges=(*calendar.ranges, *ranges))


def _compute_daily_features(meter: Meter, timezone: str, days: pd.DataFrame) -> pd.DataFrame | None:
    """Return by date the `activity`, the `morning` rise relative to its median, and `afternoon` relative to morning."""
    grid = Grid.from_index(pd.DatetimeIndex(meter.readings.index), meter.interval, timezone)
    load, hours = grid.to_matrix(get_plausible_readings(meter).to_numpy()), grid.hours
    is_open = (days["day_type"].reindex(grid.dates) == "open").to_numpy()
    is_constant = np.ptp(load, axis=1) == 0
    if is_constant[~is_open].sum() < (~is_open).sum() / 5:
        load[is_constant] = np.nan  # if closed days are not constant, a constant day is a stuck meter
    season = np.cos(2 * np.pi * (grid.dates.day_of_year.to_numpy() - 20) / 365.25) * (len(grid.dates) > 180)
    activity = compute_activity(load, is_open, season, np.ones(len(load), bool))
    if np.isnan(activity).all():
        return None

    night_load = compute_mean(load[:, (hours < 4) | (hours >= 22)], 1)
    morning_rise = compute_mean(load[:, (hours >= 8) & (hours < 11)], 1) - night_load
    afternoon_rise = compute_mean(load[:, (hours >= 12) & (hours < 15)], 1) - night_load
    active_rises = morning_rise[is_open & (activity > CLOSED_ACTIVITY_THRESHOLD) & ~np.isnan(morning_rise)]
    morning = safe_divide(morning_rise, np.median(active_rises) if len(active_rises) else 0)
    afternoon = safe_divide(afternoon_rise, morning_rise)
    return pd.DataFrame({"activity": activity, "morning": morning, "afternoon": afternoon}, grid.dates)


def _detect_closures(activity: pd.Series) -> pd.Series:
    """Return a mask of the closed days in `activity`, which has one value per workday, by hysteresis thresholding.

    Cleaning, holiday clubs and returning staff raise the load during a break. So a run of days whose activity, or its
    weekly median, is below full occupancy is a break if at least `MIN_BREAK_DAY_COUNT` of them resemble a day off.
    """
    # A reduction that lasts for the whole window is a change in the building, and becomes the reference level.
    past, future = (activity.iloc[::step].rolling(LEVEL_WINDOW_WORKDAYS).quantile(0.75).bfill() for step in (1, -1))
    activity = activity / pd.concat([past, future], axis=1, sort=True).min(axis=1).fillna(1).clip(0.4, 1)
    weekly_median = activity.rolling(5, center=True, min_periods=1).median()
    is_reduced = (activity < FULL_OCCUPANCY_ACTIVITY) | (weekly_median < FULL_OCCUPANCY_ACTIVITY)
    is_closed = activity < CLOSED_ACTIVITY_THRESHOLD
    is_break = is_reduced & (is_closed.groupby((~is_reduced).cumsum()).transform("sum") >= MIN_BREAK_DAY_COUNT)
    return is_closed | (is_break & (activity < MAX_BREAK_ACTIVITY))


def _detect_early_closing(afternoon: pd.Series) -> pd.Series:
    """Return a mask of the days whose `afternoon` is low both as a ratio and as a robust z-score."""
    # Normalize by season and weekday, since summer afternoons are high and Fridays may always be short.
    ratio = afternoon / afternoon.rolling(ROLLING_WINDOW_DAYS, center=True, min_periods=5).median()
    ratio /= ratio.groupby(pd.DatetimeIndex(ratio.index).day_of_week).transform("median")
    scale = 1.4826 * (ratio - 1).abs().median()
    return ratio < min(MAX_HALF_DAY_AFTERNOON_RATIO, 1 - MIN_HALF_DAY_Z_SCORE * scale)
