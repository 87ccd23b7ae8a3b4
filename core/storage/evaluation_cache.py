"""The pipeline's cache on disk: a directory for each version of the code, and in it one for each meter.

Each file is a checksum and a pickle of built-in, NumPy and pandas values. A meter's `prediction` file commits its
chunks of rows, so an interrupted write loses only that prediction. Nothing is flushed.
"""

import pickle
import shutil
import zlib
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ..detection.checkpoint import Checkpoint, DetectionState, LossCheckpoint
from ..detection.extremes import DailyExtremes
from ..directories import find_cache_entries
from ..domain.settings import Settings
from ..domain.site import Site
from ..domain.time import YEAR
from ..models import state_files
from ..models.checksums import hash_implementation, hash_value
from ..models.prediction import Prediction, compute_cv_rmse
from ..models.resumption import State
from ..pipeline.cache import CacheError, Detection, PipelineCache
from .serialization import decode_incident, encode_incident

CHUNK_ROWS = 4096
_DIRECTORY_NAME = "evaluation"
_FORMAT_1_PATTERN = "scikit-learn-*"
"""The directories of fitted models that the release with format 1 wrote."""
_SOURCE_PATTERNS = ("*.py", "domain", "features", "models", "detection", "pipeline", "storage")


class EvaluationCache(PipelineCache):
    """Only one instance for a `cache_directory` may write at a time."""

    def __init__(self, cache_directory: Path, site: Site) -> None:
        self.cache_directory, self.site = cache_directory, site
        self.directory = cache_directory / _DIRECTORY_NAME / _hash_implementation()

    def delete_unused_entries(self) -> None:
        """Delete what belongs to other versions, to deleted meters and to settings that are no longer used."""
        meters = self.site.meters
        retained = {self.directory, *(self.directory / _hash_name(name) for name in meters)}
        for directory in (self.directory.parent, self.directory):
            _delete_directories(find_cache_entries(directory, "*") - retained)
        state_files.prune_states(self.cache_directory, set(map(self.site.get_settings, meters)), meters)
        _delete_directories(find_cache_entries(self.cache_directory, _FORMAT_1_PATTERN))

    def read_model_states(self, settings: Settings, meters: Collection[str]) -> dict[str, State]:
        return state_files.read_states(self.cache_directory, settings, meters)

    def write_model_states(self, settings: Settings, states: Mapping[str, State]) -> None:
        state_files.write_states(self.cache_directory, settings, states)

    def read_prediction_key(self, meter: str) -> tuple[str, np.ndarray]:
        header = self._read_file(meter, "prediction")
        return (header["digest"], header["fields"]["input_checksums"]) if header else ("", np.zeros(0, np.uint64))

    def read_prediction(self, meter: str, digest: str) -> Prediction:
        if not (header := self._read_file(meter, "prediction")) or header["digest"] != digest:
            raise CacheError(f"The cached prediction of {meter} was deleted or replaced during the run.")
        chunks = [self._read_chunk(meter, header, index) for index in range(len(header["chunk_checksums"]))]
        columns: dict[str, Any] = {name: np.concatenate([chunk[name] for chunk in chunks]) for name in chunks[0]}
        for name, categories in header["categories"].items():
            columns[name] = pd.Categorical.from_codes(columns[name], dtype=_get_dtype(categories), validate=False)
        frame = pd.DataFrame(columns, self._get_index(meter, header["fields"]["training_start"]), copy=False)
        last_year = slice(-int(YEAR / self.site.meters[meter].interval), None)
        cv_rmse = compute_cv_rmse(columns["observed"][last_year], columns["predicted"][last_year])
        return Prediction(frame=frame, **header["fields"] | {"cv_rmse": cv_rmse})

    def write_prediction(self, digest: str, tail: Prediction) -> None:
        meter, header = tail.meter, self._read_file(tail.meter, "prediction")
        columns, categories = {}, {}
        for name in tail.frame.columns:
            if isinstance(values := tail.frame[name].array, pd.Categorical):
                columns[name], categories[name] = values.codes, tuple(values.categories)
            else:
                columns[name] = np.asarray(values)
        row_count = len(self._get_index(meter, tail.training_start))
        first_chunk, kept_count = divmod(row_count - len(tail.frame), CHUNK_ROWS)
        if (first_chunk or kept_count) and not header:
            raise CacheError(f"The cached prediction of {meter} was deleted during the run.")
        if kept_count:
            kept = self._read_chunk(meter, header, first_chunk)
            columns = {name: np.concatenate([kept[name][:kept_count], values]) for name, values in columns.items()}
        checksums = header["chunk_checksums"][:first_chunk] if first_chunk else []
        with _raise_cache_error():
            self._get_path(meter, "prediction").unlink(missing_ok=True)
        for start in range(0, kept_count + len(tail.frame), CHUNK_ROWS):
            chunk = {name: values[start : start + CHUNK_ROWS] for name, values in columns.items()}
            checksums.append(self._write_file(meter, f"rows-{len(checksums)}", chunk))
        fields = {name: value for name, value in vars(tail).items() if name != "frame"}
        header = {"digest": digest, "fields": fields, "categories": categories, "chunk_checksums": checksums}
        self._write_file(meter, "prediction", header)

    def read_detection_digest(self, meter: str) -> str:
        return str((self._read_file(meter, "detection") or {"digest": ""})["digest"])

    def read_detection(self, meter: str) -> Detection:
        if not (values := self._read_file(meter, "detection")):
            return Detection()
        incidents = [decode_incident(text, self.site.timezone) for text in values["incidents"]]
        merged, tracked = (tuple(incidents[index] for index in values[key]) for key in ("merged", "tracked"))
        checkpoint = Checkpoint(values["checksums"], tracked, values["spans"], DailyExtremes(**values["extremes"]))
        state = DetectionState(merged, checkpoint, LossCheckpoint(**values["loss_checkpoint"]))
        return Detection(values["digest"], state, values["daily_sums"])

    def write_detection(self, meter: str, detection: Detection) -> None:
        state, checkpoint = detection.state, detection.state.checkpoint
        indices = {each: index for index, each in enumerate(dict.fromkeys(state.incidents + checkpoint.incidents))}
        values = {
            "digest": detection.digest,
            "daily_sums": detection.daily_sums,
            "incidents": list(map(encode_incident, indices)),
            "merged": [indices[each] for each in state.incidents],
            "tracked": [indices[each] for each in checkpoint.incidents],
            "checksums": checkpoint.checksums,
            "spans": checkpoint.spans,
            "extremes": vars(checkpoint.extremes),
            "loss_checkpoint": vars(state.loss_checkpoint),
        }
        self._write_file(meter, "detection", values)

    def _get_index(self, meter: str, start: pd.Timestamp | None) -> pd.Index:
        index = self.site.meters[meter].readings.index
        return index[index.searchsorted(start or index[0]) :]

    def _get_path(self, meter: str, file_name: str) -> Path:
        return self.directory / f"{_hash_name(meter)}/{file_name}"

    def _read_chunk(self, meter: str, header: Mapping[str, Any], index: int) -> dict[str, np.ndarray]:
        if not (chunk := self._read_file(meter, f"rows-{index}", header["chunk_checksums"][index])):
            raise CacheError(f"Chunk {index} of the cached prediction of {meter} is missing or corrupt.")
        return chunk

    def _read_file(self, meter: str, file_name: str, expected_checksum: bytes | None = None) -> dict[str, Any]:
        """Return the values of a file, or none if it is unreadable or corrupt."""
        with suppress(OSError):
            content = memoryview(self._get_path(meter, file_name).read_bytes())
            if content[:4] == _compute_checksum(content[4:]) == (expected_checksum or content[:4]):
                return dict(pickle.loads(content[4:]))
        return {}

    def _write_file(self, meter: str, file_name: str, values: Mapping[Any, Any]) -> bytes:
        """Write `values`, and return their checksum."""
        path, content = self._get_path(meter, file_name), pickle.dumps(values, 5)
        checksum = _compute_checksum(content)
        with _raise_cache_error():
            try:
                path.unlink()  # ext4 flushes a file that is truncated and rewritten
            except FileNotFoundError:
                self.cache_directory.mkdir(0o700, parents=True, exist_ok=True)  # it may be deleted at any time
                path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(checksum + content)
        return checksum


def delete_evaluation_cache(cache_directory: Path) -> None:
    shutil.rmtree(cache_directory / _DIRECTORY_NAME, ignore_errors=True)


def delete_cached_meter(cache_directory: Path, meter: str) -> None:
    state_files.delete_states(cache_directory, meter)
    for pattern in (f"{_DIRECTORY_NAME}/*/{_hash_name(meter)}", _FORMAT_1_PATTERN):
        _delete_directories(find_cache_entries(cache_directory, pattern))


def _delete_directories(directories: Iterable[Path]) -> None:
    for directory in directories:
        shutil.rmtree(directory, ignore_errors=True)


@contextmanager
def _raise_cache_error() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise CacheError(f"The evaluation cache cannot be written: {error}") from error


def _compute_checksum(content: bytes | memoryview) -> bytes:
    return zlib.crc32(content).to_bytes(4)


def _hash_name(meter: str) -> str:
    return f"{hash_value(meter):016x}"


@cache
def _get_dtype(categories: tuple[str, ...]) -> pd.CategoricalDtype:
    return pd.CategoricalDtype(list(categories))


@cache
def _hash_implementation() -> str:
    return f"{hash_implementation(*_SOURCE_PATTERNS):016x}"
