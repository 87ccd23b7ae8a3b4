"""The distribution of an incident's excess over time."""

from dataclasses import dataclass, field
from datetime import date

import numpy as np
import pandas as pd

from .time import HOUR


@dataclass(frozen=True)
class ExcessProfile:
    """A non-negative weight for each wall-clock hour from the midnight of `first_day`. Only their ratios matter."""

    first_day: date
    data: bytes = field(repr=False)
    """Little-endian float32, 24 a day. Unlike an array, bytes are immutable and hashable."""

    @classmethod
    def from_intervals(cls, starts: np.ndarray, duration: pd.Timedelta, weights: np.ndarray) -> "ExcessProfile | None":
        """Spread each of `weights` evenly over `duration` from its naive local start. Return None if all are 0."""
        if not (is_positive := weights > 0).any():
            return None
        hour_count = max(round(duration / HOUR), 1)
        hours = (starts[is_positive].astype("datetime64[h]")[:, None] + np.arange(hour_count)).ravel()
        first_day = hours.min().astype("datetime64[D]")
        offsets = (hours - first_day).astype(int)
        sums = np.bincount(offsets, weights[is_positive].repeat(hour_count), (offsets.max() // 24 + 1) * 24)
        return cls(first_day.item(), sums.astype("<f4").tobytes())

    @property
    def weights(self) -> np.ndarray:
        """Days by 24 hours."""
        return np.frombuffer(self.data, "<f4").reshape(-1, 24)


def spread_excess(profile: ExcessProfile | None, start: pd.Timestamp, end: pd.Timestamp) -> tuple[date, np.ndarray]:
    """Return the first day, and fractions by day and hour that sum to 1. They are uniform without a `profile`."""
    if profile:
        first_day, weights = profile.first_day, profile.weights.astype(float)
    else:
        first_day = start.date()
        first, last = ((each.tz_localize(None) - pd.Timestamp(first_day)) / HOUR for each in (start, end))
        last = max(last, first + 1 / 60)  # a clock change can reverse two wall-clock times
        weights = np.diff(np.arange(np.ceil(last / 24) * 24 + 1).clip(first, last)).reshape(-1, 24)
    return first_day, weights / weights.sum()
