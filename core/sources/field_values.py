"""Validation of the values of a connector's fields. No message shows a value, which might be a misplaced secret."""

import re
from collections.abc import Iterable, Mapping

from ..errors import MeterwatchError
from .protocol import Field

_MAX_VALUE_LENGTH = 100_000
_URL_WITH_SECRET = re.compile(r"://[^/]*@|://.*[?#]|^[^@\s]+:[^@\s]+@")


def normalize_value(field: Field, value: str) -> str:
    """Return `value` as it is stored. A secret is kept exactly, since a password may start or end with a space."""
    if len(value) > _MAX_VALUE_LENGTH:
        raise MeterwatchError(f"{field.label} exceeds the limit of {_MAX_VALUE_LENGTH:,} characters.", field.name)
    if field.is_secret:
        return value
    value = value.strip() or field.default
    if field.type == "list":
        return "\n".join(dict.fromkeys(filter(None, map(str.strip, value.splitlines()))))
    if value and field.type == "port" and not (re.fullmatch("[0-9]{1,5}", value) and 0 < int(value) < 65536):
        raise MeterwatchError(f"{field.label} must be an integer from 1 to 65535.", field.name)
    if value and field.type == "choice" and value not in field.choices:
        raise MeterwatchError(f"{field.label} must be one of {', '.join(field.choices)}.", field.name)
    if field.is_destination and field.type == "text" and _URL_WITH_SECRET.search(value):
        problem = f"{field.label} must not contain a password or a query, since it is stored in backups"
        raise MeterwatchError(f"{problem}; enter the secret in its own field.", field.name)
    return value


def require_values(fields: Iterable[Field], values: Mapping[str, str]) -> None:
    for field in fields:
        if field.is_required and field.is_shown(values) and not values[field.name]:
            if field.type == "pinned":
                raise MeterwatchError(f"{field.label} is required; choose Connect to read it from the server.")
            remedy = "; choose Connect, and select some" * field.is_listed
            raise MeterwatchError(f"{field.label} is required{remedy}.", field.name)


def select_destination(fields: Iterable[Field], values: Mapping[str, str]) -> dict[str, str]:
    """Return those of `values` that decide who receives the secrets."""
    return {field.name: values[field.name] for field in fields if field.is_destination and field.name in values}
