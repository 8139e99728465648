"""Handing one letter to the SMTP server."""

import smtplib
import ssl
from contextlib import closing, suppress
from email.message import EmailMessage
from email.utils import format_datetime, parseaddr
from typing import Any
from urllib.parse import unquote, urlsplit

from email_validator import validate_email

from portal.db import settings
from portal.outbox.models import Deferred, Letter, Undeliverable

TIMEOUT = 20
# A server may scan a message before it answers. Giving up then would send a copy it has kept.
TIMEOUT_FOR_THE_ANSWER = 120


class _Server(smtplib.SMTP):
    def data(self, msg: Any) -> tuple[int, bytes]:
        assert self.sock
        self.sock.settimeout(TIMEOUT_FOR_THE_ANSWER)
        try:
            answer = super().data(msg)
        except smtplib.SMTPServerDisconnected as error:
            # It may have kept the letter, so this one backs off, whatever the breaker says.
            raise Deferred(str(error)) from None
        self.sock.settimeout(TIMEOUT)
        return answer


class _TlsServer(_Server, smtplib.SMTP_SSL):
    pass


def _message(letter: Letter, to: str) -> EmailMessage:
    sender = settings().mail_from
    message = EmailMessage()
    message["From"], message["To"] = sender, to
    # The email package would decode "=?...?=" in a subject, line breaks and all.
    message["Subject"] = letter.subject.replace("=?", "= ?")
    message["Date"] = format_datetime(letter.created_at)
    # The same on every try, so that a mailbox can drop a copy.
    domain = parseaddr(sender)[1].rpartition("@")[2]
    message["Message-ID"] = f"<rota.{letter.id}.{letter.created_at.timestamp():.0f}@{domain}>"
    message["Auto-Submitted"] = "auto-generated"
    message.set_content(letter.body, cte="quoted-printable")
    return message


def send(letter: Letter) -> None:
    try:
        checked = validate_email(
            letter.recipient, check_deliverability=False, test_environment=True
        )
        to = checked.ascii_email or letter.recipient  # which needs no SMTPUTF8
        message = _message(letter, to)
    except (ValueError, IndexError):
        raise Undeliverable("A message cannot be written to this address.") from None
    url, tls = urlsplit(settings().smtp_url or ""), ssl.create_default_context()
    host = url.hostname or ""
    if url.scheme == "smtps":
        server: _Server = _TlsServer(host, url.port or 465, timeout=TIMEOUT, context=tls)
    else:
        server = _Server(host, url.port or 25, timeout=TIMEOUT)
    with closing(server):
        server.ehlo_or_helo_if_needed()
        if host in ("localhost", "127.0.0.1", "::1"):
            needs_tls = bool(url.username) and not server.has_extn("auth")
        else:  # starttls() raises if it is not offered, so a password never travels in the clear
            needs_tls = bool(url.username) or server.has_extn("starttls")
        if needs_tls and url.scheme == "smtp":
            server.starttls(context=tls)
        if url.username:
            server.login(unquote(url.username), unquote(url.password or ""))
        try:
            server.send_message(message, to_addrs=[to])
        except smtplib.SMTPRecipientsRefused as error:
            [(code, text)] = error.recipients.values()
            raise _refusal(code, text) from None
        except smtplib.SMTPDataError as error:
            raise _refusal(error.smtp_code, error.smtp_error) from None
        except smtplib.SMTPNotSupportedError as error:
            raise Undeliverable(str(error)) from None
        with suppress(OSError):  # it is accepted, however the goodbye goes
            server.quit()


def _refusal(code: int, text: bytes | str) -> Exception:
    said = f"{code} {text.decode(errors='replace') if isinstance(text, bytes) else text}"
    return Undeliverable(said) if code >= 500 else Deferred(said)
