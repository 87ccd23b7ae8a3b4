"""The Prices section: the currency, and a dated tariff for each commodity and unit, of the site or of a building."""

from dataclasses import dataclass, replace
from datetime import date, time
from functools import partial
from typing import Any

import streamlit as st

from core.domain.building import Building
from core.domain.config import SiteConfig
from core.domain.tariff import Prices, Tariff, TimeOfUse
from core.errors import require
from core.formatting import format_date, format_unit
from core.service.bills import list_billed_meters
from pages.components.settings.editor import ConfigEditor
from pages.components.settings.forms import format_hour_range, to_decimal_hour
from pages.components.text import escape_markdown

_DATE_RANGE = date(1990, 1, 1), date(2099, 12, 31)


@dataclass(frozen=True)
class _TariffEditor:
    editor: ConfigEditor
    building: Building | None
    """None for the site's tariff."""
    commodity: str
    unit: str

    @property
    def key(self) -> str:
        return f"{self.commodity} {self.unit}"

    @property
    def form_key(self) -> str:
        return f"{self.key} of {self.building.name}" if self.building else self.key

    @property
    def prices(self) -> Prices:
        prices = self.editor.config.prices
        return replace(prices, tariffs={**prices.tariffs, **self.building.tariffs}) if self.building else prices

    @property
    def tariff(self) -> Tariff:
        return self.prices.get_tariff(self.commodity, self.unit) or Tariff(0, 0)

    def with_tariff(self, tariff: Tariff | None) -> SiteConfig:
        """Return the config with `tariff`. None removes it, so that a building takes the site's."""
        config = self.editor.config
        edited = {**(self.building or config.prices).tariffs, self.key: tariff}
        tariffs = {key: each for key, each in edited.items() if each}
        if self.building:
            return config.with_building(replace(self.building, tariffs=tariffs))
        return replace(config, prices=replace(config.prices, tariffs=tariffs))

    def show_rate_input(self, label: str, value: float | None, **options: Any) -> Any:
        value, is_disabled = None if value is None else float(value), self.editor.is_read_only
        return st.number_input(label, 0.0, value=value, format="%.4f", width=200, disabled=is_disabled, **options)


def show_prices_section(editor: ConfigEditor) -> None:
    config, prices = editor.config, editor.config.prices
    with (
        st.card("Currency"),
        st.form("currency", border=False),
        st.container(horizontal=True, vertical_alignment="bottom"),
    ):
        tooltip = "Only the sign changes: no amount is converted."
        text = st.text_input("Sign or code", prices.currency, 5, help=tooltip, width=160, disabled=editor.is_read_only)
        currency = text.strip() or prices.currency
        editor.show_save_button("Save currency", lambda: replace(config, prices=replace(prices, currency=currency)))
    meters = list_billed_meters(editor.service) | editor.service.list_meters()
    building = _show_building_selector(config.list_buildings(meters))
    selected = [
        each for name, each in meters.items() if not building or config.get_building(name).name == building.name
    ]
    for commodity, unit in dict.fromkeys((meter.commodity, meter.unit) for meter in selected):
        if commodity != "count":
            with st.card(f"{commodity.capitalize()}, in {escape_markdown(prices.currency)}"):
                has_export = any((meter.commodity, meter.role) == (commodity, "export") for meter in selected)
                _show_tariff(_TariffEditor(editor, building, commodity, unit), has_export)


def _show_building_selector(buildings: dict[str, Building]) -> Building | None:
    if len(buildings) < 2 and not any(each.tariffs for each in buildings.values()):
        return None

    def format_option(name: str) -> str:
        return name + " (own prices)" * bool(buildings[name].tariffs)

    options: dict[str, Any] = {"placeholder": "The whole site", "width": 340}
    name = st.selectbox("Prices for", sorted(buildings), None, format_option, "prices for", **options)
    return buildings[name] if name else None


def _show_tariff(target: _TariffEditor, has_export: bool) -> None:
    editor, tariff = target.editor, target.tariff
    if target.building and target.key in target.building.tariffs:
        text = "This building has its own prices. Without them it takes the site's."
        editor.show_removable_item(text, partial(target.with_tariff, None), f"{target.form_key} own")
    elif target.building:
        st.caption("These are the site's prices. A change here applies only to this building.")
    elif target.prices.is_default(target.commodity, target.unit):
        st.caption("These are round figures that serve to rank incidents. Give the ones on your bill.")
    valid_from = _show_version_selector(target)
    _show_version_forms(target, valid_from, has_export)
    if editor.is_read_only:
        return
    if valid_from:
        text = f"The price change of {format_date(valid_from)}"
        remove_change = partial(target.with_tariff, tariff.without_version(valid_from))
        editor.show_removable_item(text, remove_change, f"{target.form_key} {valid_from} change")
    _show_change_form(target)


def _show_version_selector(target: _TariffEditor) -> date | None:
    """Return the date of the selected change, or None for the prices before the first. The latest is preselected."""
    if not (dates := [change.valid_from for change in target.tariff.changes]):
        return None
    labels: dict[str, date | None] = {f"Before {format_date(dates[0], short=True)}": None}
    labels |= {f"From {format_date(day, short=True)}": day for day in dates}
    key = f"{target.form_key} versions {dates}"
    return labels[st.pills("Period", list(labels), default=list(labels)[-1], required=True, key=key)]


def _show_version_forms(target: _TariffEditor, valid_from: date | None, has_export: bool) -> None:
    editor, unit, key = target.editor, format_unit(target.unit), f"{target.form_key} from {valid_from}"
    version = target.tariff.get_version(valid_from or date.min)

    def update_version(**changes: Any) -> SiteConfig:
        return target.with_tariff(target.tariff.with_version(valid_from, replace(version, **changes)))

    with st.form(key, border=False), st.container(horizontal=True, vertical_alignment="bottom"):
        rates = {
            "price_per_unit": target.show_rate_input(f"Price per {unit}", version.price_per_unit),
            "co2_kg_per_unit": target.show_rate_input(f"Emissions, kg CO₂ per {unit}", version.co2_kg_per_unit),
        }
        if has_export:
            label, value = f"Paid per exported {unit}", version.export_price_per_unit
            rates["export_price_per_unit"] = target.show_rate_input(label, value, placeholder="The same")
        editor.show_save_button("Save price", lambda: update_version(**rates))
    periods = version.times_of_use
    for index, period in enumerate(periods):
        hours = format_hour_range(period) + " on weekdays" * period.weekdays_only
        text, others = f"{hours}: {period.price_per_unit:g} per {unit}", periods[:index] + periods[index + 1 :]
        editor.show_removable_item(text, partial(update_version, times_of_use=others), f"{key} {index} {period}")
    if editor.is_read_only:
        return
    with st.expander("Add a price by time of use"), st.form(f"{key} by time", border=False):
        st.caption("It may run past midnight. Where two overlap, the later one holds.")
        with st.container(horizontal=True, vertical_alignment="bottom"):
            start = to_decimal_hour(st.time_input("From", time(22), width=110))
            end = to_decimal_hour(st.time_input("To", time(6), width=110))
            period_price = target.show_rate_input("Price then", version.price_per_unit)
            weekdays_only = st.checkbox("Weekdays only")
        editor.show_save_button(
            "Add price",
            lambda: update_version(times_of_use=(*periods, TimeOfUse(start, end, period_price, weekdays_only))),
        )


def _show_change_form(target: _TariffEditor) -> None:
    tariff = target.tariff

    def add_change() -> SiteConfig:
        is_new = all(change.valid_from != day for change in tariff.changes)
        require(is_new, "valid_from", "a date that has no price change yet", str(day))
        version = replace(tariff.get_version(day), price_per_unit=price, co2_kg_per_unit=co2_kg)
        return target.with_tariff(tariff.with_version(day, version))

    with st.expander("Add a price change from a date"), st.form(f"{target.form_key} change", border=False):
        st.caption("Earlier days keep their prices. Prices by time of use carry over, and can then be changed.")
        latest = tariff.get_version(date.max)
        with st.container(horizontal=True, vertical_alignment="bottom"):
            day = st.date_input("Starting on", "today", *_DATE_RANGE, format="YYYY-MM-DD", width=160)
            price = target.show_rate_input("New price", latest.price_per_unit)
            co2_kg = target.show_rate_input("New emissions, kg CO₂", latest.co2_kg_per_unit)
        target.editor.show_save_button("Add change", add_change)
