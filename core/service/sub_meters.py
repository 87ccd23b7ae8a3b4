"""A user's answer to the sub-meters that were inferred from the readings."""

from collections.abc import Collection

from ..storage import sites
from .site_service import SiteService


def list_unconfirmed_sub_meters(service: SiteService) -> dict[str, str]:
    """Return the inferred main meter of each sub-meter that no user has confirmed. Totals already treat it as one."""
    config = service.load_config()
    inferred = {name: each for name, each in config.meter_configs.items() if each.main_meter_status == "inferred"}
    meters = service.list_meters() if inferred else {}
    return {
        name: each.main_meter
        for name, each in inferred.items()
        if each.main_meter and name in meters and each.main_meter in meters
    }


def review_sub_meters(service: SiteService, confirmed: Collection[str], rejected: Collection[str]) -> None:
    """Keep the inferred main meter of each of `confirmed`. Remove that of `rejected`, and never infer it again."""
    with service.begin_write() as transaction:
        config = sites.read_config(transaction)
        for name in (*confirmed, *rejected):
            if config.get_meter_config(name).main_meter_status == "inferred":
                changes = {"main_meter": None, "main_meter_status": "rejected"} if name in rejected else {}
                config = config.with_meter_config(name, **{"main_meter_status": None, **changes})
        sites.write_config(transaction, config)
