"""Run every estimator on one meter, so that no quantity is allocated twice."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

import numpy as np

from ..domain.incident import Incident
from ..domain.incident_kind import Kind as IncidentKind
from ..domain.opportunity import OpportunityKind as Kind
from ..domain.time import HOUR, YEAR
from ..features.rolling import compute_mean, fill_nan, safe_divide
from .baseload import estimate_baseload, estimate_peer_baseload
from .continuous import estimate_continuous_flow, estimate_standing_load, has_process_load, measure_standing_load
from .demand import estimate_peak_demand, estimate_unused_capacity
from .estimate import Estimate, compute_ratio
from .heating import estimate_warm_heating
from .hourly import HourlyLoad
from .out_of_hours import estimate_out_of_hours
from .rest import estimate_rest_level
from .schedule import has_flexible_hours, is_flat

MIN_DAY_COUNT = 56
"""Of complete days in the last year."""
MIN_WEEK_COUNT = 4
"""A habit shows in at least this many weeks."""
LONG_INCIDENT_HOURS = 14 * 24
MIN_USE_FRACTION, MIN_HOLIDAY_USE_FRACTION = 0.01, 0.005
MIN_AMBIGUOUS_USE_FRACTION = 0.02
"""Where the weather, or a few people who work out of hours, would explain less."""
MAX_SETBACK_FRACTION = 0.4
"""Of the heating: the most that time switches can save, since a cold building has to be warmed again."""
MAX_USE_FRACTION = 0.48
"""Above this, the schedule is more likely wrong than the use wasted. It does not apply to water, which can leak."""
_SCHEDULE_KINDS = (Kind.EARLY_START, Kind.LATE_STOP, Kind.WEEKENDS, Kind.CLOSED_HEATING)


def estimate_meter(load: HourlyLoad, peer_targets: np.ndarray | None = None) -> list[Estimate]:
    """Return the habits of `load`. In each hour, the estimates add up to at most the reading."""
    if load.is_counted.sum() < MIN_DAY_COUNT or not load.mean_rate:
        return []
    unallocated, estimates = np.maximum(fill_nan(load.rates), 0) * load.is_counted[:, None], []
    for estimate in _generate_estimates(load, unallocated, peer_targets):
        estimate = replace(estimate, excess=np.minimum(estimate.excess, unallocated))
        if is_habit(load, estimate):
            unallocated -= estimate.excess
            estimates.append(_add_duration(estimate))
    use = 24 * np.maximum(load.daily_means[load.is_counted], 0).sum()
    return estimates if load.meter.commodity == "water" else _limit_total(estimates, MAX_USE_FRACTION * use)


def estimate_demand(load: HourlyLoad, capacity_kw: float | None, incidents: Iterable[Incident]) -> list[Estimate]:
    """Return the estimates in kW. A peak on a day of one of `incidents` is not a habit."""
    if load.meter.commodity != "electricity" or load.meter.interval > HOUR:
        return []
    is_abnormal = np.zeros(load.rates.size, bool)
    for incident in (each for each in incidents if each.excess > 0 and each.kind != IncidentKind.BASELOAD_RISE):
        is_abnormal[get_incident_cells(load, incident)] = True
    estimates = (
        estimate_peak_demand(load, is_abnormal.reshape(-1, 24).sum(1) == 0),
        estimate_unused_capacity(load, capacity_kw),
    )
    return [estimate for estimate in estimates if estimate]


def fill_gaps(load: HourlyLoad, excess: np.ndarray) -> np.ndarray:
    """Return the last 365 days of `excess`, with the mean of the same weekday where readings are missing.

    Heating depends too much on the season for that, so its missing days stay at zero.
    """
    year = np.full((YEAR.days + 6, 24), np.nan)  # 53 weeks
    day_count = min(len(excess), YEAR.days)
    year[-day_count:] = np.where(load.is_counted[:, None], excess, np.nan)[-day_count:]
    weeks = year.reshape(-1, 7, 24)
    filled = np.where(np.isnan(weeks), compute_mean(weeks, 0) * (not load.is_heating), weeks)
    return fill_nan(filled.reshape(-1, 24)[-YEAR.days :])


def is_habit(load: HourlyLoad, estimate: Estimate) -> bool:
    """Return whether `estimate` recurs, and is large enough to list."""
    daily = estimate.excess.sum(1)
    min_week_count = MIN_WEEK_COUNT // 2 if estimate.kind == Kind.HOLIDAYS else MIN_WEEK_COUNT
    min_fraction = _get_min_use_fraction(load, estimate.kind)
    is_large = daily.sum() >= min_fraction * load.mean_rate * 24 * load.is_counted.sum()
    return bool(is_large and len(np.unique(np.flatnonzero(daily) // 7)) >= min_week_count)


def deduct_incidents(load: HourlyLoad, estimates: list[Estimate], incidents: Iterable[Incident]) -> list[Estimate]:
    """Return `estimates` less the excess of each of `incidents`, taken in proportion from the hours that it spans.

    The excess of a long incident is on top of the meter's habits, so an estimate keeps its usual size during one.
    """
    spans = [
        (get_incident_cells(load, each), each.excess)
        for each in incidents
        if each.excess > 0 and not each.is_meter_fault
    ]
    if not (estimates and spans):
        return estimates
    cells, is_usual = np.array([estimate.excess.ravel() for estimate in estimates]), np.repeat(load.is_counted, 24)
    is_counted = is_usual.copy()
    for span, _ in spans:
        is_usual[span] = False
    usual_rates = cells[:, is_usual].sum(1) / max(is_usual.sum(), 1)
    for span, excess in spans:
        allocated, hour_count = cells[:, span].sum(1), is_counted[span].sum()
        surplus = np.maximum(allocated - usual_rates * hour_count * (hour_count > LONG_INCIDENT_HOURS), 0)
        deductions = surplus * min(excess / (surplus.sum() or 1), 1)
        cells[:, span] *= np.maximum(1 - safe_divide(deductions, allocated, 0), 0)[:, None]
    remaining = (
        _reduce_excess(estimate, row.reshape(-1, 24), "fraction_outside_incidents")
        for estimate, row in zip(estimates, cells, strict=True)
    )
    return [estimate for estimate in remaining if is_habit(load, estimate)]


def get_incident_cells(load: HourlyLoad, incident: Incident) -> slice:
    """Return the hours that `incident` touches, as a slice of the flattened `load.rates`."""
    start, end = ((each.tz_localize(None) - load.dates[0]) / HOUR for each in (incident.start, incident.end))
    return slice(max(int(start), 0), max(int(np.ceil(end)), 0))


def _get_min_use_fraction(load: HourlyLoad, kind: Kind) -> float:
    if kind == Kind.HOLIDAYS:
        return MIN_HOLIDAY_USE_FRACTION
    is_ambiguous = (
        kind == Kind.NIGHTS
        or (kind in _SCHEDULE_KINDS and is_flat(load))
        or (kind in (Kind.EARLY_START, Kind.CLOSED_HEATING) and load.is_heating)
        or (kind in (Kind.WEEKENDS, Kind.LATE_STOP) and has_flexible_hours(load))
    )
    return MIN_AMBIGUOUS_USE_FRACTION if is_ambiguous else MIN_USE_FRACTION


def _limit_total(estimates: list[Estimate], limit: float) -> list[Estimate]:
    """Return `estimates`, scaled down in proportion if their sum exceeds `limit`."""
    total = sum(each.excess.sum() for each in estimates)
    if total <= limit:
        return estimates
    return [_reduce_excess(each, each.excess * limit / total, "fraction_under_caps") for each in estimates]


def _reduce_excess(estimate: Estimate, excess: np.ndarray, fact: str) -> Estimate:
    """Return `estimate` with the smaller `excess`, and with the fraction that remains multiplied into `fact`."""
    fraction = estimate.facts.get(fact, 1) * compute_ratio(excess, estimate.excess)
    return replace(estimate, excess=excess, facts={**estimate.facts, fact: fraction})


def _add_duration(estimate: Estimate) -> Estimate:
    """Return `estimate` with the days, and the hours a day, that multiply with its rate to its uncapped quantity."""
    facts = {"day_count": estimate.excess.any(1).sum(), **estimate.facts}
    if "rate" in facts:
        quantity = estimate.excess.sum() / facts.get("fraction_under_caps", 1)
        facts["hours"] = quantity / facts["day_count"] / facts["rate"]
    return replace(estimate, facts=facts)


def _generate_estimates(
    load: HourlyLoad, unallocated: np.ndarray, peer_targets: np.ndarray | None
) -> Iterator[Estimate]:
    """Yield estimates in order of precedence. The caller subtracts each from `unallocated` before it takes the next."""
    if flow := estimate_continuous_flow(load):
        yield flow
    standing, baseload = measure_standing_load(load), None
    candidates = () if flow else (estimate_standing_load(load, standing), estimate_baseload(load))
    if habits := [each for each in candidates if each and is_habit(load, each)]:
        yield (baseload := max(habits, key=lambda each: each.excess.sum()))
    out_of_hours = list(estimate_out_of_hours(load, estimate_rest_level(load)))
    yield from _limit_total(out_of_hours, MAX_SETBACK_FRACTION * unallocated.sum()) if load.is_heating else out_of_hours
    if warm := estimate_warm_heating(load, unallocated, standing, baseload, has_process_load(load)):
        yield warm
    if flow:  # it is the whole baseload
        return
    allocated_rate = baseload.facts["rate"] if baseload else 0
    if peer_targets is not None and (peer_baseload := estimate_peer_baseload(load, peer_targets, allocated_rate)):
        yield peer_baseload
