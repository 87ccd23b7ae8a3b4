"""The meter entries of an ENERGY STAR Portfolio Manager workbook.

Its sheet of entries has a row for each bill or fuel delivery, with "Not Available" in each cell that does not apply.
The other sheets describe properties and meters, and hold no use.
"""

import re
from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from ..channel import Channel, ChannelGroup
from ..files import Upload
from ..read_options import ReadOptions
from ..read_result import Finding
from .tabular.bill_columns import fill_down
from .tabular.bill_table import split_bills
from .tabular.blocks import Block
from .tabular.cell_types import normalize_cell
from .tabular.reader import extract_channels
from .tabular.sheets import Sheet
from .tabular.table import Column, Table

_REQUIRED_HEADERS = {"property name", "meter name", "start date", "end date", "usage/quantity", "usage units"}
_HEADER_PATTERN = (
    r"(?i)property name|meter (name|type)|(start|end|delivery) date|usage(/quantity| units)|cost\b.*|estimat.*"
)


def find_entries_header(sheet: Sheet) -> int | None:
    """Return the index of the header row, if `sheet` holds meter entries."""
    rows = enumerate(sheet.head[:30])
    return next(
        (index for index, row in rows if {normalize_cell(c).lower() for c in row[:50]} >= _REQUIRED_HEADERS), None
    )


def read_portfolio_manager(file: Upload, sheet: Sheet, timezone: str, options: ReadOptions) -> list[ChannelGroup]:
    """Return the channels of `sheet` if it holds meter entries."""
    index = find_entries_header(sheet)
    if index is None or len(sheet.head) == index + 1:
        return []
    columns = sheet.read_columns(index + 1)
    row_numbers = np.arange(index + 2, index + 2 + len(columns[0]))
    body = Table(file.name, columns, row_numbers, separator=sheet.separator, sheet_name=sheet.name)
    table = Block(list(map(normalize_cell, sheet.head[index])), [], []).build_table(body)
    table = _qualify_duplicate_names(table)
    table = replace(
        table, columns=[_normalize_column(c) for c in table.columns if re.fullmatch(_HEADER_PATTERN, c.header)]
    )
    return [ChannelGroup("Portfolio Manager", _iter_channels(table, timezone, options))]


def _qualify_duplicate_names(table: Table) -> Table:
    """Append the id to each name that two meters of a property share, as the default names often are."""
    columns = {column.header.lower(): column for column in table.columns}
    if not (id_column := columns.get("portfolio manager meter id")):
        return table
    name_column = columns["meter name"]
    names, ids = (pd.Series(fill_down(column)) for column in (name_column, id_column))
    is_duplicate = ids.groupby([fill_down(columns["property name"]), names.to_numpy()]).transform("nunique") > 1
    values = pa.array(names.mask(is_duplicate, names + " " + ids).tolist(), pa.string())
    qualified = replace(name_column, values=values, codes=None)
    return replace(table, columns=[qualified if column is name_column else column for column in table.columns])


def _normalize_column(column: Column) -> Column:
    if not pa.types.is_string(column.values.type):
        return column
    values = pc.replace_substring_regex(column.values, r"(?i)^\s*not (available|applicable)\s*$", "")
    if column.header.lower() == "meter type":  # its suffix, such as "Electric", is the supplier's fuel
        values = pc.replace_substring_regex(values, r"(?i)^district chilled water.*", "District cooling (heat)")
    return replace(column, values=values)


def _iter_channels(table: Table, timezone: str, options: ReadOptions) -> Iterator[Channel]:
    columns = {column.header.lower(): column for column in table.columns}
    table = replace(table, columns=[column for column in table.columns if column is not columns.get("delivery date")])
    is_metered = columns["start date"].match_rows(r"\d")
    if is_metered.any():
        yield from extract_channels(table.take(np.flatnonzero(is_metered)), timezone, options)
    if "delivery date" in columns and len(
        rows := np.flatnonzero(columns["delivery date"].match_rows(r"\d") & ~is_metered)
    ):
        others = [column for column in table.columns if not column.header.lower().endswith(" date")]
        note = Finding("deliveries", "Each delivery of fuel was read as the use since the previous one.")
        deliveries = replace(table, columns=[*others, replace(columns["delivery date"], header="end")], findings=[note])
        yield from split_bills(deliveries.take(rows), timezone, options, is_known=True)[0]
