"""Downloads over HTTPS, within a source's limits."""

from base64 import b64encode
from http import HTTPStatus
from http.client import HTTPException, HTTPResponse

from ..errors import MeterwatchError
from ..io.http import iter_body, open_url, parse_origin
from . import limits
from .protocol import Request, TransientError
from .tls import create_ssl_context

_TRANSIENT_STATUSES = (408, 429, 500, 502, 503, 504)
_STATUS_PHRASES = {status.value: status.phrase for status in HTTPStatus}


class NotFoundError(MeterwatchError):
    """The status was 404."""


class HttpClient:
    def __init__(self, request: Request, authorization: str = "") -> None:
        self._request, self._authorization, self._context = request, authorization, create_ssl_context(request)

    def download(self, url: str) -> bytes:
        if not parse_origin(url):
            raise MeterwatchError("The address must start with https:// and name a server.", "url")
        try:
            with open_url(url, self._context, limits.TIMEOUT_SECONDS, self._authorization) as response:
                _validate_status(response)
                limits.validate_size("The response", response.length or 0)
                return limits.join_chunks(self._request, "The response", iter_body(response))
        except HTTPException as error:
            raise TransientError(f"The server's response is incomplete ({type(error).__name__}).") from None
        except OSError:  # a certificate error is also a ValueError
            raise
        except ValueError:
            raise MeterwatchError("The address, or one that the server redirects to, is invalid.", "url") from None


def build_basic_authorization(user: str, password: str) -> str:
    return f"Basic {b64encode(f'{user}:{password}'.encode()).decode()}"


def _validate_status(response: HTTPResponse) -> None:
    problem = f"The server answered {response.status} {_STATUS_PHRASES.get(response.status, '')}".strip()
    if response.status in _TRANSIENT_STATUSES:
        raise TransientError(f"{problem}.")
    if response.status in (401, 403):
        raise MeterwatchError(f"{problem}; check the password, key or token.")
    if response.status not in (200, 204):
        raise (NotFoundError if response.status == 404 else MeterwatchError)(f"{problem}; check the address.")
