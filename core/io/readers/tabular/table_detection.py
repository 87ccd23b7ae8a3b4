"""Find the tables in a sheet by locating the first data row."""

import re
from collections import Counter
from collections.abc import Callable
from pathlib import Path

import numpy as np

from ... import keywords
from ...archives import extract_files
from ...files import Upload, load_file
from ...read_options import NoMetersError
from .blocks import Block, drop_dated_totals, drop_note_rows, forward_fill_dates, is_time_header, split_blocks
from .cell_types import CellType, classify_cell, get_cell, is_text_row, normalize_cell
from .reshaping import reshape_sheet
from .sheet_formats import read_sheets
from .sheets import Sheet
from .table import Table
from .timestamp_parsing import try_parse_iso_8601

_MAX_COLUMNS_SEARCHED = 120


def load_table(source: Path | Upload, is_preferred: Callable[[Table], bool] | None = None) -> Table:
    """Return the longest table in `source`, without its title block, footer and repeated headers.

    With `is_preferred`, side-by-side logs are separate tables, and a table that satisfies it takes precedence.
    """
    file = load_file(source)
    tables = [
        table
        for member in extract_files(file)
        for sheet in read_sheets(member)
        for reshaped in (reshape_sheet(sheet) if is_preferred else [sheet])
        for table in find_tables(member, reshaped)
    ]
    if not tables:
        raise NoMetersError(f"{file.name} contains no table with numeric rows; check that it is the right file.")
    return max(tables, key=lambda table: (bool(is_preferred and len(tables) > 1 and is_preferred(table)), len(table)))


def find_tables(file: Upload, sheet: Sheet) -> list[Table]:
    """Return one table per distinct header in `sheet`."""
    head = sheet.head
    types = [[classify_cell(cell) for cell in row[:_MAX_COLUMNS_SEARCHED]] for row in head]
    date_index = _find_date_column(types)
    start = _find_undated_start(head, types) if date_index is None else _find_dated_start(head, types, date_index)
    if start is None:
        return []
    columns = sheet.read_columns(start)
    row_numbers = np.arange(start + 1, start + 1 + len(columns[0]), dtype=np.int32)
    body = Table(file.name, columns, row_numbers, separator=sheet.separator, sheet_name=sheet.name)
    block = Block.from_leading_rows([[normalize_cell(cell) for cell in row] for row in head[:start]], date_index or 0)
    if date_index is None:
        return [block.build_table(data)] if len(data := drop_note_rows(body)) else []
    is_iso = try_parse_iso_8601(columns[date_index].labels)
    if not is_iso or any("clock" in row for row in types):
        body = drop_dated_totals(body, date_index)
    if is_iso:
        return [block.build_table(body)]
    return list(split_blocks(forward_fill_dates(body, date_index), block, date_index))


def _find_date_column(types: list[list[CellType]]) -> int | None:
    """Return the index of the column whose dates share their rows with the most numbers."""
    weights: Counter[int] = Counter()
    for row in types:
        weights.update({index: 1 + 2 * row.count("number") for index, type_ in enumerate(row) if type_ == "date"})
    if not weights:
        return None
    date_index = weights.most_common(1)[0][0]
    dated_count = sum(get_cell(row, date_index) == "date" or "clock" in row for row in types)
    return date_index if dated_count >= sum(row.count("number") > 1 for row in types) / 3 else None


def _find_dated_start(head: list[list[str]], types: list[list[CellType]], date_index: int) -> int:
    """Return the index of the first data row, including leading rows whose date is invalid or missing."""
    signatures = {
        row: (tuple(index for index, type_ in enumerate(cells) if type_ in ("date", "clock")), "number" in cells)
        for row, cells in enumerate(types)
        if get_cell(cells, date_index) in ("date", "clock")
    }
    mode = Counter(reversed(signatures.values())).most_common(1)[0][0]
    data_rows = [row for row in signatures if signatures[row] == mode]
    # A title row can have the same signature as data, but it precedes the header.
    start = next((row for row in data_rows if not _is_above_header(types, row)), data_rows[0])
    for row in reversed(range(start)):
        cell = get_cell(head[row], date_index)
        has_reading = "number" in types[row] and not keywords.TIME.occurs_in(cell)  # not a header of numeric ids
        is_below_header = row and is_time_header(head[row - 1], date_index)
        if row in signatures or (has_reading and (re.search(r"\d", cell) or is_below_header)):
            start = row
        elif set(types[row]) - {"blank"}:
            break
    return start


def _is_above_header(types: list[list[CellType]], row: int) -> bool:
    def has_header(rows: list[list[CellType]]) -> bool:
        return any(cells.count("text") > 1 and is_text_row(cells) for cells in rows)

    return not has_header(types[max(row - 1, 0) : row]) and has_header(types[row + 1 : row + 4])


def _find_undated_start(head: list[list[str]], types: list[list[CellType]]) -> int | None:
    """Return the index of the first numeric row after the header, or else of the first complete numeric row."""
    numeric_rows = [row for row, cells in enumerate(types) if "number" in cells]
    if not numeric_rows:
        return None
    widths = [len(cells) - cells.count("blank") for cells in types]
    median_width = np.median([widths[row] for row in numeric_rows])
    headers = [row for row, cells in enumerate(types) if is_text_row(cells) and widths[row] >= median_width]
    headers = [row for row in headers if keywords.TIME.covers(get_cell(head[row], 0))] or headers
    if headers and headers[0] < numeric_rows[len(numeric_rows) // 2]:
        return next(row for row in numeric_rows if row > headers[0])
    median_count = np.median([types[row].count("number") for row in numeric_rows])
    wide_rows = (row for row in numeric_rows if widths[row] >= median_width)
    return next((row for row in wide_rows if types[row].count("number") >= median_count), numeric_rows[0])
