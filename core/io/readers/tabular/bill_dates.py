"""Recognize the rows of a table that are bills, by their dates."""

import re
from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
import pyarrow.compute as pc

from ....errors import MeterwatchError
from ... import keywords
from ...channel import DAY_S, NO_OFFSET, RowIndexer
from ...read_options import Alignment, AmbiguousInputError, DateOrder, ReadOptions
from ...read_result import Finding, quote_cell
from ...readings.clock import get_utc_offsets
from .cell_types import DATE_PATTERN
from .serial_dates import decode_serial_columns
from .table import Column, Table
from .timestamp_parsing import TimestampParser

MIN_BILL_DAYS = 14
_CONVENTION_FRACTION = 0.75
_MAX_ROWS_PER_BILL = 8
"""A bill can have a row for each tariff period, a credit and a rebill. A month of daily readings has more."""
_RANGE_PATTERN = r"(?i)^(?P<start>.*\d)(?: (?:-|to|through|thru|bis|tot|au|al?|til+) | ?[–—] ?|-)(?P<end>{}.*)$"
_END_DATE_STARTS = r"(?:\d+[/.]\d+[/.]\d|\d{4}-\d\d-\d|\d\d?[- ][a-z]{3}|[a-z]{3,}\.? \d)"
_PREVIOUS = keywords.Keywords("prev*, prior, last read*, opening")
_CURRENT = keywords.Keywords("current, present, closing, thru, through")
_READ = keywords.Keywords("read*, ables*, releve, lectura, lettura")
_MONTH_FIRST_TIMEZONES = ("America/", "US/", "Canada/", "Pacific/Honolulu")


@dataclass(frozen=True, eq=False)
class BillDates:
    """Dates are days since 1970, with NaN in a row that has none."""

    days: np.ndarray
    end_days: np.ndarray | None
    """As written, if `days` are starts and the table has ends too."""
    alignment: Alignment | None
    column: Column
    is_bill: np.ndarray
    """A mask of the rows. It is the same for all rows of one meter."""


def decode_date_columns(table: Table) -> Table:
    """Return `table` with serial dates as text, and with each range such as "1/5/24 - 2/4/24" in two columns."""
    decoded, columns = {}, []
    with suppress(MeterwatchError):
        decoded = decode_serial_columns(table)
    for column in (decoded.get(column, column) for column in table.columns):
        pattern = _RANGE_PATTERN.format(_END_DATE_STARTS)
        if column.cell_type == "date" and re.match(pattern, column.sample[0]):
            bounds = pc.extract_regex(column.normalize_labels(), pattern).flatten()
            columns += [
                Column(each.fill_null(""), column.codes, name)
                for each, name in zip(bounds, ("start", "end"), strict=True)
            ]
        else:
            columns.append(column)
    return replace(table, columns=columns)


def has_times_of_day(table: Table) -> bool:
    """Return whether the first rows of `table` have several times on one date. It is a quick test for readings."""
    for column in table.columns:
        if column.cell_type in ("date", "clock") and not keywords.OTHER_TIME.occurs_in(column.header):
            labels = set(column.labels[:200].to_pylist())
            dates = {re.sub(r"(?:^|[ T])\d\d?[:h]\d\d.*", "", label) for label in labels}
            if len(labels) > max(3 * len(dates), 12):
                return True
    return False


def has_bill_header(table: Table) -> bool:
    return any(keywords.BILL.occurs_in(column.header) for column in table.columns)


def find_bill_dates(
    table: Table, meter_codes: np.ndarray, timezone: str, options: ReadOptions, *, is_known: bool = False
) -> BillDates | None:
    """Return the dates of `table` if any of its meters has bills. With `is_known`, rows of any spacing are bills."""
    if not (columns := [column for column in table.columns if column.cell_type == "date"]):
        return None
    candidates: dict[DateOrder, BillDates] = {}
    orders: list[DateOrder] = [options.date_order] if options.date_order else _list_date_orders(columns, timezone)
    for order in orders:
        with suppress(MeterwatchError):  # the reader of interval tables reports a date that is valid in no order
            parser = TimestampParser(replace(table, inferred_options={}), timezone, order)
            candidates[order] = _parse_bill_dates(parser, columns, meter_codes, is_known)
    billed = [order for order, dates in candidates.items() if dates.is_bill.any()]
    if not billed:
        return None
    selected = _select_date_order(table, candidates, billed, orders[0]) if len(candidates) > 1 else billed[0]
    if selected and len(orders) > 1:
        table.inferred_options["date_order"] = selected
    return candidates[selected] if selected else None


def mark_inclusive_ends(dates: BillDates, meter_rows: list[RowIndexer], day_counts: np.ndarray | None) -> np.ndarray:
    """Return a mask of the bills whose end date is their last day, and not the first day of the next bill.

    The evidence is where each meter's next bill starts, else the table's other meters, else a count of days.
    """
    starts, ends = dates.days, dates.days if dates.end_days is None else dates.end_days
    abuts, precedes = np.zeros((2, len(starts)), bool)
    for rows in meter_rows:
        abuts[rows] = np.isin(ends[rows], starts[rows][starts[rows] < ends[rows]])
        precedes[rows] = np.isin(ends[rows] + 1, starts[rows]) & ~abuts[rows]
    extra_days = np.full(len(starts), np.nan) if day_counts is None else day_counts - (ends - starts)
    is_same_day = (
        pd.to_datetime(starts, unit="D").day == pd.to_datetime(ends, unit="D").day
    )  # such as the 5th to the 5th
    votes = ((precedes, abuts), (extra_days == 1, extra_days == 0), (~is_same_day, is_same_day))
    mask = np.full(len(starts), next(yes.sum() >= no.sum() for yes, no in votes if (yes | no).any()))
    for rows in meter_rows:
        if any(counts := (precedes[rows].sum(), abuts[rows].sum())):
            is_mixed = max(counts) < _CONVENTION_FRACTION * sum(counts)  # as when several people typed the bills
            mask[rows] = np.where(is_mixed & (precedes[rows] | abuts[rows]), precedes[rows], counts[0] >= counts[1])
    return mask


def _list_date_orders(columns: list[Column], timezone: str) -> list[DateOrder]:
    """Return the possible orders, with the one that is usual in `timezone` first."""
    if not any(re.search(r"(?<!\d)\d\d?[-/]\d\d?[-/]\d", re.sub(r"^\d{4}\S*", "", c.sample[0])) for c in columns):
        return ["dmy"]  # the other formats have only one reading
    return ["mdy", "dmy"] if timezone.startswith(_MONTH_FIRST_TIMEZONES) else ["dmy", "mdy"]


def _select_date_order(
    table: Table, candidates: dict[DateOrder, BillDates], billed: list[DateOrder], usual: DateOrder
) -> DateOrder | None:
    """Decide between two valid orders: 01/02 and 01/03 are two months, or two days. Return None for days."""
    dates, (first, second) = candidates[billed[0]], candidates.values()
    if np.array_equal(first.days, second.days, equal_nan=True) and first.end_days is None:
        return billed[0]
    if len(billed) == 2:
        errors = {order: _measure_irregularity(candidates[order]) for order in billed}
        best, other = sorted(errors, key=errors.__getitem__)
        if errors[best] < errors[other] / 2:
            return best
    else:
        days = np.unique(dates.days[~np.isnan(dates.days)])
        is_likely = billed[0] == usual and (len(days) >= 12 or dates.end_days is not None)
        if is_likely or np.ptp(days) > 366 or _states_bills(table, dates.column):
            text = f"Dates such as {quote_cell(dates.column.sample[-1])} were read as months apart, not days apart"
            other = next(order for order in candidates if order != billed[0])
            table.findings.append(
                Finding("dates", f'{text}; if they are days, set the date_order option to "{other}".')
            )
            return billed[0]
        if billed[0] != usual or len(days) < 3:
            return None
    problem = f"{table.format_location(0)}: {quote_cell(dates.column.sample[-1])} may have the day or the month first"
    raise AmbiguousInputError(problem, "date_order", '"dmy" or "mdy"')


def _measure_irregularity(dates: BillDates) -> float:
    """Return the mean distance in days of the periods, in row order, from a month."""
    lengths = np.abs(np.diff(dates.days)) if dates.end_days is None else dates.end_days - dates.days
    return float(np.abs(lengths[np.abs(lengths) > 0] - 30).sum() / max(len(lengths), 1))


def _parse_bill_dates(
    parser: TimestampParser, columns: list[Column], meter_codes: np.ndarray, is_known: bool
) -> BillDates:
    column, end_column, alignment = _select_columns(columns)
    days, end_days = _parse_days(parser, column), _parse_days(parser, end_column) if end_column else None
    rows = pd.DataFrame({"meter": meter_codes, "day": days, "end": days if end_days is None else end_days}).dropna()
    by_meter = rows.groupby("meter")
    is_bill = by_meter.size() <= _MAX_ROWS_PER_BILL * by_meter["end"].nunique()
    steps = _compute_median_steps(meter_codes, days).reindex(is_bill.index)
    if end_days is None:
        is_single = steps.isna() & bool((steps >= MIN_BILL_DAYS).any() or _states_bills(parser.table, column))
        has_one_time_a_day = len(set(column.sample)) <= len(np.unique(days[: len(column.sample)]))
        is_bill &= ((steps >= MIN_BILL_DAYS) | is_single) & (has_one_time_a_day or has_bill_header(parser.table))
    else:
        lengths = (rows["end"] - rows["day"]).groupby(rows["meter"]).median()
        is_bill &= (lengths >= MIN_BILL_DAYS - 1) & ~(steps < MIN_BILL_DAYS / 2)
    for other in columns:  # such as the date of a daily reading, beside the bounds of its billing period
        if other not in (column, end_column) and keywords.TIME.covers(other.header) and is_bill.any():
            other_steps = _compute_median_steps(meter_codes, _parse_days(parser, other)).reindex(is_bill.index)
            is_bill &= ~(other_steps < 2)
    if is_bill.any():
        for other in columns:  # a date that is valid in only one order settles it for all
            if other not in (column, end_column):
                _parse_days(parser, other)
    return BillDates(days, end_days, alignment, column, np.isin(meter_codes, is_bill.index[is_bill | is_known]))


def _states_bills(table: Table, column: Column) -> bool:
    return has_bill_header(table) or column.header.lower() == "month"


def _compute_median_steps(meter_codes: np.ndarray, days: np.ndarray) -> pd.Series:
    """Return the median step between each meter's distinct `days`. It is NaN for a meter with one."""
    rows = pd.DataFrame({"meter": meter_codes, "day": days}).dropna().drop_duplicates().sort_values("day")
    return rows.groupby("meter")["day"].diff().groupby(rows["meter"]).median()


def _select_columns(columns: list[Column]) -> tuple[Column, Column | None, Alignment | None]:
    """Return the column of starts and that of ends, or else the one that best dates the use, and which end it marks."""

    def find_column(*keyword_sets: keywords.Keywords) -> Column | None:
        return next((c for words in keyword_sets for c in columns if words.occurs_in(c.header)), None)

    columns = [column for column in columns if not keywords.PAYMENT.occurs_in(column.header)] or columns
    start = find_column(keywords.START, _PREVIOUS)
    columns = [column for column in columns if column is not start]
    end = find_column(keywords.END, _CURRENT, _READ)
    if start:
        return start, end, "start"
    month = next((column for column in columns if column.header.lower() == "month"), None)
    if end or month:
        return end or month or columns[0], None, "end" if end else None
    issued = find_column(keywords.BILL)
    is_issue_date = issued and not (keywords.MONTH.occurs_in(issued.header) or keywords.PERIOD.occurs_in(issued.header))
    return issued or columns[0], None, "end" if is_issue_date else None


def _parse_days(parser: TimestampParser, column: Column) -> np.ndarray:
    days = np.full(len(column), np.nan)
    if len(rows := np.flatnonzero(column.match_rows(DATE_PATTERN))):
        table = replace(parser.table, columns=[column]).take(rows)
        times = replace(parser, table=table).parse(table.columns[0]).take()
        wall_s = times.wall_s
        if times.offset_s is not None:  # such as a local midnight that is written in UTC
            utc_s = wall_s - times.offset_s
            is_instant = (times.offset_s != NO_OFFSET) & (wall_s % DAY_S > 0)
            wall_s = np.where(
                is_instant, utc_s + get_utc_offsets(np.where(is_instant, utc_s, wall_s), parser.timezone), wall_s
            )
        days[rows] = wall_s // DAY_S
    return days
