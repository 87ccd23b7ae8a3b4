"""Builders of small iCalendar files."""

from datetime import date, timedelta

from core.io.files import Upload


def make_event(title, first, last=None, *extra_lines):
    """Return the lines of an all-day event from `first` to `last`, inclusive."""
    start, end = date.fromisoformat(first), date.fromisoformat(last or first) + timedelta(days=1)
    return [f"SUMMARY:{title}", f"DTSTART;VALUE=DATE:{start:%Y%m%d}", f"DTEND;VALUE=DATE:{end:%Y%m%d}", *extra_lines]


def make_ics(*events, name="calendar.ics"):
    lines = [line for each in events for line in ("BEGIN:VEVENT", *each, "END:VEVENT")]
    return Upload(name, "\r\n".join(["BEGIN:VCALENDAR", "VERSION:2.0", *lines, "END:VCALENDAR", ""]).encode())
