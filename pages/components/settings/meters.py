"""The Meters section: each meter's name, type and limits, and what it overrides of its site's configuration."""

from typing import Any

import streamlit as st
from streamlit import column_config as columns

from core.domain.meter import COMMODITIES, ROLES
from core.service.bills import list_billed_meters
from pages.components import model_context
from pages.components.links import show_page_link
from pages.components.settings.editor import ConfigEditor
from pages.components.settings.forms import apply_meter_table, build_meter_table
from pages.components.sub_meters import show_sub_meter_prompt
from pages.components.text import escape_markdown

_SOURCE_LABELS = {"site": "The site's", "meter": "Its own, as saved", "overrides": "Those now tried on the Model page"}


def show_meters_section(editor: ConfigEditor) -> None:
    metered, config = editor.service.list_meters(), editor.config
    meters = metered | {name: each for name, each in list_billed_meters(editor.service).items() if name not in metered}
    if not meters:
        st.info("This site has no meters yet. Add a file on the Data page.", icon=":material/upload_file:")
        return
    currency = escape_markdown(config.prices.currency)
    role_tooltip = "Generation is a plant's output, export what goes to the grid, and net is use less generation."
    limit_tooltip = "Demand above this raises an incident. Left empty, it is the supply's capacity."
    column_config = {
        "_index": columns.TextColumn("In the files", width=200, disabled=True),
        "display_name": columns.TextColumn("Name", max_chars=80, width=200, help="What your staff call it."),
        "commodity": columns.SelectboxColumn(
            "Measures", options=COMMODITIES, required=True, help="It decides the price and the advice."
        ),
        "role": columns.SelectboxColumn("Role", options=ROLES, required=True, help=role_tooltip),
        "main_meter": columns.SelectboxColumn(
            "Part of",
            options=meters,
            format_func=lambda name: config.get_display_name(str(name)),
            width=200,
            help="A sub-meter's main meter.",
        ),
        "served_area_m2": columns.NumberColumn(
            "Serves, m²", min_value=1, format="localized", help="Only for a meter of a part of its building."
        ),
        "supply_capacity_kw": columns.NumberColumn("Capacity, kW", min_value=0, help="Of the supply."),
        "alert_limit_kw": columns.NumberColumn("Alert above, kW", min_value=0, help=limit_tooltip),
        "demand_charge_per_kw_month": columns.NumberColumn(
            "Demand charge", min_value=0, help=f"In {currency} for each kW of a month's peak."
        ),
        "capacity_charge_per_kw_month": columns.NumberColumn(
            "Capacity charge", min_value=0, help=f"In {currency} a month for each kW of capacity."
        ),
    }
    show_sub_meter_prompt()
    with st.card("Meters"), st.form("meters", border=False):
        st.caption("Double-click a cell to change it, or paste a column from a spreadsheet.")
        table = build_meter_table(config, meters)
        options: dict[str, Any] = {"column_config": column_config, "disabled": editor.is_read_only, "placeholder": ""}
        # One table would be wider than a laptop's screen.
        edited = st.data_editor(table.select_dtypes(exclude="number"), alt="Names and types", **options)
        options["column_config"] = {**column_config, "_index": columns.TextColumn("Name", width=200, disabled=True)}
        numbers = table.select_dtypes("number").rename(config.get_display_name)
        edited = edited.join(st.data_editor(numbers, alt="Sizes and limits", **options).set_axis(table.index))
        editor.show_save_button("Save meters", lambda: apply_meter_table(config, meters, edited))
    with st.card("A meter that differs from its site"):
        _show_meter_form(editor, st.selectbox("Which meter", meters, format_func=config.get_display_name, width=400))


def _show_meter_form(editor: ConfigEditor, meter: str) -> None:
    config, meter_config, disabled = editor.config, editor.config.get_meter_config(meter), editor.is_read_only
    settings = {"site": None, "meter": meter_config.settings, "overrides": model_context.get_overrides().settings}
    sources = [source for source in settings if settings[source] or source == "site"]
    with st.form(f"meter config {meter}", border=False):
        tooltip = "It starts as a copy of the site's. Switching this off deletes it."
        has_calendar = st.toggle(
            "It has its own calendar", bool(meter_config.calendar), help=tooltip, disabled=disabled
        )
        index = 1 if meter_config.settings else 0
        source = st.radio("Model settings", sources, index, _SOURCE_LABELS.__getitem__, disabled=disabled)
        st.caption("To give it its own model settings, try them on the Model page, then come back here.")
        calendar = config.get_configured_calendar(meter) if has_calendar else None
        editor.show_save_button(
            "Save meter", lambda: config.with_meter_config(meter, calendar=calendar, settings=settings[source])
        )
    with st.container(horizontal=True):
        show_page_link("calendar", "Its calendar", "calendar_month", meter=meter)
        show_page_link("model", "Its model", "forest", meter=meter)
