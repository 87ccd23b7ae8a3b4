"""The placebo test: the apparent savings of meters that had no works, over the same dates."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from datetime import timedelta
from functools import cache
from zlib import crc32

from ..domain.config import SiteConfig
from ..domain.meter import Commodity, MeterLike
from ..domain.project import Project
from ..domain.site import Site
from .measurement import measure_meter
from .plan import DEFAULT_BASELINE_DAYS, Plan, find_related_meters, plan_project

MAX_PLACEBO_COUNT = 40


def compute_placebo_ratios(site: Site, project: Project) -> dict[str, tuple[float, ...]]:
    """Return, for each meter of `project`, each comparable untreated meter's absolute error over its half-width."""
    meters, untreated = site.all_meters, list_untreated_meters(site, site.all_meters, project)

    @cache
    def compute_ratio(plan: Plan) -> float | None:
        savings = measure_meter(site, plan).savings
        return (
            abs(savings.value) / (savings.upper - savings.value) if savings and savings.upper > savings.value else None
        )

    def iterate_ratios(plan: Plan) -> Iterator[float]:
        for name in _select_comparable(meters, untreated, meters[plan.meter].commodity):
            if (ratio := compute_ratio(replace(plan, meter=name, events=()))) is not None:
                yield ratio

    plans = plan_project(site, project)
    return {plan.meter: tuple(sorted(iterate_ratios(plan))) for plan in plans if plan.meter in meters}


def list_placebo_inputs(config: SiteConfig, meters: Mapping[str, MeterLike], project: Project) -> list[str]:
    """Return those of `meters` whose readings or bills `compute_placebo_ratios` needs."""
    treated, untreated = (
        [name for name in project.meters if name in meters],
        list_untreated_meters(config, meters, project),
    )
    commodities = dict.fromkeys(meters[name].commodity for name in treated)
    return [*treated, *(name for each in commodities for name in _select_comparable(meters, untreated, each))]


def _select_comparable(meters: Mapping[str, MeterLike], untreated: list[str], commodity: Commodity) -> list[str]:
    return [name for name in untreated if meters[name].commodity == commodity][:MAX_PLACEBO_COUNT]


def list_untreated_meters(config: SiteConfig, meters: Iterable[str], project: Project) -> list[str]:
    """Return the `meters` that no works affected during the periods of `project`, in a fixed pseudo-random order.

    Works affect a treated meter's main meters, its sub-meters, and the other meters of its building.
    """
    first = project.baseline[0] if project.baseline else project.works_start - timedelta(DEFAULT_BASELINE_DAYS)
    concurrent = (
        other
        for other in config.projects.values()
        if other.works_end >= first and (not project.reporting or other.works_start <= project.reporting[1])
    )
    treated = {meter for each in (project, *concurrent) for meter in each.meters}
    related, buildings = find_related_meters(config, treated), config.group_by_building(treated)
    names = (name for name in meters if name not in related and config.get_building(name).name not in buildings)
    return sorted(names, key=lambda name: crc32(name.encode()))
