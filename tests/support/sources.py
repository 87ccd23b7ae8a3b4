"""Recent readings, and sources that fetch them."""

from datetime import date, timedelta

import numpy as np
import pandas as pd

from core.service.sources import build_draft, save_source

URL_TOKEN = "t0ken-in-the-url-123"
PASSWORD = "pass/word 456&"


def make_recent_readings(day_count=20, freq="h", seed=0):
    """Return random readings for the `day_count` days before today, in UTC."""
    end = pd.Timestamp.now("UTC").normalize()
    index = pd.date_range(end - pd.Timedelta(days=day_count), end, freq=freq, inclusive="left", unit="ns")
    return pd.Series(np.random.default_rng(seed).uniform(5, 15, len(index)).round(3), index)


def format_readings(readings, name="Gym"):
    rows = (f"{name},{time.isoformat()},{value}" for time, value in readings.dropna().items())
    return "\n".join(["meter,start,kwh", *rows])


def get_past_date(day_count):
    return date.today() - timedelta(days=day_count)


def add_https_source(service, server, name="Supplier", query="", backfill_days=60, **values):
    url = f"{server.url}/export/{URL_TOKEN}.csv?{query}"
    values = {"url": url, "user": "energy", "password": PASSWORD, "ca_certificate": server.ca_pem} | values
    return save_source(service, build_draft(service, "https", name, values, backfill_from=get_past_date(backfill_days)))
