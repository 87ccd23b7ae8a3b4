"""`meterwatch run`: the daily run."""

from functools import partial
from typing import Annotated, Literal

import typer

from .options import Scheduler, WorkspaceDirectory


def run_daily_job(
    directory: WorkspaceDirectory = None,
    backend: Annotated[
        str | None, typer.Option(metavar="NAME", help="The joblib backend for parallel work, such as loky.")
    ] = None,
    scheduler: Scheduler = None,
    keep_backups: Annotated[
        int | None,
        typer.Option(min=0, metavar="N", help="Daily backups to keep from now on, 7 at first. 0 writes none this run."),
    ] = None,
    trigger: Annotated[Literal["command", "schedule", "button"], typer.Option(hidden=True)] = "command",
) -> None:
    """Fetch and import each site's new readings, evaluate them, send the digest, and back up."""
    from ..daily_run import run_daily
    from ..service.workspace import Workspace

    log = partial(typer.echo, err=True)
    if problems := run_daily(
        Workspace(directory), log, backend=backend, backup_count=keep_backups, scheduler=scheduler, trigger=trigger
    ):
        typer.echo(f"Finished, but with problems: {len(problems):,}.", err=True)
        raise typer.Exit(1)
