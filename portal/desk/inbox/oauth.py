"""Gets the access token with which to sign in to a Microsoft 365 or Gmail mailbox."""

import requests

from portal.db import db, settings
from portal.desk import locking
from portal.desk.inbox import intake
from portal.desk.inbox_models import Mailbox
from portal.errors import Refusal
from portal.network import failures, requests_adapter
from portal.runtime import encryption
from portal.text import one_line

TIMEOUT = 20


def _newest_refresh_token(configured: str) -> str:
    """Microsoft issues a new refresh token at each use, and lets an old one expire in 90 days."""
    mailbox = db.session.get(Mailbox, 1)
    if mailbox and mailbox.sealed and mailbox.token_origin == encryption.digest(configured):
        return encryption.decrypt_with_any(mailbox.sealed, settings().key()) or configured
    return configured


def access_token() -> str:
    config = settings()
    configured = config.imap_refresh_token
    form = {
        "grant_type": "refresh_token" if configured else "client_credentials",
        "refresh_token": configured and _newest_refresh_token(configured),
        "client_id": config.imap_client_id,
        "client_secret": config.imap_client_secret,
        "scope": config.imap_scope,
    }
    try:
        with requests.Session() as session:
            requests_adapter.configure(session, config)
            url = config.imap_token_url or ""
            response = session.post(url, form, timeout=TIMEOUT, allow_redirects=False)
        answer = dict(response.json())
    except (ValueError, TypeError):
        raise Refusal("ROTA_IMAP_TOKEN_URL did not answer as a token address does.") from None
    except OSError as error:
        raise Refusal(f"Cannot reach ROTA_IMAP_TOKEN_URL. {failures.describe(error)}") from None
    if not (token := answer.get("access_token")):
        why = f"{answer.get('error', response.status_code)} {answer.get('error_description', '')}"
        raise Refusal(f"The provider gave no access token: {one_line(why, 300)}")
    if configured and (renewed := answer.get("refresh_token")):
        with locking.locked():
            mailbox = intake.mailbox()
            mailbox.sealed = encryption.encrypt(renewed)
            mailbox.token_origin = encryption.digest(configured)
    return str(token)
