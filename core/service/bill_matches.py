"""Matching bills with the readings that are stored under another name, so that their use counts once."""

import hashlib
from dataclasses import replace

import pandas as pd

from ..analytics.bills.matching import can_match, find_bill_matches
from ..errors import require
from ..storage import bills
from ..storage.database import SiteTransaction
from ..storage.derived_tables import read_derived_table, write_derived_table
from ..storage.meters import read_meter_summaries
from ..storage.sites import read_config, write_config
from .site_service import SiteService

_TABLE_NAME = "bill_matches"


def link_matching_bills(service: SiteService) -> dict[str, str]:
    """Link each of `find_bill_matches` that no user has undone, as unconfirmed, and return them.

    Readings are loaded only if the unmatched bills, or the span of readings within their dates, have changed.
    """
    with service.begin_read() as transaction:
        config, metered = read_config(transaction), read_meter_summaries(transaction)
        billed, excluded = bills.read_billed_meter_summaries(transaction), bills.read_bill_aliases(transaction)
        unmatched = [name for name in billed if name not in metered and name not in excluded]
        if not (unmatched and metered):
            return {}
        end = max(billed[name].read_until for name in unmatched)
        inputs = [
            (config.get_building(name).name, replace(each, read_until=min(each.read_until, end)))
            for name, each in (billed | metered).items()
        ]
        digest = hashlib.sha256(repr((inputs, bills.read_billed_meters(transaction, unmatched))).encode()).hexdigest()
        if read_derived_table(transaction, _TABLE_NAME, digest) is not None:
            return {}
    matches = find_bill_matches(service.load_site(), excluded)
    with service.begin_write() as transaction:
        for name, meter in matches.items():
            _link_bills(transaction, name, meter, is_confirmed=False)
        if not matches:  # a link changes the inputs, and undoing its import restores them
            write_derived_table(transaction, _TABLE_NAME, digest, pd.DataFrame({"meter": unmatched}))
    return matches


def link_bills(service: SiteService, name: str, meter: str) -> None:
    """Give the bills of `name`, and those that later files have under that name, to `meter`, which has readings."""
    with service.begin_write() as transaction:
        _link_bills(transaction, name, meter, is_confirmed=True)
        _assign_billed_building(transaction, name, meter)


def unlink_bills(service: SiteService, meter: str) -> None:
    """Give the bills that were linked to `meter` their own name again, and never link them automatically."""
    with service.begin_write() as transaction:
        bills.restore_bill_names(transaction, meter)


def confirm_bill_links(service: SiteService, names: list[str]) -> None:
    with service.begin_write() as transaction:
        for name, meter in bills.read_bill_aliases(transaction, unconfirmed_only=True).items():
            if name in names:
                bills.confirm_bill_alias(transaction, name)
                _assign_billed_building(transaction, name, meter)


def list_bill_links(service: SiteService, *, unconfirmed_only: bool = False) -> dict[str, str]:
    """Return the meter that has the bills of each linked name."""
    with service.begin_read() as transaction:
        aliases = bills.read_bill_aliases(transaction, unconfirmed_only=unconfirmed_only)
        billed = bills.read_billed_meter_summaries(transaction) if aliases else {}
    return {name: meter for name, meter in aliases.items() if name != meter and meter in billed}


def _assign_billed_building(transaction: SiteTransaction, name: str, meter: str) -> None:
    """Move `meter` to the building that was set for the bills of `name`, if its own is only inferred from its name.

    That changes who can see it, so it waits for a user's confirmation.
    """
    config = read_config(transaction)

    def has_explicit_building(each: str) -> bool:
        own = config.get_meter_config(each)
        return bool(own.building or own.main_meter) or config.get_building(each).name in config.buildings

    if has_explicit_building(name) and not has_explicit_building(meter):
        write_config(transaction, config.with_meter_config(meter, building=config.get_building(name).name))


def _link_bills(transaction: SiteTransaction, name: str, meter: str, *, is_confirmed: bool) -> None:
    billed, metered = bills.read_billed_meter_summaries(transaction), read_meter_summaries(transaction)
    require(name in billed and name not in metered, "name", "a meter with only bills", name)
    require(meter in metered, "meter", "a meter with readings", meter)
    config = read_config(transaction)
    source, target = (config.apply_meter_type(each) for each in (billed[name], metered[meter]))
    require(can_match(source, target), "meter", f"a meter of {source.commodity}", meter)
    bills.move_bills(transaction, name, target, is_confirmed=is_confirmed)
    projects = {key: each.with_renamed_meter(name, meter) for key, each in config.projects.items()}
    if projects != config.projects:
        write_config(transaction, replace(config, projects=projects))
