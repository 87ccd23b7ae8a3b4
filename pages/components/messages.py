"""Error messages, and confirmations that outlive a rerun."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from typing import NoReturn

import streamlit as st

from core.errors import MeterwatchError
from pages import session
from pages.components.text import escape_markdown

DEFAULT_FIELDS = {
    "closed": "Closed days",
    "date_order": "Date order",
    "features": "Features",
    "half": "Half days",
    "learn_from": "Learn from, under Dates",
    "learn_until": "Learn up to, under Dates",
    "learning_rate": "Learning rate",
    "series": "Series",
    "target": "Target",
    "time": "Time",
}
"""The field label of each parameter, for errors that no page catches."""


@dataclass
class _ToastState:
    message: str | None = None


def show_error(error: MeterwatchError, fields: Mapping[str, str] | None = None) -> None:
    """Show `error`, and name the field to correct if `fields` has a label for `error.parameter`."""
    label = (fields or {}).get(error.parameter or "")
    hint = f" Check **{escape_markdown(label)}**." if label else ""
    st.error(escape_markdown(error) + hint, icon=":material/error:")


@contextmanager
def catch_errors(fields: Mapping[str, str] | None = None) -> Iterator[None]:
    """Pass a `MeterwatchError` from the block to `show_error`, and continue after the block."""
    try:
        yield
    except MeterwatchError as error:
        show_error(error, fields)


def rerun_with_toast(message: str) -> NoReturn:
    session.get_state(_ToastState).message = message
    st.rerun()


def show_pending_toast() -> None:
    state = session.get_state(_ToastState)
    if state.message:
        st.toast(escape_markdown(state.message), icon=":material/check:")
        state.message = None
