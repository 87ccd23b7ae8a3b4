"""Time each source on loopback, through Python and `meterwatch run`: `python -m benchmarks.sources --help`.

The readings are simulated. Octopus is a mock, and so is Home Assistant unless the tests' real one is installed. The
servers share this machine's cores. A kind whose server is not installed is skipped.
"""

import argparse
import os
import shutil
import sqlite3
import ssl
import subprocess
import sys
import time
from contextlib import closing, contextmanager
from email.message import EmailMessage
from pathlib import Path
from tempfile import TemporaryDirectory

import pandas as pd
from imapclient import IMAPClient

from benchmarks.scale import simulate_readings
from core import api
from core.service.workspace import Workspace
from tests.support.https_server import ACCOUNT, API_KEY, OctopusMock, respond_with, serve_https
from tests.support.servers import dovecot, openssh, postgresql
from tests.support.servers.home_assistant import import_statistics, run_home_assistant
from tests.support.servers.process import HOST, PASSWORD, USER
from tests.support.tls import create_certificates

SIZES = {"small": (1, 30), "large": (20, 728)}
"""The number of meters and of days. A file of SFTP or IMAP holds one week."""
QUERY = "SELECT meter, timestamp, kwh FROM readings WHERE timestamp >= :since ORDER BY timestamp"
SITE_NAME, SENDER = "Benchmark", "data@supplier.example"


def simulate_recent_readings(meter_count, day_count):
    frame = simulate_readings(meter_count).iloc[-24 * day_count :].interpolate(limit_direction="both")
    index = pd.date_range(end=pd.Timestamp.now("UTC").normalize(), periods=len(frame) + 1, freq="h", name="timestamp")
    return frame.set_axis(index[:-1])


def split_into_files(frame):
    weeks = (frame.iloc[start : start + 168] for start in range(0, len(frame), 168))
    return {f"readings-{week.index[0]:%Y-%m-%d}.csv": week.to_csv().encode() for week in weeks}


def list_rows(frame):
    times = frame.index.strftime("%Y-%m-%d %H:%M:%S")
    return [(name.removesuffix(" (kWh)"), *row) for name in frame for row in zip(times, frame[name], strict=True)]


@contextmanager
def serve_file(frame, _):
    with serve_https(respond_with(frame.to_csv())) as server:
        yield "https", {"url": server.url, "ca_certificate": server.ca_pem}


@contextmanager
def serve_octopus(frame, _):
    halves = pd.concat([frame, frame.shift(freq="30min")]).sort_index() / 2
    points = {("import", str(number)): {"S": halves[name]} for number, name in enumerate(halves, 1000)}
    with serve_https(OctopusMock(points)) as server:
        values = {"url": server.url, "ca_certificate": server.ca_pem, "account": ACCOUNT, "api_key": API_KEY}
        yield "octopus", values | {"meters": "\n".join(number for _, number in points)}


@contextmanager
def serve_sftp(frame, _):
    with openssh.run_openssh() as server:
        for name, content in split_into_files(frame).items():
            (server.home / name).write_bytes(content)
            (server.home / name).chmod(0o644)
            os.utime(server.home / name, (0, time.time() - 86400))  # a recent file is first watched for growth
        yield "sftp", {"host": HOST, "port": server.port, "user": USER, "password": PASSWORD}


@contextmanager
def serve_imap(frame, directory):
    certificates = create_certificates(directory)
    with dovecot.run_dovecot(certificates.server_pem) as server:
        context = ssl.create_default_context(cadata=certificates.ca_pem)
        with IMAPClient(HOST, server.port, ssl_context=context) as client:
            client.plain_login(USER, PASSWORD)
            for name, content in split_into_files(frame).items():
                (message := EmailMessage())["From"] = SENDER
                message.add_attachment(content, "text", "csv", filename=name)
                client.append("INBOX", message.as_bytes())
        values = {"host": HOST, "port": server.port, "user": USER, "password": PASSWORD, "senders": SENDER}
        yield "imap", values | {"ca_certificate": certificates.ca_pem}


@contextmanager
def serve_sqlite(frame, directory):
    with closing(sqlite3.connect(path := directory / "readings.db")) as connection, connection:
        connection.execute("CREATE TABLE readings (meter, timestamp, kwh)")
        connection.executemany("INSERT INTO readings VALUES (?, ?, ?)", list_rows(frame))
    yield "sql", {"driver": "SQLite", "path": path, "query": QUERY}


@contextmanager
def serve_postgresql(frame, directory):
    certificates = create_certificates(directory)
    with postgresql.run_postgresql(certificates.server_pem) as server:
        server.execute("CREATE TABLE readings (meter text, timestamp timestamp, kwh numeric)")
        server.execute(f"INSERT INTO readings VALUES {', '.join(map(repr, list_rows(frame)))}")
        values = {"host": HOST, "port": server.port, "database": postgresql.DATABASE, "query": QUERY}
        yield "sql", values | {"user": USER, "password": PASSWORD, "ca_certificate": certificates.ca_pem}


@contextmanager
def serve_home_assistant(frame, _):
    with run_home_assistant() as server:
        statistic_ids = [f"sensor.building_{number}" for number in range(frame.shape[1])]
        for statistic_id, name in zip(statistic_ids, frame, strict=True):
            import_statistics(server, statistic_id, frame[name].cumsum())
        yield "home_assistant", {"url": server.url, "token": server.token, "meters": "\n".join(statistic_ids)}


SERVERS = {
    "https": serve_file,
    "octopus": serve_octopus,
    "sftp": serve_sftp,
    "imap": serve_imap,
    "sqlite": serve_sqlite,
    "postgresql": serve_postgresql,
    "home_assistant": serve_home_assistant,
}
PROGRAMS = {"sftp": openssh, "imap": dovecot, "postgresql": postgresql}


def time_python(workspace_directory):
    start = time.perf_counter()
    [result] = api.fetch_sources(SITE_NAME, workspace_directory)
    assert not result.error, result.error
    return time.perf_counter() - start


def time_command(workspace_directory):
    """Return the seconds until `run` logs the source's result. The evaluation that follows is not counted."""
    command = [sys.executable, "-m", "core.cli", "run", "--workspace", workspace_directory, "--keep-backups", "0"]
    start = time.perf_counter()
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        line, seconds = process.stderr.readline(), time.perf_counter() - start
        output = line + process.stderr.read()
    assert line.startswith(f"{SITE_NAME}: Source ") and process.returncode == 0, output
    return seconds


def measure_source(server_name, size):
    frame = simulate_recent_readings(*SIZES[size])
    with TemporaryDirectory() as name, SERVERS[server_name](frame, directory := Path(name)) as (kind, values):
        api.add_source(SITE_NAME, kind, "Supplier", values, timezone="UTC", workspace=directory / "python")
        shutil.copytree(directory / "python", directory / "command")
        seconds = [time_python(directory / "python") for _ in range(2)]
        seconds += [time_command(directory / "command") for _ in range(2)]
        meters = Workspace(directory / "command").get_site(SITE_NAME).load_site().meters.values()
        stored_kwh = sum(meter.readings.sum() for meter in meters)
        # Home Assistant has no change for the first hour of a sum.
        assert frame.iloc[1:].sum().sum() - 1 < stored_kwh < frame.sum().sum() + 1, "The stored total differs."
    reading_count = sum(meter.readings.count() for meter in meters)
    print(f"{server_name:<15}{reading_count:>9,}", *(f"{each:>12.2f} s" for each in seconds), flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--servers", nargs="+", choices=SERVERS, default=list(SERVERS))
    parser.add_argument("--sizes", nargs="+", choices=SIZES, default=list(SIZES))
    arguments = parser.parse_args()
    titles = "Python, first", "Python, again", "run, first", "run, again"
    print(f"{'':<15}{'readings':>9}", *(f"{title:>14}" for title in titles))
    for server_name in arguments.servers:
        if server_name in PROGRAMS and not PROGRAMS[server_name].is_installed():
            print(f"{server_name:<15}skipped: its server is not installed")
            continue
        for size in arguments.sizes:
            measure_source(server_name, size)


if __name__ == "__main__":
    main()
