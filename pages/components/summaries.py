"""Key figures and short lists of incidents, for the Overview and Meter pages."""

import math
from collections.abc import Iterable, Sequence
from typing import TypeVar

import streamlit as st

from core.analytics.incident_groups import IncidentGroup
from core.domain.config import SiteConfig
from core.reporting.key_figures import KeyFigure
from core.reporting.sentences import WITHDRAWN, describe_group
from pages.components.links import get_incident_key, show_page_link
from pages.components.text import escape_markdown, format_incident_badges
from pages.components.verdicts import show_new_normal_buttons

T = TypeVar("T")


def show_key_figures(figures: Iterable[KeyFigure]) -> None:
    with st.grid(4, min_column_width=160):
        for figure in figures:
            value, detail = escape_markdown(figure.value), escape_markdown(figure.detail) or None
            st.metric(figure.label, value, delta_description=detail, help=figure.help, border=True, height="stretch")


def paginate(items: Sequence[T], page_size: int, key: str) -> list[T]:
    """Show page numbers if `items` exceed `page_size`, and return the items of the selected page."""
    page_count = math.ceil(len(items) / page_size)
    page = st.pagination(page_count, max_visible_pages=5, key=key, bind="query-params") if page_count > 1 else 1
    return list(items[(page - 1) * page_size : page * page_size])


def show_incident_cards(groups: Sequence[IncidentGroup], config: SiteConfig, page_size: int) -> None:
    cards = st.container()
    for group in paginate(groups, page_size, "events"):
        with cards.container(border=True, gap="xxsmall"):
            _show_group(group, config)


def _show_group(group: IncidentGroup, config: SiteConfig) -> None:
    primary = group.primary
    title, text = describe_group(group, config.get_display_name)
    badges = [f":gray-badge[{WITHDRAWN}]"] if primary.is_withdrawn else format_incident_badges(group.incidents)
    if primary.verdict:
        badges.append(f":blue-badge[{primary.verdict.capitalize()}]")
    if primary.assignee:
        badges.append(f":gray-badge[:material/person: {escape_markdown(primary.assignee)}]")
    heading = f"**{escape_markdown(title)}**"
    if group.is_urgent and group.is_open:
        heading = f":red[{heading}]"
    cost = group.cost or primary.incident.cost
    with st.container(horizontal=True, wrap=False):
        st.markdown(" &nbsp;".join([heading, *badges]), width="stretch")
        if cost > 0:
            st.markdown(f"**{escape_markdown(config.prices.format_money(cost))}**", width="content")
    with st.container(horizontal=True, vertical_alignment="bottom", horizontal_alignment="right", gap="xsmall"):
        with st.container(gap="xsmall"):
            st.markdown(escape_markdown(text))
            show_new_normal_buttons(primary, group.incidents)
        show_page_link("incidents", "Open", "arrow_forward", incident=get_incident_key(primary.incident))
