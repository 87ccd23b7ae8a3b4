"""The ledger: a site's waste and savings by meter and day. Every cost of an incident or a fix comes from it."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import date
from functools import cached_property, lru_cache

import numpy as np
import pandas as pd

from ..detection.grouping import label_events
from ..domain.config import SiteConfig
from ..domain.incident_costs import count_incidents
from ..domain.incident_record import IncidentRecord
from ..domain.meter import MeterSummary
from .daily_totals import build_daily_totals
from .fixes import FixCheck, check_fixes, merge_fixes, tabulate_savings
from .incident_groups import IncidentGroup, build_groups

RecordPredicate = Callable[[IncidentRecord], object]

_MAX_CACHED_SELECTIONS = 8


@dataclass(frozen=True)
class Waste:
    cost: float
    co2_kg: float


@dataclass(frozen=True)
class Savings:
    cost: float
    cost_lower: float
    cost_upper: float
    co2_kg: float


@dataclass(frozen=True, eq=False)
class Ledger:
    """It prices the quantities of `stored_records` with `config`, and counts the same energy once among them."""

    stored_records: Sequence[IncidentRecord]
    config: SiteConfig
    meters: Mapping[str, MeterSummary] = field(default_factory=dict)
    load_daily_totals: Callable[[], pd.DataFrame] = lambda: build_daily_totals({})
    """`meters` and the daily totals are the evidence for savings. The totals are loaded only if a fix has held."""
    _selection: tuple["Ledger", tuple[int, ...]] | None = None
    """The ledger that this one is selected from, and the positions of the records there."""

    @cached_property
    def records(self) -> list[IncidentRecord]:
        """`stored_records` with their costs. A dismissed one has a cost too, but that is not waste."""
        priced = {False: iter(self._active[0]), True: iter(self._dismissed)}
        return [next(priced[record.is_dismissed]) for record in self.stored_records]

    @property
    def waste(self) -> pd.DataFrame:
        """`record_id`, `meter`, `date`, `quantity`, `cost` and `co2_kg`. No row includes a part of another."""
        return self._active[1]

    @cached_property
    def savings(self) -> pd.DataFrame:
        """The columns of `waste`, `cost_lower` and `cost_upper`, for what the fixes have avoided."""
        days = tabulate_savings(self._checks, self.config)
        return _identify_records(days, [check.record for check in self._checks])

    @cached_property
    def fixes(self) -> list[FixCheck]:
        """One check for each fault that is marked as fixed, on however many nested meters. Largest saving first."""
        events = {record.id: label for record, label in zip(self.records, self._event_labels, strict=True)}
        return merge_fixes(self._checks, events, self.savings, self.config.main_meters) if self._checks else []

    @cached_property
    def groups(self) -> list[IncidentGroup]:
        """The events that are not dismissed."""
        return [group for group in self._all_groups if not group.primary.is_dismissed]

    def select(self, predicate: RecordPredicate) -> "Ledger":
        """Return the ledger of the records that satisfy `predicate`. They stay in the same events."""
        positions = tuple(position for position, record in enumerate(self.records) if predicate(record))
        return self if len(positions) == len(self.records) else self._select_positions(positions)

    def select_groups(self, predicate: RecordPredicate) -> list[IncidentGroup]:
        """Return the events of `select(predicate)`, including dismissed ones."""
        return self.select(predicate)._all_groups

    def sum_waste(self, first: date | None = None, last: date | None = None) -> Waste:
        """Return the waste from the local date `first` to `last` inclusive, by default of all time."""
        return Waste(*select_dates(self.waste, first, last)[["cost", "co2_kg"]].sum())

    def sum_monthly_waste(self, month: pd.Period) -> Waste:
        return self.sum_waste(month.start_time.date(), month.end_time.date())

    def sum_savings(self, first: date | None = None, last: date | None = None) -> Savings:
        return Savings(*select_dates(self.savings, first, last)[["cost", "cost_lower", "cost_upper", "co2_kg"]].sum())

    @cached_property
    def _select_positions(self) -> Callable[[tuple[int, ...]], "Ledger"]:
        """Memoized, since a page makes the same selections in every script run, and each is priced anew."""

        @lru_cache(maxsize=_MAX_CACHED_SELECTIONS)
        def select_positions(positions: tuple[int, ...]) -> Ledger:
            return replace(
                self, stored_records=[self.records[each] for each in positions], _selection=(self, positions)
            )

        return select_positions

    @cached_property
    def _active(self) -> tuple[list[IncidentRecord], pd.DataFrame]:
        records = [record for record in self.stored_records if not record.is_dismissed]
        if self._selection and len(records) == len(self._selection[0]._active[0]):
            return self._selection[0]._active
        return _count_records(records, self.config)

    @cached_property
    def _dismissed(self) -> list[IncidentRecord]:
        """These are counted apart, since a dismissed incident includes no other's waste."""
        records = [record for record in self.stored_records if record.is_dismissed]
        return _count_records(records, self.config)[0] if records else []

    @cached_property
    def _event_labels(self) -> list[tuple[bool, int]]:
        if self._selection:
            return [self._selection[0]._event_labels[position] for position in self._selection[1]]
        labels: dict[int, tuple[bool, int]] = {}
        for is_dismissed in (False, True):
            positions = [index for index, record in enumerate(self.records) if record.is_dismissed == is_dismissed]
            events = label_events([self.records[each].incident for each in positions], self.config.main_meters)
            labels |= {position: (is_dismissed, event) for position, event in zip(positions, events, strict=True)}
        return [labels[position] for position in range(len(labels))]

    @cached_property
    def _all_groups(self) -> list[IncidentGroup]:
        return build_groups(self.records, self._event_labels, self.config.main_meters)

    @cached_property
    def _checks(self) -> list[FixCheck]:
        if self._selection:  # a recurrence counts even if it is not selected
            record_ids = {record.id for record in self.records}
            return [check for check in self._selection[0]._checks if check.record.id in record_ids]
        return check_fixes(self.records, self.meters, self.load_daily_totals)


def select_dates(rows: pd.DataFrame, first: date | None, last: date | None) -> pd.DataFrame:
    """Return the `rows` of `Ledger.waste` or `Ledger.savings` from `first` to `last` inclusive."""
    if first:
        rows = rows[rows["date"] >= pd.Timestamp(first)]
    return rows[rows["date"] <= pd.Timestamp(last)] if last else rows


def _count_records(records: list[IncidentRecord], config: SiteConfig) -> tuple[list[IncidentRecord], pd.DataFrame]:
    """Return `records` with their costs, and their waste by day."""
    incidents, days = count_incidents([record.incident for record in records], config)
    is_waste = np.array([incident.category == "waste" for incident in incidents], bool)
    priced = [replace(record, incident=incident) for record, incident in zip(records, incidents, strict=True)]
    return priced, _identify_records(days[is_waste[days["position"]]], records)


def _identify_records(days: pd.DataFrame, records: Iterable[IncidentRecord]) -> pd.DataFrame:
    record_ids = np.array([record.id for record in records], int)
    return days.assign(position=record_ids[days["position"]]).rename(columns={"position": "record_id"})
