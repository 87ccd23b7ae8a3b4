"""Every card of the Meter page on edge-case meters."""

import re
from dataclasses import astuple
from datetime import date

import numpy as np
import pytest
import streamlit as st

from core.analytics.usage import compute_usage
from core.domain.calendar import Calendar
from core.domain.config import ReductionTarget
from core.domain.site import Site
from core.reporting.key_figures import build_meter_figures
from pages.components import meter_cards as cards
from tests.support.storage import TIMEZONE, make_meter

HOUR_COUNT = 400 * 24
METERS = {
    "always zero": make_meter(np.zeros(HOUR_COUNT)),
    "exporting": make_meter(np.random.default_rng(0).normal(-5, 9, HOUR_COUNT)),
    "one reading": make_meter([3], start="2024-01-01 12:00"),
    "mornings only": make_meter(np.where(np.arange(HOUR_COUNT) % 24 < 10, 5, np.nan)),
    "daily counts": make_meter(np.full(400, 500), freq="D", unit="count", commodity="count"),
    "water every four hours": make_meter(np.full(HOUR_COUNT // 4, 0.002), freq="4h", unit="m3", commodity="water"),
}


@pytest.mark.parametrize("name", METERS)
def test_no_card_or_key_figure_shows_a_missing_value(name, monkeypatch):
    summaries = []
    monkeypatch.setattr(st, "write", summaries.append)
    monkeypatch.setattr(cards, "show_page_link", lambda *_, **__: None)
    monkeypatch.setattr(cards, "show_chart", lambda figure, _: figure.to_json())
    target = ReductionTarget(5, date(2024, 1, 1))
    site = Site("Town", TIMEZONE, {"Gym": METERS[name]}, calendar=Calendar("NO"), reduction_target=target)
    usage = compute_usage(site.with_meter_config("Gym", served_area_m2=100), "Gym")

    cards.show_out_of_hours_card(usage)
    cards.show_holidays_card(usage)
    cards.show_target_card(usage)
    cards.show_floor_area_card(usage)
    if usage.has_intraday_resolution:
        cards.show_load_profiles_card(usage)
        cards.show_hourly_heatmap_card(usage)
        cards.show_baseload_card(usage)
        cards.show_peaks_card(usage)
    assert len(summaries) == (8 if usage.has_intraday_resolution else 4)
    figures = [astuple(figure) for figure in build_meter_figures(usage, None, None)]
    assert not re.search(r"\b(nan|inf|None)\b", str([summaries, figures]))
