"""Handing one letter to the SMTP server."""

import smtplib
import ssl
from contextlib import closing, suppress
from email.message import EmailMessage
from email.utils import format_datetime, parseaddr
from urllib.parse import unquote, urlsplit

from portal.db import settings
from portal.outbox.models import Deferred, Letter, Undeliverable

TIMEOUT = 20


def _message(letter: Letter) -> EmailMessage:
    sender = settings().mail_from
    message = EmailMessage()
    message["From"], message["To"] = sender, letter.recipient
    # The email package would decode "=?...?=" in a subject, line breaks and all.
    message["Subject"] = letter.subject.replace("=?", "= ?")
    message["Date"] = format_datetime(letter.created_at)
    # The same on every try, so that a mailbox can drop a copy.
    domain = parseaddr(sender)[1].rpartition("@")[2]
    message["Message-ID"] = f"<rota.{letter.id}.{letter.created_at.timestamp():.0f}@{domain}>"
    message["Auto-Submitted"] = "auto-generated"
    message.set_content(letter.body)
    return message


def send(letter: Letter) -> None:
    url, tls = urlsplit(settings().smtp_url or ""), ssl.create_default_context()
    host = url.hostname or ""
    if url.scheme == "smtps":
        server: smtplib.SMTP = smtplib.SMTP_SSL(host, url.port or 465, timeout=TIMEOUT, context=tls)
    else:
        server = smtplib.SMTP(host, url.port or 25, timeout=TIMEOUT)
    with closing(server):
        server.ehlo_or_helo_if_needed()
        elsewhere = url.scheme == "smtp" and host not in ("localhost", "127.0.0.1", "::1")
        # starttls() raises if it is not offered, so a password never travels in the clear.
        if elsewhere and (url.username or server.has_extn("starttls")):
            server.starttls(context=tls)
        if url.username:
            server.login(unquote(url.username), unquote(url.password or ""))
        try:
            server.send_message(_message(letter), to_addrs=[letter.recipient])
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
