"""Works whose savings are measured, and the non-routine events that the measurement allows for."""

from dataclasses import dataclass, replace
from datetime import date, datetime

from ..errors import require, require_choice, require_number, require_type
from .meter import UNITS

DateRange = tuple[date, date]
"""The first and the last local date."""
PROMISE_UNITS = (*UNITS, "%", "cost")
MAX_NAME_LENGTH = 200
MIN_DATE, MAX_DATE = date(1970, 1, 1), date(2099, 12, 31)


@dataclass(frozen=True)
class NonRoutineEvent:
    """A change in the use of `meter` that is due to neither the works nor the weather."""

    meter: str
    first: date
    last: date | None
    """None for a permanent change."""
    note: str
    daily_change: float | None = None
    """The use that it added each day, negative for a reduction. None excludes its dates instead."""

    def __post_init__(self) -> None:
        _require_date_range("event_dates", (self.first, self.last or self.first))
        require(isinstance(self.note, str) and self.note.strip(), "note", "a reason for the auditor", self.note)
        if self.daily_change is None:
            require(self.last, "event_dates", "a range with a last date for an exclusion", "an open one")
        else:
            require_number("daily_change", self.daily_change)


@dataclass(frozen=True)
class Project:
    name: str
    meters: tuple[str, ...]
    works_start: date
    works_end: date
    cost: float | None = None
    """In the site's currency."""
    promised_saving: float | None = None
    """A year, in `promised_unit`."""
    promised_unit: str = "kWh"
    """The unit of some of `meters`, `%` of their use, or `cost` for the site's currency."""
    baseline: DateRange | None = None
    """By default the last year of readings before the works."""
    reporting: DateRange | None = None
    """By default every day after the works."""
    events: tuple[NonRoutineEvent, ...] = ()

    def __post_init__(self) -> None:
        require_type("name", self.name, str)
        is_name_valid = self.name.strip() and len(self.name) <= MAX_NAME_LENGTH and self.name.isprintable()
        require(is_name_valid, "name", f"one line of 1 to {MAX_NAME_LENGTH} characters", self.name)
        is_sequence = isinstance(self.meters, tuple | list) and all(isinstance(name, str) for name in self.meters)
        require(is_sequence and self.meters, "meters", "a sequence of at least one meter name", self.meters)
        object.__setattr__(self, "meters", tuple(dict.fromkeys(self.meters)))
        _require_date_range("works", (self.works_start, self.works_end))
        for name in ("cost", "promised_saving"):
            if (value := getattr(self, name)) is not None:
                require_number(name, value, 0)
        require_choice("promised_unit", self.promised_unit, PROMISE_UNITS)
        if self.promised_unit == "%":
            require_number("promised_saving", self.promised_saving or 0, 0, 100)
        if self.baseline is not None:
            _require_date_range("baseline", self.baseline)
            rule = f"a period that ends before {self.works_start}, when the works start"
            require(self.baseline[1] < self.works_start, "baseline", rule, self.baseline[1])
        if self.reporting is not None:
            _require_date_range("reporting", self.reporting)
            rule = f"a period that starts on or after {self.works_end}, when the works end"
            require(self.reporting[0] >= self.works_end, "reporting", rule, self.reporting[0])
        for event in self.events:
            require_type("events", event, NonRoutineEvent)
            require_choice("events", event.meter, self.meters)

    @staticmethod
    def from_periods(
        meters: tuple[str, ...], baseline: DateRange, reporting: DateRange, events: tuple[NonRoutineEvent, ...] = ()
    ) -> "Project":
        """Return a project whose works are not dated, and so lie between `baseline` and `reporting`."""
        _require_date_range("baseline", baseline)
        _require_date_range("reporting", reporting)
        rule = f"a period that starts after {baseline[1]}, when the baseline ends"
        require(reporting[0] > baseline[1], "reporting", rule, reporting[0])
        day = reporting[0]
        return Project("Savings", meters, day, day, baseline=baseline, reporting=reporting, events=events)

    def with_renamed_meter(self, old: str, new: str) -> "Project":
        meters = tuple(new if name == old else name for name in self.meters)
        events = tuple(replace(event, meter=new) if event.meter == old else event for event in self.events)
        return replace(self, meters=meters, events=events)

    def without_meter(self, meter: str) -> "Project | None":
        """Return the project without `meter` and its events, or None if it has no other meter."""
        if not (meters := tuple(name for name in self.meters if name != meter)):
            return None
        return replace(self, meters=meters, events=tuple(event for event in self.events if event.meter != meter))


def _require_date_range(parameter: str, dates: DateRange) -> None:
    require(isinstance(dates, tuple | list) and len(dates) == 2, parameter, "a first and a last date", dates)
    for day in dates:
        require(isinstance(day, date) and not isinstance(day, datetime), parameter, "given as dates", day)
        require(MIN_DATE <= day <= MAX_DATE, parameter, f"from {MIN_DATE} to {MAX_DATE}", day)
    require(dates[0] <= dates[1], parameter, "a first date and then a last", f"{dates[0]}..{dates[1]}")
