"""Time the pipeline on a local Dask cluster of one worker, then two: `python -m benchmarks.cluster [METERS]`."""

import pickle
import sys
import time
from dataclasses import replace

import psutil
from distributed import LocalCluster

from benchmarks.scale import simulate_readings
from core.parallel import use_backend
from core.pipeline import run_pipeline
from core.service.demo import load_demo_site

WARM_UP_METER_COUNT = 4


def simulate_site(meter_count):
    demo = load_demo_site()
    template = next(meter for meter in demo.meters.values() if meter.unit == "kWh")
    readings = simulate_readings(meter_count)
    meters = {name: replace(template, name=name, readings=readings[name]) for name in readings}
    return replace(demo, meters=meters, meter_configs={}, feedback={}, bills={}, projects={})


def measure_worker_seconds():
    return sum(sum(child.cpu_times()[:2]) for child in psutil.Process().children(recursive=True))


def time_pipeline(site, worker_count):
    """Return the result. The client and the scheduler share this process, so its CPU time is the serial part."""
    cluster = LocalCluster(n_workers=worker_count, threads_per_worker=1, host="127.0.0.1", dashboard_address=None)
    with cluster, use_backend(scheduler=cluster.scheduler_address):
        run_pipeline(site.select_meters(*list(site.meters)[:WARM_UP_METER_COUNT]))
        starts = time.perf_counter(), time.process_time(), measure_worker_seconds()
        result = run_pipeline(site)
        ends = time.perf_counter(), time.process_time(), measure_worker_seconds()
    elapsed, serial, parallel = (end - start for start, end in zip(starts, ends, strict=True))
    print(
        f"Workers: {worker_count}. {elapsed:.1f} s. CPU: client and scheduler {serial:.1f} s, workers {parallel:.1f} s"
    )
    return result


def main(meter_count):
    site = simulate_site(meter_count)
    first, second = (time_pipeline(site, worker_count) for worker_count in (1, 2))
    if first.failures or first.incidents != second.incidents:
        sys.exit("A meter failed, or the two runs differ.")
    sizes = (len(pickle.dumps(each)) / meter_count / 1e6 for each in (site, first.predictions))
    print("Per meter: {:.2f} MB of readings, {:.2f} MB of predictions".format(*sizes))


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 256)
