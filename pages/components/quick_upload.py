"""A dialog that opens a file of readings as a temporary site, without leaving the page."""

from dataclasses import dataclass

import streamlit as st

from core.formatting import format_count
from pages import session
from pages.components.text import escape_markdown
from pages.components.upload_review import FindingsState, open_as_temporary_site, show_upload_review


@dataclass
class _DialogState:
    is_open: bool = False


def show_quick_upload() -> None:
    state = session.get_state(_DialogState)
    if st.button("Try a file", icon=":material/upload:", size="medium"):
        state.is_open = True
    if state.is_open:
        _show_dialog()


def show_findings() -> None:
    """Show the reader's findings, if the current site came from a file."""
    if findings := session.get_site_state(FindingsState).findings:
        with st.expander(f"{format_count(len(findings), 'finding')} in the file", icon=":material/info:"):
            st.markdown("\n".join(f"- {escape_markdown(finding)}" for finding in findings[:100]))


def _close_dialog() -> None:
    session.get_state(_DialogState).is_open = False


@st.dialog("Try a file", width="large", on_dismiss=_close_dialog)
def _show_dialog() -> None:
    toolbar = st.container(horizontal=True, vertical_alignment="center")
    toolbar.caption("It opens only here and through this page's address. To monitor it, drop it on the Data page.")
    review = show_upload_review()
    if toolbar.button("Model it", type="primary", disabled=not (review and review.get_meters())) and review:
        open_as_temporary_site(review)
        _close_dialog()
        st.rerun()
