"""The Site section: the site's name and reduction targets."""

from dataclasses import replace
from datetime import date

import streamlit as st

from core.domain.config import ReductionTarget
from pages.components import context
from pages.components.messages import catch_errors, rerun_with_toast
from pages.components.settings.editor import ConfigEditor
from pages.components.text import escape_markdown

_DATE_RANGE = date(1990, 1, 1), date(2100, 1, 1)


def show_site_section(editor: ConfigEditor) -> None:
    with st.grid(2, min_column_width=380):
        with st.card("Name"):
            _show_name_form(editor)
        with st.card("Reduction target"):
            meters = editor.service.list_meters()
            names = {None: "Every meter"} | {name: editor.config.get_display_name(name) for name in meters}
            meter = st.selectbox("For", list(names), format_func=names.__getitem__, placeholder=names[None])
            first_day = min((summary.first_reading.date() for summary in meters.values()), default=date.today())
            with st.form(f"target {meter}", border=False):
                _show_target_inputs(editor, meter, first_day)


def _show_name_form(editor: ConfigEditor) -> None:
    service, disabled = editor.service, editor.is_read_only or not context.is_stored()
    with st.form("site name", border=False):
        tooltip = "Links sent earlier hold the old name."
        name = st.text_input("Site name", service.name, 100, disabled=disabled, help=tooltip)
        if st.form_submit_button("Rename", disabled=disabled):
            with catch_errors():
                context.select_site(context.get_workspace().rename_site(service.name, name).name)
                rerun_with_toast("Renamed.")
    st.caption(f"Times are in {escape_markdown(service.timezone)}.")
    if not disabled:
        st.caption("The daily run imports the files in this folder:")
        st.code(str(service.inbox_directory), language=None, wrap_lines=True)


def _show_target_inputs(editor: ConfigEditor, meter: str | None, first_day: date) -> None:
    config, disabled = editor.config, editor.is_read_only
    saved = (config.get_meter_config(meter) if meter else config).reduction_target or ReductionTarget(0, first_day)
    percent = st.number_input(
        "Use less by, in percent", 0.0, 100.0, float(saved.percent), 1.0, "%.1f", help="0 for none.", disabled=disabled
    )
    with st.container(horizontal=True):
        start = st.date_input(
            "Than in the year from", saved.baseline_from, *_DATE_RANGE, format="YYYY-MM-DD", disabled=disabled
        )
        end = st.date_input("Deadline, if any", saved.deadline, *_DATE_RANGE, format="YYYY-MM-DD", disabled=disabled)
    target = ReductionTarget(percent, start, end) if percent else None
    edited = (
        config.with_meter_config(meter, reduction_target=target) if meter else replace(config, reduction_target=target)
    )
    editor.show_save_button("Save target", lambda: edited)
