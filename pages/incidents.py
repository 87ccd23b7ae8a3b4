"""The Incidents page: what was not normal, costliest first."""

from functools import partial

import streamlit as st

from core.detection.incidents import ALERTS_PER_METER_YEAR
from core.models.predict import MAX_PEER_GROUP_SIZE
from core.result import incidents_table
from pages import session
from pages.components import context
from pages.components.cache import show_progress
from pages.components.charts import show_csv_download
from pages.components.incident_detail import show_incident_detail
from pages.components.incident_list import (
    get_selected_incident,
    show_alert_rate,
    show_filter_inputs,
    show_incident_table,
    show_sensitivity_slider,
    show_totals,
)
from pages.components.overrides_notice import show_overrides_notice
from pages.components.prefetch import PREFETCHER
from pages.components.sub_meters import show_sub_meter_prompt
from pages.components.tabs import show_open_tab
from pages.components.training_outliers import show_training_outliers

if (view := session.QueryParameter("list").get()) == "What would be caught?":  # a tab of this page in version 0.1
    meter = session.QueryParameter(session.METER).get()
    st.switch_page("pages/trial.py", query_params={"view": view} | ({"meter": meter} if meter else {}))

with st.container():
    show_overrides_notice("The choices that you are trying on the Model page are not used here.")
    service = context.get_evaluated_service()
    show_sub_meter_prompt()
config = service.load_config()

toolbar = st.container(horizontal=True, vertical_alignment="center", gap="medium")
with toolbar:
    sensitivity = show_sensitivity_slider(config)
with st.container(), show_progress("Looking for incidents") as progress:
    ledger = service.preview_ledger(sensitivity, progress)
    records = ledger.records
with toolbar:
    show_alert_rate(ledger, sensitivity, config)
    with st.container(horizontal=True, width="content", gap="xsmall"):
        incident_filter = show_filter_inputs(records, config)
        groups = incident_filter.select_groups(ledger)
        incidents = [incident for group in groups for incident in group.incidents]
        show_csv_download("Download", lambda: incidents_table(incidents, config.get_display_name), "incidents.csv")


def show_incidents() -> None:
    with st.container():
        selected = get_selected_incident(records, groups)
        if groups:
            show_totals(groups, incident_filter.active_count, config)
            show_incident_table(groups, selected, config)
        elif records:
            st.info("No incident passes the filter. Widen it under Filter.", icon=":material/filter_list:")
        elif service.load_daily_totals(1).empty:
            st.info(
                "No meter can be judged yet. The first alerts come in a meter's second week.",
                icon=":material/hourglass:",
            )
        else:
            st.success("No incident was found. A higher sensitivity looks for smaller ones.", icon=":material/check:")
    if selected:
        related = next((group.incidents for group in groups if selected in group.incidents), [selected])
        show_incident_detail(selected, related, config, sensitivity)


show_open_tab({"Found": show_incidents, "Old faults": show_training_outliers}, "list")
if len(ledger.meters) <= MAX_PEER_GROUP_SIZE:
    for level in sorted(ALERTS_PER_METER_YEAR, key=lambda level: (abs(level - sensitivity), -level)):
        PREFETCHER.submit((service.database, service.id, level), partial(service.preview_ledger, level))
