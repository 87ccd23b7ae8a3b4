"""The Meter page: one meter against its prediction, and the habitual use that never becomes an incident."""

import pandas as pd
import plotly.graph_objects as go
import streamlit as st

from core.analytics.incident_groups import IncidentGroup
from core.analytics.usage import compute_usage
from core.errors import MeterwatchError
from core.formatting import format_date
from core.models.prediction import Prediction
from core.reporting.charts.prediction import PERIOD_DAYS, plot_prediction, plot_readings, select_period_rows
from core.reporting.charts.theme import HIGHLIGHT
from core.reporting.charts.timeline import shade_spans, to_local_milliseconds
from core.reporting.key_figures import build_meter_figures
from pages.components import context, model_context
from pages.components import meter_cards as cards
from pages.components.charts import show_zoomable_chart
from pages.components.summaries import show_incident_cards, show_key_figures
from pages.components.tabs import show_open_tab
from pages.components.text import escape_markdown, format_axis_title

service, site, meter = context.get_evaluated_service(), model_context.get_site(), context.get_meter_name()
usage = compute_usage(site, meter)
first_day, last_day = usage.rows.index[0].date(), usage.rows.index[-1].date()
records = [record for record in service.list_incident_records(meter) if not record.is_dismissed]
incidents = [record.incident for record in records]
prediction: Prediction | None = None
try:
    prediction = model_context.get_prediction(meter)
except MeterwatchError as error:  # too little history, which the other tabs do not need
    failure_message = str(error)


def plot_with_incidents(rows: pd.DataFrame) -> go.Figure:
    # Cloud makes a prediction of output useless, so lost output is not detected from one.
    plot = plot_readings if usage.is_output else plot_prediction
    figure = plot(rows, site.timezone, format_axis_title(usage.meter))
    spans = [(each.start, each.end) for each in incidents if each.start <= rows.index[-1] and each.end > rows.index[0]]
    shade_spans(figure, spans, site.timezone, "Incident", HIGHLIGHT)
    return figure.update_layout(height=340, xaxis_range=list(to_local_milliseconds(rows.index[[0, -1]], site.timezone)))


def show_prediction() -> None:
    if prediction is None:
        st.info(escape_markdown(failure_message), icon=":material/hourglass:")
        return
    with st.card(title := "Output" if usage.is_output else "Observed against predicted"):
        with st.container(horizontal=True):
            period = st.segmented_control(
                "Show a", list(PERIOD_DAYS), default="Month", required=True, key="period", bind="query-params"
            )
            day = st.date_input("Around the day", None, first_day, last_day, key="day", width=150, bind="query-params")
        rows = select_period_rows(prediction, site.timezone, period, day)
        show_zoomable_chart(rows, plot_with_incidents, site.timezone, title, "meter chart")
        for note in () if usage.is_output else prediction.notes:
            st.caption(escape_markdown(note))
    st.header("Incidents", anchor=False)
    if not records:
        start = prediction.evaluation_start.tz_convert(site.timezone)
        st.caption(f"None since {format_date(start, short=True)}, when judging began.")
    latest_first = sorted(records, key=lambda record: record.incident.end, reverse=True)
    show_incident_cards([IncidentGroup([record]) for record in latest_first], site, page_size=5)
    if not usage.is_output:
        cards.show_excess_card(usage, prediction, incidents)


def show_habits() -> None:
    with st.grid(2, min_column_width=380):
        cards.show_out_of_hours_card(usage)
        if usage.has_intraday_resolution:
            cards.show_load_profiles_card(usage)
    if usage.has_intraday_resolution:
        cards.show_hourly_heatmap_card(usage)


def show_baseload_and_peaks() -> None:
    if not usage.has_intraday_resolution:
        st.info("These need readings at least every six hours. Ask the supplier for interval data.")
        return
    with st.grid(2, min_column_width=380):
        cards.show_baseload_card(usage)
        cards.show_peaks_card(usage)


def show_comparisons() -> None:
    cards.show_holidays_card(usage)
    with st.grid(2, min_column_width=380):
        cards.show_target_card(usage)
        cards.show_floor_area_card(usage)


role = {"consumption": "", "net": ", net of generation"}.get(usage.meter.role, f" {usage.meter.role}")
span = f"read from {format_date(first_day, short=True)} to {format_date(last_day, short=True)}"
part_of = f" It is part of {site.get_display_name(main_meter)}." if (main_meter := site.main_meters.get(meter)) else ""
st.caption(escape_markdown(f"{site.get_display_name(meter)}: {usage.meter.commodity}{role}, {span}.{part_of}"))
show_key_figures(build_meter_figures(usage, prediction, site.get_meter_config(meter).supply_capacity_kw))

views = {
    "Against normal": show_prediction,
    "Habits": show_habits,
    "Baseload and peaks": show_baseload_and_peaks,
    "Comparisons": show_comparisons,
}
if usage.is_output:  # baseload, out-of-hours use and targets are advice for consumption
    views = {"Output": show_prediction}
    if usage.has_intraday_resolution:
        views["Hour by hour"] = lambda: cards.show_hourly_heatmap_card(usage)
show_open_tab(views, "view")
