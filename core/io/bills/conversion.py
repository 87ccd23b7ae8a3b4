"""Conversion of a channel of bills to a billed meter, in a base unit."""

from collections import defaultdict
from dataclasses import dataclass, field, replace
from datetime import date, timedelta

import numpy as np
import pandas as pd

from ...domain.bill import Bill, BilledMeter
from ...errors import MeterwatchError
from ...formatting import format_count
from ..channel import DAY_S, Billing, Channel
from ..limits import MAX_SPAN_S, MAX_SPAN_YEARS
from ..read_options import Alignment, NoMetersError, ReadOptions, ValueType
from ..read_result import Finding, MeterOrigin, quote_cell
from ..readers.tabular.bill_columns import is_register_header
from ..readings.conversion import ChannelConverter, resolve_role
from .adjustments import cancel_reversals, combine_periods, redate_reversals
from .periods import infer_periods

_EPOCH = date(1970, 1, 1)
_MAX_SEASONAL_RISES = 8
"""Use can rise from summer to winter, but only a register rises for longer."""


def convert_bills(
    channel: Channel, file_name: str, timezone: str, options: ReadOptions
) -> tuple[BilledMeter, MeterOrigin, list[Finding]]:
    """Return the meter of `channel`, whose `billing` is set, under its corrected name."""
    override, findings = options.corrections.get(channel.name, {}), list(channel.findings)
    name = override.get("name") or channel.name
    channel = replace(channel, descriptions=(*channel.descriptions[:2], channel.name, *channel.descriptions[2:]))
    unit, commodity = ChannelConverter(file_name, timezone, options, findings, {}).resolve_types(channel)
    builder = _BillBuilder(channel, channel.billing or Billing(), unit.factor, options.stamps)
    value_type = override.get("values") or options.values or channel.value_type or builder.infer_value_type()
    if unit.is_rate or value_type == "level":
        problem = f"{quote_cell(channel.name)} has a {'rate' if unit.is_rate else 'level'} for each billing period"
        raise NoMetersError(f"{file_name}: {problem}; give the use, in a unit such as kWh.")
    if not (bills := builder.build_bills(value_type)):
        raise NoMetersError(f"{file_name}: {quote_cell(channel.name)} has no complete bill; give more rows.")
    findings += [Finding(kind, text, meter_name=name) for kind, text in builder.notes]
    meter = BilledMeter(
        name, tuple(bills), unit.base_unit, commodity, override.get("role") or resolve_role(channel, commodity)
    )
    return meter, MeterOrigin(channel.name, unit.name, value_type), [replace(f, file_name=file_name) for f in findings]


@dataclass
class _BillBuilder:
    channel: Channel
    billing: Billing
    factor: float
    stamps: Alignment | None
    notes: list[tuple[str, str]] = field(default_factory=list)
    """The kind and the text of each finding."""

    def __post_init__(self) -> None:
        channel, billing, times = self.channel, self.billing, self.channel.time_axis.wall_times
        if np.ptp(times.wall_s) > MAX_SPAN_S or (times.length_s is not None and times.length_s.max() > MAX_SPAN_S):
            location = channel.time_axis.format_location(int(np.abs(times.wall_s - np.median(times.wall_s)).argmax()))
            raise MeterwatchError(
                f"{location}: the bills exceed the limit of {MAX_SPAN_YEARS} years; correct the year."
            )
        columns = {
            "start": times.wall_s // DAY_S,
            "end": None if times.length_s is None else (times.wall_s + times.length_s) // DAY_S,
            "quantity": channel.values,
            "cost": billing.cost,
            "is_estimated": channel.estimated_mask,
            "temperature_c": channel.temperature_c,
            "degree_days_c": billing.degree_days_c,
            "has_inferred_dates": billing.inferred_mask,
        }
        rows = pd.DataFrame({name: np.nan if each is None else each for name, each in columns.items()}, dtype=float)
        is_newest_first = np.sign(np.diff(times.wall_s)).sum() < 0
        self.rows = rows.iloc[:: -1 if is_newest_first else 1].sort_values("start", kind="stable")

    def infer_value_type(self) -> ValueType:
        values = self.rows["quantity"].dropna().to_numpy()
        changes = np.diff(values)[np.diff(values) != 0]
        is_named = is_register_header(self.channel.descriptions[0])
        if not len(changes):
            return "register" if is_named else "interval"
        rise_fraction, is_high = (changes > 0).mean(), np.median(values) > 10 * np.median(np.abs(changes))
        is_steady_rise = rise_fraction == 1 or (rise_fraction >= 0.88 and len(changes) > 2 * _MAX_SEASONAL_RISES)
        is_plain = len(changes) >= _MAX_SEASONAL_RISES or (is_high and len(changes) >= 3 and not self.billing.is_stated)
        if (is_named and rise_fraction >= 0.75) or (is_steady_rise and is_plain):
            text = "The values keep rising, so they were read as a running total, and each rise as a bill"
            self.notes.append(("register", f'{text}; if they are not, set the values option to "interval".'))
            return "register"
        if is_steady_rise and len(changes) >= 2:
            text = "The values keep rising, but were read as the use of each bill"
            self.notes.append(("register", f'{text}; for a running total, set the values option to "register".'))
        return "interval"

    def build_bills(self, value_type: ValueType) -> list[Bill]:
        outcomes: dict[str, list[Bill]] = defaultdict(list)

        def report(outcome: str, bill: Bill) -> None:
            outcomes[outcome].append(bill)

        rows = self.rows
        if value_type == "register":
            rows = self._subtract_readings(rows.dropna(subset="quantity"))
        elif rows["end"].isna().all():
            rows = self._add_periods(rows)
        rows = self._drop_unmeasured(rows)
        bills = cancel_reversals(self._to_bills(rows), report)
        bills = combine_periods(bills, self.billing.has_parts, report)
        for bill in [bill for bill in bills if bill.start > date.today()]:
            report("in the future, left out", bill)
            bills.remove(bill)
        if len(outcomes.get("billed again, of which one version was kept", ())) > max(4, 0.4 * len(bills)):
            problem = "most periods have several different bills, and no column tells them apart"
            raise MeterwatchError(
                f'{self.channel.time_axis.format_location(0)}: {problem}; add a column headed "meter".'
            )
        for outcome, each in outcomes.items():
            self.notes.append(("bills", f"{format_count(len(each), 'bill')} {outcome} (first from {each[0].start})."))
        return bills

    def _subtract_readings(self, rows: pd.DataFrame) -> pd.DataFrame:
        """Return the rise between consecutive readings. A fall is use only where it corrects an estimate."""
        read_days = rows["end"].fillna(rows["start"])
        if self.billing.names_months:
            read_days = read_days + pd.to_datetime(read_days, unit="D").dt.days_in_month
            rows = rows.assign(has_inferred_dates=1.0)
        rows = rows.assign(end=read_days).drop_duplicates("end", keep="last")
        rows = rows.assign(start=rows["end"].shift(), quantity=rows["quantity"].diff())
        is_reset = (rows["quantity"] < 0) & (rows["is_estimated"].shift() != 1)
        self._note_rows(rows[is_reset], "fall", "of the running total, as when a meter is replaced, left missing")
        return rows[~is_reset].iloc[1:]

    def _add_periods(self, rows: pd.DataFrame) -> pd.DataFrame:
        """A row without a quantity, such as a fee or a credit of money, has a period only if a bill shares its date."""
        rows = rows.assign(start=redate_reversals(rows["start"].tolist(), rows["quantity"].tolist()))
        totals = rows.dropna(subset="quantity").groupby("start")["quantity"].sum()
        alignment, days = self.stamps or self.channel.time_axis.alignment, totals.index.to_numpy(int)
        periods = infer_periods(days, totals.to_numpy(), alignment, self.billing.names_months)
        self.notes.append(("periods", periods.assumption))
        starts, ends = (rows["start"].map(pd.Series(each, totals.index)) for each in (periods.starts, periods.ends))
        return rows.assign(start=starts.fillna(rows["start"]), end=ends, has_inferred_dates=1.0)

    def _drop_unmeasured(self, rows: pd.DataFrame) -> pd.DataFrame:
        """Keep a row without a quantity only as an adjustment to the cost of a bill of the same period."""
        has_bill = rows.groupby(["start", "end"], dropna=False)["quantity"].transform("count") > 0
        self._note_rows(rows[~has_bill], "row", "without a quantity, left out")
        return rows[has_bill].fillna({"quantity": 0})

    def _note_rows(self, rows: pd.DataFrame, noun: str, outcome: str) -> None:
        if len(rows):
            location = self.channel.time_axis.format_location(int(rows.index[0]))
            self.notes.append(("bills", f"{format_count(len(rows), noun)} {outcome} (first at {location})."))

    def _to_bills(self, rows: pd.DataFrame) -> list[Bill]:
        equivalent_c = self.billing.base_c - rows["degree_days_c"] / (rows["end"] - rows["start"])
        rows = rows.assign(temperature_c=rows["temperature_c"].fillna(equivalent_c)).drop(columns="degree_days_c")
        return [
            Bill(
                _EPOCH + timedelta(start),
                _EPOCH + timedelta(end),
                round(quantity * self.factor, 9) + 0.0,
                None if np.isnan(cost) else round(cost, 6),
                is_estimated == 1,
                None if np.isnan(temperature_c) else round(temperature_c, 3),
                has_inferred_dates == 1,
            )
            for start, end, quantity, cost, is_estimated, temperature_c, has_inferred_dates in rows.to_numpy().tolist()
        ]
