"""The owner and status of each opportunity."""

from datetime import date

from ..domain.opportunity import Progress
from .database import SiteTransaction


def read_progress(transaction: SiteTransaction) -> dict[tuple[str, str], Progress]:
    """Return the progress by meter and kind."""
    query = "SELECT meter, kind, status, owner, changed_on FROM opportunity_progress WHERE site_id = :site_id"
    return {
        (meter, kind): Progress(status, owner, date.fromisoformat(changed_on))
        for meter, kind, status, owner, changed_on in transaction.execute(query)
    }


def write_progress(transaction: SiteTransaction, meter: str, kind: str, progress: Progress) -> None:
    columns = {"status": progress.status, "owner": progress.owner, "changed_on": str(progress.changed_on)}
    transaction.insert_row("opportunity_progress", "REPLACE", meter=meter, kind=kind, **columns)
