"""What an agent can get from the portal, and what it can write there."""

from dataclasses import replace
from datetime import timedelta
from importlib.metadata import version

import pytest
import sqlalchemy as sa

from portal.agent import protocol
from portal.agent.connection import CallFailed
from portal.clock import utcnow
from portal.db import db, transaction
from portal.executor.artifacts import ArtifactChunk
from portal.executor.attempt import ArtifactInfo, AttemptResult, AttemptState
from portal.executor.spool import CHUNK, Output
from portal.runtime import heartbeats
from portal.runtime.heartbeats import Process
from portal.scheduler.runs import planner
from portal.scheduler.runs.attempts import recovery
from portal.scheduler.runs.models import Run
from tests.support import agents, make
from tests.support.agents import HandAgent


def state_of(api, run):
    return api("GET", f"/runs/{run['id']}")["state"]


def test_a_run_goes_from_claim_to_result(api, new_agent, run_of):
    agent, run = new_agent(), run_of()
    [attempt] = agent.claim()
    files = (ArtifactInfo("a.bin", 2, False),)
    agent.report(
        [Output(attempt.attempt_id, 0, b"hi\n")], [ArtifactChunk(attempt.attempt_id, 1, 0, b"ok")]
    )
    agent.finish(attempt, exit_code=0, outputs={"rows": "3"}, artifacts=files)
    done = api("GET", f"/runs/{run['id']}")
    assert (done["state"], done["outputs"]) == ("succeeded", {"rows": "3"})
    assert api("GET", f"/runs/{run['id']}/log") == "hi\n"
    assert api("GET", f"/runs/{run['id']}/artifacts/1") == "ok"
    assert agent.poll().leases == []


def test_it_gets_only_its_pools_runs_and_their_secrets(api, new_agent, run_of):
    for name in ("WANTED", "UNUSED", "ELSEWHERE"):
        api("PUT", f"/secrets/{name}", {"value": f"value of {name}"})
    run_of("elsewhere", pool="default", secrets=["ELSEWHERE"])
    run_of("here", secrets=["WANTED"])
    assert new_agent("stranger", "other").claim() == []
    work = new_agent().poll()
    assert [each.secrets for each in work.attempts] == [{"WANTED": "value of WANTED"}]
    assert protocol.write(work).count(b"value of") == 1


def test_it_cannot_write_to_or_give_back_what_another_holds(api, new_agent, run_of):
    holder, other, run = new_agent("app1"), new_agent("app2"), run_of()
    work = holder.poll()
    [attempt] = work.attempts
    for intruder in (other, holder.restarted()):
        intruder.report([Output(attempt.attempt_id, 0, b"forged")])
        intruder.finish(attempt)
        assert intruder.poll(give_back=work.leases).leases == []
    assert state_of(api, run) == "running"
    assert api("GET", f"/runs/{run['id']}/log") == ""


def test_a_repeated_report_changes_nothing_and_an_ended_run_is_closed(api, new_agent, run_of):
    agent, run = new_agent(), run_of(retries=1, retry_delay=60)
    [attempt] = agent.claim()
    for text in (b"first", b"later"):
        failed = AttemptResult(attempt.attempt_id, AttemptState.FAILED, utcnow(), "Exit code 1.")
        agent.report([Output(attempt.attempt_id, 0, text)], results=[failed])
    agent.finish(attempt)
    assert state_of(api, run) == "waiting"
    assert api("GET", f"/runs/{run['id']}/log") == "first"


def test_a_calls_answer_is_kept_when_its_callback_comes_first(api, new_agent, run_of, client):
    agent, run = new_agent(), run_of(http={"url": "https://example.com", "asynchronous": True})
    [attempt] = agent.claim()
    client.post(attempt.callback_url, json={"state": "succeeded"})
    awaiting = AttemptResult(attempt.attempt_id, AttemptState.AWAITING_CALLBACK, utcnow())
    agent.report([Output(attempt.attempt_id, 0, b"accepted")], results=[awaiting])
    assert (state_of(api, run), api("GET", f"/runs/{run['id']}/log")) == ("succeeded", "accepted")


@pytest.mark.parametrize(
    "change",
    [
        {"state": AttemptState.RUNNING},
        {"state": AttemptState.AWAITING_CALLBACK},
        {"reason": "x" * 1001},
        {"reason": "a\0"},
        {"exit_code": 2**62},
        {"outputs": {"two words": "x"}},
        {"outputs": {"big": "x" * 200_001}},
        {"artifacts": (ArtifactInfo("a\nb", 1, False),)},
        {"at": utcnow().replace(tzinfo=None)},
    ],
)
def test_a_result_that_no_executor_would_give_is_refused(api, new_agent, run_of, change):
    agent, run = new_agent(), run_of()
    [attempt] = agent.claim()
    result = AttemptResult(attempt.attempt_id, AttemptState.SUCCEEDED, utcnow())
    with pytest.raises(CallFailed, match="answered 422"):
        agent.report(results=[replace(result, **change)])
    assert state_of(api, run) == "running"


def test_output_and_artifacts_have_their_limits(new_agent, run_of):
    agent = new_agent()
    run_of()
    key = agent.claim()[0].attempt_id
    for output in (Output(key, -1, b"x"), Output(key, 0, b"x" * (CHUNK + 1))):
        with pytest.raises(CallFailed, match="answered 422"):
            agent.report([output])
    with pytest.raises(CallFailed, match="answered 422"):
        agent.report(artifacts=[ArtifactChunk(key, 101, 0, b"x")])


@pytest.mark.parametrize("days", [-400, 400])
def test_a_result_is_dated_within_its_attempt_whatever_the_agents_clock(
    api, new_agent, run_of, days
):
    agent, run = new_agent(), run_of()
    agent.finish(agent.claim()[0], at=utcnow() + timedelta(days))
    stored = db.session.get(Run, run["id"])
    assert stored.started_at <= stored.finished_at <= utcnow()


def test_a_claim_whose_answer_was_lost_is_given_back_and_starts_once(api, new_agent, run_of):
    agent, run = new_agent(), run_of()
    agent.claim()
    repeat = agent.poll()
    assert (repeat.attempts, len(repeat.leases)) == ([], 1)
    assert agent.poll(0, give_back=repeat.leases).leases == []
    [attempt] = agent.claim()
    assert len(agent.poll(0, give_back=repeat.leases).leases) == 1  # the request came twice
    agent.finish(attempt)
    assert api("GET", f"/runs/{run['id']}")["attempts"] == 1


def test_a_true_outcome_replaces_lost(api, new_agent, run_of):
    agent, run = new_agent(), run_of()
    [attempt] = agent.claim()
    recovery.declare_lost(lambda everyone: everyone, utcnow())
    assert state_of(api, run) == "lost"
    agent.report([Output(attempt.attempt_id, 0, b"late")])
    agent.finish(attempt)
    assert (state_of(api, run), api("GET", f"/runs/{run['id']}/log")) == ("succeeded", "late")


def test_a_cancel_reaches_it(api, new_agent, run_of):
    agent, run = new_agent(), run_of()
    agent.claim()
    api("POST", f"/runs/{run['id']}/cancel")
    assert "admin@example.com" in agent.poll().leases[0].stop_reason


def test_few_agents_are_told_when_a_run_is_due_and_none_gets_it_early(
    admin, new_agent, time_machine
):
    pool = [new_agent(f"app{number}") for number in range(5)]
    now = utcnow().replace(microsecond=0) + timedelta(seconds=1)
    time_machine.move_to(now, tick=False)
    make.job(admin, now, pool="dmz", schedule={"at": now + timedelta(seconds=1)})
    planner.Planner().plan_due(now)
    time_machine.shift(0.1)
    works = [agent.poll() for agent in pool]
    assert [each.attempts for each in works] == [[]] * 5
    assert [round(each.ask_again_in, 3) for each in works] == [0.9, 0.9, 60, 60, 60]
    time_machine.shift(0.899)
    assert pool[0].claim() == []
    time_machine.shift(0.001)
    assert [len(agent.claim()) for agent in pool] == [1, 0, 0, 0, 0]


def test_a_teams_limit_holds_across_agents(admin, new_agent, run_of):
    first, second = new_agent("app1"), new_agent("app2")
    with transaction():
        admin.teams[0].max_running = 1
    run_of("a")
    run_of("b")
    [attempt] = first.claim()
    assert second.claim() == []
    first.finish(attempt)
    assert [each.job_name for each in second.claim()] == ["b"]


def test_a_backlog_behind_a_limit_does_not_make_every_agent_ask_sooner(
    api, new_agent, run_of, time_machine
):
    pool = [new_agent(f"app{number}") for number in range(4)]
    api("PUT", "/system/pools", {"name": "dmz", "max_running": 1})
    for number in range(4):
        run_of(f"job {number}")
    time_machine.move_to(utcnow(), tick=False)
    assert len(pool[0].claim()) == 1
    assert [agent.poll().ask_again_in < 1 for agent in pool] == [True, False, False, False]


def test_a_drained_machine_finishes_its_runs_and_stays_drained(api, new_agent, run_of):
    agent, held = new_agent(), run_of("held")
    [attempt] = agent.claim()
    waiting = run_of("waiting")
    assert api("POST", f"/machines/{agent.machine.id}/drain")["state"] == "drained"
    work = agent.poll()
    assert (work.attempts, work.is_drained, len(work.leases)) == ([], True, 1)
    agent.finish(attempt)
    agent = agent.restarted()
    assert (state_of(api, held), agent.claim()) == ("succeeded", [])
    assert "is drained" in api("GET", f"/runs/{waiting['id']}")["reason"]
    api("POST", f"/machines/{agent.machine.id}/undrain")
    assert len(agent.claim()) == 1


def test_a_revoked_machine_gets_and_writes_nothing_more(api, new_agent, run_of):
    agent, other, held = new_agent("app1"), new_agent("app2"), run_of("held")
    [attempt] = agent.claim()
    spared = run_of("spared")
    other.claim()
    run_of("waiting")
    for _ in range(2):
        assert api("POST", f"/machines/{agent.machine.id}/revoke")["state"] == "revoked"
    for call in (agent.poll, agent.restarted, lambda: agent.finish(attempt)):
        with pytest.raises(CallFailed, match="app1 has been revoked"):
            call()
    lost = api("GET", f"/runs/{held['id']}")
    assert (lost["state"], state_of(api, spared)) == ("lost", "running")
    assert "app1, was revoked" in lost["reason"]
    api("POST", f"/machines/{agent.machine.id}/drain", status=409)


def test_of_two_agents_with_one_credential_the_newer_gets_the_runs(api, new_agent, run_of):
    older, held = new_agent(), run_of("held")
    [attempt] = older.claim()
    newer = older.restarted()
    older.start()  # a request that was delayed
    run_of("next")
    work = older.poll()
    assert (work.is_replaced, work.attempts, len(work.leases)) == (True, [], 1)
    assert [each.job_name for each in newer.claim()] == ["next"]
    older.finish(attempt)
    assert state_of(api, held) == "succeeded"


def test_another_version_is_refused_with_the_reason_but_may_report(app, api, new_agent, run_of):
    agent, run = new_agent(), run_of()
    [attempt] = agent.claim()
    newcomer = HandAgent(app)
    agent.headers = newcomer.headers = {"Rota-Protocol": "99", "Rota-Version": "9.0.0"}
    for call in (agent.poll, agent.start, lambda: newcomer.enrol(agents.token(), "new")):
        with pytest.raises(CallFailed, match=r"The agent is Rota 9.0.0.*Install that release"):
            call()
    [machine] = api("GET", "/machines")["items"]
    assert (machine["state"], "9.0.0" in machine["refusal"]) == ("refused", True)
    agent.finish(attempt)
    assert state_of(api, run) == "succeeded"
    agent.headers = {}
    agent.poll()
    assert api("GET", "/machines")["items"][0]["state"] == "up"


def test_a_portal_that_has_forgotten_the_process_asks_it_to_start_again(new_agent):
    agent = new_agent()
    with transaction():
        db.session.execute(sa.delete(Process))
    with pytest.raises(CallFailed) as caught:
        agent.poll()
    assert caught.value.code == "not_started"
    assert agent.start().claim() == []


def test_the_rows_of_agents_that_are_long_gone_do_not_pile_up(new_agent):
    agent = new_agent()
    with transaction():
        db.session.execute(sa.update(Process).values(seen_at=utcnow() - timedelta(days=8)))
    agent.restarted()
    assert db.session.scalars(sa.select(Process.id)).all() == [agent.machine.process_id]


def test_polls_share_a_write_but_an_old_lease_is_renewed_before_a_claim(new_agent):
    first, second = new_agent("app1"), new_agent("app2")

    def seen_at():
        return db.session.get(Process, second.machine.process_id).seen_at

    first.poll()
    before = seen_at()
    second.poll()
    assert seen_at() == before
    with transaction():
        db.session.execute(sa.update(Process).values(seen_at=before - timedelta(seconds=11)))
    second.poll()
    assert seen_at() > before


def test_the_list_has_each_machines_state_version_load_and_runs(
    api, admin, browse_as, new_agent, run_of
):
    busy, silent, run = new_agent("busy", capacity=4), new_agent("silent"), run_of("ledger")
    busy.claim()
    with transaction():
        its = sa.update(Process).filter_by(id=silent.machine.process_id)
        db.session.execute(its.values(seen_at=utcnow() - timedelta(seconds=13)))
    up, down = api("GET", "/machines")["items"]
    assert (up["state"], up["version"], up["load_average"]) == ("up", version("rota"), 0.5)
    assert up["runs"] == [{"id": run["id"], "job": "ledger"}]
    assert (down["state"], down["load_average"]) == ("down", None)
    assert "1 of 4" in browse_as(admin).get("/machines").text
    system = api("GET", "/system")
    assert "These machines are down or refused: silent." in system["warnings"]
    assert [each["capacity"] for each in system["pools"] if each["name"] == "dmz"] == [4]


def test_an_agent_of_another_version_keeps_its_lease_while_it_has_runs(new_agent, run_of):
    agent = new_agent()
    run_of()
    agent.claim()
    agent.headers = {"Rota-Protocol": "99"}
    with transaction():
        db.session.execute(sa.update(Process).values(seen_at=utcnow() - timedelta(seconds=13)))
    with pytest.raises(CallFailed, match="Install that release"):
        agent.poll()
    assert [each.takes_runs for each in heartbeats.executors()] == [False]
