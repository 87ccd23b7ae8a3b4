"""From a time axis as written to the UTC start and the duration of each row."""

from dataclasses import dataclass, replace

import numpy as np

from ...errors import MeterwatchError
from ...formatting import format_count
from ..channel import DAY_S, HOUR_S, NO_OFFSET, TimeAxis, WallTimes
from ..limits import MAX_SPAN_S, MAX_SPAN_YEARS
from ..read_options import Alignment, NoMetersError, ReadOptions
from ..read_result import Finding, format_interval
from . import intervals
from .alignment import FIRST_TIMESTAMP, infer_alignment
from .clock import UtcTimes, format_local_time, get_utc_offsets, is_newest_first, localize_midnights, to_utc

_MIN_STRAY_DISTANCE_S = 300 * DAY_S
_MAX_DAY_LENGTH_S = DAY_S + HOUR_S
_MIN_ROWS_FOR_STEP = 12


@dataclass(frozen=True, eq=False)
class Timeline:
    """The rows of a time axis in chronological order. Rows with equal timestamps keep their file order."""

    rows: np.ndarray
    start_s: np.ndarray
    length_s: np.ndarray
    interval_s: int
    """The meter's interval, which may differ from `length_s`."""
    step_s: int
    """The usual interval of the rows."""
    findings: list[Finding]
    is_irregular: bool = False
    inferred_alignment: Alignment | None = None
    """None if the file states the alignment, or if it does not apply."""


def build_timeline(axis: TimeAxis, timezone: str, options: ReadOptions, is_register: bool) -> Timeline:
    """Return the timeline of `axis`. If `is_register`, each row is an instant rather than an interval."""
    findings: list[Finding] = []
    rows = _drop_summary_rows(axis, _select_plausible_rows(axis, findings), findings)
    is_unchanged = len(rows) == len(axis.wall_times.wall_s) and rows[0] == 0
    times = _scale_periods(axis, axis.wall_times if is_unchanged else axis.wall_times.take(rows), options)
    step_s = _resolve_step(axis, times, options)
    if step_s == DAY_S and not is_register and not intervals.find_finer_rows(times.wall_s, DAY_S).any():
        days_s = assign_local_dates(times, options.stamps or axis.alignment, timezone, options)
        order = np.argsort(days_s, kind="stable")
        start_s, end_s = (localize_midnights(days_s[order] + shift_s, timezone) for shift_s in (0, DAY_S))
        return Timeline(rows[order], start_s, end_s - start_s, DAY_S, DAY_S, findings)
    snapped_s = intervals.snap_to_grid(times.wall_s, step_s)
    is_irregular = snapped_s is None
    if snapped_s is not None and (snapped_count := int((snapped_s != times.wall_s).sum())):
        times = replace(times, wall_s=snapped_s)
        text = f"{format_count(snapped_count, 'timestamp')} a little early or late were put right."
        findings.append(Finding("late stamps", text))
    alignment = "start" if is_register else _get_known_alignment(axis, options)
    if alignment is None:
        alignment = "start" if is_irregular else _infer_alignment(axis, times, step_s, timezone, options, findings)
    if times.length_s is None and len(rows) < _MIN_ROWS_FOR_STEP and step_s == 60 * (options.interval_minutes or 0):
        length_s = np.minimum(step_s, intervals.infer_durations(times.wall_s, step_s, alignment == "end"))
    elif times.length_s is None:
        length_s = intervals.infer_durations(_apply_stated_offsets(times), step_s, alignment == "end")
    else:
        length_s = intervals.correct_stated_durations(times.length_s, times.wall_s)
    if alignment == "end":
        starts = _convert_end_times(axis, rows, times, length_s, timezone, options)
    else:
        starts = to_utc(times.wall_s, times.offset_s, timezone, options.clock)
    start_s = starts.utc_s + (length_s if is_register and times.length_s is not None and axis.alignment != "end" else 0)
    if starts.reordered_count:
        text = f"The wrong hour is repeated at a clock change, so {format_count(starts.reordered_count, 'row')}"
        findings.append(Finding("clock change", f"{text} went by position."))
    is_kept = _mask_nonexistent_rows(axis, rows, starts, timezone, findings)
    if len(starts.nonexistent_rows) or (np.diff(start_s) < 0).any():
        order = np.flatnonzero(is_kept)[np.argsort(start_s[is_kept], kind="stable")]
        rows, start_s, length_s = rows[order], start_s[order], length_s[order]
    interval_s = intervals.round_up_interval(step_s) if is_irregular else intervals.select_meter_interval(length_s)
    if (is_day := length_s == DAY_S).any() and not is_register:  # a local day has 23 or 25 hours at a clock change
        length_s, days_s = length_s.copy(), start_s[is_day]
        length_s[is_day] += get_utc_offsets(days_s, timezone) - get_utc_offsets(days_s + DAY_S, timezone)
    inferred_alignment = None if is_register or axis.alignment else alignment
    return Timeline(rows, start_s, length_s, interval_s, step_s, findings, is_irregular, inferred_alignment)


def _apply_stated_offsets(times: WallTimes) -> np.ndarray:
    """Return UTC if every row states an offset, else wall time. Either is accurate enough to measure steps."""
    if times.offset_s is None or (times.offset_s == NO_OFFSET).any():
        return times.wall_s
    return np.asarray(times.wall_s - times.offset_s)


def _select_plausible_rows(axis: TimeAxis, findings: list[Finding]) -> np.ndarray:
    """Return the row indices, reversed if the file is newest first, without any day whose year is mistyped."""
    wall_s = axis.wall_times.wall_s
    rows = np.arange(len(wall_s))[:: -1 if is_newest_first(wall_s) else 1]
    span_s = np.ptp(wall_s)
    if span_s > MAX_SPAN_S:
        row = int(np.abs(wall_s - np.median(wall_s)).argmax())
        problem = f"{_format_iso_date(wall_s[row])} makes the readings exceed the limit of {MAX_SPAN_YEARS} years"
        raise MeterwatchError(f"{axis.format_location(row)}: {problem}; correct the year, or split the file.")
    if len(rows) < 10 or span_s < _MIN_STRAY_DISTANCE_S or np.abs(np.diff(wall_s)).max() < _MIN_STRAY_DISTANCE_S:
        return rows
    order = np.argsort(wall_s, kind="stable")
    for cluster in np.split(order, np.flatnonzero(np.diff(wall_s[order]) > _MIN_STRAY_DISTANCE_S) + 1):
        if np.ptp(wall_s[cluster]) <= DAY_S and len(cluster) <= len(wall_s) / 10:
            rows = rows[~np.isin(rows, cluster)] if len(rows) > len(cluster) else rows
            text = f"{_format_iso_date(wall_s[cluster[0]])} lies about a year or more from every other reading"
            remedy = f"check the year in {axis.format_location(cluster[0])}"
            findings.append(Finding("stray date", f"{text}, so it was left out; {remedy}."))
    return rows


def _drop_summary_rows(axis: TimeAxis, rows: np.ndarray, findings: list[Finding]) -> np.ndarray:
    """Return `rows` without those whose stated period exceeds a day, or is also covered by shorter rows."""
    if axis.wall_times.length_s is None or not np.ptp(axis.wall_times.length_s):
        return rows
    times = axis.wall_times.take(rows)
    start_s, length_s = _apply_stated_offsets(times), axis.wall_times.length_s[rows]
    is_summary = length_s > _MAX_DAY_LENGTH_S
    if is_summary.mean() > 0.5:
        return rows  # longer periods, which `_resolve_step` rejects
    for total_s in np.unique(length_s[(length_s % HOUR_S == 0) & (length_s > 0) & ~is_summary]):
        parts_s = np.unique(start_s[(length_s > 0) & (length_s <= total_s // 2)])
        part_counts = np.searchsorted(parts_s, start_s + total_s) - np.searchsorted(parts_s, start_s)
        # A repeated hour that is written "02:00 to 02:00" also parses as a day.
        is_repeated_hour = (total_s == DAY_S) & np.isin(times.wall_s % DAY_S, HOUR_S * np.arange(1, 4))
        is_summary |= (length_s == total_s) & (part_counts > 1) & ~is_repeated_hour
    if is_summary.any():
        hours = round(length_s[is_summary].max() / HOUR_S)
        span = format_interval(HOUR_S * hours if hours < 23 else DAY_S * round(hours / 24))
        text = f"{format_count(is_summary.sum(), 'row')} with the total of a longer period, of up to {span}, left out"
        findings.append(Finding("summary rows", f"{text} (first at {axis.format_location(rows[is_summary][0])})."))
    return np.asarray(rows[~is_summary])


def _scale_periods(axis: TimeAxis, times: WallTimes, options: ReadOptions) -> WallTimes:
    """Return `times` with its numbered periods at `options.interval_minutes`, if their length was only assumed."""
    if times.period_s is None:
        return times
    midnight_s = (int(times.wall_s.min()) - (axis.alignment != "start")) // DAY_S * DAY_S
    numbers = (times.wall_s - midnight_s) // times.period_s
    length_s = 60 * (options.interval_minutes or 0)
    if length_s == times.period_s:
        return times
    if length_s and numbers.max() * length_s <= DAY_S:
        return WallTimes(midnight_s + numbers * length_s, times.offset_s)
    if np.ptp(times.wall_s) + times.period_s < DAY_S - HOUR_S:
        problem = f"{axis.format_location(0)}: numbered periods for part of one day do not determine the interval"
        raise NoMetersError(f"{problem}; give a whole day.")
    return times


def _format_iso_date(wall_s: int) -> str:
    return str(np.datetime64(int(wall_s // DAY_S), "D"))


def _resolve_step(axis: TimeAxis, times: WallTimes, options: ReadOptions) -> int:
    step_s = intervals.infer_step(_apply_stated_offsets(times))
    if times.length_s is not None and (stated_s := int(np.median(times.length_s))) > 0:
        is_daily = abs(stated_s - DAY_S) <= HOUR_S
        step_s = max(step_s or DAY_S, DAY_S) if is_daily else stated_s
    elif len(times.wall_s) < _MIN_ROWS_FOR_STEP:
        steps_s = np.diff(np.unique(_apply_stated_offsets(times)))
        known_s = axis.file_step_s or 60 * (options.interval_minutes or 0)
        # So few rows can have more gaps than consecutive readings.
        if known_s and (len(steps_s) < 3 or known_s in steps_s) and (steps_s > 0.75 * known_s).all():
            step_s = known_s
    location = axis.format_location(0)
    if step_s is None:
        raise NoMetersError(f"{location}: one reading does not determine the interval; give at least two.")
    if step_s > DAY_S:
        problem = f"the readings are about {round(step_s / DAY_S)} days apart"
        raise NoMetersError(f"{location}: {problem}; give readings that are daily or finer, or monthly bills.")
    return step_s


def _get_known_alignment(axis: TimeAxis, options: ReadOptions) -> Alignment | None:
    states_both_ends = axis.alignment and axis.wall_times.length_s is not None
    return axis.alignment if states_both_ends else options.stamps or axis.alignment


def _infer_alignment(
    axis: TimeAxis, times: WallTimes, step_s: int, timezone: str, options: ReadOptions, findings: list[Finding]
) -> Alignment:
    """Return the inferred alignment, and report it unless it is "start" and the file begins at midnight."""
    times_s = _apply_stated_offsets(times)
    head_s, tail_s = (intervals.infer_durations(each, step_s, True) for each in (times_s[:200], times_s[-200:]))
    length_s = np.array([head_s[0], tail_s[-1]])
    is_utc = options.clock == "utc" if times.offset_s is None else not times.offset_s.any()
    alignment, evidence = infer_alignment(axis, times.wall_s, length_s, timezone, is_utc)
    other = "start" if alignment == "end" else "end"
    if alignment == "end" or FIRST_TIMESTAMP not in evidence:
        basis = f"going by {' and '.join(evidence)}" if evidence else "as nothing in the file shows which they are"
        text = f"Times were read as the {alignment}s of intervals, {basis}; if they are {other}s,"
        kind = f"{alignment if evidence else 'assumed'} stamps"
        findings.append(Finding(kind, f'{text} set the stamps option to "{other}".'))
    return alignment


def _convert_end_times(
    axis: TimeAxis, rows: np.ndarray, times: WallTimes, length_s: np.ndarray, timezone: str, options: ReadOptions
) -> UtcTimes:
    """Return the UTC starts of the intervals that end at `times`."""
    # Some sources end a day at 00:00 of the date on which it began.
    steps_s = np.diff(times.wall_s, prepend=times.wall_s[0])
    end_s = times.wall_s + DAY_S * ((times.wall_s % DAY_S == 0) & (steps_s < -DAY_S // 2) & (steps_s > -DAY_S))
    # An end at a clock change is written with the offset in force either during the interval or at its end.
    by_start_offset = to_utc(end_s - length_s, times.offset_s, timezone, options.clock)
    ends = to_utc(end_s, times.offset_s, timezone, options.clock)

    def count_conflicts(starts: UtcTimes) -> int:
        existing_s = np.sort(np.delete(starts.utc_s, starts.nonexistent_rows), kind="stable")
        nonexistent_count = axis.has_nonzero_value(rows[starts.nonexistent_rows]).sum()
        return int(nonexistent_count + (np.diff(existing_s) == 0).sum()) + starts.reordered_count

    return min(by_start_offset, replace(ends, utc_s=ends.utc_s - length_s), key=count_conflicts)


def _mask_nonexistent_rows(
    axis: TimeAxis, rows: np.ndarray, starts: UtcTimes, timezone: str, findings: list[Finding]
) -> np.ndarray:
    """Return a mask of the rows to keep. A row in the skipped hour is kept only if the next hour has no row."""
    is_kept, nonexistent = np.ones(len(rows), bool), starts.nonexistent_rows
    if not len(nonexistent):
        return is_kept
    dropped = nonexistent[np.isin(starts.utc_s[nonexistent], np.delete(starts.utc_s, nonexistent))]
    is_kept[dropped] = False
    if nonzero_count := int(axis.has_nonzero_value(rows[dropped]).sum()):
        remedy = 'if the file\'s clock never changes, set the clock option to "utc" or "standard"'
        outcome = f"{format_count(nonzero_count, 'reading')}, left out; {remedy}"
    elif len(dropped):
        outcome = f"{format_count(len(dropped), 'empty row')}, left out"
    else:
        outcome = f"{format_count(len(nonexistent), 'row')}, moved an hour on"
    day = format_local_time(starts.utc_s[nonexistent[0]], timezone)[:10]
    findings.append(Finding("clock change", f"The hour that the clock skipped on {day} has {outcome}."))
    return is_kept


def assign_local_dates(
    times: WallTimes, alignment: Alignment | None, timezone: str, options: ReadOptions
) -> np.ndarray:
    """Return the wall-clock midnight of the local date of each daily reading, whatever its time of day."""
    wall_s = times.wall_s
    if times.offset_s is not None and (wall_s % DAY_S).any():
        utc_s = to_utc(wall_s, times.offset_s, timezone, options.clock).utc_s
        wall_s = utc_s + get_utc_offsets(utc_s, timezone) + HOUR_S * (times.length_s is not None)
    return np.asarray((wall_s - (DAY_S // 2 if alignment == "end" else 0)) // DAY_S * DAY_S)
