"""Filling caches while no page is running. A background thread would otherwise hold the GIL against a user's click."""

import logging
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from threading import Lock, Thread

from core.errors import MeterwatchError

IDLE_SECONDS = 1.0

_logger = logging.getLogger(__name__)


@dataclass
class Prefetcher:
    """It runs its tasks one at a time, in order, each only after `idle_seconds` without foreground work."""

    idle_seconds: float = IDLE_SECONDS
    _lock: Lock = field(default_factory=Lock)
    _tasks: dict[object, Callable[[], object]] = field(default_factory=dict)
    _foreground_count: int = 0
    _idle_since: float = 0.0

    @contextmanager
    def pause(self) -> Iterator[None]:
        """Start no task during the block."""
        with self._lock:
            self._foreground_count += 1
        try:
            yield
        finally:
            with self._lock:
                self._foreground_count -= 1
                self._idle_since = time.monotonic()

    def submit(self, key: object, task: Callable[[], object]) -> None:
        """Queue `task`, unless one with the same hashable `key` is queued."""
        with self._lock:
            if not self._tasks:
                Thread(target=self._run_tasks, daemon=True).start()
            self._tasks.setdefault(key, task)

    def _run_tasks(self) -> None:
        while True:
            while self._foreground_count or time.monotonic() - self._idle_since < self.idle_seconds:
                time.sleep(self.idle_seconds / 10)
            with self._lock:
                key, task = next(iter(self._tasks.items()))
            try:
                task()
            except MeterwatchError:  # the page that needs the result raises it again, and shows it
                pass
            except Exception:
                _logger.exception("A prefetch task failed.")
            with self._lock:
                del self._tasks[key]
                if not self._tasks:
                    return


PREFETCHER = Prefetcher()
