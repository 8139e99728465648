"""Outgoing HTTP. Each address is checked on connecting, so no name or redirect evades the check."""

import socket
from collections.abc import Collection, Mapping
from contextlib import suppress
from ipaddress import IPv6Address, ip_address, ip_network
from typing import Self
from urllib.parse import SplitResult, urlsplit

import urllib3
from urllib3.connection import HTTPConnection

from portal.errors import Forbidden
from portal.network import redirects, trust
from portal.network.failures import CannotConnect
from portal.network.trust import NetworkSettings

CONNECT_TIMEOUT = 30

# Cloud metadata services that are not at a link-local address.
_METADATA = [
    ip_network(each)
    for each in (
        *("100.100.100.200", "168.63.129.16", "192.0.0.192"),
        *("fd00:ec2::/32", "fd20:ce::254", "fd00:c1::a9fe:a9fe", "fd00:42::42"),
    )
]
_NAT64 = ip_network("64:ff9b::/96")


class Loopback(Forbidden):
    """Who may call loopback depends on what is being sent, so each caller adds its own advice."""


def split_url(url: str) -> SplitResult:
    """As `urlsplit`, but a host or a port that cannot be read raises a sentence for a person."""
    try:
        parts = urlsplit(url)
        _ = parts.port
    except ValueError:
        raise ValueError(
            "Check the address's host and port. A port is a number up to 65535, and only an IPv6 "
            "address goes in [brackets]."
        ) from None
    return parts


def check(host: str, allow_loopback: bool) -> None:
    """Refuses an IP address that Rota must not call. `host` must already be resolved."""
    address = ip_address(host.partition("%")[0])
    if isinstance(address, IPv6Address):
        embedded = ip_address(int(address) & 0xFFFFFFFF) if address in _NAT64 else None
        address = address.ipv4_mapped or embedded or address
    if address.is_link_local or any(address in network for network in _METADATA):
        raise Forbidden(f"{address} is a link-local or metadata address, which Rota never calls.")
    if (address.is_loopback or address.is_unspecified) and not allow_loopback:
        raise Loopback(f"{address} is the worker itself.")


def check_for_proxy(url: str, allow_loopback: bool, network: NetworkSettings) -> None:
    """The proxy makes the connection, so the destination is looked up and checked first."""
    host = (urllib3.util.parse_url(url).host or "").strip("[]").rstrip(".")
    if ":" in host:  # an IPv6 address, whose zone may be unknown here
        return check(host, allow_loopback)
    try:
        found = socket.getaddrinfo(host, None, type=socket.SOCK_STREAM)
    except socket.gaierror:
        if network.proxy_resolves:
            return
        raise CannotConnect(
            "The worker cannot look up its host name, so cannot check its address. If only the "
            "proxy can look up such names, an admin can set ROTA_PROXY_RESOLVES."
        ) from None
    for *_, address in found:
        check(str(address[0]), allow_loopback)


class Session:
    """The connections of one HTTP call, including its redirects.

    A socket's timeout applies to each read. To limit the whole call, use `abort`.
    """

    def __init__(
        self, allow_loopback: bool, network: NetworkSettings, closed_ports: Collection[int] = ()
    ) -> None:
        self._closed_ports = closed_ports
        self._allow_loopback, self._network, self._aborted = allow_loopback, network, False
        self._sockets: list[socket.socket] = []
        self._managers: list[urllib3.PoolManager] = []
        self.redirects: list[redirects.Redirect] = []  # those that were followed

    def _manager_for(self, url: str) -> urllib3.PoolManager:
        if (port := trust.port_of(url)) in self._closed_ports:
            raise Forbidden(f"Port {port} is closed to this team, to protect Rota's own data.")
        proxy = trust.proxy_for(url, self._network)
        uses_tls = any(each.lower().startswith("https:") for each in (url, proxy or ""))
        tls = trust.tls_context(self._network) if uses_tls else None
        if proxy:
            check_for_proxy(url, self._allow_loopback, self._network)
            manager: urllib3.PoolManager = urllib3.ProxyManager(
                proxy,
                proxy_headers=trust.proxy_headers(proxy),
                proxy_ssl_context=tls,
                ssl_context=tls,
            )
        else:
            manager = urllib3.PoolManager(ssl_context=tls)
        manager.pool_classes_by_scheme = {
            "http": self._guarded(urllib3.HTTPConnectionPool),
            "https": self._guarded(urllib3.HTTPSConnectionPool),
        }
        self._managers.append(manager)
        return manager

    def _guarded(self, pool: type[urllib3.HTTPConnectionPool]) -> type:
        hook = {"_new_conn": lambda connection: self._connect(connection)}
        connection = type("Guarded", (pool.ConnectionCls,), hook)
        return type(pool.__name__, (pool,), {"ConnectionCls": connection})

    def _connect(self, connection: HTTPConnection) -> socket.socket:
        found = socket.getaddrinfo(connection.host, connection.port, type=socket.SOCK_STREAM)
        if not connection.proxy:  # an admin chose the proxy, so it may be anywhere
            for *_, address in found:
                check(str(address[0]), self._allow_loopback)
        failure: OSError = TimeoutError()
        for family, kind, protocol, _, address in found:
            sock = socket.socket(family, kind, protocol)
            self._sockets.append(sock.dup())  # for `abort`, as TLS takes the original over
            try:
                if not self._aborted:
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
        """Sends the request, with no retry. `redirects.follow` says what a redirect may receive."""
        sent = urllib3.HTTPHeaderDict()
        if login := trust.basic_login(urllib3.util.parse_url(url).url):
            sent["Authorization"] = login
        for name, value in headers.items():
            sent[name] = value.encode().decode("latin-1")  # so that it goes out as UTF-8
        request = redirects.Request(method, url, sent, body)
        while True:
            response = self._send(request)
            if not (follow and (location := response.get_redirect_location())):
                return response
            response.close()
            if len(self.redirects) == redirects.LIMIT:
                raise Forbidden(f"It redirects more than {redirects.LIMIT} times.")
            self.redirects.append(redirects.follow(request, response.status, location))
            request = self.redirects[-1].after

    def _send(self, request: redirects.Request) -> urllib3.BaseHTTPResponse:
        headers = request.headers.copy()
        headers.setdefault("User-Agent", "Rota")
        # A proxy is given the whole address, which must not show the password.
        url = urllib3.util.parse_url(request.url)._replace(auth=None, fragment=None).url
        return self._manager_for(url).urlopen(
            request.method,
            url,
            redirect=False,
            headers=headers,
            body=request.body,
            retries=urllib3.Retry(0, respect_retry_after_header=False),
            timeout=urllib3.Timeout(connect=CONNECT_TIMEOUT, read=None),
            preload_content=False,
        )

    def abort(self) -> None:
        """Aborts the call by shutting its sockets down. Any thread may call this."""
        self._aborted = True
        for sock in self._sockets:
            with suppress(OSError):
                sock.shutdown(socket.SHUT_RDWR)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        for manager in self._managers:
            manager.clear()
        for sock in self._sockets:
            sock.close()
