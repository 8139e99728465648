import base64
import ssl

import pytest
import requests

from portal.errors import Invalid
from portal.network import failures, requests_adapter, trust
from portal.settings import Network, Settings, load
from tests.support.http import Proxy, WebServer
from tests.support.tls import Authority


@pytest.fixture
def authority(tmp_path):
    return Authority(tmp_path)


def session_with(**settings):
    session = requests.Session()
    requests_adapter.configure(session, Settings(**settings))
    return session


def test_a_private_authority_is_trusted_only_once_it_is_named(authority):
    with WebServer(authority) as server:
        assert session_with(ca_file=authority.ca_file).get(server.url).text == "ok"
        with pytest.raises(requests.exceptions.SSLError):
            session_with().get(server.url)


@pytest.mark.parametrize(("code", "advises"), [(18, True), (20, True), (10, False), (62, False)])
def test_only_an_unknown_authority_is_told_to_use_the_ca_file(code, advises):
    error = ssl.SSLCertVerificationError()
    error.verify_code, error.verify_message = code, "some reason"
    assert ("ROTA_CA_FILE" in failures.describe(error)) == advises


def test_the_usual_authorities_are_still_trusted(authority, tmp_path, monkeypatch):
    usual = Authority(tmp_path / "usual")
    monkeypatch.setenv("SSL_CERT_FILE", str(usual.ca_file))
    with WebServer(usual) as server:
        assert session_with(ca_file=authority.ca_file).get(server.url).text == "ok"


@pytest.mark.parametrize(
    "saved",
    [
        ssl.PEM_cert_to_DER_cert,
        lambda pem: pem.replace("\n", "\r\n").encode("utf-8-sig"),
        lambda pem: pem.replace("\n", "\r").encode(),
        lambda pem: pem.encode("utf-16"),
        lambda pem: f"# Société Générale\n{pem.strip()}".encode(),
    ],
)
def test_the_authority_may_be_saved_in_any_usual_form(authority, tmp_path, saved):
    file = tmp_path / "company.cer"
    file.write_bytes(saved(authority.ca_file.read_text()))
    with WebServer(authority) as server:
        assert session_with(ca_file=file).get(server.url).text == "ok"


@pytest.mark.parametrize(
    ("name", "value", "message"),
    [
        ("ROTA_CA_FILE", "missing.pem", "cannot read .*missing.pem: No such file"),
        ("ROTA_CA_FILE", "server.key", "must hold certificates"),
        ("ROTA_PROXY", "socks5://localhost:1080", "must look like http://host:3128"),
        ("ROTA_PROXY", "http://me:pass/word@localhost:3128", "must look like http://host:3128"),
    ],
)
def test_a_wrong_setting_is_refused_by_name(authority, monkeypatch, name, value, message):
    monkeypatch.chdir(authority.ca_file.parent)
    monkeypatch.setenv(name, value)
    with pytest.raises(Invalid, match=f"{name}: .*{message}"):
        load()


@pytest.mark.parametrize("proxy_has_tls", [False, True])
def test_a_session_goes_through_the_proxy_with_its_password(authority, proxy_has_tls):
    login = "Basic " + base64.b64encode("me:£5@x".encode()).decode()
    with (
        WebServer(authority) as server,
        Proxy(authority if proxy_has_tls else None, login) as proxy,
    ):
        address = proxy.url.replace("//", "//me:£5%40x@")
        session = session_with(ca_file=authority.ca_file, proxy=address)
        assert session.get(f"https://service.test:{server.port}").text == "ok"
        assert session.get(server.url).text == "ok"
    assert [seen.path for seen in proxy.requests] == [f"service.test:{server.port}"]


@pytest.mark.parametrize(
    ("no_proxy", "url", "direct"),
    [
        ("", "http://localhost:8000", True),
        ("", "http://[::1]/", True),
        ("", "http://corp.test", False),
        ("corp.test", "https://WIKI.corp.test./a", True),
        ("other.test, .Corp.test", "https://corp.test", True),
        ("*.corp.test", "https://wiki.corp.test", True),
        ("corp.test", "https://evilcorp.test", False),
        ("corp.test:443", "https://corp.test", True),
        ("corp.test:8443", "https://corp.test", False),
        ("10.0.0.0/8", "http://10.1.2.3", True),
        ("10.0.0.0/8", "http://11.1.2.3", False),
        ("fd00::/8", "http://[fd00::1]", True),
        ("*", "http://10.1.2.3", True),
    ],
)
def test_named_hosts_go_direct(no_proxy, url, direct):
    network = Network(proxy="proxy.test:3128", no_proxy=no_proxy)
    assert trust.proxy_for(url, network) == (None if direct else "http://proxy.test:3128")
