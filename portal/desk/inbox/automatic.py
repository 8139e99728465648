"""Recognises email that no person wrote to the desk. Rota never answers it, and it reopens nothing."""

import re
from collections.abc import Collection
from email.message import Message
from enum import StrEnum

from portal.desk.inbox import mime
from portal.desk.queries import reply_tokens


class Automatic(StrEnum):
    """Each value is a sentence for the manager."""

    OWN = "Rota sent it."
    BOUNCE = "It reports an email that was not delivered."
    DELAY = "It reports an email that is delayed."
    REPLY = "It is an automatic message, such as an out-of-office reply."
    LIST = "It came from a mailing list, or was sent in bulk."
    SPAM = "The mail server marked it as spam."


_DAEMON = re.compile(r"(mailer.?daemon|post.?master)\b", re.IGNORECASE)
_NO_REPLY = re.compile(r"(do.?not.?|no.?)reply\b", re.IGNORECASE)
# The colon matters: a person may well ask about their "out of office".
_AUTOMATIC_SUBJECT = re.compile(
    r"(auto(matic)?.?(reply|response)|out of (the )?office( auto.?reply)?|automatische antwort"
    r"|abwesenheitsnotiz|réponse automatique|respuesta automática|risposta automatica"
    r"|automatisch antwoord|resposta automática) ?:",
    re.IGNORECASE,
)
_DELAY_SUBJECT = re.compile(r"\bdelay|^warning:", re.IGNORECASE)
_AUTOMATIC_HEADERS = ("X-Autoreply", "X-Autorespond", "X-MS-Exchange-Generated-Message-Source")
_STATUS = re.compile(r"(?<![\w.])(5\d\d[ -].{5,250}|5\.\d\.\d{1,3} .{5,250})")


def _header(message: Message, name: str) -> str:
    return message.get(name, "").strip().lower()


def _status_fields(message: Message, name: str) -> list[str]:
    """Returns a field of a delivery report (RFC 3464), for each recipient that has it."""
    return [
        " ".join(block[name].split())
        for part in mime.own_parts(message)
        if part.get_content_type() == "message/delivery-status"
        for block in mime.children_of(part)
        if block[name]
    ]


def delivery_report(message: Message, subject: str) -> Automatic | None:
    if actions := {action.lower() for action in _status_fields(message, "Action")}:
        if actions <= {"delivered", "relayed", "expanded"}:
            return Automatic.REPLY
        return Automatic.DELAY if actions == {"delayed"} else Automatic.BOUNCE
    # Email from a postmaster may be a person's. A mail server's own has an empty return path.
    has_no_return_path = _header(message, "Return-Path") in ("<>", "<mailer-daemon>")
    daemon = _DAEMON.search(_header(message, "From"))
    is_server = daemon and (daemon[1].startswith("mailer") or has_no_return_path)
    is_from_exchange = (daemon or has_no_return_path) and subject.startswith("Undeliverable:")
    if is_server or is_from_exchange or message["X-Failed-Recipients"]:
        return Automatic.DELAY if _DELAY_SUBJECT.search(subject) else Automatic.BOUNCE
    return None


def kind_of(
    message: Message, sender: str | None, subject: str, own_addresses: Collection[str]
) -> Automatic | None:
    """`sender` is where an answer would go."""
    if reply_tokens.OWN_MESSAGE_ID.match(_header(message, "Message-ID")):
        return Automatic.OWN
    if report := delivery_report(message, subject):
        return report
    # Some mail services replace the Message-ID. Email from the desk's own address is then known by
    # Auto-Submitted, which Rota always sets, or by In-Reply-To, if staff answered from the mailbox.
    if sender in own_addresses and ("Auto-Submitted" in message or "In-Reply-To" in message):
        return Automatic.OWN
    precedence = _header(message, "Precedence") or _header(message, "X-Precedence")
    if (
        _header(message, "Auto-Submitted").partition(";")[0].strip() not in ("", "no")
        or any(name in message for name in _AUTOMATIC_HEADERS)
        or precedence == "auto_reply"
        or _header(message, "Return-Path") == "<>"
        or message.get_content_type() == "multipart/report"
        or _AUTOMATIC_SUBJECT.match(subject)
    ):
        return Automatic.REPLY
    # The desk's own address is often a group, which passes on each customer's email as a list would.
    posts_to = re.findall(r"mailto:([^>?\s]+)", _header(message, "List-Post"))
    is_list = precedence in ("bulk", "list", "junk") or any(
        name in message for name in ("List-Id", "List-Unsubscribe", "List-Post")
    )
    if is_list and not any(address in own_addresses for address in posts_to):
        return Automatic.LIST
    if _header(message, "X-Spam-Flag") == "yes":
        return Automatic.SPAM
    return Automatic.REPLY if _NO_REPLY.match(sender or "") else None


def cause_of_bounce(message: Message, text: str) -> str:
    """Returns what the recipient's server said, or nothing if that cannot be found."""
    if said := _status_fields(message, "Diagnostic-Code"):
        return said[0].partition(";")[2].strip() or said[0]
    if match := _STATUS.search(text[:10_000]):
        return match[1]
    return "".join(f"Status {status}." for status in _status_fields(message, "Status")[:1])
