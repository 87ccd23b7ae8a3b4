"""Use above a limit that needs no trained model: the user's own, or the first weeks' nights and closed days."""

from collections.abc import Iterator

import numpy as np

from ...arrays import find_runs
from ...domain.incident import Incident
from ...domain.incident_kind import Kind
from ...domain.meter import HEATING_COMMODITIES
from ...features.rolling import fill_nan
from .context import Match, RuleContext, compute_score, merge_runs

MAX_LIMIT_GAP_HOURS = 4 * 24
"""Demand that exceeds the limit again within a long weekend continues the incident."""
MIN_OUT_OF_HOURS_HOURS = 4
OUT_OF_HOURS_MARGIN_HOURS = 2
"""Before opening and after closing, when pre-heating and cleaning vary from day to day."""
MIN_LOAD_FRACTION = 0.3
HEATING_LOAD_FRACTION = 0.8
"""Higher, since the profile does not follow the weather."""
MIN_BAND_WIDTHS = 2


def detect_demand_over_limit(context: RuleContext) -> Iterator[Match]:
    """Yield the periods in which the mean demand of an interval exceeded the configured limit."""
    config = context.site.get_meter_config(context.meter.name)
    if not (limit_kw := config.alert_limit_kw or config.supply_capacity_kw) or context.meter.unit != "kWh":
        return
    limit = limit_kw * context.row_hours
    excess = np.fmax(context.observed - limit, 0)
    excess[: context.evaluation_row] = 0
    max_gap = context.count_rows(MAX_LIMIT_GAP_HOURS)
    for runs in merge_runs(find_runs(excess > 0), max_gap):
        start, end = int(runs[0, 0]), int(runs[-1, 1])

        def is_twin(incident: Incident, row: int, start: int = start) -> bool:
            is_close = abs(row - start - 1) <= context.count_rows(12) * (context.row_hours < 24)
            return is_close and not incident.is_meter_fault

        is_open = end + (max_gap if len(runs) > 1 else 0) >= context.row_count
        score, occasion_count = compute_score(1 + excess[start:end].max() / limit), len(runs)
        yield Match(
            Kind.OVER_LIMIT, start, end, start + 1, score, is_open, excess[start:end], 0, occasion_count, is_twin
        )


def detect_out_of_hours_use(context: RuleContext) -> Iterator[Match]:
    """Yield the nights and closed days with far more use than the earlier ones."""
    residuals, half_widths = context.observed - context.predicted, context.upper - context.predicted
    load_fraction = HEATING_LOAD_FRACTION if context.meter.commodity in HEATING_COMMODITIES else MIN_LOAD_FRACTION
    thresholds = np.maximum(MIN_BAND_WIDTHS * half_widths, load_fraction * context.mean_load)
    is_high = (residuals > thresholds) & _find_out_of_hours_rows(context)
    is_high[: context.evaluation_row] = False
    runs, min_length = find_runs(is_high), context.count_rows(MIN_OUT_OF_HOURS_HOURS)
    for group in merge_runs(runs[runs[:, 1] - runs[:, 0] >= min_length], context.count_rows(26)):
        start, end = int(group[0, 0]), int(group[-1, 1])
        # The same fault may cover the margins around the opening hours.
        while start > context.evaluation_row and residuals[start - 1] > thresholds[start - 1]:
            start -= 1
        while end < context.row_count and residuals[end] > thresholds[end]:
            end += 1
        rows = slice(start, end)
        is_abnormal = residuals[rows] > thresholds[rows] / 2
        excess = np.minimum(fill_nan(residuals[rows]), np.fmax(context.observed[rows], 0)) * is_abnormal
        occasion_count = len(merge_runs(find_runs(is_abnormal), context.count_rows(6)))
        score = compute_score(float(np.median((residuals[rows] / thresholds[rows])[is_abnormal])))
        is_open = end + context.count_rows(24) * (occasion_count > 1) >= context.row_count
        uncertainty, raised = float(half_widths[rows][is_abnormal].sum()), int(group[0, 0]) + min_length
        yield Match(
            Kind.LEFT_ON, start, end, raised, score, is_open, excess, uncertainty, occasion_count, lambda *_: False
        )


def _find_out_of_hours_rows(context: RuleContext) -> np.ndarray:
    """Return a mask of the rows on closed days and at night, without the community hours."""
    calendar, grid = context.site.get_calendar(context.meter.name), context.grid
    hours = grid.hours + context.row_hours / 2
    margins = np.array([[-OUT_OF_HOURS_MARGIN_HOURS], [0], [OUT_OF_HOURS_MARGIN_HOURS]])
    is_daytime = calendar.opening_hours.contains(hours + margins).any(0) | (grid.slots_per_day == 1)
    is_occupied = context.is_open_day[:, None] & is_daytime
    for period in calendar.community_hours:
        start_weekdays = (grid.dates.day_of_week.to_numpy()[:, None] - (hours < period.from_hour)) % 7
        is_occupied |= np.isin(start_weekdays, period.weekdays) & period.contains(hours)
    return grid.to_intervals(~is_occupied)
