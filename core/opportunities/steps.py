"""Separate lasting changes of level from the weather, by a joint regression with greedily chosen steps."""

import numpy as np

MIN_SEGMENT_WEEKS = 4
MAX_CHANGE_COUNT = 6
MIN_GAIN = 0.07
"""The fraction of the remaining squared error that a change must explain."""


def fit_steps(values: np.ndarray, design: np.ndarray, scales: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the part of the daily `values` that `design` explains, and a piecewise constant offset.

    Each change is an offset over a run of whole weeks. `scales` are the days' relative errors. `values` may be NaN.
    """
    weights = np.where(np.isnan(values), 0, 1 / scales)
    targets, days = np.nan_to_num(values) * weights, np.arange(len(values))
    bounds = np.unique(np.r_[0, np.arange(len(values), 0, -7)])
    is_long = bounds[None, :] - bounds[:, None] >= 7 * MIN_SEGMENT_WEEKS

    def compute_prefix_sums(addends: np.ndarray) -> np.ndarray:
        return np.asarray(np.concatenate([np.zeros_like(addends[:1]), addends.cumsum(0)])[bounds])

    columns, squared_weights = design, compute_prefix_sums(weights**2)
    for _ in range(MAX_CHANGE_COUNT):
        basis = np.linalg.qr(columns * weights[:, None])[0]
        residuals = targets - basis @ (basis.T @ targets)
        # Prefix sums give the least-squares gain of every run at once.
        sums, projections = compute_prefix_sums(residuals * weights), compute_prefix_sums(basis * weights[:, None])
        gram = projections @ projections.T
        lengths = squared_weights[None, :] - squared_weights[:, None]
        norms = lengths - (gram.diagonal()[None, :] + gram.diagonal()[:, None] - 2 * gram)
        is_valid = is_long & (norms > 0.01 * lengths) & (lengths > 0)
        gains = np.where(is_valid, (sums[None, :] - sums[:, None]) ** 2 / np.where(is_valid, norms, 1), 0)
        start, end = np.unravel_index(gains.argmax(), gains.shape)
        if gains[start, end] <= MIN_GAIN * residuals @ residuals + 1e-9 * targets @ targets:
            break
        columns = np.column_stack([columns, (days >= bounds[start]) & (days < bounds[end])])
    coefficients = np.linalg.lstsq(columns * weights[:, None], targets)[0]
    count = design.shape[1]
    return design @ coefficients[:count], columns[:, count:] @ coefficients[count:]
