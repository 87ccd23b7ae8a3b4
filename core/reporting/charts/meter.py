"""Charts of one meter's usage patterns."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd
import plotly.graph_objects as go

from ...analytics.holidays import HolidayUsage
from ...formatting import format_amount, format_timestamp
from .theme import CLOSED, NEUTRAL, OBSERVED, PREDICTED, TOO_HIGH, TOO_LOW, create_figure, escape_label, shorten_label
from .timeline import set_time_axis

_HEIGHT = 280
_MAX_BARS = 12
_HOUR_TICKS = {"tickvals": [0, 6, 12, 18, 24], "ticktext": ["00:00", "06:00", "12:00", "18:00", "24:00"]}
_DAY_TYPE_STYLES = {
    "open": ("Open", OBSERVED, "solid"),
    "half": ("Half day", "#B8860B", "dashdot"),
    "staff": ("Staff only", "#9467BD", "dash"),
    "closed": ("Closed", NEUTRAL, "dot"),
}
_USAGE_COLOUR_SCALE = ((0, "rgba(127, 140, 153, 0.06)"), (0.55, "rgba(148, 103, 189, 0.75)"), (1, "#E0A020"))


def _create_date_figure(y_title: str) -> go.Figure:
    figure = set_time_axis(create_figure(y_title=y_title, height=_HEIGHT))
    return figure.update_layout(xaxis_hoverformat="%a %-d %b %Y", yaxis_hoverformat=",.4~r", yaxis_rangemode="tozero")


def _add_line(
    figure: go.Figure, values: pd.Series, name: str, colour: str, dash: str = "solid", **options: object
) -> go.Figure:
    line = {"color": colour, "dash": dash, "width": 2}
    return figure.add_scatter(x=values.index, y=values.to_numpy(), name=name, mode="lines", line=line, **options)


def _plot_horizontal_bars(
    values: pd.Series, texts: Sequence[str], is_highlighted: Sequence[bool], colour: str
) -> go.Figure:
    """Plot `values` labelled with `texts`, in `colour` where `is_highlighted`."""
    figure, rows = create_figure(height=max(30 + 38 * len(values), 110)), np.arange(len(values))
    names = [str(name) for name in values.index]
    style = {"marker_color": np.where(is_highlighted, colour, NEUTRAL), "textposition": "auto", "cliponaxis": False}
    hover = {"hovertext": list(map(escape_label, names)), "hoverinfo": "text"}
    figure.add_bar(x=values.to_numpy(), y=rows, text=list(map(escape_label, texts)), orientation="h", **style, **hover)
    labels = ["<br>".join(map(shorten_label, name.split("\n"))) for name in names]
    figure.update_yaxes(tickvals=rows, ticktext=labels, autorange="reversed", fixedrange=True)
    return figure.update_xaxes(visible=False, fixedrange=True)


def plot_hourly_heatmap(table: pd.DataFrame, rate_unit: str) -> go.Figure:
    figure, rates = create_figure(height=320), table.to_numpy(np.float32)
    low, high = np.nanquantile(rates, [0.01, 0.99])  # so that one spike does not compress the colour scale
    colour_bar = {"title": {"text": escape_label(rate_unit)}, "thickness": 10, "outlinewidth": 0}
    hover = f"%{{x|%a %-d %b %Y}}, %{{y}}:00<br>%{{z:,.3~r}} {escape_label(rate_unit)}<extra></extra>"
    style = {"colorscale": _USAGE_COLOUR_SCALE, "zmin": low, "zmax": high, "colorbar": colour_bar, "hoverongaps": False}
    figure.add_heatmap(x=table.columns, y=table.index, z=rates, hovertemplate=hover, **style)
    y_axis = {**_HOUR_TICKS, "autorange": "reversed", "showgrid": False, "zeroline": False}
    return set_time_axis(figure).update_layout(hovermode="closest", yaxis=y_axis)


def plot_load_profiles(profiles: pd.DataFrame, rate_unit: str) -> go.Figure:
    figure = create_figure(y_title=rate_unit, height=_HEIGHT)
    for day_type, style in _DAY_TYPE_STYLES.items():
        if day_type in profiles:
            _add_line(figure, profiles[day_type], *style)
    y_axis = {"rangemode": "tozero", "hoverformat": ",.3~r"}
    return figure.update_layout(xaxis={**_HOUR_TICKS, "range": [0, 24]}, yaxis=y_axis, hovermode="x")


def plot_usage_by_period(periods: pd.DataFrame) -> go.Figure:
    texts = [f"{fraction:.0%}" for fraction in periods["fraction"]]
    return _plot_horizontal_bars(periods["fraction"], texts, periods["out_of_hours"].tolist(), TOO_HIGH)


def plot_baseload(weekly: pd.Series, rate_unit: str) -> go.Figure:
    return _add_line(_create_date_figure(rate_unit), weekly, "Baseload that week", OBSERVED)


def plot_cumulative_excess(excess: pd.Series, unit: str) -> go.Figure:
    colour = TOO_HIGH if excess.iloc[-1] > 0 else TOO_LOW
    return _add_line(_create_date_figure(unit), excess, "Excess so far", colour, fill="tozeroy", fillcolor=CLOSED)


def plot_monthly_peaks(peaks: pd.DataFrame, rate_unit: str, capacity: float | None) -> go.Figure:
    figure = create_figure(y_title=rate_unit, height=_HEIGHT)
    texts = [
        escape_label(f"{format_amount(peak, rate_unit)} on {format_timestamp(timestamp, year=False)}")
        for peak, timestamp in peaks[["peak", "timestamp"]].to_numpy()
    ]
    colours = np.where(peaks["peak"] > (capacity or np.inf), TOO_HIGH, NEUTRAL)
    figure.add_bar(x=peaks.index, y=peaks["peak"], marker_color=colours, hovertext=texts, hoverinfo="text")
    if capacity:
        line = {"color": TOO_HIGH, "dash": "dash", "width": 2}
        figure.add_hline(capacity, line=line, name="Supply capacity", showlegend=True)
        figure.update_traces(showlegend=False).update_yaxes(range=[0, 1.08 * max(capacity, peaks["peak"].max())])
    return figure.update_xaxes(tickformat="%b\n%Y", tickangle=0)


def plot_holiday_usage(
    holidays: Sequence[HolidayUsage], compared: Sequence[HolidayUsage | None], unit: str
) -> go.Figure:
    """Plot the daily use of `holidays`, newest first, with those in `compared` highlighted."""
    newest_first = holidays[::-1]
    labels = [f"{each.name}\n{each.first:%B %Y}" for each in newest_first]
    values = pd.Series([each.daily_quantity for each in newest_first], labels)
    texts = [f"{format_amount(value, unit)} a day" for value in values]
    return _plot_horizontal_bars(values, texts, [each in compared for each in newest_first], PREDICTED)


def plot_target_progress(totals: pd.DataFrame, unit: str) -> go.Figure:
    figure = _create_date_figure(f"{unit} saved")
    _add_line(figure, totals["baseline"] - totals["observed"], "Saved so far", OBSERVED)
    return _add_line(figure, totals["baseline"] - totals["target"], "Target", PREDICTED, "dash")


def plot_usage_per_area(per_m2: pd.Series, meter: str, names: Mapping[str, str], unit: str) -> go.Figure:
    """Plot the meters that rank nearest to `meter` in `per_m2`."""
    first = min(max(per_m2.index.tolist().index(meter) - _MAX_BARS // 2, 0), max(len(per_m2) - _MAX_BARS, 0))
    nearest = per_m2.iloc[first : first + _MAX_BARS]
    texts = [f"{format_amount(value, unit)}/m²" for value in nearest]
    return _plot_horizontal_bars(nearest.rename(names), texts, (nearest.index == meter).tolist(), PREDICTED)
