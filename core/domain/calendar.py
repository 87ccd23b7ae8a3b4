"""A site's calendar, which gives each local date a day type."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from datetime import date, timedelta
from functools import lru_cache
from typing import Literal

import numpy as np
import pandas as pd

from ..errors import MeterwatchError, require, require_choice, require_number

DayType = Literal["open", "half", "staff", "closed"]
DAY_TYPES: Mapping[DayType, str] = {"open": "Open", "half": "Half day", "staff": "Staff only", "closed": "Closed"}
SET_BY_USER = "Set by you"
CLOSED_DAY_REASON, HALF_DAY_REASON = "Use is like a day off", "Use drops early"
"""The reasons of inferred days. Stored calendars identify their accepted suggestions by them."""


@dataclass(frozen=True)
class DayRange:
    """Local dates from `first` to `last`, inclusive."""

    first: date
    last: date
    day_type: DayType = "closed"
    reason: str = SET_BY_USER
    source: str = field(default="", compare=False, repr=False)
    """A hash that identifies the calendar file of this range, if it comes from exactly one."""

    def __post_init__(self) -> None:
        require_choice("day_type", self.day_type, DAY_TYPES)

    @property
    def is_manual(self) -> bool:
        return self.reason.startswith(SET_BY_USER)

    @property
    def is_imported(self) -> bool:
        """Whether it comes from calendar files, rather than from the user or an accepted suggestion."""
        return not self.is_manual and self.reason not in (CLOSED_DAY_REASON, HALF_DAY_REASON)

    def list_dates(self) -> list[date]:
        return [self.first + timedelta(offset) for offset in range((self.last - self.first).days + 1)]


def group_into_ranges(days: Mapping[date, tuple[DayType, str]]) -> tuple[DayRange, ...]:
    """Return the runs of consecutive dates in `days` that have the same day type and reason."""
    ranges: list[DayRange] = []
    for day, (day_type, reason) in sorted(days.items()):
        if ranges and (ranges[-1].day_type, ranges[-1].reason, (day - ranges[-1].last).days) == (day_type, reason, 1):
            ranges[-1] = replace(ranges[-1], last=day)
        else:
            ranges.append(DayRange(day, day, day_type, reason))
    return tuple(ranges)


@dataclass(frozen=True)
class WeeklyHours:
    """The same local hours each week. Monday is weekday 0, and `to_hour` may be past midnight."""

    weekdays: tuple[int, ...] = (0, 1, 2, 3, 4)
    from_hour: float = 7
    to_hour: float = 16

    def __post_init__(self) -> None:
        require(set(self.weekdays) <= set(range(7)), "weekdays", "integers from 0 to 6", self.weekdays)
        require_number("from_hour", self.from_hour, 0, 24)
        require_number("to_hour", self.to_hour, 0, 24)

    def contains(self, clock_hours: np.ndarray) -> np.ndarray:
        """Return a mask of the `clock_hours` from `from_hour` up to `to_hour`, on any weekday."""
        return np.asarray((clock_hours - self.from_hour) % 24 < ((self.to_hour - self.from_hour) % 24 or 24))


@dataclass(frozen=True)
class Calendar:
    """Weekends and public holidays, overridden by `ranges`. A later range overrides an earlier one."""

    country: str | None = None
    region: str | None = None
    ranges: tuple[DayRange, ...] = ()
    covered: tuple[tuple[date, date], ...] = ()
    """The periods that a school calendar covers. An ordinary weekday outside them is only presumed open."""
    opening_hours: WeeklyHours = WeeklyHours()
    community_hours: tuple[WeeklyHours, ...] = ()
    """Regular use outside the opening hours, which is not waste."""

    def get_days(self, first: date, last: date) -> pd.DataFrame:
        """Return `day_type`, `reason` and `known` for each date from `first` to `last`, indexed by naive midnight."""
        dates = pd.date_range(first, last, name="date")
        is_weekend = ~dates.day_of_week.isin(self.opening_hours.weekdays)
        day_type = np.where(is_weekend, "closed", "open").astype(object)
        reason = np.where(is_weekend, "Weekend", "Weekday").astype(object)
        is_known = is_weekend.copy()

        def to_slice(start: date, end: date) -> slice:
            return slice(max((start - first).days, 0), max((end - first).days + 1, 0))

        for start, end in self.covered:
            is_known[to_slice(start, end)] = True
        for day_range in (*self._list_public_holidays(first, last), *self.ranges):
            rows = to_slice(day_range.first, day_range.last)
            day_type[rows], reason[rows], is_known[rows] = day_range.day_type, day_range.reason, True
        return pd.DataFrame({"day_type": day_type, "reason": reason, "known": is_known}, dates)

    def with_range(self, day_range: DayRange) -> "Calendar":
        """Add `day_range` with the highest precedence. It opens weekend days only if it contains no others."""
        workdays = [day for day in day_range.list_dates() if day.weekday() in self.opening_hours.weekdays]
        added: tuple[DayRange, ...] = (day_range,)
        if workdays and day_range.day_type != "closed":
            added = group_into_ranges(dict.fromkeys(workdays, (day_range.day_type, day_range.reason)))
        return replace(self, ranges=(*(each for each in self.ranges if each not in added), *added))

    def count_changed_days(self, other: "Calendar") -> int:
        """Return the number of dates to which the ranges of `other` give a different day type."""
        if not (ranges := (*self.ranges, *other.ranges)):
            return 0
        span = min(each.first for each in ranges), max(each.last for each in ranges)
        return int((self.get_days(*span)["day_type"] != other.get_days(*span)["day_type"]).sum())

    def keep_manual_ranges(self) -> "Calendar":
        """Return the calendar without the ranges from calendar files and inference."""
        return replace(self, ranges=tuple(each for each in self.ranges if each.is_manual), covered=())

    def clear_user_changes(self, first: date, last: date) -> "Calendar":
        """Return the calendar without the manual changes and accepted suggestions from `first` to `last`."""
        ranges = []
        for day_range in self.ranges:
            if day_range.is_imported:
                ranges.append(day_range)
                continue
            before = replace(day_range, last=min(day_range.last, first - timedelta(1)))
            after = replace(day_range, first=max(day_range.first, last + timedelta(1)))
            ranges += [each for each in (before, after) if each.first <= each.last]
        return replace(self, ranges=tuple(ranges))

    def _list_public_holidays(self, first: date, last: date) -> list[DayRange]:
        if not self.country:
            return []
        import holidays  # slow to import

        try:
            names = holidays.country_holidays(self.country, self.region, years=range(first.year, last.year + 1))
        except NotImplementedError as error:
            raise MeterwatchError(f"Invalid country or region for public holidays: {error}.", "holidays") from error
        return [DayRange(day, day, "closed", name) for day, name in names.items()]


@dataclass(frozen=True)
class ExpectedEvent:
    """Local dates from `first` to `last`, inclusive, on which a verdict declared low or high use to be expected."""

    first: date
    last: date
    is_closure: bool
    note: str = ""
    is_site_wide: bool = False
    """Whether it applies to most of the site's meters."""


@lru_cache(maxsize=64)
def apply_expected_events(calendar: Calendar, events: tuple[ExpectedEvent, ...]) -> Calendar:
    """Overlay `events` on `calendar`. A closure closes its dates; any other event turns closed days to staff days."""
    for event in events:
        reason = f"Expected event: {event.note}" if event.note else "Expected event"
        day_types: list[DayType] = calendar.get_days(event.first, event.last)["day_type"].tolist()
        days: dict[date, tuple[DayType, str]] = {}
        for day, old in zip(DayRange(event.first, event.last).list_dates(), day_types, strict=True):
            days[day] = "closed" if event.is_closure else "staff" if old == "closed" else old, reason
        calendar = replace(calendar, ranges=calendar.ranges + group_into_ranges(days))
    return calendar
