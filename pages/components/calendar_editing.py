"""Saving, confirming and resetting inputs, for every tab of the Calendar page."""

from typing import NoReturn

import streamlit as st

from core.domain.calendar import Calendar
from pages import session
from pages.components import context
from pages.components.messages import rerun_with_toast

_INPUTS = session.InputGroup("calendar")


def get_input_key(name: str) -> str:
    """Return a widget key that changes with the site and after each edit."""
    return _INPUTS.get_key(f"{name} of {context.get_site_name()}")


def get_configured_calendar() -> Calendar:
    """Return the calendar to edit. Unlike the one displayed, it has no expected events."""
    return context.get_config().get_configured_calendar(context.get_meter_name())


def save_calendar(calendar: Calendar, message: str) -> NoReturn:
    context.get_service().save_calendar(calendar, context.get_meter_name())
    finish_edit(message)


def finish_edit(message: str) -> NoReturn:
    _INPUTS.reset()
    rerun_with_toast(message)


def confirm_removal(label: str, warning: str) -> bool:
    with st.popover(label, icon=":material/delete:", disabled=context.is_read_only()):
        st.markdown(warning)
        return st.button("Yes, remove", key=label, type="primary", disabled=context.is_read_only())
