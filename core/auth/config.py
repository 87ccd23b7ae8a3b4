"""Read and validate the sharing file: an OpenID Connect provider and the lists of viewers and editors."""

import os
import re
import tomllib
from collections.abc import Mapping
from dataclasses import dataclass, field
from ipaddress import ip_address
from pathlib import Path
from typing import Any, Literal, get_args
from urllib.parse import urlsplit

from ..errors import MeterwatchError
from .claims import is_entra_url, list_access_entries, normalize_identifier

Role = Literal["editor", "building_editor", "building_viewer", "viewer"]
ROLES: tuple[Role, ...] = get_args(Role)
"""In order of precedence among equally specific entries. The key of a role's access list is its plural."""

SHARING_VARIABLE = "METERWATCH_SHARING"
_AUTH_KEYS = ("redirect_uri", "cookie_secret", "client_id", "client_secret", "server_metadata_url")
_MIN_COOKIE_SECRET_LENGTH = 32
# Anyone can create a tenant or an account under these.
_MULTI_TENANT_NAMES = ("common", "organizations", "consumers")
_CLAIM_ENTRY_PATTERN = re.compile(r"(?:id|group|role):\S.*")


@dataclass(frozen=True)
class SharingConfig:
    """Each entry of an access list is one that `list_access_entries` can return."""

    auth: Mapping[str, Any] = field(repr=False)
    """Streamlit's `[auth]` table."""
    viewers: frozenset[str] = frozenset()
    editors: frozenset[str] = frozenset()
    building_viewers: frozenset[str] = frozenset()
    building_editors: frozenset[str] = frozenset()
    """These two are limited to the buildings whose `people` include them."""

    @property
    def origin(self) -> str:
        """The dashboard's public scheme, host and port."""
        url = urlsplit(self.auth["redirect_uri"])
        return f"{url.scheme}://{url.netloc}"

    def get_role(self, claims: Mapping[str, Any]) -> Role | None:
        """Return the role of the most specific entry that matches `claims`, or None if signed out or unlisted."""
        if claims.get("is_logged_in"):
            for entries in list_access_entries(claims, self.auth["server_metadata_url"]):
                if role := next((role for role in ROLES if entries & getattr(self, f"{role}s")), None):
                    return role
        return None

    def get_people(self, claims: Mapping[str, Any]) -> frozenset[str] | None:
        """Return the entries of `Building.people` that give the user a building, or None if they may see all."""
        role = self.get_role(claims)
        if role in ("editor", "viewer"):
            return None
        return frozenset().union(*list_access_entries(claims, self.auth["server_metadata_url"]) if role else ())


def load_sharing_config() -> SharingConfig | None:
    """Read the file that `SHARING_VARIABLE` names. It is not cached, so that access changes apply immediately."""
    path = os.environ.get(SHARING_VARIABLE)
    return read_sharing_file(Path(path)) if path else None


def read_sharing_file(path: Path) -> SharingConfig:
    try:
        tables = tomllib.loads(path.read_text("utf-8-sig", errors="replace"))
        auth, access = tables.get("auth"), tables.get("access")
        if not isinstance(auth, dict) or not isinstance(access, dict):
            raise MeterwatchError("the tables [auth] and [access] are required")
        _validate_auth_table(auth)
        lists = {f"{role}s": _parse_access_list(access, f"{role}s") for role in ROLES}
        if unknown_keys := access.keys() - lists.keys():
            raise MeterwatchError(f"the keys of [access] must be among {', '.join(lists)}, not {min(unknown_keys)}")
        if not (entries := frozenset().union(*lists.values())):
            raise MeterwatchError("[access] must list at least one e-mail address or id under viewers or editors")
        has_addresses = not all(map(_CLAIM_ENTRY_PATTERN.fullmatch, entries))
        if has_addresses and is_entra_url(auth["server_metadata_url"]):
            problem = "Microsoft Entra ID does not verify e-mail addresses, so they cannot grant access"
            raise MeterwatchError(f"{problem}; list id:OBJECT-ID, group:OBJECT-ID or role:APP-ROLE under [access]")
    except (MeterwatchError, OSError, ValueError) as error:
        raise MeterwatchError(f"{path.name}: {error}. See docs/sharing.md.") from error
    return SharingConfig(auth, **lists)


def is_loopback(host: str | None) -> bool:
    try:
        address = ip_address(host or "")
    except ValueError:
        return host == "localhost"
    return (getattr(address, "ipv4_mapped", None) or address).is_loopback


def validate_bind_address(address: str, sharing: SharingConfig | None) -> None:
    """Raise if `address` is not loopback and `sharing` is None."""
    if sharing is None and not is_loopback(address):
        raise MeterwatchError(
            f"Listening on '{address}' would expose the dashboard to other hosts, so users must sign in. "
            "Give a sharing file with an OpenID Connect provider and the allowed addresses. See docs/sharing.md.",
            "sharing",
        )


def _validate_auth_table(auth: Mapping[str, Any]) -> None:
    if missing_keys := [key for key in _AUTH_KEYS if not (isinstance(auth.get(key), str) and auth[key])]:
        raise MeterwatchError(f"[auth] requires a non-empty string for {', '.join(missing_keys)}")
    if len(auth["cookie_secret"]) < _MIN_COOKIE_SECRET_LENGTH:
        raise MeterwatchError(f"cookie_secret must be at least {_MIN_COOKIE_SECRET_LENGTH} random characters")
    for key in ("redirect_uri", "server_metadata_url"):
        url = urlsplit(auth[key])
        if url.scheme != "https" and not (url.scheme == "http" and is_loopback(url.hostname)):
            raise MeterwatchError(f"{key} must start with https://, or tokens would cross the network unencrypted")
    if urlsplit(auth["redirect_uri"]).path != "/oauth2callback":
        raise MeterwatchError("redirect_uri must be the dashboard's host followed by /oauth2callback")
    metadata_url = auth["server_metadata_url"].lower()
    if is_entra_url(metadata_url) and any(name in _MULTI_TENANT_NAMES for name in metadata_url.split("/")):
        raise MeterwatchError("server_metadata_url must name your own Microsoft tenant, not common or organizations")


def _parse_access_list(access: Mapping[str, Any], key: str) -> frozenset[str]:
    entries = access.get(key, [])
    if not isinstance(entries, list):
        raise MeterwatchError(f'{key} must be a list, such as ["name@example.org"]')
    return frozenset(_parse_access_entry(entry, key) for entry in entries)


def _parse_access_entry(entry: object, key: str) -> str:
    text = entry.strip() if isinstance(entry, str) else ""
    if _CLAIM_ENTRY_PATTERN.fullmatch(text):
        prefix, _, value = text.partition(":")
        return f"{prefix}:{normalize_identifier(value)}"
    if not re.fullmatch(r"[^@*:]*@[^@*]+", text):
        rule = "an e-mail address or @domain, or start with id:, group: or role:"
        raise MeterwatchError(f"each of the {key} must be {rule}, not {entry!r}")
    return text.lower()
