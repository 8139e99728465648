"""Calls that need the portal too are in scheduler/worker/test_calls.py."""

import json
from datetime import date, timedelta

import pytest

from tests.support.http import WebServer
from tests.support.waiting import free_port


@pytest.fixture
def server():
    with WebServer() as server:
        yield server


def test_an_answer_is_the_outcome_and_shows_that_the_host_is_up(start, server):
    run = start(http={"url": server.url}).ended()
    assert (run.state, run.reason, run.host_is_up) == ("succeeded", "Answered 200.", True)


def test_a_refused_connection_shows_that_the_host_is_down(start):
    run = start(http={"url": f"http://127.0.0.1:{free_port()}/"}).ended()
    assert (run.state, run.host_is_up) == ("failed", False)


def test_loopback_needs_a_grant(start, server):
    run = start(http={"url": server.url}, grant=None).ended()
    assert (run.state, run.host_is_up) == ("failed", None)
    assert "the worker itself" in run.reason


@pytest.mark.parametrize("timeout", [600, None])
def test_an_asynchronous_call_awaits_its_callback_until_its_time_limit(start, server, timeout):
    run = start(http={"url": server.url, "asynchronous": True}, timeout=timeout).ended()
    assert run.state == "awaiting_callback"
    assert run.callback_due_at == (timeout and run.started_at + timedelta(seconds=timeout))


def test_a_call_is_filled_in_with_its_date_item_and_inputs(start, server):
    call = {
        "method": "POST",
        "url": server.url + "/{{date:%Y%m%d}}/{{item}}",
        "headers": {"X-Region": "{{item}}"},
        "body": '{"day": "{{date}}", "rows": {{inputs.ROWS}}, "as": "{{item}} {{name}}"}',
    }
    start(http=call, item='東/"', inputs={"ROWS": "12"}, business_date=date(2027, 3, 2)).ended()
    [seen] = server.requests
    assert seen.path == "/20270302/%E6%9D%B1%2F%22"
    assert seen.headers["X-Region"].encode("latin-1").decode() == '東/"'
    assert seen.headers["Content-Type"] == "application/json"
    assert json.loads(seen.body) == {"day": "2027-03-02", "rows": 12, "as": '東/" {{name}}'}


@pytest.mark.parametrize(
    ("status", "answer", "state", "outputs", "reason"),
    [
        (200, b'{"rows": 3, "token": "t"}', "succeeded", {"rows": "3"}, ""),
        (200, b'{"count": 3}', "failed", {}, "has no field rows, for the output rows."),
        (200, b"<html>", "failed", {}, "is not JSON, so it cannot give rows."),
        (200, b'{"rows": {"k": "hunter2"}}', "failed", {}, "The output rows holds a secret"),
        (200, b" " * 2_000_001, "failed", {}, "over the limit of 2,000,000 bytes"),
        (500, b'{"rows": 0}', "failed", {"rows": "0"}, ""),
        (500, b"<html>", "failed", {}, ""),
    ],
    ids=range(7),
)
def test_an_answer_gives_the_named_fields(start, server, status, answer, state, outputs, reason):
    server.answers["/"] = (status, {}, answer)
    call = {"url": server.url + "/", "outputs": ["rows"]}
    run = start(http=call, secrets={"KEY": "hunter2"}).ended()
    assert (run.state, run.outputs, run.host_is_up) == (state, outputs, True)
    assert reason in run.reason if reason else run.reason == f"Answered {status}."
