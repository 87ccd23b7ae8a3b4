"""The drift correction: a regression of the base model's residuals on the input window."""

from dataclasses import dataclass

import numpy as np

from ..arrays import count_run_lengths
from ..domain.settings import Settings
from ..features.columns import Columns
from ..features.history import History
from ..features.rolling import (
    average_past_days,
    compute_decay_weights,
    compute_mean,
    compute_range_means,
    fill_nan,
    get_past_days,
    match_past_days,
    safe_divide,
    smooth_slots,
)
from .base_model import BasePrediction
from .residual_model import ResidualTable, build_residual_table, get_residual_unit, predict_residuals
from .ridge import compute_huber_weights, predict_expanding_ridge

REGRESSOR_TERMS = ("residual, last like day", "residual, recent like days", "reading, last like day")
"""The terms that the regressor takes singly, beside the ridge forecast from all of them."""
SIMPLE_FORECASTS = ("residual, last like day", "reading, last like day", "reading, recent like days")
MAX_OVERSHOOT = 2.0
"""How far the correction may exceed the recent residuals, in mean absolute errors of the base model."""


@dataclass(frozen=True, eq=False)
class DriftCorrection:
    """Successive forecasts of the base model's residuals, as days by slots, and their inputs."""

    terms: Columns
    """The terms of the ridge regression, by name."""
    ridge: np.ndarray
    table: ResidualTable
    regressed: np.ndarray
    """The output of the chosen regressor."""
    combined: np.ndarray
    """The final correction."""

    @property
    def disagreement(self) -> np.ndarray:
        """The standard deviation of the final correction and the simple forecasts, which predicts the error's size."""
        forecasts = [fill_nan(self.terms[name]) for name in SIMPLE_FORECASTS if name in self.terms]
        return np.asarray(np.std([self.combined, *forecasts], axis=0))


def correct_drift(history: History, settings: Settings, base: BasePrediction) -> DriftCorrection:
    """Forecast the residuals of `base` by a ridge regression, the chosen regressor, then forecast combination."""
    load, input_hours = (
        _mask_faulty_load(history),
        settings.windows.input_hours * ("past_readings" in settings.features),
    )
    target = load - base.expected
    terms = _build_latest_terms(history, settings, base, load) if input_hours else {}
    ridge, forecasts, weights = np.zeros_like(target), {}, {}
    if input_hours >= 24:
        weights = _compute_day_weights(history, settings, base)
        terms |= _build_daily_terms(history, settings, base, load, weights)
        huber_weights = compute_huber_weights(history, target - terms["residual, recent like days"])
        ridge = predict_expanding_ridge(
            history, [*terms.values()], target, huber_weights, name="drift", penalty_factor=0.03
        )
        forecasts = {"ridge forecast": ridge, **{name: terms[name] for name in REGRESSOR_TERMS}}
    elif input_hours:
        ridge = predict_expanding_ridge(history, [*terms.values()], target, name="drift")
        forecasts = {"ridge forecast": ridge, **terms}
    table = build_residual_table(history, settings, base.occupancy.expected, target, forecasts)
    regressed = predict_residuals(history, settings, table)
    combined = _combine_forecasts(history, target, regressed, terms, weights) if weights else regressed
    return DriftCorrection(terms, ridge, table, regressed, combined)


def _build_latest_terms(history: History, settings: Settings, base: BasePrediction, load: np.ndarray) -> Columns:
    """Return the residuals at the end of each input window."""
    windows, grid = settings.windows, history.grid
    # Actual occupancy is computed from a whole day, so an input window that ends within a day cannot use it.
    is_day_aligned = windows.gap_hours % 24 == windows.output_hours % 24 == 0
    residuals, ends = (load - (base.actual if is_day_aligned else base.expected)).ravel(), grid.get_input_ends(windows)
    starts = ends - grid.count_slots(min(4, windows.input_hours))
    terms = {"latest residuals": compute_range_means(residuals, starts, ends)}
    if windows.output_hours + windows.gap_hours < 24:
        terms["last residual"] = compute_range_means(residuals, ends - 1, ends)
    return terms


def _build_daily_terms(
    history: History, settings: Settings, base: BasePrediction, load: np.ndarray, weights: Columns
) -> Columns:
    """Return means of the residuals, readings and heating degrees of each slot, over the input window's whole days."""
    block_size = history.grid.count_slots(settings.past_resolution_minutes / 60)
    residual_means = _average_by_name(history, _average_blocks(load - base.actual, block_size), weights, 0.3)
    terms = {f"residual, {name}": means for name, means in residual_means.items()}
    for name in ("last like day", "recent like days", "last day"):
        terms[f"residual, {name}, whole day"] = compute_mean(residual_means[name], 1)[:, None]
    block_load, block_expected = _average_blocks(load, block_size), _average_blocks(base.expected, block_size)
    terms |= _build_reading_terms(history, block_load, block_expected, weights)
    is_evaluated = np.arange(history.day_count) >= history.first_evaluation_day
    terms["break expected"] = (base.if_open - base.expected) * is_evaluated[:, None]
    # A drift may be proportional to the load, and may persist differently while the building is empty.
    floor, past_means = 0.1 * history.mean_load, _average_by_name(history, base.actual + 0 * load, weights)
    for name in ("last like day", "last day"):
        growth = safe_divide(np.abs(base.expected) + floor, np.abs(past_means[name]) + floor) - 1
        terms[f"residual, {name}, by load"] = residual_means[name] * np.clip(growth, -1, 1)
        terms[f"residual, {name}, unoccupied"] = residual_means[name] * ~history.is_occupied
    return terms | {"base prediction": base.expected, "effect of occupancy": base.expected - base.if_closed}


def _combine_forecasts(
    history: History, target: np.ndarray, drift: np.ndarray, terms: Columns, weights: Columns
) -> np.ndarray:
    """Move `drift`, which suits the whole history, towards any simpler forecast that was recently more accurate."""
    forecasts = [0, *(terms[name] for name in SIMPLE_FORECASTS)]
    shifts = _scale_shifts(history, target - drift, [fill_nan(forecast - drift) for forecast in forecasts], weights)
    drift = drift + predict_expanding_ridge(history, shifts, target - drift, name="combination", penalty_factor=0.1)
    if history.new_normal_days:
        drift = _follow_new_normal(history, target, drift, weights["all like days"])

    # Coefficients fitted to small residuals must not amplify a large fault or reverse its sign.
    recent = fill_nan(np.stack([terms[f"residual, {name}"] for name in weights]))
    margin = MAX_OVERSHOOT * get_residual_unit(history, target)
    return np.asarray(np.clip(drift, np.minimum(recent.min(0), 0) - margin, np.maximum(recent.max(0), 0) + margin))


def _follow_new_normal(history: History, target: np.ndarray, drift: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Return `drift` with the whole of each confirmed step, of which the regressions absorb only a part."""
    day_counts, step_days = history.visible_day_counts, np.array(history.new_normal_days)
    level, remainder = (average_past_days(each, day_counts, [weights], 0.1)[0] for each in (target, target - drift))
    elapsed_days = day_counts[:, None] - step_days
    # While the step is in the input window, `drift` is still changing, so its past errors do not predict the next.
    is_in_window = ((elapsed_days > 0) & (elapsed_days <= weights.shape[1])).any(1)
    return np.asarray(np.where(is_in_window[:, None], level, drift + remainder * (elapsed_days[:, :1] > 0)))


def _compute_day_weights(history: History, settings: Settings, base: BasePrediction) -> Columns:
    """Return named weightings of the days in each input window. Days before the latest new normal have no weight."""
    day_counts, length = history.visible_day_counts, settings.windows.input_hours // 24
    regime_starts = np.maximum([0, *history.new_normal_days], 0)
    first_days = regime_starts[np.maximum(np.searchsorted(regime_starts, day_counts) - 1, 0)]
    any_day = get_past_days(np.arange(history.day_count), day_counts, length, -1) >= first_days[:, None]
    like_day = any_day & match_past_days(base.occupancy.expected > 0.5, day_counts, length, base.occupancy.actual > 0.5)
    weekday = history.weekday * ("day_of_week" in settings.features)
    return {
        "last like day": compute_decay_weights(like_day, 1),
        "recent like days": compute_decay_weights(like_day, 4),
        "same weekday": compute_decay_weights(like_day & match_past_days(weekday, day_counts, length), 2),
        "all like days": compute_decay_weights(like_day, 12),
        "last day": compute_decay_weights(any_day, 1),
    }


def _average_by_name(history: History, matrix: np.ndarray, weights: Columns, prior_weight: float = 0) -> Columns:
    means = average_past_days(matrix, history.visible_day_counts, [*weights.values()], prior_weight)
    return dict(zip(weights, means, strict=True))


def _build_reading_terms(history: History, load: np.ndarray, predicted: np.ndarray, weights: Columns) -> Columns:
    """Return the readings of like days less `predicted`, and the change in heating degrees since those days."""
    weights = {name: weights[name] for name in ("last like day", "recent like days", "same weekday")}
    readings = _average_by_name(history, load, weights)
    terms = {f"reading, {name}": means - predicted for name, means in readings.items()}
    for key in ("now", "8 h") if "now" in history.weather else ():
        heating = history.get_heating_degrees(key) + 0 * history.weather[key]  # adding `0 *` propagates NaN
        for name, means in _average_by_name(history, heating + 0 * load, weights).items():
            terms[f"colder ({key}) than {name}"] = heating - means
        relative_load = readings["recent like days"] / history.mean_load
        terms[f"colder ({key}), by load"] = terms[f"colder ({key}) than recent like days"] * relative_load
    return terms


def _scale_shifts(
    history: History, residuals: np.ndarray, shifts: list[np.ndarray], weights: Columns
) -> list[np.ndarray]:
    """Multiply each of `shifts` by the slope of `residuals` on it, over nearby slots of recent like days."""
    day_weights, radius = [weights["last like day"], weights["recent like days"]], history.grid.slots_per_day // 6
    products = np.hstack([each for shift in shifts for each in (residuals * shift, shift**2 + 0.1 * residuals**2)])
    means = average_past_days(products, history.visible_day_counts, day_weights, 1e-6)
    means = smooth_slots(means.reshape(len(day_weights), len(residuals), 2 * len(shifts), -1), radius)
    slopes = np.clip(safe_divide(means[:, :, 0::2], means[:, :, 1::2], 0), -0.5, 1.2)
    return [shift * each[:, index] for index, shift in enumerate(shifts) for each in slopes]


def _mask_faulty_load(history: History) -> np.ndarray:
    """Return the load with NaN at confirmed faults, and after half a day of one value unless that is habitual."""
    values = history.load.ravel()
    is_repeat = np.r_[False, (values[1:] == values[:-1]) & (values[1:] != 0)]
    is_frozen = (count_run_lengths(is_repeat) >= max(history.grid.slots_per_day // 2, 3)).reshape(history.grid.shape)
    if history.get_training_fit("habitually constant", lambda: is_frozen[: history.training_day_count].mean() > 0.1):
        is_frozen[:] = False
    return np.where(is_frozen | history.is_confirmed_fault, np.nan, history.load)


def _average_blocks(matrix: np.ndarray, block_size: int) -> np.ndarray:
    """Replace each slot with the mean of its block of `block_size` slots."""
    if block_size == 1 or matrix.shape[1] % block_size:
        return matrix
    return np.repeat(compute_mean(matrix.reshape(len(matrix), -1, block_size), 2), block_size, axis=1)
