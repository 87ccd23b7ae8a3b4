"""The "Old faults" tab: spans of the training period that were excluded from training."""

import streamlit as st

from core.formatting import format_count, format_timestamp
from core.models.predict import MAX_PEER_GROUP_SIZE
from core.reporting.charts.incident import plot_highlighted_span, select_with_margin
from pages.components import context, model_context
from pages.components.charts import show_zoomable_chart
from pages.components.header import show_meter_selector
from pages.components.text import format_axis_title


def show_training_outliers() -> None:
    st.caption("These stretches of the learning period looked like faults, so the model did not learn them as normal.")
    site = model_context.get_site()
    timezone, is_large = site.timezone, len(site.meters) > MAX_PEER_GROUP_SIZE
    if is_large:
        show_meter_selector()
    predictions = model_context.get_predictions([context.get_meter_name()] if is_large else None)
    spans = [
        (meter, start.tz_convert(timezone), end.tz_convert(timezone))
        for meter, prediction in predictions.items()
        for start, end in prediction.screened_spans
    ]
    if not spans:
        st.success("None was found.", icon=":material/check_circle:")
        return
    meter, start, end = st.selectbox(
        f"{format_count(len(spans), 'old fault')}, longest first",
        sorted(spans, key=lambda span: span[1] - span[2]),
        format_func=lambda span: f"{site.get_display_name(span[0])}: {' to '.join(map(format_timestamp, span[1:]))}",
        width=520,
    )
    y_title = format_axis_title(site.meters[meter])
    show_zoomable_chart(
        select_with_margin(predictions[meter].frame, start, end),
        lambda rows: plot_highlighted_span(rows, start, end, timezone, y_title, "Kept out of learning"),
        timezone,
        f"{meter}, an old fault",
        "old fault",
    )
