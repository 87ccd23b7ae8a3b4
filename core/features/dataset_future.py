"""The future rows of a `Dataset`, for forecasting."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Literal

import pandas as pd

from ..domain.time import DAY, WEEK
from .dataset import Dataset

_LOOKBACK = 28 * DAY


def append_future_rows(dataset: Dataset, days: int) -> Dataset:
    """Append `days` of empty rows. Each series and time of week gets its usual number in the last `_LOOKBACK`."""
    end, row_count = dataset.end, len(dataset.frame)
    slots = pd.DataFrame({"series": dataset.series_names, "time": end + dataset.get_period_offsets(WEEK, end)})
    recent = slots.assign(repeat=dataset.repeat_numbers)[dataset.timestamps >= end - _LOOKBACK]
    week_counts = recent.groupby(list(recent), dropna=False)["repeat"].transform("size")
    slot_week_counts = week_counts.groupby([recent["series"], recent["time"]], dropna=False).transform("max")
    week = recent[week_counts > slot_week_counts / 2].drop_duplicates()
    future = pd.concat(week.assign(time=week["time"] + offset * DAY) for offset in range(0, days, 7))
    future = future[future["time"] < end + days * DAY].sort_values("time", kind="stable")
    future.index = pd.RangeIndex(row_count, row_count + len(future))
    frame = dataset.frame.reindex(range(row_count + len(future)))
    if dataset.series:
        frame[dataset.series] = pd.concat([dataset.series_names, future["series"]])
    return replace(dataset, frame=frame, times=pd.concat([dataset.timestamps, future["time"]]))


def impute_future_values(dataset: Dataset, origin: pd.Timestamp, columns: Iterable[str]) -> Dataset:
    """From `origin` on, replace `columns` by their recent median (for text, last value) by series and time of week.

    That is exact for a column such as the hour or the station, and a reasonable estimate for the weather.
    """
    frame, is_future = dataset.frame.copy(), dataset.timestamps >= origin
    is_recent = ~is_future & (dataset.timestamps >= origin - _LOOKBACK)
    series = frame.groupby([dataset.series_names, dataset.repeat_numbers], dropna=False).ngroup()
    time_of_week = dataset.get_period_offsets(WEEK)
    for name in set(columns) & set(frame) - {dataset.series}:
        recent = frame[name].where(is_recent)
        statistic: Literal["median", "last"] = "median" if pd.api.types.is_numeric_dtype(recent) else "last"
        imputed = recent.groupby([series, time_of_week], dropna=False).transform(statistic)
        by_series, by_time = (recent.groupby(key, dropna=False) for key in (series, time_of_week))
        # For a slot with no recent row, use the series' own value if that is constant, and otherwise the other series.
        fallback = by_series if by_series.nunique().max() <= 1 else by_time
        frame[name] = frame[name].where(~is_future, imputed.fillna(fallback.transform(statistic)))
    return replace(dataset, frame=frame)
