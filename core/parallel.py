"""Parallel execution: threads, forked processes, a joblib back end or a Dask cluster."""

import gc
import os
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Executor
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar
from functools import cache, partial
from importlib import import_module
from multiprocessing import get_context
from threading import Thread
from typing import Any, TypeVar

from joblib import Parallel, cpu_count, delayed, parallel_config
from joblib.externals.loky import BrokenProcessPool, ProcessPoolExecutor
from joblib.parallel import get_active_backend
from threadpoolctl import ThreadpoolController

from .errors import MeterwatchError

Result = TypeVar("Result")
Jobs = Sequence[tuple[Any, ...]]

MIN_FORKED_JOBS = 4

_get_thread_pools = cache(ThreadpoolController)
_may_fork = ContextVar("may_fork", default=False)
_cluster_mapper: ContextVar[Callable[..., Iterator[Any]] | None] = ContextVar("cluster_mapper", default=None)
_worker_jobs: ContextVar[tuple[Callable[..., Any], Jobs]] = ContextVar("worker_jobs")


def map_parallel(function: Callable[..., Result], jobs: Jobs) -> Iterator[Result]:
    """Yield `function(*job)` for each of `jobs`, in order. The default back end is threads.

    `jobs` may be lazy: a forked worker indexes it itself.
    """
    worker_count = max(min(len(jobs), cpu_count()), 1)
    # The matrices are small, so BLAS threads would only busy-wait.
    with _get_thread_pools().limit(limits=1, user_api="blas"):
        if map_jobs := _cluster_mapper.get():
            yield from map_jobs(function, jobs)
        elif _may_fork.get() and worker_count > 1 and len(jobs) >= MIN_FORKED_JOBS:
            yield from _map_forked(function, jobs, worker_count)
        else:
            can_stream = get_active_backend(prefer="threads")[0].supports_return_generator
            options = {"prefer": "threads", "max_nbytes": None, "initializer": _initialize_worker}
            parallel = Parallel(worker_count, return_as="generator" if can_stream else "list", **options)
            yield from parallel(delayed(function)(*job) for job in jobs)


def is_on_cluster() -> bool:
    """Return whether `map_parallel` sends jobs to other machines, which share no memory or disk with this one."""
    return _cluster_mapper.get() is not None


@contextmanager
def run_concurrently(function: Callable[[], Result]) -> Iterator[Callable[[], Result]]:
    """Start `function` in a forked process, and yield a getter of its result. Without forking, the getter runs it."""
    if _may_fork.get() and cpu_count() > 1:
        with _open_forked_pool(function, [()], 1) as pool:
            yield pool.submit(_run_inherited_job, 0).result
    else:
        yield function


@contextmanager
def use_backend(backend: str | None = None, scheduler: str | None = None) -> Iterator[None]:
    """Select the joblib `backend`, or the Dask cluster at the address `scheduler`, for a command.

    The default is forked processes on Linux, and threads elsewhere. Threads contend for the GIL, and spawned processes
    take seconds to start. A multithreaded server must not fork.
    """
    if scheduler and backend not in (None, "dask"):
        raise MeterwatchError(f"backend {backend!r} cannot be combined with a Dask scheduler.", "backend")
    if backend == "dask" and not scheduler:
        raise MeterwatchError("backend 'dask' needs the address of a scheduler.", "scheduler")
    with ExitStack() as stack:
        if scheduler:
            stack.callback(_cluster_mapper.reset, _cluster_mapper.set(_open_cluster(stack, scheduler)))
        else:
            try:
                stack.enter_context(parallel_config(backend or "threading"))
            except (ValueError, ImportError) as error:
                raise MeterwatchError(f"backend {backend!r} cannot be used: {error}", "backend") from error
            stack.callback(_may_fork.reset, _may_fork.set(not backend and sys.platform == "linux"))
        yield


def _open_cluster(stack: ExitStack, scheduler: str) -> Callable[..., Iterator[Any]]:
    try:
        from .cluster import connect_cluster, map_on_cluster
    except ImportError as error:
        raise MeterwatchError("A cluster needs the extra `cluster`: pip install distributed.", "scheduler") from error
    return partial(map_on_cluster, stack.enter_context(connect_cluster(scheduler)))


def _map_forked(function: Callable[..., Result], jobs: Jobs, worker_count: int) -> Iterator[Result]:
    import_module("sklearn.ensemble")  # once, instead of in every worker
    with _open_forked_pool(function, jobs, worker_count) as pool:
        yield from pool.map(_run_inherited_job, range(len(jobs)))


@contextmanager
def _open_forked_pool(function: Callable[..., Any], jobs: Jobs, worker_count: int) -> Iterator[Executor]:
    """Use loky's executor: joblib's own forking back end waits forever for the job of a killed worker."""
    gc.freeze()  # keeps existing objects in shared pages
    bytes(30_000_000)  # after freeing a block this large, glibc reuses memory instead of mapping each array
    # Forked workers inherit `initargs`, so those are never pickled.
    fork, initargs = get_context("fork"), (function, jobs)
    pool = ProcessPoolExecutor(worker_count, context=fork, initializer=_initialize_worker, initargs=initargs)
    try:
        yield pool
    except BrokenProcessPool as error:
        raise MeterwatchError("A worker process was terminated, possibly for lack of memory.") from error
    finally:
        pool.shutdown()


def _initialize_worker(function: Callable[..., Any] = tuple, jobs: Jobs = ()) -> None:
    """Keep the arguments, and exit when the parent process does: a killed parent cannot shut its workers down."""
    _worker_jobs.set((function, jobs))
    parent_pid = os.getppid()

    def watch_parent() -> None:
        while os.getppid() == parent_pid:
            time.sleep(0.5)
        os._exit(1)

    Thread(target=watch_parent, daemon=True).start()


def _run_inherited_job(index: int) -> Any:
    function, jobs = _worker_jobs.get()
    return function(*jobs[index])
