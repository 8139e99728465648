"""Reads an email into what the desk needs of it. It writes nothing, and comes before any lock."""

import hashlib
import logging
import re
from contextlib import suppress
from dataclasses import dataclass, field
from email.message import Message
from email.utils import getaddresses

from portal.desk.inbox import automatic, contents, mime, quoting
from portal.desk.inbox.automatic import Automatic
from portal.desk.inbox_models import author_digest
from portal.desk.queries import desk_address, reply_tokens, tickets
from portal.desk.queries.attachments import MB, File
from portal.errors import Invalid
from portal.fields import Address, parse

log = logging.getLogger(__name__)

# Gmail's limit of 25 MB of files makes an email of about this size.
MAX_BYTES = 35 * MB
MAX_LINES = 700_000
# Of an email that is over a limit, this much is read, for its text.
CUT_BYTES = MB

_MESSAGE_ID = re.compile(r"<[!-;=?-~]{1,250}>")
_REPLY_PREFIX = re.compile(r"^((re|aw|sv|antw) ?: *|\[Ticket \d+\] *)+", re.IGNORECASE)
_FORWARD_PREFIX = re.compile(r"(fwd?|wg|tr|rv) ?:", re.IGNORECASE)
_IDENTIFYING_HEADERS = ("Message-ID", "From", "Date", "Subject")


@dataclass
class ParsedEmail:
    raw: bytes
    is_cut: bool  # it is over a limit, so `raw` is only its start
    digest: str = ""
    problem: str | None = (
        None  # why it cannot be read. The fields from its headers may still be set.
    )

    message_id: str | None = None
    sender: str | None = None  # where an answer would go. Anyone can write any address there.
    author: str = ""  # a digest of its From address
    name: str = ""
    subject: str = ""
    automatic: Automatic | None = None
    header_tokens: list[str] = field(default_factory=list)  # the most recent first
    text_tokens: list[str] = field(default_factory=list)

    text: str = ""  # what is new in it
    full_text: str | None = None  # if there is more than that
    files: list[File] = field(default_factory=list)
    embedded: list[File] = field(default_factory=list)
    bounce_cause: str = ""


def read(raw: bytes, is_cut: bool = False) -> ParsedEmail:
    """Never refuses an email: one that cannot be read has a `problem`."""
    if len(raw) > MAX_BYTES or max(raw.count(b"\n"), raw.count(b"\r")) > MAX_LINES:
        raw, is_cut = raw[:CUT_BYTES], True
    # Some programs save an email with a byte order mark, or with empty lines above it.
    raw = raw.removeprefix(b"\xef\xbb\xbf").lstrip()
    email = ParsedEmail(raw, is_cut, hashlib.sha256(raw).hexdigest())
    try:
        head, body = [*re.split(rb"\r?\n\r?\n", raw, maxsplit=1), b""][:2]
        headers = mime.parse(head[:CUT_BYTES], headers_only=True)
        if headers.keys():
            email.digest = _digest(headers, body[: CUT_BYTES // 2] if is_cut else body)
        _read_headers(headers, email)
        _read_body(mime.parse(raw), email)
    except Invalid as refusal:
        email.problem = refusal.message
    except Exception as error:
        # The error's text may quote the email, and an erasure cannot reach the log.
        log.warning("An email could not be read: %s", type(error).__name__)
        email.problem = "It is malformed, so Rota could not read it."
    return email


def _digest(headers: Message, body: bytes) -> str:
    """Identifies an email, whichever way it came and whatever headers a server added.

    The Message-ID alone would not do. It may be missing, and some programs use one for all mail.
    """
    named = [" ".join(headers.get(name, "").split()) for name in _IDENTIFYING_HEADERS]
    return hashlib.sha256(repr(named).encode() + body.replace(b"\r\n", b"\n").rstrip()).hexdigest()


def _first_address(header: str | None) -> tuple[str, str] | None:
    for name, address in getaddresses([header or ""]):
        with suppress(Invalid):
            return mime.words(name), parse(Address, {"email": address}).email
    return None


def _read_headers(headers: Message, email: ParsedEmail) -> None:
    own = desk_address.own_addresses()
    author, reply_to = _first_address(headers["From"]), _first_address(headers["Reply-To"])
    # A web site's contact form gives the visitor's address in Reply-To. A group gives its own.
    if chosen := (reply_to if reply_to and reply_to[1] not in own else author):
        name, email.sender = chosen
        name = name or (author[0] if author else "") or email.sender.rpartition("@")[0]
        email.name = name[:100].strip()
    email.subject = reply_tokens.redact(mime.words(headers["Subject"]))
    email.author = author_digest(author[1] if author else None)
    # Our answer repeats this id. One with a token in it would lead the next reply to that ticket.
    found = _MESSAGE_ID.search(headers.get("Message-ID", ""))
    if found and not reply_tokens.in_message_ids(found[0]):
        email.message_id = found[0]
    thread = f"{headers.get('References', '')} {headers.get('In-Reply-To', '')}"
    email.header_tokens = reply_tokens.in_message_ids(thread)[::-1]
    email.automatic = automatic.kind_of(headers, email.sender, email.subject, own)
    if email.sender in own and not email.automatic:  # such as from a web site's form
        email.sender = None


def _read_body(message: Message, email: ParsedEmail) -> None:
    if email.automatic is not Automatic.OWN:
        email.automatic = automatic.delivery_report(message, email.subject) or email.automatic
    found = contents.read(message)
    whole = found.text
    email.text_tokens = reply_tokens.in_text(whole)[:10]
    if email.automatic in (Automatic.BOUNCE, Automatic.DELAY):
        # A bounce may return our email in any of its parts, or only its headers.
        returned = [whole, *(file.data[:CUT_BYTES].decode("latin1") for file in found.files[:10])]
        email.header_tokens += reply_tokens.in_message_ids("\n".join(returned))[:10]
        email.bounce_cause = reply_tokens.redact(automatic.cause_of_bounce(message, whole))
    if not email.is_cut:
        email.files, email.embedded = found.files, found.embedded
    whole = reply_tokens.redact(whole)
    text = whole[: 10 * tickets.MAX_TEXT].strip()
    if not _FORWARD_PREFIX.match(email.subject):
        is_reply = "In-Reply-To" in message or bool(_REPLY_PREFIX.match(email.subject))
        text = quoting.new_text(whole[: 10 * tickets.MAX_TEXT], is_reply)
    email.text = _shortened(text)
    if email.text.split() != whole.split(maxsplit=tickets.MAX_TEXT):
        email.full_text = _shortened(whole)
    if len(whole) > tickets.MAX_TEXT:
        email.files.insert(0, File("long-text.txt", whole.encode()))


def _shortened(text: str) -> str:
    ending = "\n\n[The rest is in an attached file.]"
    return (
        text if len(text) <= tickets.MAX_TEXT else text[: tickets.MAX_TEXT - len(ending)] + ending
    )


def subject_for_ticket(email: ParsedEmail) -> str:
    return _REPLY_PREFIX.sub("", email.subject)[: tickets.MAX_SUBJECT].strip() or "(no subject)"
