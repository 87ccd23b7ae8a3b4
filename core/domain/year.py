"""A calendar, fiscal or school year."""

import re
from dataclasses import dataclass
from datetime import date, timedelta

from ..errors import require, require_number

MONTH_COUNT = 12


@dataclass(frozen=True)
class Year:
    """Twelve months from `start_month` of `start_year`."""

    start_year: int
    start_month: int = 1

    def __post_init__(self) -> None:
        require_number("year", self.start_year, 1900, 2200, integer=True)
        require_number("start_month", self.start_month, 1, MONTH_COUNT, integer=True)

    def __str__(self) -> str:
        return str(self.start_year) + f"/{(self.start_year + 1) % 100:02}" * (self.start_month > 1)

    @classmethod
    def from_date(cls, day: date, start_month: int) -> "Year":
        return cls(day.year - (day.month < start_month), start_month)

    @property
    def first(self) -> date:
        return self.get_month_start(0)

    @property
    def last(self) -> date:
        return self.get_month_start(MONTH_COUNT) - timedelta(1)

    @property
    def month_keys(self) -> list[str]:
        """The keys of its months in `Building.budgets`."""
        return [f"{self.get_month_start(index):%Y-%m}" for index in range(MONTH_COUNT)]

    def get_month_start(self, index: int) -> date:
        """Return the first day of the month at `index`, which may lie outside 0 to 11."""
        offset, month = divmod(self.start_month - 1 + index, MONTH_COUNT)
        return date(self.start_year + offset, month + 1, 1)


def parse_year(text: str, start_month: int) -> Year:
    """Parse "2025", or "2025/26" for a year that does not start in January."""
    match = re.fullmatch(r"(\d{4})(?:[-/–](?:\d\d)?(\d\d))?", text.strip())
    is_valid = match and (not match[2] or int(match[2]) == (int(match[1]) + 1) % 100)
    require(is_valid, "year", "a year such as 2025 or 2025/26", text)
    assert match
    require(start_month != 1 or not match[2], "start_month", f"from 2 to 12 for the year {text}", start_month)
    return Year(int(match[1]), start_month)
