"""Detectors of faults in the meter itself. They do not depend on the sensitivity."""

from collections.abc import Iterator

import numpy as np

from ..arrays import find_runs
from ..domain.incident_kind import Kind
from ..domain.meter import HEATING_COMMODITIES
from ..features.rolling import average_past_days, match_past_days, smooth_slots
from .detector import Alarm
from .residuals import Residuals

MIN_FROZEN_HOURS = 6
MIN_MISSING_HOURS = 12
FROZEN_SURPRISAL_NATS = 20


def detect_frozen_readings(residuals: Residuals, threshold: float) -> Iterator[Alarm]:
    """Yield improbably long runs of one reading. Repeats are likely on a coarse meter at night, so they weigh less."""
    slots, differences = residuals.slots_per_day, np.diff(residuals.observed, prepend=np.nan)
    min_length = max(residuals.count_cells(MIN_FROZEN_HOURS), 2)
    # A pilot flame or a frost heater draws a small constant load while the heating is off.
    idle_load = 0.15 * residuals.training_load * (residuals.meter.commodity in HEATING_COMMODITIES)
    runs = find_runs((differences == 0) & (np.abs(residuals.observed) > idle_load))
    runs = runs[(runs[:, 1] - runs[:, 0] >= min_length) & (runs[:, 1] > residuals.first_alarm_cell)]
    if not len(runs):
        return
    visible_days = np.maximum(np.arange(len(residuals.open_days)) - 1, 0)
    is_repeat = residuals.to_matrix(np.where(np.isnan(differences), np.nan, differences == 0))
    rates = average_past_days(is_repeat, visible_days, [match_past_days(residuals.open_days, visible_days, 21)])[0]
    probability = np.nan_to_num(smooth_slots(rates, slots // 12).ravel(), nan=0.5)
    surprisal = -np.log(np.clip(probability, 0.1 ** min(24 / slots, 4), 1)) / FROZEN_SURPRISAL_NATS
    for start, end in runs:
        cumulative = np.cumsum(surprisal[start:end])
        if cumulative[-1] >= 1:
            index = start + max(int(np.argmax(cumulative >= 1)), min_length - 1)
            yield Alarm(index, slice(start - 1, end), 1 + np.log(cumulative[-1]), meter_fault=Kind.FROZEN)


def detect_missing_readings(residuals: Residuals, threshold: float) -> Iterator[Alarm]:
    min_length = residuals.count_cells(MIN_MISSING_HOURS)
    for start, end in find_runs(np.isnan(residuals.observed[: residuals.complete_count])):
        if end - start >= min_length:
            score = 1 + np.log((end - start) / min_length)
            yield Alarm(start + min_length - 1, slice(start, end), score, meter_fault=Kind.NO_DATA)
