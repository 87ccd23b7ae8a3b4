"""The feature matrix of a `Dataset`: its own columns, calendar features and lagged means of the target."""

from collections.abc import Collection

import pandas as pd

from ..domain.calendar import Calendar
from ..domain.time import HOUR
from ..errors import MeterwatchError
from .dataset import Dataset, TableSettings, require_columns

PAST_READINGS = "past_readings"
_SUNDAY = 6
_LAG_GROUP_KEYS = {
    "mean": [],
    "same time of day": ["time_of_day"],
    "same time and day type": ["time_of_day", "closed_day"],
}


def build_dataset_features(dataset: Dataset, settings: TableSettings) -> pd.DataFrame:
    """Return the selected features in the order of `available_features`. Categorical ones have dtype category."""
    if dataset.target in settings.features:
        raise MeterwatchError(f'"{dataset.target}" is the target, so it cannot also be a feature.', "features")
    require_columns(dataset.name, "features", settings.features, dataset.available_features)
    require_columns(dataset.name, "categories", settings.categories, dataset.available_features)
    calendar = pd.DataFrame() if dataset.times is None else build_calendar_features(dataset, settings)
    columns: dict[str, pd.Series] = {}
    for name in filter(settings.features.__contains__, dataset.available_features):
        values = dataset.frame[name] if name in dataset.frame else calendar[name]
        if name in settings.categories or not pd.api.types.is_numeric_dtype(values):
            columns[name] = values.astype("str").str.removesuffix(".0").astype("category")
        else:
            columns[name] = values.astype(float).where(lambda numbers: numbers.abs() < 1e38)  # forests use float32
    features = pd.DataFrame(columns, dataset.frame.index)
    return features.join(_build_lag_features(dataset, settings)) if settings.windows.input_hours else features


def build_calendar_features(dataset: Dataset, settings: TableSettings) -> pd.DataFrame:
    """Return `DERIVED_FEATURES` for every row."""
    times = dataset.timestamps.dt
    calendar_days = Calendar(ranges=settings.closed).get_days(dataset.start.date(), dataset.end.date())
    days = calendar_days.loc[times.normalize()].set_axis(dataset.frame.index)
    return pd.DataFrame(index=days.index).assign(
        time_of_day=(dataset.timestamps - times.normalize()) / HOUR,
        day_of_week=times.day_of_week,
        day_of_year=times.day_of_year,
        month=times.month,
        holiday=~days["reason"].isin(["Weekday", "Weekend"]),
        closed_day=days["day_type"] == "closed",
    )


def list_constant_columns(frame: pd.DataFrame) -> list[str]:
    return list(frame.columns[frame.nunique(dropna=False) < 2])


def find_inactive_table_features(dataset: Dataset, settings: TableSettings) -> list[str]:
    """Return the available features that are constant, whether or not they are selected."""
    calendar = pd.DataFrame() if dataset.times is None else build_calendar_features(dataset, settings)
    derived = calendar.drop(columns=dataset.frame.columns, errors="ignore")
    return [*list_constant_columns(dataset.frame), *list_constant_columns(derived)]


def find_inactive_table_choices(dataset: Dataset, features: Collection[str], input_hours: int) -> dict[str, str]:
    """Return the reason for `holidays`, and each field of `Windows`, if it would have no effect."""
    if dataset.times is None:
        return dict.fromkeys(("holidays", "input_hours", "gap_hours", "output_hours"), "This needs a time column.")
    if input_hours:
        return {}
    reasons = dict.fromkeys(("gap_hours", "output_hours"), "There is no input window.")
    if not {"holiday", "closed_day"}.intersection(features).difference(dataset.frame.columns):
        reasons["holidays"] = "Closed days need the derived feature closed_day or holiday."
    return reasons


def has_unseen_holiday(features: pd.DataFrame, is_training: pd.Series) -> bool:
    is_holiday = _get_holiday_mask(features)
    return bool(is_holiday.any() and not is_holiday[is_training].any())


def map_unseen_holidays_to_sunday(dataset: Dataset, features: pd.DataFrame, is_training: pd.Series) -> pd.DataFrame:
    """If no training row is a holiday, give holidays the Sunday value of each feature that the weekday determines.

    The model cannot learn the effect of a holiday from such rows, and Sunday is the closest substitute.
    """
    if not has_unseen_holiday(features, is_training):
        return features
    features, is_holiday, training = features.copy(), _get_holiday_mask(features), features[is_training]
    by_weekday = training.groupby(dataset.timestamps.dt.day_of_week[is_training])
    if _SUNDAY in by_weekday.groups:
        for name in features.columns[(by_weekday.nunique(dropna=False) == 1).all() & (training.nunique() > 1)]:
            features.loc[is_holiday, name] = by_weekday.get_group(_SUNDAY)[name].iloc[0]
    return features


def _get_holiday_mask(features: pd.DataFrame) -> pd.Series:
    return features.reindex(columns=["holiday"])["holiday"].isin([1, "1", "True"])


def _build_lag_features(dataset: Dataset, settings: TableSettings) -> pd.DataFrame:
    """Return the mean target over each row's input window, within its series and each of `_LAG_GROUP_KEYS`."""
    windows, calendar, means = settings.windows, build_calendar_features(dataset, settings), {}
    output_starts = dataset.timestamps - dataset.get_period_offsets(windows.output_hours * HOUR)
    input_ends = output_starts - windows.gap_hours * HOUR
    for name, keys in _LAG_GROUP_KEYS.items():
        groups = calendar.groupby([dataset.series_names, *keys], dropna=False).ngroup()
        totals = _compute_cumulative_totals(dataset, groups, input_ends)
        totals -= _compute_cumulative_totals(dataset, groups, input_ends - windows.input_hours * HOUR)
        means[f"{PAST_READINGS}: {name}"] = totals["sum"] / totals["count"].where(totals["count"] > 0)
    return pd.DataFrame(means)


def _compute_cumulative_totals(dataset: Dataset, groups: pd.Series, ends: pd.Series) -> pd.DataFrame:
    """Return, for each row, the `sum` and `count` of the target over its group's rows before its time in `ends`."""
    cumulative = pd.DataFrame({"group": groups, "time": dataset.timestamps, "sum": dataset.observed, "count": 1})
    cumulative = cumulative.dropna().sort_values("time")
    cumulative[["sum", "count"]] = cumulative.groupby("group")[["sum", "count"]].cumsum()
    queries = pd.DataFrame({"group": groups, "time": ends.dt.as_unit("ns")}).sort_values("time")
    totals = pd.merge_asof(queries, cumulative, on="time", by="group", allow_exact_matches=False)
    return totals.set_axis(queries.index)[["sum", "count"]].fillna(0).sort_index()
