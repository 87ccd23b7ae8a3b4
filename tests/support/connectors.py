"""Driving a connector through the service, from set-up to stored readings."""

from datetime import date

import numpy as np
import pandas as pd
import pytest

from core.errors import MeterwatchError
from core.service.source_fetching import fetch_source
from core.service.sources import build_draft, save_source, set_up_source

TIMEZONE = "Europe/London"
BACKFILL_FROM = date(2025, 3, 1)
SPRING, AUTUMN = "2025-03-24", "2025-10-20"
"""The Mondays before the clocks change."""


def make_readings(first_day=AUTUMN, day_count=10, seed=0):
    """Return hourly kWh for whole local days, indexed in UTC."""
    start = pd.Timestamp(first_day, tz=TIMEZONE)
    index = pd.date_range(start, start + pd.DateOffset(days=day_count), freq="h", inclusive="left").tz_convert("UTC")
    return pd.Series(np.random.default_rng(seed).uniform(1, 9, len(index)).round(3), index)


def list_local_rows(readings, meter="Gym"):
    """Return (meter, timestamp, kwh) rows in wall-clock time, with no offset."""
    return [(meter, f"{start:%Y-%m-%d %H:%M:%S}", kwh) for start, kwh in readings.tz_convert(TIMEZONE).items()]


def format_csv(readings, meter="Gym"):
    rows = [("meter", "timestamp", "kwh"), *list_local_rows(readings, meter)]
    return "".join(",".join(map(str, row)) + "\n" for row in rows).encode()


def create_draft(service, kind, values, **options):
    return build_draft(service, kind, "Supplier", values, **{"backfill_from": BACKFILL_FROM} | options)


def add_source(service, kind, values, **options):
    return save_source(service, create_draft(service, kind, values, **options))


def fetch_successfully(service, source):
    result = fetch_source(service, source)
    assert result.error == ""
    return result


def get_set_up_error(service, kind, values):
    with pytest.raises(MeterwatchError) as error:
        set_up_source(service, create_draft(service, kind, values))
    return error.value


def assert_stored(service, expected, meter="Gym"):
    """Compare the stored readings of `meter`, without its gaps, with the Series `expected`."""
    stored = service.load_site([meter]).meters[meter].readings.dropna()
    assert list(stored.index) == list(expected.index)
    np.testing.assert_allclose(stored, expected, rtol=1e-5)
