"""What a user can do with the bills of a stored site."""

from collections.abc import Mapping

from ..domain.bill import BilledMeter
from ..domain.meter import MeterSummary
from ..storage.bills import (
    delete_bills,
    read_billed_meter_summaries,
)
from ..storage.imports import ImportRecord, ImportWriter
from ..storage.sites import read_config
from .site_service import SiteService


def list_billed_meters(service: SiteService) -> dict[str, MeterSummary]:
    """Return the meters that have bills, without loading those. A meter with readings too is also in `list_meters`."""
    with service.begin_read() as transaction:
        config, summaries = read_config(transaction), read_billed_meter_summaries(transaction)
    return {name: config.apply_meter_type(each) for name, each in summaries.items()}


def import_bills(service: SiteService, meters: Mapping[str, BilledMeter], source: str) -> ImportRecord:
    """Store the new and corrected bills of `meters`, which are not from files. See `import_files` for those."""
    with service.begin_write() as transaction:
        writer = ImportWriter(transaction)
        for meter in meters.values():
            writer.write_bills(meter)
        return writer.write_record(source)


def delete_billed_meter(service: SiteService, name: str) -> None:
    """Permanently delete the bills of the meter `name`, but not its readings."""
    with service.begin_write() as transaction:
        delete_bills(transaction, name)
