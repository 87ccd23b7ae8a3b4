"""Parallel execution on an existing Dask cluster. Dask is an extra, so only `--scheduler` imports this module."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import CancelledError
from contextlib import contextmanager
from functools import partial
from importlib.metadata import version
from typing import Any, TypeVar

import dask
from distributed import Client, Future, KilledWorker

from .errors import MeterwatchError

Result = TypeVar("Result")

CONNECT_TIMEOUT_SECONDS = 10
WORKER_TIMEOUT_SECONDS = 60
"""How long the cluster may have no worker."""
PENDING_JOBS_PER_THREAD = 4
"""The scheduler holds each pending job's readings, to resend them if a worker dies. This bounds its memory."""


@contextmanager
def connect_cluster(scheduler: str) -> Iterator[Client]:
    """Yield a client of `scheduler`, once it has a worker and all workers have this version of Meterwatch."""
    try:
        client = Client(scheduler, timeout=CONNECT_TIMEOUT_SECONDS, set_as_default=False)  # type: ignore[no-untyped-call]
    except (OSError, ValueError, TypeError, RuntimeError) as error:
        raise MeterwatchError(f"Cannot connect to a Dask scheduler at {scheduler!r}: {error}", "scheduler") from error
    with client, dask.config.set({"distributed.admin.large-graph-warning-threshold": "1 GB"}):
        _wait_for_worker(client)
        expected = version("meterwatch")
        for address, actual in client.run(version, "meterwatch", on_error="return").items():
            if actual != expected:
                installed = f"version {actual}" if isinstance(actual, str) else "none"
                message = f"The Dask worker {address} needs Meterwatch {expected}, and has {installed}."
                raise MeterwatchError(message, "scheduler")
        yield client


def map_on_cluster(
    client: Client, function: Callable[..., Result], jobs: Iterable[tuple[Any, ...]]
) -> Iterator[Result]:
    """Yield `function(*job)` for each of `jobs`, in order. Dask runs the jobs of a lost worker again."""
    max_pending_count = PENDING_JOBS_PER_THREAD * max(sum(client.nthreads().values()), 1)  # type: ignore[no-untyped-call]
    pending: deque[Future[Any]] = deque()
    for job in jobs:
        # Dask would search plain arguments for its own collections, and rebuild each dataclass among them.
        pending.append(client.submit(partial(function, *job), pure=False))
        if len(pending) >= max_pending_count:
            yield _wait_for_result(client, pending.popleft())
    while pending:
        yield _wait_for_result(client, pending.popleft())


def _wait_for_result(client: Client, future: Future[Any]) -> Any:
    while True:
        try:
            return future.result(timeout=WORKER_TIMEOUT_SECONDS)
        except TimeoutError:
            if future.status == "error":
                raise
            _wait_for_worker(client)
        except KilledWorker as error:
            raise MeterwatchError("Several Dask workers died on one job, possibly for lack of memory.") from error
        except CancelledError as error:
            raise MeterwatchError("The connection to the Dask scheduler was lost.", "scheduler") from error


def _wait_for_worker(client: Client) -> None:
    try:
        client.wait_for_workers(1, timeout=WORKER_TIMEOUT_SECONDS)
    except TimeoutError as error:
        message = f"The Dask scheduler has had no worker for {WORKER_TIMEOUT_SECONDS} seconds."
        raise MeterwatchError(message, "scheduler") from error
