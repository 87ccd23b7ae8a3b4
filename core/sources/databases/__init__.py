"""The drivers of the SQL connector. Each enforces read-only access by the means of its database."""

from collections.abc import Sequence
from contextlib import AbstractContextManager
from datetime import datetime
from typing import Any, Protocol

from ...errors import MeterwatchError
from .. import limits
from ..protocol import Request

NOT_READ_ONLY = "The query must be a single SELECT statement that changes nothing."


class Cursor(Protocol):
    """The part of a DB-API cursor that the connector uses."""

    @property
    def description(self) -> Sequence[Sequence[Any]] | None: ...

    def fetchmany(self, size: int, /) -> Sequence[Sequence[object]]: ...


class Driver(Protocol):
    """A module of this package."""

    PLACEHOLDER: str
    """The SQL for the bound parameter."""

    def execute_query(self, request: Request, query: str, since: datetime) -> AbstractContextManager[Cursor]:
        """Run `query`. The context also converts the errors of later calls to the cursor."""


def get_query_timeout_seconds() -> float:
    """Sorting a backfill can take longer than a network read."""
    return 4 * limits.TIMEOUT_SECONDS


def build_timeout_error() -> MeterwatchError:
    message = f"The query timed out after {get_query_timeout_seconds():g} s. Index its time column, or backfill less."
    return MeterwatchError(message, "query")
