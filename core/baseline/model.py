"""A change-point degree-day regression by day type, fitted to days or to bills."""

from dataclasses import dataclass
from functools import lru_cache
from itertools import product

import numpy as np
import pandas as pd

from ..errors import require
from .periods import sum_by_period

HEATING_BASES_C = np.arange(6.0, 21.0)
COOLING_BASES_C = np.arange(12.0, 27.0, 2)
MIN_PERIODS_PER_PARAMETER = 3
MIN_ACTIVE_DAYS = 20
"""A term is a candidate only if it is non-zero on this many fitted days."""
MIN_SEASONAL_DAYS = 300
"""Without temperature, annual harmonics replace the degree days if the fitted periods cover this many days."""
_HARMONIC_COUNT = 2
_BASE_LOAD_TOLERANCE = 0.02
"""Of the mean use. A boiler that is off in summer has a base load of zero, which noise can make negative."""


@dataclass(frozen=True)
class Term:
    """One regressor. A day's use is the sum of each term's value times its coefficient."""

    kind: str
    """`constant`, `closed`, `heating`, `cooling`, `cosine` or `sine`."""
    parameter: float = 0
    """The base temperature in °C, or a harmonic's cycles per year."""
    day_type: str = "all"
    """`all`, `open` or `closed`: the days to which the term applies."""

    @property
    def is_weather(self) -> bool:
        return self.kind in ("heating", "cooling")

    def evaluate(self, temperature_c: np.ndarray, closed: np.ndarray, year_angle: np.ndarray) -> np.ndarray:
        match self.kind:
            case "heating":
                values = np.maximum(self.parameter - temperature_c, 0)
            case "cooling":
                values = np.maximum(temperature_c - self.parameter, 0)
            case "cosine":
                values = np.cos(self.parameter * year_angle)
            case "sine":
                values = np.sin(self.parameter * year_angle)
            case _:
                values = closed if self.kind == "closed" else np.ones_like(closed)
        if self.day_type != "all":
            values = values * (closed if self.day_type == "closed" else 1 - closed)
        return np.asarray(values)


@dataclass(frozen=True, eq=False)
class Baseline:
    """A fitted model of a day's use. Every `days` argument is a frame from `get_daily_conditions`."""

    coefficients: dict[Term, float]
    parameter_count: int
    """The coefficients and the fitted base temperatures."""
    has_weather: bool
    """Whether temperature was available to the fit. If not, the model cannot adjust for weather."""
    observed: np.ndarray
    fitted: np.ndarray
    """`observed` and `fitted` hold the quantity of each period that was fitted."""

    @property
    def rmse(self) -> float:
        """The root mean squared error of one period, with the correction for `parameter_count`."""
        degrees_of_freedom = max(len(self.observed) - self.parameter_count, 1)
        return float(np.sqrt(np.sum((self.observed - self.fitted) ** 2) / degrees_of_freedom))

    def predict(self, days: pd.DataFrame) -> pd.Series:
        """Return the use on each of `days`. It is NaN where a degree-day term lacks the temperature."""
        return pd.Series(self._evaluate(*_to_arrays(days)), days.index)

    def predict_periods(self, periods: pd.DataFrame, days: pd.DataFrame) -> pd.Series:
        """Return the use in each of `periods`, which `days` must cover."""
        return pd.Series(sum_by_period(self._evaluate(*_to_arrays(days)), periods, days), periods.index)

    def predict_typical(self, days: pd.DataFrame, typical_temperatures: np.ndarray) -> pd.Series:
        """Return the mean use on each of `days` over the result of `compute_typical_temperatures`."""
        _, closed, year_angle = _to_arrays(days)
        temperatures = typical_temperatures[pd.DatetimeIndex(days.index).day_of_year - 1].T
        return pd.Series(np.atleast_2d(self._evaluate(temperatures, closed, year_angle)).mean(axis=0), days.index)

    def _evaluate(self, *arrays: np.ndarray) -> np.ndarray:
        use = np.asarray(sum(value * term.evaluate(*arrays) for term, value in self.coefficients.items()))
        return use if self.observed.min() < 0 else np.maximum(use, 0)


def fit_baseline(periods: pd.DataFrame, days: pd.DataFrame) -> Baseline:
    """Fit the candidate with the lowest BIC among the physically plausible ones, by least squares on use per day.

    `periods` holds rows of `get_usage_periods`, and `days` must cover them. Rows without a quantity are ignored. So
    are rows without temperature, unless they are the majority: then the model uses no temperature.
    """
    arrays, quantity = _to_arrays(days), periods["quantity"].to_numpy(float)
    is_valid = ~np.isnan(quantity)
    require(is_valid.any(), "periods", "at least one period with a quantity", "none")
    has_temperature = is_valid & ~np.isnan(sum_by_period(arrays[0], periods, days))
    has_weather = bool(2 * has_temperature.sum() > is_valid.sum())
    rows = has_temperature if has_weather else is_valid

    terms, candidates, parameter_counts = _list_candidates(has_weather)
    values = np.array([term.evaluate(*arrays) for term in terms]).T
    sums = sum_by_period(np.hstack([values, values != 0]), periods, days)[rows]
    design, active_days, observed = sums[:, : len(terms)], sums[:, len(terms) :].sum(axis=0), quantity[rows]
    min_days = [MIN_SEASONAL_DAYS if term.kind in ("cosine", "sine") else MIN_ACTIVE_DAYS for term in terms]
    is_available = np.r_[True, (active_days >= min_days)[1:], True]  # the constant, the other terms, the padding
    is_feasible = is_available[candidates].all(axis=1) & (
        parameter_counts <= max(len(observed) / MIN_PERIODS_PER_PARAMETER, 1)
    )
    candidates, parameter_counts = candidates[is_feasible], parameter_counts[is_feasible]

    solutions, squared_errors = _solve_candidates(design, observed, candidates)
    bic = len(observed) * np.log(squared_errors) + parameter_counts * np.log(len(observed))
    kinds = np.array([term.kind for term in terms] + [""])[candidates]
    is_plausible = _find_plausible_solutions(solutions, kinds, observed, is_daily=design[:, 0].max() == 1)
    best = np.argmin(np.where(is_plausible, bic, np.inf))
    is_term = candidates[best] >= 0
    columns, solution = candidates[best, is_term], solutions[best, is_term]
    coefficients = {terms[column]: float(value) for column, value in zip(columns, solution, strict=True)}
    return Baseline(coefficients, int(parameter_counts[best]), has_weather, observed, design[:, columns] @ solution)


def _to_arrays(days: pd.DataFrame) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    year_angle = 2 * np.pi * days.index.to_numpy("datetime64[D]").astype(float) / 365.2425
    return days["temperature_c"].to_numpy(float), days["closed"].to_numpy(float), year_angle


def _solve_candidates(design: np.ndarray, observed: np.ndarray, candidates: np.ndarray) -> tuple[np.ndarray, ...]:
    """Return each candidate's coefficients and squared error. Column 0 of `design` is the periods' day count."""
    weighted = np.column_stack([design, np.zeros(len(design)), observed]) / np.sqrt(design[:, :1])
    products = weighted.T @ weighted
    gram, moments, total = products[:-1, :-1], products[:-1, -1][candidates], products[-1, -1]
    matrices = gram[candidates[:, :, None], candidates[:, None, :]] + 1e-9 * gram[0, 0] * np.eye(candidates.shape[1])
    solutions = np.linalg.solve(matrices, moments[..., None])[..., 0]
    return solutions, np.maximum(total - (solutions * moments).sum(axis=1), 1e-7 * total + 1e-300)


def _find_plausible_solutions(
    solutions: np.ndarray, kinds: np.ndarray, observed: np.ndarray, *, is_daily: bool
) -> np.ndarray:
    """Return a mask of the solutions with no negative slope, and no negative base load unless `observed` has one.

    Bills barely identify the effect of a closed day, so there it must be a reduction.
    """
    closed_effects = (solutions * (kinds == "closed")).sum(axis=1)
    base_loads = solutions[:, 0] + np.minimum(closed_effects, 0)
    has_negative_slope = (((kinds == "heating") | (kinds == "cooling")) & (solutions < 0)).any(axis=1)
    is_base_load_valid = (base_loads >= -_BASE_LOAD_TOLERANCE * np.abs(solutions[0, 0])) | (observed.min() < 0)
    return np.asarray(~has_negative_slope & is_base_load_valid & (is_daily | (closed_effects <= 0)))


@lru_cache(maxsize=2)
def _list_candidates(has_weather: bool) -> tuple[list[Term], np.ndarray, np.ndarray]:
    """Return all terms, each candidate's term indices padded with -1, and each candidate's parameter count."""
    groups: list[list[Term]]
    if has_weather:
        heating = [
            [Term("heating", float(base), day_type) for day_type in day_types]
            for base, day_types in product(HEATING_BASES_C, (["all"], ["open", "closed"]))
        ]
        cooling = [[Term("cooling", float(base))] for base in COOLING_BASES_C]
        groups = [
            heat + cool
            for heat, cool in product([[], *heating], [[], *cooling])
            if not (heat and cool) or heat[0].parameter <= cool[0].parameter
        ]
    else:
        harmonics = [Term(kind, order + 1) for order in range(_HARMONIC_COUNT) for kind in ("cosine", "sine")]
        groups = [harmonics[: 2 * count] for count in range(_HARMONIC_COUNT + 1)]
    models = [[Term("constant"), *calendar, *group] for group in groups for calendar in ([], [Term("closed")])]
    indices = {term: index for index, term in enumerate(dict.fromkeys(term for model in models for term in model))}
    width = max(map(len, models))
    candidates = [[indices[term] for term in model] + [-1] * (width - len(model)) for model in models]
    counts = [len(model) + len({term.kind for term in model if term.is_weather}) for model in models]
    return list(indices), np.array(candidates), np.array(counts)
