"""Unsaved changes to a site's model settings and calendars."""

from dataclasses import dataclass, replace
from functools import lru_cache

from ..domain.calendar import Calendar
from ..domain.settings import Settings
from ..domain.site import Site
from ..io.calendars.build import build_calendar, set_public_holidays
from ..io.files import Upload


@dataclass(frozen=True)
class CalendarOverrides:
    holiday_region: tuple[str | None, str | None] | None = None
    """The country and region whose public holidays replace the site's."""
    files: tuple[Upload, ...] = ()
    closed: str = ""
    half: str = ""

    def apply_to(self, site: Site) -> Site:
        """Return `site` with these overrides applied to each of its calendars."""
        if self == CalendarOverrides():
            return site
        for meter, calendar in site.meter_calendars.items():
            site = site.with_meter_config(meter, calendar=_extend_calendar(calendar, self, site.timezone))
        calendars = {name: _extend_calendar(each, self, site.timezone) for name, each in site.calendars.items()}
        return replace(site, calendar=_extend_calendar(site.calendar, self, site.timezone), calendars=calendars)


@dataclass(frozen=True)
class ModelOverrides:
    settings: Settings | None = None
    calendar: CalendarOverrides = CalendarOverrides()


@lru_cache(maxsize=16)
def _extend_calendar(calendar: Calendar, overrides: CalendarOverrides, timezone: str) -> Calendar:
    base = set_public_holidays(calendar, *overrides.holiday_region) if overrides.holiday_region else calendar
    return build_calendar(timezone, ics=overrides.files, closed=[overrides.closed], half=[overrides.half], base=base)
