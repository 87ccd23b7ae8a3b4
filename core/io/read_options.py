"""Options for what a meter file does not state, and the errors that readers raise."""

from dataclasses import dataclass, field
from typing import Literal, TypedDict, get_args

from ..domain.meter import COMMODITIES, ROLES, Commodity, Role
from ..errors import MeterwatchError, require_choice, require_number, require_type
from .units import parse_unit, parse_unit_option

Alignment = Literal["start", "end"]
Clock = Literal["local", "utc", "standard"]
DateOrder = Literal["dmy", "mdy", "ymd"]
DecimalMark = Literal["point", "comma"]
ValueType = Literal["interval", "register", "level"]
_LITERALS = {"stamps": Alignment, "clock": Clock, "date_order": DateOrder, "decimal": DecimalMark, "values": ValueType}


class MeterOverride(TypedDict, total=False):
    """Properties of one meter that take precedence over its file."""

    name: str
    unit: str
    commodity: Commodity
    role: Role
    values: ValueType
    skip: bool


@dataclass(frozen=True)
class ReadOptions:
    """A field that is None is inferred from the file. The result of `asdict` survives a JSON round trip."""

    unit: str | None = None
    """The unit of columns that state none, such as "kWh", or by commodity, such as "kWh,gas=m3"."""
    stamps: Alignment | None = None
    """Which end of its interval a timestamp marks."""
    clock: Clock | None = None
    """The clock of timestamps without an offset. `standard` is the time zone's standard time, all year."""
    date_order: DateOrder | None = None
    decimal: DecimalMark | None = None
    values: ValueType | None = None
    """Whether a value is the quantity in one interval, a cumulative register reading, or the level of a tank."""
    interval_minutes: int | None = None
    """The interval of a file that is too short to infer it from."""
    corrections: dict[str, MeterOverride] = field(default_factory=dict, hash=False)
    """Keyed by the meter's name in the file."""
    unit_needed: bool = True
    """If false, a column without a unit is read as a count. That suffices where only the load shape matters."""
    spread_gaps: bool = False
    """Interpolate long gaps in a register. The sum is then exact, but the readings are unsuitable for detection."""
    commodity: Commodity | None = None
    """The commodity of meters whose file states none."""

    def __post_init__(self) -> None:
        for parameter, literal in _LITERALS.items():
            if (value := getattr(self, parameter)) is not None:
                require_choice(parameter, value, get_args(literal))
        if self.unit is not None:
            parse_unit_option(self.unit)
        if self.commodity is not None:
            require_choice("commodity", self.commodity, COMMODITIES)
        if self.interval_minutes is not None:
            require_number("interval_minutes", self.interval_minutes, 1, 1440, integer=True)
        require_type("unit_needed", self.unit_needed, bool)
        require_type("spread_gaps", self.spread_gaps, bool)
        require_type("corrections", self.corrections, dict)
        for name, override in self.corrections.items():
            _validate_override(f"corrections[{name!r}]", override)


def _validate_override(parameter: str, override: MeterOverride) -> None:
    require_type(parameter, override, dict)
    for key in override:
        require_choice(f"{parameter} key", key, MeterOverride.__annotations__)
    require_type(f"{parameter}['name']", override.get("name") or "", str)
    parse_unit(override.get("unit", "kWh"), f"{parameter}['unit']")
    require_choice(f"{parameter}['commodity']", override.get("commodity", "electricity"), COMMODITIES)
    require_choice(f"{parameter}['role']", override.get("role", "consumption"), ROLES)
    require_choice(f"{parameter}['values']", override.get("values", "interval"), get_args(ValueType))
    require_type(f"{parameter}['skip']", override.get("skip", False), bool)


DEFAULT_READ_OPTIONS = ReadOptions()


class AmbiguousInputError(MeterwatchError):
    """The file is ambiguous, and the field `parameter` of ReadOptions resolves it."""

    def __init__(self, problem: str, parameter: str, choices: str) -> None:
        super().__init__(f"{problem}; set {parameter} to {choices}.", parameter)
        self.problem = problem


class NoMetersError(MeterwatchError):
    """A file, sheet or channel has no interval readings. It becomes a finding if another part of the file has some."""
