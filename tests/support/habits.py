"""A simulated year of one building with no waste, to which tests add habits."""

from dataclasses import replace

import numpy as np
import pandas as pd

from core.domain.meter import Meter

TIMEZONE = "Europe/Oslo"
LOCAL = pd.date_range("2023-01-01", "2023-12-31 23:00", freq="h", tz=TIMEZONE)
HOUR, WEEKDAY, DAY = (each.to_numpy() for each in (LOCAL.hour, LOCAL.day_of_week, LOCAL.day_of_year))
IS_WORKDAY = WEEKDAY < 5
IS_OPEN = IS_WORKDAY & (HOUR >= 7) & (HOUR < 16)
_ANOMALIES = np.convolve(np.random.default_rng(1).normal(0, 2, 369), [1, 0.7, 0.5, 0.3], "valid")
TEMPERATURE = (8 - 11 * np.cos(2 * np.pi * (np.arange(366) - 20) / 365) + _ANOMALIES)[DAY]
HEATING_DEGREES = np.maximum(13 - TEMPERATURE, 0)


def make_meter(rates, name="School", **fields):
    index = LOCAL.tz_convert("UTC")
    readings, temperature = pd.Series(rates, index, dtype=float), pd.Series(TEMPERATURE, index)
    return Meter(name, readings, pd.Timedelta(hours=1), temperature_c=temperature, **fields)


def simulate_electricity(added=0, name="School", seed=0):
    """Return 20 kW at rest and 60 kW while open, with electric heating, noise and the hourly rates `added`."""
    noise = np.random.default_rng(seed).normal(0, 0.6, len(LOCAL))
    return make_meter(20 + 40 * IS_OPEN + 0.5 * HEATING_DEGREES + noise + added, name)


def simulate_gas(added=0):
    return make_meter(1 + HEATING_DEGREES * (1 + 4 * IS_OPEN) + added, "Boiler", commodity="gas")


def resample_meter(meter, interval):
    readings = meter.readings.tz_convert(TIMEZONE).resample(interval).sum().tz_convert("UTC")
    return replace(meter, readings=readings, interval=pd.Timedelta(interval), temperature_c=None)
