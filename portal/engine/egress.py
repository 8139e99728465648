"""Outgoing HTTP that checks each address as it connects, so no name or redirect gets round it."""

import socket
from collections.abc import Mapping
from contextlib import suppress
from ipaddress import IPv6Address, ip_address, ip_network
from typing import Any, Self
from urllib.parse import unquote

import urllib3
from urllib3.connection import HTTPConnection, port_by_scheme

from portal.errors import Forbidden

CONNECT_TIMEOUT = 30
MAX_REDIRECTS = 5

# Cloud metadata services that are not at a link-local address.
_METADATA = [
    ip_network(each)
    for each in (
        *("100.100.100.200", "168.63.129.16", "192.0.0.192"),
        *("fd00:ec2::/32", "fd20:ce::254", "fd00:c1::a9fe:a9fe", "fd00:42::42"),
    )
]
_NAT64 = ip_network("64:ff9b::/96")


def check(host: str, allow_loopback: bool) -> None:
    """`host` is a resolved address."""
    address = ip_address(host.partition("%")[0])
    if isinstance(address, IPv6Address):
        carried = ip_address(int(address) & 0xFFFFFFFF) if address in _NAT64 else None
        address = address.ipv4_mapped or carried or address
    if address.is_link_local or any(address in network for network in _METADATA):
        raise Forbidden(f"{address} is a link-local or metadata address, which Rota never calls.")
    if (address.is_loopback or address.is_unspecified) and not allow_loopback:
        raise Forbidden(
            f"{address} is the worker itself, which only a team that may run commands there "
            "can call. An admin can grant that."
        )


class _KeepsItsBody(urllib3.PoolManager):
    """A body may hold secrets, and urllib3 would send it wherever a redirect points."""

    _first: urllib3.util.Url | None = None

    def urlopen(  # type: ignore[override]
        self, method: str, url: str, redirect: bool = True, **options: Any
    ) -> urllib3.BaseHTTPResponse:
        to = urllib3.util.parse_url(url)
        first = self._first = self._first or to
        was, now = ((u.scheme, u.port or port_by_scheme.get(u.scheme or "")) for u in (first, to))
        same_port, made_secure = was == now, (was[0], now) == ("http", ("https", 443))
        if options.get("body") and not (to.host == first.host and (same_port or made_secure)):
            raise Forbidden("It redirects to another server, to which a body is not sent.")
        return super().urlopen(method, url, redirect, **options)


class Line:
    """One call's connections. A socket's timeout is for each read, so `cut` bounds the whole."""

    def __init__(self, allow_loopback: bool) -> None:
        self._allow_loopback, self._is_cut = allow_loopback, False
        self._sockets: list[socket.socket] = []
        self._manager = _KeepsItsBody()
        self._manager.pool_classes_by_scheme = {
            "http": self._guarded(urllib3.HTTPConnectionPool),
            "https": self._guarded(urllib3.HTTPSConnectionPool),
        }

    def _guarded(self, pool: type[urllib3.HTTPConnectionPool]) -> type:
        hook = {"_new_conn": lambda connection: self._connect(connection)}
        connection = type("Guarded", (pool.ConnectionCls,), hook)
        return type(pool.__name__, (pool,), {"ConnectionCls": connection})

    def _connect(self, connection: HTTPConnection) -> socket.socket:
        found = socket.getaddrinfo(connection.host, connection.port, type=socket.SOCK_STREAM)
        for *_, address in found:
            check(str(address[0]), self._allow_loopback)
        failure = OSError("It took too long.")
        for family, kind, protocol, _, address in found:
            sock = socket.socket(family, kind, protocol)
            self._sockets.append(sock.dup())  # TLS takes the original over
            try:
                if not self._is_cut:
                    sock.settimeout(CONNECT_TIMEOUT)
                    sock.connect(address)
                    return sock
            except OSError as error:
                failure = error
            sock.close()
        raise failure

    def request(
        self, method: str, url: str, headers: Mapping[str, str], body: bytes | None, follow: bool
    ) -> urllib3.BaseHTTPResponse:
        """Nothing is sent again unasked, and no header follows a redirect to another server."""
        sent = urllib3.HTTPHeaderDict({"User-Agent": "Rota"})
        if credentials := urllib3.util.parse_url(url).auth:
            sent.update(urllib3.make_headers(basic_auth=unquote(credentials)))
        for name, value in headers.items():
            sent[name] = value.encode().decode("latin-1")  # so that it goes out as UTF-8
        policy = urllib3.Retry(
            total=None,
            connect=0,
            read=0,
            other=0,
            redirect=MAX_REDIRECTS,
            remove_headers_on_redirect=list(sent),
            respect_retry_after_header=False,
        )
        timeout = urllib3.Timeout(connect=CONNECT_TIMEOUT, read=None)
        return self._manager.urlopen(
            method,
            url,
            follow,
            headers=sent,
            body=body,
            retries=policy,
            timeout=timeout,
            preload_content=False,
        )

    def cut(self) -> None:
        """From any thread."""
        self._is_cut = True
        for sock in self._sockets:
            with suppress(OSError):
                sock.shutdown(socket.SHUT_RDWR)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._manager.clear()
        for sock in self._sockets:
            sock.close()


def cause(error: BaseException) -> str:
    """The innermost reason, as urllib3's own messages repeat the address and its secrets."""
    if isinstance(error, urllib3.exceptions.LocationValueError):
        return "Its address is not valid."
    inner = [getattr(error, "reason", None), *error.args]
    if nested := next((each for each in inner if isinstance(each, BaseException)), None):
        return cause(nested)
    text = str(getattr(error, "strerror", None) or error) or type(error).__name__
    return f"{text.rstrip('.')}."
