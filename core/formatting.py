"""Text forms of counts, amounts and dates."""

from datetime import date, datetime


def format_count(count: int, noun: str, plural: str = "") -> str:
    return f"1 {noun}" if count == 1 else f"{count:,} {plural or noun + 's'}"


def format_unit(unit: str) -> str:
    """Return the display form of `unit`. Files and commands use the ASCII form."""
    return unit.replace("m3", "m³")


def format_rate_unit(unit: str) -> str:
    """Return the unit of `unit` per hour."""
    return "kW" if unit in ("kWh", "kW") else f"{format_unit(unit)}/h"


def round_significant(value: float, digits: int = 3) -> float:
    """Round `value` to significant `digits`, so that an estimate does not look exact."""
    return float(f"{value:.{digits}g}")


def format_amount(value: float, unit: str) -> str:
    """Return `value` to three significant digits (two below 10), with `unit` unless that is a plain count."""
    digits = f"{round_significant(value):,.0f}" if abs(value) >= 10 else f"{round_significant(value, 2):g}"
    return f"{digits} {format_unit(unit)}".replace(" count", "")


def format_range(low: float, high: float, unit: str) -> str:
    """Return a range such as "380 to 460 kWh", or "" if both bounds round to the same amount."""
    low_text, high_text = (format_amount(bound, "count") for bound in (low, high))
    return "" if low_text == high_text else f"{low_text} to {format_amount(high, unit)}"


def format_money(amount: float, currency: str) -> str:
    """Return `amount` in whole units, after a currency sign or before a currency code."""
    sign, digits = "-" * (round(amount) < 0), f"{abs(amount):,.0f}"
    return f"{sign}{currency}{digits}" if len(currency) == 1 else f"{sign}{digits} {currency}"


def format_date(day: date, *, short: bool = False, weekday: bool = False, year: bool = True) -> str:
    """Return `day` as "6 March 2026". `short` abbreviates the names of the month and the weekday."""
    weekday_code, month_code = ("%a ", "%b") if short else ("%A ", "%B")
    return day.strftime(f"{weekday_code * weekday}{day.day} {month_code}{' %Y' * year}")


def format_timestamp(timestamp: datetime, *, weekday: bool = False, year: bool = True) -> str:
    """Return `timestamp` as "6 Mar 2026, 19:00", or without `year` as "6 Mar 19:00"."""
    return f"{format_date(timestamp, short=True, weekday=weekday, year=year)}{',' * year} {timestamp:%H:%M}"


def format_hours(hours: int) -> str:
    """Return `hours` in the largest unit that divides it, such as "4 weeks"."""
    size, unit = next((size, unit) for size, unit in ((168, "week"), (24, "day"), (1, "hour")) if hours % size == 0)
    return format_count(hours // size, unit) if hours else "none"
