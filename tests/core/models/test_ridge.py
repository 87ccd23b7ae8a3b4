import numpy as np
import pytest
from sklearn.linear_model import Ridge

from core.models.ridge import compute_huber_weights, predict_expanding_ridge
from tests.support.buildings import simulate_building
from tests.support.histories import make_history

HISTORY = make_history(simulate_building())


@pytest.mark.parametrize(("day", "training_day_count"), [(0, 146), (147, 146), (174, 146), (175, 174), (202, 174)])
def test_each_day_matches_scikit_learns_ridge_on_the_days_visible_at_the_last_refit(day, training_day_count):
    generator = np.random.default_rng(0)
    terms = generator.normal(size=(3, *HISTORY.grid.shape)) * np.array([1, 30, 0.1])[:, None, None]
    target, weights = terms[0] + generator.normal(size=terms[0].shape), generator.random(terms[0].shape)
    terms[1, ::5, 3] = target[::3, 7] = np.nan

    is_training = ~np.isnan(target) & (np.arange(len(target)) < training_day_count)[:, None]
    design = np.moveaxis(np.nan_to_num(terms), 0, -1)
    design /= np.sqrt(weights[is_training] @ design[is_training] ** 2)
    ridge = Ridge(0.05 * (365 / training_day_count) ** 1.5, fit_intercept=False)
    expected = ridge.fit(design[is_training], target[is_training], weights[is_training]).predict(design[day])

    predicted = predict_expanding_ridge(HISTORY, [*terms], target, weights, name="test", penalty_factor=0.05)
    assert predicted[day] == pytest.approx(expected, abs=1e-4)


def test_huber_weights_fall_beyond_twice_the_mean_training_error():
    residuals = np.ones(HISTORY.grid.shape)
    residuals[200, :4] = 0, 2, -4, 20
    assert compute_huber_weights(HISTORY, residuals)[200, :4] == pytest.approx([1, 1, 0.5, 0.1])
