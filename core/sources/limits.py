"""The limits of every connector. Read them as attributes of this module, so that a test can lower them."""

from collections.abc import Iterable
from datetime import timedelta

from ..errors import MeterwatchError
from .protocol import Request

TIMEOUT_SECONDS = 30.0
"""For one connection attempt or one read."""
DEADLINE_SECONDS = 600.0
"""For all of one fetch, with its retries. The time spent importing does not count."""
INTERACTIVE_DEADLINE_SECONDS = 60.0
"""For a set-up, a test or a preview."""
RETRY_DELAYS_SECONDS: tuple[float, ...] = (1.0, 5.0)
MAX_FILE_BYTES = 200_000_000
"""For one file, message or page, after decompression."""
MAX_FETCH_BYTES = 2_000_000_000
OVERLAP = timedelta(days=7)
MAX_METER_LAG = timedelta(days=90)
"""A meter that is further behind the source's others is taken as retired, and no longer extends the overlap."""


def validate_size(name: str, size_bytes: int) -> None:
    if size_bytes > MAX_FILE_BYTES:
        raise MeterwatchError(f"{name} exceeds the limit of {MAX_FILE_BYTES / 1e6:g} MB; split it into smaller files.")


def join_chunks(request: Request, name: str, chunks: Iterable[bytes]) -> bytes:
    """Return the download `name`. Stop as soon as it exceeds `MAX_FILE_BYTES` or `request` is cancelled."""
    content = bytearray()
    for chunk in chunks:
        content += chunk
        request.raise_if_cancelled()
        validate_size(name, len(content))
    return bytes(content)
