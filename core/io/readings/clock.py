"""Conversion of wall times to UTC, across daylight saving transitions as each source writes them."""

from dataclasses import dataclass, field
from datetime import datetime
from functools import lru_cache
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd

from ..channel import DAY_S, HOUR_S, NO_OFFSET
from ..read_options import Clock


@dataclass(frozen=True)
class UtcTimes:
    utc_s: np.ndarray
    nonexistent_rows: np.ndarray = field(default_factory=lambda: np.empty(0, np.int64))
    """The rows whose wall time a forward transition skipped. They are shifted forward by an hour."""
    reordered_count: int = 0
    """The number of rows that were timed by their position, because the file repeats the wrong hour."""


def get_utc_offsets(utc_s: np.ndarray, timezone: str) -> np.ndarray:
    index = pd.DatetimeIndex(utc_s.astype("datetime64[s]"), tz="UTC")
    return np.asarray(index.tz_convert(timezone).tz_localize(None).to_numpy().view(np.int64) - utc_s)


def format_local_time(utc_s: int, timezone: str) -> str:
    return f"{pd.Timestamp(int(utc_s), unit='s', tz=timezone):%Y-%m-%d %H:%M}"


def to_utc(wall_s: np.ndarray, offset_s: np.ndarray | None, timezone: str, clock: Clock | None) -> UtcTimes:
    """Convert `wall_s` by `offset_s` where stated, else by `clock`. Row order disambiguates a repeated hour."""
    if offset_s is not None:
        naive_rows = np.flatnonzero(offset_s == NO_OFFSET)
        utc_s = wall_s - offset_s
        localized = to_utc(wall_s[naive_rows], None, timezone, clock)
        utc_s[naive_rows] = localized.utc_s
        return UtcTimes(utc_s, naive_rows[localized.nonexistent_rows], localized.reordered_count)
    if clock == "utc" or not len(wall_s):
        return UtcTimes(wall_s)
    if clock == "standard":
        year = pd.Timestamp(int(wall_s[0]), unit="s").year
        offsets = [ZoneInfo(timezone).utcoffset(datetime(year, month, 15)) for month in (1, 7)]
        return UtcTimes(wall_s - min(int(offset.total_seconds()) for offset in offsets if offset is not None))
    if is_newest_first(wall_s):
        ascending = _localize_wall_times(wall_s[::-1], timezone)
        return UtcTimes(ascending.utc_s[::-1], len(wall_s) - 1 - ascending.nonexistent_rows, ascending.reordered_count)
    return _localize_wall_times(wall_s, timezone)


def localize_midnights(midnight_s: np.ndarray, timezone: str) -> np.ndarray:
    """Return the UTC times of the wall-clock midnights `midnight_s`."""
    uniques, inverse = np.unique(midnight_s, return_inverse=True)
    return np.asarray(to_utc(uniques, None, timezone, "local").utc_s[inverse])


def is_newest_first(times_s: np.ndarray) -> bool:
    steps = np.diff(times_s[:1000])
    return bool((steps < 0).sum() > (steps > 0).sum())


def _localize_wall_times(wall_s: np.ndarray, timezone: str) -> UtcTimes:
    # Rounded outwards, so that the meters and columns of a file share a cache entry.
    first_day, last_day = (int(wall_s.min()) // DAY_S - 2) // 16 * 16, (int(wall_s.max()) // DAY_S + 18) // 16 * 16
    first_offset_s, transitions = _find_transitions(first_day, last_day, timezone)
    if not transitions:
        return UtcTimes(wall_s - first_offset_s)
    times_s, old_offsets_s, new_offsets_s = np.array(transitions).T
    # The old offset applies until the later of the two wall times of a transition.
    transition_counts = np.searchsorted(times_s + np.maximum(old_offsets_s, new_offsets_s), wall_s, side="right")
    utc_s = wall_s - np.append(first_offset_s, new_offsets_s)[transition_counts]
    window_edges_s = np.add.outer(times_s + old_offsets_s, [-3 * HOUR_S, 3 * HOUR_S]).ravel()
    nearby_rows = np.flatnonzero(np.searchsorted(window_edges_s, wall_s) % 2)
    nonexistent_rows, reordered_count = [np.empty(0, np.int64)], 0
    for time_s, old_s, new_s in transitions:
        rows = nearby_rows[np.abs(wall_s[nearby_rows] - time_s - old_s) <= 3 * HOUR_S]
        if new_s > old_s:
            nonexistent_rows.append(rows[(wall_s[rows] >= time_s + old_s) & (wall_s[rows] < time_s + new_s)])
        else:
            resolved_s = _resolve_repeated_hour(wall_s[rows], utc_s[rows], time_s, old_s - new_s)
            utc_s[rows] = _reassign_by_position(resolved_s)
            reordered_count += int((utc_s[rows] != resolved_s).sum())
    return UtcTimes(utc_s, np.concatenate(nonexistent_rows), reordered_count)


@lru_cache(maxsize=32)
def _find_transitions(first_day: int, last_day: int, timezone: str) -> tuple[int, list[tuple[int, int, int]]]:
    """Return the initial UTC offset, and the UTC time, old offset and new offset of each transition."""
    days_s = np.arange(first_day, last_day + 1) * DAY_S
    offsets_s = get_utc_offsets(days_s, timezone)
    transitions = []
    for day in np.flatnonzero(np.diff(offsets_s)):
        quarter_hours_s = days_s[day] + np.arange(97) * 900
        time_s = quarter_hours_s[np.argmax(get_utc_offsets(quarter_hours_s, timezone) != offsets_s[day])]
        transitions.append((int(time_s), int(offsets_s[day]), int(offsets_s[day + 1])))
    return int(offsets_s[0]), transitions


def _resolve_repeated_hour(wall_s: np.ndarray, utc_s: np.ndarray, transition_s: int, shift_s: int) -> np.ndarray:
    """Add `shift_s` to the rows of the second occurrence of a repeated hour, which `utc_s` has in the first."""
    seen: set[int] = set()
    ambiguous_rows = np.flatnonzero((utc_s >= transition_s - shift_s) & (utc_s < transition_s))
    steps = np.diff(wall_s[ambiguous_rows])
    fold_index = int(np.argmax(steps < 0)) + 1 if (steps < 0).sum() == 1 else len(ambiguous_rows)
    if 0 < len(ambiguous_rows) < len(utc_s) and ambiguous_rows[0] == 0 and (steps > 0).all():
        fold_index = 0  # the rows begin in the hour and continue past it, so it is the second occurrence
    for index, row in enumerate(ambiguous_rows):
        if wall_s[row] in seen or index >= fold_index:
            utc_s[row] += shift_s
        seen.add(wall_s[row])
    return utc_s


def _reassign_by_position(utc_s: np.ndarray) -> np.ndarray:
    """Return an even grid if `utc_s` has duplicates but exactly fills it: some sources repeat the wrong hour."""
    uniques = np.unique(utc_s)
    if 1 < len(uniques) < len(utc_s):
        grid_s = np.arange(uniques[0], uniques[-1] + 1, np.diff(uniques).min())
        if len(grid_s) == len(utc_s):
            return grid_s
    return utc_s
