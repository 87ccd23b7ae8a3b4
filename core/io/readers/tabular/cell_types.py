"""Classify a cell as blank, a date, a time of day, a number or text.

The patterns are valid in both Python's `re` and Arrow's RE2, and are matched case-insensitively.
"""

import re
import unicodedata
from collections.abc import Iterable, Sequence
from functools import lru_cache
from typing import Literal

from ...units import UNIT_SUFFIX_PATTERN

CellType = Literal["blank", "date", "clock", "number", "text"]

# Month name prefixes in English, German, Dutch, French, Spanish, Portuguese, Italian and Norwegian.
MONTH_PATTERNS = (
    "j[aä]n|ene|gen", "f[eé][bv]", "m[aä]r|mrz|mrt|maa|mae", "a[pbv]r", "ma[yig]|mei", "jun|juin|giu",
    "jul|juil|lug", "aug|ao[uû]|ago", "se[pt]", "o[cktu]t", "nov", "d[eé][czs]|dic",
)  # fmt: skip
_MONTH = rf"(?:{'|'.join(MONTH_PATTERNS)})[a-zà-ÿ]{{0,7}}\.?"
_YYYYMMDD = r"(?:19|20)\d\d(?:0[1-9]|1[0-2])(?:0[1-9]|[12]\d|3[01])"
TIME_PATTERN = r"\d{1,2}(?:[:h]\d\d(?::\d\d(?:[.,]\d+)?)?(?:\s*[ap]\.?m\b\.?)?|\s*[ap]\.?m\b\.?)"
DATE_PATTERN = (
    rf"^(?:{TIME_PATTERN},?\s+)?(?:[a-zà-ÿ-]{{2,14}}\.?,?\s+)?(?:"
    r"\d{1,4}(?:-\d{1,2}-|/\d{1,2}/|\. ?\d{1,2}\. ?)\d{1,4}(?:$|[^\d.,]|[.,]\D|\.$)"
    rf"|(?:\d{{4}}|\d{{1,2}})(?:st|nd|rd|th)?[-/. ]*(?:de )?{_MONTH}[-/, ]*(?:de )?\d{{2,4}}(?:$|\D)"
    rf"|{_MONTH}[-/ ]\d{{1,2}}(?:st|nd|rd|th)?[-/, ]+\d{{2,4}}(?:$|[^\d:])"
    rf"|{_YYYYMMDD}(?:$|[T _]\d|[0-2]\d[0-5]\d(?:[0-5]\d)?(?:$|[^\d.,])))"
)
_DATE = re.compile(DATE_PATTERN, re.IGNORECASE)
_TIME = re.compile(
    rf"{TIME_PATTERN}(?:\s*(?:-|–|to|bis|\+)\s*(?:{TIME_PATTERN}|\d{{4}}))?(?:\s*[a-z]{{1,4}})?", re.IGNORECASE
)
_NUMBER = re.compile(rf"[-+−(]?\s?[.,]?\d[\d.,'’ ]*(?:e[-+]?\d+)?[-)]?(?:{UNIT_SUFFIX_PATTERN})?", re.IGNORECASE)
# Such as #DIV/0!, #WERT! and #¡VALOR!, a column that was too narrow, or LibreOffice's Err:502.
SPREADSHEET_ERROR_PATTERN = r"^(?:#\S{2,20}[!?]|#N/[ABD]|#{3,}|Err:\d{3})$"

# Spreadsheets escape a numeric id as text: ="007" or '007.
TEXT_ESCAPE_PATTERN = r'^="(.*)"$|^\'(.*)$'
_TEXT_ESCAPE = re.compile(TEXT_ESCAPE_PATTERN)
FULL_WIDTH_PATTERN = "[\uff01-\uff5e]"  # full-width forms of ASCII, used in East Asian text
MISSING_MARKERS = frozenset(
    {"", "-", "--", "---", "–", "—", "?", "*", ".", "na", "n/a", "n.a.", "#n/a", "#nv", "nan", "null", "\\n", "none"}
    | {"nil", "missing", "no data", "nodata", "unavailable", "unknown", "<na>", "inf", "-inf"}
)


def normalize_cell(cell: str) -> str:
    if not cell.isascii() and re.search(FULL_WIDTH_PATTERN, cell):
        cell = unicodedata.normalize("NFKC", cell)
    return " ".join(_TEXT_ESCAPE.sub(r"\1\2", cell.strip()).split())


def has_decimal_point(cell: str) -> bool:
    """Return whether `cell` has an unambiguous decimal point. In 1.234 it may be a thousands separator."""
    return bool(re.fullmatch(r"-?(0\.\d+|\d{1,9}\.(\d\d?|\d{4,}))", cell))


@lru_cache(maxsize=2**16)
def classify_cell(cell: str) -> CellType:
    if len(cell) < 8 and cell.isascii() and cell.replace(".", "", 1).isdigit():  # fast path for most cells
        return "number"
    cell = normalize_cell(cell[:200])
    if cell.lower() in MISSING_MARKERS or re.match(SPREADSHEET_ERROR_PATTERN, cell):
        return "blank"
    if _DATE.match(cell):
        return "date"
    if _TIME.fullmatch(cell):
        return "clock"
    return "number" if _NUMBER.fullmatch(cell) else "text"


def is_text_row(cell_types: Iterable[CellType]) -> bool:
    return set(cell_types) <= {"text", "blank"}


def get_cell(row: Sequence[str], index: int) -> str:
    """Return `row[index]`, or "" if `row` is shorter."""
    return row[index] if index < len(row) else ""
