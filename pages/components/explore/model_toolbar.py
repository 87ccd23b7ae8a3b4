"""The row of inputs that override a meter's model settings and holidays on the Model page."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from datetime import date, timedelta
from typing import Any

import streamlit as st

from core.domain.calendar import Calendar
from core.domain.regressors import REGRESSORS
from core.domain.settings import Preset, Settings
from core.domain.site import Site
from core.evaluation.overrides import CalendarOverrides
from core.features.training_period import MIN_HISTORY_DAYS, get_date_range, get_training_periods
from core.io.calendars.build import describe_missing_region, list_countries, list_regions
from core.io.files import Upload
from core.models.availability import find_unavailable_choices
from core.service.cache import RESULT_CACHE, compute_model_key
from pages import session
from pages.components import context, model_context
from pages.components.explore import model_inputs
from pages.components.explore.library import show_site_experiments
from pages.components.explore.links import update_links
from pages.components.explore.model_inputs import create_popover
from pages.components.holiday_codes import select_code
from pages.components.text import escape_markdown

_INPUTS = session.InputGroup("model")
_PRESET_LABELS: dict[Preset, str] = {"recommended": "Recommended", "classic": "Classic"}
_PRESET_INDEPENDENT_FIELDS = ("windows", "past_resolution_minutes", "learn_from", "learn_until")
_REQUIRED_FEATURES = {"holidays": "closed_day", "half_days": "half_day", "input_hours": "past_readings"}
_PRESET_HELP = (
    "**Recommended** predicts each reading, follows recent drift, and fits the band to the time of day. "
    "**Classic** is the textbook method: one forest predicts a whole window, with a band of two RMSE."
)


@dataclass
class _ToolbarState:
    values: tuple[str, Settings, CalendarOverrides] | None = None
    """The site and the values that the inputs hold. If these change elsewhere, the inputs are reset."""
    retained_files: tuple[Upload, ...] = ()


def show_model_toolbar(fixed: Mapping[str, str] | None = None) -> None:
    """Show the inputs, and store their values as the overrides in `context`.

    `fixed` has the reason for each choice that the view overrides: a feature, a window, "forest" or "learn_until".
    """
    site, meter, settings = model_context.get_saved_site(), context.get_meter_name(), model_context.get_settings()
    state, overrides = session.get_state(_ToolbarState), model_context.get_overrides()
    if state.values != (values := (context.get_site_name(), settings, overrides.calendar)):
        state.values = values
        _INPUTS.reset()
    key, inactive = _INPUTS.get_key("toolbar"), _find_inactive_choices()
    reasons = inactive | dict(fixed or {})
    preset = model_inputs.select_segment("Preset", _PRESET_LABELS, settings.preset, f"{key} preset")
    if preset != settings.preset:
        retained = {name: getattr(settings, name) for name in _PRESET_INDEPENDENT_FIELDS}
        model_context.override_settings(Settings.of(preset, **retained))
        st.rerun()
    # Every input is drawn before the values are validated, so that an invalid one can still be corrected.
    with create_popover("Dates", "date_range", 300):
        learn_from, learn_until, is_end_moved = _edit_training_period(site, meter, settings, reasons, key)
    with create_popover("Features", "checklist", 660):
        features = model_inputs.edit_features(settings.features, reasons, key)
        resolution = model_inputs.select_resolution(
            settings.past_resolution_minutes, reasons.get("past_resolution_minutes"), key
        )
    with create_popover("Holidays", "event_busy", 420):
        calendar = _edit_holidays(site.get_configured_calendar(meter), overrides.calendar, reasons, key)
    with create_popover("Windows", "view_week"):
        settings = replace(settings, windows=model_inputs.edit_windows(settings.windows, key, reasons))
    with create_popover("Model", "tune", 490):
        st.caption(_PRESET_HELP)
        settings = replace(settings, model=model_inputs.select_model(settings.model, key))
        if "forest" in reasons and REGRESSORS[settings.model].parameter_group == "forest":
            model_inputs.show_reason(reasons["forest"])
        else:
            settings = model_inputs.edit_hyperparameters(settings, key)
    show_site_experiments()

    settings = replace(
        settings, features=features, past_resolution_minutes=resolution, learn_from=learn_from, learn_until=learn_until
    )
    calendar.apply_to(site)  # raises for an invalid date here, so that it never reaches another page
    model_context.set_overrides(replace(overrides, calendar=calendar))
    model_context.override_settings(settings)
    update_links()
    if not is_end_moved:
        state.values = context.get_site_name(), settings, calendar
    if is_end_moved or _find_inactive_choices() != inactive:
        st.rerun()


def _find_inactive_choices() -> dict[str, str]:
    """Return `find_unavailable_choices`, less any input without which its disabled feature could never be selected."""
    site, meter, settings = model_context.get_site(), context.get_meter_name(), model_context.get_settings()
    key = "unavailable", compute_model_key(site, settings), meter
    reasons = RESULT_CACHE.get_or_compute(key, lambda _: find_unavailable_choices(site, settings, meter))
    return {choice: reason for choice, reason in reasons.items() if _REQUIRED_FEATURES.get(choice) not in reasons}


def _edit_training_period(
    site: Site, meter: str, settings: Settings, reasons: Mapping[str, str], key: str
) -> tuple[date | None, date, bool]:
    """Return `learn_from`, `learn_until`, and whether a later `learn_from` has moved `learn_until`."""
    dates = [day for each in site.meters.values() for day in get_date_range(each, site.timezone)]
    start = settings.learn_from or min(dates)
    end = settings.learn_until or get_training_periods(site, settings)[meter][1]
    limits, reason = (min(start, end, *dates), max(start, end, *dates)), reasons.get("learn_until")
    learn_from = st.date_input("Learn from", start, *limits, key=f"{key} from", format="YYYY-MM-DD")
    learn_until = st.date_input(
        "Learn up to", end, *limits, key=f"{key} until", format="YYYY-MM-DD", disabled=bool(reason)
    )
    model_inputs.show_reason(reason, "Later readings are judged as if they had arrived day by day.")
    if learn_from == start:
        return settings.learn_from, learn_until, False
    earliest_end = learn_from + timedelta(MIN_HISTORY_DAYS - 1)
    return learn_from, max(learn_until, earliest_end), learn_until < earliest_end


def _edit_holidays(
    calendar: Calendar, overrides: CalendarOverrides, reasons: Mapping[str, str], key: str
) -> CalendarOverrides:
    saved_region, is_disabled = (calendar.country, calendar.region), "holidays" in reasons
    country, region = overrides.holiday_region or saved_region
    model_inputs.show_reason(reasons.get("holidays"), "These add to the site's own calendar.")
    with st.grid(2, min_column_width=150):
        country = select_code("Country", list_countries(), country, "No public holidays", f"{key} country", is_disabled)
        regions = list_regions(country) if country else {}
        region = select_code("Region", regions, region, "The whole country", f"{key} region of {country}", is_disabled)
    if problem := describe_missing_region(country, region):
        st.warning(f"{escape_markdown(problem)} Choose the region.")
    example = "2026-02-09, 2026-02-16..2026-02-20"
    closed = st.text_input(
        "Closed days", overrides.closed, key=f"{key} closed", placeholder=example, disabled=is_disabled
    )
    half = st.text_input(
        "Half days", overrides.half, key=f"{key} half", placeholder=example, disabled="half_days" in reasons
    )
    model_inputs.show_reason(reasons.get("half_days"))
    files = _edit_calendar_files(overrides.files, is_disabled and "half_days" in reasons, key)
    return CalendarOverrides(None if (country, region) == saved_region else (country, region), files, closed, half)


def _edit_calendar_files(files: tuple[Upload, ...], is_disabled: bool, key: str) -> tuple[Upload, ...]:
    """List the `files` of an earlier visit as checkboxes, since an uploader is emptied when the page is left."""
    state, uploader_key = session.get_state(_ToolbarState), session.WidgetKey[Any](f"{key} files")
    if not uploader_key.exists():
        state.retained_files = files
    uploads = st.file_uploader(
        "Calendar files (.ics)", accept_multiple_files=True, key=uploader_key, max_upload_size=5, disabled=is_disabled
    )
    retained = enumerate(state.retained_files)
    selected = [
        file for index, file in retained if st.checkbox(escape_markdown(file.name), True, f"{key} file {index}")
    ]
    return (*selected, *(Upload(upload.name, upload.getvalue()) for upload in uploads))
