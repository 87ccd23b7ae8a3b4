"""Data quality checks. They report findings and change no reading."""

import numpy as np
import pandas as pd

from ...arrays import find_runs
from ...domain.meter import Meter
from ...domain.plausibility import find_implausible_readings
from ...formatting import format_count
from ..read_result import Finding

MIN_FROZEN_DURATION = pd.Timedelta(hours=24)
_MIN_FROZEN_READINGS = 6
_OUTLIER_FACTOR = 10


def check_quality(meter: Meter, timezone: str) -> list[Finding]:
    """Return findings for the gaps, constant runs, negative values and outliers of `meter`."""
    values = meter.readings.to_numpy()
    findings = []

    def add_finding(kind: str, text: str, row: np.integer, outcome: str) -> None:
        timestamp = meter.readings.index[int(row)].tz_convert(timezone)
        findings.append(Finding(kind, f"{text} {timestamp:%Y-%m-%d %H:%M}; {outcome}.", meter_name=meter.name))

    starts, ends = find_runs(np.isnan(values)).T
    if len(starts):
        text = f"{format_count((ends - starts).sum(), 'reading')} missing in {format_count(len(starts), 'gap')},"
        add_finding("gaps", f"{text} the longest from", starts[(ends - starts).argmax()], "left missing, never zero")
    starts, ends = find_runs((np.diff(values) == 0) & (values[1:] != 0)).T
    if (is_frozen := ends - starts + 1 >= max(_MIN_FROZEN_READINGS, MIN_FROZEN_DURATION / meter.interval)).any():
        text = f"{format_count(is_frozen.sum(), 'run')} of one value for a day or more, the longest from"
        add_finding("frozen", text, starts[(ends - starts).argmax()], "kept as given")
    if (is_negative := values < 0).any():
        text = f"{format_count(is_negative.sum(), 'negative reading')}, the first at"
        add_finding("negative", text, is_negative.argmax(), "kept, as they are possible only where power is exported")
    if (is_implausible := find_implausible_readings(meter)).any():
        row = is_implausible.argmax()
        text = (
            f"{format_count(is_implausible.sum(), 'implausible reading')}, the first {values[row]:,.6g} {meter.unit} at"
        )
        add_finding("outliers", text, row, "kept as given, but left out of the model and of totals")
    magnitudes = np.abs(values)
    magnitudes[is_implausible] = 0
    if outlier_count := _count_outliers(magnitudes):
        row = np.nanargmax(magnitudes)
        text = f"{format_count(outlier_count, 'reading')} over {_OUTLIER_FACTOR} times a busy interval's,"
        add_finding("outliers", f"{text} up to {values[row]:,.6g} {meter.unit} at", row, "kept as given")
    return findings


def _count_outliers(magnitudes: np.ndarray) -> int:
    """Count the `magnitudes` above `_OUTLIER_FACTOR` times the 95th percentile of the nonzero ones."""
    if (nonzero_count := np.count_nonzero(magnitudes > 0)) < 20:
        return 0
    rank = int(0.95 * (nonzero_count - 1))
    # Counting shows that the percentile is too high for any outlier, much faster than finding it.
    if np.count_nonzero(magnitudes >= np.nanmax(magnitudes) / _OUTLIER_FACTOR) >= nonzero_count - rank:
        return 0
    return int(np.count_nonzero(magnitudes > _OUTLIER_FACTOR * np.partition(magnitudes[magnitudes > 0], rank)[rank]))
