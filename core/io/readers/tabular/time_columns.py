"""Find the date, time, duration and time zone columns of a table, and combine them into timestamps."""

import re
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from ....domain.time import require_timezone
from ....errors import MeterwatchError
from ... import keywords
from ...channel import DAY_S, HOUR_S, NO_OFFSET, WallTimes
from ...read_options import DEFAULT_READ_OPTIONS, Alignment, NoMetersError, ReadOptions
from ...read_result import Finding
from ...readings.clock import get_utc_offsets, localize_midnights, to_utc
from .cell_types import CellType
from .number_parsing import parse_numbers
from .serial_dates import decode_serial_columns
from .table import Column, Table
from .timestamp_parsing import TimestampParser, compute_interval_length

PERIODS_PER_DAY = (24, 48, 96, 144, 288)
_EXCEL_EPOCH_DATE = re.compile(r"^(1899|1900)-\S+ ?")  # Excel prefixes it to a time without a date
_INTERVAL_WORDS = r"(?:interval|period|hour|half hour|stunde|viertelstunde|mess)\w*"
_ALIGNMENT_NOTE = re.compile(
    rf"\b(start|beginn?\w*|debut|ende?|fin) (?:of|de[sr]?) (?:\w+ )?{_INTERVAL_WORDS}"
    r"|\b(?:interval|period|hour) (starting|beginning|ending)\b|\bintervall(beginn|ende)\b"
)


@dataclass(frozen=True)
class TimeColumns:
    wall_times: WallTimes
    columns: list[Column]
    """The columns from which `wall_times` was parsed."""
    alignment: Alignment | None = None
    """None if the file does not state it."""
    findings: tuple[Finding, ...] = ()


def parse_wall_times(table: Table, options: ReadOptions) -> WallTimes:
    """Return each row's timestamp, without time zone conversion."""
    return find_time_columns(table, "UTC", options).wall_times.take()


def parse_utc_times(table: Table, timezone: str, options: ReadOptions = DEFAULT_READ_OPTIONS) -> pd.DatetimeIndex:
    """Return each row's timestamp in UTC, in row order."""
    require_timezone(timezone)
    wall_times = find_time_columns(table, timezone, options).wall_times.take()
    utc_s = to_utc(wall_times.wall_s, wall_times.offset_s, timezone, options.clock).utc_s
    return pd.DatetimeIndex(utc_s.astype("datetime64[s]"), tz="UTC").as_unit("ns")


def find_time_columns(table: Table, timezone: str, options: ReadOptions, dates_only: bool = False) -> TimeColumns:
    """Parse the timestamps of `table`. With `dates_only`, ignore separate time, duration and time zone columns."""
    decoded = decode_serial_columns(table)
    table = replace(table, columns=[decoded.get(column, column) for column in table.columns])
    parser = TimestampParser(table, timezone, options.date_order)
    dates, clocks = sorted(_list_candidates(table, "date"), key=_rank_date_column), _list_candidates(table, "clock")
    times = _parse_date_column(parser, dates[0]) if dates else _parse_numeric_dates(parser)
    if times is None:
        remedy = "give each row a timestamp such as 2024-01-31 13:00"
        raise NoMetersError(f"{table.format_location(0)}: no column holds dates; {remedy}.")
    if not dates_only:
        if not (times.wall_times.wall_s % DAY_S).any():
            times = _add_time_of_day(times, parser, sorted(clocks, key=_is_end))
        if times.wall_times.length_s is not None:
            times = replace(times, alignment=times.alignment or "start")
        elif not _is_end(times.columns[-1]):
            times = _add_ends(times, parser, dates, clocks)
        times = replace(times, alignment=times.alignment or _find_stated_alignment(times, table))
        times = _add_utc_offsets(_add_durations(times, table), parser, options)
    return replace(times, columns=[*decoded, *(column for column in times.columns if column not in decoded.values())])


def _add_ends(times: TimeColumns, parser: TimestampParser, dates: list[Column], clocks: list[Column]) -> TimeColumns:
    """Derive each row's duration from the end columns among `dates` and `clocks`, if there are any."""
    date, clock = (next((c for c in each if _is_end(c) and c not in times.columns), None) for each in (dates, clocks))
    if date is None and clock is None:
        return _add_unix_ends(times, parser)
    starts = times.wall_times.take()
    has_time = bool(clock or (date and re.search(r"\d[:h]\d\d|\s\d\d?\.\d\d$|\d{10}|T\d", date.sample[0])))
    used = [*times.columns, *filter(None, [date, clock])]
    if not all(pc.all(pc.match_substring_regex(column.labels, r"\d")).as_py() for column in (date, clock) if column):
        return TimeColumns(starts, used, "start") if has_time else times
    end_s = parser.parse(clock).take().wall_s if clock else np.zeros_like(starts.wall_s)
    if date:
        dated_s = parser.parse(date).take().wall_s
        dated_s = dated_s // DAY_S * DAY_S + end_s if clock else dated_s
        # Ends that many rows share are those of a billing period or a report.
        if len(pd.unique(dated_s)) > len(pd.unique(starts.wall_s)) / 2:
            is_inclusive = not (dated_s % DAY_S).any() and np.quantile(dated_s - starts.wall_s, 0.1) == 0
            end_s = dated_s + DAY_S * is_inclusive
        elif not clock:
            return times
    if not has_time and (starts.wall_s % DAY_S).any():
        return times
    return TimeColumns(replace(starts, length_s=compute_interval_length(starts.wall_s, end_s)), used, "start")


def _add_unix_ends(times: TimeColumns, parser: TimestampParser) -> TimeColumns:
    starts = times.wall_times
    for column in parser.table.columns if times.columns[-1].is_numeric and starts.offset_s is not None else []:
        if column.is_numeric and _is_end(column) and (ends := _parse_unix_times(parser, column)):
            length_s = compute_interval_length(starts.wall_s, ends.wall_s)
            return TimeColumns(replace(starts, length_s=length_s), [*times.columns, column], "start")
    return times


def _find_stated_alignment(times: TimeColumns, table: Table) -> Alignment | None:
    """Return the alignment that the header, a time of 24:00 or a note such as "Interval ending" states."""
    column = times.columns[-1]
    if _is_end(column):
        return "end"
    if keywords.START.occurs_in(column.header):
        return "start"
    if Column(column.labels[:1500]).match_rows(r"(^|[ T])2[45]:00").any():
        # 24:00 is also the start of the last of 25 elapsed hours, which have been given an offset.
        offset_s = times.wall_times.take().offset_s
        is_naive = np.full(len(column), True) if offset_s is None else offset_s == NO_OFFSET
        is_24, is_25 = (column.match_rows(rf"(^|[ T]){hour}:00") for hour in (24, 25))
        if not is_naive.any() or (is_24 & is_naive).any() or is_25.any():
            return "end"
    notes = [keywords.normalize_words(" ".join(row)) for row in table.notes[:50]]
    notes = [note for note in notes if not re.search(r"\d\d \d\d|\d{4}", note)]  # "Period ending 2024-01-31"
    matches = list(_ALIGNMENT_NOTE.finditer("\n".join(notes)))
    is_end = {"".join(filter(None, match.groups())).startswith(("end", "fin")) for match in matches}
    return None if len(is_end) != 1 else "end" if is_end.pop() else "start"


def _list_candidates(table: Table, cell_type: CellType) -> list[Column]:
    columns = [column for column in table.columns if column.cell_type == cell_type]
    # Eight digits can be an id as well as a date.
    columns = [c for c in columns if not c.sample[0].isdigit() or keywords.TIME.occurs_in(c.header)] or columns
    reading_times = [column for column in columns if not keywords.OTHER_TIME.occurs_in(column.header)]
    return reading_times or (columns if cell_type == "date" else [])


def _is_end(column: Column) -> bool:
    return keywords.END.occurs_in(column.header) and not keywords.START.occurs_in(column.header)


def _rank_date_column(column: Column) -> tuple[int, ...]:
    is_constant = len(set(column.sample)) == 1
    return _is_end(column), -_score_precision(column), not keywords.START.occurs_in(column.header), is_constant


def _score_precision(column: Column) -> int:
    """Return 0 for dates, 1 for dates with a time of day, and 2 if they also have a UTC offset."""
    has_time = any(re.search(r"\d:\d\d|\d{12}", re.sub(r"\b0?0:00(:00)?", "", cell)) for cell in column.sample)
    has_offset = keywords.UTC.occurs_in(column.header) or re.search(r":\d\d ?(Z|[-+]\d\d:?\d\d)$", column.sample[0])
    return has_time * (1 + bool(has_offset))


def _parse_date_column(parser: TimestampParser, column: Column) -> TimeColumns:
    """Parse `column`, but prefer numeric timestamps if it is constant, or if they show that it is in UTC."""
    times = TimeColumns(parser.parse(column), [column])
    try:
        numeric = _parse_numeric_dates(parser) if times.wall_times.offset_s is None else None
    except MeterwatchError:
        return times
    if numeric is None or len(numeric.columns) > 1:
        return times
    if not np.ptp(times.wall_times.wall_s):
        return numeric if np.ptp(numeric.wall_times.wall_s) else times
    is_unix_time = numeric.wall_times.offset_s is not None
    is_utc = is_unix_time and (times.wall_times.take().wall_s == numeric.wall_times.wall_s).all()
    return replace(numeric, columns=[*numeric.columns, column]) if is_utc else times


def _find_numeric_column(columns: list[Column], names: keywords.Keywords) -> Column | None:
    return next((column for column in columns if column.is_numeric and names.covers(column.header)), None)


def _parse_integers(parser: TimestampParser, column: Column, minimum: float, maximum: float) -> np.ndarray:
    numbers = parse_numbers(parser.table, column)
    parser.validate(Column(pa.array(column.to_strings())), (numbers >= minimum) & (numbers <= maximum))
    return numbers.astype(np.int64)


def _parse_numeric_dates(parser: TimestampParser) -> TimeColumns | None:
    """Parse separate year, month and day columns, or Unix time."""
    columns = parser.table.columns
    fields = [c for name in (keywords.YEAR, keywords.MONTH, keywords.DAY) if (c := _find_numeric_column(columns, name))]
    if len(fields) == 3:
        year, month, day = (pd.Series(_parse_integers(parser, field, 0, 9999)).astype(str) for field in fields)
        dates = Column(pa.array(list(year + "-" + month + "-" + day), pa.string()))
        return TimeColumns(replace(parser, date_order="ymd").parse(dates), fields)
    for column in columns:
        is_candidate = keywords.TIME.occurs_in(column.header) or (column is columns[0] and not column.header)
        if column.is_numeric and is_candidate and (wall_times := _parse_unix_times(parser, column)):
            return TimeColumns(wall_times, [column])
    return None


def _parse_unix_times(parser: TimestampParser, column: Column) -> WallTimes | None:
    first = parse_numbers(parser.table, column)[0]
    for ticks_per_second in (1, 1e3, 1e6, 1e9):
        if 6e8 < first / ticks_per_second < 4e9:
            utc_s = _parse_integers(parser, column, 0, 9e9 * ticks_per_second) // int(ticks_per_second)
            return WallTimes(utc_s, np.zeros(len(utc_s), np.int32))
    return None


def _add_time_of_day(times: TimeColumns, parser: TimestampParser, clocks: list[Column]) -> TimeColumns:
    """Add the time of day from the first of `clocks`, or else from a column of hours or period numbers."""
    days_s, columns = times.wall_times.take().wall_s, parser.table.columns
    clocks = clocks or [c for c in columns if c.cell_type == "date" and _EXCEL_EPOCH_DATE.match(c.sample[0])]
    if clocks:
        parser.validate(clocks[0], Column(clocks[0].labels).match_rows(r"\d"), "a time")
        labels = pa.array([_EXCEL_EPOCH_DATE.sub("", text) for text in clocks[0].labels.to_pylist()], pa.string())
        time_of_day = parser.parse(replace(clocks[0], values=labels)).take()
        wall_times = replace(time_of_day, wall_s=days_s + time_of_day.wall_s)
        cells = Column(labels if clocks[0].codes is None else labels.take(clocks[0].codes))
        return TimeColumns(parser.resolve_elapsed_days(cells, days_s, wall_times), [*times.columns, clocks[0]])
    unused = [column for column in columns if column.is_numeric and column not in times.columns]
    bounds = [c for c in unused if keywords.END.occurs_in(c.header) or keywords.START.occurs_in(c.header)]
    hours = _find_numeric_column(unused, keywords.HOUR)
    hours = hours or next((column for column in bounds if keywords.HOUR.occurs_in(column.header)), None)
    column = hours or _find_numeric_column(unused, keywords.PERIOD)
    # A piece of a feed can have a single date, and then too few rows to show that the column numbers the day.
    is_piece = column and not np.ptp(days_s) and (hours or not keywords.ID_SUFFIX.covers(column.header))
    if column is None or (len(set(column.sample)) == 1 and not is_piece):
        return times
    used = [*times.columns, column]
    if hours and (is_fraction := parse_numbers(parser.table, column) % 1 > 0).any():
        parser.validate(Column(pa.array(column.to_strings())), ~is_fraction, "a time")
    numbers = _parse_integers(parser, column, 0, 2400)
    if hours and numbers.max() >= 100 and (numbers % 100 < 60).all():
        return TimeColumns(WallTimes(days_s + convert_hhmm(numbers)), used)
    if hours and (minutes := _find_numeric_column(unused, keywords.MINUTE)):
        seconds = numbers * HOUR_S + _parse_integers(parser, minutes, 0, 60) * 60
        return TimeColumns(WallTimes(days_s + seconds), [*times.columns, minutes, column])
    count = next((count for count in PERIODS_PER_DAY if numbers.max() <= count * 25 // 24), None)
    if count is None:
        return times
    length_s, is_whole_day = DAY_S // count, numbers.max() >= (count if hours else count * 23 // 24)
    if not (hours or is_whole_day or is_piece):
        return times
    period_s = length_s if is_piece and not hours else None
    if is_whole_day and numbers.min():
        end_s = compute_period_starts(days_s, numbers - 1, length_s, parser.timezone) + length_s
        return TimeColumns(WallTimes(end_s, length_s=np.full(len(end_s), length_s), period_s=period_s), used, "end")
    wall_times = WallTimes(days_s + numbers * length_s, period_s=period_s)
    wall_times = parser.resolve_elapsed_days(Column(pa.array(column.to_strings())), days_s, wall_times)
    return TimeColumns(wall_times, used, "start" if period_s and not numbers.min() else None)


def convert_hhmm(hhmm: np.ndarray) -> np.ndarray:
    """Convert times of day written as integers, such as 1330, to seconds."""
    return np.asarray(hhmm // 100 * HOUR_S + hhmm % 100 * 60)


def compute_period_starts(days_s: np.ndarray, periods: np.ndarray, length_s: int, timezone: str) -> np.ndarray:
    """Return the wall time of zero-based `periods`. On a complete 23- or 25-hour day, they count elapsed time."""
    wall_s = days_s + periods * length_s
    midnights_s = np.unique(days_s)
    starts_s, ends_s = localize_midnights(midnights_s, timezone), localize_midnights(midnights_s + DAY_S, timezone)
    for index in np.flatnonzero(ends_s - starts_s != DAY_S):
        rows = days_s == midnights_s[index]
        if (periods[rows].max() + 1) * length_s == ends_s[index] - starts_s[index]:
            utc_s = starts_s[index] + periods[rows] * length_s
            wall_s[rows] = utc_s + get_utc_offsets(utc_s, timezone)
    return np.asarray(wall_s)


def _add_durations(times: TimeColumns, table: Table) -> TimeColumns:
    """Use a duration column if it matches most timestamp steps in minutes or seconds. It rarely states a unit."""
    column = next((c for c in table.columns if c.is_numeric and keywords.DURATION.occurs_in(c.header)), None)
    if column is None or times.wall_times.length_s is not None:
        return times
    wall_times, durations = times.wall_times.take(), parse_numbers(table, column)
    for length_s in (durations * 60, durations):
        matches_step = np.abs(np.diff(wall_times.wall_s)) == length_s[:-1]
        if matches_step.sum() > len(matches_step) / 2 and ((durations >= 1) & (length_s <= 1e8)).all():
            return replace(times, wall_times=replace(wall_times, length_s=length_s.astype(np.int64)))
    return times


def _add_utc_offsets(times: TimeColumns, parser: TimestampParser, options: ReadOptions) -> TimeColumns:
    """Take missing offsets from a time zone column or, unless `options.clock` is set, from a header or a note."""
    if times.wall_times.offset_s is not None and (times.wall_times.offset_s != NO_OFFSET).mean() > 0.5:
        return times
    for column in parser.table.columns:
        if keywords.TIMEZONE.covers(column.header):
            offset_s = np.array([parser.parse_offset(name) for name in column.categories.names])
            wall_times = replace(times.wall_times.take(), offset_s=offset_s[column.categories.codes])
            return TimeColumns(wall_times, [*times.columns, column], times.alignment)
    headers = [column.header.replace("_", " ") for column in times.columns if "local" not in column.header.lower()]
    zones = [zone for header in headers for zone in re.findall(r"(?i)(?:UTC|\bGMT)(?: ?[-+][\d:]+)?", header)]
    note_pattern = r"(?i).*(?:time ?_?zone|zeitzone|times (?:are )?in)\W*((?:UTC|GMT)[-+\d: ]*)\W*"
    zones += [match[1] for row in parser.table.notes if (match := re.fullmatch(note_pattern, " ".join(row)[:200]))]
    if not zones or options.clock or parser.parse_offset(zones[0]) == NO_OFFSET:
        return times
    offset_s = np.full(len(times.wall_times.wall_s), parser.parse_offset(zones[0]), np.int32)
    return replace(times, wall_times=replace(times.wall_times, offset_s=offset_s))
