"""What a connector implements, and the values that it exchanges with its caller."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from threading import Event
from typing import Literal, Protocol

from ..errors import MeterwatchError
from ..io.read_options import DEFAULT_READ_OPTIONS, ReadOptions


class TransientError(MeterwatchError):
    """A failure that a retry may resolve, such as a dropped connection. A refused password is not one."""


@dataclass(frozen=True)
class Field:
    """One setting of a connector. Every value is a string, and that of a `list` has one item a line."""

    name: str
    label: str
    type: Literal["text", "multiline", "port", "choice", "list", "pinned"] = "text"
    """A `pinned` value is not entered. `set_up` returns it, and it is cleared when the destination changes."""
    default: str = ""
    help: str = ""
    choices: tuple[str, ...] = ()
    """The values of a `choice`. Those of a `list` are typed, or come from `set_up`."""
    is_required: bool = True
    is_secret: bool = False
    is_destination: bool = False
    """Whether it decides who receives the secrets. If it changes, they must be entered again."""
    is_listed: bool = False
    """Whether `set_up` lists its choices, so that it may be empty until then."""
    is_advanced: bool = False
    """Whether the form hides it at first, since few users change it."""
    shown_if: tuple[str, str] | None = None
    """The name of an earlier field, and the value that it must have. Otherwise this one keeps its default."""

    def is_shown(self, values: Mapping[str, str]) -> bool:
        return self.shown_if is None or values.get(self.shown_if[0]) == self.shown_if[1]


CA_FIELD = Field(
    "ca_certificate",
    "Private certificate authority",
    "multiline",
    help="Only for a server whose certificate is not from a public authority: paste the authority's PEM certificate.",
    is_required=False,
    is_destination=True,
    is_advanced=True,
)


@dataclass(frozen=True)
class Request:
    """The input of one call to a connector."""

    values: Mapping[str, str] = field(repr=False)
    """The value of every field, secrets included."""
    timezone: str
    start: datetime
    """The start of the first backfill, in UTC. It is the same in every fetch."""
    since: datetime
    """Readings or messages from this time on are to be fetched. It is in UTC, and includes the overlap."""
    imported_keys: Collection[str] = frozenset()
    """The `SourceFile.key` of each file that need not be downloaded again."""
    cancelled: Event = field(default_factory=Event)
    """Set when the caller has stopped waiting."""
    name: str = "Readings"
    """The stem for a file that has no name of its own. It differs between sources, and never changes."""

    def get_list(self, name: str) -> list[str]:
        return self.values[name].splitlines()

    def raise_if_cancelled(self) -> None:
        """Call this in any loop that does not yield, so that its thread ends after the deadline."""
        if self.cancelled.is_set():
            raise MeterwatchError("The fetch was cancelled.")


@dataclass(frozen=True)
class SourceFile:
    """A remote file, or a page of rows written as one."""

    name: str
    """Never used as a path. A reader may take the meter's name from it."""
    content: bytes = field(default=b"", repr=False)
    key: str = ""
    """Identifies this version of a remote file. It joins `Request.imported_keys` once the whole file is stored."""
    complete_until: datetime | None = None
    """Set if all readings before this time have now been yielded, so that an interrupted backfill resumes there."""
    options: ReadOptions = DEFAULT_READ_OPTIONS
    """What the connector knows about the content. It takes precedence over the user's options."""
    error: str = ""
    """Why this one file could not be fetched. It is reported and retried, and the other files are still imported."""


@dataclass(frozen=True)
class SetUp:
    """What a connector learned from the server before the first fetch."""

    notes: Sequence[str] = ()
    """Sentences for the user, such as a fingerprint to compare."""
    pinned: Mapping[str, str] = field(default_factory=dict)
    """The value of each `pinned` field."""
    choices: Mapping[str, Mapping[str, str]] = field(default_factory=dict)
    """For each field that `is_listed`, the label of each value."""


class Connector(Protocol):
    """A module of this package. The caller adds retries, the deadline, the total size limit and redaction."""

    FIELDS: tuple[Field, ...]

    def set_up(self, request: Request) -> SetUp:
        """Contact the server. Fields that are `pinned` or `is_listed` may still be empty."""

    def fetch_files(self, request: Request) -> Iterator[SourceFile]:
        """Yield the files or pages, oldest first. The whole iteration runs in one thread."""
