"""Values whose unit is stated row by row, in their cells or in a column of units."""

from collections.abc import Callable

import numpy as np

from ....errors import MeterwatchError
from ...read_result import quote_cell
from ...units import Unit, split_unit
from .column_roles import ValueColumn, parse_unit_cell
from .row_groups import RowGroup
from .table import Categories


def select_units(
    column: ValueColumn, group: RowGroup, cell_units: Categories | None
) -> tuple[Categories | None, Unit | None]:
    """Return the unit of each row of `group` in `column` if they have their own, and the unit of any other row."""
    if cell_units is None:
        return None if column.unit else group.row_units, column.unit or group.unit
    is_mixed = len(set(map(parse_unit_cell, cell_units.names)) - {None}) > 1
    default = split_unit(column.column.header)[1] if is_mixed else column.unit or group.unit
    return Categories(cell_units.codes[group.rows], cell_units.names), default


def convert_to_one_unit(
    values: np.ndarray, row_units: Categories | None, default: Unit | None, locate: Callable[[int], str]
) -> tuple[np.ndarray, Unit | None]:
    """Return `values` in the largest of their `row_units`, and that unit. `default` is for a row that has none."""
    if row_units is None or len(row_units.names) == 1:
        return values, (row_units and parse_unit_cell(row_units.names[0])) or default
    codes = np.flatnonzero(np.bincount(row_units.codes[np.abs(values) > 0]))
    units = {code: parse_unit_cell(name) if (name := row_units.names[code]) else default for code in codes}
    fallback = default or parse_unit_cell(row_units.names[row_units.codes[0]])  # for a meter that reads only zero
    largest = max(filter(None, units.values()), key=lambda unit: unit.factor, default=fallback)
    factors = np.ones(len(row_units.names))
    for code, unit in units.items():
        if not (unit and largest and unit.dimension == largest.dimension):
            problem = f"the unit {quote_cell(row_units.names[code])} does not match that of the meter's other rows"
            raise MeterwatchError(f"{locate(int(np.argmax(row_units.codes == code)))}: {problem}; use one unit.")
        factors[code] = unit.factor / largest.factor
    return values if (factors == 1).all() else values * factors[row_units.codes], largest
