"""Handing one letter to the SMTP server."""

import base64
import hmac
import smtplib
import ssl
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from email.message import EmailMessage
from email.utils import format_datetime, parseaddr
from ipaddress import ip_address
from typing import Any
from urllib.parse import SplitResult, parse_qsl, unquote_to_bytes, urlsplit

from email_validator import validate_email

from portal.db import settings
from portal.network import trust
from portal.outbox.models import Deferred, OutgoingMessage, Undeliverable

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

    def sign_in(self, user: bytes, password: bytes) -> None:
        """As login(), which takes only ASCII. RFC 4616 asks for UTF-8."""
        self.ehlo_or_helo_if_needed()
        offered = self.esmtp_features.get("auth", "").upper().split()
        code, text = 504, b"The server offers none of AUTH PLAIN, LOGIN and CRAM-MD5."
        for mechanism in (each for each in ("PLAIN", "LOGIN", "CRAM-MD5") if each in offered):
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
        raise OSError(f"The mail server refused the user and password: {_said(code, text)}")


class _TlsServer(_Server, smtplib.SMTP_SSL):
    pass


def _message(letter: OutgoingMessage, to: str) -> EmailMessage:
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
    except ssl.SSLCertVerificationError as error:
        raise OSError(f"Cannot use the mail server. {trust.explain(error)}") from None


def _start_tls(server: _Server, url: SplitResult, tls: ssl.SSLContext) -> None:
    server.ehlo_or_helo_if_needed()
    assert server.sock
    asked = dict(parse_qsl(url.query)).get("starttls")
    is_here = url.hostname in ("localhost", "127.0.0.1", "::1")
    if asked == "required" or (url.username and not (is_here and server.has_extn("auth"))):
        # This raises if TLS is not offered, so a password never travels in the clear.
        server.starttls(context=tls)
    elif not server.has_extn("starttls"):
        return
    elif (
        is_here or asked == "unverified" or _may_have_own_certificate(server.sock.getpeername()[0])
    ):
        tls.check_hostname, tls.verify_mode = False, ssl.CERT_NONE
        with suppress(smtplib.SMTPResponseException):  # such as "454 TLS not available"
            server.starttls(context=tls)
    else:
        server.starttls(context=tls)


def _may_have_own_certificate(address: str) -> bool:
    """A relay inside a company often has a certificate that it made itself.

    Refusing it would stop the mail, while an impostor could simply offer no TLS (RFC 7435).
    An admin who has set ROTA_CA_FILE has said which certificates to trust.
    """
    return not (settings().ca_file or ip_address(address).is_global)


def send(letter: OutgoingMessage) -> None:
    try:
        checked = validate_email(
            letter.recipient, check_deliverability=False, test_environment=True
        )
        to = checked.ascii_email or letter.recipient  # which needs no SMTPUTF8
        message = _message(letter, to)
    except (ValueError, IndexError):
        raise Undeliverable("A message cannot be written to this address.") from None
    with _connected(urlsplit(settings().smtp_url or "")) as server:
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


def _said(code: int, text: bytes | str) -> str:
    return f"{code} {text.decode(errors='replace') if isinstance(text, bytes) else text}"


def _refusal(code: int, text: bytes | str) -> Exception:
    return (Undeliverable if code >= 500 else Deferred)(_said(code, text))
