"""The status of every bill of a site. The page, the digest and `check` all show this table."""

from collections.abc import Mapping
from enum import StrEnum
from typing import Any

import numpy as np
import pandas as pd

from ...domain.bill import BilledMeter, tabulate_bills
from ...domain.bill_continuity import find_gaps, find_overlaps
from ...domain.config import SiteConfig
from ...domain.meter import MeterLike
from ...domain.pricing import price_rows
from ...domain.site import Site
from ...errors import require_type
from .expectation import estimate_bills
from .reconciliation import reconcile_bills

RECENT_DAYS = 100
_MAX_UNCANCELLED_FRACTION = 0.4
_DTYPES: dict[str, Any] = {
    **{"meter": str, "start": "datetime64[s]", "end": "datetime64[s]", "status": str, "quantity": float, "unit": str},
    **{"cost": float, "is_estimated": bool, "bill_count": int, "expected": float, "lower": float, "upper": float},
    **{"has_weather": bool, "metered": float, "max_metered": float, "excess": float},
}


class BillStatus(StrEnum):
    NORMAL = "normal"
    UNCHECKED = "unchecked"
    CATCH_UP = "catch-up"
    """Out of line, but the bill beside it makes up for that, as after an estimate that is not marked as one."""
    OVERCHARGE = "more than metered"
    HIGH = "too high"
    LOW = "too low"
    OVERLAP = "overlap"
    GAP = "gap"


FLAGS = (BillStatus.OVERCHARGE, BillStatus.HIGH, BillStatus.OVERLAP, BillStatus.LOW, BillStatus.GAP)
"""The statuses that need a look, the most serious first."""
CONTINUITY_FLAGS = (BillStatus.OVERLAP, BillStatus.GAP)


def review_bills(site: Site) -> pd.DataFrame:
    """Return a row for each bill of `site`, and one for each gap and each overlap. See docs/bills.md for the columns.

    Estimated bills share one row with the bill that corrects them.
    """
    require_type("site", site, Site)
    frames = [frame for name in site.bills for frame in (_review_meter(site, name), _list_breaks(site.bills[name]))]
    frames = [frame for frame in frames if frame is not None] or [pd.DataFrame()]
    return pd.concat(frames, ignore_index=True).reindex(columns=list(_DTYPES)).astype(_DTYPES)


def list_flagged_bills(review: pd.DataFrame, config: SiteConfig, meters: Mapping[str, MeterLike]) -> pd.DataFrame:
    """Return the rows of `review` that need a look, newest first, with `excess_cost` and `is_recent`.

    An excess has the bill's own mean price or, without a billed cost, the tariff's. A flag is recent if it ends within
    `RECENT_DAYS` of the last bill in `review`.
    """
    flagged = review[review["status"].isin(FLAGS)].sort_values("end", ascending=False, kind="stable")
    at_tariff = price_rows(config, meters, flagged.assign(quantity=flagged["excess"]))["cost"]
    as_billed = flagged["excess"] * flagged["cost"] / flagged["quantity"].where(flagged["quantity"] > 0)
    is_recent = flagged["end"] >= review["end"].max() - pd.Timedelta(days=RECENT_DAYS)
    return flagged.assign(excess_cost=as_billed.fillna(at_tariff), is_recent=is_recent)


def get_flag_key(row: pd.Series) -> str:
    """Return the identity of a flagged `row` within its meter. A corrected bill has another."""
    return f"{row['status']} {row['start']:%Y-%m-%d} {row['end']:%Y-%m-%d} {row['quantity']:.3f}"


def _review_meter(site: Site, name: str) -> pd.DataFrame:
    meter = site.bills[name]
    bills, estimates = tabulate_bills(meter.settled_bills), estimate_bills(site, name)
    totals = reconcile_bills(meter, site.meters.get(name), site.timezone)
    columns = {str(key): each.to_numpy() for frame in (bills, estimates, totals) for key, each in frame.items()}
    quantity, expected, metered = columns["quantity"], columns["expected"], columns["metered"]
    is_overcharge = quantity > columns["max_metered"]
    is_high, is_low = quantity > columns["upper"], quantity < columns["lower"]
    conditions = {
        BillStatus.CATCH_UP: is_overcharge & _is_cancelled(quantity - metered, columns["start"], columns["end"]),
        BillStatus.OVERCHARGE: is_overcharge,
        # The readings confirm the use, and their incidents report it if it is abnormal.
        BillStatus.NORMAL: np.abs(quantity - metered) <= columns["max_metered"] - metered,
        BillStatus.HIGH: is_high,
        BillStatus.LOW: is_low,
        BillStatus.UNCHECKED: np.isnan(expected) & np.isnan(metered),
    }
    status = np.select(list(conditions.values()), list(map(str, conditions)), str(BillStatus.NORMAL)).astype(object)
    is_cancelled = _is_cancelled(quantity - expected, columns["start"], columns["end"])
    status[is_cancelled & np.isin(status, (BillStatus.HIGH, BillStatus.LOW))] = str(BillStatus.CATCH_UP)
    excess = np.where(np.isin(status, FLAGS), quantity - np.where(is_overcharge, metered, expected), np.nan)
    ends = [bill.end for bill in meter.bills]
    last_indices = [ends.index(bill.end) for bill in meter.settled_bills]
    counts = np.maximum(np.diff(last_indices, prepend=-1), 1)
    return pd.DataFrame(
        columns | {"meter": name, "unit": meter.unit, "status": status, "bill_count": counts, "excess": excess}
    )


def _is_cancelled(errors: np.ndarray, starts: np.ndarray, ends: np.ndarray) -> np.ndarray:
    """Return a mask of the bills whose error is mostly reversed by that of the previous or the next bill."""
    sums = np.where(ends[:-1] == starts[1:], np.abs(errors[:-1] + errors[1:]), np.nan)
    return np.asarray(np.fmin(np.r_[np.nan, sums], np.r_[sums, np.nan]) < _MAX_UNCANCELLED_FRACTION * np.abs(errors))


def _list_breaks(meter: BilledMeter) -> pd.DataFrame | None:
    """The quantity and the cost of an overlap are those of the later bill, prorated."""
    rows = []
    for status, spans in ((BillStatus.GAP, find_gaps(meter)), (BillStatus.OVERLAP, find_overlaps(meter))):
        for span in spans:
            bill = span.next_bill
            fraction = span.day_count / bill.day_count if status == BillStatus.OVERLAP else np.nan
            quantity, cost = fraction * bill.quantity, fraction * (np.nan if bill.cost is None else bill.cost)
            rows.append((pd.Timestamp(span.start), pd.Timestamp(span.end), str(status), quantity, quantity, cost))
    if not rows:
        return None
    frame = pd.DataFrame(rows, columns=["start", "end", "status", "quantity", "excess", "cost"])
    return frame.assign(meter=meter.name, unit=meter.unit, is_estimated=False, has_weather=False, bill_count=0)
