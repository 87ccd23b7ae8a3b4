"""Run-length operations on arrays."""

import numpy as np


def find_runs(mask: np.ndarray) -> np.ndarray:
    """Return the start and exclusive end index of each run of true values in `mask`, one row a run."""
    padded = np.zeros(len(mask) + 2, bool)
    padded[1:-1] = mask
    return np.flatnonzero(padded[1:] != padded[:-1]).reshape(-1, 2)


def count_run_lengths(mask: np.ndarray) -> np.ndarray:
    """Return the number of consecutive true values in `mask` that end at each index."""
    positions = np.arange(1, len(mask) + 1)
    return positions - np.maximum.accumulate(np.where(mask, 0, positions))


def count_common_prefix(first: np.ndarray, second: np.ndarray) -> int:
    """Return the number of leading elements in which `first` and `second` are equal."""
    length = min(len(first), len(second))
    return int(np.argmax(np.append(first[:length] != second[:length], True)))
