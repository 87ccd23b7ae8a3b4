"""In-memory caches of slow results, shared by all threads. Callers must not modify a cached value."""

import hashlib
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field
from typing import Any, TypeVar, cast
from weakref import WeakKeyDictionary

import pandas as pd
from cachetools import TTLCache

from ..domain.meter import Meter
from ..domain.settings import Settings
from ..domain.site import Site

_TTL_SECONDS = 2 * 3600

T = TypeVar("T")
Progress = Callable[[float], object]
"""A callback that receives the fraction of the work that is done."""


@dataclass
class _Entry:
    lock: threading.Lock = field(default_factory=threading.Lock)
    fraction_done: float = 0.0
    values: dict[Any, Any] = field(default_factory=dict)


class SharedCache:
    """An LRU cache in which one thread at a time computes each entry, while the others wait and see its progress.

    Keys are compared by `repr`, so they need not be hashable.
    """

    def __init__(self, max_entries: int) -> None:
        self._lock = threading.Lock()
        self._entries: TTLCache[str, _Entry] = TTLCache(max_entries, _TTL_SECONDS)

    @contextmanager
    def lock_entry(self, key: object, progress: Progress | None = None) -> Iterator[tuple[dict[Any, Any], Progress]]:
        """Yield the mutable values of `key`, and a callback that reports to `progress` and to waiting threads."""
        with self._lock:
            entry = self._entries.setdefault(repr(key), _Entry())

        def report_progress(fraction: float) -> None:
            entry.fraction_done = min(fraction, 1.0)
            if progress:
                progress(entry.fraction_done)

        while not entry.lock.acquire(timeout=0.1):
            if progress:
                progress(entry.fraction_done)
        try:
            yield entry.values, report_progress
        finally:
            entry.fraction_done = 0.0
            entry.lock.release()

    def get_or_compute(self, key: object, compute: Callable[[Progress], T], progress: Progress | None = None) -> T:
        with self.lock_entry(key, progress) as (values, report_progress):
            if not values:
                report_progress(0)
                values["result"] = compute(report_progress)
            return cast(T, values["result"])


RESULT_CACHE = SharedCache(48)

_digests: WeakKeyDictionary[Site | Meter, str] = WeakKeyDictionary()


def compute_digest(value: Site | Meter) -> str:
    """Return a hash of the inputs of prediction and detection in `value`, except settings and sensitivity."""
    if value not in _digests:
        if isinstance(value, Site):
            parts: list[object] = [value.timezone, value.list_calendar_inputs(), value.main_meters]
            parts += [[(name, value.get_meter_config(name).supply_capacity_kw) for name in value.meters]]
            parts += [value.feedback, value.weather, *map(compute_digest, value.meters.values())]
        else:
            parts = list(vars(value).values())
        digest = hashlib.sha256()
        for part in parts:
            if isinstance(part, pd.Series | pd.DataFrame):
                digest.update(part.index.to_numpy("datetime64[s]").tobytes() + part.to_numpy(float).tobytes())
            else:
                digest.update(repr(part).encode())
        _digests[value] = digest.hexdigest()
    return _digests[value]


def compute_model_key(site: Site, settings: Settings) -> str:
    """Return a cache key for any result that depends only on `site` and `settings`."""
    return f"{compute_digest(site)} {asdict(settings) | {'features': sorted(settings.features)}}"
