"""Parse a column of timestamps: a wall time, optionally followed by a UTC offset or an interval end."""

import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from datetime import datetime
from typing import cast
from zoneinfo import ZoneInfo

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ...channel import DAY_S, HOUR_S, NO_OFFSET, WallTimes
from ...read_options import DateOrder
from ...read_result import quote_cell
from ...readings.clock import localize_midnights
from .cell_types import TIME_PATTERN
from .date_parsing import INVALID, parse_dates
from .table import Column, Table

TIMESTAMP_REMEDY = "use a format such as 2024-01-31 13:00, or delete the row"
_MAX_EPOCH_DAY = 290 * 365
_TIMESTAMP_PATTERN = rf"(?i)^(?P<date>.*?)(?:(?:^|[T ,_:-]+|\sat\s)(?P<time>{TIME_PATTERN})\s*(?P<suffix>.*))?$"
# Time formats without colons. The groups are: date, hour, minute, second, suffix.
_COMPACT_PATTERNS = (
    r"^(\d{8})[T _]?(\d\d)(\d\d)(\d\d)?(Z|[-+ ].*)?$",
    r"^(\S*\d{4}\S*) (?:klo )?(\d\d?)\.(\d\d)(?:\.(\d\d))?()$",
    r"^(\d+[-/.]\d+[-/.]\d+)[T ](\d\d)(\d\d)?()(Z?)$",
)
_RANGE_END_PATTERN = r"(?i)^([a-z]{1,4} )?(?:to|bis|tot|au|a|[-–/]) ?(?P<end>.*\d.*)$"
_OFFSET_HOURS = {
    **dict.fromkeys(("Z", "UTC", "GMT", "UT", "WET"), 0),
    **dict.fromkeys(("BST", "CET", "MEZ", "WEST"), 1),
    **dict.fromkeys(("CEST", "MESZ", "EET"), 2),
    **{"EEST": 3, "AWST": 8, "JST": 9, "ACST": 9.5, "AEST": 10, "ACDT": 10.5, "AEDT": 11, "NZST": 12, "NZDT": 13},
    **{"EDT": -4, "EST": -5, "CDT": -5, "CST": -6, "MDT": -6, "MST": -7, "PDT": -7, "PST": -8, "AKDT": -8, "AKST": -9},
    **{"ADT": -3, "AST": -4, "HST": -10},
}


@dataclass(frozen=True)
class TimestampParser:
    table: Table
    timezone: str
    date_order: DateOrder | None

    def parse(self, column: Column) -> WallTimes:
        """Parse `column`. A column of times without dates gives seconds since midnight."""
        wall_times = try_parse_iso_8601(column.labels) or self._parse_localized(column)
        self.validate(column, (wall_times.wall_s > -70 * 365 * DAY_S) & (wall_times.wall_s < _MAX_EPOCH_DAY * DAY_S))
        if wall_times.offset_s is None and np.ptp(wall_times.wall_s) < DAY_S < wall_times.wall_s.min() // 2:
            # One day of 23 elapsed hours has no 24:00, so it is valid ISO 8601.
            wall_times = self.resolve_elapsed_days(column, wall_times.wall_s // DAY_S * DAY_S, wall_times)
        return replace(wall_times, codes=column.codes)

    def validate(self, column: Column, is_valid: np.ndarray, expected: str = "a date and time") -> None:
        """Raise for the first row of `column` whose label is false in `is_valid`."""
        if not is_valid.all():
            row = int(np.argmin(column.expand_to_rows(is_valid)))
            problem = f"{quote_cell(column.get_cell(row))} is not {expected} in a supported format"
            raise self.table.make_error(row, f"{problem}; {TIMESTAMP_REMEDY}.")

    def _parse_localized(self, column: Column) -> WallTimes:
        dates, times, suffixes = _split_timestamps(column.normalize_labels())

        def format_location(index: int) -> str:
            return self.table.format_location(int(np.argmax(column.expand_to_rows(np.asarray(dates.indices) == index))))

        days, texts = np.zeros(1, np.int64), dates.dictionary.to_pylist()
        if texts != [""]:
            days, order = parse_dates(texts, self.date_order, format_location)
            self.table.inferred_options.update({"date_order": order} if order else {})
        days, seconds = days[np.asarray(dates.indices)], _map_labels(times, parse_time_of_day)
        self.validate(column, (days != INVALID) & (seconds != INVALID) & (np.abs(days) < _MAX_EPOCH_DAY))
        wall_times = self._apply_suffixes(column, days * DAY_S + seconds, suffixes)
        return wall_times if texts == [""] else self.resolve_elapsed_days(column, days * DAY_S, wall_times)

    def resolve_elapsed_days(self, column: Column, days_s: np.ndarray, times: WallTimes) -> WallTimes:
        """Give the offset of its midnight to each day that counts 23 or 25 elapsed hours, ignoring the clock change.

        `days_s` and `times` have one entry per label of `column`.
        """
        seconds = times.wall_s - days_s
        offset_s = np.full(len(days_s), NO_OFFSET) if times.offset_s is None else times.offset_s.copy()
        midnights_s = np.unique(days_s[np.diff(days_s, prepend=days_s[0] - 1) != 0])
        starts_s, ends_s = (localize_midnights(midnights_s + shift_s, self.timezone) for shift_s in (0, DAY_S))
        is_transition, is_valid = ends_s - starts_s != DAY_S, seconds <= DAY_S
        has_other_24 = not np.isin(days_s[seconds == DAY_S], midnights_s[is_transition]).all()
        for midnight_s, start_s, end_s in np.column_stack([midnights_s, starts_s, ends_s])[is_transition]:
            rows = np.flatnonzero((days_s == midnight_s) & (offset_s == NO_OFFSET))
            slots_s, day_length_s = np.unique(seconds[rows]), end_s - start_s
            steps_s = np.diff(slots_s)
            is_whole = len(steps_s) > 0 and (steps_s * len(slots_s) == day_length_s).all() and slots_s[0] <= steps_s[0]
            # A regular day can have the same times: 00:00 to 24:00 inclusive, or a last day that ends at 22:00.
            is_cut = day_length_s < DAY_S and midnight_s == midnights_s[-1]
            is_whole = is_whole and (slots_s[0] or not (has_other_24 or is_cut))
            if is_whole or DAY_S < slots_s.max(initial=0) <= day_length_s:
                offset_s[rows], is_valid[rows] = midnight_s - start_s, True
        self.validate(column, is_valid)
        return times if (offset_s == NO_OFFSET).all() else replace(times, offset_s=offset_s)

    def _apply_suffixes(self, column: Column, wall_s: np.ndarray, suffixes: pa.DictionaryArray) -> WallTimes:
        """Return `wall_s` with the UTC offsets or interval ends in `suffixes`."""
        texts, codes = suffixes.dictionary.to_pylist(), np.asarray(suffixes.indices)
        if texts == [""]:
            return WallTimes(wall_s)
        ends = [match["end"] for text in texts if (match := re.match(_RANGE_END_PATTERN, text))]
        if len(ends) == len(texts):
            end_dates, end_times, end_zones = _split_timestamps(pa.array(ends))
            end_s = _map_labels(end_times, parse_time_of_day)[codes]
            length_s = compute_interval_length(wall_s, end_s)
            # "13:00-14:00" is a range and "13:00-05:00" an offset: only the end of a range varies with its start.
            is_range = len(ends) > 4 or (len(ends) > 1 and not np.ptp(length_s))
            if is_range or not all(re.fullmatch(r"-\d\d?:?(\d\d)?( ?[(\[].*)?", text) for text in texts):
                self.validate(column, end_s != INVALID)
                order = self.date_order or cast(DateOrder, self.table.inferred_options.get("date_order", "dmy"))
                end_days = parse_dates(end_dates.dictionary.to_pylist(), order, str)[0][np.asarray(end_dates.indices)]
                has_dates = (end_days[codes] != INVALID) & (wall_s > 2 * DAY_S)
                length_s = compute_interval_length(wall_s, end_s + DAY_S * end_days[codes] * has_dates)
                return WallTimes(wall_s, _map_labels(end_zones, self.parse_offset)[codes], length_s)
        offset_s = _map_labels(suffixes, self.parse_offset)
        is_ignorable = np.array([text.lower() in ("", "h", "uhr") for text in texts], bool)[codes]
        self.validate(column, (offset_s != NO_OFFSET) | is_ignorable)
        return WallTimes(wall_s, offset_s)

    def parse_offset(self, text: str) -> int:
        """Return the seconds east of UTC for `text` such as "+01:00", "UTC-5" or "CEST", or else NO_OFFSET."""
        text = text.upper().strip("() ")
        if match := re.fullmatch(r"(?:UTC|GMT)? ?([-+])([01]?\d):?([0-5]\d)?(?: ?[\[(]?[A-Z].*)?", text):
            return int(f"{match[1]}1") * (int(match[2]) * HOUR_S + int(match[3] or 0) * 60)
        # Abbreviations are ambiguous (CST, IST), so those of `timezone` take precedence.
        for month in (1, 7):
            timestamp = datetime(2024, month, 15, tzinfo=ZoneInfo(self.timezone))
            if timestamp.tzname() == text and (offset := timestamp.utcoffset()) is not None:
                return int(offset.total_seconds())
        return int(_OFFSET_HOURS[text] * HOUR_S) if text in _OFFSET_HOURS else NO_OFFSET


def compute_interval_length(start_s: np.ndarray, end_s: np.ndarray) -> np.ndarray:
    """Return `end_s - start_s`. An earlier end wraps to the next day, and an inclusive one (00:14) is rounded up."""
    length_s = np.where(end_s > start_s, end_s - start_s, (end_s - start_s - 1) % DAY_S + 1)
    return np.asarray(length_s + (length_s % 60 == 59) + 60 * (length_s % 300 == 240))


def parse_time_of_day(text: str) -> int:
    if not text:
        return 0
    match = re.fullmatch(r"(\d+)(?:[:h](\d+))?(?::(\d+))?(?:[.,]\d+)?\s*(?:([ap])\.?m\.?)?", text.lower())
    if not match:
        return INVALID
    hour, minute, second = (int(part or 0) for part in match.groups()[:3])
    if match[4] and hour <= 12:
        hour = hour % 12 + 12 * (match[4] == "p")
    seconds = hour * HOUR_S + minute * 60 + second
    return seconds if minute < 60 and second <= 60 and seconds <= DAY_S + HOUR_S else INVALID


def try_parse_iso_8601(labels: pa.Array) -> WallTimes | None:
    """Parse with Arrow's fast cast. Return None unless all `labels` are ISO 8601."""

    def cast_to_seconds(texts: pa.Array, zone: str | None) -> np.ndarray:
        texts[:100].cast(pa.timestamp("us", zone))  # fail early: a failing cast of a long array is slow
        return np.asarray(texts.cast(pa.timestamp("us", zone)).view(pa.int64()).to_numpy() // 10**6)

    try:
        return WallTimes(cast_to_seconds(labels, None))
    except pa.ArrowInvalid:
        pass
    try:
        utc_s = cast_to_seconds(labels, "UTC")
        wall_s = cast_to_seconds(pc.binary_slice(labels.cast(pa.binary()), 0, 19).cast(pa.string()), None)
    except pa.ArrowInvalid:
        return None
    offset_s = (wall_s - utc_s).astype(np.int32)
    return WallTimes(wall_s, offset_s) if len(np.unique(offset_s[:200])) <= 4 else None


def _split_timestamps(texts: pa.Array) -> list[pa.DictionaryArray]:
    """Split `texts` into date, time of day and suffix."""
    if not pc.any(pc.match_substring(texts[:100], ":")).as_py():
        for pattern in _COMPACT_PATTERNS:
            texts = pc.replace_substring_regex(texts, pattern, r"\1 \2:\3:\4\5")
        texts = pc.replace_substring_regex(pc.replace_substring(texts, "::", ":00:"), r":(\D|$)", r"\1")
    if len(texts) and re.match(rf"(?i){TIME_PATTERN},? \S*\d+[-/. ]\w+[-/. ]\d", texts[0].as_py()):
        texts = pc.replace_substring_regex(texts, rf"(?i)^({TIME_PATTERN}),? (.*)$", r"\2 \1")
    date, time, suffix = pc.extract_regex(texts, f"(?s){_TIMESTAMP_PATTERN}").flatten()
    if len(time) and re.search(r"\d[.,]\d", time[0].as_py()):
        time = pc.replace_substring_regex(time, r"[.,]\d+", "")
    return [part.dictionary_encode() for part in (date, time, suffix)]


def _map_labels(texts: pa.DictionaryArray, parse: Callable[[str], int]) -> np.ndarray:
    return np.array([parse(text) for text in texts.dictionary.to_pylist()], np.int64).take(np.asarray(texts.indices))
