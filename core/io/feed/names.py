"""Matching a name in a file to the name of a stored meter."""

import re
from collections.abc import Iterable

from ..readers.tabular.cell_types import MONTH_PATTERNS

_YEAR_FIRST = r"(19|20)\d\d[-_.]?(0[1-9]|1[0-2])([-_.]?[0-3]\d([-_t ]?\d\d([-_.]?\d\d){1,2})?)?"
_YEAR_LAST = r"\d\d?[-_.]\d\d?[-_.](19|20)\d\d"
_DATE_OR_COPY = re.compile(rf"(?<!\d)({_YEAR_FIRST}|{_YEAR_LAST})(?!\d)| \(\d\d?\)$|^copy of |[ _-]+copy$")
_MONTH_ENDINGS = "uary|ruary|ch|il|e|y|ust|t|tember|ober|ember|uar|ruar|z|i"
_NUMBER_OR_MONTH = re.compile(rf"\d+|(?<![^\W\d_])({'|'.join(MONTH_PATTERNS)})({_MONTH_ENDINGS})?(?![^\W\d_])")


def fold_name(name: str) -> str:
    return " ".join(name.casefold().split())


def strip_date(name: str) -> str:
    """Return the folded `name` of a file without its dates, and without the mark of a copy."""
    return " ".join(re.split(r"[\s_-]+", _DATE_OR_COPY.sub("", fold_name(name)))).strip()


def list_series_members(name: str, names: Iterable[str]) -> list[str]:
    """Return those of `names` that differ from `name` only in a part number or a month, as "jan" from "feb 2".

    Beside a date, a number is the meter's own.
    """

    def strip_numbers(text: str) -> list[str] | None:
        return None if _DATE_OR_COPY.search(text) else re.findall(r"[^\W_]+", _NUMBER_OR_MONTH.sub(" ", text))

    words = strip_numbers(fold_name(name))
    return [each for each in names if words is not None and strip_numbers(fold_name(each)) == words]
