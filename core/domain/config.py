"""Everything that users configure for a site."""

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from datetime import date
from typing import Any, Literal, Self, TypeVar

from ..errors import MeterwatchError, require, require_choice, require_number, require_type
from .bill import BilledMeter
from .building import Building, create_default_building, infer_building_name
from .calendar import Calendar
from .incident import Incident
from .incident_kind import Kind
from .meter import COMMODITIES, OUTPUT_ROLES, ROLES, Commodity, Meter, MeterLike, MeterSummary, Role, list_commodities
from .project import Project
from .recipient import Recipient
from .settings import Settings
from .tariff import Prices

DEFAULT_SENSITIVITY = 3
_MODEL_INPUTS = ("main_meter", "settings", "commodity", "role", "supply_capacity_kw", "alert_limit_kw")

MeterT = TypeVar("MeterT", Meter, MeterSummary, BilledMeter)


@dataclass(frozen=True)
class Location:
    name: str
    latitude: float
    longitude: float


@dataclass(frozen=True)
class ReductionTarget:
    """Use `percent` less than in the year that starts on `baseline_from`."""

    percent: float
    baseline_from: date
    deadline: date | None = None


@dataclass(frozen=True)
class MeterConfig:
    """`calendar`, `settings` and `reduction_target` override the site's."""

    display_name: str = ""
    served_area_m2: float | None = None
    """Only for a meter that serves a part of its building."""
    main_meter: str | None = None
    """The meter whose readings include this one's."""
    calendar: Calendar | None = None
    settings: Settings | None = None
    supply_capacity_kw: float | None = None
    demand_charge_per_kw_month: float | None = None
    reduction_target: ReductionTarget | None = None
    alert_limit_kw: float | None = None
    """Demand above this, or by default above `supply_capacity_kw`, raises an incident."""
    commodity: Commodity | None = None
    role: Role | None = None
    """`commodity` and `role` override those that were inferred from the meter's file."""
    building: str | None = None
    """By default that of `main_meter`, or else the one that is inferred from the meter's name."""
    main_meter_status: Literal["inferred", "rejected"] | None = None
    """A `main_meter` that came from the readings is "inferred" until a user confirms it. "rejected" stops that."""
    capacity_charge_per_kw_month: float | None = None
    """The price of `supply_capacity_kw`."""

    def __post_init__(self) -> None:
        require_choice("commodity", self.commodity or COMMODITIES[0], COMMODITIES)
        require_choice("role", self.role or ROLES[0], ROLES)
        if self.alert_limit_kw is not None:
            require_number("alert_limit_kw", self.alert_limit_kw)
            require(self.alert_limit_kw > 0, "alert_limit_kw", "above 0", self.alert_limit_kw)


_DEFAULT_METER_CONFIG = MeterConfig()


@dataclass(frozen=True, kw_only=True)
class SiteConfig:
    __pydantic_config__ = {"extra": "forbid"}  # noqa: RUF012
    calendar: Calendar = field(default_factory=Calendar)
    """As configured. `Site.get_calendar` adds the expected events."""
    settings: Settings = field(default_factory=Settings)
    sensitivity: int = DEFAULT_SENSITIVITY
    prices: Prices = field(default_factory=Prices)
    meter_configs: Mapping[str, MeterConfig] = field(default_factory=dict)
    buildings: Mapping[str, Building] = field(default_factory=dict)
    """The configured ones, by name. `list_buildings` adds those that are inferred."""
    calendars: Mapping[str, Calendar] = field(default_factory=dict)
    """By name: calendars that buildings use in place of `calendar`."""
    projects: Mapping[str, Project] = field(default_factory=dict)
    min_alert_cost: float = 10.0
    muted_kinds: frozenset[Kind] = frozenset()
    reduction_target: ReductionTarget | None = None
    location: Location | None = None
    fetch_weather: bool = False
    """Whether the daily run fetches the weather of `location`."""
    recipients: tuple[Recipient, ...] = ()
    digest_frequency: Literal["daily", "weekly"] = "daily"
    dashboard_url: str = "http://localhost:8501"
    stale_after_days: int = 3
    """A meter with no reading for longer than this is reported as stale."""
    year_start_month: int = 1
    """The first month of the year for budgets and the annual report."""

    def __post_init__(self) -> None:
        require_type("calendar", self.calendar, Calendar)
        require_type("settings", self.settings, Settings)
        require_type("prices", self.prices, Prices)
        require_number("sensitivity", self.sensitivity, 1, 5, integer=True)
        require_number("year_start_month", self.year_start_month, 1, 12, integer=True)
        require_choice("digest_frequency", self.digest_frequency, ("daily", "weekly"))
        is_http = self.dashboard_url.lower().startswith(("http://", "https://"))
        require(is_http, "dashboard_url", "a URL that starts with http:// or https://", self.dashboard_url)
        for name, project in self.projects.items():
            require(isinstance(project, Project) and project.name == name, "projects", "keyed by name", name)
        for name, building in self.buildings.items():
            require(isinstance(building, Building) and building.name == name, "buildings", "keyed by name", name)
            calendar_name = building.calendar_name
            require(calendar_name in ("", *self.calendars), "calendar_name", "a key of calendars", calendar_name)
        for name in self.meter_configs:
            ancestors = [name]
            while main := self.get_meter_config(ancestors[-1]).main_meter:
                if main in ancestors:
                    cycle = " in ".join([*ancestors[ancestors.index(main) :], main])
                    raise MeterwatchError(f"{main} would be a sub-meter of itself: {cycle}.", "main_meter")
                ancestors.append(main)

    def get_meter_config(self, meter: str) -> MeterConfig:
        return self.meter_configs.get(meter) or _DEFAULT_METER_CONFIG

    def with_meter_config(self, meter: str, **changes: Any) -> Self:
        meter_config = replace(self.get_meter_config(meter), **changes)
        return replace(self, meter_configs={**self.meter_configs, meter: meter_config})

    def without_meter(self, meter: str) -> Self:
        """Drop the config of `meter`. Its sub-meters pass to its own main meter, and stay in their building."""
        config, main_meter = self, self.get_meter_config(meter).main_meter
        for name in (sub for sub, main in self.main_meters.items() if main == meter):
            changes = {"main_meter": main_meter, "main_meter_status": None, "building": self.get_building(name).name}
            config = config.with_meter_config(name, **changes)
        meter_configs = {name: each for name, each in config.meter_configs.items() if name != meter}
        projects = {name: rest for name, each in self.projects.items() if (rest := each.without_meter(meter))}
        return replace(config, meter_configs=meter_configs, projects=projects)

    def with_meter_type(self, meter: MeterLike, commodity: Commodity | None = None, role: Role | None = None) -> Self:
        """Override the `commodity` and the `role` of `meter`, where given."""
        if commodity is not None:
            choices = list_commodities(meter.unit)
            rule = f"{' or '.join(choices)} for {meter.name}, whose unit is {meter.unit}"
            require(commodity in (*choices, meter.commodity), "commodity", rule, commodity)
        old = self.get_meter_config(meter.name)
        return self.with_meter_config(meter.name, commodity=commodity or old.commodity, role=role or old.role)

    def apply_meter_type(self, meter: MeterT) -> MeterT:
        """Return `meter` with its configured commodity and role."""
        config = self.get_meter_config(meter.name)
        commodity, role = config.commodity or meter.commodity, config.role or meter.role
        is_same = (commodity, role) == (meter.commodity, meter.role)
        return meter if is_same else replace(meter, commodity=commodity, role=role)

    def get_display_name(self, meter: str) -> str:
        return self.get_meter_config(meter).display_name or meter

    def get_settings(self, meter: str) -> Settings:
        return self.get_meter_config(meter).settings or self.settings

    def get_building(self, meter: str) -> Building:
        config = self.get_meter_config(meter)
        if config.building:
            return self.buildings.get(config.building) or create_default_building(config.building)
        if config.main_meter:
            return self.get_building(config.main_meter)
        name = infer_building_name(config.display_name or meter)
        return self.buildings.get(name) or create_default_building(name)

    def list_buildings(self, meters: Iterable[str]) -> dict[str, Building]:
        """Return the buildings of `meters`, then the configured buildings that have none of them."""
        return {building.name: building for building in map(self.get_building, meters)} | dict(self.buildings)

    def group_by_building(self, meters: Iterable[str]) -> dict[str, list[str]]:
        groups: dict[str, list[str]] = {}
        for meter in meters:
            groups.setdefault(self.get_building(meter).name, []).append(meter)
        return groups

    def with_building(self, building: Building, meters: Iterable[str] = ()) -> Self:
        """Add or replace `building`, and move `meters` to it."""
        moved = {name: replace(self.get_meter_config(name), building=building.name) for name in meters}
        buildings = {**self.buildings, building.name: building}
        return replace(self, buildings=buildings, meter_configs={**self.meter_configs, **moved})

    def list_people(self) -> list[str]:
        return sorted({person for building in self.buildings.values() for person in building.people})

    def get_floor_areas(self, meters: Mapping[str, MeterLike]) -> dict[str, float]:
        """Return the area that each of `meters` serves, where known. Only a meter of a whole building has its area."""
        keys = {name: (self.get_building(name).name, meter.commodity) for name, meter in meters.items()}
        main_meters = {name: main for name, main in self.main_meters.items() if name in meters and main in meters}
        supplies = {
            name
            for name, meter in meters.items()
            if meter.role not in OUTPUT_ROLES and keys.get(main_meters.get(name, "")) != keys[name]
        }
        supply_counts = Counter(keys[name] for name in supplies)
        shared = {main for name, main in main_meters.items() if keys[name][0] != keys[main][0]}
        whole = {name for name in supplies - shared if supply_counts[keys[name]] == 1}
        areas = {
            name: self.get_meter_config(name).served_area_m2
            or (name in whole and self.get_building(name).floor_area_m2)
            for name in meters
        }
        return {name: area for name, area in areas.items() if area}

    def get_prices(self, meter: str) -> Prices:
        """Return the site's prices, with the tariffs of the building of `meter` in place of the site's."""
        tariffs = self.get_building(meter).tariffs
        return replace(self.prices, tariffs={**self.prices.tariffs, **tariffs}) if tariffs else self.prices

    def get_configured_calendar(self, meter: str) -> Calendar:
        """Return the meter's own calendar, or else that of its building, with the building's opening hours."""
        if own := self.get_meter_config(meter).calendar:
            return own
        building = self.get_building(meter)
        calendar = self.calendars.get(building.calendar_name, self.calendar)
        return replace(calendar, opening_hours=building.opening_hours) if building.opening_hours else calendar

    def with_configured_calendar(self, meter: str, calendar: Calendar) -> Self:
        """Store an edited `get_configured_calendar(meter)` where each of its parts comes from."""
        if self.get_meter_config(meter).calendar:
            return self.with_meter_config(meter, calendar=calendar)
        config, building = self, self.get_building(meter)
        if building.opening_hours:
            config = self.with_building(replace(building, opening_hours=calendar.opening_hours))
            shared = self.calendars.get(building.calendar_name, self.calendar)
            calendar = replace(calendar, opening_hours=shared.opening_hours)
        if building.calendar_name:
            return replace(config, calendars={**self.calendars, building.calendar_name: calendar})
        return replace(config, calendar=calendar)

    def list_calendar_inputs(self) -> list[object]:
        """Return values that are equal for two configs only if `get_configured_calendar` is, for every meter."""
        schedules = {
            name: (each.calendar_name, each.opening_hours)
            for name, each in self.buildings.items()
            if each.calendar_name or each.opening_hours
        }
        assignments = {name: self.get_building(name).name for name in self.meter_configs} if schedules else {}
        return [self.calendar, self.calendars, self.meter_calendars, schedules, assignments]

    @property
    def main_meters(self) -> dict[str, str]:
        """The main meter of each sub-meter."""
        return {name: config.main_meter for name, config in self.meter_configs.items() if config.main_meter}

    @property
    def meter_calendars(self) -> dict[str, Calendar]:
        return {name: config.calendar for name, config in self.meter_configs.items() if config.calendar}

    def should_alert(self, incident: Incident) -> bool:
        """Return whether to notify of `incident`. Meter faults and counts have no cost, and pass `min_alert_cost`."""
        if incident.is_urgent:
            return True
        is_minor = 0 < abs(incident.cost) < self.min_alert_cost
        return not (is_minor or incident.explanation or incident.kind in self.muted_kinds)

    def has_same_model_inputs(self, other: "SiteConfig") -> bool:
        """Return whether `other` gives the same predictions and, at equal sensitivity, the same incidents."""
        return self._list_model_inputs() == other._list_model_inputs()

    def _list_model_inputs(self) -> list[object]:
        overrides = {
            (meter, name): value
            for meter, config in self.meter_configs.items()
            for name in _MODEL_INPUTS
            if (value := getattr(config, name)) is not None
        }
        return [self.list_calendar_inputs(), self.settings, overrides]
