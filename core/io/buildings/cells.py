"""The cells of the buildings table, to and from text as users type it."""

import re

from ...domain.calendar import WeeklyHours
from ...errors import MeterwatchError

M2_PER_SQUARE_FOOT = 0.09290304
SQUARE_FEET_PATTERN = r"(?:\b|(?<=\d))(?:sq(?:uare)?\.? ?(?:ft|feet|foot)\.?|ft\^?[2²]|g?sf)(?!\w)"
_SQUARE_METRES_PATTERN = r"m\^?[2²]|sq(?:uare)?\.? ?m(?:et(?:re|er)s)?|kvm"
_CURRENCY_PATTERN = r"^(?:[$€£¥]|kr\.?|[A-Z]{3}) ?| ?(?:[$€£¥]|kr\.?|[A-Z]{3})$"
_DAY_NAMES = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")
_DAY_GROUPS = {
    "weekdays?": "mon-fri",
    "weekends?": "sat-sun",
    "daily|every ?day|all week|7 days": "mon-sun",
    "m-f": "mon-fri",
}
_TIME = r"(\d{1,2})(?:[:.h]?(\d\d))?(?::00)? ?(?:([ap])\.?m\.?)?"
_HOURS_PATTERN = re.compile(rf"(?P<before>\D*?){_TIME}-{_TIME}(?P<after>\D*)")


def parse_area(text: str) -> float:
    """Return square metres, converted if `text` is in square feet. "1,200" and "1.200" are both 1200."""
    number, feet_count = re.subn(SQUARE_FEET_PATTERN, "", text, flags=re.I)
    number = re.sub(_SQUARE_METRES_PATTERN, "", number, flags=re.I)
    area = _parse_grouped_number(number)
    if not area:
        raise MeterwatchError(f'the floor area must be a number above 0, not "{text}"')
    return round(area * M2_PER_SQUARE_FOOT, 2) if feet_count else area


def parse_price(text: str) -> float:
    """Return the number in `text`, which may have a currency. A lone comma or point is the decimal mark."""
    number = re.sub(r" ?(?:/|per )? ?(?:kwh|therm|ccf|m[3³]|gal)$", "", text, flags=re.I)
    price = _parse_decimal(re.sub(_CURRENCY_PATTERN, "", number))
    if price is None:
        raise MeterwatchError(f'a price must be a number in the site\'s currency, such as 0.16, not "{text}"')
    return price


def parse_amount(text: str) -> float:
    """Return the amount of money in `text`, which may have a currency. "1,200" and "1.200" are both 1200."""
    amount = _parse_grouped_number(re.sub(_CURRENCY_PATTERN, "", text))
    if amount is None:
        raise MeterwatchError(f'an amount must be a number of at least 0, such as 12500, not "{text}"')
    return amount


def _parse_grouped_number(text: str) -> float | None:
    number = re.sub(r"(?<=\d)[ '’](?=\d{3})", "", text.strip())
    if re.fullmatch(r"[1-9]\d{0,2}([.,]\d{3})+", number) and not {".", ","} <= set(number):
        number = re.sub("[.,]", "", number)
    return _parse_decimal(number)


def _parse_decimal(text: str) -> float | None:
    """Return a number that is not negative, and whose last comma or point is the decimal mark."""
    match = re.fullmatch(r"(\d{0,12}|\d{1,3}(?:[.,]\d{3}){1,3})(?:[.,](\d+))?([eE][-+]?0?\d)?", text)
    return (
        float(f"0{re.sub('[.,]', '', match[1])}.{match[2] or 0}{match[3] or ''}")
        if match and (match[1] or match[2])
        else None
    )


def parse_opening_hours(text: str) -> WeeklyHours:
    """Parse text such as "Mon-Fri 07:30-16:00", "8am to 4pm" or "24/7". The days default to Monday to Friday."""
    words = re.sub(r" ?(?:[-–—]|(?<![a-z])(?:to|until|through)(?![a-z])) ?", "-", text.lower())
    words = re.sub(r"24 ?[/x] ?7|^always(?: open)?$|^24 ?h(?:ours|rs)?$", "mon-sun 0-24", words)
    for pattern, days in _DAY_GROUPS.items():
        words = re.sub(rf"\b(?:{pattern})\b", days, words)
    if match := _HOURS_PATTERN.fullmatch(re.sub(r"24 ?h(?:ours|rs)?\b", "0-24", words)):
        start, end = _parse_time(*match.groups()[1:4]), _parse_time(*match.groups()[4:7])
        if end < start <= 12 and not match[7] and not match[5].startswith("0"):  # as in "9-5"
            end += 12
        elif match[7] == "p" and not match[4] and start + 12 < end and not match[2].startswith("0"):  # as in "1-5pm"
            start += 12 * (start < 7)
        if max(start, end) <= 24 and (weekdays := _parse_weekdays(f"{match['before']} {match['after']}")):
            return WeeklyHours(weekdays, start, end)
    raise MeterwatchError(f'the opening hours must be one range, such as "Mon-Fri 07:30-16:00" or "24/7", not "{text}"')


def _parse_time(hour: str, minute: str | None, meridiem: str | None) -> float:
    """Return the decimal hour, which is above 24 for an invalid time."""
    if int(minute or 0) >= 60 or (meridiem and int(hour) > 12):
        return float("inf")
    return (int(hour) % 12 + 12 * (meridiem == "p") if meridiem else int(hour)) + int(minute or 0) / 60


def _parse_weekdays(text: str) -> tuple[int, ...]:
    """Return the weekdays of a list of names and ranges, or none if it has any other word."""
    weekdays: set[int] = set()
    for item in [each for each in re.findall(r"[^\s,;:&/()]+", text.replace(".", "")) if each != "and"] or ["mon-fri"]:
        ends = [[day for day, name in enumerate(_DAY_NAMES) if f"{name}s".startswith(end)] for end in item.split("-")]
        if len(ends) > 2 or any(len(days) != 1 for days in ends):
            return ()
        first, last = ends[0][0], ends[-1][0]
        weekdays.update((first + offset) % 7 for offset in range((last - first) % 7 + 1))
    return tuple(sorted(weekdays))


def format_opening_hours(hours: WeeklyHours) -> str:
    days = sorted(hours.weekdays)
    names = [_DAY_NAMES[day][:3].title() for day in days]
    is_range = len(days) > 2 and days[-1] - days[0] == len(days) - 1
    times = "-".join("{:02}:{:02}".format(*divmod(round(hour * 60), 60)) for hour in (hours.from_hour, hours.to_hour))
    return f"{f'{names[0]}-{names[-1]}' if is_range else ', '.join(names)} {times}"


def parse_people(text: str) -> tuple[str, ...]:
    """Split `text` into people. "Ann <ann@example.org>" is that address, and addresses may be separated by spaces."""
    people: list[str] = []
    for item in re.split(r"[;\n]", re.sub(r"[^;<>@\n]*<([^<>\s]+@[^<>\s]+)>", r";\1;", text)):
        for part in [item] if re.match(r"\s*(id|group|role):", item) else item.split(","):
            addresses = re.findall(r"[^\s()<>/]*@[^\s()<>/]+", part.replace("mailto:", ""))
            people += addresses if addresses and not re.match(r"\s*(id|group|role):", part) else [part.strip()]
    return tuple(dict.fromkeys(filter(None, people)))
