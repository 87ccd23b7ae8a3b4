"""What a later run needs in order to resume a meter's detection, and the day from which it may do so."""

import zlib
from dataclasses import dataclass, field

import numpy as np

from ..domain.incident import Incident
from .extremes import DailyExtremes


@dataclass(frozen=True, eq=False)
class Checkpoint:
    """The incidents that the detectors raised. Days are counted from the start of the prediction."""

    checksums: np.ndarray = field(default_factory=lambda: np.zeros(0, np.uint64))
    """Of the inputs of each day but the last, which may be incomplete."""
    incidents: tuple[Incident, ...] = ()
    spans: tuple[tuple[int, int], ...] = ()
    """The first day and the exclusive end day of the span of each incident's `IncidentTracker`."""
    extremes: DailyExtremes = field(default_factory=DailyExtremes)

    def find_resume_day(self, last_day: int) -> int:
        """Return the latest day up to `last_day` whose start no span crosses."""
        for first_day, end_day in sorted(self.spans, reverse=True):
            if first_day < last_day < end_day:
                last_day = first_day
        return last_day


@dataclass(frozen=True, eq=False)
class LossCheckpoint:
    """The lost output of a generation or export meter. Days are counted from its first reading."""

    checksums: np.ndarray = field(default_factory=lambda: np.zeros(0, np.uint64))
    """Of the inputs of each day."""
    reset_days: tuple[int, ...] = ()
    """The days that start with every CUSUM at zero."""
    losses: tuple[tuple[int, int, int, float, float], ...] = ()
    """The start, end, day of raising, retained fraction and evidence of each loss that has ended."""


@dataclass(frozen=True, eq=False)
class DetectionState:
    """The result of detection on one meter. Any state is a valid input, since each part validates itself."""

    incidents: tuple[Incident, ...] = ()
    """Of the detectors and the rules, without costs."""
    checkpoint: Checkpoint = field(default_factory=Checkpoint)
    loss_checkpoint: LossCheckpoint = field(default_factory=LossCheckpoint)


def hash_rows(matrix: np.ndarray) -> np.ndarray:
    """Return a checksum of each row of a C-contiguous `matrix`."""
    return np.fromiter(map(zlib.crc32, matrix), np.uint64, len(matrix))
