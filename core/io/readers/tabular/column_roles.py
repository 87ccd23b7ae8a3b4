"""Find the columns of a table that hold readings, meter ids, units and temperature."""

import re
from dataclasses import dataclass
from itertools import chain, pairwise

import numpy as np

from ... import keywords
from ...read_options import ReadOptions
from ...units import UNIT_SUFFIX_PATTERN, Unit, find_commodity, has_non_meter_unit, match_unit, search_unit, split_unit
from .cell_types import classify_cell
from .number_parsing import parse_numbers
from .quality_flags import is_status_header
from .table import Column, Table
from .tariff_channels import has_tariff_name, strip_tariff

# In order of preference: a supply point outlives its meters, and both are more specific than a name.
_ID_KEYWORDS = (keywords.SUPPLY_POINT_ID, keywords.METER_ID, keywords.GENERIC_ID)
_SUFFIX_PATTERN = re.compile(rf"\d\)?({UNIT_SUFFIX_PATTERN})$", re.IGNORECASE)


@dataclass(frozen=True, eq=False)
class ValueColumn:
    column: Column
    name: str
    """The header without its unit."""
    unit: Unit | None
    unit_column: Column | None = None
    """A column of units for this column alone."""


def is_export(label: str) -> bool:
    is_bidirectional = keywords.NET.occurs_in(label) or re.search(r"(?i)import.*export|export.*import", label)
    return keywords.EXPORT.occurs_in(label) and not is_bidirectional


def is_id_header(header: str) -> bool:
    return any(ids.occurs_in(header) for ids in _ID_KEYWORDS) and not keywords.NOT_ID.occurs_in(header)


def is_non_meter_unit(cell: str) -> bool:
    return len(cell) < 6 and has_non_meter_unit(f"({cell})")


def find_id_column(columns: list[Column]) -> Column | None:
    """Return the column that identifies each row's meter."""
    candidates = [c for c in columns if c.cell_type not in ("blank", "clock") and is_id_header(c.header)]
    has_two_numeric = sum(column.is_numeric for column in columns) > 1
    for ids in _ID_KEYWORDS:
        for column in (column for column in candidates if ids.occurs_in(column.header)):
            if not column.is_numeric:
                return column
            # "Meter 1" and "Main meter" are headers of readings, and "id" may be a row number.
            is_exact = ids.covers(column.header) or ids.covers(keywords.ID_SUFFIX.remove_from(column.header))
            is_integer = ids is keywords.SUPPLY_POINT_ID or all(c.removesuffix(".0").isdigit() for c in column.sample)
            is_code = len(set(column.sample)) <= len(column.sample) / 2 and all(c[-1].isalpha() for c in column.sample)
            is_plausible = is_exact and (is_integer or is_code) and has_two_numeric
            if is_plausible and (ids is not keywords.GENERIC_ID or len(column.categories.names) <= len(column) / 2):
                return column
    return None


def find_unit_columns(columns: list[Column]) -> list[Column]:
    return [column for column in columns if column.cell_type in ("text", "number") and _is_unit_column(column)]


def _is_unit_column(column: Column) -> bool:
    """A one-letter unit needs a unit header, because W is also a status code, and so does one such as "100 gal"."""
    has_label, cells = keywords.UNIT_LABEL.occurs_in(column.header), set(column.sample)
    if column.is_numeric:
        return has_label and all(map(match_unit, cells))
    has_unit_header = has_label or keywords.UNIT.covers(column.header)
    if any(match_unit(cell) and (has_unit_header or len(cell) > 1) for cell in cells):
        return True
    return has_unit_header and any(
        keywords.REACTIVE.covers(cell) or (has_label and search_unit(cell)) for cell in cells
    )


def pair_unit_columns(columns: list[Column], unit_columns: list[Column]) -> dict[Column, Column]:
    """Return the unit column of each numeric column, in a table such as "Usage, Unit, Demand, Unit"."""
    relevant = [column for column in columns if column.is_numeric or column in unit_columns]
    pairs = pairwise(relevant[::-1] if relevant[:1] == unit_columns[:1] else relevant)
    paired = {column: unit for column, unit in pairs if unit in unit_columns and column not in unit_columns}
    return paired if len(paired) > 1 else {}


def parse_outdoor_temperature_c(table: Table, columns: list[Column], options: ReadOptions) -> np.ndarray | None:
    for column in columns:
        header = column.header
        if column.is_numeric and keywords.TEMPERATURE.occurs_in(header) and keywords.OUTDOOR.covers(header):
            text = keywords.normalize_words(" ".join([header, *(c for c in column.metadata[:3] if len(c) < 6)]))
            if re.search(r"\b(deg)?(c|celsius)\b", text):
                return parse_numbers(table, column, options)
            if re.search(r"\b(deg)?(f|fahrenheit)\b", text):
                return np.asarray((parse_numbers(table, column, options) - 32) / 1.8)
    return None


def find_value_columns(
    columns: list[Column], unit_columns: dict[Column, Column], is_long: bool, options: ReadOptions
) -> list[ValueColumn]:
    """Return the `columns` that hold meter readings. `is_long` means that the table has an id or unit column."""
    numeric = [column for column in columns if column.is_numeric]
    # A short file can have no reading in one period of a tariff, which still belongs to the meter.
    idle = [column for column in columns if column.cell_type == "blank" and has_tariff_name(column.header)]
    parsed = (parse_value_column(c, unit_columns.get(c)) for c in columns if c.is_numeric or (numeric and c in idle))
    candidates = list(filter(None, parsed))
    if bases := {strip_tariff(each.name) for each in candidates if has_tariff_name(each.name)}:
        known = {each.column for each in candidates}  # "Day" beside "Night" is no date
        days = [column for column in numeric if re.search(r"(?i)\bday$", column.header) and column not in known]
        candidates += [ValueColumn(day, day.header, None) for day in days if strip_tariff(day.header) in bases]
    if not candidates and len(numeric) == 1 and (options.unit or not options.unit_needed):
        header = numeric[0].header
        is_other = keywords.REACTIVE.occurs_in(header) or keywords.MONEY.covers(header) or keywords.RATE.covers(header)
        if not (is_other or has_non_meter_unit(header) or keywords.TEMPERATURE_NOUN.occurs_in(header)):
            candidates = [ValueColumn(numeric[0], header, None)]
    if any(candidate.unit for candidate in candidates) and not options.unit:
        candidates = [candidate for candidate in candidates if candidate.unit]
    elif is_long:  # its other numbers are usually attributes of the meter
        candidates = [each for each in candidates if each.unit or _names_quantity(each.name)] or candidates
    return [candidate for candidate in candidates if not keywords.EXTREME.occurs_in(candidate.name)] or candidates


def _names_quantity(name: str) -> bool:
    has_flow = any(
        words.occurs_in(name) for words in (keywords.VALUE, keywords.IMPORT, keywords.EXPORT, keywords.SOLAR)
    )
    return has_flow or has_tariff_name(name) or find_commodity(name) is not None


def parse_value_column(column: Column, unit_column: Column | None = None) -> ValueColumn | None:
    """Return the name and unit of `column`, or None if it holds something other than meter readings."""
    header = column.header
    name, unit = split_unit(header)
    if keywords.REACTIVE.occurs_in(header) or any(map(keywords.REACTIVE.covers, column.metadata[:3])):
        return None
    if keywords.MONEY.occurs_in(header) and not (unit and re.search(r"(?i)[(\[]|tariff|rate", header)):
        return None
    if unit_column and not (unit := next(filter(None, map(parse_unit_cell, unit_column.sample)), None)):
        return None
    suffixes = (match[1] for cell in column.sample if (match := _SUFFIX_PATTERN.search(cell)))
    unit = unit or next(filter(None, map(_match_unit_row_cell, chain(column.metadata[:8], suffixes))), None)
    if unit is None and _is_other_quantity(column):
        return None
    # Such a remark explains a numbered register, as in "Electricity 1 (low tariff)".
    remark = re.search(r"(?<=\d)([\w ]*?) ?\([^()]*tarif[^()]*\)$", name, re.IGNORECASE)
    return ValueColumn(column, name[: remark.end(1)] if remark and not unit else name, unit, unit_column)


def parse_unit_cell(cell: str) -> Unit | None:
    return match_unit(cell) or search_unit(cell)


def _match_unit_row_cell(cell: str) -> Unit | None:
    """Return the unit that `cell` consists of, with or without a gloss as in "ccf (hundred cubic feet)"."""
    name, unit = split_unit(cell) if "(" in cell else (cell, None)
    return match_unit(cell) or (None if name else unit)


def _is_other_quantity(column: Column) -> bool:
    """Return whether `column`, which states no meter's unit, holds a sensor's values, prices or identifiers."""
    header, cells = column.header, column.sample
    if has_non_meter_unit(header) or any(map(is_non_meter_unit, column.metadata[:3])) or _is_identifier(cells):
        return True
    if keywords.RATE.occurs_in(header):
        prices = [cell for cell in cells if re.search("[1-9]", cell)]
        is_fixed_price = len(prices) > 1 and len(set(prices)) == 1 and bool(re.match(r"\d\d?([.,]|$)", prices[0]))
        names_period = has_tariff_name(keywords.RATE.remove_from(header)) or re.search(r"\d", header)
        return is_fixed_price or not (names_period or keywords.USE.occurs_in(header))
    if keywords.VALUE.occurs_in(keywords.QUALIFIER.remove_from(header).replace("state", "")):
        return False
    if keywords.SENSOR.occurs_in(header) or is_status_header(header):
        return True
    if not keywords.ORDINAL.occurs_in(header) or keywords.VALUE.occurs_in(header):
        return False
    is_integer = all(re.fullmatch(r"-?\d+(\.0)?", cell) for cell in cells)
    return is_integer if has_tariff_name(header) or not keywords.ORDINAL.covers(header) else True


def _is_identifier(cells: list[str]) -> bool:
    """Return whether `cells` are repeated integers of 10 or more digits: a meter or product code, in any language."""
    return 0 < len(set(cells)) <= len(cells) / 2 and all(re.fullmatch(r"\d{10,}", cell) for cell in cells)


def _parse_title_cell(cell: str, has_unit_label: bool) -> Unit | None:
    label, _, value = cell.partition(":")
    if keywords.UNIT_LABEL.occurs_in(label) and (unit := match_unit(value)):
        return unit
    if (has_unit_label or len(cell) > 1) and (unit := match_unit(cell)):
        return unit
    # A number before a unit is a quantity, unless it is the scale of a phrase such as "in 100 gallons".
    return search_unit(re.sub(r"(?<![\d,.(])(?<!in )(?<!x)(?<!x )\d[\d,.]*\s*[^\W\d]+", "", cell))


def find_title_unit(notes: list[list[str]]) -> Unit | None:
    """Return the only unit in `notes`, ignoring any that belongs to a number, as in "Contract: 50 kW"."""
    units: set[Unit | None] = set()
    for row in notes:
        if any(map(keywords.UNIT_LABEL.occurs_in, row[:1])) and any(map(match_unit, row)):
            units.update(map(match_unit, row))
        elif "number" not in map(classify_cell, row) or len(row) > 4:
            has_unit_label = any(map(keywords.UNIT.covers, row))
            units.update(_parse_title_cell(cell, has_unit_label) for cell in row if classify_cell(cell) != "number")
    for labels, row in pairwise(notes):  # a metadata table, with labels above values
        units.update(match_unit(cell) for label, cell in zip(labels, row, strict=False) if keywords.UNIT.covers(label))
    units -= {None, match_unit("count")}
    return units.pop() if len(units) == 1 else None
