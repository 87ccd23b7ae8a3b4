"""Observed against predicted for one meter, with the model's settings."""

from dataclasses import replace
from functools import partial
from typing import Any

import pandas as pd
import streamlit as st

from core.evaluation.metrics import scorecard
from core.evaluation.stages import score_stages
from core.formatting import format_date
from core.io.settings_file import format_settings_file
from core.models.inspection import build_feature_table
from core.reporting.charts.diagnostics import plot_residual_histogram
from core.reporting.charts.prediction import plot_prediction
from core.result import predictions_table
from core.service.cache import compute_model_key
from pages.components import context, model_context
from pages.components.cache import compute_cached
from pages.components.charts import show_chart, show_csv_download, show_zoomable_chart
from pages.components.explore.model_toolbar import show_model_toolbar
from pages.components.explore.scores import describe_scorecard, show_scorecard, show_stages
from pages.components.overrides_notice import show_overrides_notice
from pages.components.quick_upload import show_findings, show_quick_upload
from pages.components.text import escape_markdown, format_axis_title

PERIOD_DAYS = {"2 weeks": 14, "7 weeks": 49, "Judged": None, "All": None}
BIN_COUNTS = (10, 20, 40, 60, 100, 150, 250)
OPTIONS: dict[str, Any] = {"label_visibility": "collapsed", "persist_state": "session", "bind": "query-params"}


def show_prediction() -> None:
    with st.container(horizontal=True, vertical_alignment="center"):
        show_quick_upload()
        st.caption("What this meter used, against what the model expected.")
    with st.container(horizontal=True, gap="xsmall"):
        show_model_toolbar()

    summary = st.container()
    with summary:
        show_overrides_notice()
        show_findings()
        site, settings, meter = model_context.get_site(), model_context.get_settings(), context.get_meter_name()
        prediction = model_context.get_prediction(meter)

    name = site.get_display_name(meter)
    timezone, unit, evaluated = site.timezone, site.meters[meter].unit, prediction.judged
    default_rows = prediction.frame if evaluated.empty else evaluated
    scores = scorecard(prediction, timezone)
    summary.markdown(describe_scorecard(scores, unit))
    if prediction.is_provisional:
        summary.markdown(":orange-badge[Provisional] :small[It has not yet seen every season.]")
    for note in prediction.notes:
        summary.caption(f":material/info: {escape_markdown(note)}")

    index = pd.DatetimeIndex(prediction.frame.index).tz_convert(timezone)
    first_day, last_day = (format_date(day, short=True) for day in index[index < prediction.evaluation_start][[0, -1]])
    caption = f"Learned from {first_day} to {last_day}."
    with st.card("Observed against predicted", caption=caption, height="content") as card:
        period = card.header_extras.segmented_control(
            "Period", list(PERIOD_DAYS), default="7 weeks", required=True, key="period", **OPTIONS
        )
        frame = prediction.frame if period == "All" else default_rows
        if days := PERIOD_DAYS[period]:
            frame = frame[frame.index > index[-1] - pd.Timedelta(days=days)]
        plot = partial(plot_prediction, timezone=timezone, y_title=format_axis_title(site.meters[meter]))
        show_zoomable_chart(frame, plot, timezone, f"{name}, observed against predicted", "prediction")

    @st.fragment
    def show_histogram() -> None:
        caption = "Of the learning period." if evaluated.empty else "Of the judged period."
        with st.card("Residuals", caption=caption, height="content") as card:
            bin_count = card.header_extras.selectbox(
                "Bins", BIN_COUNTS, 3, "{} bins".format, "bins", width=120, **OPTIONS
            )
            figure = plot_residual_histogram(default_rows, unit, bin_count, height=260)
            show_chart(figure, f"{name}, histogram of residuals", "histogram")

    def export_features() -> pd.DataFrame:
        return build_feature_table(site, settings, meter).tz_convert(timezone).reset_index(names="timestamp")

    show_histogram()
    with st.card("Accuracy", caption="On the judged period, which the model had not learned from.", height="content"):
        show_scorecard(scores.rename(columns={"model": "Model", "last_week": "Same time last week"}), unit)

    with st.container():
        if not evaluated.empty:
            key = "stages", compute_model_key(site, settings), meter
            show_stages(compute_cached(key, lambda _: score_stages(site, settings, prediction), "Scoring each stage"))

    with st.container(horizontal=True, vertical_alignment="center", gap="xsmall"):
        show_csv_download(
            "Predictions", lambda: predictions_table(site, {meter: prediction}).assign(meter=name), "predictions.csv"
        )
        show_csv_download("Feature table", export_features, "features.csv")
        st.download_button(
            "Settings file",
            lambda: format_settings_file(replace(site, settings=settings, calendar=site.get_calendar(meter))),
            "settings.json",
            "application/json",
            help="These choices and the calendar, for `meterwatch check --settings`.",
            on_click="ignore",
            icon=":material/download:",
        )
