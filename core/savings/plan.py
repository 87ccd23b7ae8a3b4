"""The dates over which each meter of a project is measured, and the meters that the works did not affect."""

from collections.abc import Collection
from dataclasses import dataclass
from datetime import date, timedelta

from ..domain.config import SiteConfig
from ..domain.project import MAX_DATE, MIN_DATE, NonRoutineEvent, Project
from ..domain.site import Site

_DAY = timedelta(1)
DEFAULT_BASELINE_DAYS = 365
DUPLICATE_EVENT_DAYS = 7
"""Adjustments of a main meter and its sub-meter whose first dates differ by at most this are the same event."""


@dataclass(frozen=True)
class Plan:
    """Inclusive limits on the dates of one meter's measurement."""

    meter: str
    baseline_first: date
    baseline_last: date
    reporting_first: date
    reporting_last: date
    max_baseline_days: int | None = None
    """If set, the baseline is only the most recent days within its limits."""
    events: tuple[NonRoutineEvent, ...] = ()
    is_limited_by_earlier_project: bool = False
    is_limited_by_later_project: bool = False


def plan_project(site: Site, project: Project) -> list[Plan]:
    """Return a plan for each meter. A stored project's periods stop at another's works, so no saving counts twice."""
    others = [each for each in site.projects.values() if each.name != project.name]
    return [_plan_meter(site, project, meter, others * (project in site.projects.values())) for meter in project.meters]


def _plan_meter(site: Site, project: Project, meter: str, others: list[Project]) -> Plan:
    baseline_first, baseline_last = project.baseline or (MIN_DATE, project.works_start - _DAY)
    reporting_first, reporting_last = project.reporting or (project.works_end + _DAY, MAX_DATE)
    related, first, last = find_related_meters(site, [meter]), baseline_first, reporting_last
    for other in (each for each in others if related.intersection(each.meters)):
        if (other.works_start, other.name) < (project.works_start, project.name):
            first = max(first, other.works_end + _DAY)
        elif other.works_start > project.works_end:
            last = min(last, other.works_start - _DAY)
    units = {name: each.unit for name, each in site.all_meters.items()}
    return Plan(
        meter,
        first,
        baseline_last,
        reporting_first,
        last,
        max_baseline_days=None if project.baseline else DEFAULT_BASELINE_DAYS,
        events=tuple(
            each for each in _collect_events(site, project, meter) if units.get(each.meter) == units.get(meter)
        ),
        is_limited_by_earlier_project=first > max(baseline_first, baseline_last - DEFAULT_BASELINE_DAYS * _DAY),
        is_limited_by_later_project=last < reporting_last,
    )


def _collect_events(config: SiteConfig, project: Project, meter: str) -> tuple[NonRoutineEvent, ...]:
    """Return the events of `meter`, and the adjustments of its sub-meters, whose change its readings include."""
    events = [event for event in project.events if event.meter == meter]
    adjusted_dates = [event.first for event in events if event.daily_change is not None]
    return (
        *events,
        *(
            event
            for sub_meter, meter_config in config.meter_configs.items()
            if meter_config.main_meter == meter
            for event in _collect_events(config, project, sub_meter)
            if event.daily_change is not None
            and all(abs((event.first - first).days) > DUPLICATE_EVENT_DAYS for first in adjusted_dates)
        ),
    )


def list_main_meters(config: SiteConfig, meter: str) -> list[str]:
    """Return the meters whose readings include those of `meter`, nearest first."""
    main_meter = config.get_meter_config(meter).main_meter
    return [main_meter, *list_main_meters(config, main_meter)] if main_meter else []


def find_related_meters(config: SiteConfig, meters: Collection[str]) -> set[str]:
    """Return `meters` with their main meters and sub-meters at any depth: all whose readings their works change."""
    main_meters = {main for meter in meters for main in list_main_meters(config, meter)}
    sub_meters = {sub for sub in config.meter_configs if any(main in meters for main in list_main_meters(config, sub))}
    return {*meters, *main_meters, *sub_meters}


def select_top_level_meters(config: SiteConfig, meters: Collection[str]) -> list[str]:
    """Return those of `meters` that no other of them includes."""
    return [meter for meter in meters if not any(main in meters for main in list_main_meters(config, meter))]
