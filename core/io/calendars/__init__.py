"""Calendars from iCalendar files, public holidays and date strings."""
