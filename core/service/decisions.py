"""Recording a verdict, an assignment or a snooze."""

from collections.abc import Iterable
from datetime import date

from ..domain.incident import Incident
from ..domain.incident_record import Action, IncidentRecord, Verdict
from ..errors import MeterwatchError
from ..storage.database import SiteTransaction
from ..storage.incidents import insert_decision, insert_incident, read_records
from .incident_matching import match_incidents
from .site_handle import SiteHandle


def record_decision(
    handle: SiteHandle,
    incidents: Iterable[int | Incident],
    action: Action,
    day: date | None,
    person: str,
    note: str,
    author: str,
) -> int:
    """Store one decision about all of `incidents`, which are record ids or values, and return its id."""
    incidents = list(incidents)
    with handle.begin_read() as transaction:
        meters = {_find_record(transaction, each).incident.meter for each in incidents}
    with handle.begin_write(meters) as transaction:
        record_ids = set()
        for record in (_find_record(transaction, each) for each in incidents):
            first_day = record.incident.start.date()
            if day and day < first_day and action in (Verdict.FIXED, Verdict.EXPECTED_EVENT):
                raise MeterwatchError(f"The incident began on {first_day}, so the day cannot be {day}.", "day")
            record_ids.add(record.id or insert_incident(transaction, record.incident))
        return insert_decision(transaction, record_ids, action, day, person=person, note=note.strip(), author=author)


def _find_record(transaction: SiteTransaction, incident: int | Incident) -> IncidentRecord:
    """Return the record with an id, or that of a value, which has the id 0 if it is not stored."""
    if isinstance(incident, Incident):
        [record] = match_incidents([incident], read_records(transaction, meter=incident.meter))
        return record or IncidentRecord(0, incident)
    if records := read_records(transaction, record_id=int(incident)):
        return records[0]
    site_name = transaction.site_row["name"]
    raise MeterwatchError(f"{site_name} has no incident {incident}; its meter may have been deleted.")
