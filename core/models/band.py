"""The 95% prediction interval: a model of the error's scale, times conformal quantiles of the scaled residuals."""

import numpy as np

from ..arrays import count_run_lengths
from ..features.history import History
from ..features.rolling import (
    average_past_days,
    compute_decay_weights,
    compute_mean,
    fill_nan,
    match_past_days,
    smooth_slots,
)
from .prediction import NOVELTIES
from .ridge import iterate_refits, predict_expanding_ridge

COVERAGE = 0.955
"""Of past residuals. Future residuals are slightly larger, which reduces it to 95%."""
SCALE_WINDOW_DAYS = 28
CALIBRATION_DAYS = 365
MIN_CALIBRATION_SIZE = 40
MAX_QUANTILE_GROWTH = 1.3


def estimate_scale(
    history: History, predicted: np.ndarray, occupancy: np.ndarray, uncertainties: list[np.ndarray]
) -> np.ndarray:
    """Return the expected absolute error, regressed on recent errors at each slot and on `uncertainties`."""
    day_counts, floor = history.visible_day_counts, 1e-3 * history.mean_load
    errors, is_open, slot_count = np.abs(history.load - predicted), occupancy > 0.5, history.grid.slots_per_day
    mean_error, profiles = history.get_training_fit("error profiles", lambda: _fit_profiles(history, errors, is_open))
    prior = profiles[1 * is_open] + 0.1 * mean_error + floor
    errors = np.minimum(errors, 6 * prior)

    like_day = match_past_days(is_open, day_counts, SCALE_WINDOW_DAYS)
    weights = [
        compute_decay_weights(like_day, 8),
        compute_decay_weights(like_day & match_past_days(history.weekday, day_counts, SCALE_WINDOW_DAYS), 4),
        compute_decay_weights(np.ones_like(like_day), 2),
    ]
    like_days, same_weekday, last_days = average_past_days(errors - prior, day_counts, weights, 0.5) + prior
    smoothed = smooth_slots(like_days, slot_count // 12)
    terms = [prior, like_days, smoothed, same_weekday, smooth_slots(last_days, slot_count)]
    terms += map(np.abs, [predicted, *uncertainties])
    pilot = (smoothed + prior) / 2
    cell_weights = (mean_error + floor) / pilot
    scale = predict_expanding_ridge(history, terms, errors, cell_weights, name="scale", penalty_factor=0.003)
    return np.asarray(np.clip(scale, 0.4 * np.minimum(smoothed, pilot), 2.5 * pilot))


def _fit_profiles(history: History, errors: np.ndarray, is_open: np.ndarray) -> tuple[float, np.ndarray]:
    """Return the mean of the training `errors`, and that of each slot on closed and on open days."""
    errors, is_open = errors[: history.training_day_count], is_open[: history.training_day_count]
    mean_error = float(fill_nan(compute_mean(errors)))
    profiles = np.stack([compute_mean(errors[is_open == state], 0) for state in (False, True)])
    return mean_error, smooth_slots(np.where(np.isnan(profiles), mean_error, profiles), errors.shape[1] // 24)


def compute_bounds(history: History, predicted: np.ndarray, scale: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the lower and upper bounds, calibrated separately for occupied and unoccupied hours."""
    scores, tail = (history.load - predicted) / scale, (1 - COVERAGE) / 2
    scores_by_class = [np.where(history.is_occupied == state, scores, np.nan) for state in (False, True)]

    def update_quantiles(previous: np.ndarray | None, days: slice) -> np.ndarray:
        """Return the newest and the first quantiles, as 2 by classes by bounds."""
        window = slice(max(days.stop - CALIBRATION_DAYS, 0), days.stop)
        quantiles = np.array([[-2.5, 2.5]] * 2, np.float32) if previous is None else previous[0].copy()
        for state, class_scores in enumerate(scores_by_class):
            for sample in (class_scores[window], scores[days if previous is None else window]):
                if len(sample := sample[~np.isnan(sample)]) >= MIN_CALIBRATION_SIZE:
                    ordered, rank = np.sort(sample), max(int(tail * (len(sample) + 1)) - 1, 0)
                    quantiles[state] = min(ordered[rank], -0.5), max(ordered[-1 - rank], 0.5)
                    break
        # The first quantiles precede every evaluated fault. Without a cap, a persistent fault would become the tail.
        first = quantiles if previous is None else previous[1]
        return np.stack(
            [np.clip(quantiles, MAX_QUANTILE_GROWTH * first[:, :1], MAX_QUANTILE_GROWTH * first[:, 1:]), first]
        )

    bounds = np.empty((2, *scores.shape), np.float32)
    for days, (quantiles, _) in iterate_refits(history, "quantiles", update_quantiles):
        unoccupied, occupied = quantiles[..., None, None]
        bounds[:, days] = np.where(history.is_occupied[days], occupied, unoccupied)
    return predicted + bounds[0] * scale, predicted + bounds[1] * scale


def compute_novelty_factors(history: History, occupancy: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the factor that widens the band outside the training conditions, and its cause's index in `NOVELTIES`.

    `occupancy` covers the whole history.
    """
    temperature = history.weather.get("8 h", np.full(history.grid.shape, np.nan, np.float32))
    closure_days = count_run_lengths(occupancy <= 0.5)[history.day_offset :]
    has_type = history.day_type[:, None] == np.array(["half", "staff", "closed"])

    def update_maxima(previous: np.ndarray | None, days: slice) -> np.ndarray:
        """Return the maxima so far of the negated temperature, the temperature, `closure_days` and `has_type`."""
        extremes_c = np.fmax.reduce([-temperature[days].ravel(), temperature[days].ravel()], 1)
        maxima = np.array([*extremes_c, closure_days[days].max(), *has_type[days].any(0)], np.float32)
        return maxima if previous is None else np.fmax(maxima, previous)

    seen = np.empty((history.day_count, 3 + has_type.shape[1]), np.float32)
    for days, maxima in iterate_refits(history, "conditions", update_maxima):
        seen[days] = maxima
    factors = np.ones((len(NOVELTIES), *history.grid.shape), np.float32)
    _, cold, warm, long_closure, new_day_type = factors
    for factor, excess_c in ((cold, -seen[:, :1] - temperature), (warm, temperature - seen[:, 1:2])):
        factor += np.clip(0.15 * (fill_nan(excess_c) - 1), 0, 1.5)
    long_closure += 0.6 * (closure_days > 2 * seen[:, 2] + 2)[:, None]
    new_day_type += 0.6 * (has_type > seen[:, 3:]).any(1)[:, None]
    factors[:, : history.first_evaluation_day] = 1
    return factors.max(0), factors.argmax(0)
