"""When a building is empty: from its opening hours or, if they are not set, from assumptions and its own profile."""

import numpy as np

from ..features.rolling import fill_nan
from .hourly import HOURS, HourlyLoad, compute_overlap

ASSUMED_OPENING_HOURS = (8.0, 16.0)
"""With the warm-up, they start when the default calendar does."""
WARM_UP_HOURS, HEATING_WARM_UP_HOURS, RUN_DOWN_HOURS = 1.0, 1.5, 1.0
LATE_OPENING_PROBABILITY = 0.8
"""That a building with assumed hours does not need its plant from 06:00."""
MAX_FLAT_RATIO = 1.3
"""Of a working day's mean in the assumed hours to its lowest hour."""
MAX_FLEXIBLE_ARRIVAL = 0.9
"""The fraction of the morning's rise that has happened by 09:00."""
DEPARTURE_DECAY = 0.7
"""The fraction of the people in a building with flexible hours who stay for each further hour."""
MIN_HOURLY_DEPARTURE, MAX_RESIDUAL_RISE = 0.04, 0.05
"""Of the rise at midday: the fall in each hour while people leave, and the rise at which they have left."""
CLOSED_DAY_OCCUPANCY = 0.12
"""The fraction of those people who come in on a closed day."""
MIN_MIDDAY_RISE, MIN_EVENING_RISE = 0.45, 0.35
"""Of closed days above their nights, relative to the midday of working days, in a building that is in daily use."""
MIN_COPIED_RISE, MIN_COPIED_EVENING_RISE = 0.85, 0.6
"""From this midday rise, closed days are a copy of working days, and need this evening rise instead."""
MIN_OPEN_RISE = 0.7
"""From this midday rise, closed days that start later than working days are days of opening."""
MAX_CLOSED_ARRIVAL = 2 / 3
"""The fraction of midday's rise that closed days have reached from 08:00 to 10:00, relative to working days."""
ARRIVAL, MIDDAY, EVENING = slice(8, 10), slice(10, 15), slice(18, 21)


def get_opening_hours(load: HourlyLoad) -> tuple[float, float]:
    """Return the hours of opening and of closing, which is above 24 if it is past midnight."""
    if not load.has_opening_hours:
        return ASSUMED_OPENING_HOURS
    hours = load.calendar.opening_hours
    return hours.from_hour, hours.from_hour + ((hours.to_hour - hours.from_hour) % 24 or 24)


def compute_empty_fractions(load: HourlyLoad, margin_hours: float = 0) -> np.ndarray:
    """Return the fraction of each hour of a working day outside the opening hours, warm-up, run-down and margin."""
    opening, closing = get_opening_hours(load)
    warm_up = HEATING_WARM_UP_HOURS if load.is_heating else WARM_UP_HOURS
    start, end = opening - warm_up - margin_hours, closing + RUN_DOWN_HOURS + margin_hours
    return np.asarray(1 - compute_overlap(HOURS, start, end))


def discount_uncertain_hours(load: HourlyLoad, excess: np.ndarray) -> np.ndarray:
    """Return `excess` without load that starts at 06:00 or stops by 18:00, which assumed hours cannot call waste."""
    excess = excess.copy()
    # Part of a heating meter's hour is already in `HEATING_WARM_UP_HOURS`.
    excess[:, 6] = np.minimum(excess[:, 6], excess[:, 5]) * (1 if load.is_heating else LATE_OPENING_PROBABILITY)
    excess[:, 17] = np.minimum(excess[:, 17], excess[:, 18])
    return excess


def is_flat(load: HourlyLoad) -> bool:
    """Return whether working days are hardly above their nights, as in a building that works around the clock."""
    profile = load.working_profile
    is_unknown = load.has_schedule and not load.has_opening_hours
    return bool(is_unknown and profile[8:16].mean() < MAX_FLAT_RATIO * profile.min())


def is_in_daily_use(load: HourlyLoad) -> bool:
    """Return whether the hours are not set, and closed days are busy, from a later hour or into the evening.

    On a heating meter, that is more often a time switch.
    """
    is_closed, is_open = load.is_counted & load.is_closed, load.is_counted & ~load.is_closed
    if load.has_opening_hours or load.is_heating or not (is_closed.any() and is_open.any()):
        return False
    rises = _compute_rises(load)
    working = abs(rises[is_open, MIDDAY].mean())
    midday, evening = (rises[is_closed, hours].mean() for hours in (MIDDAY, EVENING))
    # People arrive later on closed days. A time switch does not.
    arrival, working_arrival = (rises[days, ARRIVAL].mean() for days in (is_closed, is_open))
    is_later = arrival * working < MAX_CLOSED_ARRIVAL * working_arrival * midday
    is_later &= midday > MIN_OPEN_RISE * working
    is_copy = midday > MIN_COPIED_RISE * working  # as a time switch that ignores weekends would give
    min_evening = MIN_COPIED_EVENING_RISE if is_copy else MIN_EVENING_RISE
    return bool(midday > MIN_MIDDAY_RISE * working and (is_later or evening > min_evening * working))


def estimate_occupant_use(load: HourlyLoad) -> np.ndarray:
    """Return the rate, above the rest level, that people draw outside the assumed hours if those are flexible."""
    if not has_flexible_hours(load):
        return np.zeros(load.rates.shape)
    rises, closing = _compute_rises(load), ASSUMED_OPENING_HOURS[1]
    remaining = np.where(closing <= HOURS, DEPARTURE_DECAY ** (HOURS - closing), 0)
    evenings = np.outer(np.maximum(fill_nan(rises[:, 13:16].mean(1)), 0), remaining)
    visitors = CLOSED_DAY_OCCUPANCY * np.maximum(load.working_profile - load.working_profile[:3].mean(), 0)
    use = np.where(load.is_closed[:, None], visitors, evenings)
    # What is usual on Saturdays and not on Sundays is a sixth working day. A forgotten time switch runs on both.
    saturdays, sundays = (load.is_counted & load.is_closed & (load.dates.day_of_week == each) for each in (5, 6))
    if saturdays.any() and sundays.any():
        use[saturdays] += np.maximum(np.median(rises[saturdays], 0) - np.median(rises[sundays], 0), 0)
    return use


def _compute_rises(load: HourlyLoad) -> np.ndarray:
    """Return the rates above each day's mean from 00:00 to 03:00."""
    return np.asarray(load.rates - load.rates[:, :3].mean(1, keepdims=True))


def has_gradual_departure(load: HourlyLoad) -> bool:
    """Return whether the hours are flexible, and the evening falls in every hour, without the plateau of plant."""
    rise = load.working_profile - load.working_profile.min()
    evening, midday = rise[int(ASSUMED_OPENING_HOURS[1]) : EVENING.stop + 1], rise[MIDDAY].mean()
    is_falling = (-np.diff(evening) > MIN_HOURLY_DEPARTURE * midday) | (evening[1:] < MAX_RESIDUAL_RISE * midday)
    return bool(has_flexible_hours(load) and is_falling.all())


def has_flexible_hours(load: HourlyLoad) -> bool:
    """Return whether the hours are not set, and the load rises gradually, as when people come and go as they like."""
    rise = load.working_profile - load.working_profile.min()
    is_unknown = not (load.has_opening_hours or load.is_heating)
    return bool(is_unknown and rise[8] < MAX_FLEXIBLE_ARRIVAL * rise[10:13].mean())
