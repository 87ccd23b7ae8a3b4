"""Gradient-boosted regression trees."""

from sklearn.ensemble import GradientBoostingRegressor

from . import EstimatorOptions, Regressor

MAX_LEAF_COUNT = 16
SUBSAMPLE_FRACTION = 0.5
TOTAL_LEARNING_RATE = 4.0
"""Divided among the trees, so that few trees still converge, and more trees take smaller steps."""


def make_estimator(options: EstimatorOptions) -> Regressor:
    """Avoid the histogram variant: its OpenMP threads hang in a forked worker, and it bins each output again."""
    return GradientBoostingRegressor(
        n_estimators=options.forest.trees,
        learning_rate=min(TOTAL_LEARNING_RATE / options.forest.trees, 1),
        max_depth=options.forest.max_depth,
        max_leaf_nodes=MAX_LEAF_COUNT,
        min_samples_leaf=options.forest.min_leaf_rows,
        max_features=float(options.forest.features_per_split),
        subsample=SUBSAMPLE_FRACTION,
        random_state=options.random_state,
    )
