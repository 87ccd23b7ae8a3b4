"""Columns that repeat what others hold: totals, net flows, power beside energy, and a register beside its use."""

from collections import defaultdict
from itertools import product

import numpy as np

from ... import keywords
from ...channel import RowIndexer, WallTimes
from ...read_options import Alignment
from ...readings.registers import get_chronological_rows, is_cumulative
from .column_roles import ValueColumn, is_export

_HEAD_ROWS = 2000
_MAX_GROUPS_COMPARED = 20
_MAX_COLUMN_DISTANCE = 4
Numbers = dict[ValueColumn, np.ndarray]


def drop_derived_columns(numbers: Numbers) -> Numbers:
    for find_derived in (_find_redundant_power, _find_net_flows, _find_totals):
        derived = find_derived(numbers)
        numbers = {column: values for column, values in numbers.items() if column not in derived}
    return numbers


def _get_head(numbers: Numbers, column: ValueColumn) -> np.ndarray:
    return np.asarray(np.nan_to_num(numbers[column][:_HEAD_ROWS]))


def _get_subject(column: ValueColumn) -> str:
    """Return what the header of `column` names, without words for the kind of value: "gym" for "Gym net usage"."""
    kinds = keywords.NET, keywords.REGISTER, keywords.REGISTER_POSITION, keywords.QUANTITY, keywords.QUALIFIER
    return keywords.remove_keywords(column.name, *kinds, keywords.IMPORT, keywords.PERIOD_QUALIFIER)


def _find_redundant_power(numbers: Numbers) -> set[ValueColumn]:
    is_rate = {c: c.unit.is_rate for c in numbers if c.unit and c.unit.base_unit == "kWh"}
    energy_names = {column.name for column in is_rate if not is_rate[column]}
    redundant = {c for c in is_rate if is_rate[c] and (c.name in ("", *energy_names) or keywords.POWER.covers(c.name))}
    demands = {column for column in numbers if not column.unit and keywords.DEMAND.covers(column.name)}
    has_energy = energy_names or any(keywords.USE.covers(column.name) for column in numbers if not column.unit)
    return (redundant if energy_names else set()) | (demands if has_energy else set())


def _find_net_flows(numbers: Numbers) -> set[ValueColumn]:
    """Return the columns headed as the net of an import column, and the unspecific ones that equal one or its net."""
    nets = {column for column in numbers if keywords.NET.occurs_in(column.name)}
    imports = [c for c in numbers if keywords.IMPORT.occurs_in(c.name) and not is_export(c.name) and c not in nets]
    subjects = {"", *map(_get_subject, imports)} if imports else set()
    derived = {c for c in nets if subjects & {_get_subject(c), keywords.FILLER.remove_from(_get_subject(c))}}
    exports = [column for column in numbers if is_export(column.name)][:8]
    flows = [column for column in imports if not keywords.USE.covers(column.name)][:8]
    for column in numbers if flows and exports else ():
        is_unspecific = not keywords.remove_keywords(column.name, keywords.QUANTITY, keywords.FILLER)
        if is_unspecific and column not in flows:
            head = np.abs(_get_head(numbers, column))
            for inflow, outflow in product(flows, exports):
                received, sent = _get_head(numbers, inflow), np.abs(_get_head(numbers, outflow))
                if any(np.allclose(head, np.abs(each), 1e-3, 0.011) for each in (received - sent, received)):
                    derived.add(column)
    return derived


def _find_totals(numbers: Numbers) -> set[ValueColumn]:
    totals = {column for column in numbers if keywords.TOTAL.occurs_in(column.name)}
    if len(totals) in (0, len(numbers)):
        return set()
    component_sum = sum(_get_head(numbers, column)[:200] for column in numbers if column not in totals)
    return {
        column
        for column in totals
        if keywords.TOTAL.covers(column.name) or np.allclose(_get_head(numbers, column)[:200], component_sum, rtol=0.01)
    }


def find_paired_registers(
    numbers: Numbers, wall_times: WallTimes, groups: list[RowIndexer]
) -> tuple[set[ValueColumn], Alignment | None]:
    """Return the registers whose use has a column of its own, and the alignment that their differences give it."""
    paired: set[ValueColumn] = set()
    alignments: set[Alignment] = set()
    for group_rows in groups[:_MAX_GROUPS_COMPARED] if len(numbers) > 1 else ():
        wall_s = wall_times.take(group_rows).wall_s[:_HEAD_ROWS]
        rows = get_chronological_rows(wall_s)
        heads = {c: v[group_rows][:_HEAD_ROWS][rows] for c, v in numbers.items() if not (c.unit and c.unit.is_rate)}
        columns = list(heads)
        registers = {c for c in heads if is_cumulative(heads[c], wall_s, keywords.REGISTER.occurs_in(c.name))}
        uses_by_subject = defaultdict(list)
        for use in (column for column in columns if registers and column not in registers):
            uses_by_subject[_get_subject(use)].append(use)
        for index, register in ((index, each) for index, each in enumerate(columns) if each in registers):
            subject = _get_subject(register)
            # "Meter reading" may be the register of any column, but "Total" is that of its namesake only.
            namesakes = [use for use in uses_by_subject[subject] if subject or _has_same_dimension(register, use)]
            neighbors = columns[max(index - _MAX_COLUMN_DISTANCE, 0) : index + _MAX_COLUMN_DISTANCE + 1]
            for use in {*namesakes, *neighbors} - registers:
                matches = _match_differences(heads[register], heads[use], use in uses_by_subject[subject])
                if matches or use in namesakes:
                    paired.add(register)
                    alignments |= matches
    return paired, alignments.pop() if len(alignments) == 1 else None


def _has_same_dimension(first: ValueColumn, second: ValueColumn) -> bool:
    return not (first.unit and second.unit) or first.unit.base_unit == second.unit.base_unit


def _match_differences(register: np.ndarray, use: np.ndarray, allows_factor: bool) -> set[Alignment]:
    """Return each alignment at which `use` is the difference of `register`, times a constant if `allows_factor`."""
    deltas = np.diff(register)
    matches: set[Alignment] = set()
    candidates: dict[Alignment, np.ndarray] = {"end": use[1:], "start": use[:-1]}
    for alignment, amounts in candidates.items():
        is_known = (deltas > 0) & (amounts > 0)
        if is_known.sum() >= max(2, (deltas > 0).sum() / 2):
            ratios = amounts[is_known] / deltas[is_known]
            if np.isclose(ratios, np.median(ratios) if allows_factor else 1, 0.02, 0).mean() >= 0.9:
                matches.add(alignment)
    return matches
