"""Simulated buildings with a known load profile, for injecting faults."""

from dataclasses import replace
from datetime import date

import numpy as np
import pandas as pd

from core.domain.config import MeterConfig
from core.domain.meter import Meter
from core.domain.settings import Settings
from core.domain.site import Site

TIMEZONE = "Europe/Oslo"
LEARN_UNTIL = date(2024, 5, 26)
SETTINGS = Settings(learn_until=LEARN_UNTIL)


def simulate_building(name="School", until="2024-07-21", interval="h", seed=0, first="2024-01-01", timezone=TIMEZONE):
    """Return a meter with 20 kW of baseload, 40 more on weekdays from 07:00 to 16:00, 0.5 per degree, and noise."""
    local = pd.date_range(first, f"{until} 23:59", freq=interval, tz=timezone)
    index, days = local.tz_convert("UTC"), ((local - local[0]) / pd.Timedelta(days=1)).to_numpy()
    step = pd.Timedelta(days=1) if interval == "D" else pd.Timedelta(local.freq)
    temperature = np.interp(days, np.arange(0, 1200, 2), np.random.default_rng(99).uniform(0, 15, 600))
    occupancy = (local.day_of_week < 5) * (9 / 24 if interval == "D" else (local.hour >= 7) & (local.hour < 16))
    noise = np.random.default_rng(seed).normal(0, 0.4 if interval == "D" else 1.2, len(index))
    load_kw = 20 + 40 * occupancy + 0.5 * (15 - temperature) + noise
    readings = pd.Series(load_kw * (step / pd.Timedelta(hours=1)), index)
    return Meter(name, readings, step, temperature_c=pd.Series(temperature, index))


def make_site(*meters, timezone=TIMEZONE, main_meters=None, **fields):
    """Return a site of `meters`. `main_meters` maps each sub-meter to its main meter."""
    fields.setdefault("meter_configs", {sub: MeterConfig(main_meter=main) for sub, main in (main_meters or {}).items()})
    return Site("Town", timezone, {meter.name: meter for meter in meters}, **fields)


def parse_local_time(text):
    return pd.Timestamp(text, tz=TIMEZONE)


def modify_readings(meter, start, end, change, hours=range(24), weekdays=range(7)):
    """Return `meter` with `change` applied: kW to add, or a function of the selected readings."""
    local = meter.readings.index.tz_convert(TIMEZONE)
    mask = (local >= parse_local_time(start)) & (local < parse_local_time(end))
    mask &= local.hour.isin(hours) & local.day_of_week.isin(weekdays)
    readings, old = meter.readings.copy(), meter.readings[mask]
    readings[mask] = change(old) if callable(change) else old + change * (meter.interval / pd.Timedelta(hours=1))
    return replace(meter, readings=readings)


def truncate_meter(meter, end):
    mask = meter.readings.index < end
    return replace(meter, readings=meter.readings[mask], temperature_c=meter.temperature_c[mask])
