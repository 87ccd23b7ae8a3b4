"""The selectors of a calendar, fiscal or school year."""

import calendar
from collections.abc import Callable, Mapping
from typing import Any

import streamlit as st

from core.domain.year import Year
from core.service.budgets import list_years
from pages.components import context


def select_year(find_default: Callable[[Mapping[Year, int]], Year], min_month_count: int = 0) -> Year | None:
    """Return the selected year, or None if no year has `min_month_count` ended months."""
    names = {f"From {name}": number for number, name in enumerate(calendar.month_name) if number}
    options: dict[str, Any] = {"bind": "query-params", "label_visibility": "collapsed"}
    year_slot, default_index = st.container(width=130), context.get_config().year_start_month - 1
    start_month = names[st.selectbox("First month", names, default_index, key="start", width=170, **options)]
    counts = list_years(context.get_service(), start_month)
    if not (years := {str(year): year for year, count in counts.items() if count >= min_month_count}):
        return None
    default_index = list(years.values()).index(find_default(counts))
    return years[year_slot.selectbox("Year", years, default_index, key="year", **options)]
