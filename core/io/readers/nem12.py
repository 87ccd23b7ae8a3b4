"""NEM12, the Australian market's format for interval data.

A 200 record opens a channel, each 300 record holds one day of it, and 400 records give the quality of ranges of
intervals in the preceding 300 record.
"""

import re
from collections.abc import Iterator
from itertools import chain
from typing import NamedTuple

import numpy as np

from ...errors import MeterwatchError
from ...formatting import format_count
from .. import keywords
from ..channel import DAY_S, HOUR_S, Channel, ChannelGroup, TimeAxis, WallTimes
from ..files import Upload
from ..read_options import NoMetersError, ReadOptions
from ..read_result import Finding, quote_cell
from ..units import match_unit
from .tabular.cell_types import get_cell
from .tabular.date_parsing import parse_dates
from .tabular.sheets import Sheet

_MARKET_OFFSET_S = 10 * HOUR_S
_QUALITY_FLAG = re.compile(r"[AEFNSV]\d{0,3}", re.IGNORECASE)
_ESTIMATED_FLAGS = ("E", "F", "S")
_EXPORT_SUFFIXES = ("A", "B", "C")


class _DayRecord(NamedTuple):
    row_number: int
    epoch_day: int
    values: np.ndarray
    quality_flags: np.ndarray


def read_nem12(file: Upload, sheet: Sheet, timezone: str, options: ReadOptions) -> list[ChannelGroup]:
    """Return the channels of `sheet` if it is NEM12. Timestamps are in market time, whatever `timezone` is."""
    return [ChannelGroup("NEM12", _iter_channels(file.name, sheet))] if _is_nem12(sheet) else []


def _is_nem12(sheet: Sheet) -> bool:
    if any(row[:1] == ["100"] and "".join(row[1:2]).upper() in ("NEM12", "NEM13") for row in sheet.head[:10]):
        return True
    records = [row[0].strip() for row in sheet.head if len(row) > 8]
    return "200" in records[:5] and "300" in records[:6] and set(records[5:]) <= {"", "200", "300", "400", "500", "900"}


def _iter_channels(file_name: str, sheet: Sheet) -> Iterator[Channel]:
    streams: dict[tuple[str, str, str], list[_DayRecord]] = {}
    days: list[_DayRecord] = []
    interval_count = 0
    for row_number, row in enumerate(sheet.iter_rows(), 1):
        record, *cells = [cell.strip() for cell in row] or [""]
        record = record.removesuffix(".0")  # from a spreadsheet
        try:
            if record == "200":
                interval_count = _parse_interval_count(get_cell(cells, 7))
                days = streams.setdefault((cells[0], cells[3].upper(), cells[6]), [])
            elif record == "300":
                days.append(_parse_day_record(row_number, cells, interval_count))
            elif record == "400":
                _apply_quality_range(days, cells)
            elif record not in ("100", "500", "900") and len(list(filter(None, cells))) >= interval_count > 0:
                raise ValueError("it has a day's values, but its type is not 300")
        except ValueError as error:
            problem = f"this {record} record is not valid NEM12: {error}"
            raise MeterwatchError(f"{file_name}, row {row_number}: {problem}; download the file again.") from error
    others = [key for key in streams if not _is_energy(*key[1:])]
    names = ", ".join(quote_cell(f"{suffix} ({unit})") for _, suffix, unit in others[:6])
    findings = [Finding("left out", f"Not read as meters: {names}.")] if others else []
    streams = {key: days for key, days in streams.items() if days and key not in others}
    if not streams:
        raise NoMetersError(f"{file_name} has no interval readings of energy; request NEM12 with an E or B channel.")
    for (nmi, suffix, unit), days in streams.items():
        flags = np.concatenate([day.quality_flags for day in days])
        yield Channel(
            f"{nmi} {suffix}",
            _build_time_axis(file_name, days),
            np.where(flags == "N", np.nan, np.concatenate([day.values for day in days])),
            match_unit(unit),
            value_type="interval",
            is_export=suffix.startswith(_EXPORT_SUFFIXES),
            estimated_mask=np.isin(flags, _ESTIMATED_FLAGS),
            findings=findings,
        )
        findings = []


def _is_energy(suffix: str, unit: str) -> bool:
    """Return whether a channel is a meter. One of active energy whose unit is unknown is kept, to ask for its unit."""
    return bool(match_unit(unit)) or (suffix.startswith(("E", "B")) and not keywords.REACTIVE.occurs_in(unit))


def _build_time_axis(file_name: str, days: list[_DayRecord]) -> TimeAxis:
    counts = np.array([len(day.values) for day in days])
    row_numbers = np.repeat([day.row_number for day in days], counts)
    wall_s = np.concatenate([day.epoch_day * DAY_S + np.arange(0, DAY_S, DAY_S // len(day.values)) for day in days])
    wall_times = WallTimes(wall_s, np.full(len(wall_s), _MARKET_OFFSET_S), np.repeat(DAY_S // counts, counts))
    return TimeAxis(wall_times, lambda index: f"{file_name}, row {row_numbers[index]}", "start")


def _parse_interval_count(text: str) -> int:
    minutes = float(text) if re.fullmatch(r"\d{1,4}(\.\d*)?([eE]\+?0?\d)?", text) else 0
    if not minutes or minutes % 1 or 1440 % minutes:
        raise ValueError(f"IntervalLength must be minutes that divide a day, not {quote_cell(text)}")
    return int(1440 // minutes)


def _parse_day_record(row_number: int, cells: list[str], interval_count: int) -> _DayRecord:
    """Parse the `cells` of a 300 record: a date, `interval_count` values and a quality flag."""
    if not interval_count:
        raise ValueError("no 200 record precedes it")
    epoch_day = int(parse_dates([get_cell(cells, 0)], "dmy", str)[0][0])
    if not 0 <= epoch_day < 100_000:
        raise ValueError(f"{quote_cell(get_cell(cells, 0))} is not a date")
    indices = chain([interval_count + 1], range(1, len(cells)))
    flag_index = next((index for index in indices if _QUALITY_FLAG.fullmatch(get_cell(cells, index))), None)
    if flag_index is None:
        raise ValueError("it has no quality flag after its values")
    if flag_index - 1 != interval_count:
        expected = f"the {1440 // interval_count}-minute interval of its 200 record requires {interval_count}"
        raise ValueError(f"it has {format_count(flag_index - 1, 'value')}, where {expected}")
    values = np.array([cell.replace(",", ".") or "nan" for cell in cells[1:flag_index]], float)
    flags = np.full(interval_count, cells[flag_index][0].upper())
    return _DayRecord(row_number, epoch_day, np.where(np.abs(values) < 1e100, values, np.nan), flags)


def _apply_quality_range(days: list[_DayRecord], cells: list[str]) -> None:
    """Copy the flag in the `cells` of a 400 record to its range of intervals in the last of `days`."""
    if not days:
        raise ValueError("no 300 record precedes it")
    flags, (first, last) = days[-1].quality_flags, (int(get_cell(cells, index)) for index in (0, 1))
    if not (1 <= first <= last <= len(flags) and _QUALITY_FLAG.fullmatch(get_cell(cells, 2))):
        raise ValueError(f"it needs a range within 1 to {len(flags)}, and a quality flag")
    flags[first - 1 : last] = cells[2][0].upper()
