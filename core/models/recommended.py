"""The Recommended preset: the base model, the drift correction, the peer correction, then the band."""

from dataclasses import dataclass
from datetime import date

import numpy as np

from ..domain.regressors import get_regressor_spec
from ..domain.settings import Settings
from ..features.history import History
from .band import compute_bounds, compute_novelty_factors, estimate_scale
from .base_model import BasePrediction, predict_base
from .drift import correct_drift
from .peers import PeerResiduals, build_peer_terms
from .prediction import Prediction, build_prediction
from .ridge import predict_expanding_ridge

PEER_UNCERTAINTY = 0.4
"""The error of the peer correction, as a fraction of that correction."""


@dataclass(frozen=True, eq=False)
class PredictionWithoutPeers:
    history: History
    base: BasePrediction
    predicted: np.ndarray
    residuals: PeerResiduals
    disagreement: np.ndarray
    """The standard deviation of the simple forecasts from the input window."""


def predict_without_peers(history: History, settings: Settings) -> PredictionWithoutPeers:
    base = predict_base(history, settings)
    drift = correct_drift(history, settings, base)
    predicted = base.expected + drift.combined
    residuals = PeerResiduals.from_prediction(history, predicted)
    return PredictionWithoutPeers(history, base, predicted, residuals, drift.disagreement)


def predict_with_peers(
    own: PredictionWithoutPeers, settings: Settings, peers: list[PeerResiduals], since: date | None = None
) -> Prediction:
    """Correct the meter's `own` prediction by the residuals of `peers`, and add the band. Omit dates before `since`."""
    history, base, predicted = own.history, own.base, own.predicted
    if terms := build_peer_terms(history, predicted, own.residuals, peers):
        residuals = history.load - predicted
        predicted = predicted + predict_expanding_ridge(history, terms, residuals, name="peers", penalty_factor=0.05)
    predicted = clip_prediction(history, settings, predicted)

    occupancy = base.occupancy.expected
    uncertainties = [own.predicted - base.expected, base.if_open - base.expected, own.disagreement]
    novelty_factors, novelty_codes = compute_novelty_factors(history, base.whole_occupancy.expected)
    own_scale = novelty_factors * estimate_scale(history, predicted, occupancy, uncertainties)
    scale = np.hypot(own_scale, PEER_UNCERTAINTY * (predicted - own.predicted))
    lower, upper = compute_bounds(history, predicted, scale)
    # A counter rounds the use of an interval up or down, however seldom it has done so at that time of day.
    lower, upper = np.minimum(lower, predicted - history.resolution), np.maximum(upper, predicted + history.resolution)
    matrices = {
        "predicted": predicted,
        "lower": np.maximum(lower, np.minimum(_compute_floor(history), predicted)),
        "upper": upper,
        "prediction_without_peers": own.predicted,
        "base_prediction": base.expected,
        "base_if_open": base.if_open,
        "base_if_closed": base.if_closed,
        "scale": np.maximum((upper - lower) / 4 * own_scale / scale, history.resolution / 2),
        "novelty_factor": novelty_factors,
    }
    return build_prediction(history, matrices, occupancy, novelty_codes, base.screened_rows, since)


def clip_prediction(history: History, settings: Settings, predicted: np.ndarray) -> np.ndarray:
    """Return `predicted`, limited to the meter's floor if the chosen regressor asks for that."""
    clips_negative = get_regressor_spec(settings.model).clips_negative
    return np.maximum(predicted, _compute_floor(history)) if clips_negative else predicted


def _compute_floor(history: History) -> np.ndarray:
    """Return each day's lower limit, which is zero until a negative reading is visible."""
    whole, is_negative = history.whole, history.whole.load < 0
    if not is_negative.any():
        return np.zeros((history.day_count, 1))
    day_counts = np.maximum(whole.visible_day_counts[history.day_offset :], whole.training_day_count)
    return np.where(day_counts[:, None] > is_negative.argmax() // whole.grid.slots_per_day, -np.inf, 0)
