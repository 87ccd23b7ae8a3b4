"""The classifier's input: causal, scale-free statistics of the residuals and the readings at each cell."""

import numpy as np

from ..features.rolling import compute_quantile, compute_rolling_mean, fill_nan
from .residuals import Residuals

HISTORY_DAYS = 120
"""The period over which a statistic's usual extremes are measured."""
GUARD_DAYS = 3
"""The most recent days are excluded from every comparison, so that a fault is not compared with itself."""
EXTREME_LOOKBACK_DAYS = HISTORY_DAYS + GUARD_DAYS + 6
"""The statistics of a day depend on the daily extremes of at most this many earlier days."""
_CPU_CACHE_SIZE = 2**16
"""In array elements."""


def compute_statistics(residuals: Residuals) -> np.ndarray:
    """Return a matrix with one row a statistic and one column a cell from `first_alarm_cell`, with values from -1 to 1.

    It updates `residuals.extremes`. The classifier's weights depend on the order and the definition of the rows:
    retrain it after any change.
    """
    builder = _StatisticsBuilder(residuals)
    builder.add_window_means()
    builder.add_recurrence()
    builder.add_persistence()
    builder.add_sustained_steps()
    builder.add_novelty()
    builder.add_context()
    builder.normalise_ratios()
    matrix = np.stack([row[len(row) - builder.cell_count :] for row in builder.amounts + builder.ratios], dtype="f")
    matrix[: len(builder.amounts)] *= 3 / builder.load[builder.start :]
    for rows in np.array_split(matrix, -(-matrix.size // _CPU_CACHE_SIZE)):
        rows /= np.abs(rows) + np.float32(1)
    return matrix


def find_warm_up_start(residuals: Residuals, day: int) -> int:
    """Return a day before which no cell affects a statistic from `day` on, except through the daily extremes."""
    like_day_start = residuals.find_like_day_start(residuals.find_like_day_start(day - 1, 3) - 6, 11)
    return max(min(like_day_start - 2, day - 30), 0)


class _StatisticsBuilder:
    """It collects `amounts`, in the meter's unit, and dimensionless `ratios`. No array here holds NaN."""

    def __init__(self, residuals: Residuals) -> None:
        self.residuals, self.slots = residuals, residuals.slots_per_day
        # These days are counted in `residuals.whole`.
        whole, alarm_day = residuals.whole, (residuals.offset + residuals.first_alarm_cell) // self.slots
        evaluation_day = whole.evaluation_start // self.slots
        self.week_starts = np.arange(alarm_day - (alarm_day - evaluation_day) % 7, len(whole.open_days), 7)
        history_start = max(int(self.week_starts[0]) - GUARD_DAYS - HISTORY_DAYS, 0)
        self.first_new_day = min(residuals.extremes.find_first_missing_day(history_start), alarm_day)
        warm_up_start = max(find_warm_up_start(whole, self.first_new_day), evaluation_day - HISTORY_DAYS - 14)
        self.first_day = warm_up_start - residuals.offset // self.slots
        self.start = residuals.first_alarm_cell - self.first_day * self.slots
        self.cell_count = len(residuals) - residuals.first_alarm_cell
        self.amounts: list[np.ndarray] = []
        self.ratios: list[np.ndarray] = []
        self.normalised_indices: list[int] = []
        self.load, self.scale, self.expected = map(
            self.crop, (residuals.mean_load, residuals.scale, residuals.expected)
        )
        self.peers, self.is_missing = self.crop(residuals.peer_correction), self.crop(np.isnan(residuals.values))
        self.observed = np.where(self.is_missing, self.expected, self.crop(residuals.observed))
        self.like_days = _index_like_days(residuals.open_days[self.first_day :], 12)
        # The prediction absorbs a fault within days. `frozen` measures against the like days before those instead.
        self.adaptive = self.crop(np.where(residuals.values > 0, residuals.surplus, -residuals.shortfall))
        self.base_errors = self.observed - self.crop(residuals.base_expected)
        median_errors = np.sort(self.take_days(self.base_errors, self.like_days[GUARD_DAYS:10]), 0)[3]
        tolerated = self.crop(residuals.values) - self.adaptive
        self.frozen = (self.base_errors - median_errors - tolerated) * (1 - self.is_missing)
        self.smoothed = self.average(self.frozen, 3)

    def add_window_means(self) -> None:
        for hours in (1, 3, 8, 24, 72):
            scale = 3 * (self.average(self.scale, hours) + 0.02 * self.load)
            for values in (self.average(self.adaptive, hours), self.average(self.frozen, hours)):
                self.amounts.append(values)
                self.ratios.append(values / scale)
                self.add_normalised(values)

    def add_recurrence(self) -> None:
        """Add the same hours of the last like days, as they are and relative to the rest of their day."""
        for values in (self.smoothed, self.smoothed - self.average(self.frozen, 24)):
            previous = self.take_days(values, self.like_days[:3])
            twice = np.minimum(values, previous[0])
            thrice = np.minimum(twice, previous[1])
            self.amounts += [*previous, twice, thrice]
            self.add_normalised(twice, thrice)

    def add_persistence(self) -> None:
        """Add the extremes of recent windows, the sharpness of their edges, and the level before them."""
        for hours in (8, 24, 60):
            self.amounts.append(-self.find_max(-self.smoothed, hours))
            self.add_normalised(self.amounts[-1])
        self.amounts += [self.find_max(self.smoothed, hours) for hours in (5, 18)]
        steps, edges = (self.diff(self.average(self.adaptive, hours), hours) for hours in (1, 3))
        self.amounts += [steps, edges, *(self.find_max(sign * steps, hours) for hours in (3, 12) for sign in (1, -1))]
        self.amounts += [
            self.shift(self.average(self.frozen, hours), lag) for hours, lag in ((12, 12), (48, 24), (96, 72))
        ]
        self.add_normalised(steps, edges)

    def add_sustained_steps(self) -> None:
        """Add the inverse-variance weighted level of several windows, and the step at the start of each."""
        precision = 1 / (self.scale / self.load + 0.03) ** 2
        values = np.clip(self.frozen - 0.5 * self.peers, -0.6 * self.load, 0.6 * self.load)
        levels = {
            hours: self.average(values * precision, hours) / self.average(precision, hours)
            for hours in (12, 36, 60, 84)
        }
        onsets, variation = self.find_max(self.diff(self.average(values, 2), 2), 4), np.abs(self.diff(values, 24))
        for hours, level in levels.items():
            rise = level - self.shift(levels[12], hours)
            self.amounts += [level, rise, self.shift(onsets, hours - 4), self.average(variation, min(hours, 48))]
            self.add_normalised(np.minimum(level, rise))

    def add_novelty(self) -> None:
        """Compare the readings with earlier ones, since many large residuals are errors on a usual reading."""
        for hours in (1, 3, 8, 24):
            values = self.average(self.observed, hours)
            past = self.take_days(values, self.like_days[2:])
            above = values - past.max(0)
            self.amounts += [above, values - past.min(0)]
            if hours in (3, 8):
                weeks = np.stack([self.shift(values, 168 * week) for week in (1, 2, 3, 4)])
                self.amounts += [values - weeks.max(0), values - weeks.min(0)]
                self.amounts.append(np.minimum(above, self.take_days(above, self.like_days[:1])[0]))
        for hours in (24, 60):
            floor = -self.find_max(-self.average(self.observed, 2), hours)
            earlier = np.stack([self.shift(floor, 24 * days) for days in (3, 5, 7, 9, 11)])
            self.amounts += [floor - earlier.max(0), floor - earlier.mean(0)]
            self.add_normalised(self.amounts[-1])

    def add_context(self) -> None:
        """Add what makes an error more or less likely: peers, drift, weather, the calendar and missing readings."""
        residuals, load, average = self.residuals, self.load, self.average
        self.amounts += [average(self.peers, 3), average(self.peers, 24), self.scale, average(self.scale, 24)]
        self.amounts += [average(self.crop(each), 8) for each in (residuals.upper_tolerance, residuals.lower_tolerance)]
        self.amounts += [
            average(self.expected - self.observed + self.base_errors, 24),
            average(np.abs(self.adaptive), 336),
        ]
        self.amounts += [
            self.diff(self.expected, 2),
            (average(self.expected, 8) - load) / 3,
            (self.observed - load) / 3,
        ]
        recent_temperature = self.shift(compute_rolling_mean(residuals.temperature_c, residuals.count_cells(168)), 48)
        warming, is_open = self.crop(residuals.temperature_c - recent_temperature) / 5, self.crop(residuals.is_open_day)
        angle = self.crop(residuals.clock_hours) * np.float32(np.pi / 12)
        training_load = residuals.whole.mean_load[: residuals.whole.evaluation_start].mean()
        self.ratios += [average(warming, 8), average(warming, 72), np.sin(angle), np.cos(angle)]
        self.ratios += [is_open, self.shift(is_open, 24), 3 * self.shift(average(is_open, 168), 24) - 2]
        self.ratios += [load / training_load - 1, np.full_like(load, 24 / self.slots - 1)]
        self.ratios += [3 * average(self.observed == 0, 672), 3 * average(self.is_missing, 48)]
        self.ratios.append(2 * average(self.adaptive, 6) / (np.abs(average(self.expected, 6)) + 0.1 * load))

    def crop(self, values: np.ndarray) -> np.ndarray:
        return fill_nan(values[self.first_day * self.slots :].astype(np.float32))

    def take_days(self, values: np.ndarray, days: np.ndarray) -> np.ndarray:
        return np.asarray(values.reshape(-1, self.slots)[days].reshape(len(days), -1))

    def average(self, values: np.ndarray, hours: int) -> np.ndarray:
        """Return the trailing mean. Without NaN to handle, this is faster than `compute_rolling_mean`."""
        if (length := self.residuals.count_cells(hours)) == 1:
            return values
        totals = np.zeros(length + len(values))
        np.add.accumulate(values, dtype=float, out=totals[length:])
        return np.asarray(totals[length:] - totals[:-length], np.float32) / length

    def shift(self, values: np.ndarray, hours: float) -> np.ndarray:
        length = self.residuals.count_cells(hours)
        return np.concatenate([values[:length], values[:-length]])

    def diff(self, values: np.ndarray, hours: int) -> np.ndarray:
        return np.asarray(values - self.shift(values, hours))

    def find_max(self, values: np.ndarray, hours: int) -> np.ndarray:
        """Return the trailing maximum, by doubling the window."""
        width, length = 1, self.residuals.count_cells(hours)
        while step := min(width, length - width):
            values, width = np.maximum(values, self.shift(values, step * 24 / self.slots)), width + step
        return values

    def add_normalised(self, *rows: np.ndarray) -> None:
        """Add `rows` to the ratios, for `normalise_ratios` to divide."""
        self.normalised_indices += range(len(self.ratios), len(self.ratios) + len(rows))
        self.ratios += rows

    def normalise_ratios(self) -> None:
        """Divide by the 90th percentile of the daily extremes of the same sign, which is updated weekly."""
        extremes, day_count = self.residuals.extremes, len(self.residuals.whole.open_days)
        new_count = (day_count - self.first_new_day) * self.slots
        rows = np.stack([self.ratios[index][-new_count:] for index in self.normalised_indices])
        by_slot = np.ascontiguousarray(rows.reshape(len(rows), -1, self.slots).transpose(2, 0, 1))
        extremes.replace_from(self.first_new_day, np.vstack([by_slot.max(0), -by_slot.min(0)]))

        columns = self.week_starts[:, None] - GUARD_DAYS - np.arange(1, HISTORY_DAYS + 1) - extremes.first_day
        past = np.where(columns >= 0, extremes.values.take(columns, 1, mode="clip"), np.nan)
        high, low = np.split(np.fmax(compute_quantile(past, 0.9), 0), 2)
        weeks = (np.arange(day_count - self.cell_count // self.slots, day_count) - self.week_starts[0]) // 7
        values = rows[:, -self.cell_count :].reshape(len(rows), -1, self.slots)
        limits = np.where(values > 0, high[:, weeks, None], low[:, weeks, None]).reshape(len(rows), -1)
        limits += 0.02 * self.load[self.start :]
        for index, row, limit in zip(self.normalised_indices, rows, limits, strict=True):
            self.ratios[index] = row[-self.cell_count :] / limit


def _index_like_days(open_days: np.ndarray, count: int) -> np.ndarray:
    """Return, for each lag up to `count`, the index of each day's earlier day of the same type, open or closed."""
    indices = np.empty((count, len(open_days)), int)
    for days in (np.flatnonzero(open_days), np.flatnonzero(~open_days)):
        indices[:, days] = days[np.maximum(np.arange(len(days)) - np.arange(1, count + 1)[:, None], 0)]
    return indices
