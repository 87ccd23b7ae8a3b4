"""The league table of a stored site."""

from datetime import date
from functools import partial

import pandas as pd

from ..analytics.incident_groups import IncidentGroup
from ..analytics.league import LeagueTable, build_league_table, count_events
from ..analytics.overview import get_read_until, triage_incidents
from ..analytics.period_usage import compute_period_usage, list_usage_inputs
from ..errors import MeterwatchError
from ..opportunities.ranking import sum_avoidable_cost
from ..storage.derived_tables import hash_inputs
from .bills import list_billed_meters
from .derived import SiteOutline, TablePlan, load_derived_table
from .opportunities import list_opportunities
from .site_service import SiteService


def load_league_table(service: SiteService, period: tuple[date, date] | None = None) -> LeagueTable:
    """Return the table from the first to the last date of `period`, by default for the `ReportingPeriod`.

    Open incidents and avoidable cost are the current ones, whatever the period.
    """
    config, metered = service.load_config(), service.list_meters()
    if not (meters := list_billed_meters(service) | metered):
        raise MeterwatchError(f"{service.name} has no readings or bills yet. Import some first.")
    avoidable_costs, run = sum_avoidable_cost(list_opportunities(service)), service.get_last_evaluation()
    counts = count_events(config, list_open_events(service), metered.keys() - run.skipped_meters.keys() if run else ())
    return build_league_table(config, meters, load_period_usage(service, period), counts, avoidable_costs)


def load_period_usage(service: SiteService, period: tuple[date, date] | None = None) -> pd.DataFrame:
    """Return the stored `compute_period_usage`, after bringing it up to date."""
    name = f"period_usage from {period[0]}" if period else "period_usage"  # a year to date replaces yesterday's

    def make_plan(outline: SiteOutline) -> TablePlan:
        selected = outline.period.select_dates(period)
        dates = selected.first, selected.last
        keys = dict.fromkeys(outline.meters, hash_inputs(dates, list_usage_inputs(outline.site)))
        return TablePlan(partial(compute_period_usage, period=dates), keys, selected.cutoff)

    return load_derived_table(service, name, make_plan, period)


def list_open_events(service: SiteService) -> list[IncidentGroup]:
    """Return the events that need a look, as on the Overview page."""
    if not (meters := service.list_meters()):
        return []
    today = pd.Timestamp.now(service.timezone).date()
    return triage_incidents(service.load_ledger(), get_read_until(meters), today).groups
