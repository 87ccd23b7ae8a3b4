"""The notice that a browser tab is trying model settings that are not the site's."""

import streamlit as st

from core.evaluation.overrides import ModelOverrides
from pages.components import context, model_context


def show_overrides_notice(text: str = "You are trying other choices. Monitoring does not use them.") -> None:
    """If there are overrides, show `text` with buttons to save or discard them."""
    if model_context.get_overrides() == ModelOverrides():
        return
    with st.container(horizontal=True, vertical_alignment="center"):
        st.caption(f":material/science: {text}", width="content")
        reason = "Only editors can change a stored site." if context.is_read_only() else None
        if st.button("Use for monitoring", size="small", disabled=bool(reason), help=reason):
            model_context.save_overrides()
            st.rerun()
        if st.button("Reset", icon=":material/restart_alt:", type="tertiary", size="small"):
            model_context.set_overrides(ModelOverrides())
            st.rerun()
