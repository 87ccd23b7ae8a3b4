"""Reading a file, whether it is on disk or was uploaded, and writing files atomically."""

import io
import os
import uuid
from collections.abc import Mapping
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from itertools import filterfalse, islice
from pathlib import Path

from ..errors import MeterwatchError

MAX_FILE_BYTES = 1_000_000_000
_IGNORED_PATTERNS = (".*", "~$*", "thumbs.db", "desktop.ini", "*.tmp", "*.part", "*.filepart", "*.crdownload")
_SAMPLE_LINE_COUNT = 1000
_CP1252_PRIOR = 2.5
"""A header with one accented letter fits many code pages: unweighted, "Café" is detected as Greek."""


@dataclass(frozen=True)
class Upload:
    name: str
    content: bytes = field(repr=False)


def load_file(source: Path | Upload) -> Upload:
    if isinstance(source, Upload):
        return source
    path = Path(source)
    try:
        validate_file_size(path.name, path.stat().st_size)
        return Upload(path.name, path.read_bytes())
    except OSError as error:
        raise MeterwatchError(f"{path}: {error.strerror or error}; check the path.") from error


def is_ignored_file_name(name: str) -> bool:
    """Whether `name` is that of a hidden file, a lock file or an unfinished transfer."""
    return any(fnmatchcase(name.lower(), pattern) for pattern in _IGNORED_PATTERNS)


def validate_file_size(file_name: str, size_bytes: int) -> None:
    if size_bytes > MAX_FILE_BYTES:
        raise MeterwatchError(f"{file_name} exceeds the limit of 1 GB; split it into smaller files.")


def detect_encoding(file: Upload) -> str:
    """Return the codec name for `file`. The decoded text may start with a byte order mark."""
    if file.content.isascii():
        return "utf-8"
    from chardet import EncodingEra, detect_all

    # Numbers would swamp the letter statistics, so the sample is the distinct non-ASCII lines without their digits.
    lines = islice(filterfalse(str.isascii, io.TextIOWrapper(io.BytesIO(file.content), "latin-1")), _SAMPLE_LINE_COUNT)
    sample = b"".join(dict.fromkeys(line.encode("latin-1").translate(None, b"0123456789") for line in lines))
    guesses = detect_all(
        sample, ignore_threshold=True, encoding_era=EncodingEra.MODERN_WEB, prefer_superset=True, compat_names=False
    )
    best = max(guesses, key=lambda guess: guess["confidence"] * (_CP1252_PRIOR if guess["encoding"] == "cp1252" else 1))
    if best["encoding"] is None:
        raise MeterwatchError(f"{file.name} is not a text file; save it as CSV in UTF-8.")
    return best["encoding"].removesuffix("-sig")  # Arrow reads plain UTF-8 without transcoding


def decode_text(file: Upload) -> str:
    return file.content.decode(detect_encoding(file), errors="replace").removeprefix("\ufeff")


def write_files_atomically(contents: Mapping[Path, bytes], mode: int | None = None) -> None:
    """Write every file in full before replacing any, so that a full disk or a crash truncates none.

    `mode` defaults to that of the replaced file. Symbolic links are followed, and a device or pipe is written directly.
    """
    temporary_paths = {}
    try:
        for path, content in contents.items():
            if path.exists() and not path.is_file():
                path.write_bytes(content)
                continue
            target = path.resolve()
            temporary = temporary_paths[target] = target.with_name(f".meterwatch-{uuid.uuid4().hex}.tmp")
            temporary.touch(mode or 0o666, exist_ok=False)
            if mode is None and target.exists():
                temporary.chmod(target.stat().st_mode & 0o777 | 0o200)
            temporary.write_bytes(content)
            flush_file(temporary)
        for path, temporary in temporary_paths.items():
            temporary.replace(path)
    except OSError as error:
        raise MeterwatchError(f"{path} could not be written, and is unchanged: {error.strerror or error}.") from error
    finally:
        for temporary in temporary_paths.values():
            temporary.unlink(missing_ok=True)


def flush_file(path: Path) -> None:
    """Wait until `path` is on disk. Otherwise a power failure after renaming it could leave an empty file."""
    with path.open("r+b") as file:
        os.fsync(file.fileno())
