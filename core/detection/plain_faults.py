"""Detectors of plain faults that the classifier is slow to raise.

Its normal readings include unlisted holidays, summer shutdowns and real faults that nobody labelled.
"""

from collections.abc import Iterator
from dataclasses import replace
from datetime import date, timedelta
from functools import lru_cache

import numpy as np

from ..arrays import find_runs
from ..domain.calendar import Calendar
from ..domain.meter import HEATING_COMMODITIES
from ..features.rolling import compute_mean, compute_rolling_mean
from .detector import Alarm
from .residuals import Residuals

MAX_HEATING_DEMAND_C = 10
"""At or below this mean temperature, a building without heating soon gets cold."""
MIN_OUTAGE_HOURS = 4
SCORE, LOW_SCORE = 1.4, 1.1
"""A sensitivity whose threshold is above a score disables that alarm."""


def detect_heating_failures(residuals: Residuals, threshold: float) -> Iterator[Alarm]:
    """Yield hours without heating on a cold open day, at a time when it ran on each of the last ten open days."""
    if residuals.meter.commodity not in HEATING_COMMODITIES or threshold > SCORE:
        return
    is_off = (residuals.observed < 0.1 * residuals.expected) & (residuals.expected > 0.7 * residuals.mean_load)
    is_cold = compute_rolling_mean(residuals.temperature_c, residuals.slots_per_day) <= MAX_HEATING_DEMAND_C
    for alarm in _list_run_alarms(
        residuals, is_off & is_cold & residuals.is_open_day & ~(residuals.lower_tolerance > 0)
    ):
        cells, day = np.arange(alarm.window.start, alarm.window.stop), alarm.index // residuals.slots_per_day
        past = residuals.observed[cells - (day - residuals.list_like_days(day, 10))[:, None] * residuals.slots_per_day]
        if not (past.mean(1) < 0.4 * residuals.expected[cells].mean()).any():
            yield alarm


def detect_closures(residuals: Residuals, threshold: float) -> Iterator[Alarm]:
    """Yield hours that are nearer to a closed day's use than to normal, on an open day.

    Unless a school calendar lists the day as open, it may be an unlisted holiday. Then it must be the third such day in
    a row, and not near last year's break.
    """
    if threshold > SCORE:
        return
    slots, open_days = residuals.slots_per_day, residuals.open_days
    whole = residuals.whole
    training = whole.to_matrix(whole.observed)[: whole.evaluation_start // slots]
    is_open = whole.open_days[: len(training)]
    open_load, closed_load = (compute_mean(training[is_open == each], 0) for each in (True, False))
    drop = np.tile(open_load - closed_load, len(open_days))
    is_low = (drop > 0.3 * residuals.mean_load) & residuals.is_open_day
    if residuals.calendar.covered:
        is_listed = np.repeat(find_listed_open_days(whole)[-len(open_days) :], slots)
        is_far_below = -residuals.values > np.maximum(0.5 * drop, 2.5 * residuals.scale)
        yield from _list_run_alarms(residuals, is_low & is_listed & is_far_below)
    if residuals.meter.commodity in HEATING_COMMODITIES or threshold > LOW_SCORE:  # heating stops in mild weather
        return
    is_low &= (residuals.base_expected - residuals.observed > 0.65 * drop) & ~(residuals.lower_tolerance > 0)
    alarms = {alarm.index // slots: alarm for alarm in reversed(_list_run_alarms(residuals, is_low))}
    for day, alarm in alarms.items():
        earlier = residuals.list_like_days(day, 7).tolist()
        if [each in alarms for each in earlier] == [False] * 5 + [True] * 2:
            yield replace(alarm, score=LOW_SCORE, like_day_count=3)


def find_listed_open_days(residuals: Residuals) -> np.ndarray:
    """Return a mask of the days that a school calendar lists as open."""
    return _find_listed_open_days(residuals.calendar, residuals.grid.first_date, len(residuals.open_days))


@lru_cache(maxsize=16)  # most of a site's meters share one calendar and span
def _find_listed_open_days(calendar: Calendar, first: date, day_count: int) -> np.ndarray:
    days = calendar.get_days(first, first + timedelta(day_count - 1))
    return np.asarray(days["known"] & (days["day_type"] == "open"))


def detect_sustained_excess(residuals: Residuals, threshold: float) -> Iterator[Alarm]:
    """Yield half a day in which every cell is far above normal, both for the meter's load and for its noise."""
    limit = np.maximum(0.25 * np.maximum(residuals.mean_load, residuals.training_load), 2.5 * residuals.scale)
    if residuals.slots_per_day > 1 and threshold <= LOW_SCORE:
        yield from _list_run_alarms(residuals, residuals.surplus > limit, hours=12, score=LOW_SCORE, sign=+1)


def _list_run_alarms(
    residuals: Residuals, mask: np.ndarray, hours: int = MIN_OUTAGE_HOURS, score: float = SCORE, sign: int = -1
) -> list[Alarm]:
    """Return an alarm wherever a run of `mask` reaches `hours`."""
    length = residuals.count_cells(hours)
    runs = find_runs(mask)
    indices = (runs[runs[:, 1] - runs[:, 0] >= length, 0] + length - 1).tolist()
    return [Alarm(index, slice(index + 1 - length, index + 1), score, sign) for index in indices]
