"""Accuracy metrics, and the seasonal naive baseline."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from ..domain.time import WEEK, to_wall_clock
from ..models.prediction import Prediction


class Metric(NamedTuple):
    label: str
    description: str
    has_unit: bool = False
    """Whether the value is in the unit of the readings, as opposed to a fraction."""


METRICS = {
    "rmse": Metric("RMSE", "The typical error, with large misses counting extra. Lower is better.", has_unit=True),
    "cv_rmse": Metric("CV(RMSE)", "RMSE as a share of the mean reading, so that meters compare. Lower is better."),
    "mae": Metric("MAE", "The average size of an error. Lower is better.", has_unit=True),
    "mape": Metric("MAPE", "The average error as a share of its reading. Zero readings are left out."),
    "median_ape": Metric("Median APE", "Half of the errors are a smaller share of their reading than this."),
    "r2": Metric("R²", "The share of the ups and downs that is explained. 1 is perfect; 0 is no better than the mean."),
    "coverage": Metric("Band coverage", "The share of readings inside the band. It should be near 95%."),
}


def compute_metrics(observed: ArrayLike, predicted: ArrayLike) -> dict[str, float]:
    """Return every metric except coverage, over the pairs without NaN. An undefined metric is NaN."""
    actual, estimates = (np.asarray(values, float).ravel() for values in (observed, predicted))
    errors = np.abs(actual - estimates)
    is_valid = ~np.isnan(errors)
    if not is_valid.any():
        return {name: np.nan for name in METRICS if name != "coverage"}
    actual, errors = actual[is_valid], errors[is_valid]
    relative_errors = errors[actual != 0] / np.abs(actual[actual != 0]) if actual.any() else np.array([np.nan])
    rmse = np.sqrt(np.mean(errors**2))
    return {
        "rmse": float(rmse),
        "cv_rmse": float(rmse / (np.abs(actual).mean() or np.nan)),
        "mae": float(errors.mean()),
        "mape": float(relative_errors.mean()),
        "median_ape": float(np.median(relative_errors)),
        "r2": float(1 - rmse**2 / (actual.var() or np.nan)),
    }


def compute_coverage(rows: pd.DataFrame) -> float:
    """Return the fraction of `rows` whose `observed` lies between `lower` and `upper`."""
    return float(rows["observed"].between(rows["lower"], rows["upper"]).mean())


def predict_seasonal_naive(observed: pd.Series, timezone: str) -> pd.Series:
    """Return `observed` lagged by one week of wall-clock time, so that a clock change does not shift it."""
    wall_times = to_wall_clock(observed.index, timezone)
    by_wall_time = observed.set_axis(wall_times)[~wall_times.duplicated()]
    return by_wall_time.reindex(wall_times - WEEK).set_axis(observed.index)


def scorecard(prediction: Prediction, timezone: str) -> pd.DataFrame:
    """Return `METRICS` on the evaluation period, for the `model` and the seasonal naive baseline `last_week`.

    The baseline's band is plus or minus twice its RMSE in the training period.
    """
    observed, rows = prediction.frame["observed"], prediction.judged.dropna(subset="observed")
    baseline = predict_seasonal_naive(observed, timezone)
    errors = observed - baseline
    half_width = 2 * (errors[observed.index < prediction.evaluation_start] ** 2).mean() ** 0.5
    baseline_coverage = (errors[rows.index].dropna().abs() <= half_width).mean()
    return pd.DataFrame(
        {
            "model": compute_metrics(rows["observed"], rows["predicted"]) | {"coverage": compute_coverage(rows)},
            "last_week": compute_metrics(rows["observed"], baseline[rows.index]) | {"coverage": baseline_coverage},
        }
    )
