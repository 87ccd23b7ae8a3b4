"""The mapping between a meter's intervals and a matrix of local days by wall-clock slots."""

from dataclasses import dataclass, field
from datetime import date
from functools import cached_property, lru_cache

import numpy as np
import pandas as pd

from ..domain.settings import Windows
from ..domain.time import DAY, to_wall_clock
from ..errors import require

EPOCH_MONDAY = pd.Timestamp("2001-01-01")


@dataclass(frozen=True, eq=False)
class Grid:
    """Cells are indexed in row-major order. A clock change leaves a cell empty, or maps two intervals to one."""

    timestamps: pd.DatetimeIndex
    dates: pd.DatetimeIndex
    slots_per_day: int
    cell_indices: np.ndarray

    @staticmethod
    def from_index(index: pd.DatetimeIndex, interval: pd.Timedelta, timezone: str) -> "Grid":
        require(interval <= DAY and not DAY % interval, "interval", "a divisor of one day", interval)
        return _build_grid(_IndexKey(index[0], index[-1], len(index), index.unit, index), interval, timezone)

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.dates), self.slots_per_day

    @property
    def hours(self) -> np.ndarray:
        """The wall-clock hour at which each slot starts."""
        return np.arange(self.slots_per_day) * 24 / self.slots_per_day

    @cached_property
    def first_date(self) -> date:
        return self.dates[0].date()

    @cached_property
    def weekday(self) -> np.ndarray:
        return self.dates.day_of_week.to_numpy()

    @cached_property
    def day_of_year(self) -> np.ndarray:
        return self.dates.day_of_year.to_numpy()

    @cached_property
    def month(self) -> np.ndarray:
        return self.dates.month.to_numpy()

    @cached_property
    def day_start_rows(self) -> np.ndarray:
        """The index of each day's first interval."""
        first_cells = np.arange(len(self.dates)) * self.slots_per_day
        return np.searchsorted(np.maximum.accumulate(self.cell_indices), first_cells)

    @cached_property
    def _row_by_cell(self) -> tuple[np.ndarray, np.ndarray]:
        """The index of each cell's first interval, and the cells that have none."""
        first_rows = np.flatnonzero(np.diff(np.maximum.accumulate(self.cell_indices), prepend=-1))
        rows = np.full(len(self.dates) * self.slots_per_day, -1)
        rows[self.cell_indices[first_rows]] = first_rows
        return rows, np.flatnonzero(rows < 0)

    def select_days(self, first_day: int) -> "Grid":
        """Return the grid of the days from index `first_day` on."""
        return _select_days(self, first_day) if first_day else self

    def to_matrix(self, values: np.ndarray) -> np.ndarray:
        """Reshape one value per interval. A repeated hour keeps its first value, since the second would look ahead."""
        rows, empty_cells = self._row_by_cell
        matrix = values.astype(np.float32, copy=False).take(rows)
        matrix[empty_cells] = np.nan
        return matrix.reshape(self.shape)

    def to_intervals(self, matrix: np.ndarray) -> np.ndarray:
        """Return one value per interval from a `matrix` that broadcasts to days by slots."""
        return np.asarray(np.broadcast_to(matrix, self.shape).reshape(-1)[self.cell_indices])

    def count_slots(self, hours: float) -> int:
        """Return the number of slots that cover `hours`, rounded up."""
        return int(np.ceil(hours * self.slots_per_day / 24 - 1e-9))

    def get_day_index(self, day: date) -> int:
        return day.toordinal() - self.first_date.toordinal()

    def get_output_starts(self, windows: Windows) -> np.ndarray:
        """Return the first cell of each cell's output window. Multi-day windows are aligned to `EPOCH_MONDAY`."""
        return self._align_to_output(np.arange(len(self.dates) * self.slots_per_day).reshape(self.shape), windows)

    def _align_to_output(self, cells: np.ndarray, windows: Windows) -> np.ndarray:
        epoch_cell = self.get_day_index(EPOCH_MONDAY) * self.slots_per_day
        return np.asarray(cells - (cells - epoch_cell) % self.count_slots(windows.output_hours))

    def get_input_ends(self, windows: Windows) -> np.ndarray:
        """Return the exclusive end of each cell's input window."""
        return np.asarray(np.maximum(self.get_output_starts(windows) - self.count_slots(windows.gap_hours), 0))

    def count_visible_days(self, windows: Windows) -> np.ndarray:
        """Return, for each day, the number of whole days that precede the gap of all its predictions."""
        output_starts = self._align_to_output(np.arange(len(self.dates)) * self.slots_per_day, windows)
        return np.asarray(np.maximum(output_starts - self.count_slots(windows.gap_hours), 0) // self.slots_per_day)


@dataclass(frozen=True)
class _IndexKey:
    """A hashable key for an index that omits no interval."""

    first: pd.Timestamp
    last: pd.Timestamp
    length: int
    unit: str
    index: pd.DatetimeIndex = field(compare=False)


@lru_cache(maxsize=8)  # most of a site's meters span the same days
def _build_grid(key: _IndexKey, interval: pd.Timedelta, timezone: str) -> Grid:
    wall_clock = to_wall_clock(key.index, timezone)
    dates = pd.date_range(wall_clock[0].normalize(), wall_clock.max().normalize())
    cell_indices = (wall_clock.to_numpy() - dates.to_numpy()[0]) // interval.to_timedelta64()
    return Grid(key.index, dates, DAY // interval, cell_indices)


@lru_cache(maxsize=8)
def _select_days(grid: Grid, first_day: int) -> Grid:
    cell_indices = grid.cell_indices - first_day * grid.slots_per_day
    rows = slice(int((cell_indices >= 0).argmax()), None)
    return Grid(grid.timestamps[rows], grid.dates[first_day:], grid.slots_per_day, cell_indices[rows].copy())
