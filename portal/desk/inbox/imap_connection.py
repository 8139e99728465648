"""Connects and signs in to the mailbox that ROTA_IMAP_URL names."""

import re
from contextlib import ExitStack
from urllib.parse import unquote, urlsplit

from imapclient import IMAPClient
from imapclient.exceptions import IMAPClientAbortError, IMAPClientError, LoginError

from portal.db import settings
from portal.desk.inbox import oauth
from portal.errors import Refusal
from portal.network import failures, trust
from portal.settings import LOOPBACK_NAMES

TIMEOUT = 60
# imaplib and IMAPClient put the server's reply into their messages in each of these ways.
_REPLY = re.compile(
    r"""\bb(['"])(?:\* (?:BYE|NO|BAD) )?(?P<quoted>.*)\1|^\w+ failed: (?P<plain>.*)"""
)
_TIMING = re.compile(r" \([\d. +]+ secs\)")  # Dovecot's, which would make each failure look new


def folder() -> str:
    return unquote(urlsplit(settings().imap_url or "").path.strip("/")) or "INBOX"


def description() -> str:
    """Names the account, the server and the folder, without the password."""
    url = urlsplit(settings().imap_url or "")
    return f"{folder()} of {unquote(url.username or '')} at {url.hostname}"


def connect() -> IMAPClient:
    url, tls = urlsplit(settings().imap_url or ""), trust.tls_context(settings())
    is_tls = url.scheme == "imaps"
    with ExitStack() as on_failure:
        client = IMAPClient(url.hostname, url.port, ssl=is_tls, ssl_context=tls, timeout=TIMEOUT)
        on_failure.callback(client.shutdown)
        if not is_tls and url.hostname not in LOOPBACK_NAMES:
            if not client.has_capability("STARTTLS"):
                raise Refusal("The server offers no TLS, so Rota does not sign in to it.")
            client.starttls(tls)
        client.normalise_times = False
        _sign_in(client, unquote(url.username or ""), unquote(url.password or ""))
        on_failure.pop_all()
    return client


def describe_failure(error: Exception) -> str:
    """Says why the mailbox could not be read, with the server's own reply if it gave one."""
    if isinstance(error, UnicodeError):
        return "The server cannot take a character of the host, user or password in ROTA_IMAP_URL."
    if not isinstance(error, IMAPClientError):
        return failures.describe(error)
    text = str(error)
    found = _REPLY.search(text)
    reply = _TIMING.sub("", found["quoted"] or found["plain"] or "") if found else ""
    if "unexpected response" in text:
        return "The server does not answer in IMAP. Check the port in ROTA_IMAP_URL."
    if text.startswith("select failed"):
        return f"The server would not open the folder {folder()}: {reply}"
    if reply:
        return f"The server refused: {reply}"
    if isinstance(error, IMAPClientAbortError):
        return failures.CLOSED
    if text.endswith("is not writable"):
        return f"The folder {folder()} is read-only. Let the user in ROTA_IMAP_URL change it."
    return "Rota could not understand the server's answer. Its log has the details."


def _sign_in(client: IMAPClient, user: str, password: str) -> None:
    try:
        if settings().imap_token_url:
            client.oauth2_login(user, oauth.access_token())
        elif client.has_capability("AUTH=PLAIN"):  # LOGIN takes only ASCII
            client.plain_login(user, password)
        else:
            client.login(user, password)
    except LoginError:
        what = "access token" if settings().imap_token_url else "password"
        raise Refusal(f"The server refused the user and {what}.") from None
