"""Separate a table's data rows from its note rows, and group the data rows by header."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ... import keywords
from ...limits import MAX_COLUMNS
from ...read_result import quote_cell
from ...units import match_unit
from .cell_types import DATE_PATTERN, classify_cell, get_cell, is_text_row
from .column_roles import is_non_meter_unit
from .table import Column, Table
from .timestamp_parsing import TIMESTAMP_REMEDY

_MAX_NOTE_ROWS = 50
_DATE_RANGE_PATTERN = r"^\d+[-./]\d+[-./]\d+ (?:[-–]|to|bis|tot|au) \d+[-./]\d+[-./]\d+$"


@dataclass
class Block:
    """A header, its notes, and the indices of the data rows under it."""

    header: list[str]
    metadata_rows: list[list[str]]
    """The other rows above the data, nearest first."""
    notes: list[list[str]]
    row_runs: list[np.ndarray] = field(default_factory=list)

    @staticmethod
    def from_leading_rows(rows: list[list[str]], date_index: int) -> "Block":
        """Select the header among the last three non-empty `rows`. All other rows become notes."""
        rows = [row for row in rows if any(row) and not re.fullmatch(r"sep=.?|[-=_ ]+", "".join(row), re.IGNORECASE)]
        candidates = [index for index in range(len(rows))[:-4:-1] if _find_value_cells(rows[index], date_index)]
        if not candidates:
            return Block([], rows[::-1], rows)
        name_rows = [index for index in candidates if not _is_unit_row(rows[index], date_index)]
        selected = (name_rows or candidates)[0]
        if not get_cell(rows[selected], date_index):
            selected = next((index for index in name_rows if is_time_header(rows[index], date_index)), selected)
        if not all(get_cell(rows[selected], index) for index in _find_value_cells(rows[candidates[0]], date_index)):
            selected = candidates[0]
        notes = rows[:selected] + rows[selected + 1 :]
        return Block(rows[selected], notes[::-1], notes)

    def build_table(self, body: Table) -> Table:
        """Return `body` with this block's headers, column metadata and notes."""
        blank = Column(pa.array([""]), np.zeros(len(body), np.int8))
        padding = [blank] * (len(self.header[:MAX_COLUMNS]) - len(body.columns))
        columns = []
        for index, column in enumerate(body.columns + padding):
            metadata = tuple(cell for row in self.metadata_rows if (cell := get_cell(row, index)))
            columns.append(replace(column, header=get_cell(self.header, index), metadata=metadata))
        # An unquoted decimal comma adds a cell. So does a DST day in a table with a column per interval (over 24).
        if body.separator == "," and 0 < len(self.header) <= 24:
            for column in columns[len(self.header) :]:
                for row in np.flatnonzero(column.match_rows(r"^[\d.]+$"))[:1]:
                    raise body.make_error(row, "there are more cells than headers; quote numbers that contain a comma.")
        return replace(body, columns=columns, notes=self.notes)

    @property
    def key(self) -> tuple[str, ...]:
        """Equal for blocks that continue the same table."""
        return *map(keywords.normalize_words, filter(None, self.header)), find_meter_id(self.notes)


def _find_value_cells(row: list[str], date_index: int) -> list[int]:
    return [index for index, cell in enumerate(row) if cell and index != date_index]


def _is_unit_row(row: list[str], date_index: int) -> bool:
    cells = [row[index] for index in _find_value_cells(row, date_index)]
    unit_count = sum(bool(match_unit(cell)) or is_non_meter_unit(cell) for cell in cells)
    # Campbell Scientific loggers write "TS" as the unit of the timestamp column.
    return unit_count >= len(cells) / 2 and not keywords.TIME.covers(get_cell(row, date_index).replace("TS", ""))


def is_time_header(row: list[str], date_index: int) -> bool:
    return keywords.TIME.covers(get_cell(row, date_index)) and is_text_row(map(classify_cell, row))


def drop_note_rows(body: Table) -> Table:
    """Drop the rows without a number, and up to five trailing summary rows, from a `body` that has no dates."""
    is_data = np.logical_or.reduce([column.match_rows(r"^[-+−(]?[\d.,]") for column in body.columns])
    if len(body) >= 3 and not keywords.SUMMARY.occurs_in(body.columns[0].get_cell(0)):
        for row in np.flatnonzero(is_data)[:-6:-1]:
            if not keywords.SUMMARY.occurs_in(next(filter(None, body.get_row(row)), "")):
                break
            is_data[row] = False
    return body if is_data.all() else body.take(np.flatnonzero(is_data))


def drop_dated_totals(body: Table, date_index: int) -> Table:
    """Drop the occasional row that has a range of dates, or a date with a word such as "Total" for its time."""
    dates = body.columns[date_index]
    is_total = dates.expand_to_rows(np.asarray(pc.match_substring_regex(dates.labels, _DATE_RANGE_PATTERN)))
    for codes, names in (column.categories for column in body.columns if column.cell_type == "clock"):
        is_summary = np.array([name[:1].isalpha() and keywords.SUMMARY.occurs_in(name) for name in names])
        is_total = is_total | is_summary[codes]
    return body.take(np.flatnonzero(~is_total)) if 0 < is_total.mean() < 0.5 else body


def forward_fill_dates(body: Table, date_index: int) -> Table:
    """Fill the blank dates of rows that have a time: some reports write each date only once."""
    times = next((column for column in body.columns if column.cell_type == "clock"), None)
    if times is None:
        return body
    dates = body.columns[date_index]
    is_omitted = dates.match_rows("^$") & times.match_rows(r"^\d+:\d\d")
    filled = dates.take(np.maximum.accumulate(np.where(is_omitted, 0, np.arange(len(body))))).drop_unused_labels()
    return replace(body, columns=[filled if column is dates else column for column in body.columns])


def split_blocks(body: Table, first_block: Block, date_index: int) -> Iterator[Table]:
    """Yield one table per distinct header and meter id in `body`, without the rows that have no date."""
    has_date = body.columns[date_index].match_rows(DATE_PATTERN)
    if has_date.all():
        yield first_block.build_table(body)
        return
    is_filled = has_date.copy()
    for column in body.columns:
        is_filled[~has_date] |= column.take(np.flatnonzero(~has_date)).drop_unused_labels().match_rows(".")
    rows = np.flatnonzero(is_filled)
    numeric_indices = [index for index, column in enumerate(body.columns) if column.is_numeric]
    block, blocks = first_block, {first_block.key: first_block}
    runs = np.split(rows, np.flatnonzero(np.diff(has_date[rows])) + 1)
    for run in runs:
        if len(run) and has_date[run[0]]:
            block.row_runs.append(run)
            continue
        notes = [body.get_row(row) for row in run[: _MAX_NOTE_ROWS + 1]]
        is_last, is_short = run is runs[-1], len(run) <= _MAX_NOTE_ROWS
        next_block = Block.from_leading_rows(notes, date_index)
        if not is_last and is_short and _is_repeated_header(next_block.header, first_block.header, date_index):
            next_block.notes += [] if find_meter_id(next_block.notes) else block.notes
            block = blocks.setdefault(next_block.key, next_block)
        elif not is_last and find_meter_id(notes):
            next_block = Block(block.header, block.metadata_rows, notes + block.notes)
            block = blocks.setdefault(next_block.key, next_block)
        else:
            # A single complete row directly after the data is a reading with an invalid date, not a footer.
            is_reading = len(run) == 1 and has_date[run[0] - 1]
            is_reading = is_reading and all(notes[0][index] for index in [date_index, *numeric_indices])
            for row in run:
                _validate_note_row(body, row, date_index, numeric_indices, is_last and is_short and not is_reading)
            block.notes = block.notes + notes[:_MAX_NOTE_ROWS]
    for block in blocks.values():
        if block.row_runs:
            yield block.build_table(body.take(np.concatenate(block.row_runs)))


def _is_repeated_header(row: list[str], first_header: list[str], date_index: int) -> bool:
    cells = list(filter(None, row))
    is_header = keywords.TIME.occurs_in(get_cell(row, date_index)) and is_text_row(map(classify_cell, row))
    return (len(cells) > 1 and is_header) or (bool(cells) and cells == list(filter(None, first_header)))


def _validate_note_row(body: Table, row: int, date_index: int, numeric_indices: list[int], is_footer: bool) -> None:
    """Raise if `row` has a reading but no date, unless it is a summary row or part of a footer."""
    cells = body.get_row(row)
    date = cells[date_index]
    has_reading = any(classify_cell(cells[index]) == "number" for index in numeric_indices)
    is_summary = any(map(keywords.SUMMARY.occurs_in, cells[: date_index + 1]))
    if has_reading and not is_summary and (not is_footer or date[:1].isdigit()):
        problem = f"{quote_cell(date)} is not a date" if date else "the date is missing"
        raise body.make_error(row, f"{problem}; {TIMESTAMP_REMEDY}.")


def find_meter_id(notes: list[list[str]]) -> str:
    """Return the id from the first of `notes` that has a form like "Meter number: 12", or ""."""
    for row in notes:
        cells = [cell for cell in row if cell]
        label, *values = cells[0].split(":", 1) if len(cells) == 1 else cells or [""]
        is_id = keywords.SUPPLY_POINT_ID.occurs_in(label) or keywords.METER_ID.occurs_in(label)
        is_id = is_id and not keywords.NOT_ID.occurs_in(label) and len(label.split()) <= 3
        if is_id and len(values) == 1 and values[0].strip():
            return values[0].strip()
    return ""
