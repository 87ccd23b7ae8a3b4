"""One meter's readings, calendar and weather, as matrices of days by slots."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from datetime import date, timedelta
from functools import cached_property, lru_cache
from typing import TypeVar

import numpy as np
import pandas as pd

from ..domain.calendar import DAY_TYPES, Calendar
from ..domain.meter import Meter
from ..domain.plausibility import find_implausible_readings
from ..domain.settings import Settings
from ..domain.site import Feedback, Site
from ..domain.time import get_local_midnight
from .fits import Fits
from .grid import Grid
from .rolling import compute_mean, fill_nan
from .weather import WeatherAligner

T = TypeVar("T")

HEATING_BASE_C = 17
MIN_COARSE_FRACTION = 1 / 3
"""Of the mean reading. A smaller count is lost in the error of the prediction."""


@dataclass(frozen=True, eq=False)
class History:
    """The days from the start of training, or after `select_days` the last of them. Day indices start at 0 in both."""

    meter: Meter
    timezone: str
    grid: Grid
    load: np.ndarray
    observed: np.ndarray
    """One value per interval, NaN if implausible. Unlike `load`, it includes catch-up readings."""
    calendar: Calendar
    day_type: np.ndarray
    is_day_type_known: np.ndarray
    """False on a weekday that is only presumed open."""
    is_open_day: np.ndarray
    """True on every day unless a selected feature distinguishes closed days."""
    weather: dict[str, np.ndarray]
    """Where available: the temperature `now`, its exponential means `8 h` and `48 h`, and `sunshine`."""
    temperature_c: np.ndarray
    """One value per interval, also where the temperature is not a feature. NaN without weather."""
    feedback: Feedback
    visible_day_counts: np.ndarray
    first_evaluation_day: int
    fits: Fits | None = None
    """Without it, every fit is computed."""
    parent: "History | None" = None
    """The whole history, if this is a selection of its days."""

    @staticmethod
    def from_site(
        site: Site,
        settings: Settings,
        name: str,
        training_period: tuple[date, date],
        aligner: WeatherAligner | None = None,
    ) -> "History":
        """Return the history of the meter `name`. An `aligner` of `site.weather` can be shared among meters."""
        meter, calendar, index = site.meters[name], site.get_calendar(name), site.meters[name].readings.index
        rows = slice(index.searchsorted(get_local_midnight(training_period[0], site.timezone)), None)
        grid = Grid.from_index(pd.DatetimeIndex(index[rows]), meter.interval, site.timezone)
        load = observed = meter.readings.to_numpy()
        if (is_excluded := find_implausible_readings(meter, include_catch_up=True)).any():
            load, observed = (np.where(mask, np.nan, load) for mask in (is_excluded, find_implausible_readings(meter)))
        weather = (aligner or WeatherAligner(site.weather)).align(grid, meter.temperature_c)
        day_type, is_known = _get_day_types(calendar, grid)
        uses_closed_days = "closed_day" in settings.features or (
            "occupied_hours" in settings.features and grid.slots_per_day > 1
        )
        return History(
            meter,
            site.timezone,
            grid,
            grid.to_matrix(load[rows]),
            observed[rows],
            calendar,
            day_type,
            is_known,
            (day_type != "closed") | (not uses_closed_days),
            weather.matrices if "temperature" in settings.features else {},
            weather.temperature_c,
            site.get_feedback(name),
            grid.count_visible_days(settings.windows),
            min(grid.get_day_index(training_period[1]) + 1, len(grid.dates)),
        )

    def select_days(self, first_day: int) -> "History":
        """Return the days from index `first_day` on."""
        if not first_day:
            return self
        grid, days = self.grid.select_days(first_day), slice(first_day, None)
        rows = slice(-len(grid.timestamps), None)
        return replace(
            self,
            grid=grid,
            load=self.load[days],
            observed=self.observed[rows],
            day_type=self.day_type[days],
            is_day_type_known=self.is_day_type_known[days],
            is_open_day=self.is_open_day[days],
            weather={name: matrix[days] for name, matrix in self.weather.items()},
            temperature_c=self.temperature_c[rows],
            visible_day_counts=np.maximum(self.visible_day_counts[days] - first_day, 0),
            first_evaluation_day=max(self.first_evaluation_day - first_day, 0),
            parent=self.whole,
        )

    @property
    def whole(self) -> "History":
        return self.parent or self

    @property
    def day_offset(self) -> int:
        """The index of the first day in the whole history."""
        return self.whole.day_count - self.day_count

    @property
    def day_count(self) -> int:
        return len(self.load)

    @property
    def training_day_count(self) -> int:
        """The number of days visible to the first evaluated prediction. The gap hides the last training dates."""
        if self.parent:
            raise RuntimeError("A selection of days lacks the training period; use it only inside get_training_fit.")
        return self.count_visible_days(self.first_evaluation_day)

    @property
    def new_normal_days(self) -> list[int]:
        """The sorted day indices of `feedback.new_normal_dates`, negative before the first day."""
        return sorted(map(self.grid.get_day_index, self.feedback.new_normal_dates))

    @property
    def weekday(self) -> np.ndarray:
        return self.grid.weekday

    @property
    def checksums(self) -> np.ndarray:
        """Those of `fits`, for each day of the whole history. It is empty without `fits`."""
        return self.fits.checksums if self.fits else np.zeros(0, np.uint64)

    @cached_property
    def day_type_codes(self) -> np.ndarray:
        """Each day's index in `DAY_TYPES`."""
        return np.asarray((self.day_type[:, None] == np.array([*DAY_TYPES])).argmax(1))

    def count_visible_days(self, refit_day: int) -> int:
        """Return the number of days that a fit on `refit_day` sees. Both count from the start of the whole history."""
        return int(self.whole.visible_day_counts[min(refit_day, self.whole.day_count - 1)])

    def get_fit(self, name: str, refit_day: int, lifetime_days: float, fit: Callable[[], T]) -> T:
        """Return `fit()` or its stored result. It may use only the days that are visible on `refit_day`."""
        if self.fits is None:
            return fit()
        return self.fits.get_or_fit(name, refit_day, self.count_visible_days(refit_day), refit_day + lifetime_days, fit)

    def get_training_fit(self, name: str, fit: Callable[[], T]) -> T:
        """Return `fit()` or its stored result. It may use only the training period, and serves every day."""
        return self.get_fit(name, self.whole.first_evaluation_day, math.inf, fit)

    def get_training_magnitude(self, name: str, matrix: np.ndarray) -> float:
        """Return the mean absolute value of `matrix` in the training period, or NaN, as the fit `name`."""
        return self.get_training_fit(name, lambda: float(compute_mean(np.abs(matrix[: self.training_day_count]))))

    @cached_property
    def mean_load(self) -> float:
        """The mean absolute training reading, to which floors and tolerances are relative."""
        return self.whole.get_training_magnitude("mean load", self.whole.load) or 1.0

    @cached_property
    def resolution(self) -> float:
        """The size of one count, if the training readings are whole counts of `MIN_COARSE_FRACTION` or more, else 0."""
        return self.get_training_fit("resolution", self.whole._estimate_resolution)

    def _estimate_resolution(self) -> float:
        values = self.load[: self.training_day_count].ravel()
        values = values[~np.isnan(values)]
        steps = np.diff(values)
        sizes = np.abs(steps[steps != 0])
        size = float(np.partition(sizes, len(sizes) // 10)[len(sizes) // 10]) if len(sizes) else 0
        if size < MIN_COARSE_FRACTION * self.mean_load:
            return 0.0
        is_whole = np.abs(values / size - np.round(values / size)) < 0.02
        # A counter alternates between two levels. A constant load that is switched on and off does not.
        reversal_count = (steps[1:] * steps[:-1] < 0).sum()
        return size if is_whole.mean() > 0.9 and reversal_count > 0.1 * len(sizes) else 0.0

    @cached_property
    def is_occupied(self) -> np.ndarray:
        slot_midpoints = self.grid.hours + 12 / self.grid.slots_per_day
        return np.asarray(self.is_open_day[:, None] & self.calendar.opening_hours.contains(slot_midpoints))

    @cached_property
    def is_confirmed_fault(self) -> np.ndarray:
        if not self.feedback.faults:
            return np.zeros(self.grid.shape, bool)
        timestamps = self.grid.timestamps
        mask = np.zeros(len(timestamps))
        for start, end in self.feedback.faults:
            mask[timestamps.searchsorted(start) : timestamps.searchsorted(end)] = 1
        return self.grid.to_matrix(mask) > 0

    def get_heating_degrees(self, weather_key: str = "now") -> np.ndarray:
        """Return the degrees below `HEATING_BASE_C`, or zero where the temperature is missing."""
        if weather_key not in self.weather:
            return np.zeros(self.grid.shape, np.float32)
        return fill_nan((HEATING_BASE_C - self.weather[weather_key]).clip(0, np.inf))


@lru_cache(maxsize=16)  # most of a site's meters share one calendar and span
def get_calendar_days(calendar: Calendar, first: date, last: date) -> pd.DataFrame:
    return calendar.get_days(first, last)


@lru_cache(maxsize=16)
def _get_day_types(calendar: Calendar, grid: Grid) -> tuple[np.ndarray, np.ndarray]:
    """Return the type of each day, and whether it is known."""
    days = get_calendar_days(calendar, grid.first_date, grid.first_date + timedelta(len(grid.dates) - 1))
    return days["day_type"].to_numpy(str), days["known"].to_numpy()
