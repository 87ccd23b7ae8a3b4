"""The empty state of a page that needs interval readings."""

import streamlit as st

from core.errors import NoReadingsError
from pages.components import context
from pages.components.links import show_page_link
from pages.components.text import escape_markdown


def show_no_readings(error: NoReadingsError) -> None:
    st.info(escape_markdown(error), icon=":material/upload_file:")
    with st.container(horizontal=True):
        show_page_link("data", "Add readings", "upload_file")
        if context.can_edit():
            show_page_link("settings", "Fetch them from a source", "cloud_download", section="Sources")
        if context.get_service().list_meter_names():
            show_page_link("buildings", "See the bills", "receipt_long", view="Bills")
