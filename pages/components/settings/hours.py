"""The Hours section: regular community use outside the opening hours."""

from calendar import day_abbr
from dataclasses import replace
from datetime import time
from functools import partial

import streamlit as st

from core.domain.calendar import WeeklyHours
from core.domain.config import SiteConfig
from pages.components.links import show_page_link
from pages.components.settings.editor import ConfigEditor
from pages.components.settings.forms import format_hour_range, parse_weekly_hours


def show_hours_section(editor: ConfigEditor) -> None:
    config, meter = editor.config, None
    with st.card("Community hours"):
        st.write("Regular use outside the opening hours, such as evening classes or a Saturday club, is not waste.")
        if config.meter_calendars:
            names = {None: "The site"} | {name: config.get_display_name(name) for name in config.meter_calendars}
            meter = st.selectbox("For", list(names), format_func=names.__getitem__, placeholder=names[None], width=400)
        calendar = config.meter_calendars[meter] if meter else config.calendar

        def replace_hours(*hours: WeeklyHours) -> SiteConfig:
            edited = replace(calendar, community_hours=tuple(dict.fromkeys(hours)))
            return config.with_meter_config(meter, calendar=edited) if meter else replace(config, calendar=edited)

        for hours in dict.fromkeys(calendar.community_hours):
            others = [other for other in calendar.community_hours if other != hours]
            text = f"{', '.join(day_abbr[day] for day in hours.weekdays)}: {format_hour_range(hours)}"
            editor.show_removable_item(text, partial(replace_hours, *others), key=str(hours))
        if not editor.is_read_only:
            with st.form("community hours", border=False), st.container(horizontal=True, vertical_alignment="bottom"):
                days = st.pills("Days", range(7), selection_mode="multi", format_func=day_abbr.__getitem__, wrap=True)
                start, end = st.time_input("From", time(18), width=110), st.time_input("To", time(21), width=110)
                editor.show_save_button(
                    "Add hours", lambda: replace_hours(*calendar.community_hours, parse_weekly_hours(days, start, end))
                )
    show_page_link("calendar", "Set the opening hours", "schedule", tab="Holidays and hours")
