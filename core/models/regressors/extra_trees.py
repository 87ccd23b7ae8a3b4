"""Extremely randomised trees: bagged regression trees with random split thresholds."""

from sklearn.ensemble import ExtraTreesRegressor

from . import EstimatorOptions, Regressor
from .forest import get_bagging_parameters


def make_estimator(options: EstimatorOptions) -> Regressor:
    return ExtraTreesRegressor(**get_bagging_parameters(options))
