import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from portal.clock import utcnow
from portal.runs import sweeps
from tests.support import make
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
    assert [attempt.reason for attempt in run.tries] == ["Answered 503.", "Answered 200."]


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
    assert (run.state, run.reason) == ("failed", "The call failed: Connection refused.")


def test_loopback_is_closed_to_a_team_that_cannot_run_commands(start, serve):
    server, guest = serve(), make.person("guest", "developer", teams=["guests"])
    run = start(guest, http={"url": server.url.replace("127.0.0.1", "localhost")}).ended()
    assert (run.state, server.seen) == ("failed", [])
    assert "the worker itself" in run.reason


def test_an_asynchronous_call_stays_open_until_it_reports(start, serve, runner, api_as):
    server, anyone = serve((202, {})), api_as()
    run = start(http={"url": server.url, "asynchronous": True})
    until(lambda: run.reason and not runner.held)
    sweeps.declare_lost(set, utcnow())
    path = server.seen[0].headers["Rota-Callback-Url"].partition("/api/v1")[2]
    anyone("POST", path, {"progress": 40, "message": "halfway"})
    assert (run.state, run.tries[0].progress) == ("running", "40% halfway")
    anyone("POST", f"{path}x", {"state": "failed"}, 404)
    for _ in range(2):
        anyone("POST", path, {"state": "succeeded"})
    anyone("POST", path, {"state": "failed"}, 409)
    assert run.state == "succeeded"


def test_an_asynchronous_call_that_never_reports_times_out(start, serve):
    run = start(http={"url": serve().url, "asynchronous": True}, timeout=600)
    due = until(lambda: run.tries and run.tries[0].answer_by)
    sweeps.end_unanswered(utcnow())
    assert run.state == "running"
    sweeps.end_unanswered(due)
    assert run.state == "timed_out"


@pytest.mark.parametrize(
    ("status", "elsewhere", "state", "bodies"),
    [
        (307, True, "failed", []),
        (302, True, "failed", []),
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
