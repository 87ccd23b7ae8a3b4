"""Unpivot a table with one row per day and one column per interval to one row per reading."""

import re
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa

from ... import keywords
from ...channel import DAY_S, WallTimes
from ...read_options import Alignment, ReadOptions
from ...read_result import Finding
from ...readings.clock import localize_midnights
from ...readings.timeline import assign_local_dates
from ...units import split_unit
from .cell_types import TIME_PATTERN
from .column_roles import is_id_header
from .date_parsing import INVALID
from .number_parsing import parse_numbers
from .table import Column, Table
from .time_columns import PERIODS_PER_DAY, TimeColumns, compute_period_starts, convert_hhmm, find_time_columns
from .timestamp_parsing import parse_time_of_day

# Both have the groups: prefix, start, end, suffix.
_TIME_HEADER = re.compile(rf"(.*?)({TIME_PATTERN})(?:\s*(?:-|–|to)\s*({TIME_PATTERN}))?(.*)", re.IGNORECASE)
_NUMBER_HEADER = re.compile(r"(.*?)(\d+)()(\D*)")
_PERIOD_PREFIXES = keywords.Keywords(
    "h, hh, he, hr, p, t, v, i, int, qh, q, hour, hora, period, interval, ending, value, sp, slot, kwh?"
)
_HeaderMatches = dict[Column, re.Match[str]]


@dataclass(frozen=True)
class IntervalColumns:
    """The columns that hold one quantity for each interval of a day."""

    label: str
    columns: list[Column]
    length_s: int
    time_of_day_s: np.ndarray | None = None
    """None if the headers are period numbers."""
    alignment: Alignment = "start"


def find_interval_columns(table: Table) -> list[IntervalColumns]:
    """Return one entry per quantity, or an empty list unless `table` has one row per day."""
    dates = next((column for column in table.columns if column.cell_type == "date"), None)
    if len(table.columns) < 13 or dates is None:
        return []
    # Numbered headers may be meters, if the rows have times of day. Headers that are times are conclusive.
    has_times = any(column.cell_type == "clock" for column in table.columns) or any(map(_has_time_of_day, dates.sample))
    if not any(column.header for column in table.columns):
        numeric = [column for column in table.columns[table.columns.index(dates) :] if column.is_numeric]
        is_day = len(numeric) in PERIODS_PER_DAY and not has_times
        return [IntervalColumns("", numeric, DAY_S // len(numeric))] if is_day else []
    parsers = [(_TIME_HEADER, _parse_time_headers)] + [(_NUMBER_HEADER, _parse_number_headers)] * (not has_times)
    for pattern, parse_headers in parsers:
        by_label: dict[str, _HeaderMatches] = {}
        for column in table.columns:
            header = re.sub(r"^1(899|900)-\S+ ", "", column.header[:80])  # Excel prefixes a time with its epoch date
            if column.cell_type != "text" and (match := pattern.fullmatch(header)):
                label = re.sub(r"\[\s*\]|\(\s*\)", "", f"{match[1]} {match[4]}").strip(" _-[]")
                by_label.setdefault(label, {})[column] = match
        if quantities := list(filter(None, (parse_headers(*item, table) for item in by_label.items()))):
            return quantities
    return []


def _has_time_of_day(cell: str) -> bool:
    match = re.search(r"\d{1,2}:\d\d(:\d\d)?(\s*[ap]m)?", cell, re.IGNORECASE)
    return match is not None and parse_time_of_day(match[0]) != 0


def _parse_time_headers(label: str, matches: _HeaderMatches, table: Table) -> IntervalColumns | None:
    times_s = np.array([parse_time_of_day(match[2]) for match in matches.values()])
    if len(matches) < 12 or (times_s == INVALID).any():
        return None
    times_s[-1] = times_s[-1] or DAY_S
    length_s = int(np.median(np.diff(np.sort(times_s))))
    if length_s <= 0:
        return None
    times_s = (times_s + 60) // length_s * length_s  # 23:59 means 24:00
    if times_s.max() > DAY_S:  # the columns count elapsed time, with extra ones for the 25-hour day
        return IntervalColumns(label, [list(matches)[index] for index in times_s.argsort()], length_s)
    is_range = next(iter(matches.values()))[3]
    is_end = not is_range and (times_s[0] == length_s or times_s[-1] == DAY_S)
    return IntervalColumns(label, list(matches), length_s, times_s, "end" if is_end else "start")


def _parse_number_headers(label: str, matches: _HeaderMatches, table: Table) -> IntervalColumns | None:
    count = next((count for count in PERIODS_PER_DAY if count <= len(matches) <= count * 25 // 24), None)
    name = split_unit(label)[0]
    if count is None or (name and not _PERIOD_PREFIXES.covers(name) and not keywords.VALUE.covers(name)):
        return None
    columns = list(matches)
    if max(int(match[2]) for match in matches.values()) <= len(matches):
        columns.sort(key=lambda column: int(matches[column][2]))
    numbers = [int(matches[column][2]) for column in columns]
    if numbers == list(range(numbers[0], numbers[0] + len(numbers))) and numbers[0] <= 1:
        # The extra periods of the 25-hour DST day may be in columns without a header.
        extra = table.columns[table.columns.index(columns[-1]) + 1 :]
        if len(extra) == count // 24 and not any(c.header or c.take(slice(1)).cell_type != "blank" for c in extra):
            columns += extra
        return IntervalColumns(label, columns, DAY_S // count)
    times_s = convert_hhmm(np.array(numbers))
    times_s[-1] = times_s[-1] or DAY_S
    if (np.diff(times_s) == DAY_S // count).all():
        return IntervalColumns(label, columns, DAY_S // count, times_s, "end" if times_s[0] else "start")
    return None


def unpivot_day_rows(
    table: Table, intervals: IntervalColumns, day_columns: list[Column], timezone: str, options: ReadOptions
) -> tuple[Table, TimeColumns]:
    """Return a long table of the values in `intervals` and the labels in `day_columns`, and its timestamps."""
    times = find_time_columns(replace(table, columns=day_columns), timezone, options, dates_only=True)
    values = np.column_stack([parse_numbers(table, column, options) for column in intervals.columns])
    rows, periods = np.nonzero(~np.isnan(values))
    dates, length_s = times.wall_times.take(rows), intervals.length_s
    # A date with an offset is an instant, such as a local midnight written as 23:00Z.
    is_late = dates.offset_s is not None and (dates.wall_s % DAY_S >= DAY_S // 2).any()
    days_s = assign_local_dates(dates, None, timezone, options) if is_late else dates.wall_s // DAY_S * DAY_S
    if intervals.time_of_day_s is not None:
        is_end = (options.stamps or intervals.alignment) == "end"
        wall_s = days_s + intervals.time_of_day_s[periods] - length_s * is_end
    elif options.clock in (None, "local") and len(rows):
        wall_s = compute_period_starts(days_s, periods, length_s, timezone)
    else:
        wall_s = days_s + periods * length_s
    # Numeric columns other than ids are daily aggregates, such as the total or the peak.
    labels = [c for c in day_columns if c not in times.columns and (not c.is_numeric or is_id_header(c.header))]
    labels = [column for column in labels if not _is_row_id(column)]
    name, unit = split_unit(intervals.label)
    names_quantity = keywords.VALUE.occurs_in(name) or keywords.REACTIVE.occurs_in(name)
    header = intervals.label if names_quantity else unit.name if unit else ""
    long_table = replace(table, columns=labels).take(rows)
    columns = [*long_table.columns, Column(pa.array(values[rows, periods]), header=header)]
    notes = table.notes + [[column.header] for column in day_columns if keywords.TOTAL.occurs_in(column.header)]
    findings = () if options.clock else _check_dst_days(days_s, length_s, timezone)
    times = TimeColumns(WallTimes(wall_s, length_s=np.full(len(wall_s), length_s)), [], "start", findings)
    return replace(long_table, columns=columns, separator="", notes=notes), times


def _is_row_id(column: Column) -> bool:
    """Return whether `column` holds a hash or UUID for each row, which would make each day a meter."""
    is_hash = all(re.fullmatch(r"[\da-f-]{32,}", cell, re.IGNORECASE) for cell in column.sample)
    return column.header.lower() == "id" and is_hash and len(set(column.sample)) == len(column.sample)


def _check_dst_days(days_s: np.ndarray, length_s: int, timezone: str) -> tuple[Finding, ...]:
    """Return a finding if a day with a DST transition has exactly 24 hours of readings."""
    days_s, counts = np.unique(days_s, return_counts=True)
    is_transition = localize_midnights(days_s + DAY_S, timezone) - localize_midnights(days_s, timezone) != DAY_S
    if not (is_transition & (counts % (DAY_S // length_s) == 0)).any():
        return ()
    text = "A day with a clock change has 24 hours of readings, so the file's clock may never change"
    remedy = 'It was read as local time; if it is not, set the clock option to "utc" or "standard"'
    return (Finding("clock", f"{text}. {remedy}."),)
