"""Rewrite a sheet that names months instead of dates, with the first day of each month in their place."""

import re
from functools import lru_cache

import numpy as np
import pyarrow as pa

from ... import keywords
from ...files import Upload
from ...read_options import NoMetersError
from .cell_types import classify_cell, get_cell, normalize_cell
from .sheets import Sheet
from .table import Column

# A name or its abbreviation must begin one of these. `MONTH_PATTERNS` would also match "Energy" and "Market".
_MONTH_NAMES = (
    "january januari janner janvier enero janeiro gennaio",
    "february februari fevrier febrero fevereiro febbraio",
    "march marz mrz maart mrt mars marzo marco",
    "april avril abril aprile",
    "may mai mei mayo maio maggio maj",
    "june juni juin junio junho giugno",
    "july juli juillet julio julho luglio",
    "augustus augusti aout agosto",
    "september septembre septiembre setembro settembre",
    "october oktober octobre octubre outubro ottobre",
    "november novembre noviembre novembro",
    "december dezember desember decembre diciembre dezembro dicembre",
)
_MONTH_NAME = r"(?P<name>[^\W\d_]{3,10})\.?"
_YEAR, _MONTH_NUMBER = r"(?P<year>(?:19|20)\d\d)", r"(?P<number>0?[1-9]|1[0-2])"
_PATTERNS = [
    re.compile(pattern)
    for pattern in (
        rf"{_MONTH_NAME}(?:[-/ ,'’]*(?:de )?(?P<year>(?:19|20)?\d\d))?",
        rf"{_YEAR}[-/ ]+{_MONTH_NAME}",
        rf"{_YEAR}(?:[-/]| ?M){_MONTH_NUMBER}",
        rf"{_MONTH_NUMBER}[-/]{_YEAR}",
    )
]
_NUMERIC_PATTERNS = [re.compile(rf"{_MONTH_NUMBER}(?:\.{_YEAR})?"), re.compile(rf"{_YEAR}\.?(?P<number>0\d|1[0-2])")]
"""These are months only under a header that says so."""
_MONTH_HEADER = keywords.Keywords("months?, monat, mois, mes, mese, maand, maned, manad, kuukausi")
_MAX_HEADER_ROWS = 30
_MAX_COLUMNS_SEARCHED = 40
_Month = tuple[int | None, int]
"""The year, if the cell states one, and the month."""


def convert_month_cells(file: Upload, sheet: Sheet) -> Sheet | None:
    """Return `sheet` with dates for its months, which run down a column or across the header, or else None."""
    head = [row[:_MAX_COLUMNS_SEARCHED] for row in sheet.head[: 2 * _MAX_HEADER_ROWS]]
    if sum(classify_cell(cell) == "clock" or bool(re.search(r"\d[ T]\d\d?:\d", cell)) for r in head for cell in r) > 9:
        return None
    for index, row in enumerate(sheet.head[:-1][:_MAX_HEADER_ROWS]):
        if len(set(map(parse_month, row)) - {None}) >= 3:
            return _unpivot_months(file, sheet, index)
        if any(classify_cell(cell) == "number" and not _parse_year(cell) for cell in row):
            continue
        rows = [each for each in head[index + 1 :] if any(each)][:6]
        for column_index, header in enumerate(row[:_MAX_COLUMNS_SEARCHED]):
            is_named = _MONTH_HEADER.occurs_in(header) or keywords.TIME.covers(header)
            months = [parse_month(get_cell(each, column_index), _MONTH_HEADER.occurs_in(header)) for each in rows]
            is_column = 2 * months.count(None) <= len(months) and len(set(months) - {None}) >= (1 if is_named else 3)
            is_next_header = rows and _MONTH_HEADER.occurs_in(get_cell(rows[0], column_index))
            if is_column and not is_next_header and sum(map(bool, row)) > 1 - (not header) and not parse_month(header):
                return _convert_column(file, sheet, index, column_index)
    return None


@lru_cache(maxsize=2**12)
def parse_month(cell: str, allow_numbers: bool = False) -> _Month | None:
    patterns = _PATTERNS + _NUMERIC_PATTERNS * allow_numbers
    if not (match := next(filter(None, (pattern.fullmatch(normalize_cell(cell)) for pattern in patterns)), None)):
        return None
    fields = match.groupdict()
    name = keywords.normalize_words(fields.get("name") or "")
    named = [month for month, names in enumerate(_MONTH_NAMES, 1) if name and f" {name}" in f" {names}"]
    month = named[-1] if named else int(fields.get("number") or 0)
    year = int(fields["year"]) if fields["year"] else None
    return (year + 2000 * (year < 100) if year is not None else None, month) if month else None


def _parse_year(cell: str) -> int | None:
    """Return the year in `cell`, or the first year of a span such as 2023/24."""
    match = re.search(r"(?<![\d.,])(?:19|20)\d\d(?![.,]?\d)", cell)
    return int(match[0]) if match else None


def _convert_column(file: Upload, sheet: Sheet, header_row: int, month_index: int) -> Sheet | None:
    header, columns = sheet.head[header_row], sheet.read_columns(header_row + 1)
    header = header + [""] * (len(columns) - len(header))
    cells = columns[month_index].to_strings()
    months = [parse_month(cell, True) for cell in cells]
    year_index = next((index for index, cell in enumerate(header) if keywords.YEAR.covers(cell)), None)
    year_indices = [index for index, cell in enumerate(header[: len(columns)]) if _parse_year(cell)]
    has_dates = any(column.cell_type == "date" for column in columns)
    if any(month and month[0] for month in months):
        steps = np.abs(np.diff([12 * month[0] + month[1] for month in months if month and month[0]]))
        if (steps == 12).sum() > max((steps == 1).sum(), 1) and re.fullmatch(r"\D+\d\d", cells[0]):
            return None  # "Jan-01", "Jan-02" are days
        dates = _format_dates(months, [None] * len(months), cells)
    elif has_dates or any(map(keywords.DAY.covers, header)):
        return None
    elif year_index is not None:
        dates = _format_dates(months, list(map(_parse_year, columns[year_index].to_strings())), cells)
        del header[year_index], columns[year_index]
        month_index -= year_index < month_index
    elif year_indices:
        return _unpivot_years(sheet, header_row, months, {header[index]: columns[index] for index in year_indices})
    else:
        dates = _format_dates(months, [_find_title_year(file, sheet, header_row)], cells)
    header[month_index], columns[month_index] = "month", Column(pa.array(dates, pa.string()))
    return Sheet.from_columns([*sheet.head[:header_row], header], columns, sheet.separator, sheet.name)


def _unpivot_years(sheet: Sheet, header_row: int, months: list[_Month | None], columns: dict[str, Column]) -> Sheet:
    """Convert a table with a row for each month and a column for each year. "2023 cost" goes under "cost"."""
    records: dict[tuple[str, int], dict[str, str]] = {}
    for header, column in columns.items():
        name = re.sub(r"(?:FY ?)?(?:19|20)\d\d(?:[-/]\d{2,4})?", "", header).strip()
        dates = _format_dates(months, [_parse_year(header)], [""] * len(months))
        for row, (date, cell) in enumerate(zip(dates, column.to_strings(), strict=True)):
            if date and cell:
                records.setdefault((date, row), {})[name] = cell
    names = list(dict.fromkeys(name for record in records.values() for name in record))
    rows = [[date, *(record.get(name, "") for name in names)] for (date, _), record in records.items()]
    return _build_sheet(sheet, header_row, ["month", *(name or "value" for name in names)], rows)


def _unpivot_months(file: Upload, sheet: Sheet, header_row: int) -> Sheet | None:
    """Convert a table with a column for each month, and a row for each meter, each year, or each of both."""
    header, columns = sheet.head[header_row], sheet.read_columns(header_row + 1)
    indices = [index for index, cell in enumerate(header[: len(columns)]) if parse_month(cell)]
    if not indices or any(column.cell_type == "date" for column in columns):
        return None
    months, labels = [parse_month(header[index]) for index in indices], list(range(indices[0]))
    year_index = next((i for i in labels if re.match(r"(FY ?)?(19|20)\d\d\b", columns[i].get_cell(0))), None)
    labels = [index for index in labels if index != year_index]
    has_year = year_index is not None or any(month and month[0] for month in months)
    title_year, rows = None if has_year else _find_title_year(file, sheet, header_row), []
    for cells in zip(*(column.to_strings() for column in columns), strict=True):
        year = title_year if year_index is None else _parse_year(cells[year_index])
        if not keywords.SUMMARY.covers(cells[0]) and (year or year_index is None):
            dates = _format_dates(months, [year], [""] * len(months))
            rows += [[*(cells[i] for i in labels), date, cells[i]] for date, i in zip(dates, indices, strict=True)]
    names = [header[index] or "name" for index in labels]
    return _build_sheet(sheet, header_row, [*names, "month", "value"], [row for row in rows if row[-1]])


def _build_sheet(sheet: Sheet, header_row: int, header: list[str], rows: list[list[str]]) -> Sheet:
    """Return a sheet of `rows`. The old top-left cell may hold the unit, so it is kept as a title."""
    columns = [Column(pa.array([row[index] for row in rows], pa.string())) for index in range(len(header))]
    leading_rows = [*sheet.head[:header_row], sheet.head[header_row][:1], [], header]
    return Sheet.from_columns(leading_rows, columns, sheet.separator, sheet.name)


def _find_title_year(file: Upload, sheet: Sheet, header_row: int) -> int:
    titles = (*(" ".join(row) for row in reversed(sheet.head[:header_row])), sheet.name, file.name.replace("_", " "))
    if year := next(filter(None, map(_parse_year, titles)), None):
        return year
    raise NoMetersError(f'{file.name} names months without a year; add a column headed "Year".')


def _format_dates(months: list[_Month | None], years: list[int | None], cells: list[str] | np.ndarray) -> list[str]:
    """Return the first day of each of `months`, or its cell where it is None.

    A month without a year takes that of its row in `years`. If that has none, it continues from the previous month.
    """
    steps = np.diff([month[1] for month in months if month])
    direction = -1 if (steps == -1).sum() > (steps == 1).sum() else 1
    dates, year, previous_month = [], None, 0
    for index, (parsed, cell) in enumerate(zip(months, cells, strict=True)):
        if parsed:
            stated = parsed[0] or (years[index] if index < len(years) else None)
            year = stated or (year + direction * (direction * (parsed[1] - previous_month) < 0) if year else years[0])
            previous_month = parsed[1]
        dates.append(f"{year}-{parsed[1]:02}-01" if parsed and year else cell)
    return dates
