"""The Settings page: the configuration that cannot be inferred from the readings."""

from functools import partial

import streamlit as st

from pages.components import context
from pages.components.settings.alerts import show_alerts_section
from pages.components.settings.backup import show_backup_section
from pages.components.settings.buildings import show_buildings_section
from pages.components.settings.daily_run import show_daily_run_section
from pages.components.settings.editor import create_editor
from pages.components.settings.hours import show_hours_section
from pages.components.settings.meters import show_meters_section
from pages.components.settings.prices import show_prices_section
from pages.components.settings.site import show_site_section
from pages.components.settings.sources import show_sources_section
from pages.components.tabs import show_open_tab

if not context.can_edit():
    st.caption("You can look at the settings. Only editors can change them.")
elif context.is_stored():
    st.caption("What is saved here holds for everyone, and for the daily run.")
else:
    st.caption("This site is not stored, so what is saved here lasts only as long as this tab.")

editor = create_editor()
sections = {
    "Meters": show_meters_section,
    "Buildings": show_buildings_section,
    "Prices": show_prices_section,
    "Hours": show_hours_section,
    "Alerts": show_alerts_section,
    "Sources": show_sources_section,
    "Daily run": show_daily_run_section,
    "Site": show_site_section,
    "Backup": show_backup_section,
}
show_open_tab({name: partial(show_section, editor) for name, show_section in sections.items()}, "section")
