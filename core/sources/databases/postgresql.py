"""Read-only queries on PostgreSQL.

A query runs as a cursor, in a read-only transaction that is never committed. DECLARE takes only a SELECT, and the
extended protocol only one statement, so a query cannot end that transaction.
"""

import math
import socket
import ssl
import tempfile
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from datetime import datetime
from pathlib import Path
from threading import Event, Thread
from typing import Any

import psycopg
from psycopg import errors

from ...errors import MeterwatchError, require
from .. import limits
from ..protocol import CA_FIELD, Request, TransientError
from ..tls import create_ssl_context
from . import NOT_READ_ONLY, Cursor, build_timeout_error, get_query_timeout_seconds

PLACEHOLDER = "($1::timestamptz)"
_POLL_SECONDS = 0.2
_CONFIGURE_TRANSACTION = """
SELECT set_config('TimeZone', %s, true), set_config('statement_timeout', %s, true), set_config('DateStyle', 'ISO', true)
"""
_DROP_SUPERUSER = """
SELECT set_config('row_security', 'off', true), set_config('role', rolname, true)
FROM pg_roles WHERE rolname = 'pg_read_all_data' AND current_setting('is_superuser') = 'on'
"""
"""A read-only transaction lets a superuser call functions that read and write the server's files.

With row_security off, a policy that would hide rows from the new role raises an error instead.
"""
_CONNECTION_ERRORS = (
    ("password authentication failed", "password", "The database refused the user name or the password."),
    ("does not support SSL", "encryption", "The database does not offer TLS. Enable it, or set Encryption to None."),
    ("certificate verify failed", CA_FIELD.name, "The database's certificate is untrusted or has expired."),
    ("does not match host name", "host", "The database's certificate is for another host name."),
    ("pg_hba.conf", "host", "The database's pg_hba.conf does not admit this machine, user and encryption."),
    ("does not exist", "database", "The server has no database or user of that name."),
)
"""libpq gives a failed connection no error code, only text."""


@contextmanager
def execute_query(request: Request, query: str, since: datetime) -> Iterator[Cursor]:
    try:
        with closing(_connect(request)) as connection, _disconnect_on_cancel(request, connection):
            connection.read_only = True
            connection.execute(_CONFIGURE_TRANSACTION, [request.timezone, f"{get_query_timeout_seconds()}s"])
            connection.execute(_DROP_SUPERUSER)
            with psycopg.RawServerCursor(connection, "meterwatch") as cursor:
                yield cursor.execute(query, [since])
    except errors.QueryCanceled:
        raise build_timeout_error() from None
    except psycopg.Error as error:
        reason = error.diag.message_primary or str(error).partition("\n")[0]
        if isinstance(error, psycopg.OperationalError):
            raise TransientError(f"The database interrupted the query ({reason}).") from None
        is_write = isinstance(error, errors.ReadOnlySqlTransaction | errors.FeatureNotSupported | errors.SyntaxError)
        raise MeterwatchError(f"The query failed ({reason})." + f" {NOT_READ_ONLY}" * is_write, "query") from None


@contextmanager
def _disconnect_on_cancel(request: Request, connection: psycopg.Connection[Any]) -> Iterator[None]:
    """libpq has no read timeout, so a server that stops responding would block its thread for good."""
    finished, duplicate = Event(), socket.socket(fileno=socket.dup(connection.fileno()))

    def watch_request() -> None:
        with duplicate, suppress(OSError):
            while not finished.wait(_POLL_SECONDS):
                if request.cancelled.is_set():
                    duplicate.shutdown(socket.SHUT_RDWR)

    Thread(target=watch_request, daemon=True).start()
    try:
        yield
    finally:
        finished.set()


def _connect(request: Request) -> psycopg.Connection[Any]:
    """Use only the source's own credentials, never this machine's: no Unix socket, .pgpass, certificate or ticket."""
    values, timeout_seconds = request.values, math.ceil(limits.TIMEOUT_SECONDS)
    require(not set(values["host"]) & set("/\\@,"), "host", "a host name or an IP address", values["host"])
    try:
        with tempfile.TemporaryDirectory() as directory:
            ca_path = Path(directory, "ca.pem")
            ca_path.write_text(_get_trusted_certificates(request), "utf-8")
            return psycopg.connect(
                host=values["host"],
                port=values["port"],
                dbname=values["database"],
                user=values["user"],
                password=values["password"],
                sslmode="disable" if values["encryption"] == "None" else "verify-full",
                sslrootcert=str(ca_path),
                sslcertmode="disable",
                gssencmode="disable",
                require_auth="!gss,!sspi",
                connect_timeout=timeout_seconds,
                keepalives_idle=timeout_seconds,
                client_encoding="UTF8",
                application_name="Meterwatch",
            )
    except errors.ConnectionTimeout:
        raise TimeoutError from None
    except psycopg.OperationalError as error:
        for text, parameter, message in _CONNECTION_ERRORS:
            if text in str(error):
                raise MeterwatchError(message, parameter) from None
        reason = str(error).partition("\n")[0].rpartition("failed: ")[2]
        raise TransientError(f"The database could not be reached ({reason}). Check the host and the port.") from None


def _get_trusted_certificates(request: Request) -> str:
    """Return as PEM the authorities that the other connectors trust. libpq takes only a file."""
    certificates = create_ssl_context(request).get_ca_certs(binary_form=True)
    return request.values.get(CA_FIELD.name) or "".join(map(ssl.DER_cert_to_PEM_cert, certificates))
