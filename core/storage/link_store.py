"""The files that dashboard links refer to. They are outside the database, since a viewer's links must work too."""

import hashlib
import os
import re
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from ..errors import MeterwatchError
from ..io.files import write_files_atomically

_DIGEST_LENGTH = 24
_DIGEST_PATTERN = re.compile(f"[0-9a-f]{{{_DIGEST_LENGTH}}}")


@dataclass(frozen=True)
class LinkStore:
    """A content-addressed LRU store. It cannot be listed, so only those who know a digest can read its file."""

    directory: Path
    max_bytes: int = 500_000_000
    max_file_count: int = 10_000
    max_idle_seconds: int = 90 * 24 * 3600

    def write_file(self, content: bytes) -> str:
        """Store `content`, evict the least recently used files beyond the limits, and return its digest."""
        digest = hashlib.sha256(content).hexdigest()[:_DIGEST_LENGTH]
        if not self.touch_file(digest):
            try:
                self.directory.mkdir(0o700, parents=True, exist_ok=True)
                write_files_atomically({self.directory / digest: content}, 0o600)
            except OSError as error:
                raise MeterwatchError(f"{self.directory} cannot be written: {error.strerror}.") from error
            self._evict_files(digest)
        return digest

    def touch_file(self, digest: str) -> bool:
        """Mark the file as recently used, and return whether it exists. `digest` may be any text from a URL."""
        if _DIGEST_PATTERN.fullmatch(digest):
            with suppress(FileNotFoundError):
                os.utime(self.directory / digest)
                return True
        return False

    def read_file(self, digest: str) -> bytes:
        with suppress(FileNotFoundError):
            if self.touch_file(digest):
                return (self.directory / digest).read_bytes()
        raise MeterwatchError("What this link refers to has expired or was deleted, or the link is incomplete.")

    def delete_file(self, digest: str) -> None:
        if self.touch_file(digest):
            (self.directory / digest).unlink(missing_ok=True)

    def _evict_files(self, retained_digest: str) -> None:
        files = []
        for entry in os.scandir(self.directory):
            with suppress(FileNotFoundError):  # another thread evicted it
                files.append((entry.stat().st_mtime, entry.stat().st_size, entry.name))
        total_bytes, min_used_at = 0, time.time() - self.max_idle_seconds
        for index, (used_at, size, name) in enumerate(sorted(files, reverse=True)):
            is_within_limits = total_bytes + size <= self.max_bytes and index < self.max_file_count
            if name == retained_digest or (is_within_limits and used_at >= min_used_at):
                total_bytes += size
            else:
                (self.directory / name).unlink(missing_ok=True)
