"""Whether the daily run is working, for the health command and the pages."""

from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Literal

from ..domain.run_settings import RunSchedule
from ..storage.run_status import Clock, RunStatus, get_current_time, read_run_status
from .scheduler import load_run_settings
from .workspace import Workspace

HealthState = Literal["ok", "problems", "failed", "overdue", "stalled", "never_run"]

DEFAULT_MAX_AGE = timedelta(hours=26)
"""The longest local day, with an hour's margin."""
_SCHEDULE_GRACE_PERIOD = timedelta(minutes=15)


@dataclass(frozen=True)
class RunHealth:
    state: HealthState
    status: RunStatus
    schedule: RunSchedule | None
    due_at: datetime | None
    """The time of the next scheduled run. It is before `checked_at` if that run has not started."""
    checked_at: datetime


def check_health(
    workspace: Workspace, max_age: timedelta = DEFAULT_MAX_AGE, clock: Clock = get_current_time
) -> RunHealth:
    """Return the health of the daily run.

    `max_age` limits the duration of a run and, if there is no schedule, the time since the last one started.
    """
    schedule, status, now = load_run_settings(workspace).schedule, read_run_status(workspace.directory), clock()
    due_at = schedule.get_due_time(status.last_started_at, now) if schedule else None
    return RunHealth(_classify_status(status, due_at, now, max_age), status, schedule, due_at, now)


def _classify_status(status: RunStatus, due_at: datetime | None, now: datetime, max_age: timedelta) -> HealthState:
    last_run = status.last_run
    if status.current_run:
        if now - status.current_run.started_at > max_age:
            return "stalled"
    elif due_at:
        # A run that was in progress at `due_at` delays the scheduled one until its end.
        if now > max(due_at, min(last_run.updated_at, now) if last_run else due_at) + _SCHEDULE_GRACE_PERIOD:
            return "overdue"
    elif not last_run:
        return "never_run"
    elif now - last_run.started_at > max_age:
        return "overdue"
    if last_run and last_run.failure:
        return "failed"
    return "problems" if last_run and last_run.problem_count else "ok"
