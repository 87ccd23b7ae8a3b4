"""Parse an iCalendar (.ics) file into events on local dates, with recurrences expanded."""

import re
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import UTC, date, datetime, time, timedelta
from typing import Any
from zoneinfo import ZoneInfo

from ...errors import MeterwatchError
from ..limits import MAX_SPAN_YEARS
from .titles import TitleCategory, classify_title

MAX_OCCURRENCES = 20_000
MAX_CLOSURE_DAYS = 300
RECURRENCE_HORIZON_YEARS = 2
"""Recurrences are expanded to the end of the current year plus this many."""

_DAY_TYPE_CATEGORIES = (TitleCategory.CLOSED, TitleCategory.STAFF, TitleCategory.HALF)
_DAYS_IN_PERIOD = {"DAILY": 1, "WEEKLY": 7, "MONTHLY": 30, "YEARLY": 365}


@dataclass(frozen=True)
class Event:
    """An occurrence from `first` to `last`, inclusive."""

    title: str
    first: date
    last: date
    start_time: time | None = None
    """None if the event lasts the whole school day."""
    is_unbounded: bool = False
    """Whether its series has no end. Such an event is no evidence of the period that the file covers."""
    is_cancelled: bool = False
    """Whether it is cancelled, or replaced by a later revision."""
    uid: str = ""
    sequence: int = 0

    @property
    def length_days(self) -> int:
        return (self.last - self.first).days + 1


def read_events(file_name: str, text: str, timezone: ZoneInfo) -> tuple[str, list[Event]]:
    """Return the title of the calendar in `text` and its events, sorted by date, including cancelled ones."""
    import icalendar  # slow to import

    if "BEGIN:VCALENDAR" not in text.upper():
        raise MeterwatchError(f"{file_name} is not a calendar file. Export the calendar in iCalendar format (.ics).")
    try:
        calendars = icalendar.Calendar.from_ical("\n".join(map(str.rstrip, re.split("[\r\n]+", text))).encode(), True)
        entries = [entry for calendar in calendars for entry in calendar.walk("VEVENT")]
        if not entries:
            raise MeterwatchError(f"{file_name} contains no events, or is truncated. Export the calendar again.")
        for calendar in calendars:
            if str(calendar.get("METHOD", "")).upper() == "CANCEL":
                _cancel_entries(calendar.walk("VEVENT"))
        _cancel_entries(_find_superseded_entries(entries))
        events = list(_iterate_events(file_name, entries, timezone))
    except (ValueError, TypeError, KeyError, AttributeError, IndexError, OverflowError, OSError) as error:
        raise MeterwatchError(f"{file_name} is malformed ({error!s:.120}). Correct it, or export it again.") from error
    events.sort(key=lambda event: (event.first, event.last, event.title))
    _validate_dates(file_name, [event for event in events if not event.is_cancelled])
    return str(calendars[0].get("X-WR-CALNAME", "")), events


def _cancel_entries(entries: list[Any]) -> None:
    for entry in entries:
        entry["STATUS"] = "CANCELLED"


def _is_cancelled(entry: Any) -> bool:
    has_prefix = re.match(r"\s*cancell?ed\s*:", str(entry.get("SUMMARY", "")), re.I)  # as Outlook marks it
    return bool(has_prefix) or str(entry.get("STATUS", "")).upper() == "CANCELLED"


def _get_sequence(entry: Any) -> int:
    return sequence if isinstance(sequence := entry.get("SEQUENCE"), int) else 0


def _format_property(entry: Any, name: str) -> str:
    """Return the date or time `name` of `entry` as text that sorts in time order, or an empty string."""
    value = None if any(key == name for key, _ in entry.errors) else getattr(entry.get(name), "dt", None)
    return str(value.astimezone(UTC) if isinstance(value, datetime) and value.tzinfo else value or "")


def _find_superseded_entries(entries: list[Any]) -> list[Any]:
    """Return all but the latest revision of each event: the highest SEQUENCE, then DTSTAMP (RFC 5545, 3.8.7.4)."""
    by_uid, revisions = defaultdict(list), defaultdict(list)
    for entry in entries:
        if uid := str(entry.get("UID", "")):
            by_uid[uid, _format_property(entry, "RECURRENCE-ID")].append(entry)
    for key, group in by_uid.items():
        identities = [(str(entry.get("SUMMARY", "")), _format_property(entry, "DTSTART")) for entry in group]
        # Some exporters give unrelated events one UID. A real change of date has a SEQUENCE of its own.
        starts = {(_get_sequence(entry), start) for entry, (_, start) in zip(group, identities, strict=True) if start}
        titles = {title for entry, (title, _) in zip(group, identities, strict=True) if not _is_cancelled(entry)}
        is_shared_uid = len(starts) > len(dict(starts)) or len(titles) > 2
        for entry, identity in zip(group, identities, strict=True):
            revisions[key, is_shared_uid and identity].append(entry)

    def get_rank(entry: Any) -> tuple[int, str, bool]:
        return _get_sequence(entry), _format_property(entry, "DTSTAMP"), _is_cancelled(entry)

    return [entry for group in revisions.values() for entry in sorted(group, key=get_rank)[:-1]]


def _iterate_events(file_name: str, entries: list[Any], timezone: ZoneInfo) -> Iterator[Event]:
    """Yield each occurrence of the VEVENT `entries`. Of a cancelled series, only the first is yielded."""
    current, cancelled = ([entry for entry in entries if _is_cancelled(entry) == value] for value in (False, True))
    for entry in current:
        if "DTSTART" not in entry or any(key in ("DTSTART", "DTEND", "RRULE", "EXDATE") for key, _ in entry.errors):
            title = str(entry.get("SUMMARY", ""))[:80]
            raise MeterwatchError(f'{file_name}: the dates of "{title}" are invalid. Correct or delete that event.')
    for entry in cancelled:
        with suppress(KeyError, ValueError):  # a cancellation needs no dates
            yield replace(_parse_event(entry, timezone), is_cancelled=True)

    # A series is one recurring entry followed by its overrides, since unrelated events may share its UID.
    all_series = [[entry] for entry in current if _is_recurring(entry)]
    series_by_uid = {series[0].get("UID"): series for series in all_series}
    cancelled_series_uids = {entry.get("UID") for entry in cancelled if _is_recurring(entry)}
    for entry in (entry for entry in current if not _is_recurring(entry)):
        if "RECURRENCE-ID" in entry and entry.get("UID") in series_by_uid:
            series_by_uid[entry.get("UID")].append(entry)
        elif "RECURRENCE-ID" not in entry or entry.get("UID") not in cancelled_series_uids:
            yield _parse_event(entry, timezone)
    for entry in (entry for entry in cancelled if "RECURRENCE-ID" in entry and entry.get("UID") in series_by_uid):
        series, recurrence_id = series_by_uid[entry.get("UID")], _format_property(entry, "RECURRENCE-ID")
        if all(_format_property(override, "RECURRENCE-ID") != recurrence_id for override in series):
            entry.setdefault("DTSTART", entry["RECURRENCE-ID"])
            series.append(entry)

    # Expansion is slow, so skip series that set no day type, such as a weekly club.
    relevant = [series for series in all_series if any(_can_affect_day_type(each, timezone) for each in series)]
    horizon = date(date.today().year + RECURRENCE_HORIZON_YEARS, 12, 31)
    if sum(_estimate_max_occurrences(file_name, series[0], timezone, horizon) for series in relevant) > MAX_OCCURRENCES:
        problem = f"{file_name} has more than {MAX_OCCURRENCES:,} occurrences of recurring events."
        raise MeterwatchError(f"{problem} Give them an end date, or export fewer years.")
    for series in relevant:
        occurrences = _expand_series(series, timezone, horizon)
        has_no_end = any("UNTIL" not in rule and "COUNT" not in rule for rule in _get_recurrence_rules(series[0]))
        # Some exporters encode an unbounded series as COUNT=99 or an UNTIL in the year 9999.
        is_unbounded = has_no_end or any(entry["DTSTART"].dt.year >= horizon.year for entry in occurrences)
        yield from (_parse_event(entry, timezone, is_unbounded) for entry in occurrences if not _is_cancelled(entry))


def _is_recurring(entry: Any) -> bool:
    return ("RRULE" in entry or "RDATE" in entry) and "RECURRENCE-ID" not in entry


def _can_affect_day_type(entry: Any, timezone: ZoneInfo) -> bool:
    event = _parse_event(entry, timezone)
    category = classify_title(event.title)
    return category in _DAY_TYPE_CATEGORIES or (event.start_time is None and category != TitleCategory.ROUTINE)


def _expand_series(series: list[Any], timezone: ZoneInfo, horizon: date) -> list[Any]:
    import icalendar
    import recurring_ical_events

    calendar = icalendar.Calendar()
    calendar.subcomponents = series
    first = min(_parse_event(entry, timezone).first for entry in series)
    until = max(horizon, first + timedelta(days=366)) + timedelta(days=1)
    return list(recurring_ical_events.of(calendar).between(first - timedelta(days=1), until))


def _get_recurrence_rules(entry: Any) -> list[Any]:
    rules = entry.get("RRULE", [])
    return rules if isinstance(rules, list) else [rules]


def _estimate_max_occurrences(file_name: str, entry: Any, timezone: ZoneInfo, horizon: date) -> float:
    """Bound the occurrence count of `entry` from its rules, so that an excess is rejected before expansion."""
    event, total = _parse_event(entry, timezone), 0.0
    for rule in _get_recurrence_rules(entry):
        period_days, interval = _DAYS_IN_PERIOD.get(str(rule["FREQ"][0]).upper()), rule.get("INTERVAL", [1])[0]
        is_subdaily = any(len(rule.get(key, ())) > 1 for key in ("BYHOUR", "BYMINUTE", "BYSECOND"))
        if not period_days or interval < 1 or is_subdaily:
            raise MeterwatchError(f'{file_name}: "{event.title}" repeats more than once a day. Delete that event.')
        last_ordinal = min(rule.get("UNTIL", [horizon])[0].toordinal(), horizon.toordinal())
        period_count = max(last_ordinal - event.first.toordinal(), 0) / period_days / interval
        by_weekday = sum(1 if len(day) > 2 else max(period_days // 7, 1) for day in rule.get("BYDAY", ()))
        by_date = len(rule.get("BYMONTHDAY", ())) * max(period_days // 30, 1) + len(rule.get("BYYEARDAY", ()))
        per_period = min(max(by_weekday, by_date, len(rule.get("BYMONTH", ())), 1), period_days)
        total += min((period_count + 1) * per_period, max(rule.get("COUNT", [0])[0], 0) or float("inf"))
    return total


def _parse_event(entry: Any, timezone: ZoneInfo, is_unbounded: bool = False) -> Event:
    title = " ".join(str(entry.get("SUMMARY", "")).split())[:200] or "Untitled event"
    raw_start = entry["DTSTART"].dt
    raw_end = entry["DTEND"].dt if "DTEND" in entry else raw_start + entry.decoded("DURATION", timedelta())
    start, end = _to_local_datetime(raw_start, timezone), _to_local_datetime(raw_end, timezone)
    has_time = isinstance(raw_start, datetime)
    if has_time and raw_start.time() == time() and end > start and not (raw_end - raw_start) % timedelta(days=1):
        start, end = raw_start.replace(tzinfo=None), raw_end.replace(tzinfo=None)  # whole days keep their dates
    if end < start and classify_title(title) in _DAY_TYPE_CATEGORIES:
        raise ValueError(f'"{title[:60]}" ends before it starts')
    # DTEND is exclusive, but some exporters set it equal to DTSTART.
    last = max(start, end - timedelta(seconds=1)).date()
    is_all_day = (not has_time or end - start >= timedelta(hours=6) or start.time() == time()) and start.hour < 10
    start_time, uid = None if is_all_day else start.time(), str(entry.get("UID", ""))
    return Event(title, start.date(), last, start_time, is_unbounded, uid=uid, sequence=_get_sequence(entry))


def _to_local_datetime(value: date, timezone: ZoneInfo) -> datetime:
    if not isinstance(value, datetime):
        return datetime.combine(value, time())
    return value.astimezone(timezone).replace(tzinfo=None) if value.tzinfo else value


def _validate_dates(file_name: str, events: list[Event]) -> None:
    def make_error(problem: str, event: Event) -> MeterwatchError:
        remedy = f'Check the year of "{event.title}" ({event.first} to {event.last}).'
        return MeterwatchError(f"{file_name} {problem}. {remedy}")

    for event in events:
        if not 1900 <= event.first.year <= event.last.year < 2300:
            raise make_error("has a date outside the years 1900 to 2299", event)
        if event.length_days > MAX_CLOSURE_DAYS and classify_title(event.title) in _DAY_TYPE_CATEGORIES:
            raise make_error(f"has an event of {event.length_days:,} days, over the limit of {MAX_CLOSURE_DAYS}", event)
    bounded = [event for event in events if not event.is_unbounded]
    if bounded and (max(event.last for event in bounded) - bounded[0].first).days > MAX_SPAN_YEARS * 366:
        median = bounded[len(bounded) // 2].first
        outlier = max(bounded, key=lambda event: max(abs(event.first - median), abs(event.last - median)))
        raise make_error(f"spans more than {MAX_SPAN_YEARS} years", outlier)
