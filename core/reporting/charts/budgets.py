"""Spend against budget by month, and the causes of a change on last year."""

from collections.abc import Mapping

import plotly.graph_objects as go

from ...analytics.annual.review import YearReview
from .theme import BAND, NEUTRAL, OBSERVED, PREDICTED, TOO_HIGH, TOO_LOW, create_figure


def plot_budget_months(review: YearReview, currency: str) -> go.Figure:
    months, figure = review.sum_months(), create_figure(y_title=f"{currency} a month", height=320)
    x, marker = [f"{month:%b %y}" for month in months.index], {"color": BAND, "line": {"color": PREDICTED, "width": 1}}
    figure.add_bar(x=x, y=months["actual"], name="Spent", marker_color=PREDICTED)
    name = "Missing data, estimated" if review.is_complete else "Forecast or estimated"
    figure.add_bar(x=x, y=months["estimated"].where(months["estimated"] >= 0.5), name=name, marker=marker)
    figure.add_scatter(x=x, y=months["budget"], name="Budget", mode="lines+markers", line_color=OBSERVED)
    figure.add_scatter(x=x, y=months["last_year"], name="Last year, as spent", line={"color": NEUTRAL, "dash": "dot"})
    return figure.update_layout(
        barmode="relative", hovermode="x unified", xaxis_type="category", yaxis_hoverformat=",.0f"
    )


def plot_causes(amounts: Mapping[str, float], currency: str) -> go.Figure:
    figure, values = create_figure(x_title=f"{currency} against last year", height=240), list(amounts.values())
    colors = [TOO_HIGH if value > 0 else TOO_LOW for value in values]
    figure.add_bar(y=list(amounts), x=values, orientation="h", marker_color=colors, texttemplate="%{x:+,}", name="")
    return figure.update_layout(yaxis_autorange="reversed")
