"""The median CV(RMSE) after each stage, and with other regressors: `python -m benchmarks.stages`."""

from dataclasses import replace
from datetime import date
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest.mock import patch

import pandas as pd
from sklearn.dummy import DummyRegressor

from benchmarks.detection.datasets import HOLIDAY_CODES, TIMEZONES, load_dataset, write_readings
from core.api import read_site
from core.domain.regressors import REGRESSORS
from core.domain.settings import Settings
from core.evaluation.metrics import compute_metrics
from core.evaluation.stages import score_stages
from core.models.predict import predict_meters

SETTINGS = Settings(learn_until=date(2018, 12, 31))


def load_site(name):
    with TemporaryDirectory() as directory:
        path = Path(directory, "readings.csv")
        write_readings(load_dataset(name, 2019), path)
        return read_site([path], TIMEZONES[name], holidays=HOLIDAY_CODES[TIMEZONES[name]])[0]


def compute_median_error(site, settings):
    rows = (prediction.judged for prediction in predict_meters(site, settings)[0].values())
    return pd.Series(compute_metrics(each["observed"], each["predicted"])["cv_rmse"] for each in rows).median()


def score_site(site):
    predictions = predict_meters(site, SETTINGS)[0].values()
    stages = pd.DataFrame(score_stages(site, SETTINGS, each)["cv_rmse"] for each in predictions)
    errors = stages.ffill(axis=1).median().to_dict()  # a meter without peers lacks the last stage
    for model in sorted(set(REGRESSORS) - {SETTINGS.model}):
        errors[f"Instead of the forest: {model}"] = compute_median_error(site, replace(SETTINGS, model=model))
    with patch("core.models.regressors.forest.make_estimator", lambda _: DummyRegressor()):
        errors["Instead of the forest: a constant"] = compute_median_error(site, SETTINGS)
    return errors


if __name__ == "__main__":
    print((100 * pd.DataFrame({name: score_site(load_site(name)) for name in TIMEZONES})).round(1).to_string())
