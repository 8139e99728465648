import base64
import hmac
from contextlib import ExitStack
from types import SimpleNamespace

import pytest
from aiosmtpd.smtp import AuthResult

from portal.db import settings
from portal.errors import Invalid
from portal.outbox import mail, sending, smtp
from portal.settings import load
from tests.outbox.test_mail import only_message
from tests.support.email import SmtpServer
from tests.support.make import at
from tests.support.tls import Authority

pytestmark = [
    pytest.mark.parametrize("backend", ["sqlite"]),
    pytest.mark.filterwarnings("ignore:Session.login_data is deprecated"),
]
PASSWORD = "£5 a/b".encode()
ANOTHER_MACHINE = "127.1"  # loopback, but not by a name that Rota takes for its own machine
LOGIN = "zoë:£5%20a%2Fb@"


class Relay(SmtpServer):
    def __init__(self, **options):
        self.logins = []
        super().__init__(authenticator=self.authenticate, **options)

    def authenticate(self, _server, _session, _envelope, _mechanism, login):
        self.logins.append((login.login, login.password))
        return AuthResult(success=login.password == PASSWORD, handled=False)

    async def auth_CRAM__MD5(self, server, _arguments):
        user, digest = (await server.challenge_auth(b"<1@relay>")).split()
        is_right = digest.decode() == hmac.new(PASSWORD, b"<1@relay>", "md5").hexdigest()
        self.logins.append((user, is_right and PASSWORD))
        return AuthResult(success=is_right, handled=False, auth_data=base64.b64encode(user))


@pytest.fixture
def send(app, tmp_path, monkeypatch):
    """Sends an email through a relay that accepts nothing without TLS."""

    def send(scheme, login="", trusted=True, mechanism="PLAIN", name="127.0.0.1", **relay_is):
        host = relay_is.get("host", "127.0.0.1")
        query = relay_is.get("query", "")
        authority = Authority(tmp_path, [name])
        context = authority.server_context()
        options = {"tls_context": context, "require_starttls": True}
        if scheme == "smtps":
            options = {"ssl_context": context, "auth_require_tls": False}
        if relay_is.get("plain"):
            options = {}
        others = {"PLAIN", "LOGIN", "CRAM-MD5"} - {mechanism}
        relay = Relay(auth_exclude_mechanism=others, **options)
        stack.callback(relay.stop)
        url = f"{scheme}://{login}{host}:{relay.port}{query}"
        monkeypatch.setattr(settings(), "smtp_url", url)
        monkeypatch.setattr(settings(), "ca_file", authority.ca_file if trusted else None)
        mail.queue("a@example.com", "S", "B", at(0))
        sending.send_next(at(0))
        return relay

    with ExitStack() as stack:
        yield send


@pytest.mark.parametrize(
    ("scheme", "mechanism"),
    [("smtp", "PLAIN"), ("smtp", "LOGIN"), ("smtp", "CRAM-MD5"), ("smtps", "PLAIN")],
)
def test_a_password_in_any_script_goes_over_tls_with_a_private_authority(send, scheme, mechanism):
    relay = send(scheme, LOGIN, mechanism=mechanism)
    assert (only_message().error, len(relay.messages)) == (None, 1)
    assert relay.logins == [("zoë".encode(), PASSWORD)]


@pytest.mark.parametrize("scheme", ["smtp", "smtps"])
def test_no_password_goes_to_a_server_with_an_unknown_certificate(send, scheme):
    relay = send(scheme, LOGIN, trusted=False)
    assert (relay.logins, relay.messages, only_message().state) == ([], [], "pending")
    assert "ROTA_CA_FILE" in only_message().error


@pytest.mark.parametrize(
    ("host", "has_ca_file", "query", "is_sent"),
    [
        ("127.0.0.1", False, "", True),
        ("127.0.0.1", True, "", True),
        ("127.0.0.1", False, "?starttls=required", False),
        (ANOTHER_MACHINE, False, "", True),
        (ANOTHER_MACHINE, True, "", False),
        (ANOTHER_MACHINE, True, "?starttls=unverified", True),
    ],
)
def test_when_a_relay_with_no_password_may_have_any_certificate(
    send, host, has_ca_file, query, is_sent
):
    relay = send("smtp", trusted=has_ca_file, name="another-name", host=host, query=query)
    assert len(relay.messages) == is_sent
    assert is_sent or "Its certificate was refused" in only_message().error


def test_a_relay_at_a_public_address_is_verified(send, monkeypatch):
    monkeypatch.setattr(smtp, "ip_address", lambda _: SimpleNamespace(is_global=True))
    relay = send("smtp", trusted=False, host=ANOTHER_MACHINE)
    assert (relay.messages, only_message().state) == ([], "pending")
    assert "ROTA_CA_FILE" in only_message().error


@pytest.mark.parametrize("offers_tls", [True, False])
def test_with_starttls_required_no_message_goes_in_the_clear(send, offers_tls):
    relay = send("smtp", query="?starttls=required", plain=not offers_tls)
    assert len(relay.messages) == offers_tls
    assert offers_tls or (only_message().state, "STARTTLS" in only_message().error) == (
        "pending",
        True,
    )


@pytest.mark.parametrize(
    "url",
    [
        "smtp://localhost?starttls=yes",
        "smtp://me:pw@localhost?starttls=unverified",
        "smtps://localhost?starttls=unverified",
    ],
)
def test_a_starttls_option_that_would_be_ignored_is_refused(backend, monkeypatch, url):
    monkeypatch.setenv("ROTA_SMTP_URL", url)
    with pytest.raises(Invalid, match="starttls"):
        load()


def test_a_wrong_password_is_named_and_the_message_waits(send):
    send("smtp", "me:wrong@")
    assert only_message().state == "pending"
    assert only_message().error.startswith("The mail server refused the user and password (535)")


@pytest.mark.parametrize("password", ["hunter/2", "12/hunter", "hunter#2"])
def test_a_password_that_breaks_the_address_is_refused_and_not_shown(
    backend, monkeypatch, password
):
    monkeypatch.setenv("ROTA_SMTP_URL", f"smtp://me:{password}@localhost:587")
    with pytest.raises(Invalid, match="write / as %2F") as refusal:
        load()
    assert "hunter" not in refusal.value.message
