"""An opportunity: one habit of one meter that costs money, and the text that is rendered from its facts."""

from dataclasses import dataclass
from datetime import date
from enum import StrEnum
from typing import Literal, get_args

from ..errors import require_choice, require_type
from .meter import Commodity

Status = Literal["open", "in progress", "done", "dismissed"]
STATUSES: tuple[Status, ...] = get_args(Status)


class OpportunityKind(StrEnum):
    BASELOAD = "baseload"
    PEER_BASELOAD = "baseload above like buildings"
    NIGHTS = "nights"
    WEEKENDS = "weekends"
    HOLIDAYS = "holidays"
    EARLY_START = "early start"
    LATE_STOP = "late stop"
    WARM_HEATING = "heating in warm weather"
    CLOSED_HEATING = "heating on closed days"
    CONTINUOUS_FLOW = "continuous water flow"
    PEAK_DEMAND = "peak demand"
    UNUSED_CAPACITY = "unused capacity"


DEMAND_KINDS = frozenset({OpportunityKind.PEAK_DEMAND, OpportunityKind.UNUSED_CAPACITY})
"""Their quantity is in kW, and is charged by the month."""


@dataclass(frozen=True)
class Progress:
    """What people have recorded about an opportunity."""

    status: Status = "open"
    owner: str = ""
    changed_on: date | None = None
    """The local date on which `status` was set."""

    def __post_init__(self) -> None:
        require_choice("status", self.status, STATUSES)
        require_type("owner", self.owner, str)

    @property
    def is_closed(self) -> bool:
        return self.status in ("done", "dismissed")


@dataclass(frozen=True)
class Opportunity:
    """`meter` and `kind` identify it. Amounts are for a year."""

    meter: str
    kind: OpportunityKind
    commodity: Commodity
    unit: str
    avoidable: float
    avoidable_lower: float
    avoidable_upper: float
    yearly_cost: float | None
    co2_kg: float | None
    """`yearly_cost` and `co2_kg` are None if no price or emission factor applies."""
    headline: str
    sentence: str
    checks: tuple[str, ...]
    last_date: date
    """The last of the 365 days that were assessed."""
    uses_default_prices: bool = False
    progress: Progress = Progress()

    def scale_to_range(self, amount: float) -> tuple[float, float]:
        """Return the bounds of an `amount` that is proportional to `avoidable`, such as `yearly_cost`."""
        return amount * self.avoidable_lower / self.avoidable, amount * self.avoidable_upper / self.avoidable
