"""What each stage of a prediction adds to its accuracy."""

from dataclasses import replace

import pandas as pd

from ..domain.regressors import get_regressor_spec
from ..domain.settings import Settings, Windows
from ..domain.site import Site
from ..models.inspection import predict_stages
from ..models.prediction import Prediction
from .diagnostics import EvaluationSet
from .metrics import compute_metrics
from .table_study import TableStudy


def score_stages(site: Site, settings: Settings, prediction: Prediction) -> pd.DataFrame:
    """Return one row per stage, in order, scored on the evaluation period of `prediction`, made with `settings`.

    `cv_rmse` is the error after the stage. `gain` is the fraction of the previous stage's error that it removes.
    """
    stages = predict_stages(site, settings, prediction).loc[prediction.evaluation_start :]
    return _score_predictions(stages, prediction.judged["observed"])


def score_table_stages(study: TableStudy, evaluation: EvaluationSet) -> pd.DataFrame:
    """Return the columns of `score_stages` for `evaluation`, the holdout rows of `study`."""
    settings, dataset, rows = study.settings, study.dataset, evaluation.rows
    label = get_regressor_spec(settings.model).label
    stages = pd.DataFrame({"Average value": dataset.observed.drop(rows.index).mean()}, rows.index)
    if settings.features and settings.windows.input_hours:
        without_window = study.with_settings(replace(settings, windows=Windows(input_hours=0)))
        holdout = without_window.predict_holdout(study.holdout_start, dataset.end)
        stages[f"{label} without past readings"] = holdout["predicted"]
    stages[label] = rows["predicted"]
    return _score_predictions(stages, rows["observed"])


def _score_predictions(stages: pd.DataFrame, observed: pd.Series) -> pd.DataFrame:
    errors = pd.Series({name: compute_metrics(observed, stages[name])["cv_rmse"] for name in stages})
    return pd.DataFrame({"cv_rmse": errors, "gain": 1 - errors / errors.shift()}).rename_axis("stage")
