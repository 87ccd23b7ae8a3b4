"""Two years of each meter's use by month: the slow part of a year's review, which holds no money."""

from collections import defaultdict
from datetime import date, timedelta

import numpy as np
import pandas as pd

from ...domain.meter import OUTPUT_ROLES
from ...domain.site import Site
from ...domain.time import DAY
from ...domain.year import MONTH_COUNT, Year
from ..period_usage import (
    get_counted_usage,
    list_change_dates,
    list_counted_meters,
    sum_by_price_class,
)
from .estimates import COLUMNS, estimate_months

MAX_MISSING_END_DAYS = 3
"""A month has ended if the data reaches this close to its end."""
_MAX_HANDOVER = 31 * DAY
_DTYPES = {"meter": "str", "start": "datetime64[s]", "end": "datetime64[s]"}
_DTYPES |= dict.fromkeys(["quantity", "billed_cost", "month_count", *COLUMNS], "float64")


def count_ended_months(year: Year, last: date) -> int:
    """Return how many months of `year` have ended in data that reaches the date `last`."""
    end = last + timedelta(1 + MAX_MISSING_END_DAYS)
    return sum(year.get_month_start(index + 1) <= end for index in range(MONTH_COUNT))


def compute_annual_usage(site: Site, year: Year, month_count: int) -> pd.DataFrame:
    """Return rows for `price_rows`, for the meters that the league table counts as use.

    A row without a `month_count` is metered use, in the year before `year` or in its first `month_count` months.
    Each meter also has twelve rows of `estimate_months`, with a `quantity` of 1.
    """
    meters = site.all_meters
    dates = pd.date_range(year.get_month_start(-MONTH_COUNT), year.get_month_start(month_count), inclusive="left")
    bounds = np.array([year.get_month_start(index) for index in range(MONTH_COUNT + 1)], "datetime64[s]")
    groups: dict[tuple[str, str], dict[str, pd.DataFrame]] = defaultdict(dict)
    for name, sub_meters in list_counted_meters(site).items():
        if meters[name].role not in OUTPUT_ROLES and meters[name].commodity != "count":
            groups[site.get_building(name).name, meters[name].commodity][name] = get_counted_usage(
                site, name, sub_meters
            )
    blocks, change_dates = [], list_change_dates(site)
    for group in groups.values():
        spans = {name: daily.index[daily["coverage"] > 0] for name, daily in group.items()}
        for name, daily in group.items():
            metered = sum_by_price_class(site, name, daily.reindex(dates), change_dates, by_month=True)
            blocks.append(metered | {"meter": name})
            estimates = estimate_months(site, name, daily, year, month_count)
            in_service = _find_service_months(name, spans, bounds)
            for column in ("estimated", "error_scale", "proposed"):
                estimates[column] = np.where(in_service, estimates[column], 0)
            constants = {"meter": name, "quantity": 1, "month_count": month_count}
            blocks.append(estimates | constants | {"start": bounds[:-1], "end": bounds[1:]})
    columns = {
        column: np.concatenate(
            [np.broadcast_to(each.get(column, np.nan), len(each["start"])) for each in blocks] or [np.empty(0)]
        )
        for column in _DTYPES
    }
    return pd.DataFrame(columns).astype(_DTYPES)


def _find_service_months(name: str, spans: dict[str, pd.Index], bounds: np.ndarray) -> np.ndarray:
    """Return a mask of the months in which the meter `name` has neither a predecessor nor a successor in service.

    `spans` holds the dates with data of each meter of one building and commodity.
    """
    own, mask = spans[name], np.ones(MONTH_COUNT, bool)
    if own.empty:
        return ~mask
    for other in (dates for key, dates in spans.items() if key != name and len(dates)):
        if abs(other[0] - own[-1]) <= _MAX_HANDOVER and other[-1] > own[-1]:
            mask[bounds[1:] > own[-1]] = False
        if abs(own[0] - other[-1]) <= _MAX_HANDOVER and other[0] < own[0]:
            mask[bounds[:-1] < own[0]] = False
    return mask
