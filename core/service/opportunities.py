"""The opportunities of a stored site, with their evidence, owners and statuses."""

import json
from collections import defaultdict
from collections.abc import Mapping
from datetime import date
from functools import partial
from itertools import chain

import numpy as np
import pandas as pd

from ..analytics.reporting_period import find_stored_period, truncate_incidents, truncate_site
from ..domain.config import SiteConfig
from ..domain.incident import Incident
from ..domain.opportunity import Opportunity, OpportunityKind, Progress, Status
from ..domain.site import Site
from ..domain.time import HOUR
from ..errors import require, require_choice
from ..opportunities.estate import (
    derive_peer_targets,
    estimate_site,
    list_peer_groups,
    measure_baseloads,
    tabulate_estimates,
)
from ..opportunities.estimate import Evidence
from ..opportunities.hourly import HISTORY
from ..opportunities.ranking import rank_opportunities
from ..storage.meters import read_meter_summaries
from ..storage.opportunity_progress import read_progress, write_progress
from ..storage.serialization import encode_incident
from .derived import SiteOutline, TablePlan, load_derived_table
from .site_service import SiteService

MAX_OWNER_LENGTH = 200


def list_opportunities(service: SiteService) -> list[Opportunity]:
    """Return the opportunities of the 365 days to the last reading or cutoff, costliest first, closed ones too."""
    estimates = load_estimates(service)
    with service.begin_read() as transaction:
        progress = read_progress(transaction)
    return rank_opportunities(estimates, service.load_config(), service.list_meters(), progress)


def load_estimates(service: SiteService) -> pd.DataFrame:
    """Return the stored `tabulate_estimates`, after bringing it and the incidents up to date."""
    system = service.get_system_service()
    if system.list_meters():
        system.refresh_evaluation()
    return load_derived_table(service, "opportunities", partial(_plan_estimates, system))


def _plan_estimates(service: SiteService, outline: SiteOutline) -> TablePlan:
    if not outline.metered:
        return TablePlan(partial(tabulate_estimates, incidents=()), {})
    last_date, incidents = _find_last_date(outline), defaultdict(list)
    first_date = last_date - HISTORY
    for incident in truncate_incidents(_list_incidents(service), outline.period.cutoff, service.timezone):
        if incident.end.date() >= first_date:
            incidents[incident.meter].append(incident)
    baseloads = load_derived_table(service, "baseloads", _plan_baseloads).itertuples(index=False)
    peer_targets = derive_peer_targets(outline.site, outline.metered, dict(baseloads))

    def list_inputs(name: str) -> object:
        config = outline.site.get_meter_config(name)
        settings = _list_building_inputs(outline.site, name), config.served_area_m2, config.supply_capacity_kw
        return last_date, settings, list(peer_targets.get(name, ())), list(map(encode_incident, incidents[name]))

    keys = {name: list_inputs(name) for name in outline.metered}
    return TablePlan(partial(_tabulate_estimates, incidents, last_date, peer_targets), keys, outline.period.cutoff)


def _tabulate_estimates(
    incidents: Mapping[str, list[Incident]], last_date: date, peer_targets: Mapping[str, np.ndarray], site: Site
) -> pd.DataFrame:
    return tabulate_estimates(site, [each for name in site.meters for each in incidents[name]], last_date, peer_targets)


def _plan_baseloads(outline: SiteOutline) -> TablePlan:
    last_date, peers = _find_last_date(outline), chain(*list_peer_groups(outline.site, outline.metered))
    keys = {name: (last_date, _list_building_inputs(outline.site, name)) for name in peers}
    return TablePlan(partial(_tabulate_baseloads, last_date), keys, outline.period.cutoff)


def _tabulate_baseloads(last_date: date, site: Site) -> pd.DataFrame:
    return pd.DataFrame(measure_baseloads(site, last_date, site.meters).items(), columns=["meter", "baseload"])


def _find_last_date(outline: SiteOutline) -> date:
    """Return the cutoff, or else the date on which the site's last reading begins. A local day may last 23 hours."""
    starts = (each.read_until - min(each.interval, 23 * HOUR) for each in outline.metered.values())
    return outline.period.cutoff or max(starts).date()


def _list_building_inputs(config: SiteConfig, meter: str) -> object:
    building = config.get_building(meter)
    return building.floor_area_m2, building.type, building.opening_hours


def load_evidence(service: SiteService, opportunity: Opportunity) -> Evidence | None:
    """Compute the chart of `opportunity` from its meter and sub-meters, or None if new readings have ended it."""
    name, estimates = opportunity.meter, load_estimates(service)
    rows = estimates[(estimates["meter"] == name) & (estimates["kind"] == opportunity.kind)]
    if rows.empty:
        return None
    system, facts = service.get_system_service(), json.loads(rows["facts"].iloc[0])
    names, main_meters = [name], system.load_config().main_meters
    for main in names:
        names += [sub_meter for sub_meter in main_meters if main_meters[sub_meter] == main]
    site = system.load_site(system.list_meters().keys() & set(names))
    cutoff = find_stored_period(system.list_meters(), {}).cutoff
    incidents = [each for meter in site.meters for each in _list_incidents(system, meter)]
    site, incidents = truncate_site(site, cutoff), truncate_incidents(incidents, cutoff, site.timezone)
    peer_targets = {name: np.full(3, facts["reference"])} if opportunity.kind == OpportunityKind.PEER_BASELOAD else {}
    *_, (_, own_estimates) = estimate_site(site, rows["last_date"].iloc[0].date(), incidents, peer_targets)
    return next((estimate.evidence for estimate in own_estimates if estimate.kind == opportunity.kind), None)


def set_progress(
    service: SiteService, meter: str, kind: str, status: Status, owner: str = "", today: date | None = None
) -> Progress:
    """Store the `status` and `owner` of an opportunity. `changed_on` moves only if `status` changes."""
    require_choice("kind", kind, list(OpportunityKind))
    require(len(owner) <= MAX_OWNER_LENGTH, "owner", f"at most {MAX_OWNER_LENGTH} characters", len(owner))
    with service.begin_write([meter]) as transaction:
        require(meter in read_meter_summaries(transaction), "meter", f"a meter of {service.name}", meter)
        old = read_progress(transaction).get((meter, kind))
        changed_on = (
            old.changed_on if old and old.status == status else today or pd.Timestamp.now(service.timezone).date()
        )
        progress = Progress(status, owner.strip(), changed_on)
        write_progress(transaction, meter, str(kind), progress)
    return progress


def _list_incidents(service: SiteService, meter: str | None = None) -> list[Incident]:
    """Return every incident that is not withdrawn. A dismissed one was declared not to be waste, so it is included."""
    records = service.load_ledger(meter).stored_records
    return [each.incident for each in records if each.verdict or not each.is_withdrawn]
