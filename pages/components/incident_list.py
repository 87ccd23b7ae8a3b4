"""The table of incidents, its filter and sensitivity, and the selected incident."""

from collections.abc import Iterator, Sequence
from datetime import date
from itertools import chain
from typing import Any

import pandas as pd
import streamlit as st

from core.analytics.incident_filter import IncidentFilter, Status
from core.analytics.incident_groups import IncidentGroup
from core.analytics.ledger import Ledger
from core.detection.incidents import ALERTS_PER_METER_YEAR
from core.domain.config import SiteConfig
from core.domain.incident import Incident
from core.domain.incident_kind import Kind
from core.domain.incident_record import IncidentRecord
from core.formatting import format_count
from core.reporting.sentences import ENDED, ONGOING, WITHDRAWN
from pages import session
from pages.components import context
from pages.components.links import get_incident_key
from pages.components.styles import INCIDENT_TABLE_KEY
from pages.components.text import escape_markdown

_STATUSES: dict[str, Status] = {
    "All but dismissed": "active",
    "Still going on": "open",
    "With no verdict": "unreviewed",
    "Dismissed": "dismissed",
}
_ROW_HEIGHT = 33
_MAX_VISIBLE_ROWS = 30
_LEVEL_LABELS = {1: "Lowest", 2: "Low", 3: "Medium", 4: "High", 5: "Highest"}


def show_filter_inputs(records: Sequence[IncidentRecord], config: SiteConfig) -> IncidentFilter:
    """Show the inputs, which are bound to the URL so that a filtered list can be shared."""
    options: dict[str, Any] = {"bind": "query-params", "on_change": session.INCIDENT.clear}
    meters = context.get_meter_summaries()
    assignees = sorted({"", *(record.assignee for record in records)}, key=str.casefold)
    with st.popover("Filter", icon=":material/filter_list:"), st.container(width=340):
        return IncidentFilter(
            st.multiselect("Meters", meters, None, config.get_display_name, "meters", placeholder="All", **options),
            st.multiselect("Kinds", list(Kind), None, str.capitalize, "kinds", placeholder="All", **options),
            _STATUSES[st.selectbox("Status", list(_STATUSES), key="status", **options)],
            st.date_input("Going on since", None, date(1990, 1, 1), key="since", format="YYYY-MM-DD", **options),
            st.number_input("Costing at least", 0, step=50, key="cost", **options),
            st.multiselect(
                "Assigned to",
                assignees,
                None,
                lambda name: name or "(nobody)",
                "assignees",
                placeholder="All",
                **options,
            ),
        )


def get_selected_incident(records: Sequence[IncidentRecord], groups: Sequence[IncidentGroup]) -> Incident | None:
    """Return the incident whose id or key is in `?incident=`, even if it is filtered out, or else the first."""
    if reference := session.INCIDENT.get():
        listed = (record for group in groups for record in group)  # first, since a filter changes what is counted
        for record in chain(listed, records, _load_stored_records()):
            if reference in (str(record.id), get_incident_key(record.incident)):
                if record.is_withdrawn and not record.is_accepted:
                    notice = "The incident below was not found again when the site was last judged."
                    st.caption(f":material/history: {notice}")
                return record.incident
        st.caption(":material/link_off: The incident in this link is not among this site's.")
    return groups[0].primary.incident if groups else None


def _load_stored_records() -> Iterator[IncidentRecord]:
    yield from context.get_service().list_incident_records()


def _describe_status(group: IncidentGroup) -> str:
    record = group.primary
    if record.verdict:
        return record.verdict.capitalize()
    if record.is_snoozed(date.today()):
        return "Snoozed"
    if record.is_withdrawn:
        return WITHDRAWN
    if group.is_explained:
        return "Not waste"
    if record.incident.is_possible_new_normal:
        return "New normal?"
    return (ONGOING if group.is_open else ENDED) + ", provisional" * record.incident.is_provisional


def _build_row(group: IncidentGroup, config: SiteConfig) -> dict[str, object]:
    incident, other_count = group.primary.incident, len({incident.meter for incident in group.incidents}) - 1
    others = f" and {format_count(other_count, 'other')}" if other_count else ""
    prefix = "urgent: " if group.is_urgent and group.is_open else ""
    return {
        "Status": _describe_status(group),
        "Cost": group.cost or float("nan"),
        "Meter": config.get_display_name(incident.meter) + others,
        "What happened": (prefix + (incident.explanation or incident.kind)).capitalize(),
        "Assigned to": ", ".join(group.assignees),
        "From": group.start.tz_localize(None),
        "To": group.end.tz_localize(None),
    }


def show_totals(groups: Sequence[IncidentGroup], filter_count: int, config: SiteConfig) -> None:
    active_groups = [group for group in groups if not group.primary.is_dismissed]
    explained_count = sum(group.is_explained for group in groups)
    cost = sum(group.cost for group in active_groups or groups)
    text = f"**{format_count(len(groups) - explained_count, 'incident')}**"
    if cost:
        label = "of waste" if active_groups else "that is not counted as waste"
        text += f", with **{escape_markdown(config.prices.format_money(cost))}** {label}"
    if explained_count:
        text += f", and {format_count(explained_count, 'explained change')}"
    badges = [f":blue-badge[{format_count(filter_count, 'filter')} on]"] if filter_count else []
    if urgent_count := sum(group.is_urgent and group.is_open for group in groups):
        badges.append(f":red-badge[:material/priority_high: {urgent_count:,} urgent]")
    st.markdown(" ".join([f"{text}. Select one to see it.", *badges]))


def show_incident_table(groups: Sequence[IncidentGroup], selected: Incident | None, config: SiteConfig) -> None:
    """Show one row for each of `groups`. Selecting a row sets `?incident=`."""
    references = [str(group.primary.id or get_incident_key(group.primary.incident)) for group in groups]
    key = session.WidgetKey[Any](f"incident table {hash(tuple(references))}")
    highlighted_rows = [index for index, group in enumerate(groups) if selected in group.incidents]

    def select_row() -> None:
        selection = key.value["selection"]
        rows = [row for row, _ in selection["cells"]] or selection["rows"]
        if rows and list(rows) != highlighted_rows:  # the browser also reports the selection that is set below
            session.INCIDENT.set(references[rows[0]])

    # A click on any cell selects its row, and the highlight follows the URL.
    key.set({"selection": {"rows": highlighted_rows, "cells": []}})
    table = pd.DataFrame(_build_row(group, config) for group in groups)
    date_column = st.column_config.DatetimeColumn(format="ddd D MMM YYYY")
    meter_column = st.column_config.TextColumn(width=260 if table["Meter"].str.len().max() > 25 else 170)
    cost_column = st.column_config.NumberColumn(
        f"Cost ({config.prices.currency})",
        format="%,.0f",
        help="Low use, explained use and meter faults have none.",
    )
    # A style rule limits the container to a fraction of the window's height.
    height = (min(len(groups), _MAX_VISIBLE_ROWS) + 1) * _ROW_HEIGHT + 3
    st.container(height=height, border=False, key=INCIDENT_TABLE_KEY).dataframe(
        table,
        height="stretch",
        row_height=_ROW_HEIGHT,
        hide_index=True,
        column_config={"Cost": cost_column, "Meter": meter_column, "From": date_column, "To": date_column},
        key=key,
        on_select=select_row,
        selection_mode=["single-row", "single-cell"],
        placeholder="",
        alt="Incidents, costliest first",
    )


def show_sensitivity_slider(config: SiteConfig) -> int:
    rates = ", ".join(f"{ALERTS_PER_METER_YEAR[level]:g} at {label}" for level, label in _LEVEL_LABELS.items())
    return st.select_slider(
        "Sensitivity, and alerts for each meter",
        list(_LEVEL_LABELS),
        config.sensitivity,
        lambda level: f"{_LEVEL_LABELS[level]}: {ALERTS_PER_METER_YEAR[level]:g} a year",
        f"sensitivity {config.sensitivity} of {context.get_site_name()}",
        help=f"Higher catches smaller faults. The alerts that a typical meter gives in a year: {rates}.",
        width=260,
        persist_state="session",
    )


def show_alert_rate(ledger: Ledger, sensitivity: int, config: SiteConfig) -> None:
    service = context.get_service()

    def save_sensitivity() -> None:
        service.update_config(sensitivity=sensitivity)

    with st.container(horizontal=True, vertical_alignment="center"):
        st.markdown(
            f"About **{service.compute_monthly_alert_rate(ledger):,.1f} alerts a month** at this site", width="content"
        )
        if sensitivity != config.sensitivity:
            st.button(
                "Use for alerts",
                help="Until then this is a preview.",
                on_click=save_sensitivity,
                disabled=context.is_read_only(),
                size="small",
            )
