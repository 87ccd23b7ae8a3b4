"""The warning that a recipient gets no digest, because its password or token is missing."""

import streamlit as st

from core.service.recipients import list_missing_secrets
from core.service.site_service import SiteService
from pages.components import context
from pages.components.links import show_page_link
from pages.components.text import escape_markdown


def show_missing_secrets(service: SiteService) -> None:
    if messages := list_missing_secrets(service):
        st.warning("  \n".join(map(escape_markdown, messages)), icon=":material/key_off:")
        if context.can_edit():
            show_page_link("settings", "Open the alert settings", "key", section="Alerts")
