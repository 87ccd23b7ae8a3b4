"""An unparsed table: columns of text, with their headers and the surrounding notes."""

from collections import Counter
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ....errors import MeterwatchError
from ...channel import RowIndexer
from ...read_result import Finding
from .cell_types import FULL_WIDTH_PATTERN, TEXT_ESCAPE_PATTERN, CellType, classify_cell, normalize_cell

_SAMPLE_SIZE = 60
_UNNORMALIZED_PATTERN = rf"^['=]|[\p{{Z}}\s]{{2}}|[^\P{{Z}} ]|{FULL_WIDTH_PATTERN}"


class Categories(NamedTuple):
    codes: np.ndarray
    """Each row's index into `names`."""
    names: list[str]


@dataclass(frozen=True, eq=False)
class Column:
    """A dictionary-encoded column: row `i` is `labels[codes[i]]`, so that a repeated label is parsed only once."""

    values: pa.Array
    """The labels, as floats if the decoder parsed them all."""
    codes: np.ndarray | None = None
    """None if there is one label per row."""
    header: str = ""
    metadata: tuple[str, ...] = ()
    """The non-header cells above the data, nearest first."""

    @staticmethod
    def from_arrow(cells: pa.ChunkedArray) -> "Column":
        array = cells.combine_chunks()
        is_encoded = pa.types.is_dictionary(array.type)
        return Column(array.dictionary, array.indices.to_numpy()) if is_encoded else Column(array)

    @cached_property
    def labels(self) -> pa.Array:
        return self.values.cast(pa.string()).fill_null("") if pa.types.is_floating(self.values.type) else self.values

    def __len__(self) -> int:
        return len(self.values if self.codes is None else self.codes)

    def expand_to_rows(self, per_label: np.ndarray) -> np.ndarray:
        return per_label if self.codes is None else per_label[self.codes]

    def take(self, rows: RowIndexer) -> "Column":
        if self.codes is None:
            return replace(self, values=self.values[rows] if isinstance(rows, slice) else self.values.take(rows))
        return replace(self, codes=self.codes[rows])

    def drop_unused_labels(self) -> "Column":
        if self.codes is None:
            return self
        is_used = np.zeros(len(self.labels), bool)
        is_used[self.codes] = True
        if is_used.all():
            return self
        new_codes = np.cumsum(is_used, dtype=np.int32) - 1
        return replace(self, values=self.values.filter(is_used), codes=new_codes[self.codes])

    def get_cell(self, row: int) -> str:
        return normalize_cell(self.labels[int(row if self.codes is None else self.codes[row])].as_py())

    def normalize_labels(self) -> pa.Array:
        """Return the labels after a vectorized `normalize_cell`."""
        labels = pc.utf8_trim_whitespace(self.labels)
        if pc.any(pc.match_substring_regex(labels, _UNNORMALIZED_PATTERN)).as_py():
            is_full_width = pc.match_substring_regex(labels, FULL_WIDTH_PATTERN)
            labels = pc.if_else(is_full_width, pc.utf8_normalize(labels, "NFKC"), labels)
            labels = pc.replace_substring_regex(labels, TEXT_ESCAPE_PATTERN, r"\1\2")
            labels = pc.replace_substring_regex(labels, r"[\p{Z}\s]+", " ")
        return labels

    def match_rows(self, pattern: str) -> np.ndarray:
        matches = pc.match_substring_regex(self.normalize_labels(), pattern, ignore_case=True)
        return self.expand_to_rows(matches.to_numpy(zero_copy_only=False))

    def to_strings(self) -> np.ndarray:
        return self.expand_to_rows(self.normalize_labels().to_numpy(zero_copy_only=False))

    @cached_property
    def categories(self) -> Categories:
        encoded = self.normalize_labels().dictionary_encode()
        return Categories(self.expand_to_rows(encoded.indices.to_numpy()), encoded.dictionary.to_pylist())

    @cached_property
    def sample(self) -> list[str]:
        """The non-blank cells among the first rows or, if there are none, the first cells with a digit."""
        for rows in (slice(_SAMPLE_SIZE), None):
            subset = self.take(rows or np.flatnonzero(self.match_rows(r"\d"))[:_SAMPLE_SIZE])
            labels = subset.labels if subset.codes is None else subset.labels.take(subset.codes)
            cells = [normalize_cell(cell) for cell in labels.to_pylist() if classify_cell(cell) != "blank"]
            if cells:
                return cells
        return []

    @cached_property
    def cell_type(self) -> CellType:
        """The most frequent type in `sample`. One repeated word among numbers, such as "offline", is ignored."""
        counts = Counter(map(classify_cell, self.sample))
        if counts["number"] and len({cell for cell in self.sample if classify_cell(cell) == "text"}) <= 1:
            counts["text"] = 0
        return counts.most_common(1)[0][0] if counts else "blank"

    @property
    def is_numeric(self) -> bool:
        return self.cell_type == "number"


@dataclass(frozen=True, eq=False)
class Table:
    file_name: str
    columns: list[Column]
    row_numbers: np.ndarray
    """One-based, as in a spreadsheet."""
    notes: list[list[str]] = field(default_factory=list)
    """The rows of the title block and the footer."""
    separator: str = ""
    """Empty unless the file is delimited text."""
    sheet_name: str = ""
    inferred_options: dict[str, object] = field(default_factory=dict)
    """The ReadOptions fields inferred while parsing."""
    findings: list[Finding] = field(default_factory=list)
    """From parsing its numbers."""

    def __len__(self) -> int:
        return len(self.row_numbers)

    def take(self, rows: RowIndexer) -> "Table":
        columns = [column.take(rows).drop_unused_labels() for column in self.columns]
        return replace(self, columns=columns, row_numbers=self.row_numbers[rows])

    def get_row(self, row: int) -> list[str]:
        return [column.get_cell(row) for column in self.columns]

    def format_location(self, row: int) -> str:
        return f"{self.file_name}{f', sheet {self.sheet_name}' * bool(self.sheet_name)}, row {self.row_numbers[row]}"

    def make_error(self, row: int, problem: str) -> MeterwatchError:
        return MeterwatchError(f"{self.format_location(row)}: {problem}")

    def get_named_columns(self) -> dict[str, Column]:
        """Return the columns by unique name. A missing or duplicate header is completed with the column number."""
        named: dict[str, Column] = {}
        for number, column in enumerate(self.columns, 1):
            name = column.header or f"column {number}"
            if column.header or column.cell_type != "blank":
                named[f"{name} ({number})" if name in named else name] = column
        return named
