"""The `Study` of a meter, which uses the same model as monitoring."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
import pandas as pd

from ..domain.calendar import Calendar
from ..domain.settings import FEATURES, Settings
from ..domain.site import Site
from ..domain.time import DAY, to_wall_clock
from ..features.training_period import MIN_HISTORY_DAYS, get_date_range
from ..models.availability import find_unavailable_choices
from ..models.inspection import fit_single_regressor
from ..models.predict import list_peer_groups, predict_meter, predict_meters
from ..models.prediction import Prediction
from ..models.regressors import predict_target
from .comparison import make_forward_splits
from .diagnostics import EvaluationSet, LinearFit, compute_permutation_importance
from .forecast import UncalibratedForecast
from .meter_forecast import align_temperature, forecast_meter, get_meter_weather
from .replay import truncate_site


@dataclass(frozen=True, eq=False)
class MeterStudy:
    site: Site
    meter: str
    settings: Settings = field(default_factory=Settings)
    cached_prediction: Prediction | None = None
    _peer_cache: dict[str, dict[str, Prediction]] = field(default_factory=dict)
    """Shared by the copies that `with_settings` returns."""
    min_training_span = MIN_HISTORY_DAYS * DAY

    @property
    def span(self) -> tuple[pd.Timestamp, pd.Timestamp]:
        first_day, last_day = get_date_range(self.site.meters[self.meter], self.site.timezone)
        return pd.Timestamp(max(first_day, self.settings.learn_from or first_day)), pd.Timestamp(last_day) + DAY

    @cached_property
    def prediction(self) -> Prediction:
        return self.cached_prediction or predict_meter(self.site, self.settings, self.meter)

    @cached_property
    def inactive_choices(self) -> dict[str, str]:
        return find_unavailable_choices(self.site, self.settings, self.meter)

    def with_settings(self, settings: Settings, calendar: Calendar | None = None) -> "MeterStudy":
        site = self.site.with_meter_config(self.meter, calendar=calendar) if calendar else self.site
        return replace(self, site=site, settings=settings, cached_prediction=None)

    def list_ablations(self) -> dict[str, Settings]:
        settings, active = self.settings, self._active_features
        return {
            label.lower(): replace(settings, features=settings.features - {name})
            for name, (label, _) in FEATURES.items()
            if name in active and len(active) > 1
        }

    def predict_holdout(self, start: pd.Timestamp, end: pd.Timestamp) -> pd.DataFrame:
        """Override `learn_until` with the day before `start`, so that all runs share the split."""
        settings = replace(self.settings, learn_until=(start - DAY).date())
        peers = self._predict_peers() if "other_meters" in self._active_features else {}
        site = truncate_site(self.site.select_meters(self.meter, *peers), end.date())
        rows = self._get_observed_rows(predict_meter(site, settings, self.meter, peer_predictions=peers))
        return rows[["time", "observed", "predicted"]]

    def build_evaluation_set(self) -> EvaluationSet:
        rows = self._get_observed_rows(self.prediction).assign(series="")
        if (weather := get_meter_weather(self.site, self.meter)) is not None:
            rows["temperature"] = align_temperature(weather, rows.index)
        return EvaluationSet(rows)

    def compute_importance(self) -> pd.DataFrame:
        """In Recommended, past readings and peers are additive corrections, so each is permuted as one column."""
        model, features, target, _ = fit_single_regressor(self.site, self.settings, self.meter)
        features, rows = features.loc[self.prediction.evaluation_start :], self.prediction.judged
        model_columns, observed = features.columns, target.loc[features.index].to_numpy()
        if self.settings.preset == "recommended":
            # The monitoring model is refitted periodically and `model` is not, so remove the effect of the refits.
            observed = observed - (rows["base_prediction"].to_numpy() - predict_target(model, features))
            features["past_readings: correction"] = rows["prediction_without_peers"] - rows["base_prediction"]
            features["other_meters: correction"] = rows["predicted"] - rows["prediction_without_peers"]
        groups = {
            FEATURES[name][0]: [column for column in features.columns if column.split(":")[0] == name]
            for name in sorted(self._active_features)
        }

        def predict_corrected(permuted: pd.DataFrame) -> np.ndarray:
            correction = permuted.drop(columns=model_columns).sum(axis=1).to_numpy()
            return np.asarray((predict_target(model, permuted[model_columns]).T + correction).T)

        return compute_permutation_importance(predict_corrected, features, observed, groups)

    def fit_linear_model(self) -> LinearFit:
        model, features, target, _ = fit_single_regressor(self.site, self.settings, self.meter)
        features = features.set_axis(to_wall_clock(features.index, self.site.timezone))
        return LinearFit(model, features, target.to_numpy(), bool((self.site.meters[self.meter].readings < 0).any()))

    def forecast_days(self, days: int, progress: Callable[[float], object] = lambda _: None) -> UncalibratedForecast:
        return forecast_meter(self.site, self.settings, self.meter, days, progress)

    @property
    def _active_features(self) -> frozenset[str]:
        return self.settings.features.difference(self.inactive_choices)

    def _get_observed_rows(self, prediction: Prediction) -> pd.DataFrame:
        rows = prediction.judged.dropna(subset="observed")
        return rows.assign(time=to_wall_clock(rows.index, self.site.timezone))

    def _predict_peers(self) -> dict[str, Prediction]:
        """Predict the peers once for all runs, with default settings and trained before the first split."""
        if self.meter not in self._peer_cache:
            learn_until = (make_forward_splits(replace(self, settings=Settings()))[0][0] - DAY).date()
            settings = Settings(features=Settings().features - {"other_meters"}, learn_until=learn_until)
            group = next((group for group in list_peer_groups(self.site, settings) if self.meter in group), [])
            peers = [name for name in group if name != self.meter]
            self._peer_cache[self.meter] = predict_meters(self.site, settings, peers)[0] if peers else {}
        return self._peer_cache[self.meter]
