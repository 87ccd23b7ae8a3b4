"""The Daily run section: the status and the settings of the run, which all stored sites share."""

from datetime import time
from zoneinfo import available_timezones

import streamlit as st

from core.service.scheduler import load_run_settings, save_backup_count, save_schedule
from pages.components import context
from pages.components.messages import catch_errors, rerun_with_toast
from pages.components.run_status import show_run_details
from pages.components.settings.editor import ConfigEditor

_DEFAULT_TIME = time(6, 30)


def show_daily_run_section(editor: ConfigEditor) -> None:
    if not context.get_workspace().list_site_names():
        st.info("The daily run works on stored sites. Add one on the Data page.", icon=":material/schedule:")
        return
    with st.grid(2, min_column_width=380):
        with st.card("Status"):
            show_run_details()
        with st.card("Schedule", caption="One run covers every stored site, and sends their digests."):
            _show_schedule_form(editor)


def _show_schedule_form(editor: ConfigEditor) -> None:
    workspace, disabled = context.get_workspace(), editor.is_read_only
    settings = load_run_settings(workspace)
    schedule = settings.schedule
    site = editor.service if context.is_stored() else workspace.get_site(workspace.list_site_names()[0])
    saved_timezone = schedule.timezone if schedule else site.timezone
    timezones = sorted(available_timezones() | {saved_timezone})
    with st.form("daily run", border=False):
        tooltip = "While Meterwatch is being served, with or without a browser open. A missed run is made up once."
        is_enabled = st.toggle("Run every day", bool(schedule), help=tooltip, disabled=disabled)
        with st.container(horizontal=True):
            saved_time = schedule.local_time if schedule else _DEFAULT_TIME
            local_time = st.time_input("At", saved_time, width=110, disabled=disabled)
            timezone = st.selectbox("Time zone", timezones, timezones.index(saved_timezone), disabled=disabled)
        backup_count = st.number_input("Daily backups to keep", 1, value=settings.backup_count, disabled=disabled)
        if st.form_submit_button("Save schedule", type="primary", disabled=disabled):
            with catch_errors():
                save_schedule(workspace, local_time if is_enabled else None, timezone)
                save_backup_count(workspace, backup_count)
                if load_run_settings(workspace) != settings:
                    rerun_with_toast("Saved.")
