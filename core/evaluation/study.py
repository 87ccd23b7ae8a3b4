"""The interface that diagnostics, comparisons and forecasts use, for a meter or a table."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, Protocol

import pandas as pd

from ..domain.calendar import Calendar
from ..domain.settings import Settings
from ..features.dataset import TableSettings
from .forecast import UncalibratedForecast

if TYPE_CHECKING:  # it imports scikit-learn, which a page that only reads an experiment does not need
    from .diagnostics import EvaluationSet, LinearFit

AnySettings = Settings | TableSettings


class Study(Protocol):
    """Data and model settings. All timestamps are naive wall-clock times."""

    @property
    def settings(self) -> AnySettings: ...

    @property
    def span(self) -> tuple[pd.Timestamp, pd.Timestamp]:
        """The start of the first day that may be trained on, and the exclusive end of the last."""

    @property
    def min_training_span(self) -> pd.Timedelta: ...

    @property
    def inactive_choices(self) -> dict[str, str]:
        """The reason for each choice that would have no effect, keyed as in `find_unavailable_choices`."""

    def with_settings(self, settings: Any, calendar: Calendar | None = None) -> "Study":
        """Return a copy with `settings`. A table ignores `calendar`: its closed days are in `settings`."""

    def list_ablations(self) -> dict[str, Any]:
        """Return, for each active feature, the settings without it."""

    def predict_holdout(self, start: pd.Timestamp, end: pd.Timestamp) -> pd.DataFrame:
        """Return `time`, `observed` and `predicted` from `start` to `end`, by a model trained before `start`."""

    def build_evaluation_set(self) -> "EvaluationSet": ...

    def compute_importance(self) -> pd.DataFrame:
        """Return `compute_permutation_importance` on the evaluation set."""

    def fit_linear_model(self) -> "LinearFit": ...

    def forecast_days(self, days: int, progress: Callable[[float], object]) -> UncalibratedForecast: ...
