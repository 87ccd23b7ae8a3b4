"""`meterwatch backup` and `meterwatch restore`."""

from pathlib import Path
from typing import Annotated

import typer

from ..errors import MeterwatchError
from .options import WorkspaceDirectory

BackupFile = Annotated[Path, typer.Argument(metavar="FILE", help="The backup.")]


def write_backup(file: BackupFile, directory: WorkspaceDirectory = None) -> None:
    """Copy the workspace to one file, without passwords or tokens."""
    from ..service.workspace import Workspace

    workspace = Workspace(directory)
    if not (site_names := workspace.list_site_names()):
        raise MeterwatchError(f"The workspace in {workspace.directory} has no sites to back up.", "workspace")
    workspace.write_backup(file)
    typer.echo(f"Backed up {', '.join(site_names)} to {file}.", err=True)


def restore_backup(
    file: BackupFile,
    replace: Annotated[bool, typer.Option("--replace", help="Confirm replacing the existing sites.")] = False,
    directory: WorkspaceDirectory = None,
) -> None:
    """Replace the workspace, even a damaged one, with a backup."""
    from ..service.recipients import list_missing_secrets
    from ..service.sources import list_missing_source_secrets
    from ..service.workspace import Workspace, get_database
    from ..storage import backup

    database = get_database(directory)
    if not replace and (site_names := backup.verify_site_names(database)) != []:
        subject = ", ".join(site_names or [f"{database.path}, which cannot be read"])
        raise MeterwatchError(f"Restoring would replace {subject}; add --replace to confirm.")
    replaced, workspace = backup.restore_backup(database, file), Workspace(directory)
    workspace.delete_site_caches()
    typer.echo(f"Restored {', '.join(workspace.list_site_names()) or 'an empty workspace'}.", err=True)
    if replaced:
        subject = "database that could not be read" if replaced.is_damaged else "previous workspace"
        typer.echo(f"The {subject} is in {replaced.path}", err=True)
    for service in map(workspace.get_site, workspace.list_site_names()):
        if not service.load_config().recipients:  # a format 1 backup never has any
            typer.echo(f"{service.name}: The site has no recipients, so no digest is sent.", err=True)
        for message in (*list_missing_secrets(service), *list_missing_source_secrets(service)):
            typer.echo(f"{service.name}: {message}", err=True)
