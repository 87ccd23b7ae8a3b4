"""Read a year's budgets from a spreadsheet or CSV file."""

import re
import unicodedata
from collections.abc import Collection, Iterator
from itertools import islice
from pathlib import Path

from ..domain.year import MONTH_COUNT, Year
from ..errors import MeterwatchError
from .buildings.cells import parse_amount
from .buildings.files import MAX_FILE_BYTES, MAX_ROW_COUNT, NAME_PATTERNS
from .files import Upload, load_file
from .readers.tabular.cell_types import MISSING_MARKERS, get_cell, normalize_cell
from .readers.tabular.month_cells import parse_month
from .readers.tabular.sheet_formats import read_sheets
from .readers.tabular.sheets import Sheet

_COMMODITY_PATTERNS = {
    "electricity": r"electricity|electric|elec|power",
    "gas": r"(natural )?gas",
    "heat": r"(district )?heat(ing)?",
    "water": r"water",
}
_HEADER_PATTERNS = {
    "commodity": r"commodity|utility|fuel( type)?|energy( type)?",
    "year": r"((fiscal|financial|school|budget) )?year|fy",
    "budget": r"((annual|yearly|total) )?(budget|amount)( .*)?|total",
}
_UNSUPPORTED_UNITS = r"\b([kmg]wh|therms?|m3|ccf|000s?|thousands?|millions?)\b"
Line = tuple[str, str]
"""A building and a commodity."""


def read_budget_file(source: Path | Upload, year: Year, lines: Collection[Line]) -> dict[Line, float | list[float]]:
    """Return the budgets of `year` for some of `lines`: one amount each, or twelve if the file has month columns.

    Each row names a building. Its amounts are under a budget column, a column for each commodity, or the months.
    """
    file = load_file(source)
    if len(file.content) > MAX_FILE_BYTES:
        raise MeterwatchError(f"{file.name} exceeds the limit of 5 MB for a table of budgets.")
    commodities: dict[str, list[Line]] = {}
    for line in lines:
        commodities.setdefault(_normalize_name(line[0]), []).append(line)
    amounts: dict[Line, float | list[float]] = {}
    for number, cells in _iter_rows(file, year):
        try:
            for line, amount in _parse_row(cells, year, commodities.get(_normalize_name(cells["building"]), [])):
                if line in amounts:
                    raise MeterwatchError(f"{line[0]} already has a budget for {line[1]} in an earlier row")
                amounts[line] = amount
        except MeterwatchError as error:
            raise MeterwatchError(f"Row {number} of {file.name}: {error}. Nothing was changed.") from error
    if not amounts:
        raise MeterwatchError(f"{file.name} has no budget for the year {year}.")
    return amounts


def _normalize_name(name: str) -> str:
    return unicodedata.normalize("NFC", normalize_cell(name)).casefold()


def _iter_rows(file: Upload, year: Year) -> Iterator[tuple[int, dict[str, str]]]:
    """Yield the number and the cells by column of each row that is not empty, a total or a repeated header."""
    sheet, header_index, columns = _find_header(file, year)
    header, building = list(map(normalize_cell, sheet.head[header_index])), ""
    for number, raw_cells in islice(enumerate(sheet.iter_rows(), 1), header_index + 1, None):
        if number > MAX_ROW_COUNT:
            raise MeterwatchError(f"{file.name} exceeds the limit of {MAX_ROW_COUNT:,} rows; split it.")
        texts = list(map(normalize_cell, raw_cells))
        if any(texts[len(header) :]):
            raise MeterwatchError(
                f'Row {number} has more cells than the header; quote a cell with "{sheet.separator}".'
            )
        cells = {column: get_cell(texts, index) for column, index in columns.items()}
        labels = cells["building"], cells.get("commodity", "")
        is_total = any(re.fullmatch(r"(grand |sub-?)?totals?:?|sum", label, re.I) for label in labels)
        if any(labels) and not is_total and texts[: len(header)] != header:
            building = cells["building"] or building  # below a merged cell
            yield number, cells | {"building": building}


def _find_header(file: Upload, year: Year) -> tuple[Sheet, int, dict[str, int]]:
    for sheet in read_sheets(file):
        for row_index, cells in enumerate(sheet.head):
            columns: dict[str, int] = {}
            for index, cell in enumerate(cells):
                if column := _match_header(normalize_cell(cell), year):
                    columns.setdefault(column, index)
            if "building" in columns and columns.keys() - {"building", "commodity", "year"}:
                return sheet, row_index, columns
    raise MeterwatchError(
        f'{file.name} has no header row with "Building" and "Budget", a commodity or the months of {year}. '
        "Amounts must be in whole currency units. Download the table to see its layout."
    )


def _match_header(header: str, year: Year) -> str | None:
    """Return the column's name, which for a month is its key. A header of another year matches nothing."""
    if month := parse_month(re.sub(r"(?<=^\d{4}-\d\d)-01([ T]00:00.*)?$", "", header)):
        keys = (key for key in year.month_keys if int(key[5:]) == month[1] and month[0] in (None, int(key[:4])))
        return next(keys, None)
    text = " ".join(re.findall(r"[^\W_]+", header.lower()))
    if not _is_of_year(text, year) or re.search(_UNSUPPORTED_UNITS, text):
        return None
    text = re.sub(r"(fy ?)?\d{4}( \d+)?", "", text).strip() or "budget" * bool(text)
    patterns = {name: rf"(budget )?({each})( budget| cost)?( \w{{3}})?" for name, each in _COMMODITY_PATTERNS.items()}
    patterns |= _HEADER_PATTERNS | {"building": "|".join(NAME_PATTERNS)}
    return next((name for name, pattern in patterns.items() if re.fullmatch(pattern, text)), None)


def _is_of_year(text: str, year: Year) -> bool:
    """Return whether the first year in `text`, if it has any, is the one in which `year` starts."""
    return not (match := re.search(r"\d{4}", text)) or int(match[0]) == year.start_year


def _parse_row(cells: dict[str, str], year: Year, lines: list[Line]) -> Iterator[tuple[Line, float | list[float]]]:
    """`lines` are those of the row's building."""
    if not _is_of_year(cells.get("year", ""), year):
        return
    texts = {column: text for column, text in cells.items() if text and text.lower() not in MISSING_MARKERS}
    amounts: dict[str, float | list[float]] = {
        name: parse_amount(texts[name]) for name in _COMMODITY_PATTERNS if name in texts
    }
    if months := [parse_amount(texts[key]) for key in year.month_keys if key in texts]:
        if len(months) < MONTH_COUNT:
            raise MeterwatchError(f"it has {len(months)} of the 12 months of {year}; enter 0 for a month without spend")
        amounts = {texts.get("commodity", ""): months}
    elif "budget" in texts and not amounts:
        amounts = {texts.get("commodity", ""): parse_amount(texts["budget"])}
    for commodity, amount in amounts.items():
        matches = [
            each for each in lines if not commodity or re.fullmatch(_COMMODITY_PATTERNS[each[1]], commodity, re.I)
        ]
        if len(matches) == 1:
            yield matches[0], amount
        elif not lines:
            raise MeterwatchError(f'no building with a meter is named "{cells["building"]}"')
        elif amount:
            choices = " or ".join(each[1] for each in lines)
            raise MeterwatchError(f'the commodity of {cells["building"]} must be {choices}, not "{commodity}"')
