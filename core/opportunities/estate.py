"""The estimates of all of a site's meters, as a table of quantities that can be stored."""

import json
from collections import defaultdict
from collections.abc import Generator, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from datetime import date
from itertools import chain

import numpy as np
import pandas as pd

from ..domain.config import SiteConfig
from ..domain.incident import Incident
from ..domain.meter import OUTPUT_ROLES, Meter, MeterLike, get_quantity_key
from ..domain.site import Site
from ..domain.time import DAY, YEAR
from .baseload import measure_baseload
from .estimate import Estimate
from .hourly import HourlyLoad, build_hourly_load
from .meter import MIN_DAY_COUNT, deduct_incidents, estimate_demand, estimate_meter, fill_gaps

MIN_PEER_COUNT = 4
"""Other buildings of the same type."""
LOWER_RATIO_RANGE, UPPER_RATIO_RANGE = (0.0, 0.8), (1.25, 2.0)
ESTIMATE_COLUMNS = ["meter", "kind", "avoidable", "lower", "upper", "last_date", "facts", "weekly_profile"]

_Estimates = tuple[HourlyLoad, list[Estimate]]


def tabulate_estimates(
    site: Site,
    incidents: Sequence[Incident],
    last_date: date | None = None,
    peer_targets: Mapping[str, np.ndarray] | None = None,
) -> pd.DataFrame:
    """Return one row for each estimate in the year up to `last_date`, without the waste of `incidents`.

    By default, `last_date` is that of the site's last reading, and `peer_targets` come from the meters of `site`.
    `facts` is JSON. `weekly_profile` splits `avoidable` between the 24 hours of weekdays and the 24 of weekends.
    """
    ends = [meter.readings.last_valid_index() for meter in site.meters.values()]
    last_dates = [end.tz_convert(site.timezone).date() for end in ends if isinstance(end, pd.Timestamp)]
    if not last_dates:
        return pd.DataFrame(columns=ESTIMATE_COLUMNS)
    last_date = last_date or max(last_dates)
    peer_targets = compute_peer_targets(site, last_date) if peer_targets is None else peer_targets
    results = estimate_site(
        site, last_date, (each for each in incidents if each.start.date() <= last_date), peer_targets
    )
    return pd.DataFrame(
        [_summarize(load, each) for load, estimates in results for each in estimates], columns=ESTIMATE_COLUMNS
    )


def estimate_site(
    site: Site, last_date: date, incidents: Iterable[Incident], peer_targets: Mapping[str, np.ndarray]
) -> Iterator[_Estimates]:
    """Yield each meter's load and estimates, sub-meters first. A main meter's load excludes their estimates."""
    sub_meters, incidents_by_meter = defaultdict(list), defaultdict(list)
    for sub_meter, main in site.main_meters.items():
        sub_meters[main].append(sub_meter)
    for incident in incidents:
        incidents_by_meter[incident.meter].append(incident)

    def visit_meter(
        name: str, inherited: list[Incident]
    ) -> Generator[_Estimates, None, tuple[np.ndarray, list[Incident]]]:
        """Yield the estimates of the tree under `name`, and return their sum by hour with its incidents."""
        meter, own = site.meters[name], incidents_by_meter[name]
        allocated, below = np.zeros((YEAR.days, 24)), []
        for sub_meter in sub_meters[name]:
            sub_allocated, sub_incidents = yield from visit_meter(
                sub_meter, list(_attribute_incidents([*inherited, *own], sub_meter))
            )
            if get_quantity_key(site.meters[sub_meter]) == get_quantity_key(meter):
                allocated += sub_allocated
                below += sub_incidents
        if _is_assessable(meter, last_date):
            load = build_hourly_load(site, name, last_date, own)
            rates, day_count = load.rates.copy(), min(len(load.dates), YEAR.days)
            rates[-day_count:] -= allocated[-day_count:]
            load = replace(load, rates=rates)
            estimates, related = estimate_meter(load, peer_targets.get(name)), [*own, *below, *inherited]
            allocated += sum(fill_gaps(load, estimate.excess) for estimate in estimates)
            estimates = deduct_incidents(load, estimates, related)
            yield load, estimates + estimate_demand(load, site.get_meter_config(name).supply_capacity_kw, related)
        return allocated, own + below

    for name in site.meters:
        if name not in site.main_meters:
            yield from visit_meter(name, [])


def compute_peer_targets(site: Site, last_date: date) -> dict[str, np.ndarray]:
    """Return the quartiles of like buildings' baseload per m², times the area, for each meter with enough peers."""
    baseloads = measure_baseloads(site, last_date, chain(*list_peer_groups(site, site.meters)))
    return derive_peer_targets(site, site.meters, baseloads)


def list_peer_groups(config: SiteConfig, meters: Mapping[str, MeterLike]) -> list[list[str]]:
    """Return the large enough groups of `meters` that have an area, one type of building and one quantity."""
    groups = defaultdict(list)
    for name in config.get_floor_areas(meters):
        if building_type := config.get_building(name).type:
            groups[building_type.casefold(), get_quantity_key(meters[name])].append(name)
    return [names for names in groups.values() if len(names) > MIN_PEER_COUNT]


def measure_baseloads(site: Site, last_date: date, names: Iterable[str]) -> dict[str, float]:
    """Return the baseload of each of `names` that has enough readings."""
    loads = (build_hourly_load(site, name, last_date) for name in names if _is_assessable(site.meters[name], last_date))
    return {each.meter.name: measure_baseload(each) for each in loads if each.is_counted.sum() >= MIN_DAY_COUNT}


def derive_peer_targets(
    config: SiteConfig, meters: Mapping[str, MeterLike], baseloads: Mapping[str, float]
) -> dict[str, np.ndarray]:
    """Return `compute_peer_targets` from the result of `measure_baseloads`."""
    areas, targets = config.get_floor_areas(meters), {}
    for group in list_peer_groups(config, meters):
        names = [name for name in group if name in baseloads]
        per_m2 = np.array([baseloads[name] / areas[name] for name in names])
        for index, name in enumerate(names if len(names) > MIN_PEER_COUNT else ()):
            targets[name] = np.quantile(np.delete(per_m2, index), [0.25, 0.5, 0.75]) * areas[name]
    return targets


def _is_assessable(meter: Meter, last_date: date) -> bool:
    if meter.role in OUTPUT_ROLES or meter.commodity == "count" or DAY % meter.interval or meter.readings.empty:
        return False
    first, last = (timestamp.date() for timestamp in meter.readings.index[[0, -1]])
    return bool((min(last, last_date) - max(first, last_date - YEAR)).days + 2 >= MIN_DAY_COUNT)


def _attribute_incidents(incidents: Iterable[Incident], sub_meter: str) -> Iterator[Incident]:
    """Yield the part of each of a main meter's `incidents` that was seen on `sub_meter`."""
    for incident in incidents:
        if fraction := dict(incident.explained_by).get(sub_meter):
            yield replace(incident, excess=incident.excess * fraction)


def _summarize(load: HourlyLoad, estimate: Estimate) -> tuple[object, ...]:
    excess, last_date = fill_gaps(load, estimate.excess), load.dates[-1]
    is_weekend = (last_date.day_of_week - np.arange(len(excess))[::-1]) % 7 >= 5
    profile = np.r_[excess[~is_weekend].sum(0), excess[is_weekend].sum(0)]
    avoidable, measured = estimate.demand_kw or excess.sum(), estimate.demand_kw or estimate.excess.sum()
    lower, upper = np.clip(estimate.lower_ratio, *LOWER_RATIO_RANGE), np.clip(estimate.upper_ratio, *UPPER_RATIO_RANGE)
    counts = {"day_count": estimate.excess.any(1).sum(), "read_day_count": load.is_counted.sum()}
    facts = {**counts, **estimate.facts, "has_opening_hours": load.has_opening_hours}
    text = json.dumps({name: float(value) for name, value in facts.items()})
    return load.meter.name, str(estimate.kind), avoidable, measured * lower, avoidable * upper, last_date, text, profile
