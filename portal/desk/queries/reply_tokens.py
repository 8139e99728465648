"""The token that ties an emailed reply to its ticket.

It is in the Message-ID of each email about the ticket, which a reply repeats in its headers. It is
also in the text, for mail services that replace that id.
"""

import re
import secrets
from urllib.parse import urlsplit

from portal.db import settings
from portal.desk.models import Query

# Rota's other email has ids such as <rota.12.1767225600@host>, which hold no token.
OWN_MESSAGE_ID = re.compile(r"<rota\.[0-9a-f]+\.[0-9a-f]+@", re.IGNORECASE)
_IN_ID = re.compile(r"rota\.[0-9a-f]{8}\.([0-9a-f]{32})\b", re.IGNORECASE)
_IN_TEXT = re.compile(r"rota-([0-9a-f]{32})\b", re.IGNORECASE)
# A mail scanner may wrap a link in its own, which escapes the slashes and the equals sign.
_PRIVATE_PATH = r"\S{0,100}?(?:ticket|welcome|setup)(?:/|%2F|_)"
_CONFIRMATION = re.compile(r"(confirm(?:=|%3D|-3D))[\w-]{32}(?![\w-])", re.IGNORECASE)


def token_of(query: Query) -> str:
    """Call this in a transaction, as the token is made when it is first needed."""
    query.reply_token = query.reply_token or secrets.token_hex(16)
    return query.reply_token


def new_message_id(query: Query, domain: str) -> str:
    return f"<rota.{secrets.token_hex(4)}.{token_of(query)}@{domain}>"


def reference(query: Query) -> str:
    return f"rota-{token_of(query)}"


def in_message_ids(text: str) -> list[str]:
    return [token.lower() for token in _IN_ID.findall(text)]


def in_text(text: str) -> list[str]:
    return [token.lower() for token in _IN_TEXT.findall(text)]


def redact(text: str) -> str:
    """Removes the tokens and private links that an email quotes.

    The ticket's page shows the text to staff and to whoever posted the query, and neither of them
    is to learn a token that proves the address, or the link to another ticket.
    """
    host = re.escape(urlsplit(settings().address()).hostname or "").replace(r"\-", "-(?:2D)?")
    text = re.sub(rf"({host}{_PRIVATE_PATH})[\w-]{{20,}}", r"\1…", text, flags=re.IGNORECASE)
    text = _CONFIRMATION.sub(r"\1…", text)
    return _IN_TEXT.sub("rota-…", _IN_ID.sub("rota.…", text))


def redact_file(data: bytes) -> bytes:
    """As `redact`, for a file in any character set. It works in pieces, to let other threads run."""
    pieces = re.finditer(rb"(?s).{1,200000}\S{0,1000}", data)
    return b"".join(redact(each[0].decode("latin1")).encode("latin1", "replace") for each in pieces)
