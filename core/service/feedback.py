"""Model feedback, derived from verdicts on each load. It is not stored, so undoing a verdict needs no clean-up."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from dataclasses import replace
from datetime import timedelta
from statistics import median_low

import pandas as pd

from ..domain.calendar import ExpectedEvent
from ..domain.incident_record import Decision, IncidentRecord, Verdict
from ..domain.meter import MeterSummary
from ..domain.meter_tree import list_ancestors
from ..domain.site import Feedback


def build_feedback(
    records: Iterable[IncidentRecord], meters: Mapping[str, MeterSummary], main_meters: Mapping[str, str]
) -> dict[str, Feedback]:
    """Return the feedback of each of `meters`, which are all of the site's, that a verdict in `records` affects."""
    feedback: dict[str, Feedback] = defaultdict(Feedback)
    event_decisions = defaultdict(list)
    for record in records:
        if (decision := record.verdict_decision) and (meter := meters.get(record.incident.meter)):
            feedback[meter.name] = _add_verdict(feedback[meter.name], record, decision, meter.read_until)
            if decision.action == Verdict.EXPECTED_EVENT and not decision.incident_snapshot.is_meter_fault:
                event_decisions[decision.id].append(decision)
    for _, decisions in sorted(event_decisions.items()):
        for name, events in _build_events(decisions, meters, main_meters).items():
            feedback[name] = replace(feedback[name], expected_events=(*feedback[name].expected_events, *events))
    return dict(feedback)


def _add_verdict(feedback: Feedback, record: IncidentRecord, decision: Decision, read_until: pd.Timestamp) -> Feedback:
    snapshot, current = decision.incident_snapshot, record.incident
    if decision.action == Verdict.NEW_NORMAL:
        dates = {*feedback.new_normal_dates, decision.day or snapshot.start.date()}
        return replace(feedback, new_normal_dates=tuple(sorted(dates)))
    if decision.action == Verdict.FALSE_ALARM:
        false_alarm = (str(snapshot.kind), snapshot.excess, snapshot.end)
        return replace(feedback, false_alarms=(*feedback.false_alarms, false_alarm))
    if decision.action == Verdict.EXPECTED_EVENT and snapshot.excess < 0:
        return feedback  # these days become closed days, and are valid training data for that day type
    if decision.action != Verdict.REAL_FAULT:
        end = decision.effective_until if decision.day else snapshot.end
    elif current.is_open and not record.is_withdrawn:
        end = read_until  # or the model would train on faulty readings that arrived after the last evaluation
    else:
        end = max(snapshot.end, current.end)
    return replace(feedback, faults=(*feedback.faults, (min(snapshot.start, current.start), end)))


def _build_events(
    decisions: list[Decision], meters: Collection[str], main_meters: Mapping[str, str]
) -> dict[str, list[ExpectedEvent]]:
    """Return the events of one verdict, for its incidents' meters and their sub-meters.

    A closure applies to all sub-meters. Extra use applies only to those that showed it: on the others, a closed day
    that became a staff day would look closed.

    If those are most of `meters`, they share one site-wide event with the median dates. The other meters do not get
    it: a nursing home stays open when the schools close.
    """
    all_events, by_meter, inherited = [], defaultdict(list), defaultdict(list)
    for decision in decisions:
        incident, last = decision.incident_snapshot, decision.effective_until.date() - timedelta(1)
        all_events.append(ExpectedEvent(incident.start.date(), last, incident.excess < 0, decision.note))
        by_meter[incident.meter].append(all_events[-1])
        for name in meters if incident.excess < 0 else dict(incident.explained_by).keys() & meters:
            if incident.meter in list_ancestors(name, main_meters):
                inherited[name].append(all_events[-1])
    affected = {name: events for name in meters if (events := by_meter.get(name) or inherited.get(name))}
    if len(affected) <= len(meters) / 2:
        return affected
    first, last = median_low(each.first for each in all_events), median_low(each.last for each in all_events)
    return {name: [replace(all_events[0], first=first, last=last, is_site_wide=True)] for name in affected}
