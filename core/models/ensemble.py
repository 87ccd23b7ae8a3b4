"""The schedule of a rolling ensemble: which days each member is fitted to, and which it predicts."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import TypeVar

import numpy as np

from ..features.history import History

T = TypeVar("T")

FOLD_COUNT = 4
MAX_TRAINING_DAYS = 730
MAX_REFIT_INTERVAL_DAYS = 92


@dataclass(frozen=True, eq=False)
class Member:
    """Members below `FOLD_COUNT` each omit one fold of the training period. Each later one replaces the oldest."""

    number: int
    visible_day_count: int
    """It is negative if the member was fitted before the first of the selected days."""
    refit_day: int
    max_lifetime_days: int
    is_training_day: np.ndarray
    day_weights: np.ndarray
    """The member's weight in each day's prediction. The weights of all members sum to 1."""

    def get_fit(self, history: History, name: str, fit: Callable[[], T]) -> T:
        """Return `fit()` or its stored result, for this member of the ensemble `name`."""
        return history.get_fit(f"{name} {self.number}", self.refit_day, self.max_lifetime_days, fit)


def list_member_days(history: History, interval_factor: int = 1) -> list[int]:
    """Return the first evaluation day, then each day that replaces the oldest member: quarterly after a year.

    The indices are those of the whole history, and only the first can be beyond its end.
    """
    days = [history.whole.first_evaluation_day]
    while True:
        interval = MAX_REFIT_INTERVAL_DAYS if days[-1] >= 360 else max(days[-1] // 10, 7)
        if (day := days[-1] + interval_factor * interval) >= history.whole.day_count:
            return days
        days.append(day)


def iterate_members(history: History, size: int = FOLD_COUNT, interval_factor: int = 1) -> Iterator[Member]:
    """Yield the members that predict the training period out of fold, and later days by the mean of `size` of them."""
    whole, offset = history.whole, history.day_offset
    days, (first_start, *later_starts) = np.arange(offset, whole.day_count), list_member_days(whole, interval_factor)
    # Blocked cross-validation, since adjacent days are correlated.
    folds = days // (14 if whole.training_day_count >= 168 else 7) % FOLD_COUNT
    starts = [first_start] * FOLD_COUNT + later_starts
    ends = starts[size:] + [whole.day_count] * size
    for number, (start, end) in enumerate(zip(starts, ends, strict=True)):
        if end <= offset:
            continue
        weights = (((days >= start) & (days < end)) / size).astype(np.float32)
        day_count = history.count_visible_days(start)
        if number < FOLD_COUNT:
            is_training_day = (days < day_count) & (folds != number)
            weights[(days < start) & (folds == number)] = 1
        else:
            is_training_day = (days < day_count) & (days >= day_count - MAX_TRAINING_DAYS)
        if weights.any():
            lifetime_days = size * interval_factor * MAX_REFIT_INTERVAL_DAYS
            yield Member(number, day_count - offset, start, lifetime_days, is_training_day, weights)
