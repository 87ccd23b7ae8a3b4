"""Simulated photovoltaic arrays under autocorrelated cloud."""

import numpy as np
import pandas as pd
from scipy.signal import lfilter

from core.domain.meter import Meter
from tests.support.buildings import TIMEZONE


def simulate_sunshine(seed=0, latitude=52, first="2023-01-01", until="2024-12-31"):
    """Return hourly `sunshine_w_m2` as a weather service estimates it, and the true irradiance on a tilted `plane`."""
    index = pd.date_range(first, f"{until} 23:00", freq="h", tz=TIMEZONE).tz_convert("UTC")
    random, day = np.random.default_rng(seed), np.arange(len(index)) // 24

    def sample_ar1(count, correlation):
        return lfilter([np.sqrt(1 - correlation**2)], [1, -correlation], random.normal(size=count))

    season = np.cos(2 * np.pi * (index.day_of_year.to_numpy() - 172) / 365.25)
    declination, hour_angle = np.radians(23.44 * season), np.radians(15 * (index.hour.to_numpy() + 1.5 - 12))
    horizontal, tilted = (
        np.maximum(np.sin(angle) * np.sin(declination) + np.cos(angle) * np.cos(declination) * np.cos(hour_angle), 0)
        for angle in np.radians([latitude, latitude - np.sign(latitude) * 30])
    )
    # Overcast spells last days, and are more frequent in winter.
    cloud = 1.6 * sample_ar1(day[-1] + 1, 0.5)[day] + sample_ar1(len(index), 0.75) + 0.6 * season * np.sign(latitude)
    clearness = 0.08 + 0.92 / (1 + np.exp(-1.5 * cloud))
    beam = 950 * clearness**2 * np.exp(-0.14 / np.maximum(horizontal, 1e-3))
    diffuse = horizontal * (100 * clearness + 800 * clearness * (1 - clearness))
    estimate_error = np.exp((0.03 + 0.2 * (1 - clearness)) * random.normal(size=day[-1] + 1)[day])
    columns = {"sunshine_w_m2": (beam * horizontal + diffuse) * estimate_error, "plane": beam * tilted + diffuse}
    return pd.DataFrame(columns, index).assign(temperature_c=12 + 8 * season * np.sign(latitude))


def simulate_array(sunshine, name="Solar", peak_kw=100, seed=0):
    """Return a generation meter whose inverter clips at 85% of `peak_kw`."""
    noise = np.random.default_rng(seed).normal(1, 0.04, len(sunshine))
    output = (sunshine["plane"] / 1000 * noise * (1 - 0.004 * sunshine["temperature_c"])).clip(upper=0.85)
    return Meter(name, peak_kw * output.rename(None), pd.Timedelta(hours=1), role="generation")
