"""`meterwatch export`: print a stored site's readings."""

import sys

from .options import SiteName, WorkspaceDirectory


def export_readings(site_name: SiteName, directory: WorkspaceDirectory = None) -> None:
    """Print a stored site's readings and bills, in the columns of `read`."""
    from ..io.meter_csv import write_meter_csv
    from ..service.workspace import Workspace

    site = Workspace(directory).get_site(site_name).load_site()
    write_meter_csv(site.meters.values(), site.timezone, sys.stdout.buffer, site.bills.values())
