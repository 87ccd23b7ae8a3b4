"""A reference to one stored site, with a user's access to it."""

import sqlite3
from collections.abc import Collection, Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

from ..errors import MeterwatchError, require
from ..storage import sites
from ..storage.database import Database, SiteTransaction
from ..storage.meters import read_meter_names


@dataclass(frozen=True, eq=False)
class SiteHandle:
    """It holds no site data: each call reads the current state of the database, and each change is atomic."""

    database: Database
    id: int
    name: str
    timezone: str
    inbox_directory: Path
    cache_directory: Path
    """For fitted models, the state of the last evaluation and fetched weather. It can be deleted at any time."""

    # Transactions, for the modules of this package

    def begin_read(self) -> AbstractContextManager[SiteTransaction]:
        return self._bind_site(self.database.begin_read())

    def begin_write(self, meters: Collection[str] = ()) -> AbstractContextManager[SiteTransaction]:
        """Open a transaction on the whole site. A restricted service may do so only to change its own `meters`."""
        if not (meters and self.is_restricted):
            return self._bind_site(self.database.begin_write())
        if not self.list_meter_names().issuperset(meters):
            raise MeterwatchError(
                "That would also change a building that is not yours; ask an editor of the whole site."
            )
        return self._bind_site(replace(self.database, people=None).begin_write())

    @contextmanager
    def _bind_site(self, transaction: AbstractContextManager[sqlite3.Connection]) -> Iterator[SiteTransaction]:
        with transaction as connection:
            if (row := sites.find_site_row(connection, self.id)) is None:
                raise MeterwatchError(f"{self.name} has been deleted, or is not available to you; select another site.")
            yield SiteTransaction(connection, row)

    def require_writable(self) -> None:
        self.database.require_writable()

    # Access by building

    @property
    def is_restricted(self) -> bool:
        return self.database.people is not None

    def restrict_to(self, person: str) -> Self:
        """Return a read-only service of the buildings that list `person`. With none, it finds no site."""
        require(not self.is_restricted, "person", "given for an unrestricted service", person)
        return replace(self, database=Database(self.database.path, read_only=True, people=frozenset([person])))

    def get_system_service(self) -> Self:
        """Return the service without the user's limits, to compute and store results that users did not enter."""
        return replace(self, database=Database(self.database.path))

    def list_meter_names(self) -> set[str]:
        """Return the names of the meters that have readings or bills."""
        with self.begin_read() as transaction:
            return read_meter_names(transaction)

    def get_revision(self) -> str:
        """Return an id that changes with the readings, weather, verdicts and any config that a model depends on."""
        with self.begin_read() as transaction:
            return str(transaction.site_row["revision"])
