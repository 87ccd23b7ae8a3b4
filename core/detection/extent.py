"""Estimate an incident's extent in retrospect, as one short run, a daily recurrence or a lasting step.

Each shape is fitted around the first alarm. A penalised likelihood, on residuals with their autocorrelation removed,
then selects one.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from ..arrays import find_runs
from ..features.rolling import compute_quantile, fill_nan
from .residuals import REFERENCE_DAYS, Residuals
from .step_change import MAX_UNCONFIRMED_DAYS, fit_step_change
from .tracker import IncidentTracker

LOOKBACK_DAYS = 5
MAX_SHORT_RUN_HOURS = 84
PROFILE_DAYS = 5
"""The first days of a recurrence define its profile, which seasonal drift would otherwise reshape."""
MAX_INDEPENDENT_DAYS = 8
"""The reference drifts over weeks, so a longer shape counts only by its mean fit over this many days."""
MIN_PROFILE_FRACTION = 0.15
"""A slot belongs to a recurrence if its mean excess is above this fraction of the peak."""
MIN_AMPLITUDE = 0.55
"""A day or cell extends an incident if its excess is above this fraction of the incident's."""
OFFSET_WEIGHT = 0.85
"""The fraction of the error around an incident that is assumed to apply within it too."""
RECURRENCE_PENALTY = 3
"""A recurrence has more free parameters than the other shapes, so it must fit better by this much."""


@dataclass(frozen=True, eq=False)
class _Extent:
    cells: np.ndarray
    template: np.ndarray | float
    """The shape of the excess at `cells`."""
    reference: np.ndarray
    penalty: float = 0


def fit_extent(tracker: IncidentTracker, first: int) -> None:
    """Replace the cells and the reference of `tracker` by those of the best-fitting shape from the cell `first` on."""
    residuals, slots, raised = tracker.residuals, tracker.residuals.slots_per_day, tracker.raised
    first = max(first, raised - LOOKBACK_DAYS * slots)
    frozen = residuals.compute_reference(min(tracker.start, raised - 2 * slots), is_frozen_throughout=True)
    # The frozen drift goes stale, so after two weeks the use must exceed the base prediction as well. That may end an
    # incident, but never sizes one: after a lasting change, the base prediction has the wrong level and daily profile.
    strict, stale = frozen.copy(), slice(raised + REFERENCE_DAYS * slots, None)
    strict[stale] = (np.fmax if tracker.sign > 0 else np.fmin)(frozen[stale], residuals.base_expected[stale])
    excesses = tracker.sign * fill_nan(residuals.observed - np.stack([frozen, strict]))
    candidates = [_fit_short_run(tracker, first), *_fit_recurrences(tracker, excesses, frozen, first)]
    if np.diff(find_runs(tracker.is_abnormal)).max() > 1.5 * slots:
        cells, reference = fit_step_change(tracker)
        candidates.append(_Extent(cells, _get_run_template(tracker, cells), reference))

    start, end = min(each.cells[0] for each in candidates), max(each.cells[-1] for each in candidates)
    # Cells beyond `MAX_UNCONFIRMED_DAYS` are not counted, so they must not change the selection.
    window = slice(max(start - 3 * slots, 0), min(end + 2 * slots, start + MAX_UNCONFIRMED_DAYS * slots))
    tracker.extend_span(window.stop)
    scale = residuals.estimate_prior_scale(tracker.start)[window] + 0.02 * residuals.mean_load[raised]
    innovations = fill_nan(residuals.whiten(excesses[1, window]) / scale)

    def compute_likelihood_gain(extent: _Extent) -> float:
        template = np.zeros(len(residuals))
        template[extent.cells] = extent.template
        whitened = fill_nan(residuals.whiten(template[window]) / scale)
        gain = max(whitened @ innovations, 0) ** 2 / (whitened @ whitened + 1e-12)
        day_count = max((min(extent.cells[-1] + 1, window.stop) - extent.cells[0]) / slots, 1)
        return float(gain * min(MAX_INDEPENDENT_DAYS / day_count, 1) - extent.penalty)

    best = max(candidates, key=compute_likelihood_gain)
    tracker.is_abnormal[:] = False
    tracker.is_abnormal[best.cells] = True
    # The shift of a reference is fitted to the incident, and does not apply before it.
    tracker.set_reference(np.r_[residuals.expected[: best.cells[0]], best.reference[best.cells[0] :]])


def _get_run_template(tracker: IncidentTracker, cells: np.ndarray) -> np.ndarray | float:
    """Return a constant for an added load. A lost load is in proportion to the normal one."""
    return 1.0 if tracker.sign > 0 else fill_nan(tracker.reference[cells])


def _fit_short_run(tracker: IncidentTracker, first: int) -> _Extent:
    residuals, limit = tracker.residuals, tracker.residuals.count_cells(MAX_SHORT_RUN_HOURS)
    first = max(first, tracker.raised - limit)
    excess = tracker.sign * fill_nan(tracker.excess[first : tracker.raised + limit])
    anchor = tracker.raised - first
    run = slice(max(anchor - 1, 0), anchor + 1)
    for _ in range(3):
        height = max(float(np.quantile(excess[run], 0.6)), 1e-9)
        run = _find_best_range(np.clip(excess / height, -0.5, 1.2) - MIN_AMPLITUDE, anchor)
    cells = first + np.arange(run.start, run.stop)
    return _Extent(cells, _get_run_template(tracker, cells), _recentre(residuals, tracker.reference, cells))


def _fit_recurrences(
    tracker: IncidentTracker, excesses: np.ndarray, reference: np.ndarray, first: int
) -> Iterator[_Extent]:
    """Yield a daily profile that recurs on the like days of the alarm, and one that recurs on all days."""
    residuals, slots = tracker.residuals, tracker.residuals.slots_per_day
    day, open_days = tracker.raised // slots, tracker.residuals.open_days
    for is_eligible in (open_days == open_days[day], open_days | True) if slots >= 6 else ():
        # Most end within weeks, which saves scanning the rest of the readings.
        for horizon in (day + 28, len(open_days)):
            days = first // slots + np.flatnonzero(is_eligible[first // slots : horizon])
            cells, template = _fit_daily_profile(tracker, excesses, days, first, horizon)
            if not len(cells) or cells[-1] < (horizon - 8) * slots:
                break
        if len(cells):
            yield _Extent(cells, template, _recentre(residuals, reference, cells), RECURRENCE_PENALTY)


def _fit_daily_profile(
    tracker: IncidentTracker, excesses: np.ndarray, days: np.ndarray, first: int, horizon: int
) -> tuple[np.ndarray, np.ndarray]:
    """Return the cells and the template of a recurrence on `days`, by alternating between its hours and its days.

    `days` are the eligible ones before the day `horizon`. `excesses` has a row for each reference. The first defines
    the profile, and a day's amplitude is its lowest in any row.
    """
    residuals, slots = tracker.residuals, tracker.residuals.slots_per_day
    anchor = int(np.searchsorted(days, tracker.raised // slots))
    # Each row is the 24 hours around the time of the alarm, so that a fault may cross midnight.
    rows = tracker.raised - slots // 2 + (days - days[anchor])[:, None] * slots + np.arange(slots)
    is_valid = (rows >= first) & (rows < residuals.complete_count)
    matrices = excesses.take(rows, axis=1, mode="clip") * is_valid
    offsets = OFFSET_WEIGHT * np.sort(matrices)[..., [int(0.4 * slots)]]
    # After two weeks, lower use in the other hours of a day no longer counts as an excess over the frozen reference.
    is_stale = days >= days[anchor] + REFERENCE_DAYS
    offsets[0, is_stale] = np.maximum(offsets[0, is_stale], 0)
    matrices -= offsets
    near_alarm = slice(slots // 2 - residuals.count_cells(3), slots // 2 + residuals.count_cells(2))
    max_drawdown = 1.2 if tracker.sign > 0 else 0.4  # high use may skip two days, and low use none
    min_amplitudes = MIN_AMPLITUDE + 0.5 * (np.diff(days, prepend=days[0]) > 4)
    selected = slice(max(anchor - 1, 0), anchor + 2)
    for _ in range(3):
        profile = matrices[0, selected][:PROFILE_DAYS].mean(0)
        peak = near_alarm.start + int(np.argmax(profile[near_alarm]))
        hours = _find_best_range(profile - MIN_PROFILE_FRACTION * profile[peak], peak)
        amplitudes = (matrices[..., hours] @ profile[hours]).min(0) / (profile[hours] @ profile[hours] + 1e-12)
        # Relative to the days of the alarm, or adding weaker days would lower the threshold for yet more.
        following = sorted(amplitudes[anchor : anchor + 3])
        amplitudes /= max(following[len(following) // 2], 0.7 * amplitudes[anchor], 1)
        gains = amplitudes.clip(0, 1) - min_amplitudes
        previous, selected = selected, _find_best_range(gains, anchor, max_drawdown)
        last_row = anchor + max(_find_cutoff(gains[anchor:].cumsum(), max_drawdown), 2)
        tracker.extend_span((int(days[last_row] if last_row < len(days) else horizon) + 2) * slots)
        if selected == previous:
            break
    mask = np.zeros(rows.shape, bool)
    mask[selected, hours] = True
    mask &= is_valid & (amplitudes > MIN_PROFILE_FRACTION)[:, None]
    is_recurrence = mask.any(1).sum() > 1 and hours.stop - hours.start <= 0.8 * slots and profile[peak] > 0
    mask &= is_recurrence and rows[mask][0] <= tracker.raised
    return rows[mask], np.broadcast_to(np.minimum(profile, profile[hours].mean()), mask.shape)[mask]


def _recentre(residuals: Residuals, reference: np.ndarray, cells: np.ndarray) -> np.ndarray:
    """Shift each week of `reference` by its median error between `cells` and in the 12 hours on either side.

    With one shift for all weeks, a later change of level would alter the excess of the earlier ones.
    """
    margin, week = residuals.count_cells(12), 7 * residuals.slots_per_day
    errors, shifted = residuals.observed - reference, reference.copy()
    errors[cells] = np.nan
    for start in range(cells[0], cells[-1] + 1, week):
        end = min(start + week, cells[-1] + 1)  # a partial last week takes the rest of its errors from the one before
        window = errors[max(max(end - week, cells[0]) - margin, 0) : end + margin]
        shifted[start:] = reference[start:] + OFFSET_WEIGHT * fill_nan(compute_quantile(window, 0.5))
    return shifted


def _find_best_range(gains: np.ndarray, anchor: int, max_drawdown: float = np.inf) -> slice:
    """Return the range around `anchor` with the largest sum of `gains`, not crossing a loss of `max_drawdown`."""

    def find_extension(side: np.ndarray) -> int:
        totals = side.cumsum()
        return int(totals[: _find_cutoff(totals, max_drawdown)].argmax())

    return slice(anchor - find_extension(gains[anchor::-1]), anchor + find_extension(gains[anchor:]) + 1)


def _find_cutoff(totals: np.ndarray, max_drawdown: float) -> int:
    """Return the first index at which `totals` is over `max_drawdown` below its peak, or else its length."""
    return int((np.maximum.accumulate(totals) - totals > max_drawdown).argmax()) or len(totals)
