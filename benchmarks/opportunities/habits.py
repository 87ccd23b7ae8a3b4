"""Wasteful habits, each a function that returns the quantity to add to every hourly reading of a meter."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd


@dataclass(frozen=True)
class Hours:
    """One value per reading."""

    load: np.ndarray
    local: pd.DatetimeIndex
    hour: np.ndarray
    day: np.ndarray
    is_closed: np.ndarray
    temperature: np.ndarray
    mean: float

    def select(self, keys: np.ndarray, fraction: float) -> np.ndarray:
        """Return a mask of a random `fraction` of the distinct `keys`."""
        return np.random.default_rng(int(self.mean * 1000)).random(keys.max() + 2)[keys] < fraction

    def get_daily_mean(self, values: np.ndarray, first: int = 0, last: int = 23) -> np.ndarray:
        selected = np.where((self.hour >= first) & (self.hour <= last), values, np.nan)
        return pd.Series(selected).groupby(self.day).transform("mean").to_numpy()

    def raise_to(self, level: np.ndarray, mask: np.ndarray) -> np.ndarray:
        return np.fmax(level - self.load, 0) * mask


def add_nights(h: Hours, size: float, fraction: float, hours: tuple[int, int], weekends: bool = False) -> np.ndarray:
    night = h.day - (h.hour < 12)
    is_night = (h.hour >= hours[0]) | (h.hour < hours[1])
    return size * h.mean * is_night * h.select(night, fraction) * (weekends | ~np.roll(h.is_closed, 12))


def hold_nights(h: Hours, fraction: float) -> np.ndarray:
    level = np.roll(h.get_daily_mean(h.load, 10, 14), 12)
    return h.raise_to(level, add_nights(h, 1, fraction, (18, 6)) > 0)


def add_weekends(h: Hours, size: float, fraction: float, hours: tuple[int, int]) -> np.ndarray:
    week = (h.day + h.local[0].day_of_week) // 7
    mask = (h.local.day_of_week >= 5) & (h.hour >= hours[0]) & (h.hour < hours[1])
    return size * h.mean * mask * h.select(week, fraction)


def copy_working_day(h: Hours, fraction: float, holidays: bool = False) -> np.ndarray:
    level = pd.Series(np.where(h.is_closed, np.nan, h.load)).groupby(h.hour).ffill().to_numpy()
    week = (h.day + h.local[0].day_of_week) // 7
    return h.raise_to(level, (h.is_closed if holidays else h.local.day_of_week >= 5) & h.select(week, fraction))


def add_holidays(h: Hours, size: float) -> np.ndarray:
    return size * h.mean * h.is_closed * (h.local.day_of_week < 5) * (h.hour >= 7) * (h.hour < 17)


def add_working_hours(h: Hours, size: float, hours: tuple[int, int], fraction: float = 1) -> np.ndarray:
    return size * h.mean * ~h.is_closed * (h.hour >= hours[0]) * (h.hour < hours[1]) * h.select(h.day, fraction)


def shift_schedule(h: Hours, hours: int) -> np.ndarray:
    """Repeat the morning `hours` earlier if that is negative, or else the afternoon `hours` later."""
    return h.raise_to(np.roll(h.load, hours), ~h.is_closed & ((h.hour < 10) if hours < 0 else (h.hour >= 14)))


def add_constant(h: Hours, size: float, months: range | tuple[int, ...] = range(1, 13)) -> np.ndarray:
    return size * h.mean * h.local.month.isin(months)


def add_constant_in_blocks(h: Hours, size: float, fraction: float) -> np.ndarray:
    return size * h.mean * h.select(h.day // 42, fraction)


def add_constant_except(h: Hours, size: float, first_day: int, day_count: int, period: int = 730) -> np.ndarray:
    return size * h.mean * ((h.day - first_day) % period >= day_count)


def hold_working_hours(h: Hours, hours: tuple[int, int]) -> np.ndarray:
    return h.raise_to(h.get_daily_mean(h.load, 9, 14), add_working_hours(h, 1, hours) > 0)


def add_step(h: Hours, size: float, first_day: int) -> np.ndarray:
    return size * h.mean * (h.day >= first_day)


def add_warm_days(h: Hours, size: float, min_c: float, fraction: float = 1, hours: tuple[int, int] = (0, 24)):
    mask = (h.get_daily_mean(h.temperature) > min_c) & (h.hour >= hours[0]) & (h.hour < hours[1])
    return size * h.mean * mask * h.select(h.day, fraction)


def add_cold_closed_days(h: Hours, size: float) -> np.ndarray:
    return size * h.mean * h.is_closed * np.fmax(14 - h.get_daily_mean(h.temperature), 0) / 7


Habit = Callable[[Hours], np.ndarray]
HABITS: dict[tuple[str, str], Habit] = {
    ("nights", "30% of working nights, 20-06, +50%"): partial(add_nights, size=0.5, fraction=0.3, hours=(20, 6)),
    ("nights", "half of all nights, 22-05, +25%"): partial(
        add_nights, size=0.25, fraction=0.5, hours=(22, 5), weekends=True
    ),
    ("nights", "a third of nights held at the day's level"): partial(hold_nights, fraction=1 / 3),
    ("nights", "every working night, 19-06, +30%"): partial(add_nights, size=0.3, fraction=1, hours=(19, 6)),
    ("nights", "every night, 22-05, +40%"): partial(add_nights, size=0.4, fraction=1, hours=(22, 5), weekends=True),
    ("closed days", "every weekend, 08-17, +40%"): partial(add_weekends, size=0.4, fraction=1, hours=(8, 17)),
    ("closed days", "every weekend, all day, +25%"): partial(add_weekends, size=0.25, fraction=1, hours=(0, 24)),
    ("closed days", "40% of weekends, all day, +40%"): partial(add_weekends, size=0.4, fraction=0.4, hours=(0, 24)),
    ("closed days", "half of weekends as working days"): partial(copy_working_day, fraction=0.5),
    ("closed days", "every weekend as working days"): partial(copy_working_day, fraction=1),
    ("closed days", "every closed day as a working day"): partial(copy_working_day, fraction=1, holidays=True),
    ("closed days", "every weekend halfway to a working day"): lambda h: copy_working_day(h, 1) / 2,
    ("closed days", "public holidays, 07-17, +80%"): partial(add_holidays, size=0.8),
    ("closed days", "by degree days, about +30%"): partial(add_cold_closed_days, size=0.3),
    ("early start", "03-06, +50%"): partial(add_working_hours, size=0.5, hours=(3, 6)),
    ("early start", "04-07, +30%"): partial(add_working_hours, size=0.3, hours=(4, 7)),
    ("early start", "half of days, 02-06, +60%"): partial(add_working_hours, size=0.6, hours=(2, 6), fraction=0.5),
    ("early start", "the morning 3 h earlier"): partial(shift_schedule, hours=-3),
    ("early start", "05-07, +60%"): partial(add_working_hours, size=0.6, hours=(5, 7)),
    ("early start", "04-07 at the day's level"): partial(hold_working_hours, hours=(4, 7)),
    ("late stop", "17-21 at the day's level"): partial(hold_working_hours, hours=(17, 21)),
    ("late stop", "18-22, +40%"): partial(add_working_hours, size=0.4, hours=(18, 22)),
    ("late stop", "half of days, 17-20, +60%"): partial(add_working_hours, size=0.6, hours=(17, 20), fraction=0.5),
    ("late stop", "the afternoon 3 h later"): partial(shift_schedule, hours=3),
    ("baseload", "+20% from the fourth month on"): partial(add_step, size=0.2, first_day=90),
    ("baseload", "+20% from the ninth month on"): partial(add_step, size=0.2, first_day=245),
    ("baseload", "+20% in 60% of six-week blocks"): partial(add_constant_in_blocks, size=0.2, fraction=0.6),
    ("baseload", "+20% from April to December"): partial(add_constant, size=0.2, months=range(4, 13)),
    ("baseload", "+20% except in July and August"): partial(
        add_constant, size=0.2, months=(1, 2, 3, 4, 5, 6, 9, 10, 11, 12)
    ),
    ("baseload", "+20% in the second year"): partial(add_step, size=0.2, first_day=365),
    ("baseload", "+10% in the second year"): partial(add_step, size=0.1, first_day=365),
    ("baseload", "+30% in the last six months"): partial(add_step, size=0.3, first_day=547),
    ("baseload", "+25% except in the first September and October"): partial(
        add_constant_except, size=0.25, first_day=243, day_count=61
    ),
    ("baseload", "+25% in three weeks of four"): partial(
        add_constant_except, size=0.25, first_day=0, day_count=7, period=28
    ),
    ("baseload", "+20% always"): partial(add_constant, size=0.2),
    ("warm weather", "days above 15 °C, +40%"): partial(add_warm_days, size=0.4, min_c=15),
    ("warm weather", "half of days above 16 °C, 06-18, +100%"): partial(
        add_warm_days, size=1, min_c=16, fraction=0.5, hours=(6, 18)
    ),
    ("warm weather", "June to August, +40%"): partial(add_constant, size=0.4, months=(6, 7, 8)),
}
"""By habit and shape. A size is relative to the meter's mean load."""
