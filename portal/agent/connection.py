"""An agent's HTTPS connection to the portal."""

import json
import secrets
from contextlib import suppress
from datetime import UTC, datetime
from importlib.metadata import version
from ipaddress import ip_address
from typing import TypeVar

import urllib3

from portal import clock
from portal.agent import protocol
from portal.agent.protocol import Answer, ErrorCode
from portal.errors import Invalid, Refusal
from portal.network import failures, trust
from portal.settings import Network

# Seconds for each read or write. Two polls can time out within one lease.
TIMEOUT = 4

Kind = TypeVar("Kind", bound=Answer)


class CallFailed(Refusal):
    """The portal may or may not have acted on the call. `code` is set if it said why not."""

    def __init__(self, message: str, code: ErrorCode | None = None) -> None:
        super().__init__(message)
        self.code = code


class BodyRefused(CallFailed):
    """The portal, or a proxy before it, would refuse this same body again."""

    def __init__(self, message: str, is_too_large: bool) -> None:
        super().__init__(message)
        self.is_too_large = is_too_large


def checked_url(typed: str, source: str = "--url") -> str:
    """Returns the portal's address. Secrets come back from it, so it must be HTTPS or loopback."""
    typed = typed.strip()
    try:
        url = urllib3.util.parse_url(typed if "://" in typed else f"https://{typed}")
    except ValueError:
        url = urllib3.util.Url()
    if url.scheme not in ("http", "https") or not url.host or url.auth or url.query:
        raise Invalid(f"{source} must be the portal's address, such as https://rota.example.com.")
    if url.scheme == "http" and not is_loopback(url.host):
        raise Invalid(
            f"{source} must be https://{url.netloc} or the like, with the portal behind TLS. "
            "An agent receives secrets, so it uses plain HTTP only to its own machine."
        )
    return url._replace(fragment=None).url.rstrip("/")


def is_loopback(host: str) -> bool:
    with suppress(ValueError):
        return ip_address(host.strip("[]")).is_loopback
    return host == "localhost"


class Connection:
    """A connection that any thread may use.

    It follows no redirect, and repeats no call by itself.
    """

    def __init__(self, url: str, credential: str, network: Network) -> None:
        self.url = url
        self._headers = {
            "Authorization": f"Bearer {credential}",
            "Content-Type": "application/json",
            "User-Agent": "Rota agent",
            protocol.PROTOCOL_HEADER: str(protocol.PROTOCOL),
            protocol.VERSION_HEADER: version("rota"),
            protocol.INSTANCE_HEADER: secrets.token_hex(6),
        }
        proxy = trust.proxy_for(url, network)
        tls = trust.tls_context(network) if url.startswith("https:") else None
        # One connection for polls and one for reports, so that an upload delays no heartbeat.
        self._manager = trust.pool_manager(proxy, tls, maxsize=2)

    def call(self, name: str, message: object, kind: type[Kind], timeout: float = TIMEOUT) -> Kind:
        """Each answer also sets the clock, so that the agent's times are the portal's."""
        nonce, before = secrets.token_hex(8), datetime.now(UTC)
        try:
            response = self._manager.request(
                "POST",
                f"{self.url}{protocol.PREFIX}/{name}",
                body=protocol.write(message),
                headers=self._headers | {protocol.NONCE_HEADER: nonce},
                timeout=timeout,
                retries=False,
                redirect=False,
            )
        except urllib3.exceptions.HTTPError as error:
            raise CallFailed(f"Cannot reach {self.url}. {failures.describe(error)}") from None
        after = datetime.now(UTC)
        if response.status != 200:
            failure = self._refusal(response)
            if response.status in (413, 422) and not failure.code:
                raise BodyRefused(failure.message, is_too_large=response.status == 413)
            raise failure
        try:
            answer = protocol.read(kind, response.data)
        except ValueError:
            raise CallFailed(f"{self.url} gave an answer that is not Rota's.") from None
        if answer.nonce != nonce:
            raise CallFailed(f"{self.url} gave the answer to an earlier request.")
        clock.follow(answer.now, before, after)
        return answer

    def _refusal(self, response: urllib3.BaseHTTPResponse) -> CallFailed:
        answered = f"{self.url} answered {response.status}"
        if location := response.get_redirect_location():
            return CallFailed(f"{answered}, a redirect to {location.partition('?')[0][:200]!r}.")
        if response.status == 404:
            return CallFailed(
                f"{answered}. Check --url, which must be the address of the portal's front page. "
                "If it is, that portal is older than this agent."
            )
        with suppress(ValueError, LookupError, TypeError):
            error = json.loads(response.data)
            message, codes = str(error["message"]), set(ErrorCode) & set(error["detail"])
            if codes:
                return CallFailed(message, ErrorCode(codes.pop()))
            return CallFailed(f"{answered}: {message[:500]}")
        return CallFailed(f"{answered} {response.reason}.")
