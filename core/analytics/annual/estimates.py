"""One meter's modelled quantities by month: the effects of weather and calendar, missing use, and the forecast."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from ...baseline.model import Baseline, fit_baseline
from ...baseline.periods import get_daily_conditions, get_temperature_history
from ...baseline.typical_year import SAMPLE_COUNT, compute_typical_temperatures
from ...domain.site import Site
from ...domain.time import DAY, YEAR
from ...domain.year import MONTH_COUNT, Year
from ..period_usage import MIN_COVERAGE, get_counted_periods

COLUMNS = ["weather", "calendar", "gaps", "is_compared", "has_weather", "estimated", "error_scale", "proposed"]
MIN_FORECAST_DAYS = 270
MIN_COMPARISON_DAYS = 56
MIN_MONTH_COVERAGE = 0.5
"""A month is compared with last year's if both have this coverage."""
RECENT_DAYS = 91
RECENT_WEIGHT = 0.5
"""The forecast retains this fraction of the baseline's relative error in the latest `RECENT_DAYS`."""
MIN_RELATIVE_ERROR = 0.05
"""For changes of use that the residuals of the fit cannot show."""
HORIZON_EXPONENT = 0.75
"""The error grows as this power of the estimated days: 0.5 if errors were independent, and 1 if they all persisted."""
_REFERENCE_HORIZON_DAYS, _MIN_HORIZON_DAYS = 182, 30


@dataclass(frozen=True, eq=False)
class _Model:
    baseline: Baseline
    periods: pd.DataFrame
    """Those that were fitted, with their `day_count`."""


def estimate_months(site: Site, name: str, daily: pd.DataFrame, year: Year, month_count: int) -> dict[str, np.ndarray]:
    """Return `COLUMNS` for each month of `year`, from the `daily` use before the end of its first `month_count`.

    - `weather`, `calendar`, `gaps`: their parts of the change on last year's month, or 0 unless `is_compared`;
    - `estimated`: the use that `daily` lacks, which is the forecast in a later month, or NaN without a model;
    - `error_scale`: proportional to the likely error of `estimated`;
    - `proposed`: last year's use at normal weather, on this year's calendar.
    """
    start, end = pd.Timestamp(year.first), pd.Timestamp(year.get_month_start(month_count))
    periods = get_counted_periods(site, name, daily[daily.index < end])
    periods = periods[periods["end"] <= end].assign(day_count=lambda rows: (rows["end"] - rows["start"]).dt.days)
    earlier = periods[periods["start"] + (periods["end"] - periods["start"]) / 2 < start]
    recent, earlier = (rows[rows["end"] > rows["end"].max() - YEAR] for rows in (periods, earlier))
    first = min([pd.Timestamp(year.get_month_start(-MONTH_COUNT)), *earlier["start"][:1], *recent["start"][:1]])
    days = get_daily_conditions(site, name, first.date(), year.last)
    days["is_measured"] = days["temperature_c"].notna()
    days["coverage"] = daily["coverage"].reindex(days.index).where(days.index < end).fillna(0).clip(upper=1)
    dates = pd.DatetimeIndex(days.index)
    days["month"] = (dates.year - start.year) * MONTH_COUNT + dates.month - start.month
    previous_model, recent_model = (_fit_model(rows, days) for rows in (earlier, recent))

    typical = compute_typical_temperatures(get_temperature_history(site, name))
    typical = (
        pd.DataFrame(typical).interpolate(limit_direction="both").to_numpy() if np.isnan(typical).any() else typical
    )
    medians = typical[dates.day_of_year - 1, SAMPLE_COUNT // 2]
    days["temperature_c"] = np.where(days["is_measured"], days["temperature_c"], medians)
    proposed = np.full(MONTH_COUNT, np.nan)
    if previous_model and earlier["day_count"].sum() >= MIN_FORECAST_DAYS:
        proposed = _sum_by_month(previous_model.baseline.predict_typical(days, typical), days)
    forecast = _forecast_months(recent_model, days, typical, end)
    return _split_change(previous_model, daily, days) | forecast | {"proposed": proposed}


def _fit_model(periods: pd.DataFrame, days: pd.DataFrame) -> _Model | None:
    return _Model(fit_baseline(periods, days), periods) if periods["day_count"].sum() >= MIN_COMPARISON_DAYS else None


def _sum_by_month(values: pd.Series, days: pd.DataFrame, offset: int = 0) -> np.ndarray:
    """Sum `values`, one for each of `days`, over the twelve months from the index `offset`."""
    indices = days["month"].to_numpy() - offset
    is_included = (indices >= 0) & (indices < MONTH_COUNT)
    return np.bincount(indices[is_included], values.to_numpy(float)[is_included], MONTH_COUNT)


def _split_change(model: _Model | None, daily: pd.DataFrame, days: pd.DataFrame) -> dict[str, np.ndarray]:
    """Change first the calendar and then the weather from last year's to this year's, in last year's model."""
    if model is None:
        return dict.fromkeys(COLUMNS[:5], np.zeros(MONTH_COUNT))
    predicted = model.baseline.predict(days)
    previous_temperature = (
        days["temperature_c"].reindex(pd.DatetimeIndex(days.index) - pd.DateOffset(years=1)).to_numpy()
    )
    at_previous_weather = _sum_by_month(model.baseline.predict(days.assign(temperature_c=previous_temperature)), days)
    quantity = daily["quantity"].reindex(days.index).fillna(0).where(days["coverage"] > 0, 0)
    columns = (
        predicted,
        predicted * days["coverage"],
        quantity,
        days["coverage"],
        days["is_measured"],
        days["month"] ** 0,
    )
    # Each array has a row for last year and a row for this year.
    expected, covered, observed, coverage, measured, day_count = (
        np.array([_sum_by_month(column, days, offset) for offset in (-MONTH_COUNT, 0)]) for column in columns
    )
    is_compared = (coverage / day_count >= MIN_MONTH_COVERAGE).all(axis=0)
    missing = (expected - covered) * np.array([[_compute_ratio(*pair)] for pair in zip(observed, covered, strict=True)])
    is_measured = (measured / day_count >= MIN_COVERAGE).all(axis=0)
    parts = {
        "weather": expected[1] - at_previous_weather,
        "calendar": at_previous_weather - expected[0],
        "gaps": missing[0] - missing[1],
        "is_compared": is_compared,
        "has_weather": is_measured & model.baseline.has_weather,
    }
    return {key: np.where(is_compared, values, 0.0) for key, values in parts.items()}


def _compute_ratio(observed: np.ndarray, predicted: np.ndarray) -> float:
    """The ratio is bounded, since both sums are near 0 for a boiler in summer."""
    return float(np.clip(observed.sum() / predicted.sum(), 0, 2)) if predicted.sum() > 0 else 1.0


def _forecast_months(
    model: _Model | None, days: pd.DataFrame, typical: np.ndarray, end: pd.Timestamp
) -> dict[str, np.ndarray]:
    uncovered = 1 - days["coverage"]
    missing_days = _sum_by_month(uncovered, days)
    if model is None or model.periods["day_count"].sum() < MIN_FORECAST_DAYS:
        return dict.fromkeys(("estimated", "error_scale"), np.where(missing_days < 1, 0, np.nan))
    baseline, periods = model.baseline, model.periods
    observed, fitted = periods["quantity"].to_numpy(), baseline.predict_periods(periods, days).to_numpy()
    is_recent = (periods["end"] > periods["end"].max() - RECENT_DAYS * DAY).to_numpy()
    # Adding the mean use to both sums keeps a season of little use from setting the level of the next.
    prior = np.abs(observed).mean() * is_recent.sum() / 4
    ratio = _compute_ratio(observed[is_recent].sum() + prior, fitted[is_recent].sum() + prior)
    forecast = baseline.predict_typical(days, typical) * (1 + RECENT_WEIGHT * (ratio - 1))
    is_past = days["is_measured"] & (days.index < end)
    estimated = _sum_by_month(baseline.predict(days).where(is_past, forecast) * uncovered, days)
    months = periods["start"].to_numpy().astype("datetime64[M]")
    residuals = periods.assign(residual=observed - fitted).groupby(months)[["residual", "day_count"]].sum()
    daily_error = np.sqrt((residuals["residual"] ** 2 / residuals["day_count"]).sum() / residuals["day_count"].sum())
    horizon = max(missing_days.sum(), _MIN_HORIZON_DAYS) / _REFERENCE_HORIZON_DAYS
    error_scale = np.hypot(MIN_RELATIVE_ERROR * estimated, daily_error * missing_days)
    return {"estimated": estimated, "error_scale": error_scale * horizon ** (HORIZON_EXPONENT - 1)}
