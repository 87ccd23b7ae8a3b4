"""A site: the input of the pipeline."""

from collections.abc import Mapping
from dataclasses import dataclass, field, fields, replace
from datetime import date, timedelta
from functools import cached_property
from typing import Any

import pandas as pd

from ..errors import require, require_type
from .bill import BilledMeter
from .calendar import Calendar, ExpectedEvent, apply_expected_events
from .config import SiteConfig
from .meter import Meter
from .time import require_timezone


@dataclass(frozen=True)
class Feedback:
    """The model inputs that follow from the verdicts on one meter."""

    faults: tuple[tuple[pd.Timestamp, pd.Timestamp], ...] = ()
    """Start and end of each confirmed fault. These readings are excluded from training."""
    new_normal_dates: tuple[date, ...] = ()
    """Local dates from which a changed level of use is normal."""
    false_alarms: tuple[tuple[str, float, pd.Timestamp], ...] = ()
    """Kind, excess and end of each false alarm. A later incident of that kind must be larger."""
    expected_events: tuple[ExpectedEvent, ...] = ()


@dataclass(frozen=True, eq=False)
class Site(SiteConfig):
    """A `SiteConfig` with its data: the meters of one building or an estate, keyed by name, in one time zone."""

    name: str
    timezone: str
    meters: Mapping[str, Meter]
    weather: pd.DataFrame | None = None
    """Hourly, on a UTC index: `temperature_c` and optionally `sunshine_w_m2`."""
    feedback: Mapping[str, Feedback] = field(default_factory=dict)
    bills: Mapping[str, BilledMeter] = field(default_factory=dict)
    """A name that is also in `meters` is one meter with both readings and bills."""

    # Compare by identity, since the inherited comparison would ignore the readings.
    __eq__, __hash__ = object.__eq__, object.__hash__

    def __post_init__(self) -> None:
        super().__post_init__()
        require_timezone(self.timezone)
        require_type("meters", self.meters, Mapping)
        for name, meter in self.meters.items():
            require(isinstance(meter, Meter) and meter.name == name, "meters", "Meter values keyed by name", name)
        object.__setattr__(self, "meters", {name: self.apply_meter_type(each) for name, each in self.meters.items()})
        require_type("bills", self.bills, Mapping)
        for name, each in self.bills.items():
            require(isinstance(each, BilledMeter) and each.name == name, "bills", "BilledMeter values by name", name)
        object.__setattr__(self, "bills", {name: self.apply_meter_type(each) for name, each in self.bills.items()})

    @property
    def all_meters(self) -> dict[str, Meter | BilledMeter]:
        """Every meter once: those with readings, then those with only bills."""
        return {**self.meters, **{name: each for name, each in self.bills.items() if name not in self.meters}}

    @property
    def config(self) -> SiteConfig:
        return SiteConfig(**_get_config_fields(self))

    def with_config(self, config: SiteConfig) -> "Site":
        return replace(self, **_get_config_fields(config))

    @cached_property
    def main_meters(self) -> dict[str, str]:
        """The main meter of each sub-meter, where both are in `meters`."""
        return {sub: main for sub, main in super().main_meters.items() if sub in self.meters and main in self.meters}

    def get_date_span(self) -> tuple[date, date]:
        """Return the first and the last local date that has a reading or a bill."""
        timestamps = (timestamp for meter in self.meters.values() for timestamp in meter.readings.index[[0, -1]])
        dates = [timestamp.tz_convert(self.timezone).date() for timestamp in timestamps]
        dates += [day for meter in self.bills.values() for day in (meter.start, meter.end - timedelta(1))]
        return min(dates), max(dates)

    def get_feedback(self, meter: str) -> Feedback:
        return self.feedback.get(meter) or Feedback()

    def get_calendar(self, meter: str | None = None) -> Calendar:
        """Return the configured calendar of `meter`, or of the site, overlaid with its expected events."""
        if meter is not None:
            return apply_expected_events(self.get_configured_calendar(meter), self.get_feedback(meter).expected_events)
        events = (event for each in self.feedback.values() for event in each.expected_events if event.is_site_wide)
        return apply_expected_events(self.calendar, tuple(dict.fromkeys(events)))

    def select_meters(self, *names: str) -> "Site":
        """Return the site with only the meters `names`, each still in its building."""
        pinned = {name: replace(self.get_meter_config(name), building=self.get_building(name).name) for name in names}
        return replace(
            self,
            meters={name: self.meters[name] for name in names if name in self.meters or name not in self.bills},
            bills={name: self.bills[name] for name in names if name in self.bills},
            meter_configs={name: pinned[name] for name in names if name in self.meter_configs},
            feedback={name: self.feedback[name] for name in names if name in self.feedback},
        )


def _get_config_fields(config: SiteConfig) -> dict[str, Any]:
    return {each.name: getattr(config, each.name) for each in fields(SiteConfig)}
