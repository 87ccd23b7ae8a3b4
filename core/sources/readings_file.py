"""Writing the readings of an API as a file, so that they take the same path as an upload."""

import csv
import io
import math
from collections.abc import Iterable
from datetime import UTC, datetime
from typing import NamedTuple

from ..io.read_options import ReadOptions
from .protocol import SourceFile

_OPTIONS = ReadOptions(stamps="start", values="interval", decimal="point")


class Reading(NamedTuple):
    meter: str
    start: datetime
    end: datetime
    value: float | None
    """The quantity in the interval, or None for a gap."""
    unit: str


def build_readings_file(name: str, readings: Iterable[Reading], complete_until: datetime | None = None) -> SourceFile:
    """Return `readings` as CSV, without the gaps. If there are none, the content is empty and is not imported."""
    rows = [
        (meter, start.astimezone(UTC).isoformat(), end.astimezone(UTC).isoformat(), f"{value:.6f}", unit)
        for meter, start, end, value, unit in readings
        if value is not None and math.isfinite(value)
    ]
    text = io.StringIO()
    if rows:
        csv.writer(text).writerows([("Meter", "Start", "End", "Consumption", "Unit"), *rows])
    return SourceFile(name, text.getvalue().encode(), complete_until=complete_until, options=_OPTIONS)
