"""A typical year's weather, from the temperatures on record."""

import numpy as np
import pandas as pd

WINDOW_DAYS = 15
"""A date's distribution pools the recorded days within this distance of it, in every year."""
SAMPLE_COUNT = 9
_YEAR_LENGTH = 366


def compute_typical_temperatures(history: pd.Series) -> np.ndarray:
    """Return `SAMPLE_COUNT` equally likely temperatures for each day of the year, as 366 rows.

    `history` is from `get_temperature_history`. A row is NaN if no recorded day is near it. A distribution is needed
    because the degree days of a mean temperature are fewer than the mean degree days.
    """
    dates = pd.DatetimeIndex(history.index)
    years, year_indices = np.unique(dates.year, return_inverse=True)
    by_day = np.full((_YEAR_LENGTH, max(len(years), 1)), np.nan)
    by_day[dates.day_of_year - 1, year_indices] = history.to_numpy(float)
    windows = (np.arange(_YEAR_LENGTH)[:, None] + np.arange(-WINDOW_DAYS, WINDOW_DAYS + 1)) % _YEAR_LENGTH
    pooled = np.sort(by_day[windows].reshape(_YEAR_LENGTH, -1), axis=1)  # NaN sorts last
    counts = (~np.isnan(pooled)).sum(axis=1, keepdims=True)
    return np.take_along_axis(pooled, (counts * (np.arange(SAMPLE_COUNT) + 0.5) / SAMPLE_COUNT).astype(int), axis=1)
