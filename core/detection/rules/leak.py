"""Water that never stops flowing. The rule compares with zero, so it finds a leak that was always there."""

from collections.abc import Iterator

import numpy as np

from ...arrays import count_run_lengths
from ...domain.incident import Incident
from ...domain.incident_kind import Kind
from ...features.rolling import compute_mean, compute_quantile, compute_rolling_mean, fill_nan, get_past_days
from .context import Match, RuleContext, compute_score

WINDOW_DAYS = 7
NIGHT_END_HOUR = 5
MIN_LITRES_PER_HOUR = 5
MIN_LOAD_FRACTION = 0.02
MIN_COUNTS = 3
"""A meter with a coarse resolution must count so often in the nights of a window."""
_LITRES_PER_UNIT = {"m3": 1000, "CCF": 2831.7, "gal": 3.785}


def detect_leaks(context: RuleContext) -> Iterator[Match]:
    """Yield each period of `WINDOW_DAYS` or more in which the flow never stopped."""
    if context.meter.commodity != "water" or context.meter.unit not in _LITRES_PER_UNIT or not len(context.load):
        return
    flows, count_sizes, idle_lengths, quiet_length = _estimate_daily_flows(context)
    min_flow = MIN_LITRES_PER_HOUR / _LITRES_PER_UNIT[context.meter.unit] * context.row_hours
    thresholds = np.fmax(min_flow, MIN_LOAD_FRACTION * compute_rolling_mean(compute_mean(context.load, 1), 28))
    for day in context.new_normal_days:
        day = max(day, 0)
        accepted = fill_nan(compute_mean(flows[day : day + WINDOW_DAYS]))
        flows[day:] -= accepted
        flows[day : day + WINDOW_DAYS] = 0
        thresholds[day:] += accepted / 2

    rates = compute_rolling_mean(flows, WINDOW_DAYS)
    is_known = compute_rolling_mean(1.0 * ~np.isnan(flows), WINDOW_DAYS) > 0.5
    # A coarse meter reads zero between counts, so a zero shows a stop only where a count was due.
    is_resolved = count_sizes < thresholds
    is_stopped = np.where(is_resolved, flows < thresholds / 2, idle_lengths * rates > 2 * count_sizes)
    is_stopped |= ~is_resolved & (rates <= 0)
    is_leaking = (count_run_lengths(~is_stopped) >= WINDOW_DAYS) & (rates >= thresholds) & is_known
    is_leaking &= rates * quiet_length * WINDOW_DAYS >= (MIN_COUNTS - 0.01) * count_sizes

    detected = -1
    for day in np.flatnonzero(is_leaking).tolist():
        if (start := day + 1 - WINDOW_DAYS) <= detected:
            continue
        while start > detected + 1 and not is_stopped[start - 1] and rates[start - 1] > 0:
            start -= 1
        start += int(np.argmax(flows[start : day + 1] > 0))
        count_size, rate = float(count_sizes[day]), float(rates[day])
        running_rates = compute_rolling_mean(flows[start:], len(flows))[day - start :]
        has_ended = idle_lengths[day:] * running_rates > 2.5 * count_size
        has_ended |= (
            count_run_lengths(flows[day:] < thresholds[day:] / 2) * quiet_length * running_rates > 5 * count_size
        )
        has_ended[0] = False
        detected = day + int(np.argmax(np.r_[has_ended, True]))
        end = start + 1 + int(np.flatnonzero(flows[start : max(detected, day + 1)] > 0)[-1])
        if context.day_rows[min(detected + 1, len(flows))] > context.evaluation_row or detected == len(flows):
            yield _build_match(context, flows, (start, day, end, detected), count_size, rate / thresholds[day])


def _estimate_daily_flows(context: RuleContext) -> tuple[np.ndarray, np.ndarray, np.ndarray, float]:
    """Return each day's continuous flow a row, count size and longest run of zeros, and the quiet rows a day."""
    load, slot_count = context.load, context.grid.slots_per_day
    minima, is_complete = np.fmin.reduce(load, 1), np.isnan(load).mean(1) < 0.25
    steps = np.abs(np.diff(load.ravel(), prepend=0)).reshape(load.shape)
    count_sizes = np.fmin.accumulate(np.where(steps > 1e-6, steps, np.inf).min(1)).clip(max=1e9)
    idle_lengths = count_run_lengths(load.ravel() == 0).reshape(load.shape).max(1)
    if slot_count > 1:
        night_flows = compute_mean(load[:, context.grid.hours < NIGHT_END_HOUR], 1)
        # An hour averages out the counting error of shorter intervals.
        width = context.count_rows(1) if slot_count % 24 == 0 else 1
        minima = np.fmin.reduce(load.reshape(len(load), -1, width).mean(2), 1)
        flows = np.where(night_flows <= minima + count_sizes / width, night_flows, minima)
        return np.where(is_complete, flows, np.nan), count_sizes, idle_lengths, slot_count * NIGHT_END_HOUR / 24
    # Daily readings have no nights. Closed days replace them, if their use is steady and well below an open day's.
    weeks = get_past_days(minima, np.arange(len(load)) + 1, WINDOW_DAYS)
    is_open = get_past_days(context.is_open_day[: len(load)], np.arange(len(load)) + 1, WINDOW_DAYS, True)
    lowest, highest = np.fmin.reduce(weeks, 1), np.fmax.reduce(np.where(is_open, np.nan, weeks), 1)
    is_steady = (highest <= 1.25 * lowest + count_sizes) & (lowest < 0.8 * compute_quantile(weeks, 0.5))
    return np.where(is_steady, lowest, 0), count_sizes, idle_lengths, 2 / WINDOW_DAYS


def _build_match(
    context: RuleContext, flows: np.ndarray, days: tuple[int, int, int, int], count_size: float, ratio: float
) -> Match:
    """Return the leak with the `days` on which it started, was detected, ended and was detected to have ended."""
    start, day, end, detected = days
    day_rows, is_open = context.day_rows, detected == len(flows)
    start_row, end_row = int(day_rows[start]), context.row_count if is_open else int(day_rows[end])
    known_days = start + np.flatnonzero(~np.isnan(flows[start : len(flows) if is_open else end]))
    midpoints = (day_rows[known_days] + day_rows[known_days + 1]) / 2
    observed = context.observed[start_row:end_row]
    excess = np.interp(np.arange(start_row, end_row), midpoints, np.maximum(flows[known_days], 0)) * ~np.isnan(observed)
    metered = max(float(fill_nan(observed).sum()), 0)
    excess *= min(metered / excess.sum(), 1)
    raised_row, week_length = int(day_rows[day + 1]), context.count_rows(7 * 24)
    peaks = np.fmax.accumulate(flows[start:])
    active_until = int(day_rows[min(detected + 1, len(day_rows) - 1)])

    def is_twin(incident: Incident, row: int) -> bool:
        """Accept a deviation that is no larger than the leak, or its rebound. A steady flow also looks frozen."""
        if incident.is_meter_fault and incident.kind != Kind.FROZEN:
            return False
        if not start_row - week_length < row <= active_until + week_length:
            return False
        rate = 1.5 * peaks[min(max(int(np.searchsorted(day_rows, row)) - 2, day), len(flows) - 1) - start]
        if row > active_until:
            return context.get_deviation(row, 6, rate) < 0
        return context.get_deviation(row, 6, rate) > (-0.6 if row <= raised_row else -np.inf)

    total = float(excess.sum())
    uncertainty = min(float(np.hypot(0.1 * total, 3 * np.sqrt(total * count_size))), total)
    return Match(
        Kind.LEAK, start_row, end_row, raised_row, compute_score(ratio), is_open, excess, uncertainty, is_twin=is_twin
    )
