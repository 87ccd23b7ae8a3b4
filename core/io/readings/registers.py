"""Cumulative registers and tank levels: recognizing them, and differencing them through faults and refills."""

from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from .. import keywords
from ..channel import DAY_S, HOUR_S, Channel
from ..read_options import ValueType
from ..units import Unit
from .clock import is_newest_first

_SAMPLE_CHANGE_COUNT = 500
_MAX_DIP_ROWS = 5000
_MIN_MONOTONIC_FRACTION = 0.88
_JUMP_FACTOR = 30


def infer_value_type(channel: Channel, unit: Unit | None) -> ValueType:
    """Return the type that the values and the header of `channel` suggest, whatever type it states."""
    if unit and unit.is_rate:
        return "interval"
    wall_s, header = channel.time_axis.wall_times.wall_s, "".join(channel.descriptions[:1])
    values = channel.values[get_chronological_rows(wall_s)]
    if is_cumulative(values, wall_s, channel.has_register_peer or keywords.REGISTER.occurs_in(header)):
        return "register"
    is_volume = unit is not None and unit.base_unit in ("m3", "gal")
    is_level = _is_level(values, is_volume and keywords.LEVEL.occurs_in(header))
    return "level" if is_level else "interval"


def get_chronological_rows(wall_s: np.ndarray) -> np.ndarray | slice:
    """Return an indexer that sorts `wall_s`, except for a few rows such as those of a repeated hour."""
    if (np.diff(wall_s[:1000]) < 0).sum() > len(wall_s[:1000]) / 20:
        return np.argsort(wall_s, kind="stable")
    return slice(None, None, -1 if is_newest_first(wall_s) else 1)


def is_cumulative(values: np.ndarray, wall_s: np.ndarray, has_register_hint: bool) -> bool:
    """Return whether the first changes of `values` are nearly all increases. Interval values fall as often as not."""
    sample, changes = _sample_changes(values)
    if not len(changes):
        return has_register_hint and len(sample) > 1
    increase_fraction = (changes > 0).mean()
    if len(changes) >= 30:
        return bool(increase_fraction >= _MIN_MONOTONIC_FRACTION)
    has_high_level = sample.max() > 50 * np.median(np.abs(changes))
    if has_register_hint:
        return bool(increase_fraction >= (0.6 if has_high_level else _MIN_MONOTONIC_FRACTION))
    if has_high_level:
        has_dropout = (np.trim_zeros(values) == 0).any()
        return bool(len(changes) + has_dropout >= 4 and increase_fraction >= _MIN_MONOTONIC_FRACTION)
    # A register near zero. Use can rise for a whole morning, but not around the clock.
    return bool(increase_fraction == 1 and len(changes) >= 11 and np.ptp(wall_s) >= DAY_S - HOUR_S)


def _is_level(values: np.ndarray, has_level_hint: bool) -> bool:
    """Return whether `values` fall between refills. A header that names a tank allows for a noisy sensor."""
    sample, changes = _sample_changes(values)
    if not len(changes):
        return False
    decrease_fraction = (changes < 0).mean()
    if has_level_hint and np.median(sample) > 10 * np.median(np.abs(changes)):
        return bool(decrease_fraction >= 0.45)
    return bool(len(changes) >= 30 and decrease_fraction >= _MIN_MONOTONIC_FRACTION)


def _sample_changes(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the first non-zero `values`, and the non-zero changes between them."""
    for sample in (values[: 2 * _SAMPLE_CHANGE_COUNT], values):
        sample = sample[np.abs(sample) > 0]
        changes = np.diff(sample)
        changes = changes[changes != 0][:_SAMPLE_CHANGE_COUNT]
        if len(changes) >= _SAMPLE_CHANGE_COUNT // 2:
            break
    return sample, changes


@dataclass(frozen=True)
class RegisterDeltas:
    valid_rows: np.ndarray
    deltas: np.ndarray
    """The quantity between each valid row and the next. NaN where a reset, a jump or a refill makes it unknown."""
    event_rows: dict[str, list[int]] = field(default_factory=dict)
    """The rows at which each kind of irregularity occurs."""


def compute_level_deltas(values: np.ndarray) -> RegisterDeltas:
    """Difference the tank levels `values`. A rise too small for a refill is sensor noise, and cancels a later fall."""
    neighbors = np.pad(values, 1, "edge")
    falls = -np.diff(values[values != 0])
    typical_change = float(np.median(np.abs(falls[falls != 0]))) if falls.any() else 0.0
    is_dropout = (values == 0) & (np.maximum(neighbors[:-2], neighbors[2:]) > 10 * typical_change)
    is_dropout = pd.Series(is_dropout).groupby(np.cumsum(values != 0)).transform("any").to_numpy() & (values == 0)
    rows = np.flatnonzero(~is_dropout)
    levels = values[rows]
    is_refill = np.diff(levels, prepend=levels[:1]) > min(5 * typical_change, 0.05 * np.abs(levels).max(initial=0))
    deltas = -np.diff(pd.Series(levels).groupby(np.cumsum(is_refill)).cummin().to_numpy()) + 0.0
    deltas[is_refill[1:]] = np.nan
    events = {"dips": np.flatnonzero(is_dropout).tolist(), "refills": rows[is_refill].tolist()}
    return RegisterDeltas(rows, deltas, events)


def compute_deltas(values: np.ndarray, times: np.ndarray) -> RegisterDeltas:
    """Difference the register `values`, which have no NaN. `times` are ascending, in units of one interval."""
    changes = np.diff(values[values != 0])
    max_delta = 10 * float(np.quantile(changes[changes > 0], 0.9, method="lower")) if (changes > 0).any() else 0.0
    is_valid = np.ones(len(values), bool)
    first_row = int(np.argmax(values != 0))
    if values[first_row] > max_delta or not values[first_row:].all():
        is_valid[:first_row] = False  # zeros from before the meter was connected, or that mean no reading
    checked_until = first_row
    for row in np.flatnonzero(np.diff(values) < 0) + 1:
        if row > checked_until:
            invalid_rows = _find_invalid_rows(values, int(row), max_delta)
            is_valid[invalid_rows] = False
            checked_until = invalid_rows.stop
    rows = np.flatnonzero(is_valid)
    deltas = np.diff(values[rows])
    is_jump = _find_jumps(values[rows], times[rows])
    deltas[is_jump] = np.nan
    reset_rows, rollover_rows = [], []
    for index in np.flatnonzero(deltas < 0):
        before, after = values[rows[index : index + 2]]
        limit = max_delta * (rows[index + 1] - rows[index])
        moduli = (10 ** np.ceil(np.log10(max(before, 1) + 1e-9)), 2.0**16, 2.0**32)
        wrapped = [each - before + after for each in moduli if 0.9 * each < before < each and each >= 1000]
        if plausible := [delta for delta in wrapped if delta <= limit]:
            deltas[index] = plausible[0]
            rollover_rows.append(int(rows[index + 1]))
        else:
            deltas[index] = after if 0 < after <= limit else np.nan
            reset_rows.append(int(rows[index + 1]))
    invalid = np.flatnonzero(~is_valid)
    events = {"dips": invalid[invalid > first_row].tolist(), "leading zeros": invalid[invalid < first_row].tolist()}
    events |= {"jumps": rows[1:][is_jump].tolist(), "resets": reset_rows, "rollovers": rollover_rows}
    return RegisterDeltas(rows, deltas, events)


def _find_jumps(values: np.ndarray, times: np.ndarray) -> np.ndarray:
    """Return a mask of the increases that no load explains, such as that of a new meter which starts higher."""
    deltas, lengths = np.diff(values), np.maximum(np.diff(times), 1)
    rates = deltas / lengths
    positive = np.sort(rates[rates > 0])
    if len(positive) < 3:
        return np.zeros(len(deltas), bool)
    peak_rate = positive[-min(4, len(positive) // 2 + 1)]  # so that up to three jumps do not hide each other
    factor = _JUMP_FACTOR if times[-1] - times[0] >= 48 else 10 * _JUMP_FACTOR  # a short file may lack the real peak
    # A register that was stuck catches up with the use since it last changed.
    last_change = np.maximum.accumulate(np.where(np.r_[True, deltas[:-1] != 0], times[:-1], times[0]))
    limit = peak_rate * np.maximum(factor + 5 * lengths, 2 * (times[1:] - last_change))
    # A burst pipe lasts longer than one interval, and the reading of another meter differs by a sizable fraction.
    neighbors = np.pad(rates, 1)
    is_isolated = np.maximum(neighbors[:-2], neighbors[2:]) < np.maximum(rates / 20, peak_rate * 2)
    return np.asarray((deltas > limit) & is_isolated & (deltas > values[:-1] / 100))


def estimate_resolution(deltas: np.ndarray) -> float:
    """Return a threshold between one and two increments of the register."""
    return 1.5 * float(deltas[deltas > 0].min(initial=np.inf))


def _find_invalid_rows(values: np.ndarray, row: int, max_delta: float) -> slice:
    """Return the spike before the decrease at `row`, or the dip from it. The slice is empty for a reset."""
    before, after = values[row - 1], values[row]
    drop = before - after
    if row > 1 and values[row - 2] <= after <= values[row - 2] + max_delta and drop > max_delta and values[row - 2]:
        return slice(row - 1, row)
    if after == 0:  # offline, possibly for longer than _MAX_DIP_ROWS
        zero_count = int(np.argmax(values[row:] != 0))
        if not zero_count or values[row + zero_count] >= before:
            return slice(row, row + zero_count if zero_count else len(values))
    window = values[row : row + _MAX_DIP_ROWS]
    recovery = int(np.argmax(window >= before))
    is_small = drop <= min(max_delta, before / 100)
    if recovery and (is_small or window[recovery] - window[recovery - 1] >= 0.9 * drop):
        return slice(row, row + recovery)
    return slice(row, row + len(window) if is_small else row)
