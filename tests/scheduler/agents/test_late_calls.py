"""Requests that arrive after the agent has given up on them, and answers that never arrive."""

import pytest
import urllib3

from portal.agent import remote_backend
from portal.agent.connection import CallFailed
from portal.agent.protocol import Answer
from portal.agent.remote_backend import RemoteBackend
from portal.executor.abilities import Abilities
from portal.executor.backend import ClaimRequest
from portal.executor.spool import Output


def test_a_late_report_does_not_shorten_the_output_that_its_repeat_brought(api, new_agent, run_of):
    agent, run = new_agent(), run_of()
    key = agent.claim()[0].attempt_id
    for start, data in ((0, b"one"), (0, b"one two"), (7, b" three"), (0, b"one")):
        agent.report([Output(key, start, data)])
    assert api("GET", f"/runs/{run['id']}/log") == "one two three"


def test_a_late_poll_claims_nothing_for_an_agent_that_has_exited(new_agent, run_of):
    agent = new_agent()
    agent.connection.call("stop", None, Answer)
    run_of()
    assert agent.claim() == []
    assert len(agent.restarted().claim()) == 1


def test_an_agent_that_hears_no_answers_leaves_the_runs_to_others(new_agent, run_of, monkeypatch):
    monkeypatch.setattr(remote_backend, "POLL_EVERY", 0)
    deaf, other = new_agent("app1").connection, new_agent("app2")
    backend, wanted = RemoteBackend(deaf, 10, Abilities()), ClaimRequest(10, 10, 0)
    backend.start()
    passed_on = deaf._manager.request

    def swallow_the_answer(*arguments, **options):
        passed_on(*arguments, **options)
        return urllib3.HTTPResponse(b"", status=504)

    deaf._manager.request = swallow_the_answer
    for name in ("first", "second"):
        with pytest.raises(CallFailed):
            backend.claim(wanted)
        run_of(name)
    assert len(other.claim()) == 2
    deaf._manager.request = passed_on
    run_of("third")
    assert backend.claim(wanted).ask_again_in <= 0
    assert len(backend.claim(wanted).attempts) == 1
