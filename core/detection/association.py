"""Associate each alarm with an existing incident, or start a new one. The decision uses earlier cells only."""

from collections.abc import Iterable

import numpy as np

from ..features.rolling import fill_nan
from .detector import Alarm
from .residuals import Residuals
from .tracker import REBOUND_DAYS, IncidentTracker

MERGE_DAYS = 2
"""Up to this age, an incident absorbs every adjacent alarm of its sign."""
MAX_REPETITION_DAYS = 12
MAX_CONTRIBUTION = 2.5
"""The largest z-score that one cell contributes to a persistent alarm."""
MIN_RELATIVE_INCREASE = 0.6
"""The fraction of an open incident's magnitude by which use must rise to start another."""
RESCORE_FRACTION = 0.8
"""The fraction of the threshold that an alarm must retain after an earlier incident is subtracted."""


def track_incidents(
    residuals: Residuals, alarms: Iterable[Alarm], threshold: float, new_normal_cells: list[int]
) -> list[IncidentTracker]:
    """Return a tracker for each incident that `alarms` raise from `residuals.first_alarm_cell` on."""
    trackers: list[IncidentTracker] = []
    first = residuals.evaluation_start
    for alarm in sorted((each for each in alarms if each.window.stop > first), key=lambda each: max(each.index, first)):
        if (index := max(alarm.index, first)) < residuals.resume_cell:
            continue
        cutoff = index - REBOUND_DAYS * residuals.slots_per_day
        recent = [tracker for tracker in reversed(trackers) if tracker.active_until > cutoff]
        if alarm.meter_fault:
            trackers += _track_meter_fault(residuals, recent, alarm, index)
            continue
        recent.sort(key=lambda tracker: not tracker.is_active[index])
        for tracker in recent:
            if _try_absorb(tracker, alarm, threshold) or _is_repetition(tracker, alarm):
                tracker.last_alarm = index
                tracker.score = max(tracker.score, alarm.score * (tracker.sign == alarm.sign))
                break
            if _is_rebound(tracker, alarm, threshold):
                break
        else:
            trackers += _extend_or_start(residuals, recent, alarm, new_normal_cells)
        for tracker in recent + trackers[-1:]:
            tracker.close_at_new_normal()
    for tracker in trackers:
        last_cell = max(tracker.active_until, tracker.last_alarm) + REBOUND_DAYS * residuals.slots_per_day
        tracker.extend_span(tracker.start, int(tracker.is_abnormal.argmax()), last_cell)
    return trackers


def _compute_contributions(residuals: Residuals, alarm: Alarm, values: np.ndarray | None = None) -> np.ndarray:
    """Return the z-scores of `values`, by default the residuals, in the window of `alarm`."""
    values = residuals.values[alarm.window] if values is None else values
    z_scores = fill_nan(alarm.sign * values / residuals.scale[alarm.window])
    return z_scores.clip(-MAX_CONTRIBUTION, MAX_CONTRIBUTION) if alarm.is_persistent else z_scores


def _rescore(residuals: Residuals, alarm: Alarm, contributions: np.ndarray) -> float:
    """Return the score that `alarm` would have with `contributions` instead of its own."""
    return alarm.score * float(contributions.sum()) / max(float(_compute_contributions(residuals, alarm).sum()), 1e-9)


def _track_meter_fault(
    residuals: Residuals, recent: list[IncidentTracker], alarm: Alarm, index: int
) -> list[IncidentTracker]:
    """Reclassify the incidents that the meter fault caused or continues. Return a new tracker if there are none."""
    start = alarm.window.start
    related = [each for each in recent if each.raised >= start and each.start >= start - residuals.count_cells(6)]
    related += [
        each
        for each in recent
        if each.meter_fault == alarm.meter_fault and 0 <= start - each.active_until + 1 <= residuals.slots_per_day // 2
    ]
    created = [] if related else [IncidentTracker(residuals, 0, start, index)]
    for tracker in related + created:
        tracker.mark_meter_fault(alarm)
    return created


def _try_absorb(tracker: IncidentTracker, alarm: Alarm, threshold: float) -> bool:
    """Add `alarm` to `tracker` if its evidence lies mostly in the active cells, and return whether it does."""
    residuals, is_active = tracker.residuals, tracker.is_active[alarm.window]
    if residuals.constant_since[alarm.index] <= min(tracker.raised, alarm.index - 2):
        return True  # the reading has not changed since the incident was raised
    if tracker.sign == -alarm.sign or not is_active.any():
        return False
    contributions = _compute_contributions(residuals, alarm)
    min_fraction = 0.3 if alarm.is_persistent and not is_active[-1] else 0.5
    if _rescore(residuals, alarm, contributions[is_active]) < min_fraction * alarm.score:
        return False
    if tracker.meter_fault:
        return True
    age_days = (alarm.window.start - tracker.start) / residuals.slots_per_day
    merge_days = REBOUND_DAYS if alarm.is_persistent else _get_merge_days(tracker, alarm)
    if age_days > merge_days and _is_additional_fault(tracker, alarm, threshold):
        return False
    if not alarm.is_persistent:
        tracker.is_abnormal[alarm.window] |= contributions > 1.5
        tracker.expect_recurrence(alarm.window)
    elif tracker.has_resumed(alarm.index) and np.median(contributions) > 0.9 * contributions.mean():
        tracker.add_run(max(_estimate_onset(residuals, alarm), tracker.start), alarm.index)
    return True


def _is_repetition(tracker: IncidentTracker, alarm: Alarm) -> bool:
    """Return whether `alarm` directly follows the incident's last, or its excess has recurred daily since that one."""
    residuals, slots, elapsed = tracker.residuals, tracker.residuals.slots_per_day, alarm.index - tracker.last_alarm
    if tracker.sign != alarm.sign or elapsed > MAX_REPETITION_DAYS * slots:
        return False
    if elapsed <= residuals.count_cells(6) and alarm.index - tracker.raised <= MERGE_DAYS * slots:
        return True
    day, lags = alarm.index // slots, np.arange(1, max(round(elapsed / slots), 1) + 1)
    lags = lags[(residuals.open_days[day - lags] == residuals.open_days[day]) | (lags == lags[-1])]
    cells = alarm.index - np.arange(residuals.count_cells(3)) - slots * np.r_[0, lags][:, None]
    excess = np.where(cells >= tracker.start - slots // 6, fill_nan(alarm.sign * tracker.excess[cells]), 0).mean(1)
    # High use may skip days, as a schedule does. Low use that skips a day is a second closure or breakdown.
    return bool((excess[1:] > 0.5 * excess[0]).mean() >= (0.5 if alarm.sign > 0 else 1))


def _get_merge_days(tracker: IncidentTracker, alarm: Alarm) -> float:
    """Return a shorter period for a much stronger `alarm`, which is more likely a separate fault."""
    return 0.5 if alarm.score > 2 * tracker.score else MERGE_DAYS


def _is_additional_fault(tracker: IncidentTracker, alarm: Alarm, threshold: float) -> bool:
    """Return whether `alarm` is well above the incident's largest excess at those hours in the preceding week."""
    residuals, window, slots = tracker.residuals, alarm.window, tracker.residuals.slots_per_day
    lagged = np.arange(window.start, window.stop) - slots * (np.arange(7)[:, None] + -(-alarm.length // slots))
    past = np.where(lagged >= tracker.start, tracker.sign * fill_nan(tracker.excess.take(lagged, mode="clip")), 0)
    magnitude = float(past.mean(1).max()) if lagged[0, 0] >= tracker.start else tracker.magnitude
    increase = tracker.excess[window] - tracker.sign * magnitude
    return bool(
        tracker.sign * fill_nan(increase).mean() > MIN_RELATIVE_INCREASE * magnitude
        and _rescore(residuals, alarm, _compute_contributions(residuals, alarm, increase))
        >= RESCORE_FRACTION * threshold
    )


def _is_rebound(tracker: IncidentTracker, alarm: Alarm, threshold: float) -> bool:
    """Return whether `alarm` only marks a return to normal, after the prediction absorbed the incident."""
    residuals = tracker.residuals
    if tracker.sign == alarm.sign and tracker.magnitude < 3 * residuals.scale[alarm.window].mean():
        return False
    contributions = _compute_contributions(residuals, alarm, tracker.excess[alarm.window])
    return _rescore(residuals, alarm, contributions) < RESCORE_FRACTION * threshold


def _extend_or_start(
    residuals: Residuals, recent: list[IncidentTracker], alarm: Alarm, new_normal_cells: list[int]
) -> list[IncidentTracker]:
    """Extend a young, adjacent incident of the same sign. Return a new tracker if there is none."""
    index, slots, start = alarm.index, residuals.slots_per_day, _estimate_onset(residuals, alarm)
    same_sign = [tracker for tracker in recent if tracker.sign == alarm.sign]
    for tracker in same_sign:
        is_young = start - tracker.start <= _get_merge_days(tracker, alarm) * slots
        if is_young and tracker.is_active[max(start - residuals.count_cells(2), 0) : index + 1].any():
            tracker.score, tracker.last_alarm = max(tracker.score, alarm.score), index
            tracker.add_run(max(start, tracker.start), index)
            tracker.expect_recurrence(alarm.window)
            return []

    day = index // slots
    like_days = np.flatnonzero(residuals.open_days[: day + 1] == residuals.open_days[day])[-alarm.like_day_count :]
    shifts = [int(day - like_day) * slots for like_day in like_days]
    tracker = IncidentTracker(residuals, alarm.sign, max(start - shifts[0], 0), index, alarm.score, new_normal_cells)
    for earlier in same_sign:
        if earlier.is_active[max(start - slots, 0) : index + 1].all():
            tracker.rebase_on(earlier)
    tracker.add_run(start, index)
    tracker.expect_recurrence(alarm.window)
    for shift in shifts:
        tracker.is_abnormal[max(start - shift, 0) : max(index + 1 - shift, 0)] = True
    return [tracker]


def _estimate_onset(residuals: Residuals, alarm: Alarm) -> int:
    """Return the change point that maximises a backward CUSUM of the z-scores up to `alarm`."""
    window = slice(max(alarm.window.start - residuals.count_cells(12), 0), alarm.index + 1)
    z_scores = fill_nan(alarm.sign * residuals.values[window] / residuals.scale[window])[::-1]
    shift = max(float(np.median(z_scores[: alarm.length])), float(z_scores[: alarm.length].mean()) / 4, 0.5)
    return alarm.index - int(np.argmax(np.cumsum(np.clip(z_scores, -shift, 2 * shift) - shift / 2)))
