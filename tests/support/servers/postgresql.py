"""A PostgreSQL cluster whose only user is a superuser, so that no privilege check protects its data."""

import signal
import subprocess
from contextlib import contextmanager
from pathlib import Path
from types import SimpleNamespace

import psycopg

from tests.support.servers.process import (
    HOST,
    PASSWORD,
    USER,
    create_server_directory,
    find_program,
    get_account_arguments,
    run_server_process,
    write_private_file,
)

REQUIREMENT = "PostgreSQL's server (Debian: postgresql)"
DATABASE = "postgres"


def _find_initdb():
    return find_program("initdb", *sorted(Path("/usr/lib/postgresql").glob("*/bin"), reverse=True))


def is_installed():
    return bool(initdb := _find_initdb()) and Path(initdb).resolve().with_name("postgres").exists()


@contextmanager
def run_postgresql(certificate_pem):
    """Yield a server with a `port` and `execute(statement, parameters)`. TLS is optional."""
    with create_server_directory() as directory:
        initdb, data = Path(_find_initdb()).resolve(), directory / "data"
        password_path = write_private_file(directory / "password", PASSWORD)
        options = ["--no-sync", "--no-locale", "--encoding=UTF8", "--auth=scram-sha-256", f"--pwfile={password_path}"]
        command = [initdb, *options, f"--username={USER}", data]
        subprocess.run(command, check=True, cwd=directory, env={}, stdout=subprocess.DEVNULL, **get_account_arguments())
        certificate_path = write_private_file(directory / "server.pem", certificate_pem)
        settings = {
            "listen_addresses": HOST,
            "unix_socket_directories": "",
            "fsync": "off",
            "shared_buffers": "16MB",
            "dynamic_shared_memory_type": "mmap",
            "timezone": "Asia/Tokyo",
            "ssl": "on",
            "ssl_cert_file": certificate_path,
            "ssl_key_file": certificate_path,
        }

        def configure(port):
            flags = [f"--{name}={value}" for name, value in (settings | {"port": port}).items()]
            return [initdb.with_name("postgres"), "-D", data, *flags]

        def execute(statement, parameters=None):
            address = {"host": HOST, "port": port, "dbname": DATABASE, "sslmode": "disable"}
            with psycopg.connect(user=USER, password=PASSWORD, **address) as connection:
                cursor = connection.execute(statement, parameters)
                return cursor.fetchall() if cursor.description else None

        with run_server_process(directory, configure, lambda _, log: "ready to accept" in log, signal.SIGINT) as port:
            yield SimpleNamespace(port=port, execute=execute, directory=directory)
