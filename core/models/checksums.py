"""Cumulative daily checksums of a model's inputs, which tell whether a stored fit is still valid."""

import hashlib
from collections.abc import Mapping
from dataclasses import asdict
from datetime import date
from functools import cache, lru_cache
from importlib.metadata import version
from pathlib import Path

import numpy as np
from pandas.util import hash_array

from ..domain.settings import Settings
from ..features.history import History
from ..features.occupancy import get_previous_year_matches


def hash_value(value: object) -> int:
    """Return a 64-bit hash of `repr(value)`."""
    return int.from_bytes(hashlib.sha256(repr(value).encode()).digest()[:8])


def hash_model(settings: Settings) -> int:
    """Return a hash of `settings`, of the source code that fits a model, and of the versions of its libraries."""
    return hash_value(
        [
            asdict(settings) | {"features": sorted(settings.features)},
            hash_implementation("arrays.py", "features", "models"),
        ]
    )


@cache
def hash_implementation(*patterns: str) -> int:
    """Return a hash of the code and data in the paths of `core` that match `patterns`, and of the library versions."""
    packages = sorted(package for pattern in patterns for package in Path(__file__).parents[1].glob(pattern))
    paths = [path for package in packages for path in sorted([package, *package.rglob("*")])]
    content = b"".join(path.read_bytes() for path in paths if path.suffix in (".py", ".npz"))
    libraries = ("numpy", "pandas", "scikit-learn", "holidays")
    return hash_value([hashlib.sha256(content).digest(), *map(version, libraries)])


def compute_checksums(history: History, settings: Settings) -> np.ndarray:
    """Return, for each day, a checksum of all inputs, except peers, of the prediction up to its end."""
    daily_columns = [
        np.arange(history.day_count),
        history.day_type_codes,
        history.is_day_type_known,
        get_previous_year_matches(history.calendar, history.grid),
        np.searchsorted(history.new_normal_days, np.arange(history.day_count), "right"),
    ]
    matrices = [np.column_stack(daily_columns).astype(np.uint32)]
    matrices += [matrix.view(np.uint32) for matrix in (history.load, *history.weather.values())]
    matrices += [history.is_confirmed_fault] if history.feedback.faults else []
    # A matrix of zeros adds nothing, so the first confirmed fault changes no earlier day.
    daily = sum(matrix @ _get_multipliers(index, matrix.shape[1]) for index, matrix in enumerate(matrices))
    # Intervals also hold the second pass of a repeated hour.
    for index, values in enumerate((history.observed, history.temperature_c), 100):
        words = np.ascontiguousarray(values).view(np.uint32)
        starts = history.grid.day_start_rows * (len(words) // len(values))
        daily += np.add.reduceat(words * _get_multipliers(index, len(words)), starts)
    constants = [
        *(hash_model(settings), history.meter.name, history.grid.first_date, history.grid.slots_per_day),
        *(history.timezone, history.first_evaluation_day, history.training_day_count, list(history.weather)),
        *(history.calendar.opening_hours, [day for day in history.new_normal_days if day < 0]),
    ]
    checksums = _merge_training_days(history, np.cumsum(hash_array(np.asarray(daily))) + hash_value(constants))
    if settings.preset == "classic":  # the calendar of a whole output window is a feature
        window_starts = history.grid.get_output_starts(settings.windows)[:, 0]
        return checksums[np.searchsorted(window_starts, window_starts, "right") - 1]
    return checksums


@lru_cache(maxsize=32)
def _get_multipliers(seed: int, count: int) -> np.ndarray:
    """Return random odd numbers, the key of a multilinear hash modulo 2**64. `count` changes no earlier one."""
    return np.random.default_rng(seed).integers(2**64, size=count, dtype=np.uint64) | np.uint64(1)


def combine_checksums(histories: Mapping[str, History]) -> dict[str, np.ndarray]:
    """Return a checksum of all `histories` together, for each day of each one."""
    first_date = min((each.whole.grid.first_date for each in histories.values()), default=date.min)
    starts = {name: (each.whole.grid.first_date - first_date).days for name, each in histories.items()}
    spans = {name: slice(start, start + histories[name].whole.day_count) for name, start in starts.items()}
    total = np.zeros(max((span.stop for span in spans.values()), default=0), np.uint64)
    for name, span in spans.items():
        total[span] += histories[name].checksums
        total[span.stop :] += histories[name].checksums[-1]
    return {name: _merge_training_days(histories[name].whole, total[span]) for name, span in spans.items()}


def _merge_training_days(history: History, checksums: np.ndarray) -> np.ndarray:
    """Give every training day the checksum of the last, since its prediction depends on all of them."""
    return checksums.take(np.maximum(np.arange(history.day_count), history.training_day_count - 1))
