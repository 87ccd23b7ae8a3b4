"""A temporary copy of a site that contains no real name, so that nothing rendered from it can show one."""

from collections.abc import Mapping
from dataclasses import replace

from ..domain.calendar import DAY_TYPES, Calendar
from ..domain.config import SiteConfig
from ..domain.project import Project
from ..domain.site import Site
from ..storage.evaluation_runs import write_run
from ..storage.serialization import decode_incident, encode_incident
from .bills import list_billed_meters
from .site_service import SiteService
from .workspace import create_temporary_site


def make_site_alias(name: str, number: int) -> str:
    """Return a numbered name, which still discloses that the data is simulated."""
    return f"Site {number}" + " (simulated)" * name.endswith("(simulated)")


def make_meter_aliases(service: SiteService) -> dict[str, str]:
    """Return each meter's alias. Aliases sort like the real names, since that order determines the peer groups."""
    meters = list_billed_meters(service) | service.list_meters()
    main_meters, aliases = service.load_config().main_meters, {}
    for number, name in enumerate(sorted(meters), 1):
        labels = [meters[name].commodity] * (meters[name].commodity != "electricity")
        label = " ".join([*labels, *["sub-meter"] * (name in main_meters)])
        aliases[name] = f"Meter {number:0{len(str(len(meters)))}}" + (f" ({label})" if label else "")
    return aliases


def create_anonymous_copy(service: SiteService, name: str) -> SiteService:
    """Copy the readings, bills, incidents and verdicts, but no notes, people, location, recipients or imports."""
    aliases, last_run, totals = make_meter_aliases(service), service.get_last_evaluation(), service.load_daily_totals()
    config = _anonymize_config(service.load_config(), aliases)
    copy = create_temporary_site(Site(name, service.timezone, {}).with_config(config))

    def get_alias(meter: str) -> str:
        return aliases.get(meter, "A removed meter")

    def anonymize_incident(text: str) -> str:
        incident = decode_incident(text, service.timezone)
        explained_by = tuple((get_alias(meter), fraction) for meter, fraction in incident.explained_by)
        incident = replace(incident, meter=get_alias(incident.meter), explained_by=explained_by)
        return encode_incident(incident)

    with service.begin_read() as source, copy.begin_write() as target:

        def copy_rows(table: str, condition: str = "site_id = :site_id", /, **overrides: object) -> None:
            """Copy rows with their ids. An override is a column's new value, or a function of its old value."""
            overrides["site_id"] = target.site_row["id"]
            for row in source.execute(f"SELECT * FROM {table} WHERE {condition} ORDER BY rowid"):
                pairs = ((overrides.get(column, old), old) for column, old in dict(row).items() if column != "rowid")
                values = [override(old) if callable(override) else override for override, old in pairs]
                target.connection.execute(f"INSERT INTO {table} VALUES ({', '.join('?' * len(values))})", values)

        copy_rows("weather")
        copy_rows("meters", name=get_alias)
        copy_rows("reading_chunks", meter=get_alias)
        copy_rows("billed_meters", name=get_alias)
        is_billed = "site_id = :site_id AND meter IN (SELECT name FROM billed_meters WHERE site_id = :site_id)"
        copy_rows("dismissed_bill_flags", is_billed, meter=get_alias)
        copy_rows("reported_periods", meter=get_alias)
        copy_rows("incidents", meter=get_alias, incident=anonymize_incident)
        people = {"person": lambda old: old and "a colleague", "author": "", "undone_by": lambda old: old and ""}
        copy_rows("decisions", note="", **people)
        is_of_site = "decision_id IN (SELECT id FROM decisions WHERE site_id = :site_id)"
        copy_rows("incident_decisions", is_of_site, incident_snapshot=anonymize_incident)
        is_of_meter = "site_id = :site_id AND meter IN (SELECT name FROM meters WHERE site_id = :site_id)"
        copy_rows("opportunity_progress", is_of_meter, meter=get_alias, owner=people["person"])
        target.update_site(learn_until=source.site_row["learn_until"])
        if last_run:
            totals = totals[totals["meter"].isin(aliases)].astype({"meter": str, "day_type": str})
            totals = totals.assign(meter=totals["meter"].map(aliases).astype(str))
            skipped = {aliases[each]: "It cannot be judged yet." for each in last_run.skipped_meters if each in aliases}
            revision = target.site_row["revision"] if last_run.is_current else ""
            write_run(target, revision, config.sensitivity, totals, skipped, {})
    return copy


def _anonymize_config(config: SiteConfig, aliases: Mapping[str, str]) -> SiteConfig:
    real_buildings = config.list_buildings(sorted(aliases))
    width = len(str(len(real_buildings)))
    building_aliases = {name: f"Building {number:0{width}}" for number, name in enumerate(real_buildings, 1)}
    calendar_aliases = {"": ""} | {name: f"Calendar {number}" for number, name in enumerate(config.calendars, 1)}
    buildings = {
        building_aliases[name]: replace(
            each, name=building_aliases[name], calendar_name=calendar_aliases[each.calendar_name], people=()
        )
        for name, each in real_buildings.items()
    }
    calendars = {calendar_aliases[name]: _anonymize_calendar(each) for name, each in config.calendars.items()}
    meter_configs = {
        aliases[name]: replace(
            each,
            display_name="",
            building=building_aliases[config.get_building(name).name],
            main_meter=aliases.get(each.main_meter or ""),
            calendar=each.calendar and _anonymize_calendar(each.calendar),
        )
        for name, each in zip(aliases, map(config.get_meter_config, aliases), strict=True)
    }
    config = replace(config, location=None, fetch_weather=False, recipients=(), dashboard_url=SiteConfig.dashboard_url)
    return replace(
        config,
        calendar=_anonymize_calendar(config.calendar),
        meter_configs=meter_configs,
        buildings=buildings,
        calendars=calendars,
        projects=_anonymize_projects(config, aliases),
    )


def _anonymize_projects(config: SiteConfig, aliases: Mapping[str, str]) -> dict[str, Project]:
    """Number the projects in the order of their names, and drop the notes of their events."""
    projects, width = {}, len(str(len(config.projects)))
    for number, (_, each) in enumerate(sorted(config.projects.items()), 1):
        name, meters = f"Project {number:0{width}}", [aliases.get(meter, "A removed meter") for meter in each.meters]
        events = (
            replace(event, meter=aliases[event.meter], note="Hidden") for event in each.events if event.meter in aliases
        )
        projects[name] = replace(each, name=name, meters=tuple(meters), events=tuple(events))
    return projects


def _anonymize_calendar(calendar: Calendar) -> Calendar:
    """Replace each reason with its day type, since the titles of a school's events often name the school."""
    return replace(calendar, ranges=tuple(replace(each, reason=DAY_TYPES[each.day_type]) for each in calendar.ranges))
