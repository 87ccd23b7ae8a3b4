"""The address for links to the dashboard. The server records its own, since the daily run is another process."""

from contextlib import suppress
from pathlib import Path

from ..directories import get_workspace_directory
from ..domain.config import SiteConfig

_FILENAME = "served-url.txt"


def save_served_url(url: str) -> None:
    """Record `url` in the default workspace, unless that is read-only."""
    with suppress(OSError):
        get_workspace_directory().mkdir(parents=True, exist_ok=True)
        (get_workspace_directory() / _FILENAME).write_text(url, "utf-8")


def resolve_dashboard_url(config: SiteConfig, workspace_directory: Path) -> str:
    """Return `config.dashboard_url` or, if that is the default, the URL at which the workspace was last served.

    A temporary workspace is never served itself, so it has the URL of the default workspace.
    """
    if config.dashboard_url == SiteConfig.dashboard_url:
        for directory in (workspace_directory, get_workspace_directory()):
            with suppress(OSError):
                return (directory / _FILENAME).read_text("utf-8") or config.dashboard_url
    return config.dashboard_url
