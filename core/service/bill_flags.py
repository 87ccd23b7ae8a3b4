"""The flags on the bills of a stored site, and their dismissal."""

import pandas as pd

from ..analytics.bills.review import FLAGS, get_flag_key, list_flagged_bills
from ..errors import require
from ..storage.bills import read_billed_meter_summaries, read_dismissed_flags, write_flag_dismissal
from .bill_review import load_bill_review
from .bills import list_billed_meters
from .site_service import SiteService


def load_flagged_bills(service: SiteService, *, allow_stale: bool = False) -> pd.DataFrame:
    """Return `list_flagged_bills` of the site, without the dismissed flags."""
    review = mark_dismissed_flags(service, load_bill_review(service, allow_stale=allow_stale))
    flagged = list_flagged_bills(review, service.load_config(), list_billed_meters(service))
    return flagged[~flagged["is_dismissed"]]


def mark_dismissed_flags(service: SiteService, review: pd.DataFrame) -> pd.DataFrame:
    """Return `review`, from `load_bill_review`, with the column `is_dismissed`."""
    with service.begin_read() as transaction:
        dismissed = read_dismissed_flags(transaction)
    rows = review[review["status"].isin(FLAGS) & review["meter"].isin({meter for meter, _ in dismissed})]
    labels = [label for label, row in rows.iterrows() if (row["meter"], get_flag_key(row)) in dismissed]
    return review.assign(is_dismissed=review.index.isin(labels))


def set_flag_dismissed(service: SiteService, meter: str, flag_key: str, is_dismissed: bool) -> None:
    """Dismiss or restore the flag of `meter` with the `get_flag_key` `flag_key`."""
    with service.begin_write([meter]) as transaction:
        require(meter in read_billed_meter_summaries(transaction), "meter", "a meter with bills", meter)
        write_flag_dismissal(transaction, meter, flag_key, is_dismissed)
