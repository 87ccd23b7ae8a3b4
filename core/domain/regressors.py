"""The registry of regressors. It is plain data, so that validating a name does not import scikit-learn."""

from dataclasses import dataclass
from typing import Literal

from ..errors import require_choice


@dataclass(frozen=True)
class RegressorSpec:
    label: str
    parameter_group: Literal["forest", "descent"] | None = None
    """The settings that apply: `Forest` to an ensemble of trees, `Descent` to a `GradientDescentRegressor`."""
    needs_one_hot: bool = False
    """Categories, hours and weekdays get one indicator column per value, instead of one numeric column."""
    clips_negative: bool = True
    """The Recommended preset clips predictions at zero for a meter that has never read below zero."""
    is_bagged: bool = False
    """The prediction is the mean of independent trees, so they can be split among cross-validation folds."""


# To add a regressor, define `make_estimator(options)` in core/models/regressors/<name>.py and register <name> here.
REGRESSORS = {
    "forest": RegressorSpec("Random forest", "forest", is_bagged=True),
    "extra_trees": RegressorSpec("Extra trees", "forest", is_bagged=True),
    "gradient_boosting": RegressorSpec("Gradient boosting", "forest"),
    "linear": RegressorSpec("Linear regression", "descent", needs_one_hot=True, clips_negative=False),
}


def get_regressor_spec(name: str) -> RegressorSpec:
    require_choice("model", name, REGRESSORS)
    return REGRESSORS[name]
