"""Incidents with their surrounding days, compared with a normal day or week, and replayed day by day."""

from collections.abc import Sequence
from datetime import date, timedelta

import pandas as pd
import plotly.graph_objects as go

from ...analytics.excess import compute_reference
from ...domain.incident import Incident
from ...domain.site import Site
from ...domain.time import DAY, WEEK, get_local_midnight, to_wall_clock
from ...evaluation.replay import LEAD_TIME
from ...models.prediction import Prediction
from .prediction import plot_prediction, plot_readings
from .theme import BAND, EXCESS, HIGHLIGHT, OBSERVED, PREDICTED, SHORTFALL, TOO_HIGH, create_figure
from .timeline import downsample, set_time_axis, shade_closed_days, shade_spans, to_local_milliseconds

_REFERENCE_PERIOD = 6 * WEEK
_VISIBLE_PERIOD = timedelta(28)


def select_with_margin(frame: pd.DataFrame, start: pd.Timestamp, end: pd.Timestamp) -> pd.DataFrame:
    """Return the rows of `frame` from `start` to `end`, with a margin of 3 to 21 days on each side."""
    margin = min(max((end - start) / 2, 3 * DAY), 21 * DAY)
    return frame[(frame.index >= start - margin) & (frame.index <= end + margin)]


def build_incident_frame(site: Site, prediction: Prediction, incident: Incident, sensitivity: int) -> pd.DataFrame:
    """Return `observed`, `day_type`, the `reference` that `incident` was sized against, and `excess_edge`.

    The area between `reference` and `excess_edge` is the excess. A meter fault has none, so it keeps the prediction.
    """
    if incident.is_meter_fault:
        return prediction.frame
    rows = compute_reference(site, prediction, incident, sensitivity)
    edge = rows["observed"].where(rows["is_abnormal"]).fillna(rows["reference"])
    day_type = "open" if incident.role == "generation" else prediction.frame["day_type"]  # closures do not affect it
    return rows[["observed", "reference"]].assign(excess_edge=edge, day_type=day_type)


def plot_incident(rows: pd.DataFrame, incident: Incident, timezone: str, y_title: str) -> go.Figure:
    """Plot `rows` of the result of `build_incident_frame`."""
    if "reference" not in rows:
        return plot_highlighted_span(rows, incident.start, incident.end, timezone, y_title)
    figure, values = create_figure(y_title=y_title, height=340), downsample(rows)
    x = to_local_milliseconds(values.index, timezone)
    name, colour = ("Excess", EXCESS) if incident.excess > 0 else ("Shortfall", SHORTFALL)
    edge = {"x": x, "mode": "lines", "line": {"width": 0}, "hoverinfo": "skip", "legendgroup": name, "legendrank": 3}
    # Plotly fills across gaps, so both edges are zero there.
    figure.add_scatter(y=values["reference"].fillna(0), showlegend=False, **edge)
    figure.add_scatter(y=values["excess_edge"].fillna(0), name=name, fill="tonexty", fillcolor=colour, **edge)
    line = {"x": x, "mode": "lines", "line_width": 1.3}
    figure.add_scatter(y=values["reference"], name="Normal", line_color=PREDICTED, legendrank=2, **line)
    figure.add_scatter(y=values["observed"], name="Observed", line_color=OBSERVED, legendrank=1, **line)
    shade_closed_days(figure, rows["day_type"], timezone)
    shade_spans(figure, [(incident.start, incident.end)], timezone, "Incident", HIGHLIGHT)
    return set_time_axis(figure).update_layout(xaxis_range=[x[0], x[-1]], yaxis_hoverformat=",.4~r")


def plot_highlighted_span(
    frame: pd.DataFrame, start: pd.Timestamp, end: pd.Timestamp, timezone: str, y_title: str, name: str = "Incident"
) -> go.Figure:
    figure = plot_prediction(frame, timezone, y_title, height=340)
    shade_spans(figure, [(start, end)], timezone, name, HIGHLIGHT)
    return figure


def compare_with_normal(frame: pd.DataFrame, incident: Incident, timezone: str, day_count: int) -> pd.DataFrame:
    """Return `day_count` days around the incident's day of largest error, with `low`, `normal` and `high` added.

    These are the 10th, 50th and 90th percentiles by day type and clock time, in the weeks before the incident.
    """
    local = to_wall_clock(frame.index, timezone)
    rows = frame.assign(date=local.normalize(), time=local - local.normalize())
    during = rows[(rows.index >= incident.start) & (rows.index < incident.end)]
    errors = (during["observed"] - during["predicted"]).abs().groupby(during["date"]).sum()
    worst_date = errors.index[int(errors.argmax())] if len(errors) else pd.Timestamp(incident.start.date())
    first = min(worst_date - day_count // 2 * DAY, rows["date"].max() - (day_count - 1) * DAY)

    reference = rows[(rows.index >= incident.start - _REFERENCE_PERIOD) & (rows.index < incident.start)]
    slots = reference.groupby(["day_type", "time"], observed=True)["observed"]
    quantiles = pd.DataFrame({"low": slots.quantile(0.1), "normal": slots.median(), "high": slots.quantile(0.9)})
    rows = rows[rows["date"].between(first, first + (day_count - 1) * DAY)].join(quantiles, on=["day_type", "time"])
    # A day type that the reference period lacks, such as the first open day of a term, uses the prediction instead.
    return rows.fillna({"low": rows["lower"], "normal": rows["predicted"], "high": rows["upper"]})


def plot_normal_comparison(rows: pd.DataFrame, timezone: str, y_title: str) -> go.Figure:
    """Plot the result of `compare_with_normal`."""
    figure, x = create_figure(y_title=y_title, height=340), to_local_milliseconds(rows.index, timezone)
    edge = {"x": x, "mode": "lines", "line": {"width": 0}, "hoverinfo": "skip", "showlegend": False}
    figure.add_scatter(y=rows["low"], **edge)
    figure.add_scatter(y=rows["high"], fill="tonexty", fillcolor=BAND, **edge)
    figure.add_scatter(x=x, y=rows["normal"], name="Normal", mode="lines", line={"color": PREDICTED, "dash": "dot"})
    figure.add_scatter(x=x, y=rows["observed"], name="Observed", mode="lines", line={"color": OBSERVED, "width": 1.6})
    shade_closed_days(figure, rows["day_type"], timezone)
    return set_time_axis(figure).update_layout(xaxis_range=[x[0], x[-1]], yaxis_hoverformat=",.4~r")


def plot_replay(
    frame: pd.DataFrame, incidents: Sequence[Incident], days: tuple[date, date, date], timezone: str, y_title: str
) -> go.Figure:
    """Plot `frame` for the first, current and last of `days`. Future days are blank, and a long period scrolls."""
    first, current, last = days
    first = max(first - LEAD_TIME, current + timedelta(1) - _VISIBLE_PERIOD)
    start = get_local_midnight(first, timezone)
    end = get_local_midnight(min(last + timedelta(1), first + _VISIBLE_PERIOD), timezone)
    rows = frame[frame.index >= start]
    is_predicted = "predicted" in rows
    figure = plot_prediction(rows, timezone, y_title, 300) if is_predicted else plot_readings(rows, timezone, y_title)
    shade_spans(figure, [(incident.start, incident.end) for incident in incidents], timezone, "Incident", HIGHLIGHT)
    mark_raised_times(figure, incidents, timezone)
    x_range = to_local_milliseconds(pd.DatetimeIndex([start, end]), timezone)
    return figure.update_layout(xaxis_range=list(x_range), yaxis_rangemode="tozero")


def mark_raised_times(figure: go.Figure, incidents: Sequence[Incident], timezone: str) -> None:
    """Add a vertical line for each of `incidents`. Only the latest is labelled, since labels would overlap."""
    if not incidents:
        return
    positions = to_local_milliseconds(pd.DatetimeIndex([incident.raised for incident in incidents]), timezone)
    for x in positions:
        figure.add_shape(type="line", x0=x, x1=x, y0=0, y1=1, yref="paper", line={"color": TOO_HIGH, "dash": "dash"})
    label = {"text": "<b>Raised</b>", "showarrow": False, "xanchor": "right", "xshift": -3}
    figure.add_annotation(x=max(positions), y=1, yref="paper", **label)
