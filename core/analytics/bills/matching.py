"""Find bills that belong to a meter whose readings are stored under another name."""

from collections.abc import Collection, Iterator
from dataclasses import replace

import numpy as np
import pandas as pd

from ...baseline.periods import get_billed_periods, sum_daily_usage
from ...domain.bill import BilledMeter
from ...domain.meter import OUTPUT_ROLES, MeterLike
from ...domain.site import Site
from ...io.bills.merge import merge_billed_meters
from .reconciliation import MIN_COVERAGE, can_reconcile, get_conversion_range

_TOLERANCES = ((6, 0.01), (12, 0.02))
"""Each is a minimum bill count, and the maximum median relative error at that count."""
_SAME_BUILDING_TOLERANCE = (3, 0.05)
_MAX_OVERLAP_DAYS = 7


def can_match(billed: MeterLike, metered: MeterLike) -> bool:
    return billed.commodity == metered.commodity and can_reconcile(billed.unit, metered.unit)


def find_bill_matches(site: Site, excluded: Collection[str] = ()) -> dict[str, str]:
    """Map each meter with only bills, unless it is in `excluded`, to the meter whose readings agree best.

    A meter takes several sets of bills only if they are consecutive, as after a change of supplier.
    """
    matches: dict[str, str] = {}
    for _, name, match in sorted(_list_candidates(site, excluded)):
        others = (site.bills[each] for each in site.bills if matches.get(each, each) == match)
        if name not in matches and all(_is_consecutive(site.bills[name], each) for each in others):
            matches[name] = match
    return matches


def apply_bill_matches(site: Site, matches: dict[str, str]) -> Site:
    """Return `site` with the bills of each key of `matches` under its value."""
    bills: dict[str, BilledMeter] = {}
    for name, meter in site.bills.items():
        renamed = replace(meter, name=matches.get(name, name))
        bills[renamed.name] = merge_billed_meters(bills[renamed.name], renamed) if renamed.name in bills else renamed
    return replace(site, bills=bills)


def _is_consecutive(first: BilledMeter, second: BilledMeter) -> bool:
    overlap = min(first.end, second.end) - max(first.start, second.start)
    return first.unit == second.unit and overlap.days <= _MAX_OVERLAP_DAYS


def _list_candidates(site: Site, excluded: Collection[str]) -> Iterator[tuple[float, str, str]]:
    """Yield the median relative error, the billed meter and the meter with readings of each pair within tolerance."""
    billed = [each for name, each in site.bills.items() if name not in site.meters and name not in excluded]
    for commodity, unit, is_output in {(each.commodity, each.unit, each.role in OUTPUT_ROLES) for each in billed}:
        group = [
            each
            for each in billed
            if (each.commodity, each.unit, each.role in OUTPUT_ROLES) == (commodity, unit, is_output)
        ]
        metered = {
            name: each
            for name, each in site.meters.items()
            if can_match(group[0], each) and (each.role in OUTPUT_ROLES) == is_output
        }
        if not metered:
            continue
        daily = {name: sum_daily_usage(each, site.timezone).set_index("start") for name, each in metered.items()}
        table = pd.DataFrame({name: each["quantity"] for name, each in daily.items()}).sort_index()
        sums, counts = (
            np.pad(each.to_numpy().cumsum(axis=0), ((1, 0), (0, 0))) for each in (table.fillna(0), table.notna())
        )
        low, high = np.transpose([get_conversion_range(unit, each.unit) for each in metered.values()])
        buildings = np.array([site.get_building(name).name for name in metered])
        for meter in group:
            periods = get_billed_periods(meter).query("quantity > 0")
            starts, ends = (table.index.searchsorted(periods[column]) for column in ("start", "end"))
            coverage = (counts[ends] - counts[starts]) / (periods["end"] - periods["start"]).dt.days.to_numpy()[:, None]
            totals = (sums[ends] - sums[starts]) / np.where(coverage >= MIN_COVERAGE, coverage, np.nan)
            ratios = pd.DataFrame(totals / periods[["quantity"]].to_numpy(), columns=table.columns)
            factors = 1 / ratios.median().clip(1 / high, 1 / low)
            errors, bill_counts = (ratios * factors - 1).abs().median(), ratios.count()
            *is_within, is_near = (
                (bill_counts >= count) & (errors <= error) for count, error in (*_TOLERANCES, _SAME_BUILDING_TOLERANCE)
            )
            is_match = np.any(is_within, axis=0) | (is_near & (buildings == site.get_building(meter.name).name))
            yield from ((error, meter.name, str(name)) for name, error in errors[is_match].items())
