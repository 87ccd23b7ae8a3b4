"""The chosen regressor of the Recommended preset, by default a random forest, fitted to the base model's residuals."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from ..domain.regressors import get_regressor_spec
from ..domain.settings import Settings
from ..features.columns import Columns, build_reading_columns, find_varying_columns, stack_columns
from ..features.history import History
from ..features.rolling import fill_nan
from .ensemble import FOLD_COUNT, Member, iterate_members
from .regressors import Parameters, count_fold_trees, fit_parameters, make_regressor, predict_from_parameters

ROWS_PER_TREE = 200
"""More rows cost time and gain no accuracy."""
ROWS_WITHOUT_TREES = 4000
REFIT_INTERVAL_FACTOR = 4
"""Relative to the base model. The features and the target are free of scale, so a fit stays valid for longer."""
BASE_ONLY_COLUMNS = ("day_of_year: season", "temperature: 48 h")
"""These vary slowly, so trees would use them to memorise the previous year's residuals."""
# In mean absolute residuals of the training period.
MIN_SCALE = 0.25
MAX_WEIGHTED_SCALE = 3.0
MAX_DEVIATION_FROM_FORECAST = 0.5
MAX_DEVIATION_FROM_ZERO = 3.0


@dataclass(frozen=True, eq=False)
class ResidualTable:
    """One row per cell. The `target` and the `past_readings` columns are divided by `scale`."""

    column_names: list[str]
    features: np.ndarray
    target: np.ndarray
    scale: np.ndarray
    weights: np.ndarray


def build_residual_table(
    history: History, settings: Settings, occupancy: np.ndarray, residuals: np.ndarray, forecasts: Columns
) -> ResidualTable:
    """Return the regressor's data. `forecasts` of `residuals` come from the input window, the most accurate first.

    A tree cannot extrapolate, so each row is divided by the size of the first forecast: a drift that is larger than any
    in training then resembles a known one. The target is winsorised around that forecast, which limits faults.
    """
    unit = get_residual_unit(history, residuals) + 1e-6 * history.mean_load
    centre = next(iter(forecasts.values()), np.zeros_like(residuals))
    scale = np.abs(centre) + MIN_SCALE * unit
    columns = build_reading_columns(history, settings, occupancy)
    columns = {name: values for name, values in columns.items() if name not in BASE_ONLY_COLUMNS}
    columns |= {f"past_readings: {name}": fill_nan(values) / scale for name, values in forecasts.items()}
    limit = unit * (MAX_DEVIATION_FROM_FORECAST if forecasts else MAX_DEVIATION_FROM_ZERO)
    target = centre + np.clip(residuals - centre, -limit, limit)
    weights = np.minimum(scale / unit, MAX_WEIGHTED_SCALE) ** 2  # restores least squares in the meter's unit
    features = stack_columns(columns, history.grid.shape)
    return ResidualTable(list(columns), features, (target / scale).ravel(), scale.ravel(), weights.ravel())


def get_residual_unit(history: History, residuals: np.ndarray) -> float:
    """Return the mean absolute value of the base model's `residuals` in the training period, or 0."""
    return float(fill_nan(np.array(history.get_training_magnitude("residual unit", residuals))))


def predict_residuals(history: History, settings: Settings, table: ResidualTable) -> np.ndarray:
    """Return days by slots: the training period out of fold, and later days by the mean of the newest members."""
    size = min(settings.forest.trees, FOLD_COUNT) if get_regressor_spec(settings.model).is_bagged else FOLD_COUNT
    slot_count, predicted = history.grid.slots_per_day, np.zeros(len(table.target), np.float32)
    for member in iterate_members(history, size, REFIT_INTERVAL_FACTOR):
        if fit := member.get_fit(history, "regressor", partial(_fit_member, settings, table, member)):
            (columns, parameters), weights = fit, np.repeat(member.day_weights, slot_count)
            cells = np.flatnonzero(weights)
            features = table.features.take(cells, axis=0)[:, columns]
            predicted[cells] += weights[cells] * predict_from_parameters(settings, parameters, features)
    return np.asarray((predicted * table.scale).reshape(history.grid.shape))


def _fit_member(settings: Settings, table: ResidualTable, member: Member) -> tuple[np.ndarray, Parameters] | None:
    """Return a mask of the columns that vary and the parameters fitted to them, or None if there is nothing to fit."""
    is_forest = get_regressor_spec(settings.model).is_bagged
    is_training = np.repeat(member.is_training_day, len(table.target) // len(member.is_training_day))
    rows = np.flatnonzero(is_training & ~np.isnan(table.target))
    if not len(rows):
        return None
    tree_count, rows_per_tree = count_fold_trees(settings, member.number), min(ROWS_PER_TREE, len(rows))
    # Weighted sampling, since not every regressor accepts sample weights.
    rows = _sample_rows(
        rows,
        table.weights[rows],
        tree_count * rows_per_tree if is_forest else ROWS_WITHOUT_TREES,
        seed=[settings.forest.seed * is_forest, member.number],
    )
    columns = find_varying_columns(table.features[rows])
    if not columns.any():
        return None
    regressor = make_regressor(settings, member.number, tree_count=tree_count, rows_per_tree=rows_per_tree)
    return columns, fit_parameters(regressor, table.features[rows][:, columns], table.target[rows])


def _sample_rows(rows: np.ndarray, weights: np.ndarray, count: int, seed: list[int]) -> np.ndarray:
    """Return `count` of `rows` by systematic sampling in proportion to `weights`, which has the least variance."""
    totals = np.cumsum(weights, dtype=float)
    positions = (np.arange(count) + np.random.default_rng(seed).random()) * totals[-1] / count
    return np.asarray(rows[np.searchsorted(totals[:-1], positions)])
