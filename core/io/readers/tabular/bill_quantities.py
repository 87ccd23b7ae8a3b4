"""The quantities of a bill table, each with its own cost: one, or several commodities side by side."""

from collections import defaultdict
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from ....domain.meter import Commodity, list_commodities
from ... import keywords
from ...read_options import NoMetersError, ReadOptions, ValueType
from ...read_result import Finding, quote_cell
from . import bill_columns, column_roles
from .bill_columns import find_column_commodity
from .bill_costs import find_cost_columns, parse_cost
from .column_roles import ValueColumn
from .number_parsing import parse_numbers, parse_quantities
from .table import Categories, Column, Table
from .tariff_channels import has_tariff_name, strip_tariff

_ENERGY_UNITS = ("kWh", "therm")
_GENERIC_WORDS = keywords.Keywords(
    "bill*, invoiced?, monthly, month, net, units?, required, current, present, closing, new, end*, actual, metered"
)


@dataclass(frozen=True, eq=False)
class Quantity:
    column: ValueColumn
    values: np.ndarray
    cell_units: Categories | None
    commodity: Commodity | None
    name: str = ""
    """What sets it apart from the table's other quantities, or else what its header says besides "usage"."""
    value_type: ValueType | None = None
    cost: np.ndarray | None = None
    estimated_mask: np.ndarray | None = None


def list_quantities(
    table: Table, columns: list[Column], has_names: bool, options: ReadOptions
) -> tuple[list[Quantity], Column | None]:
    """Return the quantities among `columns`, and the column that gives each row's unit."""
    costs = find_cost_columns(columns)
    others = [column for column in columns if column not in costs]
    unit_columns = column_roles.find_unit_columns(others)
    found = bill_columns.find_quantity_columns(others, has_names or bool(unit_columns), options)
    if not found:
        remedy = 'add the use of each bill, under a header such as "Electricity (kWh)"'
        raise NoMetersError(f"{table.file_name} has dates of bills but no quantity; {remedy}.")
    unit_column = unit_columns[0] if unit_columns and not any(each.unit_column for each in found) else None
    if not unit_column and not any(each.unit for each in found) and not options.unit:
        stated = next(filter(None, (each.unit for each in _list_registers(others))), None)
        found = [replace(each, unit=stated or column_roles.find_title_unit(table.notes)) for each in found]
    quantities = [_parse_quantity(table, each, options) for each in found]
    quantities = _subtract_readings(table, quantities, others, options)
    quantities = _drop_gas_volumes(table, _add_tariff_periods(table, quantities))
    completed = []
    for index, quantity in enumerate(quantities):
        own_columns = _select_own_columns(columns, quantities, index)
        cost = parse_cost(table, [column for column in own_columns if column in costs], options)
        flags = own_columns if sum(map(_is_flag, columns)) > 1 else [*own_columns, *filter(_is_flag, columns)]
        name = _build_name(quantity, quantities, has_names)
        completed.append(
            replace(quantity, name=name, cost=cost, estimated_mask=bill_columns.find_estimated_bills(flags))
        )
    if costs and all(each.cost is None for each in completed):
        text = f"{quote_cell(costs[0].header)} is of several meters, so it was left out; give each its own cost."
        table.findings.append(Finding("left out", text))
    return completed, unit_column


def _is_flag(column: Column) -> bool:
    return keywords.STATUS.occurs_in(column.header) and not find_column_commodity(column)


def _list_registers(columns: list[Column]) -> list[ValueColumn]:
    registers = (column for column in columns if column.is_numeric and bill_columns.is_register_header(column.header))
    return list(filter(None, map(column_roles.parse_value_column, registers)))


def _parse_quantity(table: Table, column: ValueColumn, options: ReadOptions) -> Quantity:
    values, units = parse_quantities(table, column.column, options)
    commodity = find_column_commodity(column.column)
    if column.unit and commodity not in list_commodities(column.unit.base_unit):
        commodity = None  # a water heater in kWh
    value_type: ValueType | None = "interval" if keywords.USE.occurs_in(column.name) else None
    return Quantity(
        column, values, column.unit_column.categories if column.unit_column else units, commodity, "", value_type
    )


def _subtract_readings(
    table: Table, quantities: list[Quantity], columns: list[Column], options: ReadOptions
) -> list[Quantity]:
    """Replace an opening and a closing register reading by their difference, times any multiplier."""
    if len(quantities) != 2 or sum(bill_columns.is_opening_reading(each.column.name) for each in quantities) != 1:
        return quantities
    closing, opening = sorted(quantities, key=lambda each: bill_columns.is_opening_reading(each.column.name))
    multipliers = (c for c in columns if c.is_numeric and "multiplier" in c.header.lower())
    multiplier = next((parse_numbers(table, column, options) for column in multipliers), 1.0)
    text = f"The use is {quote_cell(closing.column.column.header)} less {quote_cell(opening.column.column.header)}."
    table.findings.append(Finding("register", text))
    return [replace(closing, values=(closing.values - opening.values) * multiplier, value_type="interval")]


def _add_tariff_periods(table: Table, quantities: list[Quantity]) -> list[Quantity]:
    """Replace the quantities that differ only in a period of the tariff by their total, which may be a column."""
    sets = defaultdict(list)
    for each in quantities:
        sets[_strip_generic_words(strip_tariff(each.column.name)).casefold(), each.column.unit].append(each)
    merged = []
    for members in sets.values():
        parts = [each for each in members if has_tariff_name(each.column.name)]
        if len(parts) < 2 or len(members) > len(parts):
            merged += [each for each in members if each not in parts] or members
            continue
        total = pd.DataFrame([each.values for each in parts]).sum(min_count=1).to_numpy()
        merged.append(
            replace(parts[0], column=replace(parts[0].column, name=strip_tariff(parts[0].column.name)), values=total)
        )
        headers = " and ".join(quote_cell(each.column.column.header) for each in parts)
        table.findings.append(Finding("tariffs", f"{headers} are periods of one tariff, so were added up."))
    return merged


def _drop_gas_volumes(table: Table, quantities: list[Quantity]) -> list[Quantity]:
    """Keep only the energy where gas is given both as a volume and as energy, which are then proportional."""
    measured = {each: each.column.unit.base_unit for each in quantities if each.column.unit}
    for volume in (each for each, unit in measured.items() if unit in ("m3", "CCF") and each.commodity != "water"):
        for energy in (each for each, unit in measured.items() if unit in _ENERGY_UNITS):
            is_valid = (volume.values > 0) & (energy.values > 0)
            ratios = energy.values[is_valid] / volume.values[is_valid]
            if energy.commodity in (None, "gas") and len(ratios) and np.std(ratios) < 0.05 * np.mean(ratios):
                text = " is the same gas as ".join(quote_cell(each.column.column.header) for each in (volume, energy))
                table.findings.append(Finding("left out", f"{text}, so it was left out."))
                others = [replace(each, commodity="gas") if each is energy else each for each in quantities]
                return _drop_gas_volumes(table, [each for each in others if each is not volume])
    return quantities


def _select_own_columns(columns: list[Column], quantities: list[Quantity], index: int) -> list[Column]:
    """Return the `columns` that are about one quantity: those that name its commodity, or else that follow it."""
    quantity, uses = quantities[index], [each for each in quantities if not column_roles.is_export(each.column.name)]
    if len(uses) <= 1:
        is_export = quantity not in uses and len(quantities) > 1
        return [column for column in columns if column_roles.is_export(column.header) == is_export]
    commodities = [each.commodity or (each.column.unit and each.column.unit.commodity) for each in quantities]
    positions = sorted(columns.index(each.column.column) for each in quantities)
    start = columns.index(quantity.column.column)
    following = columns[start : next((position for position in positions if position > start), len(columns))]
    is_interleaved = positions[-1] - positions[0] >= len(positions)
    candidates = columns if commodities.count(commodities[index]) == 1 else following
    named = [
        column for column in candidates if commodities[index] and find_column_commodity(column) == commodities[index]
    ]
    # After the last quantity, a total is that of all commodities.
    unnamed = [column for column in following if is_interleaved and not find_column_commodity(column)]
    return named + [
        column for column in unnamed if not keywords.TOTAL.occurs_in(column.header) or column in following[:2]
    ]


def _strip_generic_words(name: str) -> str:
    """Return `name` as written, without words such as "usage" and "total"."""
    generic = keywords.QUANTITY, keywords.TOTAL, keywords.REGISTER, _GENERIC_WORDS
    is_meaningful = keywords.remove_keywords(name, *generic, keywords.Keywords("meter")) != ""
    words = [word for word in name.replace("_", " ").split() if keywords.remove_keywords(word, *generic)]
    return " ".join(words) if is_meaningful else ""


def _build_name(quantity: Quantity, quantities: list[Quantity], has_names: bool) -> str:
    if len(quantities) == 1:
        return "" if has_names else _strip_generic_words(quantity.column.name)
    names = {each: _strip_generic_words(each.column.name) for each in quantities}
    for each, name in names.items():
        commodity = each.commodity or (each.column.unit and each.column.unit.commodity)
        if not name and commodity and not any(column_roles.is_export(other) for other in names.values()):
            names[each] = commodity.capitalize()
    is_unique = list(names.values()).count(names[quantity]) == 1
    return names[quantity] if is_unique else f"{names[quantity]} {quantities.index(quantity) + 1}".strip()
