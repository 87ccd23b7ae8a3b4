"""Selection of incident records by a user's filter or by the site's alert settings."""

from collections.abc import Callable, Collection
from dataclasses import dataclass, fields
from datetime import date
from typing import Literal

import pandas as pd

from ..domain.incident_kind import Kind
from ..domain.incident_record import IncidentRecord
from .incident_groups import IncidentGroup
from .ledger import Ledger

Status = Literal["active", "open", "unreviewed", "dismissed"]

_STATUS_PREDICATES: dict[Status, Callable[[IncidentRecord], bool]] = {
    "active": lambda record: not record.is_dismissed,
    "open": lambda record: record.incident.is_open and not record.is_dismissed,
    "unreviewed": lambda record: not (record.verdict or record.is_dismissed or record.incident.explanation),
    "dismissed": lambda record: record.is_dismissed,
}
_DAYS_PER_MONTH = 365.25 / 12


@dataclass(frozen=True)
class IncidentFilter:
    """An empty `meters`, `kinds` or `assignees` matches all."""

    meters: Collection[str] = ()
    kinds: Collection[Kind] = ()
    status: Status = "active"
    since: date | None = None
    """The earliest end date."""
    min_cost: float = 0
    """It applies to the total of a group."""
    assignees: Collection[str] = ()
    """An empty name matches the records that are not assigned."""

    @property
    def active_count(self) -> int:
        """The number of criteria that are set."""
        return sum((getattr(self, field.name) or field.default) != field.default for field in fields(self))

    def select_groups(self, ledger: Ledger) -> list[IncidentGroup]:
        """Return the events of the matching records, with their waste counted once among them."""
        groups = ledger.select_groups(self._matches)
        return [group for group in groups if group.cost >= self.min_cost or group.is_urgent]

    def _matches(self, record: IncidentRecord) -> bool:
        incident = record.incident
        # A withdrawn record is not waste, but its assignment stays open until a verdict closes it.
        is_assigned_work = self.status == "active" and record.assignee in self.assignees and record.has_open_assignment
        return (
            (is_assigned_work or _STATUS_PREDICATES[self.status](record))
            and (not self.meters or incident.meter in self.meters)
            and (not self.kinds or incident.kind in self.kinds)
            and (not self.assignees or record.assignee in self.assignees)
            and (not self.since or incident.end.date() >= self.since)
        )


def compute_monthly_alert_rate(ledger: Ledger, daily_totals: pd.DataFrame) -> float:
    """Return the mean number of alerts per evaluated month. An event across several meters is one alert."""
    day_count = daily_totals.loc[daily_totals["is_evaluated"], "date"].nunique()
    alerts = ledger.select_groups(lambda each: not each.is_withdrawn and ledger.config.should_alert(each.incident))
    return len(alerts) / (max(day_count, 1) / _DAYS_PER_MONTH)
