"""A meter and its readings."""

from dataclasses import dataclass
from typing import Literal, Protocol, get_args

import pandas as pd

from ..errors import require, require_choice, require_type

Commodity = Literal["electricity", "gas", "water", "heat", "count"]
COMMODITIES: tuple[Commodity, ...] = get_args(Commodity)
Role = Literal["consumption", "generation", "export", "net"]
ROLES: tuple[Role, ...] = get_args(Role)
"""`export` is generation less the building's use, where positive. `net` is use less generation, of either sign."""
OUTPUT_ROLES: tuple[Role, ...] = ("generation", "export")
HEATING_COMMODITIES: tuple[Commodity, ...] = ("gas", "heat")
UNITS = ("kWh", "therm", "CCF", "m3", "gal", "count")
"""The units that readings are stored in. Readers convert every other unit to one of these."""
_UNITS_BY_COMMODITY: dict[Commodity, tuple[str, ...]] = {
    "electricity": ("kWh",),
    "gas": ("kWh", "therm", "CCF", "m3"),
    "water": ("m3", "gal", "CCF"),
    "heat": ("kWh", "therm"),
    "count": ("count",),
}


@dataclass(frozen=True, eq=False)
class Meter:
    """The quantity in each interval, indexed by the interval's start.

    `readings` has a sorted UTC index that omits no interval; a missing reading is NaN. Daily readings start at local
    midnight, so two of them are 23 or 25 hours apart at a clock change.
    """

    name: str
    readings: pd.Series
    interval: pd.Timedelta
    unit: str = "kWh"
    commodity: Commodity = "electricity"
    temperature_c: pd.Series | None = None
    """Outdoor temperature on the index of `readings`. It takes precedence over the site's weather."""
    role: Role = "consumption"
    gap_use: pd.Series | None = None
    """A register's use across each long gap, spread evenly over the intervals that are NaN in `readings`."""
    register_jumps: tuple[pd.Timestamp, ...] = ()
    """The start of each interval in which a register jumped, as when a meter is replaced."""

    def __post_init__(self) -> None:
        require_type("readings", self.readings, pd.Series)
        require_type("interval", self.interval, pd.Timedelta)
        require_choice("commodity", self.commodity, COMMODITIES)
        require_choice("role", self.role, ROLES)
        require_choice("unit", self.unit, UNITS)
        index = self.readings.index
        is_valid = getattr(index, "tz", None) and index.is_monotonic_increasing
        require(is_valid, "readings", "a series on a sorted, timezone-aware index", f"one on this {index.dtype} index")


@dataclass(frozen=True)
class MeterSummary:
    """A meter's metadata, without its readings. Timestamps are in the site's time zone."""

    name: str
    unit: str
    commodity: Commodity
    interval: pd.Timedelta
    first_reading: pd.Timestamp
    read_until: pd.Timestamp
    """The end of the last interval that has a reading."""
    role: Role = "consumption"


class MeterLike(Protocol):
    """What `Meter`, `MeterSummary` and `BilledMeter` have in common."""

    @property
    def name(self) -> str: ...
    @property
    def unit(self) -> str: ...
    @property
    def commodity(self) -> Commodity: ...
    @property
    def role(self) -> Role: ...


def list_commodities(unit: str) -> list[Commodity]:
    """Return the commodities that can be measured in `unit`."""
    return [commodity for commodity, units in _UNITS_BY_COMMODITY.items() if unit in units]


def get_quantity_key(meter: MeterLike) -> tuple[Commodity, str, Role]:
    """Return a key that is equal for meters whose readings can be added. Net use counts as consumption."""
    return meter.commodity, meter.unit, "consumption" if meter.role == "net" else meter.role
