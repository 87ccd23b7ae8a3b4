"""Starting the daily run from the server, on a schedule or on request.

Each run is a `meterwatch run` subprocess, so that it can fork workers, and its crash does not affect the server.
"""

import logging
import os
import subprocess
import sys
from contextlib import suppress
from dataclasses import replace
from datetime import time
from pathlib import Path
from threading import Event, Lock, Thread

from ..domain.run_settings import RunSchedule, RunSettings
from ..errors import MeterwatchError
from ..storage.database import Database
from ..storage.run_settings import read_run_settings, write_run_settings
from ..storage.run_status import Clock, Trigger, get_current_time, read_run_status, record_run
from .workspace import Workspace

POLL_INTERVAL_SECONDS = 20
"""The wall clock is polled, since a timer does not advance while the machine is suspended."""

_RUN_COMMAND = (sys.executable, "-P", "-m", "core.cli", "run")
_IMPORT_ROOT = Path(__file__).parents[2]
_start_lock = Lock()
_logger = logging.getLogger(__name__)


def load_run_settings(workspace: Workspace) -> RunSettings:
    """Return the settings, also to a user who is limited to buildings: they name no site or building."""
    with Database(workspace.database.path).begin_read() as connection:
        return read_run_settings(connection)


def save_schedule(
    workspace: Workspace, local_time: time | None, timezone: str, clock: Clock = get_current_time
) -> None:
    """Schedule a run each day at `local_time` from its next occurrence, or with None turn the schedule off."""
    with workspace.database.begin_write() as connection:
        settings = read_run_settings(connection)
        if not (saved := settings.schedule) or (saved.local_time, saved.timezone) != (local_time, timezone):
            schedule = None if local_time is None else RunSchedule(local_time, timezone, clock())
            write_run_settings(connection, replace(settings, schedule=schedule))


def save_backup_count(workspace: Workspace, backup_count: int) -> None:
    with workspace.database.begin_write() as connection:
        write_run_settings(connection, replace(read_run_settings(connection), backup_count=backup_count))


def start_run(workspace: Workspace, trigger: Trigger) -> None:
    """Start a run unless one is in progress. Return when its start, or its failure to start, is in the status."""
    workspace.database.require_writable()
    directory = workspace.directory
    with _start_lock:
        if (initial_status := read_run_status(directory)).current_run:
            return
        try:
            process = _spawn_run(directory, trigger)
            while read_run_status(directory) == initial_status and process.poll() is None:
                with suppress(subprocess.TimeoutExpired):
                    process.wait(0.1)
            Thread(target=process.wait, daemon=True).start()  # reaps the process
            failure = f"Its process exited at start-up with status {process.returncode}; see the server's output."
        except OSError as error:
            failure = f"Its process could not be created: {error}."
        if read_run_status(directory) == initial_status:
            with suppress(MeterwatchError), record_run(directory, trigger):
                raise MeterwatchError(failure)


def _spawn_run(directory: Path, trigger: Trigger) -> subprocess.Popen[bytes]:
    import_path = os.pathsep.join(filter(None, [str(_IMPORT_ROOT), os.environ.get("PYTHONPATH")]))
    command = [*_RUN_COMMAND, f"--workspace={directory}", f"--trigger={trigger}"]
    return subprocess.Popen(command, stdin=subprocess.DEVNULL, env=os.environ | {"PYTHONPATH": import_path})


def is_run_due(workspace: Workspace, clock: Clock = get_current_time) -> bool:
    """Return whether a scheduled time has passed since the start of the last run, whatever its trigger or outcome."""
    if not (schedule := load_run_settings(workspace).schedule):
        return False
    status, now = read_run_status(workspace.directory), clock()
    return not status.current_run and schedule.get_due_time(status.last_started_at, now) <= now


def run_scheduler(
    stop_event: Event,
    directory: Path | None = None,
    clock: Clock = get_current_time,
    poll_interval_seconds: float = POLL_INTERVAL_SECONDS,
) -> None:
    """Start each due run of the workspace in `directory`, until `stop_event` is set."""
    previous_error = None
    while not stop_event.wait(poll_interval_seconds):
        try:
            if is_run_due(workspace := Workspace(directory), clock):
                start_run(workspace, "schedule")
            previous_error = None
        except Exception as error:  # such as a damaged database, which a restore may repair
            if repr(error) != previous_error:
                _logger.exception("The schedule of the daily run could not be checked.")
            previous_error = repr(error)
