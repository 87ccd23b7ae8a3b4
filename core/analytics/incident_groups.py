"""The incident records of one event, and the figures that every list of incidents shows for them."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping
from types import MappingProxyType

import pandas as pd

from ..domain.incident import Incident
from ..domain.incident_record import IncidentRecord
from ..domain.meter_tree import list_ancestors


class IncidentGroup(tuple[IncidentRecord, ...]):
    """The records of one event, costliest first, and those that a main meter's includes last."""

    main_meters: Mapping[str, str] = MappingProxyType({})

    @property
    def primary(self) -> IncidentRecord:
        """The costliest record, which represents the group."""
        return self[0]

    @property
    def incidents(self) -> list[Incident]:
        return [record.incident for record in self]

    @property
    def outermost_incidents(self) -> list[Incident]:
        """The incidents of `meters`."""
        meters = set(self.meters)
        return [incident for incident in self.incidents if incident.meter in meters]

    @property
    def meters(self) -> tuple[str, ...]:
        """The distinct meters, without those that are part of another of them."""
        return tuple(self._select_outermost(dict.fromkeys(incident.meter for incident in self.incidents)))

    @property
    def is_open(self) -> bool:
        return any(record.incident.is_open and not record.is_withdrawn for record in self)

    @property
    def is_urgent(self) -> bool:
        return any(incident.is_urgent for incident in self.incidents)

    @property
    def is_explained(self) -> bool:
        return all(incident.explanation for incident in self.incidents)

    @property
    def start(self) -> pd.Timestamp:
        return min(incident.start for incident in self.incidents)

    @property
    def end(self) -> pd.Timestamp:
        return max(incident.end for incident in self.incidents)

    @property
    def cost(self) -> float:
        """Counted once. Low use is a closure or a breakdown, so it is not a saving."""
        return sum(incident.counted_cost for incident in self.incidents if incident.cost > 0)

    @property
    def yearly_cost(self) -> float:
        """The sum over the outermost meters that have one. A meter's fragments of the event count once."""
        costs: dict[str, float] = {}
        for incident in self.incidents:
            if incident.yearly_cost:
                costs[incident.meter] = max(costs.get(incident.meter, 0), incident.yearly_cost)
        return sum(costs[name] for name in self._select_outermost(costs))

    @property
    def assignees(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(record.assignee for record in self if record.assignee))

    def select(self, predicate: Callable[[IncidentRecord], object]) -> "IncidentGroup":
        """Return some of the records, with their costs unchanged. `Ledger.select` counts those anew."""
        return _create_group(filter(predicate, self), self.main_meters)

    @property
    def uses_default_prices(self) -> bool:
        return any(incident.cost and incident.uses_default_prices for incident in self.incidents)

    def _select_outermost(self, meters: Mapping[str, object]) -> Iterator[str]:
        return (name for name in meters if meters.keys().isdisjoint(list_ancestors(name, self.main_meters)))


def build_groups(
    records: Iterable[IncidentRecord], labels: Iterable[Hashable], main_meters: Mapping[str, str]
) -> list[IncidentGroup]:
    """Group `records` by `labels`: open urgent events first, explained ones last, otherwise costliest first."""

    def rank_record(record: IncidentRecord) -> tuple[bool, bool, float, float]:
        incident = record.incident
        return not incident.is_urgent, bool(incident.counted_in), -abs(incident.cost), -incident.score

    def rank_group(group: IncidentGroup) -> tuple[bool, bool, float, float]:
        return not (group.is_urgent and group.is_open), group.is_explained, -group.cost, -group.primary.incident.score

    events = defaultdict(list)
    for record, label in zip(records, labels, strict=True):
        events[label].append(record)
    return sorted(
        (_create_group(sorted(each, key=rank_record), main_meters) for each in events.values()), key=rank_group
    )


def _create_group(records: Iterable[IncidentRecord], main_meters: Mapping[str, str]) -> IncidentGroup:
    group = IncidentGroup(records)
    group.main_meters = main_meters
    return group
