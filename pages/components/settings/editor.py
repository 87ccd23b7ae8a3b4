"""Saving one user's edits of the site's configuration without overwriting another's."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

import streamlit as st

from core.domain.config import SiteConfig
from core.domain.config_merge import EditConflictError
from core.errors import MeterwatchError
from core.service.site_service import SiteService
from pages import session
from pages.components import context
from pages.components.messages import rerun_with_toast, show_error
from pages.components.text import escape_markdown

_FIELDS = {
    "commodity": "Measures",
    "dashboard_url": "Dashboard address, for its links",
    "main_meter": "Part of",
    "url": "Address",
    "valid_from": "Starting on",
}


@dataclass
class _EditorState:
    base_config: SiteConfig | None = None
    is_submitting: bool = False
    conflict: EditConflictError | None = None


@dataclass(frozen=True)
class ConfigEditor:
    service: SiteService
    config: SiteConfig
    """As this user last saw it, which is the base of the three-way merge."""
    is_read_only: bool

    def show_save_button(
        self, label: str, build_config: Callable[[], SiteConfig], style: Literal["primary", "tertiary"] = "primary"
    ) -> None:
        """Show a form's button, which saves `build_config()`. An error is shown below it, and the inputs are kept."""
        is_submitted = st.form_submit_button(label, type=style, disabled=self.is_read_only, on_click=_mark_submitting)
        if is_submitted and not self.is_read_only:
            try:
                self.service.save_config(build_config(), based_on=self.config)
            except EditConflictError as conflict:
                session.get_state(_EditorState).conflict = conflict
                st.rerun()  # to show the other user's values
            except MeterwatchError as error:
                show_error(error, _FIELDS)
            else:
                rerun_with_toast("Saved.")

    def show_removable_item(self, text: str, build_config: Callable[[], SiteConfig], key: str) -> None:
        """Show an item of a list. `build_config` returns the configuration without it."""
        with st.form(key, border=False), st.container(horizontal=True, vertical_alignment="center"):
            st.markdown(escape_markdown(text), width="stretch")
            self.show_save_button("Remove", build_config, "tertiary")


def _mark_submitting() -> None:
    session.get_state(_EditorState).is_submitting = True


def create_editor() -> ConfigEditor:
    """Return an editor of the stored configuration or, during a submission, of the one that the form showed."""
    service, state = context.get_service(), session.get_state(_EditorState)
    if state.base_config is None or not state.is_submitting:
        state.base_config = service.load_config()
    if state.conflict:
        show_error(state.conflict)
    state.is_submitting, state.conflict = False, None
    return ConfigEditor(service, state.base_config, is_read_only=not context.can_edit())
