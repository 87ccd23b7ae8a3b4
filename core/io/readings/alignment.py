"""Inference of whether timestamps mark the starts or the ends of intervals, in a file that does not state it.

Exports, outages and schedules begin and end at midnight. The first interval of a day is stamped 00:00 by its start, and
one interval later by its end. Each observation votes: positive for ends, negative for starts.
"""

from functools import lru_cache
from itertools import islice, product

import numpy as np

from ..channel import DAY_S, HOUR_S, RowIndexer, Sample, TimeAxis, WallTimes
from ..read_options import Alignment
from .clock import get_utc_offsets, to_utc

FIRST_TIMESTAMP = "the first timestamp"
# The first timestamp outweighs any other single observation, so that the result rarely changes as a feed grows.
_FIRST_WEIGHT, _OTHER_WEIGHT = 3, 2
_MAX_SAMPLES, _MAX_SAMPLE_ROWS = 5, 40_000
_MIN_LOAD_DAYS = 7
_MIN_LOAD_STEP_RATIO = 2
_Votes = dict[str, int]


def take_samples(wall_times: WallTimes, row_groups: list[RowIndexer], columns: list[np.ndarray]) -> tuple[Sample, ...]:
    """Return copies of the first meters of a table, so that all its meters are given one alignment."""
    return tuple(
        Sample(wall_times.take(rows).wall_s[:_MAX_SAMPLE_ROWS].copy(), values[rows][:_MAX_SAMPLE_ROWS].copy())
        for rows, values in islice(product(row_groups, columns), _MAX_SAMPLES)
    )


def infer_alignment(
    axis: TimeAxis, wall_s: np.ndarray, length_s: np.ndarray, timezone: str, is_utc: bool
) -> tuple[Alignment, list[str]]:
    """Return the alignment of `wall_s` and the observations that support it. Without any, it is "start".

    `length_s` holds the durations of the first and the last row.
    """
    bounds_s = np.array([wall_s.min(), wall_s.max()])
    # The other meters of a file may begin earlier and end later. Unlike `wall_s`, their timestamps still have jitter.
    for index, file_bound_s in enumerate((axis.file_first_s, axis.file_last_s)):
        grid_s = min(length_s[index], HOUR_S)
        if file_bound_s is not None and abs(file_bound_s - bounds_s[index]) > length_s[index] // 2:
            bounds_s[index] = round(file_bound_s / grid_s) * grid_s
    votes = _vote_on_bounds(bounds_s, length_s)
    if is_utc:  # the export may cover whole local days or whole UTC days
        local_votes = _vote_on_bounds(bounds_s + get_utc_offsets(bounds_s, timezone), length_s)
        votes = max(votes, local_votes, key=lambda each: abs(sum(each.values())))
    if (wall_s[1:][np.diff(wall_s) == length_s[1] - DAY_S] % DAY_S == 0).any():
        return "end", ["a time of 00:00 that follows the other times of its date"]
    if abs(sum(votes.values())) < _FIRST_WEIGHT:  # the first timestamp shows nothing, or the last contradicts it
        votes |= _vote_on_samples(axis.samples, int(length_s[0]), timezone, is_utc)
    is_end = sum(votes.values()) > 0
    return "end" if is_end else "start", [text for text, vote in votes.items() if vote and (vote > 0) == is_end]


def _vote_on_bounds(bounds_s: np.ndarray, length_s: np.ndarray) -> _Votes:
    first_s, last_s = map(int, bounds_s)
    last_vote = _vote_on_boundaries(np.array([last_s + length_s[1]]), int(length_s[1]))
    covers_day = last_s - first_s + length_s[1] >= DAY_S  # a shorter file is not an export of whole days
    return {
        FIRST_TIMESTAMP: _FIRST_WEIGHT * _vote_on_boundaries(np.array([first_s]), int(length_s[0])),
        "the last timestamp": _OTHER_WEIGHT * last_vote * bool(covers_day),
    }


def _vote_on_boundaries(boundaries_s: np.ndarray, step_s: int) -> int:
    """Return 1 if most of `boundaries_s` are `step_s` after midnight, -1 if most are at midnight, or else 0."""
    start_count, end_count = ((boundaries_s % DAY_S == time_s).sum() for time_s in (0, step_s))
    return int(2 * end_count > len(boundaries_s)) - int(2 * start_count > len(boundaries_s))


@lru_cache(maxsize=1)  # the meters of a table share their samples
def _vote_on_samples(samples: tuple[Sample, ...], step_s: int, timezone: str, is_utc: bool) -> _Votes:
    totals = np.zeros(3, int)
    for sample in samples:
        order = np.argsort(sample.wall_s, kind="stable")
        order = order[~np.isnan(sample.values[order])]
        wall_s, values = sample.wall_s[order], sample.values[order]
        if len(wall_s) > 1:
            wall_s = wall_s + get_utc_offsets(wall_s, timezone) if is_utc else wall_s
            clock_vote = 0 if is_utc else _vote_on_clock_changes(wall_s, step_s, timezone)
            idle_vote = _vote_on_idle_days(wall_s, values, step_s, timezone)
            totals += idle_vote, clock_vote, _vote_on_load(wall_s, values, step_s)
    names = "the bounds of missing or constant days", "the rows at clock changes", "a daily step in the load"
    return {name: _OTHER_WEIGHT * int(np.sign(total)) for name, total in zip(names, totals, strict=True)}


def _vote_on_idle_days(wall_s: np.ndarray, values: np.ndarray, step_s: int, timezone: str) -> int:
    """Vote on the gaps and the runs of one value that last a whole number of days."""
    is_gap = np.diff(wall_s) > step_s
    changes_s = np.sort(np.append(wall_s[:-1][is_gap] + step_s, wall_s[1:][is_gap | (np.diff(values) != 0)]))
    ends_s = changes_s[1:][(np.diff(changes_s) % DAY_S == 0) & (np.diff(changes_s) > 0)]
    # Data systems also keep their days in UTC or in standard time, and those can begin at 01:00 local time.
    is_other_midnight = np.zeros(len(ends_s), bool)
    for clock in ("utc", "standard"):
        midnights_s = to_utc(ends_s // DAY_S * DAY_S, None, timezone, clock).utc_s
        is_other_midnight |= (midnights_s + get_utc_offsets(midnights_s, timezone) == ends_s) & (ends_s % DAY_S > 0)
    return _vote_on_boundaries(ends_s[~is_other_midnight], step_s)


def _vote_on_clock_changes(wall_s: np.ndarray, step_s: int, timezone: str) -> int:
    """Return 1 if the skipped and repeated rows fit only end timestamps. No pattern fits only starts."""

    def count_conflicts(start_s: np.ndarray) -> int:
        times = to_utc(start_s, None, timezone, "local")
        return len(times.nonexistent_rows) + times.reordered_count

    return int(count_conflicts(wall_s) > 0 and count_conflicts(wall_s - step_s) == 0)


def _vote_on_load(wall_s: np.ndarray, values: np.ndarray, step_s: int) -> int:
    """Vote on a step in `values` near midnight that differs from day to day, as where the level follows the date.

    A step that is the same every day is a time switch, which is as often set to 23:00 or 01:00.
    """
    is_adjacent = np.diff(wall_s) == step_s
    time_of_day_s, changes = wall_s[1:][is_adjacent] % DAY_S, np.diff(values)[is_adjacent]
    by_slot = [changes[time_of_day_s == slot * step_s % DAY_S] for slot in (-1, 0, 1, 2)]
    if min(map(len, by_slot)) < _MIN_LOAD_DAYS:
        return 0
    scales = np.array([min(np.quantile(each, 0.75), -np.quantile(each, 0.25)) for each in by_slot])
    is_peak = scales > _MIN_LOAD_STEP_RATIO * np.median([np.abs(each).mean() for each in by_slot])
    return int(is_peak[2]) - int(is_peak[1])
