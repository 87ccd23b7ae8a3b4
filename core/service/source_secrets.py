"""The secrets of a source. They are stored with their destination, and are released only for that one.

So neither an edit nor a restored backup can direct a stored password to another server.
"""

import json
from collections.abc import Mapping

from ..sources.field_values import select_destination
from ..sources.registry import load_connector
from ..sources.source import Source
from .site_service import SiteService


def resolve_secrets(service: SiteService, source: Source, entered: Mapping[str, str]) -> dict[str, str]:
    """Return those of `source.secret_names` that were `entered`, or are stored for the same destination."""
    stored = _read_secrets(service, source)
    fields = load_connector(source.kind).FIELDS
    if select_destination(fields, stored | dict(entered)) != select_destination(fields, stored):  # a secret URL
        stored = {}
    return {name: secret for name, secret in (stored | dict(entered)).items() if name in source.secret_names}


def write_secrets(service: SiteService, source: Source, secrets: Mapping[str, str]) -> None:
    destination = select_destination(load_connector(source.kind).FIELDS, source.values)
    content = {"kind": source.kind, "destination": destination, "secrets": secrets}
    service.database.secrets.write_secret(source.id, json.dumps(content))


def has_secrets(service: SiteService, source: Source) -> bool:
    """Return whether all of the source's secrets are stored. Unlike `resolve_secrets`, it imports no connector."""
    return _read_secrets(service, source).keys() >= set(source.secret_names)


def _read_secrets(service: SiteService, source: Source) -> dict[str, str]:
    try:
        content = json.loads(service.database.secrets.read_secret(source.id) or "")
        is_same_destination = content["kind"] == source.kind and content["destination"].items() <= source.values.items()
        return dict(content["secrets"]) if is_same_destination else {}
    except (KeyError, TypeError, ValueError):
        return {}
