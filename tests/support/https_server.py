"""An HTTPS server on loopback, and a mock of the Octopus Energy API for it."""

import json
import os
import threading
from base64 import b64encode
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from datetime import datetime
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest.mock import patch
from urllib.parse import parse_qsl, urlencode, urlsplit
from zoneinfo import ZoneInfo

from tests.support.tls import LOOPBACK_NAMES, create_certificates

API_KEY = "sk_test_0123456789abcdef"
ACCOUNT = "A-1234ABCD"


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.query = dict(parse_qsl(urlsplit(self.path).query))
        self.server.received.append(self)
        with suppress(OSError):  # the client may have disconnected
            self.server.respond(self)

    def send_content(self, content=b"", status=200, **headers):
        content = content.encode() if isinstance(content, str) else content
        self.send_response(status)
        for name, value in ({"Content_Length": len(content)} | headers).items():
            self.send_header(name.replace("_", "-"), str(value))
        self.end_headers()
        self.wfile.write(content)

    def log_message(self, *_):
        pass


@contextmanager
def serve_https(respond=None, names=LOOPBACK_NAMES):
    """Yield a server with `url`, `ca_pem`, the `received` handlers, and a settable function `respond(handler)`."""
    with (
        TemporaryDirectory() as directory,
        ThreadingHTTPServer(("127.0.0.1", 0), _Handler) as server,
        patch.dict(os.environ, no_proxy="127.0.0.1,localhost"),
    ):
        certificates = create_certificates(Path(directory), names)
        server.socket = certificates.create_server_context().wrap_socket(server.socket, server_side=True)
        server.url, server.ca_pem = f"https://127.0.0.1:{server.server_port}", certificates.ca_pem
        server.received, server.respond, server.stopped = [], respond, threading.Event()
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield server
        finally:
            server.stopped.set()
            server.shutdown()


def respond_with(content=b"", status=200, **headers):
    return lambda handler: handler.send_content(content, status, **headers)


@dataclass
class OctopusMock:
    """A `respond` function, after developer.octopus.energy. It is not the real service."""

    points: dict = field(default_factory=dict)
    """{(kind, MPAN or MPRN): {serial: half-hourly Series}}, where kind is "import", "export" or "gas"."""
    max_page_size: int = 25_000
    next_origin: str = ""
    """Of the `next` links, if not the server's own."""

    def __call__(self, handler):
        if handler.headers["Authorization"] != "Basic " + b64encode(f"{API_KEY}:".encode()).decode():
            return handler.send_content('{"detail": "Invalid API key."}', 401)
        path = urlsplit(handler.path).path
        if path == f"/v1/accounts/{ACCOUNT}/":
            return handler.send_content(json.dumps(self._build_account()))
        for (kind, number), meters in self.points.items():
            fuel = "gas" if kind == "gas" else "electricity"
            for serial, readings in meters.items():
                if path == f"/v1/{fuel}-meter-points/{number}/meters/{serial}/consumption/":
                    return handler.send_content(json.dumps(self._build_page(handler, path, readings)))
        return handler.send_content('{"detail": "Not found."}', 404)

    def _build_account(self):
        premises = {"address_line_1": "1 High Street", "electricity_meter_points": [], "gas_meter_points": []}
        for (kind, number), meters in self.points.items():
            point = {"meters": [{"serial_number": serial} for serial in meters]}
            if kind == "gas":
                premises["gas_meter_points"].append(point | {"mprn": number})
            else:
                premises["electricity_meter_points"].append(point | {"mpan": number, "is_export": kind == "export"})
        return {"number": ACCOUNT, "properties": [premises]}

    def _build_page(self, handler, path, readings):
        query = handler.query
        start, end = (datetime.fromisoformat(query[key]) for key in ("period_from", "period_to"))
        readings = readings[(readings.index >= start) & (readings.index < end)].dropna()
        readings = readings.sort_index(ascending=query.get("order_by") == "period")
        size, page = min(int(query.get("page_size", 100)), self.max_page_size), int(query.get("page", 1))
        rows, london = readings.iloc[(page - 1) * size : page * size], ZoneInfo("Europe/London")
        results = [
            {
                "consumption": value,
                "interval_start": datetime.fromtimestamp(time_s, london).isoformat(),
                "interval_end": datetime.fromtimestamp(time_s + 1800, london).isoformat(),
            }
            for time_s, value in zip(rows.index.as_unit("s").asi8.tolist(), rows.tolist(), strict=True)
        ]
        link = f"{self.next_origin or handler.server.url}{path}?{urlencode(query | {'page': page + 1})}"
        return {"count": len(readings), "next": link if page * size < len(readings) else None, "results": results}
