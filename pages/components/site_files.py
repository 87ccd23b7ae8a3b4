"""The review of calendar and weather files that were dropped on the Data page."""

import streamlit as st

from core.io.files import Upload
from core.io.site_files import classify_file
from pages.components import context, model_context
from pages.components.calendar_sources import review_calendar_files
from pages.components.messages import catch_errors
from pages.components.text import escape_markdown
from pages.components.weather import review_weather_file


def show_site_file_import(files: list[Upload]) -> None:
    """Show what each of `files` holds, and the buttons that add them to the current site."""
    if not context.get_service().list_meter_names():
        st.info("Import the meter readings or bills first, then add the calendar or weather.", icon=":material/info:")
        return
    site, meter = model_context.get_saved_site(), context.get_meter_name()
    site_name, kinds = context.get_site_name(), {file: classify_file(file) for file in files}
    if calendars := [file for file, kind in kinds.items() if kind == "calendar"]:
        owner = context.get_config().get_display_name(meter) if meter in site.meter_calendars else site_name
        with st.card(f"A calendar for {escape_markdown(owner)}"), catch_errors():
            review_calendar_files(calendars)
    for file in (file for file, kind in kinds.items() if kind == "weather"):
        with st.card(escape_markdown(f"Weather for {site_name}: {file.name}")), catch_errors():
            review_weather_file(file, site, meter)
