"""`meterwatch savings`: the savings of works, from files or a stored site, as CSV."""

import sys
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from ..errors import MeterwatchError, require
from . import options

if TYPE_CHECKING:
    from ..savings.project_savings import ProjectSavings

_RANGE = "DATE..DATE"


def print_savings(
    files: options.OptionalFiles = None,
    timezone: options.OptionalTimezone = None,
    site_name: options.OptionalSiteName = None,
    meter: Annotated[list[str] | None, typer.Option(metavar="NAME", help="A meter that had works.")] = None,
    baseline: Annotated[str | None, typer.Option(metavar=_RANGE, help="The period before the works.")] = None,
    reporting: Annotated[str | None, typer.Option(metavar=_RANGE, help="Default: all after the baseline.")] = None,
    exclude: Annotated[list[str] | None, typer.Option(metavar="DATE[..DATE]", help="A non-routine event.")] = None,
    project: Annotated[
        str | None, typer.Option(metavar="NAME", help="A stored project, not --meter. Default: all of them.")
    ] = None,
    report: Annotated[Path | None, typer.Option(metavar="FILE.html", help="Write the auditor's report too.")] = None,
    holidays: options.Holidays = None,
    calendar: options.Calendars = None,
    closed: options.Closed = None,
    half: options.Half = None,
    weather: options.Weather = None,
    unit: options.Unit = None,
    stamps: options.Stamps = None,
    clock: options.Clock = None,
    date_order: options.DateOrder = None,
    decimal: options.Decimal = None,
    values: options.Values = None,
    commodity: options.Commodities = None,
    generation: options.Generation = None,
    main: options.MainMeter = None,
    sub: options.SubMeters = None,
    settings_path: options.SettingsFile = None,
    directory: options.WorkspaceDirectory = None,
) -> None:
    """Measure savings against a frozen baseline, and print meter,savings,lower,upper,unit,status and more."""
    from .. import api
    from .site_input import SiteInput

    if project and (files or meter):
        raise MeterwatchError("--project needs --site, and takes the place of --meter.")
    if (files or meter or baseline or reporting or exclude) and not (meter and baseline):
        raise MeterwatchError(f"Give --baseline {_RANGE}, and --meter NAME for each meter that had works.")
    site_input = SiteInput(
        files=files,
        timezone=timezone,
        holidays=holidays,
        calendar=calendar,
        closed=closed,
        half=half,
        weather=weather,
        read_options=api.ReadOptions(unit, stamps, clock, date_order, decimal, values),
        commodity=commodity,
        generation=generation,
        main=main,
        sub=sub,
        settings_path=settings_path,
    )
    measure = partial(
        api.measure_savings, meters=meter or (), baseline=baseline or "", reporting=reporting, exclude=exclude or ()
    )
    if site_name:
        from ..service.projects import list_projects, measure_projects
        from ..service.workspace import Workspace

        site_input.require_empty()
        service = Workspace(directory).get_site(site_name)
        if meter:
            return _write_results([measure(service.load_site())], report)
        if not (projects := {each.name: each for each in list_projects(service)}):
            raise MeterwatchError(f"{service.name} has no projects. Add one on the Savings page, or give --meter.")
        require(project in (None, *projects), "project", f"one of {', '.join(projects)}", project)
        return _write_results(
            measure_projects(service, [projects[project]] if project else None), report, is_stored=True
        )
    return _write_results([measure(site_input.read_site())], report)


def _write_results(results: "list[ProjectSavings]", report: Path | None, *, is_stored: bool = False) -> None:
    import pandas as pd

    from ..io.csv_output import to_csv
    from ..io.files import write_files_atomically
    from ..savings.tables import tabulate_savings

    if report:
        from ..reporting.savings_report import render_savings_report

        require(len(results) == 1, "project", "given with --report, since the site has several projects", "omitted")
        report.parent.mkdir(parents=True, exist_ok=True)
        write_files_atomically({report: render_savings_report(results[0]).encode()})
    table = pd.concat(tabulate_savings(each).assign(project=each.project.name) for each in results)
    sys.stdout.buffer.write(to_csv((table if is_stored else table.drop(columns="project")).round(3)))
