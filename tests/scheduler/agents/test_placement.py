"""Jobs for one machine, and for every machine."""

from datetime import timedelta

import pytest
import sqlalchemy as sa

from portal.agent.connection import CallFailed
from portal.alerts import monitors
from portal.alerts.models import Incident
from portal.clock import utcnow
from portal.db import db, transaction
from portal.executor.attempt import AttemptState
from portal.runtime.heartbeats import Process
from portal.scheduler.agents import absences
from portal.scheduler.jobs.models import Mode
from portal.scheduler.runs.attempts import claims, recovery
from portal.scheduler.runs.models import Run
from portal.scheduler.runs.placement import Claimer
from portal.scheduler.runs.resources import dispatch
from portal.scheduler.worker import sweep
from portal.scheduler.workflow import engine
from tests.support import make


def go_down(agent):
    with transaction():
        its = sa.update(Process).filter_by(id=agent.machine.process_id)
        db.session.execute(its.values(seen_at=utcnow() - timedelta(minutes=1)))


def scheduler_acts(*silent):
    """It acts two seconds from now, with these agents known to have been silent for a lease."""
    later, gone = utcnow() + timedelta(seconds=2), {each.machine.process_id for each in silent}
    for _ in range(2):
        absences.open_fan_outs(later)
        absences.keep_back(later)
        absences.fail_items(lambda ids: ids & gone, later)
        while engine.act_on_next(utcnow()):
            pass


def results(run):
    db.session.expire_all()
    items = db.session.scalars(sa.select(Run).filter_by(box_run_id=run["id"]).order_by(Run.id))
    return {each.machine: (each.state, each.reason) for each in items}


def read(api, run):
    while engine.act_on_next(utcnow()):
        pass
    return api("GET", f"/runs/{run['id']}")


def test_only_the_named_machine_starts_it(new_agent, run_of):
    named, other = new_agent("app1"), new_agent("app2")
    run = run_of(machine="APP1")
    assert run["machine"] == "app1"
    assert other.claim() == []
    assert sweep.overdue(["dmz"], utcnow() + timedelta(seconds=5)) == []
    assert claims.claim(Claimer("worker", ["dmz"]), [run["id"]], utcnow()).attempts == []
    assert len(named.claim()) == 1


def test_its_own_runs_and_the_pools_share_an_agents_room(new_agent, run_of):
    agent = new_agent()
    for name, machine in (("any", None), ("any too", None), ("own", "app1")):
        run_of(name, machine=machine)
    assert [each.job_name for each in agent.claim(2)] == ["own", "any"]


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ({"machine": "ap1"}, "There is no machine ap1. The pool dmz has app1."),
        ({"machine": "ap1", "pool": "default"}, "The pool default has none."),
        ({"machine": "app1", "pool": "default"}, "The machine app1 is in the pool dmz"),
        ({"machine": "app1", "on_every_machine": True}, "has no machine or for_each"),
        ({"for_each": ["a"], "on_every_machine": True}, "has no machine or for_each"),
        ({"command": None, "box": {}, "machine": "app1"}, "A box runs nothing itself"),
    ],
)
def test_a_job_that_could_never_be_placed_is_refused(api, new_agent, body, message):
    new_agent("app1")
    job = {"name": "job", "command": "true", "pool": "dmz"} | body
    assert message in api("POST", "/jobs", job, 422)["message"]


def test_a_run_waits_for_its_machine_says_why_and_raises_an_alert(api, new_agent, run_of):
    agent = new_agent("app1")
    new_agent("app2")
    run = run_of(machine="app1")
    go_down(agent)
    scheduler_acts(agent)
    assert read(api, run)["reason"] == "The machine app1 is down."
    monitors.check(utcnow() + timedelta(seconds=31))
    [incident] = db.session.scalars(sa.select(Incident))
    assert incident.title == "Runs are waiting for the machine app1"
    assert len(agent.claim()) == 1
    monitors.check(utcnow())
    assert incident.closed_at


def test_a_rebuilt_machine_takes_its_jobs_back(api, new_agent, run_of):
    old = new_agent("app1")
    run = run_of(machine="app1")
    api("POST", f"/machines/{old.machine.id}/revoke")
    assert read(api, run)["reason"] == "The pool dmz has no machine app1 any more."
    api("PATCH", f"/jobs/{run['job_id']}", {"description": "It can still be edited."})
    assert len(new_agent("app1").claim()) == 1


def test_an_edit_moves_a_waiting_run(api, new_agent, run_of):
    first, second = new_agent("app1"), new_agent("app2")
    run = run_of(machine="app1")
    api("PATCH", f"/jobs/{run['job_id']}", {"machine": "app2"})
    assert (first.claim(), len(second.claim())) == ([], 1)


def test_every_machine_of_the_pool_runs_it_once(api, new_agent, run_of):
    pool = [new_agent("app1"), new_agent("app2")]
    stranger, run = new_agent("other", "other"), run_of(on_every_machine=True)
    assert pool[0].claim() == stranger.claim() == []
    for agent in pool:
        [attempt] = agent.claim()
        assert attempt.item == agent.machine.name
        assert read(api, run)["state"] == "running"
        agent.finish(attempt)
    assert (read(api, run)["state"], read(api, run)["item_count"]) == ("succeeded", 2)


def test_a_machine_that_cannot_run_it_has_a_result_too(api, new_agent, run_of):
    pool = {name: new_agent(name) for name in ("up", "down", "restarting", "drained", "revoked")}
    go_down(pool["down"])
    go_down(pool["restarting"])
    api("POST", f"/machines/{pool['drained'].machine.id}/drain")
    run = run_of(on_every_machine=True)
    pool["up"].claim()
    api("POST", f"/machines/{pool['revoked'].machine.id}/revoke")
    scheduler_acts(pool["down"])
    for agent in (pool["up"], pool["restarting"].restarted()):
        agent.finish(*agent.claim())
    assert read(api, run)["state"] == "failed"
    failed = "failed", "It could not start. "
    assert results(run) == {
        "up": ("succeeded", None),
        "restarting": ("succeeded", None),
        "down": (failed[0], f"{failed[1]}The machine down is down."),
        "drained": (
            failed[0],
            f"{failed[1]}The machine drained is drained. An admin can undo that.",
        ),
        "revoked": (failed[0], f"{failed[1]}The pool dmz has no machine revoked any more."),
    }


def test_it_ends_though_every_machine_is_down_and_a_rerun_mends_it(api, new_agent, run_of):
    agent = new_agent()
    go_down(agent)
    run = run_of(on_every_machine=True)
    scheduler_acts(agent)
    assert read(api, run)["state"] == "failed"
    api("POST", f"/runs/{run['id']}/rerun-failures")
    agent.finish(*agent.claim())
    assert read(api, run)["state"] == "succeeded"


def test_with_no_machines_it_fails_and_does_not_pass_for_done(api, new_agent, run_of):
    run = run_of(on_every_machine=True)
    scheduler_acts()
    assert read(api, run)["state"] == "failed"
    assert "The pool dmz has no machines" in read(api, run)["reason"]


def test_the_scheduler_starts_no_attempt_of_its_own(api, new_agent, run_of):
    new_agent()
    run = run_of(on_every_machine=True)
    api("PATCH", f"/jobs/{run['job_id']}", {"on_every_machine": False})
    scheduler_acts()
    assert read(api, run)["state"] == "waiting"


def test_a_machines_item_stays_on_it_through_a_retry_an_edit_and_a_rerun(api, new_agent, run_of):
    first, second = new_agent("app1"), new_agent("app2")
    run = run_of(on_every_machine=True, retries=1, retry_delay=0)
    first.claim()
    api("PATCH", f"/jobs/{run['job_id']}", {"on_every_machine": False})
    first.finish(*first.claim())
    for _ in range(2):
        assert first.claim() == []
        [attempt] = second.claim()
        second.finish(attempt, AttemptState.FAILED)
    for path in (f"/runs/{run['id']}/rerun-failures", f"/runs/{attempt.run_id}/rerun"):
        read(api, run)
        api("POST", path)
        assert first.claim() == []
        [again] = second.claim()
        api("POST", f"/runs/{again.run_id}/cancel")
        second.finish(again, AttemptState.CANCELLED)


def test_a_plan_checks_the_machine_as_the_form_does(api, new_agent):
    new_agent("app1")

    def plan(machine):
        text = f"jobs: [{{name: a, command: x, pool: dmz, machine: {machine}}}]"
        body = {"files": [{"name": "jobs.yaml", "text": text}], "source": "git"}
        return api.client.post("/api/v1/plan", json=body, headers=api.headers).text

    assert "There is no machine" in plan("app9")
    assert "There is no machine" not in plan("app1")


def test_the_form_keeps_the_machine_and_drops_it_for_a_box(admin, api, browse_as, new_agent):
    new_agent("app1")
    form = {
        "command": "true",
        "pool": "dmz",
        "machine": "app1",
        "schedule": "none",
        "timeout": "1h",
    }
    for kind in ("command", "box"):
        saved = browse_as(admin).submit("/jobs/new", form | {"name": kind, "kind": kind})
        assert saved.status_code == 303, saved.text
    machines = {job["name"]: job["machine"] for job in api("GET", "/jobs")["items"]}
    assert machines == {"command": "app1", "box": None}


@pytest.mark.parametrize("place", [{}, {"machine": "app2"}])
def test_a_machine_that_is_down_keeps_no_resource_from_the_rest_of_its_pool(
    api, new_agent, run_of, time_machine, place
):
    down, up = new_agent("app1"), new_agent("app2")
    api("PUT", "/resources/ledger", {"units": 1})
    needs = {"resources": {"ledger": 1}}
    run_of("holder", **needs)
    [holder] = up.claim()
    run_of("first", machine="app1", **needs)
    run_of("second", **place, **needs)
    assert down.claim() == up.claim() == []
    up.finish(holder)
    assert up.claim() == []
    time_machine.move_to(utcnow() + dispatch.PATIENCE)
    dispatch.sweep(utcnow())
    [second] = up.claim()
    assert second.job_name == "second"
    up.finish(second)
    assert [each.job_name for each in down.claim()] == ["first"]


@pytest.mark.parametrize(
    ("mode", "state", "reason"),
    [
        (Mode.ICE, "skipped", "on ice"),
        (Mode.NO_EXEC, "succeeded", "No-exec"),
        (Mode.HOLD, "waiting", "on hold"),
    ],
)
def test_a_jobs_mode_applies_while_its_machine_is_down(api, admin, new_agent, mode, state, reason):
    go_down(agent := new_agent())
    at = utcnow() + timedelta(seconds=1)
    job = make.job(admin, utcnow(), pool="dmz", machine="app1", schedule={"at": at})
    with transaction():
        job.mode = mode
    scheduler_acts(agent)
    run = read(api, {"id": db.session.scalars(sa.select(Run.id)).one()})
    assert (run["state"], reason in run["reason"]) == (state, True)


def test_a_machine_may_be_down_during_a_maintenance_window(api, new_agent, run_of):
    agent = new_agent()
    everywhere = run_of("everywhere", on_every_machine=True)
    agent.claim()
    run_of("here", machine="app1")
    ends_at = (utcnow() + timedelta(hours=1)).isoformat()
    api("POST", "/system/maintenance", {"pool": "dmz", "ends_at": ends_at, "reason": "Patches"})
    go_down(agent)
    scheduler_acts(agent)
    assert results(everywhere)["app1"][0] == "waiting"
    monitors.check(utcnow() + timedelta(seconds=40))
    assert db.session.scalars(sa.select(Incident)).all() == []


def test_an_item_that_is_lost_with_its_machine_can_still_get_its_true_outcome(
    api, new_agent, run_of
):
    agent, run = new_agent(), run_of(on_every_machine=True, safe_to_repeat=True)
    agent.claim()
    [attempt] = agent.claim()
    go_down(agent)
    recovery.declare_lost(lambda everyone: everyone, utcnow())
    scheduler_acts(agent)
    state, reason = results(run)["app1"]
    assert (state, "the outcome is unknown" in reason) == ("lost", True)
    assert read(api, run)["state"] == "failed"
    agent.finish(attempt)
    assert read(api, run)["state"] == "succeeded"


def test_an_item_whose_retry_cannot_start_keeps_the_cause_of_its_failure(new_agent, run_of):
    agent, run = new_agent(), run_of(on_every_machine=True, retries=1, retry_delay=0)
    agent.claim()
    agent.finish(*agent.claim(), AttemptState.FAILED, reason="Exit code 3.")
    go_down(agent)
    scheduler_acts(agent)
    reason = "Exit code 3. Attempt 2 could not start. The machine app1 is down."
    assert results(run) == {"app1": ("failed", reason)}


def test_an_item_of_a_list_does_not_stand_for_the_machine_of_its_name(api, new_agent, run_of):
    first, second = new_agent("app1"), new_agent("app2")
    run = run_of(machine="app1", for_each=["app1", "app2"])
    first.claim()
    go_down(first)
    scheduler_acts(first)
    api("PATCH", f"/jobs/{run['job_id']}", {"machine": "app2"})
    attempts = second.claim()
    assert [each.item for each in attempts] == ["app1", "app2"]
    for attempt in attempts:
        second.finish(attempt, AttemptState.FAILED)
    read(api, run)
    api("PATCH", f"/jobs/{run['job_id']}", {"machine": "app1"})
    api("POST", f"/runs/{run['id']}/rerun-failures")
    assert [each.item for each in first.claim()] == ["app1", "app2"]


def test_the_scheduler_takes_no_item_for_a_fan_out(api, new_agent, run_of):
    agent, run = new_agent(), run_of(for_each=["*"])
    agent.claim()
    api("PATCH", f"/jobs/{run['job_id']}", {"for_each": None, "on_every_machine": True})
    scheduler_acts()
    assert db.session.scalar(sa.select(sa.func.max(Run.attempts))) == 0


def test_an_item_does_not_wait_for_an_agent_of_the_wrong_version(new_agent, run_of):
    agent, run = new_agent(), run_of(on_every_machine=True)
    agent.headers = {"Rota-Protocol": "99"}
    with pytest.raises(CallFailed):
        agent.poll()
    scheduler_acts()
    assert results(run)["app1"][0] == "failed"
