"""The Classic preset: one row per output window, one multi-output regressor, and a band of two RMSE."""

from dataclasses import dataclass
from datetime import date
from itertools import compress

import numpy as np

from ..domain.settings import Settings
from ..errors import MeterwatchError
from ..features.columns import (
    Columns,
    build_exogenous_columns,
    compute_window_statistics,
    find_varying_columns,
    get_input_windows,
    select_columns,
    stack_columns,
)
from ..features.history import History
from ..features.rolling import compute_mean
from .ensemble import FOLD_COUNT
from .prediction import Prediction, build_unadjusted_prediction
from .regressors import count_fold_trees, fit_regressor, make_regressor, predict_target

MAX_TABLE_CELLS = 20_000_000
MIN_TRAINING_WINDOWS = 4


@dataclass(frozen=True, eq=False)
class WindowTable:
    """One row per output window. `starts` holds its first cell, and `targets` its readings, one column per slot."""

    starts: np.ndarray
    column_names: list[str]
    features: np.ndarray
    targets: np.ndarray
    is_training: np.ndarray


def build_window_table(history: History, settings: Settings) -> WindowTable:
    grid, windows = history.grid, settings.windows
    starts, width = np.unique(grid.get_output_starts(windows)), grid.count_slots(windows.output_hours)
    ends = np.maximum(starts - grid.count_slots(windows.gap_hours), 0)
    cells = starts[:, None] + np.arange(width)
    targets = np.where((cells >= 0) & (cells < history.load.size), history.load.take(cells, mode="clip"), np.nan)

    columns: Columns = {}
    exogenous = select_columns(build_exogenous_columns(history, 1.0 * (history.day_type != "closed")), settings)
    for name, matrix in exogenous.items():
        step = grid.count_slots(1) if matrix.shape[1] > 1 else grid.slots_per_day
        # Weather later in the window would look ahead.
        offsets = [0] if name.startswith("temperature") else range(0, width, step)
        for offset in offsets:
            suffix = f"{',' if ':' in name else ':'} +{offset * 24 / grid.slots_per_day:g} h" * (len(offsets) > 1)
            columns[name + suffix] = np.broadcast_to(matrix, grid.shape).take(cells[:, offset], mode="clip")
    columns |= compute_window_statistics(history, settings, ends) | _build_lag_columns(history, settings, ends)

    is_training = (cells[:, -1] < history.training_day_count * grid.slots_per_day) & ~np.isnan(targets).any(1)
    is_training &= ~history.is_confirmed_fault.take(cells, mode="clip").any(1)
    has_full_input = ends >= grid.count_slots(windows.input_hours)
    if (is_training & has_full_input).sum() >= 14:
        is_training &= has_full_input
    if is_training.sum() < MIN_TRAINING_WINDOWS:
        raise MeterwatchError(
            f"{history.meter.name} has only {is_training.sum()} output windows with no reading missing, and Classic "
            f"needs {MIN_TRAINING_WINDOWS}. Shorten the output window, or use the Recommended preset."
        )
    is_varying = find_varying_columns(stack_columns(columns, starts.shape)[is_training])
    columns = dict(compress(columns.items(), is_varying))
    features = stack_columns(columns, starts.shape)
    features = np.where(np.isnan(features), np.nan_to_num(compute_mean(features[is_training], 0)), features)
    return WindowTable(starts, list(columns), features, targets, is_training)


def _build_lag_columns(history: History, settings: Settings, ends: np.ndarray) -> Columns:
    """Return the input windows with the exclusive `ends`. A missing reading is imputed from a week earlier."""
    grid, load = history.grid, history.load.ravel()
    step = grid.count_slots(settings.past_resolution_minutes / 60)
    lag_count = grid.count_slots(settings.windows.input_hours) // step * ("past_readings" in settings.features)
    if lag_count * len(ends) > MAX_TABLE_CELLS:
        raise MeterwatchError(
            f"Classic would need a table of {len(ends):,} windows by {lag_count:,} past readings, and the limit is "
            f"{MAX_TABLE_CELLS:,} cells. Lengthen the output window, or coarsen the past readings."
        )
    week_earlier = np.r_[np.full(7 * grid.slots_per_day, np.nan, np.float32), load][: len(load)]
    means = compute_mean(get_input_windows(np.where(np.isnan(load), week_earlier, load), step), 1)
    lags = (np.arange(lag_count) * step)[::-1]
    lagged = np.where(ends - lags[:, None] > 0, means.take(ends - lags[:, None], mode="clip"), np.nan)
    lag_hours = settings.windows.gap_hours + (lags + step) * 24 / grid.slots_per_day
    return {f"past_readings: -{hours:g} h": values for hours, values in zip(lag_hours, lagged, strict=True)}


def predict_classic(history: History, settings: Settings, since: date | None = None) -> Prediction:
    """Predict the training windows out of fold, and later windows from one fit to all of them."""
    table, shape = build_window_table(history, settings), history.grid.shape
    targets, is_training, width = table.targets, table.is_training, table.targets.shape[1]

    def fit_and_predict(row_mask: np.ndarray, seed_offset: int, tree_count: int) -> np.ndarray:
        regressor = make_regressor(settings, seed_offset, tree_count=tree_count, multi_output=width > 1)
        fit_regressor(regressor, table.features[row_mask], targets[row_mask] if width > 1 else targets[row_mask, 0])
        return predict_target(regressor, table.features).reshape(targets.shape)

    predicted = fit_and_predict(is_training, FOLD_COUNT, settings.forest.trees)
    block_size = min(max(168 // settings.windows.output_hours, 1), is_training.sum() // FOLD_COUNT)
    folds = np.cumsum(is_training) // block_size % FOLD_COUNT
    for fold in range(FOLD_COUNT):
        in_fold = is_training & (folds == fold)
        predicted[in_fold] = fit_and_predict(is_training & ~in_fold, fold, count_fold_trees(settings, fold))[in_fold]
    rmse = np.sqrt(np.mean((targets - predicted)[is_training] ** 2))

    matrix = predicted.ravel()[-table.starts[0] :][: history.load.size].reshape(shape)
    return build_unadjusted_prediction(history, matrix, np.full(shape, 2 * rmse), since)
