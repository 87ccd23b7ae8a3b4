"""Updating the stored records from an evaluation, without letting a verdict rewrite what was already reported.

A verdict changes the model's inputs, so the next evaluation may see any earlier day differently. Therefore a verdict
makes the evaluated period final: only what is detected after it is stored. Corrected readings reopen that period, and
so does a change of settings, except for the incidents that have a verdict.
"""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from itertools import compress
from operator import not_
from types import MappingProxyType

import numpy as np
import pandas as pd

from ..domain.config import SiteConfig
from ..domain.incident import PRICED_FIELDS, Incident
from ..domain.incident_kind import Explanation, Kind
from ..domain.incident_record import Decision, IncidentRecord, Verdict
from ..domain.incident_splicing import drop_before, splice_incident
from ..domain.meter_tree import list_ancestors
from ..domain.site import Site
from ..domain.time import get_local_midnight
from ..features.rolling import fill_nan
from ..models.daily_sums import DailySums
from ..storage.database import SiteTransaction
from ..storage.evaluation_runs import read_daily_totals
from ..storage.incidents import insert_incident, read_records, update_incident, withdraw_incident
from ..storage.reported_periods import read_final_until, write_reported_periods
from ..storage.sites import read_config
from .incident_matching import is_same_fault, match_incidents

_PREHEAT_HOURS = 3
_MIN_RELATIVE_CORRECTION = 0.1
"""A correction of this fraction of its excess resizes even an incident that has a verdict."""


@dataclass(frozen=True, eq=False)
class ReportedPeriod:
    """The state of one meter in an evaluation."""

    evaluated_until: pd.Timestamp | None = None
    final_until: pd.Timestamp | None = None
    corrections: pd.Series = field(default_factory=lambda: pd.Series(index=pd.DatetimeIndex([]), dtype=float))
    """By local date, the change in metered use since the previous evaluation."""

    def is_corrected(self, incident: Incident) -> bool:
        if self.corrections.empty:
            return False
        change = self.corrections.loc[str(incident.start.date()) : str(incident.end.date())].sum()
        return bool(abs(change) > _MIN_RELATIVE_CORRECTION * abs(incident.excess))

    def get_cutoff(self, record: IncidentRecord) -> pd.Timestamp | None:
        """Return the time up to which `record` is final, if it is."""
        incident, decision, cutoffs = record.incident, record.verdict_decision, []
        if record.is_withdrawn or incident.is_meter_fault or self.is_corrected(incident):
            return None
        if self.final_until and incident.raised <= self.final_until:
            cutoffs.append(self.final_until)
        return max([*cutoffs, decision.incident_snapshot.end] if decision else cutoffs, default=None)


def update_final_periods(
    transaction: SiteTransaction, site: Site, daily_sums: Mapping[str, DailySums]
) -> dict[str, ReportedPeriod]:
    """Store and return each meter's period. `daily_sums` are the new ones, which must not be stored yet."""
    final_until, corrections = read_final_until(transaction), {}
    if read_records(transaction, decided_only=True) and (previous := read_daily_totals(transaction)) is not None:
        corrections = _find_corrections(previous, daily_sums)
    evaluated_until = {
        name: (meter.readings.index[-1] + meter.interval).tz_convert(site.timezone)
        for name, meter in site.meters.items()
    }
    for name in final_until.keys() & evaluated_until.keys():
        dates = corrections[name].index[:1] if name in corrections else ()
        midnights = (get_local_midnight(each.date(), site.timezone).tz_convert(site.timezone) for each in dates)
        final_until[name] = min(final_until[name], evaluated_until[name], *midnights)
    write_reported_periods(transaction, evaluated_until, final_until)
    periods = {name: ReportedPeriod(until, final_until.get(name)) for name, until in evaluated_until.items()}
    return periods | {name: replace(periods[name], corrections=each) for name, each in corrections.items()}


def _find_corrections(previous: pd.DataFrame, daily_sums: Mapping[str, DailySums]) -> dict[str, pd.Series]:
    """Return the changed days of each meter that has some. More readings of its last day are no correction."""
    columns, corrections = {name: previous[name].to_numpy() for name in ("date", "observed", "coverage")}, {}
    for name, rows in previous.groupby("meter", observed=True).indices.items():
        if not (new := daily_sums.get(str(name))):
            continue
        indices = (columns["date"][rows] - new["date"][0]) // np.timedelta64(1, "D")
        is_shared = (indices >= 0) & (indices < len(new["date"]))
        old, indices = {key: values[rows][is_shared] for key, values in columns.items()}, indices[is_shared]
        last_row = np.flatnonzero(old["coverage"] > 0)[-1] if old["coverage"].any() else len(indices)
        is_extended = (np.arange(len(indices)) >= last_row) & (new["coverage"][indices] > old["coverage"])
        before, after = fill_nan(old["observed"]), fill_nan(new["observed"][indices])
        if (is_changed := ~np.isclose(before, after) & ~is_extended).any():
            corrections[str(name)] = pd.Series((after - before)[is_changed], old["date"][is_changed])
    return corrections


def sync_records(
    transaction: SiteTransaction,
    incidents: Iterable[Incident],
    ignored_meters: Collection[str] = (),
    trained_meters: Collection[str] = (),
    periods: Mapping[str, ReportedPeriod] = MappingProxyType({}),
) -> list[int]:
    """Insert, update and withdraw records to match `incidents`, except on `ignored_meters`. Return the new ids.

    A provisional incident of one of `trained_meters` is closed, not withdrawn: its days are now the training period.
    """
    config, records, detected = read_config(transaction), defaultdict(list), defaultdict(list)
    for stored in read_records(transaction):
        records[stored.incident.meter].append(stored)
    for found in incidents:
        detected[found.meter].append(found)
    main_meters = config.main_meters
    new_incidents: list[Incident] = []
    for name in [each for each in {**records, **detected} if each not in ignored_meters]:
        related = [each for meter in (name, *list_ancestors(name, main_meters)) for each in records.get(meter, ())]
        update = _MeterUpdate(config, records[name], related, periods.get(name) or ReportedPeriod())
        for record, incident in update.reconcile(detected[name], name in trained_meters):
            if record is None:
                new_incidents += [incident] if incident else []
            elif incident is None:
                withdraw_incident(transaction, record.id)
            elif record.is_withdrawn or _list_stored_values(incident) != _list_stored_values(record.incident):
                update_incident(transaction, record.id, incident)
    new_incidents.sort(key=lambda incident: (incident.raised, incident.meter))
    return [insert_incident(transaction, incident) for incident in new_incidents]


def _list_stored_values(incident: Incident) -> list[object]:
    return [value for name, value in vars(incident).items() if name not in PRICED_FIELDS]


@dataclass(frozen=True)
class _MeterUpdate:
    config: SiteConfig
    records: list[IncidentRecord]
    related_records: list[IncidentRecord]
    """`records` and those of the main meters, whose verdicts may cover this meter too."""
    period: ReportedPeriod

    def reconcile(
        self, incidents: list[Incident], is_trained: bool
    ) -> Iterator[tuple[IncidentRecord | None, Incident | None]]:
        """Yield each record, or None for a new one, with its incident from now on, or None to withdraw it."""
        final_until, unmatched = self.period.final_until, {record.id: record for record in self.records}
        # Where a final incident is now split, the fragment that goes on must be the one to continue it.
        is_past = [bool(final_until and each.end <= final_until and not each.is_open) for each in incidents]
        for batch in (list(compress(incidents, map(not_, is_past))), list(compress(incidents, is_past))):
            matches = match_incidents(batch, unmatched.values(), self._can_continue)
            for incident, record in zip(batch, matches, strict=True):
                if record:
                    yield record, self._update_matched(unmatched.pop(record.id), incident)
                elif not self._is_covered(incident, self._list_accepted()):
                    yield None, self._drop_final_part(incident)
        for record in unmatched.values():
            if not record.is_withdrawn:
                yield record, self._update_unmatched(record, is_trained)

    def _can_continue(self, detected: Incident, record: IncidentRecord) -> bool:
        """Return False if `record` had ended by its cutoff, and `detected` is no recurrence of its kind."""
        reported, cutoff = record.incident, self.period.get_cutoff(record)
        return not cutoff or reported.is_open or reported.end > cutoff or detected.kind == reported.kind

    def _update_matched(self, record: IncidentRecord, detected: Incident) -> Incident | None:
        if record.is_accepted:  # the model treats accepted use as normal, so a match is only a remnant of it
            return record.incident
        if cutoff := self.period.get_cutoff(record):
            return self._continue_final(record, detected, cutoff)
        if record.verdict:
            is_withdrawn_fault = record.is_withdrawn and not record.incident.is_meter_fault
            return record.incident if is_withdrawn_fault else replace(detected, kind=record.incident.kind)
        if record.is_withdrawn:
            undone = [each for other in self.related_records for each in other.history if each.is_undone]
            if self._is_covered(record.incident, undone):
                return record.incident
            return None if self._is_covered(detected, self._list_accepted()) else self._drop_final_part(detected)
        return self._drop_final_part(detected, record)

    def _update_unmatched(self, record: IncidentRecord, is_trained: bool) -> Incident | None:
        incident = record.incident
        if record.is_accepted:
            return incident
        events = [each for each in self._list_accepted() if each.action == Verdict.EXPECTED_EVENT]
        if not record.verdict and self._is_covered(incident, events):
            return None
        if cutoff := self.period.get_cutoff(record):
            return self._continue_final(record, None, cutoff)
        if incident.is_provisional and is_trained:
            return replace(incident, is_open=False)
        if record.verdict and not incident.is_meter_fault:
            return replace(incident, is_open=False, explanation=Explanation.CORRECTED_READINGS)
        return None

    def _continue_final(self, record: IncidentRecord, detected: Incident | None, cutoff: pd.Timestamp) -> Incident:
        reported, until = record.incident, self.period.evaluated_until
        if not until or until > cutoff:
            return splice_incident(reported, detected, cutoff)
        if reported.is_possible_new_normal and record.verdict:  # the verdict has answered that question
            return replace(reported, is_possible_new_normal=False, end=max(reported.end, (detected or reported).end))
        return reported

    def _drop_final_part(self, incident: Incident, record: IncidentRecord | None = None) -> Incident | None:
        """Return `incident` without what would have been reported by now, or what a final record already counts."""
        if incident.is_meter_fault:
            return incident
        final_until = self.period.final_until
        cutoffs = [final_until] if final_until and incident.raised <= final_until else []
        for other in self.records:
            if other is not record and is_same_fault(incident, other.incident):
                cutoff = self.period.get_cutoff(other)
                cutoffs += [cutoff] if cutoff and (record is None or record.incident.start >= cutoff) else []
        return drop_before(incident, max(cutoffs)) if cutoffs else incident

    def _list_accepted(self) -> list[Decision]:
        return [decision for each in self.related_records if (decision := each.verdict_decision) and each.is_accepted]

    def _is_covered(self, incident: Incident, decisions: list[Decision]) -> bool:
        """Return whether `incident` is part of the expected event or the new normal of one of `decisions`."""
        return not incident.is_meter_fault and any(self._is_part_of(incident, decision) for decision in decisions)

    def _is_part_of(self, incident: Incident, decision: Decision) -> bool:
        snapshot, start = decision.incident_snapshot, incident.start
        if decision.action not in (Verdict.EXPECTED_EVENT, Verdict.NEW_NORMAL) or incident.raised < snapshot.start:
            return False
        if incident.meter != snapshot.meter and (  # a main meter's event covers only what it includes
            decision.action == Verdict.NEW_NORMAL or incident.excess * snapshot.excess < 0
        ):
            return False
        if incident.raised <= snapshot.end:
            return True
        if decision.action != Verdict.EXPECTED_EVENT or not decision.day or start >= decision.effective_until:
            return False
        if snapshot.excess > 0:
            return incident.excess > 0
        # A closed building is often partly in use by day. Its nights and weekends are still monitored.
        hours = self.config.get_configured_calendar(incident.meter).opening_hours
        is_daytime = hours.from_hour - _PREHEAT_HOURS <= start.hour < hours.to_hour
        return is_daytime and start.day_of_week in hours.weekdays and incident.kind != Kind.BASELOAD_RISE
