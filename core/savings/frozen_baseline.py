"""A baseline that is fitted to the periods before the works, or refused."""

from dataclasses import dataclass
from datetime import date

import numpy as np
import pandas as pd

from ..baseline.model import Baseline, fit_baseline
from ..domain.time import DAY
from ..errors import MeterwatchError
from ..formatting import format_count
from . import interval

MIN_BASELINE_DAYS = 270
MIN_BASELINE_BILLS = 9
MAX_MONTHLY_CV_RMSE = 0.3
TEMPERATURE_MARGIN = 0.1
"""The baseline covers its range of daily temperatures, extended at each end by this fraction of that range."""
MAX_UNCOVERED_FRACTION = 0.1
TEMPERATURE_SMOOTHING = 0.5
"""The weight of a day's own mean in its effective temperature. The previous day's effective one has the rest."""
LEVEL_HALF_LIFE_DAYS = 30
_MONTH_DAYS = 365 / 12


class RefusalError(MeterwatchError):
    """The data cannot support a savings figure. The message is the reason."""


@dataclass(frozen=True, eq=False)
class FrozenBaseline:
    regression: Baseline
    first: date
    last: date
    yearly_use: float
    monthly_cv_rmse: float
    recent_residual: float
    """The exponentially weighted residual at the end of the baseline, relative to the fitted use."""
    temperature_range_c: tuple[float, float] | None

    @property
    def level_factor(self) -> float:
        """The multiplier of the regression that carries a change during the baseline into the reporting period."""
        return interval.CALIBRATION.compute_level_factor(self.recent_residual)

    def compute_lag_years(self, dates: pd.Index) -> np.ndarray:
        """Return, for each prefix of `dates`, the years from the middle of the last baseline year to its mean date."""
        days = (dates.to_numpy("datetime64[D]") - np.datetime64(self.last)).astype(float)
        return np.asarray(0.5 + days.cumsum() / np.arange(1, len(days) + 1) / 365)

    def compute_scatter(self, day_counts: np.ndarray) -> np.ndarray:
        """Return the monthly CV(RMSE) times a year's use, scaled by the square root of `day_counts` in years."""
        return np.asarray(self.monthly_cv_rmse * self.yearly_use * np.sqrt(day_counts / 365))

    def accumulate_half_widths(self, daily_use: pd.Series) -> np.ndarray:
        """Return the 90% half-width of each cumulative sum of `daily_use`, the adjusted baseline by date."""
        return interval.CALIBRATION.compute_half_width(
            daily_use.to_numpy().cumsum() / self.level_factor,
            self.recent_residual,
            self.compute_lag_years(daily_use.index),
            self.compute_scatter(np.arange(1, len(daily_use) + 1)),
        )

    def require_temperature_coverage(self, temperatures_c: np.ndarray) -> None:
        if self.temperature_range_c is None:
            return
        low, high = self.temperature_range_c
        margin = TEMPERATURE_MARGIN * (high - low)
        fraction = np.mean((temperatures_c < low - margin) | (temperatures_c > high + margin))
        if fraction > MAX_UNCOVERED_FRACTION:
            raise RefusalError(
                f"The baseline does not cover the reporting period's temperatures: {fraction:.0%} of its days are well "
                f"outside {low:.0f} to {high:.0f} °C, and the limit is {MAX_UNCOVERED_FRACTION:.0%}."
            )


def smooth_temperature(temperature_c: pd.Series) -> pd.Series:
    """Return the effective daily temperature, which allows for a building's thermal mass."""
    smoothed = temperature_c.ewm(alpha=TEMPERATURE_SMOOTHING, adjust=False, ignore_na=True).mean()
    return smoothed.where(temperature_c.notna())


def fit_frozen_baseline(periods: pd.DataFrame, days: pd.DataFrame) -> FrozenBaseline:
    """Fit `periods`, which all have a quantity, and either all have a temperature or none. Raise `RefusalError`."""
    day_counts = count_days(periods)
    if day_counts.sum() < MIN_BASELINE_DAYS:
        usable_days = format_count(int(day_counts.sum()), "usable day")
        raise RefusalError(f"The baseline is too short: it has {usable_days}, and needs {MIN_BASELINE_DAYS}.")
    if len(periods) < MIN_BASELINE_BILLS:
        bills = format_count(len(periods), "bill")
        raise RefusalError(f"The baseline is too short: it has {bills}, and needs {MIN_BASELINE_BILLS}.")
    if (daily_use := periods["quantity"].sum() / day_counts.sum()) <= 0:
        raise RefusalError("The baseline has no use to save: its total is not above zero.")

    regression, first, end = fit_baseline(periods, days), periods["start"].min(), periods["end"].max()
    residuals = regression.observed - regression.fitted
    ages = ((end - periods["start"]) / DAY).to_numpy() - day_counts / 2
    monthly_cv_rmse = _compute_monthly_rmse(residuals, ages, day_counts, regression.parameter_count) / daily_use
    if monthly_cv_rmse > MAX_MONTHLY_CV_RMSE:
        raise RefusalError(
            f"The baseline fits too poorly: its monthly CV(RMSE) is {monthly_cv_rmse:.1%}, and the limit is "
            f"{MAX_MONTHLY_CV_RMSE:.0%}."
        )
    is_closed = (days["closed"].reindex(periods["start"]).to_numpy() == 1) & (day_counts.max() == 1)
    temperatures = days["temperature_c"].reindex(list_dates(periods))
    return FrozenBaseline(
        regression,
        first.date(),
        (end - DAY).date(),
        yearly_use=365 * daily_use,
        monthly_cv_rmse=monthly_cv_rmse,
        recent_residual=_compute_recent_residual(regression, ages, day_counts, is_closed),
        temperature_range_c=(temperatures.min(), temperatures.max()) if regression.has_weather else None,
    )


def count_days(periods: pd.DataFrame) -> np.ndarray:
    return np.asarray((periods["end"].to_numpy() - periods["start"].to_numpy()) // np.timedelta64(1, "D"))


def list_dates(periods: pd.DataFrame) -> pd.DatetimeIndex:
    """Return every date of `periods`, in their order."""
    starts, counts = periods["start"].to_numpy("datetime64[D]"), count_days(periods)
    offsets = np.arange(counts.sum()) - np.repeat(counts.cumsum() - counts, counts)
    return pd.DatetimeIndex((np.repeat(starts, counts) + offsets).astype("datetime64[us]"), name="date")


def _compute_recent_residual(
    regression: Baseline, ages: np.ndarray, day_counts: np.ndarray, is_closed: np.ndarray
) -> float:
    """Return the relative residual that open and closed days share at the end of the baseline.

    A school break that the calendar lacks lowers only the open days, and so is not taken for a lasting change.
    """
    levels = []
    for mask in filter(np.any, (is_closed, ~is_closed)):
        weights, observed, fitted = (
            0.5 ** (ages[mask] / LEVEL_HALF_LIFE_DAYS),
            regression.observed[mask],
            regression.fitted[mask],
        )
        # The floor keeps a small error in a boiler's summer use from scaling its winter use.
        floor = weights @ day_counts[mask] * observed.sum() / day_counts[mask].sum()
        scale = max(weights @ fitted, floor)
        levels.append(weights @ (observed - fitted) / scale if scale > 0 else 0)
    return float(np.clip(np.clip(0, min(levels), max(levels)), -1, 1))


def _compute_monthly_rmse(
    residuals: np.ndarray, ages: np.ndarray, day_counts: np.ndarray, parameter_count: int
) -> float:
    """Return the RMS of each month's residual per day, which is comparable between daily readings and bills."""
    months = (ages / _MONTH_DAYS).astype(int)
    sums, lengths = np.bincount(months, residuals), np.bincount(months, day_counts)
    mean_square = np.sum(sums**2 / np.maximum(lengths, 1)) / lengths.sum()
    return float(np.sqrt(mean_square * len(residuals) / (len(residuals) - parameter_count)))
