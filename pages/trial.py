"""The Try a fault page: inject faults into a copy of a meter, and show whether and when they are detected."""

import streamlit as st

from core.domain.incident_kind import Kind
from core.evaluation.fault_injection import list_fault_sizes, list_faults, run_fault_injection
from core.evaluation.replay import choose_injection_start, get_evaluated_range
from core.reporting.charts.incident import (
    build_incident_frame,
    mark_raised_times,
    plot_highlighted_span,
    plot_incident,
    select_with_margin,
)
from core.reporting.injection import describe_miss
from core.reporting.sentences import describe_incident, describe_injection
from core.service.cache import compute_model_key
from pages.components import context, model_context
from pages.components.cache import compute_cached
from pages.components.charts import show_chart
from pages.components.detection_limits import show_detection_limits
from pages.components.tabs import show_open_tab
from pages.components.text import escape_markdown, format_axis_title


def show_single_fault() -> None:
    with st.container():
        meter, site, settings = context.get_meter_name(), model_context.get_site(), model_context.get_settings()
        records = context.get_evaluated_service().list_incident_records(meter)
        real_incidents = [record.incident for record in records if not record.is_withdrawn]
        predictions = model_context.get_peer_predictions(meter)
    min_day, max_day = get_evaluated_range(predictions[meter], site.timezone)

    with st.container(horizontal=True, vertical_alignment="bottom", gap="medium"):
        faults = list_faults(site.meters[meter])
        kind: Kind = st.selectbox("Fault", list(faults), format_func=lambda kind: faults[kind].split(",")[0], width=420)
        default_day = choose_injection_start(real_incidents, site.get_calendar(meter), min_day, max_day)
        tooltip = "It begins at the first chance from this day on."
        start_day = st.date_input("From", default_day, min_day, max_day, help=tooltip, format="YYYY-MM-DD", width=140)
        tooltip = f"As a share of the meter's {'output' if kind == Kind.LOST_OUTPUT else 'mean load'}."
        size = st.select_slider("Size", list_fault_sizes(kind), 0.4, "{:.0%}".format, help=tooltip, width=220)

    with st.container():
        injection = compute_cached(
            ("fault injection", compute_model_key(site, settings), meter, kind, start_day, size, site.sensitivity),
            lambda _: run_fault_injection(site, settings, meter, kind, start_day, size, site.sensitivity, predictions),
            "Trying the fault",
        )
    headline, description = describe_injection(injection)
    with st.container(gap=None):
        st.header(headline, anchor=False)
        st.write(escape_markdown(description))

    start, end, y_title = injection.start, injection.end, format_axis_title(site.meters[meter])
    if incident := injection.incident:
        frame = build_incident_frame(injection.site, injection.prediction, incident, site.sensitivity)
        figure = plot_incident(select_with_margin(frame, start, end), incident, site.timezone, y_title)
        mark_raised_times(figure, [incident], site.timezone)
    else:
        rows = select_with_margin(injection.prediction.frame, start, end)
        figure = plot_highlighted_span(rows, start, end, site.timezone, y_title, "Trial fault")
    show_chart(figure, f"Trial, {site.get_display_name(meter)}, {kind}", "trial")
    if incident:
        title, text = describe_incident(incident, site.get_display_name)
        st.info(
            escape_markdown(f"{title}. {text}"), title="How it would have been listed", icon=":material/notifications:"
        )
    else:
        st.warning(escape_markdown(describe_miss(injection)), icon=":material/notifications_off:")


st.markdown(":violet-badge[:material/science: Trial] Faults are made up, in a scratch copy. Nothing is stored or sent.")
show_open_tab({"One fault": show_single_fault, "What would be caught?": show_detection_limits}, "view")
