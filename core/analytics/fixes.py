"""Verification of fixes, and the savings that the readings support."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Literal

import numpy as np
import pandas as pd

from ..domain.config import SiteConfig
from ..domain.excess_profile import ExcessProfile, spread_excess
from ..domain.incident import Incident
from ..domain.incident_costs import count_days_once, tabulate_days
from ..domain.incident_record import Decision, IncidentRecord, Verdict
from ..domain.meter import MeterSummary
from ..domain.meter_tree import list_ancestors
from ..domain.time import DAY, HOUR, WEEK, YEAR

VERIFICATION_PERIOD = WEEK  # many faults appear only at weekends
MIN_FAULT_DURATION = WEEK
"""A shorter incident, such as a hot spell, may well have ended by itself."""
MAX_FIX_DELAY, MAX_RECURRING_FIX_DELAY = 3 * DAY, 8 * DAY
"""From the end of a fault to the end of the day of its fix."""
MAX_DURATION_RATIO = 3
"""A fault is assumed to have gone on for at most this multiple of its duration. The lower bound assumes 1."""
MAX_COMPARED_WEEKS = 4
_MIN_DAY_COVERAGE = 0.5

NoSavingReason = Literal["not waste", "not persistent", "ended earlier", "no change in use"]


@dataclass(frozen=True)
class FixCheck:
    record: IncidentRecord
    decision: Decision
    state: Literal["waiting", "confirmed", "not fixed"]
    """These values are stored in digest topics."""
    recurred_after_days: int | None = None
    avoided: Incident | None = field(default=None, repr=False)
    """The fault as it would have continued after the fix."""
    no_saving_reason: NoSavingReason | None = None
    """Why a confirmed fix has no `avoided`."""
    record_ids: tuple[int, ...] = ()
    """The records of this fault. It and the savings are set only in `Ledger.fixes`."""
    saving: float = 0.0
    saving_lower: float = 0.0
    saving_upper: float = 0.0


def check_fixes(
    records: Iterable[IncidentRecord], meters: Mapping[str, MeterSummary], load_daily_totals: Callable[[], pd.DataFrame]
) -> list[FixCheck]:
    """Return a check for each record with the verdict "fixed", as of its meter's last reading."""
    by_meter = defaultdict(list)
    for record in records:
        if not record.is_dismissed and (record.verdict or not record.incident.explanation):  # that is no recurrence
            by_meter[record.incident.meter].append(record)
    checks = [
        _verify_fix(record, decision, by_meter[name], meters[name].read_until)
        for name in by_meter
        for record in by_meter[name]
        if name in meters and (decision := record.verdict_decision) and decision.action == Verdict.FIXED
    ]
    if not (names := {check.record.incident.meter for check in checks if check.state == "confirmed"}):
        return checks
    totals = load_daily_totals()
    totals = totals[totals["meter"].isin(names) & (totals["coverage"] >= _MIN_DAY_COVERAGE)].set_index("date")
    daily_use = dict(iter((totals["observed"] / totals["coverage"]).groupby(totals["meter"].to_numpy(object))))
    no_use = pd.Series(index=pd.DatetimeIndex([]), dtype=float)
    return [
        _estimate_avoided(check, daily_use.get(check.record.incident.meter, no_use))
        if check.state == "confirmed"
        else check
        for check in checks
    ]


def is_persistent_waste(incident: Incident) -> bool:
    """Return whether a fix of `incident` can earn a saving."""
    is_persistent = bool(incident.yearly_excess) and _get_duration(incident) >= MIN_FAULT_DURATION
    return incident.category == "waste" and is_persistent


def tabulate_savings(checks: Sequence[FixCheck], config: SiteConfig) -> pd.DataFrame:
    """Return the avoided amounts by day, counted once, with `cost_lower`, `cost_upper` and `position` in `checks`."""
    incidents = [check.avoided or replace(check.record.incident, excess=0.0) for check in checks]
    days = tabulate_days(incidents, config)
    bounds = np.array([_get_relative_bounds(each) for each in incidents]).reshape(-1, 2)[days["position"]]
    likely_until = [_get_fix_date(each) + _get_duration(each.record.incident) for each in checks]
    is_likely = days["date"] < np.array(likely_until, "datetime64[s]")[days["position"]]
    days = days.assign(cost_lower=days["cost"] * bounds[:, 0] * is_likely, cost_upper=days["cost"] * bounds[:, 1])
    return count_days_once(days, incidents, config)


def merge_fixes(
    checks: Iterable[FixCheck], events: Mapping[int, Hashable], savings: pd.DataFrame, main_meters: Mapping[str, str]
) -> list[FixCheck]:
    """Return one check, with the sum of `savings`, for those of equal state in one event and one tree of meters."""
    sums = savings.groupby("record_id")[["cost", "cost_lower", "cost_upper"]].sum()
    faults, merged = defaultdict(list), []
    for check in checks:
        path = [check.record.incident.meter, *list_ancestors(check.record.incident.meter, main_meters)]
        faults[events[check.record.id], path[-1], check.state].append((not check.avoided, len(path), check))
    for members in faults.values():
        record_ids = tuple(check.record.id for *_, check in members)
        cost, lower, upper = sums.reindex(record_ids).sum()
        *_, check = min(members, key=lambda member: member[:2])
        merged.append(replace(check, record_ids=record_ids, saving=cost, saving_lower=lower, saving_upper=upper))
    return sorted(merged, key=lambda check: -check.saving)


def _verify_fix(
    record: IncidentRecord, decision: Decision, meter_records: list[IncidentRecord], read_until: pd.Timestamp
) -> FixCheck:
    kind, fixed_at = record.incident.kind, decision.effective_until
    same_kind = [each.incident for each in meter_records if each.incident.kind == kind]
    recurred_at = min((max(each.start, fixed_at) for each in same_kind if each.end > fixed_at), default=None)
    if recurred_at and recurred_at < fixed_at + VERIFICATION_PERIOD:
        return FixCheck(record, decision, "not fixed")
    if read_until < fixed_at + VERIFICATION_PERIOD:
        return FixCheck(record, decision, "waiting")
    return FixCheck(record, decision, "confirmed", (recurred_at.date() - fixed_at.date()).days if recurred_at else None)


def _estimate_avoided(check: FixCheck, daily_use: pd.Series) -> FixCheck:
    """Continue the fault's weekly pattern on the days that have readings, at no more than the metered change."""
    fault, fixed_at, fix_date = check.record.incident, check.decision.effective_until, _get_fix_date(check)
    if fault.category != "waste":
        return replace(check, no_saving_reason="not waste")
    if fault.yearly_excess is None or not is_persistent_waste(fault):
        return replace(check, no_saving_reason="not persistent")
    if fixed_at - fault.end > (MAX_RECURRING_FIX_DELAY if fault.occasion_count > 1 else MAX_FIX_DELAY):
        return replace(check, no_saving_reason="ended earlier")
    if fault.excess < 0:  # lost output, on a meter of either sign
        daily_use = -daily_use.abs()
    after = daily_use.loc[fix_date : fix_date + (check.recurred_after_days or YEAR.days) * DAY - DAY]
    window = WEEK * min(MAX_COMPARED_WEEKS, _get_duration(fault) // WEEK, max(len(after) // 7, 1))
    last_day = fault.end.tz_localize(None).normalize() - DAY
    change = daily_use.loc[last_day - window + DAY : last_day].mean() - after.loc[: fix_date + window - DAY].mean()
    if not change > 0:
        return replace(check, no_saving_reason="no change in use")
    fault_rate = fault.yearly_excess / YEAR.days
    rate, (lower, upper) = min(fault_rate, change), _get_relative_bounds(fault)
    metered = daily_use.loc[fix_date - YEAR : fix_date - DAY].abs().sum()
    day_count = min(MAX_DURATION_RATIO * _get_duration(fault) / DAY, metered // rate)
    dates = pd.DatetimeIndex(after.index[after.index < fix_date + day_count * DAY])
    weights = _compute_weekly_pattern(fault)[dates.day_of_week]
    hours = (dates.to_numpy("datetime64[h]")[:, None] + np.arange(24)).ravel()
    if not (profile := ExcessProfile.from_intervals(hours, HOUR, weights.ravel())):
        return replace(check, no_saving_reason="no change in use")
    full_days = float(np.sign(fault.excess) * weights.sum())
    lower, upper = sorted([min(lower * fault_rate, rate) * full_days, upper * fault_rate * full_days])
    avoided = replace(fault, start=fixed_at, end=fixed_at + YEAR, profile=profile, excess=rate * full_days)
    return replace(check, avoided=replace(avoided, excess_lower=lower, excess_upper=upper))


def _compute_weekly_pattern(fault: Incident) -> np.ndarray:
    """Return the mean excess by weekday and hour, scaled so that a day's sum is 1 on average."""
    first_day, fractions = spread_excess(fault.profile, fault.start, fault.end)
    weekdays = (first_day.weekday() + np.arange(len(fractions))) % 7
    pattern = pd.DataFrame(fractions).groupby(weekdays).mean().reindex(range(7), fill_value=0).to_numpy()
    return np.asarray(7 * pattern / pattern.sum())


def _get_relative_bounds(incident: Incident) -> tuple[float, float]:
    bounds = (incident.excess_lower, incident.excess_upper)
    ratios = [1.0 if each is None or not incident.excess else each / incident.excess for each in bounds]
    return max(min(*ratios, 1), 0), max(*ratios, 1)


def _get_duration(fault: Incident) -> pd.Timedelta:
    return fault.end.tz_localize(None) - fault.start.tz_localize(None)


def _get_fix_date(check: FixCheck) -> pd.Timestamp:
    """Return the naive midnight of the first day after the fix."""
    return pd.Timestamp(check.decision.effective_until.date())
