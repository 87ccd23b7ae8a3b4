"""The feature columns of a meter. Each is named `<feature>` or `<feature>: <detail>`."""

import calendar
from collections.abc import Callable

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from ..domain.regressors import get_regressor_spec
from ..domain.settings import WINDOW_STATISTICS, Settings
from .history import History
from .rolling import compute_mean, compute_quantile

Columns = dict[str, np.ndarray]

_ROW_STATISTICS: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "window_mean": lambda rows: compute_mean(rows, 1),
    "window_median": lambda rows: compute_quantile(rows, 0.5),
    "window_std": lambda rows: np.sqrt(compute_mean((rows - compute_mean(rows, 1)[:, None]) ** 2, 1)),
    "window_min": lambda rows: np.fmin.reduce(rows, 1),
    "window_max": lambda rows: np.fmax.reduce(rows, 1),
}


def select_columns(columns: Columns, settings: Settings) -> Columns:
    return {name: values for name, values in columns.items() if name.partition(":")[0] in settings.features}


def build_exogenous_columns(history: History, occupancy: np.ndarray) -> Columns:
    """Return the calendar and weather columns, each of which broadcasts to days by slots."""
    day_type = history.day_type[:, None]
    return {
        "time_of_day": history.grid.hours[None],
        "day_of_week": history.weekday[:, None],
        "day_of_year": history.grid.day_of_year[:, None],
        "month": history.grid.month[:, None],
        "closed_day": 1 - occupancy[:, None],
        "closed_day: staff only": day_type == "staff",
        "half_day": day_type == "half",
        "occupied_hours": history.is_occupied & (history.grid.slots_per_day > 1),
        **{f"temperature: {name}": values for name, values in history.weather.items()},
    }


def build_reading_columns(history: History, settings: Settings, occupancy: np.ndarray) -> Columns:
    """Return the columns of the Recommended preset, which has one row per reading."""
    columns = build_exogenous_columns(history, occupancy)
    if get_regressor_spec(settings.model).needs_one_hot:
        hours, weekday = columns.pop("time_of_day").astype(int), columns.pop("day_of_week")
        columns |= {f"time_of_day: {hour:02}:00": hours == hour for hour in np.unique(hours)}
        columns |= {f"day_of_week: {name}": weekday == number for number, name in enumerate(calendar.day_name)}
    # Given the day of year itself, a forest would overfit the previous year's anomalies.
    columns["day_of_year: season"] = np.cos((columns.pop("day_of_year") + 10) / 365.25 * 2 * np.pi)
    columns.pop("temperature: 8 h", None)
    columns = select_columns(columns, settings)
    if settings.features & set(WINDOW_STATISTICS):
        ends, window_indices = np.unique(history.grid.get_input_ends(settings.windows), return_inverse=True)
        statistics = compute_window_statistics(history, settings, ends)
        columns |= {name: values[window_indices].reshape(history.grid.shape) for name, values in statistics.items()}
    return columns


def get_input_windows(values: np.ndarray, length: int) -> np.ndarray:
    """Return a view whose row `end` holds the `length` flattened `values` before index `end`, padded with NaN."""
    return sliding_window_view(np.concatenate([np.full(length, np.nan, values.dtype), values.ravel()]), length)


def compute_window_statistics(history: History, settings: Settings, ends: np.ndarray) -> Columns:
    """Return the selected statistics of the input windows with the exclusive `ends`. An empty window gives NaN."""
    length = history.grid.count_slots(settings.windows.input_hours)
    windows = get_input_windows(history.load, length)
    batches = np.array_split(ends, 1 + len(ends) * length // 2**22)  # bounds the memory for short output windows
    return {
        name: np.concatenate([statistic(windows[batch]) for batch in batches])
        for name, statistic in _ROW_STATISTICS.items()
        if length and name in settings.features
    }


def find_varying_columns(rows: np.ndarray) -> np.ndarray:
    """Return a mask of the columns of `rows` with two distinct values besides NaN. No model is given any other."""
    return np.asarray(np.fmax.reduce(rows, 0) > np.fmin.reduce(rows, 0))


def stack_columns(columns: Columns, shape: tuple[int, ...]) -> np.ndarray:
    """Return one row per cell of `shape`. No `columns` give one constant column, from which a model fits the mean."""
    matrix = np.zeros((*shape, max(len(columns), 1)), np.float32)
    for index, values in enumerate(columns.values()):
        matrix[..., index] = values
    return matrix.reshape(-1, matrix.shape[-1])
