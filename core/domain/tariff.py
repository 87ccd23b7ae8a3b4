"""Prices and emission factors."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from datetime import date, datetime

from ..errors import require, require_number, require_type
from ..formatting import format_money
from .meter import COMMODITIES, UNITS


@dataclass(frozen=True)
class TimeOfUse:
    """The price from local `from_hour` up to `to_hour`, which may be past midnight."""

    from_hour: float
    to_hour: float
    price_per_unit: float
    weekdays_only: bool = False

    def __post_init__(self) -> None:
        require_number("from_hour", self.from_hour, 0, 24)
        require_number("to_hour", self.to_hour, 0, 24)
        require_number("price_per_unit", self.price_per_unit)


@dataclass(frozen=True)
class TariffChange:
    """The tariff from the local date `valid_from` until the next change."""

    valid_from: date
    tariff: "Tariff"

    def __post_init__(self) -> None:
        is_date = isinstance(self.valid_from, date) and not isinstance(self.valid_from, datetime)
        require(is_date, "valid_from", "a date without a time", self.valid_from)
        require_type("tariff", self.tariff, Tariff)
        require(not self.tariff.changes, "tariff", "a Tariff without changes of its own", self.tariff)


@dataclass(frozen=True)
class Tariff:
    price_per_unit: float
    co2_kg_per_unit: float
    times_of_use: tuple[TimeOfUse, ...] = ()
    """Where periods overlap, the last applies."""
    export_price_per_unit: float | None = None
    """What an exported unit earns. By default, the price of a unit that is used."""
    changes: tuple[TariffChange, ...] = ()
    """In order of date. The other fields apply before the first."""

    def __post_init__(self) -> None:
        require_number("price_per_unit", self.price_per_unit)
        require_number("co2_kg_per_unit", self.co2_kg_per_unit)
        if self.export_price_per_unit is not None:
            require_number("export_price_per_unit", self.export_price_per_unit)
        for period in self.times_of_use:
            require_type("times_of_use", period, TimeOfUse)
        for change in self.changes:
            require_type("changes", change, TariffChange)
        dates = [change.valid_from for change in self.changes]
        require(len(set(dates)) == len(dates), "changes", "on distinct dates", ", ".join(map(str, dates)))
        object.__setattr__(self, "times_of_use", tuple(self.times_of_use))
        object.__setattr__(self, "changes", tuple(sorted(self.changes, key=lambda change: change.valid_from)))

    def get_version(self, day: date) -> "Tariff":
        """Return the tariff in force on `day`, without changes."""
        earlier = [change.tariff for change in self.changes if change.valid_from <= day]
        return earlier[-1] if earlier else replace(self, changes=())

    def with_version(self, valid_from: date | None, version: "Tariff") -> "Tariff":
        """Add or replace the version that starts on `valid_from`. None is the one before every change."""
        if valid_from is None:
            return replace(version, changes=self.changes)
        return replace(self, changes=(*self.without_version(valid_from).changes, TariffChange(valid_from, version)))

    def without_version(self, valid_from: date) -> "Tariff":
        return replace(self, changes=tuple(change for change in self.changes if change.valid_from != valid_from))


# Round figures, used to rank incidents until the user configures real ones.
DEFAULT_TARIFFS = {
    "electricity kWh": Tariff(0.16, 0.37),
    "gas kWh": Tariff(0.04, 0.18),
    "gas m3": Tariff(0.42, 1.9),
    "gas therm": Tariff(1.2, 5.3),
    "gas CCF": Tariff(1.2, 5.5),
    "heat kWh": Tariff(0.08, 0.2),
    "heat therm": Tariff(2.3, 5.9),
    "water m3": Tariff(3.0, 0.3),
    "water CCF": Tariff(8.5, 0.85),
    "water gal": Tariff(0.011, 0.0011),
}
_TARIFF_KEYS = frozenset(f"{commodity} {unit}" for commodity in COMMODITIES for unit in UNITS)


@dataclass(frozen=True)
class Prices:
    """The user's tariffs, keyed like `DEFAULT_TARIFFS` by commodity and unit."""

    currency: str = "$"
    tariffs: Mapping[str, Tariff] = field(default_factory=dict)

    def __post_init__(self) -> None:
        require_type("currency", self.currency, str)
        require_type("tariffs", self.tariffs, Mapping)
        for key, tariff in self.tariffs.items():
            require(key in _TARIFF_KEYS, "tariffs", "keyed by commodity and unit, such as 'electricity kWh'", key)
            require_type("tariffs", tariff, Tariff)

    def get_tariff(self, commodity: str, unit: str) -> Tariff | None:
        """Return None for a quantity that has no price, such as a plain count."""
        return {**DEFAULT_TARIFFS, **self.tariffs}.get(f"{commodity} {unit}")

    def is_default(self, commodity: str, unit: str) -> bool:
        return f"{commodity} {unit}" not in self.tariffs

    def format_money(self, amount: float) -> str:
        return format_money(amount, self.currency)
