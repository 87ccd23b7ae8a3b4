"""The result of reading meter files, and the formatters for its messages."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from ..domain.bill import BilledMeter
from ..domain.config import MeterConfig
from ..domain.meter import Meter
from ..formatting import format_count
from .read_options import ReadOptions, ValueType


@dataclass(frozen=True)
class Finding:
    """An assumption about a file or a defect in it, with the action taken. `str` gives one line."""

    kind: str
    text: str
    file_name: str = ""
    meter_name: str = ""

    def __str__(self) -> str:
        return ": ".join(part for part in (self.file_name, self.meter_name, self.text) if part)


@dataclass(frozen=True)
class MeterOrigin:
    """A meter's properties in its file, before renaming and unit conversion."""

    name: str
    unit: str
    value_type: ValueType


@dataclass(frozen=True, eq=False)
class ReadResult:
    meters: dict[str, Meter]
    findings: tuple[Finding, ...]
    layout_hash: str
    """Equal for every export from one source."""
    origins: dict[str, MeterOrigin]
    resolved_options: ReadOptions
    """The given options plus the inferred ones, with which a later, shorter file is read in the same way."""
    bills: dict[str, BilledMeter] = field(default_factory=dict)
    bill_origins: dict[str, MeterOrigin] = field(default_factory=dict)
    meter_configs: Mapping[str, MeterConfig] = field(default_factory=dict)
    """The building of each billed meter whose file names one."""


def format_interval(seconds: float) -> str:
    """Return `seconds` in the largest unit that divides it, such as "15 minutes"."""
    units = {"day": 86400, "hour": 3600, "minute": 60, "second": 1}
    unit = next(unit for unit, unit_s in units.items() if int(seconds) % unit_s == 0)
    return format_count(int(seconds) // units[unit], unit)


def quote_cell(cell: str) -> str:
    """Return `cell` in quotation marks, truncated to 50 characters."""
    return f'"{cell if len(cell) <= 50 else cell[:47] + "..."}"'
