"""The directories that Meterwatch writes to, and what identifies its database."""

import os
from glob import glob
from pathlib import Path

import platformdirs

DATABASE_NAME = "meterwatch.sqlite"
APPLICATION_ID = int.from_bytes(b"MtrW")
"""In the SQLite header of every workspace database and backup."""


def get_workspace_directory(directory: Path | None = None) -> Path:
    """Return `directory`, else METERWATCH_WORKSPACE, else the user's data directory."""
    path = directory or os.environ.get("METERWATCH_WORKSPACE") or platformdirs.user_data_path("meterwatch", False)
    return Path(path).expanduser().resolve()


def get_cache_directory() -> Path:
    """Return METERWATCH_CACHE, else the user's cache directory. Its contents can be recomputed."""
    return Path(os.environ.get("METERWATCH_CACHE") or platformdirs.user_cache_path("meterwatch", False))


def find_cache_entries(directory: Path, pattern: str) -> set[Path]:
    """Return the paths in `directory` that match `pattern`. Unlike `Path.glob`, it skips an inaccessible directory."""
    return {directory / name for name in glob(pattern, root_dir=directory)}  # noqa: PTH207
