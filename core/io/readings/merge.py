"""Merging of two series of one meter."""

from dataclasses import replace

import numpy as np
import pandas as pd

from ...domain.meter import Meter
from ...errors import MeterwatchError
from ...formatting import format_count
from ..channel import DAY_S, NO_OFFSET, Channel, TimeAxis, WallTimes
from ..limits import MAX_SPAN_S, MAX_SPAN_YEARS
from ..read_options import ValueType
from ..read_result import Finding, format_interval
from .clock import format_local_time, is_newest_first, localize_midnights
from .registers import infer_value_type
from .resampling import build_index, compute_bin_edges, prorate_amounts, to_epoch_seconds


def merge_meters(old: Meter, new: Meter, timezone: str) -> tuple[Meter, list[Finding]]:
    """Merge at the longer of the two intervals. Where both have a reading, `new` takes precedence."""
    if old.unit != new.unit:
        remedy = "correct the unit, or rename one of them"
        raise MeterwatchError(f'"{new.name}" is in {old.unit} in one file and {new.unit} in another; {remedy}.')
    coarser = max(old, new, key=lambda meter: meter.interval)
    interval_s = int(coarser.interval.total_seconds())
    old_edges_s, new_edges_s = _get_bin_edges(old, timezone), _get_bin_edges(new, timezone)
    start_s, end_s = min(old_edges_s[0], new_edges_s[0]), max(old_edges_s[-1], new_edges_s[-1])
    if end_s - start_s > MAX_SPAN_S:
        raise MeterwatchError(f'"{new.name}" would exceed the limit of {MAX_SPAN_YEARS} years; check the dates.')
    if interval_s < DAY_S:
        start_s -= (start_s - to_epoch_seconds(coarser.readings.index[:1])[0]) % interval_s
    edges_s = compute_bin_edges(start_s, end_s, interval_s, timezone, from_midnight=False)
    old_values, new_values = _rebin_readings(old, old_edges_s, edges_s), _rebin_readings(new, new_edges_s, edges_s)

    findings = []
    if old.interval != new.interval:
        lengths = " and ".join(format_interval(meter.interval.total_seconds()) for meter in (old, new))
        findings.append(Finding("interval", f"Readings of {lengths} were added up to the longer.", meter_name=new.name))
    if (is_overlap := ~np.isnan(old_values) & ~np.isnan(new_values)).any():
        outcome = "all with the same values"
        if (is_conflict := is_overlap & ~np.isclose(old_values, new_values)).any():
            first = format_local_time(edges_s[is_conflict.argmax()], timezone)
            outcome = f"of which {is_conflict.sum():,} differed (first at {first}); the later file's were kept"
        text = f"{format_count(is_overlap.sum(), 'reading')} given before, {outcome}."
        findings.append(Finding("overlap", text, meter_name=new.name))

    index = build_index(edges_s, interval_s)
    temperature_c = None
    if temperatures := [meter.temperature_c for meter in (new, old) if meter.temperature_c is not None]:
        combined = pd.concat(temperatures).dropna()
        temperature_c = combined[~combined.index.duplicated()].reindex(index)
    readings = pd.Series(np.where(np.isnan(new_values), old_values, new_values), index)
    gap_use = _merge_gap_use(old, new, edges_s, readings, timezone)
    merged = replace(old, readings=readings, interval=coarser.interval, temperature_c=temperature_c)
    jumps = index[index.get_indexer(pd.DatetimeIndex([*old.register_jumps, *new.register_jumps], tz="UTC"), "ffill")]
    open_jumps = tuple(jumps[readings[jumps].isna()].unique().sort_values())
    return replace(merged, gap_use=gap_use, register_jumps=open_jumps), findings


def _merge_gap_use(old: Meter, new: Meter, edges_s: np.ndarray, readings: pd.Series, timezone: str) -> pd.Series | None:
    """Return the use in the bins `edges_s` of a register's gaps, where `readings` are still missing."""
    gap_use, is_gap = np.full(len(readings), np.nan), readings.isna().to_numpy()
    for meter in (old, new):
        if meter.gap_use is not None:
            filled = replace(meter, readings=meter.readings.fillna(meter.gap_use))
            values = _rebin_readings(filled, _get_bin_edges(meter, timezone), edges_s)
            gap_use = np.where(is_gap & ~np.isnan(values), values, gap_use)
    return None if np.isnan(gap_use).all() else pd.Series(gap_use, readings.index)


def concatenate_registers(channels: list[Channel], value_type: ValueType | None) -> Channel | None:
    """Return `channels` as one, if they are consistent pieces of a register or level. `value_type` is as given."""
    first, axes = channels[0], [channel.time_axis for channel in channels]
    has_lengths = {axis.wall_times.length_s is not None for axis in axes}
    if "interval" in (value_type, first.value_type) or len(has_lengths) > 1 or (first.unit and first.unit.is_rate):
        return None
    if not value_type and any(len(c.values) > 100 and infer_value_type(c, c.unit) == "interval" for c in channels):
        return None
    starts = np.cumsum([0, *(len(channel.values) for channel in channels)])
    by_start = sorted(range(len(axes)), key=lambda piece: axes[piece].wall_times.wall_s.min())
    steps = [-1 if is_newest_first(axis.wall_times.wall_s) else 1 for axis in axes]
    rows = np.concatenate([np.arange(starts[piece], starts[piece + 1])[:: steps[piece]] for piece in by_start])

    def concatenate(arrays: list[np.ndarray | None], default: object) -> np.ndarray | None:
        if all(array is None for array in arrays):
            return None
        counts = np.diff(starts)
        filled = [np.full(count, default) if each is None else each for each, count in zip(arrays, counts, strict=True)]
        return np.asarray(np.concatenate(filled)[rows])

    def format_location(row: int) -> str:
        piece = int(np.searchsorted(starts, rows[row], side="right")) - 1
        return axes[piece].format_location(rows[row] - starts[piece])

    wall_s = np.concatenate([axis.wall_times.wall_s for axis in axes])[rows]
    values = np.concatenate([channel.values for channel in channels])[rows]
    pieces = np.searchsorted(starts, rows, side="right")
    if (pd.Series(values).groupby([wall_s, pieces]).last().groupby(level=0).nunique() > 1).any():
        return None  # two meters, or a correction
    offset_s = concatenate([axis.wall_times.offset_s for axis in axes], NO_OFFSET)
    times = WallTimes(wall_s, offset_s, concatenate([axis.wall_times.length_s for axis in axes], 0))
    joined = replace(
        first,
        time_axis=TimeAxis(times, format_location, axes[0].alignment),
        values=values,
        estimated_mask=concatenate([channel.estimated_mask for channel in channels], False),
        temperature_c=concatenate([channel.temperature_c for channel in channels], np.nan),
        findings=[finding for channel in channels for finding in channel.findings],
    )
    return joined if (value_type or first.value_type or infer_value_type(joined, first.unit)) != "interval" else None


def _get_bin_edges(meter: Meter, timezone: str) -> np.ndarray:
    start_s = to_epoch_seconds(meter.readings.index)
    if not meter.interval.days:
        return np.append(start_s, start_s[-1] + int(meter.interval.total_seconds()))
    next_day = meter.readings.index[-1].tz_convert(timezone).tz_localize(None).normalize() + meter.interval
    return np.append(start_s, localize_midnights(np.array([int(next_day.timestamp())]), timezone))


def _rebin_readings(meter: Meter, source_edges_s: np.ndarray, edges_s: np.ndarray) -> np.ndarray:
    """Return the readings of `meter` in the bins `edges_s`, with NaN in a bin that they do not fully cover."""
    values = meter.readings.to_numpy(float)
    first = int(np.searchsorted(edges_s, source_edges_s[0]))
    if np.array_equal(edges_s[first : first + len(source_edges_s)], source_edges_s):
        return np.pad(values, (first, len(edges_s) - first - len(source_edges_s)), constant_values=np.nan)
    sums, coverage = prorate_amounts(source_edges_s[:-1], np.diff(source_edges_s), values, edges_s)
    return np.where(coverage > 0.999, sums, np.nan)
