"""The chosen regressor of the Recommended preset, and the base model beneath it."""

from dataclasses import replace

import numpy as np
import pytest
from sklearn.dummy import DummyRegressor
from sklearn.ensemble import RandomForestRegressor

from core.evaluation.metrics import compute_metrics
from core.evaluation.stages import score_stages
from core.models import residual_model
from core.models.base_model import predict_base
from core.models.drift import correct_drift
from core.models.predict import predict_meter
from core.models.regressors import forest
from tests.support.buildings import SETTINGS, make_site, modify_readings, simulate_building
from tests.support.histories import make_history

SCHOOL = simulate_building()
# A daily level that reverts within about a fortnight, which only past readings reveal.
LEVELS = np.convolve(np.random.default_rng(1).normal(0, 3, 300), 0.9 ** np.arange(60))[60:]
DRIFTING = replace(SCHOOL, readings=SCHOOL.readings + 30 + np.repeat(LEVELS, 24)[: len(SCHOOL.readings)])


def compute_error(prediction):
    return compute_metrics(prediction.judged["observed"], prediction.judged["predicted"])["cv_rmse"]


def test_the_default_is_a_random_forest_that_splits_mostly_on_past_readings(monkeypatch):
    fit, fitted = residual_model.fit_parameters, []
    monkeypatch.setattr(residual_model, "fit_parameters", lambda *each: fitted.append(each[0]) or fit(*each))
    history = make_history(DRIFTING)
    names = correct_drift(history, SETTINGS, predict_base(history, SETTINGS)).table.column_names
    past_count = sum(name.startswith("past_readings") for name in names[-4:])
    assert {type(each) for each in fitted} == {RandomForestRegressor}
    assert past_count == 4
    assert min(each.feature_importances_[-past_count:].sum() for each in fitted) > 0.8


def test_a_constant_in_place_of_the_forest_is_worse(monkeypatch):
    """Each weekday drifts on its own. The forecast combination alone would follow a level that all days share."""
    levels = np.random.default_rng(2).normal(0, 2, (30, 7)).cumsum(0)
    site = make_site(
        replace(SCHOOL, readings=SCHOOL.readings + 30 + np.repeat(levels, 24)[1 : len(SCHOOL.readings) + 1])
    )
    error = compute_error(predict_meter(site, SETTINGS, "School"))
    monkeypatch.setattr(forest, "make_estimator", lambda _: DummyRegressor())
    assert compute_error(predict_meter(site, SETTINGS, "School")) > 1.1 * error


def test_the_base_prediction_does_not_absorb_a_lasting_fault():
    healthy, faulty = (
        predict_meter(make_site(meter), SETTINGS, "School").frame.loc["2024-07-01":]
        for meter in (SCHOOL, modify_readings(SCHOOL, "2024-06-03", "2025", 10))
    )
    assert (faulty["base_prediction"] - healthy["base_prediction"]).abs().mean() < 0.5
    assert (faulty["predicted"] - healthy["predicted"]).mean() > 7


def test_the_base_model_recovers_the_schedule_and_the_heating_slope():
    history = make_history(SCHOOL)
    is_occupied = np.outer(history.weekday < 5, (np.arange(24) >= 7) & (np.arange(24) < 16))
    errors = predict_base(history, SETTINGS).expected - (20 + 40 * is_occupied + 0.5 * (15 - history.weather["now"]))
    assert np.nanmean(np.abs(errors)) < 0.6


@pytest.mark.parametrize("preset", ["recommended", "classic"])
def test_stages_end_at_the_prediction_and_credit_past_readings_with_the_drift(preset):
    site = make_site(DRIFTING)
    settings = SETTINGS.of(preset, learn_until=SETTINGS.learn_until, windows=replace(SETTINGS.windows, input_hours=48))
    prediction = predict_meter(site, settings, "School")
    stages = score_stages(site, settings, prediction)
    assert stages["cv_rmse"].iloc[-1] == compute_error(prediction)
    assert "Other meters" not in stages.index
    assert (stages["gain"].iloc[1:3] > 0.05).all()
