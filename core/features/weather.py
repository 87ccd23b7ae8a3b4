"""A meter's weather, on its intervals and as matrices of days by slots."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import pandas as pd

from ..domain.time import HOUR
from .grid import Grid

MAX_CONSTANT_DAYS = 7


@dataclass(frozen=True, eq=False)
class MeterWeather:
    grid: Grid
    series: dict[str, np.ndarray]
    """The temperature `now` and the `sunshine` of each interval, NaN where unknown."""

    @cached_property
    def temperature_c(self) -> np.ndarray:
        """One value per interval, NaN without weather."""
        return self.series["now"].astype(np.float32)

    @cached_property
    def matrices(self) -> dict[str, np.ndarray]:
        """Where available: the temperature `now`, its exponential means `8 h` and `48 h`, and `sunshine`."""
        known = {name: _mask_constant_start(values, self.grid) for name, values in self.series.items()}
        known = {name: values for name, values in known.items() if not np.isnan(values).all()}
        series = {}
        if (temperature := known.get("now")) is not None:
            series["now"] = temperature
            for half_life_hours in (8, 48):
                window = pd.Series(temperature).ewm(halflife=half_life_hours * self.grid.slots_per_day / 24)
                series[f"{half_life_hours} h"] = np.where(np.isnan(temperature), np.nan, window.mean())
        return {name: self.grid.to_matrix(values) for name, values in (series | known).items()}


@dataclass(frozen=True, eq=False)
class WeatherAligner:
    """The site's `hourly` weather. Meters that span the same intervals, as most do, share one result."""

    hourly: pd.DataFrame | None
    _shared: dict[Grid, MeterWeather] = field(default_factory=dict)

    def align(self, grid: Grid, temperature_c: pd.Series | None) -> MeterWeather:
        """Return the weather on `grid`. The meter's own `temperature_c` takes precedence over the site's."""
        if grid not in self._shared:
            series = {"sunshine": self._resample("sunshine_w_m2", grid)}
            self._shared[grid] = MeterWeather(grid, series | {"now": self._fill_temperature(np.nan, grid)})
        if temperature_c is None:
            return self._shared[grid]
        own = temperature_c.to_numpy(float)[-len(grid.timestamps) :]
        own = self._fill_temperature(own, grid) if np.isnan(own).any() else own
        return MeterWeather(grid, self._shared[grid].series | {"now": own})

    def _fill_temperature(self, own: np.ndarray | float, grid: Grid) -> np.ndarray:
        values = np.where(np.isnan(own), self._resample("temperature_c", grid), own)
        return pd.Series(values).ffill(limit=grid.slots_per_day).to_numpy()

    def _resample(self, column: str, grid: Grid) -> np.ndarray:
        if self.hourly is None or column not in self.hourly:
            return np.full(len(grid.timestamps), np.nan)
        hourly = self.hourly[column]
        if grid.slots_per_day < 24:
            hourly = hourly[::-1].rolling(round(24 / grid.slots_per_day), min_periods=1).mean()[::-1]
        return hourly.reindex(grid.timestamps, method="ffill", tolerance=2 * HOUR).to_numpy(float)


def _mask_constant_start(values: np.ndarray, grid: Grid) -> np.ndarray:
    """Replace the first value with NaN if it repeats for `MAX_CONSTANT_DAYS`, so that constant weather equals none."""
    first_known = int(np.isnan(values).argmin())
    first_week = values[first_known : first_known + MAX_CONSTANT_DAYS * grid.slots_per_day]
    if np.isnan(first_week[0]) or np.fmax.reduce(first_week) > np.fmin.reduce(first_week):
        return values
    return np.where(np.fmax.accumulate(values) > np.fmin.accumulate(values), values, np.nan)
