"""Cumulative savings against the promise, and metered use against the frozen baseline."""

import pandas as pd
import plotly.graph_objects as go

from ...domain.project import Project
from ...domain.time import DAY
from .theme import BAND, GUIDE_LINE, HIGHLIGHT, OBSERVED, PREDICTED, create_figure


def plot_cumulative_savings(totals: pd.DataFrame, y_title: str, cost: float | None = None) -> go.Figure:
    """Plot the result of `accumulate_savings`, with a line at the project's `cost` if that is within reach."""
    figure, totals = create_figure(y_title=y_title), totals.asfreq("D").ffill()
    x, edge = totals.index, {"mode": "lines", "line_width": 0, "hoverinfo": "skip"}
    figure.add_scatter(x=x, y=totals["savings"], name="Avoided", mode="lines", line_color=PREDICTED, zorder=1)
    figure.add_scatter(x=x, y=totals["upper"], showlegend=False, **edge)
    figure.add_scatter(x=x, y=totals["lower"], name="90% interval", fill="tonexty", fillcolor=BAND, **edge)
    if totals["promised"].notna().any():
        figure.add_scatter(
            x=x, y=totals["promised"], name="Promised", mode="lines", line_color=OBSERVED, line_dash="dot"
        )
    if cost and cost < 2 * totals["upper"].max():
        figure.add_scatter(x=x[[0, -1]], y=[cost, cost], name="Cost of the works", mode="lines", line=GUIDE_LINE)
    return figure.update_layout(hovermode="x unified", yaxis_hoverformat=",.0f")


def plot_against_baseline(weekly: pd.DataFrame, project: Project, y_title: str) -> go.Figure:
    """Plot the result of `tabulate_weekly_use`, with the works shaded."""
    figure = create_figure(y_title=y_title, height=340)
    figure.add_scatter(x=weekly.index, y=weekly["observed"], name="Metered", mode="lines", line_color=OBSERVED)
    figure.add_scatter(x=weekly.index, y=weekly["predicted"], name="Baseline", mode="lines", line_color=PREDICTED)
    end = pd.Timestamp(project.works_end) + DAY
    figure.add_vrect(
        str(project.works_start), str(end), fillcolor=HIGHLIGHT, line=GUIDE_LINE, name="Works", showlegend=True
    )
    return figure.update_layout(hovermode="x unified", yaxis_hoverformat=",.0f", yaxis_rangemode="tozero")
