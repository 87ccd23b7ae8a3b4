"""The Calendar page's Weather tab: the stored weather, a file upload, and a fetch from Open-Meteo."""

from dataclasses import dataclass, field

import pandas as pd
import streamlit as st

from core.domain.config import Location
from core.domain.site import Site
from core.formatting import format_date
from core.io.files import Upload
from core.io.weather.files import read_weather_file
from core.io.weather.open_meteo import ATTRIBUTION, TERMS_URL, search_locations
from core.io.weather.units import UNIT_LABELS, TemperatureUnit
from core.reporting.charts.prediction import plot_temperature
from pages import session
from pages.components.calendar_editing import confirm_removal, finish_edit, get_input_key
from pages.components.charts import show_chart
from pages.components.context import get_config, get_service, is_read_only, is_stored
from pages.components.messages import catch_errors
from pages.components.text import escape_markdown

_UNITS: list[TemperatureUnit] = ["C", "F"]
_read_file = st.cache_resource(max_entries=4, show_spinner="Reading the weather")(read_weather_file)


@dataclass
class _SearchState:
    locations: list[Location] = field(default_factory=list)


def show_weather_panel(site: Site, meter: str) -> None:
    if meter in site.meters and site.meters[meter].temperature_c is not None:
        st.info("This meter's file gave its own outdoor temperature, which the model prefers.", icon=":material/info:")
    if site.weather is None:
        st.write("The site has no weather. The model works without it, but does better if heating or cooling counts.")
    else:
        _show_summary(site.weather, "The site's weather", site, meter)
        warning = "The model will do without it, and the daily run will fetch no more."
        if confirm_removal("Remove the weather", warning):
            get_service().delete_weather()
            finish_edit("The weather is removed.")
    left, right = st.columns(2, gap="medium")
    with left, st.card("From a file"), catch_errors():
        _show_upload(site, meter)
    with right, st.card("From Open-Meteo"), catch_errors():
        _show_fetch()


def _show_summary(weather: pd.DataFrame, name: str, site: Site, meter: str) -> None:
    first, last = (format_date(each, short=True) for each in weather.tz_convert(site.timezone).index[[0, -1]])
    if meter in site.meters:
        noun, hours = "readings", pd.DatetimeIndex(site.meters[meter].readings.index).floor("h")
    else:
        noun, hours = "bills", pd.date_range(site.bills[meter].start, site.bills[meter].end, freq="h", tz="UTC")[:-1]
    coverage = weather["temperature_c"].reindex(hours).notna().mean()
    variables = "Temperature and sunshine" if "sunshine_w_m2" in weather else "Temperature"
    st.markdown(f"{variables} from {first} to {last}, for {coverage:.0%} of this meter's {noun}.")
    if not coverage:
        st.warning(f"It covers none of the {noun}. Check that it is the right year.", icon=":material/event_busy:")
    show_chart(plot_temperature(weather, site.timezone), name, key=name)


def _show_upload(site: Site, meter: str) -> None:
    label = "From NOAA, Open-Meteo, Meteostat or building automation, or any table with a temperature"
    if upload := st.file_uploader(label, key=get_input_key("weather file")):
        review_weather_file(Upload(upload.name, upload.getvalue()), site, meter)


def review_weather_file(upload: Upload, site: Site, meter: str) -> None:
    """Show how `upload` is read, and a button that adds it to the weather of the current site."""
    label, key = "Unit, if the file does not say", f"weather {hash(upload)}"
    unit = st.segmented_control(label, _UNITS, format_func=UNIT_LABELS.__getitem__, key=f"unit of {key}")
    weather_file = _read_file(upload, site.timezone, unit)
    for finding in weather_file.findings:
        st.caption(escape_markdown(finding.text))
    _show_summary(weather_file.hourly, f"The weather in {upload.name}", site, meter)
    if st.button("Add this weather", type="primary", disabled=is_read_only(), key=f"add {key}"):
        get_service().add_weather(weather_file.hourly)
        finish_edit("The weather is added.")


def _show_fetch() -> None:
    service, config, search = get_service(), get_config(), session.get_site_state(_SearchState)
    st.caption(
        f"[{ATTRIBUTION}](https://open-meteo.com/). It is free for non-commercial use, on [these terms]({TERMS_URL}). "
        "It is sent only the name that you look up, the place and the dates, and only when you ask."
    )
    with st.form("location", border=False), st.container(horizontal=True, vertical_alignment="bottom"):
        text = st.text_input("Town or postal code", placeholder="Springfield, Massachusetts", max_chars=100)
        is_submitted = st.form_submit_button("Look up", icon=":material/search:", disabled=is_read_only())
    if is_submitted and text.strip():
        search.locations = search_locations(text)
    if not (locations := search.locations or ([config.location] if config.location else [])):
        return
    location = st.selectbox("Place", locations, format_func=lambda x: f"{x.name} ({x.latitude:.2f}, {x.longitude:.2f})")
    is_daily = is_stored() and st.checkbox(
        "Fetch again in each daily run", config.fetch_weather, disabled=is_read_only()
    )
    if location == config.location and is_daily != config.fetch_weather:
        service.update_config(fetch_weather=is_daily)
    if st.button("Fetch history and forecast", type="primary", disabled=is_read_only()):
        with st.spinner("Fetching the weather"):
            service.fetch_weather(location)
        service.update_config(location=location, fetch_weather=is_daily)
        finish_edit("The weather is fetched.")
