"""The state of a whole site, from its configuration and the results of its last evaluation."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from datetime import date
from typing import Literal

import pandas as pd

from ..domain.config import SiteConfig
from ..domain.incident_kind import Kind
from ..domain.incident_record import IncidentRecord
from ..domain.meter import OUTPUT_ROLES, MeterSummary
from ..domain.time import DAY
from ..io.keywords import Keywords
from .excess import apply_baseload_rises
from .incident_groups import IncidentGroup
from .ledger import Ledger

RECENT_DAYS = 14
HEATMAP_DAYS = 28
_MIN_DAY_COVERAGE = 0.5
SetupStep = Literal["calendar", "weather", "sub-meters", "digest"]

_MAIN_METER_KEYWORDS = Keywords("mains?, total, incomer, whole, haupt*, hoved*")


@dataclass(frozen=True)
class Triage:
    groups: list[IncidentGroup]
    """The events that need attention, urgent ones first even if they have ended, then costliest first."""
    older_count: int
    """Incidents with no verdict that ended more than `RECENT_DAYS` before the last reading."""
    snoozed_count: int
    muted_count: int
    explained_count: int
    """Recent incidents with an explanation and no verdict."""


def triage_incidents(ledger: Ledger, read_until: pd.Timestamp, today: date) -> Triage:
    records, since = ledger.records, read_until - RECENT_DAYS * DAY

    def is_due(record: IncidentRecord) -> bool:
        # A user who snoozed it or was assigned it expects to see it again, whatever its age. A question stays
        # until it is answered.
        is_awaited = record.snoozed_until or record.assignee or record.incident.is_possible_new_normal
        return record.incident.is_open or record.incident.end >= since or bool(is_awaited)

    pending = [record for record in records if record.needs_attention(today)]
    due = list(filter(is_due, pending))
    alerting = {id(each) for each in due if each.has_open_assignment or ledger.config.should_alert(each.incident)}
    explained = (record for record in records if record.incident.explanation)
    return Triage(
        groups=sorted(
            ledger.select_groups(lambda record: id(record) in alerting), key=lambda group: not group.is_urgent
        ),
        older_count=len(pending) - len(due),
        snoozed_count=sum(record.is_snoozed(today) and record.needs_attention(date.max) for record in records),
        muted_count=len(due) - len(alerting),
        explained_count=sum(
            not (each.verdict or each.is_withdrawn or each.assignee) and is_due(each) for each in explained
        ),
    )


def get_read_until(meters: Mapping[str, MeterSummary]) -> pd.Timestamp:
    """Return the end of the newest reading of any of `meters`."""
    return max(meter.read_until for meter in meters.values())


def find_stale_meters(meters: Mapping[str, MeterSummary], after_days: int) -> list[MeterSummary]:
    """Return the meters that lag the newest reading by more than `after_days`, in ascending order of lag."""
    cutoff = get_read_until(meters) - after_days * DAY
    stale = (meter for meter in meters.values() if meter.read_until < cutoff)
    return sorted(stale, key=lambda meter: meter.read_until, reverse=True)


def compute_daily_deviations(
    daily_totals: pd.DataFrame, records: Iterable[IncidentRecord], meters: Iterable[MeterSummary]
) -> pd.DataFrame:
    """Return the excess by meter (rows, largest sum of squares first) and date, for the last `HEATMAP_DAYS`.

    Values are relative to the meter's mean predicted day, since a day with almost no use would inflate a ratio. The
    generation and export among `meters` are omitted, since their deviations only show the cloud.
    """
    dates = pd.date_range(end=daily_totals["date"].max(), periods=HEATMAP_DAYS)
    days = daily_totals[(daily_totals["date"] >= dates[0]) & (daily_totals["coverage"] >= _MIN_DAY_COVERAGE)]
    days = days[~days["meter"].isin([meter.name for meter in meters if meter.role in OUTPUT_ROLES])]
    days = days.assign(excess=days["observed"] - days["predicted"])
    table = days.pivot(index="meter", columns="date", values="excess").reindex(columns=dates)
    for record in records:
        incident = record.incident
        is_rise = incident.kind == Kind.BASELOAD_RISE and not record.is_dismissed
        if is_rise and incident.meter in table.index and incident.end.date() >= dates[0].date():
            table.loc[incident.meter] = apply_baseload_rises(pd.Series(table.loc[incident.meter]), [incident])
    scale = days["predicted"].abs().groupby(days["meter"]).mean()
    table = table.div(scale.where(scale > 0), axis="index")
    return table.loc[(table**2).sum(axis="columns").sort_values(ascending=False, kind="stable").index]


def list_pending_steps(config: SiteConfig, meters: Collection[str], has_temperature: bool) -> list[SetupStep]:
    main_count = sum(_MAIN_METER_KEYWORDS.occurs_in(config.get_display_name(meter)) for meter in meters)
    is_pending: dict[SetupStep, bool] = {
        "calendar": not (config.calendar.ranges or config.calendar.country),
        "weather": not has_temperature,
        "sub-meters": 0 < main_count < len(meters) and not config.main_meters,
        "digest": not config.recipients,
    }
    return [step for step in is_pending if is_pending[step]]
