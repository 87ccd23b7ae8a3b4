"""Classify an incident by the shape of its excess."""

import numpy as np

from ..arrays import find_runs
from ..domain.incident_kind import Kind
from ..features.rolling import compute_mean, compute_quantile, fill_nan
from .tracker import IncidentTracker


def classify_incident(tracker: IncidentTracker) -> Kind:
    return tracker.meter_fault or (_classify_high_use(tracker) if tracker.sign > 0 else _classify_low_use(tracker))


def _classify_low_use(tracker: IncidentTracker) -> Kind:
    residuals, cells = tracker.residuals, np.flatnonzero(tracker.is_abnormal)
    earlier = residuals.whole.observed[: residuals.offset + cells[0]]
    is_rarely_zero = residuals.meter.commodity == "electricity" and (earlier == 0).mean() < 0.01
    if is_rarely_zero and len(cells) >= residuals.count_cells(12) and (residuals.observed[cells] == 0).mean() > 0.9:
        return Kind.FROZEN
    days = np.unique(cells[residuals.is_open_day[cells]] // residuals.slots_per_day)
    is_daytime = residuals.calendar.opening_hours.contains(residuals.clock_hours[: residuals.slots_per_day])
    if not len(days) or not is_daytime.any():
        return Kind.LOWER
    observed, reference = (residuals.to_matrix(each) for each in (residuals.observed, tracker.reference))
    before = slice(max(days[0] - 21, 0), days[0])
    closed_load, load, open_load = (
        compute_mean(matrix[:, is_daytime])
        for matrix in (observed[before][~residuals.open_days[before]], observed[days], reference[days])
    )
    return Kind.LOOKS_CLOSED if 0.6 * closed_load < load < (closed_load + open_load) / 2 else Kind.LOWER


def _classify_high_use(tracker: IncidentTracker) -> Kind:
    residuals, cells = tracker.residuals, np.flatnonzero(tracker.is_abnormal)
    run_lengths = np.diff(find_runs(tracker.is_abnormal))[:, 0]
    run_hours = run_lengths * 24 / residuals.slots_per_day
    opening, hours = residuals.calendar.opening_hours, residuals.clock_hours[cells]
    excess, is_open_day = np.maximum(fill_nan(tracker.excess[cells]), 0) + 1e-9, residuals.is_open_day[cells]
    is_occupied = is_open_day & (opening.contains(hours) | (residuals.slots_per_day == 1))

    def get_fraction(mask: np.ndarray) -> float:
        return float(excess[mask].sum() / excess.sum())

    if get_fraction(np.repeat(run_hours >= 36, run_lengths)) > 0.5:
        if is_occupied.mean() < 0.1 and run_hours.max() < 96:
            return Kind.LEFT_ON
        is_continuous = not is_occupied.all() and compute_quantile(excess[~is_occupied], 0.5) > 0.25 * excess.mean()
        return Kind.BASELOAD_RISE if is_continuous else Kind.HIGHER
    # An early start or a late stop shifts an edge of the daily profile: the same use is normal a few hours away.
    reference, shift = fill_nan(tracker.reference), residuals.count_cells(4)
    lead, lag = (
        np.clip(reference.take(cells + each, mode="clip") - reference[cells], 0, excess).sum() / excess.sum()
        for each in (shift, -shift)
    )
    edge_fraction, is_recurring = max(lead, lag), len(run_hours) > 2
    if run_hours.max() <= 3 and not is_recurring and edge_fraction < 0.75:
        return Kind.SPIKE
    is_overnight = min(get_fraction(hours < 3), get_fraction(hours > 20)) > 0.08 and get_fraction(is_occupied) < 0.4
    if get_fraction(~is_open_day) > 0.5 or (is_overnight and not (is_recurring and edge_fraction > 0.6)):
        return Kind.LEFT_ON
    if edge_fraction > 0.4:
        return Kind.EARLY_START if lead > lag else Kind.LATE_STOP
    if get_fraction(is_open_day & (hours < opening.from_hour + 2)) > 0.6:
        return Kind.EARLY_START
    if get_fraction(is_open_day & (hours > opening.to_hour - 1)) > 0.6:
        return Kind.LATE_STOP
    return Kind.LEFT_ON if get_fraction(is_occupied) < 0.3 else Kind.HIGHER
