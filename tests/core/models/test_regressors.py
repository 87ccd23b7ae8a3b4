import sys
from dataclasses import replace
from datetime import date
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.linear_model import BayesianRidge

from core.domain.regressors import REGRESSORS, RegressorSpec
from core.domain.settings import Settings, Windows
from core.errors import MeterwatchError
from core.models.inspection import fit_single_regressor
from core.models.predict import predict_meter
from core.models.regressors import fit_regressor, make_regressor, predict_target
from core.models.table import make_table_regressor
from tests.support.buildings import make_site, simulate_building

TABLE = pd.DataFrame({"stop": pd.Categorical([*"AABBBC", None]), "rain": [0, 1, 0, 1, 0, np.nan, 1]})
TARGET = pd.Series([1.0, 3, 10, 20, 30, 7, 6])


@pytest.fixture
def _register_regressor(monkeypatch):
    """Register a regressor that supports neither NaN nor several outputs."""
    module = SimpleNamespace(make_estimator=lambda options: BayesianRidge())
    monkeypatch.setitem(sys.modules, "core.models.regressors.bayesian", module)
    monkeypatch.setitem(REGRESSORS, "bayesian", RegressorSpec("Bayesian ridge", needs_one_hot=True))


@pytest.mark.usefixtures("_register_regressor")
@pytest.mark.parametrize("preset", ["recommended", "classic"])
def test_a_new_regressor_works_in_each_preset(preset):
    meter = simulate_building(until="2024-03-24")
    site = make_site(replace(meter, temperature_c=meter.temperature_c.mask(meter.readings.index.month == 2)))
    settings = Settings.of(preset, model="bayesian", learn_until=date(2024, 3, 10), windows=Windows(24))
    rows = predict_meter(site, settings, "School").judged
    assert (rows["observed"] - rows["predicted"]).std() < 0.4 * rows["observed"].std()
    assert "BayesianRidge" in repr(fit_single_regressor(site, settings, "School")[0])


@pytest.mark.usefixtures("_register_regressor")
def test_a_new_regressor_works_on_a_table():
    pipeline = fit_regressor(make_table_regressor(Settings(model="bayesian")), TABLE, TARGET)
    assert predict_target(pipeline, TABLE).argmax() in (2, 3, 4)


def test_an_unknown_name_is_refused():
    with pytest.raises(MeterwatchError, match=r"model must be one of forest, .*linear.*, not 'tree'"):
        make_regressor(SimpleNamespace(model="tree"))


@pytest.mark.parametrize("model", REGRESSORS)
def test_a_clone_predicts_the_same(model):
    pipeline = make_table_regressor(Settings.of("classic", model=model))
    original, cloned = (
        predict_target(fit_regressor(each, TABLE, TARGET), TABLE) for each in (pipeline, clone(pipeline))
    )
    np.testing.assert_array_equal(original, cloned)
    assert np.ptp(original) > 5


def test_a_forest_gets_each_categorys_mean_target_and_the_overall_mean_for_others():
    encoder = make_table_regressor(Settings())[0].fit(TABLE, TARGET)
    encoded = encoder.transform(TABLE.assign(stop=pd.Categorical([*"AABBCZ", None])))
    assert encoded["stop"].tolist() == pytest.approx([2, 2, 20, 20, 7, 11, 11])


def test_the_linear_model_gets_indicators_and_nan_for_other_categories():
    encoder = make_table_regressor(Settings(model="linear"))[0].fit(TABLE.drop(5), TARGET.drop(5))
    encoded = encoder.transform(TABLE)
    assert list(encoded) == ["rain", "stop: A", "stop: B"]
    np.testing.assert_array_equal(encoded["stop: B"], [0, 0, 1, 1, 1, np.nan, np.nan])
