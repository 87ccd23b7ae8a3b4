"""Read the buildings table from a spreadsheet or CSV file, under the headers that users give it."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from ...domain.meter import MeterLike
from ...errors import MeterwatchError
from ..files import Upload, load_file
from ..readers.tabular.cell_types import MISSING_MARKERS, normalize_cell
from ..readers.tabular.sheet_formats import read_sheets
from ..readers.tabular.sheets import Sheet
from .cells import SQUARE_FEET_PATTERN
from .rows import BuildingRow
from .table import AREA, CALENDAR, HOURS, METERS, NAME, PEOPLE, PRICE_COLUMNS, TYPE

MAX_FILE_BYTES = 5_000_000
MAX_ROW_COUNT = 10_000
_DAYS, _OPENS, _CLOSES = "Days", "Opens", "Closes"
NAME_PATTERNS = (
    r"buildings?( name)?|name of building",
    r"(property|facility|school|premises)( name)?|name",
    "site( name)?",
)
"""In order of precedence."""
_HEADER_PATTERNS = {
    TYPE: r"(primary )?((building|property|site) )?(type|category|use)( .*)?",
    AREA: r"((gross|total|heated|building|internal|floor) )*(area|floor ?space|size|gia|gfa)\b.*|m[2²]|"
    + SQUARE_FEET_PATTERN,
    METERS: r"(\w+ )?(meters?|mpans?|mprns?)( (names?|ids?|numbers?|\d+))?",
    HOURS: r"((opening|open|operating) )?hours|opening times",
    _DAYS: r"((opening|open) )?days( open)?",
    _OPENS: r"opens?( at| from)?|opening time",
    _CLOSES: r"closes?( at)?|closing time|open (to|until)",
    CALENDAR: r"calendar( name)?",
    PEOPLE: r"(people|person|(caretaker|contact|custodian|manager)s?)( e ?mails?)?|e ?mails?( address(es)?)?",
}
_LIST_COLUMNS = (METERS, PEOPLE)
"""Several of a file's columns may each hold a part of these."""
_EMPTY_MARKERS = MISSING_MARKERS | {"tbc", "tbd"}


@dataclass(frozen=True)
class BuildingFile:
    rows: list[BuildingRow]
    ignored_headers: list[str]


def read_building_file(source: Path | Upload, meters: Mapping[str, MeterLike]) -> BuildingFile:
    """Read the first sheet that has a header row. `meters` give the unit of a price whose header has none."""
    file = load_file(source)
    if len(file.content) > MAX_FILE_BYTES:
        raise MeterwatchError(f"{file.name} exceeds the limit of 5 MB for a table of buildings.")
    tariff_keys = {f"{meter.commodity} {meter.unit}" for meter in meters.values()}
    for sheet in read_sheets(file):
        for index, cells in enumerate(sheet.head):
            headers = list(map(normalize_cell, cells))
            columns = _match_headers(headers, tariff_keys)
            if NAME in columns.values() and len(columns) > 1:
                ignored = [header for number, header in enumerate(headers) if header and number not in columns]
                return BuildingFile(_read_rows(file.name, sheet, index + 1, headers, columns), ignored)
    raise MeterwatchError(
        f'{file.name} has no header row with "{NAME}" and another column, such as "{AREA}" or "{METERS}". '
        "Download the table to see its layout."
    )


def _match_headers(headers: list[str], tariff_keys: set[str]) -> dict[int, str]:
    """Return the table's column for the index of each recognized header."""
    texts = [" ".join(re.findall(r"[^\W_]+", header.lower())) for header in headers]
    names = [index for pattern in NAME_PATTERNS for index, text in enumerate(texts) if re.fullmatch(pattern, text)]
    columns = dict.fromkeys(names[:1], NAME)
    for index, text in enumerate(texts):
        matches = (column for column, pattern in _HEADER_PATTERNS.items() if re.fullmatch(pattern, text))
        column = _match_price_header(text, tariff_keys) or next(matches, None)
        if column and index not in columns and (column in _LIST_COLUMNS or column not in columns.values()):
            columns[index] = column
    return columns


def _match_price_header(text: str, tariff_keys: set[str]) -> str | None:
    """A header in cents or per MWh has other words, so that it is ignored instead of misread."""
    words = set(text.replace("³", "3").split())
    if not words & {"price", "rate", "tariff"}:
        return None
    words -= {"price", "rate", "tariff", "per", "unit", "kr", "usd", "eur", "gbp", "nok"}
    matches = [
        column
        for column, key in PRICE_COLUMNS.items()
        if words == set(key.lower().split()) or (words == {key.split()[0]} and key in tariff_keys)
    ]
    return matches[0] if len(matches) == 1 else None


def _read_rows(
    file_name: str, sheet: Sheet, first_row: int, headers: list[str], columns: Mapping[int, str]
) -> list[BuildingRow]:
    rows: list[BuildingRow] = []
    for number, raw_cells in islice(enumerate(sheet.iter_rows(), 1), first_row, None):
        texts = [
            normalize_cell(re.sub(r"\s*[\r\n]\s*", "; " if columns.get(index) in _LIST_COLUMNS else " ", cell.strip()))
            for index, cell in enumerate(raw_cells)
        ]
        texts += [""] * (len(headers) - len(texts))
        if any(texts[len(headers) :]):
            raise MeterwatchError(
                f'Row {number} has more cells than the header; quote a cell with "{sheet.separator}".'
            )
        cells = _collect_cells((columns[index], headers[index], texts[index]) for index in columns)
        filled = {column for column, text in cells.items() if text}
        is_total = re.fullmatch(r"(grand )?totals?:?|sum", cells[NAME], re.I) and METERS not in filled
        if not re.search(r"\w", "".join(cells.values())) or is_total or texts[: len(headers)] == headers:
            continue
        if rows and filled.issubset(_LIST_COLUMNS):  # below a merged cell
            cells[NAME] = rows[-1].cells[NAME]
        rows.append(BuildingRow(f"Row {number}", cells))
        if len(rows) > MAX_ROW_COUNT:
            raise MeterwatchError(f"{file_name} exceeds the limit of {MAX_ROW_COUNT:,} rows; split it.")
    if not rows:
        raise MeterwatchError(f"{file_name} has no rows below its header.")
    return rows


def _collect_cells(entries: Iterable[tuple[str, str, str]]) -> dict[str, str]:
    """Return the table's cells from the column, header and text of each of a file's cells."""
    cells: dict[str, str] = {}
    for column, header, text in entries:
        if text.lower() in _EMPTY_MARKERS and column != NAME:
            text = ""
        if column == AREA and re.search(SQUARE_FEET_PATTERN, header.replace("_", " "), re.I):
            text += " sq ft" * bool(re.fullmatch("[^A-Za-z]+", text))
        cells[column] = "; ".join(filter(None, (cells.get(column), text)))
    if cells.keys() & {_DAYS, _OPENS, _CLOSES}:
        times = "-".join(filter(None, (cells.pop(_OPENS, ""), cells.pop(_CLOSES, ""))))
        cells[HOURS] = " ".join(filter(None, (cells.pop(_DAYS, ""), cells.get(HOURS) or times)))
    return cells
