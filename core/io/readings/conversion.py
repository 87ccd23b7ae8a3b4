"""Conversion of a channel to a meter: one quantity for each regular interval, in a base unit."""

from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd

from ...domain.meter import Commodity, Meter, Role, list_commodities
from ...errors import MeterwatchError
from ...formatting import format_count
from ..channel import DAY_S, HOUR_S, Channel, TimeAxis
from ..read_options import AmbiguousInputError, MeterOverride, NoMetersError, ReadOptions, ValueType
from ..read_result import Finding, MeterOrigin, format_interval, quote_cell
from ..units import (
    UNITS,
    Unit,
    apply_header_scale,
    find_commodity,
    infer_commodity,
    infer_role,
    match_commodity,
    parse_unit,
    parse_unit_option,
)
from . import registers
from .clock import format_local_time
from .resampling import build_index, compute_bin_edges, prorate_amounts
from .timeline import Timeline, build_timeline

_MAX_INTERPOLATED_GAP_S = 2 * HOUR_S
_Bins = tuple[np.ndarray, np.ndarray]
"""The edges of the bins in UTC seconds, and the amount in each bin."""
_REGISTER_EVENTS = {
    "dips": ("reading", "out of line with the running total, left out"),
    "leading zeros": ("zero", "before the running total starts, left out with its first rise"),
    "jumps": ("jump", "of the running total, as when a meter is replaced, left missing"),
    "resets": ("reset", "of the running total, counted on from the new value"),
    "rollovers": ("rollover", "of the running total, counted through"),
    "refills": ("refill", "of the tank, during which the use is unknown"),
}
_VALUE_TYPE_TEXTS = {"register": ("rising", "a running total"), "level": ("falling", "the level of a tank")}
_KWH_GAS_TIMEZONES = ("Europe/London", "Europe/Dublin", "Europe/Belfast", "Europe/Isle_of_Man")


def resolve_unit(channel: Channel, options: ReadOptions, timezone: str, file_name: str) -> Unit:
    """Return the unit of `channel`: from its correction, else from its file, else from `options.unit`."""
    if corrected := options.corrections.get(channel.name, {}).get("unit"):
        return parse_unit(corrected)
    return channel.unit or apply_header_scale(
        _select_given_unit(channel, options, timezone, file_name), "".join(channel.descriptions[:1])
    )


def _select_given_unit(channel: Channel, options: ReadOptions, timezone: str, file_name: str) -> Unit:
    units = parse_unit_option(options.unit) if options.unit else {}
    commodity = guess_commodity(channel)
    if unit := units.get(commodity or options.commodity or "electricity"):
        return unit
    problem = f"{file_name} does not state the unit of {quote_cell(channel.name)}"
    if (unit := units.get("")) is None:
        if options.unit_needed:
            raise AmbiguousInputError(problem, "unit", "kWh, kW, Wh, W, m3, count or another unit")
        return UNITS["count"]
    is_compatible = commodity in list_commodities(unit.base_unit)
    if not (channel.has_mixed_peers and commodity) or (is_compatible and (commodity, unit.base_unit) != ("gas", "kWh")):
        return unit
    # Beside electricity in kWh, suppliers in Britain and Ireland give gas in kWh, and those on the Continent in m3.
    if (commodity, unit.name) == ("gas", "kWh") and timezone.startswith("Europe/"):
        return unit if timezone in _KWH_GAS_TIMEZONES else UNITS["m3"]
    example = f'"{unit.name},{commodity}={"m3" if commodity in ("gas", "water") else "kWh"}"'
    problem += f", which is {commodity} beside another commodity"
    raise AmbiguousInputError(problem, "unit", f"one unit for each, such as {example}")


def resolve_role(channel: Channel, commodity: Commodity) -> Role:
    """Return the role that `channel` states or, for electricity, the one that its name suggests."""
    if commodity != "electricity":
        return channel.role if channel.role and channel.is_normalized else "consumption"
    if channel.role:
        return channel.role
    # A standard format has no descriptions but the file's name. In a table, "Production hall" is no export.
    return "export" if channel.is_export and not channel.descriptions[2:] else infer_role(channel.name)


def guess_commodity(channel: Channel) -> Commodity | None:
    """Return the commodity of `channel` where no unit narrows it. Water needs a plain name: a water tower uses kWh."""
    texts = (*channel.descriptions[:3], channel.name, *channel.descriptions[-1:])
    commodity = channel.commodity or find_commodity(*texts)
    return (
        None if commodity == "water" and "water" not in (channel.commodity, *map(match_commodity, texts)) else commodity
    )


@dataclass
class ChannelConverter:
    """Converts the channels of one group, and adds to `findings` and `inferred_options`."""

    file_name: str
    timezone: str
    options: ReadOptions
    findings: list[Finding]
    inferred_options: dict[str, set[object]]
    """For each field of ReadOptions, the values inferred from the channels so far."""
    _meter_name: str = ""
    _cached_axis: TimeAxis | None = None
    _cached_timelines: dict[bool, Timeline] = field(default_factory=dict)

    def convert_channel(self, channel: Channel) -> tuple[Meter, MeterOrigin]:
        override = self.options.corrections.get(channel.name, {})
        unit, commodity = self.resolve_types(channel)
        value_type = self._resolve_value_type(channel, unit, override)
        all_rows = self._get_timeline(channel.time_axis, value_type != "interval")
        self.findings += [replace(finding, file_name=self.file_name) for finding in channel.findings]
        inferred = {"stamps": all_rows.inferred_alignment, "interval_minutes": all_rows.interval_s // 60}
        for name, value in (channel.inferred_options | {key: each for key, each in inferred.items() if each}).items():
            self.inferred_options.setdefault(name, set()).add(value)
        timeline = self._drop_duplicates(channel, all_rows)
        values = channel.values[timeline.rows]
        if channel.is_export and value_type != "level" and (values < 0).any() and not (values > 0).any():
            self._add_finding("export", "Export is written as negative numbers, which were made positive.")
            values = np.abs(values)
        gap_amounts, jumps_s = None, np.empty(0, int)
        if value_type != "interval":
            (edges_s, amounts), gap_amounts, jumps_s = self._resample_register(timeline, values, unit, value_type)
        elif timeline.is_irregular:
            edges_s, amounts = self._resample_irregular(timeline, values, unit)
        else:
            edges_s, amounts = self._resample_regular(timeline, values, unit)
        if np.isnan(amounts).all():
            problem = f"{quote_cell(channel.name)} has too few readings to fill one interval"
            raise NoMetersError(f"{self.file_name}: {problem}; give more.")
        if channel.estimated_mask is not None:
            estimated_s = timeline.start_s[channel.estimated_mask[timeline.rows] & ~np.isnan(values)]
            self._report_occurrences("estimated", estimated_s, "reading", "estimated, kept as given")
        first = int(np.isnan(amounts if gap_amounts is None else np.fmax(amounts, gap_amounts)).argmin())
        edges_s, amounts = edges_s[first:], amounts[first:]
        index = build_index(edges_s, timeline.interval_s)
        meter = Meter(
            self._meter_name,
            pd.Series(amounts * unit.factor, index, copy=False),
            pd.Timedelta(seconds=timeline.interval_s),
            unit.base_unit,
            commodity,
            _resample_temperature(channel, all_rows, edges_s, index),
            override.get("role") or resolve_role(channel, commodity),
            None if gap_amounts is None else pd.Series(gap_amounts[first:] * unit.factor, index),
            tuple(index[np.clip(np.searchsorted(edges_s, jumps_s) - 1, 0, len(index) - 1)]),
        )
        return meter, MeterOrigin(channel.name, unit.name, value_type)

    def resolve_types(self, channel: Channel) -> tuple[Unit, Commodity]:
        """Return the unit and the commodity of `channel`, with its corrections."""
        override = self.options.corrections.get(channel.name, {})
        self._meter_name = override.get("name") or channel.name
        unit = self._resolve_unit(channel)
        return unit, override.get("commodity") or self._resolve_commodity(channel, unit)

    def _add_finding(self, kind: str, text: str) -> None:
        self.findings.append(Finding(kind, text, self.file_name, self._meter_name))

    def _report_occurrences(self, kind: str, times_s: np.ndarray, noun: str, outcome: str) -> None:
        """Add a finding with the count of `times_s` and the first of them, unless there are none."""
        if len(times_s):
            first = format_local_time(times_s[0], self.timezone)
            self._add_finding(kind, f"{format_count(len(times_s), noun)} {outcome} (first at {first}).")

    def _resolve_unit(self, channel: Channel) -> Unit:
        unit = resolve_unit(channel, self.options, self.timezone, self.file_name)
        if (
            not self.options.unit
            or "=" in self.options.unit
            or "unit" in self.options.corrections.get(channel.name, {})
        ):
            return unit
        given = parse_unit(self.options.unit)
        if channel.unit and unit != given:
            self._add_finding("unit", f"The file states {unit.name}, which was used in place of {given.name}.")
        elif not channel.unit and channel.has_mixed_peers and guess_commodity(channel) == "gas":
            text = (
                f"One unit was given for gas and another commodity, so gas was read in {unit.name}; if that is wrong,"
            )
            other = "kWh" if unit.name == "m3" else "m3"
            self._add_finding("unit", f'{text} set the unit option to "{given.name},gas={other}".')
        return unit

    def _resolve_commodity(self, channel: Channel, unit: Unit) -> Commodity:
        inferred = channel.commodity or infer_commodity(unit, *channel.descriptions)
        if (given := self.options.commodity) in (None, inferred):
            return inferred
        is_stated = channel.commodity or inferred in map(match_commodity, (channel.name, *channel.descriptions[:3]))
        if given in list_commodities(unit.base_unit) and not is_stated:
            return given
        self._add_finding("commodity", f"The file has {inferred} in {unit.name}, which was used in place of {given}.")
        return inferred

    def _resolve_value_type(self, channel: Channel, unit: Unit, override: MeterOverride) -> ValueType:
        if unit.is_rate:
            return "interval"
        if value_type := override.get("values") or self.options.values:
            return value_type
        inferred = registers.infer_value_type(channel, unit)
        if inferred != "interval" and channel.value_type in (None, "interval"):
            trend, meaning = _VALUE_TYPE_TEXTS[inferred]
            if channel.value_type:
                text = f'but were read as given; for {meaning}, set the values option to "{inferred}"'
            else:
                text = f'so they were read as {meaning}; if they are not, set the values option to "interval"'
            self._add_finding(inferred, f"The values keep {trend}, {text}.")
        return channel.value_type or inferred

    def _get_timeline(self, axis: TimeAxis, is_register: bool) -> Timeline:
        """Return the timeline of `axis`, which is built once for consecutive channels that share it."""
        if axis is not self._cached_axis:
            self._cached_axis, self._cached_timelines = axis, {}
        if is_register not in self._cached_timelines:
            timeline = build_timeline(axis, self.timezone, self.options, is_register)
            self.findings += [replace(finding, file_name=self.file_name) for finding in timeline.findings]
            self._cached_timelines[is_register] = timeline
        return self._cached_timelines[is_register]

    def _drop_duplicates(self, channel: Channel, timeline: Timeline) -> Timeline:
        """Keep, of the rows of `timeline` with equal timestamps, the last that has a value."""
        if np.diff(timeline.start_s).all():
            return timeline
        has_value = ~np.isnan(channel.values[timeline.rows])
        order = np.lexsort((has_value, timeline.start_s))
        start_s, values = timeline.start_s[order], channel.values[timeline.rows[order]]
        is_last = np.append(np.diff(start_s) != 0, True)
        is_duplicate = ~is_last & has_value[order]
        is_conflict = is_duplicate & (values != np.roll(values, -1))
        if is_conflict.sum() > max(4, 0.4 * is_last.sum()) and not timeline.is_irregular:
            location = channel.time_axis.format_location(timeline.rows[order][is_conflict.argmax() + 1])
            problem = "most timestamps have several different readings, and no column tells them apart"
            raise MeterwatchError(f'{location}: {problem}; add the time of day or a column headed "meter".')
        for mask, outcome in (
            (is_duplicate & ~is_conflict, "repeated exactly, counted once"),
            (is_conflict, "given again with another value, of which the later row was kept"),
        ):
            self._report_occurrences("duplicates", start_s[mask], "reading", outcome)
        kept = order[is_last]
        return replace(timeline, rows=timeline.rows[kept], start_s=start_s[is_last], length_s=timeline.length_s[kept])

    def _resample_regular(self, timeline: Timeline, values: np.ndarray, unit: Unit) -> _Bins:
        start_s, length_s, interval_s = timeline.start_s, timeline.length_s, timeline.interval_s
        amounts = values * (length_s / HOUR_S) if unit.is_rate else values
        is_uniform = interval_s == DAY_S or (length_s == interval_s).all()
        edges_s = compute_bin_edges(start_s[0], start_s[-1] + length_s[-1], interval_s, self.timezone, not is_uniform)
        if is_uniform and np.array_equal(edges_s[:-1], start_s):
            return edges_s, amounts
        bins = np.searchsorted(edges_s, start_s, side="right") - 1
        if (edges_s[bins] == start_s).all() and (edges_s[bins + 1] == start_s + length_s).all():
            padded = np.full(len(edges_s) - 1, np.nan)
            padded[bins] = amounts
            return edges_s, padded
        lengths = " and ".join(map(format_interval, np.unique(length_s)[:4]))
        action = "are not evenly spaced, and were shared out over" if is_uniform else "were put into"
        self._add_finding("interval", f"Readings of {lengths} {action} intervals of {format_interval(interval_s)}.")
        sums, coverage = prorate_amounts(start_s, length_s, amounts, edges_s)
        if unit.is_rate:  # a mean rate is extrapolated to a bin that it mostly covers
            return edges_s, sums / np.where(coverage >= 0.75, coverage, np.nan)
        return edges_s, np.where(coverage > 0.999, sums, np.nan)

    def _resample_irregular(self, timeline: Timeline, values: np.ndarray, unit: Unit) -> _Bins:
        """Resample rows at irregular times. A rate holds until the next row, for at most a day."""
        steps_s = np.diff(timeline.start_s, append=timeline.start_s[-1] + timeline.length_s[-1])
        max_length_s = DAY_S if unit.is_rate else 2 * timeline.interval_s
        length_s = np.where(steps_s <= max_length_s, steps_s, timeline.length_s)
        rows = slice(-1 if unit.is_rate and len(values) > 1 else None)  # the duration of the last rate is unknown
        amounts = values * (length_s / HOUR_S) if unit.is_rate else values
        text = f"The times are irregular, so each value was {'held' if unit.is_rate else 'spread'} until the next"
        self._add_finding("interval", f"{text}, in intervals of {format_interval(timeline.interval_s)}.")
        return self._resample_spans(timeline.start_s[rows], length_s[rows], amounts[rows], timeline.interval_s)

    def _resample_register(
        self, timeline: Timeline, values: np.ndarray, unit: Unit, value_type: ValueType
    ) -> tuple[_Bins, np.ndarray | None, np.ndarray]:
        """Return the bins, the amount in each bin of a long gap, and the times of the readings that end a jump."""
        times_s, values = timeline.start_s[~np.isnan(values)], values[~np.isnan(values)]
        register = None
        if len(values) > 1 and value_type == "level":
            register = registers.compute_level_deltas(values)
        elif len(values) > 1:
            register = registers.compute_deltas(values, times_s / timeline.interval_s)
        if register is None or not len(register.deltas):
            problem = f"{quote_cell(self._meter_name)} is a running total with one reading"
            raise NoMetersError(f"{self.file_name}: {problem}; give at least two.")
        for kind, rows in register.event_rows.items():
            self._report_occurrences(kind, times_s[rows], *_REGISTER_EVENTS[kind])
        deltas, valid_s = register.deltas, times_s[register.valid_rows]
        start_s, length_s = valid_s[:-1], np.diff(valid_s)
        is_gap = length_s > 1.5 * timeline.interval_s
        # Some loggers write a row only when the register changes, so a gap of one increment has no missing data.
        is_missing = is_gap & (length_s > _MAX_INTERPOLATED_GAP_S) & (deltas > registers.estimate_resolution(deltas))
        is_missing &= not self.options.spread_gaps
        missing_amount = f"{deltas[is_missing].sum() * unit.factor:,.6g} {unit.base_unit}"
        for kind, mask, outcome in (
            ("estimated", is_gap & ~is_missing & ~np.isnan(deltas), "with the use spread evenly"),
            ("gaps", is_missing, f"left missing, as nothing says when their {missing_amount} were used"),
        ):
            outcome = f"in the running total, of up to {length_s[mask].max(initial=0) / HOUR_S:,.3g} hours, {outcome}"
            self._report_occurrences(kind, start_s[mask], "gap", outcome)
        bins = self._resample_spans(start_s, length_s, np.where(is_missing, np.nan, deltas), timeline.interval_s)
        gap_amounts = None
        if is_missing.any():
            spread = self._resample_spans(start_s, length_s, deltas, timeline.interval_s)[1]
            gap_amounts = np.where(np.isnan(bins[1]), spread, np.nan)
        # A gap that one stray reading causes is a jump there and back. A zero means that no reading was taken.
        before_rows = register.valid_rows[:-1][is_missing & (np.diff(register.valid_rows) == 2)]
        stray_rows = before_rows[values[before_rows + 1] != 0] + 1
        jump_rows = sorted({*register.event_rows.get("jumps", []), *stray_rows, *(stray_rows + 1)})
        return bins, gap_amounts, times_s[jump_rows]

    def _resample_spans(self, start_s: np.ndarray, length_s: np.ndarray, amounts: np.ndarray, interval_s: int) -> _Bins:
        """Prorate `amounts` into bins. The first and last bins may be partly covered, which preserves the total."""
        is_on_grid = interval_s <= HOUR_S and not ((start_s - start_s[0]) % interval_s).any()
        edges_s = compute_bin_edges(start_s[0], start_s[-1] + length_s[-1], interval_s, self.timezone, not is_on_grid)
        sums, coverage = prorate_amounts(start_s, length_s, amounts, edges_s)
        coverage[[0, -1]] = coverage[[0, -1]] > 0
        return edges_s, np.where(coverage > 0.9, sums.round(9), np.nan)


def _resample_temperature(
    channel: Channel, timeline: Timeline, edges_s: np.ndarray, index: pd.Index
) -> pd.Series | None:
    """Return the mean temperature of `channel` in each bin, or None if it has no temperatures."""
    if channel.temperature_c is None or np.isnan(values := channel.temperature_c[timeline.rows]).all():
        return None
    if not np.array_equal(timeline.start_s, edges_s[:-1]):
        bins = np.searchsorted(edges_s, timeline.start_s, side="right") - 1
        is_known = (bins >= 0) & (bins < len(index)) & ~np.isnan(values)
        counts = np.bincount(bins[is_known], minlength=len(index))
        values = np.bincount(bins[is_known], values[is_known], len(index)) / np.where(counts, counts, np.nan)
    return pd.Series(values, index, copy=False)
