"""Chat and paging services, through Apprise.

Apprise opens its own connections, so it runs in a child process in which each connection
passes the same address check as Rota's. That also keeps its hundreds of modules out of the worker.
"""

import json
import logging
import os
import re
import subprocess
import sys
from dataclasses import fields
from urllib.parse import unquote, urlsplit

from portal.db import settings
from portal.outbox import apprise_statuses, pagers
from portal.outbox.digests import ChatBody, Digest
from portal.outbox.models import Deferred, OutgoingMessage, Undeliverable
from portal.outbox.webhook import loopback_advice
from portal.runtime.encryption import decrypt
from portal.settings import Network

log = logging.getLogger(__name__)

TIMEOUT = 60
# Only these are allowed, because other Apprise services reach the worker's desktop, logs or files.
SERVICES = (
    *("slack", "discord", "tgram", "workflow", "workflows", "gchat", "wxteams", "zulip"),
    *("mmost", "mmosts", "rocket", "rockets", "matrix", "matrixs", "signal", "signals"),
    *("pagerduty", "opsgenie", "pagertree", "victorops", "splunk", "spike", "twilio"),
    *("ntfy", "ntfys", "gotify", "gotifys", "pover", "json", "jsons", "https"),
)


def is_pager(url: str) -> bool:
    return pagers.incident_options(url) is not None


def accepts_recoveries(url: str) -> bool:
    """False for a pager whose incidents Apprise cannot close."""
    return pagers.incident_options(url) != ""


def body(digest: Digest, recovered: bool, incident: str) -> str:
    """The body to store in an outgoing message. A pager knows the incident by `incident`."""
    content = ChatBody(text=digest.text, digest=digest, recovered=recovered, incident=incident)
    return content.model_dump_json()


def validate_url(url: str) -> str:
    """Returns the URL, or raises ValueError if a rule may not use it."""
    if url.partition("://")[0].lower() not in SERVICES:
        raise ValueError(f"Use an Apprise address that begins with one of: {', '.join(SERVICES)}.")
    if re.search(r"[?&;][\s+]*(template|\w*file|\w*path|attach\w*)[\s+]*=", unquote(url).lower()):
        raise ValueError("An option that names a file cannot be used here.")
    try:
        urlsplit(url)
    except ValueError:
        raise ValueError(
            "Check the address's host. In a token, write [ as %5B and ] as %5D."
        ) from None
    if form := pagers.required_url_form(url):
        raise ValueError(f"Apprise cannot read that service's own address. Write it as {form}")
    return url


def send(message: OutgoingMessage) -> None:
    request = {
        "url": decrypt(message.sealed or b""),
        "title": message.subject,
        "body": message.body,
        "allow_loopback": message.may_use_loopback,
        "network": {
            each.name: str(value)
            for each in fields(Network)
            if (value := getattr(settings(), each.name))
        },
    }
    environment = {
        name: value
        for name, value in os.environ.items()
        if re.match("SSL_|REQUESTS_CA|PYTHONPATH", name)
    }
    try:
        child = subprocess.run(
            [sys.executable, "-P", "-m", "portal.outbox.apprise_process"],
            input=json.dumps(request),
            capture_output=True,
            text=True,
            timeout=TIMEOUT,
            env=environment | {"NETRC": os.devnull},  # keeps ~/.netrc's logins from being sent
        )
    except subprocess.TimeoutExpired:
        raise Deferred(f"The service did not answer within {TIMEOUT} seconds.") from None
    for_the_log, _, reason = child.stdout.strip().rpartition("\n")
    if for_the_log:
        log.info("A request for message %s failed: %s", message.id, for_the_log)
    reason = reason or "The service did not accept the message."
    if child.returncode == apprise_statuses.LOOPBACK:
        raise Undeliverable(f"{reason} {loopback_advice(message)}")
    if child.returncode:
        raise (Undeliverable if child.returncode == apprise_statuses.REFUSED else Deferred)(reason)
