"""The connectors. Each is imported on first use, together with its client library."""

from importlib import import_module
from typing import cast

from ..errors import require_choice
from .protocol import Connector

CONNECTOR_LABELS = {
    "https": "File at an HTTPS address",
    "sftp": "SFTP directory",
    "imap": "Mailbox (IMAP)",
    "sql": "SQL query",
    "home_assistant": "Home Assistant",
    "octopus": "Octopus Energy",
}
"""Keyed by the name of the module, which is the `kind` of a source."""


def load_connector(kind: str) -> Connector:
    require_choice("kind", kind, CONNECTOR_LABELS)
    return cast(Connector, import_module(f".{kind}", __package__))
