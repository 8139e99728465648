"""Connects and signs in to the mailbox that ROTA_IMAP_URL names."""

import ssl
from contextlib import ExitStack
from urllib.parse import unquote, urlsplit

from imapclient import IMAPClient
from imapclient.exceptions import LoginError

from portal.db import settings
from portal.desk.inbox import oauth
from portal.errors import Refusal
from portal.network import trust
from portal.settings import LOOPBACK_NAMES

TIMEOUT = 60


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
        try:
            client = IMAPClient(
                url.hostname, url.port, ssl=is_tls, ssl_context=tls, timeout=TIMEOUT
            )
            on_failure.callback(client.shutdown)
            if not is_tls and url.hostname not in LOOPBACK_NAMES:
                if not client.has_capability("STARTTLS"):
                    raise Refusal("The server offers no TLS, so Rota does not sign in to it.")
                client.starttls(tls)
        except ssl.SSLCertVerificationError as error:
            raise Refusal(trust.explain(error)) from None
        client.normalise_times = False
        _sign_in(client, unquote(url.username or ""), unquote(url.password or ""))
        on_failure.pop_all()
    return client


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
