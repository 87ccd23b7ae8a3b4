"""Attribute the incidents of a main meter to its sub-meters."""

from collections.abc import Mapping
from dataclasses import replace

from ..arrays import find_runs
from ..domain.incident import Incident
from ..features.rolling import fill_nan
from .residuals import Residuals
from .tracker import IncidentTracker

MIN_SUB_METER_FRACTION = 0.1


def attribute_to_sub_meters(
    incident: Incident, tracker: IncidentTracker, sub_meters: Mapping[str, Residuals]
) -> Incident:
    """Set `explained_by` to each sub-meter's excess in the abnormal cells, as a fraction of the incident's."""
    if not sub_meters or incident.is_meter_fault or not incident.excess:
        return incident
    main = tracker.residuals
    periods = [[main.get_timestamp(main.get_row(cell)) for cell in run] for run in find_runs(tracker.is_abnormal)]
    fractions = {}
    for name, residuals in sub_meters.items():
        excess = fill_nan(residuals.observed - residuals.compute_reference(residuals.get_cell(periods[0][0])))
        total = sum(excess[residuals.get_cell(start) : residuals.get_cell(end)].sum() for start, end in periods)
        if (fraction := float(total / incident.excess)) >= MIN_SUB_METER_FRACTION:
            fractions[name] = fraction
    divisor = max(sum(fractions.values()), 1)
    names = sorted(fractions, key=lambda name: -fractions[name])
    return replace(incident, explained_by=tuple((name, fractions[name] / divisor) for name in names))
