"""The schedule, the run's status and its health, with an injected clock."""

import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from datetime import UTC, datetime, time, timedelta
from threading import Event
from time import monotonic, sleep
from zoneinfo import ZoneInfo

import pandas as pd
import pytest

from core.daily_run import run_daily
from core.domain.run_settings import RunSchedule, RunSettings
from core.errors import MeterwatchError
from core.service import scheduler
from core.service.health import check_health
from core.service.scheduler import is_run_due, load_run_settings, run_scheduler, save_schedule, start_run
from core.service.workspace import Workspace
from core.storage.backup import list_daily_backups
from core.storage.run_status import read_run_status, record_run
from tests.support.browser import ROOT
from tests.support.storage import format_csv, import_meters, load_values, make_meter, simulate_building

OSLO = "Europe/Oslo"
BLOCKING_RUN = """
import pathlib, sys
from core.storage.run_status import record_run
with record_run(pathlib.Path(sys.argv[1]), "command") as recorder:
    recorder.report_progress("Judging meters", 0.4)
    print(flush=True)
    sys.stdin.read()
"""


@dataclass
class FakeClock:
    now: datetime = datetime(2024, 6, 3, 12, tzinfo=UTC)

    def __call__(self):
        return self.now

    def advance(self, **duration):
        self.now += timedelta(**duration)


@pytest.fixture
def clock():
    return FakeClock()


@pytest.fixture
def workspace(tmp_path):
    return Workspace(tmp_path)


def record_empty_run(workspace, clock, trigger="command"):
    with record_run(workspace.directory, trigger, clock):
        pass


def simulate_polling(workspace, clock, hours, timezone=OSLO):
    """Poll every 30 minutes, and return the local times at which a run was due."""
    run_times = []
    for _ in range(2 * hours):
        clock.advance(minutes=30)
        if is_run_due(workspace, clock):
            record_empty_run(workspace, clock, "schedule")
            run_times.append(f"{clock().astimezone(ZoneInfo(timezone)):%d %H:%M%z}")
    return run_times


def wait_for_last_run(workspace):
    deadline = monotonic() + 120
    while not (run := read_run_status(workspace.directory).last_run):
        assert monotonic() < deadline
        sleep(0.05)
    return run


def get_state(workspace, clock):
    return check_health(workspace, clock=clock).state


def test_nothing_is_due_until_a_schedule_is_saved_and_its_time_comes(workspace, clock):
    assert load_run_settings(workspace) == RunSettings(schedule=None)
    assert simulate_polling(workspace, clock, 24) == []
    save_schedule(workspace, time(6, 30), OSLO, clock)  # at 14:00, so that day's time has passed
    assert simulate_polling(workspace, clock, 48) == ["05 06:30+0200", "06 06:30+0200"]
    save_schedule(workspace, None, OSLO, clock)
    assert simulate_polling(workspace, clock, 24) == []


@pytest.mark.parametrize(
    ("start", "local_time", "timezone", "expected"),
    [
        ("2024-03-29", time(2, 30), OSLO, ["30 02:30+0100", "31 03:30+0200", "01 02:30+0200"]),
        ("2024-10-25", time(2, 30), OSLO, ["26 02:30+0200", "27 02:30+0200", "28 02:30+0100"]),
        ("2024-10-25", time(6, 30), OSLO, ["26 06:30+0200", "27 06:30+0100", "28 06:30+0100"]),
        ("2024-09-06", time(0), "America/Santiago", ["07 00:00-0400", "08 01:00-0300", "09 00:00-0300"]),
    ],
)
def test_one_run_is_due_each_day_across_a_clock_change(workspace, start, local_time, timezone, expected):
    clock = FakeClock(datetime.fromisoformat(f"{start}T12:00Z"))
    save_schedule(workspace, local_time, timezone, clock)
    assert simulate_polling(workspace, clock, 72, timezone) == expected


def test_missed_days_are_caught_up_once(workspace, clock):
    save_schedule(workspace, time(6, 30), OSLO, clock)
    clock.advance(days=5)
    save_schedule(workspace, time(6, 30), OSLO, clock)  # saving the same schedule must not cancel the missed run
    assert simulate_polling(workspace, clock, 24) == ["08 14:30+0200", "09 06:30+0200"]


def test_a_run_from_cron_counts_only_if_it_started_after_the_scheduled_time(workspace, clock):
    save_schedule(workspace, time(15), OSLO, clock)
    with record_run(workspace.directory, "command", clock):
        clock.advance(hours=2)
        assert not is_run_due(workspace, clock)
    assert is_run_due(workspace, clock) and get_state(workspace, clock) == "ok"
    record_empty_run(workspace, clock)
    assert not is_run_due(workspace, clock)


def test_a_run_under_a_wrong_clock_does_not_suspend_the_schedule(workspace, clock):
    save_schedule(workspace, time(6, 30), OSLO, clock)
    record_empty_run(workspace, FakeClock(datetime(2090, 1, 1, tzinfo=UTC)))
    assert simulate_polling(workspace, clock, 24) == ["04 06:30+0200"]


def test_a_schedule_saved_under_a_wrong_clock_runs_once_a_day(workspace, clock):
    save_schedule(workspace, time(6, 30), OSLO, FakeClock(datetime(2090, 1, 1, tzinfo=UTC)))
    assert simulate_polling(workspace, clock, 24) == ["03 14:30+0200", "04 06:30+0200"]


def test_an_invalid_timezone_is_rejected(clock):
    with pytest.raises(MeterwatchError, match="IANA"):
        RunSchedule(time(6), "Oslo", clock())


@pytest.mark.parametrize("access", [{"read_only": True}, {"people": frozenset(["ann@example.org"])}])
def test_viewers_and_building_editors_see_the_schedule_but_cannot_change_or_start_it(workspace, clock, access):
    save_schedule(workspace, time(6, 30), OSLO, clock)
    restricted = Workspace(workspace.directory, **access)
    assert check_health(restricted, clock=clock).due_at == datetime(2024, 6, 4, 4, 30, tzinfo=UTC)
    with pytest.raises(MeterwatchError, match="ask an editor"):
        save_schedule(restricted, None, OSLO)
    with pytest.raises(MeterwatchError, match="ask an editor"):
        start_run(restricted, "button")


def test_a_restore_brings_back_the_schedule_but_not_an_older_last_run(workspace, clock, tmp_path):
    save_schedule(workspace, time(6, 30), OSLO, clock)
    workspace.write_backup(tmp_path / "backup.sqlite")
    save_schedule(workspace, None, OSLO, clock)
    clock.advance(days=3)
    record_empty_run(workspace, clock)
    workspace.restore_backup(tmp_path / "backup.sqlite")
    assert load_run_settings(workspace).schedule.local_time == time(6, 30)
    assert not is_run_due(workspace, clock)


def test_the_scheduler_thread_survives_an_error_and_starts_a_real_run(workspace, clock):
    service = workspace.create_site("School", OSLO)
    (service.inbox_directory / "new.csv").write_text(format_csv(make_meter([1, 2, 3, 2])))
    save_schedule(workspace, time(6, 30), OSLO, clock)
    clock.advance(days=1)
    errors = [OSError("The first poll fails.")]

    def read_clock():
        if errors:
            raise errors.pop()
        return clock() if not read_run_status(workspace.directory).last_started_at else datetime.now(UTC)

    with ThreadPoolExecutor() as executor:
        executor.submit(run_scheduler, stop_event := Event(), workspace.directory, read_clock, 0.05)
        try:
            run = wait_for_last_run(workspace)
        finally:
            stop_event.set()
    assert (run.trigger, run.failure, run.problems) == ("schedule", None, ())
    assert load_values(service) == [1, 2, 3, 2]


def test_another_process_blocks_a_run_shows_its_progress_and_fails_when_killed(workspace, monkeypatch):
    command = [sys.executable, "-c", BLOCKING_RUN, workspace.directory]
    with subprocess.Popen(command, cwd=ROOT, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        process.stdout.readline()
        run = read_run_status(workspace.directory).current_run
        assert (run.step, run.fraction_done) == ("Judging meters", 0.4)
        monkeypatch.setattr(scheduler, "_spawn_run", lambda *_: pytest.fail("A second run was started."))
        start_run(workspace, "button")
        with pytest.raises(MeterwatchError, match="Another run"):
            run_daily(workspace)
        assert read_run_status(workspace.directory).current_run == run
        process.kill()
    health = check_health(workspace)
    assert (health.state, health.status.current_run) == ("failed", None)
    assert "killed" in health.status.last_run.failure
    with record_run(workspace.directory, "command"):
        assert check_health(workspace).state == "failed"
    assert check_health(workspace).state == "ok"


@pytest.mark.parametrize(
    ("command", "expected"), [((sys.executable, "-c", "exit(3)"), "status 3"), (("/missing/python",), "not be created")]
)
def test_a_run_that_cannot_start_is_failed_and_is_not_retried(workspace, clock, monkeypatch, command, expected):
    save_schedule(workspace, time(6, 30), OSLO, clock)
    assert is_run_due(workspace)
    monkeypatch.setattr(scheduler, "_RUN_COMMAND", command)
    start_run(workspace, "schedule")
    assert expected in read_run_status(workspace.directory).last_run.failure
    assert not is_run_due(workspace)


def test_an_exception_is_recorded_as_a_failure(workspace):
    with pytest.raises(MeterwatchError):
        run_daily(workspace, backend="unknown")
    assert "unknown" in read_run_status(workspace.directory).last_run.failure


def test_progress_increases_through_every_site(workspace):
    for name in ("A", "B"):
        import_meters(workspace.create_site(name, OSLO), simulate_building(weeks=2))
    reports = []
    run_daily(workspace, lambda _: reports.append(read_run_status(workspace.directory).current_run))
    fractions = [each.fraction_done for each in reports]
    assert fractions == sorted(fractions) and 0 < fractions[0] < 0.5 and fractions[-1] == 1
    assert {"A: Judging meters", "B: Judging meters", "Backing up"} <= {each.step for each in reports}


def test_a_later_run_keeps_the_number_of_backups_that_the_command_set(workspace):
    workspace.create_site("School", OSLO)
    for day in range(1, 11):
        run_daily(workspace, now=pd.Timestamp(2024, 6, day, tz="UTC"), backup_count=9 if day == 1 else None)
    assert len(list_daily_backups(workspace.database)) == 9


def test_health_without_a_schedule_follows_the_age_of_the_last_run(workspace, clock):
    assert get_state(workspace, clock) == "never_run"
    record_empty_run(workspace, clock)
    clock.advance(hours=25)
    assert get_state(workspace, clock) == "ok"
    clock.advance(hours=2)
    assert get_state(workspace, clock) == "overdue"
    with record_run(workspace.directory, "command", clock):
        assert get_state(workspace, clock) == "ok"
        clock.advance(hours=27)
        assert get_state(workspace, clock) == "stalled"
    with record_run(workspace.directory, "command", clock) as recorder:
        recorder.set_problems(["A file is empty."])
    assert get_state(workspace, clock) == "problems"


def test_health_with_a_schedule_is_overdue_soon_after_a_missed_time(workspace, clock):
    save_schedule(workspace, time(15), OSLO, clock)
    clock.advance(minutes=70)
    assert get_state(workspace, clock) == "ok"
    clock.advance(minutes=10)
    assert get_state(workspace, clock) == "overdue"
