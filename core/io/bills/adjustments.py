"""Reducing a file's rows to one bill for each period: credits, rebills, repeats and parts."""

import math
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import replace
from datetime import date

from ...domain.bill import Bill

Reporter = Callable[[str, Bill], None]
"""Receives the outcome of an adjustment, and the bill that it concerns."""
_MAX_CREDIT_AGE = 36
"""A credit is matched with at most this many earlier rows."""


def cancel_reversals(rows: Sequence[Bill], report: Reporter) -> list[Bill]:
    """Return `rows` without each credit that reverses one bill, or all the bills, within its period."""
    kept = dict(enumerate(rows))
    for index, credit in enumerate(rows):
        if credit.quantity >= 0:
            continue
        covered = [i for i, row in kept.items() if row.quantity >= 0 and _is_within(row, credit)]
        shorter = [i for i in covered if rows[i].day_count < credit.day_count]
        for indices in (*([i] for i in covered), shorter):
            if math.isclose(sum(rows[i].quantity for i in indices), -credit.quantity):
                kept = {i: row for i, row in kept.items() if i != index and i not in indices}
                report("cancelled by a credit", rows[indices[0]])
                break
    return list(kept.values())


def redate_reversals(days: Sequence[int], quantities: Sequence[float]) -> list[int]:
    """Return `days`, with the date of the bill that a credit reverses for that credit and for its rebill.

    It is for rows in date order that have only the date of issue. A rebill has its credit's date.
    """
    original_days = {}
    for index, quantity in enumerate(quantities):
        earlier = range(index - 1, max(index - _MAX_CREDIT_AGE, -1), -1) if quantity < 0 else ()
        if (match := next((i for i in earlier if quantities[i] == -quantity), None)) is not None:
            original_days[days[index]] = days[match]
    return [original_days.get(day, day) for day in days]


def combine_periods(rows: Sequence[Bill], has_parts: bool, report: Reporter) -> list[Bill]:
    """Return one bill for each period of `rows`, which are in order of issue."""
    by_period: dict[tuple[date, date], Bill] = {}
    is_adjusted = defaultdict(bool, {(row.start, row.end): True for row in rows if row.quantity < 0})
    for row in rows:
        period = row.start, row.end
        if (earlier := by_period.get(period)) is None:
            by_period[period] = row
        elif has_parts or is_adjusted[period] or (not (row.quantity and earlier.quantity) and row != earlier):
            by_period[period] = _add_rows(earlier, row)
            if not has_parts:
                report("adjusted by another row of the same period", row)
        else:
            by_period[period] = earlier if row.is_estimated and not earlier.is_estimated else row
            is_repeat = (row.quantity, row.cost) == (earlier.quantity, earlier.cost)
            report("listed twice, counted once" if is_repeat else "billed again, of which one version was kept", row)
    bills = list(by_period.values())
    rebilled = [bill for bill in bills if bill.is_estimated and is_rebilled(bill, bills)]
    for bill in rebilled:
        report("estimated, and replaced by a bill for a longer period", bill)
    return [bill for bill in bills if bill not in rebilled]


def is_rebilled(bill: Bill, others: Sequence[Bill]) -> bool:
    return any(other is not bill and _is_within(bill, other) for other in others)


def _is_within(bill: Bill, other: Bill) -> bool:
    return other.start <= bill.start and bill.end <= other.end


def _add_rows(first: Bill, second: Bill) -> Bill:
    costs = [row.cost for row in (first, second) if row.cost is not None]
    total = round(first.quantity + second.quantity, 9)
    is_estimated = first.is_estimated or second.is_estimated
    return replace(first, quantity=total, cost=round(sum(costs), 6) if costs else None, is_estimated=is_estimated)
