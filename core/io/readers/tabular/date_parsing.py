"""Parse dates, inferring the order of day and month from the whole column."""

import re
from collections.abc import Callable
from datetime import date
from typing import get_args

import numpy as np

from ...keywords import normalize_words
from ...read_options import AmbiguousInputError, DateOrder
from ...read_result import quote_cell
from .cell_types import MONTH_PATTERNS

INVALID = -(10**9)
_EPOCH_ORDINAL = date(1970, 1, 1).toordinal()
_DateFields = tuple[int, int, int, str]


def parse_dates(
    texts: list[str], order: DateOrder | None, format_location: Callable[[int], str]
) -> tuple[np.ndarray, DateOrder | None]:
    """Return `texts` as days since 1970 (INVALID where unparsable), and the field order if it was inferred."""
    fields = [_split_date(text) for text in texts]
    orders = (order,) if order else get_args(DateOrder)
    if not any(field and not field[3] for field in fields):
        orders = orders[:1]
    days = {order: np.array([_to_epoch_day(field, order) for field in fields], np.int64) for order in orders}
    # Most valid dates first, then most consecutive days: the wrong order turns a day's step into a month or a year.
    scores = {order: ((d != INVALID).sum(), (np.diff(np.unique(d)) == 1).sum()) for order, d in days.items()}
    best = [order for order in orders if scores[order] == max(scores.values())]
    if {"dmy", "mdy"} <= set(best):
        for index in np.flatnonzero(days["dmy"] != days["mdy"])[:1]:
            if not re.search(r"\d\. ?\d", texts[index]):  # dates with dots are always day-first
                problem = f"{format_location(index)}: {quote_cell(texts[index])} may have the day or the month first"
                raise AmbiguousInputError(problem, "date_order", '"dmy" or "mdy"')
    return days[best[0]], best[0] if len(orders) > 1 and len(best) == 1 else None


def _split_date(text: str) -> _DateFields | None:
    """Return the three numbers in `text`, and their order if the format determines it, else ""."""
    if compact := re.fullmatch(r"(\d{4})(\d\d)(\d\d)", text):
        return int(compact[1]), int(compact[2]), int(compact[3]), "ymd"
    numbers = re.findall(r"[0-9]+", text[:60])
    if len(numbers) == 3:
        return int(numbers[0]), int(numbers[1]), int(numbers[2]), "ymd" if len(numbers[0]) == 4 else ""
    names = re.findall(r"[a-z]{3,}", normalize_words(text))
    months = [month for name in names for month, prefix in enumerate(MONTH_PATTERNS, 1) if re.match(prefix, name)]
    if len(numbers) != 2 or not months:
        return None
    # A leading weekday can match a month prefix ("mardi"), so use the last match.
    return int(numbers[0]), months[-1], int(numbers[1]), "ymd" if len(numbers[0]) == 4 else "dmy"


def _to_epoch_day(fields: _DateFields | None, default_order: str) -> int:
    if fields is None:
        return INVALID
    values = dict(zip(fields[3] or default_order, fields[:3], strict=True))
    year = values["y"] + (0 if values["y"] >= 100 else 2000 if values["y"] < 70 else 1900)
    try:
        return date(year, values["m"], values["d"]).toordinal() - _EPOCH_ORDINAL
    except (ValueError, OverflowError):
        return INVALID
