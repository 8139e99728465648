"""The child process that sends one message through Apprise.

If it fails, the last line that it prints gives the reason. Earlier lines are for the log.
"""

import json
import logging
import os
import sys
from contextvars import ContextVar
from functools import partial
from typing import TYPE_CHECKING, Any, NoReturn

import requests

from portal.errors import Forbidden
from portal.network import egress, failures, requests_adapter, trust
from portal.outbox import digests, pagers
from portal.outbox.apprise_statuses import LOOPBACK, REFUSED
from portal.settings import Network

if TYPE_CHECKING:
    from apprise import NotifyBase

# The size limits of services for which Apprise's own limit is wrong. ntfy turns a longer message
# into an attachment, and Twilio sends up to 1,600 characters as one text in several parts.
_LIMITS = {"NotifyNtfy": 4096, "NotifyTwilio": 1600}

_calls_the_proxy = ContextVar("calls_the_proxy", default=False)


def notify(url: str, title: str, body: str) -> int:
    """Sends the message, and returns the exit status for this process."""
    import apprise

    content = digests.ChatBody.model_validate_json(body)
    if options := pagers.incident_options(url):
        url += ("&" if "?" in url else "?") + options.format(content.incident)
    service, dry_run = apprise.Apprise.instantiate(url), apprise.Apprise.instantiate(url)
    if service is None or dry_run is None:
        print("This address cannot be read. Check it against Apprise's form for the service.")
        return REFUSED
    # Apprise's default type, INFO, would not page anybody.
    kind = apprise.NotifyType.SUCCESS if content.recovered else apprise.NotifyType.FAILURE
    # A title that is merged into the text must leave room for it.
    title_limit = min(service.title_maxlen or 250, _body_limit(service) // 3)
    digest = content.digest
    title = digests.shorten_title(title, title_limit, digest.title_suffix if digest else "")
    fits = partial(_fits, dry_run, title)
    text = digests.shorten(digest, fits) if digest else digests.shorten_text(content.text, fits)
    return 0 if _deliver(service, title, text, notify_type=kind) else 1


def _deliver(service: "NotifyBase", title: str, text: str, **options: Any) -> bool:
    import apprise

    service.overflow_mode = apprise.OverflowMode.UPSTREAM  # Apprise must not cut it again
    text_format = apprise.NotifyFormat.TEXT
    return bool(apprise.Apprise(service).notify(text, title, body_format=text_format, **options))


def _body_limit(service: "NotifyBase") -> int:
    return _LIMITS.get(type(service).__name__, service.body_maxlen)


def _fits(dry_run: "NotifyBase", title: str, text: str) -> bool:
    """Whether the service would accept a text of this size.

    Apprise escapes the text for each service, so this measures what it would send. Services count
    characters, UTF-16 units or bytes, and a count of bytes is never the smallest of those.
    """

    def measure(body: str, title: str = "", **_: Any) -> bool:
        counted = f"{title}\r\n{body}" if dry_run.overflow_amalgamate_title else body
        return len(counted.encode()) <= _body_limit(dry_run)

    dry_run.send = measure  # type: ignore[method-assign, assignment]
    return _deliver(dry_run, title, text)


class _Adapter(requests_adapter.Adapter):
    """Prints the cause of a failed request, which Apprise does not report."""

    def __init__(self, network: Network, allow_loopback: bool) -> None:
        super().__init__(network)
        self._allow_loopback = allow_loopback

    def send(
        self, request: requests.PreparedRequest, *args: Any, **options: Any
    ) -> requests.Response:
        url = request.url or ""
        proxied = _calls_the_proxy.set(bool(trust.proxy_for(url, self.network)))
        try:
            if _calls_the_proxy.get():
                egress.check_for_proxy(url, self._allow_loopback, self.network)
            response = super().send(request, *args, **options)
        except Forbidden as refusal:
            _exit_with_refusal(refusal)
        except OSError as error:
            print(failures.raw(error), failures.describe(error), sep="\n")
            raise
        finally:
            _calls_the_proxy.reset(proxied)
        if not response.ok:
            print(f"The service answered {response.status_code}.")
        return response


def _exit_with_refusal(refusal: Exception) -> NoReturn:
    """Exits at once, because Apprise would swallow an exception."""
    print(refusal, flush=True)
    os._exit(LOOPBACK if isinstance(refusal, egress.Loopback) else REFUSED)


def _main(url: str, title: str, body: str, allow_loopback: bool, network: dict[str, Any]) -> int:
    def guard(event: str, args: tuple[Any, ...]) -> None:
        if event in ("socket.connect", "socket.sendto") and not _calls_the_proxy.get():
            try:
                egress.check(str(args[1][0]), allow_loopback)
            except (Forbidden, ValueError) as refusal:
                _exit_with_refusal(refusal)

    logging.disable()  # Apprise would log the address, which holds a token
    sys.addaudithook(guard)
    # Apprise makes a new session for each request, and has no setting for its adapter.
    adapter = partial(_Adapter, Network(**network), allow_loopback)
    requests.sessions.HTTPAdapter = adapter  # type: ignore[assignment]
    return notify(url, title, body)


if __name__ == "__main__":
    sys.exit(_main(**json.load(sys.stdin)))
