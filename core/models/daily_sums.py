"""One meter's observed and predicted use, summed by local date."""

from functools import lru_cache

import numpy as np
import pandas as pd

from ..domain.time import localize_dates
from .prediction import Prediction

DailySums = dict[str, np.ndarray]
"""The columns of `build_daily_totals` but `meter`, with `day_type` as an index into `DAY_TYPES`."""


def compute_daily_sums(prediction: Prediction, timezone: str) -> DailySums:
    frame = prediction.frame
    dates, midnights = _list_local_days(frame.index[0], frame.index[-1], timezone)
    starts = frame.index.searchsorted(midnights)
    lengths = np.diff(starts, append=len(frame))
    lengths[[0, -1]] = np.maximum(lengths[[0, -1]], np.median(lengths))  # the first and last day may be partial
    observed, predicted = (frame[name].to_numpy(float) for name in ("observed", "predicted"))
    is_valid = ~np.isnan(observed + predicted)
    valid_counts = np.add.reduceat(is_valid, starts, dtype=int)

    def sum_by_day(values: np.ndarray) -> np.ndarray:
        return np.where(valid_counts > 0, np.add.reduceat(np.where(is_valid, values, 0), starts), np.nan)

    return {
        "date": dates,
        "observed": sum_by_day(observed),
        "predicted": sum_by_day(predicted),
        "coverage": (valid_counts / lengths).astype(np.float32),
        "day_type": pd.Categorical(frame["day_type"].array).codes[starts],
        "is_evaluated": starts >= frame.index.searchsorted(prediction.evaluation_start),
    }


@lru_cache(maxsize=8)  # most of a site's meters span the same days
def _list_local_days(first: pd.Timestamp, last: pd.Timestamp, timezone: str) -> tuple[np.ndarray, pd.DatetimeIndex]:
    """Return the local dates from `first` to `last`, and the instant at which each begins."""
    dates = pd.date_range(first.tz_convert(timezone).date(), last.tz_convert(timezone).date())
    return dates.to_numpy("datetime64[ms]"), localize_dates(dates, timezone)
