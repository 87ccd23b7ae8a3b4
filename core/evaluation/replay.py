"""Detection as of a past day, and the choice of dates for a replay or a fault injection."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import date, timedelta

import pandas as pd

from ..detection.incidents import detect_incidents
from ..domain.calendar import Calendar
from ..domain.incident import Incident
from ..domain.site import Site
from ..domain.time import WEEK, get_local_midnight, to_wall_clock
from ..errors import MeterwatchError
from ..models.prediction import Prediction

LEAD_TIME = timedelta(3)  # normal days that are shown first, for comparison
_MAX_FAULT_DURATION = timedelta(14)
_INCIDENT_PENALTY = 10  # for each day of an incident, against 1 for a holiday


@dataclass(frozen=True, eq=False)
class ReplayState:
    """The prediction's rows and the incidents, newest first, as of the end of one day."""

    rows: pd.DataFrame
    incidents: list[Incident]


def remove_feedback(site: Site) -> Site:
    """Return `site` without the effects of verdicts, which were given later and change the training data."""
    return replace(site, feedback={})


def truncate_site(site: Site, end_date: date) -> Site:
    """Return `site` with only the readings before the local `end_date`, omitting meters that have none."""
    meters, end = {}, get_local_midnight(end_date, site.timezone)
    for name, meter in site.meters.items():
        if row_count := int(meter.readings.index.searchsorted(end)):
            temperature = None if meter.temperature_c is None else meter.temperature_c.iloc[:row_count]
            meters[name] = replace(meter, readings=meter.readings.iloc[:row_count], temperature_c=temperature)
    return replace(site, meters=meters)


def replay_day(site: Site, prediction: Prediction, day: date) -> ReplayState:
    """Run detection on the readings up to the end of `day`. Predictions are causal, so they are only truncated."""
    site, end = truncate_site(site, day + timedelta(1)), get_local_midnight(day + timedelta(1), site.timezone)
    prediction = replace(prediction, frame=prediction.frame[prediction.frame.index < end])
    incidents = detect_incidents(site, {prediction.meter: prediction}, site.sensitivity)
    return ReplayState(prediction.frame, incidents[::-1])


def get_evaluated_range(prediction: Prediction, timezone: str) -> tuple[date, date]:
    """Return the first and last evaluated local date."""
    if prediction.judged.empty:
        raise MeterwatchError(
            f"{prediction.meter} has no reading after the training period. Select another meter.", "meter"
        )
    first, last = to_wall_clock(prediction.judged.index[[0, -1]], timezone).date
    return first, last


def choose_replay_period(incident: Incident | None, first: date, last: date) -> tuple[date, date]:
    """Return the dates around the time `incident` was raised, within `first` to `last`, or else the last two weeks."""
    if incident is None or not first <= incident.raised.date() <= last:
        return max(last - timedelta(13), first), last
    end = min(incident.end + timedelta(2), incident.raised + timedelta(10))
    return max(incident.start.date() - LEAD_TIME, first), min(max(end, incident.raised).date(), last)


def choose_injection_start(incidents: Sequence[Incident], calendar: Calendar, first: date, last: date) -> date:
    """Return the Monday that starts the most ordinary two weeks, since an incident or a holiday could mask a fault.

    The first week, which holds the short faults, counts most. The week before counts too, since the band is wider
    after an incident. Of equal Mondays it is the latest.
    """
    days = calendar.get_days(first, last)
    dates = pd.DatetimeIndex(days.index)
    is_holiday = (days["day_type"] != "open") & dates.day_of_week.isin(calendar.opening_hours.weekdays)
    penalties = is_holiday.astype(int)
    for incident in incidents:
        penalties.loc[pd.Timestamp(incident.start.date()) : pd.Timestamp(incident.end.date())] += _INCIDENT_PENALTY

    def sum_penalties(monday: pd.Timestamp) -> list[int]:
        spans = (monday, monday + WEEK), (monday - WEEK, monday + _MAX_FAULT_DURATION)
        return [penalties.loc[start:end].sum() for start, end in spans]

    mondays = dates[(dates.day_of_week == 0) & (dates <= pd.Timestamp(last - _MAX_FAULT_DURATION))]
    return min(mondays[::-1], key=sum_penalties).date() if len(mondays) else first
