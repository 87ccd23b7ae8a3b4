"""Links to other pages."""

import streamlit as st

from core.domain.incident import Incident
from pages.components import context


def show_page_link(page: str, label: str, icon: str, tooltip: str | None = None, **query: str) -> None:
    """Show a link to `page` for the current site, with the query parameters `query`."""
    parameters = context.build_query(**query)
    st.page_link(f"pages/{page}.py", label=label, icon=f":material/{icon}:", help=tooltip, query_params=parameters)


def get_incident_key(incident: Incident) -> str:
    """Return a value for `?incident=` that needs no stored id, such as "Gym@20240412T2000Z"."""
    return f"{incident.meter}@{incident.raised.tz_convert('UTC'):%Y%m%dT%H%MZ}"
