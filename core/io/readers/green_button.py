"""Green Button XML: from the streams of each usage point to one channel per commodity and flow direction.

A point can report the same use in several ways (energy and demand, intervals and a register), and in parts (by time of
use, tier or phase). Parts are added up. Of the alternatives the best is read, and the others only fill its gaps.
The codes are those of the ESPI schema.
"""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import groupby
from typing import NamedTuple, TypeVar

import numpy as np
import pandas as pd

from ...domain.meter import Commodity, Role
from ...formatting import format_count
from ..channel import DAY_S, HOUR_S, Channel, ChannelGroup, TimeAxis, WallTimes
from ..files import Upload
from ..read_options import NoMetersError, ReadOptions
from ..read_result import Finding, quote_cell
from ..readings.clock import get_utc_offsets
from ..units import Unit, match_unit
from .espi import ESTIMATED, UNMEASURED, Stream, parse_streams
from .green_button_bills import has_billing_periods, to_bill_channel

_T = TypeVar("_T")


def _index_codes(codes_by_value: dict[_T, str]) -> dict[str, _T]:
    return {code: value for value, codes in codes_by_value.items() for code in codes.split()}


_XML_PATTERN = rb"[\xef\xbb\xbf\xff\xfe\s]*<(\?xml|!|(\w+:)?(feed|entry|html|IntervalBlock)\b)"
_IMPERIAL_GALLON_L, _CUBIC_FOOT_M3 = 4.54609, 0.028316846592
_UNITS = {
    "72": ("Wh", 1), "31": ("MJ", 1e-6), "132": ("Btu", 1), "169": ("therm", 1),
    "167": ("m3", 1), "120": ("ft3", 1), "157": ("L", 1),
    "42": ("m3", 1), "119": ("ft3", 1), "134": ("L", 1), "128": ("gal", 1), "130": ("L", _IMPERIAL_GALLON_L),
    "166": ("m3", 1), "156": ("L", 1),
    "38": ("W", 1), "133": ("kBtu/h", 1e-3), "126": ("m3/h", 1), "123": ("m3/h", _CUBIC_FOOT_M3),
    "138": ("L/h", 1),
    "125": ("m3/h", 1), "45": ("L/s", 1e3), "137": ("L/h", 1), "82": ("L/s", 1), "129": ("gal/min", 1 / 60),
    "131": ("L/h", _IMPERIAL_GALLON_L), "127": ("m3/h", 1), "139": ("L/h", 1),
}  # fmt: skip
"""UnitSymbolKind, with a factor. In order of preference: energy; compensated, plain and uncompensated volume; rates."""
_SERVICES: dict[str, Commodity] = {"0": "electricity", "1": "gas", "2": "water", "4": "heat"}
_COMMODITIES: dict[str, Commodity] = _index_codes({"gas": "7 8", "water": "9 11 14", "heat": "10 12"})
_DIRECTIONS = _index_codes({"": "0 1 8 15 18", "export": "19 10 16 17", "net": "4", "total": "20 21"})
_ROLES: dict[str, Role] = {"export": "export", "net": "net"}
_SINGLE_QUADRANTS = ("15", "16", "17", "18")
_SINGLE_PHASES = _index_codes({"A": "128 129", "B": "64 65", "C": "32 33", "S1": "512 528", "S2": "256 272"})
_TARIFF_FIELDS = ("tou", "cpp", "consumptionTier")
_CUMULATIVE_CODES = ("1", "2", "3", "9", "13", "14")
_STATISTICS = _index_codes({"a peak": "8 16 23 24 25", "a minimum": "9 17", "a threshold or an excess": "4 5 7"})
_LOSS_KINDS = ("31", "32", "48")
_MONTH_S = 25 * DAY_S
"""Billing periods of this length or more rank equally."""


class _Rank(NamedTuple):
    """The lowest is read. Streams of equal rank are parts or continuations of one another."""

    is_rate: bool
    is_modelled: bool
    is_register: bool
    length_s: int
    unit_index: int
    partition: tuple[bool, ...]
    """Which fields divide the use. A whole sorts before its parts."""
    is_provisional: bool
    is_secondary: bool


@dataclass(frozen=True, eq=False)
class _Measure:
    """A stream, or the sum of several, in `unit`."""

    rank: _Rank
    part: tuple[str, ...]
    """The phase, the quadrant and the tariff fields. Each is empty where it does not apply."""
    unit: Unit | None
    readings: pd.DataFrame

    @cached_property
    def span_s(self) -> tuple[int, int]:
        return self.readings["start_s"].min(), self.readings["start_s"].max()


def read_green_button(file: Upload, timezone: str, options: ReadOptions) -> list[ChannelGroup]:
    """Return the channels of `file` if it is XML."""
    is_xml = re.match(_XML_PATTERN, file.content[:400].replace(b"\0", b""))
    return [ChannelGroup("Green Button", _iter_channels(file, timezone, options))] if is_xml else []


def _iter_channels(file: Upload, timezone: str, options: ReadOptions) -> Iterator[Channel]:
    if re.search(rb"(?i)<(html|workbook)\b", file.content[:2000]):
        raise NoMetersError(f"{file.name} is a web page or an XML workbook; open it in Excel and save it as xlsx.")
    streams, declares_utc = parse_streams(file)
    findings: list[Finding] = []
    meters = _group_streams(file.name, streams, findings)
    commodity_counts = Counter(name for name, _ in {key[:2] for key in meters})
    for (name, commodity, direction, number), measures in meters.items():
        if direction in ("net", "total") and (name, commodity, "", 1) in meters:
            continue
        suffixes = [commodity if commodity_counts[name] > 1 else "", direction, f"({number})" * (number > 1)]
        # Beside finer readings, long periods are bills only if they have costs. Otherwise they are mere totals.
        periods = [each for each in measures if has_billing_periods(each.readings)]
        bills = periods if periods == measures else [each for each in periods if each.readings["cost"].notna().any()]
        for alternatives in filter(None, ([each for each in measures if each not in bills], bills)):
            measure = _select_measure(alternatives, findings)
            start_s, length_s, values, quality, _ = (column.to_numpy() for _, column in measure.readings.items())
            is_local = options.clock == "local" or alternatives is bills
            # One utility writes wall time as if it were UTC, and signals that with a tzOffset of 0.
            if not (is_local or options.clock) and declares_utc and (is_local := _is_wall_time(start_s, timezone)):
                text = "The file declares UTC, but its times were read as local"
                findings.append(Finding("clock", f'{text}; if they are UTC, set the clock option to "utc".'))
            offset_s = None if is_local else np.zeros(len(start_s), np.int32)
            channel = Channel(
                " ".join(filter(None, [name, *suffixes])).strip(),
                TimeAxis(
                    WallTimes(start_s, offset_s, length_s if length_s.all() else None), lambda _: file.name, "start"
                ),
                values,
                measure.unit,
                commodity=commodity,
                value_type="register" if measure.rank.is_register else "interval",
                is_export=direction == "export",
                estimated_mask=quality == ESTIMATED,
                findings=findings,
                role=_ROLES.get(direction),
            )
            yield to_bill_channel(channel, measure.readings, timezone) if alternatives is bills else channel
            findings = []


def _group_streams(
    file_name: str, streams: list[Stream], findings: list[Finding]
) -> dict[tuple[str, Commodity | None, str, int], list[_Measure]]:
    """Group the usable `streams` by point, commodity, direction and a number for streams that contradict each other."""
    meters: dict[tuple[str, Commodity | None, str, int], list[_Measure]] = {}
    exclusions = []
    for stream in streams:
        if exclusion := _find_exclusion(stream):
            exclusions.append(exclusion)
            continue
        if count := (stream.readings["quality"] == UNMEASURED).sum():
            findings.append(Finding("left out", f"{format_count(count, 'forecast or invalid reading')} left out."))
        fields, measure, number = stream.reading_type, _build_measure(stream), 1
        # Utilities often leave `commodity` at electricity, so only another commodity overrides the point's service.
        commodity = _COMMODITIES.get(fields.get("commodity", "")) or _SERVICES.get(stream.service_kind)
        key = stream.point_name, commodity, _DIRECTIONS[fields.get("flowDirection", "0")]
        while any(_has_conflicts(measure, other) for other in meters.get((*key, number), [])):
            number += 1
        if number > 1:
            text = "Streams of one type give different readings for the same times, so they were read as two meters."
            findings.append(Finding("streams", text))
        meters.setdefault((*key, number), []).append(measure)
    excluded = "; ".join(dict.fromkeys(exclusions))
    if not meters:
        problem = f"has no readings of use, only {excluded}" if excluded else "is XML without Green Button readings"
        raise NoMetersError(f"{file_name} {problem}; download usage or bills, as XML or CSV.")
    if excluded:
        findings.append(Finding("left out", f"Not read as meters: {excluded}."))
    return meters


def _find_exclusion(stream: Stream) -> str:
    """Return what `stream` holds if that is not measured use, else ""."""
    fields, readings = stream.reading_type, stream.readings
    unit, qualifier = _get_unit(fields)[0], fields.get("dataQualifier", "")
    if unit is None and fields.get("uom", "0") != "0":
        return f"a stream with uom {quote_cell(fields['uom'])}, which is not a unit of energy or volume"
    if fields.get("flowDirection", "0") not in _DIRECTIONS or fields.get("kind") in _LOSS_KINDS:
        return "reactive energy or losses"
    if (readings["quality"] == UNMEASURED).all():
        return "a forecast"
    if qualifier in _STATISTICS:
        return f"{_STATISTICS[qualifier]} for each interval"
    if unit and unit.is_rate:
        # Demand for longer than an hour is the period's peak, unless it is declared as an average.
        is_long_demand = unit.name == "W" and readings["length_s"].median() > HOUR_S and qualifier != "2"
        if is_long_demand or (fields.get("accumulationBehaviour") in _CUMULATIVE_CODES and _is_register(readings)):
            return "a peak for each interval"
    return ""


def _get_unit(fields: dict[str, str]) -> tuple[Unit | None, float]:
    name, factor = _UNITS.get(uom := fields.get("uom", ""), (uom, 1))
    return match_unit(name), factor


def _build_measure(stream: Stream) -> _Measure:
    fields, readings = stream.reading_type, stream.readings[stream.readings["quality"] != UNMEASURED]
    unit, factor = _get_unit(fields)
    is_register = fields.get("accumulationBehaviour") in _CUMULATIVE_CODES and _is_register(readings)
    readings = readings.assign(value=readings["value"] * factor)
    if not is_register and not readings["length_s"].all():  # only a register's reading can be an instant
        readings["length_s"] = readings["length_s"].replace(0, int(fields.get("intervalLength", 0)))
    direction, quality = fields.get("flowDirection", ""), fields.get("defaultQuality")
    part = _SINGLE_PHASES.get(fields.get("phase", ""), ""), direction * (direction in _SINGLE_QUADRANTS)
    parts = *part, *(fields.get(name, "").lstrip("0") for name in _TARIFF_FIELDS)
    length_s = int(readings["length_s"].median())
    rank = _Rank(
        is_rate=bool(unit and unit.is_rate),
        is_modelled=quality == "15",
        is_register=is_register,
        length_s=DAY_S if abs(length_s - DAY_S) <= HOUR_S else min(length_s, _MONTH_S),
        unit_index=[*_UNITS, fields.get("uom")].index(fields.get("uom")),
        partition=tuple(map(bool, parts)),
        is_provisional=quality in ("7", "8", "9", "10", "11", "14"),
        is_secondary=fields.get("commodity") == "1",  # before the ratios of the instrument transformers
    )
    return _Measure(rank, parts, unit, readings)


def _is_register(readings: pd.DataFrame) -> bool:
    """Return whether `readings` rarely fall. Some utilities label interval values as cumulative."""
    values = readings.sort_values("start_s", kind="stable")["value"].to_numpy()
    changes = np.diff(values[np.abs(values) > 0])  # a register reads zero while it is offline
    is_switched_load = not changes.any() and 1 < np.count_nonzero(values == 0) < len(values)
    return bool((changes < 0).sum() <= 0.2 * np.count_nonzero(changes)) and not is_switched_load


def _has_conflicts(measure: _Measure, other: _Measure) -> bool:
    is_disjoint = measure.span_s[1] < other.span_s[0] or other.span_s[1] < measure.span_s[0]
    if is_disjoint or (measure.rank, measure.part) != (other.rank, other.part):
        return False
    overlap = measure.readings.merge(other.readings.drop_duplicates("start_s"), on="start_s")
    return bool((overlap["value_x"] != overlap["value_y"]).sum() > max(len(measure.readings), len(other.readings)) / 2)


def _select_measure(measures: list[_Measure], findings: list[Finding]) -> _Measure:
    """Return the best of `measures`, extended by the compatible others where it has no reading."""
    ranked = groupby(sorted(measures, key=lambda measure: measure.rank), lambda measure: measure.rank)
    best, *others = (_sum_parts(list(parts), findings) for _, parts in ranked)
    for other in others:
        known = best.readings.sort_values("start_s")
        start_s, length_s = other.readings["start_s"], other.readings["length_s"].clip(lower=1)
        previous = np.searchsorted(known["start_s"], start_s + length_s) - 1
        known_end_s = (known["start_s"] + known["length_s"].clip(lower=1)).cummax().to_numpy()
        extra = other.readings[(previous < 0) | (known_end_s[previous] <= start_s)]
        is_compatible = other.rank[:3] == best.rank[:3] and other.rank.unit_index == best.rank.unit_index
        # The meter takes the longer interval, so daily totals that overlap finer readings are not worth adding.
        is_fine = other.rank.length_s <= max(best.rank.length_s, HOUR_S if len(extra) < len(start_s) else DAY_S)
        if is_compatible and is_fine:
            best = replace(best, readings=pd.concat([best.readings, extra]).sort_values("start_s", kind="stable"))
        elif len(extra):
            text = f"{format_count(len(extra), 'reading')} of a coarser stream, or one of another kind, left out."
            findings.append(Finding("left out", text))
    return best


def _sum_parts(measures: list[_Measure], findings: list[Finding]) -> _Measure:
    """Add up `measures` by start time. A tariff has readings only while it applies, but each phase must be present."""
    first, readings = measures[0], pd.concat([each.readings.assign(part="|".join(each.part)) for each in measures])
    if (part_count := readings["part"].nunique()) == 1:
        return replace(first, readings=readings.drop(columns="part"))
    readings = readings.drop_duplicates(["start_s", "part"], keep="last")
    values = readings.pivot(index="start_s", columns="part", values="value")
    is_tariff = any(first.rank.partition[-len(_TARIFF_FIELDS) :])
    if first.rank.is_register:
        values = values.mask((values == 0) & (values.cummax() > 0))  # offline
        values = values.ffill().bfill() if is_tariff else values
    totals = values.sum(axis=1, min_count=1 if is_tariff else part_count).rename("value")
    by_start = readings.groupby("start_s")
    columns = [by_start["length_s"].max(), totals, by_start["quality"].max(), by_start["cost"].sum(min_count=1)]
    summed = pd.concat(columns, axis=1).reset_index()
    findings.append(Finding("streams", f"{part_count} streams, by tariff, phase or quadrant, were added up."))
    return replace(first, readings=summed)


def _is_wall_time(start_s: np.ndarray, timezone: str) -> bool:
    """Return whether `start_s` begins at midnight UTC although `timezone` is more than an hour from UTC."""
    return bool(start_s.min() % DAY_S == 0 and abs(get_utc_offsets(start_s[:1], timezone)[0]) > HOUR_S)
