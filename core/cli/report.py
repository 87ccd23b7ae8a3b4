"""`meterwatch report`: a month or a year of a stored site, as one HTML file."""

from datetime import datetime
from pathlib import Path
from typing import Annotated

import typer

from ..errors import MeterwatchError
from .options import WorkspaceDirectory


def write_report(
    site: Annotated[str | None, typer.Option(metavar="NAME", help="The site's name, if there are several.")] = None,
    month: Annotated[
        datetime | None, typer.Option(formats=["%Y-%m"], metavar="YYYY-MM", help="Default: the last that has ended.")
    ] = None,
    year: Annotated[
        str | None, typer.Option(metavar="YYYY", help="Write the annual report for the year that starts in YYYY.")
    ] = None,
    start_month: Annotated[
        int | None, typer.Option(metavar="1-12", help="The year's first month. Default: that of the budgets, or 1.")
    ] = None,
    out: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Default: report-YYYY-MM.html or annual-report-YYYY.html.")
    ] = None,
    hide_names: Annotated[bool, typer.Option("--hide-names", help="Number the meters, and name no site.")] = False,
    demo: Annotated[bool, typer.Option("--demo", help="Report on the simulated district.")] = False,
    directory: WorkspaceDirectory = None,
) -> None:
    """Write a monthly or an annual report: one HTML file to mail or print."""
    import pandas as pd

    from ..domain.year import parse_year
    from ..io.files import write_files_atomically
    from ..reporting.annual_report import get_annual_report_filename, render_annual_report
    from ..reporting.context import load_report_context
    from ..reporting.report import get_default_month, get_report_filename, render_monthly_report
    from ..service.anonymization import create_anonymous_copy, make_site_alias
    from ..service.demo import create_demo_copy
    from ..service.workspace import Workspace

    if demo and site:
        raise MeterwatchError("Give either --site or --demo.")
    if month and year is not None:
        raise MeterwatchError("Give either --month or --year.")
    if start_month is not None and year is None:
        raise MeterwatchError("--start-month needs --year.")
    if demo:
        service = create_demo_copy()
    elif len(names := [site] if site else Workspace(directory).list_site_names()) == 1:
        service = Workspace(directory).get_site(names[0])
    elif names:
        raise MeterwatchError(f"The workspace has several sites: {', '.join(names)}.", "site")
    else:
        raise MeterwatchError("The workspace has no sites. Make one with `meterwatch import`, or add --demo.")
    if hide_names:
        service = create_anonymous_copy(service, make_site_alias(service.name, 1))
    if year is not None:
        report_year = parse_year(year, service.load_config().year_start_month if start_month is None else start_month)
        label, out = str(report_year), out or Path(get_annual_report_filename(report_year))
        html = render_annual_report(service, report_year)
    else:
        context = load_report_context(service)
        period = pd.Period(month, "M") if month else get_default_month(context)
        label, out = period.strftime("%B %Y"), out or Path(get_report_filename(period))
        html = render_monthly_report(context, period)
    out.parent.mkdir(parents=True, exist_ok=True)
    write_files_atomically({out: html.encode()})
    typer.echo(f"Wrote the report for {label} to {out}.", err=True)
