"""Fault injection into SQLite connections."""

import itertools
import multiprocessing
import os
import signal
import sys
from contextlib import contextmanager

import pytest

from core.storage.database import Database

requires_fork = pytest.mark.skipif(sys.platform != "linux", reason="Needs fork.")


def start_process(target, *args):
    process = multiprocessing.get_context("fork").Process(target=target, args=args)
    process.start()
    return process


def wait_for_exit_code(process):
    process.join()
    return process.exitcode


def find_files_containing(directory, text):
    return [path for path in directory.rglob("*") if path.is_file() and text.encode() in path.read_bytes()]


def hook_connections(set_attribute, hook):
    """Call `hook` with each new connection. `set_attribute` is `setattr` or its monkeypatch equivalent."""
    connect = Database._open_connection

    @contextmanager
    def connect_with_hook(database):
        with connect(database) as connection:
            hook(connection)
            yield connection

    set_attribute(Database, "_open_connection", connect_with_hook)


def kill_at_statement(statement_index, operation):
    """Run `operation` in a child process that kills itself at that SQL statement, and return its exit code."""

    def run_operation():
        counter = itertools.count()

        def install_trace(connection):
            connection.execute("PRAGMA cache_size = 1")  # so that uncommitted pages reach the disk
            connection.set_trace_callback(
                lambda _: next(counter) == statement_index and os.kill(os.getpid(), signal.SIGKILL)
            )

        hook_connections(setattr, install_trace)
        operation()

    return wait_for_exit_code(start_process(run_operation))
