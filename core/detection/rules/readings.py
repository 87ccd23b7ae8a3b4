"""Readings that are implausible, late or missing, and the use that a register reveals inside a gap."""

from collections.abc import Iterator
from functools import partial

import numpy as np
import pandas as pd

from ...arrays import find_runs
from ...domain.incident import Incident
from ...domain.incident_kind import Kind
from ...features.rolling import compute_rolling_mean
from .context import Match, RuleContext, compute_score, merge_runs

MIN_MISSING_HOURS = 12
IMPLAUSIBLE_SCORE = 3.0
CATCH_UP_RANGE = (0.5, 2)
"""Of the catch-up reading's excess, relative to the use that was predicted for the readings before it."""
MIN_GAP_EXCESS_FRACTION = 0.15


def detect_implausible_readings(context: RuleContext) -> Iterator[Match]:
    """Yield the screened readings and the register's jumps. Those within a week of each other are one fault."""
    is_implausible = np.isnan(context.observed) & ~np.isnan(context.align(context.meter.readings))
    for timestamp in context.meter.register_jumps:
        if context.timestamps[0] <= timestamp <= context.timestamps[-1]:
            is_implausible[context.get_row(timestamp)] = True
    is_implausible[: context.evaluation_row] = False
    for runs in merge_runs(find_runs(is_implausible), context.count_rows(7 * 24)):
        start, end = int(runs[0, 0]), int(runs[-1, 1])
        is_open, is_twin = end == context.row_count, partial(_is_screened_gap, is_implausible, start, end)
        yield Match(Kind.IMPLAUSIBLE, start, end, start + 1, IMPLAUSIBLE_SCORE, is_open, 0, 0, len(runs), is_twin)


def _is_screened_gap(is_implausible: np.ndarray, start: int, end: int, incident: Incident, row: int) -> bool:
    return incident.is_meter_fault and start < row <= end and bool(is_implausible[row - 1])


def detect_catch_up_readings(context: RuleContext) -> Iterator[Match]:
    """Yield each run of zero or missing readings that is followed by one reading of about their predicted total."""
    observed, predicted, first = context.observed, context.predicted, context.evaluation_row
    runs = find_runs(~(np.abs(observed) > 0))
    runs = runs[(runs[:, 1] >= first) & (runs[:, 1] < context.row_count)]
    ends = runs[:, 1]
    thresholds = 1.5 * (context.upper[ends] - predicted[ends]) + 0.3 * context.mean_load
    ratios = (observed[ends] - predicted[ends]) / thresholds
    for (start, end), ratio in zip(runs[ratios > 1].tolist(), ratios[ratios > 1], strict=True):
        deficit, excess = predicted[start:end].sum(), observed[end] - predicted[end]
        if not CATCH_UP_RANGE[0] * deficit < excess < CATCH_UP_RANGE[1] * deficit:
            continue
        # Equipment that restarts also makes up for lost time, but only within its capacity.
        is_long_gap = end - start >= context.count_rows(MIN_MISSING_HOURS) and np.isnan(observed[start:end]).all()
        recent_peak = np.fmax.reduce(observed[max(start - context.count_rows(365 * 24), 0) : end], initial=0)
        if is_long_gap or observed[end] > max(1.3 * recent_peak, recent_peak + 2 * context.prediction.resolution):
            is_twin = partial(_is_catch_up_twin, context, start, end + 1)
            yield Match(Kind.CATCH_UP, start, end + 1, end + 1, compute_score(ratio), False, is_twin=is_twin)


def _is_catch_up_twin(context: RuleContext, start: int, end: int, incident: Incident, row: int) -> bool:
    """Accept an incident raised in the rows `start` to `end`, or later because they misled the drift correction."""
    month = context.count_rows(28 * 24)
    is_misleading = (context.observed[start:end] == 0).sum() >= context.count_rows(24)
    if not is_misleading or not end < row <= end + month or incident.is_meter_fault:
        return start < row <= end
    errors = context.observed - context.prediction.frame["base_prediction"].to_numpy()
    before = compute_rolling_mean(errors[max(start - month, 0) : start], context.count_rows(3))
    after = compute_rolling_mean(errors[max(row - context.count_rows(24), end) : row], context.count_rows(3))
    return bool(np.fmax.reduce(np.abs(after)) <= 1.5 * np.fmax.reduce(np.abs(before), initial=0))


def detect_use_in_gaps(context: RuleContext) -> Iterator[Match]:
    """Yield each gap of a register over which it counted more than the band allows."""
    if context.meter.gap_use is None:
        return
    gap_use = context.align(context.meter.gap_use)
    runs = find_runs(~np.isnan(gap_use))
    for start, end in runs[runs[:, 1] > context.evaluation_row].tolist():
        rows = slice(start, end)
        metered, predicted = float(gap_use[rows].sum()), float(np.maximum(context.predicted[rows], 0).sum())
        # Errors are correlated within a day, and partly cancel between days.
        day_count = max((end - start) / context.count_rows(24), 1)
        margin = float((context.upper[rows] - context.predicted[rows]).sum()) / day_count**0.25
        threshold = max(1.5 * margin, MIN_GAP_EXCESS_FRACTION * predicted, 2 * context.mean_load)
        if (excess := metered - predicted) > threshold:
            is_closed = ~context.is_open_day[context.grid.cell_indices[rows] // context.grid.slots_per_day]
            kind = Kind.LEFT_ON if is_closed.mean() > 0.5 else Kind.HIGHER
            yield Match(kind, start, end, end, compute_score(excess / threshold), False, excess / (end - start), margin)


def detect_missing_readings(context: RuleContext, last_timestamp: pd.Timestamp) -> Iterator[Match]:
    """Yield each long gap, including one from the meter's last reading to the site's `last_timestamp`."""
    padding = np.ones(max((last_timestamp - context.timestamps[-1]) // context.meter.interval, 0), bool)
    is_missing, min_length = np.r_[np.isnan(context.observed), padding], context.count_rows(MIN_MISSING_HOURS)
    for start, end in find_runs(is_missing).tolist():
        if end - start >= min_length and end > context.evaluation_row:
            raised, score = (
                max(start + min_length, context.evaluation_row + 1),
                compute_score((end - start) / min_length),
            )
            yield Match(Kind.NO_DATA, start, end, raised, score, end == len(is_missing))
