"""Home Assistant's hourly long-term statistics, over its WebSocket API."""

import ipaddress
import itertools
import json
import logging
import socket
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta
from typing import Any
from urllib.parse import SplitResult, urlsplit

from websockets import CloseCode, ConnectionClosed, InvalidHandshake, InvalidStatus
from websockets.sync.client import ClientConnection, connect

from ..errors import MeterwatchError
from ..formatting import format_count
from . import limits
from .paging import split_period
from .protocol import CA_FIELD, Field, Request, SetUp, SourceFile, TransientError
from .readings_file import Reading, build_readings_file
from .tls import create_ssl_context

FIELDS = (
    Field("url", "Address", help="Such as http://homeassistant.local:8123.", is_destination=True),
    Field("token", "Long-lived access token", help="Create one in your profile, under Security.", is_secret=True),
    Field("meters", "Meters", "list", is_listed=True),
    CA_FIELD,
)
PAGE_DURATION = timedelta(days=30)
"""The API has no paging of its own."""
UNITS = {"energy": "kWh", "volume": "m³"}
"""The unit that each unit class is requested in."""
_HOUR = timedelta(hours=1)
_NOT_HOME_ASSISTANT = "The server did not respond as Home Assistant does. Check the address."
_SILENT_LOGGER = logging.Logger(__name__, logging.CRITICAL)
"""At the debug level, websockets logs every message, and so the token."""


class _Session:
    def __init__(self, connection: ClientConnection) -> None:
        self._connection = connection
        self._ids = itertools.count(1)

    def authenticate(self, token: str) -> None:
        if self._receive_message()["type"] != "auth_required":
            raise MeterwatchError(_NOT_HOME_ASSISTANT, "url")
        self._connection.send(json.dumps({"type": "auth", "access_token": token.strip()}))
        if self._receive_message()["type"] != "auth_ok":
            raise MeterwatchError("Home Assistant refused the access token. Create a new long-lived one.", "token")

    def run_command(self, command: str, **arguments: object) -> Any:
        self._connection.send(json.dumps({"id": next(self._ids), "type": command, **arguments}))
        response = self._receive_message()
        if response["success"]:
            return response["result"]
        if response["error"]["code"] == "unknown_command":
            raise MeterwatchError("Home Assistant has no statistics. Enable its Recorder integration.")
        raise TransientError(f"Home Assistant could not run {command} ({response['error']['message']}).")

    def _receive_message(self) -> Any:
        return json.loads(self._connection.recv(limits.TIMEOUT_SECONDS))


def set_up(request: Request) -> SetUp:
    with _open_session(request) as session:
        labels = {
            statistic_id: f"{each['name']} ({statistic_id})" if each.get("name") else statistic_id
            for statistic_id, each in sorted(_list_statistics(session).items())
        }
    if not labels:
        raise MeterwatchError("Home Assistant has no long-term statistics of energy, gas or water.")
    return SetUp([f"Home Assistant has {format_count(len(labels), 'meter')}."], choices={"meters": labels})


def fetch_files(request: Request) -> Iterator[SourceFile]:
    name = f"{request.name}.csv"
    with _open_session(request) as session:
        statistics, selected = _list_statistics(session), request.get_list("meters")
        units = {each: UNITS[statistics[each]["unit_class"]] for each in selected if each in statistics}
        if missing := [each for each in selected if each not in units]:
            message = f"Home Assistant no longer has {', '.join(missing)}. Edit the source and choose its meters again."
            yield SourceFile(name, error=message)
        if not units:
            return
        for start, end in split_period(request.since.replace(minute=0, second=0, microsecond=0), PAGE_DURATION):
            rows = session.run_command(
                "recorder/statistics_during_period",
                start_time=(start - _HOUR).isoformat(),
                end_time=end.isoformat(),
                statistic_ids=list(units),
                period="hour",
                types=["change"],
                units=UNITS,
            )
            readings = [each for key, unit in units.items() for each in _parse_rows(key, unit, rows.get(key, []))]
            yield build_readings_file(name, readings, complete_until=end)


def _list_statistics(session: _Session) -> dict[str, dict[str, Any]]:
    statistics = session.run_command("recorder/list_statistic_ids", statistic_type="sum")
    return {each["statistic_id"]: each for each in statistics if each.get("unit_class") in UNITS}


def _parse_rows(meter: str, unit: str, rows: list[dict[str, Any]]) -> Iterator[Reading]:
    """Yield the rows that directly follow another. After an outage, `change` holds the use of all the missing hours."""
    for previous, row in itertools.pairwise(rows):
        if previous["end"] == row["start"] and previous.get("change") is not None:
            start, end = (datetime.fromtimestamp(row[name] / 1000, UTC) for name in ("start", "end"))
            yield Reading(meter, start, end, row.get("change"), unit)


def _parse_url(text: str) -> tuple[SplitResult, tuple[str, int]]:
    """Return the URL and its host and port."""
    try:
        url = urlsplit(text)
        if url.scheme in ("http", "https") and url.hostname:
            return url, (url.hostname, url.port or (443 if url.scheme == "https" else 80))
    except ValueError:
        pass
    raise MeterwatchError("The address must be like http://homeassistant.local:8123, or start with https://.", "url")


def require_local_address(host: str, ip_address: str) -> None:
    """Refuse to send the token unencrypted over the internet. A .local host may have a global IPv6 address."""
    if ipaddress.ip_address(ip_address).is_global and not host.endswith(".local"):
        raise MeterwatchError(f"{host} is outside the local network, so its address must start with https://.", "url")


@contextmanager
def _open_session(request: Request) -> Iterator[_Session]:
    url, address = _parse_url(request.values["url"])
    context = create_ssl_context(request) if url.scheme == "https" else None
    try:
        # Given a socket, websockets follows no redirect, which could send the token to another host.
        with socket.create_connection(address, limits.TIMEOUT_SECONDS) as tcp_socket:
            if context is None:
                require_local_address(address[0], tcp_socket.getpeername()[0])
            tcp_socket.settimeout(None)
            with connect(
                f"{'wss' if context else 'ws'}://{url.netloc}/api/websocket",  # it cannot be served under a subpath
                sock=tcp_socket,
                ssl=context,
                open_timeout=limits.TIMEOUT_SECONDS,
                close_timeout=1,
                ping_interval=None,
                max_size=limits.MAX_FILE_BYTES,
                logger=_SILENT_LOGGER,
            ) as connection:
                session = _Session(connection)
                session.authenticate(request.values["token"])
                yield session
    except ConnectionClosed as error:
        if error.sent and error.sent.code == CloseCode.MESSAGE_TOO_BIG:
            message = f"A response exceeds the limit of {limits.MAX_FILE_BYTES / 1e6:g} MB; choose fewer meters."
            raise MeterwatchError(message, "meters") from None
        raise TransientError("Home Assistant closed the connection.") from None
    except InvalidStatus as error:
        if (status := error.response.status_code) >= 500:
            raise TransientError(f"Home Assistant is unavailable (status {status}).") from None
        message = f"The server refused the connection (status {status}). Check the address, and any proxy or IP ban."
        raise MeterwatchError(message, "url") from None
    except InvalidHandshake:
        raise TransientError(f"{_NOT_HOME_ASSISTANT} It may need http:// or https:// instead.") from None
    except OSError:  # a certificate error is also a ValueError
        raise
    except (AttributeError, KeyError, TypeError, ValueError):
        raise MeterwatchError(_NOT_HOME_ASSISTANT, "url") from None
