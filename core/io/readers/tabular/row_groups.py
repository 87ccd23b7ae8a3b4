"""Group the rows of a long table by meter, flow direction and unit."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd

from ... import keywords
from ...channel import RowIndexer, WallTimes
from ...limits import MAX_METERS, validate_meter_count
from ...units import Unit, has_non_meter_unit, search_unit, split_unit
from .column_roles import is_export, parse_unit_cell
from .table import Categories, Column, Table

_NOT_METER = "not a meter"
# UK settlement codes: active or reactive, import or export.
_UK_DIRECTIONS = {"AI": "", "AE": "export", "RI": _NOT_METER, "RE": _NOT_METER}


@dataclass(frozen=True)
class RowGroup:
    rows: RowIndexer
    meter_id: str
    labels: tuple[str, ...]
    """The values of any further columns that distinguish this group."""
    direction: str
    direction_label: str
    """The cell that `direction` was parsed from."""
    unit: Unit | None
    row_units: Categories | None
    """The unit of each of `rows`, all of one dimension, if a column states them."""
    is_meter: bool
    description: str


def group_rows(
    table: Table, wall_times: WallTimes, id_column: Column | None, unit_column: Column | None, unassigned: list[Column]
) -> Iterator[RowGroup]:
    """Yield the row groups of `table`. Further group keys are inferred from the text columns in `unassigned`."""
    texts = [column for column in unassigned if column.cell_type == "text"]
    texts = [column for column in texts if not keywords.STATUS.covers(column.header.replace("Type", ""))]
    categorical = [column for column in texts if len(column.categories.names) <= 50]
    directions = {
        c: _parse_directions(c.categories) for c in categorical if not keywords.GENERIC_ID.occurs_in(c.header)
    }
    direction_column = next((c for c, key in directions.items() if {"export", _NOT_METER} & set(key.names)), None)
    unit_column = unit_column or next((c for c in categorical if any(map(search_unit, c.categories.names))), None)
    units = unit_column.categories if unit_column else None
    constant = Categories(np.zeros(len(table), np.int8), [""])
    ids = _forward_fill_blanks(id_column.categories) if id_column else constant
    keys = [
        ids,
        directions[direction_column] if direction_column else constant,
        _map_names(units, _parse_dimension) if units else constant,
    ]
    if len(ids.names) > 50 * MAX_METERS:  # fail before the costly search for further keys
        validate_meter_count(table.file_name, len(ids.names))
    keys += _select_extra_keys(keys, wall_times, texts)
    codes = _combine_keys(keys)
    if (np.diff(codes) >= 0).all():
        order, boundaries = None, np.flatnonzero(np.diff(codes)) + 1
    else:
        order = np.argsort(codes.astype(np.min_scalar_type(codes.max())), kind="stable")
        boundaries = np.cumsum([count for count in np.bincount(codes) if count])[:-1]
    validate_meter_count(table.file_name, max(len(ids.names), len(boundaries) // 4))
    for start, stop in zip([0, *boundaries], [*boundaries, len(table)], strict=True):
        first_row, rows = (start, slice(start, stop)) if order is None else (order[start], order[start:stop])
        meter_id, direction, dimension, *labels = (key.names[key.codes[first_row]] for key in keys)
        unit = parse_unit_cell(units.names[units.codes[first_row]]) if units else None
        row_units = Categories(units.codes[rows], units.names) if units and unit else None
        is_sensor = not unit and _is_sensor(meter_id)
        is_other = is_sensor or _NOT_METER in (direction, dimension) or any(map(_is_other_quantity, labels))
        unit = unit or next(filter(None, (split_unit(text)[1] for text in (meter_id, *labels))), None)
        description = " ".join(column.get_cell(first_row) for column in categorical)
        label = direction_column.get_cell(first_row) if direction_column else ""
        yield RowGroup(rows, meter_id, tuple(labels), direction, label, unit, row_units, not is_other, description)


def _parse_directions(key: Categories) -> Categories:
    is_uk_coded = "AI" in key.names and set(key.names) <= set(_UK_DIRECTIONS)
    return _map_names(key, _UK_DIRECTIONS.__getitem__ if is_uk_coded else _parse_direction)


def _parse_direction(label: str) -> str:
    if keywords.REACTIVE.occurs_in(label):
        return _NOT_METER
    return "net" if keywords.NET.covers(label) else "export" if is_export(label) else ""


def _parse_dimension(label: str) -> str:
    unit = parse_unit_cell(label)
    return unit.dimension if unit else _NOT_METER if label else ""


def _is_other_quantity(label: str) -> bool:
    has_keyword = any(other.occurs_in(label) for other in (keywords.REACTIVE, keywords.MONEY, keywords.TEMPERATURE))
    return (has_keyword and not split_unit(label)[1]) or has_non_meter_unit(label)


def _is_sensor(name: str) -> bool:
    """Return whether `name`, such as sensor.hall_temperature, is a logger point that is not a meter."""
    last_word = keywords.normalize_words(name).rpartition(" ")[2]
    is_point = "." in name and last_word in ("humidity", "voltage", "current", "cost")
    return is_point or keywords.TEMPERATURE_NOUN.covers(last_word) or "°" in name


def _map_names(key: Categories, rename: Callable[[str], str]) -> Categories:
    codes, names = pd.factorize(np.array([rename(name) for name in key.names], object))
    return Categories(codes.astype(np.int32)[key.codes], list(names))


def _forward_fill_blanks(key: Categories) -> Categories:
    """Fill blank ids from the previous row: some reports write each id only once."""
    if "" not in key.names:
        return key
    source_rows = np.maximum.accumulate(np.where(key.codes == key.names.index(""), 0, np.arange(len(key.codes))))
    return Categories(key.codes[source_rows], key.names)


def _combine_keys(keys: list[Categories]) -> np.ndarray:
    """Return one code per row for its combination of `keys`."""
    first, *others = [key for key in keys if len(key.names) > 1] or keys[:1]
    codes = first.codes
    for key in others:
        codes = pd.factorize(codes.astype(np.int64) * len(key.names) + key.codes)[0]
    return codes


def _select_extra_keys(keys: list[Categories], wall_times: WallTimes, columns: list[Column]) -> list[Categories]:
    """Greedily select the `columns` that resolve duplicate timestamps. Day and night rates do not, so stay merged."""
    columns = [column for column in columns if 1 < len(column.categories.names) <= len(column) / 2]
    if not columns:
        return []
    wall_s = wall_times.take().wall_s
    selected: list[Categories] = []

    def count_unique_rows(*candidate: Categories) -> int:
        return len(pd.unique(wall_s + (_combine_keys([*keys, *selected, *candidate]).astype(np.int64) << 35)))

    while columns and (unique_count := count_unique_rows()) < 0.95 * len(wall_s):
        best = max(columns, key=lambda column: (count_unique_rows(column.categories), -len(column.categories.names)))
        if count_unique_rows(best.categories) < 1.05 * unique_count:
            break
        selected.append(best.categories)
        columns.remove(best)
    return selected
