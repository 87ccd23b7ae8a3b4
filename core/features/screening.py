"""Outlier screening, which keeps past faults out of the training data."""

from itertools import pairwise

import numpy as np

from ..arrays import find_runs
from .history import History
from .rolling import compute_mean, compute_quantile, fill_nan, get_past_days

# In robust standard deviations. They are constants so that predictions do not depend on the sensitivity.
FAULT_THRESHOLD = 6.0
STEP_THRESHOLD = 2.5
BLOCKS_PER_DAY = 4
MAX_FAULT_FRACTION = 0.2
"""Outliers that are more frequent than this are the building's normal operation."""


def screen_faults(
    history: History, occupancy: np.ndarray, day_count: int, residuals: np.ndarray | None = None
) -> np.ndarray:
    """Return a mask of the frozen, outlying and confirmed faulty cells of the first `day_count` days.

    `residuals` of the base model reveal faults that last long enough to bias the robust regression.
    """
    load = history.load[:day_count]
    slot_blocks, means = _compute_block_means(load)
    angle = history.grid.day_of_year[:day_count] / 365.25 * 2 * np.pi
    heating = compute_mean(history.get_heating_degrees("8 h")[:day_count], 1) / 10
    terms = np.column_stack([np.ones(day_count), heating, heating**2, heating == 0, np.cos(angle), np.sin(angle)])
    day_types = history.day_type[:day_count, None] == np.array(["half", "staff"])
    design = np.hstack([terms, terms * occupancy[:day_count, None], np.eye(7)[history.weekday[:day_count]], day_types])

    weights, penalty = 1.0 * ~np.isnan(means), 0.01 * np.eye(design.shape[1])
    columns, target = np.ascontiguousarray(design.T), fill_nan(means)[..., None].astype(float)
    for _ in range(4):  # iteratively reweighted least squares
        weighted = columns * weights[:, None]
        coefficients = np.linalg.solve(weighted @ design + penalty, weighted @ target)
        errors = np.abs(means - coefficients[..., 0] @ columns)
        scores = errors / (1.5 * compute_quantile(errors, 0.6)[:, None] + 0.03 * history.mean_load)
        weights = fill_nan(1 / (1 + (scores / 2) ** 4))
    is_faulty = (scores > FAULT_THRESHOLD).T[:, slot_blocks] | _find_frozen_runs(load)
    if is_faulty.mean() > MAX_FAULT_FRACTION:
        is_faulty[:] = False
    if residuals is not None:
        is_faulty |= _find_persistent_steps(history, residuals[:day_count], occupancy[:day_count] > 0.5)
    for day in history.new_normal_days:
        is_faulty[max(day, 0) :] = False
    return np.asarray((is_faulty | history.is_confirmed_fault[:day_count]) & ~np.isnan(load))


def _compute_block_means(matrix: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return each slot's block index, and the means of `matrix` as blocks by days."""
    slot_count = matrix.shape[1]
    blocks = np.arange(slot_count) * min(BLOCKS_PER_DAY, slot_count) // slot_count
    by_slot, bounds = np.ascontiguousarray(matrix.T), np.searchsorted(blocks, np.arange(blocks[-1] + 2))
    return blocks, np.stack([compute_mean(by_slot[start:end], 0) for start, end in pairwise(bounds)])


def _find_persistent_steps(history: History, residuals: np.ndarray, is_open: np.ndarray) -> np.ndarray:
    """Return a mask of the evaluated cells from an upward step in a block's open-day residuals until it reverts."""
    slot_blocks, means = _compute_block_means(residuals)
    days = np.flatnonzero(is_open & ~np.isnan(means).any(0))
    is_raised = np.zeros(means.shape, bool)
    if len(days) <= 20:
        return np.zeros(residuals.shape, bool)
    means = means[:, days]
    baselines = compute_quantile(get_past_days(means.T, np.arange(len(days)), 8).transpose(2, 0, 1), 0.5)
    scales = 1.5 * compute_quantile(np.abs(means - baselines), 0.5) + 0.02 * history.mean_load
    for block, (series, baseline, scale) in enumerate(zip(means, baselines, scales, strict=True)):
        steps = np.minimum.reduce([series[:-2], series[1:-1], series[2:]]) - baseline[:-2]
        for start in np.flatnonzero((steps > STEP_THRESHOLD * scale) & (days[:-2] >= history.first_evaluation_day)):
            if not is_raised[block, days[start]]:
                is_reverted = series[start:] < baseline[start] + steps[start] / 2
                ends = start + np.flatnonzero(is_reverted[:-1] & is_reverted[1:])
                is_raised[block, days[start] : days[ends[0]] if len(ends) else days[start] + 365] = True
    return np.asarray(is_raised.T[:, slot_blocks])


def _find_frozen_runs(load: np.ndarray) -> np.ndarray:
    """Return a mask of runs of one non-zero value that exceed four days, which a long weekend does not."""
    values = load.ravel()
    is_frozen = np.zeros(len(values), bool)
    runs = find_runs((values[1:] == values[:-1]) & (values[1:] != 0))
    for start, end in runs[runs[:, 1] - runs[:, 0] > 4 * load.shape[1]]:
        is_frozen[start : end + 1] = True
    return is_frozen.reshape(load.shape)
