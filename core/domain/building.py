"""A building, and the default building of a meter that the user has assigned to none."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import lru_cache

from ..errors import require, require_number, require_type
from .calendar import WeeklyHours
from .meter import COMMODITIES
from .tariff import Prices, Tariff

MAX_NAME_LENGTH = 200
UNNAMED_BUILDING = "Main building"

_MONTH_KEY = re.compile(r"\d{4}-(0[1-9]|1[0-2])")
_METER_WORD = (
    r"(?:electricity|electric|elec|power|(?:natural )?gas|water|(?:district )?heat(?:ing)?|solar|pv|generation"
    r"|export|import|net|main|mains|total|meter|bills?|usage|consumption|kwh|kw|m3|therms?)"
)
_SUFFIX = re.compile(rf"(?:^|[\s_:,/|(-]){_METER_WORD}\)?$", re.I)
# A prefix needs punctuation after it, since "Water treatment plant" is a building.
_PREFIX = re.compile(rf"^{_METER_WORD}(?::|\s-)\s+(?=\D)", re.I)
_TYPE_PATTERNS = {
    "Preschool": r"pre-?school|kindergarten|nursery",
    "School": r"school|academy",
    "Care home": r"(?:care|nursing)[ _-]?home",
    "Office": r"office|town hall|city hall",
    "Library": r"library",
    "Depot": r"depot|garage|warehouse",
}


@dataclass(frozen=True)
class Building:
    """Its meters are those whose `MeterConfig.building` is `name`. A field that is empty is inherited from the site."""

    name: str
    floor_area_m2: float | None = None
    type: str = ""
    """Free text. Buildings of one type are compared with each other."""
    opening_hours: WeeklyHours | None = None
    calendar_name: str = ""
    """A key of `SiteConfig.calendars`."""
    tariffs: Mapping[str, Tariff] = field(default_factory=dict)
    """Those that differ from the site's, keyed like `Prices.tariffs`."""
    people: tuple[str, ...] = ()
    """Each is an entry of a sharing file's access lists, such as an e-mail address, or a `Recipient.person`."""
    budgets: Mapping[str, Mapping[str, float]] = field(default_factory=dict)
    """Amounts in the site's currency, by commodity and then by month as YYYY-MM."""

    def __post_init__(self) -> None:
        require_type("name", self.name, str)
        require(self.name.strip(), "name", "a building's name that is not empty", self.name)
        if self.floor_area_m2 is not None:
            require_number("floor_area_m2", self.floor_area_m2)
            require(self.floor_area_m2 > 0, "floor_area_m2", "above 0", self.floor_area_m2)
        require_type("people", self.people, tuple)
        Prices(tariffs=self.tariffs)  # validates the keys
        for commodity, amounts in self.budgets.items():
            require(commodity in COMMODITIES, "budgets", "keyed by commodity", commodity)
            for month, amount in amounts.items():
                require(_MONTH_KEY.fullmatch(month), "budgets", "keyed by month as YYYY-MM", month)
                require_number("budgets", amount, 0)

    def has_person(self, person: str) -> bool:
        return normalize_person(person) in map(normalize_person, self.people)


def normalize_person(person: str) -> str:
    """Return `person` in the form that is compared. Only ids, groups and roles are case-sensitive, except for GUIDs."""
    prefix, _, value = (person := person.strip()).partition(":")
    if prefix in ("id", "group", "role") and not re.fullmatch("[0-9a-fA-F-]{36}", value):
        return person
    return person.lower() if person.isascii() else person  # lower() maps some other letters to ASCII


@lru_cache(maxsize=8192)
def infer_building_name(meter_name: str) -> str:
    """Return `meter_name` without the words, such as "gas", that only describe the meter."""
    name = _PREFIX.sub("", meter_name.strip())
    while match := _SUFFIX.search(name):
        name = name[: match.start()].rstrip(" _:,/|(-")
    return name or UNNAMED_BUILDING


@lru_cache(maxsize=8192)
def create_default_building(name: str) -> Building:
    """Return a building with the type that `name` suggests, and no other settings."""
    types = (each for each, pattern in _TYPE_PATTERNS.items() if re.search(pattern, name, re.I))
    return Building(name, type=next(types, ""))
