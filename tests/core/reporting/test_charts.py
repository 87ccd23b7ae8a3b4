import re

import numpy as np
import pandas as pd
import pytest

from core.domain.incident import Incident
from core.domain.incident_kind import Kind
from core.reporting.charts.diagnostics import plot_residual_histogram
from core.reporting.charts.incident import compare_with_normal
from core.reporting.charts.prediction import plot_prediction
from core.reporting.charts.svg import LEFT, TOP, WIDTH, build_svg_chart
from core.reporting.charts.timeline import downsample

TIMEZONE = "America/New_York"


def make_prediction_frame(days, interval="15min"):
    """Return an exact prediction of 80 in weekday working hours and otherwise 50, with a band of ±5."""
    start = pd.Timestamp("2021-01-04")
    index = pd.date_range(start, start + pd.Timedelta(days, "D"), freq=interval, tz=TIMEZONE, inclusive="left")
    is_open = index.day_of_week < 5
    predicted = 50.0 + 30 * (is_open & (index.hour >= 8) & (index.hour < 16))
    columns = {"observed": predicted, "predicted": predicted, "lower": predicted - 5, "upper": predicted + 5}
    return pd.DataFrame(columns | {"day_type": np.where(is_open, "open", "closed")}, index.tz_convert("UTC"))


def get_trace(figure, name):
    return next(figure.select_traces({"name": name}))


def test_five_years_fit_in_two_megabytes_with_every_peak_and_gap():
    frame, rng = make_prediction_frame(5 * 365), np.random.default_rng(0)
    frame["observed"] += rng.normal(0, 2, len(frame))
    positions = np.arange(500, len(frame) - 800, 1777)
    peaks = 100.0 + np.arange(len(positions))
    frame.iloc[positions, 0], frame.iloc[positions + 400, 0], frame.iloc[positions + 800, 0] = peaks, -peaks, np.nan

    figure = plot_prediction(frame, TIMEZONE, "kWh")

    assert len(figure.to_json()) < 2_000_000
    assert set(peaks) <= set(get_trace(figure, "Too high").y)
    assert set(-peaks) <= set(get_trace(figure, "Too low").y)
    assert np.isnan(get_trace(figure, "Observed").y).sum() == len(positions)


def test_a_quarter_is_not_downsampled():
    frame = make_prediction_frame(92)
    assert downsample(frame).equals(frame)


def test_timestamps_and_closed_days_are_local_across_a_clock_change():
    figure = plot_prediction(make_prediction_frame(71).loc["2021-03-12 05:00Z":], TIMEZONE, "kWh")
    assert pd.to_datetime(get_trace(figure, "Observed").x[0], unit="ms") == pd.Timestamp("2021-03-12 00:00")
    assert figure.layout.shapes[0].path == "M2021-03-13_00:00,0V1H2021-03-15_00:00V0Z"


def test_histogram_counts_each_reading_once_and_marks_mean_and_band():
    frame = make_prediction_frame(10, "1h")
    frame.iloc[:24, 0] += 23.9
    frame.iloc[-1, 0] = np.nan

    figure = plot_residual_histogram(frame, "kWh", bins=20)

    assert [(bar.name, bar.y.sum(), len(bar.y)) for bar in figure.data] == [
        ("In the band", 215, 20),
        ("Too high", 24, 20),
        ("Too low", 0, 20),
    ]
    band, mean = figure.layout.shapes
    assert (band.x0, band.x1, mean.x0) == pytest.approx((-5, 5, 2.4))


def test_normal_week_uses_readings_before_the_incident():
    frame = make_prediction_frame(70, "1h")
    start, end = pd.Timestamp("2021-02-22", tz=TIMEZONE), pd.Timestamp("2021-03-12", tz=TIMEZONE)
    frame.loc[start:end, ["observed", "predicted"]] += 10
    frame.loc["2021-03-03 17:00Z", "observed"] += 1
    incident = Incident("Hall", start, end, start, Kind.BASELOAD_RISE, 5, 1000)

    week = compare_with_normal(frame, incident, TIMEZONE, 7)

    assert (week["date"].min(), len(week)) == (pd.Timestamp("2021-02-28"), 168)
    assert (week["predicted"] - week["normal"] == 10).all()


def test_svg_chart_keeps_its_peak_and_breaks_at_gaps():
    index = pd.date_range("2024-03-01", periods=12_000, freq="5min", tz=TIMEZONE)  # includes a clock change
    rows = pd.DataFrame({"observed": 10.0, "day_type": "open"}, index)
    rows.iloc[3000, 0], rows.iloc[6000:6100, 0] = 500, np.nan
    chart = build_svg_chart(rows, "Gym", "kW", 300)
    assert chart.observed.count("M") == 2 and "nan" not in chart.observed
    x, y = np.array(re.findall(r"[\d.]+", chart.observed.replace("h0", "")), float).reshape(-1, 2).T
    assert (chart.y_ticks[-1], y.min()) == ((TOP, "500"), TOP)
    assert x[y.argmin()] == pytest.approx(LEFT + (WIDTH - LEFT) / 4, abs=1)
    assert build_svg_chart(rows.assign(observed=np.nan), "Gym", "kW", 300).observed == ""
