"""Actual and expected daily occupancy, inferred for the workdays that no calendar covers."""

from datetime import timedelta
from functools import lru_cache
from typing import NamedTuple

import numpy as np
import pandas as pd

from ..domain.calendar import Calendar
from ..domain.settings import Settings
from .grid import Grid
from .history import History, get_calendar_days
from .rolling import compute_mean, compute_quantile, safe_divide

FULL_OCCUPANCY_ACTIVITY = 0.7


class Occupancy(NamedTuple):
    """One value per day, from 0 (closed) to 1 (open). The fields are equal where the day type is known."""

    actual: np.ndarray
    expected: np.ndarray
    """The forecast from readings before the gap."""
    upper: np.ndarray
    lower: np.ndarray
    """The plausible range. Only a break in the previous year makes a closure plausible."""


def estimate_occupancy(history: History, settings: Settings) -> Occupancy:
    """Forecast the previous year's occupancy, unless the current week or a long closure contradicts it."""
    day_count, training_day_count = history.day_count, history.training_day_count
    if "closed_day" not in settings.features:
        return Occupancy(*np.ones((4, day_count)))
    is_workday = history.day_type != "closed"
    is_unknown = is_workday & ~history.is_day_type_known
    is_evaluated = np.arange(day_count) >= history.first_evaluation_day
    heating = compute_mean(history.get_heating_degrees(), 1)
    activity = compute_activity(history.load, is_workday, heating, np.arange(day_count) < training_day_count)
    actual = np.where(is_unknown & (activity <= FULL_OCCUPANCY_ACTIVITY), np.clip(activity, 0, 1), is_workday)

    matches = get_previous_year_matches(history.calendar, history.grid)
    last_year = np.where((matches >= 0) & is_workday[np.maximum(matches, 0)], actual[np.maximum(matches, 0)], 1)
    expected = np.where(is_unknown, last_year, is_workday)
    expected[:training_day_count] = actual[:training_day_count]

    workdays = np.flatnonzero(is_workday)
    visible_counts = np.searchsorted(workdays, history.visible_day_counts)
    low_day_counts = np.convolve(np.minimum(actual, last_year)[workdays] < 1, np.ones(3))
    was_recently_low = low_day_counts[np.maximum(visible_counts - 1, 0)] > 0
    days = np.flatnonzero(is_unknown & is_evaluated & (was_recently_low | (last_year < 1)))
    positions = visible_counts[days, None] + np.arange(-6, 0)
    recent, is_present = workdays[np.maximum(positions, 0)], positions >= 0
    is_this_week = is_present & (recent >= (days - history.weekday[days])[:, None])
    follows_week = is_this_week.sum(1) > (last_year[days] >= 1)
    is_closure = (is_present & (actual[recent] < 1)).all(1) & (last_year[recent[:, -3:]] == 1).all(1)
    this_week = np.column_stack([last_year[days], np.where(is_this_week, actual[recent], np.nan)])
    expected[days[is_closure]] = compute_quantile(actual[recent[is_closure, -3:]], 0.5)
    expected[days[follows_week]] = compute_quantile(this_week[follows_week], 0.5)

    # A break of several days may start a week earlier or later than in the previous year.
    is_break = np.convolve(is_workday & (actual < 1), np.ones(5))[:day_count] >= 3
    is_near_break = np.convolve(is_break, np.ones(15))[np.maximum(matches + 9, 0)] * (matches >= 0) > 0
    may_close = is_unknown & (is_near_break | (last_year < 1))
    lower = np.where(may_close, 0, np.where(is_evaluated, is_workday, expected))
    return Occupancy(actual, expected, np.maximum(expected, is_workday), lower)


def compute_activity(
    load: np.ndarray, is_workday: np.ndarray, heating: np.ndarray, is_training: np.ndarray
) -> np.ndarray:
    """Return each day's rise from night to daytime, scaled to 1 on a typical workday and 0 on a day off.

    `load` is days by slots. Both reference levels are regressions on the daily covariate `heating`, fitted to the
    `is_training` days. The result is all NaN if workdays and days off cannot be separated.
    """
    hours = np.arange(load.shape[1]) * 24 / load.shape[1]
    is_daytime, is_night = (hours >= 8) & (hours < 15), (hours < 4) | (hours >= 22)
    if is_daytime.any():
        rise = compute_mean(load[:, is_daytime], 1) - compute_mean(load[:, is_night], 1)
    else:
        rise = compute_mean(load, 1)
    workdays, days_off = (is_training & ~np.isnan(rise) & mask for mask in (is_workday, ~is_workday))
    if min(workdays.sum(), days_off.sum()) < 6:
        return np.full(len(load), np.nan)
    design = np.column_stack([np.ones(len(load)), heating])

    def regress_rise(day_mask: np.ndarray) -> np.ndarray:
        return np.asarray(design @ np.linalg.lstsq(design[day_mask], rise[day_mask])[0])

    day_off_rise = regress_rise(days_off)
    excess = rise - day_off_rise
    active_days = workdays & (excess >= np.quantile(excess[workdays], 0.3))
    for _ in range(3):
        contrast = regress_rise(active_days) - day_off_rise
        median_contrast = float(np.median(contrast[active_days]))
        activity = safe_divide(excess, np.maximum(contrast, 0.4 * median_contrast))
        active_days = workdays & (activity > 0.65)
        if median_contrast <= 0 or active_days.sum() < 6 or np.median(np.abs(activity[days_off])) > 0.15:
            return np.full(len(load), np.nan)
    return activity


@lru_cache(maxsize=16)  # most of a site's meters share one calendar and span
def get_previous_year_matches(calendar: Calendar, grid: Grid) -> np.ndarray:
    """Return `match_previous_year` for the days of `grid`."""
    # A holiday up to six weeks ahead changes the match of the days before it, and of its previous year's dates.
    last = grid.first_date + timedelta(len(grid.dates) - 1, weeks=6)
    return match_previous_year(get_calendar_days(calendar, grid.first_date, last))[: len(grid.dates)]


def match_previous_year(days: pd.DataFrame) -> np.ndarray:
    """Return the index of the equivalent day a year before each row of `Calendar.get_days`, or a negative index.

    The lag is 364 days. Within four days of a holiday the offset from that holiday is kept: breaks move with Easter.
    """
    indices = np.arange(len(days))
    matches = indices - 364
    is_closed, reasons = days["day_type"].to_numpy() == "closed", days["reason"].to_numpy()
    starts = np.flatnonzero(is_closed & (reasons != "Weekend") & (reasons != np.roll(reasons, 1)))
    holiday_pairs = [
        (current, previous)
        for current in starts
        for previous in starts[np.abs(current - starts - 364) < 36]
        if reasons[current] == reasons[previous]
    ]
    for current, previous in holiday_pairs:
        if abs(current - previous - 364) > 4:  # the holiday has moved, so its old dates match ordinary days
            matches[np.abs(indices - 364 - previous) <= 4] -= 14
    for offset in (-4, 4, -3, 3, -2, 2, -1, 1):
        for current, previous in holiday_pairs:
            if current + offset < len(days) and previous + offset >= 0 and not is_closed[previous + offset]:
                matches[current + offset] = previous + offset
    return matches
