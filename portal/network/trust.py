"""Which certificates outgoing connections trust, and which proxy they go through."""

import base64
import re
import ssl
from contextlib import suppress
from ipaddress import ip_address, ip_network
from typing import Protocol
from urllib.parse import unquote_to_bytes, urlsplit

import urllib3

# To a proxy, these would mean the proxy's own machine.
_ALWAYS_DIRECT = ("localhost", "127.0.0.0/8", "::1")


class NetworkSettings(Protocol):
    """What this package reads from the settings. `portal.settings.Network` provides it."""

    proxy: str | None
    no_proxy: str
    proxy_resolves: bool

    def extra_authorities(self) -> str | None: ...


def tls_context(network: NetworkSettings) -> ssl.SSLContext:
    """A new context that trusts the system's authorities and those in ROTA_CA_FILE."""
    context = ssl.create_default_context()
    # The file may hold an intermediate authority, or one server's own certificate.
    context.verify_flags |= ssl.VERIFY_X509_PARTIAL_CHAIN
    # From 3.13 Python refuses older company authorities that browsers and curl accept.
    context.verify_flags &= ~ssl.VERIFY_X509_STRICT
    if extra := network.extra_authorities():
        context.load_verify_locations(cadata=extra)
    return context


def port_of(url: str) -> int:
    parts = urllib3.util.parse_url(url)
    return parts.port or (443 if parts.scheme == "https" else 80)


def proxy_for(url: str, network: NetworkSettings) -> str | None:
    """The proxy through which to reach this address, or None to connect directly."""
    if not network.proxy:
        return None
    host, port = (urllib3.util.parse_url(url).host or "").strip("[]").rstrip("."), port_of(url)
    direct = (*_ALWAYS_DIRECT, *re.findall(r"[^\s,;]+", network.no_proxy.lower()))
    return None if any(_matches_no_proxy(entry, host, port) for entry in direct) else network.proxy


def _matches_no_proxy(entry: str, host: str, port: int) -> bool:
    """An entry is `*`, an address, a network, or a domain and its subdomains.

    It may end with a port.
    """
    if entry.count(":") == 1 or "]:" in entry:
        entry = entry.removesuffix(f":{port}")
    with suppress(ValueError):
        return ip_address(host) in ip_network(entry.strip("[]"), strict=False)
    return entry == "*" or f".{host}".endswith(f".{entry.strip('*.')}")


def pool_manager(
    proxy: str | None, tls: ssl.SSLContext | None, maxsize: int = 1
) -> urllib3.PoolManager:
    """`maxsize` is how many connections it keeps open to each host."""
    if not proxy:
        return urllib3.PoolManager(ssl_context=tls, maxsize=maxsize)
    return urllib3.ProxyManager(
        proxy,
        proxy_headers=proxy_headers(proxy),
        proxy_ssl_context=tls,
        ssl_context=tls,
        maxsize=maxsize,
    )


def proxy_headers(proxy: str) -> dict[str, str]:
    login = basic_login(proxy)
    return {"Proxy-Authorization": login} if login else {}


def basic_login(url: str) -> str | None:
    """The user and password in an address, in UTF-8, as the value of an Authorization header."""
    parts = urlsplit(url)
    if not (parts.username or parts.password):
        return None
    login = unquote_to_bytes(f"{parts.username}:{parts.password or ''}")
    return f"Basic {base64.b64encode(login).decode()}"
