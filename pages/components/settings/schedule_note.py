"""The time of the daily run, for the sections whose settings take effect in it."""

import streamlit as st

from core.service.scheduler import load_run_settings
from pages.components import context
from pages.components.links import show_page_link


def show_schedule_note(action: str) -> None:
    """Show when the daily run performs `action`, such as "sends it". Without a schedule, link to its form."""
    if schedule := load_run_settings(context.get_workspace()).schedule:
        st.caption(f"The daily run {action} at {schedule.local_time:%H:%M} ({schedule.timezone}).")
        return
    with st.container(horizontal=True, vertical_alignment="center", gap="xsmall"):
        st.caption(f"The daily run {action}, but is not scheduled here.", width="content")
        show_page_link("settings", "Schedule it", "schedule", section="Daily run")
