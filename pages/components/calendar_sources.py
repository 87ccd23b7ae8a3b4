"""The Calendar page's tabs for calendar files, inferred days, public holidays and opening hours."""

from calendar import day_abbr
from dataclasses import replace
from datetime import time

import streamlit as st

from core.analytics.day_types import add_inferred_ranges, infer_site_day_ranges
from core.domain.calendar import DAY_TYPES, Calendar, WeeklyHours
from core.domain.site import Site
from core.errors import MeterwatchError
from core.formatting import format_count
from core.io.calendars import school
from core.io.calendars.build import describe_missing_region, list_countries, list_regions, set_public_holidays
from core.io.files import Upload
from pages.components.calendar_days import RANGE_COLUMNS, tabulate_ranges
from pages.components.calendar_editing import confirm_removal, get_configured_calendar, get_input_key, save_calendar
from pages.components.context import get_service, is_read_only
from pages.components.holiday_codes import select_code
from pages.components.model_context import get_saved_site
from pages.components.text import escape_markdown

_DAY_TYPES_BY_LABEL = {label: day_type for day_type, label in DAY_TYPES.items()}
_read_file = st.cache_resource(max_entries=8, show_spinner="Reading the calendar")(school.read_calendar_file)


def show_files_panel() -> None:
    calendar = get_configured_calendar()
    uploads = st.file_uploader(
        "Calendar files (.ics). A whole school calendar will do: sports and homework are passed over.",
        accept_multiple_files=True,
        key=get_input_key("files"),
        max_upload_size=school.MAX_CALENDAR_MB,
    )
    if uploads:
        review_calendar_files([Upload(upload.name, upload.getvalue()) for upload in uploads])
    elif calendar != calendar.keep_manual_ranges():
        spans = " and ".join(f"{first} to {last}" for first, last in calendar.covered)
        st.caption(f"A school calendar speaks for {spans}." if spans else "No school calendar has been added.")
        warning = "The days that you set yourself will stay."
        if confirm_removal("Remove calendar files and accepted suggestions", warning):
            save_calendar(calendar.keep_manual_ranges(), "They are removed.")


def review_calendar_files(uploads: list[Upload]) -> None:
    """Show the days that `uploads` set, for correction, and a button that adds them to the current calendar."""
    calendar, timezone = get_configured_calendar(), get_service().timezone
    files = [_select_content_type(upload, timezone, index) for index, upload in enumerate(uploads)]
    for file in files:
        for warning in file.list_warnings(get_saved_site().get_date_span()):
            st.warning(escape_markdown(warning), icon=":material/event_busy:")
    merged = _review_events(files, calendar.opening_hours.weekdays).merge_into(calendar)
    change_text = format_count(calendar.count_changed_days(merged), "day")
    st.caption("The calendar already has all of this." if merged == calendar else f"This changes {change_text}.")
    if st.button("Add to the calendar", type="primary", disabled=is_read_only() or merged == calendar):
        save_calendar(merged, f"The calendar is added: {change_text} changed.")


def _select_content_type(upload: Upload, timezone: str, index: int) -> school.CalendarFile:
    file, options = _read_file(upload, timezone), school.CONTENT_TYPE_LABELS
    key = get_input_key(f"content type {index} {hash(upload)}")
    label = f"{escape_markdown(file.name)} holds"
    content_type = st.segmented_control(
        label, list(options), default=file.content_type, required=True, format_func=options.__getitem__, key=key
    )
    return replace(file, content_type=content_type)


def _review_events(files: list[school.CalendarFile], weekdays: tuple[int, ...]) -> school.SchoolCalendar:
    """Show the day type of each event title for correction, and return the corrected result."""
    events = school.build_school_calendar(files, weekdays).events
    left, right = st.columns(2, gap="medium")
    left.markdown("**Events.** Correct any day type; Open leaves its days ordinary.")
    edited = left.data_editor(
        events.assign(day_type=events["day_type"].map(DAY_TYPES)),
        hide_index=True,
        disabled=["title", "events", "first"],
        column_config={
            "title": st.column_config.TextColumn("Title", width=190),
            "day_type": st.column_config.SelectboxColumn("Day type", options=list(_DAY_TYPES_BY_LABEL), required=True),
            "events": "Events",
            "first": st.column_config.DateColumn("First", format="D MMM YYYY"),
        },
        key=get_input_key(f"review {hash(tuple(files))}"),
    )
    rows = zip(events["title"], events["day_type"], edited["day_type"].map(_DAY_TYPES_BY_LABEL), strict=True)
    reviewed = school.build_school_calendar(files, weekdays, {title: new for title, old, new in rows if new != old})
    right.markdown(f"**Days that follow,** from {reviewed.span[0]} to {reviewed.span[1]}.")
    right.dataframe(tabulate_ranges(reviewed.ranges), hide_index=True, column_config=RANGE_COLUMNS)
    return reviewed


def show_suggestions_panel(site: Site, meter: str) -> None:
    if meter not in site.meters:
        st.info(
            "Suggestions need daily or finer readings, and this meter has only bills. Add a school calendar instead."
        )
        return
    try:
        ranges, meter_count = infer_site_day_ranges(site, meter)
    except MeterwatchError as error:
        st.info(escape_markdown(error))
        return
    if not ranges:
        st.success("The readings agree with the calendar: no ordinary day looks closed or short.")
        return
    st.markdown(
        f"The calendar takes these days for ordinary, but the readings of {format_count(meter_count, 'meter')} do not. "
        "Untick any on which the building was open as usual."
    )
    table = tabulate_ranges(ranges)
    edited = st.data_editor(
        table.assign(Accept=True),
        hide_index=True,
        column_order=["Accept", *table.columns],
        disabled=list(table.columns),
        column_config=RANGE_COLUMNS,
        key=get_input_key(f"suggestions {hash(ranges)}"),
    )
    accepted = [each for each, is_accepted in zip(ranges, edited["Accept"], strict=True) if is_accepted]
    count_text = format_count(sum(len(each.list_dates()) for each in accepted), "day")
    if st.button(f"Accept {count_text}", type="primary", disabled=is_read_only() or not accepted):
        save_calendar(add_inferred_ranges(get_configured_calendar(), accepted), f"Accepted {count_text}.")


def show_holidays_and_hours_panel() -> None:
    left, right = st.columns(2, gap="medium")
    with left, st.card("Public holidays", height="stretch"):
        _edit_public_holidays(get_configured_calendar())
    with right, st.card("Opening hours", height="stretch"):
        _edit_opening_hours(get_configured_calendar())


def _edit_public_holidays(calendar: Calendar) -> None:
    country = select_code("Country", list_countries(), calendar.country, "No public holidays")
    region = select_code("Region", list_regions(country), calendar.region, "The whole country") if country else None
    if problem := describe_missing_region(country, region):
        st.warning(f"{escape_markdown(problem)} Choose the region.")
    is_unchanged = (country, region) == (calendar.country, calendar.region)
    if st.button("Save holidays", disabled=is_read_only() or is_unchanged or bool(problem)):
        save_calendar(set_public_holidays(calendar, country, region), "The holidays are saved.")


def _edit_opening_hours(calendar: Calendar) -> None:
    hours = calendar.opening_hours
    weekdays = st.pills(
        "Working days", range(7), selection_mode="multi", default=hours.weekdays, format_func=day_abbr.__getitem__
    )
    with st.container(horizontal=True):
        from_hour, to_hour = _select_hour("Opens", hours.from_hour), _select_hour("Closes", hours.to_hour) or 24
    edited = WeeklyHours(tuple(sorted(weekdays)), from_hour, to_hour)
    if not (is_valid := bool(weekdays) and from_hour < to_hour):
        st.warning("Pick at least one working day, and a closing time after the opening time. Midnight is 00:00.")
    if st.button("Save hours", disabled=is_read_only() or not is_valid or edited == hours):
        save_calendar(replace(calendar, opening_hours=edited), "The opening hours are saved.")


def _select_hour(label: str, hour: float) -> float:
    value = st.time_input(label, time(*divmod(round(hour * 60) % 1440, 60)))
    return value.hour + value.minute / 60
