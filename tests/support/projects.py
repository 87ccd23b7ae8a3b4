"""Simulated buildings with works of a known size, for measuring savings."""

from dataclasses import replace
from datetime import date

import numpy as np
import pandas as pd

from core.domain.bill import Bill, BilledMeter
from core.domain.meter import Meter
from core.domain.project import Project
from tests.support.buildings import TIMEZONE

WORKS_DATE = date(2024, 1, 1)
PROJECT = Project("Boiler", ("School",), WORKS_DATE, WORKS_DATE)


def simulate_heated_building(name="School", seed=0, until="2024-12-31", interval="D", warming_c=0):
    """Return a meter from 2023 with 20 kW, 10 more on weekdays, and 2 per degree below 15 °C."""
    local = pd.date_range("2023-01-01", f"{until} 23:59", freq=interval, tz=TIMEZONE)
    days = (local.tz_localize(None).normalize() - pd.Timestamp("2023-01-01")).days.to_numpy()
    weather = np.convolve(np.random.default_rng(99).normal(0, 1.5, 1500), np.ones(5), "same")[days]
    temperature = 8 - 10 * np.cos(2 * np.pi * days / 365) + weather + warming_c * (local.year > 2023)
    noise = np.random.default_rng(seed).normal(0, 1, len(local))
    load_kw = 20 + 10 * (local.day_of_week < 5) + 2 * np.maximum(15 - temperature, 0) + noise
    index, hours = local.tz_convert("UTC"), 24 if interval == "D" else 1
    readings, temperature_c = pd.Series(load_kw * hours, index), pd.Series(temperature, index)
    return Meter(name, readings, pd.Timedelta(hours=hours), temperature_c=temperature_c)


def scale_readings(meter, factor, first="2024-01-02", last="2030-01-01"):
    readings = meter.readings.tz_convert(TIMEZONE)
    readings.loc[first:last] *= factor
    return replace(meter, readings=readings.tz_convert("UTC"))


def sum_readings(meter, first="2024-01-02", last="2030-01-01"):
    return meter.readings.tz_convert(TIMEZONE)[first:last].sum()


def sum_into_bills(meter):
    """Return the monthly bills of `meter`, each with its mean temperature."""
    months = pd.DataFrame({"use": meter.readings, "mean_c": meter.temperature_c}).tz_convert(TIMEZONE).resample("MS")
    totals = months.agg({"use": "sum", "mean_c": "mean"})
    rows = zip(totals.index.date, totals.index.shift(1).date, totals["use"], totals["mean_c"], strict=True)
    return BilledMeter(meter.name, tuple(Bill(*row[:3], temperature_c=row[3]) for row in rows))
