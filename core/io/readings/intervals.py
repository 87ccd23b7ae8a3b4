"""Inference of interval durations from the steps between timestamps."""

import numpy as np

from ..channel import DAY_S, HOUR_S

MIN_INTERVAL_S = 300
_STANDARD_MINUTES = (1, 2, 3, 5, 6, 10, 12, 15, 20, 30, 60, 120, 180, 240, 360, 480, 720, 1440)
_STANDARD_INTERVALS_S = np.array([1, 2, 5, 10, 15, 20, 30, *(60 * minutes for minutes in _STANDARD_MINUTES)])
_MIN_ROWS_FOR_LONGER_INTERVAL = 12
_MAX_SAMPLE_STEPS = 20_000


def infer_step(times_s: np.ndarray) -> int | None:
    """Return the modal step of `times_s` or, if none dominates, the standard interval nearest to the median."""
    steps_s = _compute_positive_steps(times_s)[:_MAX_SAMPLE_STEPS]
    if not len(steps_s):
        return None
    median_s = int(np.quantile(steps_s, 0.5, method="lower"))
    if median_s > 1.5 * DAY_S and not (np.abs(steps_s - DAY_S) <= HOUR_S).mean() > 0.3:
        return median_s
    nearest_s = _round_to_standard(steps_s)
    values, counts = np.unique(nearest_s[np.abs(steps_s - nearest_s) <= _get_tolerance(nearest_s)], return_counts=True)
    if len(counts) and counts.max() >= 0.3 * len(steps_s):
        return int(values[counts.argmax()])
    return int(_round_to_standard(np.array([median_s]))[0])


def _compute_positive_steps(times_s: np.ndarray) -> np.ndarray:
    steps_s = np.diff(times_s)
    if len(steps_s) and steps_s[0] > 0 and (steps_s == steps_s[0]).all():
        return steps_s[:1]
    steps_s = np.diff(np.sort(times_s, kind="stable"))
    return np.asarray(steps_s[steps_s > 0])


def _round_to_standard(steps_s: np.ndarray) -> np.ndarray:
    geometric_means = np.sqrt(_STANDARD_INTERVALS_S[1:] * _STANDARD_INTERVALS_S[:-1])
    return np.asarray(_STANDARD_INTERVALS_S[np.searchsorted(geometric_means, steps_s)])


def _get_tolerance(interval_s: np.ndarray | int) -> np.ndarray:
    return np.asarray(np.minimum(interval_s // 5, 300))


def find_finer_rows(wall_s: np.ndarray, step_s: int) -> np.ndarray:
    """Return a mask of the rows in a run of three or more equal steps of a standard interval below `step_s`."""
    steps_s = np.diff(wall_s)
    is_finer = np.zeros(len(wall_s), bool)
    first_rows = np.flatnonzero((steps_s[2:] < step_s) & (steps_s[2:] == steps_s[1:-1]) & (steps_s[2:] == steps_s[:-2]))
    is_finer[np.add.outer(first_rows[np.isin(steps_s[first_rows], _STANDARD_INTERVALS_S)], np.arange(4))] = True
    return is_finer


def snap_to_grid(wall_s: np.ndarray, step_s: int) -> np.ndarray | None:
    """Return `wall_s` without jitter, or None if it fits no regular grid. Off-grid rows round to the minute."""
    period_s = min(step_s, HOUR_S)
    if not (wall_s % period_s).any():
        return wall_s
    # Where the interval becomes shorter than `step_s`, exact rows are kept, and rows with jitter need a finer grid.
    is_exact = find_finer_rows(wall_s, step_s)
    finer_grids = [(grid_s, 0) for grid_s in (1800, 900, 600, 300) if grid_s < period_s and period_s % grid_s == 0]
    for grid_s, phase_s in [(period_s, 0), (period_s, int(np.median(wall_s % period_s)) // 60 * 60), *finer_grids]:
        jitter_s = np.where(is_exact, 0, (wall_s - phase_s + grid_s // 2) % grid_s - grid_s // 2)
        is_close = np.abs(jitter_s) <= _get_tolerance(grid_s)
        if (~is_close).sum() <= 0.15 * (~is_exact).sum():
            return np.asarray(wall_s - np.where(is_close, jitter_s, (wall_s + 30) % 60 - 30))
    return None


def infer_durations(times_s: np.ndarray, step_s: int, is_end_aligned: bool) -> np.ndarray:
    """Return each row's duration. A step other than `step_s` is a gap, unless it persists as a change of interval."""
    default_s = np.full(len(times_s), step_s)
    deviant_rows = np.flatnonzero(np.diff(times_s) != step_s)
    if len(deviant_rows) < 3 or not (deviant_rows[2:] - deviant_rows[:-2] == 2).any():
        return default_s
    uniques, inverse = np.unique(times_s, return_inverse=True)
    steps_s = np.diff(uniques)
    run_starts = np.flatnonzero(np.diff(steps_s, prepend=0))
    run_steps_s, run_lengths = steps_s[run_starts], np.diff(run_starts, append=len(steps_s))
    min_lengths = np.where(run_steps_s < step_s, 3, min(_MIN_ROWS_FOR_LONGER_INTERVAL, max(3, len(steps_s) // 4)))
    is_persistent = np.repeat((run_lengths >= min_lengths) & np.isin(run_steps_s, _STANDARD_INTERVALS_S), run_lengths)
    if (steps_s[is_persistent] == step_s).all():
        return default_s
    direction = -1 if is_end_aligned else 1  # the row beside a gap has the interval of the run that it belongs to
    filled_s = _fill_forward(steps_s[::direction], is_persistent[::direction])[::direction]
    length_s = np.where(np.isin(steps_s, steps_s[is_persistent]), np.minimum(steps_s, filled_s), filled_s)
    return np.asarray(np.pad(length_s, (1, 0) if is_end_aligned else (0, 1), "edge")[inverse])


def correct_stated_durations(length_s: np.ndarray, wall_s: np.ndarray) -> np.ndarray:
    """Replace implausible values of `length_s`. Those that span a clock change are often wrong by an hour."""
    is_repeat = np.diff(length_s) == 0
    if is_repeat.all():
        return length_s
    is_valid = np.append(is_repeat, False) | np.append(False, is_repeat) | (np.diff(wall_s, append=0) == length_s)
    is_valid &= ~np.isin(length_s, [DAY_S - HOUR_S, DAY_S + HOUR_S]) & (length_s > 0)
    is_valid &= np.abs(length_s - np.median(length_s)) != HOUR_S
    return _fill_forward(length_s, is_valid) if is_valid.any() else length_s


def _fill_forward(values: np.ndarray, is_valid: np.ndarray) -> np.ndarray:
    """Replace each invalid value with the previous valid one, and leading ones with the first valid one."""
    return np.asarray(values[np.maximum.accumulate(np.where(is_valid, np.arange(len(values)), is_valid.argmax()))])


def select_meter_interval(length_s: np.ndarray) -> int:
    """Return the longest of `length_s` that covers a tenth of the time, so that few readings are upsampled."""
    if not np.ptp(length_s):
        return round_up_interval(int(length_s[0]))
    values, counts = np.unique(length_s, return_counts=True)
    totals_s = values * counts
    return round_up_interval(int(values[totals_s >= min(totals_s.sum() / 10, totals_s.max())].max()))


def round_up_interval(length_s: int) -> int:
    """Round `length_s` up to an interval from 5 minutes to a day that divides a day."""
    if length_s >= MIN_INTERVAL_S and DAY_S % length_s == 0:
        return length_s
    return int(_STANDARD_INTERVALS_S[np.searchsorted(_STANDARD_INTERVALS_S, np.clip(length_s, MIN_INTERVAL_S, DAY_S))])
