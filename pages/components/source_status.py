"""The last success or failure of each source."""

from datetime import datetime
from zoneinfo import ZoneInfo

import streamlit as st

from core.formatting import format_timestamp
from core.service.site_service import SiteService
from core.service.source_secrets import has_secrets
from core.service.sources import format_missing_secret, list_sources
from core.sources.source import Source
from pages.components.links import show_page_link
from pages.components.text import escape_markdown


def show_source_statuses(service: SiteService) -> None:
    """Show a warning for each source that needs attention, and one line for all others."""
    sources = list_sources(service)
    problems = {source.id: describe_problem(service, source) for source in sources}
    for source in sources:
        if problem := problems[source.id]:
            st.warning(f"**{escape_markdown(source.name)}**: {escape_markdown(problem)}", icon=":material/cloud_off:")
    if sources:
        statuses = [f"{each.name}: {describe_last_success(service, each)}" for each in sources if not problems[each.id]]
        with st.container(horizontal=True, vertical_alignment="center", gap="xsmall"):
            if statuses:
                st.caption(escape_markdown(" ".join(statuses)), width="content")
            show_page_link("settings", "Sources", "cloud_download", section="Sources")


def describe_problem(service: SiteService, source: Source) -> str:
    if not has_secrets(service, source):
        return format_missing_secret(source)
    if not (source.state.error and (failed_at := source.state.last_failure_at)):
        return ""
    last_success = describe_last_success(service, source) if source.state.last_success_at else ""
    return f"Failed on {_format_time(service, failed_at)}. {source.state.error} {last_success}"


def describe_last_success(service: SiteService, source: Source) -> str:
    time = source.state.last_success_at
    return f"Last fetched on {_format_time(service, time)}." if time else "Not fetched yet."


def _format_time(service: SiteService, time: datetime) -> str:
    return format_timestamp(time.astimezone(ZoneInfo(service.timezone)))
