"""The cards of the Meter page. Each has a summary sentence above its chart."""

import plotly.graph_objects as go
import streamlit as st

from core.analytics.baseload import compute_baseload
from core.analytics.excess import compute_cumulative_excess
from core.analytics.holidays import compute_holiday_usage, select_reference_holiday
from core.analytics.load_profiles import (
    compute_hourly_rates,
    compute_load_profiles,
    compute_monthly_peaks,
    compute_usage_by_period,
)
from core.analytics.progress import compute_target_progress, compute_usage_per_area
from core.analytics.usage import Usage
from core.domain.incident import Incident
from core.models.prediction import Prediction
from core.reporting import sentences
from core.reporting.charts import meter as charts
from pages.components.charts import show_chart
from pages.components.links import show_page_link
from pages.components.text import escape_markdown

_MAX_HOLIDAYS = 8


def _show_card(title: str, summary: str, figure: go.Figure | None = None, link: str = "", section: str = "") -> None:
    """Show a card. `link` labels a link to the `section` of Settings that has a missing input."""
    with st.card(title):
        st.write(escape_markdown(summary))
        if figure:
            show_chart(figure, title)
        if link:
            show_page_link("settings", link, "settings", section=section)


def show_excess_card(usage: Usage, prediction: Prediction, incidents: list[Incident]) -> None:
    excess, unit = compute_cumulative_excess(prediction, incidents, usage.site.timezone), usage.meter.unit
    if len(excess):
        figure = charts.plot_cumulative_excess(excess, unit)
        _show_card("Cumulative excess", sentences.describe_excess(excess, unit), figure)


def show_out_of_hours_card(usage: Usage) -> None:
    periods = compute_usage_by_period(usage)
    summary = sentences.describe_usage_by_period(periods, usage)
    _show_card("Out of hours", summary, charts.plot_usage_by_period(periods.fillna(0)), "Set community hours", "Hours")


def show_load_profiles_card(usage: Usage) -> None:
    figure = charts.plot_load_profiles(compute_load_profiles(usage), usage.rate_unit)
    _show_card("Typical days", "A closed day should lie low and flat.", figure)


def show_hourly_heatmap_card(usage: Usage) -> None:
    stripe = "A gap in the pattern is a day with no output."
    if not usage.is_output:
        stripe = "A stripe from top to bottom is a day when something ran through the night."
    figure = charts.plot_hourly_heatmap(compute_hourly_rates(usage), usage.rate_unit)
    _show_card("Every day, hour by hour", f"Each day is a thin column. {stripe}", figure)


def show_baseload_card(usage: Usage) -> None:
    baseload = compute_baseload(usage)
    figure = charts.plot_baseload(baseload.weekly, usage.rate_unit)
    _show_card("Baseload", sentences.describe_baseload(baseload, usage), figure)


def show_peaks_card(usage: Usage) -> None:
    config, is_power = usage.site.get_meter_config(usage.meter.name), usage.rate_unit == "kW"
    capacity, charge = (config.supply_capacity_kw, config.demand_charge_per_kw_month) if is_power else (None, None)
    peaks = compute_monthly_peaks(usage, charge)
    link = "Give the supply's capacity and charge" if is_power and not capacity else ""
    figure = charts.plot_monthly_peaks(peaks, usage.rate_unit, capacity)
    _show_card("Peak demand by month", sentences.describe_peaks(peaks, usage, capacity), figure, link, "Meters")


def show_holidays_card(usage: Usage) -> None:
    title, holidays = "Holidays", compute_holiday_usage(usage)
    if not holidays:
        return _show_card(title, "The readings cover no holiday of two days or more. Add some on the Calendar page.")
    latest, reference = holidays[-1], select_reference_holiday(holidays[:-1], holidays[-1])
    plotted = [holiday for holiday in holidays if holiday is reference or holiday in holidays[-_MAX_HOLIDAYS:]]
    figure = charts.plot_holiday_usage(plotted, [latest, reference], usage.meter.unit)
    _show_card(title, sentences.describe_holiday(latest, reference, usage), figure)


def show_target_card(usage: Usage) -> None:
    title = "Reduction target"
    target = usage.site.get_meter_config(usage.meter.name).reduction_target or usage.site.reduction_target
    if not target:
        return _show_card(title, "This site has no target yet.", None, "Set a target", "Site")
    totals = compute_target_progress(usage, target.percent, target.baseline_from)
    if totals.empty:
        summary = "Progress shows once there are readings both in the baseline year and after it."
        return _show_card(title, summary, None, "Change the baseline year", "Site")
    summary = sentences.describe_target_progress(totals, target.percent, target.deadline)
    _show_card(title, summary, charts.plot_target_progress(totals, usage.meter.unit))


def show_floor_area_card(usage: Usage) -> None:
    title, site, meter, unit = "Use per floor area", usage.site, usage.meter.name, usage.meter.unit
    areas = site.get_floor_areas(site.meters)
    usage_per_m2 = compute_usage_per_area(site, meter, areas)
    if meter not in usage_per_m2:
        summary = "With floor areas, buildings of any size can be compared."
        return _show_card(title, summary, None, "Give areas", "Buildings")
    labels = {name: site.get_display_name(name) for name in areas}
    figure = charts.plot_usage_per_area(usage_per_m2, meter, labels, unit)
    _show_card(title, sentences.describe_usage_per_area(usage_per_m2, meter, unit), figure)
