"""Non-routine events that a project's incidents suggest."""

from collections.abc import Iterable
from datetime import timedelta

import pandas as pd

from ..domain.incident_kind import Kind
from ..domain.incident_record import IncidentRecord, Verdict
from ..domain.project import NonRoutineEvent, Project
from .frozen_baseline import count_days
from .meter_savings import MeterSavings
from .project_savings import ProjectSavings

MIN_RELATIVE_SIZE = 0.002
"""Of a year's use. A smaller incident cannot change a conclusion."""
WORKS_EFFECT_DAYS = 28
"""A fall in use that starts this soon after the works is taken to be their saving."""


def suggest_events(result: ProjectSavings, records: Iterable[IncidentRecord]) -> list[NonRoutineEvent]:
    """Return an adjustment for each material incident in either period, or an exclusion for a meter fault.

    An incident that is explained, as by weather, or that overlaps a recorded event is omitted. The order is by date.
    """
    events = (
        _suggest_event(result.project, result.meters[record.incident.meter], record)
        for record in records
        if record.incident.meter in result.meters
        and not record.incident.explanation
        and record.verdict != Verdict.FALSE_ALARM
        and (record.verdict or not record.is_withdrawn)
    )
    return sorted(filter(None, events), key=lambda event: (event.first, event.meter))


def _suggest_event(project: Project, result: MeterSavings, record: IncidentRecord) -> NonRoutineEvent | None:
    incident, periods = record.incident, result.periods
    first, last = incident.start.date(), (incident.end - pd.Timedelta(seconds=1)).date()
    overlaps = (periods["start"] <= pd.Timestamp(last)) & (periods["end"] > pd.Timestamp(first))
    is_recorded = any(event.first <= last and first <= (event.last or event.first) for event in result.plan.events)
    if incident.kind == Kind.NO_DATA or is_recorded or not (overlaps & (periods["exclusion"] == "")).any():
        return None
    note = f"Incident: {incident.headline}"
    if incident.is_meter_fault:
        return NonRoutineEvent(incident.meter, first, last, note)

    known = periods.dropna(subset="metered")
    yearly_use = 365 * known["metered"].abs().sum() / count_days(known).sum()
    follows_works = project.works_start <= first <= project.works_end + timedelta(WORKS_EFFECT_DAYS)
    if abs(incident.excess) < MIN_RELATIVE_SIZE * yearly_use or (incident.excess < 0 and follows_works):
        return None
    is_permanent, daily_change = record.verdict == Verdict.NEW_NORMAL, incident.excess / ((last - first).days + 1)
    return NonRoutineEvent(incident.meter, first, None if is_permanent else last, note, daily_change)
