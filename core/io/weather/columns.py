"""Find and parse a table's columns of outdoor temperature and solar irradiance."""

import re
from dataclasses import replace

import numpy as np
import pandas as pd
import pyarrow.compute as pc

from ...domain.time import HOUR
from ...errors import MeterwatchError
from ..keywords import Keywords, normalize_words
from ..readers.tabular.number_parsing import parse_numbers
from ..readers.tabular.table import Column, Table
from .noaa import identify_layout
from .units import TemperatureUnit, parse_temperature_unit

_TEMPERATURE = Keywords(
    "temp, temp[imcf], temps, *temperatu*, (?:max|min|mean|avg|air|out|outdoor|outside|oa)temp[cf]?, temp(?:max|min), "
    "tmp, t, ta, tt, tmk, txk, tnk, t(?:avg|mean|max|min|obs|out|air), oat, osat?, dry ?bulb, db, lampotila"
)
_OUTDOOR = Keywords("outdoor*, outside*, out, oa, oat, osat?, tout, ambient, extern*, exterie*, aussen*, ute*, buiten*")
_AIR = Keywords("*dry ?bulb*, air, airtemp*, luft*, 2m")
_NOT_AIR_TEMPERATURE = Keywords(
    "apparent*, feels*, *dew*, wet, *wetbulb*, soil*, ground, surface, sea, indoor*, inside*, innen*, raum*, room*, "
    "zone*, space*, supply*, return*, discharge*, mixed*, *set ?point, water*, *chill*, heat index, humid*, rh, "
    "attributes, quality, flag, status, source, code, units?, *departure*, normal*, monthly*, days*, enthalpy"
)
_MAXIMUM = Keywords("max, *maximum*, high, hi, (?:t|temp|temperature)max, maxtemp*, txk")
_MINIMUM = Keywords("min, *minimum*, low, lo, (?:t|temp|temperature)min, mintemp*, tnk")
_AMBIGUOUS_TEMPERATURE = Keywords("t, ta, tt, db, max, maximum, min, minimum, high, hi, low, lo")
_DAILY, _SINGLE_OBSERVATION = Keywords("daily*"), Keywords("tobs")
_GENERIC_VALUE = Keywords("value, values, val, reading, state, mean, avg, wert, trend, present, sample")
_WEATHER = Keywords("weather, wetter")
_IRRADIANCE = Keywords("ghi, shortwave, global*, solar, solarradiation, irradiance, radiation, sunshine, glo, allsky")
_NOT_IRRADIANCE = Keywords(
    "direct, diffuse, terrestrial, tilted, duration, sum, mj, j, kwh, min, minutes, s, h, hours, energy"
)
_OTHER_WEATHER = Keywords(
    "*temp*, *humid*, rh, rhum, *feuchte*, *dew*, dwpt, wind*, w(?:dir|spd|pgt|[ds]f|t), awnd, pgtm, gust*, "
    "*pressure*, pres, slp, precip*, prcp, rain*, snow*, snwd, cloud*, visib*, *radiation*, irradiance, ghi, sunshine, "
    "tsun, w m, uv*, weather*, coco, feels*, [hc]dd, station*, lat, latitude, lon, longitude, elevation, *attributes, "
    "year, month, day, hour, minute, time, timestamp, date"
)
_METER_WORDS = Keywords(
    "[kmg]?wh(?! m), [km]w(?! m), kva*, therms?, [cm]cf, gal*, btu, energy, power, consum*, usage, meter, gas, turbine*"
)

# NOAA flags a suspect value as "45s" and a missing one as "M" or "*", and appends a quality code, as in "+0056,1".
_QUALITY_FLAG_PATTERN = r"(?i)^(-?[\d.,]+) ?(?:s|\*|°|(?:°|deg) ?[cf]|[cf])$|^([-+]\d{4}),\w$|^[m*]+$"


def has_temperature(table: Table) -> bool:
    return any(_is_temperature(column.header) for column in table.columns)


def has_only_weather(table: Table) -> bool:
    """Return whether `table` names a temperature, and has no numeric column that could be a meter."""
    if identify_layout(table):
        return True
    numeric_headers = [_get_full_header(column) for column in table.columns if _is_numeric(column)]
    if _find_generic_value_column(table):  # a trend log, whose rows may come from several sensors
        labels = [label for c in table.columns if c.cell_type == "text" for label in c.categories.names]
        names = [table.file_name, *labels, *numeric_headers, *(cell for row in table.notes for cell in row)]
        is_one_sensor = all(len(c.categories.names) == 1 for c in table.columns if c.cell_type == "text")
        if is_one_sensor and len(numeric_headers) == 1 and not any(map(_METER_WORDS.occurs_in, names)):
            return any(_is_named_temperature(name) or _WEATHER.occurs_in(name) for name in names)
    return any(map(_is_named_temperature, numeric_headers)) and all(
        (_is_temperature(header) or _OTHER_WEATHER.occurs_in(header)) and not _METER_WORDS.occurs_in(header)
        for header in numeric_headers
    )


def select_outdoor_rows(table: Table) -> Table:
    """Return the outdoor sensor's rows if `table` is a log of several sensors, or else `table`."""
    for column in table.columns:
        if column.cell_type == "text" and len(column.categories.names) <= 500:
            for code, label in enumerate(column.categories.names):
                if _is_temperature(label) and _OUTDOOR.occurs_in(label):
                    return table.take(np.flatnonzero(column.categories.codes == code))
    return table


def find_temperature_columns(table: Table) -> tuple[Column | None, Column | None, Column | None]:
    """Return the columns of temperature, daily minimum and daily maximum. The first, or both others, are not None."""
    columns = [c for c in table.columns if _is_temperature(c.header or _get_full_header(c)) and _is_numeric(c)]
    columns = sorted(columns or _find_generic_value_column(table), key=lambda column: _rank_header(column.header))
    minimum, maximum = (next((c for c in columns if key.occurs_in(c.header)), None) for key in (_MINIMUM, _MAXIMUM))
    others = [c for c in columns if not _MINIMUM.occurs_in(c.header) and not _MAXIMUM.occurs_in(c.header)]
    if minimum and maximum:
        # One observation a day, at an arbitrary hour, is a poor estimate of the mean.
        return next((c for c in others if not _SINGLE_OBSERVATION.occurs_in(c.header)), None), minimum, maximum
    if not others:
        raise MeterwatchError(
            f"{table.file_name} has no column of outdoor temperatures, nor both a daily minimum and maximum. "
            'If it has one, give it the header "Temperature (°C)" or "Temperature (°F)".'
        )
    return others[0], None, None


def find_stated_unit(table: Table, columns: list[Column]) -> TemperatureUnit | None:
    """Return the unit of the temperature `columns` from their header, their cells, a unit column or the preamble."""
    unit_columns = [c for c in table.columns if c in columns or "unit" in normalize_words(c.header)]
    return (
        parse_temperature_unit(_get_full_header(columns[0]))
        or parse_temperature_unit(" ".join(cell for column in unit_columns for cell in column.sample[:1]))
        or parse_temperature_unit(" ".join(cell for row in table.notes for cell in row), is_header=False)
    )


def parse_values(table: Table, column: Column | None) -> pd.Series:
    """Return the numbers in `column`, with NaN for sentinels such as -9999. All are NaN if `column` is None."""
    values = parse_numbers(table, _strip_quality_flags(column)) if column else np.full(len(table), np.nan)
    return pd.Series(np.where((np.abs(values) >= 999) | (values == -99.9), np.nan, values))


def parse_irradiance(table: Table, times: pd.DatetimeIndex) -> pd.Series:
    """Return the global horizontal irradiance in W/m² of the rows at `times`. It is empty if `table` has none."""
    for column in table.columns:
        header = column.header
        if _IRRADIANCE.occurs_in(header) and not _NOT_IRRADIANCE.occurs_in(header) and column.is_numeric:
            # Open-Meteo reports the mean of the hour before each timestamp.
            is_end_aligned = normalize_words(header).startswith("shortwave radiation") and "instant" not in header
            values = pd.Series(parse_numbers(table, column), times - HOUR * int(is_end_aligned))
            return values.where(values.between(-50, 1500)).clip(lower=0)
    return pd.Series(dtype=float)


def _get_full_header(column: Column) -> str:
    """Return the header with the cells above it, which may name the unit or the sensor."""
    return " ".join((*column.metadata[:2], column.header)).strip()


def _rank_header(header: str) -> tuple[bool, ...]:
    return _DAILY.occurs_in(header), not _OUTDOOR.occurs_in(header), not _AIR.occurs_in(header)


def _strip_quality_flags(column: Column) -> Column:
    return replace(column, values=pc.replace_substring_regex(column.normalize_labels(), _QUALITY_FLAG_PATTERN, r"\1\2"))


def _is_numeric(column: Column) -> bool:
    return column.is_numeric or _strip_quality_flags(column).is_numeric


def _is_temperature(header: str) -> bool:
    has_unit = parse_temperature_unit(header, is_header=False) in ("C", "F")
    is_match = has_unit or _MAXIMUM.covers(header) or _MINIMUM.covers(header) or _TEMPERATURE.occurs_in(header)
    return is_match and not _NOT_AIR_TEMPERATURE.occurs_in(header)


def _is_named_temperature(text: str) -> bool:
    """Return whether `text` can only mean a temperature. "T1", "High" and "Low" are also names of tariff rates."""
    return _is_temperature(text) and not _AMBIGUOUS_TEMPERATURE.covers(re.sub(r"\d", "", text))


def _find_generic_value_column(table: Table) -> list[Column]:
    """Return a trend log's only "Value" column, if its preamble, a text column or its file name refers to weather."""
    columns = [c for c in table.columns if (not c.header or _GENERIC_VALUE.covers(c.header)) and _is_numeric(c)]
    labels = [label for c in table.columns if c.cell_type == "text" for label in c.categories[1][:50]]
    texts = [table.file_name, *labels, *(cell for row in table.notes for cell in row), *map(_get_full_header, columns)]
    is_weather = any(_is_temperature(text) or _WEATHER.occurs_in(text) for text in texts)
    return columns if len(columns) == 1 and is_weather else []
