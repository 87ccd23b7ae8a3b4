"""Time `--help`, and `check` on 30 and on 300 simulated meters: `python -m benchmarks.commands`, on Linux."""

import subprocess
import sys
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from timeit import repeat

from benchmarks.dashboard import print_timing
from benchmarks.processes import measure_command
from benchmarks.scale import simulate_readings
from core.service import demo

METERWATCH = Path(sys.executable).with_name("meterwatch")


def time_check(meter_count, directory):
    simulate_readings(meter_count).to_csv(directory / "readings.csv")
    options = ["--timezone", demo.TIMEZONE, "--holidays", "US", "--weather", demo.DATA_DIRECTORY / "weather.csv"]
    return measure_command([METERWATCH, "check", directory / "readings.csv", *options, "--out", directory])


if __name__ == "__main__":
    help_seconds = repeat(
        lambda: subprocess.run([METERWATCH, "--help"], capture_output=True, check=True), number=1, repeat=9
    )
    print_timing("--help", median(help_seconds), 0.3)
    with TemporaryDirectory() as temporary_path:
        small_seconds, _ = time_check(30, Path(temporary_path))
        print_timing("check, 30 meters", small_seconds, "none set")
        large_seconds, gigabytes = time_check(300, Path(temporary_path))
        print_timing(
            f"check, 300 meters ({large_seconds / small_seconds:.1f} times, {gigabytes:.2f} GB)",
            large_seconds,
            "11 times, and 2.5 GB",
        )
