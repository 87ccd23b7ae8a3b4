"""Time the reader against pandas on clean CSV files: python benchmarks/reading.py [MEGABYTES] [--cpu]

pandas reads the file and parses its times, given their format. Meterwatch goes on to finished meters.
"""

import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv
from meterwatch.core.io.meter_files import read_meter_files

TIMEZONE = "Europe/Berlin"
ISO_FORMAT, GERMAN_FORMAT = "%Y-%m-%d %H:%M:%S", "%d.%m.%Y %H:%M"


def generate_layouts(megabytes: float) -> Iterator[tuple[str, pd.DataFrame, str]]:
    rng = np.random.default_rng(0)

    def format_timestamps(count: int, step: str, timezone: str, time_format: str) -> np.ndarray:
        times = pa.array(
            pd.date_range("1996-01-01", periods=count, freq=step, tz=timezone).tz_localize(None).as_unit("s")
        )
        return np.asarray(pa.compute.strftime(times, time_format))

    hours = format_timestamps(2 * 8760, "h", "UTC", "%Y-%m-%dT%H:%M:%SZ")
    meters = [f"building-{number:04}" for number in range(max(1, round(megabytes * 1e6 / 46 / len(hours))))]
    count = len(meters) * len(hours)
    long = {"meter": np.repeat(meters, len(hours)), "timestamp": np.tile(hours, len(meters))}
    long |= {"kwh": rng.gamma(4, 9, count).round(2), "temperature_c": rng.normal(8, 6, count).round(1)}
    yield f"long, {len(meters)} meters", pd.DataFrame(long), "ISO8601"

    for name, width, step, time_format in (
        ("wide", 50, "15min", ISO_FORMAT),
        ("narrow", 2, "5min", ISO_FORMAT),
        ("day first", 8, "5min", GERMAN_FORMAT),
    ):
        count = int(megabytes * 1e6 / (20 + 6.9 * width))
        columns = {f"Meter {number} (kW)": rng.gamma(4, 9, count).round(3) for number in range(width)}
        yield (
            f"{name}, {width} meters",
            pd.DataFrame({"timestamp": format_timestamps(count, step, TIMEZONE, time_format), **columns}),
            time_format,
        )


def read_with_pandas(path: Path, time_format: str) -> object:
    return pd.to_datetime(pd.read_csv(path)["timestamp"], format=time_format)


def measure_min_seconds(function: Callable[[], object], clock: Callable[[], float]) -> float:
    def measure_once() -> float:
        start = clock()
        function()
        return clock() - start

    return min(measure_once(), measure_once())


def main(megabytes: float, clock: Callable[[], float]) -> None:
    print(f"{'layout':22}{'MB':>5}{'pandas s':>10}{'ours s':>8}{'ratio':>7}")
    with tempfile.TemporaryDirectory() as directory:
        path = Path(directory, "readings.csv")
        for name, frame, time_format in generate_layouts(megabytes):
            options = pyarrow.csv.WriteOptions(quoting_style="none")
            pyarrow.csv.write_csv(pa.Table.from_pandas(frame, preserve_index=False), path, options)
            pandas_s = measure_min_seconds(partial(read_with_pandas, path, time_format), clock)
            reader_s = measure_min_seconds(partial(read_meter_files, [path], TIMEZONE), clock)
            size_mb = path.stat().st_size / 1e6
            print(f"{name:22}{size_mb:5.0f}{pandas_s:10.2f}{reader_s:8.2f}{reader_s / pandas_s:7.2f}", flush=True)


if __name__ == "__main__":
    sizes = [float(argument) for argument in sys.argv[1:] if argument != "--cpu"]
    main(sizes[0] if sizes else 100, time.process_time if "--cpu" in sys.argv else time.perf_counter)
