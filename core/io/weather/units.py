"""Determine a temperature unit from text, or from values that are plausible in only one unit."""

import re
from collections.abc import Mapping
from typing import Literal

import pandas as pd

TemperatureUnit = Literal["C", "F", "K", "tenths"]
UNIT_LABELS: Mapping[TemperatureUnit, str] = {"C": "°C", "F": "°F", "K": "kelvin", "tenths": "tenths of a °C"}

_MAX_PLAUSIBLE_C, _MAX_PLAUSIBLE_F = 50, 135
_FAHRENHEIT_TIMEZONES = r"America/|US/|Pacific/(Honolulu|Guam)|Etc/|UTC|GMT|[ECMP]ST"
_SYMBOL_PATTERN = r"(?:[°º˚]|(?<![a-z])deg(?:rees?)?[ _.]*)\s*{0}(?![a-z])|[(\[]{0}[)\]]"
_SUFFIX_PATTERN = r"(?:[^a-z0-9]|temp|temperature|^){0}$"
_NAMES: Mapping[TemperatureUnit, str] = {"C": "celsius|centigrade|℃", "F": "fahrenheit|℉", "K": "kelvin"}


def parse_temperature_unit(text: str, is_header: bool = True) -> TemperatureUnit | None:
    """Return the unit if `text` names exactly one. A suffix, as in `temp_f`, counts only if `is_header`."""
    pattern = f"{_SYMBOL_PATTERN}|{_SUFFIX_PATTERN}" if is_header else _SYMBOL_PATTERN
    units = [unit for unit, name in _NAMES.items() if re.search(f"{name}|{pattern.format(unit)}", text.strip(), re.I)]
    return units[0] if len(units) == 1 else None


def infer_temperature_unit(values: pd.Series, timezone: str, diurnal_range: float = 0) -> TemperatureUnit | None:
    """Return the unit of `values`, or None if ambiguous: 35 is °F in a Boston winter and °C in a Miami spring."""
    upper_quantile = values.quantile(0.98)
    if values.quantile(0.02) > 215 and upper_quantile < 325 and not diurnal_range > 30:
        return "K"
    if upper_quantile > _MAX_PLAUSIBLE_F or diurnal_range > 45:
        return "tenths"
    if upper_quantile > _MAX_PLAUSIBLE_C:
        return "F"
    # In Fahrenheit these values would be too cold for June to August.
    has_summer = pd.DatetimeIndex(values.index).month.isin((6, 7, 8)).any()
    return "C" if has_summer or (not re.match(_FAHRENHEIT_TIMEZONES, timezone) and values.median() < 30) else None


def to_celsius(values: pd.Series, unit: TemperatureUnit) -> pd.Series:
    offset, scale = {"C": (0, 1), "F": (32, 1.8), "K": (273.15, 1), "tenths": (0, 10)}[unit]
    return (values - offset) / scale
