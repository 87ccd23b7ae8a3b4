import numpy as np
import pandas as pd
import pytest
from sklearn.utils.estimator_checks import check_estimator

from core.models.regressors.linear import DivergenceError, GradientDescentRegressor


@pytest.fixture
def features():
    generator = np.random.default_rng(0)
    return pd.DataFrame({"cold": generator.normal(5, 3, 200), "flat": 7.0, "open": generator.integers(2, size=200)})


def test_it_passes_scikit_learns_estimator_checks():
    results = check_estimator(GradientDescentRegressor(), on_fail=None, on_skip=None)
    assert {result["check_name"]: result["exception"] for result in results if result["status"] == "failed"} == {}


def test_it_recovers_known_coefficients_and_drops_a_constant_column(features):
    model = GradientDescentRegressor(iterations=500).fit(features, 10 + 2 * features["cold"] - 4 * features["open"])
    assert model.get_coefficients()["own_units"].to_dict() == pytest.approx({"intercept": 10, "cold": 2, "open": -4})
    assert model.get_coefficients().loc["cold", "standardised"] == pytest.approx(2 * features["cold"].std())
    assert list(model.dropped_columns_) == ["flat"]


@pytest.mark.parametrize(("row_count", "column_count"), [(60, 4), (12, 30)])
def test_it_matches_a_plain_descent_loop_and_least_squares(row_count, column_count):
    generator = np.random.default_rng(1)
    x, y = generator.normal(3, 2, (row_count, column_count)), generator.normal(9, 1, (row_count, 2))
    design = np.c_[np.ones(row_count), (x - x.mean(0)) / x.std(0, ddof=1)]
    weights, costs = np.zeros((column_count + 1, 2)), []
    for _ in range(20):
        weights -= 0.05 * design.T @ (design @ weights - y) / row_count
        costs.append(((design @ weights - y) ** 2).sum() / (2 * row_count))
    min_cost = ((design @ np.linalg.lstsq(design, y)[0] - y) ** 2).sum() / (2 * row_count)

    model = GradientDescentRegressor(0.05, 20).fit(x, y)
    assert model.costs_[1:] == pytest.approx(costs)
    assert model.predict(x) == pytest.approx(design @ weights)
    assert model.least_squares_cost == pytest.approx(min_cost, abs=1e-9)
    assert model.explain_prediction(x[3], output=1)["contribution"].sum() == pytest.approx(model.predict(x)[3, 1])


def test_the_default_learning_rate_is_reduced_where_it_would_diverge(features):
    collinear, y = np.tile(features[["cold"]], 40), features["cold"]
    assert GradientDescentRegressor().fit(features, y).learning_rate_ == 0.1
    assert GradientDescentRegressor().fit(collinear, y).predict(collinear) == pytest.approx(y, abs=0.2)
    with pytest.raises(DivergenceError, match=r"cost rose at iteration 1.* 0\.1 is too high") as raised:
        GradientDescentRegressor(0.1).fit(collinear, y)
    assert raised.value.costs[-1] > raised.value.costs[-2]


def test_a_missing_feature_is_imputed_with_its_mean(features):
    model = GradientDescentRegressor().fit(features, features["cold"])
    missing, mean = (features.assign(cold=value) for value in (np.nan, features["cold"].mean()))
    assert model.predict(missing) == pytest.approx(model.predict(mean))
