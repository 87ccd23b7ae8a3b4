"""Inject synthetic faults into a copy of a meter, and measure whether and when they are detected."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from datetime import date

import numpy as np
import pandas as pd

from ..detection.incidents import detect_incidents
from ..domain.calendar import WeeklyHours
from ..domain.incident import Incident
from ..domain.incident_kind import Kind
from ..domain.meter import OUTPUT_ROLES, Meter
from ..domain.plausibility import get_plausible_readings
from ..domain.settings import Settings
from ..domain.site import Site
from ..domain.time import DAY, HOUR, WEEK, to_wall_clock
from ..errors import MeterwatchError, require
from ..models.predict import predict_meter
from ..models.prediction import Prediction

_CONSUMPTION_FAULTS = {
    Kind.LEFT_ON: "Left on for the weekend, from Friday evening to Monday morning",
    Kind.BASELOAD_RISE: "A higher baseload for two weeks",
    Kind.EARLY_START: "Starting three hours early on weekdays for two weeks",
    Kind.LATE_STOP: "Stopping three hours late on weekdays for two weeks",
    Kind.SPIKE: "A spike of two hours at midday",
    Kind.LOWER: "Equipment off for a working day",
}
_WATER_FAULTS = _CONSUMPTION_FAULTS | {
    Kind.LEFT_ON: "A tap left running for the weekend, from Friday evening to Monday morning",
    Kind.BASELOAD_RISE: "A leak for two weeks",
    Kind.LOWER: "Less water for a working day",
}
_OUTPUT_FAULTS = {Kind.LOST_OUTPUT: "Lost output for two weeks"}
FAULT_SIZES = (0.05, 0.1, 0.2, 0.4, 0.8, 1.6)
"""Fractions of the meter's mean load or, for lost output, of each reading."""
INJECTION_COUNT = 3
MAX_DETECTION_DELAY = 4 * DAY


@dataclass(frozen=True, eq=False)
class FaultInjection:
    """`site` and `prediction` include the fault. `incident` is the unexplained one that it raised, if any."""

    site: Site
    prediction: Prediction
    start: pd.Timestamp
    end: pd.Timestamp
    excess: float
    incident: Incident | None
    overlapping_incidents: tuple[Incident, ...]
    """All that overlap the fault and share its sign, including explained ones and those that are raised without it."""
    outside_fraction: float
    """The fraction of the changed readings that lie outside the band, on the side of the fault."""


def list_faults(meter: Meter) -> dict[Kind, str]:
    """Return a description of each fault that can be injected into `meter`."""
    if meter.role in OUTPUT_ROLES:
        return _OUTPUT_FAULTS
    return _WATER_FAULTS if meter.commodity == "water" else _CONSUMPTION_FAULTS


def list_fault_sizes(kind: Kind) -> tuple[float, ...]:
    return (*FAULT_SIZES[:-1], 1.0) if kind == Kind.LOST_OUTPUT else FAULT_SIZES


def inject_fault(meter: Meter, timezone: str, kind: Kind, start: date, size: float, hours: WeeklyHours) -> Meter:
    """Return `meter` with a fault of `size` (see `FAULT_SIZES`), at the first opportunity on or after `start`."""
    offsets = ((to_wall_clock(meter.readings.index, timezone) - pd.Timestamp(start)) / HOUR).to_numpy()
    interval_hours = meter.interval / HOUR
    overlap_hours = sum(
        np.clip(np.minimum(offsets + interval_hours, span_end) - np.maximum(offsets, span_start), 0, None)
        for span_start, span_end in _get_fault_spans(kind, start, hours)
    )
    readings = get_plausible_readings(meter)
    change = overlap_hours / interval_hours * size * (readings if kind == Kind.LOST_OUTPUT else readings.abs().mean())
    if kind in (Kind.LOWER, Kind.LOST_OUTPUT):
        change = -np.minimum(change, meter.readings.abs())
    return replace(meter, readings=meter.readings + change)


def run_fault_injection(
    site: Site,
    settings: Settings,
    meter: str,
    kind: Kind,
    start: date,
    size: float,
    sensitivity: int,
    predictions: Mapping[str, Prediction],
) -> FaultInjection:
    """Inject one fault and refit `meter`. `predictions` holds the fault-free predictions of it and its peers."""
    first_day = predictions[meter].evaluation_start.tz_convert(site.timezone).date()
    require(start >= first_day, "start", f"after the training period, on or after {first_day}", start)
    return _run_injections(site, settings, meter, kind, [start], size, sensitivity, predictions)[0]


def find_detection_limits(
    site: Site,
    settings: Settings,
    meter: str,
    sensitivity: int,
    predictions: Mapping[str, Prediction],
    progress: Callable[[float], object] = lambda _: None,
) -> pd.DataFrame:
    """Bisect `FAULT_SIZES` for the smallest fault of each kind that is mostly detected within `MAX_DETECTION_DELAY`.

    The columns are `kind`, `fault`, `size` (a fraction of the mean load), `per_hour` (in the meter's unit) and
    `delay_hours`. The last three are NaN if even the largest size is missed.
    """
    dates = to_wall_clock(predictions[meter].judged["observed"].dropna().index, site.timezone).date
    if len(dates) == 0 or dates[-1] - dates[0] < WEEK:
        raise MeterwatchError("Fault injection needs a week of readings after the training period.", "learn_until")
    stride = max((dates[-1] - dates[0]).days // INJECTION_COUNT // 7, 4) * WEEK
    starts = [start for index in range(INJECTION_COUNT) if (start := dates[0] + index * stride) <= dates[-1] - WEEK]
    mean_per_hour = get_plausible_readings(site.meters[meter]).abs().mean() * (HOUR / site.meters[meter].interval)
    rows, faults = [], list_faults(site.meters[meter])
    for kind, description in faults.items():
        size = delay_hours = np.nan
        low, high = 0, len(sizes := list_fault_sizes(kind))
        while low < high:
            middle = (low + high) // 2
            results = _run_injections(site, settings, meter, kind, starts, sizes[middle], sensitivity, predictions)
            delays = [result.incident.raised - result.start for result in results if result.incident]
            if len(timely := [delay / HOUR for delay in delays if delay <= MAX_DETECTION_DELAY]) > len(results) / 2:
                high, size, delay_hours = middle, sizes[middle], float(np.median(timely))
            else:
                low = middle + 1
        rows.append((str(kind), description, size, size * mean_per_hour, delay_hours))
        progress(len(rows) / len(faults))
    return pd.DataFrame(rows, columns=["kind", "fault", "size", "per_hour", "delay_hours"])


def _get_fault_spans(kind: Kind, start: date, hours: WeeklyHours) -> list[tuple[float, float]]:
    """Return the spans of a fault of `kind`, in hours after the midnight that begins `start`."""
    workdays = [24 * day for day in range(14) if (start.weekday() + day) % 7 in hours.weekdays] or [0]
    friday = 24 * ((4 - start.weekday()) % 7)
    spans: dict[Kind, list[tuple[float, float]]] = {
        Kind.LEFT_ON: [(friday + hours.to_hour + 2, friday + 72 + hours.from_hour - 2)],
        Kind.BASELOAD_RISE: [(0, 14 * 24)],
        Kind.LOST_OUTPUT: [(0, 14 * 24)],
        Kind.EARLY_START: [(day + hours.from_hour - 4, day + hours.from_hour - 1) for day in workdays],
        Kind.LATE_STOP: [(day + hours.to_hour + 1, day + hours.to_hour + 4) for day in workdays],
        Kind.SPIKE: [(12, 14)],
        Kind.LOWER: [(workdays[0] + hours.from_hour, workdays[0] + hours.to_hour)],
    }
    return spans[kind]


def _run_injections(
    site: Site,
    settings: Settings,
    name: str,
    kind: Kind,
    starts: list[date],
    size: float,
    sensitivity: int,
    predictions: Mapping[str, Prediction],
) -> list[FaultInjection]:
    """Inject a fault at each of `starts` into one copy of the meter `name`, so that it is refitted only once."""
    meter, hours, changes = site.meters[name], site.get_calendar(name).opening_hours, []
    for start in starts:
        previous, meter = meter, inject_fault(meter, site.timezone, kind, start, size, hours)
        changes.append((meter.readings - previous.readings).replace(0, np.nan).dropna().tz_convert(site.timezone))
        require(len(changes[-1]), "start", f"a date on which {name} has readings for this fault", start)
    faulty_site = replace(site, meters={**site.meters, name: meter})
    prediction = predict_meter(faulty_site, settings, name, peer_predictions=predictions)
    baseline_times = {incident.raised for incident in detect_incidents(site, {name: predictions[name]}, sensitivity)}
    incidents = detect_incidents(faulty_site, {name: prediction}, sensitivity)
    new_incidents = [each for each in incidents if each.raised not in baseline_times and not each.explanation]
    injections = []
    for change in changes:
        onset, end, excess = change.index[0], change.index[-1] + meter.interval, float(change.sum())
        matches = (each for each in new_incidents if onset < each.raised <= end + DAY and each.excess * excess > 0)
        overlapping = tuple(
            each for each in incidents if each.start < end and each.end > onset and each.excess * excess > 0
        )
        rows = prediction.frame.reindex(change.index)
        is_outside = rows["observed"] > rows["upper"] if excess > 0 else rows["observed"] < rows["lower"]
        outcome = next(matches, None), overlapping, float(is_outside.mean())
        injections.append(FaultInjection(faulty_site, prediction, onset, end, excess, *outcome))
    return injections
