"""Weighted ridge regression on an expanding window of the days before the gap."""

from collections.abc import Callable, Iterator
from functools import cache, partial
from typing import TypeVar

import numpy as np

from ..features.history import History
from ..features.rolling import fill_nan, safe_divide

T = TypeVar("T")

REFIT_INTERVAL_DAYS = 28


def list_refit_days(history: History) -> range:
    """Return the refits that serve the days of `history`, as day indices of the whole history."""
    first_day, day_count = history.whole.first_evaluation_day, history.whole.day_count
    days = range(first_day, max(day_count, first_day + 1), REFIT_INTERVAL_DAYS)
    return days[max(history.day_offset - first_day, 0) // REFIT_INTERVAL_DAYS :]


def iterate_refits(history: History, name: str, update: Callable[[T | None, slice], T]) -> Iterator[tuple[slice, T]]:
    """Yield the days that each refit serves, and its result. The first also serves the training period.

    `update` receives the previous result, or None at first, and the days that have become visible since.
    """
    offset, fit, previous_count = history.day_offset, None, 0
    for day in list_refit_days(history):
        day_count = history.count_visible_days(day) - offset
        days = slice(0 if fit is None else day - offset, day + REFIT_INTERVAL_DAYS - offset)
        fit = history.get_fit(name, day, REFIT_INTERVAL_DAYS, partial(update, fit, slice(previous_count, day_count)))
        yield days, fit
        previous_count = day_count


def predict_expanding_ridge(
    history: History,
    terms: list[np.ndarray],
    target: np.ndarray,
    weights: np.ndarray | float = 1,
    *,
    name: str,
    penalty_factor: float = 0.01,
) -> np.ndarray:
    """Predict `target` from `terms`, with no intercept. NaN in a term counts as zero; NaN in `target` has no weight.

    `name` distinguishes the regression among the meter's fits.
    """
    design = np.empty((len(terms), *target.shape), np.float32)
    for index, term in enumerate(terms):
        design[index] = term
    design[np.isnan(design)] = 0

    @cache
    def get_cell_values() -> tuple[np.ndarray, np.ndarray]:
        """Return the weights and the response, which only a refit needs."""
        return fill_nan(weights * (target * 0 + 1)).astype(np.float32), fill_nan(target).astype(np.float32)

    def update_fit(previous: np.ndarray | None, days: slice) -> np.ndarray:
        """Return the Gram matrix, with the cross products and the coefficients as two more rows."""
        cell_weights, response = (values[days].ravel() for values in get_cell_values())
        rows, fit = design[:, days].reshape(len(terms), -1), np.empty((len(terms) + 2, len(terms)), np.float32)
        weighted = rows * cell_weights
        fit[:-2], fit[-2] = weighted @ rows.T, weighted @ response
        if previous is not None:
            fit[:-1] += previous[:-1]
        # A short history gets a larger penalty, against overfitting.
        factor, gram = penalty_factor * (365 / max(days.stop + history.day_offset, 1)) ** 1.5, fit[:-2].astype(float)
        fit[-1] = np.linalg.solve(gram + np.diag(factor * gram.diagonal() + 1e-12), fit[-2].astype(float))
        return fit

    predicted = np.empty(target.shape, np.float32)
    for days, fit in iterate_refits(history, name, update_fit):
        # The rounding of `@` would depend on the number of days.
        predicted[days] = np.einsum("t,tds->ds", fit[-1], design[:, days])
    return predicted


def compute_huber_weights(history: History, residuals: np.ndarray) -> np.ndarray:
    """Return weights that limit the influence of `residuals` beyond twice their mean absolute training value."""
    limit = 2 * history.get_training_magnitude("Huber scale", residuals)
    return safe_divide(limit, np.abs(residuals), 1).clip(0, 1)
