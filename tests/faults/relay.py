"""A TCP relay on loopback, which can cut its connections in three ways."""

import select
import socket
import struct
import threading
import time
from collections import Counter
from contextlib import suppress
from enum import StrEnum
from socketserver import BaseRequestHandler, ThreadingTCPServer

_TLS_HANDSHAKE = b"\x16"  # the first byte of such a record


class Cut(StrEnum):
    RESET = "connections reset"
    REQUESTS = "requests swallowed"
    ANSWERS = "answers swallowed"  # so the server has acted, and the client cannot know


class _Connection(BaseRequestHandler):
    def handle(self):
        # Closing then sends a reset, as a firewall would. It is undone for an orderly end.
        self._linger(True)
        with suppress(OSError), socket.create_connection(self.server.target) as upstream:
            for each in (self.request, upstream):
                each.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            self._carry(self.request, upstream)

    def _linger(self, resets):
        self.request.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", resets, 0))

    def _carry(self, client, upstream):
        relay, is_shaking_hands = self.server, False
        while relay.cut is not Cut.RESET:
            for source in select.select([client, upstream], [], [], 0.2)[0]:
                if not (data := source.recv(65536)):
                    return self._linger(False)
                if source is client:
                    is_shaking_hands = data.startswith(_TLS_HANDSHAKE)
                # A handshake is let through, or no new connection would get as far as a request.
                way = Cut.REQUESTS if source is client else Cut.ANSWERS
                if relay.cut is way and not is_shaking_hands:
                    return self._go_silent(way, client, upstream)
                (upstream if source is client else client).sendall(data)
        relay.harm[Cut.RESET] += 1

    def _go_silent(self, way, client, upstream):
        """A stream with a gap is of no use, so nothing more is answered until the client gives up.

        Under TLS, what was swallowed may be a session ticket, with the request still to come.
        """
        self.server.harm[way] += 1
        while data := client.recv(65536):
            if way is Cut.ANSWERS:
                upstream.sendall(data)


class Relay(ThreadingTCPServer):
    """`harm` counts the connections that each kind of cut has broken."""

    daemon_threads = True

    def __init__(self, port):
        super().__init__(("127.0.0.1", 0), _Connection)
        self.target, self.port = ("127.0.0.1", port), self.server_address[1]
        self.cut, self.harm = None, Counter()
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def shutdown_request(self, request):
        request.close()  # without the usual shutdown, which would come before a reset

    def cut_for(self, cut, seconds):
        self.cut = cut
        time.sleep(seconds)
        self.cut = None

    def close(self):
        self.shutdown()
        self.server_close()
