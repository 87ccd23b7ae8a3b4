"""The league table, and the building that is opened from it."""

from collections.abc import Callable
from datetime import date
from functools import partial
from typing import Any

import pandas as pd
import streamlit as st
from streamlit import column_config as columns

from core.analytics.league import LeagueTable
from core.analytics.period_usage import MIN_COVERAGE
from core.domain.meter import MeterSummary
from core.formatting import format_amount, format_count, format_date
from core.io.csv_output import to_csv
from core.reporting.key_figures import KeyFigure
from core.service.bills import list_billed_meters
from core.service.league import load_league_table
from pages import session
from pages.components import context
from pages.components.bill_matches import show_bill_match_prompt
from pages.components.building_detail import show_building
from pages.components.links import show_page_link
from pages.components.sub_meters import show_sub_meter_prompt
from pages.components.summaries import show_key_figures
from pages.components.text import escape_markdown

_BUILDING = session.WidgetKey[str | None]("building")
_CLICK = session.WidgetKey[Any]("league click")
_MAX_UNSCROLLED_ROWS = 30
_LAST_YEAR, _NO_TYPE = "Latest 12 months", "No type"
_PER_AREA_HELP = f"Scaled up for days without data. Empty without a floor area, or below {MIN_COVERAGE:.0%} coverage."
_COMMODITY_LABELS = {
    "floor_area_m2": "Area, m²",
    "electricity_kwh": "Electricity, kWh",
    "gas_kwh": "Gas, kWh",
    "heat_kwh": "Heat, kWh",
    "water_m3": "Water, m³",
    "generation_kwh": "Generated, kWh",
}


def show_league_table() -> None:
    service = context.get_service()
    if not (meters := list_billed_meters(service) | service.list_meters()):
        st.info("This site has no readings or bills yet. Add a file on the Data page.", icon=":material/upload_file:")
        return
    if service.list_meters():
        context.get_evaluated_service()
        show_sub_meter_prompt()
        show_bill_match_prompt()
    buildings = service.load_config().list_buildings(meters)
    with st.container(horizontal=True):
        options: dict[str, Any] = {"bind": "query-params", "label_visibility": "collapsed", "width": 230}
        name = st.selectbox("Building", sorted(buildings), None, key=_BUILDING, placeholder="All buildings", **options)
        periods = _list_periods(meters)
        period = periods[st.selectbox("Period", periods, key="period", **options)]
        types = sorted({each.type or _NO_TYPE for each in buildings.values()})
        type_name = None
        if len(types) > 1 and not name:
            type_name = st.selectbox("Type", types, None, key="type", placeholder="All types", **options)
    with st.spinner("Adding up the buildings"):
        league = load_league_table(service, period)
    table = league.buildings
    if name:
        table = table[table["building"] == name]
    elif type_name:
        table = table[table["type"].replace("", _NO_TYPE) == type_name]
    show_key_figures(_build_figures(table))
    if name:
        st.caption(_describe_period(league, table))
        show_building(buildings[name], meters, league)
    else:
        _show_table(league, table)


def _list_periods(meters: dict[str, MeterSummary]) -> dict[str, tuple[date, date] | None]:
    """Return the default period and each calendar year. The latest year ends with the readings."""
    first = min(each.first_reading for each in meters.values()).date()
    last = (max(each.read_until for each in meters.values()) - pd.Timedelta(days=1)).date()
    years = range(last.year, first.year - 1, -1)
    return {_LAST_YEAR: None} | {str(year): (date(year, 1, 1), min(date(year, 12, 31), last)) for year in years}


def _build_figures(table: pd.DataFrame) -> list[KeyFigure]:
    format_money = context.get_config().prices.format_money
    formats: dict[str, tuple[str, Callable[[float], str], str]] = {
        "Energy": ("energy_kwh", partial(_format_scaled, "kWh", "MWh", 1e5), "Electricity, gas and heat."),
        "Cost": ("cost", format_money, "As billed where there are only bills, and otherwise at your prices."),
        "CO₂": ("co2_kg", partial(_format_scaled, "kg", "t", 1e3), "At the factors in your prices."),
        "Avoidable a year": ("avoidable_cost", format_money, "The sum of the open opportunities."),
    }
    figures = []
    for label, (column, format_value, tooltip) in formats.items():
        values, detail = table[column].dropna(), ""
        if len(table) > 1:
            detail = f"{len(values):,} of {format_count(len(table), 'building')}"
        elif (per_m2 := table.get(f"{column}_per_m2")) is not None and per_m2.notna().all():
            detail = f"{format_value(per_m2.item())} per m²"
        figures.append(KeyFigure(label, format_value(values.sum()) if len(values) else "–", detail, tooltip))
    return figures


def _format_scaled(unit: str, thousand_unit: str, threshold: float, value: float) -> str:
    return format_amount(value / 1000, thousand_unit) if abs(value) >= threshold else format_amount(value, unit)


def _describe_period(league: LeagueTable, table: pd.DataFrame) -> str:
    text = f"{format_date(league.first, short=True)} to {format_date(league.last, short=True)}."
    if len(table) == 1 and pd.notna(coverage := table["coverage"].item()):
        text += f" Data covers {coverage:.0%} of it."
    if len(table) == 1 and pd.notna(change := table["change"].item()):
        adjustment = "adjusted" if table["is_weather_adjusted"].item() else "not adjusted"
        text += f" Energy changed by {change:+.1%} on last year, {adjustment} for weather."
    return text


def _show_table(league: LeagueTable, table: pd.DataFrame) -> None:
    config, meters = context.get_config(), context.get_service().list_meters()
    priced = {name: each for name, each in meters.items() if each.commodity != "count"}
    text = f"{_describe_period(league, table)} Click a heading to sort, or a name to open it. A dash is missing data."
    if unadjusted_count := (~table["is_weather_adjusted"]).sum():
        text += f" The change of {format_count(unadjusted_count, 'building')} is not adjusted for weather."
    with st.container(horizontal=True, vertical_alignment="center", wrap=False):
        st.caption(text, width="stretch")
        by_commodity = st.toggle("By commodity", key="commodities", bind="query-params")
    column_config = _configure_columns(config.prices.currency, by_commodity=by_commodity)
    hidden = [name for name in _COMMODITY_LABELS if table[name].isna().all()]
    st.dataframe(
        table.assign(co2_kg=table["co2_kg"] / 1000, change=table["change"] * 100, coverage=table["coverage"] * 100),
        column_order=[name for name in column_config if name not in hidden],
        column_config=column_config,
        hide_index=True,
        placeholder="–",
        height="content" if len(table) <= _MAX_UNSCROLLED_ROWS else 720,
        alt="League table",
    )
    with st.container(horizontal=True, vertical_alignment="center"):
        file_name = f"league-table-{league.first}-to-{league.last}.csv"
        st.download_button("Download", to_csv(table.round(4)), file_name, "text/csv", icon=":material/download:")
        if any(config.get_prices(name).is_default(each.commodity, each.unit) for name, each in priced.items()):
            tooltip = "Some of these costs use round prices, not those on your bill."
            show_page_link("settings", "Set your prices", "sell", tooltip, section="Prices")
        if context.can_edit() and (count := table["floor_area_m2"].isna().sum()):
            label = f"Give the floor area of {format_count(count, 'building')}"
            show_page_link("settings", label, "square_foot", section="Buildings")
        if context.can_edit() and not table["is_weather_adjusted"].all():
            show_page_link("calendar", "Add weather", "thermostat", "To adjust the change for it.", tab="Weather")


def _configure_columns(currency: str, *, by_commodity: bool) -> dict[str, Any]:
    """The widths sum to at most 900 px, which is the page's content width in a window of 1280 px."""

    def configure_number(label: str, width: int | None, tooltip: str | None = None, digits: str = "%,.0f") -> Any:
        return columns.NumberColumn(label, width=width, format=digits, help=tooltip)

    name_columns = {
        "building": columns.ButtonColumn(
            "Building",
            width=150,
            pinned=True,
            alignment="left",
            type="tertiary",
            key=_CLICK,
            on_click=lambda: _BUILDING.set(_CLICK.value.label),
        ),
        "type": columns.TextColumn("Type", width=84),
    }
    if by_commodity:
        return name_columns | {name: configure_number(label, None) for name, label in _COMMODITY_LABELS.items()}
    change_tooltip = "Energy against the same dates a year earlier, adjusted for weather and closed days."
    return name_columns | {
        "energy_kwh": configure_number("kWh", 80, "Electricity, gas and heat."),
        "energy_kwh_per_m2": configure_number("kWh/m²", 66, _PER_AREA_HELP),
        "cost": configure_number(f"Cost, {currency}", 76),
        "cost_per_m2": configure_number(f"{currency}/m²", 62, _PER_AREA_HELP, "%,.1f"),
        "co2_kg": configure_number("CO₂, t", 58, None, "%,.1f"),
        "co2_kg_per_m2": configure_number("kg/m²", 56, _PER_AREA_HELP, "%,.1f"),
        "change": configure_number("Change", 66, change_tooltip, "%+.1f%%"),
        "open_incidents": configure_number("Incidents", 74, "Those that need a look now."),
        "avoidable_cost": configure_number(
            "Avoidable", 76, f"In {escape_markdown(currency)} a year, if any was found."
        ),
        "coverage": configure_number("Data", 52, "Coverage: the share of the period that has data.", "%.0f%%"),
    }
