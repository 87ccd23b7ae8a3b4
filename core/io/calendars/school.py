"""Derive day types from the events of school calendar files."""

import re
import zlib
from collections import Counter, defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import date, time
from functools import cached_property
from pathlib import Path
from typing import Literal
from zoneinfo import ZoneInfo

import pandas as pd

from ...domain.calendar import Calendar, DayRange, DayType, group_into_ranges
from ...domain.time import require_timezone
from ...errors import MeterwatchError
from ..files import Upload, decode_text, load_file
from .ics import MAX_CLOSURE_DAYS, Event, read_events
from .terms import DateSpan, compute_covered_spans, infer_breaks, is_term, merge_spans
from .titles import Boundary, TitleCategory, classify_title, is_explicit_closure, parse_boundary

MAX_CALENDAR_MB = 5
_TitledDay = tuple[date, str]
ContentType = Literal["everything", "closures", "half-days"]
CONTENT_TYPE_LABELS: Mapping[ContentType, str] = {
    "everything": "a whole school calendar",
    "closures": "closures only",
    "half-days": "half days only",
}


@dataclass(frozen=True)
class CalendarFile:
    name: str
    events: tuple[Event, ...]
    content_type: ContentType
    cancelled_events: tuple[Event, ...] = ()

    @property
    def span(self) -> DateSpan:
        return _get_span(self.events or self.cancelled_events)

    @cached_property
    def source(self) -> str:
        """The value of `DayRange.source`. Each year's export often has the same name, so the date is part of it."""
        return f"{zlib.crc32(ascii((self.name, str(self.span[0]))).encode()):08x}"

    def list_warnings(self, reading_span: DateSpan) -> list[str]:
        """Return a warning if no event falls in `reading_span`, which suggests the file of another year."""
        (first, last), (first_reading, last_reading) = self.span, reading_span
        if self.events and self.events[0].first <= last_reading and max(e.last for e in self.events) >= first_reading:
            return []
        problem = f"{self.name} runs from {first} to {last}, but the readings from {first_reading} to {last_reading}"
        return [f"{problem}, so it applies to none of them. Check that it is the right year."] if self.events else []

    def classify_events(self) -> list[tuple[Event, DayType]]:
        """Return each event with the day type that it sets, which is `open` if it has no effect."""
        # A school that writes "no school" on its closures is open on an observance that it only names.
        closes_on_observances = not _has_explicit_closures(self.events)
        return [(event, _classify_event(event, self.content_type, closes_on_observances)) for event in self.events]

    def format_summary(self) -> str:
        used_count = sum(day_type != "open" for _, day_type in self.classify_events())
        label = CONTENT_TYPE_LABELS[self.content_type]
        return f"read as {label}; {used_count:,} of {len(self.events):,} events set a day type."


@dataclass(frozen=True)
class SchoolCalendar:
    """The combined result of several calendar files, to be reviewed and merged into a `Calendar`."""

    ranges: tuple[DayRange, ...]
    covered: tuple[DateSpan, ...]
    span: DateSpan
    """From the first event to the last."""
    events: pd.DataFrame
    """One row per title: `title`, `day_type`, `events` (the count) and `first` (the earliest date)."""

    listed: tuple[DayRange, ...]
    """Every event, including those that are cancelled or set no day type."""
    sources: frozenset[str]

    def merge_into(self, calendar: Calendar) -> Calendar:
        """Return `calendar` with these ranges in place of earlier versions of them. Manual ranges keep precedence."""
        listed = {(day, each.reason) for each in (*self.listed, *self.ranges) for day in each.list_dates()}
        stored_by_source = defaultdict[str, set[_TitledDay]](set)
        for each in calendar.ranges:
            if each.is_imported:
                stored_by_source[each.source] |= {(day, each.reason) for day in each.list_dates()}
        superseded = {source: self._find_superseded(source, days, listed) for source, days in stored_by_source.items()}

        kept: list[DayRange] = []
        for each in (each for each in calendar.ranges if not each.is_manual):
            days = [day for day in each.list_dates() if (day, each.reason) not in superseded.get(each.source, ())]
            parts = group_into_ranges(dict.fromkeys(days, (each.day_type, each.reason)))
            kept += [replace(part, source=each.source) for part in parts]
        manual = [each for each in calendar.ranges if each.is_manual]
        covered = merge_spans((*calendar.covered, *self.covered))
        return replace(calendar, ranges=(*kept, *self.ranges, *manual), covered=tuple(covered))

    def _find_superseded(self, source: str, stored: set[_TitledDay], listed: set[_TitledDay]) -> set[_TitledDay]:
        """Return the days in `stored`, all from `source`, that this calendar replaces. It replaces no other file."""
        first, last = self.span
        if source in self.sources:
            return stored
        overlapping = {(day, reason) for day, reason in stored if first <= day <= last}
        if 2 * len(overlapping & listed) < len(overlapping):
            return stored & listed
        # This is a new version under another name. Days without a source may come from several files.
        titles = {title for _, title in listed}
        return stored & listed | {(day, reason) for day, reason in overlapping if source or reason in titles}


def read_calendar_file(source: Path | Upload, timezone: str, content_type: ContentType | None = None) -> CalendarFile:
    """Read the iCalendar file `source`. By default `content_type` is inferred from its name and event titles."""
    require_timezone(timezone)
    file = load_file(source)
    if len(file.content) > MAX_CALENDAR_MB * 10**6:
        raise MeterwatchError(f"{file.name} is over {MAX_CALENDAR_MB} MB. Export fewer years of the calendar.")
    # Unfold lines before decoding, since a fold may split a multi-byte character.
    unfolded = replace(file, content=re.sub(rb"\r?\n[ \t]", b"", file.content))
    title, events = read_events(file.name, decode_text(unfolded), ZoneInfo(timezone))
    if not events:
        raise MeterwatchError(f"{file.name} has no event that could set a day type. Choose another calendar.")
    current, cancelled = (tuple(event for event in events if event.is_cancelled == value) for value in (False, True))
    content_type = content_type or _infer_content_type(f"{title} {file.name}", current)
    return CalendarFile(file.name, current, content_type, cancelled)


def build_school_calendar(
    files: Sequence[CalendarFile], weekdays: Collection[int] = range(5), corrections: Mapping[str, DayType] = {}
) -> SchoolCalendar:
    """Combine `files`, since a summer break may lie between two. `corrections` overrides day types by event title."""
    files = [_cancel_revised_events(file, files) for file in files]
    ranges = [
        DayRange(event.first, event.last, corrections.get(event.title, day_type), event.title, file.source)
        for file in files
        for event, day_type in file.classify_events()
    ]
    by_length = sorted(ranges, key=lambda each: (each.first - each.last, each.first, each.reason))  # longest first
    half, closed, staff = ([r for r in by_length if r.day_type == kind] for kind in ("half", "closed", "staff"))
    breaks = infer_breaks([event for file in files if file.content_type == "everything" for event in file.events])

    # Later ranges take precedence: a weekly early release does not open a break, but a staff day does.
    days: dict[date, DayRange] = {}
    for day_range in (*half, *breaks, *closed, *staff):
        for day in day_range.list_dates():
            if day_range.day_type == "closed" or day.weekday() in weekdays:
                days[day] = day_range
    runs = group_into_ranges({day: (each.day_type, each.reason) for day, each in days.items()})
    merged = tuple(replace(run, source=days[run.first].source) for run in runs)

    # A list of half days does not imply that the other days are open.
    covering_events = [event for file in files if file.content_type != "half-days" for event in file.events]
    covered = compute_covered_spans(covering_events, [*breaks, *closed, *staff]) if breaks or closed else []
    current, cancelled = [e for f in files for e in f.events], [e for f in files for e in f.cancelled_events]
    short_events = [event for event in current + cancelled if event.length_days <= MAX_CLOSURE_DAYS]
    listed = tuple(DayRange(event.first, event.last, "open", event.title) for event in short_events)
    sources, span = frozenset(file.source for file in files), _get_span(current or cancelled)
    return SchoolCalendar(merged, tuple(covered), span, _group_by_title(ranges), listed, sources)


def _get_span(events: Sequence[Event]) -> DateSpan:
    bounded = [event for event in events if not event.is_unbounded] or events
    return min(event.first for event in bounded), max(event.last for event in bounded)


def _cancel_revised_events(file: CalendarFile, files: Sequence[CalendarFile]) -> CalendarFile:
    """Return `file` with the events cancelled that have a higher SEQUENCE in another of `files`."""
    revisions = defaultdict(list)
    for event in (event for other in files if other is not file for event in (*other.events, *other.cancelled_events)):
        if event.uid and event.sequence:
            revisions[event.uid].append(event)

    def is_revision(old: Event, new: Event) -> bool:
        # The occurrences of a series share a UID, and some exporters reuse their UIDs every year.
        is_moved = new.title == old.title and uid_counts[old.uid] == 1 and abs(new.first - old.first).days < 180
        return new.sequence > old.sequence and (new.first == old.first or is_moved)

    uid_counts = Counter(event.uid for event in file.events)
    revised = {old for old in file.events if any(is_revision(old, new) for new in revisions.get(old.uid, ()))}
    current = tuple(event for event in file.events if event not in revised)
    return replace(file, events=current, cancelled_events=(*file.cancelled_events, *revised))


def _group_by_title(ranges: list[DayRange]) -> pd.DataFrame:
    rows = pd.DataFrame([(r.reason, r.day_type, r.first) for r in ranges], columns=["title", "day_type", "first"])
    titles = rows.groupby(["title", "day_type"], as_index=False).agg(events=("first", "size"), first=("first", "min"))
    return titles.sort_values("first", ignore_index=True)


def _classify_event(event: Event, content_type: ContentType, closes_on_observances: bool) -> DayType:
    category, is_all_day = classify_title(event.title), event.start_time is None
    is_explicit = is_explicit_closure(event.title)
    if event.length_days > MAX_CLOSURE_DAYS:
        return "open"
    if content_type == "half-days" or category == TitleCategory.HALF:
        return "half"
    if category == TitleCategory.STAFF and (is_all_day or content_type == "closures" or is_explicit):
        return "staff"
    if content_type == "closures":
        return "closed"
    if category == TitleCategory.CLOSED and not is_term(event):
        return "closed" if is_all_day or event.length_days > 2 or is_explicit else "open"
    if category == TitleCategory.OBSERVANCE and is_all_day and closes_on_observances:
        return "closed"
    # On the last day of a term, a start time around noon is the dismissal time.
    is_midday = event.start_time is not None and time(11) <= event.start_time <= time(14)
    return "half" if is_midday and parse_boundary(event.title) in (Boundary.TERM_ENDS, Boundary.YEAR_ENDS) else "open"


def _has_explicit_closures(events: Sequence[Event]) -> bool:
    closures = [event for event in events if classify_title(event.title) == TitleCategory.CLOSED]
    return sum(is_explicit_closure(event.title) for event in closures) > len(closures) / 2


def _infer_content_type(name: str, events: Sequence[Event]) -> ContentType:
    categories = [classify_title(event.title) for event in events]
    if set(categories) == {TitleCategory.HALF}:
        return "half-days"
    if {TitleCategory.ROUTINE, TitleCategory.TERM} & set(categories) or any(parse_boundary(e.title) for e in events):
        return "everything"
    if TitleCategory.CLOSED not in categories and re.search(r"half.?days?|early.?(release|dismissal)", name, re.I):
        return "half-days"
    if any(event.start_time and classify_title(event.title) != TitleCategory.HALF for event in events):
        return "everything"
    has_closure_name = re.search(r"no.?school|clos(ed|ures?|ings?)|days.?off", name, re.I)
    is_mostly_known = categories.count(TitleCategory.UNKNOWN) <= len(events) / 3
    return "closures" if has_closure_name or (is_mostly_known and not _has_explicit_closures(events)) else "everything"
