"""The Buildings section: the table of buildings, edited in place or imported from a spreadsheet."""

from collections.abc import Mapping
from typing import Any

import pandas as pd
import streamlit as st
from streamlit import column_config as columns

from core.domain.building import MAX_NAME_LENGTH
from core.domain.config import SiteConfig
from core.domain.meter import MeterSummary
from core.errors import MeterwatchError
from core.formatting import format_count
from core.io.buildings.cells import format_opening_hours
from core.io.buildings.files import read_building_file
from core.io.buildings.rows import BuildingRow, apply_building_rows
from core.io.buildings.table import (
    AREA,
    CALENDAR,
    HOURS,
    METERS,
    NAME,
    PEOPLE,
    PRICE_COLUMNS,
    TYPE,
    build_building_table,
    list_changes,
)
from core.io.csv_output import to_csv
from core.io.files import Upload
from core.service.bills import list_billed_meters
from pages.components.messages import show_error
from pages.components.settings.editor import ConfigEditor
from pages.components.text import escape_markdown


def show_buildings_section(editor: ConfigEditor) -> None:
    config, meters = editor.config, list_billed_meters(editor.service) | editor.service.list_meters()
    table = build_building_table(config, meters)
    with st.card("Buildings"), st.form("buildings", border=False):
        st.caption(
            "Double-click a cell to change it. To move a meter, add its name to another building's meters. "
            "Empty hours, calendars and prices are the site's."
        )
        edited = st.data_editor(
            table,
            column_config=_configure_columns(config),
            num_rows="fixed" if editor.is_read_only else "dynamic",
            disabled=editor.is_read_only,
            hide_index=True,
            placeholder="",
            alt="Buildings",
        )
        editor.show_save_button(
            "Save buildings", lambda: apply_building_rows(config, meters, _list_rows(edited), is_complete=True)
        )
    with st.card("From a spreadsheet"):
        st.caption("Download the table, fill it in, and drop it here. Columns and buildings that it omits are kept.")
        st.download_button("Download the table", to_csv(table), "buildings.csv", "text/csv", icon=":material/download:")
        if not editor.is_read_only and (file := st.file_uploader("A table of buildings, as CSV or Excel")):
            try:
                _show_import_preview(editor, meters, table, Upload(file.name, file.getvalue()))
            except MeterwatchError as error:
                show_error(error)


def _configure_columns(config: SiteConfig) -> dict[str, Any]:
    site_hours, currency = format_opening_hours(config.calendar.opening_hours), escape_markdown(config.prices.currency)
    tooltips = {
        TYPE: "Such as School or Office. Buildings of one type are compared.",
        AREA: "A number. Add sq ft to convert from square feet.",
        METERS: "Their names, separated by semicolons.",
        HOURS: f"Such as Mon-Sat 08:00-18:00, or 24/7. The site's are {site_hours}.",
        CALENDAR: "Any name. Buildings with the same name share a calendar, which you fill in on the Calendar page.",
        PEOPLE: "E-mail addresses, separated by semicolons. They decide a limited user's buildings and digest.",
    } | dict.fromkeys(PRICE_COLUMNS, f"In {currency}, where it differs from the site's.")
    name_column = columns.TextColumn(max_chars=MAX_NAME_LENGTH, pinned=True)
    return {NAME: name_column} | {name: columns.TextColumn(help=tooltip) for name, tooltip in tooltips.items()}


def _list_rows(table: pd.DataFrame) -> list[BuildingRow]:
    records = (
        {str(column): text.strip() for column, text in row.items()} for row in table.fillna("").to_dict("records")
    )
    return [
        BuildingRow(f"Row {number}" + f" ({cells[NAME]})" * bool(cells[NAME]), cells)
        for number, cells in enumerate(records, 1)
        if any(cells.values())
    ]


def _show_import_preview(
    editor: ConfigEditor, meters: Mapping[str, MeterSummary], table: pd.DataFrame, upload: Upload
) -> None:
    file = read_building_file(upload, meters)
    edited = apply_building_rows(editor.config, meters, file.rows)
    if file.ignored_headers:
        st.caption(f"These columns are not used: {escape_markdown(', '.join(file.ignored_headers))}.")
    changes = list_changes(table, build_building_table(edited, meters))
    if changes.empty:
        st.info("The saved buildings match this file.", icon=":material/check:")
        return
    if empty := edited.buildings.keys() - edited.group_by_building(meters).keys():
        examples = escape_markdown(", ".join(sorted(empty)[:5]))
        message = f"{format_count(len(empty), 'building')} would have no meter yet, such as {examples}."
        st.warning(f"{message} List their meters in a column named {METERS}.", icon=":material/speed:")
    with st.form("import buildings", border=False):
        st.dataframe(changes, hide_index=True, alt="The buildings as they would be saved")
        editor.show_save_button(f"Change {format_count(len(changes), 'building')}", lambda: edited)
