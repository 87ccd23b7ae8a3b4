"""GET requests. `urllib` is used because `urllib3` logs each URL, which may contain a token."""

import ssl
from collections.abc import Iterator
from functools import partial
from http.client import HTTPResponse, IncompleteRead
from urllib import request as urllib_request
from urllib.error import URLError
from urllib.parse import quote, urljoin, urlsplit

import certifi

from ..errors import MeterwatchError

_CHUNK_BYTES = 1 << 16
_MAX_REDIRECT_COUNT = 5
_REDIRECT_STATUSES = (301, 302, 303, 307, 308)


def create_default_ssl_context() -> ssl.SSLContext:
    """Return a context that trusts the system's authorities and the public ones."""
    context = ssl.create_default_context()
    context.load_verify_locations(certifi.where())  # Python has no system store on some platforms
    return context


def open_url(url: str, context: ssl.SSLContext, timeout_seconds: float, authorization: str = "") -> HTTPResponse:
    """Return the response, whatever its status. A failure raises `OSError` or `HTTPException`.

    Redirects are followed only to HTTPS, and `authorization` is sent only to the origin of `url`.
    """
    opener = urllib_request.OpenerDirector()  # without the default handlers for redirects and other schemes
    opener.add_handler(urllib_request.ProxyHandler())
    opener.add_handler(urllib_request.HTTPHandler())
    opener.add_handler(urllib_request.HTTPSHandler(context=context))
    origin = parse_origin(url)
    for _ in range(_MAX_REDIRECT_COUNT + 1):
        try:
            response: HTTPResponse = opener.open(_build_request(url, authorization), timeout=timeout_seconds)
        except URLError as error:
            raise error.reason if isinstance(error.reason, OSError) else error from None
        if response.status not in _REDIRECT_STATUSES:
            return response
        response.close()
        url = urljoin(url, response.headers.get("Location", ""))
        if not parse_origin(url):
            raise MeterwatchError("The server redirects to an address without https://, which is not followed.")
        authorization *= parse_origin(url) == origin
    raise MeterwatchError(f"The server redirects more than {_MAX_REDIRECT_COUNT} times; check the address.")


def _build_request(url: str, authorization: str) -> urllib_request.Request:
    parts = urlsplit(url)
    target = quote(parts._replace(scheme="", netloc="", fragment="").geturl(), safe="%/?:@!$&'()*+,;=[]")
    headers = {"User-Agent": "Meterwatch"} | ({"Authorization": authorization} if authorization else {})
    return urllib_request.Request(f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{target}", headers=headers)


def iter_body(response: HTTPResponse) -> Iterator[bytes]:
    """Yield each chunk as it arrives, so that the caller can stop at a size limit or a deadline."""
    yield from iter(partial(response.read1, _CHUNK_BYTES), b"")
    if response.length:  # the bytes that Content-Length still promises
        raise IncompleteRead(b"", response.length)


def parse_origin(url: str) -> tuple[str, int] | None:
    """Return the host and port of `url`, or None unless it is a valid HTTPS URL."""
    try:
        parts = urlsplit(url)
        return (parts.hostname, parts.port or 443) if parts.scheme == "https" and parts.hostname else None
    except ValueError:
        return None
