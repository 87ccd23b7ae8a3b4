"""A real SMTP server and a webhook receiver, on loopback."""

import email
import email.policy
import json
import os
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer
from types import SimpleNamespace
from unittest.mock import patch

from aiosmtpd.controller import Controller
from aiosmtpd.smtp import AuthResult

from tests.support.browser import find_free_port

SECRET = "hunter2token"


class _WebhookHandler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        if self.server.status == 200:
            self.server.received.append(body)
        self.send_response(self.server.status)
        self.end_headers()

    def log_message(self, *_):
        pass


@contextmanager
def serve_webhook():
    """Yield a server with an Apprise `url`, the `received` request bodies, and a settable response `status`."""
    with HTTPServer(("127.0.0.1", 0), _WebhookHandler) as server, patch.dict(os.environ, no_proxy="127.0.0.1"):
        server.received, server.status, server.url = [], 200, f"json://127.0.0.1:{server.server_port}/hook/{SECRET}"
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()


@contextmanager
def serve_smtp():
    """Yield a server with an Apprise `url`, whose password it requires, and the `received` messages."""
    received, port = [], find_free_port()

    async def store_message(_server, _session, envelope):
        received.append(email.message_from_bytes(envelope.content, policy=email.policy.default))
        return "250 OK"

    controller = Controller(
        SimpleNamespace(handle_DATA=store_message),
        hostname="127.0.0.1",
        port=port,
        server_hostname="localhost",
        authenticator=lambda *args: AuthResult(success=args[-1].password == SECRET.encode(), handled=False),
        auth_require_tls=False,
    )
    controller.start()
    try:
        url = f"mailto://me:{SECRET}@127.0.0.1:{port}?smtp=127.0.0.1&from=watch@example.org&to=staff@example.org"
        yield SimpleNamespace(url=url, received=received)
    finally:
        controller.stop()
