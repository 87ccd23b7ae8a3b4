"""Resampling of quantities onto regular intervals (bins)."""

from functools import lru_cache

import numpy as np
import pandas as pd

from ..channel import DAY_S
from .clock import get_utc_offsets, localize_midnights


def compute_bin_edges(start_s: int, end_s: int, interval_s: int, timezone: str, from_midnight: bool) -> np.ndarray:
    """Return the edges of the bins from `start_s` to `end_s`, aligned to local midnight or else to `start_s`."""
    bounds_s = np.array([start_s, end_s - 1])
    wall_s = bounds_s + get_utc_offsets(bounds_s, timezone) if from_midnight or interval_s == DAY_S else bounds_s * 0
    if interval_s == DAY_S:
        return np.unique(localize_midnights(np.arange(wall_s[0] // DAY_S, wall_s[1] // DAY_S + 2) * DAY_S, timezone))
    return np.arange(start_s - wall_s[0] % interval_s, end_s + interval_s, interval_s)


def prorate_amounts(
    start_s: np.ndarray, length_s: np.ndarray, amounts: np.ndarray, edges_s: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Distribute `amounts` uniformly over their spans, and return each bin's sum and the fraction of it covered."""
    is_known, bin_count = ~np.isnan(amounts), len(edges_s) - 1
    start_s, length_s, amounts = start_s[is_known], length_s[is_known], amounts[is_known]
    if not len(amounts):
        return np.full(bin_count, np.nan), np.zeros(bin_count)
    end_s = np.minimum(start_s + length_s, np.append(start_s[1:], np.inf))
    # The spans are split at the edges, because in a cumulative sum one huge value would cost the others precision.
    splits_s = np.unique(np.concatenate([start_s, end_s, edges_s]))
    spans = np.searchsorted(start_s, splits_s[:-1], side="right") - 1
    seconds = np.diff(splits_s) * ((spans >= 0) & (splits_s[:-1] < end_s[spans]))
    bins = np.searchsorted(edges_s, splits_s[:-1], side="right") - 1
    sums = np.bincount(bins, amounts[spans] * (seconds / (end_s - start_s)[spans]), bin_count)
    return sums, np.bincount(bins, seconds, bin_count) / np.diff(edges_s)


def build_index(edges_s: np.ndarray, interval_s: int) -> pd.DatetimeIndex:
    if interval_s == DAY_S:
        return pd.DatetimeIndex(edges_s[:-1].astype("datetime64[s]"), tz="UTC").as_unit("ns")
    return _build_regular_index(int(edges_s[0]), len(edges_s) - 1, interval_s)


@lru_cache(maxsize=4)  # most meters of a file share one index
def _build_regular_index(start_s: int, bin_count: int, interval_s: int) -> pd.DatetimeIndex:
    start = pd.Timestamp(start_s, unit="s", tz="UTC")
    return pd.date_range(start, periods=bin_count, freq=pd.Timedelta(seconds=interval_s), unit="ns")


def to_epoch_seconds(index: pd.Index) -> np.ndarray:
    return np.asarray(index.to_numpy("datetime64[s]").view(np.int64))
