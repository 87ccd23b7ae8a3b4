"""Decode delimited text, inferring its separator."""

import codecs
import csv
import io
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import islice

import pyarrow as pa
import pyarrow.csv

from ....errors import MeterwatchError
from ...files import Upload, detect_encoding
from ...limits import MAX_COLUMNS
from .cell_types import classify_cell, has_decimal_point
from .sheets import HEAD_ROW_COUNT, build_columns
from .table import Column

_SEPARATORS = (",", ";", "\t", "|", " ")
_DICTIONARY_TYPE = pa.dictionary(pa.int32(), pa.string())
# Matches spaces between cells, but not those between a date and its time or a header and its unit.
_SPACE_SEPARATOR = re.compile(r" +(?![ (\[]|\d{1,2}:\d\d|[ap]m\b|time\b)", re.IGNORECASE)


class DelimitedText:
    def __init__(self, file: Upload) -> None:
        self.file, self.encoding = file, detect_encoding(file)
        # csv.Sniffer fails on title blocks and decimal commas, so each separator is scored on the first lines.
        lines = [line[:2000] for line in islice(self._iter_lines(), HEAD_ROW_COUNT // 2)]
        self.separator = max(_SEPARATORS, key=lambda separator: _score_separator(lines, separator))
        self.head = list(islice(self.iter_rows(), HEAD_ROW_COUNT))

    def _iter_lines(self) -> Iterator[str]:
        lines = io.TextIOWrapper(io.BytesIO(self.file.content), self.encoding, "replace", newline="")
        yield lines.readline().removeprefix("\ufeff")
        yield from lines

    def iter_rows(self) -> Iterator[list[str]]:
        row_count = 0
        try:
            for row in _split_lines(self._iter_lines(), self.separator, strict=True):
                row_count += 1
                yield row
        except csv.Error as error:
            problem = "a quotation mark is not closed, or the file is not a table; correct it, or save it as CSV"
            raise MeterwatchError(f"{self.file.name}, row {row_count + 1}: {problem}.") from error

    def read_columns(self, first_row: int) -> list[Column]:
        columns = self.separator != " " and self._try_read_rectangular(first_row)
        return columns or build_columns(self.file.name, islice(self.iter_rows(), first_row, None))

    def _try_read_rectangular(self, first_row: int) -> list[Column] | None:
        """Read with Arrow's fast parser. Return None unless all rows have equal width and span one line each."""
        rows = self.head[first_row:]
        width = Counter(map(len, rows)).most_common(1)[0][0]
        if width > MAX_COLUMNS or any("\n" in cell or "\r" in cell for row in self.head for cell in row):
            return None
        rows = [row for row in rows if len(row) == width]
        text_types = [_DICTIONARY_TYPE if self._is_repetitive(cell) else pa.string() for cell in rows[len(rows) // 2]]
        types = [pa.float64() if any(has_decimal_point(r[i]) for r in rows) else text_types[i] for i in range(width)]
        table = self._try_read_arrow(first_row, types)
        if table is None and types != text_types:
            table = self._try_read_arrow(first_row, text_types)
        if table is None:
            return None
        content = self.file.content
        # An unclosed quotation mark merges the following lines into one row.
        has_quotes = content.count(b"\n", 0, content.rfind(b'"') + 1) >= first_row
        if has_quotes and table.num_rows + first_row < content.count(b"\n") + (not content.endswith(b"\n")):
            return None
        chunked_columns = table.columns
        del table  # so that each column's chunks are freed as soon as they are combined
        return [Column.from_arrow(chunked_columns.pop(0)) for _ in range(width)]

    def _try_read_arrow(self, first_row: int, types: list[pa.DataType]) -> pa.Table | None:
        column_types = {str(index): column_type for index, column_type in enumerate(types)}
        try:
            return pyarrow.csv.read_csv(
                pa.BufferReader(self.file.content),
                pyarrow.csv.ReadOptions(
                    column_names=list(column_types),
                    skip_rows=first_row,
                    encoding=codecs.lookup(self.encoding).name,
                    block_size=2**23 if _DICTIONARY_TYPE in types else 2**20,
                ),
                pyarrow.csv.ParseOptions(delimiter=self.separator, ignore_empty_lines=False),
                pyarrow.csv.ConvertOptions(column_types=column_types),
            )
        except (pa.ArrowException, UnicodeError):
            return None

    def _is_repetitive(self, cell: str) -> bool:
        """Return whether to dictionary-encode the column of `cell`. Numbers and one meter's times rarely repeat."""
        if classify_cell(cell) == "date":
            return self.file.content.count(cell.encode(), 0, 2**24) > 2
        return classify_cell(cell) not in ("number", "blank")


def _score_separator(lines: list[str], separator: str) -> tuple[bool, int, int]:
    """Return whether `separator` splits over a quarter of `lines`, the length of typed cells, and the rows split."""
    rows = [row[:12] for line in lines for row in _split_lines([line], separator) if len(row) > 1]
    others = "".join(set(";\t|") - {separator})
    unsplit = re.compile(rf"[{others}]|:\d\d\S*,.*," + "|:.*," * (separator == " "))
    typed = [c for row in rows for c in row if classify_cell(c) not in ("text", "blank") and not unsplit.search(c)]
    return separator != " " and len(rows) > len(lines) / 4, sum(map(len, typed)) + len(typed), len(rows)


def _split_lines(lines: Iterable[str], separator: str, strict: bool = False) -> Iterator[list[str]]:
    if separator == " ":
        lines, separator = (_SPACE_SEPARATOR.sub("\t", line.strip()) for line in lines), "\t"
    return csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=strict)
