"""The fitted parameters of a model, which a later run reuses for as long as their inputs are unchanged."""

import pickle
import zlib
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import TypeVar

import numpy as np

T = TypeVar("T")
Entries = dict[tuple[str, int], tuple[int, int, float, bytes]]
"""By name and refit day: the number of days fitted to, their checksum, the first day not served, and a zlib pickle."""
StoredFits = tuple[int, Entries]
"""`Fits.first_day` and `Fits.entries`."""

MIN_COMPRESSED_BYTES = 5000
"""Smaller fits are coefficients, which hardly compress. Trees shrink to a third."""


@dataclass(eq=False)
class Fits:
    """A memo of fits. Days are indices from the start of training. A fit may contain no class of this package."""

    checksums: np.ndarray
    """For each day, a checksum of the inputs up to its end."""
    first_day: int = 0
    """The fits that serve only earlier days have been dropped."""
    entries: Entries = field(default_factory=dict)

    @staticmethod
    def restore(checksums: np.ndarray, stored: StoredFits | None) -> "Fits":
        """Return those of the `stored` fits that were fitted to inputs with these `checksums`."""
        first_day, entries = stored or (0, {})
        valid_entries = {
            key: (day_count, checksum, end_day, content)
            for key, (day_count, checksum, end_day, content) in entries.items()
            if day_count <= len(checksums) and checksum == checksums.item(day_count - 1)
        }
        return Fits(checksums, first_day, valid_entries)

    @property
    def last_refit_day(self) -> int:
        """It is -1 without fits. No fit that is due by this day, and serves `first_day` or later, is missing."""
        return max((refit_day for _, refit_day in self.entries), default=-1)

    def get_or_fit(self, name: str, refit_day: int, day_count: int, end_day: float, fit: Callable[[], T]) -> T:
        """Return `fit()`, which must depend on the first `day_count` days only, and serve none from `end_day` on."""
        if entry := self.entries.get((name, refit_day)):
            return pickle.loads(zlib.decompress(entry[-1]))  # type: ignore[no-any-return]
        value = fit()
        content = pickle.dumps(value)
        content = zlib.compress(content, level=int(len(content) >= MIN_COMPRESSED_BYTES))
        self.entries[name, refit_day] = day_count, self.checksums.item(day_count - 1), end_day, content
        return value

    def export(self, first_predicted_day: int, retained_day_count: int) -> StoredFits:
        """Return the fits that serve the last `retained_day_count` days, after a run from `first_predicted_day`."""
        first_day = max(min(self.first_day, first_predicted_day), self.last_refit_day - retained_day_count)
        return first_day, {key: entry for key, entry in self.entries.items() if entry[2] > first_day}
