"""Infer from the readings which meters are sub-meters of which.

A main meter never reads less than its sub-meter, and repeats each of its irregular changes at full size. Separate
buildings share their timetable and weather, but not those changes.
"""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence

import numpy as np
import pandas as pd

from ..domain.config import SiteConfig
from ..domain.meter import Meter
from ..domain.time import HOUR, WEEK

_WINDOW = 52 * WEEK
_WEEK_HOURS = WEEK // HOUR
_CANDIDATE_COUNT = 5  # main meters tested for each meter, which keeps the exact tests linear in the meter count
_MIN_CHANGE_COUNT = 100
_MIN_SIGN_CORRELATION = 0.25
_MIN_Z_SCORE = 6
_MIN_SLOPE = 0.9  # 1 in theory, or more if the main meter's other loads change at the same time
_MAX_VIOLATION_FRACTION = 0.01
_METERING_TOLERANCE = 1.02
_MIN_SHAPE_DIFFERENCE = 0.02  # the L1 distance between two daily profiles that each sum to 1


def apply_inferred_main_meters(config: SiteConfig, main_meters: Mapping[str, str]) -> SiteConfig:
    """Return `config` with the result of `infer_main_meters`, except where a main meter is set or was rejected."""
    for sub, main in main_meters.items():
        meter_config, ancestors = config.get_meter_config(sub), [main]
        while ancestor := config.get_meter_config(ancestors[-1]).main_meter:
            ancestors.append(ancestor)
        if not (meter_config.main_meter or meter_config.main_meter_status == "rejected" or sub in ancestors):
            config = config.with_meter_config(sub, main_meter=main, main_meter_status="inferred")
    return config


def infer_main_meters(meters: Iterable[Meter]) -> dict[str, str]:
    """Return the nearest main meter of each likely sub-meter among `meters`.

    Only consumption meters of one commodity and unit, with an interval of an hour or less, are compared.
    """
    groups = defaultdict(list)
    for meter in meters:
        if meter.role == "consumption" and meter.interval <= HOUR and len(meter.readings):
            groups[meter.commodity, meter.unit].append(meter)
    return {sub: main for group in groups.values() if len(group) > 1 for sub, main in _infer_in_group(group).items()}


def _infer_in_group(meters: Sequence[Meter]) -> dict[str, str]:
    end = max(meter.readings.index[-1] for meter in meters)
    rates = np.stack([_compute_hourly_rates(meter, end) for meter in meters])
    # The second difference removes slow changes such as the weather's, and the weekly lag removes the timetable.
    changes = np.nan_to_num(np.diff(rates[:, _WEEK_HOURS:] - rates[:, :-_WEEK_HOURS], 2))
    signs = np.sign(changes)
    agreements = signs @ signs.T
    np.fill_diagonal(agreements, 0)
    means = np.nansum(rates, axis=1) / np.maximum(np.isfinite(rates).sum(axis=1), 1)
    main_meters = {}
    for sub, meter in enumerate(meters):
        scores = np.where(means > means[sub], agreements[sub], 0)
        candidates = [main for main in np.argsort(-scores)[:_CANDIDATE_COUNT] if scores[main] > 0]
        for main in sorted(candidates, key=means.__getitem__):
            if _repeats_changes(changes[main], changes[sub]) and _contains_use(rates[main], rates[sub]):
                main_meters[meter.name] = meters[main].name
                break
    return main_meters


def _compute_hourly_rates(meter: Meter, end: pd.Timestamp) -> np.ndarray:
    """Return the mean rate in each UTC hour of the `_WINDOW` that includes `end`, with NaN for an incomplete hour."""
    hour_count, start = _WINDOW // HOUR, end.floor("h") + HOUR - _WINDOW
    readings = meter.readings.iloc[meter.readings.index.searchsorted(start) :]
    hours = np.asarray((pd.DatetimeIndex(readings.index) - start) // HOUR)
    counts = np.bincount(hours, minlength=hour_count)
    means = np.bincount(hours, readings.to_numpy(float), hour_count) / np.where(counts, counts, np.nan)
    return np.asarray(means * (HOUR / meter.interval), np.float32)


def _repeats_changes(main: np.ndarray, sub: np.ndarray) -> bool:
    """Compare the larger half of the changes in `sub`. Each counts once, so that a shared holiday cannot decide."""
    is_valid = (main != 0) & (sub != 0)
    if is_valid.sum() < 2 * _MIN_CHANGE_COUNT:
        return False
    sizes = np.abs(sub[is_valid])
    slopes = (main[is_valid] / sub[is_valid])[sizes >= np.median(sizes)]
    min_correlation = max(_MIN_SIGN_CORRELATION, _MIN_Z_SCORE / np.sqrt(len(slopes)))
    return bool(np.sign(slopes).mean() >= min_correlation and np.median(slopes) >= _MIN_SLOPE)


def _contains_use(main: np.ndarray, sub: np.ndarray) -> bool:
    """Return whether `main` is at least `sub` in almost every hour, and is not a duplicate or a multiple of it."""
    is_valid = np.isfinite(main + sub)
    if np.mean(sub[is_valid] > main[is_valid] * _METERING_TOLERANCE) > _MAX_VIOLATION_FRACTION:
        return False
    profiles = np.where(is_valid, [main, sub], 0).reshape(2, -1, 24).sum(axis=1)
    totals = profiles.sum(axis=1, keepdims=True)
    return bool(totals.min() > 0 and np.abs(np.diff(profiles / totals, axis=0)).sum() >= _MIN_SHAPE_DIFFERENCE)
