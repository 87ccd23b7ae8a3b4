"""Charts that compare model runs, and the coverage of a forecast's prediction interval."""

import pandas as pd
import plotly.graph_objects as go

from .theme import GUIDE_LINE, NEUTRAL, OBSERVED, PREDICTED, TOO_HIGH, create_figure, escape_label, shorten_label

_VERDICT_STYLES = {
    "better": (PREDICTED, "circle"),
    "worse": (TOO_HIGH, "x"),
    "no clear difference": (NEUTRAL, "circle-open"),
    "too little data": (NEUTRAL, "square-open"),
    "reference": (OBSERVED, "diamond"),
}


def plot_metric_changes(rows: pd.DataFrame, x_title: str, number_format: str) -> go.Figure:
    """Plot each run's change from the reference run, with its confidence interval. `rows` cover one metric."""
    figure = _create_run_figure(rows, x_title, number_format)
    for verdict, runs in rows.groupby("verdict", sort=False):
        colour, symbol = _VERDICT_STYLES[str(verdict)]
        style = {"marker": {"color": colour, "symbol": symbol, "size": 10}, "name": str(verdict)}
        _add_error_bars(figure, runs, "change", "change_low", "change_high", colour, **style)
    return figure.add_vline(0, line=GUIDE_LINE)


def plot_seed_ranges(rows: pd.DataFrame, x_title: str, number_format: str) -> go.Figure:
    """Plot each run's mean, minimum and maximum over the seeds."""
    figure = _create_run_figure(rows, x_title, number_format)
    _add_error_bars(figure, rows, "value", "seed_min", "seed_max", PREDICTED, marker_color=PREDICTED, name="")
    return figure


def plot_run_times(rows: pd.DataFrame) -> go.Figure:
    figure = _create_run_figure(rows, "Seconds for one trial", ".2f")
    return figure.add_bar(
        x=rows["seconds_per_trial"], y=rows["run"].map(escape_label), orientation="h", marker_color=NEUTRAL, name=""
    )


def plot_forecast_coverage(scores: pd.DataFrame) -> go.Figure:
    """Plot the backtest's coverage by horizon in days."""
    figure = create_figure("Days ahead", "Readings inside the band", 280)
    hover = "Day %{x}: %{y:.1%}, on %{customdata} earlier days<extra></extra>"
    line = {"line_color": PREDICTED, "customdata": scores["days"], "hovertemplate": hover}
    figure.add_scatter(x=scores.index, y=scores["coverage"], mode="lines+markers", **line)
    figure.add_hline(0.95, line=GUIDE_LINE, annotation_text="Aim")
    y_min = min(0.8, scores["coverage"].min() - 0.02)
    return figure.update_xaxes(dtick=1).update_yaxes(tickformat=".0%", range=[y_min, 1.005])


def _create_run_figure(rows: pd.DataFrame, x_title: str, number_format: str) -> go.Figure:
    figure = create_figure(x_title, height=130 + 30 * len(rows))
    order, labels = rows["run"].map(escape_label)[::-1], [shorten_label(name, 26) for name in rows["run"][::-1]]
    figure.update_yaxes(type="category", categoryorder="array", categoryarray=order, range=[-0.5, len(rows) - 0.5])
    figure.update_yaxes(showgrid=False, tickvals=order, ticktext=labels)
    trimmed_format = f"{number_format[:-1]}~{number_format[-1]}"
    return figure.update_xaxes(tickformat=trimmed_format, hoverformat=number_format, showgrid=True)


def _add_error_bars(
    figure: go.Figure, rows: pd.DataFrame, centre: str, low: str, high: str, colour: str, **style: object
) -> None:
    error_bars = {"array": rows[high] - rows[centre], "arrayminus": rows[centre] - rows[low], "color": colour}
    figure.add_scatter(x=rows[centre], y=rows["run"].map(escape_label), mode="markers", error_x=error_bars, **style)
