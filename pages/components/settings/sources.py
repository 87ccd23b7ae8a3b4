"""The Sources section: the systems from which the daily run fetches readings."""

from zoneinfo import available_timezones

import streamlit as st

from core.service import sources
from core.service.site_service import SiteService
from core.service.source_fetching import fetch_source
from core.service.source_secrets import has_secrets
from core.sources.registry import CONNECTOR_LABELS
from core.sources.source import Source
from pages.components import context
from pages.components.messages import catch_errors, rerun_with_toast
from pages.components.settings.editor import ConfigEditor
from pages.components.settings.schedule_note import show_schedule_note
from pages.components.settings.source_form import get_open_form, open_form, show_source_form, show_test_result
from pages.components.source_status import describe_last_success, describe_problem
from pages.components.text import escape_markdown


def show_sources_section(editor: ConfigEditor) -> None:
    service = editor.service
    if editor.is_read_only or service.is_restricted:
        st.info("Only editors of the whole site can see its sources.", icon=":material/lock:")
    elif not context.is_stored():
        with st.card("A source needs a site of your own", width=560):
            _show_new_site_form()
    elif form := get_open_form():
        show_source_form(service, form)
    else:
        _show_source_list(service)


def _show_new_site_form() -> None:
    timezones = sorted(available_timezones())
    index = timezones.index(zone) if (zone := st.context.timezone or "") in timezones else None
    with st.form("new site", border=False), catch_errors({"site_name": "Site name"}):
        name = st.text_input("Site name", max_chars=100, placeholder="Oak School")
        timezone = st.selectbox("Time zone of its buildings", timezones, index, help="It cannot be changed later.")
        if st.form_submit_button("Create the site", type="primary"):
            context.select_site(context.get_workspace().create_site(name, timezone or "").name)
            rerun_with_toast("Created.")


def _show_source_list(service: SiteService) -> None:
    if not (stored := sources.list_sources(service)):
        st.caption("No source yet. Add one, and each daily run fetches its new readings.")
    else:
        show_schedule_note("fetches new readings")
    for source in stored:
        with st.card(escape_markdown(source.name), caption=CONNECTOR_LABELS[source.kind]), catch_errors():
            _show_source(service, source)
    with st.container(horizontal=True, vertical_alignment="bottom"):
        kind = st.selectbox("New source", CONNECTOR_LABELS, format_func=CONNECTOR_LABELS.__getitem__, width=280)
        if st.button("Add a source", type="secondary" if stored else "primary", icon=":material/add:"):
            open_form(kind)
    with st.popover("Create another site", type="tertiary"):
        _show_new_site_form()


def _show_source(service: SiteService, source: Source) -> None:
    def show_button(label: str, icon: str, tooltip: str | None = None) -> bool:
        return st.button(label, f"{label} {source.id}", tooltip, icon=f":material/{icon}:")

    if problem := describe_problem(service, source):
        st.warning(escape_markdown(problem), icon=":material/cloud_off:")
    else:
        st.markdown(describe_last_success(service, source))
    is_fetch_requested = is_forced = is_test_requested = False
    with st.container(horizontal=True):
        if not has_secrets(service, source):
            if show_button("Enter it again", "key"):
                open_form(source.kind, source)
        else:
            is_fetch_requested, is_test_requested = show_button("Fetch now", "download"), show_button("Test", "cable")
            if show_button("Preview", "visibility"):
                open_form(source.kind, source, is_preview_requested=True)
            if show_button("Edit", "edit"):
                open_form(source.kind, source)
        if source.state.has_held_back_readings:
            is_forced = show_button("Import anyway", "warning", "It can be undone on the Data page.")
        tooltip = "They are not tried again, unless they change."
        if source.state.refused_keys and show_button("Skip the refused files", "skip_next", tooltip):
            sources.skip_refused_files(service, source)
            is_fetch_requested = True
        with st.popover("More", key=f"more {source.id}"):
            st.caption("To pick up readings that came more than a week late:")
            if show_button("Fetch everything again", "history"):
                sources.reset_cursor(service, source)
                is_fetch_requested = True
            st.caption("Its secrets are deleted, and its readings stay:")
            if show_button("Remove the source", "delete"):
                sources.remove_source(service, source)
                rerun_with_toast("Removed.")
    if is_test_requested:
        show_test_result(service, sources.SourceDraft(source))
    if is_fetch_requested or is_forced:
        with st.spinner("Fetching", show_time=True):
            result = fetch_source(service, source, force=is_forced)
        if result.records or not result.error:
            rerun_with_toast(result.summary)
        st.rerun()
