"""A file at an HTTPS address."""

import re
from collections.abc import Iterator
from datetime import timedelta
from urllib.parse import unquote, urlsplit
from zoneinfo import ZoneInfo

from ..errors import MeterwatchError
from ..io.http import parse_origin
from .http_client import HttpClient, build_basic_authorization
from .paging import split_period
from .protocol import CA_FIELD, Field, Request, SetUp, SourceFile

FIELDS = (
    Field(
        "url",
        "Address",
        help="It may contain a token, so it is never shown again. {since} and {until} in it are replaced by dates.",
        is_secret=True,
        is_destination=True,
    ),
    Field("user", "User name", is_required=False, is_destination=True),
    Field(
        "password",
        "Password or token",
        help="Without a user name, it is sent as a bearer token.",
        is_required=False,
        is_secret=True,
    ),
    CA_FIELD,
)

_PAGE_LENGTH = timedelta(days=31)
_HEADER_ONLY = re.compile(rb"[^\r\n<{\x00]*\s*")
_WEB_PAGE = re.compile(rb"\s*<(!doctype html|html)", re.IGNORECASE)


def set_up(request: Request) -> SetUp:
    size_bytes = len(next(fetch_files(request)).content)
    return SetUp([f"The server answered with {size_bytes:,} bytes."])


def fetch_files(request: Request) -> Iterator[SourceFile]:
    """The file is named after the source, since any part of its URL may be a token."""
    url = request.values["url"].strip()
    client, timezone = HttpClient(request, _build_authorization(request, url)), ZoneInfo(request.timezone)
    is_paged = "{since}" in url and "{until}" in url
    for start, end in split_period(request.since, _PAGE_LENGTH if is_paged else timedelta(days=100 * 365)):
        # `until` is a day late, so that no reading is missed whether or not the server includes that day.
        since, until = start.astimezone(timezone).date(), end.astimezone(timezone).date() + timedelta(days=1)
        content = client.download(url.replace("{since}", str(since)).replace("{until}", str(until)))
        if _WEB_PAGE.match(content):
            raise MeterwatchError("The address gives a web page, such as a sign-in form, and not a file.", "url")
        is_empty = _HEADER_ONLY.fullmatch(content)
        yield SourceFile(f"{request.name}.csv", b"" if is_empty else content, complete_until=end)


def _build_authorization(request: Request, url: str) -> str:
    user, password = request.values["user"], request.values["password"]
    if parse_origin(url) and (parts := urlsplit(url)).username and not password:
        user, password = unquote(parts.username), unquote(parts.password or "")
    if user:
        return build_basic_authorization(user, password)
    if not (password.isascii() and password.strip().isprintable()):
        raise MeterwatchError("A token must be one line of ASCII; for a password, enter the user name.", "password")
    return password.strip() and f"Bearer {password.strip()}"
