"""The "What would be caught?" view: the smallest injected fault of each kind that is detected, and the delay."""

from dataclasses import dataclass

import pandas as pd
import streamlit as st

from core.domain.incident_kind import Kind
from core.domain.time import HOUR
from core.evaluation.fault_injection import MAX_DETECTION_DELAY, find_detection_limits, list_fault_sizes
from core.formatting import format_count, round_significant
from core.reporting.sentences import format_duration
from core.service.cache import compute_model_key
from pages import session
from pages.components import context, model_context
from pages.components.cache import compute_cached
from pages.components.text import escape_markdown


@dataclass
class _RequestState:
    cache_key: object = None
    """The inputs when the button was last clicked. The result is shown while they are unchanged."""


def show_detection_limits() -> None:
    st.caption(
        "Plant faults of several kinds and sizes in a scratch copy of a meter's own readings, and see which are "
        f"caught within {format_count(MAX_DETECTION_DELAY.days, 'day')}."
    )
    request = session.get_state(_RequestState)
    with st.container(horizontal=True):
        site, meter, settings = model_context.get_site(), context.get_meter_name(), model_context.get_settings()
        cache_key = "detection limits", compute_model_key(site, settings), meter, site.sensitivity
        if st.button("Plant faults", icon=":material/science:", type="primary"):
            request.cache_key = cache_key
    if request.cache_key != cache_key:
        return
    predictions = model_context.get_peer_predictions(meter)
    limits = compute_cached(
        cache_key,
        lambda progress: find_detection_limits(site, settings, meter, site.sensitivity, predictions, progress),
        "Planting faults",
    )
    unit = site.meters[meter].unit
    rows = [_format_limit(limit, "kW" if unit == "kWh" else f"{unit} an hour") for _, limit in limits.iterrows()]
    table = pd.DataFrame(rows, columns=["Fault", "Smallest caught", "Raised after"])
    st.table(table, hide_index=True, border="horizontal")


def _format_limit(limit: pd.Series, rate_unit: str) -> tuple[str, str, str]:
    reference = "the output" if limit["kind"] == Kind.LOST_OUTPUT else "the mean load"
    if pd.isna(limit["size"]):
        return limit["fault"], f"Missed even at {list_fault_sizes(limit['kind'])[-1]:.0%} of {reference}", ""
    rate = f"{round_significant(limit['per_hour'], 2):,g} {escape_markdown(rate_unit)}"
    return (
        limit["fault"],
        f"**{rate}**, {limit['size']:.0%} of {reference}",
        format_duration(limit["delay_hours"] * HOUR),
    )
