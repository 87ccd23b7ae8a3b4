"""Simulated weather and gas bills."""

from dataclasses import replace
from datetime import date
from itertools import pairwise

import numpy as np
import pandas as pd

from core.domain.bill import Bill, BilledMeter
from core.domain.meter import Meter
from core.domain.time import HOUR
from core.io.files import Upload
from tests.support.buildings import TIMEZONE

_HOURS = pd.date_range("2021-01-01", "2025-02-01", freq="h", tz=TIMEZONE, inclusive="left").tz_convert("UTC")
_MONTHLY_ANOMALIES = np.random.default_rng(0).normal(0, 2, len(_HOURS) // 720 + 1).repeat(720)[: len(_HOURS)]
WEATHER = pd.DataFrame({"temperature_c": 8 - 10 * np.cos(np.arange(len(_HOURS)) / 1395) + _MONTHLY_ANOMALIES}, _HOURS)
BOILER = Meter("Boiler", 5 + 2 * (15 - WEATHER["temperature_c"]).clip(lower=0), HOUR, "kWh", "gas")


def simulate_bills(count=24, noise=0.02):
    """Return `count` bills of `BOILER` up to January 2025, at 0.10 a kWh, with relative errors of `noise`."""
    days = [date(2021 + month // 12, month % 12 + 1, 15) for month in range(48 - count, 49)]
    daily = BOILER.readings.tz_convert(TIMEZONE).tz_localize(None).resample("D").sum()
    totals = [daily[pd.Timestamp(start) : pd.Timestamp(end)].iloc[:-1].sum() for start, end in pairwise(days)]
    totals = (totals * np.random.default_rng(1).normal(1, noise, count)).round(1).tolist()
    return [Bill(*period, total, round(total / 10, 2)) for period, total in zip(pairwise(days), totals, strict=True)]


def scale_bill(bills, index, factor, **changes):
    scaled = list(bills)
    scaled[index] = replace(
        bills[index], quantity=bills[index].quantity * factor, cost=bills[index].cost * factor, **changes
    )
    return scaled


def make_billed_meters(bills, name="Boiler", unit="kWh"):
    return {name: BilledMeter(name, tuple(bills), unit, "gas")}


def make_bill_file(bills, name="Boiler", file_name="bills.csv", unit="kWh"):
    rows = [
        f"{name},Gas,{bill.start},{bill.last_day},{bill.quantity},{bill.cost},{bill.is_estimated}" for bill in bills
    ]
    return Upload(file_name, "\n".join([f"Meter,Fuel,From,To,{unit},Cost,Estimated", *rows]).encode())
