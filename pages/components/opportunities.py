"""The ranked table of opportunities, one opportunity in detail, and a short list for other pages."""

from collections.abc import Sequence
from typing import Any

import pandas as pd
import streamlit as st

from core.domain.config import SiteConfig
from core.domain.opportunity import DEMAND_KINDS, STATUSES, Opportunity
from core.formatting import format_amount, format_date, format_rate_unit
from core.reporting.charts.opportunity import plot_evidence
from core.reporting.opportunities import build_amount_figures, build_quantity_figure, format_title, format_yearly_cost
from core.service.opportunities import MAX_OWNER_LENGTH, load_evidence, set_progress
from pages import session
from pages.components import context
from pages.components.charts import show_chart
from pages.components.links import show_page_link
from pages.components.messages import catch_errors, rerun_with_toast
from pages.components.project_form import show_create_project_button
from pages.components.text import escape_markdown

SELECTED = session.QueryParameter("opportunity")
_MAX_VISIBLE_ROWS, _ROW_HEIGHT = 7, 35


def get_opportunity_key(opportunity: Opportunity) -> str:
    """Return the value of `?opportunity=`, such as "nights@Gym"."""
    return f"{opportunity.kind}@{opportunity.meter}"


def show_opportunity_table(opportunities: Sequence[Opportunity], selected: Opportunity, config: SiteConfig) -> None:
    """Show one row for each of `opportunities`. A click on any cell sets `?opportunity=`."""
    references = [*map(get_opportunity_key, opportunities)]
    key = session.WidgetKey[Any](f"opportunity table {hash(tuple(references))}")
    highlighted_rows = [index for index, each in enumerate(opportunities) if each is selected]

    def select_row() -> None:
        selection = key.value["selection"]
        rows = [row for row, _ in selection["cells"]] or selection["rows"]
        if rows and list(rows) != highlighted_rows:  # the browser also reports the selection that is set below
            SELECTED.set(references[rows[0]])

    key.set({"selection": {"rows": highlighted_rows, "cells": []}})
    table = pd.DataFrame(
        {
            "Building": config.get_building(each.meter).name,
            "Meter": config.get_display_name(each.meter),
            "Cost": each.yearly_cost,
            "What": each.headline,
            "Avoidable": format_amount(each.avoidable, each.unit),
            "CO2": each.co2_kg,
            "Status": each.progress.status.capitalize(),
            "Owner": each.progress.owner,
        }
        for each in opportunities
    )
    if all(building in meter for building, meter in zip(table["Building"], table["Meter"], strict=True)):
        table = table.drop(columns="Building")
    st.dataframe(
        table,
        height=(min(len(table), _MAX_VISIBLE_ROWS) + 1) * _ROW_HEIGHT + 3,
        row_height=_ROW_HEIGHT,
        hide_index=True,
        placeholder="",
        column_config={
            "Building": st.column_config.TextColumn(width=120),
            "Cost": st.column_config.NumberColumn(f"A year ({config.prices.currency})", format="%,.0f"),
            "CO2": st.column_config.NumberColumn("CO₂ (kg)", format="%,.0f"),
        },
        key=key,
        on_select=select_row,
        selection_mode=["single-row", "single-cell"],
    )


def show_opportunity_detail(opportunity: Opportunity, config: SiteConfig) -> None:
    title = format_title(opportunity, config)
    with st.container(border=True):
        st.subheader(escape_markdown(title), anchor=False)
        st.write(escape_markdown(opportunity.sentence))
        if evidence := load_evidence(context.get_service(), opportunity):
            show_chart(plot_evidence(evidence, format_rate_unit(opportunity.unit)), "Evidence")
        if opportunity.meter in config.main_meters.values():
            st.caption("The chart leaves out what the opportunities of its sub-meters already count.")
        with st.grid(3, min_column_width=160):
            for each in (*build_amount_figures([opportunity], config.prices), build_quantity_figure(opportunity)):
                st.metric(each.label, escape_markdown(each.value), delta_description=escape_markdown(each.detail))
        st.markdown("\n".join(["**What to check**", *(f"- {escape_markdown(each)}" for each in opportunity.checks)]))
        _show_progress_form(opportunity)
        with st.container(horizontal=True, vertical_alignment="center"):
            show_page_link("meter", "See the meter", "speed", meter=opportunity.meter, view="Habits")
            progress = opportunity.progress
            if progress.status == "done" and progress.changed_on and opportunity.kind not in DEMAND_KINDS:
                show_create_project_button(
                    name=title,
                    meters=(opportunity.meter,),
                    finished_on=progress.changed_on,
                    promised_saving=opportunity.avoidable,
                    key=f"project {get_opportunity_key(opportunity)}",
                )


def _show_progress_form(opportunity: Opportunity) -> None:
    progress, key = opportunity.progress, f"{get_opportunity_key(opportunity)} {opportunity.progress}"
    if progress.changed_on:
        owner = f", with {progress.owner}" if progress.owner else ""
        st.caption(escape_markdown(f"{progress.status.capitalize()} since {format_date(progress.changed_on)}{owner}."))
    if not context.can_decide() or context.is_anonymized():
        return
    with st.form(f"progress {key}", border=False), st.container(horizontal=True, vertical_alignment="bottom"):
        owner = st.text_input("Owner", progress.owner, MAX_OWNER_LENGTH, f"owner {key}", width=220)
        index = STATUSES.index(progress.status)
        status = st.selectbox("Status", STATUSES, index, str.capitalize, f"status {key}", width=160)
        if st.form_submit_button("Save") and (status, owner.strip()) != (progress.status, progress.owner):
            with catch_errors():
                set_progress(context.get_service(), opportunity.meter, opportunity.kind, status, owner)
                SELECTED.set(get_opportunity_key(opportunity))
                rerun_with_toast("Saved.")


def show_opportunity_list(opportunities: Sequence[Opportunity], config: SiteConfig) -> None:
    """Show a card for each of `opportunities`, with a link to its evidence."""
    for each in opportunities:
        with st.container(border=True, gap="xxsmall"):
            with st.container(horizontal=True, wrap=False):
                st.markdown(f"**{escape_markdown(format_title(each, config))}**", width="stretch")
                cost = format_yearly_cost(each.yearly_cost, config.prices) + " a year" * (each.yearly_cost is not None)
                st.markdown(f"**{escape_markdown(cost)}**", width="content")
            with st.container(horizontal=True, vertical_alignment="bottom", gap="xsmall"):
                st.markdown(escape_markdown(each.sentence), width="stretch")
                show_page_link("opportunities", "Open", "arrow_forward", opportunity=get_opportunity_key(each))
