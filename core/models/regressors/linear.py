"""Linear regression by batch gradient descent, with the intermediate values needed to verify it."""

from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, MultiOutputMixin, RegressorMixin
from sklearn.utils.validation import check_is_fitted, validate_data

from ...errors import MeterwatchError
from . import EstimatorOptions, Regressor

DEFAULT_LEARNING_RATE = 0.1
# Descent diverges if the learning rate times the Hessian's largest eigenvalue exceeds 2. At 1.9 it converges quickly.
_MAX_STABLE_STEP = 1.9
_FEATURE_CHECKS = {"dtype": float, "ensure_all_finite": "allow-nan"}


def make_estimator(options: EstimatorOptions) -> Regressor:
    return GradientDescentRegressor(options.descent.learning_rate, options.descent.iterations)


class DivergenceError(MeterwatchError):
    """The cost increased. `costs` is its history, including the increase."""

    def __init__(self, message: str, costs: ArrayLike = ()) -> None:
        super().__init__(message, "learning_rate")
        self.costs = np.asarray(costs, float)


class GradientDescentRegressor(MultiOutputMixin, RegressorMixin, BaseEstimator):  # type: ignore[misc]
    """Minimises half the mean squared error on standardised features, starting from zero weights.

    A missing feature is imputed with its column's mean, and a constant column is dropped. `fit` sets:

    - `costs_`: the cost before the first step and after each step, summed over the outputs;
    - `learning_rate_`: `learning_rate`, or if that is None, 0.1 or the largest stable rate, whichever is less;
    - `columns_` and `dropped_columns_`: the names of the used and the constant features;
    - `intercept_` and `weights_`, which apply to `(X - means_) / standard_deviations_`.
    """

    def __init__(self, learning_rate: float | None = None, iterations: int = 75) -> None:
        self.learning_rate = learning_rate
        self.iterations = iterations

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        values, target = validate_data(self, X, y, multi_output=True, y_numeric=True, **_FEATURE_CHECKS)
        target = np.asarray(target, float)
        names = pd.Index(getattr(X, "columns", range(values.shape[1])))
        self._is_used = np.fmax.reduce(values) > np.fmin.reduce(values)
        self.columns_, self.dropped_columns_ = names[self._is_used], names[~self._is_used]
        # One column at a time, since NumPy would make several copies of hundreds of indicator columns.
        used_columns = (values[:, index] for index in np.flatnonzero(self._is_used))
        moments = [(np.nanmean(column), np.nanstd(column, ddof=1)) for column in used_columns]
        self.means_, self.standard_deviations_ = np.reshape(moments, (-1, 2)).T

        features, basis = self._standardise(values), None
        row_count, column_count = features.shape
        if column_count > row_count:  # the weights stay in the row space, so descend in that smaller basis
            basis, triangular = np.linalg.qr(features.T)
            features = triangular.T
        # The cost is quadratic in the weights, so these sufficient statistics replace the rows in every step.
        self._hessian = np.pad(features.T @ features / row_count, (1, 0))
        self._hessian[0, 0] = 1  # the intercept, which is orthogonal to centred features
        self._cross_moments = np.insert(features.T @ target / row_count, 0, target.mean(axis=0), axis=0)

        weights = self._descend(initial_cost=float(np.sum(target**2)) / (2 * row_count))
        self.intercept_, self.weights_ = weights[0], weights[1:] if basis is None else basis @ weights[1:]
        return self

    def predict(self, X: ArrayLike) -> np.ndarray:
        check_is_fitted(self)
        values = validate_data(self, X, reset=False, **_FEATURE_CHECKS)
        return np.asarray(self._standardise(values) @ self.weights_ + self.intercept_)

    @property
    def least_squares_cost(self) -> float:
        """The minimum cost, which is the limit of `costs_`."""
        optimum = np.linalg.pinv(self._hessian, rcond=1e-11, hermitian=True) @ self._cross_moments
        return max(float(self.costs_[0] - np.sum(optimum * self._cross_moments) / 2), 0)

    def get_coefficients(self, output: int = 0) -> pd.DataFrame:
        """Return the intercept and each feature's weight for `output`, per standard deviation and per unit."""
        intercept, weights = self.intercept_, self.weights_
        if weights.ndim > 1:
            intercept, weights = intercept[output], weights[:, output]
        per_unit = weights / self.standard_deviations_
        columns = {"standardised": [intercept, *weights], "own_units": [intercept - per_unit @ self.means_, *per_unit]}
        return pd.DataFrame(columns, pd.Index(["intercept", *self.columns_], name="term"))

    def explain_prediction(self, row: ArrayLike, output: int = 0) -> pd.DataFrame:
        """Return one line per term of the prediction for `row`. The `contribution` column sums to the prediction."""
        values = np.asarray(row, float)
        features = {"value": values[self._is_used], "mean": self.means_, "deviation": self.standard_deviations_}
        coefficients = self.get_coefficients(output)["standardised"]
        terms = pd.DataFrame({name: [np.nan, *column] for name, column in features.items()}, coefficients.index)
        terms = terms.assign(standardised=[1, *self._standardise(values[np.newaxis])[0]], coefficient=coefficients)
        return terms.assign(contribution=terms["standardised"] * terms["coefficient"])

    def _standardise(self, values: np.ndarray) -> np.ndarray:
        standardised: np.ndarray = values[:, self._is_used]
        standardised -= self.means_
        standardised /= self.standard_deviations_
        standardised[np.isnan(standardised)] = 0
        return standardised

    def _descend(self, initial_cost: float) -> np.ndarray:
        stable_rate = _MAX_STABLE_STEP / float(np.linalg.eigvalsh(self._hessian)[-1])
        self.learning_rate_ = self.learning_rate or min(DEFAULT_LEARNING_RATE, stable_rate)
        weights: np.ndarray = np.zeros_like(self._cross_moments)
        gradient, costs = -self._cross_moments, [initial_cost]
        for iteration in range(1, self.iterations + 1):
            weights = weights - self.learning_rate_ * gradient
            gradient = self._hessian @ weights - self._cross_moments
            costs.append(max(initial_cost + float(np.sum(weights * (gradient - self._cross_moments))) / 2, 0))
            if not costs[-1] <= costs[-2] + 1e-10 * initial_cost:  # tolerates rounding; true for NaN after overflow
                raise DivergenceError(
                    f"The cost rose at iteration {iteration}, so a learning rate of {self.learning_rate_:g} is too "
                    f"high for these features. Use {stable_rate:.2g} or less, or leave it unset.",
                    costs,
                )
        self.costs_ = np.array(costs)
        return weights
