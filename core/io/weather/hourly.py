"""Resample weather of any interval to the hourly frame of `Site.weather`."""

import numpy as np
import pandas as pd

from ...domain.time import DAY, HOUR, to_wall_clock

MAX_INTERPOLATED_GAP = 6 * HOUR
PEAK_TEMPERATURE_HOUR = 15


def resample_hourly(values: pd.Series) -> pd.Series:
    """Round hourly `values` to the nearest hour, average more frequent ones by hour, and interpolate short gaps."""
    values = values.dropna().sort_index()
    times = pd.DatetimeIndex(values.index)
    is_subhourly = pd.Series(times.unique()).diff().median() < HOUR * 0.75
    hourly = values.groupby((times if is_subhourly else times + HOUR / 2).floor("h")).mean().asfreq("h")
    observed_times = hourly.index.to_series().where(hourly.notna())
    return hourly.interpolate().where(observed_times.bfill() - observed_times.ffill() <= MAX_INTERPOLATED_GAP)


def upsample_daily(mean: pd.Series, diurnal_range: pd.Series, timezone: str) -> pd.Series:
    """Return each local day's `mean` by hour, plus a cosine that spans its `diurnal_range` where that is known."""
    dates = to_wall_clock(mean.index, timezone).normalize()
    daily = pd.DataFrame({"mean": mean.to_numpy(), "range": diurnal_range.to_numpy()}).groupby(dates).mean()
    index = pd.date_range(dates.min() - DAY, dates.max() + 2 * DAY, freq="h", tz="UTC", unit="ns")
    local_times = to_wall_clock(index, timezone)
    hourly = daily.reindex(local_times.normalize()).set_axis(index)
    cosine = np.cos((local_times.hour.to_numpy() - PEAK_TEMPERATURE_HOUR) * np.pi / 12)
    values: pd.Series = hourly["mean"] + hourly["range"].fillna(0) / 2 * cosine
    return values.loc[values.first_valid_index() : values.last_valid_index()]


def compute_phase_error_hours(values: pd.Series, timezone: str) -> float:
    """Return the hours between the diurnal peak of `values` and `PEAK_TEMPERATURE_HOUR`, or NaN for a weak cycle."""
    hourly = resample_hourly(values)
    detrended = (hourly - hourly.rolling(24, center=True).mean()).dropna()
    if len(detrended) < 14 * 24 or not detrended.std():
        return np.nan
    local_hours = to_wall_clock(detrended.index, timezone).hour.to_numpy()
    harmonic = np.mean(detrended.to_numpy() * np.exp(1j * (local_hours - PEAK_TEMPERATURE_HOUR) * np.pi / 12))
    return float(abs(np.angle(harmonic)) * 12 / np.pi) if abs(harmonic) > 0.35 * detrended.std() else np.nan
