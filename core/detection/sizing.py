"""Convert trackers to incidents, with their timestamps, excess and range."""

import numpy as np
import pandas as pd

from ..arrays import find_runs
from ..domain.excess_profile import ExcessProfile
from ..domain.incident import Incident
from ..domain.incident_kind import Kind
from ..domain.time import DAY
from ..features.rolling import compute_quantile, fill_nan
from .classification import classify_incident
from .classifier import Classifier
from .explanation import explain_incident, is_heating_failure
from .extent import fit_extent
from .step_change import MAX_UNCONFIRMED_DAYS
from .tracker import REBOUND_DAYS, IncidentTracker

MIN_RELATIVE_UNCERTAINTY, MAX_RELATIVE_UNCERTAINTY = 0.12, 0.6
RISE_SMOOTHING_DAYS = 28


def refine_excess(trackers: list[IncidentTracker], confirmed_cells: list[tuple[int, int]]) -> None:
    """Re-estimate each incident in retrospect, and count overlapping excess once. A verdict confirms a cell range."""
    for index, tracker in enumerate(trackers):
        if tracker.sign and not tracker.is_accepted:
            for later in trackers[index + 1 :]:  # a fault on top of this one must not bias its fit
                tracker.excess[tracker.raised + 1 :][later.is_abnormal[tracker.raised + 1 :]] = np.nan
            ends = [each.last_cell + 1 for each in trackers[:index] if each.last_cell < tracker.raised]
            fit_extent(tracker, max([tracker.residuals.evaluation_start, *ends]))
        tracker.is_abnormal[: tracker.residuals.evaluation_start] = False
        cells, slots = np.flatnonzero(tracker.is_abnormal), tracker.residuals.slots_per_day
        tracker.last_cell, limit = int(cells[-1]), cells[0] + MAX_UNCONFIRMED_DAYS * slots
        tracker.extend_span(int(cells[0]), tracker.last_cell + REBOUND_DAYS * slots)
        if tracker.sign and not any(start <= cells[-1] and cells[0] < end for start, end in confirmed_cells):
            tracker.is_abnormal[limit:], tracker.is_truncated = False, bool(tracker.last_cell >= limit)
    for index, earlier in enumerate(trackers):
        for later in trackers[index + 1 :] if earlier.sign else ():
            if not (is_shared := earlier.is_abnormal & later.is_abnormal).any():
                continue
            if later.sign and _count_occasions(earlier) > 1 and (later.is_abnormal & ~is_shared).any():
                later.is_abnormal &= ~is_shared  # a recurrence keeps its own hours
            else:
                earlier.excess[is_shared] = (later.reference - earlier.reference)[is_shared] if later.sign else 0
        if earlier.sign > 0:
            _limit_to_supported_excess(earlier)


def _limit_to_supported_excess(tracker: IncidentTracker) -> None:
    """Reduce an excess that is larger than against both the same hours last year and the recent median week."""
    observed, cells = tracker.residuals.observed, np.flatnonzero(tracker.is_abnormal)
    week = 7 * tracker.residuals.slots_per_day
    if cells[0] < 52 * week or np.isnan(last_year := observed[cells - 52 * week]).mean() > 0.5:
        return
    median_week = compute_quantile(observed[cells[0] - 8 * week : cells[0]].reshape(8, week), 0.5, 0)
    references = (last_year, median_week[(cells - cells[0]) % week])
    supported = max(np.nansum(np.maximum(observed[cells] - reference, 0)) for reference in references)
    if (claimed := np.nansum(tracker.excess[cells])) > supported:
        tracker.excess[cells] *= supported / claimed


def build_incident(
    tracker: IncidentTracker, earlier: list[IncidentTracker], interval_residuals: np.ndarray
) -> Incident:
    """Return the incident of `tracker`. `interval_residuals` are at the meter's interval, which may be below a cell."""
    residuals, meter, kind = tracker.residuals, tracker.residuals.meter, classify_incident(tracker)
    cells = np.flatnonzero(tracker.is_abnormal)
    excess, duration_hours = fill_nan(tracker.excess[cells]).astype(float), len(cells) * 24 / residuals.slots_per_day
    total = 0.0 if kind == Kind.NO_DATA else float(excess.sum())
    occasion_count = 1 if kind == Kind.BASELOAD_RISE else _count_occasions(tracker)
    start_row, end_row = _trim_rows(tracker, interval_residuals, cells)
    is_open = _is_open(tracker, occasion_count, duration_hours)
    lower, upper = _estimate_range(tracker, total)
    weights = _smooth_rise(tracker, excess) if kind == Kind.BASELOAD_RISE else np.sign(total) * excess
    cell_starts = residuals.grid.dates.to_numpy()[0] + cells * np.timedelta64(86_400 // residuals.slots_per_day, "s")
    return Incident(
        meter.name,
        start=residuals.get_timestamp(min(start_row, tracker.raised_row - 1)),
        end=residuals.get_timestamp(end_row),
        raised=residuals.get_timestamp(tracker.raised_row),
        kind=kind,
        score=float(tracker.score),
        excess=total,
        unit=meter.unit,
        is_open=is_open,
        duration_hours=duration_hours,
        occasion_count=occasion_count,
        commodity=meter.commodity,
        role=meter.role,
        excess_lower=lower,
        excess_upper=upper,
        explanation=explain_incident(tracker, kind, earlier),
        is_possible_new_normal=is_open and tracker.is_truncated,
        is_urgent=is_heating_failure(tracker),
        profile=ExcessProfile.from_intervals(cell_starts, DAY / residuals.slots_per_day, weights),
        yearly_excess=_annualise_excess(tracker, total, occasion_count, duration_hours),
    )


def _smooth_rise(tracker: IncidentTracker, excess: np.ndarray) -> np.ndarray:
    """Return the rolling mean of a baseload rise's `excess`, up to the metered use of each abnormal cell.

    The rise is steady, so its daily variation is the model's error. The ledger takes the larger of a main meter's and
    a sub-meter's excess on each day, and would count that error as waste.
    """
    window = RISE_SMOOTHING_DAYS * tracker.residuals.slots_per_day
    means = pd.Series(excess).rolling(window, min_periods=1, center=True).mean().to_numpy()
    metered = fill_nan(tracker.residuals.observed[tracker.is_abnormal])
    return np.asarray(means if tracker.residuals.meter.role == "net" else np.minimum(means, metered))


def _estimate_relative_uncertainty(tracker: IncidentTracker) -> float:
    """Return the standard error of the excess over its size, with errors correlated within a day, plus a floor."""
    residuals, cells = tracker.residuals, np.flatnonzero(tracker.is_abnormal)
    scales = fill_nan(residuals.estimate_prior_scale(cells[0])[cells])
    standard_error = np.linalg.norm(np.bincount((cells - cells[0]) // residuals.slots_per_day, scales))
    relative_error = standard_error / (abs(np.nansum(tracker.excess[cells])) + 1e-9)
    return float(np.hypot(min(relative_error, MAX_RELATIVE_UNCERTAINTY), MIN_RELATIVE_UNCERTAINTY))


def _estimate_range(tracker: IncidentTracker, excess: float) -> tuple[float, float]:
    bounds = excess * np.exp(Classifier.load().range_quantiles * _estimate_relative_uncertainty(tracker))
    metered = np.nansum((tracker.residuals.observed - tracker.residuals.lower_limit)[tracker.is_abnormal])
    return float(bounds.min()), float(min(bounds.max(), max(metered, excess)))


def _is_open(tracker: IncidentTracker, occasion_count: int, duration_hours: float) -> bool:
    """Return whether the incident lasted to the last reading or, if it recurs, to one of the last two like days."""
    residuals, slots = tracker.residuals, tracker.residuals.slots_per_day
    if not tracker.sign or tracker.is_accepted:
        return bool(tracker.active_until > residuals.complete_count)
    if occasion_count == 1:
        return tracker.last_cell + residuals.count_cells(24 if duration_hours > 48 else 2) >= residuals.complete_count
    later = np.arange(tracker.last_cell + slots, residuals.complete_count, slots)
    like_cells = later[residuals.is_open_day[later] == residuals.is_open_day[tracker.last_cell]]
    tracker.extend_span(int(like_cells[1]) if len(like_cells) >= 2 else len(residuals))
    return len(like_cells) < 2


def _count_occasions(tracker: IncidentTracker) -> int:
    """Count the runs of abnormal cells, merging those less than six hours apart."""
    runs = find_runs(tracker.is_abnormal)
    return 1 + int((runs[1:, 0] - runs[:-1, 1] >= tracker.residuals.count_cells(6)).sum())


def _trim_rows(tracker: IncidentTracker, interval_residuals: np.ndarray, cells: np.ndarray) -> tuple[int, int]:
    """Return the start and end rows of `cells`, without the normal intervals in the first and last cell."""
    get_row = tracker.residuals.get_row
    start, end = get_row(cells[0]), get_row(cells[-1] + 1)

    def count_leading_normal(values: np.ndarray) -> int:
        values = tracker.sign * fill_nan(values)
        return int(np.argmax(values >= values.max() / 2)) if len(values) else 0

    start += count_leading_normal(interval_residuals[start : get_row(cells[0] + 1)])
    end -= count_leading_normal(interval_residuals[get_row(cells[-1]) : end][::-1])
    return start, max(end, start + 1)


def _annualise_excess(tracker: IncidentTracker, excess: float, occasion_count: int, hours: float) -> float | None:
    """Return a persistent or recurring `excess` over a year with the day types of the year up to its end."""
    residuals, cells = tracker.residuals, np.flatnonzero(tracker.is_abnormal)
    if excess <= 0 or (occasion_count < 3 and hours < 96):
        return None
    if hours / occasion_count >= 36:
        return float(excess / (cells[-1] + 1 - cells[0]) * residuals.slots_per_day * 365)
    first_day, last_day = cells[[0, -1]] // residuals.slots_per_day
    is_like_day = residuals.open_days == (residuals.is_open_day[cells].mean() > 0.5)
    day_count = max(is_like_day[first_day : last_day + 1].sum(), occasion_count)
    return float(excess / day_count * is_like_day[: last_day + 1][-365:].mean() * 365)
