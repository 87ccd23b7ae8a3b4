"""The lock that allows one daily run at a time, and the status that each run publishes to other processes.

The status is a file beside the database: progress must not wait for SQLite's write lock, and a restore must not
replace the record of the last run with an older one.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from pathlib import Path
from typing import Literal

from filelock import FileLock, Timeout
from pydantic import TypeAdapter, ValidationError

from ..errors import MeterwatchError
from ..io.files import write_files_atomically

Clock = Callable[[], datetime]
Trigger = Literal["command", "schedule", "button"]

_MAX_STORED_PROBLEMS = 50
_MIN_PROGRESS_INCREMENT = 0.01
_TERMINATED_MESSAGE = "Its process ended early: it was killed, ran out of memory, or the machine was shut down."


@dataclass(frozen=True)
class RunRecord:
    trigger: Trigger
    started_at: datetime
    updated_at: datetime
    """For a run that has ended, its end or, if it was killed, its last progress report."""
    step: str = "Starting"
    fraction_done: float = 0.0
    problem_count: int = 0
    problems: tuple[str, ...] = ()
    """The first errors that did not stop the run."""
    failure: str | None = None
    """The reason that the run did not reach its end."""


@dataclass(frozen=True)
class RunStatus:
    current_run: RunRecord | None = None
    last_run: RunRecord | None = None
    """The latest run that has ended."""

    @property
    def last_started_at(self) -> datetime | None:
        run = self.current_run or self.last_run
        return run.started_at if run else None


_ADAPTER = TypeAdapter(RunStatus)


def get_current_time() -> datetime:
    return datetime.now(UTC)


@dataclass
class RunRecorder:
    directory: Path
    clock: Clock
    record: RunRecord
    previous_run: RunRecord | None

    def report_progress(self, step: str, fraction_done: float) -> None:
        if step != self.record.step or fraction_done >= self.record.fraction_done + _MIN_PROGRESS_INCREMENT:
            self.record = replace(self.record, step=step, fraction_done=fraction_done, updated_at=self.clock())
            with suppress(MeterwatchError), _lock_status(self.directory):  # a failed write must not fail the step
                _write_status(self.directory, RunStatus(self.record, self.previous_run))

    def set_problems(self, problems: Sequence[str]) -> None:
        self.record = replace(self.record, problem_count=len(problems), problems=tuple(problems[:_MAX_STORED_PROBLEMS]))


@contextmanager
def record_run(directory: Path, trigger: Trigger, clock: Clock = get_current_time) -> Iterator[RunRecorder]:
    """Hold the run lock of the workspace in `directory`, and record the start and the end or failure of the block."""
    with ExitStack() as stack:
        with _lock_status(directory):
            previous_run = _read_status(directory).last_run
            try:
                stack.enter_context(_get_run_lock(directory))
            except Timeout as error:
                raise MeterwatchError(f"Another run is in progress in {directory}; let it finish.") from error
            recorder = RunRecorder(
                directory, clock, RunRecord(trigger, started_at := clock(), started_at), previous_run
            )
            _write_status(directory, RunStatus(recorder.record, previous_run))
        failure = None
        try:
            yield recorder
        except BaseException as error:
            failure = str(error) if isinstance(error, MeterwatchError) else f"It was stopped by {error!r}."
            raise
        finally:
            with _lock_status(directory), stack.pop_all():
                _write_status(directory, RunStatus(None, replace(recorder.record, updated_at=clock(), failure=failure)))


def read_run_status(directory: Path) -> RunStatus:
    """Return the status of the workspace in `directory`. A run whose process has died is a failed `last_run`."""
    with _lock_status(directory):
        return _read_status(directory)


def _read_status(directory: Path) -> RunStatus:
    try:
        status = _ADAPTER.validate_json((directory / "run-status.json").read_bytes())
    except (FileNotFoundError, ValidationError):
        return RunStatus()
    if status.current_run:
        with suppress(Timeout), _get_run_lock(directory):
            return RunStatus(None, replace(status.current_run, failure=_TERMINATED_MESSAGE))
    return status


def _write_status(directory: Path, status: RunStatus) -> None:
    write_files_atomically({directory / "run-status.json": _ADAPTER.dump_json(status)}, mode=0o600)


def _get_run_lock(directory: Path) -> FileLock:
    """Return the non-blocking lock that a run holds. The operating system releases it if the process dies."""
    return FileLock(directory / "run.lock", blocking=False)


def _lock_status(directory: Path) -> FileLock:
    """Return the lock around every use of the status and the run lock, so that a probe never blocks a starting run."""
    return FileLock(directory / "run-status.lock")
