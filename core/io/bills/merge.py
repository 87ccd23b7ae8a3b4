"""Merging a meter's later bills into its earlier ones."""

from dataclasses import replace
from datetime import timedelta
from itertools import pairwise

from ...domain.bill import Bill, BilledMeter
from ...errors import MeterwatchError
from .adjustments import is_rebilled


def merge_billed_meters(earlier: BilledMeter, later: BilledMeter) -> BilledMeter:
    """Return `earlier` with the bills of `later`.

    A bill replaces its earlier version, and the estimated bills within its period. Any other overlap is kept.
    """
    require_same_unit(earlier, later)
    versions = {bill: find_version(bill, earlier) for bill in later.bills}
    replaced = set(versions.values())
    kept = [b for b in earlier.bills if b not in replaced and not (b.is_estimated and is_rebilled(b, later.bills))]
    new = [_update_bill(old, bill) if old else bill for bill, old in versions.items()]
    bills = sorted([*kept, *new], key=lambda bill: (bill.start, bill.end))
    for index, (first, second) in enumerate(pairwise(bills)):
        if (first in versions) != (second in versions):
            bills[index : index + 2] = _join_periods(bills[index], second)
    return replace(earlier, bills=tuple({(bill.start, bill.end): bill for bill in bills}.values()))


def require_same_unit(earlier: BilledMeter, later: BilledMeter) -> None:
    if earlier.unit != later.unit:
        problem = f"The bills of {earlier.name} are in {earlier.unit}, but the new ones are in {later.unit}"
        raise MeterwatchError(f"{problem}; give the new ones another meter name, or correct their unit.", "unit")


def find_version(bill: Bill, meter: BilledMeter) -> Bill | None:
    """Return the bill of `meter` with the period of `bill`, allowing for dates that were inferred from other rows."""
    for other in meter.bills:
        is_same_start, end_offset = bill.start == other.start, abs((bill.end - other.end).days)
        if bill.has_inferred_dates or other.has_inferred_dates:
            is_match = not end_offset or (is_same_start and end_offset < min(bill.day_count, other.day_count) / 2)
        else:
            is_match = is_same_start and end_offset <= 1  # one bill alone does not show whether its end is inclusive
        if is_match:
            return other
    return None


def count_bill_changes(stored: BilledMeter | None, new: BilledMeter) -> tuple[int, int, int]:
    """Return how many bills of `new` have no version in `stored`, differ from that version, and equal it."""
    pairs = [(old, bill) for bill in new.bills if stored and (old := find_version(bill, stored))]
    is_same_unit = stored is not None and stored.unit == new.unit
    unchanged_count = sum(is_same_unit and _update_bill(old, bill) == old for old, bill in pairs)
    return len(new.bills) - len(pairs), len(pairs) - unchanged_count, unchanged_count


def _update_bill(old: Bill, new: Bill) -> Bill:
    """Return `new`, with what only `old` states. Its dates are kept unless they were inferred and the new are not."""
    dated = new if old.has_inferred_dates and not new.has_inferred_dates else old
    return replace(
        dated,
        quantity=new.quantity,
        cost=old.cost if new.cost is None and new.quantity == old.quantity else new.cost,
        is_estimated=new.is_estimated,
        temperature_c=old.temperature_c if new.temperature_c is None else new.temperature_c,
    )


def _join_periods(first: Bill, second: Bill) -> tuple[Bill, Bill]:
    """Return consecutive bills of two files, without a small gap or overlap that comes from inferring their dates."""
    offset = (second.start - first.end).days
    if second.has_inferred_dates and abs(offset) < min(first.day_count, second.day_count) / 2:
        return first, replace(second, start=first.end)
    if offset == -1 and first.day_count > 1:
        return replace(first, end=first.end - timedelta(1)), second
    return first, second
