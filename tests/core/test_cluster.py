"""Runs on a real Dask cluster of two single-threaded worker processes, on loopback."""

import os
import signal
import socket
import sys
from pathlib import Path

import joblib
import pandas as pd
import pytest
from typer.testing import CliRunner

from core.cli import app
from core.errors import MeterwatchError
from core.parallel import map_parallel, use_backend
from core.pipeline import run_pipeline
from core.service.workspace import Workspace
from core.storage.evaluation_cache import EvaluationCache
from tests.support.buildings import (
    SETTINGS,
    TIMEZONE,
    make_site,
    modify_readings,
    parse_local_time,
    simulate_building,
    truncate_meter,
)

distributed = pytest.importorskip("distributed", reason="needs the cluster extra")

METERS = [simulate_building(name, seed=seed) for seed, name in enumerate("ABCD")]
METERS[0] = modify_readings(METERS[0], "2024-06-11 18:00", "2024-06-12 05:00", 20)
SITE = make_site(*METERS, settings=SETTINGS)


def start_cluster(worker_count):
    return distributed.LocalCluster(
        n_workers=worker_count,
        threads_per_worker=1,
        host="127.0.0.1",
        dashboard_address=None,
        silence_logs=50,
        scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
    )


@pytest.fixture(scope="module")
def cluster():
    with start_cluster(2) as started:
        yield started


def count_tasks(cluster):
    return cluster.scheduler.n_tasks


def assert_same_result(result, expected):
    assert result.failures == {}
    assert result.incidents == expected.incidents != []
    for name, prediction in expected.predictions.items():
        pd.testing.assert_frame_equal(result.predictions[name].frame, prediction.frame, check_exact=True)


def test_check_and_run_use_the_cluster_and_match_one_machine(cluster, tmp_path):
    path, scheduler = tmp_path / "readings.csv", ["--scheduler", cluster.scheduler_address]
    pd.DataFrame({f"{meter.name} (kWh)": meter.readings for meter in METERS}).rename_axis("timestamp").to_csv(path)
    service = Workspace(tmp_path / "workspace").create_site("Site", TIMEZONE)
    (service.inbox_directory / path.name).write_bytes(path.read_bytes())
    check = ["check", str(path), "--timezone", TIMEZONE, "--out"]
    for arguments, uses_cluster in [
        ([*check, str(tmp_path / "local")], False),
        ([*check, str(tmp_path / "remote"), *scheduler], True),
        (["run", "--workspace", str(tmp_path / "workspace"), *scheduler], True),
    ]:
        task_count = count_tasks(cluster)
        assert CliRunner().invoke(app, arguments, catch_exceptions=False).exit_code == 0
        assert (count_tasks(cluster) > task_count) == uses_cluster
    for name in ("predictions.csv", "incidents.csv"):
        local = (tmp_path / "local" / name).read_bytes()
        assert (tmp_path / "remote" / name).read_bytes() == local
        assert local.count(b"\n") > 1


def test_a_run_resumes_on_the_cluster_from_the_cache_of_the_client(cluster, tmp_path):
    earlier = make_site(*(truncate_meter(each, parse_local_time("2024-07-21")) for each in METERS), settings=SETTINGS)
    with use_backend(scheduler=cluster.scheduler_address):
        run_pipeline(earlier, cache=EvaluationCache(tmp_path, earlier))
        write_times = {path: path.stat().st_mtime_ns for path in tmp_path.glob("models/*/*")}
        result = run_pipeline(SITE, cache=EvaluationCache(tmp_path, SITE))
    assert_same_result(result, run_pipeline(SITE))
    assert len(write_times) == len(METERS)
    assert [path.stat().st_mtime_ns for path in write_times] == [*write_times.values()]  # nothing was refitted


def test_the_dask_backend_of_joblib_finishes(cluster):
    with distributed.Client(cluster), joblib.parallel_config("dask"):
        result = run_pipeline(SITE)
    assert_same_result(result, run_pipeline(SITE))


def test_a_worker_killed_during_a_job_changes_nothing(cluster, tmp_path, monkeypatch):
    expected, marker_path = run_pipeline(SITE), tmp_path / "killed"

    def kill_worker_once(*arguments):
        from core.pipeline.predictions import _predict_changed_rows

        if not marker_path.exists():
            marker_path.write_text(str(os.getpid()))
            os.kill(os.getpid(), signal.SIGKILL)
        return _predict_changed_rows(*arguments)

    monkeypatch.setattr("core.pipeline.predictions._predict_changed_rows", kill_worker_once)
    with use_backend(scheduler=cluster.scheduler_address):
        assert_same_result(run_pipeline(SITE), expected)
    assert int(marker_path.read_text()) != os.getpid()


def test_results_keep_their_order_and_errors_their_type(cluster):
    with use_backend(scheduler=cluster.scheduler_address):
        assert list(map_parallel(abs, [(-number,) for number in range(30)])) == list(range(30))
        with pytest.raises(FileNotFoundError):
            list(map_parallel(Path.read_text, [(Path("no such file"),)]))


def test_a_worker_with_another_version_is_refused(cluster, monkeypatch):
    client_pid = os.getpid()
    monkeypatch.setattr("core.cluster.version", lambda _: "2" if os.getpid() == client_pid else "1")
    error = pytest.raises(MeterwatchError, match="needs Meterwatch 2, and has version 1")
    with error, use_backend(scheduler=cluster.scheduler_address):
        pass


def test_a_cluster_without_workers_is_reported(monkeypatch):
    monkeypatch.setattr("core.cluster.WORKER_TIMEOUT_SECONDS", 0.2)
    error = pytest.raises(MeterwatchError, match="has had no worker")
    with start_cluster(0) as empty, error, use_backend(scheduler=empty.scheduler_address):
        pass


@pytest.mark.parametrize("address", ["tcp://127.0.0.1:{port}", "nonsense://127.0.0.1:{port}", "tcp://127.0.0.1:x"])
def test_an_unusable_address_is_reported(address, monkeypatch):
    monkeypatch.setattr("core.cluster.CONNECT_TIMEOUT_SECONDS", 0.2)
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))  # it does not listen
        error = pytest.raises(MeterwatchError, match="Cannot connect")
        with error as raised, use_backend(scheduler=address.format(port=reserved.getsockname()[1])):
            pass
    assert raised.value.parameter == "scheduler"


def test_the_missing_extra_is_named(monkeypatch):
    monkeypatch.delitem(sys.modules, "core.cluster", raising=False)
    monkeypatch.setitem(sys.modules, "distributed", None)
    with pytest.raises(MeterwatchError, match="pip install distributed"), use_backend(scheduler="tcp://127.0.0.1"):
        pass
