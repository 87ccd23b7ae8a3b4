"""Shared parts of time-series charts: the local time axis, shaded spans and downsampling."""

from collections.abc import Iterable

import numpy as np
import pandas as pd
import plotly.graph_objects as go

from ...arrays import find_runs
from ...domain.time import to_wall_clock
from .theme import CLOSED

MAX_FULL_RESOLUTION_ROWS = 9000  # a year of hourly readings, or a quarter of 15-minute readings
_BUCKET_COUNT = 1200


def to_local_milliseconds(timestamps: pd.Index, timezone: str) -> np.ndarray:
    """Return wall-clock `timestamps` as float milliseconds, which a date axis accepts and Plotly sends in binary."""
    return to_wall_clock(timestamps, timezone).as_unit("ms").to_numpy().astype(np.float64)


def set_time_axis(figure: go.Figure) -> go.Figure:
    """Make the x axis a date axis whose tick format follows the zoom level."""
    hour_ms, day_ms = 3_600_000, 86_400_000
    formats = [
        {"dtickrange": [None, 12 * hour_ms], "value": "%H:%M\n%a %-d %b %Y"},
        {"dtickrange": [12 * hour_ms, 27 * day_ms], "value": "%a %-d %b\n%Y"},
        {"dtickrange": [27 * day_ms, None], "value": "%b\n%Y"},
    ]
    axis = {"type": "date", "tickformatstops": formats, "hoverformat": "%a %-d %b %Y, %H:%M", "tickangle": 0}
    return figure.update_layout(xaxis=axis, hovermode="x unified")


def downsample(frame: pd.DataFrame) -> pd.DataFrame:
    """Reduce a long `frame` to the rows with each column's minimum, maximum and first NaN in each bucket."""
    if len(frame) <= MAX_FULL_RESOLUTION_ROWS:
        return frame
    bucket_size = -(-len(frame) // _BUCKET_COUNT)
    values = frame.select_dtypes("number").to_numpy(float)
    buckets = np.pad(values, ((0, -len(frame) % bucket_size), (0, 0)), "edge").reshape(-1, bucket_size, values.shape[1])
    is_missing, starts = np.isnan(buckets), bucket_size * np.arange(len(buckets))[:, None]
    maxima = starts + np.where(is_missing, -np.inf, buckets).argmax(1)
    minima = starts + np.where(is_missing, np.inf, buckets).argmin(1)
    gaps = (starts + is_missing.argmax(1))[is_missing.any(1)]
    return frame.iloc[np.unique([0, len(frame) - 1, *maxima.ravel(), *minima.ravel(), *gaps])]


def shade_spans(
    figure: go.Figure, spans: Iterable[tuple[pd.Timestamp, pd.Timestamp]], timezone: str, name: str, colour: str
) -> None:
    """Shade all `spans` as one path, since Plotly is slow with many shapes."""
    local_spans = ((start.tz_convert(timezone), end.tz_convert(timezone)) for start, end in spans)
    if path := "".join(f"M{start:%Y-%m-%d_%H:%M},0V1H{end:%Y-%m-%d_%H:%M}V0Z" for start, end in local_spans):
        style = {"fillcolor": colour, "line": {"width": 0}, "layer": "below"}
        figure.add_shape(type="path", path=path, yref="paper", name=name, showlegend=True, **style)


def shade_closed_days(figure: go.Figure, day_type: pd.Series, timezone: str) -> None:
    """Shade the closed runs of `day_type`, which has one value per reading on a UTC index."""
    if len(day_type) < 2:
        return
    timestamps = pd.DatetimeIndex(day_type.index)
    edges = timestamps.insert(len(timestamps), timestamps[-1] + (timestamps[-1] - timestamps[-2]))
    starts, ends = find_runs((day_type == "closed").to_numpy()).T
    shade_spans(figure, zip(edges[starts], edges[ends], strict=True), timezone, "Closed", CLOSED)
