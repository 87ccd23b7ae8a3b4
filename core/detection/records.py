"""A detector that needs no training: totals far outside the preceding year's range.

It complements the classifier, which may miss a fault that resembles none of its training faults.
"""

from collections.abc import Iterator

import numpy as np

from ..features.rolling import compute_rolling_mean
from .detector import Alarm
from .residuals import Residuals
from .statistics import GUARD_DAYS

RECORD_RATIOS = {1: (1.2, None), 6: (1.17, 0.65), 24: (1.13, 0.73)}
"""By window in hours, the multiples of the year's maximum and minimum that raise an alarm."""
HISTORY_DAYS, MIN_HISTORY_DAYS = 360, 270


def detect_records(residuals: Residuals, threshold: float) -> Iterator[Alarm]:
    slots, first = residuals.slots_per_day, residuals.first_alarm_cell
    for hours, (high_ratio, low_ratio) in RECORD_RATIOS.items():
        length = residuals.count_cells(hours)
        means = _compute_complete_means(residuals.observed, length)
        for sign, ratio in ((1, high_ratio), (-1, low_ratio)):
            if ratio is None:
                continue
            records = sign * np.repeat(_find_past_maxima(sign * means, slots)[first // slots :], slots)
            # A record near zero is no evidence: a meter that is sometimes off may be off again.
            is_record = (sign * means[first:] > sign * ratio * records) & (records > 0.1 * residuals.mean_load[first:])
            if not is_record.any():
                continue
            errors = compute_rolling_mean(residuals.values, length)[first:]
            for index in (first + np.flatnonzero(is_record & (sign * errors > 0))).tolist():
                score = 1 + 2 * abs(float(means[index] / records[index - first]) - ratio)
                if score >= threshold:
                    yield Alarm(index, slice(index + 1 - length, index + 1), min(score, 4), sign)


def _compute_complete_means(values: np.ndarray, length: int) -> np.ndarray:
    """Return the trailing mean of `length` values, or NaN where one of them is."""
    if length == 1:
        return values
    sums = np.convolve(values, np.ones(length))[: len(values)]
    return np.asarray(sums / np.minimum(np.arange(1, len(values) + 1), length))


def _find_past_maxima(values: np.ndarray, slots: int) -> np.ndarray:
    """Return for each day the maximum of the `HISTORY_DAYS` before the guard, or NaN if too few have a value."""
    daily = np.fmax.reduceat(values, np.arange(0, len(values), slots))
    daily = np.concatenate([np.full(HISTORY_DAYS + GUARD_DAYS, np.nan), daily])
    counts, maxima, width = np.cumsum(~np.isnan(daily)), daily, 1
    while step := min(width, HISTORY_DAYS - width):  # doubles the window
        maxima, width = np.fmax(maxima[step:], maxima[:-step]), width + step
    has_history = counts[HISTORY_DAYS:] - counts[:-HISTORY_DAYS] >= MIN_HISTORY_DAYS
    return np.where(has_history, maxima[1:], np.nan)[:-GUARD_DAYS]
