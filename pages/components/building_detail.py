"""One building: its meters, incidents and opportunities."""

from collections.abc import Mapping

import pandas as pd
import streamlit as st

from core.analytics.league import LeagueTable
from core.domain.building import Building
from core.domain.config import SiteConfig
from core.domain.meter import OUTPUT_ROLES, MeterSummary
from core.formatting import format_amount
from core.io.buildings.cells import format_opening_hours
from core.service.league import list_open_events
from core.service.opportunities import list_opportunities
from pages.components import context
from pages.components.links import show_page_link
from pages.components.opportunities import show_opportunity_list
from pages.components.summaries import paginate, show_incident_cards
from pages.components.text import escape_markdown


def show_building(building: Building, meters: Mapping[str, MeterSummary], league: LeagueTable) -> None:
    service, config = context.get_service(), context.get_config()
    names, metered = config.group_by_building(meters).get(building.name, []), service.list_meters()
    facts = [
        building.type,
        building.floor_area_m2 and f"{building.floor_area_m2:,.0f} m²",
        building.opening_hours and format_opening_hours(building.opening_hours),
        ", ".join(building.people),
    ]
    with st.card("Meters", caption=escape_markdown(" · ".join(map(str, filter(None, facts)))) or None):
        rows = st.container(gap="xsmall")
        for name in paginate(names, 12, "meters"):
            with rows.container(horizontal=True, vertical_alignment="center", gap="xsmall"):
                label = escape_markdown(config.get_display_name(name))
                if name in metered:
                    show_page_link("meter", label, "speed", meter=name)
                else:
                    show_page_link("buildings", label, "receipt_long", view="Bills", meter=name)
                st.caption(escape_markdown(_describe_meter(config, meters[name], league)))
        if not names:
            st.caption("It has no meter yet. List its meters under Settings, Buildings.")
    if not metered.keys() & names:
        st.caption("Incidents and opportunities need interval readings.")
        return

    st.header("Needs a look", anchor=False)
    if groups := [each for each in list_open_events(service) if any(i.meter in names for i in each.incidents)]:
        show_incident_cards(groups, config, page_size=5)
    else:
        st.caption("No incident needs a look.")
    st.header("Opportunities", anchor=False)
    if opportunities := [
        each for each in list_opportunities(service) if each.meter in names and not each.progress.is_closed
    ]:
        show_opportunity_list(opportunities, config)
    else:
        st.caption("There is no open opportunity.")


def _describe_meter(config: SiteConfig, meter: MeterSummary, league: LeagueTable) -> str:
    if meter.name not in league.meters.index:
        return f"Counted in {config.get_display_name(config.main_meters[meter.name])}"
    quantity, cost = (league.meters[column][meter.name] for column in ("quantity", "cost"))
    if pd.isna(quantity):
        return "No data in this period"
    if meter.role in OUTPUT_ROLES:
        return f"{format_amount(quantity, meter.unit)} of {meter.role}, which is not use"
    text = format_amount(quantity, meter.unit) + f" of {meter.commodity}" * (meter.commodity != "count")
    return text if pd.isna(cost) else f"{text}, {config.prices.format_money(cost)}"
