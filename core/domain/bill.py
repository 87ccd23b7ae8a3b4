"""Utility bills, and the meter that they were issued for."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import date, datetime, timedelta
from functools import cached_property
from itertools import pairwise

import numpy as np
import pandas as pd

from ..errors import require, require_choice, require_number
from .meter import COMMODITIES, ROLES, UNITS, Commodity, Role

_DTYPES = {
    **{"start": "datetime64[s]", "end": "datetime64[s]", "quantity": "float", "cost": "float"},
    **{"is_estimated": "bool", "temperature_c": "float", "has_inferred_dates": "bool"},
}


@dataclass(frozen=True)
class Bill:
    """The quantity billed for the local dates from `start` up to, but not including, `end`."""

    start: date
    end: date
    quantity: float
    """In the meter's unit. It is negative where it refunds an earlier overestimate."""
    cost: float | None = None
    """As billed, in the site's currency."""
    is_estimated: bool = False
    temperature_c: float | None = None
    """The period's mean outdoor temperature, if the file gives that or its degree days."""
    has_inferred_dates: bool = False
    """The file gave only a month or the bill's date, so the meter may have been read some days from `end`."""

    def __post_init__(self) -> None:
        for name in ("start", "end"):
            day = getattr(self, name)
            require(isinstance(day, date) and not isinstance(day, datetime), name, "a date", day)
        require(self.start < self.end, "end", "after start", self.end)
        require_number("quantity", self.quantity)
        for name in ("cost", "temperature_c"):
            if (value := getattr(self, name)) is not None:
                require_number(name, value)

    @property
    def day_count(self) -> int:
        return (self.end - self.start).days

    @property
    def last_day(self) -> date:
        return self.end - timedelta(1)


@dataclass(frozen=True)
class BilledMeter:
    """A meter's bills, which are sorted by period. They may have gaps and overlaps, but no period occurs twice."""

    name: str
    bills: tuple[Bill, ...]
    unit: str = "kWh"
    commodity: Commodity = "electricity"
    role: Role = "consumption"

    def __post_init__(self) -> None:
        is_valid = isinstance(self.bills, Sequence) and all(isinstance(bill, Bill) for bill in self.bills)
        require(is_valid and self.bills, "bills", "a sequence of at least one Bill", type(self.bills).__name__)
        require_choice("unit", self.unit, UNITS)
        require_choice("commodity", self.commodity, COMMODITIES)
        require_choice("role", self.role, ROLES)
        object.__setattr__(self, "bills", tuple(sorted(self.bills, key=lambda bill: (bill.start, bill.end))))
        for earlier, later in pairwise(self.bills):
            if (earlier.start, earlier.end) == (later.start, later.end):
                require(False, "bills", "of distinct periods", f"two from {later.start} to {later.last_day}")

    @property
    def start(self) -> date:
        return self.bills[0].start

    @property
    def end(self) -> date:
        return max(bill.end for bill in self.bills)

    @cached_property
    def settled_bills(self) -> tuple[Bill, ...]:
        """The periods between actual readings: each run of estimated bills is summed with the bill that corrects it.

        A run that no contiguous actual bill follows is summed too, and stays estimated.
        """
        runs: list[list[Bill]] = []
        for bill in self.bills:
            if runs and runs[-1][-1].is_estimated and runs[-1][-1].end == bill.start:
                runs[-1].append(bill)
            else:
                runs.append([bill])
        return tuple(map(_sum_bills, runs))

    def spread_over_days(self) -> pd.DataFrame:
        """Return the `quantity` and billed `cost` of each local date from `start` to `end`, on a naive index.

        Each of `settled_bills` is spread evenly. A date without a bill is NaN, and one with two counts only the later.
        """
        values = np.full(((self.end - self.start).days, 2), np.nan)
        for bill in self.settled_bills:
            offset, cost = (bill.start - self.start).days, np.nan if bill.cost is None else bill.cost
            values[offset : offset + bill.day_count] = bill.quantity / bill.day_count, cost / bill.day_count
        return pd.DataFrame(values, pd.date_range(self.start, periods=len(values)), ["quantity", "cost"])


def tabulate_bills(bills: Iterable[Bill]) -> pd.DataFrame:
    """Return one row for each bill, with the fields of `Bill` as columns. Dates are naive timestamps; None is NaN."""
    rows = list(bills)
    return pd.DataFrame(
        {name: np.array([getattr(row, name) for row in rows], dtype) for name, dtype in _DTYPES.items()}
    )


def _sum_bills(bills: Sequence[Bill]) -> Bill:
    """Return the sum of contiguous `bills`. It has a cost or a temperature only if each of them has."""
    if len(bills) == 1:
        return bills[0]
    start, end = bills[0].start, bills[-1].end
    costs = [bill.cost for bill in bills if bill.cost is not None]
    weighted = [bill.temperature_c * bill.day_count for bill in bills if bill.temperature_c is not None]
    return Bill(
        start,
        end,
        sum(bill.quantity for bill in bills),
        sum(costs) if len(costs) == len(bills) else None,
        bills[-1].is_estimated,
        sum(weighted) / (end - start).days if len(weighted) == len(bills) else None,
        any(bill.has_inferred_dates for bill in bills),
    )
