"""`meterwatch serve`: the dashboard."""

import os
import subprocess
import sys
from pathlib import Path
from typing import Annotated

import typer

from .options import WorkspaceDirectory

DASHBOARD_PATH = Path(__file__).parents[2] / "dashboard.py"


def serve_dashboard(
    port: Annotated[int | None, typer.Option(min=1, max=65535, help="By default, the first free from 8501.")] = None,
    browser: Annotated[bool, typer.Option(help="Open the dashboard in a browser.")] = True,
    directory: WorkspaceDirectory = None,
    address: Annotated[str, typer.Option(help="Where to listen. Beyond loopback it needs --sharing.")] = "127.0.0.1",
    sharing: Annotated[Path | None, typer.Option(help="A file of sign-in details and allowed people.")] = None,
) -> None:
    """Open the dashboard, by default on this machine only."""
    from ..auth.config import SHARING_VARIABLE, load_sharing_config, validate_bind_address
    from ..service.demo import start_demo_evaluation

    if sharing:
        os.environ[SHARING_VARIABLE] = str(sharing.resolve())
    validate_bind_address(address, load_sharing_config())
    command = [sys.executable, "-P", "-m", "streamlit", "run", str(DASHBOARD_PATH), f"--server.address={address}"]
    if port:
        command.append(f"--server.port={port}")
    if not browser:
        command.append("--server.headless=true")
    if directory:
        os.environ["METERWATCH_WORKSPACE"] = str(directory.resolve())
    start_demo_evaluation()
    # Streamlit needs a fresh interpreter, because the pages import this package under another name.
    if sys.platform == "win32":
        raise typer.Exit(subprocess.call(command))
    os.execv(sys.executable, command)
