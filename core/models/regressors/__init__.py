"""Construct and run registered regressors. Each submodule defines `make_estimator(options)` for one of them."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from importlib import import_module
from threading import Lock
from typing import TYPE_CHECKING, Any

import numpy as np
from joblib import parallel_config
from numpy.typing import ArrayLike

from ...domain.regressors import get_regressor_spec
from ...domain.settings import Descent, Forest, Settings
from ..ensemble import FOLD_COUNT

if TYPE_CHECKING:  # it imports the file readers
    from ...features.dataset import TableSettings

Regressor = Any
"""A scikit-learn regressor. The library has no type annotations."""
Parameters = list[Any] | dict[str, Any]
"""A fitted regressor without its class, which may belong to this package: a forest's trees, or else its attributes."""

# A forest's `fit` and `predict` swap the process's warning filters, which concurrent calls would leave corrupted.
_WARNING_FILTER_LOCK = Lock()


@dataclass(frozen=True)
class EstimatorOptions:
    """The argument of `make_estimator`, which ignores the fields that do not apply to its regressor."""

    random_state: int
    forest: Forest
    descent: Descent
    rows_per_tree: int | None


def make_regressor(
    settings: "Settings | TableSettings",
    seed_offset: int = 0,
    *,
    tree_count: int | None = None,
    rows_per_tree: int | None = None,
    multi_output: bool = False,
) -> Regressor:
    """Return the unfitted regressor named by `settings.model`, wrapped if it lacks support for NaN or `multi_output`.

    `seed_offset` distinguishes the members of an ensemble. `tree_count` overrides `settings.forest.trees`.
    """
    from sklearn.utils import get_tags  # scikit-learn takes a second to import

    get_regressor_spec(settings.model)
    random_state = (settings.forest.seed * 1009 + seed_offset) % 2**32
    forest = replace(settings.forest, trees=tree_count or settings.forest.trees)
    options = EstimatorOptions(random_state, forest, settings.descent, rows_per_tree)
    regressor = import_module(f".{settings.model}", __name__).make_estimator(options)
    tags = get_tags(regressor)
    if multi_output and not tags.target_tags.multi_output:
        from sklearn.multioutput import MultiOutputRegressor

        regressor = MultiOutputRegressor(regressor)
    if not tags.input_tags.allow_nan:
        from sklearn.impute import SimpleImputer
        from sklearn.pipeline import make_pipeline

        regressor = make_pipeline(SimpleImputer(keep_empty_features=True), regressor)
    return regressor


def count_fold_trees(settings: Settings, member: int) -> int:
    """Return the trees of ensemble member number `member`. A bagged ensemble is split among the folds."""
    if not get_regressor_spec(settings.model).is_bagged:
        return settings.forest.trees
    return max((settings.forest.trees + member % FOLD_COUNT) // FOLD_COUNT, 1)


def fit_regressor(regressor: Regressor, features: ArrayLike, target: ArrayLike, n_jobs: int = -1) -> Regressor:
    """Call `regressor.fit` with `n_jobs` threads, safely from any thread."""
    with _configure_scikit_learn(n_jobs):
        return regressor.fit(features, target)


def predict_target(regressor: Regressor, features: ArrayLike) -> np.ndarray:
    """Call `regressor.predict` safely from any thread. It is sequential, so trees are summed in a fixed order."""
    with _configure_scikit_learn(n_jobs=1):
        return np.asarray(regressor.predict(features))


def fit_parameters(regressor: Regressor, features: np.ndarray, target: np.ndarray) -> Parameters:
    """Fit `regressor` to one `target` column in this thread."""
    from sklearn.ensemble import ExtraTreesRegressor, RandomForestRegressor

    fit_regressor(regressor, features, target, n_jobs=1)
    if isinstance(regressor, RandomForestRegressor | ExtraTreesRegressor):
        return [estimator.tree_ for estimator in regressor.estimators_]
    return dict(vars(regressor))


def predict_from_parameters(settings: Settings, parameters: Parameters, features: np.ndarray) -> np.ndarray:
    """Return the prediction for float32 `features` of the regressor of `settings` with the fitted `parameters`."""
    if isinstance(parameters, list):  # for a few months of rows, a forest's checks take longer than its trees
        return np.asarray(sum(tree.predict(features)[:, 0] for tree in parameters) / len(parameters))
    regressor = make_regressor(settings)
    regressor.__dict__.update(parameters)
    return predict_target(regressor, features)


@contextmanager
def _configure_scikit_learn(n_jobs: int) -> Iterator[None]:
    from sklearn import config_context

    # The settings classes have validated the parameters, and doing so again slows small forests down.
    skip_validation = config_context(skip_parameter_validation=True)
    with _WARNING_FILTER_LOCK, parallel_config("threading", n_jobs=n_jobs), skip_validation:
        yield
