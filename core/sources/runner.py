"""Calling a connector with retries, a deadline and a limit on the total size."""

import time
from collections.abc import Callable, Generator, Iterator
from dataclasses import replace
from queue import Empty, SimpleQueue
from threading import Semaphore, Thread
from typing import TypeVar

from ..errors import MeterwatchError
from . import limits
from .errors import convert_error, redact_secrets
from .protocol import Connector, Request, SetUp, SourceFile, TransientError

T = TypeVar("T")


def run_set_up(connector: Connector, request: Request) -> SetUp:
    """Call `set_up` once, since a user is waiting."""

    def call_set_up() -> Iterator[SetUp]:
        yield connector.set_up(request)

    [set_up] = _iterate_in_thread(call_set_up, connector, request, limits.INTERACTIVE_DEADLINE_SECONDS)
    return set_up


def stream_files(connector: Connector, request: Request, deadline_seconds: float) -> Generator[SourceFile, None, None]:
    """Yield the files of `connector`. Any failure is raised as a `MeterwatchError` that contains no secret."""
    return _iterate_in_thread(lambda: _fetch_with_retries(connector, request), connector, request, deadline_seconds)


def _fetch_with_retries(connector: Connector, request: Request) -> Iterator[SourceFile]:
    """A retry resumes after the files that have been yielded."""
    keys, since, total_bytes = set(request.imported_keys), request.since, 0
    for delay_seconds in (*limits.RETRY_DELAYS_SECONDS, None):
        try:
            for file in connector.fetch_files(replace(request, since=since, imported_keys=frozenset(keys))):
                limits.validate_size(file.name, len(file.content))
                if (total_bytes := total_bytes + len(file.content)) > limits.MAX_FETCH_BYTES:
                    limit = f"{limits.MAX_FETCH_BYTES / 1e6:,g} MB"
                    raise MeterwatchError(f"The fetch reached the limit of {limit}; the next one continues from there.")
                yield file
                keys.add(file.key)
                since = max(since, file.complete_until or since)
            return
        except Exception as error:
            is_transient = isinstance(convert_error(error), TransientError)
            if delay_seconds is None or not is_transient or request.cancelled.wait(delay_seconds):
                raise


def _iterate_in_thread(
    produce_items: Callable[[], Iterator[T]], connector: Connector, request: Request, deadline_seconds: float
) -> Generator[T, None, None]:
    """Yield the items, each produced on demand, until the time spent waiting for them exceeds `deadline_seconds`.

    No socket timeout ends a response that arrives a byte at a time, so the caller abandons the thread instead.
    """
    results: SimpleQueue[tuple[T] | MeterwatchError | None] = SimpleQueue()
    demand = Semaphore(0)

    def run_producer() -> None:
        try:
            for item in produce_items():
                results.put((item,))
                demand.acquire()
                if request.cancelled.is_set():
                    return
            results.put(None)
        except Exception as error:
            converted = convert_error(error)  # a new exception, so that no traceback shows the original's text
            secrets = (request.values[each.name] for each in connector.FIELDS if each.is_secret)
            results.put(MeterwatchError(redact_secrets(str(converted), secrets), converted.parameter))

    Thread(target=run_producer, name="meterwatch-source", daemon=True).start()
    remaining_seconds = deadline_seconds
    try:
        while True:
            started_at = time.monotonic()
            try:
                result = results.get(timeout=max(remaining_seconds, 0))
            except Empty:
                raise MeterwatchError(f"The server did not finish within {deadline_seconds:g} seconds.") from None
            remaining_seconds -= time.monotonic() - started_at
            if result is None:
                return
            if isinstance(result, MeterwatchError):
                raise result
            yield result[0]
            demand.release()
    finally:
        request.cancelled.set()
        demand.release()
