"""The dates that the league table, the annual review and the opportunities cover by default."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from datetime import date, timedelta
from math import copysign, log
from statistics import median_high

import pandas as pd

from ..domain.excess_profile import spread_excess
from ..domain.incident import Incident
from ..domain.meter import Meter, MeterSummary
from ..domain.site import Site
from ..domain.time import get_local_midnight
from ..errors import require

MAX_METERS_WITHOUT_CUTOFF = 50
"""A site with more meters is reported up to its last whole month, so that most daily runs recompute nothing."""
MIN_DAYS_BEFORE_CUTOFF = 180
_DAY = timedelta(1)
_EXCESS_STEP = 1.1
"""The excess of an ongoing incident is rounded to a power of this, since each new day revises it by about 1%."""
_STABLE_FIELDS = "meter", "start", "raised", "kind", "unit", "commodity", "role", "explained_by"

_Span = tuple[date, date]
"""The first date of a meter, and the exclusive end of its last whole day."""


@dataclass(frozen=True)
class ReportingPeriod:
    """The last 365 days that at least half of the meters reach, or all days if there are fewer."""

    first: date
    last: date
    cutoff: date | None
    """If set, the readings and the weather after this date are ignored."""

    def select_dates(self, dates: tuple[date, date] | None) -> "ReportingPeriod":
        """Return the period from the first to the last of `dates`, if given. The cutoff applies only after them."""
        if dates is None:
            return self
        return ReportingPeriod(*dates, self.cutoff if self.cutoff and dates[1] <= self.cutoff else None)


def find_reporting_period(site: Site) -> ReportingPeriod:
    metered = []
    for meter in site.meters.values():
        if (first := meter.readings.first_valid_index()) is not None:
            first, last = pd.DatetimeIndex([first, meter.readings.last_valid_index()]).tz_convert(site.timezone)
            metered.append((first.date(), (last.tz_localize(None) + meter.interval).date()))
    return _select_period(
        metered, [(each.start, each.end) for name, each in site.bills.items() if name not in site.meters]
    )


def find_stored_period(metered: Mapping[str, MeterSummary], billed: Mapping[str, MeterSummary]) -> ReportingPeriod:
    """Return `find_reporting_period` from the summaries of a site's meters."""

    def list_spans(meters: Iterable[MeterSummary]) -> list[_Span]:
        return [(each.first_reading.date(), each.read_until.date()) for each in meters]

    return _select_period(list_spans(metered.values()), list_spans(billed[name] for name in billed.keys() - metered))


def _select_period(metered: list[_Span], billed: list[_Span]) -> ReportingPeriod:
    require(spans := metered + billed, "site", "a site with readings or bills", "one with none")
    first, cutoff = min(start for start, _ in spans), None
    last = max(median_high(end for _, end in spans) - _DAY, first)
    if len(metered) > MAX_METERS_WITHOUT_CUTOFF:
        month_end = median_high(end for _, end in metered).replace(day=1) - _DAY
        if (month_end - median_high(start for start, _ in metered)).days >= MIN_DAYS_BEFORE_CUTOFF:
            last, cutoff = min(last, month_end), month_end
    return ReportingPeriod(max(first, last - timedelta(364)), last, cutoff)


def truncate_site(site: Site, cutoff: date | None) -> Site:
    """Return `site` without the readings and the weather after `cutoff`, and without the meters that begin later."""
    if cutoff is None:
        return site
    end = get_local_midnight(cutoff + _DAY, site.timezone)

    def truncate_meter(meter: Meter) -> Meter:
        rows = slice(meter.readings.index.searchsorted(end))
        return replace(
            meter,
            readings=meter.readings.iloc[rows],
            temperature_c=None if meter.temperature_c is None else meter.temperature_c.iloc[rows],
            gap_use=None if meter.gap_use is None else meter.gap_use.iloc[rows],
        )

    meters = {}
    for name, meter in site.meters.items():
        if (truncated := truncate_meter(meter)).readings.count():
            meters[name] = truncated
        elif name in site.bills:  # its bills are converted to the unit of its readings
            meters[name] = meter
    return replace(
        site, meters=meters, weather=None if site.weather is None else site.weather[site.weather.index < end]
    )


def truncate_incidents(incidents: Iterable[Incident], cutoff: date | None, timezone: str) -> list[Incident]:
    """Return the parts of `incidents` up to `cutoff`. One that continues keeps only the facts that no longer grow."""
    if cutoff is None:
        return list(incidents)
    end = get_local_midnight(cutoff + _DAY, timezone).tz_convert(timezone)

    def truncate_incident(incident: Incident) -> Incident:
        first_day, fractions = spread_excess(incident.profile, incident.start, incident.end)
        excess = incident.excess * float(fractions[: max((end.date() - first_day).days, 0)].sum())
        rounded = excess and copysign(_EXCESS_STEP ** round(log(abs(excess), _EXCESS_STEP)), excess)
        return Incident(end=end, score=0, excess=rounded, **{name: getattr(incident, name) for name in _STABLE_FIELDS})

    return [each if each.end <= end else truncate_incident(each) for each in incidents if each.start < end]
