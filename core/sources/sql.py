"""The rows of a read-only SQL query on PostgreSQL or SQLite."""

import csv
import io
import re
from collections.abc import Iterator
from contextlib import AbstractContextManager
from dataclasses import replace
from datetime import datetime, time, timedelta
from decimal import Decimal
from importlib import import_module
from typing import cast
from zoneinfo import ZoneInfo

from ..errors import MeterwatchError
from ..io.read_options import ReadOptions
from . import limits
from .databases import Cursor, Driver
from .protocol import CA_FIELD, Field, Request, SetUp, SourceFile

_POSTGRESQL, _SQLITE = ("driver", "PostgreSQL"), ("driver", "SQLite")
FIELDS = (
    Field("driver", "Database type", "choice", "PostgreSQL", choices=("PostgreSQL", "SQLite"), is_destination=True),
    Field("path", "Database file", help="An absolute path on the machine that runs Meterwatch.", shown_if=_SQLITE),
    Field("host", "Host", is_destination=True, shown_if=_POSTGRESQL),
    Field("port", "Port", "port", default="5432", is_destination=True, shown_if=_POSTGRESQL),
    Field("database", "Database", is_destination=True, shown_if=_POSTGRESQL),
    Field("user", "User name", is_destination=True, shown_if=_POSTGRESQL),
    Field("password", "Password", is_secret=True, shown_if=_POSTGRESQL),
    Field(
        "encryption",
        "Encryption",
        "choice",
        "TLS",
        help="With None, the readings cross the network unencrypted and the server's identity is not verified.",
        choices=("TLS", "None"),
        is_destination=True,
        shown_if=_POSTGRESQL,
    ),
    replace(CA_FIELD, shown_if=_POSTGRESQL),
    Field(
        "query",
        "Query",
        "multiline",
        help="Such as: SELECT meter, timestamp, kwh FROM readings WHERE timestamp >= :since ORDER BY timestamp",
    ),
)
BATCH_ROW_COUNT = 10_000
"""The number of rows in one request to the database."""
PAGE_BYTES = 50_000_000
"""The size at which the rows so far are imported."""
_TOKEN_PATTERN = re.compile(r"""'[^']*'|"[^"]*"|--[^\n]*|/\*.*?\*/|::|(?P<since>:since\b)""", re.DOTALL | re.IGNORECASE)


def set_up(request: Request) -> SetUp:
    with _execute_query(request) as cursor:
        columns, has_rows = _get_column_names(cursor), bool(cursor.fetchmany(1))
    notes = [f"The query returns the columns {', '.join(columns)}."]
    return SetUp(notes if has_rows else [*notes, f"It has no rows for :since = {_compute_since(request)}."])


def fetch_files(request: Request) -> Iterator[SourceFile]:
    page, options = io.StringIO(), ReadOptions()
    with _execute_query(request) as cursor:
        while rows := cursor.fetchmany(BATCH_ROW_COUNT):
            request.raise_if_cancelled()
            if page.tell() >= PAGE_BYTES:
                yield SourceFile(f"{request.name}.csv", page.getvalue().encode(), options=options)
                page = io.StringIO()
            if not page.tell():
                csv.writer(page).writerow(_get_column_names(cursor))
            # A number such as 1.234 would be ambiguous. Numbers stored as text are left to the reader.
            if not options.decimal and any(isinstance(value, float | Decimal) for row in rows for value in row):
                options = ReadOptions(decimal="point")
            csv.writer(page).writerows(rows)
            limits.validate_size("A page of the query's rows", page.tell())
    # The last page is imported after the connection has released its locks.
    if page.tell():
        yield SourceFile(f"{request.name}.csv", page.getvalue().encode(), options=options)


def _get_column_names(cursor: Cursor) -> list[str]:
    return [column[0] for column in cursor.description or ()]


def _compute_since(request: Request) -> datetime:
    """Return the last second of the local day before `request.since`.

    Both > and >= then start at midnight. The reader takes a first row just after midnight for the end of an interval.
    """
    timezone = ZoneInfo(request.timezone)
    return datetime.combine(request.since.astimezone(timezone).date() - timedelta(days=1), time(23, 59, 59), timezone)


def _execute_query(request: Request) -> AbstractContextManager[Cursor]:
    driver = cast(Driver, import_module(f".databases.{request.values['driver'].lower()}", __package__))
    query = request.values["query"]
    if not any(match["since"] for match in _TOKEN_PATTERN.finditer(query)):
        message = "The query must use :since, outside quotes, as in WHERE timestamp >= :since."
        raise MeterwatchError(message, "query")
    query = _TOKEN_PATTERN.sub(lambda match: driver.PLACEHOLDER if match["since"] else match[0], query)
    return driver.execute_query(request, query, _compute_since(request))
