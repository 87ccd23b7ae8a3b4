"""The Calendar page: a year's day types with the daily usage, and the inputs that set them."""

import streamlit as st

from core.io.calendars.build import describe_missing_region
from pages import session
from pages.components import calendar_days, calendar_sources, context, model_context
from pages.components.tabs import show_open_tab
from pages.components.text import escape_markdown
from pages.components.weather import show_weather_panel

meter, site = context.get_meter_name(), model_context.get_site()
st.caption(
    "Which days the building is open. The model expects less on closed days, so a wrong day makes a false alarm."
)
if meter in site.meter_calendars:
    name = escape_markdown(context.get_config().get_display_name(meter))
    st.info(f"{name} has a calendar of its own. Changes here apply to it alone.", icon=":material/info:")
elif (building := site.get_building(meter)).calendar_name or building.opening_hours:
    name, calendar_name = escape_markdown(building.name), escape_markdown(building.calendar_name)
    notes = [f"{name} uses the calendar {calendar_name}, which is not the site's."] * bool(calendar_name)
    notes += [f"A change of hours applies to {name} alone."] * bool(building.opening_hours)
    st.info(" ".join(notes), icon=":material/info:")

calendar = site.get_calendar(meter)
if problem := describe_missing_region(calendar.country, calendar.region):
    st.warning(f"{escape_markdown(problem)} Choose the region under Holidays and hours.", icon=":material/event_busy:")

days, selected_dates = calendar_days.show_year_grid(site, meter)
panels = {
    "Days": lambda: calendar_days.show_days_panel(days, selected_dates),
    "School calendar": calendar_sources.show_files_panel,
    "Suggestions": lambda: calendar_sources.show_suggestions_panel(site, meter),
    "Holidays and hours": calendar_sources.show_holidays_and_hours_panel,
    "Weather": lambda: show_weather_panel(site, meter),
}
show_open_tab(panels, session.CALENDAR_TAB)
