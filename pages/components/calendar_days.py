"""The year grid of the Calendar page, and the form that changes a range of days."""

from collections import Counter
from collections.abc import Iterable
from datetime import date

import pandas as pd
import streamlit as st

from core.analytics.usage import compute_usage
from core.domain.calendar import DAY_TYPES, SET_BY_USER, DayRange, DayType, group_into_ranges
from core.domain.site import Site
from core.formatting import format_count
from core.reporting.charts.calendar import plot_calendar_year
from pages import session
from pages.components.calendar_editing import get_configured_calendar, get_input_key, save_calendar
from pages.components.charts import show_chart
from pages.components.context import is_read_only
from pages.components.styles import CALENDAR_GRID_KEY

RANGE_COLUMNS = dict.fromkeys(("From", "To"), st.column_config.DateColumn(format="ddd D MMM YYYY"))
_UNDO_HELP = "On these dates only. Accepted suggestions are undone too."
_NOUNS: dict[DayType, str] = {"open": "open day", "half": "half day", "staff": "staff day", "closed": "closed weekday"}


def tabulate_ranges(ranges: Iterable[DayRange]) -> pd.DataFrame:
    rows = [(each.first, each.last, DAY_TYPES[each.day_type], each.reason) for each in ranges]
    return pd.DataFrame(rows, columns=["From", "To", "Day type", "Reason"])


def show_year_grid(site: Site, meter: str) -> tuple[pd.DataFrame, list[date]]:
    """Show one year of the calendar of `meter`. Return its days and the selected dates."""
    calendar, (first, last) = site.get_calendar(meter), site.select_meters(meter).get_date_span()
    years = list(range(first.year, last.year + 2))
    with st.container(horizontal=True, vertical_alignment="center"):
        year = st.segmented_control(
            "Year", years, default=last.year, required=True, label_visibility="collapsed", key=f"year {years}"
        )
        days = calendar.get_days(date(year, 1, 1), date(year, 12, 31))
        is_workday = pd.DatetimeIndex(days.index).day_of_week.isin(calendar.opening_hours.weekdays)
        counts = Counter(days["day_type"][is_workday])
        st.markdown(" · ".join(format_count(counts[day_type], noun) for day_type, noun in _NOUNS.items()))
    usage = (
        compute_usage(site, meter).sum_complete_days() if meter in site.meters else site.bills[meter].spread_over_days()
    )
    figure = plot_calendar_year(days, usage["quantity"].reindex(days.index), site.all_meters[meter].unit)
    with st.container(key=CALENDAR_GRID_KEY):
        chart = show_chart(
            figure,
            f"Day types and daily use in {year}",
            get_input_key(f"grid {year}"),
            on_select=lambda: session.CALENDAR_TAB.set("Days"),
            selection_mode="points",
        )
    st.caption("Point at a day for its reason. Click a day to change it, then shift-click another for a range.")
    return days, sorted(date.fromisoformat(point["customdata"][0]) for point in chart.selection.points)


def show_days_panel(days: pd.DataFrame, selected_dates: list[date]) -> None:
    left, right = st.columns([2, 3], gap="medium")
    with left, st.form(get_input_key(f"change {selected_dates[:1]} {selected_dates[-1:]}")):
        _show_range_inputs(selected_dates)
    exceptions = days[~days["reason"].isin(["Weekend", "Weekday"])].itertuples()
    if ranges := group_into_ranges({day.date(): (day_type, reason) for day, day_type, reason, _ in exceptions}):
        right.dataframe(tabulate_ranges(ranges), hide_index=True, column_config=RANGE_COLUMNS, height=340)
    else:
        right.info("Only weekends are closed this year. Add a school calendar or public holidays, or see Suggestions.")


def _show_range_inputs(selected_dates: list[date]) -> None:
    limits = date(1990, 1, 1), date(date.today().year + 10, 12, 31)
    with st.container(horizontal=True):
        first = st.date_input("From", min(selected_dates, default=None), *limits, format="YYYY-MM-DD")
        last = st.date_input("To", max(selected_dates, default=None), *limits, format="YYYY-MM-DD")
    tooltip = "Weekends inside a longer range stay closed. To open one, pick it alone."
    day_type = st.segmented_control(
        "Day type", list(DAY_TYPES), default="closed", required=True, format_func=DAY_TYPES.__getitem__, help=tooltip
    )
    note = st.text_input("Reason", placeholder="Snow day", max_chars=80).strip()
    with st.container(horizontal=True):
        is_change = st.form_submit_button("Change these days", type="primary", disabled=is_read_only())
        is_undo = st.form_submit_button("Undo my changes", disabled=is_read_only(), help=_UNDO_HELP)
    if not (is_change or is_undo):
        return
    if not (dates := sorted(day for day in (first, last) if day)):
        st.warning("Pick a day on the grid, or type a date.")
        return
    calendar = get_configured_calendar().clear_user_changes(dates[0], dates[-1])
    if is_undo and calendar == get_configured_calendar():
        st.info("You have not changed these days. To overrule a holiday or a calendar file, set them to Open.")
        return
    if is_undo:
        save_calendar(calendar, "Your changes to these days are undone.")
    day_range = DayRange(dates[0], dates[-1], day_type, f"{SET_BY_USER}: {note}" if note else SET_BY_USER)
    save_calendar(calendar.with_range(day_range), "The days are changed.")
