"""Detect and size the lost output of a generation or export meter.

Cloud changes a day's output far more than most faults do, so the prediction's residuals are of little use here. Each
day is instead compared with its analogues: earlier fault-free days with a similar sun. One CUSUM for each retained
fraction of the output sums the log-likelihood ratio of the analogues, scaled by that fraction, against themselves.
"""

from dataclasses import dataclass, replace
from datetime import timedelta

import numpy as np
import pandas as pd

from ..arrays import count_common_prefix
from ..domain.config import DEFAULT_SENSITIVITY
from ..domain.excess_profile import ExcessProfile
from ..domain.incident import Incident
from ..domain.incident_kind import Kind
from ..domain.plausibility import get_plausible_readings
from ..domain.site import Site
from ..domain.time import YEAR, get_local_midnight, to_wall_clock
from ..features.rolling import fill_nan
from ..models.prediction import Prediction
from .checkpoint import LossCheckpoint
from .output_days import RETAINED_FRACTIONS, OutputDays, build_output_days

THRESHOLDS = {1: 13.0, 2: 9.0, 3: 7.0, 4: 6.0, 5: 5.0}
"""The CUSUM that raises an incident, by sensitivity."""
END_DRAWDOWN = 4.0
"""The fall of the leading CUSUM from its peak that ends an incident."""
CLOUD_ERROR_FACTOR = 2.0
"""Overcast days come in spells, so the error of a sum of days exceeds that of independent days by this factor."""


@dataclass(frozen=True, eq=False)
class _Loss:
    """The days from `start` up to `end`, detected at the end of the day `raised`."""

    start: int
    end: int
    raised: int
    is_normal: np.ndarray
    """The days that may serve as its analogues."""
    retained_fraction: float = 0.0
    evidence: float = 0.0
    is_open: bool = True


def find_lost_output(
    site: Site,
    prediction: Prediction,
    sensitivity: int = DEFAULT_SENSITIVITY,
    checkpoint: LossCheckpoint = LossCheckpoint(),
) -> tuple[list[Incident], LossCheckpoint]:
    """Return the incidents of the evaluation period. Whether one is raised does not depend on later readings."""
    days = build_output_days(site, prediction)
    losses, checkpoint = _track_losses(days, THRESHOLDS[sensitivity], checkpoint)
    incidents = (
        _build_incident(site, prediction.meter, days, each) for each in losses if each.end > days.evaluation_start
    )
    return [incident for incident in incidents if incident.excess < 0], checkpoint


def compute_output_reference(
    site: Site, prediction: Prediction, incident: Incident, sensitivity: int = DEFAULT_SENSITIVITY
) -> pd.DataFrame:
    """Return `observed`, `reference` and `is_abnormal` for each interval. `reference` is NaN outside `incident`."""
    days, reference = build_output_days(site, prediction), np.full((1, 1), np.nan)
    start = days.grid.get_day_index(pd.Timestamp(incident.start.date()))
    losses = _track_losses(days, THRESHOLDS[sensitivity], LossCheckpoint())[0]
    if loss := next((each for each in losses if each.end > start), None):
        reference = _estimate_reference(days, loss)[0]
    timestamps = days.grid.timestamps
    is_during = (timestamps >= incident.start) & (timestamps < incident.end)
    values = np.where(is_during, days.sign * days.grid.to_intervals(reference), np.nan)
    frame = pd.DataFrame({"observed": get_plausible_readings(site.meters[prediction.meter]), "reference": values})
    return frame.assign(is_abnormal=frame.notna().all(axis="columns"))


def _track_losses(days: OutputDays, threshold: float, checkpoint: LossCheckpoint) -> tuple[list[_Loss], LossCheckpoint]:
    """Return each loss. While a CUSUM is positive, the days since its start do not serve as analogues."""
    is_usable = ~np.isnan(days.totals) & ~days.is_confirmed_fault
    day_indices, checksums = np.arange(len(is_usable)), days.compute_checksums(threshold)
    unchanged_count = count_common_prefix(checkpoint.checksums, checksums)
    *reset_days, resume_day = [day for day in checkpoint.reset_days if day <= unchanged_count] or [0]
    losses = []
    for start, end, raised, fraction, evidence in checkpoint.losses:
        if raised < resume_day:
            losses.append(_Loss(start, end, raised, is_usable & (day_indices < start), fraction, evidence, False))
            is_usable[start:end] = False
    cusums, peaks = np.zeros((2, len(RETAINED_FRACTIONS)))
    starts, ends = np.zeros((2, len(RETAINED_FRACTIONS)), int)
    loss: _Loss | None = None
    for day in (resume_day + np.flatnonzero(~np.isnan(days.totals[resume_day:]))).tolist():
        if not loss and not cusums.any():
            reset_days.append(day)
        starts[cusums == 0] = day
        is_normal = is_usable & (day_indices < (loss.start if loss else starts[cusums.argmax()]))
        cusums = np.maximum(cusums + days.compute_evidence(day, is_normal), 0)
        if not loss:
            peaks[cusums == 0] = 0
        ends[cusums >= peaks], peaks = day + 1, np.maximum(peaks, cusums)
        leader = int(peaks.argmax() if loss else cusums.argmax())
        if not loss and cusums[leader] >= threshold:
            start = int(starts[leader])
            loss = _Loss(start, day + 1, day, is_usable & (day_indices < start))
        if not loss:
            continue
        if days.baseline_starts[day] <= loss.start:
            fraction = RETAINED_FRACTIONS[leader]
            loss = replace(loss, end=int(ends[leader]), retained_fraction=fraction, evidence=peaks[leader])
        if peaks[leader] - cusums[leader] >= END_DRAWDOWN or days.baseline_starts[day] > loss.start:
            losses.append(replace(loss, is_open=False))
            is_usable[loss.start : loss.end] = False
            cusums[:], peaks[:], loss = 0, 0, None
    ended = tuple((each.start, each.end, each.raised, each.retained_fraction, each.evidence) for each in losses)
    return [*losses, loss] if loss else losses, LossCheckpoint(checksums, tuple(reset_days), ended)


def _estimate_reference(days: OutputDays, loss: _Loss) -> tuple[np.ndarray, float]:
    """Return the output matrix without `loss`, NaN on other days, and the standard error of its sum."""
    reference, errors, biases = np.full(days.output.shape, np.nan), [], []
    for day in range(max(loss.start, days.evaluation_start), loss.end):
        indices, weights, proxy = days.find_analogues(day, loss.is_normal)
        if np.isnan(days.totals[day]) or not len(indices):
            continue
        scales = np.ones(len(indices)) if proxy is None else proxy[day] / proxy[indices]
        totals = days.totals[indices] * scales
        reference[day] = weights * scales @ fill_nan(days.output[indices])
        error = np.sqrt(weights @ (totals - weights @ totals) ** 2) * (CLOUD_ERROR_FACTOR if proxy is None else 1)
        bias = 0.03 + 0.3 * abs(weights @ days.season[indices] - days.season[day])
        # Without a proxy, what remains of the output is the best measure of the day's sunshine.
        if proxy is None and loss.retained_fraction >= 0.25 and days.totals[day] > 0:
            factor = min(1 / loss.retained_fraction, max(totals.max() / days.totals[day], 1))
            reference[day], error, bias = factor * days.output[day], 0, 0.04 * factor
        errors.append(error)
        biases.append(bias * np.nansum(reference[day]))
    return reference, float(np.hypot(np.linalg.norm(errors), sum(biases)))


def _build_incident(site: Site, name: str, days: OutputDays, loss: _Loss) -> Incident:
    meter, grid, (reference, error) = site.meters[name], days.grid, _estimate_reference(days, loss)
    lost, start = fill_nan(grid.to_intervals(reference - days.output)), max(loss.start, days.evaluation_start)
    total, margin = float(lost.sum()), 1.645 * error

    def get_midnight(day: int) -> pd.Timestamp:
        return get_local_midnight(grid.dates[0].date() + timedelta(day), site.timezone).tz_convert(site.timezone)

    is_persistent = total > 0 and loss.end - start >= 4
    yearly_output = days.totals[loss.is_normal][-YEAR.days :].mean() * YEAR.days if is_persistent else None
    return Incident(
        name,
        start=get_midnight(start),
        end=get_midnight(loss.end),
        raised=get_midnight(max(loss.raised, start) + 1),
        kind=Kind.LOST_OUTPUT,
        score=float(loss.evidence / THRESHOLDS[DEFAULT_SENSITIVITY]),
        excess=-total,
        excess_lower=-total - margin,
        excess_upper=min(margin - total, 0),
        unit=meter.unit,
        is_open=loss.is_open,
        duration_hours=24.0 * (loss.end - start),
        commodity=meter.commodity,
        role=meter.role,
        profile=ExcessProfile.from_intervals(
            to_wall_clock(grid.timestamps, site.timezone).to_numpy(), meter.interval, lost
        ),
        yearly_excess=yearly_output and float(total / np.nansum(reference) * yearly_output),
    )
