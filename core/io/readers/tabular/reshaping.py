"""Reshape transposed and side-by-side layouts to sheets with a single timestamp column."""

import re
from itertools import pairwise

import numpy as np
import pyarrow as pa

from ... import keywords
from .cell_types import CellType, classify_cell, get_cell
from .sheets import Sheet
from .table import Column

_MAX_ROWS_SEARCHED = 30
_MIN_DATE_HEADERS = 3


def reshape_sheet(sheet: Sheet) -> list[Sheet]:
    """Return `sheet` unpivoted if its headers are dates, split if it has side-by-side logs, or else unchanged."""
    rows = [row for row, cells in enumerate(sheet.head[:_MAX_ROWS_SEARCHED]) if "".join(cells).strip()]
    types = [list(map(classify_cell, sheet.head[row])) for row in rows]
    for index, row in enumerate(rows):
        if "number" in types[index]:
            continue
        below = types[index + 1 :]
        if date_indices := _find_date_headers(types[index], below):
            return [_unpivot_dates(sheet, row, date_indices[0], date_indices[-1] + 1)]
        if log_starts := _find_log_starts(sheet.head[row], below[:2]):
            has_unit_row = "number" not in below[0] and "date" not in below[0]
            return _split_logs(sheet, rows[index + 1 + has_unit_row], log_starts)
    return [sheet]


def _find_date_headers(header: list[CellType], below: list[list[CellType]]) -> list[int]:
    indices = [index for index, cell_type in enumerate(header) if cell_type == "date"]
    is_contiguous = len(indices) >= _MIN_DATE_HEADERS and indices[-1] - indices[0] == len(indices) - 1
    is_header = is_contiguous and any("number" in row for row in below) and not any("date" in row for row in below)
    return indices if is_header else []


def _unpivot_dates(sheet: Sheet, header_row: int, start: int, stop: int) -> Sheet:
    """Convert the columns from `start` to `stop`, one per date, to one row per reading."""
    header, columns = sheet.head[header_row], sheet.read_columns(header_row + 1)
    labels, readings = columns[:start], columns[start:stop]
    rows = np.arange(len(columns[0]))
    if labels:
        rows = np.flatnonzero([bool(text) and not keywords.SUMMARY.covers(text) for text in labels[0].to_strings()])
    long_columns = [
        *(column.take(np.tile(rows, len(readings))).drop_unused_labels() for column in labels),
        Column(pa.array(header[start:][: len(readings)]), np.arange(len(readings)).repeat(len(rows))),
        Column(pa.array(np.concatenate([column.to_strings()[rows] for column in readings]), pa.string())),
    ]
    # The top-left cell may hold the unit, so it is also kept as a title row.
    leading_rows = [*sheet.head[:header_row], header[:1], [], [*header[:start], "date", ""]]
    return Sheet.from_columns(leading_rows, long_columns, sheet.separator, sheet.name)


def _find_log_starts(header: list[str], below: list[list[CellType]]) -> list[int]:
    """Return the first column index of each side-by-side log, recognized by a repeated timestamp header."""
    names = [re.sub(r"\d", "", keywords.normalize_words(cell)).strip() for cell in header]
    time_name = next(filter(keywords.TIME.covers, names), None)
    indices = [index for index, name in enumerate(names) if name == time_name]
    if len(indices) < 2 or not any(get_cell(row, indices[0]) in ("date", "number") for row in below):
        return []
    is_time_last = not any(names[indices[-1] + 1 :]) and indices[0] > 0
    starts = [0, *(index + 1 for index in indices[:-1])] if is_time_last else [0, *indices[1:]]
    has_empty_log = any(all(map(keywords.TIME.covers, header[start:stop])) for start, stop in pairwise([*starts, None]))
    return [] if has_empty_log else starts


def _split_logs(sheet: Sheet, first_row: int, starts: list[int]) -> list[Sheet]:
    """Split `sheet` at the column indices `starts`. A title row with a single cell is copied to every log."""
    columns, logs = sheet.read_columns(first_row), []
    for start, stop in pairwise([*starts, None]):
        leading_rows = [row[start:stop] if any(row[1:]) else row for row in sheet.head[:first_row]]
        logs.append(Sheet.from_columns(leading_rows, columns[start:stop], sheet.separator, sheet.name))
    return logs
