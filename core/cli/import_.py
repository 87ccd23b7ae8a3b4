"""`meterwatch import`: store readings in the workspace."""

from dataclasses import replace
from typing import Annotated

import typer

from .options import (
    Clock,
    Commodities,
    DateOrder,
    Decimal,
    Generation,
    Holidays,
    MeterFiles,
    SiteName,
    Stamps,
    Unit,
    Values,
    WorkspaceDirectory,
)


def import_readings(
    files: MeterFiles,
    site_name: SiteName,
    timezone: Annotated[
        str | None, typer.Option(metavar="ZONE", help="A new site's time zone, such as Europe/Oslo.")
    ] = None,
    holidays: Holidays = None,
    unit: Unit = None,
    stamps: Stamps = None,
    clock: Clock = None,
    date_order: DateOrder = None,
    decimal: Decimal = None,
    values: Values = None,
    commodity: Commodities = None,
    generation: Generation = None,
    force: Annotated[bool, typer.Option("--force", help="Accept readings dated long after the site's last.")] = False,
    directory: WorkspaceDirectory = None,
) -> None:
    """Add readings or bills to a stored site, which is created if it does not exist."""
    from ..domain.config import SiteConfig
    from ..domain.meter import MeterSummary
    from ..io.calendars.build import build_calendar
    from ..io.read_options import ReadOptions
    from ..reporting.bills import describe_bill_match
    from ..reporting.sub_meters import describe_unconfirmed_sub_meters
    from ..service.bill_matches import link_matching_bills
    from ..service.file_import import import_files, resolve_target
    from ..service.site_service import SiteService
    from ..service.sub_meters import list_unconfirmed_sub_meters
    from ..service.workspace import Workspace
    from .meter_types import apply_meter_types

    def configure_site(config: SiteConfig, meters: dict[str, MeterSummary]) -> SiteConfig:
        if holidays:
            config = replace(config, calendar=build_calendar(target.timezone, holidays, base=config.calendar))
        return apply_meter_types(config, meters, commodity, generation)

    options, workspace = ReadOptions(unit, stamps, clock, date_order, decimal, values), Workspace(directory)
    target = resolve_target(workspace, site_name, timezone)
    known_meters = set(target.list_meters()) if isinstance(target, SiteService) else set()
    record = import_files(target, files, options, force=force, configure=configure_site)
    service = workspace.get_site(site_name)
    for line in (*record.notes, f"{service.name}: {record.summary}", f"Its inbox is {service.inbox_directory}"):
        typer.echo(line, err=True)
    for name, meter in link_matching_bills(service).items():
        typer.echo(f"{describe_bill_match(name, meter)} Confirm or undo it on the Buildings page.", err=True)
    if service.list_meters().keys() - known_meters:
        service.infer_sub_meters()
        if unconfirmed := list_unconfirmed_sub_meters(service):
            text = describe_unconfirmed_sub_meters(unconfirmed, service.load_config().get_display_name)
            typer.echo(f"{text} Confirm it on the Data page.", err=True)
