"""Each way in which a connection fails has a sentence, and none repeats the address."""

import socket

import pytest
import requests
import urllib3

from portal.network import egress, failures
from portal.settings import Settings
from tests.support import library_words
from tests.support.http import WebServer
from tests.support.servers import answering
from tests.support.tls import Authority
from tests.support.waiting import free_port


def with_rota(url, **settings):
    with egress.Session(True, Settings(**settings)) as session:
        session.request("GET", url, {}, None, follow=False).read()


def with_requests(url):
    with requests.Session() as session:
        session.trust_env = False
        session.get(url, timeout=5)


def described(call, url, **settings):
    with pytest.raises((OSError, urllib3.exceptions.HTTPError)) as raised:
        call(f"{url}/hunter2", **settings)
    sentence = failures.describe(raised.value)
    assert "hunter2" not in sentence + failures.raw(raised.value)
    assert not library_words.found_in(sentence)
    return sentence


@pytest.mark.parametrize("call", [with_rota, with_requests])
@pytest.mark.parametrize(
    ("scheme", "reply", "says"),
    [
        ("http", b"", "closed the connection before"),
        ("http", b"SSH-2.0-x\r\n", "did not answer in HTTP. It said “SSH-2.0-x”."),
        ("http", b"HTTP/1.1 200 OK\r\nContent-Length: 9\r\n\r\nab", "in the middle of its answer"),
        ("http", b"HTTP/1.1 200 OK\r\nContent-Encoding: gzip\r\n\r\nnot gzip", "is malformed"),
        ("https", b"HTTP/1.1 400 Bad Request\r\n\r\n", "does not use TLS on that port"),
    ],
)
def test_a_server_that_answers_badly(call, scheme, reply, says):
    with answering(reply) as port:
        assert says in described(call, f"{scheme}://127.0.0.1:{port}")


@pytest.mark.parametrize("call", [with_rota, with_requests])
def test_a_closed_port_and_a_port_that_cannot_be(call):
    assert "refused the connection" in described(call, f"http://127.0.0.1:{free_port()}")
    assert described(call, "http://127.0.0.1:99999").startswith("Its address ")


@pytest.mark.parametrize("call", [with_rota, with_requests])
def test_a_name_that_is_not_found(call, monkeypatch):
    def look_up(*_, **__):
        raise socket.gaierror(socket.EAI_NONAME, "Name or service not known")

    monkeypatch.setattr(socket, "getaddrinfo", look_up)
    assert "name was not found" in described(call, "http://a.test")


def test_a_certificate_from_a_stranger_or_for_another_host(tmp_path):
    authority = Authority(tmp_path, ["another-name"])
    with WebServer(authority) as server:
        assert "ROTA_CA_FILE" in described(with_rota, server.url)
        assert "for another host" in described(with_rota, server.url, ca_file=authority.ca_file)


def test_a_server_that_is_silent():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        url = f"http://127.0.0.1:{listener.getsockname()[1]}"
        sentence = described(lambda url: urllib3.request("GET", url, timeout=0.01), url)
    assert sentence == failures.TIMED_OUT


def test_an_unexpected_error_shows_only_its_type():
    error = KeyError("hunter2")
    assert failures.describe(error) == "An internal error (KeyError), which Rota's log describes."
    assert "hunter2" not in failures.raw(error)
