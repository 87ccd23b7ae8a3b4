"""Which claims of an ID token may grant access, by each provider's documentation."""

import re
from collections.abc import Mapping
from typing import Any
from urllib.parse import urlsplit

_GUID_PATTERN = re.compile(r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}", re.I)
_ENTRA_HOST_PATTERN = re.compile(r"(?:.+\.)?(?:microsoftonline\.(?:com|us|cn)|windows\.net|ciamlogin\.com)")
_GOOGLE_ISSUERS = ("https://accounts.google.com", "accounts.google.com")


def list_access_entries(claims: Mapping[str, Any], metadata_url: str) -> list[set[str]]:
    """Return the access list entries that `claims` prove, from the most specific to the least."""
    tenant = _GUID_PATTERN.search(urlsplit(metadata_url).path)
    if tenant and _is_entra(claims, metadata_url) and str(claims.get("tid")).lower() != tenant[0].lower():
        return []
    email = get_verified_email(claims, metadata_url)
    memberships = {
        f"{prefix}:{normalize_identifier(value)}"
        for prefix in ("group", "role")
        if isinstance(values := claims.get(f"{prefix}s"), list)
        for value in values
        if isinstance(value, str)
    }
    domain = email and f"@{email.partition('@')[2]}"
    return [entries - {""} for entries in ({get_id_entry(claims, metadata_url)}, {email}, memberships, {domain})]


def get_id_entry(claims: Mapping[str, Any], metadata_url: str) -> str:
    """Return `id:` with the user's immutable id, or an empty string. Entra's `sub` differs for each application."""
    user_id = claims.get("oid" if _is_entra(claims, metadata_url) else "sub")
    return f"id:{normalize_identifier(user_id)}" if user_id and isinstance(user_id, str) else ""


def get_verified_email(claims: Mapping[str, Any], metadata_url: str) -> str:
    """Return the user's address in lower case if the provider is authoritative for it, or else an empty string."""
    email = claims.get("email")
    # lower() maps some non-ASCII letters to ASCII, which would make two addresses equal.
    if not isinstance(email, str) or not re.fullmatch(r"[^@:]+@[^@]+", email) or not email.isascii():
        return ""
    # Microsoft rules out `email` for authorization: it is mutable, and users or administrators can set it.
    if _is_entra(claims, metadata_url):
        return ""
    # A personal Google account keeps `email_verified` for an outside address after that changes owner.
    if claims.get("iss") in _GOOGLE_ISSUERS and not (claims.get("hd") or email.lower().endswith("@gmail.com")):
        return ""
    return email.lower() if str(claims.get("email_verified")).lower() == "true" else ""  # some providers send a string


def is_entra_url(url: str) -> bool:
    return bool(_ENTRA_HOST_PATTERN.fullmatch(urlsplit(url).hostname or ""))


def normalize_identifier(identifier: str) -> str:
    """Return a GUID in lower case. Any other identifier is case-sensitive."""
    return identifier.lower() if _GUID_PATTERN.fullmatch(identifier) else identifier


def _is_entra(claims: Mapping[str, Any], metadata_url: str) -> bool:
    return is_entra_url(metadata_url) or ("tid" in claims and "oid" in claims)
