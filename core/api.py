"""The public Python interface. See docs/python.md."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from datetime import date, datetime, timedelta
from pathlib import Path
from typing import TYPE_CHECKING

from .analytics.annual import budgets
from .analytics.annual.review import YearReview, build_year_review
from .analytics.annual.usage import compute_annual_usage, count_ended_months
from .analytics.bills.matching import apply_bill_matches, find_bill_matches
from .analytics.bills.review import review_bills
from .analytics.league import LeagueTable, build_league_table, count_events
from .analytics.ledger import Ledger
from .analytics.overview import triage_incidents
from .analytics.period_usage import compute_period_usage
from .analytics.reporting_period import find_reporting_period, truncate_incidents, truncate_site
from .detection.sub_meter_inference import apply_inferred_main_meters, infer_main_meters
from .domain.bill import Bill, BilledMeter
from .domain.building import Building
from .domain.calendar import Calendar, WeeklyHours
from .domain.incident import Incident
from .domain.incident_kind import Explanation, Kind
from .domain.incident_record import IncidentRecord
from .domain.meter import OUTPUT_ROLES, Commodity, Meter, Role
from .domain.opportunity import Opportunity, OpportunityKind
from .domain.project import MAX_DATE, DateRange, NonRoutineEvent, Project
from .domain.settings import Forest, Settings, Windows
from .domain.site import Site
from .domain.tariff import Prices, Tariff, TariffChange, TimeOfUse
from .domain.time import require_timezone
from .domain.year import Year
from .errors import MeterwatchError, require, require_type
from .evaluation.metrics import scorecard
from .io.calendars.build import build_calendar, parse_day_ranges
from .io.calendars.school import read_calendar_file
from .io.meter_files import read_meter_files
from .io.read_options import ReadOptions
from .models.prediction import Prediction
from .opportunities.estate import tabulate_estimates
from .opportunities.ranking import opportunities_table, rank_opportunities, sum_avoidable_cost
from .pipeline import run_pipeline
from .pipeline.check import check_site
from .result import Result, incidents_table, predictions_table
from .savings import project_savings
from .savings.project_savings import ProjectSavings
from .savings.tables import tabulate_savings

if TYPE_CHECKING:
    from .service.source_fetching import FetchResult

__all__ = [
    "Bill",
    "BilledMeter",
    "Building",
    "Calendar",
    "Explanation",
    "Forest",
    "Incident",
    "Kind",
    "LeagueTable",
    "Ledger",
    "Meter",
    "MeterwatchError",
    "NonRoutineEvent",
    "Opportunity",
    "OpportunityKind",
    "Prediction",
    "Prices",
    "Project",
    "ProjectSavings",
    "ReadOptions",
    "Result",
    "Settings",
    "Site",
    "Tariff",
    "TariffChange",
    "TimeOfUse",
    "WeeklyHours",
    "Windows",
    "YearReview",
    "add_source",
    "build_ledger",
    "check",
    "fetch_sources",
    "find_opportunities",
    "incidents_table",
    "league_table",
    "load_ledger",
    "measure_project",
    "measure_savings",
    "opportunities_table",
    "predictions_table",
    "read_site",
    "render_annual_report",
    "render_savings_report",
    "review_bills",
    "review_year",
    "scorecard",
    "tabulate_savings",
    "with_budgets",
    "with_main_meter",
    "with_meter_type",
]  # fmt: skip


def read_site(
    files: str | Path | Iterable[str | Path],
    timezone: str,
    *,
    holidays: str | None = None,
    calendars: str | Path | Iterable[str | Path] = (),
    closed: str | Iterable[str] = (),
    half: str | Iterable[str] = (),
    weather: str | Path | None = None,
    options: ReadOptions = ReadOptions(),
    calendar: Calendar = Calendar(),
) -> tuple[Site, list[str]]:
    """Return the site in `files`, and the findings from reading them.

    `holidays` is a country code such as `NO` or `US-MA`. `closed` and `half` hold `DATE` or `DATE..DATE` strings.
    These and the .ics files `calendars` are added to `calendar`.
    """
    paths = [*map(Path, _to_strings("files", files))]
    require(paths, "files", "at least one path", "none")
    require_timezone(timezone)
    require_type("holidays", holidays or "", str)
    require_type("options", options, ReadOptions)
    require_type("calendar", calendar, Calendar)
    read = read_meter_files(paths, timezone, options)
    calendar_files = [read_calendar_file(Path(path), timezone) for path in _to_strings("calendars", calendars)]
    calendar = build_calendar(
        timezone,
        holidays,
        ics=calendar_files,
        closed=_to_strings("closed", closed),
        half=_to_strings("half", half),
        base=calendar,
    )
    site, findings = (
        Site(
            paths[0].name, timezone, read.meters, bills=read.bills, meter_configs=read.meter_configs, calendar=calendar
        ),
        [*map(str, read.findings)],
    )
    if matches := find_bill_matches(site):
        from .reporting.bills import describe_bill_match

        site = apply_bill_matches(site, matches)
        findings += [describe_bill_match(*each) for each in matches.items()]
    span = site.get_date_span()
    findings += [text for file in calendar_files for text in file.list_warnings(span)]
    if weather is not None:
        from .io.weather.files import read_weather_file

        require(isinstance(weather, str | Path), "weather", "a path", type(weather).__name__)
        weather_file = read_weather_file(Path(weather), timezone)
        site, findings = replace(site, weather=weather_file.hourly), [*findings, *map(str, weather_file.findings)]
    return site, findings


def with_main_meter(site: Site, main: str, sub_meters: str | Sequence[str] = ()) -> Site:
    """Declare that `main` includes `sub_meters`, by default every other meter that uses its commodity."""
    require_type("site", site, Site)
    require_type("main", main, str)
    _to_meter_names(site, "main", main)
    names = _to_meter_names(site, "sub_meters", sub_meters)
    if not names:
        loads = (meter for meter in site.meters.values() if meter.role not in OUTPUT_ROLES)
        names = [meter.name for meter in loads if meter.commodity == site.all_meters[main].commodity]
    configs = {name: replace(site.get_meter_config(name), main_meter=main) for name in names if name != main}
    return replace(site, meter_configs={**site.meter_configs, **configs})


def with_meter_type(
    site: Site, meters: str | Sequence[str] = (), *, commodity: Commodity | None = None, role: Role | None = None
) -> Site:
    """Set the `commodity` and the `role` of `meters`, by default of every meter, in place of the inferred ones."""
    require_type("site", site, Site)
    for name in _to_meter_names(site, "meters", meters) or list(site.all_meters):
        site = site.with_meter_type(site.all_meters[name], commodity, role)
    return site


def check(
    site: Site,
    settings: Settings | None = None,
    sensitivity: int | None = None,
    progress: Callable[[float], object] | None = None,
) -> Result:
    """Run the pipeline on `site`, with `settings` and `sensitivity` in place of its own where given.

    A meter that fails is listed in `Result.failures`. If every meter fails, the first failure is raised,
    unless the site has bills. `review_bills` checks those.
    """
    require_type("site", site, Site)
    if settings is not None:
        site = replace(site, settings=settings)
    if sensitivity is not None:
        site = replace(site, sensitivity=sensitivity)
    return check_site(site, progress)


def measure_savings(
    site: Site,
    meters: str | Sequence[str],
    baseline: str,
    reporting: str | None = None,
    exclude: str | Iterable[str] = (),
) -> ProjectSavings:
    """Measure the savings of `meters` between two `DATE..DATE` periods. The site's other meters are untreated.

    `reporting` is by default every day after `baseline`. `exclude` holds the dates of non-routine events.
    """
    names, baseline_dates = tuple(_to_strings("meter", meters)), _parse_period("baseline", baseline)
    reporting_dates = (
        _parse_period("reporting", reporting) if reporting else (baseline_dates[1] + timedelta(1), MAX_DATE)
    )
    events = tuple(
        NonRoutineEvent(name, each.first, each.last, "Excluded by the user.")
        for each in parse_day_ranges(_to_strings("exclude", exclude), "closed", "exclude")
        for name in names
    )
    return measure_project(site, Project.from_periods(names, baseline_dates, reporting_dates, events))


def measure_project(site: Site, project: Project) -> ProjectSavings:
    """Measure the savings of `project`, against its promise and its cost."""
    require_type("site", site, Site)
    require_type("project", project, Project)
    for name in project.meters:
        require(name in site.all_meters, "meter", f"one of {', '.join(list(site.all_meters)[:20])}", name)
    return project_savings.measure_project(site, project)


def render_savings_report(result: ProjectSavings) -> str:
    """Return the auditor's report on `result`, as one HTML document."""
    from .reporting import savings_report  # slow to import

    require_type("result", result, ProjectSavings)
    return savings_report.render_savings_report(result)


def _parse_period(parameter: str, text: str) -> DateRange:
    require_type(parameter, text, str)
    ranges = parse_day_ranges([text], "closed", parameter)
    require(len(ranges) == 1, parameter, "one period, such as 2025-01-01..2025-12-31", text)
    return ranges[0].first, ranges[0].last


def find_opportunities(site: Site, incidents: Iterable[Incident] | None = None) -> list[Opportunity]:
    """Return the habits that wasted money in the latest year of `site`, costliest first.

    The year ends at the last reading or, with more than 50 meters, at the last whole month.
    They exclude the waste of `incidents`, by default those that `check(site)` finds. A meter whose readings
    contain another's is taken as its main meter.
    """
    require_type("site", site, Site)
    require_type("incidents", () if incidents is None else incidents, Iterable)
    site = site.with_config(apply_inferred_main_meters(site.config, infer_main_meters(site.meters.values())))
    incidents = run_pipeline(site).incidents if incidents is None else list(incidents)
    for incident in incidents:
        require_type("incidents", incident, Incident)
    cutoff = find_reporting_period(site).cutoff if site.meters else None
    estimates = tabulate_estimates(
        truncate_site(site, cutoff), truncate_incidents(incidents, cutoff, site.timezone), cutoff
    )
    return rank_opportunities(estimates, site, site.meters)


def league_table(
    site: Site, first: date | None = None, last: date | None = None, result: Result | None = None
) -> LeagueTable:
    """Return each building's use, cost and CO2 from `first` to `last`, by default in the `ReportingPeriod`.

    Open incidents and avoidable cost are missing unless `result` is given, from `check(site)`.
    """
    require_type("site", site, Site)
    for name, day in {"first": first, "last": last}.items() if first or last else ():
        require(isinstance(day, date) and not isinstance(day, datetime), name, "a date", day)
    period = find_reporting_period(site).select_dates((first, last) if first and last else None)
    usage = compute_period_usage(truncate_site(site, period.cutoff), (period.first, period.last))
    if result is None:
        return build_league_table(site, site.all_meters, usage, {}, {})
    require_type("result", result, Result)
    read_until = max(meter.readings.index[-1] + meter.interval for meter in site.meters.values())
    triage = triage_incidents(build_ledger(replace(result, site=site)), read_until, date.today())
    counts = count_events(site, triage.groups, result.predictions)
    avoidable_costs = sum_avoidable_cost(find_opportunities(site, result.incidents))
    return build_league_table(site, site.all_meters, usage, counts, avoidable_costs)


def review_year(site: Site, year: int, start_month: int | None = None) -> YearReview:
    """Compare the twelve months from `start_month` of `year` with their budget and with the year before.

    `start_month` is by default `site.year_start_month`.
    """
    require_type("site", site, Site)
    period = Year(year, site.year_start_month if start_month is None else start_month)
    reported = find_reporting_period(site)
    usage = compute_annual_usage(
        truncate_site(site, reported.cutoff), period, count_ended_months(period, reported.last)
    )
    return build_year_review(site, site.all_meters, usage, period)


def with_budgets(
    site: Site, year: int, amounts: budgets.BudgetAmounts | None = None, start_month: int | None = None
) -> Site:
    """Set the budgets of `year` to `amounts`, by building and commodity. By default, propose the missing ones."""
    review = review_year(site, year, start_month)
    amounts = budgets.propose_budgets(review) if amounts is None else amounts
    require_type("amounts", amounts, Mapping)
    return site.with_config(budgets.apply_budgets(site.config, review, amounts))


def render_annual_report(site: Site, year: int, start_month: int | None = None) -> str:
    """Return the annual report of `site`, as one HTML document."""
    from .reporting import annual_report  # slow to import
    from .service.workspace import create_temporary_site

    require_type("site", site, Site)
    period = Year(year, site.year_start_month if start_month is None else start_month)
    return annual_report.render_annual_report(create_temporary_site(site), period)


def build_ledger(result: Result, prices: Prices | None = None) -> Ledger:
    """Return the waste of `result` by meter and day, at its site's prices or at `prices`. Record ids count from 1."""
    require_type("result", result, Result)
    records = [IncidentRecord(number, incident) for number, incident in enumerate(result.incidents, 1)]
    return Ledger(records, result.site.config if prices is None else replace(result.site.config, prices=prices))


def load_ledger(site_name: str, workspace: str | Path | None = None) -> Ledger:
    """Return the waste and the savings that the pages show for a stored site, after evaluating it if it has changed."""
    from .service.workspace import Workspace  # only here, so that checking files does not import the storage

    require_type("site_name", site_name, str)
    service = Workspace(Path(workspace) if workspace else None, read_only=True).get_site(site_name)
    if service.list_meters():
        service.refresh_evaluation()
    return service.load_ledger()


def add_source(
    site_name: str,
    kind: str,
    name: str,
    values: Mapping[str, str],
    *,
    backfill_from: date | None = None,
    timezone: str | None = None,
    workspace: str | Path | None = None,
) -> list[str]:
    """Set up and store a source, and return the notes of its set-up, such as a host key's fingerprint.

    `values` has the fields of `kind`. With `timezone`, a site that does not exist is created.
    """
    from .service import sources
    from .service.file_import import NewSite, resolve_target
    from .service.workspace import Workspace

    opened = Workspace(Path(workspace) if workspace else None)
    target = resolve_target(opened, site_name, timezone)
    service = opened.create_site(target.name, target.timezone) if isinstance(target, NewSite) else target
    draft = sources.build_draft(service, kind, name, values, backfill_from=backfill_from)
    connected, set_up = sources.set_up_source(service, draft)
    if any(values[key].strip() != value for key, value in set_up.pinned.items() if values.get(key)):
        raise MeterwatchError("The server's key differs from the one in values, so nothing was stored.", "values")
    sources.save_source(service, connected)
    return list(set_up.notes)


def fetch_sources(site_name: str, workspace: str | Path | None = None) -> "list[FetchResult]":
    """Import what is new at each source of a stored site. A failure is in its result's `error`, and is not raised."""
    from .service import source_fetching
    from .service.workspace import Workspace

    return list(source_fetching.fetch_sources(Workspace(Path(workspace) if workspace else None).get_site(site_name)))


def _to_meter_names(site: Site, parameter: str, values: object) -> list[str]:
    names, known = _to_strings(parameter, values), site.all_meters
    for name in names:
        require(name in known, parameter, f"one of {', '.join(list(known)[:20])}", name)
    return names


def _to_strings(parameter: str, values: object) -> list[str]:
    """Return `values` as a list. A single string or path is one item, not a sequence of characters."""
    items = list(values) if isinstance(values, Iterable) and not isinstance(values, str) else [values]
    for item in items:
        require(isinstance(item, str | Path), parameter, "one or more strings or paths", item)
    return [*map(str, items)]
