"""The input of every section of a digest."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import date
from functools import cached_property
from urllib.parse import urlencode

import pandas as pd

from ...analytics.holiday_comparison import HolidayComparison
from ...analytics.ledger import Ledger
from ...analytics.overview import get_read_until
from ...domain.calendar import DayRange
from ...domain.config import SiteConfig
from ...domain.meter import MeterSummary
from ...errors import MeterwatchError
from ...formatting import format_date
from ...service.dashboard_url import resolve_dashboard_url
from ...service.site_service import SiteService
from ...service.sources import list_sources
from ...sources.source import Source

_MAX_NAMES = 3


@dataclass(frozen=True, eq=False)
class DigestContext:
    service: SiteService
    config: SiteConfig
    meters: Mapping[str, MeterSummary]
    ledger: Ledger
    now: pd.Timestamp
    """In the site's time zone."""
    problems: Sequence[str]
    """The error messages of the current daily run."""
    site_meter_count: int
    """Includes the meters that a restricted `service` hides."""
    holiday_comparisons: dict[tuple[str, DayRange, DayRange], HolidayComparison | None] = field(default_factory=dict)
    """A cache by meter, past holiday and next holiday, shared with the results of `restrict_to`."""

    def restrict_to(self, person: str) -> "DigestContext":
        """Return the context of the buildings that list `person`, or this one if `person` is empty."""
        if not person:
            return self
        if not any(building.has_person(person) for building in self.config.buildings.values()):
            raise MeterwatchError(f"No building lists {person} among its people.", "person")
        service = self.service.restrict_to(person)
        ledger, last_run = service.load_ledger(), service.get_last_evaluation() if self.problems else None
        # Any other error message may name a file or a meter of another building.
        problems = [text for text in self.problems if last_run and text in last_run.skipped_meters.values()]
        return replace(
            self, service=service, config=ledger.config, meters=ledger.meters, ledger=ledger, problems=problems
        )

    @property
    def read_until(self) -> pd.Timestamp:
        return get_read_until(self.meters) if self.meters else self.now

    @cached_property
    def failing_sources(self) -> list[Source]:
        return [source for source in list_sources(self.service) if source.state.error]

    @cached_property
    def interrupted_meters(self) -> set[str]:
        """The meters whose missing readings are not reported, since their source's failure is."""
        return {name for each in self.failing_sources if each.state.is_interrupted for name in each.state.meter_names}

    @cached_property
    def dashboard_url(self) -> str:
        return resolve_dashboard_url(self.config, self.service.database.path.parent)

    def build_link(self, page: str = "", **query: object) -> str:
        return f"{self.dashboard_url.rstrip('/')}/{page}?{urlencode({'site': self.service.name, **query})}"

    def join_meter_names(self, meters: Sequence[str]) -> str:
        return join_names([self.config.get_display_name(meter) for meter in meters])

    def format_date(self, day: date) -> str:
        """Return `day` with its weekday, and with its year only if it is half a year or more from `now`."""
        return format_date(day, weekday=True, year=abs(day.toordinal() - self.now.toordinal()) >= 180)


def join_names(names: Sequence[str]) -> str:
    """Return a list such as "Gym, Pool, Library and 4 more"."""
    if len(names) > _MAX_NAMES + 1:
        names = [*names[:_MAX_NAMES], f"{len(names) - _MAX_NAMES:,} more"]
    return " and ".join(filter(None, (", ".join(names[:-1]), names[-1])))


def load_digest_context(service: SiteService, now: pd.Timestamp | None, problems: Sequence[str] = ()) -> DigestContext:
    now = (now or pd.Timestamp.now("UTC")).tz_convert(service.timezone)
    ledger = service.load_ledger()
    return DigestContext(service, ledger.config, ledger.meters, ledger, now, tuple(problems), len(ledger.meters))
