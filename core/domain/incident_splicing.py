"""Joining what was reported of an incident to what is detected after a cutoff."""

from dataclasses import replace

import numpy as np
import pandas as pd

from .excess_profile import ExcessProfile, spread_excess
from .incident import Incident
from .time import HOUR


def drop_before(incident: Incident, cutoff: pd.Timestamp) -> Incident | None:
    """Return the part of `incident` from `cutoff`, or None if it has no excess there."""
    if incident.start >= cutoff:
        return incident
    if not (later := _join_parts(incident, [(incident, _list_hours(incident, cutoff, is_later=True))])):
        return None
    return replace(later, start=cutoff, raised=max(incident.raised, min(cutoff + HOUR, incident.end)))


def splice_incident(reported: Incident, detected: Incident | None, cutoff: pd.Timestamp) -> Incident:
    """Return `reported` up to `cutoff`, continued by `detected`. It keeps its kind, its start and its explanation."""

    def join_to_earlier_part(template: Incident, *later: tuple[Incident, pd.Series]) -> Incident | None:
        return _join_parts(template, [(reported, _list_hours(reported, cutoff, is_later=False)), *later])

    is_open = bool(detected and detected.is_open)
    state = replace(
        reported,
        is_open=is_open,
        is_possible_new_normal=bool(detected and detected.is_possible_new_normal),
        is_urgent=reported.is_urgent or bool(detected and detected.is_urgent),
    )
    if detected and detected.end > cutoff and detected.excess * reported.excess > 0:
        is_same_kind = detected.kind == reported.kind
        state = replace(
            state,
            end=detected.end,
            score=max(reported.score, detected.score),
            occasion_count=max(reported.occasion_count, detected.occasion_count * is_same_kind),
            yearly_excess=(detected.yearly_excess if is_same_kind else None) or reported.yearly_excess,
        )
        return join_to_earlier_part(state, (detected, _list_hours(detected, cutoff, is_later=True))) or state
    if detected and reported.is_possible_new_normal:  # it has lasted beyond the last hour that was counted
        return replace(state, end=max(reported.end, detected.end))
    if reported.end <= cutoff:
        return state
    return join_to_earlier_part(replace(state, end=cutoff)) or state


def _list_hours(incident: Incident, cutoff: pd.Timestamp, is_later: bool) -> pd.Series:
    """Return the fraction of the excess in each abnormal hour on one side of `cutoff`, or 0 on the other side."""
    first_day, fractions = spread_excess(incident.profile, incident.start, incident.end)
    hours = pd.date_range(first_day, periods=fractions.size, freq="h")
    is_kept = (hours >= cutoff.tz_localize(None)) == is_later
    return pd.Series(fractions.ravel() * is_kept, hours)[fractions.ravel() > 0]


def _join_parts(template: Incident, parts: list[tuple[Incident, pd.Series]]) -> Incident | None:
    """Return `template` with the size of `parts`, which are incidents with their `_list_hours`."""
    excess = pd.concat([fractions * abs(incident.excess) for incident, fractions in parts])
    if not (profile := ExcessProfile.from_intervals(excess.index.to_numpy(), HOUR, excess.to_numpy())):
        return None
    sizes = np.array([(each.excess, each.excess_lower, each.excess_upper) for each, _ in parts], float)
    total, lower, upper = np.array([fractions.sum() for _, fractions in parts]) @ sizes
    return replace(
        template,
        excess=float(total),
        excess_lower=None if np.isnan(lower) else float(lower),
        excess_upper=None if np.isnan(upper) else float(upper),
        profile=profile,
        duration_hours=float(sum(incident.duration_hours * (fractions > 0).mean() for incident, fractions in parts)),
    )
