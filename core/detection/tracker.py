"""Track one incident to its end, against a reference that is frozen at its start."""

from collections.abc import Sequence

import numpy as np

from ..domain.incident_kind import Kind
from ..features.rolling import compute_quantile, compute_rolling_mean, fill_nan
from .detector import Alarm
from .residuals import Residuals

# The thresholds are fractions of the incident's magnitude.
EARLY_CONTINUATION_THRESHOLD = 0.6
"""The CUSUM reference value in the first 48 hours."""
CONTINUATION_THRESHOLD = 0.45
RESUMPTION_THRESHOLD = 0.25
REVERSAL_THRESHOLD = 0.4
"""The fall below the prediction that ends a fault which the prediction has absorbed."""
DRAWDOWN_FRACTION = 0.15
MAX_DRAWDOWN_HOURS = 9
"""The CUSUM may fall from its peak by `DRAWDOWN_FRACTION` of the duration so far, up to this many hours."""
REBOUND_DAYS = 14
"""How long a fault affects the prediction after it has ended."""


class IncidentTracker:
    """The mutable state of an incident, in cells. `sign` is as for an `Alarm`.

    `is_abnormal` marks its cells in retrospect. `is_active` marks where it was considered ongoing at the time. That
    mask is causal, so it may decide whether an alarm starts a new incident.

    No cell from `span_end` on affects the incident, and neither does an incident whose span does not overlap its own.
    A later run relies on that to reuse it, so code that reads ahead must call `extend_span`.
    """

    def __init__(
        self,
        residuals: Residuals,
        sign: int,
        start: int,
        raised: int,
        score: float = 0,
        new_normal_cells: Sequence[int] = (),
    ) -> None:
        self.residuals, self.sign, self.start, self.raised, self.score = residuals, sign, start, raised, score
        self.new_normal_cells = [cell for cell in new_normal_cells if cell >= start - 7 * residuals.slots_per_day]
        self.set_reference(residuals.compute_reference(start))
        self.is_abnormal, self.is_active = np.zeros((2, len(residuals)), bool)
        self.active_until = self.run_until = self.last_alarm = self.last_cell = raised
        self.magnitude, self.is_accepted, self.is_truncated = 0.0, False, False
        self.meter_fault: Kind | None = None
        self.span_start, self.span_end = raised, raised + 1

    def extend_span(self, *cells: int) -> None:
        """Record that the incident depends on `cells`, or affects other incidents there."""
        self.span_start, self.span_end = min(self.span_start, *cells), max(self.span_end, max(cells) + 1)

    @property
    def raised_row(self) -> int:
        """The meter's first interval after the cell `raised`, or after its first pass if that hour repeats."""
        get_row = self.residuals.get_row
        return min(get_row(self.raised) + self.residuals.intervals_per_cell, get_row(self.raised + 1))

    def set_reference(self, reference: np.ndarray) -> None:
        self.reference: np.ndarray = np.maximum(reference, self.residuals.lower_limit)
        self.excess: np.ndarray = self.residuals.observed - self.reference

    def mark_meter_fault(self, alarm: Alarm) -> None:
        """Reclassify the incident as the meter fault that `alarm` reports."""
        if self.meter_fault is None:
            self.is_abnormal[:] = self.is_active[alarm.index :] = False
            self.start = alarm.window.start
        self.meter_fault, self.sign, self.score = alarm.meter_fault, 0, max(self.score, alarm.score)
        self.is_abnormal[alarm.window] = self.is_active[alarm.window] = True
        self.active_until = alarm.window.stop + 1

    def rebase_on(self, earlier: "IncidentTracker") -> None:
        """Shift the reference to include the ongoing incident `earlier`."""
        shifted = self.sign * np.maximum(self.sign * self.reference, self.sign * earlier.reference + earlier.magnitude)
        self.set_reference(np.where(earlier.is_active, shifted, self.reference))

    def close_at_new_normal(self) -> None:
        """End where the use was declared normal, and stay active only while the prediction adapts."""
        week = 7 * self.residuals.slots_per_day
        for cell in self.new_normal_cells:
            if self.sign and cell < self.active_until:
                self.active_until, self.is_accepted = max(cell, self.raised), True
                self.is_abnormal[max(cell, self.raised + 1) :] = self.is_active[self.active_until + 4 * week :] = False

    def add_run(self, start: int, index: int) -> None:
        """Add the cells from `start` to `index`, inclusive, with their continuation and their recurrences."""
        residuals, magnitude = self.residuals, self._estimate_magnitude(start, index)
        self.magnitude = max(self.magnitude, magnitude)
        # A new normal may never end, so its run is followed for only `REBOUND_DAYS`.
        limits = (max(cell, index) + REBOUND_DAYS * residuals.slots_per_day for cell in self.new_normal_cells)
        limit = min([residuals.complete_count, *limits])
        # Most runs end within days, which saves scanning the rest of the year.
        horizon = index + 5 * residuals.slots_per_day
        end, detected = self._find_run_end(magnitude, start, index, min(horizon, limit))
        if detected >= horizon:
            end, detected = self._find_run_end(magnitude, start, index, limit)
        self.is_abnormal[start:end] = self.is_active[start:detected] = True
        self.active_until = max(self.active_until, detected + 1)
        self.run_until = max(self.run_until, detected)
        if end - start <= residuals.count_cells(18):
            self._add_recurrences(start, end, detected)

    def has_resumed(self, index: int) -> bool:
        """Return whether the median excess from the end of the last run to `index` is still substantial."""
        excess = self.sign * self.excess[self.run_until : index + 1]
        return bool(len(excess) and compute_quantile(excess, 0.5) > RESUMPTION_THRESHOLD * self.magnitude)

    def expect_recurrence(self, window: slice) -> None:
        """Stay active at the hours of `window` on the next three open days, or two closed ones."""
        open_days, slots = self.residuals.open_days, self.residuals.slots_per_day
        day, margin = (window.stop - 1) // slots, slots // 12
        if self.sign > 0 and window.stop - window.start < slots:
            day_offsets = 1 + np.flatnonzero(open_days[day + 1 : day + 8] == open_days[day])
            for shift in day_offsets[: 3 if open_days[day] else 2] * slots:
                self.is_active[max(window.start + shift - margin, window.stop) : window.stop + shift + margin] = True
                self.active_until = max(self.active_until, window.stop + shift + margin)

    def _estimate_magnitude(self, start: int, last: int) -> float:
        """Return the inverse-variance weighted mean excess per cell."""
        window = slice(start, last + 1)
        precision = fill_nan(self.residuals.scale[window] ** -2.0 + 0 * self.excess[window])
        mean = self.sign * fill_nan(self.excess[window] * precision).sum() / (precision.sum() + 1e-30)
        return float(max(mean, 0.02 * self.residuals.mean_load[last]))

    def _find_run_end(self, magnitude: float, start: int, index: int, horizon: int) -> tuple[int, int]:
        """Return the end of the run, at the peak of a CUSUM from `index`, and the cell where that was detected."""
        residuals, ahead, cell_hours = self.residuals, slice(index, horizon), 24 / self.residuals.slots_per_day
        fractions = self.sign * self.excess[ahead] / magnitude
        weights = fill_nan(np.minimum(magnitude / residuals.scale[ahead], 1))  # noisy cells are weak evidence
        is_late = np.arange(index - start, horizon - start) * cell_hours > 48
        thresholds = np.where(is_late, CONTINUATION_THRESHOLD, EARLY_CONTINUATION_THRESHOLD)
        steps = np.where(np.isnan(fractions), -0.1, (np.clip(fractions, -0.5, 1.5) - thresholds) * weights) * cell_hours
        steps[0] = 0
        cusum = np.cumsum(steps)
        maxima = np.maximum.accumulate(cusum)
        peaks = np.maximum.accumulate(np.where(cusum == maxima, np.arange(len(cusum)), 0))
        duration_hours = (index + 1 - start + peaks) * cell_hours
        stop = _find_first(maxima - cusum > np.clip(DRAWDOWN_FRACTION * duration_hours - 1, 0.7, MAX_DRAWDOWN_HOURS))
        last = min(stop, len(cusum) - 1)
        if duration_hours[last] > 96:
            # Once the prediction has absorbed a persistent fault, its end shows as a residual of the opposite sign.
            width = residuals.count_cells(30)
            reversal = fill_nan(np.clip(-self.sign * residuals.values[ahead] / magnitude, -0.5, 1.5)) * weights
            reversal = reversal - REVERSAL_THRESHOLD * weights
            is_reversed = (compute_rolling_mean(reversal, width) > 0) & (duration_hours > 96)
            offset = _find_first(is_reversed & (compute_rolling_mean(fill_nan(fractions), width) < 1))
            if offset < stop:
                delay = int(np.argmax(np.cumsum(reversal[offset::-1][: 2 * width]))) + 1
                return index + max(min(int(peaks[offset]), offset - delay), 0) + 1, index + offset
        return index + int(peaks[last]) + 1, index + stop

    def _add_recurrences(self, start: int, end: int, detected: int) -> None:
        """Add the same hours of later days of this type, until one is normal for low use, or two for high use."""
        residuals, slots = self.residuals, self.residuals.slots_per_day
        day, margin = (start + end) // 2 // slots, slots // 12
        magnitude, scale = (abs(float(fill_nan(each[start:end]).mean())) for each in (self.excess, residuals.scale))
        # 60% of the magnitude suffices, unless that is too close to the noise.
        threshold = max(0.6 * magnitude, min(0.9 * magnitude, 3 * scale), 1.5 * scale)
        miss_count, max_misses = 0, 1 if self.sign < 0 else 2
        for day_offset in 1 + np.flatnonzero(residuals.open_days[day + 1 :] == residuals.open_days[day]):
            first, last = start + int(day_offset) * slots, end + int(day_offset) * slots
            self.is_active[max(first - margin, detected) : last + margin] = True
            self.active_until = max(self.active_until, last + margin)
            if first >= residuals.complete_count:
                return
            if self.sign * fill_nan(self.excess[first:last]).mean() > threshold:
                self.is_abnormal[first : min(last, residuals.complete_count)], miss_count = True, 0
            elif (miss_count := miss_count + 1) == max_misses:
                return
        self.active_until = len(residuals) + 1


def _find_first(mask: np.ndarray) -> int:
    """Return the index of the first true value in `mask`, or its length if there is none."""
    return int(np.argmax(mask)) if mask.any() else len(mask)
