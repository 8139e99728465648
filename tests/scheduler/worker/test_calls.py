import base64
import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from portal.clock import utcnow
from portal.db import settings
from portal.scheduler.runs.attempts import recovery
from tests.support import make
from tests.support.http import Proxy, WebServer, look_up_test_names
from tests.support.tls import Authority
from tests.support.waiting import free_port, until

pytestmark = pytest.mark.parametrize("backend", ["sqlite"])


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.server.seen.append(self)
        status, headers = self.server.answers.pop(0) if self.server.answers else (200, {})
        self.send_response(status)
        for header in headers.items():
            self.send_header(*header)
        self.end_headers()
        while self.path == "/drip" and not self.server.closing.wait(0.1):
            if not self.wfile.write(b"."):
                break
        self.wfile.write(b"got " + self.body)

    do_POST = do_GET

    def log_message(self, *_):
        pass


@pytest.fixture
def serve():
    servers = []

    def serve(*answers):
        server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        server.seen, server.answers, server.closing = [], list(answers), threading.Event()
        server.url, server.handle_error = f"http://127.0.0.1:{server.server_port}", lambda *_: None
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        servers.append(server)
        return server

    yield serve
    for server in servers:
        server.closing.set()
        server.shutdown()
        server.server_close()


def test_secrets_go_out_escaped_and_come_back_masked(start, serve, secret):
    secret("KEY", 'a"b &c')
    server = serve()
    call = {
        "method": "post",
        "url": server.url + "/x?key={{secrets.KEY}}",
        "headers": {"X-Key": "{{ secrets.KEY }}"},
        "body": '{"key": "{{secrets.KEY}}"}',
    }
    run = start(http=call).ended()
    [seen] = server.seen
    assert (seen.path, seen.headers["X-Key"]) == ("/x?key=a%22b%20%26c", 'a"b &c')
    assert (json.loads(seen.body), seen.headers["Content-Type"]) == (
        {"key": 'a"b &c'},
        "application/json",
    )
    assert (run.state, run.log) == ("succeeded", b'got {"key": "***"}')


def test_the_idempotency_key_is_the_runs_own(start, serve):
    server = serve((503, {"Retry-After": "0"}))
    run = start(http={"url": server.url}, retries=1, retry_delay=0).ended()
    start(name="other", http={"url": server.url}).ended()
    first, second, other = (seen.headers["Idempotency-Key"] for seen in server.seen)
    assert first == second != other
    assert [attempt.reason for attempt in run.attempt_rows] == ["Answered 503.", "Answered 200."]


def test_chosen_statuses_count_as_success(start, serve):
    assert (
        start(http={"url": serve((404, {})).url, "success_statuses": [404]}).ended().state
        == "succeeded"
    )


def test_no_header_follows_a_redirect_to_another_server(start, serve):
    other = serve()
    first = serve((302, {"Location": other.url}))
    assert start(http={"url": first.url, "headers": {"X-Key": "k"}}).ended().state == "succeeded"
    assert ("X-Key" in first.seen[0].headers, "X-Key" in other.seen[0].headers) == (True, False)


def test_the_time_limit_is_for_the_whole_call(start, serve):
    assert start(http={"url": serve().url + "/drip"}, timeout=1).ended().state == "timed_out"


def test_a_failure_names_its_cause_and_no_secret(start, secret):
    secret("KEY", "hunter2")
    run = start(http={"url": f"http://127.0.0.1:{free_port()}/{{{{secrets.KEY}}}}"}).ended()
    assert run.state == "failed"
    assert (
        run.reason
        == "The call failed: The server refused the connection. Check its port, and that it is running."
    )


def test_loopback_is_closed_to_a_team_that_cannot_run_commands(start, serve):
    server, guest = serve(), make.person("guest", "developer", teams=["guests"])
    run = start(guest, http={"url": server.url.replace("127.0.0.1", "localhost")}).ended()
    assert (run.state, server.seen) == ("failed", [])
    assert "the worker itself" in run.reason


def test_an_asynchronous_call_stays_open_until_it_reports(start, serve, runner, api_as):
    server, anyone = serve((202, {})), api_as()
    run = start(http={"url": server.url, "asynchronous": True})
    until(lambda: run.reason and not runner.held)
    recovery.declare_lost(set, utcnow())
    path = server.seen[0].headers["Rota-Callback-Url"].partition("/api/v1")[2]
    anyone("POST", path, {"progress": 40, "message": "halfway"})
    assert (run.state, run.attempt_rows[0].progress) == ("running", "40% halfway")
    anyone("POST", f"{path}x", {"state": "failed"}, 404)
    for _ in range(2):
        anyone("POST", path, {"state": "succeeded"})
    anyone("POST", path, {"state": "failed"}, 409)
    assert run.state == "succeeded"


def test_an_asynchronous_call_that_never_reports_times_out(start, serve):
    run = start(http={"url": serve().url, "asynchronous": True}, timeout=600)
    due = until(lambda: run.attempt_rows and run.attempt_rows[0].callback_due_at)
    recovery.end_unanswered(utcnow())
    assert run.state == "running"
    recovery.end_unanswered(due)
    assert run.state == "timed_out"


@pytest.mark.parametrize(
    ("status", "elsewhere", "state", "bodies"),
    [
        (307, True, "failed", []),
        (301, True, "failed", []),
        (302, True, "succeeded", [b""]),
        (303, True, "succeeded", [b""]),
        (307, False, "succeeded", [b"private"]),
    ],
)
def test_no_body_follows_a_redirect_to_another_server(
    start, serve, status, elsewhere, state, bodies
):
    other = serve()
    first = serve((status, {"Location": other.url if elsewhere else "/moved"}))
    run = start(http={"method": "POST", "url": first.url, "body": "private"}).ended()
    assert (run.state, [each.body for each in first.seen[1:] + other.seen]) == (state, bodies)
    assert state == "succeeded" or "redirects to another server" in run.reason


@pytest.fixture
def secure(app, tmp_path, monkeypatch):
    """An https server whose authority is in ROTA_CA_FILE."""
    authority = Authority(tmp_path)
    monkeypatch.setattr(settings(), "ca_file", authority.ca_file)
    with WebServer(authority) as server:
        server.authority = authority
        yield server


def post(url):
    return {"method": "POST", "url": url, "headers": {"Authorization": "Bearer t"}, "body": "{}"}


def test_a_private_authority_is_trusted_only_once_it_is_named(start, secure, monkeypatch):
    assert start(http={"url": secure.url}).ended().reason == "Answered 200."
    monkeypatch.setattr(settings(), "ca_file", None)
    run = start(name="other", http={"url": secure.url}).ended()
    assert run.state == "failed" and "ROTA_CA_FILE" in run.reason


@pytest.mark.parametrize("status", [301, 302, 303, 307, 308])
def test_a_move_to_https_keeps_the_whole_request(start, serve, secure, status):
    plain = serve((status, {"Location": f"{secure.url}/pay?n=1"}))
    run = start(http=post(f"{plain.url}/pay?n=1")).ended()
    [first], [second] = plain.seen, secure.requests
    assert (second.method, second.body) == ("POST", b"{}")
    for name in ("Authorization", "Content-Type", "Idempotency-Key"):
        assert second.headers[name] == first.headers[name] is not None
    assert (run.state, run.reason) == ("succeeded", "Answered 200, after a redirect to https.")


@pytest.mark.parametrize("status", [302, 303])
@pytest.mark.parametrize("from_http", [False, True])
def test_a_post_is_not_repeated_at_another_page_and_the_run_says_where_it_ended(
    start, serve, secure, status, from_http
):
    redirect = (status, {"Location": f"{secure.url}/login;id=1?state=private"})
    secure.answers["/pay"] = redirect
    run = start(http=post(f"{(serve(redirect) if from_http else secure).url}/pay")).ended()
    last = secure.requests[-1]
    assert (last.method, last.body, last.headers["Content-Type"]) == ("GET", b"", None)
    assert last.headers["Authorization"] == "Bearer t"
    assert run.reason == (
        f"The POST was answered {status}, a redirect, and a GET of {secure.url}/login then "
        "answered 200. If that is a sign-in page, the POST was not carried out."
    )


def test_no_header_follows_a_redirect_from_https_to_http(start, serve, secure):
    plain = serve()
    secure.answers["/"] = (302, {"Location": plain.url})
    start(http=post(secure.url)).ended()
    assert plain.seen[0].headers["Authorization"] is None


def test_no_part_of_a_secret_address_is_shown_after_a_redirect(start, serve, secret):
    server = serve((302, {"Location": "/hunter2/done"}))
    secret("HOOK", f"{server.url}/hunter2/start")
    run = start(http={"url": "{{secrets.HOOK}}"}).ended()
    assert run.reason == f"Answered 200, after a redirect to {server.url}."


@pytest.mark.parametrize(
    ("location", "requests", "cause"),
    [
        ("/again", 6, "It redirects more than 5 times."),
        ("mailto:a@example.com", 1, "It redirects to an address that is not http or https."),
    ],
)
def test_a_redirect_that_leads_nowhere_fails(start, serve, location, requests, cause):
    server = serve(*[(302, {"Location": location})] * 9)
    run = start(http={"url": server.url}).ended()
    assert (run.reason, len(server.seen)) == (f"The call failed: {cause}", requests)


def test_a_password_in_the_address_is_sent_as_utf8(start, serve):
    server = serve()
    start(http={"url": server.url.replace("//", "//me:£€@")}).ended()
    assert base64.b64decode(server.seen[0].headers["Authorization"][6:]).decode() == "me:£€"


@pytest.fixture
def proxy(app, monkeypatch):
    monkeypatch.setattr("socket.getaddrinfo", look_up_test_names())
    with Proxy(authorization="Basic bWU6cHc=") as proxy:
        monkeypatch.setattr(settings(), "proxy", proxy.url.replace("//", "//me:pw@"))
        yield proxy


def test_each_step_goes_through_the_proxy_whose_password_goes_no_further(
    start, serve, secure, proxy
):
    plain = serve((301, {"Location": f"https://service.test:{secure.port}/pay"}))
    url = f"http://service.test:{plain.server_port}/pay"
    assert start(http=post(url.replace("//", "//a:b@"))).ended().state == "succeeded"
    assert [seen.path for seen in proxy.requests] == [url, f"service.test:{secure.port}"]
    [seen] = secure.requests
    assert (seen.body, seen.headers["Proxy-Authorization"]) == (b"{}", None)


def test_the_proxy_itself_may_speak_tls(start, secure, proxy, monkeypatch):
    with Proxy(secure.authority) as proxy:
        monkeypatch.setattr(settings(), "proxy", proxy.url)
        run = start(http={"url": f"https://service.test:{secure.port}"}).ended()
    assert (run.reason, len(proxy.requests)) == ("Answered 200.", 1)


def test_a_redirect_is_checked_before_the_proxy_hears_of_it(start, serve, proxy, monkeypatch):
    monkeypatch.setattr(settings(), "proxy_resolves", True)
    guest, closed = make.person("guest", "developer", teams=["guests"]), serve()
    first = serve((302, {"Location": f"http://service.test:{closed.server_port}"}))
    run = start(guest, http={"url": f"http://outside.test:{first.server_port}"}).ended()
    assert (len(proxy.requests), len(first.seen), closed.seen) == (1, 1, [])
    assert "the worker itself. Only a team that may run commands" in run.reason


def test_a_name_that_cannot_be_checked_is_not_handed_to_the_proxy(start, proxy):
    run = start(http={"url": "http://outside.test"}).ended()
    assert (run.state, proxy.requests) == ("failed", [])
    assert "ROTA_PROXY_RESOLVES" in run.reason


def test_a_proxy_that_refuses_is_named(start, secure, proxy):
    proxy.authorization = "another"
    run = start(http={"url": f"https://service.test:{secure.port}"}).ended()
    assert "The proxy in ROTA_PROXY" in run.reason and "407" in run.reason


def test_the_time_limit_holds_through_the_proxy(start, serve, proxy):
    url = f"http://service.test:{serve().server_port}/drip"
    assert start(http={"url": url}, timeout=1).ended().state == "timed_out"
