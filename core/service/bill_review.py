"""The stored review of a site's bills."""

from datetime import timedelta

import pandas as pd

from ..analytics.bills.review import review_bills
from ..domain.site import Site
from ..storage.derived_tables import read_derived_table
from .bills import list_billed_meters
from .derived import SiteOutline, TablePlan, load_derived_table
from .site_service import SiteService

_TABLE_NAME = "bill_review"
_READING_MARGIN = timedelta(7)
"""Readings up to this long after a bill's end can affect its review, since its dates may be inexact."""


def load_bill_review(service: SiteService, *, allow_stale: bool = False) -> pd.DataFrame:
    """Return `review_bills` of the site. With `allow_stale`, a review of an earlier revision will do."""
    if not (meters := list_billed_meters(service)):
        return review_bills(Site(service.name, service.timezone, {}))
    with service.get_system_service().begin_read() as transaction:
        review = read_derived_table(transaction, _TABLE_NAME, None) if allow_stale else None
    if review is None:
        review = load_derived_table(service, _TABLE_NAME, _plan_review)
    return review[review["meter"].isin(meters)]


def _plan_review(outline: SiteOutline) -> TablePlan:
    last_dates = {name: each.read_until.date() + _READING_MARGIN for name, each in outline.billed.items()}
    return TablePlan(review_bills, dict.fromkeys(outline.billed), last_dates=last_dates)
