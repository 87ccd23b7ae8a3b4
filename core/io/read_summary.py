"""A ReadResult as tables for review."""

from collections import defaultdict
from datetime import timedelta

import pandas as pd

from ..domain.meter import MeterLike
from ..domain.plausibility import get_plausible_readings
from ..formatting import format_count
from .read_result import MeterOrigin, ReadResult, format_interval


def summarize_meters(result: ReadResult, timezone: str) -> pd.DataFrame:
    """Return one row for each meter's readings and one for each meter's bills, indexed by its name in the file."""
    rows = []
    for name, meter in result.meters.items():
        span = [f"{each:%Y-%m-%d %H:%M}" for each in meter.readings.tz_convert(timezone).index[[0, -1]]]
        interval, total = format_interval(meter.interval.total_seconds()), get_plausible_readings(meter).sum()
        rows.append(_build_row(meter, result.origins[name], interval, span, total))
    for name, billed in result.bills.items():
        span, total = [str(billed.start), str(billed.end - timedelta(1))], sum(bill.quantity for bill in billed.bills)
        rows.append(_build_row(billed, result.bill_origins[name], format_count(len(billed.bills), "bill"), span, total))
    return pd.DataFrame(rows)


def _build_row(meter: MeterLike, origin: MeterOrigin, interval: str, span: list[str], total: float) -> pd.Series:
    cells = {
        "name": meter.name,
        "commodity": meter.commodity,
        "role": meter.role,
        "unit": origin.unit,
        "values": origin.value_type,
        "interval": interval,
        "first": span[0],
        "last": span[1],
        "total": f"{total:,.{0 if abs(total) >= 1000 else 2}f} {meter.unit}",
    }
    return pd.Series(cells, name=origin.name)


def summarize_findings(result: ReadResult) -> pd.DataFrame:
    """Return one row for each distinct finding of `result`, however many meters share it."""
    locations = defaultdict(list)
    for finding in result.findings:
        locations[finding.kind.capitalize(), finding.text].append(finding.meter_name or finding.file_name)
    rows = [(names[0] + f" and {len(names) - 1:,} more" * (len(names) > 1), *key) for key, names in locations.items()]
    return pd.DataFrame(rows, columns=["Where", "Kind", "What was found, and done"])
