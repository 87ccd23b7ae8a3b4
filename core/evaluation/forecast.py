"""Forecasts, with prediction intervals calibrated on a rolling-origin backtest."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from ..domain.time import DAY, WEEK
from ..models.band import COVERAGE

MAX_HORIZON_DAYS = 14
_HORIZON_POOLING_RADIUS = 3  # so that a single origin already contributes a week of errors
_MIN_CALIBRATION_DAYS = 7
_MIN_BACKTEST_COUNT = 28


@dataclass(frozen=True, eq=False)
class UncalibratedForecast:
    future: pd.DataFrame
    """The wall-clock `time`, `series`, `horizon` (1 for the first day), `predicted`, `lower` and `upper`.

    For a meter it is indexed by local time, and has `price` if there is a tariff.
    """
    backtest: pd.DataFrame
    """The same columns and `observed`, from earlier origins."""
    last_week: pd.DataFrame
    """`time`, `series` and `observed` in the week before `future`."""
    can_be_negative: bool
    notes: tuple[str, ...] = ()


@dataclass(frozen=True, eq=False)
class Forecast:
    rows: pd.DataFrame
    """`UncalibratedForecast.future`, with calibrated bounds."""
    last_week: pd.DataFrame
    backtest_scores: pd.DataFrame
    """`coverage`, `rmse` and the number of `days`, by horizon."""
    total_error: float | None
    """The 90th percentile of the relative error of backtest totals, or None with too few origins."""
    notes: tuple[str, ...]

    @property
    def table(self) -> pd.DataFrame:
        """The columns to export. A meter's timestamps have a UTC offset; a table's are naive."""
        index = self.rows.index
        rows = self.rows.assign(timestamp=index if isinstance(index, pd.DatetimeIndex) else self.rows["time"])
        series = ["series"] if rows["series"].nunique() > 1 else []
        return rows[[*series, "timestamp", "horizon", "predicted", "lower", "upper"]]

    @property
    def total(self) -> float:
        return float(self.rows["predicted"].sum())

    @property
    def cost(self) -> float | None:
        return float(self.rows["predicted"] @ self.rows["price"]) if "price" in self.rows else None


def calibrate_forecast(forecast: UncalibratedForecast) -> Forecast:
    """Scale the band at each horizon so that it covers `COVERAGE` of the backtest readings.

    The reported coverage is out-of-sample: each origin's band is scaled using only earlier errors.
    """
    backtest = forecast.backtest.dropna(subset=["observed", "predicted"]).reset_index(drop=True)
    errors = backtest["observed"] - backtest["predicted"]
    half_widths = (backtest["upper"].where(errors > 0, backtest["lower"]) - backtest["predicted"]).abs()
    dates = backtest["time"].dt.normalize()
    backtest = backtest.assign(error=errors, scaled_error=errors.abs() / half_widths.clip(lower=1e-9), date=dates)
    backtest["origin"] = dates - (backtest["horizon"] - 1) * DAY

    rows, scores_by_horizon = forecast.future.copy(), {}
    for horizon in map(int, rows["horizon"].unique()):
        pooled = backtest[(backtest["horizon"] - horizon).abs() <= _HORIZON_POOLING_RADIUS]
        mask, scale = rows["horizon"] == horizon, _compute_band_scale(pooled)
        for bound in ("lower", "upper"):
            rows.loc[mask, bound] = rows["predicted"] + (rows[bound] - rows["predicted"]) * scale
        if len(tested := pooled[pooled["horizon"] == horizon]):
            rmse = np.sqrt((tested["error"] ** 2).mean())
            scores_by_horizon[horizon] = _compute_backtest_coverage(tested, pooled), rmse, tested["date"].nunique()
    if not forecast.can_be_negative:
        rows[["predicted", "lower", "upper"]] = rows[["predicted", "lower", "upper"]].clip(lower=0)
    horizons = pd.Index(scores_by_horizon, name="horizon")
    scores = pd.DataFrame(scores_by_horizon.values(), horizons, ["coverage", "rmse", "days"])
    notes = (*forecast.notes, *_list_warnings(scores, rows["horizon"].nunique()))
    return Forecast(rows, forecast.last_week, scores.sort_index(), _compute_total_error(backtest), notes)


def _compute_band_scale(backtest: pd.DataFrame) -> float:
    if backtest["date"].nunique() < _MIN_CALIBRATION_DAYS:
        return 1.0
    return float(np.quantile(backtest["scaled_error"], COVERAGE, method="higher"))


def _compute_backtest_coverage(tested: pd.DataFrame, pooled: pd.DataFrame) -> float:
    """Return the coverage of `tested`, recalibrated on `pooled` weekly: faster than daily, and no more optimistic."""
    calibration, covered_count = pooled[["date", "scaled_error"]], 0
    for _, week in tested.groupby((tested["origin"] - tested["origin"].min()) // WEEK):
        scale = _compute_band_scale(calibration[calibration["date"] < week["origin"].min()])
        covered_count += int((week["scaled_error"] <= scale).sum())
    return covered_count / len(tested)


def _compute_total_error(backtest: pd.DataFrame) -> float | None:
    totals = backtest.groupby("origin").agg({"error": "sum", "predicted": "sum", "horizon": "nunique"})
    complete = totals[(totals["horizon"] == backtest["horizon"].max()) & (totals["predicted"] != 0)]
    relative_errors = (complete["error"] / complete["predicted"]).abs()
    return float(relative_errors.quantile(0.9)) if len(complete) >= _MIN_BACKTEST_COUNT else None


def _list_warnings(scores: pd.DataFrame, horizon_count: int) -> list[str]:
    if len(scores) < horizon_count:
        return [f"There is too little history to check the band on {horizon_count - len(scores)} of these days."]
    warnings = []
    if (min_days := scores["days"].min()) < _MIN_BACKTEST_COUNT:
        warnings.append(f"The check is rough: some horizons could be tried on only {min_days} earlier days.")
    if (coverage := scores["coverage"].min()) < 0.9:
        day = scores["coverage"].idxmin()
        warnings.append(f"The band may be too narrow: on day {day} of earlier forecasts it held only {coverage:.0%}.")
    return warnings
