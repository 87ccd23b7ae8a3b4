"""The digest's sections on new incidents, open incidents and fixes."""

from collections import defaultdict
from collections.abc import Sequence, Set
from datetime import timedelta
from statistics import mode

from ...analytics.incident_groups import IncidentGroup
from ...analytics.overview import triage_incidents
from ...domain.incident import Incident
from ...domain.incident_kind import Kind
from ...domain.incident_record import IncidentRecord
from ...formatting import format_count
from ..sentences import describe_fix, describe_group
from .context import DigestContext
from .message import Item, Section

_SITE_WIDE_FRACTION = 0.25


def build_incident_sections(context: DigestContext, delivered_topics: Set[str]) -> list[Section]:
    """Report the groups that the Overview lists.

    Closures and meter faults have no cost, so they get their own sections, or costly incidents would displace them.
    """
    urgent, site_wide, waste, meter_faults, still_open = [], [], [], [], []
    for group in triage_incidents(context.ledger, context.read_until, context.now.date()).groups:
        if all(record.is_withdrawn or _is_source_outage(context, record.incident) for record in group):
            continue
        if not _is_new(group, delivered_topics):
            if group.is_open:
                still_open.append(group)
        elif group.is_urgent:
            urgent.append(group)
        elif _is_site_wide(context, group):
            site_wide.append(group)
        elif group.primary.incident.is_meter_fault:
            meter_faults.append(group)
        else:
            waste.append(group)
    still_open.sort(key=lambda group: (not group.is_urgent, not _is_site_wide(context, group)))
    waste_headline = format_count(len(waste), "new incident")
    if (cost := sum(group.cost for group in waste)) >= 1:
        waste_headline += f", about {context.config.prices.format_money(cost)}"
    site_wide_items, fault_headline = _build_items(context, site_wide), format_count(len(meter_faults), "meter fault")
    urgent_items = _build_items(context, urgent)
    return [
        Section("Urgent", urgent_items, f"urgent: {urgent_items[0].title}" if urgent else "", is_urgent=True),
        Section("Across the site", site_wide_items, site_wide_items[0].title if site_wide else ""),
        Section("New", _build_items(context, waste), waste_headline),
        Section("Faults of meters", _build_items(context, meter_faults), fault_headline, max_items=3),
        Section("Still open", _build_items(context, still_open, with_advice=False), max_items=3),
    ]


def build_fixes_section(context: DigestContext, delivered_topics: Set[str]) -> Section:
    items, failed_count = [], 0
    decision_ids = {each.id: decision.id for each in context.ledger.records if (decision := each.verdict_decision)}
    for fix in context.ledger.fixes:
        topics = frozenset(f"fix {decision_ids[each]} of incident {each}: {fix.state}" for each in fix.record_ids)
        if fix.state == "waiting" or not topics.isdisjoint(delivered_topics):
            continue
        failed_count += fix.state == "not fixed"
        title = f"{context.config.get_display_name(fix.record.incident.meter)}: {fix.decision.incident_snapshot.kind}"
        link = context.build_link("incidents", incident=fix.record.id)
        items.append(Item(title, describe_fix(fix, context.config.prices), link, topics))
    count = format_count(failed_count or len(items), "fix", "fixes")
    return Section("Fixes", items, f"{count} did not hold" if failed_count else f"{count} held")


def _format_topic(record: IncidentRecord) -> str:
    """Return the delivery topic of `record`. A snooze or urgency changes it, so that it is sent again."""
    topic = f"incident {record.id}" + (f" after {record.snoozed_until}" if record.snoozed_until else "")
    return topic + " urgent" * record.incident.is_urgent


def _is_source_outage(context: DigestContext, incident: Incident) -> bool:
    return incident.kind == Kind.NO_DATA and incident.is_open and incident.meter in context.interrupted_meters


def _is_new(group: IncidentGroup, delivered_topics: Set[str]) -> bool:
    """Return whether to send `group`. After delivery, that takes urgency, the end of a snooze or a doubling in size."""
    unsent = [record for record in group if _format_topic(record) not in delivered_topics]
    is_due = any(each.snoozed_until or (each.incident.is_urgent and not each.verdict) for each in unsent)
    return is_due or sum(not each.verdict for each in unsent) * 2 >= len(group)


def _is_site_wide(context: DigestContext, group: IncidentGroup) -> bool:
    return len(group.meters) > max(_SITE_WIDE_FRACTION * context.site_meter_count, 1)


def _select_typical_incident(group: IncidentGroup) -> Incident:
    """Return the costliest incident of the most frequent kind."""
    incidents = group.outermost_incidents
    kind = mode(incident.kind for incident in incidents)
    return next(incident for incident in incidents if incident.kind == kind)


def _build_items(context: DigestContext, groups: Sequence[IncidentGroup], with_advice: bool = True) -> list[Item]:
    """Return one item for each set of meters, led by its costliest group, since one visit covers all its groups."""
    groups_by_meters = defaultdict(list)
    for group in groups:
        groups_by_meters[group.meters].append(group)
    items = []
    for group, *others in groups_by_meters.values():
        describe = _describe_multiple_meters if len(group.meters) > 1 else _describe_single_meter
        title, text = describe(context, group)
        records = [record for each in (group, *others) for record in each]
        assignees = ", ".join(sorted({record.assignee for record in records} - {""}))
        other_headlines = dict.fromkeys(_select_typical_incident(each).headline.rstrip(",?") for each in others)
        sentences = [
            text,
            _select_typical_incident(group).checks[0] if with_advice else "",
            f"Also here: {'; '.join(other_headlines)}." if others else "",
            f"Assigned to {assignees}." if assignees else "",
        ]
        link = context.build_link("incidents", incident=group.primary.id)
        items.append(Item(title, " ".join(filter(None, sentences)), link, frozenset(map(_format_topic, records))))
    return items


def _describe_single_meter(context: DigestContext, group: IncidentGroup) -> tuple[str, str]:
    incident = group.primary.incident
    title, text = describe_group(group, context.config.get_display_name)
    if incident.is_open and incident.yearly_cost:
        text += f" About {context.config.prices.format_money(incident.yearly_cost)} a year if it goes on."
    return title, text


def _describe_multiple_meters(context: DigestContext, group: IncidentGroup) -> tuple[str, str]:
    first, last = map(context.format_date, (group.start, group.end - timedelta(seconds=1)))
    period = f"Since {first}" if group.is_open else f"On {first}" if first == last else f"From {first} to {last}"
    cost = f": about {context.config.prices.format_money(group.cost)} in all" if group.cost >= 1 else ""
    title = f"{len(group.meters):,} meters at once: {_select_typical_incident(group).headline.rstrip(',')}"
    caveat = " Provisional." * all(incident.is_provisional for incident in group.incidents)
    return title, f"{period}, at {context.join_meter_names(group.meters)}{cost}.{caveat}"
