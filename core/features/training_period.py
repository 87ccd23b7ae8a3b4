"""The dates that a model is trained on, and whether they hold enough readings."""

from datetime import date, timedelta

import pandas as pd

from ..domain.meter import Meter
from ..domain.settings import Settings
from ..domain.site import Site
from ..domain.time import DAY
from ..formatting import format_count

MIN_HISTORY_DAYS = 56
MIN_OBSERVED_DAYS = 14


def get_date_range(meter: Meter, timezone: str) -> tuple[date, date]:
    """Return the local dates of the first and last intervals of `meter`."""
    index = meter.readings.index
    return index[0].tz_convert(timezone).date(), index[-1].tz_convert(timezone).date()


def get_training_periods(site: Site, settings: Settings) -> dict[str, tuple[date, date]]:
    """Return the first and last training date of each meter that has readings.

    A meter that starts more than a week after the site trains for at least `MIN_HISTORY_DAYS`.
    """
    ranges = {name: get_date_range(meter, site.timezone) for name, meter in site.meters.items() if len(meter.readings)}
    if not ranges:
        return {}
    earliest = settings.learn_from or date.min
    site_first = max(min(first for first, _ in ranges.values()), earliest)
    site_day_count = (max(last for _, last in ranges.values()) - site_first).days + 1
    until = settings.learn_until or site_first + timedelta(site_day_count * 3 // 4 - 1)
    min_span = timedelta(MIN_HISTORY_DAYS - 1)
    return {
        name: (max(first, earliest), max(until, first + min_span) if first > site_first + timedelta(7) else until)
        for name, (first, _) in ranges.items()
    }


def describe_shortfall(meter: Meter, timezone: str, settings: Settings, period: tuple[date, date] | None) -> str | None:
    """Return why the training `period` of `meter` is too short and what it lacks, or None if it is sufficient."""
    if period is None:
        return f"{meter.name} has no readings."
    first, until = period
    last = get_date_range(meter, timezone)[1]
    day_count = max(((min(last, until) if settings.learn_until else last) - first).days + 1, 0)
    if day_count < MIN_HISTORY_DAYS:
        is_truncated = settings.learn_from or (settings.learn_until and last > until)
        remedy = "Learn up to a later date, or from an earlier one" if is_truncated else "Add more readings"
        return (
            f"{meter.name} has {format_count(day_count, 'day')} of readings to learn from, and eight weeks are "
            f"needed: {format_count(MIN_HISTORY_DAYS - day_count, 'more day')}. {remedy}."
        )
    hidden_day_count = settings.windows.gap_hours // 24 + settings.windows.output_hours // 24
    start, end = (pd.Timestamp(f"{day} 12:00Z") for day in (first, until - timedelta(hidden_day_count)))
    observed_days = meter.readings.loc[start:end].count() * (meter.interval / DAY)
    if observed_days < MIN_OBSERVED_DAYS:
        return (
            f"{meter.name} has only {observed_days:.0f} days' worth of readings to learn from before the gap, and "
            f"needs {MIN_OBSERVED_DAYS}. Add readings, shorten the gap, or learn up to a later date."
        )
    return None


def describe_history_shortfall(site: Site, settings: Settings, meter: str) -> str | None:
    """Return `describe_shortfall` for the meter named `meter`."""
    period = get_training_periods(site, settings).get(meter)
    return describe_shortfall(site.meters[meter], site.timezone, settings, period)
