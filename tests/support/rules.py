"""Simulated meters for the tests of the rules, and a check of causality."""

from dataclasses import replace

import numpy as np
import pandas as pd

from core.detection.incidents import find_last_timestamp
from core.detection.rules.merging import match_rules, merge_matches
from core.domain.incident_costs import price_incidents
from core.models.predict import predict_meter
from core.pipeline import run_pipeline
from tests.support.buildings import SETTINGS, TIMEZONE, make_site, parse_local_time, simulate_building, truncate_meter


def run_meter(meter, settings=SETTINGS, **site_fields):
    result = run_pipeline(make_site(meter, settings=settings, **site_fields))
    assert not result.failures
    return result


def run_rules(meter, settings=SETTINGS, **site_fields):
    """Return the incidents of the rules alone."""
    site = make_site(meter, **site_fields)
    context, matches = match_rules(site, predict_meter(site, settings, meter.name), find_last_timestamp(site))
    return price_incidents(merge_matches(context, matches, []), site)


def simulate_water(leak=0.0, resolution=0.001, interval="h", seed=0, **options):
    """Return a counter of about 0.8 m3 an hour on weekdays from 07:00 to 16:00, plus `leak(index)` m3 an hour."""
    meter = simulate_building("Water", interval="15min" if interval == "15min" else "h", **options)
    local = meter.readings.index.tz_convert(TIMEZONE)
    is_occupied = (local.day_of_week < 5) & (local.hour >= 7) & (local.hour < 16)
    rates = is_occupied * np.random.default_rng(seed).gamma(8, 0.1, len(local))
    rates += leak(local) if callable(leak) else leak
    counts = np.floor(np.cumsum(rates * (meter.interval / pd.Timedelta(hours=1))) / resolution + 1e-6)
    readings = pd.Series(np.diff(counts, prepend=0) * resolution, meter.readings.index)
    if interval == "D":
        readings = readings.tz_convert(TIMEZONE).resample("D").sum().tz_convert("UTC")
        meter = replace(meter, interval=pd.Timedelta(days=1), temperature_c=meter.temperature_c[readings.index])
    return replace(meter, readings=readings, unit="m3", commodity="water")


def make_step(rate, start, end="2030-01-01"):
    return lambda index: rate * ((index >= parse_local_time(start)) & (index < parse_local_time(end)))


def make_ramp(rate, start, day_count):
    return lambda index: rate * np.clip((index - parse_local_time(start)) / pd.Timedelta(days=day_count), 0, 1)


def assert_raised_causally(meter, incidents, settings=SETTINGS, **site_fields):
    """Assert that the readings up to each `raised`, and a few later times, give the incidents raised until then."""
    times = [incident.raised for incident in incidents]
    assert times
    for end in {*times, *(times[0] + pd.Timedelta(days=days) for days in (-1, 2, 9))}:
        truncated = truncate_meter(meter, end)
        if meter.gap_use is not None:
            truncated = replace(truncated, gap_use=meter.gap_use[meter.gap_use.index < end])
        raised = [incident.raised for incident in run_meter(truncated, settings, **site_fields).incidents]
        assert raised == [time for time in times if time <= end], end
