"""Infer what a school calendar does not list: the breaks between its terms, and the periods that it covers."""

from collections.abc import Iterable, Iterator, Sequence
from datetime import date, timedelta
from itertools import pairwise

from ...domain.calendar import DayRange
from ...domain.time import DAY
from .ics import Event
from .titles import Boundary, TitleCategory, classify_title, mentions_summer, parse_boundary, parse_break_name

DateSpan = tuple[date, date]

MIN_TERM_DAYS = 22
MAX_BREAK_DAYS = 45
MAX_SUMMER_DAYS = 125
MIN_SUMMER_DURATION = timedelta(weeks=6)

_CLOSING = (Boundary.YEAR_ENDS, Boundary.TERM_ENDS, Boundary.BREAK_STARTS)


def is_term(event: Event) -> bool:
    """Return whether `event` is a teaching period. A British "half term" is a week's break or six weeks of teaching."""
    is_half_term = "half term" in event.title.casefold().replace("-", " ")
    return classify_title(event.title) == TitleCategory.TERM or (is_half_term and event.length_days >= MIN_TERM_DAYS)


def merge_spans(spans: Iterable[DateSpan]) -> list[DateSpan]:
    """Return `spans` sorted, with overlapping and adjacent ones merged."""
    merged: list[DateSpan] = []
    for first, last in sorted(spans):
        if merged and (first - merged[-1][1]).days <= 1:
            merged[-1] = (merged[-1][0], max(last, merged[-1][1]))
        else:
            merged.append((first, last))
    return merged


def infer_breaks(events: Sequence[Event]) -> list[DayRange]:
    breaks = (*_find_breaks_between_terms(events), *_find_breaks_between_boundaries(events))
    return [each for each in breaks if each.first <= each.last]


def _find_breaks_between_terms(events: Sequence[Event]) -> Iterator[DayRange]:
    terms = merge_spans((event.first, event.last) for event in events if is_term(event))
    terms = [(first, last) for first, last in terms if (last - first).days + 1 >= MIN_TERM_DAYS]
    for (_, end), (start, _) in pairwise(terms):
        if (start - end).days <= MAX_SUMMER_DAYS:
            yield DayRange(end + DAY, start - DAY, "closed", "Between terms")


def _find_breaks_between_boundaries(events: Sequence[Event]) -> Iterator[DayRange]:
    """Yield the dates from each closing boundary to the next opening one. A summer with one bound gets six weeks."""
    markers = [
        (event.last if boundary in _CLOSING else event.first, boundary, event.title)
        for event in events
        if (boundary := parse_boundary(event.title))
    ]
    if not markers:
        return
    markers.sort(key=lambda marker: (marker[0], marker[1] in _CLOSING))
    padding = timedelta(days=MAX_SUMMER_DAYS + 1)
    head, tail = (markers[0][0] - padding, Boundary.TERM_STARTS, ""), (markers[-1][0] + padding, Boundary.TERM_ENDS, "")
    for (end, before, end_title), (start, after, start_title) in pairwise([head, *markers, tail]):
        gap_days = (start - end).days
        starts_summer = before == Boundary.BREAK_STARTS and mentions_summer(end_title)
        ends_summer = after == Boundary.BREAK_ENDS and mentions_summer(start_title)
        is_between_years = (before, after) == (Boundary.YEAR_ENDS, Boundary.YEAR_STARTS)
        is_summer = starts_summer or ends_summer or is_between_years or _contains_month_day(end, start, 8, 1)
        is_one_break = parse_break_name(end_title) == parse_break_name(start_title) and after == Boundary.BREAK_ENDS
        max_gap_days = MAX_SUMMER_DAYS if is_summer or is_one_break else MAX_BREAK_DAYS
        if before in _CLOSING and after not in _CLOSING and gap_days <= max_gap_days:
            reason = "Summer break" if is_summer and gap_days > 28 else "Between terms"
            yield DayRange(end + DAY, start - DAY, "closed", reason)
        elif gap_days > MAX_BREAK_DAYS:
            if starts_summer or (before == Boundary.YEAR_ENDS and end.month in (5, 6, 7)):
                yield DayRange(end + DAY, end + MIN_SUMMER_DURATION, "closed", "After the last day of school")
            if ends_summer or (after == Boundary.YEAR_STARTS and start.month in (8, 9)):
                yield DayRange(start - MIN_SUMMER_DURATION, start - DAY, "closed", "Before the first day of school")


def compute_covered_spans(events: Sequence[Event], closures: Sequence[DayRange]) -> list[DateSpan]:
    """Return the span of `events`, without any long gap that may contain an unlisted summer break."""
    bounded = [event for event in events if not event.is_unbounded]
    if not bounded:
        return []
    first, last = min(event.first for event in bounded), max(event.last for event in bounded)
    spans = [(event.first, event.last) for event in bounded if parse_boundary(event.title) or is_term(event)]
    spans += [(closure.first, closure.last) for closure in closures if first <= closure.last and closure.first <= last]
    spans = merge_spans([(first, first), *spans, (last, last)])
    covered_gaps = []
    for before, after in pairwise(spans):
        end, start = before[1], after[0]
        adjoins_summer = any(span[1] - span[0] >= timedelta(weeks=5) for span in (before, after))
        # Midsummer dates of the northern hemisphere, then of the southern.
        contains_midsummer = any(_contains_month_day(end, start, *day) for day in ((6, 25), (8, 1), (1, 1)))
        if (start - end).days <= (28 if contains_midsummer and not adjoins_summer else 150):
            covered_gaps.append((end, start))
    return merge_spans(spans + covered_gaps)


def _contains_month_day(after: date, before: date, month: int, day: int) -> bool:
    return any(after < date(year, month, day) < before for year in (after.year, before.year))
