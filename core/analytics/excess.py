"""Excess: observed minus normal use."""

from collections.abc import Iterable

import numpy as np
import pandas as pd

from ..detection.incidents import compute_incident_reference, find_last_timestamp
from ..detection.rules.merging import match_rules
from ..domain.incident import Incident
from ..domain.incident_kind import Kind
from ..domain.site import Site
from ..domain.time import DAY, WEEK, to_wall_clock
from ..models.prediction import Prediction


def compute_reference(site: Site, prediction: Prediction, incident: Incident, sensitivity: int) -> pd.DataFrame:
    """Return `observed`, the `reference` that `incident` was sized against and `is_abnormal`, whatever detected it."""
    context, matches = match_rules(site, prediction, find_last_timestamp(site))
    start, end = map(context.get_row, (incident.start, incident.end))
    match = next((each for each in matches if (each.kind, each.end) == (incident.kind, end)), None)
    if match is None:
        return _match_excess(compute_incident_reference(site, context.prediction, incident, sensitivity), incident)
    excess = np.full(context.row_count, np.nan)
    excess[match.start : end] = match.excess
    excess[:start] = np.nan
    excess *= incident.excess / (np.nansum(excess) or np.nan)  # without the part that other incidents count
    observed = np.where(np.isnan(context.observed), context.align(context.meter.gap_use), context.observed)
    columns = {"observed": observed, "reference": observed - excess, "is_abnormal": np.abs(excess) > 0}
    return pd.DataFrame(columns, context.timestamps)


def _match_excess(rows: pd.DataFrame, incident: Incident) -> pd.DataFrame:
    """Return `rows`, with a flat offset from the readings as the reference if they do not sum to the stated excess.

    That happens for an incident that the detectors no longer raise, such as one from an earlier version.
    """
    excess = (rows["observed"] - rows["reference"])[rows["is_abnormal"]].dropna()
    if incident.kind == Kind.LOST_OUTPUT or excess.empty or np.isclose(excess.sum(), incident.excess, rtol=0.02):
        return rows
    return rows.assign(reference=rows["observed"].where(rows["is_abnormal"]) - incident.excess / len(excess))


def apply_baseload_rises(daily_excess: pd.Series, incidents: Iterable[Incident]) -> pd.Series:
    """Return `daily_excess`, raised to at least the mean daily excess of each baseload rise in `incidents`.

    The prediction adapts to a baseload rise within days, so the residuals understate it.
    """
    excess = daily_excess.copy()
    for incident in incidents:
        if incident.kind == Kind.BASELOAD_RISE and not incident.explanation:
            start, end = incident.start.tz_localize(None), incident.end.tz_localize(None)
            is_covered = (excess.index >= start) & (excess.index <= end - DAY)
            excess[is_covered] = excess[is_covered].clip(lower=incident.excess * (DAY / (end - start)))
    return excess


def compute_cumulative_excess(prediction: Prediction, incidents: Iterable[Incident], timezone: str) -> pd.Series:
    """Return the cumulative excess at the end of each evaluated local date."""
    rows = prediction.judged
    daily_excess = (rows["observed"] - rows["predicted"]).groupby(to_wall_clock(rows.index, timezone).normalize()).sum()
    return apply_baseload_rises(daily_excess, incidents).cumsum()


def sum_last_week(prediction: Prediction) -> tuple[float, float]:
    """Return the observed and predicted totals of the seven days up to the last reading."""
    rows = prediction.frame[["observed", "predicted"]].dropna()
    observed, predicted = rows[rows.index > rows.index.max() - WEEK].sum()
    return observed, predicted
