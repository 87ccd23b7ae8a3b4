"""The input of every detector: a prediction's residuals, hourly or at the meter's interval if that is longer."""

from dataclasses import dataclass, field, replace
from datetime import timedelta
from functools import cached_property, reduce

import numpy as np
import pandas as pd

from ..arrays import count_run_lengths
from ..domain.calendar import Calendar
from ..domain.meter import Meter
from ..domain.site import Site
from ..domain.time import DAY, get_local_midnight
from ..features.grid import Grid
from ..features.rolling import compute_mean, compute_quantile, compute_range_means, compute_rolling_mean, fill_nan
from ..models.prediction import Prediction
from .extremes import DailyExtremes

MAX_PEER_CORRECTION = 1.0
"""In units of `scale`. The limit keeps peers from masking a fault that they all share."""
REFERENCE_DAYS = 14
CLOSURE_TOLERANCE = 0.2
"""The tolerated fraction of the drop to a closed day's use, near the dates of last year's break."""
MIN_RELATIVE_EXCESS = 0.05
"""An excess below this fraction of `mean_load` is negligible."""
_CELL_FIELDS = (
    *("observed", "expected", "base_expected", "upper_tolerance", "lower_tolerance"),
    *("scale", "peer_correction", "temperature_c"),
)


@dataclass(frozen=True, eq=False)
class Residuals:
    """Arrays are flat, with one value a cell and `slots_per_day` cells a local day."""

    meter: Meter
    timezone: str
    calendar: Calendar
    grid: Grid
    slots_per_day: int
    evaluation_start: int
    gap_length: int
    open_days: np.ndarray
    """A mask with one value a day."""
    observed: np.ndarray
    expected: np.ndarray
    base_expected: np.ndarray
    """`expected` without the drift correction."""
    upper_tolerance: np.ndarray
    """The extra use of an open day, where a break was only presumed."""
    lower_tolerance: np.ndarray
    """Part of the drop to a closed day's use, where last year's break suggests a closure."""
    scale: np.ndarray
    peer_correction: np.ndarray
    """The whole correction, of which `expected` includes at most `MAX_PEER_CORRECTION`."""
    temperature_c: np.ndarray
    resume_cell: int = 0
    """An earlier run has processed the alarms before this cell."""
    extremes: DailyExtremes = field(default_factory=DailyExtremes)
    parent: "Residuals | None" = None
    """The residuals that these were cropped from."""

    @staticmethod
    def from_prediction(site: Site, prediction: Prediction) -> "Residuals":
        meter, frame = site.meters[prediction.meter], prediction.frame
        grid = Grid.from_index(pd.DatetimeIndex(frame.index), meter.interval, site.timezone)
        slots_per_day = 24 if grid.slots_per_day % 24 == 0 else grid.slots_per_day

        def resample(column: str) -> np.ndarray:
            matrix = grid.to_matrix(frame[column].to_numpy())
            return reduce(np.add, matrix.reshape(-1, grid.slots_per_day // slots_per_day).T)  # faster than `sum`

        last_rows = np.append(grid.day_start_rows[1:], len(frame)) - 1
        open_days = np.asarray(frame["day_type"].array != "closed")[last_rows]
        without_peers, base, if_closed, scale = map(
            resample, ("prediction_without_peers", "base_prediction", "base_if_closed", "scale")
        )
        # The prediction follows a prolonged closure, but that does not make the closure normal.
        closure_offset = np.maximum(if_closed - base, 0)
        limit = MAX_PEER_CORRECTION * scale
        whole_correction = resample("predicted") - without_peers
        peer_correction = np.clip(whole_correction, -limit, limit)
        evaluation_day = grid.get_day_index(prediction.evaluation_start.tz_convert(site.timezone).date())
        return Residuals(
            meter,
            site.timezone,
            site.get_calendar(meter.name),
            grid,
            slots_per_day,
            evaluation_start=evaluation_day * slots_per_day,
            gap_length=int(prediction.gap / DAY * slots_per_day),
            open_days=open_days,
            observed=resample("observed"),
            expected=without_peers + peer_correction + closure_offset,
            base_expected=base + peer_correction + closure_offset,
            upper_tolerance=np.maximum(resample("base_if_open") - base - closure_offset, 0),
            lower_tolerance=CLOSURE_TOLERANCE * np.maximum(base - if_closed, 0),
            scale=scale,
            peer_correction=whole_correction,
            temperature_c=resample("temperature_c") / (grid.slots_per_day // slots_per_day),
        )

    def crop(self, first_day: int, resume_day: int) -> "Residuals":
        """Return the residuals from `first_day` on, to be searched for alarms from `resume_day` on."""
        offset = first_day * self.slots_per_day
        return replace(
            self,
            grid=self.grid.select_days(first_day),
            evaluation_start=max(self.evaluation_start - offset, 0),
            open_days=self.open_days[first_day:],
            resume_cell=resume_day * self.slots_per_day - offset,
            parent=self,
            **{name: getattr(self, name)[offset:] for name in _CELL_FIELDS},
        )

    def __len__(self) -> int:
        return len(self.observed)

    @property
    def whole(self) -> "Residuals":
        """The uncropped residuals. Whatever depends on the training period or on all earlier cells must use them."""
        return self if self.parent is None else self.parent

    @property
    def offset(self) -> int:
        """The index of the first cell in `whole`."""
        return len(self.whole) - len(self)

    @property
    def first_alarm_cell(self) -> int:
        return max(self.evaluation_start, self.resume_cell)

    def count_cells(self, hours: float) -> int:
        return max(round(hours * self.slots_per_day / 24), 1)

    def to_matrix(self, values: np.ndarray) -> np.ndarray:
        return values.reshape(-1, self.slots_per_day)

    @cached_property
    def clock_hours(self) -> np.ndarray:
        """The wall-clock hour at the midpoint of each cell."""
        return np.tile((np.arange(self.slots_per_day) + 0.5) * 24 / self.slots_per_day, len(self.open_days))

    @cached_property
    def is_open_day(self) -> np.ndarray:
        return np.repeat(self.open_days, self.slots_per_day)

    @cached_property
    def intervals_per_cell(self) -> int:
        return self.grid.slots_per_day // self.slots_per_day

    @cached_property
    def complete_count(self) -> int:
        """The number of cells that have ended by the last reading."""
        return int(self.grid.cell_indices.max() + 1) // self.intervals_per_cell

    @cached_property
    def training_load(self) -> float:
        """The mean absolute reading of the training period."""
        if self.parent is not None:
            return self.parent.training_load
        return float(fill_nan(compute_mean(np.abs(self.observed[: max(self.evaluation_start, 1)])))) or 1.0

    @cached_property
    def mean_load(self) -> np.ndarray:
        """The mean absolute reading of the preceding 28 days, and at least a fifth of the training period's."""
        if self.parent is not None:
            return self.parent.mean_load[self.offset :]
        ends, magnitudes = np.arange(len(self.open_days)) * self.slots_per_day, np.abs(self.observed)
        recent_means = compute_range_means(magnitudes, ends - 28 * self.slots_per_day, ends)
        return np.repeat(np.fmax(recent_means, 0.2 * self.training_load), self.slots_per_day)

    @cached_property
    def values(self) -> np.ndarray:
        return np.asarray(self.observed - self.expected)

    @cached_property
    def surplus(self) -> np.ndarray:
        """The residual beyond `upper_tolerance`. It is NaN in community hours."""
        surplus = self._subtract_tolerance(self.values, self.upper_tolerance)
        for hours in self.calendar.community_hours:
            weekday = np.repeat(self.grid.dates.day_of_week.to_numpy(), self.slots_per_day)
            start_weekday = (weekday - (self.clock_hours < hours.from_hour)) % 7
            surplus[np.isin(start_weekday, hours.weekdays) & hours.contains(self.clock_hours)] = np.nan
        return surplus

    @cached_property
    def shortfall(self) -> np.ndarray:
        """The negated residual beyond `lower_tolerance`."""
        return self._subtract_tolerance(-self.values, self.lower_tolerance)

    def _subtract_tolerance(self, values: np.ndarray, tolerance: np.ndarray) -> np.ndarray:
        return np.asarray(values - np.clip(values, 0, np.maximum(tolerance - MIN_RELATIVE_EXCESS * self.mean_load, 0)))

    @cached_property
    def constant_since(self) -> np.ndarray:
        """The first cell of the run of equal readings that contains each cell."""
        return np.asarray(np.arange(len(self)) - count_run_lengths(np.diff(self.observed, prepend=np.nan) == 0))

    def compute_reference(self, start: int, is_frozen_throughout: bool = False) -> np.ndarray:
        """Return the counterfactual for a change at the cell `start`: the base prediction with the drift frozen.

        Unless `is_frozen_throughout`, it is `expected` for as long as the change cannot have affected that.
        """
        slots = self.slots_per_day
        day = start // slots
        before = slice(max(day - REFERENCE_DAYS, 0), day)
        errors = self.to_matrix(self.observed)[before] - self.to_matrix(self.base_expected)[before]
        type_masks = self.open_days[before] == np.array([[False], [True]])
        offsets = np.zeros((2, slots))
        if day:
            offsets = fill_nan(compute_quantile(np.where(type_masks[..., None], errors, np.nan), 0.5, 1))
        reference = self.base_expected + offsets[1 * self.open_days].ravel().astype(self.observed.dtype)
        if not is_frozen_throughout:
            unaffected_end = min((day + 1) * slots + self.gap_length, start + 2 * self.gap_length)
            reference[:unaffected_end] = self.expected[:unaffected_end]
        return np.asarray(np.maximum(reference, self.lower_limit))

    @cached_property
    def lower_limit(self) -> np.ndarray:
        """Zero until the meter has read below zero. A lower reference would give more excess than was metered."""
        limits, is_negative = np.zeros(len(self), np.float32), self.whole.observed < 0
        if is_negative.any():
            limits[max(int(is_negative.argmax()) - self.offset, 0) :] = -np.inf
        return limits

    def estimate_prior_scale(self, start: int) -> np.ndarray:
        """Return each cell's mean scale on days of its type before the cell `start`, since a fault inflates it."""
        before = slice(max(start // self.slots_per_day - REFERENCE_DAYS, 0), start // self.slots_per_day + 1)
        scales, open_days = self.to_matrix(self.scale)[before], self.open_days[before]
        means = [compute_mean(scales[(open_days == each) | (open_days != each).all()], 0) for each in (False, True)]
        return np.asarray(np.stack(means)[1 * self.open_days].ravel())

    def whiten(self, values: np.ndarray, weights: tuple[float, float] = (0.3, 0.4)) -> np.ndarray:
        """Subtract a one-step forecast: the previous value and the previous day's mean, times their `weights`."""
        forecast = weights[0] * values + weights[1] * compute_rolling_mean(values, self.slots_per_day)
        return np.asarray(values - np.r_[values[0], forecast[:-1]])

    def list_like_days(self, day: int, count: int) -> np.ndarray:
        """Return the last `count` days before `day` that are of its type, open or closed, oldest first."""
        return np.flatnonzero(self.open_days[:day] == self.open_days[day])[-count:]

    def find_like_day_start(self, day: int, count: int) -> int:
        """Return a day that precedes the last `count` like days of every day from `day` on."""
        day = max(day, 0)
        earlier, day_types = self.open_days[:day], set(self.open_days[day:].tolist())
        return min([day, *(int(first) for each in day_types for first in np.flatnonzero(earlier == each)[-count:][:1])])

    @cached_property
    def _cell_by_row(self) -> np.ndarray:
        return np.maximum.accumulate(self.grid.cell_indices) // self.intervals_per_cell

    def get_row(self, cell: int) -> int:
        """Return the index of the meter's first interval in `cell`."""
        return int(np.searchsorted(self._cell_by_row, cell))

    def get_cell(self, timestamp: pd.Timestamp) -> int:
        row = int(self.grid.timestamps.searchsorted(timestamp))
        return int(self._cell_by_row[row]) if row < len(self._cell_by_row) else len(self)

    def get_timestamp(self, row: int) -> pd.Timestamp:
        """Return the local start of the meter's interval `row`, or the end of the last if `row` is past it."""
        timestamps = self.grid.timestamps
        if row < len(timestamps):
            timestamp = timestamps[row]
        elif self.meter.interval == DAY:
            timestamp = get_local_midnight(self.grid.dates[-1].date() + timedelta(1), self.timezone)
        else:
            timestamp = timestamps[-1] + self.meter.interval
        return timestamp.tz_convert(self.timezone)
