"""The `Study` of an arbitrary table."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np
import pandas as pd

from ..domain.time import DAY, WEEK
from ..errors import MeterwatchError, require_number
from ..features.dataset import Dataset, TableSettings
from ..features.dataset_features import (
    PAST_READINGS,
    build_calendar_features,
    build_dataset_features,
    find_inactive_table_choices,
    has_unseen_holiday,
    list_constant_columns,
    map_unseen_holidays_to_sunday,
)
from ..features.dataset_future import append_future_rows, impute_future_values
from ..models.binned_band import compute_binned_band
from ..models.regressors import Regressor, fit_regressor, predict_target
from ..models.table import make_table_regressor
from .diagnostics import EvaluationSet, LinearFit, compute_permutation_importance
from .forecast import MAX_HORIZON_DAYS, UncalibratedForecast

_BACKTEST_COUNT = 10
_BACKTEST_DAYS = 90


@dataclass(frozen=True, eq=False)
class TableStudy:
    dataset: Dataset
    settings: TableSettings
    temperature_column: str | None = None
    """Used only by the diagnostics."""
    min_training_span = WEEK

    @property
    def span(self) -> tuple[pd.Timestamp, pd.Timestamp]:
        return self.dataset.start, self.dataset.end

    @property
    def holdout_start(self) -> pd.Timestamp:
        """The start of the last quarter of `span`, rounded down to whole weeks and at least one."""
        start, end = self.span
        return end - max((end - start) // WEEK // 4, 1) * WEEK

    @cached_property
    def features(self) -> pd.DataFrame:
        return build_dataset_features(self.dataset, self.settings)

    @cached_property
    def full_model(self) -> Regressor:
        """The model trained on every row."""
        return fit_regressor(make_table_regressor(self.settings), self.features, self.dataset.observed)

    @property
    def notes(self) -> list[str]:
        dataset, notes = self.dataset, []
        categorical = self.features.select_dtypes("category")
        if dataset.skipped_row_count:
            notes.append(f"Rows skipped for having no target: {dataset.skipped_row_count:,}.")
        if constant := self._constant_columns:
            notes.append(f"Dropped, since they never change: {', '.join(constant)}.")
        if text_columns := sorted(set(categorical.columns) - self.settings.categories):
            notes.append(f"Taken as categories, since they hold text: {', '.join(text_columns)}.")
        if dataset.times is None:
            return notes
        is_training = dataset.timestamps < self.holdout_start
        if dataset.timestamps.to_frame("time").assign(series=dataset.series_names).duplicated().mean() > 0.1:
            notes.append("Many rows share their time. If a column tells them apart, name it as the series.")
        if has_unseen_holiday(self.features, is_training):
            notes.append("No holiday comes before the held-out days, so a holiday in them is predicted as a Sunday.")
        for name, values in categorical.items():
            if (unseen := 1 - values[~is_training].isin(values[is_training].unique()).mean()) > 0.1:
                notes.append(f"{unseen:.0%} of the held-out rows have a value of {name} that the model has not seen.")
        return notes

    @property
    def inactive_choices(self) -> dict[str, str]:
        return find_inactive_table_choices(self.dataset, self.settings.features, self.settings.windows.input_hours)

    def with_settings(self, settings: TableSettings, calendar: object = None) -> "TableStudy":
        return replace(self, settings=settings)

    def list_ablations(self) -> dict[str, TableSettings]:
        settings = self.settings
        active = [name for name in self._feature_groups if name not in self._constant_columns]
        if len(active) < 2:
            return {}
        return {
            name: replace(settings, features=settings.features - {name})
            if name in settings.features
            else replace(settings, windows=replace(settings.windows, input_hours=0))
            for name in active
        }

    def predict_holdout(self, start: pd.Timestamp, end: pd.Timestamp) -> pd.DataFrame:
        timestamps = self.dataset.timestamps
        return self._fit_predict(timestamps < start, timestamps.between(start, end, "left"))

    def build_evaluation_set(self) -> EvaluationSet:
        """Return the holdout rows or, if the table has no time column, every row in-sample."""
        dataset = self.dataset
        if dataset.times is None:
            predicted = predict_target(self.full_model, self.features)
            rows = pd.DataFrame({"observed": dataset.observed, "predicted": predicted})
            rows = rows.join(compute_binned_band(rows["predicted"], rows, dataset.can_be_negative))
            rows["series"] = dataset.series_names
        else:
            rows = self._predict_with_band(dataset.timestamps < self.holdout_start)
        if self.temperature_column:
            rows["temperature"] = dataset.frame[self.temperature_column]
        return EvaluationSet(rows, is_in_sample=dataset.times is None)

    def compute_importance(self) -> pd.DataFrame:
        observed = self.dataset.observed.to_numpy()
        if self.dataset.times is None:
            model, features = self.full_model, self.features
        else:
            is_holdout = self.dataset.timestamps >= self.holdout_start
            model, features = self._fit_model(~is_holdout)
            features, observed = features[is_holdout], observed[is_holdout]
        return compute_permutation_importance(partial(predict_target, model), features, observed, self._feature_groups)

    def fit_linear_model(self) -> LinearFit:
        model, observed = self.full_model, self.dataset.observed.to_numpy()
        return LinearFit(model[-1], self.features, observed, self.dataset.can_be_negative, model[0].transform)

    def forecast_days(self, days: int, progress: Callable[[float], object] = lambda _: None) -> UncalibratedForecast:
        require_number("days", days, 1, MAX_HORIZON_DAYS, integer=True)
        dataset, (start, end) = self.dataset, self.span
        candidates = pd.date_range(start + WEEK + DAY, end - DAY, freq="D")[::-1][:_BACKTEST_DAYS]
        origins = candidates[np.unique(np.linspace(0, len(candidates) - 1, _BACKTEST_COUNT).astype(int))]
        backtests = []
        for index, origin in enumerate(origins):
            progress(index / (len(origins) + 1))
            backtests.append(self._forecast_from(dataset.truncate(origin + days * DAY), origin, days))
        future = self._forecast_from(append_future_rows(dataset, days), end, days).drop(columns="observed")
        notes = []
        if columns := sorted(self.settings.features & set(dataset.frame) - {dataset.series}):
            notes.append(f"These take their typical value for the series and time of week: {', '.join(columns)}.")
        last_week = self._get_rows(dataset.timestamps >= end - WEEK)
        return UncalibratedForecast(future, pd.concat(backtests), last_week, dataset.can_be_negative, tuple(notes))

    @cached_property
    def _constant_columns(self) -> list[str]:
        return list_constant_columns(self.features)

    @property
    def _feature_groups(self) -> dict[str, list[str]]:
        groups = {name: [name] for name in self.features.columns if name in self.settings.features}
        lag_columns = [name for name in self.features.columns if name not in groups]
        return groups | ({PAST_READINGS: lag_columns} if lag_columns else {})

    def _fit_model(self, is_training: pd.Series) -> tuple[Regressor, pd.DataFrame]:
        """Return a model trained on the rows in `is_training`, and the features of every row."""
        features = map_unseen_holidays_to_sunday(self.dataset, self.features, is_training)
        model = make_table_regressor(self.settings)
        return fit_regressor(model, features[is_training], self.dataset.observed[is_training]), features

    def _get_rows(self, mask: pd.Series) -> pd.DataFrame:
        dataset = self.dataset
        day_types = build_calendar_features(dataset, self.settings)["closed_day"].map({True: "closed", False: "open"})
        rows = pd.DataFrame({"time": dataset.timestamps, "series": dataset.series_names, "day_type": day_types})
        return rows.assign(observed=dataset.observed)[mask]

    def _fit_predict(self, is_training: pd.Series, is_test: pd.Series) -> pd.DataFrame:
        model, features = self._fit_model(is_training)
        predicted = predict_target(model, features[is_test]) if is_test.any() else np.nan
        return self._get_rows(is_test).assign(predicted=predicted)

    def _predict_with_band(self, is_training: pd.Series) -> pd.DataFrame:
        """Predict the rows outside `is_training`. A second fit holds out every fourth day to calibrate the band."""
        is_calibration = is_training & (self.dataset.timestamps.dt.normalize().rank(method="dense") % 4 == 2)
        if not is_calibration.any():
            raise MeterwatchError("The training period has rows on only one day. Check the table for a long gap.")
        rows = self._fit_predict(is_training, ~is_training)
        calibration = self._fit_predict(is_training & ~is_calibration, is_calibration)
        return rows.join(compute_binned_band(rows["predicted"], calibration, self.dataset.can_be_negative))

    def _forecast_from(self, dataset: Dataset, origin: pd.Timestamp, days: int) -> pd.DataFrame:
        """Predict the rows of `dataset` from `origin` on, using only their time and series."""
        windows = self.settings.windows
        settings = replace(self.settings, windows=replace(windows, gap_hours=days * 24))
        imputed = impute_future_values(dataset, origin, settings.features)
        rows = TableStudy(imputed, settings)._predict_with_band(dataset.timestamps < origin)
        return rows.assign(horizon=(rows["time"] - origin) // DAY + 1)
