"""Matching detected incidents to stored records, although late readings or a refit may have moved or extended them."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence

import pandas as pd

from ..domain.incident import Incident
from ..domain.incident_record import IncidentRecord


def match_incidents(
    incidents: Sequence[Incident],
    records: Iterable[IncidentRecord],
    is_allowed: Callable[[Incident, IncidentRecord], bool] = lambda *_: True,
) -> list[IncidentRecord | None]:
    """Return the record of each incident, or None for a new one. The matching is greedy and one-to-one."""
    by_meter = defaultdict(list)
    for record in records:
        by_meter[record.incident.meter].append(record)
    candidates = [
        (_rank_match(incident, record), index, record)
        for index, incident in enumerate(incidents)
        for record in by_meter[incident.meter]
        if incident.raised == record.incident.raised or is_same_fault(incident, record.incident)
        if is_allowed(incident, record)
    ]
    matches: list[IncidentRecord | None] = [None] * len(incidents)
    matched_ids = set()
    for _, index, record in sorted(candidates, key=lambda candidate: candidate[0], reverse=True):
        if matches[index] is None and record.id not in matched_ids:
            matches[index] = record
            matched_ids.add(record.id)
    return matches


def is_same_fault(new: Incident, stored: Incident) -> bool:
    return new.start < stored.end and stored.start < new.end and _get_category(new) == _get_category(stored)


def _get_category(incident: Incident) -> str:
    return "meter fault" if incident.is_meter_fault else "high" if incident.excess > 0 else "low"


def _rank_match(new: Incident, record: IncidentRecord) -> tuple[bool, bool, bool, float, bool]:
    """Return a sort key, highest for the best match. When two incidents merge, the record with decisions wins."""
    stored = record.incident
    overlap = min(new.end, stored.end) - max(new.start, stored.start)
    return (
        new.raised == stored.raised and not record.is_withdrawn,
        _get_category(new) == _get_category(stored),
        bool(record.history),
        overlap / max(new.end - new.start, stored.end - stored.start, pd.Timedelta(seconds=1)),
        new.kind == stored.kind,
    )
