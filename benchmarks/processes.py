"""The run time and memory of a process tree. It reads /proc, so it needs Linux."""

import re
import subprocess
import time
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryFile


def list_child_pids(pid):
    return [child for path in Path(f"/proc/{pid}/task").glob("*/children") for child in path.read_text().split()]


def measure_memory_mb(pid):
    """Return the proportional set size of `pid` and its descendants, which counts shared pages once."""
    with suppress(OSError, TypeError):  # the process has just exited
        own_mb = int(re.search(r"Pss:\s+(\d+)", Path(f"/proc/{pid}/smaps_rollup").read_text())[1]) / 1000
        return own_mb + sum(map(measure_memory_mb, list_child_pids(pid)))
    return 0


def measure_command(command, env=None):
    """Run `command`, and return its seconds and its peak memory in GB, sampled twice a second."""
    start, peak_mb = time.perf_counter(), 0.0
    with TemporaryFile() as log, subprocess.Popen(command, env=env, stdout=log, stderr=log) as process:
        while process.poll() is None:
            peak_mb = max(peak_mb, measure_memory_mb(process.pid))
            with suppress(subprocess.TimeoutExpired):
                process.wait(0.5)
        log.seek(0)
        assert process.returncode == 0, log.read().decode()
    return time.perf_counter() - start, peak_mb / 1000
