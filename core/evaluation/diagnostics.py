"""Residual diagnostics, permutation importance, and inspection of the linear model."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
import scipy  # loads `scipy.stats`, which takes a second, on first use

from ..domain.time import DAY, HOUR
from ..errors import MeterwatchError
from ..models.regressors.linear import GradientDescentRegressor
from .metrics import compute_coverage, compute_metrics

MIN_ROW_COUNT = 20
_PERMUTATION_COUNT = 3
_MIN_DAYS_FOR_MONTHLY = 84


@dataclass(frozen=True, eq=False)
class EvaluationSet:
    rows: pd.DataFrame
    """`observed`, `predicted`, `lower`, `upper` and `series`; if known, also `time`, `day_type` and `temperature`."""
    is_in_sample: bool = False

    @property
    def residuals(self) -> pd.Series:
        return self.rows["observed"] - self.rows["predicted"]

    @property
    def has_temperature(self) -> bool:
        return "temperature" in self.rows and bool(self.rows["temperature"].notna().any())


@dataclass(frozen=True, eq=False)
class LinearFit:
    """A fitted linear model, with its training and evaluation rows."""

    model: GradientDescentRegressor
    features: pd.DataFrame
    observed: np.ndarray
    can_be_negative: bool
    encode: Callable[[pd.DataFrame], pd.DataFrame] = pd.DataFrame
    """Maps `features` to the model's columns on demand, since one-hot columns are too large to cache."""

    @property
    def has_converged(self) -> bool:
        """Whether the cost is within 0.1% of the least-squares cost, with an absolute tolerance for a perfect fit."""
        costs, minimum = self.model.costs_, self.model.least_squares_cost
        return bool(costs[-1] - minimum <= 1e-3 * minimum + 1e-6 * costs[0])

    @cached_property
    def negative_prediction_count(self) -> int:
        return 0 if self.can_be_negative else int((self.model.predict(self.encode(self.features)) < 0).sum())

    def get_terms(self, row_index: int, output: int = 0) -> pd.DataFrame:
        return self.model.explain_prediction(self.encode(self.features.iloc[[row_index]]).iloc[0], output)


def check_normality(evaluation: EvaluationSet) -> tuple[float, float, str]:
    """Return D'Agostino and Pearson's K² for the residuals, its p-value, and an interpretation in prose."""
    residuals = evaluation.residuals
    if len(residuals) < MIN_ROW_COUNT:
        raise MeterwatchError(
            f"Diagnostics need {MIN_ROW_COUNT} held-out readings, and there are {len(residuals)}. "
            "Add readings, or end the training period earlier.",
            "learn_until",
        )
    statistic, p_value = scipy.stats.normaltest(residuals)
    if not p_value < 0.05:
        shape = "The residuals could be normal, so two standard deviations would make a fair band"
    elif scipy.stats.kurtosis(residuals) > 1:
        shape = "The residuals are not normal: big misses are more common than a bell curve allows, so a band of "
        shape += "one fixed width would be too wide for most readings and much too narrow for a few"
    elif abs(skewness := scipy.stats.skew(residuals)) > 0.5:
        shape = f"The residuals are not normal: they lean {'high' if skewness > 0 else 'low'}, so a band of two "
        shape += "standard deviations would be crossed more often on that side"
    else:
        shape = "The residuals are not quite normal, but with this many rows the test notices harmless differences"
    two_sigma_coverage = ((residuals - residuals.mean()).abs() <= 2 * residuals.std()).mean()
    interpretation = (
        f"{shape}. Two standard deviations hold {two_sigma_coverage:.0%} of them, "
        f"and the model's band holds {compute_coverage(evaluation.rows):.0%}, against an aim of 95%."
    )
    return statistic, p_value, interpretation


def compute_normal_quantiles(residuals: pd.Series, max_points: int = 600) -> pd.DataFrame:
    """Return the `normal` and `residual` quantiles of a Q-Q plot, thinned in the centre and complete in the tails."""
    max_z = scipy.stats.norm.isf(0.5 / len(residuals))
    ranks = np.unique((scipy.stats.norm.cdf(np.linspace(-max_z, max_z, max_points)) * len(residuals)).astype(int))
    normal = scipy.stats.norm.ppf((ranks + 0.5) / len(residuals)) * residuals.std() + residuals.mean()
    return pd.DataFrame({"normal": normal, "residual": np.sort(residuals)[ranks]})


def summarize_residuals(evaluation: EvaluationSet, group_by: str) -> pd.DataFrame:
    """Return the `mean` and the outer deciles `low` and `high`, by "time of day", "day type" or "temperature"."""
    rows = evaluation.rows
    if group_by == "time of day":
        keys = rows["time"].dt.hour
    elif group_by == "day type":
        keys = rows["day_type"].astype(str)
    else:
        deciles = (rows["temperature"].rank(pct=True) * 10).apply(np.ceil)
        keys = rows["temperature"].groupby(deciles).transform("mean")
    groups = evaluation.residuals.groupby(keys.rename(group_by))
    return pd.DataFrame({"mean": groups.mean(), "low": groups.quantile(0.1), "high": groups.quantile(0.9)})


def compute_autocorrelation(evaluation: EvaluationSet, max_lag: pd.Timedelta = 8 * DAY) -> pd.Series:
    """Return the residual autocorrelation by lag in hours, pooled over the series and skipping missing pairs."""
    rows = evaluation.rows.assign(residual=evaluation.residuals).sort_values("time")
    steps = rows.groupby("series", dropna=False)["time"].diff()
    step = steps[steps > pd.Timedelta(0)].median()
    if pd.isna(step):
        return pd.Series(dtype=float)
    step = max(step, pd.Timedelta(minutes=5))
    slots = ((rows["time"] - rows["time"].iloc[0]) / step).round().astype(int)
    by_series = rows.pivot_table("residual", slots, "series").reindex(range(slots.max() + 1))
    centered = by_series.to_numpy() - rows["residual"].mean()
    lags = np.arange(1, min(max_lag // step, len(centered) // 2) + 1)
    covariances = [np.ma.masked_invalid(centered[lag:] * centered[:-lag]).mean() for lag in lags]
    lag_hours = pd.Index(lags * (step / HOUR), name="lag_hours")
    return pd.Series(np.ma.array(covariances).filled(np.nan) / np.nanmean(centered**2), lag_hours)


def summarize_errors(evaluation: EvaluationSet) -> pd.DataFrame:
    """Return `cv_rmse` and `bias`, as fractions of the mean, for each reading and, given enough days, monthly totals.

    No limit applies to them: a model that sees recent readings also follows a saving or a fault.
    """
    rows = evaluation.rows
    totals = {"Each reading": rows}
    if rows["time"].dt.normalize().nunique() >= _MIN_DAYS_FOR_MONTHLY:
        by_month = rows.groupby([rows["series"], rows["time"].dt.to_period("M")])
        totals["Monthly totals"] = by_month[["observed", "predicted"]].sum()
    errors = {
        name: {
            "cv_rmse": compute_metrics(frame["observed"], frame["predicted"])["cv_rmse"],
            "bias": (frame["observed"] - frame["predicted"]).mean() / (frame["observed"].abs().mean() or np.nan),
        }
        for name, frame in totals.items()
    }
    return pd.DataFrame(errors).T


def compute_permutation_importance(
    predict: Callable[[pd.DataFrame], np.ndarray],
    features: pd.DataFrame,
    observed: np.ndarray,
    groups: Mapping[str, Sequence[str]],
) -> pd.DataFrame:
    """Return the `mean`, `low` and `high` relative increase in RMSE when each group's columns are permuted together.

    scikit-learn's `permutation_importance` permutes only single columns.
    """

    def compute_rmse(rows: pd.DataFrame) -> float:
        return float(np.sqrt(np.nanmean((observed - predict(rows)) ** 2)))

    rng, baseline_rmse = np.random.default_rng(0), max(compute_rmse(features), 1e-12)
    permutations = [rng.permutation(len(features)) for _ in range(_PERMUTATION_COUNT)]
    increases = {}
    for group, columns in groups.items():
        fixed, varied = features.drop(columns=list(columns)), features[list(columns)]
        permuted = (fixed.join(varied.iloc[order].set_axis(features.index)) for order in permutations)
        increases[group] = [compute_rmse(rows[features.columns]) / baseline_rmse - 1 for rows in permuted]
    summary = pd.DataFrame(increases).agg(["mean", "min", "max"]).T.set_axis(["mean", "low", "high"], axis=1)
    return summary.sort_values("mean", ascending=False)
