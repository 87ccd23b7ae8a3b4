"""A configured source, and the state of its fetches."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from datetime import UTC, date, datetime, time
from zoneinfo import ZoneInfo

from ..errors import require, require_choice, require_number, require_type
from ..io.read_options import DEFAULT_READ_OPTIONS, ReadOptions
from . import limits
from .registry import CONNECTOR_LABELS


@dataclass(frozen=True)
class SourceState:
    complete_until: datetime | None = None
    """The cursor: all that the source offered before this time is stored."""
    meter_names: tuple[str, ...] = ()
    last_success_at: datetime | None = None
    last_new_data_at: datetime | None = None
    last_failure_at: datetime | None = None
    failing_since: datetime | None = None
    """The first of the current consecutive failures. A digest reports each value once."""
    error: str = ""
    """Of the last fetch, if it failed."""
    refused_keys: tuple[str, ...] = ()
    """Of the files that the last fetch could not import."""
    has_held_back_readings: bool = False

    @property
    def is_interrupted(self) -> bool:
        """Whether it fails and has delivered nothing since, unlike a source with one refused file among others."""
        return bool(self.failing_since and self.last_new_data_at and self.last_new_data_at < self.failing_since)


@dataclass(frozen=True)
class Source:
    """It holds no secret. Those are in the secret store, under `id`."""

    id: str
    kind: str
    name: str
    file_stem: str
    """Its first name. A meter that is named after its file must keep that name when the source is renamed."""
    values: Mapping[str, str]
    """Of the connector's fields that are not secret."""
    secret_names: tuple[str, ...]
    """The secret fields that have a value."""
    backfill_from: date
    stale_after_days: int
    """After this many days without new readings, a fetch counts as failed."""
    options: ReadOptions = DEFAULT_READ_OPTIONS
    state: SourceState = field(default_factory=SourceState)

    def __post_init__(self) -> None:
        require(re.fullmatch("[0-9a-f]{32}", self.id), "id", "32 hexadecimal digits", self.id)
        require_choice("kind", self.kind, CONNECTOR_LABELS)
        is_valid_name = 0 < len(self.name) <= 80 and self.name.isprintable()
        require(is_valid_name, "name", "one line of 1 to 80 characters", self.name)
        require_type("backfill_from", self.backfill_from, date)
        require_number("stale_after_days", self.stale_after_days, 1, 400, integer=True)

    @property
    def problem(self) -> str:
        """The error of the last fetch, as the daily run reports it."""
        return self.state.error and f"Source {self.name}: {self.state.error}"

    def get_start(self, timezone: str) -> datetime:
        return datetime.combine(self.backfill_from, time(), ZoneInfo(timezone)).astimezone(UTC)

    def compute_since(self, timezone: str, read_until_times: Iterable[datetime]) -> datetime:
        """Return the start of the next fetch, given the end of the stored readings of each of the source's meters.

        It follows the readings and not the clock, since a source may answer for weeks with nothing and then catch up.
        """
        ends, start = list(read_until_times), self.get_start(timezone)
        if not (ends and self.state.complete_until):
            return start
        retired_before = max(ends) - limits.MAX_METER_LAG
        cursor = min(self.state.complete_until, *(end for end in ends if end >= retired_before))
        return max(start, datetime.fromtimestamp(cursor.timestamp(), UTC) - limits.OVERLAP)
