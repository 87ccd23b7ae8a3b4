"""Add up the channels that hold the time-of-use periods of one meter."""

import re
from collections import defaultdict
from dataclasses import replace

import numpy as np
import pandas as pd

from ... import keywords
from ...channel import DAY_S, Channel
from ...read_result import Finding, quote_cell
from ...readings.intervals import infer_step
from ...readings.registers import get_chronological_rows, infer_value_type

_MAX_OVERLAP_FRACTION = 0.15
"""A period can change within an interval, which then has use in both."""


def has_tariff_name(name: str) -> bool:
    return keywords.TARIFF.occurs_in(name) or keywords.TARIFF_QUALIFIER.occurs_in(name)


def merge_tariff_channels(channels: list[Channel]) -> list[Channel]:
    """Return `channels`, with the sum in place of each set whose names differ only in a period."""
    sets = defaultdict(list)
    for channel in channels:
        if has_tariff_name(channel.name):
            sets[strip_tariff(channel.name).casefold(), channel.unit, channel.is_export].append(channel)
    replacements: dict[Channel, Channel | None] = {}
    for first, *others in (members for members in sets.values() if len(members) > 1):
        if total := _add_periods([first, *others]):
            replacements |= {first: total, **dict.fromkeys(others)}
    return list(filter(None, (replacements.get(channel, channel) for channel in channels)))


def strip_tariff(name: str) -> str:
    """Return `name` as written, without its period: "Import_offPeak" gives "Import"."""
    kept = keywords.remove_keywords(name, keywords.TARIFF, keywords.TARIFF_QUALIFIER).split()
    parts = re.split(r"([\W_]+|(?<=[a-z]{2})(?=[A-Z]))", name)
    words = [word if keywords.normalize_words(word) in kept else "" for word in parts[::2]]
    text = "".join(word + separator for word, separator in zip(words, [*parts[1::2], ""], strict=True) if word)
    return text.strip(" _-,:/([")


def _add_periods(channels: list[Channel]) -> Channel | None:
    """Return the sum of `channels`, or None if they are in use at the same times, as separate meters are."""
    first, wall_s = channels[0], channels[0].time_axis.wall_times.wall_s
    if not all(np.array_equal(channel.time_axis.wall_times.wall_s, wall_s) for channel in channels):
        return None
    rows = get_chronological_rows(wall_s)
    frame = pd.DataFrame(np.column_stack([channel.values[rows] for channel in channels]))
    is_register = any(infer_value_type(channel, channel.unit) == "register" for channel in channels)
    active_counts = ((frame.ffill().diff() if is_register else frame).abs() > 0).sum(axis=1)
    name, is_daily = strip_tariff(first.name), (infer_step(wall_s) or DAY_S) >= DAY_S
    if is_daily:  # every period has use on most days, so only the names can tell
        is_flow = keywords.VALUE.covers(name) or keywords.IMPORT.covers(name) or keywords.EXPORT.covers(name)
        is_peak_demand = first.unit and first.unit.is_rate
        if is_peak_demand or not (is_flow or any(keywords.TARIFF.occurs_in(channel.name) for channel in channels)):
            return None
    elif (active_counts > 1).sum() > _MAX_OVERLAP_FRACTION * (active_counts > 0).sum():
        return None
    is_blank_when_idle = frame.notna().all(axis=1).mean() < 0.5
    if is_register:
        filled = frame.ffill().bfill().fillna(0) if is_blank_when_idle else frame
        total = filled.sum(axis=1, skipna=False).where(frame.notna().any(axis=1))
    else:  # a blank beside zeros is a gap in the active period
        is_complete = frame.notna().all(axis=1) | (active_counts > 0) | is_blank_when_idle
        total = frame.sum(axis=1, min_count=1).where(is_complete)
    values = np.empty(len(total))
    values[rows] = total
    text = f"{' and '.join(quote_cell(each.name) for each in channels)} are periods of one tariff, so were added up."
    masks = [channel.estimated_mask for channel in channels if channel.estimated_mask is not None]
    estimated_mask = np.logical_or.reduce(masks) if masks else None
    name = name or "export" * first.is_export
    return replace(first, name=name, values=values, estimated_mask=estimated_mask, findings=[Finding("tariffs", text)])
