"""A meter's feature table, the stages of its prediction, and a single fitted regressor."""

from dataclasses import replace

import numpy as np
import pandas as pd

from ..domain.plausibility import get_plausible_readings
from ..domain.regressors import get_regressor_spec
from ..domain.settings import WINDOW_FEATURES, Settings
from ..domain.site import Site
from ..errors import MeterwatchError
from ..features.columns import build_reading_columns, stack_columns
from ..features.history import History
from ..features.occupancy import estimate_occupancy
from ..features.rolling import compute_mean
from ..features.training_period import describe_history_shortfall, get_training_periods
from .base_model import predict_base
from .classic import build_window_table, predict_classic
from .drift import correct_drift
from .prediction import Prediction
from .recommended import clip_prediction
from .regressors import Regressor, fit_regressor, make_regressor

SINGLE_ROWS_PER_TREE = 1000


def build_feature_table(site: Site, settings: Settings, meter: str) -> pd.DataFrame:
    """Return the features on a UTC index: one row per reading, or per output window in Classic.

    In Recommended, the `past_readings` columns are the terms of the drift correction, then their ridge forecast.
    """
    history = _build_history(site, settings, meter)
    table = _build_training_data(history, settings)[0]
    if settings.preset == "classic":
        return table
    drift = correct_drift(history, settings, predict_base(history, settings))
    terms = drift.terms | ({"ridge forecast": drift.ridge} if drift.terms else {})
    return table.assign(**{f"past_readings: {name}": history.grid.to_intervals(term) for name, term in terms.items()})


def predict_stages(site: Site, settings: Settings, prediction: Prediction) -> pd.DataFrame:
    """Return one column per stage that acts, by label: the prediction so far. The last is `prediction` itself."""
    history, frame = _build_history(site, settings, prediction.meter), prediction.frame
    label = get_regressor_spec(settings.model).label
    stages = {"Average reading": compute_mean(history.load[: history.training_day_count])}
    if settings.preset == "classic":
        exogenous = settings.features.difference(WINDOW_FEATURES, ["other_meters"])
        if exogenous and settings.windows.input_hours and not settings.features.isdisjoint(WINDOW_FEATURES):
            without_window = predict_classic(history, replace(settings, features=exogenous))
            stages[f"{label} without past readings"] = without_window.frame["predicted"].to_numpy()
        stages[label] = frame["predicted"].to_numpy()
        return pd.DataFrame(stages, frame.index)
    base = predict_base(history, settings)
    drift = correct_drift(history, settings, base)
    corrections = {"Calendar and weather (ridge regression)": np.zeros_like(drift.ridge)}
    if drift.terms:
        corrections["Past readings (ridge regression)"] = drift.ridge
    corrections[label] = drift.regressed
    if drift.combined is not drift.regressed:
        corrections["Blend with recently better forecasts"] = drift.combined
    for name, correction in corrections.items():
        stages[name] = history.grid.to_intervals(clip_prediction(history, settings, base.expected + correction))
    has_peers = not np.allclose(stages[name], frame["predicted"], rtol=1e-5, atol=0)  # the frame has single precision
    stages["Other meters" if has_peers else name] = frame["predicted"].to_numpy()
    return pd.DataFrame(stages, frame.index)


def fit_single_regressor(
    site: Site, settings: Settings, meter: str
) -> tuple[Regressor, pd.DataFrame, pd.DataFrame | pd.Series, np.ndarray]:
    """Fit one regressor to the whole training period. Return it, its features, its target and the training mask.

    In Classic, the target has one column per slot of the output window. In Recommended, this is a surrogate of the base
    model: the target is the reading itself, and no column is a past reading.
    """
    features, target, is_training = _build_training_data(_build_history(site, settings, meter), settings)
    rows_per_tree = None if settings.preset == "classic" else min(SINGLE_ROWS_PER_TREE, int(is_training.sum()))
    regressor = make_regressor(settings, rows_per_tree=rows_per_tree, multi_output=target.ndim > 1)
    fit_regressor(regressor, features[is_training], target.to_numpy()[is_training])
    return regressor, features, target, is_training


def _build_history(site: Site, settings: Settings, meter: str) -> History:
    if shortfall := describe_history_shortfall(site, settings, meter):
        raise MeterwatchError(shortfall)
    return History.from_site(site, settings, meter, get_training_periods(site, settings)[meter])


def _build_training_data(
    history: History, settings: Settings
) -> tuple[pd.DataFrame, pd.DataFrame | pd.Series, np.ndarray]:
    grid = history.grid
    if settings.preset == "classic":
        table = build_window_table(history, settings)
        first_intervals = np.searchsorted(np.maximum.accumulate(grid.cell_indices), table.starts)
        index = grid.timestamps[np.minimum(first_intervals, len(grid.timestamps) - 1)]
        features = pd.DataFrame(table.features, index, table.column_names or ["constant"])
        targets = pd.DataFrame(table.targets, index)
        return features, targets[0] if targets.shape[1] == 1 else targets, table.is_training
    columns = build_reading_columns(history, settings, estimate_occupancy(history, settings).expected)
    rows = stack_columns(columns, grid.shape)[grid.cell_indices]
    features = pd.DataFrame(rows, grid.timestamps, list(columns) or ["constant"])
    target = get_plausible_readings(history.meter).loc[grid.timestamps[0] :]
    is_training = grid.cell_indices < history.training_day_count * grid.slots_per_day
    return features, target, is_training & target.notna().to_numpy()
