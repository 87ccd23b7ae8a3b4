"""Named experiments, and the files behind links. Neither changes a site, so monitoring is unaffected."""

from dataclasses import dataclass
from typing import Literal

from ..errors import MeterwatchError, require
from ..evaluation.experiment import Experiment, FileReference, decode_experiment, encode_experiment
from ..io.files import Upload
from ..storage import experiments
from ..storage.backup import create_backup_bytes
from ..storage.experiments import ExperimentScope
from ..storage.link_store import LinkStore
from .site_service import SiteService
from .workspace import Workspace, restore_temporary_site

DEMO_TABLE = FileReference("Ridership (simulated).csv", "demo")
"""It is installed with the package, and is not in the link store."""
MAX_NAME_LENGTH = 80
MAX_EXPERIMENT_COUNT = 100


def get_link_store(workspace: Workspace, kind: Literal["choices", "tables", "sites"]) -> LinkStore:
    """Each `kind` has its own store, so that an upload is never read as anything but a table."""
    return LinkStore(workspace.directory / "links" / kind)


def store_site_copy(workspace: Workspace, service: SiteService) -> str:
    """Put the temporary site `service` in the link store, and return its digest."""
    content = create_backup_bytes(service.database)
    return get_link_store(workspace, "sites").write_file(content)


def restore_site_copy(workspace: Workspace, digest: str) -> SiteService:
    return restore_temporary_site(Upload("The linked site", get_link_store(workspace, "sites").read_file(digest)))


@dataclass(frozen=True)
class ExperimentLibrary:
    """The named experiments of one `scope`."""

    workspace: Workspace
    scope: ExperimentScope

    def list_names(self) -> list[str]:
        with self.workspace.database.begin_read() as connection:
            return experiments.read_names(connection, self.scope)

    def save_experiment(self, name: str, experiment: Experiment) -> None:
        """Store `experiment` with a copy of its table, so that it outlives the link store's."""
        name = " ".join(name.split())
        require(0 < len(name) <= MAX_NAME_LENGTH, "name", f"1 to {MAX_NAME_LENGTH} characters", name)
        file, store = experiment.file, get_link_store(self.workspace, "tables")
        content = store.read_file(file.digest) if file and file != DEMO_TABLE else None
        with self.workspace.database.begin_write() as connection:
            names = experiments.read_names(connection, self.scope)
            if name in names:
                raise MeterwatchError(
                    f"An experiment is already named {name}. Choose another name, or delete it.", "name"
                )
            if len(names) >= MAX_EXPERIMENT_COUNT:
                raise MeterwatchError(f"{MAX_EXPERIMENT_COUNT} experiments are saved, which is the limit. Delete one.")
            experiments.insert_row(connection, self.scope, name, encode_experiment(experiment).decode(), content)

    def load_experiment(self, name: str) -> Experiment:
        """Return the experiment `name`, and put its table in the link store."""
        with self.workspace.database.begin_read() as connection:
            row = experiments.find_row(connection, self.scope, name)
        if row is None:
            raise MeterwatchError(f"There is no experiment named {name}; it may have been deleted.")
        if row["file"] is not None:
            get_link_store(self.workspace, "tables").write_file(row["file"])
        return decode_experiment(row["choices"].encode())

    def delete_experiment(self, name: str) -> None:
        with self.workspace.database.begin_write() as connection:
            experiments.delete_row(connection, self.scope, name)
