"""A web server and a proxy on loopback, which record what they are asked."""

import select
import socket
import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace
from urllib.parse import urlsplit


class _Server(ThreadingHTTPServer):
    """Use it in a `with` block. Given an `Authority`, it speaks TLS."""

    def __init__(self, handler, authority):
        super().__init__(("127.0.0.1", 0), handler)
        if authority:
            self.socket = authority.server_context().wrap_socket(self.socket, server_side=True)
        self.port, self.requests = self.server_port, []
        self.url = f"{'https' if authority else 'http'}://127.0.0.1:{self.port}"
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()


class _Handler(BaseHTTPRequestHandler):
    def record(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        seen = SimpleNamespace(method=self.command, path=self.path, headers=self.headers, body=body)
        self.server.requests.append(seen)
        return seen

    def answer(self, status, headers=(), body=b""):
        self.send_response(status)
        for name, value in {**dict(headers), "Content-Length": len(body)}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


class _Answers(_Handler):
    def do_GET(self):
        seen = self.record()
        answer = self.server.answers.get(urlsplit(seen.path).path, (200, {}, b"ok"))
        self.answer(*(answer(seen) if callable(answer) else answer))

    do_POST = do_PUT = do_PATCH = do_DELETE = do_HEAD = do_GET


class WebServer(_Server):
    """`answers` maps a path to (status, headers, body), or to a function that returns that."""

    def __init__(self, authority=None):
        self.answers = {}
        super().__init__(_Answers, authority)


class _Forwards(_Handler):
    def do_GET(self):
        seen, tunnel = self.record(), self.command == "CONNECT"
        if self.headers["Proxy-Authorization"] != self.server.authorization:
            return self.answer(407)
        target = urlsplit(f"//{self.path}" if tunnel else self.path)
        port = self.server.ports.get(target.port or 80, target.port)
        with socket.create_connection(("127.0.0.1", port)) as upstream, suppress(OSError):
            if tunnel:
                self.wfile.write(b"HTTP/1.1 200 OK\r\n\r\n")
            else:
                del self.headers["Proxy-Authorization"]
                lines = [f"{self.command} {target.path or '/'}?{target.query}".rstrip("?")]
                lines[0] += " HTTP/1.1"
                lines += [f"{name}: {value}" for name, value in self.headers.items()]
                upstream.sendall("\r\n".join([*lines, "", ""]).encode("latin-1") + seen.body)
            other = {upstream: self.connection, self.connection: upstream}
            while data := (source := select.select(list(other), [], [])[0][0]).recv(65536):
                other[source].sendall(data)

    do_POST = do_CONNECT = do_GET


class Proxy(_Server):
    """Takes every host to loopback. `ports` maps a port such as 443 to that of a test's server."""

    def __init__(self, authority=None, authorization=None):
        self.authorization, self.ports = authorization, {}
        super().__init__(_Forwards, authority)


def look_up_test_names(real=socket.getaddrinfo):
    """A getaddrinfo that asks no name server: service.test is loopback, and nothing else exists."""

    def getaddrinfo(host, *args, **options):
        if host not in ("service.test", "localhost", "127.0.0.1"):
            raise socket.gaierror(socket.EAI_NONAME, "Name or service not known")
        return real("127.0.0.1", *args, **options)

    return getaddrinfo
