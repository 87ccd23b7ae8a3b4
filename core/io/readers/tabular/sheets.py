"""A grid of text cells, independent of the file format."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from itertools import islice

import pyarrow as pa

from ....errors import MeterwatchError
from ...limits import MAX_CELLS, MAX_COLUMNS
from .table import Column

HEAD_ROW_COUNT = 200


@dataclass(frozen=True)
class Sheet:
    head: list[list[str]]
    """The first rows, which are searched for the header."""
    read_columns: Callable[[int], list[Column]]
    """Returns all cells from the given row index on."""
    iter_rows: Callable[[], Iterable[list[str]]]
    separator: str = ""
    name: str = ""

    @staticmethod
    def from_columns(leading: list[list[str]], columns: list[Column], separator: str = "", name: str = "") -> "Sheet":
        """Build a sheet from the title and header rows in `leading` and the data `columns` below them."""
        column_heads = (column.take(slice(HEAD_ROW_COUNT)).drop_unused_labels().to_strings() for column in columns)
        head = leading + [list(row) for row in zip(*column_heads, strict=True)]

        def read_columns(first_row: int) -> list[Column]:
            return [column.take(slice(max(first_row - len(leading), 0), None)) for column in columns]

        return Sheet(head, read_columns, lambda: head, separator, name)


def build_columns(file_name: str, rows: Iterator[list[str]]) -> list[Column]:
    """Transpose ragged `rows` into dictionary-encoded columns, in batches to limit peak memory."""
    chunks: list[list[pa.Array]] = []
    row_count = 0
    while batch := list(islice(rows, 20_000)):
        width = max(len(chunks), *map(len, batch))
        validate_shape(file_name, row_count + len(batch), width)
        chunks += [[pa.repeat("", row_count).dictionary_encode()] for _ in range(width - len(chunks))]
        padded = (row + [""] * (width - len(row)) for row in batch)
        for column_chunks, cells in zip(chunks, zip(*padded, strict=True), strict=True):
            column_chunks.append(pa.array(cells, pa.string()).dictionary_encode())
        row_count += len(batch)
    return [Column.from_arrow(pa.chunked_array(column_chunks)) for column_chunks in chunks]


def validate_shape(file_name: str, row_count: int, column_count: int) -> None:
    if column_count > MAX_COLUMNS or row_count * column_count > MAX_CELLS:
        limit = f"{MAX_COLUMNS:,} columns or {MAX_CELLS:,} cells"
        raise MeterwatchError(f"{file_name} exceeds the limit of {limit}; split it into smaller files.")
