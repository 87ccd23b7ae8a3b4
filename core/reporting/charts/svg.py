"""The geometry of a static chart for `templates/chart.svg`, which needs no script and so can be printed or mailed."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from ...arrays import find_runs
from ...domain.incident import Incident
from ...domain.time import DAY
from ...formatting import format_date, format_unit
from .timeline import downsample

WIDTH, LEFT, TOP, BOTTOM = 1000, 72, 50, 38
VALUE_COLUMNS = ["observed", "predicted", "lower", "upper", "reference", "excess_edge"]
_MAX_DATE_TICKS = 7


@dataclass(frozen=True)
class SvgChart:
    """Coordinates are in pixels from the top left. The path of an absent layer is empty."""

    title: str
    unit: str
    height: int
    observed: str
    predicted: str
    band: str
    reference: str
    excess: str
    is_shortfall: bool
    closed: str
    highlight: str
    raised_x: float | None
    x_ticks: Sequence[tuple[float, str]]
    y_ticks: Sequence[tuple[float, str]]


def build_svg_chart(
    rows: pd.DataFrame, title: str, unit: str, height: int, incident: Incident | None = None
) -> SvgChart:
    """`rows` has a local index, `observed` and `day_type`, and optionally the other `VALUE_COLUMNS`."""
    index = pd.DatetimeIndex(rows.index)
    interval = index[-1] - index[-2] if len(index) > 1 else DAY
    start, end, axis_y = index[0], index[-1] + interval, height - BOTTOM
    values = downsample(rows.reindex(columns=VALUE_COLUMNS).astype(float))
    y_ticks = _compute_y_ticks(min(values["observed"].min(), 0), values.max().max())
    x_ticks = _compute_x_ticks(start, end)

    def to_x(timestamps: Iterable[pd.Timestamp]) -> np.ndarray:
        fractions = (pd.DatetimeIndex([*timestamps], tz=index.tz) - start) / (end - start)
        return np.asarray(LEFT + np.clip(fractions.to_numpy(), 0, 1) * (WIDTH - LEFT)).round(1)

    def to_y(values: pd.Series | np.ndarray) -> np.ndarray:
        return np.round(np.interp(values, y_ticks[[0, -1]], [axis_y, TOP]))

    def build_span_path(spans: Iterable[np.ndarray]) -> str:
        return "".join(f"M{left:g} {TOP}V{axis_y}H{right:g}V{TOP}Z" for left, right in spans)

    x, edges = to_x(pd.DatetimeIndex(values.index) + interval / 2), to_x(index.insert(len(index), end))
    observed, predicted, lower, upper, reference, excess_edge = (to_y(values[column]) for column in values)
    x_labels = (format_date(tick, short=True, weekday=True, year=False) for tick in x_ticks)
    return SvgChart(
        title,
        format_unit(unit),
        height,
        observed=_build_line_path(x, observed),
        predicted=_build_line_path(x, predicted),
        band=_build_area_path(x, lower, upper),
        reference=_build_line_path(x, reference),
        excess=_build_area_path(x, reference, excess_edge),
        is_shortfall=bool(incident and incident.excess < 0),
        closed=build_span_path(edges[find_runs((rows["day_type"] == "closed").to_numpy())]),
        highlight=build_span_path([to_x([incident.start, incident.end])]) if incident else "",
        raised_x=float(to_x([incident.raised])[0]) if incident and start <= incident.raised <= end else None,
        x_ticks=list(zip(to_x(x_ticks).tolist(), x_labels, strict=True)),
        y_ticks=list(zip(to_y(y_ticks).tolist(), (f"{tick:,.10g}" for tick in y_ticks), strict=True)),
    )


def _build_line_path(x: np.ndarray, y: np.ndarray) -> str:
    """Return a path that breaks at NaN. The final `h0` renders an isolated point as a dot."""
    points = [f"{point_x:g} {point_y:g}" for point_x, point_y in zip(x, y, strict=True)]
    return "".join(f"M{' '.join(points[start:end])}h0" for start, end in find_runs(~np.isnan(y)))


def _build_area_path(x: np.ndarray, first: np.ndarray, second: np.ndarray) -> str:
    """Return the area between the lines `first` and `second`, wherever both are defined."""
    return "".join(
        _build_line_path(np.r_[x[i:j], x[i:j][::-1]], np.r_[second[i:j], first[i:j][::-1]]) + "Z"
        for i, j in find_runs(~np.isnan(first + second))
    )


def _compute_y_ticks(low: float, high: float) -> np.ndarray:
    """Return about five round values that span `low` to `high`."""
    low, high = np.nan_to_num(low), max(np.nan_to_num(high), 0)
    min_step = (high - low) / 5 or 0.2
    step = min(step for step in 10 ** np.floor(np.log10(min_step)) * np.array([1, 2, 2.5, 5, 10]) if step >= min_step)
    first = np.floor(low / step)
    return np.asarray(np.arange(first, max(np.ceil(high / step), first + 1) + 1) * step)


def _compute_x_ticks(start: pd.Timestamp, end: pd.Timestamp) -> pd.DatetimeIndex:
    """Return noon of each labelled day: only Mondays, if every third day would exceed `_MAX_DATE_TICKS`."""
    noons = pd.date_range(f"{start:%Y-%m-%d} 12:00", f"{end:%Y-%m-%d} 12:00", tz=start.tz)
    margin = (end - start) / 20  # half the width of a label
    noons = noons[(noons > start + margin) & (noons < end - margin)]
    if len(noons) > 3 * _MAX_DATE_TICKS:
        noons = noons[noons.day_of_week == 0]
    return noons[:: max(-(-len(noons) // _MAX_DATE_TICKS), 1)]
