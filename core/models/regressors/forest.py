"""A random forest: bagged regression trees with optimal splits."""

from typing import Any

from sklearn.ensemble import RandomForestRegressor

from . import EstimatorOptions, Regressor


def make_estimator(options: EstimatorOptions) -> Regressor:
    return RandomForestRegressor(**get_bagging_parameters(options))


def get_bagging_parameters(options: EstimatorOptions) -> dict[str, Any]:
    return {
        "n_estimators": options.forest.trees,
        "max_depth": options.forest.max_depth,
        "min_samples_leaf": options.forest.min_leaf_rows,
        "max_features": float(options.forest.features_per_split),
        "bootstrap": True,
        "max_samples": options.rows_per_tree,
        "random_state": options.random_state,
    }
