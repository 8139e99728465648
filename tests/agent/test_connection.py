import json
import socket
from datetime import UTC, datetime, timedelta

import pytest

from portal import clock
from portal.agent.connection import CallFailed, Connection, checked_url
from portal.agent.protocol import Answer
from portal.errors import Invalid
from portal.settings import Network
from tests.support.http import Proxy, WebServer, look_up_test_names
from tests.support.tls import Authority

PATH = "/api/v1/agent/stop"


def as_the_portal(seen, ahead=timedelta()):
    now = datetime.now(UTC) + ahead
    body = {"nonce": seen.headers["Rota-Nonce"], "now": now.isoformat()}
    return 200, {}, json.dumps(body).encode()


def call(url, **network):
    return Connection(url, "credential", Network(**network)).call("stop", None, Answer)


@pytest.mark.parametrize(
    ("typed", "url"),
    [
        (" https://Rota.example.com/ ", "https://rota.example.com"),
        ("rota.example.com", "https://rota.example.com"),
        ("https://example.com:8443/rota/", "https://example.com:8443/rota"),
        ("http://localhost:8000", "http://localhost:8000"),
        ("http://127.0.0.2:8000", "http://127.0.0.2:8000"),
        ("http://[::1]:8000", "http://[::1]:8000"),
    ],
)
def test_addresses_as_people_type_them(typed, url):
    assert checked_url(typed) == url


@pytest.mark.parametrize(
    "typed", ["http://rota.example.com", "http://10.0.0.1", "http://localhost.example.com"]
)
def test_plain_http_is_only_for_loopback(typed):
    with pytest.raises(Invalid, match="plain HTTP only to its own machine"):
        checked_url(typed)


@pytest.mark.parametrize("typed", ["ftp://x", "https://", "https://me:pw@x", "https://x:port"])
def test_what_is_no_address_is_refused(typed):
    with pytest.raises(Invalid, match="must be the portal's address"):
        checked_url(typed)


def test_a_companys_authority_is_trusted_only_when_it_is_given(tmp_path):
    authority = Authority(tmp_path)
    with WebServer(authority) as portal:
        portal.answers[PATH] = as_the_portal
        with pytest.raises(CallFailed, match=r"certificate was refused.*ROTA_CA_FILE"):
            call(portal.url)
        assert portal.requests == []
        assert call(portal.url, ca_file=authority.ca_file)


@pytest.mark.parametrize("proxy_has_tls", [False, True])
def test_it_tunnels_through_a_proxy(tmp_path, monkeypatch, proxy_has_tls):
    authority = Authority(tmp_path)
    monkeypatch.setattr(socket, "getaddrinfo", look_up_test_names())
    with (
        WebServer(authority) as portal,
        Proxy(authority if proxy_has_tls else None, "Basic bWU6cHc=") as proxy,
    ):
        portal.answers[PATH], proxy.ports[443] = as_the_portal, portal.port
        address = proxy.url.replace("://", "://me:pw@")
        assert call("https://service.test", ca_file=authority.ca_file, proxy=address)
    assert [(each.method, each.path) for each in proxy.requests] == [
        ("CONNECT", "service.test:443")
    ]
    assert "Proxy-Authorization" not in portal.requests[0].headers


@pytest.mark.parametrize(
    ("answer", "message"),
    [
        ((200, {}, b"<h1>Sign in to the network</h1>"), "an answer that is not Rota's"),
        ((200, {}, b'{"nonce": "old", "now": "2030-01-01T00:00:00Z"}'), "an earlier request"),
        ((307, {"Location": "/elsewhere?key=1"}, b""), "a redirect to '/elsewhere'"),
        ((403, {}, b"Blocked"), "answered 403 Forbidden"),
        ((502, {}, b"[]"), "answered 502 Bad Gateway"),
        ((404, {}, b'{"message": "No", "detail": {}}'), "Check --url"),
        ((404, {}, b"<h1>Not found</h1>"), "Check --url"),
    ],
)
def test_only_the_portals_own_answer_to_this_request_counts(answer, message):
    with WebServer() as portal:
        portal.answers[PATH] = answer
        with pytest.raises(CallFailed, match=message) as caught:
            call(portal.url)
    assert (caught.value.code, len(portal.requests)) == (None, 1)


def test_the_agent_keeps_the_portals_time(monkeypatch):
    monkeypatch.setattr(clock._Clock, "skew", timedelta())
    with WebServer() as portal:
        portal.answers[PATH] = lambda seen: as_the_portal(seen, timedelta(hours=3))
        call(portal.url)
    assert round((clock.utcnow() - datetime.now(UTC)) / timedelta(minutes=1)) == 180
    assert clock.on_this_machine(clock.utcnow()) <= datetime.now(UTC)
