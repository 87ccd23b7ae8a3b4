"""Build a `Calendar` from a country code, iCalendar files and date strings."""

import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import replace
from datetime import date
from functools import cache
from pathlib import Path

from ...domain.calendar import Calendar, DayRange, DayType
from ...errors import MeterwatchError
from ..files import Upload
from ..limits import MAX_SPAN_YEARS
from .school import CalendarFile, build_school_calendar, read_calendar_file

MIN_REGION_FRACTION = 0.75
"""A holiday in this fraction of a country's regions is needed by nearly every site."""


def build_calendar(
    timezone: str,
    country: str | None = None,
    region: str | None = None,
    ics: Iterable[Path | Upload | CalendarFile] = (),
    closed: Iterable[str] = (),
    half: Iterable[str] = (),
    base: Calendar = Calendar(),
) -> Calendar:
    """Return `base` with public holidays, the `ics` files, then the `half` and `closed` dates, in rising precedence."""
    calendar = set_public_holidays(base, country, region) if country or region else base
    # A stored calendar may predate this rule, so repeating its country is not an error.
    is_changed = (calendar.country, calendar.region) != (base.country, base.region)
    if is_changed and (problem := describe_missing_region(calendar.country, calendar.region)):
        codes = ", ".join(f"{calendar.country}-{code}" for code in list_regions(calendar.country or ""))
        raise MeterwatchError(f"{problem} Give one of {codes}.", "holidays")
    if files := [each if isinstance(each, CalendarFile) else read_calendar_file(each, timezone) for each in ics]:
        calendar = build_school_calendar(files, calendar.opening_hours.weekdays).merge_into(calendar)
    for day_range in (*parse_day_ranges(half, "half", "half"), *parse_day_ranges(closed, "closed", "closed")):
        calendar = calendar.with_range(day_range)
    return calendar


def set_public_holidays(calendar: Calendar, country: str | None, region: str | None = None) -> Calendar:
    """Return `calendar` with the holidays of `country`, an ISO 3166 code that may include `region`, as in `US-MA`."""
    import holidays  # slow to import
    from holidays.registry import EntityLoader

    code, _, suffix = (country or "").strip().upper().replace("_", "-").partition("-")
    region = (region or suffix).strip() or None
    if not code:
        if region:
            raise MeterwatchError(f'Region "{region}" requires a country. Give both, as in US-MA.', "holidays")
        return replace(calendar, country=None, region=None)
    if code not in EntityLoader.get_country_codes():
        message = f'No public holidays are known for "{country}". Give a country code such as US, GB-ENG or NO.'
        raise MeterwatchError(message, "holidays")
    entity = holidays.country_holidays(code)
    if region:
        aliases = {**{each: each for each in entity.subdivisions}, **entity.subdivisions_aliases}
        match = next((each for alias, each in aliases.items() if alias.casefold() == region.casefold()), None)
        if not match:
            remedy = f"Give one of {', '.join(entity.subdivisions)}" if entity.subdivisions else "Omit the region"
            raise MeterwatchError(f'{code} has no region "{region}". {remedy}.', "holidays")
        region = match
    return replace(calendar, country=entity.country, region=region)


@cache
def describe_missing_region(country: str | None, region: str | None) -> str | None:
    """Return the problem if `region` is None, and `country` alone lacks holidays that nearly all its regions have."""
    if region or not country:
        return None
    import holidays

    years = range(2024, 2027)  # fixed, so that a code that is accepted today stays accepted
    national = holidays.country_holidays(country, years=years)
    allowed_exception_count = len(national.subdivisions) * (1 - MIN_REGION_FRACTION)
    region_counts, names = Counter[date](), dict[date, str]()
    for index, code in enumerate(national.subdivisions, 1):
        regional = holidays.country_holidays(country, code, years=years)
        names |= {day: name for day, name in regional.items() if day not in national and day.weekday() < 5}
        region_counts.update(day for day in regional if day in names)
        missing = sorted(day for day, count in region_counts.items() if index - count <= allowed_exception_count)
        if not missing and index > allowed_exception_count:
            return None  # no holiday can reach the fraction, so the slow remaining regions are skipped
    if not national.subdivisions:
        return None
    return f"The public holidays of {country} depend on the region: without one, {names[missing[0]]} would be missing."


def list_countries() -> dict[str, str]:
    """Return the name of each country with known public holidays, by code."""
    from holidays.registry import COUNTRIES

    return {code: re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name) for name, code, *_ in COUNTRIES.values()}


def list_regions(country: str) -> dict[str, str]:
    """Return the name of each subdivision of `country`, by code."""
    import holidays

    entity = holidays.country_holidays(country)
    names = {code: name for name, code in reversed(entity.subdivisions_aliases.items())}
    return {code: names.get(code, code) for code in entity.subdivisions}


def parse_day_ranges(texts: Iterable[str], day_type: DayType, parameter: str | None = None) -> list[DayRange]:
    """Parse `DATE[..DATE]` items separated by commas, semicolons or newlines. An error carries `parameter`."""
    ranges = []
    for text in filter(None, map(str.strip, re.split(r"[,;\n]", "\n".join(texts)))):
        bounds = re.split(r"\s*(?:\.{2,3}|\bto\b|\s-\s|[\N{EN DASH}\N{HORIZONTAL ELLIPSIS}])\s*", text, maxsplit=1)
        first, last = parse_date(bounds[0], parameter), parse_date(bounds[-1], parameter)
        if last < first:
            raise MeterwatchError(f'"{text}" ends before it starts. Put the earlier date first.', parameter)
        if (last - first).days > MAX_SPAN_YEARS * 366:
            raise MeterwatchError(f'"{text}" spans more than {MAX_SPAN_YEARS} years. Check its years.', parameter)
        ranges.append(DayRange(first, last, day_type))
    return ranges


def parse_date(text: str, parameter: str | None = None) -> date:
    """Parse `text` as year-month-day, the only unambiguous order. An error carries `parameter`."""
    if not (match := re.fullmatch(r"((?:19|20)\d\d)[-/.](\d\d?)[-/.](\d\d?)", text.strip())):
        message = f'"{text}" is not a date. Write it as 2026-02-16, or a range as 2026-02-16..2026-02-20.'
        raise MeterwatchError(message, parameter)
    try:
        return date(*map(int, match.groups()))
    except ValueError as error:
        raise MeterwatchError(f'"{text}" is not a date: {error}. Write it as year-month-day.', parameter) from error
