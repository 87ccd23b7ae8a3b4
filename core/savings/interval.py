"""The 90% interval of an adjusted baseline, calibrated on buildings that had no works."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TypeVar

import numpy as np

MIN_PLACEBO_COUNT = 5
PLACEBO_QUANTILE = 0.75
"""Lower than 0.9, which a few dozen meters estimate poorly."""

Values = TypeVar("Values", float, np.ndarray)


@dataclass(frozen=True)
class Calibration:
    """`python -m benchmarks.savings.calibrate` derives these."""

    level_weight: float
    """The fraction of the baseline's most recent residual that persists."""
    drift: float
    """The half-width, relative to use, that a building's own change adds in a year."""
    noise: float
    """The half-width of a year's total, in multiples of the baseline's monthly CV(RMSE)."""
    level_uncertainty: float
    """The half-width of the level adjustment, as a fraction of the recent residual."""
    placebo_reference: float = 1
    """The usual `PLACEBO_QUANTILE` of an untreated meter's absolute error over its half-width."""

    def compute_level_factor(self, recent_residual: Values) -> Values:
        factor: Values = 1 + self.level_weight * recent_residual
        return factor

    def compute_half_width(
        self, regression_use: np.ndarray, recent_residual: Values, lag_years: np.ndarray, scatter: np.ndarray
    ) -> np.ndarray:
        """Return the half-width of the adjusted baseline over days on which the regression totals `regression_use`.

        Drift grows like a random walk over `lag_years`. `scatter` is from `FrozenBaseline.compute_scatter`.
        """
        drift = self.drift * self.compute_level_factor(recent_residual) * regression_use
        level = self.level_uncertainty * recent_residual * regression_use
        return np.asarray(np.sqrt(drift**2 * lag_years + level**2 + (self.noise * scatter) ** 2))

    def compute_placebo_factor(self, error_ratios: Sequence[float]) -> float:
        """Return the multiplier of the half-width that the untreated meters demand, less a standard error.

        It is at least 1: a steady majority says little about the rare large change that sets a 90% interval.
        """
        if len(error_ratios) < MIN_PLACEBO_COUNT:
            return 1.0
        factor = np.quantile(error_ratios, PLACEBO_QUANTILE) / self.placebo_reference
        return float(max(factor * np.exp(-1 / np.sqrt(len(error_ratios))), 1))


CALIBRATION = Calibration(level_weight=0.72, drift=0.124, noise=0.662, level_uncertainty=0.661, placebo_reference=0.626)


@dataclass(frozen=True)
class Estimate:
    """A value with its 90% interval."""

    value: float
    lower: float
    upper: float

    @staticmethod
    def from_half_width(value: float, half_width: float) -> "Estimate":
        return Estimate(float(value), float(value - half_width), float(value + half_width))

    def __add__(self, other: "Estimate") -> "Estimate":
        """Add the bounds too, which holds even if the errors are fully correlated."""
        return Estimate(self.value + other.value, self.lower + other.lower, self.upper + other.upper)

    def __truediv__(self, divisor: float) -> "Estimate":
        return Estimate(self.value / divisor, self.lower / divisor, self.upper / divisor)
