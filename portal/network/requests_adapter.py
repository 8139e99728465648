"""Applies Rota's certificate and proxy settings to libraries that use requests."""

from typing import Any

import requests
from requests.adapters import HTTPAdapter

from portal.network.trust import NetworkSettings, proxy_for, proxy_headers, tls_context


class Adapter(HTTPAdapter):
    """Applies the settings to each request, and so to each step of a redirect."""

    def __init__(self, network: NetworkSettings, **options: Any) -> None:
        # Each adapter has its own context, because requests adds its own authorities to it.
        self.network, self._context = network, tls_context(network)
        super().__init__(**options)

    def build_connection_pool_key_attributes(
        self, request: requests.PreparedRequest, verify: Any, cert: Any = None
    ) -> Any:
        host, pool = super().build_connection_pool_key_attributes(request, verify, cert)
        return host, ({**pool, "ssl_context": self._context} if verify else pool)

    def proxy_manager_for(self, proxy: str, **options: Any) -> Any:
        if proxy.startswith("https:"):
            options["proxy_ssl_context"] = self._context
        return super().proxy_manager_for(proxy, **options)

    def proxy_headers(self, proxy: str) -> dict[str, str]:
        return proxy_headers(proxy)

    def send(
        self, request: requests.PreparedRequest, *args: Any, **options: Any
    ) -> requests.Response:
        if self.network.proxy:  # without it, requests follows HTTPS_PROXY as it usually does
            proxy = proxy_for(request.url or "", self.network)
            options["proxies"] = {"all": proxy} if proxy else {}
        return super().send(request, *args, **options)


def configure(session: requests.Session, network: NetworkSettings, **adapter_options: Any) -> None:
    """Make a session follow ROTA_CA_FILE, ROTA_PROXY and ROTA_NO_PROXY."""
    adapter = Adapter(network, **adapter_options)
    session.mount("http://", adapter)
    session.mount("https://", adapter)
