"""Apply the rows of an edited or imported buildings table to a `SiteConfig`."""

import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import date
from difflib import get_close_matches
from typing import Any

from ...domain.building import MAX_NAME_LENGTH, Building, create_default_building
from ...domain.calendar import Calendar
from ...domain.config import MeterConfig, SiteConfig
from ...domain.meter import MeterLike
from ...domain.tariff import DEFAULT_TARIFFS, Tariff
from ...errors import MeterwatchError
from .cells import parse_area, parse_opening_hours, parse_people, parse_price
from .table import AREA, CALENDAR, HOURS, METERS, NAME, PEOPLE, PRICE_COLUMNS, format_building_cells

_MAX_LISTED_ERRORS = 8
_MAX_SEPARATORS_IN_NAME = 8


@dataclass(frozen=True)
class BuildingRow:
    location: str
    """For error messages, such as "Row 3"."""
    cells: Mapping[str, str]
    """By column. An empty cell clears its value, and an absent one keeps it."""


def apply_building_rows(
    config: SiteConfig, meters: Mapping[str, MeterLike], rows: Sequence[BuildingRow], *, is_complete: bool = False
) -> SiteConfig:
    """Return `config` with `rows` applied, or raise one error that names the invalid rows.

    Several rows may describe one building. A building without a row is removed if `is_complete`, and otherwise kept.
    """
    parser = _RowParser(config, meters)
    for row in rows:
        parser.add_row(row)
    buildings = parser.build_buildings()
    if errors := parser.errors:
        remainder = [f"{len(errors) - _MAX_LISTED_ERRORS} more are not listed."] * (len(errors) > _MAX_LISTED_ERRORS)
        raise MeterwatchError(" ".join(["Nothing was changed.", *errors[:_MAX_LISTED_ERRORS], *remainder]))
    occupied = {*parser.groups, *parser.targets.values()}
    kept = {} if is_complete else config.buildings
    kept = {name: each for name, each in kept.items() if name not in parser.replaced_names}
    configured = kept | {name: each for name, each in buildings.items() if _is_configured(each, occupied)}
    # A new calendar has the site's public holidays and hours, but not its school terms.
    blank = Calendar(config.calendar.country, config.calendar.region, opening_hours=config.calendar.opening_hours)
    calendars = {each.calendar_name: blank for each in configured.values() if each.calendar_name} | {**config.calendars}
    edited = replace(config, buildings=configured, calendars=calendars)
    return _assign_meters(edited, parser.list_assignments(is_complete))


def _is_configured(building: Building, names_with_meters: Collection[str]) -> bool:
    return building != create_default_building(building.name) or building.name not in names_with_meters


def _assign_meters(config: SiteConfig, assignments: Mapping[str, str | None]) -> SiteConfig:
    """Store each meter's building, except where it is the meter's default and has no settings."""

    def with_assignments(names: Mapping[str, str | None]) -> SiteConfig:
        changed = {meter: replace(config.get_meter_config(meter), building=name) for meter, name in names.items()}
        meter_configs = {**config.meter_configs, **changed}
        return replace(config, meter_configs={m: each for m, each in meter_configs.items() if each != MeterConfig()})

    unassigned = with_assignments(dict.fromkeys(assignments))

    def is_implied(meter: str, name: str | None) -> bool:
        if main := config.get_meter_config(meter).main_meter:
            return assignments.get(main) == name
        return name not in config.buildings and unassigned.get_building(meter).name == name

    return with_assignments({meter: None if is_implied(meter, name) else name for meter, name in assignments.items()})


def _normalize_name(name: str) -> str:
    """Return a key that survives retyping. A spreadsheet drops the leading zeros of a number."""
    name = " ".join(name.split()).casefold()
    return name.lstrip("0") or "0" if name.isdecimal() else name


def _index_names(names: Iterable[str]) -> dict[str, str]:
    """Return each of `names` by itself and by its normalized form."""
    names = list(names)
    return {_normalize_name(name): name for name in reversed(names)} | {name: name for name in names}


class _RowParser:
    """Collects the rows of each building, and the errors of all rows."""

    def __init__(self, config: SiteConfig, meters: Mapping[str, MeterLike]) -> None:
        self.config, self.errors = config, list[str]()
        self.current = config.list_buildings(meters)
        self.groups = config.group_by_building(meters)
        self.sources = {meter: name for name, group in self.groups.items() for meter in group}
        self.targets: dict[str, str] = {}
        """The building under which each meter is listed."""
        self.replaced_names: set[str] = set()
        self._cells: dict[str, dict[str, tuple[str, str]]] = {}
        """The text and location of each building's cells."""
        self._building_names, self._calendar_names = _index_names(self.current), _index_names(config.calendars)
        self._type_names = _index_names(each.type for each in self.current.values())
        self._meter_names = {_normalize_name(config.get_display_name(name)): name for name in meters}
        self._meter_names |= _index_names(meters)

    def add_row(self, row: BuildingRow) -> None:
        try:
            if not 0 < len(text := row.cells.get(NAME, "")) <= MAX_NAME_LENGTH:
                raise MeterwatchError(f"a building needs a name of 1 to {MAX_NAME_LENGTH} characters")
            name = _resolve_name(self._building_names, text)
            cells = self._cells.setdefault(name, {})
            for column, text in row.cells.items():
                previous, location = cells.get(column, ("", ""))
                if column == PEOPLE:
                    text = "; ".join(filter(None, (previous, text)))
                elif column not in (NAME, METERS) and previous and text and text.casefold() != previous.casefold():
                    raise MeterwatchError(f'{column} of {name} is "{text}" here and "{previous}" in {location}')
                if text or not previous:
                    cells[column] = text, row.location
            for meter in self._parse_meters(row.cells.get(METERS, "")):
                self._add_meter(meter, name)
        except MeterwatchError as error:
            self.errors.append(f"{row.location}: {error}.")

    def _add_meter(self, meter: str, name: str) -> None:
        """A meter that is listed under its current building and one other moves to the other."""
        source, other = self.sources[meter], self.targets.get(meter, name)
        if source not in (name, other) and name != other:
            raise MeterwatchError(f"the meter {meter} is also listed under {other}; keep it in one building")
        self.targets[meter] = other if name == source else name

    def _parse_meters(self, text: str) -> list[str]:
        """Split `text` into the longest names of meters, since a name may contain a separator."""
        parts, meters, start = re.split(r"([;,|\n])", text), [], 0
        while start < len(parts):
            for end in range(min(start + 2 * _MAX_SEPARATORS_IN_NAME + 1, len(parts)), start, -2):
                candidate = "".join(parts[start:end]).strip()
                if meter := self._meter_names.get(candidate) or self._meter_names.get(_normalize_name(candidate)):
                    meters.append(meter)
                    break
            if candidate and not meter:
                is_listed = len(self.errors) < _MAX_LISTED_ERRORS  # a suggestion is slow
                similar = get_close_matches(candidate[:MAX_NAME_LENGTH], self.sources, 1, 0.7) if is_listed else []
                remedy = f'did you mean "{similar[0]}"' if similar else "import its readings or bills first"
                raise MeterwatchError(f'this site has no meter "{candidate[:80]}" ({remedy})')
            start = end + 1
        return meters

    def build_buildings(self) -> dict[str, Building]:
        destinations = {
            name: {
                self.targets.get(meter, name)
                for meter in group
                if meter in self.targets or not self._inherits_building(meter)
            }
            for name, group in self.groups.items()
        }
        renamed = {
            min(names): name for name, names in destinations.items() if len(names) == 1 and name not in self._cells
        }
        buildings = {}
        for name, cells in self._cells.items():
            old_name = name if name in self.current else renamed.get(name, name)
            self.replaced_names.add(old_name)
            old = self.config.buildings.get(old_name) if old_name != name else self.current.get(name)
            building = replace(old or create_default_building(name), name=name)
            old_cells = format_building_cells(building)
            for column, (text, location) in cells.items():
                try:
                    if column not in (NAME, METERS) and text != old_cells[column]:
                        building = replace(building, **self._parse_cell(building, column, text))
                except MeterwatchError as error:
                    self.errors.append(f"{location}: {error}.")
            buildings[name] = building
        # A building that gave all its meters to others, and has no settings, is not kept.
        emptied = self.groups.keys() - set().union(*destinations.values())
        return {n: each for n, each in buildings.items() if n not in emptied or each != create_default_building(n)}

    def _parse_cell(self, building: Building, column: str, text: str) -> dict[str, Any]:
        """Return the changed fields of `building`."""
        if key := PRICE_COLUMNS.get(column):
            tariffs = {other: each for other, each in building.tariffs.items() if other != key}
            site_tariff = self.config.prices.tariffs.get(key, DEFAULT_TARIFFS[key]).get_version(date.today())
            flat = {key: Tariff(parse_price(text), site_tariff.co2_kg_per_unit)} if text else {}
            return {"tariffs": tariffs | flat}
        if column == AREA:
            return {"floor_area_m2": parse_area(text) if text else None}
        if column == HOURS:
            return {"opening_hours": parse_opening_hours(text) if text else None}
        if column == CALENDAR:
            is_of_site = re.fullmatch(r"((the )?site('s)?|default)?", text, re.I)
            return {"calendar_name": "" if is_of_site else _resolve_name(self._calendar_names, text)}
        if column == PEOPLE:
            return {"people": parse_people(text)}
        return {"type": _resolve_name(self._type_names, text)}

    def list_assignments(self, is_complete: bool) -> dict[str, str | None]:
        """Return each meter's building, or None where its row is gone or lists only other meters."""
        assignments: dict[str, str | None] = {}
        for meter, source in self.sources.items():
            cells = self._cells.get(source)
            is_dropped = is_complete if cells is None else bool(cells.get(METERS, ("",))[0])
            assignments[meter] = self.targets.get(meter) or (
                None if is_dropped or self._inherits_building(meter) else source
            )
        return assignments

    def _inherits_building(self, meter: str) -> bool:
        config = self.config.get_meter_config(meter)
        return bool(config.main_meter and not config.building)


def _resolve_name(index: dict[str, str], text: str) -> str:
    """Return the known spelling of `text`. A new name is added to `index`."""
    return index.get(text) or index.setdefault(_normalize_name(text), " ".join(text.split()))
