"""Small meters, incidents and stored sites, for tests that use a workspace."""

from dataclasses import replace

import numpy as np
import pandas as pd

from core.domain.incident import Incident
from core.domain.incident_kind import Kind
from core.domain.meter import Meter
from core.domain.time import HOUR
from core.service.incident_sync import sync_records
from core.service.workspace import Workspace
from tests.support.buildings import TIMEZONE, modify_readings, parse_local_time

MARKUP = "<b>Hall</b> *one* $x$ [a](b)"


def make_meter(values, start="2024-01-01", name="Gym", freq="h", **fields):
    index = pd.date_range(parse_local_time(start), periods=len(values), freq=freq, unit="ns").tz_convert("UTC")
    interval = pd.Timedelta(f"1{freq}" if freq.isalpha() else freq)
    return Meter(name, pd.Series(values, index, dtype=float), interval, **fields)


def simulate_building(name="Gym", weeks=16, seed=0):
    """Return a meter from Monday 1 January 2024, with 40 kW on weekdays from 07:00 to 16:00 and otherwise 10 kW."""
    meter = make_meter(np.zeros(weeks * 168), name=name)
    local = meter.readings.index.tz_convert(TIMEZONE)
    is_open = (local.day_of_week < 5) & (local.hour >= 7) & (local.hour < 16)
    noise = np.random.default_rng(seed).normal(1, 0.04, len(local))
    return replace(meter, readings=(meter.readings + (10 + 30 * is_open) * noise).round(2))


def add_load(meter, kw, start, end):
    return modify_readings(meter, start, end, kw)


def truncate_meter(meter, end):
    return replace(meter, readings=meter.readings[meter.readings.index < parse_local_time(end)])


def import_meters(service, *meters, source="readings.csv"):
    return service.import_readings({meter.name: meter for meter in meters}, source)


def load_values(service, name="Gym"):
    """Return the stored readings of the meter `name`, with -1 for a gap."""
    return service.load_site([name]).meters[name].readings.fillna(-1).tolist()


def make_incident(start="2024-03-01 19:00", hours=58, name="Gym", **fields):
    """Return an incident without a price. By default it costs $390 at the default tariff."""
    start = parse_local_time(start)
    defaults = {"kind": Kind.LEFT_ON, "score": 2.0, "excess": 2440.0, "duration_hours": float(hours)}
    return Incident(name, start, start + hours * HOUR, **{"raised": start + 3 * HOUR, **defaults, **fields})


def create_sample_site(directory, name):
    """Store a site whose gym was left on over the last weekend, and whose other meter is named `MARKUP`."""
    service = Workspace(directory).create_site(name, TIMEZONE)
    gym = add_load(simulate_building(), 25, "2024-04-12 19:00", "2024-04-15 05:00")
    import_meters(service, simulate_building(MARKUP, seed=1), gym)
    return service


def store_incidents(service, *incidents):
    """Store `incidents` as an evaluation would, and return the ids of the records that are not withdrawn."""
    with service.begin_write() as transaction:
        sync_records(transaction, incidents)
    return [record.id for record in service.list_incident_records() if not record.is_withdrawn]


def format_csv(*meters):
    rows = (f"{each.name},{time.isoformat()},{value}" for each in meters for time, value in each.readings.items())
    return "\n".join(["meter,timestamp,kwh", *rows])
