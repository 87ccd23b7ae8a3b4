"""Which days of a meter's detection have changed inputs, and which earlier days are needed to repeat it from one."""

from collections.abc import Iterable
from datetime import date

import numpy as np
import pandas as pd

from ..domain.site import Feedback
from ..domain.time import get_local_midnight
from ..models.checksums import hash_value
from ..models.prediction import Prediction
from .checkpoint import hash_rows
from .plain_faults import find_listed_open_days
from .residuals import Residuals
from .statistics import EXTREME_LOOKBACK_DAYS, find_warm_up_start

LOOKBACK_DAYS = 366
"""Records, sizing and explanations compare an incident with up to a year of earlier readings."""
_FROZEN_LOOKBACK_DAYS = 24


def get_feedback_cells(residuals: Residuals, feedback: Feedback) -> tuple[list[int], list[tuple[int, int]]]:
    """Return the cell of each new normal, and the range of each confirmed fault. They are negative if cropped off."""
    whole, offset = residuals.whole, residuals.offset
    midnights = (get_local_midnight(day, whole.timezone) for day in feedback.new_normal_dates)
    faults = [(whole.get_cell(start) - offset, whole.get_cell(end) - offset) for start, end in feedback.faults]
    return [whole.get_cell(midnight) - offset for midnight in midnights], faults


def compute_input_checksums(
    residuals: Residuals, prediction: Prediction, sub_meters: Iterable[Prediction], feedback: Feedback, sensitivity: int
) -> np.ndarray:
    """Return a checksum of the detectors' inputs for each day of `prediction` but the last, which may be incomplete."""
    meter, calendar, checksums = residuals.meter, residuals.calendar, prediction.input_checksums[:-1].copy()
    timezone = residuals.timezone
    constants: list[object] = [
        sensitivity,
        meter.commodity,
        meter.role,
        meter.unit,
        _list_constants(prediction, timezone),
    ]
    constants += [calendar.opening_hours, calendar.community_hours, bool(calendar.covered)]
    for sub_meter in sub_meters:
        constants.append(_list_constants(sub_meter, timezone))
        days = np.arange(len(checksums)) - residuals.grid.get_day_index(_get_first_date(sub_meter, timezone))
        checksums += np.pad(sub_meter.input_checksums, 1).take(days + 1, mode="clip")

    flags = np.zeros(len(residuals), np.uint8)
    new_normal_cells, faults = get_feedback_cells(residuals, feedback)
    for start, end in faults:
        flags[start:end] |= 1
        flags[start : start + 1] |= 2
    for cell in new_normal_cells:
        flags[cell : cell + 1] |= 4
    matrix = residuals.to_matrix(flags)
    if calendar.covered:
        matrix[find_listed_open_days(residuals), 0] |= 8
    days = np.flatnonzero(matrix[: len(checksums)].any(1))
    checksums[days] += hash_rows(matrix[days])
    return np.asarray(checksums + np.uint64(hash_value(constants)))


def _list_constants(prediction: Prediction, timezone: str) -> list[object]:
    """Return what every day depends on. That includes the last training days, which the gap hides from the model."""
    day_count = (prediction.evaluation_start.tz_convert(timezone).date() - _get_first_date(prediction, timezone)).days
    training_checksums = prediction.input_checksums[:day_count][-1:].tolist()
    return [prediction.meter, day_count, training_checksums, prediction.gap.value, prediction.resolution]


def _get_first_date(prediction: Prediction, timezone: str) -> date:
    return pd.DatetimeIndex(prediction.frame.index)[0].tz_convert(timezone).date()


def crop_to_lookback(residuals: Residuals, resume_day: int) -> Residuals:
    """Return the part of `residuals` that incidents depend on if their spans start on or after `resume_day`."""
    if not resume_day:
        return residuals
    slots = residuals.slots_per_day
    # `mean_load` is exact at any cell, but the statistics also read nine days of earlier temperatures.
    first_days = [resume_day - LOOKBACK_DAYS, find_warm_up_start(residuals, resume_day - EXTREME_LOOKBACK_DAYS) - 10]
    observed = residuals.observed[: resume_day * slots + 1]
    if observed[-1]:  # a run of equal readings may be raised long after its start
        is_different = observed[::-1] != observed[-1]
        run_start = len(observed) - int(is_different.argmax()) if is_different.any() else 0
        first_days.append(run_start // slots - _FROZEN_LOOKBACK_DAYS)
    return residuals.crop(max(min(first_days), 0), resume_day)
