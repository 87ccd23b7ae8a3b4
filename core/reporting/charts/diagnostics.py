"""Charts of residuals, feature importance and the convergence of gradient descent."""

import numpy as np
import pandas as pd
import plotly.graph_objects as go

from .theme import (
    BAND,
    GUIDE_LINE,
    NEUTRAL,
    OBSERVED,
    PREDICTED,
    TOO_HIGH,
    TOO_LOW,
    create_figure,
    escape_label,
    shorten_label,
)

_HEIGHT = 300
_MAX_POINTS = 3000


def plot_normal_quantiles(points: pd.DataFrame, unit: str) -> go.Figure:
    figure = create_figure("If residuals were normal", f"Residual, {unit}", _HEIGHT)
    _add_points(figure, points["normal"], points["residual"], "Residuals", OBSERVED, opacity=0.8)
    _add_diagonal(figure, points["normal"], "Normal")
    return figure


def plot_observed_vs_predicted(rows: pd.DataFrame, unit: str) -> go.Figure:
    figure, rows = create_figure(f"Predicted, {unit}", f"Observed, {unit}", _HEIGHT), _sample_rows(rows)
    _add_points(figure, rows["predicted"], rows["observed"], "Readings", OBSERVED)
    _add_diagonal(figure, rows["predicted"], "Exactly right")
    return figure


def plot_temperature_response(rows: pd.DataFrame, temperature_title: str, unit: str) -> go.Figure:
    figure, rows = create_figure(temperature_title, unit, _HEIGHT), _sample_rows(rows)
    _add_points(figure, rows["temperature"], rows["observed"], "Observed", OBSERVED, symbol="circle")
    _add_points(figure, rows["temperature"], rows["predicted"], "Predicted", PREDICTED, symbol="x")
    return figure


def plot_grouped_residuals(groups: pd.DataFrame, x_title: str, unit: str) -> go.Figure:
    """Plot the `mean` residual of each of `groups`, on a bar from `low` to `high`."""
    figure = create_figure(x_title, f"Residual, {unit}", _HEIGHT)
    heights, hover = groups["high"] - groups["low"], "%{base:,.3r} to %{customdata:,.3r}<extra></extra>"
    bars = {"base": groups["low"], "customdata": groups["high"], "hovertemplate": hover, "marker_color": BAND}
    figure.add_bar(x=groups.index, y=heights, name="Middle 80%", **bars)
    _add_points(figure, groups.index.to_series(), groups["mean"], "Mean", OBSERVED, opacity=1, size=7)
    return figure.add_hline(0, line=GUIDE_LINE)


def plot_autocorrelation(by_lag_hours: pd.Series) -> go.Figure:
    figure = create_figure("Days apart", "Correlation of residuals", _HEIGHT)
    figure.add_scatter(x=by_lag_hours.index / 24, y=by_lag_hours, mode="lines", line_color=OBSERVED, name="")
    return figure.add_hline(0, line=GUIDE_LINE).update_yaxes(range=[min(-0.1, by_lag_hours.min() - 0.05), 1])


def plot_permutation_importance(importance: pd.DataFrame) -> go.Figure:
    figure = create_figure("Rise in RMSE when shuffled", height=max(_HEIGHT, 24 * len(importance)))
    mean, labels = importance["mean"], importance.index.map(escape_label)
    error_bars = {"array": importance["high"] - mean, "arrayminus": mean - importance["low"], "color": NEUTRAL}
    figure.add_bar(y=labels, x=mean, orientation="h", marker_color=PREDICTED, error_x=error_bars)
    figure.update_traces(hovertemplate="%{y}: %{x:+.1%}<extra></extra>")
    figure.update_yaxes(tickvals=labels, ticktext=importance.index.map(shorten_label))
    return figure.update_xaxes(tickformat=".0%").update_yaxes(autorange="reversed", type="category")


def plot_training_cost(costs: np.ndarray, exact_cost: float | None = None) -> go.Figure:
    figure = create_figure("Iteration", "Cost", _HEIGHT)
    iterations = np.unique(np.geomspace(1, len(costs), _MAX_POINTS).round().astype(int)) - 1
    figure.add_scatter(x=iterations, y=costs[iterations], mode="lines", line_color=PREDICTED, name="Gradient descent")
    if exact_cost is not None:
        limits = iterations[[0, -1]]
        figure.add_scatter(x=limits, y=[exact_cost] * 2, mode="lines", line=GUIDE_LINE, name="Least squares")
    return figure


def _sample_rows(rows: pd.DataFrame) -> pd.DataFrame:
    return rows.sample(min(len(rows), _MAX_POINTS), random_state=0)


def _add_points(figure: go.Figure, x: pd.Series, y: pd.Series, name: str, colour: str, **style: object) -> None:
    marker = {"color": colour, "size": 4, "opacity": 0.35} | style
    figure.add_scatter(x=x.to_numpy(), y=y.to_numpy(np.float32), mode="markers", name=name, marker=marker)
    figure.update_layout(xaxis_hoverformat=",.3~r", yaxis_hoverformat=",.3~r", legend_itemsizing="constant")


def _add_diagonal(figure: go.Figure, values: pd.Series, name: str) -> None:
    limits = [values.min(), values.max()]
    figure.add_scatter(x=limits, y=limits, mode="lines", name=name, line={"color": PREDICTED, "width": 2})


def _format_signed(value: float) -> str:
    return f"{value:+,.0f}" if abs(value) >= 100 else f"{value:+.3g}"


def plot_residual_histogram(frame: pd.DataFrame, unit: str, bins: int = 60, height: int = 330) -> go.Figure:
    """Plot the residuals of `frame`, their mean, and the mean limits of the prediction interval."""
    rows = frame.dropna(subset=["observed", "predicted"])
    figure = create_figure(f"Observed less predicted ({unit})", "Readings", height)
    if rows.empty:
        return figure
    residuals = rows["observed"] - rows["predicted"]
    edges = np.histogram_bin_edges(residuals, bins)
    is_low, is_high = rows["observed"] < rows["lower"], rows["observed"] > rows["upper"]
    series = (
        ("In the band", ~is_low & ~is_high, PREDICTED),
        ("Too high", is_high, TOO_HIGH),
        ("Too low", is_low, TOO_LOW),
    )
    for name, mask, colour in series:
        counts, _ = np.histogram(residuals[mask], edges)
        figure.add_bar(x=(edges[:-1] + edges[1:]) / 2, y=counts, name=name, marker_color=colour, showlegend=False)

    lower, upper = ((rows[edge] - rows["predicted"]).mean() for edge in ("lower", "upper"))
    full_height = {"yref": "paper", "y0": 0, "y1": 1, "showlegend": True}
    band = {"fillcolor": BAND, "line": {"width": 0}, "layer": "below"}
    band_name = f"Mean band: {_format_signed(lower)} to {_format_signed(upper)}"
    figure.add_shape(type="rect", x0=lower, x1=upper, name=band_name, **band, **full_height)
    mean, line = residuals.mean(), {"color": OBSERVED, "dash": "dot", "width": 1.5}
    figure.add_shape(type="line", x0=mean, x1=mean, name=f"Mean: {_format_signed(mean)}", line=line, **full_height)
    return figure.update_layout(
        barmode="stack", showlegend=True, bargap=0.08, hovermode="x unified", xaxis_hoverformat=",.3~r"
    )
