"""Estimate the end and the size of a lasting fault retrospectively, as a temporary step change.

Over weeks, the reference drifts by as much as the fault itself. The drift is slow, so the steps up and down are more
informative than the level between them. Generalised least squares with autocorrelated errors weighs both.
"""

import numpy as np

from ..features.rolling import fill_nan
from .tracker import IncidentTracker

MAX_UNCONFIRMED_DAYS = 56
"""A longer change may be a new normal, so its excess stops growing until a verdict confirms the fault."""
DAYS_BEFORE = 10
DAYS_AFTER = 14
BLOCK_HOURS = 6
MAX_BLOCK_COUNT = 160
DRIFT_CORRELATION_DAYS = 20
DRIFT_VARIANCE = 0.7
"""Relative to the lower quartile of the blocks' noise variances."""
END_PENALTY_PER_DAY = 0.15
"""The penalty on a candidate end for each day between it and the tracked end."""


def fit_step_change(tracker: IncidentTracker) -> tuple[np.ndarray, np.ndarray]:
    """Return the cells of the best-fitting step, and the reference shifted so that the excess is its height."""
    slots, tracked_end = tracker.residuals.slots_per_day, int(np.flatnonzero(tracker.is_abnormal)[-1]) + 1
    last, limit = tracked_end + DAYS_AFTER * slots, tracker.start + MAX_UNCONFIRMED_DAYS * slots
    tracker.extend_span(last)
    cells, shift = _fit_step(tracker, tracked_end, min(last, tracker.residuals.complete_count))
    if cells[-1] >= limit:  # readings after `limit` are not counted, so they must not change the height
        _, shift = _fit_step(tracker, limit, limit)
    elif shift < 0:  # the step down may include a lasting change, so the step up must also support a larger height
        end = int(cells[-1]) + 1
        shift = float(np.clip(_fit_step(tracker, end, end)[1], shift, 0))
    return cells, tracker.reference + tracker.sign * shift


def _fit_step(tracker: IncidentTracker, tracked_end: int, last: int) -> tuple[np.ndarray, float]:
    """Return the cells of the step, and its mean excess minus its height, from the readings before the cell `last`."""
    residuals, start, excess = tracker.residuals, tracker.start, tracker.sign * tracker.excess
    slots = residuals.slots_per_day
    first = max(start - DAYS_BEFORE * slots, 0)
    width = max(residuals.count_cells(BLOCK_HOURS), -((first - last) // MAX_BLOCK_COUNT))
    edges = np.unique(np.r_[np.arange(start, first, -width), np.arange(start, last, width), last])

    precision = fill_nan(residuals.estimate_prior_scale(start) ** -2.0 + 0 * excess) + 1e-12
    totals, weights = (np.add.reduceat(each[:last], edges[:-1]) for each in (fill_nan(excess) * precision, precision))
    means, variances = totals / weights, np.diff(edges) / weights
    lag_days = np.abs(edges[:-1, None] - edges[:-1]) / slots
    drift_covariance = DRIFT_VARIANCE * np.quantile(variances, 0.25) * np.exp(-lag_days / DRIFT_CORRELATION_DAYS)

    first_block = int(np.searchsorted(edges, start))
    ends = edges[first_block + 1 :]
    penalties = END_PENALTY_PER_DAY * np.abs(ends - tracked_end) / slots
    penalties[ends <= max(tracker.raised, start + 1.5 * slots)] = np.inf
    noise = variances
    for _ in range(2):  # the second iteration downweights outlying blocks
        inverse = np.linalg.inv(drift_covariance + np.diag(noise))
        projections = np.cumsum((inverse @ means)[first_block:])
        heights = projections / inverse[first_block:, first_block:].cumsum(0).cumsum(1).diagonal()
        best = int(np.argmax(heights * np.maximum(projections, 0) - penalties))
        errors = means - heights[best] * ((edges[:-1] >= start) & (edges[:-1] < ends[best]))
        noise = variances + (noise * (inverse @ errors)) ** 2 / 1.5
    end, height = int(ends[best]), float(heights[best])
    if height <= 0:
        return np.flatnonzero(tracker.is_abnormal), 0.0
    if abs(end - tracked_end) <= width or end == last < residuals.complete_count:
        end = tracked_end
    mean_excess = float(np.average(fill_nan(excess[start:end]), weights=precision[start:end]))
    return np.arange(start, end), mean_excess - height
