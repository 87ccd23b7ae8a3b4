"""A quantile of a daily load as a function of the weather. Unlike a baseline, it is not raised by wasteful days."""

import numpy as np
import pandas as pd

from ..domain.time import YEAR

MIN_CURVE_DAYS = 42
"""With fewer days, the curve is constant."""
_KNOT_QUANTILES = (0.25, 0.5, 0.7, 0.85)
_PRIOR_LAGS = np.array([0.4, 0.45, 0.15, 0])
_FULL_CONFIDENCE_R2 = 0.3
_ITERATION_COUNT = 12
_COLDEST_DAY_OF_YEAR = 20


def compute_weather_index(temperature_c: pd.Series, levels: np.ndarray) -> np.ndarray:
    """Return the daily `temperature_c`, lagged as the daily load `levels` lags it, with gaps filled by season.

    If most of it is missing, return the phase of the season instead, which has no unit and an arbitrary sign.
    """
    day_of_year = pd.DatetimeIndex(temperature_c.index).day_of_year.to_numpy()
    season = -np.cos(2 * np.pi * (day_of_year - _COLDEST_DAY_OF_YEAR) / YEAR.days)
    values = temperature_c.to_numpy()
    if not has_temperature(values):
        return np.asarray(season)
    is_known, design = ~np.isnan(values), np.column_stack([np.ones(len(season)), season])
    filled = np.where(is_known, values, design @ np.linalg.lstsq(design[is_known], values[is_known])[0])
    lagged = np.column_stack([filled[np.maximum(np.arange(len(filled)) - lag, 0)] for lag in range(len(_PRIOR_LAGS))])
    return np.asarray(lagged @ _fit_lag_weights(lagged, levels))


def _fit_lag_weights(lagged: np.ndarray, levels: np.ndarray) -> np.ndarray:
    """Return weights that sum to 1, from a regression of changes over a week, which cancel the weekly schedule."""
    changes, targets = lagged[7:] - lagged[:-7], levels[7:] - levels[:-7]
    changes, targets = changes[~np.isnan(targets)], targets[~np.isnan(targets)]
    if len(targets) < MIN_CURVE_DAYS or not targets.any():
        return _PRIOR_LAGS
    coefficients = np.linalg.lstsq(changes, targets)[0]
    weights = np.maximum(coefficients * np.sign(coefficients.sum()), 0)
    explained = np.mean((changes @ coefficients) ** 2) / np.mean(targets**2)
    confidence = min(explained / _FULL_CONFIDENCE_R2, 1)
    return np.asarray(confidence * weights / (weights.sum() or 1) + (1 - confidence) * _PRIOR_LAGS)


def has_temperature(daily_temperature_c: np.ndarray) -> bool:
    return bool(np.isnan(daily_temperature_c).mean() < 0.5)


def fit_weather_curve(levels: np.ndarray, weather_index: np.ndarray, quantile: float) -> np.ndarray:
    """Return, for each day, the piecewise linear `quantile` regression of `levels` on `weather_index`.

    `levels` may contain NaN. The curve is constant beyond the fitted range of `weather_index`.
    """
    is_known = ~np.isnan(levels)
    targets = levels[is_known].astype(float)
    if len(targets) < MIN_CURVE_DAYS or not np.ptp(targets):
        return np.full(len(levels), np.quantile(targets, quantile) if len(targets) else np.nan)
    design = build_weather_design(weather_index, is_known)
    rows, weights, min_error = design[is_known], np.ones(len(targets)), 0.002 * np.abs(targets).mean()
    for _ in range(_ITERATION_COUNT):  # iteratively reweighted least squares on the pinball loss
        coefficients = np.linalg.lstsq((rows.T * weights) @ rows, (rows.T * weights) @ targets)[0]
        errors = targets - rows @ coefficients
        weights = np.where(errors > 0, quantile, 1 - quantile) / np.maximum(np.abs(errors), min_error)
    return np.asarray(design @ coefficients)


def build_weather_design(weather_index: np.ndarray, is_known: np.ndarray) -> np.ndarray:
    """Return a linear spline basis, one row a day, with knots at quantiles of the days that are `is_known`."""
    knots = np.unique(np.quantile(weather_index[is_known], [0, *_KNOT_QUANTILES, 1]))
    return np.column_stack([np.interp(weather_index, knots, row) for row in np.eye(len(knots))])


def compute_weather_load(curve: np.ndarray) -> np.ndarray:
    """Return the part of `curve` that is heating or cooling: its height above the level of the mildest days."""
    return np.asarray(np.maximum(curve - np.quantile(curve, 0.05), 0))
