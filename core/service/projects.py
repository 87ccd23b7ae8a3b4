"""A stored site's projects, and their savings."""

from collections.abc import Collection, Iterable
from dataclasses import replace
from datetime import date
from itertools import chain, count

from ..domain.config import SiteConfig
from ..domain.config_merge import EditConflictError
from ..domain.project import MAX_DATE, MAX_NAME_LENGTH, MIN_DATE, Project
from ..errors import MeterwatchError, require
from ..savings.measurement import measure_meter
from ..savings.meter_savings import MeterSavings
from ..savings.plan import DEFAULT_BASELINE_DAYS, Plan
from ..savings.project_savings import ProjectSavings, VerifiedSavings, measure_project, sum_verified_savings
from ..storage.meters import read_meter_names
from ..storage.sites import read_config, write_config
from .placebo import load_placebo_table
from .site_service import SiteService


def list_projects(service: SiteService) -> list[Project]:
    """Return the projects, latest works first. A restricted user sees those whose meters are all theirs."""
    return sorted(service.load_config().projects.values(), key=lambda each: (each.works_end, each.name), reverse=True)


def save_project(service: SiteService, project: Project, *, replacing: Project | None = None) -> None:
    """Add `project`, or store it in place of `replacing`, which must not have changed since it was read."""
    with service.begin_write({*project.meters, *(replacing.meters if replacing else ())}) as transaction:
        config, known_meters = read_config(transaction), read_meter_names(transaction)
        for meter in set(project.meters) - set(replacing.meters if replacing else ()):
            require(meter in known_meters, "meters", f"meters of {service.name}", meter)
        projects = _remove_project(config, replacing) if replacing else config.projects
        if project.name in projects:
            raise MeterwatchError(f"There is already a project named {project.name}; choose another name.", "name")
        write_config(transaction, replace(config, projects={**projects, project.name: project}))


def find_project_for_works(service: SiteService, meters: Collection[str], day: date) -> Project | None:
    """Return the project that has all of `meters` and had works on `day`."""
    projects = (each for each in list_projects(service) if each.works_start <= day <= each.works_end)
    return next((each for each in projects if set(each.meters).issuperset(meters)), None)


def create_project_for_works(
    service: SiteService, name: str, meters: tuple[str, ...], day: date, promised_saving: float, unit: str
) -> Project:
    """Store works that took only `day`, such as a finished opportunity. A name that is in use gets a number."""
    stem, used_names = (
        " ".join(name.split())[: MAX_NAME_LENGTH - 10],
        service.get_system_service().load_config().projects,
    )
    name = next(each for each in chain([stem], (f"{stem} ({n})" for n in count(2))) if each not in used_names)
    project = Project(name, meters, day, day, promised_saving=promised_saving, promised_unit=unit)
    save_project(service, project)
    return project


def delete_project(service: SiteService, project: Project) -> None:
    with service.begin_write(project.meters) as transaction:
        config = read_config(transaction)
        write_config(transaction, replace(config, projects=_remove_project(config, project)))


def _remove_project(config: SiteConfig, project: Project) -> dict[str, Project]:
    if config.projects.get(project.name) != project:
        raise EditConflictError(
            f"Someone else changed or deleted {project.name}, so nothing was saved. Review it, then repeat your change."
        )
    return {name: each for name, each in config.projects.items() if name != project.name}


def measure_projects(service: SiteService, projects: Iterable[Project] | None = None) -> list[ProjectSavings]:
    """Return the savings of `projects`, by default `list_projects`. Only their own meters' readings are loaded."""
    if not (projects := list_projects(service) if projects is None else list(projects)):
        return []
    ratios: dict[str, dict[str, tuple[float, ...]]] = {}
    for (name, meter), rows in load_placebo_table(service).groupby(["project", "meter"]):
        ratios.setdefault(str(name), {})[str(meter)] = tuple(rows["ratio"])
    meters = {meter for project in projects for meter in project.meters} & service.list_meter_names()
    site = service.get_system_service().load_site(meters)  # a project that the user cannot see may limit the dates
    return [measure_project(site, project, ratios.get(project.name, {})) for project in projects]


def measure_latest_baselines(service: SiteService, meters: Collection[str]) -> list[MeterSavings]:
    """Return each meter's baseline for works after its last reading, which gives its `min_provable_fraction`."""
    site = service.load_site(meters)
    return [
        measure_meter(site, Plan(name, MIN_DATE, MAX_DATE, MAX_DATE, MAX_DATE, DEFAULT_BASELINE_DAYS))
        for name in meters
    ]


def load_verified_savings(service: SiteService, first: date, last: date) -> VerifiedSavings:
    """Return the savings of all projects from `first` to `last`, inclusive."""
    return sum_verified_savings(measure_projects(service), first, last)
