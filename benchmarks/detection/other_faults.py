"""Faults of other shapes than those in faults.py, that nothing is trained on. Recipes work as there."""

import numpy as np

from .faults import get_levels


def inject_creeping_baseload(before, load, rng):
    load[: 24 * 14] += np.minimum(np.arange(24 * 14) / 48, 1) * rng.uniform(0.25, 0.4) * np.nanmean(before)
    return load


def inject_no_night_setback(before, load, rng):
    start = 24 * rng.integers(0, 2) + 16
    span = slice(start, start + 24 * 3 - 8)
    load[span] = np.maximum(load[span], get_levels(before)[0] + 0.6 * get_levels(before)[1])
    return load


def inject_daytime_excess(before, load, rng):
    for day in range(5):
        load[24 * day + 8 : 24 * day + 16] *= rng.uniform(1.35, 1.6)
    return load


def inject_short_cycling(before, load, rng):
    start = rng.integers(0, 4 * 24)
    load[start : start + 72 : 3] += rng.uniform(0.5, 0.9) * np.nanmean(before)
    return load


def inject_power_cut(before, load, rng):
    start = 24 * rng.integers(0, 7) + rng.integers(0, 24)
    load[start : start + rng.integers(3, 8)] = 0
    return load


def inject_lost_phase(before, load, rng):
    start = rng.integers(0, 4 * 24)
    load[start : start + 24 * rng.integers(5, 10)] *= 2 / 3
    return load


def inject_zero_then_catch_up(before, load, rng):
    start, hours = rng.integers(0, 5 * 24), rng.integers(6, 30)
    load[start + hours] += np.nansum(load[start : start + hours])
    load[start : start + hours] = 0
    return load


def inject_nightly_timer(before, load, rng):
    for day in range(10):
        load[24 * day + 1 : 24 * day + 4] += 0.4 * get_levels(before)[1]
    return load


OTHER_RECIPES = [
    inject_creeping_baseload,
    inject_no_night_setback,
    inject_daytime_excess,
    inject_short_cycling,
    inject_power_cut,
    inject_lost_phase,
    inject_zero_then_catch_up,
    inject_nightly_timer,
]
