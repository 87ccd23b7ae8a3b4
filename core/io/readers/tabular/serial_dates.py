"""Decode the dates and times of day that a spreadsheet exported as serial numbers."""

from dataclasses import replace

import numpy as np
import pyarrow as pa

from ... import keywords
from ...channel import DAY_S, HOUR_S
from ...units import split_unit
from .number_parsing import parse_numbers
from .table import Column, Table

_EPOCH_SERIAL = 25569  # 1970-01-01
_TIME_KEYWORDS = (keywords.TIME, keywords.START, keywords.END, keywords.DAY, keywords.HOUR, keywords.UTC)


def decode_serial_columns(table: Table) -> dict[Column, Column]:
    """Return a column of ISO 8601 text for each column of `table` that holds serial dates or fractions of a day."""
    text_dates = [column for column in table.columns if column.cell_type == "date"]
    needs_date = all(len(set(column.sample)) == 1 for column in text_dates)  # a constant may be the report's date
    needs_time = not any(column.cell_type == "clock" for column in table.columns)
    decoded: dict[Column, Column] = {}
    for index, column in enumerate(table.columns):
        is_time_header = _has_only_time_words(column.header)
        may_be_date = needs_date and (index == 0 or any(each.occurs_in(column.header) for each in _TIME_KEYWORDS))
        if not (may_be_date or (needs_time and is_time_header)) or not column.is_numeric:
            continue
        numbers = parse_numbers(table, column)
        if may_be_date and 30_000 < numbers[0] < 70_000 and not split_unit(column.header)[1]:
            is_named = is_time_header or (keywords.TIME.occurs_in(column.header) and not decoded)
            if (is_named and not text_dates) or (_is_regular(numbers) and (is_named or not text_dates)):
                decoded[column] = _format_serials(column, numbers - _EPOCH_SERIAL, has_date=True)
        elif needs_time and is_time_header and ((numbers >= 0) & (numbers <= 1)).all() and (numbers % 1).any():
            decoded[column] = _format_serials(column, numbers, has_date=False)
    return decoded


def _has_only_time_words(header: str) -> bool:
    words = keywords.normalize_words(header).split()
    return bool(words) and all(any(each.covers(word) for each in _TIME_KEYWORDS) for word in words)


def _is_regular(serials: np.ndarray) -> bool:
    """Return whether most of the first steps of `serials` are equal and at most a day."""
    steps = np.abs(np.diff(np.unique(serials[:200])))
    return len(steps) > 0 and np.median(steps) <= 1 and bool((np.abs(steps - np.median(steps)) < 2e-3).mean() > 0.7)


def _format_serials(column: Column, days: np.ndarray, has_date: bool) -> Column:
    """Return `column` with `days` since 1970 as text. A cell that is out of range is kept, to be reported."""
    is_valid = (days > -_EPOCH_SERIAL) & (days < 75_000)
    days = np.where(is_valid, days, 0)
    # Few decimals cannot hold a time exactly: 00:15 is 0.0104, which is 00:14:59.
    decimals = next((count for count in range(2, 6) if np.abs(days.round(count) - days).max() < 1e-9), 6)
    seconds, tolerance_s = days * DAY_S, 0.501 * DAY_S / 10**decimals
    errors_s = {grid_s: np.abs((seconds + grid_s / 2) % grid_s - grid_s / 2).max() for grid_s in (HOUR_S, 900, 300, 60)}
    grid_s = next((grid_s for grid_s, error_s in errors_s.items() if error_s <= tolerance_s), 1)
    uniques_s, codes = np.unique(np.rint(seconds / grid_s).astype(np.int64) * grid_s, return_inverse=True)
    if has_date:
        labels = pa.array(uniques_s, pa.timestamp("s")).cast(pa.string())
    else:
        labels = pa.array([f"{each // HOUR_S:02}:{each // 60 % 60:02}:{each % 60:02}" for each in uniques_s])
    decoded = replace(column, values=labels, codes=codes)
    if is_valid.all():
        return decoded
    return replace(column, values=pa.array(np.where(is_valid, decoded.to_strings(), column.to_strings())), codes=None)
