"""Arguments for `map_parallel` that are built on access."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class LazyJobs(Sequence[tuple[Any, ...]]):
    """A forked worker builds its own jobs, and so reads the cache in parallel. Few jobs are in memory at a time."""

    build_job: Callable[[Any], tuple[Any, ...]]
    items: Sequence[Any]

    def __len__(self) -> int:
        return len(self.items)

    def __getitem__(self, index: Any) -> Any:
        return self.build_job(self.items[index])
