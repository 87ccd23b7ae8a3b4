"""Time series of readings, of their prediction and its interval, and of the temperature."""

from datetime import date

import numpy as np
import pandas as pd
import plotly.graph_objects as go

from ...domain.time import DAY, get_local_midnight
from ...models.prediction import Prediction
from .theme import BAND, OBSERVED, PREDICTED, TOO_HIGH, TOO_LOW, create_figure
from .timeline import downsample, set_time_axis, shade_closed_days, to_local_milliseconds

PERIOD_DAYS = {"Week": 7, "Month": 31, "Quarter": 92, "Year": 365}


def select_period_rows(prediction: Prediction, timezone: str, period: str, centre: date | None) -> pd.DataFrame:
    """Return the rows of the latest `period`, or of the one around `centre`, shifted to lie within `prediction`."""
    index, length = prediction.frame.index, PERIOD_DAYS[period] * DAY
    end = min(get_local_midnight(centre, timezone) + (DAY + length) / 2, index[-1]) if centre else index[-1]
    end = max(end, index[0] + length)
    return prediction.frame[(index >= end - length) & (index <= end)]


def plot_prediction(frame: pd.DataFrame, timezone: str, y_title: str, height: int = 400) -> go.Figure:
    """Plot rows of `Prediction.frame`. A long period is downsampled, which preserves its peaks."""
    rows = frame[["observed", "predicted", "lower", "upper"]]
    rows = downsample(rows.assign(exceedance=rows["observed"] - rows["observed"].clip(rows["lower"], rows["upper"])))
    x = to_local_milliseconds(rows.index, timezone)
    observed, predicted, lower, upper, exceedance = rows.to_numpy(np.float32).T
    figure, is_dense = create_figure(y_title=y_title, height=height), len(x) >= 1500

    def add_line(name: str, y: np.ndarray, colour: str, width: float, **options: object) -> None:
        figure.add_scatter(x=x, y=y, name=name, mode="lines", line={"color": colour, "width": width}, **options)

    def add_markers(name: str, mask: np.ndarray, colour: str, symbol: str) -> None:
        marker = {"color": colour, "symbol": symbol, "size": 5 if is_dense else 7}
        figure.add_scatter(x=x[mask], y=observed[mask], name=name, mode="markers", marker=marker, hoverinfo="skip")

    band = {"legendgroup": "band", "legendrank": 3}
    add_line("Band", lower, BAND, 0, showlegend=False, hovertemplate="Band from %{y}<extra></extra>", **band)
    band |= {"fill": "tonexty", "fillcolor": BAND}
    add_line("Band", upper, BAND, 0, hovertemplate="Band to %{y}<extra></extra>", **band)
    add_line("Predicted", predicted, PREDICTED, 1.4, legendrank=2)
    add_line("Observed", observed, OBSERVED, 0.9 if is_dense else 1.3, legendrank=1)
    add_markers("Too high", exceedance > 0, TOO_HIGH, "triangle-up")
    add_markers("Too low", exceedance < 0, TOO_LOW, "triangle-down")
    if "day_type" in frame:
        shade_closed_days(figure, frame["day_type"], timezone)
    x_range = [x[0], x[-1]] if len(x) > 1 else None
    return set_time_axis(figure).update_layout(xaxis_range=x_range, yaxis_hoverformat=",.4~r")


def plot_readings(frame: pd.DataFrame, timezone: str, y_title: str) -> go.Figure:
    """Plot the column `observed` of `frame`, which has a UTC index."""
    figure, rows = set_time_axis(create_figure(y_title=y_title, height=260)), downsample(frame)
    x, y = to_local_milliseconds(rows.index, timezone), rows["observed"].to_numpy()
    return figure.add_scatter(x=x, y=y, name="Observed", line={"color": OBSERVED, "width": 1})


def plot_temperature(weather: pd.DataFrame, timezone: str) -> go.Figure:
    """Plot the minimum, mean and maximum of each local day."""
    days = weather["temperature_c"].tz_convert(timezone).tz_localize(None).resample("D").agg(["min", "mean", "max"])
    days = days.round(1)
    figure = create_figure(y_title="Outdoor temperature (°C)", height=240)
    range_bars = {"base": days["min"], "y": days["max"] - days["min"], "marker": {"color": BAND, "line": {"width": 0}}}
    figure.add_bar(x=days.index, name="Lowest to highest", hoverinfo="skip", **range_bars)
    figure.add_scatter(x=days.index, y=days["mean"], name="Daily mean", line={"color": PREDICTED, "width": 1.5})
    return figure.update_layout(bargap=0, hovermode="x")
