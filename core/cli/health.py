"""`meterwatch health`: the state of the daily run, for a monitoring system."""

from datetime import timedelta
from typing import Annotated

import typer

from ..directories import get_workspace_directory
from ..errors import MeterwatchError
from .options import WorkspaceDirectory

_EXIT_STATUSES = {"OK": 0, "WARNING": 1, "CRITICAL": 2}
"""The convention of Nagios plugins."""


def print_health(
    directory: WorkspaceDirectory = None,
    max_age: Annotated[
        int | None,
        typer.Option(
            min=1,
            max=10_000,
            metavar="HOURS",
            help="The limit on the time since a run started, if it is unfinished or none is scheduled. By default, 26.",
        ),
    ] = None,
    prometheus: Annotated[bool, typer.Option("--prometheus", help="Print metrics, and exit with status 0.")] = False,
) -> None:
    """Check the daily run. Exit with 0 if it works, 1 if it had problems, and 2 if it failed or has stopped."""
    from ..reporting.run_health import describe_runs, describe_state, format_prometheus_metrics, list_error_messages
    from ..service.health import DEFAULT_MAX_AGE, check_health
    from ..service.workspace import Workspace

    try:
        if not (path := get_workspace_directory(directory)).is_dir():
            raise MeterwatchError(f"There is no workspace in {path}. See --workspace.")
        health = check_health(Workspace(path), timedelta(hours=max_age) if max_age else DEFAULT_MAX_AGE)
    except (MeterwatchError, OSError) as error:
        typer.echo(f"CRITICAL: {error}", err=prometheus)
        raise typer.Exit(_EXIT_STATUSES["CRITICAL"]) from error
    if prometheus:
        typer.echo(format_prometheus_metrics(health), nl=False)
        return
    severity = {"ok": "OK", "problems": "WARNING"}.get(health.state, "CRITICAL")
    times = [f"{label}: {text}" for label, text in describe_runs(health).items()]
    typer.echo("\n".join([f"{severity}: {describe_state(health)}", *times, *list_error_messages(health)]))
    raise typer.Exit(_EXIT_STATUSES[severity])
