"""The budgets and the yearly review of a stored site."""

from collections.abc import Mapping
from functools import partial

import pandas as pd

from ..analytics.annual.budgets import BudgetAmounts, apply_budgets
from ..analytics.annual.review import YearReview, build_year_review
from ..analytics.annual.usage import compute_annual_usage, count_ended_months
from ..analytics.period_usage import list_usage_inputs
from ..analytics.reporting_period import find_stored_period
from ..domain.meter import MeterSummary
from ..domain.year import Year
from ..errors import NoReadingsError
from ..storage.derived_tables import hash_inputs
from .bills import list_billed_meters
from .derived import SiteOutline, TablePlan, load_derived_table
from .site_service import SiteService


def list_years(service: SiteService, start_month: int | None = None) -> dict[Year, int]:
    """Return the years from the first reading or bill, newest first, each with its count of ended months.

    The newest has none, so that it can be budgeted. `start_month` is by default the site's.
    """
    metered, billed = service.list_meters(), list_billed_meters(service)
    meters = _join_meters(service, metered, billed).values()
    start_month, last = start_month or service.load_config().year_start_month, find_stored_period(metered, billed).last
    year, counts = Year.from_date(min(each.first_reading.date() for each in meters), start_month), {}
    while count := count_ended_months(year, last):
        counts[year], year = count, Year(year.start_year + 1, start_month)
    return {year: 0} | dict(reversed(counts.items()))


def find_current_year(years: Mapping[Year, int]) -> Year:
    """Return the newest of `years`, from `list_years`, in which a month has ended."""
    return next((year for year, count in years.items() if count), next(iter(years)))


def load_year_review(service: SiteService, year: Year | None = None) -> YearReview:
    """Return the review of `year`, by default the current one."""
    year = year or find_current_year(list_years(service))
    meters = _join_meters(service, service.list_meters(), list_billed_meters(service))
    return build_year_review(service.load_config(), meters, load_annual_usage(service, year), year)


def load_annual_usage(service: SiteService, year: Year | None = None) -> pd.DataFrame:
    """Return the stored `compute_annual_usage`, after bringing it up to date."""
    year = year or find_current_year(list_years(service))

    def make_plan(outline: SiteOutline) -> TablePlan:
        month_count = count_ended_months(year, outline.period.last)
        keys = dict.fromkeys(outline.meters, hash_inputs(month_count, list_usage_inputs(outline.site)))
        return TablePlan(partial(compute_annual_usage, year=year, month_count=month_count), keys, outline.period.cutoff)

    return load_derived_table(service, f"annual_usage from {year.first}", make_plan)


def save_budgets(service: SiteService, review: YearReview, amounts: BudgetAmounts) -> None:
    """Store `amounts` as budgets of the year of `review`. Other budgets are kept."""
    config = service.load_config()
    service.save_config(apply_budgets(config, review, amounts), based_on=config)


def _join_meters(
    service: SiteService, metered: dict[str, MeterSummary], billed: dict[str, MeterSummary]
) -> dict[str, MeterSummary]:
    if not (meters := billed | metered):
        raise NoReadingsError(f"{service.name} has no readings or bills yet. Import some first.")
    return meters
