"""Calls that need the portal too are in scheduler/worker/test_calls.py."""

from datetime import timedelta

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
