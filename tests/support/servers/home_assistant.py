"""Home Assistant's WebSocket API: a mock written from the source of release 2027.1, or the real server.

The real one needs Python 3.14 and about 1 GB. To use it, name the Python of its environment in `PYTHON_VARIABLE`.
"""

import json
import logging
import os
import re
import threading
from contextlib import contextmanager, suppress
from datetime import datetime
from pathlib import Path
from types import SimpleNamespace

from websockets import ConnectionClosed
from websockets.sync.client import connect
from websockets.sync.server import serve

from tests.support.servers.process import HOST, create_server_directory, run_server_process

PYTHON_VARIABLE = "METERWATCH_HOME_ASSISTANT_PYTHON"
TOKEN = "hunter2.long-lived.token"
HOUR_MS = 3_600_000
_UNIT_FACTORS = {"Wh": 1e-3, "kWh": 1, "L": 1e-3, "m³": 1}
_SILENT_LOGGER = logging.Logger(__name__, logging.CRITICAL)


def _parse_milliseconds(text):
    return round(datetime.fromisoformat(text).timestamp() * 1000)


class _Recorder:
    """Each method is the command `recorder/<name>`."""

    def __init__(self):
        self.metadata, self.sums = {}, {}

    def import_statistics(self, metadata, stats):
        self.metadata[metadata["statistic_id"]] = metadata
        sums = {_parse_milliseconds(each["start"]): each.get("sum") for each in stats}
        self.sums.setdefault(metadata["statistic_id"], {}).update(sums)

    def list_statistic_ids(self, statistic_type):
        assert statistic_type == "sum"
        copied = ("statistic_id", "mean_type", "has_sum", "name", "source", "unit_class")
        units = ("display_unit_of_measurement", "statistics_unit_of_measurement")
        return [
            {key: each[key] for key in copied} | dict.fromkeys(units, each["unit_of_measurement"])
            for each in self.metadata.values()
            if each["has_sum"]
        ]

    def statistics_during_period(self, start_time, end_time, statistic_ids, period, types, units):
        assert (period, types) == ("hour", ["change"])
        first_ms, end_ms, result = _parse_milliseconds(start_time), _parse_milliseconds(end_time), {}
        for name in filter(self.metadata.__contains__, statistic_ids):
            metadata, previous_sum = self.metadata[name], 0
            factor = _UNIT_FACTORS[metadata["unit_of_measurement"]] / _UNIT_FACTORS[units[metadata["unit_class"]]]
            for start_ms, total in sorted(self.sums[name].items()):
                if first_ms <= start_ms < end_ms:
                    change = None if total is None else (total - previous_sum) * factor
                    result.setdefault(name, []).append({"start": start_ms, "end": start_ms + HOUR_MS, "change": change})
                previous_sum = previous_sum if total is None else total
        return result


@contextmanager
def mock_home_assistant(ssl_context=None):
    """Yield a server with a `url`, a `token`, and the `messages` that it has received.

    `failures[command]` lists what replaces its next responses: "hang", "disconnect", an error code, or None for none.
    `redirect` is the Location that answers every handshake.
    """
    recorder, state = _Recorder(), SimpleNamespace(token=TOKEN, messages=[], failures={}, redirect=None)

    def process_request(connection, request):
        if state.redirect:
            response = connection.respond(302, "")
            response.headers["Location"] = state.redirect
            return response
        return None if request.path == "/api/websocket" else connection.respond(404, "Not Found")

    def handle_connection(connection):
        with suppress(ConnectionClosed):
            connection.send(json.dumps({"type": "auth_required", "ha_version": "2027.1.0"}))
            state.messages.append(json.loads(connection.recv()))
            if state.messages[-1] != {"type": "auth", "access_token": TOKEN}:
                connection.send(json.dumps({"type": "auth_invalid", "message": "Invalid access token or password"}))
                return
            connection.send(json.dumps({"type": "auth_ok", "ha_version": "2027.1.0"}))
            for text in connection:
                state.messages.append(json.loads(text))
                arguments = json.loads(text)
                response, command = {"id": arguments.pop("id"), "type": "result"}, arguments.pop("type")
                failure = (state.failures.get(command) or [None]).pop(0)
                if failure == "disconnect":
                    return
                if failure is None:
                    result = getattr(recorder, command.removeprefix("recorder/"))(**arguments)
                    connection.send(json.dumps(response | {"success": True, "result": result}))
                elif failure != "hang":
                    error = {"code": failure, "message": "Unknown error"}
                    connection.send(json.dumps(response | {"success": False, "error": error}))

    options = {"ssl": ssl_context, "process_request": process_request, "logger": _SILENT_LOGGER}
    with serve(handle_connection, HOST, 0, max_size=None, **options) as server:
        state.url = f"{'https' if ssl_context else 'http'}://{HOST}:{server.socket.getsockname()[1]}"
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield state


@contextmanager
def run_home_assistant():
    """Yield a server with a `url` and a `token`: the real one if `PYTHON_VARIABLE` is set, or else the mock."""
    if not (python := os.environ.get(PYTHON_VARIABLE)):
        with mock_home_assistant() as server:
            yield server
        return
    launcher, token_pattern = Path(__file__).with_name("home_assistant_launcher.py"), re.compile("token=(.+);")
    with (
        create_server_directory() as directory,
        run_server_process(
            directory,
            lambda port: [python, "-P", launcher, directory, str(port)],
            lambda _, log: token_pattern.search(log),
            user=None,  # the environment may be readable only by the current user
        ) as port,
    ):
        token = token_pattern.search((directory / "server.log").read_text())[1]
        yield SimpleNamespace(url=f"http://{HOST}:{port}", token=token)


def import_statistics(server, statistic_id, sums, unit="kWh", unit_class="energy", name=None):
    """Store the Series `sums`, indexed by the start of each hour, and wait until it is committed."""
    metadata = {"statistic_id": statistic_id, "name": name, "source": "recorder", "has_sum": True, "mean_type": 0}
    metadata |= {"unit_class": unit_class, "unit_of_measurement": unit}
    stats = [{"start": start.isoformat(), "sum": float(total)} for start, total in sums.items()]
    url = server.url.replace("http", "ws", 1) + "/api/websocket"
    with connect(url, proxy=None, max_size=None, logger=_SILENT_LOGGER) as connection:

        def exchange_message(**message):
            connection.send(json.dumps(message))
            response = json.loads(connection.recv(60))
            assert response.get("success", True), response
            return response.get("result")

        connection.recv(60)
        exchange_message(type="auth", access_token=server.token)
        exchange_message(id=1, type="recorder/import_statistics", metadata=metadata, stats=stats)
        if server.token != TOKEN:  # the real server queues the import, and answers this command from the same queue
            exchange_message(id=2, type="recorder/clear_statistics", statistic_ids=["sensor.unused"])
