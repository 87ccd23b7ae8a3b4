"""The daily extremes of the classifier's statistics, which a later run reuses instead of a long warm-up."""

from dataclasses import dataclass, field

import numpy as np


@dataclass(eq=False)
class DailyExtremes:
    """A mutable cache of consecutive days, which are counted from the start of the uncropped residuals."""

    first_day: int = 0
    values: np.ndarray = field(default_factory=lambda: np.zeros((0, 0), np.float32))
    """One column a day."""

    @property
    def end_day(self) -> int:
        return self.first_day + int(self.values.shape[1])

    def select_days(self, first_day: int, end_day: int) -> "DailyExtremes":
        columns = slice(max(first_day - self.first_day, 0), max(end_day - self.first_day, 0))
        return DailyExtremes(max(first_day, self.first_day), self.values[:, columns])

    def find_first_missing_day(self, day: int) -> int:
        """Return the first day from `day` on that is not cached."""
        return self.end_day if self.first_day <= day < self.end_day else day

    def replace_from(self, day: int, values: np.ndarray) -> None:
        """Store `values` from `day` on, and keep the earlier days if they are adjacent."""
        if self.first_day < day <= self.end_day:
            self.values = np.hstack([self.values[:, : day - self.first_day], values])
        else:
            self.first_day, self.values = day, values
