"""A baseload that rises so slowly that the drift correction follows it, and no residual shows it."""

from collections.abc import Iterator

import numpy as np

from ...domain.incident import Incident
from ...domain.incident_kind import Kind
from ...domain.meter import HEATING_COMMODITIES
from ...features.history import HEATING_BASE_C
from ...features.rolling import (
    compute_mean,
    compute_quantile,
    compute_range_means,
    compute_rolling_mean,
    fill_nan,
    get_past_days,
)
from .context import Match, RuleContext, compute_score

HORIZONS_WEEKS = (12, 20, 32)
MIN_RISE_FRACTION = 0.15
"""Of the baseload, or of half the mean load if that is more."""
MIN_RISE_TO_NOISE = 7.5
MIN_QUARTER_FRACTION = 0.1
"""Each quarter of the horizon must add this much of the rise. A step is left to the classifier."""
UNSUPPORTED_FACTOR = 1.5
"""Multiplies both thresholds in the first year, when a rise may be the season's."""
RISING_WEATHER_FACTOR, FALLING_WEATHER_FACTOR = 2.5, 0.8
"""The multiple of the weather adjustment that is added to the threshold. A linear fit understates a season's onset."""
DIFFERENCE_DAYS = 17
MAX_WEEKS = 52
"""After that, the previous year includes the rise."""


def detect_creep(context: RuleContext) -> Iterator[Match]:
    """Yield each steady rise of the weather-adjusted weekly baseload that the previous year does not share."""
    week_count = len(context.load) // 7
    if week_count < HORIZONS_WEEKS[0]:
        return
    baseloads, weather_loads = _compute_weekly_baseloads(context, week_count)
    previous = compute_quantile(get_past_days(baseloads, np.maximum(np.arange(week_count) - 49, 0), 5), 0.5)
    changes = np.where(np.arange(week_count) >= 52, baseloads - previous, np.nan)
    needs_previous_year = not weather_loads.any() and context.meter.commodity in HEATING_COMMODITIES

    first_week = int(np.searchsorted(context.day_rows, context.evaluation_row)) // 7
    resume_week = 0
    for week, horizon, threshold in _list_candidates(context, baseloads, weather_loads):
        window = slice(week + 1 - horizon, week + 1)
        is_accepted = any(window.start <= day // 7 <= week for day in context.new_normal_days)
        is_like_last_year = min(changes[week], changes[window][-4:].mean() / 0.75) < threshold
        if week < first_week or window.start < resume_week or is_accepted or is_like_last_year:
            continue
        is_supported = np.isnan(changes[window]).mean() < 0.25
        if needs_previous_year and not is_supported:
            continue
        series = changes if is_supported else baseloads
        ratio = _compute_rise_ratio(series[window], threshold) / (1 if is_supported else UNSUPPORTED_FACTOR)
        if ratio >= 1:
            match, resume_week = _track_creep(context, series, max(window.start - 12, resume_week), week, ratio)
            yield match


def _compute_weekly_baseloads(context: RuleContext, week_count: int) -> tuple[np.ndarray, np.ndarray]:
    """Return each week's median of the days' lower quartiles at mean training weather, and the weather's part."""
    days = slice(7 * week_count)
    baseloads, is_training = compute_quantile(context.load[days], 0.25), context.day_rows[days] < context.evaluation_row
    by_row = context.prediction.frame["temperature_c"].to_numpy()
    temperature = (np.add.reduceat(by_row, context.day_rows[:-1]) / np.diff(context.day_rows))[days]
    terms = [1.0 * context.is_open_day[days]]
    if np.isnan(temperature[is_training]).mean() < 0.5:
        heating = np.maximum(HEATING_BASE_C - temperature, 0)
        terms += [heating, compute_rolling_mean(heating, 4), np.maximum(temperature - HEATING_BASE_C, 0)]
    table = np.column_stack([*terms, baseloads])
    # Differences cancel a trend, which the season's temperature would otherwise explain.
    differences = table[is_training][DIFFERENCE_DAYS:] - table[is_training][:-DIFFERENCE_DAYS]
    differences = differences[~np.isnan(differences).any(1)]
    design, target = differences[:, :-1], differences[:, -1]
    coefficients = np.linalg.solve(design.T @ design + np.eye(len(terms)), design.T @ target)
    effects = (table[:, :-1] - compute_mean(table[is_training, :-1], 0)) * coefficients
    adjusted = compute_quantile((baseloads - effects.sum(1)).reshape(-1, 7), 0.5)
    return adjusted, compute_mean(effects[:, 1:].sum(1).reshape(-1, 7), 1)


def _list_candidates(
    context: RuleContext, baseloads: np.ndarray, weather_loads: np.ndarray
) -> list[tuple[int, int, float]]:
    """Return the week, horizon and threshold wherever the baseload has risen by about that threshold, in order."""
    weeks, horizons = np.arange(len(baseloads))[:, None], np.array(HORIZONS_WEEKS)
    starts, ends = np.broadcast_arrays(np.maximum(weeks + 1 - horizons, 0), weeks + 1)
    quarters = np.stack([starts, ends - horizons // 4]), np.stack([np.minimum(starts + horizons // 4, ends), ends])
    before, after = compute_range_means(baseloads, *quarters)
    weather_before, weather_after = compute_range_means(weather_loads, *quarters)
    thresholds = MIN_RISE_FRACTION * np.maximum(before + weather_before, context.mean_load / 2)
    weather_rise = weather_after - weather_before
    thresholds += np.maximum(RISING_WEATHER_FACTOR * weather_rise, -FALLING_WEATHER_FACTOR * weather_rise)
    indices = np.argwhere((after - before > 0.75 * thresholds) & (ends >= horizons)).tolist()
    return [(week, HORIZONS_WEEKS[index], float(thresholds[week, index])) for week, index in indices]


def _compute_rise_ratio(series: np.ndarray, threshold: float) -> float:
    """Return the rise of `series` relative to `threshold` or to its noise, whichever is less, or 0 if it is uneven."""
    quarters = series.reshape(4, -1)
    levels = quarters.mean(1) if not np.isnan(series).any() else compute_mean(quarters, 1)
    rise = (levels[-1] - levels[0]) * 4 / 3
    if not rise >= threshold or not (levels[1:] - levels[:-1]).min() >= MIN_QUARTER_FRACTION * rise:
        return 0.0
    if series[-1] < levels[0] + rise / 2:
        return 0.0
    noise = np.nanstd(series - rise * np.arange(len(series)) / len(series))
    return float(rise / max(threshold, MIN_RISE_TO_NOISE * noise))


def _track_creep(context: RuleContext, series: np.ndarray, first: int, week: int, ratio: float) -> tuple[Match, int]:
    """Return the creep of `series` that was detected in `week`, and the week in which its end was detected."""
    start, baseline, noise = _fit_hinge(series, first, week)
    rises = np.maximum(series - max(baseline, 0), 0)  # a change from the previous year counts only above zero
    peaks = np.fmax.accumulate(np.where(np.arange(len(rises)) >= start, rises, 0))
    is_low = rises < peaks / 3
    reverted = week + 1 + np.flatnonzero(is_low[week + 1 : -1] & is_low[week + 2 :])
    accepted = [day // 7 for day in context.new_normal_days if day // 7 > week]
    end = int(min([*reverted[:1], *accepted, start + MAX_WEEKS, len(series) + 1]))
    is_open, week_rows = end > len(series), np.r_[context.day_rows[: 7 * len(series) + 1 : 7], context.row_count]
    start_row, end_row, raised_row = (int(week_rows[each]) for each in (start, end, week + 1))
    active_until = int(week_rows[min(end + 2 * (end in reverted), len(series) + 1)])

    known_weeks = np.flatnonzero(~np.isnan(rises))
    rates = np.interp(
        np.arange(start_row, end_row), (week_rows[:-1] + week_rows[1:])[known_weeks] / 2, rises[known_weeks]
    )
    excess = np.minimum(rates, np.maximum(fill_nan(context.observed[start_row:end_row]), 0))

    def is_twin(incident: Incident, row: int) -> bool:
        """Accept a deviation that lasts around the clock and is no larger than the creep, or its rebound."""
        if incident.is_meter_fault or not start_row < row <= active_until + context.count_rows(7 * 24):
            return False
        rate = peaks[max(int(np.searchsorted(week_rows, row)) - 2, week)]
        is_rise = row <= active_until and context.get_deviation(row, 24, rate) >= 0.8
        return is_rise or (row > raised_row and context.get_deviation(row, 3, 1.5 * rate) <= -0.6)

    uncertainty = float(np.hypot(2 * noise * len(excess), 0.3 * excess.sum()))
    score = compute_score(ratio * peaks[min(end, len(series)) - 1] / peaks[week])
    return Match(
        Kind.BASELOAD_RISE,
        start_row,
        end_row,
        raised_row,
        score,
        is_open,
        excess,
        uncertainty,
        is_twin=is_twin,
        is_possible_new_normal=end == start + MAX_WEEKS,
    ), end


def _fit_hinge(series: np.ndarray, first: int, last: int) -> tuple[int, float, float]:
    """Fit a constant and then a ramp to the weeks `first` to `last`. Return the knot, the constant and the RMSE."""
    weeks = first + np.flatnonzero(~np.isnan(series[first : last + 1]))
    values, ramps = series[weeks], np.maximum(weeks + 0.5 - weeks[:-4, None], 0)
    centred = ramps - ramps.mean(1, keepdims=True)
    slopes = centred @ values / (centred**2).sum(1)
    errors = (values - slopes[:, None] * centred).std(1)
    best = int(np.argmin(errors))
    return int(weeks[best]), float(values.mean() - slopes[best] * ramps[best].mean()), float(errors[best])
