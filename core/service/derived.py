"""Slow tables by meter, which are stored, and updated only for the buildings whose inputs have changed."""

import operator
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from datetime import date, timedelta
from functools import cache, cached_property
from itertools import groupby

import pandas as pd

from ..analytics.reporting_period import ReportingPeriod, find_stored_period, truncate_site
from ..domain.meter import MeterSummary
from ..domain.site import Site
from ..domain.time import get_local_midnight
from ..parallel import map_parallel
from ..storage.bills import read_billed_meter_summaries, read_billed_meters
from ..storage.changes import Changes, read_change_marker, read_changes
from ..storage.database import SiteTransaction
from ..storage.derived_tables import hash_inputs, read_derived_table, write_derived_table
from ..storage.meters import read_meter, read_meter_summaries
from .cache import RESULT_CACHE
from .loading import read_site
from .site_service import SiteService

_JOB_READING_COUNT = 400_000
_MIN_READING_COUNT = 16_000
"""A meter with fewer readings takes about as long."""
_LOADED_JOB_COUNT = 10
"""The readings of this many jobs are in memory at once."""


@dataclass(frozen=True)
class SiteOutline:
    """A stored site without its readings and bills."""

    site: Site
    metered: dict[str, MeterSummary]
    billed: dict[str, MeterSummary]

    @cached_property
    def meters(self) -> dict[str, MeterSummary]:
        """In the order of `Site.all_meters`."""
        return self.metered | {name: each for name, each in self.billed.items() if name not in self.metered}

    @cached_property
    def period(self) -> ReportingPeriod:
        return find_stored_period(self.metered, self.billed)


@dataclass(frozen=True)
class TablePlan:
    compute: Callable[[Site], pd.DataFrame]
    """It receives some whole buildings with their sub-meters, and returns their rows, which have a column `meter`."""
    keys: Mapping[str, object]
    """For each meter to load, its inputs other than its data, type, calendar, building's name and main meter."""
    cutoff: date | None = None
    """`compute` receives no readings and weather after this date."""
    last_dates: Mapping[str, date] = field(default_factory=dict)
    """The date after which `compute` ignores the readings and the weather of a meter. The default is `cutoff`."""


def read_outline(transaction: SiteTransaction) -> SiteOutline:
    site = read_site(transaction, [])
    metered, billed = (
        {name: site.apply_meter_type(each) for name, each in read_summaries(transaction).items()}
        for read_summaries in (read_meter_summaries, read_billed_meter_summaries)
    )
    return SiteOutline(site, metered, billed)


def load_derived_table(
    service: SiteService, name: str, make_plan: Callable[[SiteOutline], TablePlan], key: object = None
) -> pd.DataFrame:
    """Return the table `name` in the order of the meters, without an index and with timestamps in UTC.

    `make_plan` is called if the site's revision, its config or `repr(key)` has changed. It receives the whole site,
    and a restricted `service` receives the rows of its meters.
    """
    with RESULT_CACHE.lock_entry((service.database.path, service.id, name)):
        table = _update_table(service.get_system_service(), name, make_plan, key)
    return select_visible_rows(service, table)


def select_visible_rows(service: SiteService, table: pd.DataFrame) -> pd.DataFrame:
    if service.is_restricted:
        return table[table["meter"].isin(service.list_meter_names())].reset_index(drop=True)
    return table


def _update_table(
    service: SiteService, name: str, make_plan: Callable[[SiteOutline], TablePlan], key: object
) -> pd.DataFrame:
    inputs_name = f"inputs of {name}"
    with service.begin_read() as transaction:
        digest = hash_inputs(transaction.site_row["revision"], transaction.site_row["config"], key)
        if (table := read_derived_table(transaction, name, digest)) is not None:
            return table
        outline, marker = read_outline(transaction), read_change_marker(transaction)
        table, inputs = (read_derived_table(transaction, each, None) for each in (name, inputs_name))
        changes = None if inputs is None or inputs.empty else read_changes(transaction, inputs["marker"].iloc[0])
    plan = make_plan(outline)
    groups = _group_meters(outline.site, plan.keys)
    digests, frames = _hash_meter_inputs(outline, plan, groups), []
    if changes and table is not None and inputs is not None:
        current = {
            meter for meter, old in zip(inputs["meter"], inputs["digest"], strict=True) if digests.get(meter) == old
        }
        current -= _list_changed_meters(changes, plan, service.timezone)
        kept = {meter for group in groups if current.issuperset(group) for meter in group}
        frames, groups = [table[table["meter"].isin(kept)]], [group for group in groups if group[0] not in kept]
    frames += _compute_groups(service, outline, plan, groups)
    frames = [frame for frame in frames if len(frame)] or frames[-1:] or [plan.compute(outline.site)]
    ranks = {meter: rank for rank, meter in enumerate(outline.meters)}
    table = pd.concat(frames).sort_values("meter", key=lambda names: names.map(ranks), kind="stable")
    inputs = pd.DataFrame({"meter": list(digests), "digest": list(digests.values()), "marker": marker})
    # Data that has changed since `marker` is computed again by the next call, whether or not this one loaded it.
    with service.begin_write() as transaction:
        write_derived_table(transaction, inputs_name, digest, inputs)
        return write_derived_table(transaction, name, digest, table)


def _group_meters(site: Site, names: Iterable[str]) -> list[list[str]]:
    """Return the groups of `names` that are connected by a building or a main meter."""
    buildings = {name: site.get_building(name).name for name in names}
    parents: dict[str, str] = {}

    def find_root(building: str) -> str:
        while building in parents:
            building = parents[building]
        return building

    for name, main_meter in site.config.main_meters.items():
        if name in buildings and main_meter in buildings:
            root, main_root = find_root(buildings[name]), find_root(buildings[main_meter])
            parents |= {root: main_root} if root != main_root else {}
    groups: dict[str, list[str]] = {}
    for name, building in buildings.items():
        groups.setdefault(find_root(building), []).append(name)
    return list(groups.values())


def _hash_meter_inputs(outline: SiteOutline, plan: TablePlan, groups: list[list[str]]) -> dict[str, str]:
    """Return, for each meter, a digest of the inputs of its group other than readings, bills and weather."""
    site, hash_calendar, digests = outline.site, cache(hash_inputs), dict[str, str]()

    def list_inputs(name: str) -> object:
        config, calendar = site.get_meter_config(name), hash_calendar(site.get_calendar(name))
        position = site.get_building(name).name, config.main_meter
        return name, plan.keys[name], calendar, position, config.commodity, config.role

    for group in groups:
        digests |= dict.fromkeys(group, hash_inputs(plan.cutoff, *map(list_inputs, group)))
    return digests


def _list_changed_meters(changes: Changes, plan: TablePlan, timezone: str) -> set[str]:
    get_end = cache(lambda last_date: get_local_midnight(last_date + timedelta(1), timezone))

    def is_changed(name: str) -> bool:
        last_date = plan.last_dates.get(name, plan.cutoff)
        starts = filter(None, [changes.meters.get(name), changes.weather])
        return name in changes.bills or any(last_date is None or start < get_end(last_date) for start in starts)

    return set(filter(is_changed, plan.keys))


def _compute_groups(
    service: SiteService, outline: SiteOutline, plan: TablePlan, groups: list[list[str]]
) -> Iterator[pd.DataFrame]:
    jobs, total_count = dict[int, list[str]](), 0.0
    for group in groups:
        jobs.setdefault(int(total_count // _JOB_READING_COUNT), []).extend(group)
        for meter in map(outline.meters.__getitem__, group):
            total_count += max((meter.read_until - meter.first_reading) / meter.interval, _MIN_READING_COUNT)
    for _, numbers in groupby(jobs, lambda number: number // _LOADED_JOB_COUNT):
        with service.begin_read() as transaction:
            sites = [truncate_site(load_meters(transaction, outline, jobs[each]), plan.cutoff) for each in numbers]
        yield from map_parallel(operator.call, [(plan.compute, site) for site in sites])
        sites.clear()


def load_meters(transaction: SiteTransaction, outline: SiteOutline, names: list[str]) -> Site:
    """Return the site with the readings and bills of those `names` that it still has."""
    meters = {name: meter for name in names if (meter := read_meter(transaction, name))}
    return replace(outline.site, meters=meters, bills=read_billed_meters(transaction, names))
