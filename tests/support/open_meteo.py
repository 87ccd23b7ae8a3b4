"""A loopback mock of Open-Meteo, which enforces the parameter limits in the API's documentation."""

import json
import os
import threading
from contextlib import contextmanager, suppress
from datetime import UTC, date, datetime, timedelta
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from unittest.mock import patch
from urllib.parse import parse_qsl, urlsplit

import pandas as pd

ARCHIVE_C, FORECAST_C = 10.0, 20.0
DISCONNECT = None, None
"""The response that closes the connection without a status line."""
HANG = None, "hang"
"""The response that never starts."""
TRICKLE = 200, "trickle"
"""The response whose body arrives a byte at a time, without end."""
TRUNCATED = 200, "truncated"
"""The response that is shorter than its Content-Length."""
TOWNS = [
    {
        "name": "Springfield",
        "admin1": "Illinois",
        "country": "United States",
        "latitude": 39.80172,
        "longitude": -89.6437,
    },
    {"name": "Springfield", "admin1": "Massachusetts", "latitude": 42.10148, "longitude": -72.58981},
]


def _make_hourly_response(first, last, celsius, null_from=date.max):
    """Return a response whose irradiance equals the UTC hour of each timestamp."""
    times = pd.date_range(first, last + timedelta(days=1), freq="h", tz="UTC", inclusive="left", unit="s")
    is_known = times.date < null_from
    return 200, {
        "hourly": {
            "time": times.asi8.tolist(),
            "temperature_2m": [celsius if each else None for each in is_known],
            "shortwave_radiation": [hour if each else None for hour, each in zip(times.hour, is_known, strict=True)],
        }
    }


def _make_response(endpoint, query, delay_days):
    today, error = datetime.now(UTC).date(), (400, {"error": True, "reason": "A parameter is out of range"})
    if endpoint == "search":
        return 200, {"results": TOWNS} if query["name"] == "Springfield" else {"generationtime_ms": 0.5}
    if (query["hourly"], query["timeformat"]) != ("temperature_2m,shortwave_radiation", "unixtime"):
        return error
    if endpoint == "archive":
        first, last = (date.fromisoformat(query[end]) for end in ("start_date", "end_date"))
        is_valid = date(1940, 1, 1) <= first <= last <= today
        return _make_hourly_response(first, last, ARCHIVE_C, today - timedelta(days=delay_days)) if is_valid else error
    past, future = int(query["past_days"]), int(query["forecast_days"])
    is_valid = past <= 92 and future <= 16
    return (
        _make_hourly_response(today - timedelta(days=past), today + timedelta(days=future - 1), FORECAST_C)
        if is_valid
        else error
    )


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        url = urlsplit(self.path)
        endpoint, query = url.path.removeprefix("/v1/"), dict(parse_qsl(url.query))
        self.server.requests.append((endpoint, query))
        queue = self.server.queued_responses
        override = queue.pop(0) if queue else self.server.responses.get(endpoint)
        status, body = override or _make_response(endpoint, query, self.server.delay_days)
        if (status, body) == HANG:
            self.server.stopped.wait()
        if status is None:
            return
        self.send_response(status)
        if (status, body) == TRUNCATED:
            self.send_header("Content-Length", "1000")
        self.end_headers()
        with suppress(OSError):  # the client may disconnect first
            while (status, body) == TRICKLE and not self.server.stopped.wait(0.01):
                self.wfile.write(b" ")
            self.wfile.write(body if isinstance(body, bytes) else json.dumps(body).encode())

    def log_message(self, *_):
        pass


@contextmanager
def mock_open_meteo(ssl_context=None):
    """Yield the server, which records `requests`.

    `responses[endpoint] = status, body` overrides an endpoint. Each of `queued_responses` overrides one request.
    """
    with ThreadingHTTPServer(("127.0.0.1", 0), _Handler) as server:
        server.requests, server.responses, server.queued_responses, server.delay_days = [], {}, [], 5
        server.stopped = threading.Event()
        if ssl_context:
            server.socket = ssl_context.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        url = f"{'https' if ssl_context else 'http'}://127.0.0.1:{server.server_port}"
        variables = {"METERWATCH_OPEN_METEO_URL": url, "no_proxy": "127.0.0.1"}
        try:
            with patch.dict(os.environ, variables, METERWATCH_OPEN_METEO_KEY=""):
                yield server
        finally:
            server.stopped.set()
            server.shutdown()
