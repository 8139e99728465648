"""Chat and paging services, through Apprise.

Apprise opens its own connections, so it runs in a child process in which every one of them
passes the same check as Rota's own. That also keeps its hundreds of modules out of the worker.
"""

import json
import logging
import os
import re
import subprocess
import sys
from typing import Any
from urllib.parse import unquote

TIMEOUT = 60
# Others of Apprise's services reach the machine's own desktop, logs or files.
SERVICES = (
    *("slack", "discord", "tgram", "workflow", "workflows", "gchat", "wxteams", "zulip"),
    *("mmost", "mmosts", "rocket", "rockets", "matrix", "matrixs", "signal", "signals"),
    *("pagerduty", "opsgenie", "pagertree", "victorops", "splunk", "spike", "twilio"),
    *("ntfy", "ntfys", "gotify", "gotifys", "pover", "json", "jsons", "https"),
)
# Paging services keep incidents. Where Apprise can name one, these options do, so that a
# recovery closes its own. To the others a recovery would be a new page, or nothing.
_PAGERS = {
    "pagerduty": "action=map&dedup={}",
    "splunk": "entity_id={}",
    "victorops": "entity_id={}",
    **dict.fromkeys(("opsgenie", "pagertree", "spike"), ""),
}
_REFUSED = 3


def _service(url: str) -> str:
    return url.partition("://")[0].lower()


def is_a_pager(url: str) -> bool:
    return _service(url) in _PAGERS


def takes_recoveries(url: str) -> bool:
    return _PAGERS.get(_service(url)) != ""


def body(text: str, recovered: bool, incident: str) -> str:
    """A letter's body, for this channel."""
    return json.dumps({"text": text, "recovered": recovered, "incident": incident})


def checked(url: str) -> str:
    if _service(url) not in SERVICES:
        raise ValueError(f"Give an Apprise address that begins with one of: {', '.join(SERVICES)}.")
    if re.search(r"[?&;][\s+]*(template|\w*file|\w*path|attach\w*)[\s+]*=", unquote(url).lower()):
        raise ValueError("An option that names a file cannot be used here.")
    return url


def send(letter: Any) -> None:
    from portal.engine.sealing import unseal
    from portal.outbox.models import Deferred, Undeliverable

    order = [unseal(letter.sealed), letter.subject, letter.body, letter.may_use_loopback]
    trust = {
        name: value
        for name, value in os.environ.items()
        if re.match("SSL_|REQUESTS_CA|PYTHONPATH", name)
    }
    done = subprocess.run(
        [sys.executable, "-P", "-m", __name__],
        input=json.dumps(order),
        capture_output=True,
        text=True,
        timeout=TIMEOUT,
        env=trust,
    )
    if done.returncode:
        kind = Undeliverable if done.returncode == _REFUSED else Deferred
        raise kind(done.stdout.strip() or "The service did not take it.")


def _notify(url: str, title: str, written: str, allow_loopback: bool) -> int:
    from portal.engine import egress
    from portal.errors import Forbidden

    def guard(event: str, args: tuple[Any, ...]) -> None:
        if event in ("socket.connect", "socket.sendto"):
            try:
                egress.check(str(args[1][0]), allow_loopback)
            except (Forbidden, ValueError) as refusal:
                print(refusal, flush=True)
                os._exit(_REFUSED)

    logging.disable()  # its messages repeat the address
    sys.addaudithook(guard)
    return hand_to_apprise(url, title, written)


def hand_to_apprise(url: str, title: str, written: str) -> int:
    import apprise

    news = json.loads(written)
    if options := _PAGERS.get(_service(url)):
        url += ("&" if "?" in url else "?") + options.format(news["incident"])
    service = apprise.Apprise.instantiate(url)
    if service is None:
        print("Apprise cannot read this address.")
        return _REFUSED
    # Its default kind, INFO, pages nobody. It raises nothing: it only answers false.
    kind = apprise.NotifyType.SUCCESS if news["recovered"] else apprise.NotifyType.FAILURE
    sent = apprise.Apprise(service).notify(
        news["text"], title, notify_type=kind, body_format=apprise.NotifyFormat.TEXT
    )
    return 0 if sent else 1


if __name__ == "__main__":
    sys.exit(_notify(*json.load(sys.stdin)))
