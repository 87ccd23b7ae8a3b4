"""What one run of the pipeline keeps for the next. Each entry has a digest of its inputs, so none can be stale."""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Protocol

import numpy as np

from ..detection.checkpoint import DetectionState
from ..domain.settings import Settings
from ..models.daily_sums import DailySums
from ..models.prediction import Prediction
from ..models.resumption import State


class CacheError(OSError):
    """An entry that the run relies on is missing or corrupt, or an entry cannot be written."""


@dataclass(frozen=True, eq=False)
class Detection:
    digest: str = ""
    state: DetectionState = field(default_factory=DetectionState)
    daily_sums: DailySums = field(default_factory=dict)


class PipelineCache(Protocol):
    """Any method may raise `CacheError`. Forked workers read it, and only the parent process writes."""

    def read_model_states(self, settings: Settings, meters: Collection[str]) -> dict[str, State] | None:
        """Return None if no later run will resume, so that the model can skip its checksums."""

    def write_model_states(self, settings: Settings, states: Mapping[str, State]) -> None: ...

    def read_prediction_key(self, meter: str) -> tuple[str, np.ndarray]:
        """Return the digest and the `input_checksums` of the stored prediction. Both are empty if there is none."""

    def read_prediction(self, meter: str, digest: str) -> Prediction: ...

    def write_prediction(self, digest: str, tail: Prediction) -> None:
        """Store a prediction whose rows before those of `tail.frame` are the stored ones."""

    def read_detection_digest(self, meter: str) -> str: ...

    def read_detection(self, meter: str) -> Detection:
        """Return the stored detection, or an empty one."""

    def write_detection(self, meter: str, detection: Detection) -> None: ...


class MemoryCache(PipelineCache):
    """The cache of a single run. It starts empty, and holds only the predictions."""

    def __init__(self) -> None:
        self._predictions: dict[str, Prediction] = {}

    def read_model_states(self, settings: Settings, meters: Collection[str]) -> None:
        return None

    def write_model_states(self, settings: Settings, states: Mapping[str, State]) -> None:
        return

    def read_prediction_key(self, meter: str) -> tuple[str, np.ndarray]:
        return "", np.zeros(0, np.uint64)

    def read_prediction(self, meter: str, digest: str) -> Prediction:
        return self._predictions[meter]

    def write_prediction(self, digest: str, tail: Prediction) -> None:
        self._predictions[tail.meter] = tail

    def read_detection_digest(self, meter: str) -> str:
        return ""

    def read_detection(self, meter: str) -> Detection:
        return Detection()

    def write_detection(self, meter: str, detection: Detection) -> None:
        return


@dataclass(frozen=True, eq=False)
class CachedPredictions(Mapping[str, Prediction]):
    """The predictions of one run. Each is read from `cache` on access, since together they may not fit in memory."""

    cache: PipelineCache
    digests: Mapping[str, str]
    profiles: Mapping[str, Prediction]
    """They take precedence over the trained predictions."""

    def __getitem__(self, meter: str) -> Prediction:
        return self.profiles.get(meter) or self.cache.read_prediction(meter, self.digests[meter])

    def __contains__(self, meter: object) -> bool:
        return meter in self.digests or meter in self.profiles

    def __iter__(self) -> Iterator[str]:
        return iter({**self.digests, **self.profiles})

    def __len__(self) -> int:
        return len(self.digests.keys() | self.profiles.keys())

    def select_meters(self, meters: Collection[str]) -> Mapping[str, Prediction]:
        """Return the predictions of `meters`, as a plain dict if they are in memory."""
        digests = {name: digest for name, digest in self.digests.items() if name in meters}
        profiles = {name: profile for name, profile in self.profiles.items() if name in meters}
        selected = CachedPredictions(self.cache, digests, profiles)
        return dict(selected) if isinstance(self.cache, MemoryCache) else selected
