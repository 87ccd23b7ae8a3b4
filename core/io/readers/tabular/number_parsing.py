"""Parse a column of numbers, inferring its decimal mark."""

import re
from collections import Counter
from contextlib import suppress

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from ....formatting import format_count
from ... import keywords
from ...read_options import DEFAULT_READ_OPTIONS, AmbiguousInputError, ReadOptions
from ...read_result import Finding, quote_cell
from ...units import UNIT_SUFFIX_PATTERN, match_unit
from .cell_types import MISSING_MARKERS, SPREADSHEET_ERROR_PATTERN, has_decimal_point
from .table import Categories, Column, Table

_MAX_MAGNITUDE = 1e100
"""A larger number is treated as infinite, since arithmetic on it could overflow."""
_AMBIGUOUS_PATTERN = r"^[-+]?[1-9]\d{0,2}[.,]\d{3}$"
_PATTERN_BY_MARK = {
    ".": r"^[-+]?(?:(?:\d+|[1-9]\d{0,2}(?:,\d{2,3})*,\d{3})(?:\.\d*)?|\.\d+)(?:[eE][-+]?\d+)?$",
    ",": r"^[-+]?(?:(?:\d+|[1-9]\d{0,2}(?:\.\d{3})+)(?:,\d*)?|,\d+)(?:[eE][-+]?\d+)?$",
}
_OTHER_MARK = {".": ",", ",": "."}
_MARK_NAMES = {".": "point", ",": "comma"}


def to_frame(table: Table) -> pd.DataFrame:
    """Return `table` with its numeric columns as floats and all others as strings."""
    columns = table.get_named_columns().items()
    return pd.DataFrame({name: parse_numbers(table, c) if c.is_numeric else c.to_strings() for name, c in columns})


def parse_numbers(table: Table, column: Column, options: ReadOptions = DEFAULT_READ_OPTIONS) -> np.ndarray:
    """Return one float per row of `column`: NaN for a blank, a missing-value marker or an infinity."""
    numbers, units = parse_quantities(table, column, options)
    if units and len(named := {match_unit(name): name for name in units.names if name}) > 1:
        row = int(np.argmax(units.codes == units.names.index(list(named.values())[1])))
        raise table.make_error(row, f"{quote_cell(column.header)} mixes {' and '.join(named.values())}; use one unit.")
    return numbers


def parse_quantities(table: Table, column: Column, options: ReadOptions) -> tuple[np.ndarray, Categories | None]:
    """Return the numbers of `column` as written and, if any cell has one, the unit after each."""
    # A comma-separated file has no unquoted decimal commas, so its points are decimal points.
    uses_point = table.separator in (",", "") or any(map(has_decimal_point, column.sample))
    numbers, units = None, None
    if pa.types.is_floating(column.values.type):
        numbers = column.values.to_numpy(zero_copy_only=False)
    elif uses_point and options.decimal != "comma":
        is_blank = pc.equal(column.labels, "")
        labels = pc.if_else(is_blank, None, column.labels) if is_blank.true_count else column.labels
        with suppress(pa.ArrowInvalid):
            numbers = labels.cast(pa.float64()).to_numpy(zero_copy_only=False)
    if numbers is None:
        numbers, units = _parse_localized(table, column, options)
    if np.fmax.reduce(numbers, initial=0) >= _MAX_MAGNITUDE or np.fmin.reduce(numbers, initial=0) <= -_MAX_MAGNITUDE:
        numbers = np.where(np.abs(numbers) >= _MAX_MAGNITUDE, np.nan, numbers)
    return column.expand_to_rows(numbers), units


def _parse_localized(table: Table, column: Column, options: ReadOptions) -> tuple[np.ndarray, Categories | None]:
    """Return one float per label of `column`, accepting either decimal mark and digit grouping, and each row's unit."""
    encoded = column.labels.dictionary_encode()
    texts, codes = Column(encoded.dictionary).normalize_labels(), encoded.indices.to_numpy()
    units = None
    if _match_pattern(texts, r"\d.*[^\d.,)-]").any():
        suffixed = pc.extract_regex(texts, rf"(?i)^(?P<number>.*?\d\)?)(?P<unit>{UNIT_SUFFIX_PATTERN})$")
        if suffixed.null_count < len(suffixed):
            suffixes = pc.utf8_trim_whitespace(pc.struct_field(suffixed, "unit")).fill_null("").dictionary_encode()
            units = Categories(
                column.expand_to_rows(suffixes.indices.to_numpy()[codes]), suffixes.dictionary.to_pylist()
            )
            texts = pc.coalesce(pc.struct_field(suffixed, "number"), texts)
    texts = _normalize_numbers(texts)
    is_valid = _match_marks(texts)
    given_mark = {"point": ".", "comma": ",", None: ""}[options.decimal]
    decimal_mark = given_mark or _infer_decimal_mark(table, column, texts, is_valid)
    numbers = np.full(len(texts), np.nan)
    for mark in (_OTHER_MARK[decimal_mark], decimal_mark):  # the second pass overwrites the ambiguous numbers
        digits = pc.replace_substring(texts.filter(is_valid[mark]), _OTHER_MARK[mark], "")
        numbers[is_valid[mark]] = pc.replace_substring(digits, ",", ".").cast(pa.float64()).to_numpy()
    is_missing = np.asarray(pc.is_in(pc.utf8_lower(texts), pa.array(MISSING_MARKERS)))
    is_error = _match_pattern(texts, SPREADSHEET_ERROR_PATTERN) & ~is_missing
    if is_error.any() and len(rows := np.flatnonzero(column.expand_to_rows(is_error[codes]))):
        example = f"{quote_cell(column.get_cell(rows[0]))} in row {table.row_numbers[rows[0]]}"
        text = f"{format_count(len(rows), 'spreadsheet error')} under {quote_cell(column.header)}, left missing"
        table.findings.append(Finding("invalid", f"{text} (first {example})."))
    if (is_unparsed := ~(is_valid["."] | is_valid[","] | is_missing | is_error)).any():
        _validate_missing_markers(table, column, np.flatnonzero(column.expand_to_rows(is_unparsed[codes])))
    return np.asarray(numbers[codes]), units


def _normalize_numbers(texts: pa.Array) -> pa.Array:
    """Remove space or apostrophe grouping from `texts`, and move a minus sign to the front."""
    if not _match_pattern(texts, r"[^\d.,-]|\d-$").any():
        return texts
    for pattern, replacement in (
        *[(r"(\d)[ '’](\d{3})", r"\1\2")] * 2,  # twice, because consecutive matches overlap
        (r"^\(([\d.,]+)\)$|^([\d.,]+)-$|^[−-] ?([\d.,]+)$", r"-\1\2\3"),
    ):
        texts = pc.replace_substring_regex(texts, pattern, replacement)
    return texts


def _match_pattern(texts: pa.Array, pattern: str) -> np.ndarray:
    return np.asarray(pc.match_substring_regex(texts, pattern))


def _match_marks(texts: pa.Array) -> dict[str, np.ndarray]:
    return {mark: _match_pattern(texts, pattern) for mark, pattern in _PATTERN_BY_MARK.items()}


def _list_proven_marks(is_valid: dict[str, np.ndarray]) -> list[str]:
    """Return each decimal mark that is the only valid one for some number."""
    return [mark for mark in is_valid if (is_valid[mark] & ~is_valid[_OTHER_MARK[mark]]).any()]


def _infer_decimal_mark(table: Table, column: Column, texts: pa.Array, is_valid: dict[str, np.ndarray]) -> str:
    """Infer the mark for numbers such as 1,234 from `column`, else from the other columns, else from the separator."""
    proven = _list_proven_marks(is_valid)
    if table.separator and len(proven) == 1:
        table.inferred_options["decimal"] = _MARK_NAMES[proven[0]]
    ambiguous = texts.filter(_match_pattern(texts, _AMBIGUOUS_PATTERN))
    if not len(ambiguous):
        return "."
    example: str = ambiguous[0].as_py()
    mark = example[-4]
    if proven:
        return mark if mark in proven else _OTHER_MARK[mark]
    samples = [cell for other in table.columns[:50] if other.is_numeric for cell in other.sample]
    proven = _list_proven_marks(_match_marks(pa.array(samples, pa.string())))
    has_hundreds = _match_pattern(texts, r"^-?\d{3}$").any()  # next to 987, 1,234 is more likely a thousand
    is_conflict = table.separator == ";" and mark == "," and proven == ["."] and not has_hundreds
    if len(proven) == 1 and not (has_hundreds and proven[0] == mark) and not is_conflict:
        inferred = proven[0]
    elif has_hundreds and (table.separator, mark) in ((",", ","), (";", ".")):
        inferred = _OTHER_MARK[mark]
    elif not has_hundreds and (mark == "." or table.separator == ";") and not is_conflict:
        inferred = mark
    else:
        location = table.format_location(int(np.argmax(column.match_rows(re.escape(example)))))
        problem = f"{location}: the mark in {quote_cell(example)} may be a decimal mark or a thousands separator"
        raise AmbiguousInputError(problem, "decimal", '"point" or "comma"')
    text = f"Numbers such as {quote_cell(example)} were read with a decimal {_MARK_NAMES[inferred]}"
    remedy = f'if that is wrong, set the decimal option to "{_MARK_NAMES[_OTHER_MARK[inferred]]}"'
    if all(finding.kind != "decimal" for finding in table.findings):
        table.findings.append(Finding("decimal", f"{text}; {remedy}."))
    return inferred


def _validate_missing_markers(table: Table, column: Column, rows: np.ndarray) -> None:
    """Raise unless each cell in `rows` marks a missing value: a word such as "error", or any that occurs 3 times."""
    cells = column.take(rows).drop_unused_labels().to_strings()
    counts = Counter(cells)
    for row, cell in zip(rows, cells, strict=True):
        if (counts[cell] < 3 and not keywords.INVALID.covers(cell)) or re.search(r"\d", cell):
            subject = quote_cell(cell) + (f" under {quote_cell(column.header)}" if column.header else "")
            raise table.make_error(row, f"{subject} is not a number; correct it, or leave the cell empty.")
