"""One meter's avoided use, and the figures that follow from it."""

from dataclasses import dataclass
from datetime import date, timedelta
from functools import cached_property
from typing import Literal

import numpy as np
import pandas as pd

from ..baseline.model import fit_baseline
from ..baseline.periods import get_daily_conditions, get_temperature_history
from ..baseline.typical_year import compute_typical_temperatures
from ..domain.meter import MeterLike
from ..domain.site import Site
from ..domain.time import DAY
from . import interval
from .frozen_baseline import FrozenBaseline, count_days, list_dates, smooth_temperature
from .guideline_14 import FitStatistics, compute_fit_statistics
from .interval import Estimate
from .plan import Plan

OK = "ok"
MIN_NORMALIZATION_DAYS = 300
MIN_PERSISTENCE_DAYS = 180


@dataclass(frozen=True)
class Persistence:
    """The savings in the earliest and the latest part of the reporting period, as fractions of the baseline."""

    earliest: Estimate
    latest: Estimate
    day_count: int
    """The measured days in each part: half of them, and at most a year."""

    @property
    def state(self) -> Literal["persists", "fading", "unclear"]:
        if self.earliest.value > max(self.latest.upper, 0):
            return "fading"
        return "persists" if self.latest.lower > 0 else "unclear"


@dataclass(frozen=True, eq=False)
class MeterSavings:
    """The measurement of one meter. A `status` other than `OK` is the reason why there are no savings."""

    site: Site
    plan: Plan
    status: str
    is_billed: bool
    periods: pd.DataFrame
    """Each day or bill of both phases: `phase`, `start`, `end`, `metered`, `adjustment` for non-routine events,
    `regression`, and `exclusion`, which is empty for a period that counts."""
    days: pd.DataFrame
    """The daily conditions, in which `temperature_c` is the effective temperature and `outdoor_c` the day's mean."""
    baseline: FrozenBaseline | None = None
    placebo_ratios: tuple[float, ...] = ()
    """The absolute error of each untreated meter over its own half-width."""

    @property
    def meter(self) -> MeterLike:
        return self.site.all_meters[self.plan.meter]

    @property
    def placebo_factor(self) -> float:
        return interval.CALIBRATION.compute_placebo_factor(self.placebo_ratios)

    @cached_property
    def reporting_periods(self) -> pd.DataFrame:
        """The `periods` whose savings count."""
        return self.periods[
            (self.periods["phase"] == "reporting") & (self.periods["exclusion"] == "") & (self.status == OK)
        ]

    @cached_property
    def daily(self) -> pd.DataFrame:
        """`baseline`, `adjustment`, `metered` and `savings` on each measured date. A bill is spread evenly."""
        rows, factor = self.reporting_periods, self.baseline.level_factor if self.baseline else np.nan
        day_counts = count_days(rows)
        totals = {"baseline": factor * rows["regression"], "adjustment": rows["adjustment"], "metered": rows["metered"]}
        columns = {name: np.repeat(total.to_numpy() / day_counts, day_counts) for name, total in totals.items()}
        savings = columns["baseline"] + columns["adjustment"] - columns["metered"]
        return pd.DataFrame(columns | {"savings": savings}, list_dates(rows))

    def accumulate_half_widths(self, daily_use: pd.Series) -> np.ndarray:
        """Return the 90% half-width of each cumulative sum of `daily_use`, the adjusted baseline by date."""
        assert self.baseline
        return np.asarray(self.placebo_factor * self.baseline.accumulate_half_widths(daily_use))

    @property
    def savings(self) -> Estimate | None:
        return self._sum_savings(self.daily) if self.status == OK else None

    @property
    def fit_statistics(self) -> FitStatistics | None:
        return compute_fit_statistics(self.baseline.regression, is_daily=not self.is_billed) if self.baseline else None

    def compute_guideline_14_savings(self, confidence: float = 0.9) -> Estimate | None:
        if self.status != OK or not (statistics := self.fit_statistics):
            return None
        fraction = statistics.compute_relative_uncertainty(len(self.reporting_periods), confidence)
        return Estimate.from_half_width(self.daily["savings"].sum(), fraction * self.daily["baseline"].sum())

    def predict_typical_baseline(self, first: date, day_count: int = 365) -> pd.Series:
        """Return the adjusted baseline at typical weather. A season without any recorded weather gets the mean."""
        assert self.baseline
        use = self.baseline.regression.predict_typical(self._get_days(first, day_count), self._typical_temperatures)
        return self.baseline.level_factor * use.fillna(self.baseline.yearly_use / 365)

    @cached_property
    def typical_baseline(self) -> pd.Series:
        """`predict_typical_baseline` from the first measured date to the last, and for at least a year."""
        first, last = self.daily.index[[0, -1]]
        return self.predict_typical_baseline(first.date(), max((last - first).days + 1, 365))

    @cached_property
    def min_provable_fraction(self) -> float | None:
        """The saving at which the interval's lower bound is zero, in a typical year right after the baseline."""
        if self.baseline is None:
            return None
        use = self.predict_typical_baseline(self.baseline.last + timedelta(1))
        return float(self.baseline.accumulate_half_widths(use)[-1] / use.sum())

    @cached_property
    def normalized_savings(self) -> Estimate | None:
        """The baseline less a regression of the latest reporting year, both in a year of typical weather."""
        rows = self.reporting_periods
        rows = rows[rows["start"] + (rows["end"] - rows["start"]) / 2 > rows["end"].max() - 365 * DAY]
        if (
            not (self.baseline and self.baseline.regression.has_weather)
            or count_days(rows).sum() < MIN_NORMALIZATION_DAYS
        ):
            return None
        first = (rows["end"].max() - 365 * DAY).date()
        after = fit_baseline(rows.assign(quantity=rows["metered"] - rows["adjustment"]), self.days)
        before = self.predict_typical_baseline(first)
        savings = before - after.predict_typical(self._get_days(first, 365), self._typical_temperatures)
        return Estimate.from_half_width(365 * savings.mean(), self.accumulate_half_widths(before)[-1])

    @property
    def persistence(self) -> Persistence | None:
        day_count = min(len(self.daily) // 2, 365)
        parts = self.daily.iloc[:day_count], self.daily.iloc[-day_count:]
        if len(self.daily) < MIN_PERSISTENCE_DAYS or not all(part["baseline"].sum() > 0 for part in parts):
            return None
        earliest, latest = (self._sum_savings(part) / part["baseline"].sum() for part in parts)
        return Persistence(earliest, latest, day_count)

    def _sum_savings(self, daily: pd.DataFrame) -> Estimate:
        return Estimate.from_half_width(daily["savings"].sum(), self.accumulate_half_widths(daily["baseline"])[-1])

    def _get_days(self, first: date, day_count: int) -> pd.DataFrame:
        return get_daily_conditions(self.site, self.plan.meter, first, first + timedelta(day_count - 1))

    @cached_property
    def _typical_temperatures(self) -> np.ndarray:
        return compute_typical_temperatures(smooth_temperature(get_temperature_history(self.site, self.plan.meter)))
