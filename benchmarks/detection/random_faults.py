"""Faults of random shape for training, so that the classifier does not learn only the eight named kinds."""

import numpy as np

from .faults import get_levels


def inject_random_fault(before, load, rng):
    """Add, scale, cut, cycle, clamp or shift the load, for 1 hour to 13 days, at all hours or in a daily window."""
    hours = np.arange(len(load))
    start = rng.integers(0, 7 * 24)
    if rng.random() < 0.55:
        length = round(np.exp(rng.uniform(0, np.log(13 * 24))))
        mask = (hours >= start) & (hours < start + length)
    else:
        length = rng.integers(2, 13)
        mask = (hours >= start) & (hours < start + 24 * rng.integers(2, 14)) & ((hours - start) % 24 < length)
        if rng.random() < 0.5:
            mask &= hours // 24 % 7 < 5
    # A fault of few hours must be larger to matter.
    size = rng.uniform(0.7, 1.5) * np.clip(1.3 * max(mask[start : start + 96].sum(), 1) ** -0.4, 0.22, 1.3)
    night, step = get_levels(before)
    operation = rng.choice(["add", "scale", "cut", "cycle", "clamp", "shift"], p=[0.25, 0.15, 0.3, 0.1, 0.1, 0.1])
    changed = {
        "add": load + size * np.nanmean(before),
        "scale": load * (1 + size),
        "cut": load * max(1 - size * rng.uniform(1, 1.6), 0),
        "cycle": load + 2 * size * np.nanmean(before) * (hours % rng.integers(2, 7) == 0),
        "clamp": np.maximum(load, night + rng.uniform(0.5, 1) * step),
        "shift": np.maximum(load, np.roll(load, rng.choice([-6, -5, -4, -3, 3, 4, 5, 6]))),
    }[operation]
    return np.where(mask, changed, load)
