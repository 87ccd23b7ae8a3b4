"""The Opportunities page: habitual use that could be avoided, costliest first."""

from typing import Any

import streamlit as st

from core.formatting import format_count
from core.opportunities.meter import MIN_DAY_COUNT
from core.opportunities.ranking import opportunities_table
from core.reporting.key_figures import KeyFigure
from core.reporting.opportunities import DEFAULT_PRICES_NOTE, build_amount_figures, describe_period
from core.service.opportunities import list_opportunities
from pages.components import context
from pages.components.charts import show_csv_download
from pages.components.links import show_page_link
from pages.components.opportunities import (
    SELECTED,
    get_opportunity_key,
    show_opportunity_detail,
    show_opportunity_table,
)
from pages.components.summaries import show_key_figures

service = context.get_evaluated_service()
with st.spinner("Looking for opportunities"):
    opportunities, config = list_opportunities(service), service.load_config()
if not opportunities:
    st.info(
        f"No opportunity was found. They need {MIN_DAY_COUNT} days of a meter's readings, daily or finer.",
        icon=":material/lightbulb:",
    )
    show_page_link("data", "Add readings", "upload_file")
    st.stop()

summary = st.container()
buildings = {meter: config.get_building(meter).name for meter in {each.meter for each in opportunities}}
with st.container(horizontal=True, vertical_alignment="bottom"):
    filters: dict[str, Any] = {"index": None, "placeholder": "All", "width": 200, "bind": "query-params"}
    building = st.selectbox("Building", sorted(set(buildings.values())), key="building", **filters)
    kind = st.selectbox("Kind", sorted({each.kind.capitalize() for each in opportunities}), key="kind", **filters)
    shows_closed = st.toggle("Show done and dismissed", key="closed", bind="query-params")
    matching = [
        each
        for each in opportunities
        if building in (None, buildings[each.meter]) and kind in (None, each.kind.capitalize())
    ]
    active = [each for each in matching if not each.progress.is_closed]
    listed = matching if shows_closed else active
    show_csv_download("Download", lambda: opportunities_table(listed, config), "opportunities.csv")

with summary:
    progress_count = sum(each.progress.status == "in progress" for each in active)
    meter_count = format_count(len({each.meter for each in active}), "meter")
    explanation = f"Habits in {describe_period(opportunities)}. None repeats another, an incident or a sub-meter."
    count = KeyFigure("To do", f"{len(active):,}", f"On {meter_count}; {progress_count:,} in progress", explanation)
    show_key_figures([*build_amount_figures(active, config.prices), count])

linked = next((each for each in opportunities if get_opportunity_key(each) == SELECTED.get()), None)
with st.container():
    if SELECTED.get() and not linked:
        st.warning("The linked opportunity is not in the latest readings.", icon=":material/link_off:")
    is_filtered_out = linked not in matching
    selected = next(iter(listed), None) if is_filtered_out else linked
    if listed and selected:
        show_opportunity_table(listed, selected, config)
    else:
        st.info("Nothing is left to do here. Widen the filter to see more.", icon=":material/filter_list:")
if selected:
    show_opportunity_detail(selected, config)
if any(each.uses_default_prices for each in listed):
    st.caption(DEFAULT_PRICES_NOTE)
