"""Read weather files from NOAA, Open-Meteo, Meteostat, building automation, or any table with a temperature."""

import re
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path

import numpy as np
import pandas as pd

from ...domain.time import HOUR, require_timezone
from ...errors import MeterwatchError, require_choice
from ..files import Upload
from ..keywords import normalize_words
from ..limits import MAX_SPAN_YEARS
from ..read_options import AmbiguousInputError, Clock, ReadOptions
from ..read_result import Finding, quote_cell
from ..readers.tabular.table import Table
from ..readers.tabular.table_detection import load_table
from ..readers.tabular.time_columns import parse_utc_times
from . import noaa
from .columns import (
    find_stated_unit,
    find_temperature_columns,
    has_temperature,
    parse_irradiance,
    parse_values,
    select_outdoor_rows,
)
from .hourly import compute_phase_error_hours, resample_hourly, upsample_daily
from .units import UNIT_LABELS, TemperatureUnit, infer_temperature_unit, to_celsius

MIN_TEMPERATURE_C, MAX_TEMPERATURE_C = -70, 60
MISSING_SENTINEL = -99


@dataclass(frozen=True, eq=False)
class WeatherFile:
    hourly: pd.DataFrame
    """In the format of `Site.weather`."""
    observations_c: pd.Series
    """The temperature of each row, before resampling."""
    findings: tuple[Finding, ...]


def read_weather_file(source: Path | Upload, timezone: str, unit: TemperatureUnit | None = None) -> WeatherFile:
    """Read the weather in `source`. `unit` applies only if the file states none."""
    require_timezone(timezone)
    require_choice("unit", unit, (*UNIT_LABELS, None))
    try:
        table = noaa.drop_summary_rows(load_table(source, has_temperature))
        return _read_table(table if noaa.identify_layout(table) else select_outdoor_rows(table), timezone, unit)
    except AmbiguousInputError as error:
        raise MeterwatchError(f"{error.problem}; write dates like 2024-01-31 and numbers like 1234.5.") from error


def _read_table(table: Table, timezone: str, default_unit: TemperatureUnit | None) -> WeatherFile:
    columns, notes = find_temperature_columns(table), dict[str, str]()
    cells = pd.concat([parse_values(table, column) for column in columns], axis=1)
    is_rejected = np.column_stack([noaa.find_rejected_rows(table, column) for column in columns])
    if rejected_count := (cells.notna() & is_rejected).to_numpy().sum():
        notes["flagged"] = f"Temperatures flagged as suspect or erroneous were left out: {rejected_count:,}."
    cells = cells.mask(is_rejected)
    values, diurnal_range = _compute_mean_and_range(cells.mask(cells == MISSING_SENTINEL))
    label = " and ".join(quote_cell(c.header or "the values") for c in (columns[:1] if columns[0] else columns) if c)
    if values.count() < 2:
        raise MeterwatchError(f"{table.file_name} has fewer than two temperatures in {label}.")

    times, notes["clock"] = _parse_times(table, timezone, values)
    is_redundant = noaa.find_redundant_reports(table, values.set_axis(times))
    values = values.mask(is_redundant)
    interval = pd.Series(times[values.notna()].unique().sort_values()).diff().median()
    if interval >= 72 * HOUR or times[values.notna()].nunique() < 2:
        raise MeterwatchError(f"{table.file_name} has no hourly or daily temperatures; export one or the other.")
    values, is_daily = values.set_axis(times), interval > 20 * HOUR

    extent, remedy = f"{values.min():g} to {values.max():g}", "add (°C) or (°F) to the header."
    if unit := find_stated_unit(table, [column for column in columns if column]) or default_unit:
        notes["unit"] = f"The temperature is from {label}, in {UNIT_LABELS[unit]}."
    elif unit := _infer_unit(table, values.dropna(), timezone, diurnal_range.median()):
        basis = f"No unit is stated for {label}. Going by the layout and the values ({extent})"
        notes["unit"] = f"{basis}, it was read as {UNIT_LABELS[unit]}; if that is wrong, {remedy}"
    else:
        problem = f"{label} runs from {extent}, which may be Celsius or Fahrenheit"
        raise MeterwatchError(f"{table.file_name}: {problem}; {remedy}")
    if unit == "tenths":  # the sentinel is a true -9.9 °C
        values, diurnal_range = _compute_mean_and_range(cells)
        values = values.mask(is_redundant).set_axis(times)
    celsius, range_c = to_celsius(values, unit), to_celsius(diurnal_range, unit) - to_celsius(diurnal_range * 0, unit)

    is_invalid = ((celsius < MIN_TEMPERATURE_C) | (celsius > MAX_TEMPERATURE_C)).to_numpy()
    if is_invalid.sum() > celsius.count() / 20:
        problem = f"the value is out of range for outdoor air in {UNIT_LABELS[unit]}; check the column and its unit."
        raise table.make_error(int(np.argmax(is_invalid)), problem)
    if is_invalid.any():
        notes["impossible"] = f"Temperatures that no weather reaches were left out: {is_invalid.sum():,}."
    celsius = celsius.mask(is_invalid)

    hourly = upsample_daily(celsius, range_c, timezone) if is_daily else resample_hourly(celsius)
    frame = hourly.to_frame("temperature_c")
    if not is_daily and (irradiance := parse_irradiance(table, times)).count():
        frame["sunshine_w_m2"] = resample_hourly(irradiance)
    if missing_count := hourly.isna().sum():
        notes["gaps"] = f"{missing_count:,} hours have no temperature, and stay missing."
    findings = tuple(Finding(kind, text, table.file_name) for kind, text in notes.items() if text)
    return WeatherFile(frame, celsius.dropna().sort_index(kind="stable"), findings)


def _compute_mean_and_range(cells: pd.DataFrame) -> tuple[pd.Series, pd.Series]:
    mean, minimum, maximum = (column for _, column in cells.items())
    return mean.fillna((minimum + maximum) / 2), maximum - minimum


def _parse_times(table: Table, timezone: str, values: pd.Series) -> tuple[pd.DatetimeIndex, str]:
    """Return the UTC time of each row, and a note if the clock follows from the diurnal cycle of `values`."""

    def parse_with_clock(clock: Clock | None) -> pd.DatetimeIndex:
        times = parse_utc_times(table, timezone, ReadOptions(clock=clock))
        if (times.max() - times.min()).days > MAX_SPAN_YEARS * 366:
            row = int(np.argmax(np.abs(times.year - np.median(times.year))))
            raise table.make_error(row, f"the dates span more than {MAX_SPAN_YEARS} years; check this row's year.")
        return times

    if (offset := _parse_open_meteo_offset(table.notes)) is not None:
        times = parse_with_clock("utc")
        return times - offset if (times != times.normalize()).any() else parse_with_clock(None), ""
    if layout := noaa.identify_layout(table):
        clock_name = "local standard time" if layout == "LCD" else "UTC"
        note = f"This is NOAA's {layout} layout, so the times were read as {clock_name}."
        return parse_with_clock("standard" if layout == "LCD" else "utc"), note
    local, utc = parse_with_clock(None), parse_with_clock("utc")
    local_error, utc_error = (compute_phase_error_hours(values.set_axis(times), timezone) for times in (local, utc))
    if local_error > 3 and utc_error < 2:
        return utc, "The times were read as UTC: only then are the afternoons the warmest time of day."
    return local, ""


def _infer_unit(table: Table, values: pd.Series, timezone: str, diurnal_range: float) -> TemperatureUnit | None:
    layout = noaa.identify_layout(table)
    if layout == "ISD":
        return "tenths"
    if layout == "GHCNh" or (layout == "LCD" and (values % 1 != 0).any()):
        return "C"
    # LCD version 2 has GHCN station ids and may be metric, in whole degrees at some airports.
    is_lcd_version_1 = layout == "LCD" and not noaa.has_ghcn_station(table)
    if is_lcd_version_1 or noaa.find_column(table, "FRSHTT", "tempi"):  # NOAA's GSOD; Weather Underground
        return "F"
    if all(noaa.find_column(table, header) for header in ("prcp", "wpgt", "tsun")):  # Meteostat
        return infer_temperature_unit(values, timezone) or "C"
    return infer_temperature_unit(values, timezone, diurnal_range)


def _parse_open_meteo_offset(notes: list[list[str]]) -> pd.Timedelta | None:
    """Return `utc_offset_seconds` from the preamble `notes`. It applies to every row, even across a DST transition."""
    for names, values in pairwise(notes):
        cell = dict(zip(map(normalize_words, names), values, strict=False)).get("utc offset seconds", "")
        if match := re.fullmatch(r"(-?\d{1,5})(?:[.,]0+)?", re.sub(r"[ ,.'](?=\d{3}$)", "", cell)):
            return pd.Timedelta(seconds=int(match[1]))
    return None
