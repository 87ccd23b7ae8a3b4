"""A table of bills: one channel for each meter and commodity."""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from ....domain.meter import COMMODITIES, ROLES, Commodity
from ....formatting import format_count
from ... import keywords
from ...channel import DAY_S, Billing, Channel, TimeAxis, WallTimes
from ...limits import validate_meter_count
from ...read_options import NoMetersError, ReadOptions
from ...read_result import Finding, quote_cell
from ...units import Unit, apply_header_scale, find_commodity, split_unit
from . import bill_columns, column_roles
from .bill_columns import build_name_column
from .bill_costs import move_currency_to_header
from .bill_dates import (
    BillDates,
    decode_date_columns,
    find_bill_dates,
    has_bill_header,
    has_times_of_day,
    mark_inclusive_ends,
)
from .bill_quantities import Quantity, list_quantities
from .blocks import find_meter_id
from .cell_units import convert_to_one_unit, select_units
from .number_parsing import parse_numbers
from .row_groups import RowGroup, group_rows
from .table import Column, Table
from .tariff_channels import has_tariff_name

_BILL_HEADERS = {"end", "cost", "estimated"}
"""The columns that Meterwatch's own output has for bills. They are empty in the row of a reading."""


def split_bills(
    table: Table, timezone: str, options: ReadOptions, *, names_months: bool = False, is_known: bool = False
) -> tuple[Iterator[Channel], Table]:
    """Return the channels of the rows of `table` that are bills, and a table of its other rows.

    `names_months` means that the column "month" was written as months. With `is_known`, every row is a bill.
    """
    other, headers = table, [column.header for column in table.columns]
    if is_output := headers[:4] == ["meter", "timestamp", "value", "unit"] and set(headers) >= _BILL_HEADERS:
        is_bill = table.columns[headers.index("end")].match_rows(".")
        columns = [c for c in table.columns if c.header not in (*_BILL_HEADERS, "temperature_c", "inferred_dates")]
        other, table = (
            replace(table, columns=columns).take(np.flatnonzero(~is_bill)),
            table.take(np.flatnonzero(is_bill)),
        )
        table.columns[1] = replace(table.columns[1], header="start")
    if not len(table) or (has_times_of_day(table) and not is_known):
        return iter(()), other
    readers = []
    table = replace(table, columns=list(map(move_currency_to_header, table.columns)))
    for part in _split_commodities(decode_date_columns(table)):
        names, id_columns = (part.columns[0], part.columns[:1]) if is_output else build_name_column(part.columns)
        codes = names.categories.codes if names else np.zeros(len(part), np.int8)
        if dates := find_bill_dates(part, codes, timezone, options, is_known=is_known or is_output):
            is_monthly = names_months and dates.column.header == "month"
            readers.append(_BillReader(part, dates, names, id_columns, timezone, options, is_monthly, is_output))
    if readers and not is_output:
        other = other.take(np.flatnonzero(~readers[0].dates.is_bill & (len(readers) == 1)))
    return (channel for reader in readers for channel in reader.build_channels()), other


def _split_commodities(table: Table) -> list[Table]:
    """Return a table for each commodity if each has its own dates, as in "Gas from, Gas to", or else `table` alone."""
    commodities = {column: bill_columns.find_column_commodity(column) for column in table.columns}
    dated = {commodities[column] for column in table.columns if column.cell_type == "date"} - {None}
    if len(dated) < 2:
        return [table]
    parts: dict[Commodity | None, list[Column]] = defaultdict(list)
    current = None
    for column in table.columns:
        parts[current := commodities[column] or current].append(column)
    shared = parts.pop(None, [])
    return [replace(table, columns=shared + columns, findings=[]) for columns in parts.values()]


@dataclass
class _BillReader:
    table: Table
    dates: BillDates
    names: Column | None
    id_columns: list[Column]
    timezone: str
    options: ReadOptions
    names_months: bool
    is_output: bool

    def build_channels(self) -> list[Channel]:
        """Return a channel for each row group and quantity. Only the first one carries the table's findings."""
        table, options = self.table, self.options
        columns = [c for c in table.columns if c.cell_type != "date" and c not in self.id_columns]
        quantities, unit_column = list_quantities(table, columns, self.names is not None, options)
        labels = [c for c in columns if c.cell_type == "text" and c is not unit_column]
        tariffs = [c for c in labels if sum(map(has_tariff_name, c.categories.names)) > 1]
        keys = [c for c in labels if c not in tariffs and _can_tell_meters_apart(c) and not self.is_output]
        days_s = np.nan_to_num(self.dates.days).astype(np.int64) * DAY_S
        groups = list(group_rows(table, WallTimes(days_s), self.names, unit_column, keys))
        validate_meter_count(table.file_name, len(groups) * len(quantities))
        degree_days = bill_columns.parse_degree_days(table, columns, self.timezone, options)
        inferred = next((c.match_rows("^true$") for c in columns if c.header == "inferred_dates"), None)
        self.billing = Billing(
            None,
            degree_days.net_c if degree_days else None,
            degree_days.base_c if degree_days else 0.0,
            self.names_months,
            inferred,
            bool(tariffs),
            self.dates.end_days is not None or has_bill_header(table) or any(q.cost is not None for q in quantities),
        )
        self.temperature_c = bill_columns.parse_mean_temperature_c(table, columns, options)
        self.day_counts = next((parse_numbers(table, c, options) for c in columns if _is_day_count(c)), None)
        self.inclusive_mask = mark_inclusive_ends(self.dates, [group.rows for group in groups], self.day_counts)
        self.inclusive_mask &= not self.is_output
        building = bill_columns.find_building_column(self.id_columns)
        self.labels, self.buildings = labels, None if building is None else bill_columns.fill_down(building)
        channels: list[Channel] = []
        for group in groups:
            rows = np.arange(len(table))[group.rows]
            if not self.dates.is_bill[rows[0]]:
                continue
            if not group.is_meter:
                cell = unit_column.get_cell(rows[0]) if unit_column else " ".join(group.labels)
                text = f"{format_count(len(rows), 'row')} in {quote_cell(cell)} left out: it is not a supported unit."
                table.findings.append(Finding("left out", text, meter_name=group.meter_id))
                continue
            is_shared = sum(other.meter_id == group.meter_id and other.is_meter for other in groups) > 1
            channels += filter(None, (self._build_channel(group, rows, each, is_shared) for each in quantities))
        if not channels:
            raise NoMetersError(f"{table.file_name} has no bill with a quantity in a unit such as kWh, therm or m3.")
        return [replace(channels[0], findings=table.findings + channels[0].findings), *channels[1:]]

    def _build_channel(self, group: RowGroup, rows: np.ndarray, quantity: Quantity, is_shared: bool) -> Channel | None:
        table, column, written = self.table, quantity.column, quantity.values[rows]
        units = select_units(column, group, quantity.cell_units)
        values, unit = convert_to_one_unit(written, *units, lambda index: table.format_location(rows[index]))
        unit = unit if column.unit or not unit else apply_header_scale(unit, column.name)
        has_cost = np.zeros(len(rows), bool) if quantity.cost is None else np.abs(quantity.cost[rows]) > 0
        is_kept = ~np.isnan(values) | has_cost
        if np.isnan(values).all() or (unit and unit.is_rate):
            return None
        # Water that is billed quarterly, beside monthly gas, spans more than the weather of its own row.
        has_weather = self.dates.end_days is not None or np.trim_zeros(is_kept).mean() > 0.75
        rows, values = rows[is_kept], values[is_kept]
        suffix = f"({unit.name})" if is_shared and unit and not (group.labels or group.direction) else ""
        parts = [group.meter_id or find_meter_id(table.notes), *group.labels, quantity.name, group.direction, suffix]
        name = group.meter_id if self.is_output else " ".join(filter(None, parts))
        cells = [each.get_cell(rows[0]) for each in self.labels]
        is_export = column_roles.is_export(column.name) or group.direction == "export"
        channel = Channel(
            name,
            self._build_time_axis(rows),
            values,
            unit,
            (column.column.header, name, " ".join(cells), "", " ".join(" ".join(row) for row in table.notes[:30])),
            quantity.commodity or _find_stated_commodity(cells, unit),
            quantity.value_type,
            is_export,
            _take(quantity.estimated_mask, rows),
            _take(self.temperature_c, rows) if has_weather else None,
            inferred_options=table.inferred_options,
            role="export" if is_export and not keywords.GENERATION.occurs_in(name) else None,
            billing=replace(
                self.billing,
                cost=_take(quantity.cost, rows),
                building="" if self.buildings is None else self.buildings[rows[0]],
                degree_days_c=_take(self.billing.degree_days_c, rows) if has_weather else None,
                inferred_mask=_take(self.billing.inferred_mask, rows),
            ),
        )
        return self._apply_stated_types(channel, rows[0]) if self.is_output else channel

    def _apply_stated_types(self, channel: Channel, row: int) -> Channel:
        cells = {column.header: column.get_cell(row) for column in self.table.columns}
        choices = {"commodity": COMMODITIES, "role": ROLES}
        stated: dict[str, Any] = {name: cells[name] if cells.get(name) in choices[name] else None for name in choices}
        return replace(channel, descriptions=(channel.name,), value_type="interval", is_normalized=True, **stated)

    def _build_time_axis(self, rows: np.ndarray) -> TimeAxis:
        table, dates = self.table, self.dates
        days, end_days, day_counts = dates.days[rows], _take(dates.end_days, rows), _take(self.day_counts, rows)
        for row in rows[np.isnan(days if end_days is None else days + end_days)][:1]:
            raise table.make_error(
                row, "a date of the bill is missing or is not a date; fill it in, or delete the row."
            )
        alignment, lengths = dates.alignment, None
        if end_days is not None:
            for row in rows[end_days < days][:1]:
                raise table.make_error(row, "the bill ends before it starts; correct its dates.")
            lengths = np.maximum(end_days - days + self.inclusive_mask[rows], 1)
        elif day_counts is not None and (day_counts > 0).all() and not self.names_months:
            lengths = day_counts.round()
            days = days if alignment == "start" else days - lengths
        times = WallTimes(
            days.astype(np.int64) * DAY_S, None, None if lengths is None else lengths.astype(np.int64) * DAY_S
        )
        return TimeAxis(times, partial(_format_location, replace(table, columns=[]), rows), alignment)


def _is_day_count(column: Column) -> bool:
    is_days = keywords.DAY_COUNT.occurs_in(column.header) and not keywords.DEGREE_DAYS.occurs_in(column.header)
    return column.is_numeric and is_days and not re.search(r"(?i)school|open|work|occup|due", column.header)


def _can_tell_meters_apart(column: Column) -> bool:
    """A credit and its rebill share a period, but not because they are of different meters."""
    header_words, cell_words = (keywords.BILL, keywords.STATUS), (keywords.CREDIT, keywords.ESTIMATED)
    is_status = any(words.occurs_in(name) for name in column.categories.names[:50] for words in cell_words)
    return not (is_status or any(words.occurs_in(column.header) for words in header_words))


def _find_stated_commodity(cells: list[str], unit: Unit | None) -> Commodity | None:
    """Return the commodity of a cell such as "Natural Gas", which outranks a hint in the meter's name."""
    short = (cell for cell in cells if len(cell.split()) < 4 and not split_unit(cell)[1])
    is_fuel = unit is not None and unit.commodity == "water" and any(map(keywords.OIL.occurs_in, cells))
    return "heat" if is_fuel else find_commodity(*short, base_unit=unit.base_unit if unit else None)


def _take(values: np.ndarray | None, rows: np.ndarray) -> np.ndarray | None:
    return None if values is None else values[rows]


def _format_location(table: Table, rows: np.ndarray, index: int) -> str:
    return table.format_location(int(rows[index]))
