"""Loopback ports that fail in the ways that a network does."""

import select
import socket
import socketserver
import threading
from contextlib import contextmanager, suppress

from tests.support.servers.process import HOST


@contextmanager
def serve_silence():
    """Yield a port that accepts connections and never sends a byte."""
    with socket.create_server((HOST, 0)) as listener:
        yield listener.getsockname()[1]


@contextmanager
def reserve_closed_port():
    """Yield a port that refuses connections, and that no other process can bind."""
    with socket.socket() as reserved:
        reserved.bind((HOST, 0))
        yield reserved.getsockname()[1]


class _RelayHandler(socketserver.BaseRequestHandler):
    def handle(self):
        self.server.connection_count += 1
        remaining_bytes = self.server.cut_after_bytes if self.server.connection_count == 1 else float("inf")
        with suppress(OSError), socket.create_connection((HOST, self.server.target_port)) as target:
            while remaining_bytes > 0:
                sender = select.select([self.request, target], [], [])[0][0]
                if not (data := sender.recv(4096)):
                    break
                (self.request if sender is target else target).sendall(data)
                remaining_bytes -= len(data) * (sender is target)
            while self.server.is_stalling and self.request.recv(4096):
                pass
        self.server.disconnected.set()


@contextmanager
def relay_connections(target_port, cut_after_bytes, is_stalling=False):
    """Yield a relay with a `port` and a `connection_count`. It drops its first connection after `cut_after_bytes`.

    If `is_stalling`, it instead keeps that connection silent, and sets `disconnected` when the client closes it.
    """
    with socketserver.ThreadingTCPServer((HOST, 0), _RelayHandler) as relay:
        relay.port, relay.connection_count, relay.daemon_threads = relay.server_address[1], 0, True
        relay.target_port, relay.cut_after_bytes = target_port, cut_after_bytes
        relay.is_stalling, relay.disconnected = is_stalling, threading.Event()
        threading.Thread(target=relay.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield relay
        finally:
            relay.shutdown()
