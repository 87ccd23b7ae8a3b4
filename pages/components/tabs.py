"""Tabs that a link can open."""

from collections.abc import Callable, Mapping

import streamlit as st


def show_open_tab(views: Mapping[str, Callable[[], object]], key: str) -> None:
    """Show a tab for each of `views`, bound to the query parameter `key`, and call only the open one."""
    for tab, view in zip(st.tabs(list(views), key=key, bind="query-params"), views.values(), strict=True):
        if tab.open:
            with tab:
                view()
