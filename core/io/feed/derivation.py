"""Deriving a meter's readings from all its rows, with the converter that reads a single file."""

from contextlib import suppress
from dataclasses import replace

import numpy as np

from ...domain.meter import Meter
from ..channel import DAY_S, HOUR_S, Channel, TimeAxis, WallTimes
from ..read_options import Alignment, NoMetersError, ReadOptions, ValueType
from ..readings.alignment import take_samples
from ..readings.clock import get_utc_offsets, localize_midnights
from ..readings.conversion import ChannelConverter
from ..readings.intervals import infer_step
from ..readings.merge import merge_meters
from ..readings.registers import infer_value_type
from ..readings.resampling import to_epoch_seconds
from ..readings.timeline import build_timeline
from ..units import UNITS, Unit, parse_unit
from .source import (
    BY_CONVENTION,
    CODES,
    GUESSED,
    MEASURED,
    Convention,
    Interpretation,
    MeterSource,
    apply_format_1_stamps,
    select_latest_rows,
)


def interpret_rows(name: str, source: MeterSource, timezone: str) -> Interpretation:
    """Return the convention's `stamps` and `values`, inferring each from all the rows where it is not set."""
    convention, rows = source.convention, apply_format_1_stamps(source)
    stamps: Alignment | None = None
    values: ValueType | None = None
    if len(open_rows := rows[rows["values"] == BY_CONVENTION]):
        values = convention.values or _infer_values(name, select_latest_rows(open_rows), convention)
    if len(open_rows := rows[(rows["stamps"] == BY_CONVENTION) & ~mask_register_rows(rows, values)]):
        stamps = convention.stamps or convention.stated_stamps
        stamps = stamps or _infer_stamps(name, select_latest_rows(open_rows), convention, timezone)
    return Interpretation(stamps, values)


def derive_meter(name: str, source: MeterSource, timezone: str) -> Meter | None:
    """Return the readings under `source.interpretation`, or None if the rows do not fill one interval yet."""
    convention, rows = source.convention, apply_format_1_stamps(source)
    is_register, base_unit = mask_register_rows(rows, source.interpretation.values), UNITS[convention.base_unit]

    def convert_rows(rows: np.ndarray, unit: Unit, value_type: ValueType) -> Meter | None:
        if np.isnan(rows["value"]).all():
            return None
        offset_s = get_utc_offsets(rows["time_s"], timezone)
        has_lengths = value_type == "interval" and rows["length_s"].all()
        times = WallTimes(rows["time_s"] + offset_s, offset_s, rows["length_s"].astype(int) if has_lengths else None)
        channel = Channel(
            name,
            TimeAxis(times, lambda _: name, "start"),
            rows["value"] / unit.factor,
            unit,
            is_export=convention.is_export,
            temperature_c=rows["temperature_c"].copy(),
        )
        with suppress(NoMetersError):
            meter, _ = ChannelConverter(name, timezone, ReadOptions(values=value_type), [], {}).convert_channel(channel)
            return replace(meter, commodity=convention.commodity, role=convention.role)
        return None

    register, intervals = None, rows[~is_register]
    if len(intervals):
        intervals = _select_intervals(intervals, source.interpretation.stamps, timezone)
    if is_register.any():
        register_rows, unit = select_latest_rows(rows[is_register]), parse_unit(convention.unit or base_unit.name)
        is_level = source.interpretation.values == "level" or (register_rows["values"] == CODES["level"]).any()
        # A register rolls over at a round number of the file's unit.
        if register := convert_rows(
            register_rows, base_unit if unit.is_rate else unit, "level" if is_level else "register"
        ):
            intervals = intervals[~_mask_superseded_rows(intervals, register, register_rows)]
    if not (is_rate := bool(intervals["is_rate"].all())):
        intervals["value"] *= np.where(intervals["is_rate"], intervals["length_s"] / HOUR_S, 1)
    meter = convert_rows(intervals, replace(base_unit, is_rate=is_rate), "interval")
    return merge_meters(register, meter, timezone)[0] if register and meter else register or meter


def mask_register_rows(rows: np.ndarray, values: ValueType | None) -> np.ndarray:
    """Return a mask of the rows that are instants: readings of a register, or of a tank's level."""
    return np.asarray(np.where(rows["values"] == BY_CONVENTION, CODES[values], rows["values"]) > CODES["interval"])


def _build_written_channel(name: str, rows: np.ndarray, convention: Convention) -> Channel:
    """Return `rows` as the channel that one file of them all would give."""
    offset_s = rows["offset_s"].astype(int)
    times = WallTimes(rows["time_s"] + offset_s, offset_s if convention.has_offsets else None)
    bounds_s = [*convention.file_span_s, int(times.wall_s[0]), int(times.wall_s[-1])]
    samples = take_samples(times, [slice(None)], [rows["value"]])
    axis = TimeAxis(times, lambda _: name, file_first_s=min(bounds_s), file_last_s=max(bounds_s), samples=samples)
    values, descriptions = rows["value"].copy(), (convention.header,)
    return Channel(name, axis, values, None, descriptions, has_register_peer=convention.has_register_peer)


def _infer_values(name: str, rows: np.ndarray, convention: Convention) -> ValueType:
    channel = _build_written_channel(name, rows, convention)
    return infer_value_type(channel, UNITS[convention.base_unit])


def _infer_stamps(name: str, rows: np.ndarray, convention: Convention, timezone: str) -> Alignment:
    axis = _build_written_channel(name, rows, convention).time_axis
    with suppress(NoMetersError):
        return build_timeline(axis, timezone, ReadOptions(clock=convention.clock), False).inferred_alignment or "start"
    return "start"


def _select_intervals(rows: np.ndarray, stamps: Alignment | None, timezone: str) -> np.ndarray:
    """Return rows that do not overlap, in order, each with its start as `time_s`."""
    is_end = np.where(rows["stamps"] == BY_CONVENTION, CODES[stamps], rows["stamps"]) == CODES["end"]
    rows = _fill_lengths(rows, is_end)
    if (is_daily := rows["length_s"] == DAY_S).any():
        wall_s = rows["time_s"] + get_utc_offsets(rows["time_s"], timezone) - is_end * DAY_S // 2
        rows["time_s"][is_daily] = localize_midnights(wall_s[is_daily] // DAY_S * DAY_S, timezone)
    rows["time_s"] -= rows["length_s"] * (is_end & ~is_daily)
    lengths_s = np.unique(rows["length_s"]) if np.ptp(rows["length_s"]) else rows["length_s"][:1]
    selected, *longer_groups = (select_latest_rows(rows[rows["length_s"] == length_s]) for length_s in lengths_s)
    for longer in longer_groups:
        selected = _resolve_overlaps(selected, longer)
    return selected


def _fill_lengths(rows: np.ndarray, is_end: np.ndarray) -> np.ndarray:
    """Return a copy in which the rows of other files settle each length that a row's own file did not measure."""
    rows, times_s = rows.copy(), np.sort(rows["time_s"], kind="stable")
    is_open = rows["length_basis"] != MEASURED
    if is_open.all():
        rows["length_s"] = min(infer_step(times_s) or 0, DAY_S)
        return rows
    order = np.argsort(rows["time_s"][~is_open], kind="stable")
    known_s, known_length_s = (rows[name][~is_open][order] for name in ("time_s", "length_s"))
    time_s, padded_s = rows["time_s"][is_open], np.concatenate([times_s[:1] - DAY_S, times_s, times_s[-1:] + DAY_S])
    before_s = time_s - padded_s[np.searchsorted(padded_s, time_s) - 1]
    after_s = padded_s[np.searchsorted(padded_s, time_s, side="right")] - time_s
    nearest_s = known_length_s[np.searchsorted((known_s[1:] + known_s[:-1]) // 2, time_s)]
    guess_s = np.where(nearest_s % (closest_s := np.minimum(before_s, after_s)) == 0, closest_s, nearest_s)
    length_s = np.where(rows["length_basis"][is_open] == GUESSED, guess_s, rows["length_s"][is_open])
    # Where the interval changes, the step to the adjacent row is the length of the rows on one side.
    step_s, following = np.where(is_end[is_open], before_s, after_s), np.searchsorted(known_s, time_s)
    is_interval = (known_length_s.take([following - 1, following], mode="clip") == step_s).any(axis=0)
    rows["length_s"][is_open] = np.where(is_interval, step_s, length_s)
    return rows


def _resolve_overlaps(shorter: np.ndarray, longer: np.ndarray) -> np.ndarray:
    """Join two sorted groups. Shorter rows replace a longer one only if they fill it, and are not all older."""
    parents = np.searchsorted(longer["time_s"], shorter["time_s"], side="right") - 1
    is_inside = (parents >= 0) & (shorter["time_s"] < (longer["time_s"] + longer["length_s"])[parents])
    is_valid = is_inside & ~np.isnan(shorter["value"])
    covered_s = np.bincount(parents[is_valid], shorter["length_s"][is_valid], len(longer))
    is_newer = is_valid & (shorter["import_id"] >= longer["import_id"][parents])
    has_newer = np.bincount(parents[is_newer], minlength=len(longer)) > 0
    is_filled = covered_s >= longer["length_s"] - HOUR_S * (longer["length_s"] == DAY_S)
    is_replaced = (is_filled & has_newer) | (np.isnan(longer["value"]) & (covered_s > 0))
    rows = np.concatenate([shorter[~is_inside | is_replaced[parents]], longer[~is_replaced]])
    return rows[np.argsort(rows["time_s"], kind="stable")]


def _mask_superseded_rows(intervals: np.ndarray, register: Meter, register_rows: np.ndarray) -> np.ndarray:
    """Return a mask of the `intervals` whose use follows from register readings that were imported later."""
    start_s = to_epoch_seconds(register.readings.index)
    bins = np.searchsorted(start_s, intervals["time_s"], side="right") - 1
    is_covered = (bins >= 0) & (intervals["time_s"] < start_s[-1] + register.interval.total_seconds())
    following = np.searchsorted(register_rows["time_s"][:-1], intervals["time_s"], side="right")
    is_older = intervals["import_id"] < register_rows["import_id"][following]
    return np.asarray(is_covered & register.readings.notna().to_numpy()[bins] & is_older)
