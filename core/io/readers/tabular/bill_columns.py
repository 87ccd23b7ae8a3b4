"""Find the columns of a bill table that hold each meter's name, quantity and weather."""

import re
import unicodedata
from dataclasses import dataclass
from functools import reduce
from statistics import fmean

import numpy as np
import pandas as pd
import pyarrow as pa

from ....domain.meter import Commodity
from ... import keywords
from ...read_options import ReadOptions
from ...read_result import Finding, quote_cell
from ...units import find_commodity, split_unit
from . import column_roles
from .column_roles import ValueColumn
from .number_parsing import parse_numbers
from .table import Column, Table

_NOT_USE = keywords.Keywords(
    "per day, daily, a day, average, avg, budget*, target, forecast, predicted, expected, normali[sz]ed, adjusted,"
    "(?:last|previous|prior) year, ytd, year to date, annual, variance, change, area, vat, tax*, levy, conversion,"
    "invoice (?:no|number|id), bill (?:no|number|id), account, occupan*, students, pupils, zip, post ?code"
)
_READING = keywords.Keywords("readings?, reads?, register, index, *stand, cumul*, kumul*, counter, lectura, releve")
_OPENING = keywords.Keywords("prev*, prior, last, opening, start*, begin*, old, alt, from")
_TRUE, _FALSE = ("y", "yes", "true", "t", "1", "x", "ja", "oui", "si"), ("n", "no", "false", "f", "0", "nein", "non")


@dataclass(frozen=True, eq=False)
class DegreeDays:
    net_c: np.ndarray
    """Heating less cooling degree days."""
    base_c: float


def is_register_header(header: str) -> bool:
    return _READING.occurs_in(header) and not keywords.USE.occurs_in(header)


def is_opening_reading(header: str) -> bool:
    return _OPENING.occurs_in(header) and not keywords.USE.occurs_in(header)


def find_column_commodity(column: Column) -> Commodity | None:
    """Return the commodity in the header of `column` or, in a header of two rows, in the cell above it."""
    return find_commodity(column.header, *(cell for cell in column.metadata[:1] if len(cell.split()) < 3))


def build_name_column(columns: list[Column]) -> tuple[Column | None, list[Column]]:
    """Return a column with the name of each row's meter, and the `columns` that it is made from.

    The name is the meter's id, with its building and its commodity where the id alone is missing or ambiguous.
    """
    labels = [column for column in columns if column.cell_type in ("text", "number")]
    building = find_building_column(labels)
    commodity = next((c for c in labels if not c.is_numeric and _lists_commodities(c)), None)
    others = [column for column in labels if column is not building and not keywords.BILL.occurs_in(column.header)]
    meter = column_roles.find_id_column(others) or next(filter(_is_account_number, others), None)
    is_specific = meter and any(ids.occurs_in(meter.header) for ids in (keywords.SUPPLY_POINT_ID, keywords.METER_ID))
    if meter and building and not (is_specific or _is_ambiguous([building], meter)):
        meter = None  # such as an account number beside the building's name
    # A supply point or a serial number stands alone, as it does in a file of readings.
    is_number = meter and is_specific and "name" not in meter.header.lower() and re.search(r"\d{4}", meter.sample[0])
    has_unique_id = meter and is_number and not (building and _is_ambiguous([meter], building))
    parts = list(filter(None, [None if has_unique_id else building, meter]))
    if commodity and (_is_ambiguous(parts, _unify_commodities(commodity)) or (building and not meter)):
        parts.append(commodity)
    if not parts:
        return None, []
    codes, combinations = pd.MultiIndex.from_arrays(list(map(fill_down, parts))).factorize()
    names = pa.array([reduce(_append_words, each) for each in combinations], pa.string())
    return Column(names, codes, (meter or parts[0]).header), list(filter(None, [meter, building]))


def find_building_column(columns: list[Column]) -> Column | None:
    texts = (column for column in columns if column.cell_type == "text")
    return next((column for column in texts if keywords.BUILDING.covers(re.sub(r"(?i)name", "", column.header))), None)


def _is_account_number(column: Column) -> bool:
    """It finds the id that `find_id_column` doubts in a short table, where few ids repeat."""
    return bool(re.fullmatch(r"(account|acct)( (number|no|nr|id|ref\w*))?", keywords.normalize_words(column.header)))


def _lists_commodities(column: Column) -> bool:
    is_id = column_roles.is_id_header(column.header)
    return not is_id and fmean([bool(find_commodity(c)) or keywords.OIL.occurs_in(c) for c in column.sample]) > 0.7


def _unify_commodities(column: Column) -> Column:
    """Return `column` with one spelling of each commodity."""
    codes, names = column.categories
    return Column(pa.array([find_commodity(name) or name for name in names], pa.string()), codes)


def _is_ambiguous(keys: list[Column], other: Column) -> bool:
    """Return whether one combination of `keys` occurs beside several values of `other`."""
    groups = pd.Series(fill_down(other)).groupby([np.zeros(len(other)), *map(fill_down, keys)])
    return bool(groups.nunique().max() > 1)


def fill_down(column: Column) -> np.ndarray:
    """Return the cells of `column`, with the previous one for each blank: some reports write each name only once."""
    cells = _unify_spellings(column)
    return np.asarray(cells[np.maximum.accumulate(np.where(cells == "", 0, np.arange(len(cells))))])


def _unify_spellings(column: Column) -> np.ndarray:
    """Give typed names that differ only in case, Unicode form or a final full stop their most frequent spelling."""
    codes, names = column.categories
    keys = [unicodedata.normalize("NFC", name).casefold().removesuffix(".") for name in names]
    by_frequency = np.argsort(-np.bincount(codes, minlength=len(names)), kind="stable")
    spellings = {keys[code]: names[code] for code in by_frequency[::-1]}
    return np.array([spellings[key] for key in keys], object).take(codes)


def _append_words(name: str, part: str) -> str:
    return part if name.casefold() in part.casefold() else f"{name} {part}".strip()


def find_quantity_columns(columns: list[Column], is_long: bool, options: ReadOptions) -> list[ValueColumn]:
    """Return the columns of use or, if there are none, of register readings. Demand and daily averages are neither."""
    unit_columns = column_roles.find_unit_columns(columns)
    own_units = column_roles.pair_unit_columns(columns, unit_columns)
    is_other = keywords.DAY_COUNT.occurs_in, keywords.DEGREE_DAYS.occurs_in, _NOT_USE.occurs_in
    columns = [c for c in columns if c not in unit_columns and not any(test(c.header) for test in is_other)]
    registers = [c for c in columns if is_register_header(c.header) or keywords.REGISTER_POSITION.covers(c.header)]
    demands = [c for c in columns if _is_demand(c.header)]
    for candidates in ([c for c in columns if c not in (*registers, *demands)], registers):
        if found := column_roles.find_value_columns(candidates, own_units, is_long, options):
            is_stated = [
                each.unit or keywords.VALUE.occurs_in(each.name) or find_commodity(each.name) for each in found
            ]
            return [each for each, stated in zip(found, is_stated, strict=True) if stated] or found
    return []


def _is_demand(header: str) -> bool:
    unit = split_unit(header)[1]
    return unit.is_rate if unit else keywords.DEMAND.occurs_in(header)


def find_estimated_bills(columns: list[Column]) -> np.ndarray | None:
    """Return a mask of the bills that a column marks as estimated: by a word, by "E", or by a yes or a no."""
    masks = []
    for column in (column for column in columns if column.cell_type in ("text", "number", "blank")):
        codes, labels = column.categories
        words = [label.lower() for label in labels]
        is_flag = set(words) <= {"", *_TRUE, *_FALSE}
        if is_flag and keywords.ESTIMATED.occurs_in(column.header):
            masks.append(np.isin(words, _TRUE)[codes])
        elif is_flag and re.search(r"(?i)\bactual", column.header):
            masks.append(np.isin(words, _FALSE)[codes])
        elif not column.is_numeric and not column_roles.is_id_header(column.header):
            is_coded = keywords.STATUS.occurs_in(column.header) or set(words) <= set("aecsn") | {""}
            is_estimate = [(word == "e" and is_coded) or _says_estimated(word) for word in words]
            masks.append(np.array(is_estimate, bool)[codes])
    return np.logical_or.reduce(masks) if masks else None


def _says_estimated(label: str) -> bool:
    return keywords.ESTIMATED.occurs_in(label) and not re.search(r"\b(not|non|no|actual|replaces)\b", label)


def parse_mean_temperature_c(table: Table, columns: list[Column], options: ReadOptions) -> np.ndarray | None:
    """Without a unit, temperatures that average over 32 are in Fahrenheit."""
    for column in columns:
        header = keywords.normalize_words(column.header)
        is_extreme = keywords.EXTREME.occurs_in(header) or re.search(r"\b(high|low)\b", header)
        if column.is_numeric and keywords.TEMPERATURE.occurs_in(header) and not is_extreme:
            values = parse_numbers(table, column, options)
            is_celsius = re.search(r"\b(deg)?(c|celsius)\b", header)
            is_fahrenheit = re.search(r"\b(deg)?(f|fahrenheit)\b", header) or np.nanmean(values) > 32
            return (values - 32) / 1.8 if is_fahrenheit and not is_celsius else values
    return None


def parse_degree_days(table: Table, columns: list[Column], timezone: str, options: ReadOptions) -> DegreeDays | None:
    """Without a base in the header, it is 65 °F in the United States and 15.5 °C elsewhere."""
    found = [column for column in columns if column.is_numeric and keywords.DEGREE_DAYS.occurs_in(column.header)]
    by_sign = {-1 if re.search(r"(?i)cdd|cool", column.header) else 1: column for column in reversed(found)}
    if not by_sign:
        return None
    header = found[0].header
    is_american = timezone.startswith(("America/", "US/")) and not re.search(r"(?i)\bc\b|celsius", header)
    default = 65 if is_american or re.search(r"(?i)\bf\b|fahrenheit", header) else 15.5
    stated = re.search(r"(?<!\d)\d\d(?:[.,]\d)?(?!\d)", header)
    base = float(stated[0].replace(",", ".")) if stated else default
    net = sum(sign * parse_numbers(table, column, options) for sign, column in by_sign.items())
    text = f"{quote_cell(header)} was read as degree days to the base {base:g} °{'F' if base > 32 else 'C'}."
    table.findings.append(Finding("degree days", text))
    return DegreeDays(np.asarray(net) / 1.8, (base - 32) / 1.8) if base > 32 else DegreeDays(np.asarray(net), base)
