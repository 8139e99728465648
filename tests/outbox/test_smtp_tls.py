import base64
import hmac
from contextlib import ExitStack

import pytest
from aiosmtpd.controller import Controller
from aiosmtpd.smtp import AuthResult

from portal.db import settings
from portal.errors import Invalid
from portal.outbox import mail, sending
from portal.settings import load
from tests.outbox.test_mail import Mailbox, only_letter
from tests.support.make import at
from tests.support.tls import Authority
from tests.support.waiting import free_port

pytestmark = [
    pytest.mark.parametrize("backend", ["sqlite"]),
    pytest.mark.filterwarnings("ignore:Session.login_data is deprecated"),
]
PASSWORD = "£5 a/b".encode()
LOGIN = "zoë:£5%20a%2Fb@"


class Relay(Mailbox):
    def __init__(self):
        super().__init__()
        self.logins = []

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
    """Sends a letter through a relay that takes nothing without TLS."""

    def send(scheme, login="", trusted=True, mechanism="PLAIN", names=("127.0.0.1",)):
        relay, authority = Relay(), Authority(tmp_path, names)
        context = authority.server_context()
        options = {"tls_context": context, "require_starttls": True}
        if scheme == "smtps":
            options = {"ssl_context": context, "auth_require_tls": False}
        server = Controller(
            relay,
            hostname="127.0.0.1",
            port=free_port(),
            authenticator=relay.authenticate,
            auth_exclude_mechanism={"PLAIN", "LOGIN", "CRAM-MD5"} - {mechanism},
            **options,
        )
        server.start()
        stack.callback(server.stop)
        monkeypatch.setattr(settings(), "smtp_url", f"{scheme}://{login}127.0.0.1:{server.port}")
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
    assert (only_letter().error, len(relay.messages)) == (None, 1)
    assert relay.logins == [("zoë".encode(), PASSWORD)]


@pytest.mark.parametrize("scheme", ["smtp", "smtps"])
def test_no_password_goes_to_a_server_with_an_unknown_certificate(send, scheme):
    relay = send(scheme, LOGIN, trusted=False)
    assert (relay.logins, relay.messages, only_letter().state) == ([], [], "pending")
    assert "ROTA_CA_FILE" in only_letter().error


def test_a_relay_that_needs_no_password_may_have_any_certificate(send):
    relay = send("smtp", trusted=False, names=("another-name",))
    assert (only_letter().error, len(relay.messages)) == (None, 1)


def test_a_wrong_password_is_named_and_the_letter_waits(send):
    send("smtp", "me:wrong@")
    assert only_letter().state == "pending"
    assert only_letter().error.startswith("The mail server refused the user and password: 535")


@pytest.mark.parametrize("password", ["hunter/2", "12/hunter", "hunter#2"])
def test_a_password_that_breaks_the_address_is_refused_and_not_shown(
    backend, monkeypatch, password
):
    monkeypatch.setenv("ROTA_SMTP_URL", f"smtp://me:{password}@localhost:587")
    with pytest.raises(Invalid, match="write / as %2F") as refusal:
        load()
    assert "hunter" not in refusal.value.message
