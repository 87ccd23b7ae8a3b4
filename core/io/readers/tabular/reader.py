"""The reader for ordinary tables, whose layout is inferred: one channel per meter."""

from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from ....domain.meter import COMMODITIES, ROLES, Role
from ....errors import MeterwatchError
from ....formatting import format_count
from ... import keywords
from ...channel import Channel, ChannelGroup, RowIndexer, TimeAxis
from ...files import Upload
from ...limits import validate_meter_count
from ...read_options import Alignment, NoMetersError, ReadOptions
from ...read_result import Finding, quote_cell
from ...readings.alignment import take_samples
from ...readings.intervals import infer_step
from ...readings.registers import infer_value_type
from ...units import apply_header_scale, infer_role, parse_unit_option, split_unit
from . import column_roles
from .bill_table import split_bills
from .blocks import find_meter_id
from .cell_types import classify_cell
from .cell_units import convert_to_one_unit, select_units
from .column_roles import ValueColumn, is_export
from .day_rows import find_interval_columns, unpivot_day_rows
from .derived_columns import Numbers, drop_derived_columns, find_paired_registers
from .month_cells import convert_month_cells
from .number_parsing import parse_numbers, parse_quantities
from .quality_flags import find_estimated_rows, find_invalid_rows
from .reshaping import reshape_sheet
from .row_groups import RowGroup, group_rows
from .sheets import Sheet
from .table import Categories, Column, Table
from .table_detection import find_tables
from .tariff_channels import merge_tariff_channels
from .time_columns import TimeColumns, find_time_columns

_OUTPUT_HEADERS = {"meter", "timestamp", "value", "unit"}


def read_tables(file: Upload, sheet: Sheet, timezone: str, options: ReadOptions) -> list[ChannelGroup]:
    """Return one group for each table in `sheet`."""
    return _read_month_tables(file, sheet, timezone, options) or [
        ChannelGroup(_describe_layout(table), extract_channels(table, timezone, options), sheet.name)
        for part in reshape_sheet(sheet)
        for table in find_tables(file, part)
    ]


def _read_month_tables(file: Upload, sheet: Sheet, timezone: str, options: ReadOptions) -> list[ChannelGroup]:
    """Return the groups of `sheet` if it names months, and all its rows are bills."""
    try:
        dated = convert_month_cells(file, sheet)
    except NoMetersError as error:
        return [ChannelGroup("months", _raise_on_iteration(error), sheet.name)]
    tables = find_tables(file, dated) if dated else []
    splits = [split_bills(table, timezone, options, names_months=True) for table in tables]
    if any(len(other_rows) for _, other_rows in splits):
        return []
    return [ChannelGroup(_describe_layout(t), bills, sheet.name) for t, (bills, _) in zip(tables, splits, strict=True)]


def _raise_on_iteration(error: NoMetersError) -> Iterator[Channel]:
    """Defer `error`, so that the other sheets of the file are still read."""
    raise error
    yield


def _describe_layout(table: Table) -> str:
    """Return the headers of `table` other than dates, or its cell types if it has no header."""
    headers = [column.header.lower() for column in table.columns if classify_cell(column.header) != "date"]
    return "|".join(headers if any(headers) else [column.cell_type for column in table.columns])


def extract_channels(table: Table, timezone: str, options: ReadOptions) -> Iterator[Channel]:
    quantities = find_interval_columns(table)
    if not quantities:
        bills, table = split_bills(table, timezone, options)
        yield from bills
        if len(table):
            yield from _build_channels(table, find_time_columns(table, timezone, options), options)
    interval_columns = {column for intervals in quantities for column in intervals.columns}
    day_columns = [column for column in table.columns if column not in interval_columns]
    for intervals in quantities:
        if not keywords.REACTIVE.occurs_in(intervals.label):
            long_table, times = unpivot_day_rows(table, intervals, day_columns, timezone, options)
            if len(long_table):
                yield from _build_channels(long_table, times, options)


def _build_channels(table: Table, times: TimeColumns, options: ReadOptions) -> list[Channel]:
    """Return a channel per row group and value column. Only the first one carries the table's findings."""
    by_header = {column.header.lower(): column for column in table.columns}
    headers = by_header.keys() - {"", "temperature_c", "commodity", "role"}
    # The template and Meterwatch's own output have a fixed alignment and value type.
    is_output = headers == _OUTPUT_HEADERS and times.wall_times.offset_s is not None
    is_native = is_output or headers >= {"meter", "timestamp", "kwh"}
    type_columns = [by_header.get(header) for header in ("commodity", "role") if is_native]
    columns = [column for column in table.columns if column not in (*times.columns, *type_columns)]
    id_column = by_header["meter"] if is_output else column_roles.find_id_column(columns)
    if is_native and id_column and "" in (ids := id_column.categories).names:
        raise table.make_error(int(np.argmax(ids.codes == ids.names.index(""))), "the meter name is empty; fill it in.")
    columns, unit_column, candidates = _assign_columns(table, columns, id_column, options)
    findings = list(times.findings)
    has_header_unit = any(candidate.unit for candidate in candidates)
    if not (unit_column or has_header_unit):
        candidates = _apply_title_unit(table, candidates, options, findings)
    groups = _select_meters(table, list(group_rows(table, times.wall_times, id_column, unit_column, columns)), findings)
    numbers, cell_units = _parse_value_columns(table, columns, candidates, options, findings)
    registers, paired_alignment = _find_registers(table, columns, numbers, times, groups, options)
    numbers = drop_derived_columns({column: values for column, values in numbers.items() if column not in registers})
    temperature_c = column_roles.parse_outdoor_temperature_c(table, columns, options)
    findings += [
        *_report_ignored_columns(columns, numbers, temperature_c is not None, has_header_unit and not options.unit),
        *table.findings,
    ]

    estimated_mask = find_estimated_rows(columns)
    title_id, notes = find_meter_id(table.notes), " ".join(" ".join(row) for row in table.notes[:30])
    first_s, last_s = int(times.wall_times.wall_s.min()), int(times.wall_times.wall_s.max())
    samples = take_samples(times.wall_times, [group.rows for group in groups], list(numbers.values()))
    step_s = infer_step(times.wall_times.wall_s) if len(groups) > 1 else None
    unit_counts = Counter((group.meter_id, group.direction, group.labels) for group in groups)
    alignment = "start" if is_native else times.alignment or paired_alignment
    locator = replace(table, columns=[])  # the channels outlive the table's cells
    channels = []
    for group in groups:
        group_values = [values[group.rows] for values in numbers.values()]
        has_several_units = unit_counts[group.meter_id, group.direction, group.labels] > 1
        locate, has_value = partial(_format_location, locator, group.rows), partial(_has_nonzero_value, group_values)
        wall_times = times.wall_times.take(group.rows)
        time_axis = TimeAxis(wall_times, locate, alignment, has_value, first_s, step_s, last_s, samples)
        for column, written in zip(numbers, group_values, strict=True):
            values, unit = convert_to_one_unit(written, *select_units(column, group, cell_units.get(column)), locate)
            unit = unit if column.unit or not unit else apply_header_scale(unit, column.name)
            name = _build_name(group.meter_id or title_id, group, column, list(numbers))
            if has_several_units and unit and unit.name != "kWh":
                name = f"{name} ({unit.name})"
            channel = Channel(
                name,
                time_axis,
                values,
                unit,
                (column.column.header, name, group.description, id_column.header if id_column else "", notes),
                "gas" if has_several_units and _has_volume_and_energy(groups, group.meter_id) else None,
                "interval" if is_native else None,
                is_export(column.name) or group.direction == "export",
                None if estimated_mask is None else estimated_mask[group.rows],
                None if temperature_c is None else temperature_c[group.rows],
                inferred_options=table.inferred_options,
                role=_infer_column_role(column, group, numbers),
            )
            channels.append(_apply_stated_types(channel, by_header, group.rows, is_output) if is_native else channel)
    channels = channels if is_native else merge_tariff_channels(_mark_register_peers(channels))
    channels = [channel for channel in channels if not np.isnan(channel.values).all()]
    return [replace(first, findings=findings + first.findings) for first in channels[:1]] + channels[1:]


def _assign_columns(
    table: Table, columns: list[Column], id_column: Column | None, options: ReadOptions
) -> tuple[list[Column], Column | None, list[ValueColumn]]:
    """Return `columns` without those of ids and units, the unit column of the whole table, and the value columns."""
    columns = [column for column in columns if column is not id_column]
    unit_columns = column_roles.find_unit_columns(columns)
    own_units = column_roles.pair_unit_columns(columns, unit_columns)
    unit_column = unit_columns[0] if unit_columns and not own_units else None
    columns = [column for column in columns if column not in unit_columns]
    candidates = column_roles.find_value_columns(columns, own_units, bool(id_column or unit_column), options)
    if not candidates:
        ignored = [column.header or "(no header)" for column in columns if column.is_numeric]
        contents = f"only {_format_names(ignored)}" if ignored else "only timestamps and text"
        remedy = 'export energy, power, gas or water, under a header such as "Main (kWh)"'
        raise NoMetersError(f"{table.file_name} has no meter, {contents}; {remedy}.")
    validate_meter_count(table.file_name, len(candidates))
    return columns, unit_column, candidates


def _apply_title_unit(
    table: Table, columns: list[ValueColumn], options: ReadOptions, findings: list[Finding]
) -> list[ValueColumn]:
    """Give `columns` the unit in the title. `options.unit` takes precedence, since a title can mention any unit."""
    if not (unit := column_roles.find_title_unit(table.notes)):
        return columns
    if not options.unit:
        findings.append(Finding("unit", f"The unit, {unit.name}, was taken from the title."))
        return [replace(column, unit=unit) for column in columns]
    if unit not in parse_unit_option(options.unit).values():
        findings.append(Finding("unit", f"The title mentions {unit.name}, but {options.unit} was used, as given."))
    return columns


def _parse_value_columns(
    table: Table, columns: list[Column], candidates: list[ValueColumn], options: ReadOptions, findings: list[Finding]
) -> tuple[Numbers, dict[ValueColumn, Categories]]:
    """Return the numbers of `candidates`, with NaN where flagged as invalid, and the units that their cells have."""
    invalid_masks = find_invalid_rows(columns, {candidate.column: candidate.name for candidate in candidates})
    numbers, cell_units = {}, {}
    for candidate in candidates:
        values, units = parse_quantities(table, candidate.column, options)
        if units := (candidate.unit_column.categories if candidate.unit_column else units):
            cell_units[candidate] = units
        mask = invalid_masks.get(candidate.column)
        if mask is not None and len(rows := np.flatnonzero(mask & ~np.isnan(values))):
            values = np.where(mask, np.nan, values)
            text = (
                f"{format_count(len(rows), 'reading')} under {quote_cell(candidate.column.header)} flagged as invalid"
            )
            findings.append(Finding("invalid", f"{text}, left missing (first in row {table.row_numbers[rows[0]]})."))
        numbers[candidate] = values
    return numbers, cell_units


def _find_registers(
    table: Table,
    columns: list[Column],
    numbers: Numbers,
    times: TimeColumns,
    groups: list[RowGroup],
    options: ReadOptions,
) -> tuple[set[ValueColumn], Alignment | None]:
    """Return `find_paired_registers`, with the evidence of any register that was left out for lack of a unit."""
    used, references = {each.column for each in numbers}, {}
    for column in columns:
        if column not in used and column.is_numeric and keywords.REGISTER.occurs_in(column.header):
            with suppress(MeterwatchError):
                references[ValueColumn(column, column.header, None)] = parse_numbers(
                    replace(table, findings=[]), column, options
                )
    rows = [group.rows for group in groups]
    registers, alignment = find_paired_registers(numbers, times.wall_times, rows)
    return registers, find_paired_registers(numbers | references, times.wall_times, rows)[
        1
    ] if references else alignment


def _report_ignored_columns(
    columns: list[Column], numbers: Numbers, has_temperature: bool, needs_unit: bool
) -> list[Finding]:
    used = {each.column for each in numbers}
    ignored = [column for column in columns if column.is_numeric and column not in used]
    ignored = [column for column in ignored if not (has_temperature and keywords.OUTDOOR.covers(column.header))]
    parsed = filter(None, map(column_roles.parse_value_column, ignored))
    needs_unit = needs_unit and any(not each.unit for each in parsed)
    remedy = "; for a meter that states no unit, give the unit option" * needs_unit
    names = _format_names([column.header or "(no header)" for column in ignored])
    return [Finding("left out", f"Not read as meters: {names}{remedy}.")] if ignored else []


def _infer_column_role(column: ValueColumn, group: RowGroup, columns: Numbers) -> Role | None:
    """Return the role that the header or the direction names, which the meter's name may not repeat."""
    texts = (column.name, group.direction_label, *column.column.metadata[:1])
    if role := next((role for role in map(infer_role, texts) if role != "consumption"), None):
        return role
    if keywords.normalize_words(column.name) == "grid" and (columns[column] < 0).any():
        return "net"
    is_opposed = is_export(column.name) and any(keywords.IMPORT.covers(other.name) for other in columns)
    return "generation" if is_opposed and keywords.GENERATION.covers(column.name) else None


def _apply_stated_types(channel: Channel, by_header: dict[str, Column], rows: RowIndexer, is_output: bool) -> Channel:
    """Return `channel` with the values of the optional columns `commodity` and `role`."""
    stated: dict[str, Any] = {}
    for header, choices in (("commodity", COMMODITIES), ("role", ROLES)):
        if header in by_header and (cell := by_header[header].get_cell(_get_table_row(rows, 0)).lower()) in choices:
            stated[header] = cell
    channel = replace(channel, descriptions=("", channel.name), is_normalized=True) if is_output else channel
    return replace(channel, **stated)


def _mark_register_peers(channels: list[Channel]) -> list[Channel]:
    if len(channels) > 1 and any(infer_value_type(channel, channel.unit) == "register" for channel in channels):
        return [replace(channel, has_register_peer=True) for channel in channels]
    return channels


def _select_meters(table: Table, groups: list[RowGroup], findings: list[Finding]) -> list[RowGroup]:
    """Return `groups` without non-meters and redundant net or power rows, and append those to `findings`."""
    import_keys = {(g.meter_id, g.labels) for g in groups if g.is_meter and not g.direction}
    energy_keys = {(g.meter_id, g.direction) for g in groups if g.is_meter and g.unit and not g.unit.is_rate}
    meters: list[RowGroup] = []
    ignored: list[RowGroup] = []
    for group in groups:
        is_net = group.direction == "net" and (group.meter_id, group.labels) in import_keys
        is_power = group.unit and group.unit.is_rate and (group.meter_id, group.direction) in energy_keys
        (ignored if is_net or (is_power and not group.labels) or not group.is_meter else meters).append(group)
    names = _format_names([group.description or group.meter_id or "(another unit)" for group in ignored])
    if not meters:
        remedy = "export energy, power, gas or water in a unit such as kWh or m3"
        raise NoMetersError(f"{table.file_name} has no meter, only rows of {names}; {remedy}.")
    if ignored:
        findings.append(Finding("left out", f"Not read as meters: the rows of {names}."))
    return meters


def _build_name(meter_id: str, group: RowGroup, column: ValueColumn, columns: list[ValueColumn]) -> str:
    """Return `meter_id` or else the name of `column`, with any suffix needed to make it unique."""
    labels = [split_unit(label)[0] for label in group.labels]
    header = column.name
    duplicates = [other for other in columns if other.name == column.name]
    if len(duplicates) > 1 and column.unit and len({other.unit for other in duplicates}) == len(duplicates):
        header += f" ({column.unit.name})"
    elif len(duplicates) > 1:
        caption = next((cell for cell in column.column.metadata if not split_unit(cell)[1]), "")
        header += f" {caption or duplicates.index(column) + 1}"
    if (meter_id or labels) and sum(is_export(other.name) == is_export(column.name) for other in columns) == 1:
        header = "export" if is_export(column.name) else ""
    return " ".join(filter(None, [meter_id, *labels, header.strip(), group.direction]))


def _has_volume_and_energy(groups: list[RowGroup], meter_id: str) -> bool:
    """Return whether `meter_id` has both kWh and m3 rows. Only gas is billed in both."""
    return {"kWh", "m3"} <= {group.unit.name for group in groups if group.meter_id == meter_id and group.unit}


def _format_location(table: Table, rows: RowIndexer, index: int) -> str:
    return table.format_location(_get_table_row(rows, index))


def _get_table_row(rows: RowIndexer, index: int) -> int:
    return int(rows.start + index if isinstance(rows, slice) else rows[index])


def _has_nonzero_value(columns: list[np.ndarray], rows: np.ndarray) -> np.ndarray:
    return np.asarray(np.logical_or.reduce([np.abs(column[rows]) > 0 for column in columns]))


def _format_names(names: list[str]) -> str:
    names = list(dict.fromkeys(names))
    return ", ".join(map(quote_cell, names[:6])) + f" and {len(names) - 6} more" * (len(names) > 6)
