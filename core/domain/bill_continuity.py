"""Gaps and overlaps between a meter's bills."""

from dataclasses import dataclass
from datetime import date, timedelta
from itertools import accumulate

from .bill import Bill, BilledMeter


@dataclass(frozen=True)
class DateSpan:
    start: date
    end: date
    """Exclusive."""
    next_bill: Bill
    """The bill that starts after the gap, or at the start of the overlap."""

    @property
    def day_count(self) -> int:
        return (self.end - self.start).days

    @property
    def last_day(self) -> date:
        return self.end - timedelta(1)


def find_gaps(meter: BilledMeter) -> list[DateSpan]:
    """Return the dates between the first and the last bill that no bill covers."""
    return [DateSpan(end, bill.start, bill) for end, bill in _pair_with_earlier_end(meter) if end < bill.start]


def find_overlaps(meter: BilledMeter) -> list[DateSpan]:
    """Return the dates that a bill charges for although an earlier one covers them."""
    pairs = _pair_with_earlier_end(meter)
    return [DateSpan(bill.start, min(end, bill.end), bill) for end, bill in pairs if end > bill.start]


def _pair_with_earlier_end(meter: BilledMeter) -> list[tuple[date, Bill]]:
    return list(zip(accumulate((bill.end for bill in meter.bills), max), meter.bills[1:], strict=False))
