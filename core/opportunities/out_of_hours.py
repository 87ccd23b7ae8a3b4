"""Use above the rest level while the building is empty: nights, early starts, late stops and closed days."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from ..domain.opportunity import OpportunityKind as Kind
from ..features.rolling import fill_nan, safe_divide
from .estimate import Estimate, compute_ratio
from .heating import compute_frost_level, find_warm_days
from .hourly import HOURS, HourlyLoad
from .profiles import build_day_evidence, build_night_evidence
from .rest import GOOD_QUANTILE, RestLevel, has_storage_heating
from .schedule import (
    MIDDAY,
    compute_empty_fractions,
    discount_uncertain_hours,
    estimate_occupant_use,
    get_opening_hours,
    has_gradual_departure,
    is_flat,
    is_in_daily_use,
)

NOISE_THRESHOLD = 1.2
"""In standard deviations of a good night."""
MIN_RELATIVE_EXCESS, MIN_FLAT_EXCESS = 0.1, 0.2
"""Of the mean rate. The second applies if `is_flat`."""
MIN_SPAN_HOURS, MIN_CLOSED_HOURS = 2.5, 8
"""For how long a morning or an evening, and a closed day, must be at their threshold."""
MIN_EXCESS_TO_SHORTFALL = 3
"""Of the nights far above the rest level to those far below it. Noise gives as much of one as of the other."""
MIN_SAVED_HEAT_FRACTION = 0.5
"""Heat that is not supplied out of hours is partly needed later, to warm the building up again."""


@dataclass(frozen=True, eq=False)
class _Thresholds:
    """Rates above the rest level."""

    daily: np.ndarray
    """For one day to count on its own."""
    regular: float
    """For the mean of many days."""


def estimate_out_of_hours(load: HourlyLoad, rest: RestLevel) -> Iterator[Estimate]:
    """Split the use above `rest.level` between the kinds."""
    if load.is_round_the_clock:
        return
    # On a warm day, heating up to the level of working hours is heating in warm weather, at any hour.
    working_level = pd.Series(load.rates[:, MIDDAY].mean(1)).mask(load.is_closed).ffill().to_numpy()
    rest = replace(rest, level=np.where(find_warm_days(load), np.fmax(rest.level, working_level), rest.level))
    above = fill_nan(load.rates - rest.level[:, None]) * (1 - load.community_fractions) * load.is_counted[:, None]
    min_rate = load.mean_rate * (MIN_FLAT_EXCESS if is_flat(load) else MIN_RELATIVE_EXCESS)
    thresholds = _Thresholds(np.fmax(NOISE_THRESHOLD * rest.noise, min_rate), min_rate)
    if has_storage_heating(load):
        above[:, (HOURS < 8) | (HOURS >= 23)] = 0
    occupant_use = estimate_occupant_use(load) * load.is_counted[:, None]
    if load.has_schedule:
        nights = _allocate_nights(load, rest, above - occupant_use * ~load.is_closed[:, None], thresholds)
        yield from _estimate_nights(load, rest, nights, thresholds)
        above -= nights  # even if they are only noise, so that they do not become early starts
    if is_in_daily_use(load):
        return
    if load.has_schedule:
        yield from _estimate_starts_and_stops(load, above, occupant_use, thresholds)
    yield from _estimate_closed_days(load, rest, above, occupant_use, thresholds)


def _find_morning_hours(load: HourlyLoad) -> np.ndarray:
    """Return a mask of the hours from midnight to the opening, or of the four before an earlier one."""
    opening, _ = get_opening_hours(load)
    return np.asarray((opening - HOURS - 0.5) % 24 < max(opening, 4))


def _allocate_nights(load: HourlyLoad, rest: RestLevel, above: np.ndarray, thresholds: _Thresholds) -> np.ndarray:
    """Return the part of `above` that runs through midnight, unless it also runs through a closed day's daytime."""
    empty, mornings = compute_empty_fractions(load), fill_nan(rest.nights - rest.level) * load.is_counted
    if empty[:3].min() < 1:  # it is open at night
        return np.zeros(above.shape)
    evenings = np.minimum(above[:, -1], np.maximum(mornings, np.r_[mornings[1:], 0]))
    limits = np.maximum(np.where(_find_morning_hours(load), mornings[:, None], evenings[:, None]), 0)
    limits *= (limits > thresholds.daily[:, None]) | (rest.regular_excess > thresholds.regular)[:, None]
    limits *= limits > 2 * (above[:, empty < 1].mean(1) * load.is_closed)[:, None]
    return np.asarray(np.clip(above, 0, limits) * empty)


def _estimate_nights(
    load: HourlyLoad, rest: RestLevel, excess: np.ndarray, thresholds: _Thresholds
) -> Iterator[Estimate]:
    is_high, mornings = excess[:, 0] > 0, fill_nan(rest.nights - rest.level) * load.is_counted
    is_low = (mornings < -thresholds.daily) & ~find_warm_days(load)
    if mornings[is_high].sum() <= -MIN_EXCESS_TO_SHORTFALL * mornings[is_low].sum():
        return
    evidence = build_night_evidence(load, excess, is_high)
    lower_ratio = compute_ratio(np.maximum(mornings - rest.noise, 0) * is_high, mornings * is_high)
    upper_ratio = compute_ratio(np.maximum(mornings, 0), mornings * is_high)
    facts = {"rate": mornings[is_high].mean(), "day_count": is_high.sum()}
    yield Estimate(Kind.NIGHTS, excess, lower_ratio, upper_ratio, evidence, facts)


def _estimate_starts_and_stops(
    load: HourlyLoad, above: np.ndarray, occupant_use: np.ndarray, thresholds: _Thresholds
) -> Iterator[Estimate]:
    is_open, is_morning = load.is_counted & ~load.is_closed, _find_morning_hours(load)
    (opening, closing), empty = get_opening_hours(load), compute_empty_fractions(load)
    unneeded = (above - occupant_use) * is_open[:, None]
    if load.is_heating:  # the peak of a warm-up would only move to a later hour
        limits = np.maximum(above[:, MIDDAY].mean(1), load.mean_rate)[:, None]
        unneeded = np.where(is_morning, np.minimum(unneeded, limits), unneeded)
    if not load.has_opening_hours:
        unneeded = discount_uncertain_hours(load, unneeded)
    for kind, weights in ((Kind.EARLY_START, empty * is_morning), (Kind.LATE_STOP, empty * ~is_morning)):
        excess = _keep_significant(unneeded * weights, is_open, thresholds, min(weights.sum(), MIN_SPAN_HOURS))
        if not excess.any() or (kind == Kind.LATE_STOP and has_gradual_departure(load)):
            continue
        lower = excess * compute_empty_fractions(load, 1) * (MIN_SAVED_HEAT_FRACTION if load.is_heating else 1)
        upper = np.maximum(above[is_open], 0) * (weights > 0)
        evidence = build_day_evidence(load, excess, "These working days", load.is_closed, "Closed days")
        evidence = replace(evidence, opening_hours=(opening, closing))
        profile = excess[excess.any(1)].mean(0)
        hours = HOURS[profile >= 0.4 * profile.max()]
        hour = hours[0] if kind == Kind.EARLY_START else hours[-1] + 1
        facts = {"opening": opening, "closing": closing, "hour": hour, "rate": profile[hours].mean()}
        yield Estimate(kind, excess, compute_ratio(lower, excess), compute_ratio(upper, excess), evidence, facts)


def _estimate_closed_days(
    load: HourlyLoad, rest: RestLevel, above: np.ndarray, occupant_use: np.ndarray, thresholds: _Thresholds
) -> Iterator[Estimate]:
    is_closed = load.is_counted & load.is_closed
    frost_gap = fill_nan(np.maximum(rest.level - compute_frost_level(load, rest), 0)) * ~find_warm_days(load)
    ambitious = above + frost_gap[:, None] * (1 - load.community_fractions)
    above = ambitious if load.has_opening_hours else above - occupant_use  # only with hours is it known to be empty
    kinds = {
        Kind.WEEKENDS: ("These weekend days", load.is_weekend),
        Kind.HOLIDAYS: ("These holidays", ~load.is_weekend),
    }
    if load.is_heating:
        kinds = {Kind.CLOSED_HEATING: ("These closed days", is_closed)}
    for kind, (label, mask) in kinds.items():
        days = is_closed & mask
        excess = _keep_significant(above * days[:, None], days, thresholds, MIN_CLOSED_HOURS)
        if not excess.any():
            continue
        totals = excess.sum(1)[days]
        lower = totals * MIN_SAVED_HEAT_FRACTION if load.is_heating else totals - np.quantile(totals, GOOD_QUANTILE)
        ratios = compute_ratio(np.maximum(lower, 0), totals), compute_ratio(np.maximum(ambitious[days], 0), totals)
        evidence = build_day_evidence(load, excess, label, ~load.is_closed, "Working days")
        facts = {"observed": evidence.observed.mean(), "reference": evidence.reference.mean()}
        yield Estimate(kind, excess, *ratios, evidence, facts)


def _keep_significant(excess: np.ndarray, days: np.ndarray, thresholds: _Thresholds, hours: float) -> np.ndarray:
    """Return the positive cells of `excess`, scaled to each day's signed sum, so that cycling plant cancels out.

    A day counts if its sum reaches its threshold for `hours`. The others count too, net of those below zero, if the
    mean of all `days` reaches the regular threshold for `hours`.
    """
    sums, positive = excess.sum(1), np.maximum(excess, 0)
    is_high = sums > thresholds.daily * hours
    totals, others = sums * is_high, np.maximum(sums, 0) * ~is_high
    if sums.sum() > thresholds.regular * hours * max(days.sum(), 1):
        totals += others * max(compute_ratio(sums[~is_high], others), 0)
    return np.asarray(positive * safe_divide(totals, positive.sum(1), 0)[:, None])
