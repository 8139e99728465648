"""Webhooks and Apprise, against servers on loopback."""

import json

import pytest

from portal.db import settings, transaction
from portal.outbox import chat, queueing, sending
from portal.outbox.digests import Digest, Item
from portal.outbox.models import Channel, OutgoingMessage
from portal.runtime.encryption import encrypt
from tests.outbox.test_mail import only_message
from tests.support import http
from tests.support.http import Proxy, WebServer
from tests.support.make import at
from tests.support.tls import Authority

pytestmark = pytest.mark.parametrize("backend", ["sqlite"])
either_channel = pytest.mark.parametrize("scheme", ["https", "jsons"])
DIGEST = Digest(items=[Item(text="Text", link="http://rota.test")], total=1)


@pytest.fixture
def authority(tmp_path):
    return Authority(tmp_path)


@pytest.fixture
def server(app, authority):
    with WebServer(authority) as server:
        yield server


@pytest.fixture
def proxy(app, authority, fake_names, monkeypatch):
    with Proxy() as proxy:
        monkeypatch.setattr(settings(), "ca_file", authority.ca_file)
        monkeypatch.setattr(settings(), "proxy", proxy.url)
        yield proxy


@pytest.fixture
def fake_names(tmp_path, monkeypatch):
    """For this process, and for the one in which Apprise runs."""
    monkeypatch.setattr("socket.getaddrinfo", http.look_up_test_names())
    (tmp_path / "sitecustomize.py").write_text(
        "import runpy, socket\n"
        f"socket.getaddrinfo = runpy.run_path({http.__file__!r})['look_up_test_names']()\n"
    )
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))


def send(url, may_use_loopback=True, team_id=None):
    message = OutgoingMessage(
        channel=Channel.APPRISE if url.startswith("json") else Channel.WEBHOOK,
        recipient="a service",
        sealed=encrypt(url),
        subject="Title",
        body=chat.body(DIGEST, False, "rota-1"),
        may_use_loopback=may_use_loopback,
        team_id=team_id,
    )
    with transaction():
        queueing.enqueue(message, at(0))
    assert sending.send_next(at(0), by_mail=False)
    return only_message()


@either_channel
def test_an_unknown_certificate_is_refused_with_the_setting_to_use(server, scheme):
    message = send(f"{scheme}://127.0.0.1:{server.port}/hook")
    assert (message.state, server.requests) == ("pending", [])
    assert "ROTA_CA_FILE" in message.error


@either_channel
def test_a_private_authority_is_trusted_and_a_named_host_goes_direct(
    server, proxy, monkeypatch, scheme
):
    monkeypatch.setattr(settings(), "no_proxy", "service.test")
    assert send(f"{scheme}://service.test:{server.port}/hook").error is None
    text = {"https": "Text\nhttp://rota.test\n", "jsons": "Text\nhttp://rota.test"}[scheme]
    assert text in json.loads(server.requests[0].body).values()
    assert proxy.requests == []


@either_channel
def test_a_destination_is_checked_before_the_proxy_hears_of_it(server, proxy, scheme):
    message = send(f"{scheme}://service.test:{server.port}/hook", may_use_loopback=False, team_id=1)
    assert (message.state, proxy.requests) == ("failed", [])
    assert "the worker itself" in message.error and "a grant of that account" in message.error


@either_channel
def test_the_proxy_may_be_on_loopback_for_a_team_that_may_not_call_loopback(
    server, proxy, monkeypatch, scheme
):
    monkeypatch.setattr(settings(), "proxy_resolves", True)
    assert send(f"{scheme}://sso.test:{server.port}/hook", may_use_loopback=False).error is None
    assert [seen.path for seen in proxy.requests] == [f"sso.test:{server.port}"]


@either_channel
def test_the_desk_is_not_told_to_ask_for_a_grant(server, scheme):
    message = send(f"{scheme}://127.0.0.1:{server.port}/hook", may_use_loopback=False)
    assert message.error == (
        "127.0.0.1 is the worker itself. The desk's alerts are never sent there. "
        "Use the address of another machine."
    )


def test_a_chat_services_refusal_is_kept_with_its_status(app):
    with WebServer() as server:
        server.answers["/hook"] = (404,)
        assert send(f"json://127.0.0.1:{server.port}/hook").error == "The service answered 404."


def test_a_webhook_that_redirects_says_so(app):
    with WebServer() as server:
        server.answers["/hook"] = (301, {"Location": "/new"})
        assert "a redirect, which a webhook does not follow" in send(f"{server.url}/hook").error
