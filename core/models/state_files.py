"""The cache of model states: a directory for each version and `Settings`, and in it a file for each meter.

A state that is missing or corrupt is refitted, so writes need be neither atomic nor successful.
"""

import pickle
import shutil
import zlib
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path

from ..directories import find_cache_entries
from ..domain.settings import Settings
from .checksums import hash_model, hash_value
from .resumption import State


def read_states(cache_directory: Path, settings: Settings, meters: Iterable[str]) -> dict[str, State]:
    directory, states = _get_directory(cache_directory, settings), {}
    for meter in meters:
        with suppress(OSError, zlib.error):
            states[meter] = pickle.loads(zlib.decompress((directory / _get_file_name(meter)).read_bytes()))
    return states


def write_states(cache_directory: Path, settings: Settings, states: Mapping[str, State]) -> None:
    directory = _get_directory(cache_directory, settings)
    for meter, state in states.items():
        with suppress(OSError):
            directory.mkdir(0o700, parents=True, exist_ok=True)
            (path := directory / _get_file_name(meter)).unlink(missing_ok=True)  # ext4 flushes a truncated file
            # Level 0 only adds a checksum. Large fits are compressed already.
            path.write_bytes(zlib.compress(pickle.dumps(state), 0))


def delete_states(cache_directory: Path, meter: str) -> None:
    _delete_files(find_cache_entries(cache_directory, f"models/*/{_get_file_name(meter)}"))


def prune_states(cache_directory: Path, retained_settings: Iterable[Settings], retained_meters: Iterable[str]) -> None:
    """Delete the states of other versions, and of settings and meters other than the retained ones."""
    retained = {_get_directory(cache_directory, settings) for settings in retained_settings}
    for directory in find_cache_entries(cache_directory, "models/*") - retained:
        shutil.rmtree(directory, ignore_errors=True)
    file_names = set(map(_get_file_name, retained_meters))
    _delete_files(path for path in find_cache_entries(cache_directory, "models/*/*") if path.name not in file_names)


def _delete_files(paths: Iterable[Path]) -> None:
    for path in paths:
        with suppress(OSError):
            path.unlink()


def _get_directory(cache_directory: Path, settings: Settings) -> Path:
    return cache_directory / "models" / f"{hash_model(settings):016x}"


def _get_file_name(meter: str) -> str:
    return f"{hash_value(meter):016x}"
