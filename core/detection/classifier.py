"""The detector of abnormal use: a small neural network, trained on faults injected into real readings.

`python -m benchmarks.detection.train` derives every number in classifier.npz.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np

from ..domain.meter import HEATING_COMMODITIES
from ..features.rolling import fill_nan
from .detector import Alarm
from .residuals import MIN_RELATIVE_EXCESS, Residuals
from .statistics import compute_statistics

CLASSIFIER_PATH = Path(__file__).with_name("classifier.npz")
LOG_ODDS_PER_SCORE = 5
MAX_WINDOW_HOURS = 96
MIN_EXCESS_HOURS = 0.35
"""The smallest excess of an alarm, in hours of the mean load."""


@dataclass(frozen=True, eq=False)
class Classifier:
    layers: list[np.ndarray]
    """One row a unit: its weights, then its bias. The last layer gives the log-odds of high and of low use."""
    thresholds: np.ndarray
    """The log-odds that raise an alarm, for the sensitivities 1 to 5."""
    heating_offset: float
    """What gas and heat, which are more erratic, need beyond `thresholds` for the same rate of incidents."""
    range_quantiles: np.ndarray
    """Quantiles of log(true excess / estimated excess), in units of the estimate's relative uncertainty."""

    def predict_log_odds(self, statistics: np.ndarray) -> np.ndarray:
        for layer in self.layers[:-1]:
            statistics = layer[:, :-1] @ statistics
            statistics += layer[:, -1:]
            statistics.clip(0, np.inf, statistics)  # several times faster than `np.maximum`
        return np.asarray(self.layers[-1][:, :-1] @ statistics + self.layers[-1][:, -1:])

    def to_scores(self, log_odds: np.ndarray) -> np.ndarray:
        """Rescale `log_odds`, so that the default sensitivity raises an alarm at 1."""
        return np.asarray(1 + (log_odds - self.thresholds[2]) / LOG_ODDS_PER_SCORE)

    def save(self, path: Path) -> None:
        np.savez(path, *self.layers, **{name: each for name, each in vars(self).items() if name != "layers"})

    @staticmethod
    @cache
    def load(path: Path = CLASSIFIER_PATH) -> "Classifier":
        with np.load(path) as arrays:
            layers = [arrays[name] for name in sorted(arrays) if name.startswith("arr_")]
            return Classifier(layers, arrays["thresholds"], float(arrays["heating_offset"]), arrays["range_quantiles"])


def detect_abnormal_use(residuals: Residuals, threshold: float) -> Iterator[Alarm]:
    """Yield an alarm at each cell whose score reaches `threshold`, and whose residual has the alarm's sign."""
    first, slots, classifier = residuals.first_alarm_cell, residuals.slots_per_day, Classifier.load()
    if first >= len(residuals):
        return
    min_excess = MIN_EXCESS_HOURS * slots / 24
    offset = classifier.heating_offset * (residuals.meter.commodity in HEATING_COMMODITIES)
    # One product for each day, so that its rounding does not depend on the day from which a run resumes.
    statistics = compute_statistics(residuals)
    by_day = classifier.predict_log_odds(statistics.reshape(len(statistics), -1, slots).swapaxes(0, 1))
    all_scores = classifier.to_scores(by_day.swapaxes(0, 1).reshape(2, -1) - offset)
    for scores, sign, errors in zip(all_scores, (1, -1), (residuals.surplus, residuals.shortfall), strict=True):
        if not (scores >= threshold).any():
            continue
        z_scores = fill_nan(sign * residuals.values / (residuals.scale + 0.03 * residuals.mean_load))
        for index in (first + np.flatnonzero((scores >= threshold) & (errors[first:] > 0))).tolist():
            alarm = _locate_alarm(residuals, z_scores, index, sign, float(scores[index - first]))
            # On a very regular meter, a deviation may be certain and yet too small to act on.
            load = max(residuals.mean_load[index], 0.7 * residuals.training_load)
            excess = fill_nan(errors[alarm.window]).sum() / load
            if excess >= MIN_RELATIVE_EXCESS * alarm.length and excess * alarm.like_day_count >= min_excess:
                yield alarm


def _locate_alarm(residuals: Residuals, z_scores: np.ndarray, index: int, sign: int, score: float) -> Alarm:
    """Return the alarm with the trailing window that stands out most, and the like days on which that did too."""
    slots, recent = residuals.slots_per_day, z_scores[index::-1][: residuals.count_cells(MAX_WINDOW_HOURS)]
    # The exponent is above the 0.5 of independent errors, because these are autocorrelated.
    length = 1 + int(np.argmax(np.cumsum(recent) / np.arange(1, len(recent) + 1) ** 0.6))
    start, day, like_day_count = index + 1 - length, index // slots, 1
    for earlier in residuals.list_like_days(day, 3)[::-1] if length < 0.6 * slots else ():
        if z_scores[start - (day - earlier) * slots :][:length].sum() < 0.5 * recent[:length].sum():
            break
        like_day_count += 1
    return Alarm(index, slice(start, index + 1), score, sign, None, like_day_count, length >= slots)
