"""The evidence for an opportunity."""

import numpy as np
import plotly.graph_objects as go

from ...opportunities.estimate import Evidence
from .theme import CLOSED, EXCESS, NEUTRAL, OBSERVED, PREDICTED, TOO_HIGH, create_figure
from .timeline import set_time_axis

_TICK_HOURS = range(0, 49, 3)
_HOUR_TICKS = {"tickvals": list(_TICK_HOURS), "ticktext": [f"{hour % 24:02}:00" for hour in _TICK_HOURS]}


def plot_evidence(evidence: Evidence, rate_unit: str) -> go.Figure:
    x_title = "The day's mean outdoor temperature (°C)" if evidence.axis == "temperature" else ""
    figure = create_figure(x_title, rate_unit, 320)
    is_avoidable = evidence.observed > evidence.reference
    if evidence.is_avoidable is not None:
        is_avoidable &= evidence.is_avoidable
    if evidence.axis == "month":
        _add_bars(figure, evidence)
    elif evidence.axis == "temperature":
        _add_points(figure, evidence, is_avoidable)
    else:
        _add_lines(figure, evidence, is_avoidable)
    if evidence.axis == "hour":
        first_hour = np.asarray(evidence.x)[0]
        figure.update_layout(xaxis={**_HOUR_TICKS, "range": [first_hour, first_hour + 24]}, hovermode="x")
    elif evidence.axis != "temperature":
        set_time_axis(figure)
    if evidence.opening_hours:
        start, end = evidence.opening_hours
        style = {"fillcolor": CLOSED, "line_width": 0, "layer": "below"}
        figure.add_vrect(start, min(end, 24), name="Opening hours", showlegend=True, **style)
        if end > 24:
            figure.add_vrect(0, end - 24, **style)
    return figure.update_yaxes(rangemode="tozero", hoverformat=",.3~r")


def _add_lines(figure: go.Figure, evidence: Evidence, is_avoidable: np.ndarray) -> None:
    """Draw each value as a step, since it is the mean of an interval."""
    x, shape = evidence.x, "hvh"
    if is_hourly := evidence.axis == "hour":
        x, shape = np.append(x, np.asarray(x)[0] + 24), "hv"

    def add_line(values: np.ndarray, name: str, line: dict[str, object], **options: object) -> None:
        y = np.append(values, values[-1]) if is_hourly else values
        figure.add_scatter(x=x, y=y, name=name, mode="lines", line={**line, "shape": shape}, **options)

    # A fill does not break at a gap, so both of its edges are 0 there.
    lower = np.nan_to_num(evidence.reference)
    add_line(lower, "", {"width": 0}, showlegend=False, hoverinfo="skip")
    upper = np.where(is_avoidable, np.minimum(evidence.observed, lower + evidence.max_avoidable), lower)
    name = "Avoidable" + " (higher peaks are not counted)" * bool(np.isfinite(evidence.max_avoidable))
    add_line(upper, name, {"width": 0}, fill="tonexty", fillcolor=EXCESS, hoverinfo="skip", legendrank=1003)
    if evidence.comparison is not None:
        add_line(evidence.comparison, evidence.comparison_label, {"color": NEUTRAL, "dash": "dot"}, legendrank=1004)
    add_line(evidence.reference, evidence.reference_label, {"color": PREDICTED, "width": 2}, legendrank=1002)
    add_line(evidence.observed, evidence.observed_label, {"color": OBSERVED, "width": 2})
    if (is_best := evidence.is_best) is not None:
        marker = {"color": PREDICTED, "size": 7}
        figure.add_scatter(
            x=x[is_best], y=evidence.observed[is_best], name="Its best weeks", mode="markers", marker=marker
        )


def _add_points(figure: go.Figure, evidence: Evidence, is_avoidable: np.ndarray) -> None:
    for mask, name, colour in (
        (~is_avoidable, evidence.observed_label, NEUTRAL),
        (is_avoidable, "Avoidable", TOO_HIGH),
    ):
        marker = {"color": colour, "size": 5}
        figure.add_scatter(x=evidence.x[mask], y=evidence.observed[mask], name=name, mode="markers", marker=marker)
    order, line = np.argsort(np.asarray(evidence.x)), {"color": PREDICTED, "width": 2}
    figure.add_scatter(
        x=evidence.x[order], y=evidence.reference[order], name=evidence.reference_label, mode="lines", line=line
    )


def _add_bars(figure: go.Figure, evidence: Evidence) -> None:
    figure.add_bar(x=evidence.x, y=evidence.reference, name=evidence.reference_label, marker_color=NEUTRAL)
    figure.add_bar(x=evidence.x, y=evidence.observed - evidence.reference, name="Avoidable peak", marker_color=TOO_HIGH)
    figure.update_layout(barmode="stack")
