"""The middleware around a stub app, in process: no socket is opened."""

import pytest
from starlette.applications import Starlette
from starlette.responses import HTMLResponse, RedirectResponse
from starlette.routing import Route, WebSocketRoute
from starlette.testclient import TestClient
from starlette.websockets import WebSocketDisconnect

from core.auth.config import SHARING_VARIABLE
from core.auth.middleware import AccessMiddleware

SHARED_ORIGIN = "https://energy.school.example"


async def accept_websocket(websocket):
    await websocket.accept()
    await websocket.close()


def make_client(base_url="http://localhost:8501", client_host="127.0.0.1", email=None):
    routes = [
        WebSocketRoute("/_stcore/stream", accept_websocket),
        Route("/oauth2callback", lambda _: RedirectResponse("/")),
        Route("/{path:path}", lambda _: HTMLResponse("page")),
    ]
    app = AccessMiddleware(
        Starlette(routes=routes), lambda cookies: {"is_logged_in": True, "email_verified": True, **cookies}
    )
    return TestClient(app, base_url, client=(client_host, 50000), cookies=email and {"email": email})


def is_allowed(client, **headers):
    """Return whether the websocket connects, and assert that the HTTP status agrees."""
    try:
        with client.websocket_connect(
            str(client.base_url.join("/_stcore/stream")).replace("http", "ws"), headers=dict(headers)
        ):
            is_connected = True
    except WebSocketDisconnect:
        is_connected = False
    assert client.get("/", headers=headers).status_code == (200 if is_connected else 403)
    return is_connected


@pytest.fixture
def sharing_enabled(write_sharing_file, monkeypatch):
    monkeypatch.setenv(SHARING_VARIABLE, str(write_sharing_file()))


@pytest.mark.parametrize(
    ("headers", "expected"),
    [
        ({}, True),
        ({"origin": "http://localhost:8501"}, True),
        ({"host": "[::1]:8501", "origin": "http://[::1]:8501"}, True),
        ({"host": "other.example:8501", "origin": "http://other.example:8501"}, False),
        ({"host": "localhost.other.example"}, False),
        ({"host": "other.example@localhost"}, False),
        ({"origin": "http://other.example"}, False),
        ({"origin": "http://localhost:3000"}, False),
        ({"origin": "null"}, False),
    ],
)
def test_foreign_host_or_origin_is_rejected(headers, expected):
    assert is_allowed(make_client(), **headers) == expected


def test_remote_client_is_rejected_without_sharing():
    assert not is_allowed(make_client(client_host="192.0.2.7"))


def test_shared_dashboard_accepts_only_its_host_and_origin(sharing_enabled):
    client = make_client(SHARED_ORIGIN, "192.0.2.7")
    assert is_allowed(client, origin=SHARED_ORIGIN)
    assert is_allowed(client, host="127.0.0.1:8501", origin=SHARED_ORIGIN)  # behind a proxy that rewrites the Host
    assert not is_allowed(client, host="other.example")
    assert not is_allowed(client, origin="https://other.example")
    assert not is_allowed(client, origin="http://energy.school.example")


@pytest.mark.parametrize("path", ["/media/1.csv", "/_stcore/upload_file/1/2", "/_stcore/metrics", "/base/media/1.csv"])
def test_protected_routes_require_role(sharing_enabled, path):
    emails = [None, "stranger@other.example", "viewer@school.example"]
    assert [make_client(SHARED_ORIGIN, email=email).get(path).status_code for email in emails] == [403, 403, 200]


def test_file_changes_apply_immediately_and_malformed_file_rejects_all(sharing_enabled, write_sharing_file):
    client = make_client(SHARED_ORIGIN, email="viewer@school.example")
    path = write_sharing_file(viewers=[])
    assert client.get("/media/1.csv").status_code == 403
    path.write_text("[auth")
    assert not is_allowed(client)


@pytest.mark.parametrize(
    ("path", "expected_location"),
    [("/meter?meter=Gym+%26+pool", "/meter?meter=Gym+%26+pool"), ("//other.example", "/other.example")],
)
def test_sign_in_redirects_to_requested_url_on_same_origin(sharing_enabled, path, expected_location):
    client = make_client(SHARED_ORIGIN)
    client.get(SHARED_ORIGIN + path)
    assert client.get("/oauth2callback", follow_redirects=False).headers["location"] == expected_location
