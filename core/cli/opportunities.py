"""`meterwatch opportunities`: print what is worth fixing, from files or from a stored site."""

import sys

import typer

from . import options


def print_opportunities(
    files: options.OptionalFiles = None,
    timezone: options.OptionalTimezone = None,
    site_name: options.OptionalSiteName = None,
    directory: options.WorkspaceDirectory = None,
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
) -> None:
    """Print the avoidable use of the last 365 days as CSV, costliest first."""
    from .. import api
    from ..io.csv_output import to_csv
    from ..opportunities.meter import MIN_DAY_COUNT
    from ..parallel import use_backend
    from ..service.opportunities import list_opportunities
    from ..service.workspace import Workspace
    from .site_input import SiteInput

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
    with use_backend():
        if site_name:
            site_input.require_empty()
            service = Workspace(directory).get_site(site_name)
            opportunities, config = list_opportunities(service), service.load_config()
        else:
            site = site_input.read_site()
            opportunities, config = api.find_opportunities(site), site.config
    if not opportunities:
        typer.echo(
            f"No opportunity was found. A meter needs {MIN_DAY_COUNT} days of readings, daily or finer.", err=True
        )
    elif any(each.uses_default_prices for each in opportunities):
        typer.echo("Costs and CO2 use default prices and emission factors.", err=True)
    sys.stdout.buffer.write(to_csv(api.opportunities_table(opportunities, config)))
