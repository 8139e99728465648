"""Sends one email through the SMTP server."""

import base64
import hmac
import mimetypes
import smtplib
import ssl
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from email import policy
from email.message import EmailMessage
from email.utils import format_datetime, parseaddr
from ipaddress import ip_address
from typing import Any
from urllib.parse import SplitResult, parse_qsl, unquote_to_bytes, urlsplit

from email_validator import validate_email

from portal.db import settings
from portal.network import failures, trust
from portal.network.failures import CannotConnect
from portal.outbox.models import Deferred, OutgoingMessage, Undeliverable
from portal.settings import LOOPBACK_NAMES

TIMEOUT = 20
# A server may scan a message before it answers. Timing out then would send the message twice.
DATA_REPLY_TIMEOUT = 120


class _Server(smtplib.SMTP):
    def data(self, msg: Any) -> tuple[int, bytes]:
        assert self.sock
        self.sock.settimeout(DATA_REPLY_TIMEOUT)
        try:
            reply = super().data(msg)
        except smtplib.SMTPServerDisconnected as error:
            # The server may have kept the message. Deferred makes the retries back off, where an
            # outage would retry every few seconds and could deliver many copies.
            raise Deferred(
                "The mail server was given the message, and did not confirm it. It may arrive twice."
            ) from error
        self.sock.settimeout(TIMEOUT)
        return reply

    def sign_in(self, user: bytes, password: bytes) -> None:
        """Replaces login(), which accepts only ASCII although RFC 4616 asks for UTF-8."""
        self.ehlo_or_helo_if_needed()
        offered = self.esmtp_features.get("auth", "").upper().split()
        mechanisms = [each for each in ("PLAIN", "LOGIN", "CRAM-MD5") if each in offered]
        if not mechanisms:
            raise CannotConnect(
                "The mail server offers none of AUTH PLAIN, LOGIN and CRAM-MD5. If it needs no "
                "password, take the user and password out of ROTA_SMTP_URL."
            )
        for mechanism in mechanisms:
            code, text = self.docmd("AUTH", mechanism)
            if code != 334:
                continue
            if mechanism == "PLAIN":
                replies = [b"\0" + user + b"\0" + password]
            elif mechanism == "LOGIN":
                replies = [user, password]
            else:
                digest = hmac.new(password, base64.b64decode(text), "md5").hexdigest()
                replies = [user + b" " + digest.encode()]
            while replies and code == 334:
                code, text = self.docmd(base64.b64encode(replies.pop(0)).decode())
            if code == 235:
                return
        raise CannotConnect(_refusal(code, text, "the user and password"))


class _TlsServer(_Server, smtplib.SMTP_SSL):
    pass


def _build_email(message: OutgoingMessage, to: str) -> EmailMessage:
    sender = message.sender or settings().mail_from
    mime = EmailMessage(policy.default.clone(refold_source="none"))
    mime["From"], mime["To"] = sender, to
    mime["Subject"] = _as_text(message.subject)
    mime["Date"] = format_datetime(message.created_at)
    # The id is the same on every try, so that a mailbox can drop a duplicate.
    domain = parseaddr(sender)[1].rpartition("@")[2]
    defaults = {
        "Message-ID": f"<rota.{message.id}.{message.created_at.timestamp():.0f}@{domain}>",
        "Auto-Submitted": "auto-generated",
    }
    for name, value in (defaults | (message.headers or {})).items():
        # The email package would fold a long Message-ID into encoded words, which no mail
        # program matches. So the value is folded here, between its words.
        mime.set_raw(name, "\n ".join(value.split()) if len(value) > 60 else value)
    mime.set_content(message.body, cte="quoted-printable")
    for file in message.files:
        kind, packed = mimetypes.guess_type(file.name)
        # MIME forbids base64 for the type "message", and text would need its character set.
        if not kind or packed or kind.startswith(("message/", "multipart/", "text/")):
            kind = "application/octet-stream"
        maintype, subtype = kind.split("/")
        mime.add_attachment(file.data, maintype, subtype, filename=_as_text(file.name))
    return mime


def _as_text(value: str) -> str:
    """The email package would decode "=?...?=" in a header, line breaks and all."""
    return value.replace("=?", "= ?")


@contextmanager
def _connected(url: SplitResult) -> Iterator[_Server]:
    host, tls = url.hostname or "", trust.tls_context(settings())
    try:
        if url.scheme == "smtps":
            server: _Server = _TlsServer(host, url.port or 465, timeout=TIMEOUT, context=tls)
        else:
            server = _Server(host, url.port or 25, timeout=TIMEOUT)
        with closing(server):
            if url.scheme == "smtp":
                _start_tls(server, url, tls)
            if url.username:
                server.sign_in(unquote_to_bytes(url.username), unquote_to_bytes(url.password or ""))
            yield server
    except CannotConnect:
        raise
    except (OSError, UnicodeError) as error:
        raise CannotConnect(_describe_outage(error)) from error


def _describe_outage(error: Exception) -> str:
    """These failures are not about one message, so all mail waits until they are over."""
    match error:
        case smtplib.SMTPSenderRefused():
            return _refusal(error.smtp_code, error.smtp_error, "the sender's address")
        case smtplib.SMTPResponseException() if 400 <= error.smtp_code < 600:
            return _refusal(error.smtp_code, error.smtp_error)
        case smtplib.SMTPResponseException():
            cause = "It does not answer in SMTP. Check the port in ROTA_SMTP_URL."
        case smtplib.SMTPNotSupportedError():
            cause = (
                "It does not offer STARTTLS, which a password or starttls=required calls for. "
                "Check the port in ROTA_SMTP_URL."
            )
        case smtplib.SMTPServerDisconnected():  # smtplib raises this for a timeout too
            timed_out = isinstance(error.__context__, TimeoutError)
            cause = failures.TIMED_OUT if timed_out else failures.CLOSED
        case _:
            cause = failures.describe(error)
    return f"Cannot use the mail server. {cause}"


def _start_tls(server: _Server, url: SplitResult, tls: ssl.SSLContext) -> None:
    server.ehlo_or_helo_if_needed()
    assert server.sock
    starttls = dict(parse_qsl(url.query)).get("starttls")
    is_local = url.hostname in LOOPBACK_NAMES
    if starttls == "required" or (url.username and not (is_local and server.has_extn("auth"))):
        # This raises if TLS is not offered, so a password never travels in the clear.
        server.starttls(context=tls)
    elif not server.has_extn("starttls"):
        return
    elif is_local or starttls == "unverified" or _may_be_self_signed(server.sock.getpeername()[0]):
        tls.check_hostname, tls.verify_mode = False, ssl.CERT_NONE
        with suppress(smtplib.SMTPResponseException):  # such as "454 TLS not available"
            server.starttls(context=tls)
    else:
        server.starttls(context=tls)


def _may_be_self_signed(address: str) -> bool:
    """Whether to accept any certificate from the relay at this address.

    A relay inside a company often has a self-signed certificate. Refusing it would stop the mail
    and gain nothing, as an impostor could simply offer no TLS (RFC 7435). An admin who has set
    ROTA_CA_FILE has said which certificates to trust, so then the certificate is verified.
    """
    return not (settings().ca_file or ip_address(address).is_global)


def send(message: OutgoingMessage) -> None:
    try:
        checked = validate_email(
            message.recipient, check_deliverability=False, test_environment=True
        )
        to = checked.ascii_email or message.recipient  # the ASCII form needs no SMTPUTF8
        mime = _build_email(message, to)
    except (ValueError, IndexError):
        raise Undeliverable(
            "Email cannot be sent to this address, because it is not valid."
        ) from None
    with _connected(urlsplit(settings().smtp_url or "")) as server:
        try:
            server.send_message(mime, to_addrs=[to])
        except smtplib.SMTPRecipientsRefused as error:
            [(code, text)] = error.recipients.values()
            raise _error_for_reply(code, text, "the recipient") from error
        except smtplib.SMTPDataError as error:
            raise _error_for_reply(error.smtp_code, error.smtp_error, "the message") from error
        except smtplib.SMTPNotSupportedError as error:
            raise Undeliverable(
                "The address is not plain ASCII, and the mail server does not offer SMTPUTF8."
            ) from error
        with suppress(OSError):  # the message is accepted, even if QUIT fails
            server.quit()


def _refusal(code: int, reply: bytes | str, what: str = "") -> str:
    text = reply.decode(errors="replace") if isinstance(reply, bytes) else reply
    words = ["The mail server refused", what, "for now" if code < 500 else "", f"({code}):"]
    return " ".join([*filter(None, words), text.strip() or "it gave no reason."])


def _error_for_reply(code: int, reply: bytes | str, what: str) -> Exception:
    return (Undeliverable if code >= 500 else Deferred)(_refusal(code, reply, what))
