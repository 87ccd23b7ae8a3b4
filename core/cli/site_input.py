"""The files and options from which `check`, `opportunities` and `savings` read a site."""

from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import typer

from .. import api
from ..domain.config import SiteConfig
from ..domain.site import Site
from ..errors import MeterwatchError
from ..io.settings_file import read_settings_file
from .meter_types import apply_meter_types


@dataclass(frozen=True, kw_only=True)
class SiteInput:
    files: list[Path] | None = None
    timezone: str | None = None
    holidays: str | None = None
    calendar: list[Path] | None = None
    closed: list[str] | None = None
    half: list[str] | None = None
    weather: Path | None = None
    read_options: api.ReadOptions = api.ReadOptions()  # noqa: RUF009
    commodity: list[str] | None = None
    generation: list[str] | None = None
    main: str | None = None
    sub: list[str] | None = None
    settings_path: Path | None = None

    @cached_property
    def config(self) -> SiteConfig:
        return read_settings_file(self.settings_path) if self.settings_path else SiteConfig()

    def require_empty(self) -> None:
        """Refuse every file and option, for a command that was given a stored site."""
        if self != SiteInput():
            raise MeterwatchError("--site uses the stored readings and settings, so give no files or file options.")

    def read_files(self) -> tuple[Site, list[str]]:
        """Return the site as read, before `configure_meters`, and the findings of reading it."""
        if not (self.files and self.timezone):
            raise MeterwatchError("Give meter files with --timezone, or a stored site with --site.")
        if self.sub and not self.main:
            raise MeterwatchError("--sub needs --main, the meter that includes it.")
        site, findings = api.read_site(
            self.files,
            self.timezone,
            holidays=self.holidays,
            calendars=self.calendar or (),
            closed=self.closed or (),
            half=self.half or (),
            weather=self.weather,
            options=self.read_options,
            calendar=self.config.calendar,
        )
        return replace(site, prices=self.config.prices), findings

    def configure_meters(self, site: Site) -> Site:
        site = apply_meter_types(site, site.all_meters, self.commodity, self.generation)
        return api.with_main_meter(site, self.main, self.sub or ()) if self.main else site

    def read_site(self) -> Site:
        """Return the configured site, and print the findings to standard error."""
        site, findings = self.read_files()
        for finding in findings:
            typer.echo(finding, err=True)
        return self.configure_meters(site)
