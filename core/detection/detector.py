"""The protocol that every detector implements, and the alarms that it returns."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Protocol

from ..domain.incident_kind import Kind
from .residuals import Residuals


@dataclass(frozen=True)
class Alarm:
    """A detection at the cell `index`, of an anomaly in the cells `window`."""

    index: int
    window: slice
    score: float
    sign: int = 0
    """+1 for high use, -1 for low use and 0 for a meter fault."""
    meter_fault: Kind | None = None
    like_day_count: int = 1
    """The number of consecutive days of one type on which the hours of `window` were anomalous."""
    is_persistent: bool = False
    """Whether the detector tests for a shift that lasts a day or more."""

    @property
    def length(self) -> int:
        return int(self.window.stop - self.window.start)


class Detector(Protocol):
    def __call__(self, residuals: Residuals, threshold: float) -> Iterable[Alarm]:
        """Return alarms that score at least `threshold`; a meter fault needs only a score of 1.

        Whether an alarm is raised at `index` must not depend on later cells.
        """
