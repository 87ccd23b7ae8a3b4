"""A workspace: the directory that holds the database and each site's inbox."""

import hashlib
import shutil
import tempfile
import weakref
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from zoneinfo import available_timezones

from ..directories import DATABASE_NAME, find_cache_entries, get_cache_directory, get_workspace_directory
from ..domain.config import SiteConfig
from ..domain.site import Site
from ..errors import MeterwatchError, require
from ..io.files import Upload
from ..storage import backup, sites
from ..storage.database import Database
from ..storage.migration import prepare_database
from ..storage.sources import read_sources
from .bills import import_bills
from .site_service import SiteService


class Workspace:
    """Opening it creates or migrates the database if necessary, and is otherwise fast. Threads can share it."""

    def __init__(
        self,
        directory: Path | None = None,
        *,
        read_only: bool = False,
        people: frozenset[str] | None = None,
        cache_directory: Path | None = None,
    ) -> None:
        """With `people`, it holds only the buildings that list one of them, and only the sites of those."""
        self.directory = get_workspace_directory(directory)
        directory_hash = hashlib.sha256(bytes(self.directory)).hexdigest()[:16]
        self.cache_directory = cache_directory or get_cache_directory() / directory_hash
        self.database = replace(get_database(self.directory, read_only), people=people)
        prepare_database(self.database.path)

    def list_site_names(self) -> list[str]:
        with self.database.begin_read() as connection:
            return sites.read_site_names(connection)

    def find_site(self, name: str) -> SiteService | None:
        with self.database.begin_read() as connection:
            row = sites.find_site_row(connection, name.strip())
        if row is None:
            return None
        directories = self.directory / "inbox" / row["inbox_name"], self.cache_directory / str(row["id"])
        return SiteService(self.database, row["id"], row["name"], row["timezone"], *directories)

    def get_site(self, name: str) -> SiteService:
        if service := self.find_site(name):
            return service
        names = ", ".join(self.list_site_names())
        remedy = f"its sites are {names}" if names else "import readings to create one"
        raise MeterwatchError(f"The workspace in {self.directory} has no site named {name}; {remedy}.")

    def create_site(self, name: str, timezone: str, config: SiteConfig | None = None) -> SiteService:
        require(timezone in available_timezones(), "timezone", "an IANA time zone such as Europe/Oslo", timezone)
        with self.database.begin_write() as connection:
            sites.insert_site(connection, name.strip(), timezone, config or SiteConfig())
        service = self.get_site(name)
        service.inbox_directory.mkdir(parents=True, exist_ok=True)
        return service

    def add_site(self, site: Site, source: str = "First readings") -> SiteService:
        """Store the config, readings, bills and weather of `site`."""
        service = self.create_site(site.name, site.timezone, site.config)
        service.import_readings(site.meters, source)
        import_bills(service, site.bills, "First bills")
        if site.weather is not None:
            service.add_weather(site.weather)
        return service

    def rename_site(self, name: str, new_name: str) -> SiteService:
        """Rename a site but not its inbox, to which other programs write."""
        service = self.get_site(name)
        with service.begin_write() as transaction:
            sites.require_available_name(transaction.connection, new_name.strip(), service.id)
            transaction.update_site(name=new_name.strip())
            transaction.renew_revision()
        return self.get_site(new_name)

    def delete_site(self, name: str) -> None:
        """Permanently delete a site, but not the files in its inbox."""
        service = self.get_site(name)
        with service.begin_write() as transaction:
            secret_ids = [recipient.secret_id for recipient in sites.read_config(transaction).recipients]
            secret_ids += [source.id for source in read_sources(transaction)]
            sites.delete_site(transaction)
        for secret_id in secret_ids:
            self.database.secrets.delete_secret(secret_id)
        shutil.rmtree(service.cache_directory, ignore_errors=True)

    def write_backup(self, path: Path) -> None:
        backup.write_backup(self.database, path)

    def create_backup_bytes(self) -> bytes:
        return backup.create_backup_bytes(self.database)

    def restore_backup(self, source: Path | Upload, wal: Upload | None = None) -> backup.ReplacedDatabase | None:
        replaced = backup.restore_backup(self.database, source, wal)
        self.delete_site_caches()
        return replaced

    def delete_site_caches(self, retained_names: Iterable[str] = ()) -> None:
        """Delete the cache of every site, existing or deleted, other than `retained_names`."""
        self.database.require_writable()
        retained = {service.cache_directory for service in map(self.find_site, retained_names) if service}
        for directory in find_cache_entries(self.cache_directory, "*") - retained:
            if directory.name.isdecimal():  # a site's id
                shutil.rmtree(directory, ignore_errors=True)


def get_database(directory: Path | None, read_only: bool = False) -> Database:
    """Return the database of a workspace without opening it, which fails if it is damaged."""
    directory = get_workspace_directory(directory)
    directory.mkdir(parents=True, exist_ok=True)
    return Database(directory / DATABASE_NAME, read_only)


def create_temporary_site(site: Site) -> SiteService:
    """Store `site` in a new workspace, which is deleted when nothing refers to it."""
    return _create_temporary_workspace().add_site(site)


def create_temporary_copy(service: SiteService) -> SiteService:
    """Copy the whole database of `service` to a temporary workspace. The copy shares its model cache."""
    workspace = _create_temporary_workspace()
    service.database.copy_into(workspace.database)
    return replace(workspace.get_site(service.name), cache_directory=service.cache_directory)


def restore_temporary_site(backup_file: Upload) -> SiteService:
    """Restore a backup of one site to a temporary workspace."""
    workspace = _create_temporary_workspace()
    workspace.restore_backup(backup_file)
    return workspace.get_site(workspace.list_site_names()[0])


def _create_temporary_workspace() -> Workspace:
    directory = Path(tempfile.mkdtemp(prefix="meterwatch-"))
    workspace = Workspace(directory, cache_directory=directory / "cache")
    weakref.finalize(workspace.database, shutil.rmtree, directory, ignore_errors=True)
    return workspace
