"""Means, quantiles and rolling statistics that ignore NaN."""

from functools import cache

import numpy as np


def safe_divide(numerator: np.ndarray | float, denominator: np.ndarray | float, default: float = np.nan) -> np.ndarray:
    """Return the float32 quotient, with `default` where `denominator` is zero."""
    quotient = np.empty(np.broadcast(numerator, denominator).shape, np.float32)
    if np.all(denominator):  # a division without a mask is several times faster
        np.divide(numerator, denominator, out=quotient)
    else:
        quotient[...] = default
        np.divide(numerator, denominator, out=quotient, where=np.not_equal(denominator, 0))
    return quotient


def fill_nan(values: np.ndarray) -> np.ndarray:
    """Replace NaN with zero, several times faster than `np.nan_to_num`."""
    filled = np.array(values)
    filled[np.isnan(filled)] = 0
    return filled


def compute_mean(values: np.ndarray, axis: int | None = None) -> np.ndarray:
    """Return `np.nanmean`, without its warning for an all-NaN slice."""
    if values.size and not np.isnan(sums := values.sum(axis)).any():
        return np.asarray(sums / np.float64(values.size // sums.size), np.float32)
    return safe_divide(fill_nan(values).sum(axis), (~np.isnan(values)).sum(axis))


def compute_quantile(values: np.ndarray, quantile: float, axis: int = -1) -> np.ndarray:
    """Return `np.nanquantile`, with one sort instead of its Python loop over the other axes."""
    ordered = np.sort(values, axis)
    rank = quantile * np.maximum((~np.isnan(values)).sum(axis, keepdims=True) - 1, 0)
    below, above = (np.take_along_axis(ordered, rounded(rank).astype(int), axis) for rounded in (np.floor, np.ceil))
    return np.asarray((below + (above - below) * (rank % 1)).squeeze(axis), np.float32)


def compute_range_means(
    values: np.ndarray, starts: np.ndarray, ends: np.ndarray, prior_weight: float = 0
) -> np.ndarray:
    """Return the mean of each `values[start:end]`, shrunk as if it held `prior_weight` more zeros."""
    sums, counts = (np.r_[0, np.cumsum(addends, dtype=float)] for addends in (fill_nan(values), ~np.isnan(values)))
    starts = np.maximum(starts, 0)
    return safe_divide(sums[ends] - sums[starts], counts[ends] - counts[starts] + prior_weight)


def compute_rolling_mean(values: np.ndarray, length: int) -> np.ndarray:
    """Return the mean of the `length` values that end at each index, in row-major order."""

    def sum_windows(addends: np.ndarray) -> np.ndarray:
        totals = np.cumsum(addends, dtype=float)
        totals[length:] -= totals[:-length].copy()
        return totals

    is_missing = np.isnan(values)
    counts = sum_windows(~is_missing) if is_missing.any() else np.minimum(np.arange(1, values.size + 1), length)
    return safe_divide(sum_windows(fill_nan(values)), counts).reshape(values.shape)


def smooth_slots(matrix: np.ndarray, radius: int) -> np.ndarray:
    """Return the centred moving average over `radius` slots on either side, within each day."""
    rows = matrix.reshape(-1, matrix.shape[-1])
    kernel, is_missing = _get_kernel(matrix.shape[-1], radius), np.isnan(rows)
    rows, counts = (fill_nan(rows), ~is_missing @ kernel) if is_missing.any() else (rows, kernel.sum(0))
    # In float32, the product's rounding would depend on the number of days.
    sums = rows.astype(float) @ kernel
    return safe_divide(sums.astype(np.float32), counts.astype(np.float32)).reshape(matrix.shape)


@cache
def _get_kernel(slot_count: int, radius: int) -> np.ndarray:
    slots = np.arange(slot_count)
    return np.asarray(np.abs(slots[:, None] - slots) <= radius, float)


def get_past_days(matrix: np.ndarray, day_counts: np.ndarray, length: int, fill_value: float = np.nan) -> np.ndarray:
    """Stack `matrix[count - length : count]` for each of `day_counts`, left-padded with `fill_value`."""
    lag = max(len(day_counts) - 1 - int(day_counts[-1]), 0)
    padded = np.empty((lag + length + len(matrix), *matrix.shape[1:]), matrix.dtype)
    padded[: lag + length], padded[lag + length :] = fill_value, matrix
    # This is `sliding_window_view`, whose checks take longer than a few months of days do.
    shape, strides = (len(padded) - length + 1, length, *matrix.shape[1:]), (padded.strides[0], *padded.strides)
    windows = np.ndarray(shape, padded.dtype, padded, strides=strides)
    windows.flags.writeable = False
    # With the usual constant lag, a view avoids copying `matrix` `length` times.
    has_constant_lag = (day_counts == np.maximum(np.arange(-lag, len(day_counts) - lag), 0)).all()
    return windows[: len(day_counts)] if has_constant_lag else windows[lag + day_counts]


def match_past_days(
    labels: np.ndarray, day_counts: np.ndarray, length: int, past_labels: np.ndarray | None = None
) -> np.ndarray:
    """Return a mask of the past days that have each day's label. `past_labels` defaults to `labels`."""
    past_labels = labels if past_labels is None else past_labels
    return np.asarray(get_past_days(past_labels.astype(int), day_counts, length, -1) == labels[:, None])


def compute_decay_weights(day_mask: np.ndarray, half_life_days: float) -> np.ndarray:
    """Return exponential weights for the days in each row of `day_mask`, with 1.0 at the most recent."""
    ages = np.maximum(np.cumsum(day_mask[:, ::-1], axis=1)[:, ::-1] - 1, 0)
    weight_by_age = (0.5 ** (np.arange(day_mask.shape[1]) / half_life_days)).astype(np.float32)
    return np.asarray(day_mask * weight_by_age[ages])


def average_past_days(
    matrix: np.ndarray, day_counts: np.ndarray, weights: list[np.ndarray], prior_weight: float = 0
) -> np.ndarray:
    """Return each slot's mean over the past days, for each of `weights`, shrunk towards zero by `prior_weight`."""
    stacked, slot_count = np.stack(weights, axis=1, dtype=np.float32), matrix.shape[1]
    addends = np.concatenate([fill_nan(matrix), ~np.isnan(matrix)], axis=1, dtype=np.float32)
    totals = (stacked @ get_past_days(addends, day_counts, stacked.shape[-1], 0)).transpose(1, 0, 2)
    return safe_divide(totals[..., :slot_count], totals[..., slot_count:] + prior_weight)
