"""A heatmap of each meter's daily deviation from normal."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
import plotly.graph_objects as go

from ...domain.time import DAY
from .theme import OBSERVED, TOO_HIGH, TOO_LOW, create_figure, escape_label, shorten_label

_COLOUR_SCALE = ((0, TOO_LOW), (0.5, "rgba(127, 140, 153, 0.08)"), (1, TOO_HIGH))
_BAR_POSITION = {"orientation": "h", "x": 1, "xanchor": "right", "y": 1, "yanchor": "bottom"}
_BAR_SIZE = {"thickness": 8, "outlinewidth": 0, "len": 210, "lenmode": "pixels"}
_COLOUR_BAR = _BAR_POSITION | _BAR_SIZE | {"tickvals": [-0.4, 0, 0.4], "ticktext": ["▼ Less", "Normal", "▲ More"]}
_SATURATION_DEVIATION = 0.5
_MIN_MARKED_DEVIATION = 0.2


def plot_deviation_heatmap(table: pd.DataFrame, names: Sequence[str]) -> go.Figure:
    """Plot `table` with a marker on each cell, since a heatmap emits no clicks. A marker's y is its row index."""
    deviations, y, dates = table.to_numpy(float), np.arange(len(table)), pd.DatetimeIndex(table.columns)
    figure = create_figure(height=120 + 26 * max(len(table), 3))
    style = {"colorscale": _COLOUR_SCALE, "zmin": -_SATURATION_DEVIATION, "zmax": _SATURATION_DEVIATION}
    figure.add_heatmap(x=dates, y=y, z=deviations, xgap=2, ygap=2, hoverinfo="skip", colorbar=_COLOUR_BAR, **style)
    rows, columns = np.nonzero(~np.isnan(deviations))
    values, labels = deviations[rows, columns], np.array([escape_label(name) for name in names], object)
    # Plotly validates an array of symbols one by one, and an array of angles at once.
    marker = {"symbol": "triangle-up", "angle": np.where(values > 0, 0, 180), "color": OBSERVED, "size": 6}
    figure.add_scatter(
        x=dates[columns],
        y=rows,
        mode="markers",
        marker=marker | {"opacity": np.where(abs(values) >= _MIN_MARKED_DEVIATION, 0.75, 0)},
        customdata=np.column_stack([labels[rows], [f"{value:+.0%}" for value in values]]),
        hovertemplate="%{customdata[0]}<br>%{x|%a %-d %b}: %{customdata[1]} of an average day<extra></extra>",
        showlegend=False,
    )
    x_ticks = {"tickvals": dates[dates.day_of_week == 0], "tickformat": "%a<br>%-d %b", "tickangle": 0}
    figure.update_xaxes(range=[dates[0] - DAY / 2, dates[-1] + DAY / 2], fixedrange=True, **x_ticks)
    y_ticks = {"tickvals": y, "ticktext": [shorten_label(name) for name in names]}
    figure.update_yaxes(range=[len(table) - 0.5, -0.5], showgrid=False, zeroline=False, fixedrange=True, **y_ticks)
    return figure.update_layout(margin_b=44)
