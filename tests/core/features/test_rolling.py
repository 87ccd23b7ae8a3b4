"""Each vectorised statistic against a loop or a library function."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from core.features import rolling

generator = np.random.default_rng(0)
MATRIX = np.where(generator.random((12, 6)) < 0.2, np.nan, generator.normal(10, 3, (12, 6))).astype(np.float32)
MATRIX[4] = np.nan


def assert_close(actual, expected):
    assert_allclose(actual, expected, rtol=1e-5)


def test_division_by_zero_gives_the_default():
    assert rolling.safe_divide(np.array([6, 1]), np.array([3, 0]), default=7).tolist() == [2, 7]


@pytest.mark.parametrize("quantile", [0, 0.3, 0.5, 1])
def test_mean_and_quantile_match_pandas(quantile):
    assert_close(rolling.compute_mean(MATRIX, 1), pd.DataFrame(MATRIX).mean(axis=1))
    assert_close(rolling.compute_quantile(MATRIX, quantile), pd.DataFrame(MATRIX).quantile(quantile, axis=1))


@pytest.mark.parametrize("matrix", [MATRIX, np.nan_to_num(MATRIX)], ids=["with NaN", "complete"])
def test_rolling_mean_matches_pandas(matrix):
    expected = pd.Series(matrix.ravel()).rolling(4, min_periods=1).mean()
    assert_close(rolling.compute_rolling_mean(matrix, 4).ravel(), expected)


def test_smoothing_is_centred_and_stays_within_the_day():
    expected = pd.DataFrame(MATRIX.T).rolling(3, center=True, min_periods=1).mean().T
    assert_close(rolling.smooth_slots(MATRIX, 1), expected)


def test_range_means_exclude_the_end_and_shrink_towards_zero():
    values, ends = MATRIX.ravel(), np.arange(0, 72, 5)
    windows = [pd.Series(values[max(end - 7, 0) : end]) for end in ends]
    expected = [window.sum() / (window.count() + 2) for window in windows]
    assert_close(rolling.compute_range_means(values, ends - 7, ends, prior_weight=2), expected)


def test_decay_weights_age_only_by_the_masked_days():
    weights = rolling.compute_decay_weights(np.array([[True, False, True, True, False]]), half_life_days=2)
    assert_close(weights, [[0.5, 0, 0.5**0.5, 1, 0]])


def test_past_days_match_by_their_past_label():
    matches = rolling.match_past_days(np.array([0, 1, 0, 1]), np.array([0, 0, 1, 3]), 2, np.array([0, 0, 1, 1]))
    assert matches.tolist() == [[False, False], [False, False], [False, True], [False, True]]


@pytest.mark.parametrize(
    "day_counts", [np.maximum(np.arange(12) - 1, 0), np.arange(12) // 5 * 5], ids=["daily", "blocks"]
)
def test_past_day_average_matches_a_loop(day_counts):
    weights, expected = np.random.default_rng(1).random((12, 3)), np.empty(MATRIX.shape)
    for day, slot in np.ndindex(MATRIX.shape):
        past_days = range(day_counts[day] - 3, day_counts[day])
        pairs = [
            (weight, MATRIX[past, slot]) for weight, past in zip(weights[day], past_days, strict=True) if past >= 0
        ]
        pairs = [(weight, value) for weight, value in pairs if not np.isnan(value)]
        expected[day, slot] = sum(weight * value for weight, value in pairs) / (sum(dict(pairs)) + 0.5)
    assert_close(rolling.average_past_days(MATRIX, day_counts, [weights], prior_weight=0.5)[0], expected)
