"""Group incidents into events: a main meter's with its sub-meters', and simultaneous ones across buildings."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import pairwise

import pandas as pd

from ..domain.incident import Incident
from ..domain.incident_kind import Kind
from ..domain.meter_tree import list_ancestors

MIN_EVENT_METERS = 3
MAX_START_DIFFERENCE = pd.Timedelta(hours=30)
MAX_CLOSURE_GAP = pd.Timedelta(days=5)
_LOW_KINDS = (Kind.LOWER, Kind.LOOKS_CLOSED)


def label_events(incidents: Sequence[Incident], main_meters: Mapping[str, str]) -> list[int]:
    """Return for each of the priced `incidents` a label, which those of one event share.

    A sub-meter's incident joins its main meter's. Incidents of one kind that start together on at least three meters,
    and on a fifth of all, are one event. A closure may spread over several days.
    """
    labels = list(range(len(incidents)))

    def find_root(index: int) -> int:
        while labels[index] != index:
            labels[index] = labels[labels[index]]
            index = labels[index]
        return index

    for first, second in [*_pair_simultaneous(incidents), *_pair_nested(incidents, main_meters)]:
        labels[find_root(second)] = find_root(first)
    return [find_root(index) for index in range(len(incidents))]


def _pair_simultaneous(incidents: Sequence[Incident]) -> Iterator[tuple[int, int]]:
    min_meters = max(MIN_EVENT_METERS, len({incident.meter for incident in incidents}) // 5)
    clusters: list[_Cluster] = []
    latest: dict[tuple[str, bool], _Cluster] = {}
    for index, incident in sorted(enumerate(incidents), key=lambda pair: pair[1].start):
        if incident.counted_in:
            continue
        # An urgent incident is no part of a closure that other meters show at the same time.
        family = incident.explanation or ("low" if incident.kind in _LOW_KINDS else incident.kind), incident.is_urgent
        if family not in latest or not latest[family].accepts(incident, min_meters):
            latest[family] = _Cluster()
            clusters.append(latest[family])
        latest[family].add(index, incident)
    for cluster in clusters:
        if len({each.meter for each in cluster.incidents}) >= min_meters:
            yield from pairwise(cluster.indices)


def _pair_nested(incidents: Sequence[Incident], main_meters: Mapping[str, str]) -> Iterator[tuple[int, int]]:
    """Pair a sub-meter's incident with the one that it is counted in, and with main meters' fragments of it."""
    by_meter: dict[tuple[str, str], list[int]] = defaultdict(list)
    for index, incident in enumerate(incidents):
        if incident.category != "no cost":
            by_meter[incident.meter, incident.category].append(index)
    for sub_index, sub in enumerate(incidents):
        path = [sub.meter, *list_ancestors(sub.meter, main_meters)]
        for child, name in pairwise(path):
            indices = [each for each in by_meter.get((name, sub.category), ()) if incidents[each].shares_day(sub)]
            overlaps = {
                each: min(incidents[each].end, sub.end) - max(incidents[each].start, sub.start) for each in indices
            }
            if name == sub.counted_in and overlaps:
                yield max(overlaps, key=overlaps.__getitem__), sub_index
            for index, overlap in overlaps.items():
                main = incidents[index]
                is_related = main.kind == sub.kind or child in dict(main.explained_by)
                if is_related and 2 * overlap >= main.end - main.start:
                    yield index, sub_index


@dataclass
class _Cluster:
    """Incidents of one kind, in order of start, that may be one event."""

    incidents: list[Incident] = field(default_factory=list)
    indices: list[int] = field(default_factory=list)
    latest_ends: dict[str, pd.Timestamp] = field(default_factory=dict)
    """The ends on the `MIN_EVENT_METERS` meters where it ends last."""
    is_long: bool = False

    def accepts(self, incident: Incident, min_meters: int) -> bool:
        is_low = incident.kind in _LOW_KINDS
        is_gradual = is_low or incident.explanation or incident.kind == Kind.BASELOAD_RISE
        tolerance = MAX_START_DIFFERENCE if is_gradual else pd.Timedelta(hours=3)
        if incident.start - self.incidents[0].start <= tolerance:
            return True
        is_closure = is_low and len(self.incidents) >= min_meters and (self.is_long or _is_long(incident))
        closed_count = sum(incident.start - end < MAX_CLOSURE_GAP for end in self.latest_ends.values())
        return is_closure and closed_count >= MIN_EVENT_METERS

    def add(self, index: int, incident: Incident) -> None:
        self.indices.append(index)
        self.incidents.append(incident)
        self.is_long |= _is_long(incident)
        self.latest_ends[incident.meter] = max(self.latest_ends.get(incident.meter, incident.end), incident.end)
        if len(self.latest_ends) > MIN_EVENT_METERS:
            del self.latest_ends[min(self.latest_ends, key=self.latest_ends.__getitem__)]


def _is_long(incident: Incident) -> bool:
    return incident.end - incident.start > MAX_START_DIFFERENCE
