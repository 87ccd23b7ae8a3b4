"""A stored incident: its permanent id, and the decisions that users have made about it."""

from dataclasses import dataclass
from datetime import date, timedelta
from enum import StrEnum
from typing import Literal

import pandas as pd

from ..formatting import format_date
from .incident import Incident
from .time import get_local_midnight


class Verdict(StrEnum):
    REAL_FAULT = "real fault"
    FIXED = "fixed"
    EXPECTED_EVENT = "expected event"
    NEW_NORMAL = "new normal"
    FALSE_ALARM = "false alarm"


Action = Verdict | Literal["assign", "snooze"]


@dataclass(frozen=True)
class Decision:
    """One entry of an incident's history. A decision about a group has the same `id` on each of its incidents."""

    id: int
    action: Action
    incident_snapshot: Incident
    created_at: pd.Timestamp
    day: date | None = None
    """Fixed on, expected until, normal from or snoozed until, depending on `action`."""
    person: str = ""
    """The assignee."""
    note: str = ""
    author: str = ""
    undone_by: str | None = None
    """None unless it was undone; empty if that user was not signed in."""

    @property
    def is_undone(self) -> bool:
        return self.undone_by is not None

    @property
    def effective_until(self) -> pd.Timestamp:
        """The end of `day`, or of the incident's last day. A fault may persist until the end of the day of its fix."""
        end = self.incident_snapshot.end
        last_day = self.day or (end - pd.Timedelta(seconds=1)).date()
        return get_local_midnight(last_day + timedelta(1), end.tz).tz_convert(end.tz)

    @property
    def summary(self) -> str:
        if self.action == "assign":
            return f"Assigned to {self.person or 'nobody'}"
        label = "Snoozed" if self.action == "snooze" else self.action.capitalize()
        preposition = {Verdict.FIXED: "on", Verdict.NEW_NORMAL: "from"}.get(self.action, "until")  # type: ignore[arg-type]
        return f"{label} {preposition} {format_date(self.day)}" if self.day else label


@dataclass(frozen=True)
class IncidentRecord:
    id: int
    incident: Incident
    is_withdrawn: bool = False
    """Whether the latest evaluation no longer detects it, for example after a correction or a verdict."""
    history: tuple[Decision, ...] = ()
    """Oldest first."""

    def _find_latest_decision(self, *actions: Action) -> Decision | None:
        return next((each for each in reversed(self.history) if each.action in actions and not each.is_undone), None)

    @property
    def verdict_decision(self) -> Decision | None:
        """The decision that set the current verdict."""
        return self._find_latest_decision(*Verdict) if self.history else None

    @property
    def verdict(self) -> Verdict | None:
        return Verdict(decision.action) if (decision := self.verdict_decision) else None

    @property
    def assignee(self) -> str:
        return decision.person if (decision := self._find_latest_decision("assign")) else ""

    @property
    def snoozed_until(self) -> date | None:
        return decision.day if (decision := self._find_latest_decision("snooze")) else None

    def is_snoozed(self, today: date) -> bool:
        return (self.snoozed_until or today) > today

    @property
    def is_accepted(self) -> bool:
        """Whether its verdict makes the model treat this use as normal."""
        return self.verdict in (Verdict.EXPECTED_EVENT, Verdict.NEW_NORMAL)

    @property
    def is_dismissed(self) -> bool:
        """Whether its verdict says that it is not a fault, or it is withdrawn and has no verdict."""
        if self.verdict is None:
            return self.is_withdrawn
        return self.verdict not in (Verdict.REAL_FAULT, Verdict.FIXED)

    @property
    def has_open_assignment(self) -> bool:
        """Whether it is assigned, and no verdict has closed it: any but "real fault" does."""
        return bool(self.assignee) and self.verdict in (None, Verdict.REAL_FAULT)

    def needs_attention(self, today: date) -> bool:
        """Return whether it is assigned, has no verdict or is an ongoing fault, even after a fix, unless snoozed."""
        if self.is_snoozed(today):
            return False
        if self.has_open_assignment:
            return True
        if self.is_withdrawn or self.incident.explanation:
            return False
        if (decision := self.verdict_decision) is None:
            return True
        outlasts_fix = decision.action == Verdict.FIXED and self.incident.end > decision.effective_until
        return self.incident.is_open and (decision.action == Verdict.REAL_FAULT or outlasts_fix)
