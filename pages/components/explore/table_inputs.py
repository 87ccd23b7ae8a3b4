"""The inputs for the open table's file, columns and model settings."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import streamlit as st

from core.evaluation.experiment import DEFAULT_TABLE_SETTINGS
from core.features.dataset import DERIVED_FEATURES
from core.features.dataset_features import find_inactive_table_choices, find_inactive_table_features
from core.io.calendars.build import parse_day_ranges
from core.io.files import Upload
from core.io.read_options import DateOrder
from core.io.readers.tabular.number_parsing import to_frame
from pages import session
from pages.components.cache import compute_cached
from pages.components.explore import table_state
from pages.components.explore.library import show_table_experiments
from pages.components.explore.links import update_links
from pages.components.explore.model_inputs import (
    create_popover,
    edit_hyperparameters,
    edit_windows,
    select_model,
    show_reason,
)
from pages.components.explore.table_state import INPUTS
from pages.components.text import escape_markdown

_DATE_ORDER_LABELS: dict[DateOrder, str] = {"dmy": "Day first", "mdy": "Month first"}


@dataclass
class _UploadState:
    file_id: str | None = None


def show_upload() -> None:
    state = session.get_state(_UploadState)
    with st.popover("Open a table", icon=":material/upload_file:"):
        upload = st.file_uploader("CSV, Excel or Parquet, with a header row")
        st.caption("Anyone who can use this dashboard and has the address of your Explore page can open the table.")
        if table_state.has_upload():
            tooltip = "Removes it from the server, so that links to it stop working."
            st.button("Delete this table", icon=":material/delete:", help=tooltip, on_click=table_state.delete_upload)
    show_table_experiments()
    if upload and upload.file_id != state.file_id:
        table_state.open_upload(Upload(upload.name, upload.getvalue()))
        state.file_id = upload.file_id
        st.rerun()


def show_column_inputs() -> None:
    selection, date_order_key = (
        table_state.get_choices(),
        session.WidgetKey[DateOrder | None](INPUTS.get_key("date order")),
    )
    table = table_state.load_current_table()
    header = compute_cached(("header", table_state.get_file()), lambda _: to_frame(table).head(0), "Reading the table")
    columns, numeric = list(header.columns), list(header.select_dtypes("number").columns)

    def select_column(label: str, names: list[str], value: str | None, tooltip: str) -> str | None:
        options = [None, *names]
        index = options.index(value) if value in options else 0
        return st.selectbox(label, options, index, lambda name: name or "None", INPUTS.get_key(label), tooltip)

    if not date_order_key.exists():
        date_order_key.set(selection.date_order)  # a selectbox can be cleared only if its index is None
    with st.grid(5, min_column_width=150):
        target = select_column("Target", numeric, selection.target, "The column to predict.")
        time = select_column(
            "Time", columns, selection.time, "With it, the last weeks are held out to judge the model."
        )
        series = select_column("Series", columns, selection.series, "Where several series share the same times.")
        temperature = select_column("Temperature", numeric, selection.temperature, "Used only by the diagnostics.")
        labels, tooltip = _DATE_ORDER_LABELS, "How to read a date such as 01/02/24."
        date_order = st.selectbox(
            "Date order", labels, None, labels.__getitem__, date_order_key, tooltip, placeholder="Work it out"
        )
    edited = replace(selection, target=target, time=time, series=series, temperature=temperature, date_order=date_order)
    if edited.series and edited.series != selection.series:
        features = selection.settings.features | {edited.series}
        table_state.set_choices(replace(edited, settings=replace(selection.settings, features=features)))
        INPUTS.reset()
        st.rerun()
    table_state.set_choices(edited)
    update_links()


def show_settings_inputs(fixed: Mapping[str, str] | None = None) -> None:
    """Show the inputs, and store their values. `fixed` has the reason for each window that the view overrides."""
    selection, dataset = table_state.get_choices(), table_state.load_dataset()
    settings, available = selection.settings, dataset.available_features
    key = INPUTS.get_key(f"{selection.target} {selection.time}")
    derived = " ".join(f"**{escape_markdown(name)}**: {text}" for name, text in DERIVED_FEATURES.items())
    tooltip = f"Any column, and these, which follow from the time. {derived}"
    unavailable = compute_cached(
        ("inactive", table_state.get_data_key(), settings.closed),
        lambda _: find_inactive_table_features(dataset, settings),
        "Reading the table",
    )
    selected = [name for name in available if name in settings.features]
    options = [name for name in available if name in (*selected, "holiday") or name not in unavailable]
    features = st.multiselect("Features", options, selected, key=f"{key} features", help=tooltip)
    if unavailable:
        st.caption(escape_markdown(f"No effect, since they never change: {', '.join(unavailable)}."))
    reasons = find_inactive_table_choices(dataset, features, settings.windows.input_hours) | dict(fixed or {})
    with st.container(horizontal=True, gap="xsmall"):
        settings = replace(settings, model=select_model(settings.model, key))
        with create_popover("Model", "tune"):
            settings = edit_hyperparameters(settings, key)
        with create_popover("Categories", "category"):
            numeric = [name for name in features if name not in dataset.frame.select_dtypes(exclude="number")]
            selected = [name for name in numeric if name in settings.categories]
            label = "Numbers to take as categories"
            categories = st.multiselect(label, numeric, selected, key=f"{key} categories", disabled=not numeric)
            st.caption("Each value of a selected feature then gets an effect of its own. Text is always a category.")
        with create_popover("Holidays", "event_busy"):
            text = ", ".join("..".join(map(str, sorted({each.first, each.last}))) for each in settings.closed)
            example, is_disabled = "2026-05-25, 2026-07-03", "holidays" in reasons
            text = st.text_input("Closed days", text, key=f"{key} closed", placeholder=example, disabled=is_disabled)
            show_reason(reasons.get("holidays"), "They act through the features holiday and closed_day.")
        with create_popover("Windows", "view_week"):
            has_time = dataset.times is not None
            windows = edit_windows((settings if has_time else DEFAULT_TABLE_SETTINGS).windows, key, reasons)
    closed = tuple(parse_day_ranges([text], "closed"))
    edited = replace(
        settings, features=frozenset(features), categories=frozenset(categories), closed=closed, windows=windows
    )
    table_state.set_choices(replace(selection, settings=edited))
    update_links()
    if (closed, bool(windows.input_hours)) != (settings.closed, bool(settings.windows.input_hours)):
        st.rerun()  # these decide which of the inputs above are disabled
