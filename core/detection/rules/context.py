"""The input and the output of every rule. Both count in rows of `Prediction.frame`."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from ...domain.excess_profile import ExcessProfile
from ...domain.incident import Incident
from ...domain.incident_kind import Kind
from ...domain.site import Site
from ...domain.time import DAY, HOUR, get_local_midnight, to_wall_clock
from ...features.grid import Grid
from ...features.rolling import compute_mean, fill_nan
from ...models.prediction import Prediction


@dataclass(frozen=True, eq=False)
class Match:
    """One fault, from the row `start` up to the row `end`. It is raised once the rows before `raised` are read."""

    kind: Kind
    start: int
    end: int
    raised: int
    score: float
    is_open: bool
    excess: np.ndarray | float = 0.0
    """For each row. A recurring fault has zeros between its occasions."""
    uncertainty: float = 0.0
    """Half the width of the range of the total excess."""
    occasion_count: int = 1
    is_twin: Callable[[Incident, int], bool] | None = None
    """Whether another incident, raised at the given row, reports this fault. It may read no row after both are raised.

    By default, any incident that is raised from `start` to `end` does.
    """

    is_possible_new_normal: bool = False

    def has_twin(self, incident: Incident, raised_row: int) -> bool:
        return bool(self.is_twin(incident, raised_row)) if self.is_twin else self.start < raised_row <= self.end


class RuleContext:
    """One meter's prediction, as arrays with one value a row."""

    def __init__(self, site: Site, prediction: Prediction) -> None:
        self.site, self.prediction, self.meter = site, prediction, site.meters[prediction.meter]
        self.timestamps = pd.DatetimeIndex(prediction.frame.index)
        self.grid = Grid.from_index(self.timestamps, self.meter.interval, site.timezone)
        self.observed, self.predicted, self.lower, self.upper = (
            prediction.frame[name].to_numpy() for name in ("observed", "predicted", "lower", "upper")
        )
        self.row_count, self.row_hours = len(self.timestamps), self.meter.interval / HOUR
        self.evaluation_row = self.get_row(prediction.evaluation_start)

    @cached_property
    def day_rows(self) -> np.ndarray:
        """The first row of each day, then `row_count`."""
        return np.append(self.grid.day_start_rows, self.row_count)

    @cached_property
    def load(self) -> np.ndarray:
        """`observed` as days by slots, without a last day that is incomplete."""
        return self.grid.to_matrix(self.observed)[: (self.grid.cell_indices[-1] + 1) // self.grid.slots_per_day]

    @cached_property
    def metered(self) -> np.ndarray:
        """`observed`, with a register's use in its gaps, and otherwise zero for a missing reading."""
        return fill_nan(np.where(np.isnan(self.observed), self.align(self.meter.gap_use), self.observed))

    @cached_property
    def is_open_day(self) -> np.ndarray:
        day_types = self.prediction.frame["day_type"].array
        return np.asarray(day_types[np.minimum(self.day_rows[:-1], self.row_count - 1)] != "closed")

    @cached_property
    def mean_load(self) -> float:
        """The mean absolute reading before the evaluation period."""
        return float(fill_nan(compute_mean(np.abs(self.observed[: self.evaluation_row])))) or 1.0

    @cached_property
    def new_normal_days(self) -> list[int]:
        dates = self.site.get_feedback(self.meter.name).new_normal_dates
        return sorted(self.grid.get_day_index(pd.Timestamp(day)) for day in dates)

    def align(self, series: pd.Series | None) -> np.ndarray:
        """Return a `series` on the meter's index with one value a row, NaN where it has none."""
        values = np.full(self.row_count, np.nan)
        if series is not None:
            known = series.to_numpy()[series.index.searchsorted(self.timestamps[0]) :][: self.row_count]
            values[: len(known)] = known
        return values

    def count_rows(self, hours: float) -> int:
        return self.grid.count_slots(hours)

    def get_row(self, timestamp: pd.Timestamp) -> int:
        """Return the number of rows that start before `timestamp`, counting on past the last."""
        overrun = max(round((timestamp - self.timestamps[-1]) / self.meter.interval) - 1, 0)
        return int(self.timestamps.searchsorted(timestamp)) + overrun

    def get_timestamp(self, row: int) -> pd.Timestamp:
        """Return the local start of `row`, which may be past the last."""
        excess_count = max(row + 1 - self.row_count, 0)
        timestamp = self.timestamps[row - excess_count].tz_convert(self.site.timezone)
        if excess_count and self.meter.interval == DAY:
            timestamp = get_local_midnight(timestamp.date() + excess_count * DAY.to_pytimedelta(), self.site.timezone)
            return timestamp.tz_convert(self.site.timezone)
        return timestamp + excess_count * self.meter.interval

    def get_deviation(self, row: int, hours: int, max_size: float) -> float:
        """Return the sum of the residuals of the `hours` before `row`, over the sum of their magnitudes.

        It is NaN if any three hours lie outside the band by more than `max_size` a row.
        """
        rows, width = slice(max(row - self.count_rows(hours), 0), row), self.count_rows(3)
        observed = self.observed[rows]
        distances = np.fmax(np.maximum(observed - self.upper[rows], self.lower[rows] - observed), 0)
        if not len(observed) or np.convolve(distances, np.ones(width)).max() > max_size * width:
            return np.nan
        residuals = fill_nan(observed - self.predicted[rows])
        return float(residuals.sum() / (np.abs(residuals).sum() + 1e-12))

    def build_incident(self, match: Match) -> Incident:
        meter, length = self.meter, match.end - match.start
        excess = np.broadcast_to(match.excess, length).astype(float)
        total, row_count = float(excess.sum()), (match.occasion_count > 1 and np.count_nonzero(excess)) or length
        starts = to_wall_clock(self.timestamps[match.start : match.end], self.site.timezone).to_numpy()
        metered_rows = self.metered[match.start : match.end].clip(0)
        metered = float(metered_rows.sum())
        is_persistent = match.kind in (Kind.LEAK, Kind.BASELOAD_RISE) and total > 0
        # A fitted excess can exceed a low reading, but no row wastes more than it meters.
        weights = np.minimum(excess[: len(starts)], metered_rows) if is_persistent else np.abs(excess[: len(starts)])
        return Incident(
            meter.name,
            start=self.get_timestamp(match.start),
            end=self.get_timestamp(match.end),
            raised=self.get_timestamp(match.raised),
            kind=match.kind,
            score=float(match.score),
            excess=total,
            excess_lower=max(total - match.uncertainty, min(total, 0)),
            excess_upper=max(min(total + match.uncertainty, metered), total),
            unit=meter.unit,
            is_open=bool(match.is_open),
            is_provisional=self.prediction.is_profile,
            duration_hours=row_count * self.row_hours,
            occasion_count=match.occasion_count,
            commodity=meter.commodity,
            role=meter.role,
            is_possible_new_normal=match.is_possible_new_normal,
            profile=ExcessProfile.from_intervals(starts, meter.interval, weights),
            yearly_excess=self._annualise_excess(excess) if is_persistent else None,
        )

    def _annualise_excess(self, excess: np.ndarray) -> float:
        """Return the excess of a year at the rate of the last four weeks, since these faults grow."""
        return float(excess[-self.count_rows(28 * 24) :].mean() * self.count_rows(365 * 24))


def compute_score(ratio: float) -> float:
    """Return the score of evidence that is `ratio` times a rule's threshold. It is 1 at the threshold."""
    return 1 + float(np.log(max(ratio, 1)))


def merge_runs(runs: np.ndarray, max_gap: int) -> list[np.ndarray]:
    """Split the rows of `runs` into groups, wherever more than `max_gap` lies between two."""
    return np.split(runs, 1 + np.flatnonzero(runs[1:, 0] - runs[:-1, 1] > max_gap)) if len(runs) else []
