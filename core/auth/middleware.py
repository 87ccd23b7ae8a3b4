"""ASGI middleware that authorizes every HTTP request and websocket of the dashboard."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any
from urllib.parse import quote, unquote, urlsplit

from starlette.datastructures import MutableHeaders
from starlette.requests import HTTPConnection
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send
from starlette.websockets import WebSocketClose

from ..errors import MeterwatchError
from .config import SharingConfig, is_loopback, load_sharing_config

# The Streamlit routes that the sign-in screen requires. The page script authorizes the data sent over the stream.
_PUBLIC_ROUTES = re.compile(r"/static/.*|(/\w+)?/_stcore/(health|host-config|stream)")
_PROTECTED_SEGMENTS = {"_stcore", "media", "component", "app"}
_RETURN_COOKIE = "meterwatch_return"


@dataclass
class AccessMiddleware:
    """Rejects a foreign Host or Origin, and restricts downloads and uploads to users with a role."""

    app: ASGIApp
    read_claims: Callable[[Mapping[str, str]], Mapping[str, Any]]
    """Returns the signed-in user's claims from a request's cookies."""

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan":
            return await self.app(scope, receive, send)
        request = HTTPConnection(scope)
        try:
            sharing = load_sharing_config()
            rejection = _check_origin(request, sharing) or self._check_role(request, sharing)
        except MeterwatchError as error:
            rejection = f"Sign-in is disabled until the sharing file is corrected. {error}"
        if rejection:
            response = WebSocketClose(code=1008) if scope["type"] == "websocket" else PlainTextResponse(rejection, 403)
            return await response(scope, receive, send)

        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                headers["X-Frame-Options"] = "SAMEORIGIN"
                if sharing:
                    _preserve_requested_url(request, headers)
            await send(message)

        await self.app(scope, receive, send_with_headers)

    def _check_role(self, request: HTTPConnection, sharing: SharingConfig | None) -> str | None:
        path = request.scope["path"]
        is_public = _PUBLIC_ROUTES.fullmatch(path) or _PROTECTED_SEGMENTS.isdisjoint(path.split("/"))
        if sharing and not is_public and not sharing.get_role(self.read_claims(request.cookies)):
            return "Sign in to the dashboard first."
        return None


def _check_origin(request: HTTPConnection, sharing: SharingConfig | None) -> str | None:
    """Return the reason to reject the client address, Host or Origin of `request`, or None."""
    host, origin = request.headers.get("host", "").lower(), request.headers.get("origin")
    hostname = _parse_hostname(host)
    if sharing is None and not (request.client and is_loopback(request.client.host)):
        return "This dashboard is not shared with other computers. See docs/sharing.md."
    # In DNS rebinding another site resolves its name to this host, but the browser still sends that name as Host.
    if not is_loopback(hostname) and not (sharing and hostname == urlsplit(sharing.origin).hostname):
        return "This dashboard does not accept that Host header. See docs/sharing.md."
    allowed_origins = {sharing.origin.lower()} if sharing else set()
    if is_loopback(hostname):
        allowed_origins |= {f"http://{host}", f"https://{host}"}
    if origin is not None and origin.lower() not in allowed_origins:
        return "Cross-origin requests are rejected."
    return None


def _parse_hostname(host: str) -> str | None:
    try:
        return None if "@" in host else urlsplit(f"//{host}").hostname
    except ValueError:
        return None


def _preserve_requested_url(request: HTTPConnection, headers: MutableHeaders) -> None:
    """Redirect to the originally requested URL after sign-in. Streamlit would redirect to the root."""
    path, query = request.scope["path"], request.scope["query_string"].decode("latin-1")
    if path == "/oauth2callback" and "location" in headers:
        url = unquote(request.cookies.get(_RETURN_COOKIE, "")).lstrip("/")
        headers["location"] = f"/{quote(url, safe='/?&=%+')}"
    elif headers.get("content-type", "").startswith("text/html"):
        url = quote(f"{path}?{query}".rstrip("?"), safe="")
        cookie = f"{_RETURN_COOKIE}={url}; Path=/oauth2callback; Max-Age=900; HttpOnly; SameSite=Lax"
        headers.append("set-cookie", cookie)
