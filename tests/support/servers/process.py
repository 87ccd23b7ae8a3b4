"""Running a server program on loopback, without privileges, in a temporary directory."""

import os
import shutil
import signal
import subprocess
import tempfile
import time
from contextlib import contextmanager, suppress
from pathlib import Path

from tests.support.browser import find_free_port

HOST = "127.0.0.1"
USER = "meter"
PASSWORD = 'hunter2 p@ss:/"%é'
"""Contains the characters that URLs and IMAP strings must escape."""
START_TIMEOUT_SECONDS = 120
START_ATTEMPT_COUNT = 3


def find_program(name, *directories):
    """Return the path of `name` in `directories`, on PATH or in /usr/sbin, or None."""
    return shutil.which(name, path=os.pathsep.join([*map(str, directories), *os.get_exec_path(), "/usr/sbin"]))


def get_server_account():
    """Return the passwd entry that servers run under: the current user's, or nobody's instead of root's."""
    import pwd  # POSIX only

    return pwd.getpwuid(os.geteuid()) if os.geteuid() else pwd.getpwnam("nobody")


def get_account_arguments():
    """Return the arguments of `subprocess.Popen` that select the server account."""
    account = get_server_account()
    return {} if os.geteuid() else {"user": account.pw_uid, "group": account.pw_gid, "extra_groups": []}


def write_private_file(path, content):
    """Write the text or bytes `content` to a file that only the server account can read."""
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    path.chmod(0o600)
    os.chown(path, get_server_account().pw_uid, -1)
    return path


@contextmanager
def create_server_directory():
    """Yield a directory of the server account. pytest's are closed to it, and too long for a Unix socket's path."""
    with tempfile.TemporaryDirectory(prefix="meterwatch-", dir="/tmp") as directory:
        os.chown(directory, get_server_account().pw_uid, -1)
        yield Path(directory)


@contextmanager
def run_server_process(directory, configure, is_ready, stop_signal=signal.SIGTERM, **popen_arguments):
    """Run the command that `configure(port)` returns, and yield the port once `is_ready(port, log)` is true.

    Another process may bind a free port first, so a server that exits during start-up is retried on another.
    """
    log_path = directory / "server.log"
    for _ in range(START_ATTEMPT_COUNT):
        port = find_free_port()
        with write_private_file(log_path, "").open("ab") as log:
            streams = {"stdin": subprocess.DEVNULL, "stdout": log, "stderr": log}
            arguments = {"env": {"PATH": os.defpath}, **get_account_arguments(), **streams, **popen_arguments}
            process = subprocess.Popen(configure(port), cwd=directory, process_group=0, **arguments)
        try:
            deadline = time.monotonic() + START_TIMEOUT_SECONDS
            while process.poll() is None and time.monotonic() < deadline:
                if is_ready(port, log_path.read_text(errors="replace")):
                    yield port
                    return
                time.sleep(0.02)
        finally:
            _stop_process_group(process, stop_signal)
    raise RuntimeError(f"{process.args[0]} did not start:\n{log_path.read_text(errors='replace')}")


def _stop_process_group(process, stop_signal):
    process.send_signal(stop_signal)
    with suppress(subprocess.TimeoutExpired):
        process.wait(30)
    with suppress(ProcessLookupError, PermissionError):
        os.killpg(process.pid, signal.SIGKILL)
    process.wait()
