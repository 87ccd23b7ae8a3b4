"""95% confidence intervals for metrics, by a block bootstrap of whole weeks, since errors are autocorrelated."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import cycle
from typing import Literal, NamedTuple

import numpy as np
import pandas as pd
import scipy  # loads `scipy.stats`, which takes a second, on first use

from .metrics import compute_metrics

MIN_WEEKS = 6
_RESAMPLE_COUNT = 300


class ConfidenceInterval(NamedTuple):
    value: float
    low: float
    high: float


@dataclass(frozen=True, eq=False)
class BootstrapScores:
    """One run's metrics, one column each. Runs on the same rows get the same resamples, so differences are paired."""

    by_seed: pd.DataFrame
    resampled: pd.DataFrame
    week_count: int

    @staticmethod
    def from_predictions(observed: np.ndarray, by_seed: Sequence[np.ndarray], weeks: np.ndarray) -> "BootstrapScores":
        """Resample `weeks`, cycling through the predictions `by_seed`, so that intervals include seed variance."""
        blocks = [np.flatnonzero(weeks == week) for week in np.unique(weeks)]
        draws = np.random.default_rng(0).integers(len(blocks), size=(_RESAMPLE_COUNT, len(blocks)))
        resampled = []
        for block_indices, predicted in zip(draws, cycle(by_seed)):
            rows = np.concatenate([blocks[index] for index in block_indices])
            resampled.append(compute_metrics(observed[rows], predicted[rows]))
        seed_scores = pd.DataFrame([compute_metrics(observed, predicted) for predicted in by_seed])
        return BootstrapScores(seed_scores, pd.DataFrame(resampled), len(blocks))

    def estimate_metric(self, metric: str) -> ConfidenceInterval:
        value, low, high = self._make_interval(self.by_seed[metric].mean(), self.resampled[metric])
        minimum, maximum = (-np.inf, 1) if metric == "r2" else (0, np.inf)
        return ConfidenceInterval(value, max(low, minimum), min(high, maximum))

    def estimate_difference(self, reference: "BootstrapScores", metric: str) -> ConfidenceInterval:
        """Return this run's `metric` minus that of `reference`."""
        value = self.by_seed[metric].mean() - reference.by_seed[metric].mean()
        return self._make_interval(value, self.resampled[metric] - reference.resampled[metric])

    def classify_difference(
        self, reference: "BootstrapScores", metric: str
    ) -> Literal["better", "worse", "no clear difference", "too little data"]:
        if self.week_count < MIN_WEEKS:
            return "too little data"
        difference = self.estimate_difference(reference, metric)
        if not (difference.low > 0 or difference.high < 0):
            return "no clear difference"
        return "better" if (difference.value > 0) == (metric == "r2") else "worse"

    def _make_interval(self, value: float, resampled: pd.Series) -> ConfidenceInterval:
        """Return a Student's t interval from the bootstrap standard error: percentiles undercover with few weeks."""
        degrees_of_freedom = self.week_count - 1 or np.nan
        correction = np.sqrt(self.week_count / degrees_of_freedom)
        half_width = scipy.stats.t.ppf(0.975, degrees_of_freedom) * resampled.std() * correction
        return ConfidenceInterval(float(value), float(value - half_width), float(value + half_width))
