"""Builders for small meter files, and accessors for comparing read results."""

import pandas as pd

from core.io.files import Upload
from core.io.meter_files import read_meter_files
from core.io.read_options import ReadOptions

TIMEZONE = "Europe/Berlin"


def read_content(content, timezone=TIMEZONE, name="file.csv", **options):
    content = content.encode() if isinstance(content, str) else content
    return read_meter_files([Upload(name, content)], timezone, ReadOptions(**options))


def get_values(result):
    """Return each meter's readings, with None for a missing one."""
    return {
        name: [None if pd.isna(value) else round(value, 6) for value in meter.readings]
        for name, meter in result.meters.items()
    }


def get_only_meter(result):
    (meter,) = result.meters.values()
    return meter


def get_first_timestamp(meter, timezone=TIMEZONE):
    return meter.readings.index[0].tz_convert(timezone).isoformat()


def get_finding_kinds(result):
    return {finding.kind for finding in result.findings}


def make_csv(cells, header="time,Main (kWh)", start="2024-01-15", step="h"):
    times = pd.date_range(start, periods=len(cells), freq=step)
    return "\n".join([header, *(f"{time},{cell}" for time, cell in zip(times, cells, strict=True))]) + "\n"
