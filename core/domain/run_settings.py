"""The settings of the daily run, which apply to a whole workspace."""

from dataclasses import dataclass
from datetime import UTC, datetime, time, timedelta
from zoneinfo import ZoneInfo

from ..errors import require_number, require_type
from .time import require_timezone


@dataclass(frozen=True)
class RunSchedule:
    """One occurrence on each local date.

    A `local_time` that a clock change skips is delayed by the size of the change. One that is repeated occurs only the
    first time.
    """

    local_time: time
    timezone: str
    effective_from: datetime
    """When the schedule was saved. Earlier occurrences are never due."""

    def __post_init__(self) -> None:
        require_type("local_time", self.local_time, time)
        require_timezone(self.timezone)

    def get_next_occurrence(self, after: datetime) -> datetime:
        """Return the first occurrence that is later than `after`, in UTC."""
        zone = ZoneInfo(self.timezone)
        days = (after.astimezone(zone).date() + timedelta(offset) for offset in range(-1, 3))
        occurrences = (datetime.combine(day, self.local_time, zone).astimezone(UTC) for day in days)
        return next(each for each in occurrences if each > after)

    def get_due_time(self, last_started_at: datetime | None, now: datetime) -> datetime:
        """Return the first occurrence that no run has started since. It is in the past if a run was missed.

        A timestamp more than a day after `now` came from a wrong clock. It is ignored, so that runs continue.
        """
        timestamps = [each for each in (self.effective_from, last_started_at) if each and each <= now + timedelta(1)]
        return self.get_next_occurrence(max(timestamps, default=now - timedelta(1)))


@dataclass(frozen=True)
class RunSettings:
    schedule: RunSchedule | None = None
    """None until a user sets a time, so that no digest is sent unasked."""
    backup_count: int = 7
    """The number of daily backups to keep."""

    def __post_init__(self) -> None:
        require_number("backup_count", self.backup_count, 1, integer=True)
