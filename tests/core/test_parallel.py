import os
import signal
import subprocess
import sys
from pathlib import Path

import joblib
import pandas as pd
import pytest

from core.errors import MeterwatchError
from core.parallel import map_parallel, run_concurrently, use_backend
from core.pipeline import run_pipeline
from tests.support.buildings import SETTINGS, make_site, modify_readings, simulate_building

needs_processes = pytest.mark.skipif(sys.platform != "linux" or joblib.cpu_count() < 2, reason="needs Linux, two cores")

BUSY_PARENT_SCRIPT = """
import os, sys, time
from core.parallel import map_parallel, use_backend

def print_pid_and_sleep():
    os.write(1, b"%d\\n" % os.getpid())
    time.sleep(600)

with use_backend(sys.argv[1] or None):
    list(map_parallel(print_pid_and_sleep, [()] * 4))
"""


def raise_error(number):
    raise MeterwatchError(f"File {number} has no unit.", "unit")


def kill_worker_or_sleep(number):
    if number == 1:
        os.kill(os.getpid(), signal.SIGKILL)
    signal.pause()


def test_the_default_backend_gives_the_same_result_as_threads():
    meters = [simulate_building(name, seed=seed) for seed, name in enumerate("ABCD")]
    meters[0] = modify_readings(meters[0], "2024-06-11 18:00", "2024-06-12 05:00", 20)
    site = make_site(*meters, settings=SETTINGS)
    expected = run_pipeline(site)
    with use_backend():
        result = run_pipeline(site)
    assert result.incidents == expected.incidents != []
    pd.testing.assert_frame_equal(result.predictions["B"].frame, expected.predictions["B"].frame)


@needs_processes
def test_only_use_backend_starts_processes():
    assert set(map_parallel(os.getpid, [()] * 4)) == {os.getpid()}
    with use_backend():
        assert os.getpid() not in list(map_parallel(os.getpid, [()] * 4))
        with run_concurrently(os.getpid) as get_pid:
            assert get_pid() != os.getpid()


@needs_processes
def test_a_killed_worker_fails_the_run_while_other_workers_are_busy():
    with use_backend():
        with pytest.raises(MeterwatchError, match="worker process was terminated"):
            list(map_parallel(kill_worker_or_sleep, [(number,) for number in range(4)]))
        assert list(map_parallel(abs, [(-number,) for number in range(4)])) == [0, 1, 2, 3]


def test_an_error_keeps_its_message_and_parameter():
    with use_backend(), pytest.raises(MeterwatchError, match="has no unit") as raised:
        list(map_parallel(raise_error, [(number,) for number in range(4)]))
    assert raised.value.parameter == "unit"
    raises_error = pytest.raises(MeterwatchError, match="File 1 has no unit")
    with use_backend(), run_concurrently(lambda: raise_error(1)) as get_result, raises_error:
        get_result()


def test_an_unknown_backend_is_refused():
    with pytest.raises(MeterwatchError, match="backend 'lokki' cannot be used"), use_backend("lokki"):
        pass


@needs_processes
@pytest.mark.parametrize(("backend", "signal_name"), [("", "SIGTERM"), ("", "SIGKILL"), ("loky", "SIGKILL")])
def test_busy_workers_exit_when_the_parent_is_killed(backend, signal_name):
    command = [sys.executable, "-c", BUSY_PARENT_SCRIPT, backend]
    with subprocess.Popen(
        command, cwd=Path(__file__).parents[2], stdout=subprocess.PIPE, start_new_session=True
    ) as parent:
        worker_pids = {int(parent.stdout.readline()) for _ in range(2)}
        parent.send_signal(signal.Signals[signal_name])
        try:
            parent.communicate(timeout=60)  # returns once every process that inherited the pipe has exited
        except subprocess.TimeoutExpired:
            os.killpg(parent.pid, signal.SIGKILL)
            pytest.fail("A worker outlived its parent.")
    assert len(worker_pids - {parent.pid}) == 2


@pytest.mark.parametrize(
    ("backend", "scheduler", "message"),
    [("dask", None, "needs the address"), ("loky", "tcp://127.0.0.1", "cannot be combined")],
)
def test_a_backend_that_conflicts_with_the_scheduler_is_refused(backend, scheduler, message):
    with pytest.raises(MeterwatchError, match=message), use_backend(backend, scheduler):
        pass
