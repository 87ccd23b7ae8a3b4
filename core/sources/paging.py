"""Paging by time."""

from collections.abc import Iterator
from datetime import UTC, datetime, timedelta


def split_period(since: datetime, length: timedelta) -> Iterator[tuple[datetime, datetime]]:
    """Yield the start and exclusive end of consecutive periods of at most `length`, from `since` to now."""
    now = datetime.now(UTC)
    while since < now:
        yield since, min(since + length, now)
        since += length
