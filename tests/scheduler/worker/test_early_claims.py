"""A claim that begins shortly before its run is due, and shells that are started for it."""

import threading
from datetime import UTC, datetime, timedelta

import pytest

from portal.accounts import people
from portal.clock import utcnow
from portal.db import db
from portal.executor.backend import ClaimRequest
from portal.scheduler.actions import editing, lifecycle
from portal.scheduler.jobs.models import Job
from portal.scheduler.runs import planner
from portal.scheduler.runs.attempts import claims
from portal.scheduler.runs.enqueue import ReadyRun
from portal.scheduler.worker import sql_backend
from portal.scheduler.worker.look_ahead import ExpectedShells
from portal.scheduler.worker.sql_backend import SqlBackend
from tests.support import make

REQUEST = ClaimRequest(50, 100, 0)


def soon(seconds):
    """A schedule keeps only milliseconds."""
    return datetime.fromtimestamp(round(utcnow().timestamp() + seconds, 2), UTC)


def planned(admin, due, name="job", **body):
    made_at = min(utcnow(), due - timedelta(seconds=1))  # on a busy machine, `due` may have passed
    job = make.job(admin, made_at, name=name, schedule={"at": due}, **body)
    planner.Planner().plan_due(due)
    [run] = make.runs_of(job)
    return job, ReadyRun.of(run, run.ready_at)


@pytest.fixture
def early(app, monkeypatch):
    """A backend whose claims begin so early that a test can act while one waits."""
    monkeypatch.setattr(sql_backend, "CLAIM_EARLY_BY", 60)
    return SqlBackend("tester", ["default"])


def test_a_pause_during_the_wait_returns_only_after_the_run_was_due(app, admin, early, monkeypatch):
    job, ready = planned(admin, due := soon(1.5))
    seen, job_id, claim = {}, job.id, claims._claim

    def pause():
        with app.app_context():
            its = db.session.get_one(Job, job_id)
            seen["before"] = [run.state for run in make.runs_of(its)], utcnow()
            lifecycle.pause(people.by_email("admin@example.com"), its, lifecycle.Pause(), utcnow())
            seen["paused_at"] = utcnow()

    def claim_and_pause(*args):
        claimed = claim(*args)
        pausing.start()
        return claimed

    pausing = threading.Thread(target=pause)
    monkeypatch.setattr(claims, "_claim", claim_and_pause)
    early.add_ready([ready])
    assert len(early.claim(REQUEST).attempts) == 1
    assert utcnow() >= due
    pausing.join()
    states, looked_at = seen["before"]
    assert states == ["scheduled"] or looked_at >= due
    assert seen["paused_at"] >= due
    assert make.runs_of(job)[0].started_at == due


@pytest.mark.parametrize("change", ["pause", "edit"])
def test_a_change_after_the_worker_has_read_a_run_still_counts(admin, early, change):
    due = soon(1)
    (job, first), (_, second) = (planned(admin, due, name, command="old") for name in "ab")
    early.add_ready([first, second])
    if change == "pause":
        lifecycle.pause(admin, job, lifecycle.Pause(), utcnow())
    else:
        editing.edit(admin, job, {"command": "new"}, utcnow())
        early.add_ready([ReadyRun.of(run, due) for run in make.runs_of(job) if run.ready_at])
    scripts = {each.job_name: each.program.script for each in early.claim(REQUEST).attempts}
    assert scripts == {"b": "old"} | ({"a": "new"} if change == "edit" else {})


def test_only_a_claim_that_follows_a_rest_begins_early(admin, early):
    first, second = (planned(admin, soon(seconds), str(seconds))[1] for seconds in (0.5, 30))
    early.add_ready([first, second])
    assert [each.run_id for each in early.claim(REQUEST).attempts] == [first.id]
    later = early.claim(REQUEST)
    assert later.attempts == [] and 0 < later.ask_again_in < 30


def test_shells_are_expected_only_for_commands_outside_a_sandbox(admin):
    due, backend = soon(50), SqlBackend("tester", ["default"])
    bodies = [{}, {}, {"http": {"url": "http://example.com/"}}, {"box": {}}]
    ready = [planned(admin, due, f"job{n}", **body)[1] for n, body in enumerate(bodies)]
    backend.add_ready(ready)
    backend.add_ready(ready)
    assert backend.claim(REQUEST).expected == [(None, 2)]
    db.session.execute(db.text("UPDATE grants SET account = '\\:sandbox'"))
    db.session.commit()
    (other := SqlBackend("other", ["default"])).add_ready(ready)
    assert other.claim(REQUEST).expected == []


def test_runs_are_claimed_on_time_when_looking_ahead_fails(admin, early, monkeypatch):
    due = soon(0.5)
    ready = [planned(admin, due, name)[1] for name in ("one", "two")]
    monkeypatch.setattr(ExpectedShells, "add", lambda *_: 1 / 0)
    monkeypatch.setattr(sql_backend, "utcnow", lambda: due - timedelta(seconds=1))
    early.add_ready(ready)
    assert len(early.claim(REQUEST).attempts) == 2


def test_a_claim_that_failed_after_its_commit_shows_in_the_heartbeat(admin, monkeypatch):
    monkeypatch.setattr(sql_backend, "IN_DOUBT_FOR", 0)
    backend, claim = SqlBackend("tester", ["default"]), claims.claim
    assert backend.heartbeat() == []
    backend.add_ready([planned(admin, due := soon(0.3))[1]])
    monkeypatch.setattr("portal.scheduler.worker.ready_runs.utcnow", lambda: due)
    monkeypatch.setattr(claims, "claim", lambda *args: claim(*args) and 1 / 0)
    with pytest.raises(ZeroDivisionError):
        backend.claim(REQUEST)
    assert len(backend.heartbeat()) == 1
