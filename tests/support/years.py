"""A simulated site with two years of daily readings, whose changes between the years are known."""

import numpy as np
import pandas as pd

from core.api import Bill, BilledMeter, Meter, Prices, Site, Tariff
from core.domain.time import DAY

DATES = pd.date_range("2023-01-01", "2024-12-31", tz="UTC")
IS_SECOND_YEAR = DATES.year == 2024
HEATING_SLOPE = 20


def simulate_temperatures(cooling_c=0.0):
    seasons = 8 - 10 * np.cos(2 * np.pi * (DATES.day_of_year - 20) / 365)
    noise = np.random.default_rng(0).normal(0, 3, 367)[DATES.day_of_year]
    return pd.Series(seasons + noise - cooling_c * IS_SECOND_YEAR, DATES)


def compute_heating_load(temperatures):
    return HEATING_SLOPE * (15 - temperatures).clip(lower=0)


def make_meter(name="School", cooling_c=0.0, factor=1.0, has_temperature=True, end=None):
    """The second year is `cooling_c` colder, and its use is multiplied by `factor`."""
    temperatures = simulate_temperatures(cooling_c)
    use = (compute_heating_load(temperatures) + np.where(DATES.day_of_week < 5, 300, 100))[:end]
    use *= np.where(use.index.year == 2024, factor, 1)
    return Meter(name, use, DAY, temperature_c=temperatures[:end] if has_temperature else None)


def make_billed_meter(name="Depot", second_year_price=0.1):
    months = make_meter().readings.resample("MS").sum()
    bills = (
        Bill(day.date(), (day + pd.offsets.MonthBegin()).date(), use, use * (0.1, second_year_price)[day.year - 2023])
        for day, use in months.items()
    )
    return BilledMeter(name, tuple(bills), "kWh", "gas")


def make_site(*meters, tariff=Tariff(0.2, 0.3), **fields):
    by_name = {meter.name: meter for meter in meters}
    return Site("Town", "UTC", by_name, prices=Prices(tariffs={"electricity kWh": tariff}), **fields)
