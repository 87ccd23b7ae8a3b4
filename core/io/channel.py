"""The schema that every reader returns: values with their timestamps as the file wrote them."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field

import numpy as np

from ..domain.meter import Commodity, Role
from .read_options import Alignment, ValueType
from .read_result import Finding
from .units import Unit

HOUR_S, DAY_S = 3600, 86400
NO_OFFSET = -(10**9)
RowIndexer = np.ndarray | slice


@dataclass(frozen=True)
class WallTimes:
    """Timestamps as integer seconds since 1970 on the file's own clock."""

    wall_s: np.ndarray
    offset_s: np.ndarray | None = None
    """The stated UTC offsets, with NO_OFFSET in a row that has none."""
    length_s: np.ndarray | None = None
    """The stated duration of each interval."""
    codes: np.ndarray | None = None
    """Dictionary codes from rows to the arrays above, which save memory in a long table. `take` resolves them."""
    period_s: int | None = None
    """The length assumed for numbered periods of a single date, which the file cannot determine."""

    def take(self, rows: RowIndexer = slice(None)) -> "WallTimes":
        rows = rows if self.codes is None else self.codes[rows]
        offset_s, length_s = (None if array is None else array[rows] for array in (self.offset_s, self.length_s))
        return WallTimes(self.wall_s[rows], offset_s, length_s, period_s=self.period_s)


@dataclass(frozen=True, eq=False)
class Sample:
    """The first rows of one meter, as evidence of the alignment of its file."""

    wall_s: np.ndarray
    values: np.ndarray


@dataclass(frozen=True, eq=False)
class TimeAxis:
    """The timestamps of a channel, in file order. The columns of a wide table share one axis."""

    wall_times: WallTimes
    format_location: Callable[[int], str]
    """Maps a row index to its file name and row number, for messages."""
    alignment: Alignment | None = None
    """None if the file does not state it."""
    has_nonzero_value: Callable[[np.ndarray], np.ndarray] = lambda rows: np.ones(len(rows), bool)
    """Maps row indices to a mask of the rows that hold more than blanks and zeros."""
    file_first_s: int | None = None
    """The earliest wall time of any channel in the file."""
    file_step_s: int | None = None
    file_last_s: int | None = None
    samples: tuple[Sample, ...] = ()


@dataclass(frozen=True, eq=False)
class Billing:
    """What a channel of bills has besides its quantities. Each array has one value for each row.

    Its time axis holds dates. With `length_s` each is a period's first day; otherwise the periods are inferred.
    """

    cost: np.ndarray | None = None
    degree_days_c: np.ndarray | None = None
    """Heating less cooling degree days, to the base `base_c`."""
    base_c: float = 0.0
    names_months: bool = False
    """Each date is the first day of the month that the file names."""
    inferred_mask: np.ndarray | None = None
    """The rows whose stated dates were once inferred."""
    has_parts: bool = False
    """Rows of one period are its parts, such as day and night, rather than versions of one bill."""
    is_stated: bool = True
    """False if only the spacing of the dates suggests bills, as it does for a monthly summary of readings."""
    building: str = ""


@dataclass(frozen=True, eq=False)
class Channel:
    """One series of a file, with one value for each row of `time_axis`. A missing value is NaN."""

    name: str
    """Empty if the file gives none."""
    time_axis: TimeAxis
    values: np.ndarray
    unit: Unit | None
    descriptions: tuple[str, ...] = ()
    """Texts that may name the commodity, the most specific first."""
    commodity: Commodity | None = None
    value_type: ValueType | None = None
    """None to infer it from `values`."""
    is_export: bool = False
    estimated_mask: np.ndarray | None = None
    temperature_c: np.ndarray | None = None
    findings: list[Finding] = field(default_factory=list)
    inferred_options: dict[str, object] = field(default_factory=dict)
    """The fields of ReadOptions that the reader inferred."""
    role: Role | None = None
    """None to infer it from `name`."""
    has_register_peer: bool = False
    """Another channel of its table is cumulative, so constant values are an idle register."""
    has_mixed_peers: bool = False
    """It is read with channels of another commodity that state no unit either, so one unit cannot suit them all."""
    is_normalized: bool = False
    """It is Meterwatch's own output, so the name of its file says nothing about it."""
    billing: Billing | None = None
    """Set if each row is a bill."""


@dataclass(frozen=True, eq=False)
class NamedChannel:
    channel: Channel
    """With the name that keys `ReadOptions.corrections`."""
    file_name: str
    is_unnamed: bool
    """The file names no meter, so the channel is named after the file or its sheet."""
    group: "ChannelGroup"


@dataclass(frozen=True, eq=False)
class ChannelGroup:
    """The channels of one table, or of one file in a standard format."""

    layout: str
    """Equal for every export from one source. Saved read options are keyed by its hash, so it must not change."""
    channels: Iterable[Channel]
    sheet_name: str = ""
