"""Outgoing HTTP that checks each address as it connects, so no name or redirect gets round it."""

import socket
from collections.abc import Callable
from ipaddress import IPv6Address, ip_address, ip_network
from typing import Any

import urllib3
from urllib3.connection import HTTPConnection, HTTPSConnection

from portal.errors import Forbidden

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
            "can call."
        )


def client(
    allow_loopback: bool, on_socket: Callable[[socket.socket], None] = lambda _: None
) -> urllib3.PoolManager:
    """`on_socket` sees each socket before it connects, so that a caller can cut it off."""

    def connect(connection: HTTPConnection) -> socket.socket:
        found = socket.getaddrinfo(connection.host, connection.port, type=socket.SOCK_STREAM)
        for *_, address in found:
            check(str(address[0]), allow_loopback)
        failure = OSError("The name has no address.")
        for family, kind, protocol, _, address in found:
            try:
                return _open(socket.socket(family, kind, protocol), address, connection, on_socket)
            except OSError as error:
                failure = error
        raise failure

    manager = urllib3.PoolManager()
    manager.pool_classes_by_scheme = {
        scheme: type(
            pool.__name__,
            (pool,),
            {"ConnectionCls": type(base.__name__, (base,), {"_new_conn": connect})},
        )
        for scheme, pool, base in (
            ("http", urllib3.HTTPConnectionPool, HTTPConnection),
            ("https", urllib3.HTTPSConnectionPool, HTTPSConnection),
        )
    }
    return manager


def _open(
    sock: socket.socket,
    address: Any,
    connection: HTTPConnection,
    on_socket: Callable[[socket.socket], None],
) -> socket.socket:
    try:
        sock.settimeout(connection.timeout if isinstance(connection.timeout, int | float) else 30)
        on_socket(sock)
        sock.connect(address)
    except BaseException:
        sock.close()
        raise
    return sock
