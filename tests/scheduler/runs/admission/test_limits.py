from concurrent.futures import ThreadPoolExecutor

import pytest

from portal.clock import utcnow
from portal.db import db, transaction
from portal.executor.attempt import AttemptResult, AttemptState
from portal.runtime.heartbeats import Heartbeat, ProcessKind
from portal.scheduler.actions import manual_runs, pools
from portal.scheduler.background_loops import TASKS
from portal.scheduler.runs.admission import circuit_breakers
from portal.scheduler.runs.admission.wait_reasons import WaitReasons
from portal.scheduler.runs.attempts import attempt_results, claims
from portal.scheduler.runs.placement import Claimer
from portal.tasks import runner
from tests.support import make
from tests.support.make import at, end, runs_of, tick


def ask(user, job, count, now=make.T0):
    return [manual_runs.run_ad_hoc(user, job, manual_runs.AdHoc(), now) for _ in range(count)]


@pytest.mark.parametrize("whose", ["team", "pool"])
def test_a_limit_holds_between_racing_workers(app, admin, whose):
    with transaction():
        admin.teams[0].max_running = 3 if whose == "team" else None
    pools.limit_pool(
        admin,
        pools.PoolLimit(name="default", max_running=3 if whose == "pool" else None),
        at(0),
    )
    runs = [ask(admin, make.job(admin, name=f"j{n}"), 1)[0] for n in range(12)]

    def claim(run_id):
        with app.app_context():
            return claims.claim(Claimer("w", ["default"]), [run_id], at(1)).attempts

    with ThreadPoolExecutor(12) as pool:
        started = [work for works in pool.map(claim, [run.id for run in runs]) for work in works]
    assert len(started) == 3
    Heartbeat(ProcessKind.WORKER, ["default"], 100).beat()
    db.session.expire_all()
    assert "at its limit of 3 runs" in WaitReasons(at(1))(
        next(run for run in runs if run.state == "waiting")
    )
    end(started[0], at(2))
    assert len(tick(at(2))) == 1


def test_beyond_the_backlog_a_new_run_is_refused_and_none_is_dropped(app, api, monkeypatch):
    monkeypatch.setattr(app.config["ROTA"], "max_backlog", 3)
    job = api("POST", "/jobs", {"name": "j", "command": "true"})["id"]
    answers = [api.client.post(f"/api/v1/jobs/{job}/run", headers=api.headers) for _ in range(4)]
    assert [each.status_code for each in answers] == [202, 202, 202, 429]
    assert answers[-1].headers["Retry-After"] and len(api("GET", f"/jobs/{job}/runs")["items"]) == 3


def test_a_breaker_holds_calls_probes_with_one_and_resumes(admin):
    job = make.job(admin, http={"url": "https://down.example.com/x"}, overlap="allow")

    def answer(work, now, up):
        outcome = AttemptResult(
            work.attempt_id,
            AttemptState.SUCCEEDED if up else AttemptState.FAILED,
            now,
            "",
            host_is_up=up,
        )
        attempt_results.record([outcome], now)

    ask(admin, job, 5)
    for work in tick(at(0)):
        answer(work, at(1), False)
    ask(admin, job, 3, at(2))
    assert tick(at(2)) == []
    assert runs_of(job)[-1].reason == "Calls to down.example.com are held back while it is down."
    [probe] = tick(at(6))
    answer(probe, at(7), True)
    circuit_breakers.release_recovered(at(7))
    assert len(tick(at(7))) == 2


def test_a_claim_that_its_worker_never_heard_of_is_given_back(admin):
    job = make.job(admin)
    ask(admin, job, 1)
    tick(at(0))
    claims.give_back("worker", claims.leases_of("worker"), at(1))
    assert [work.number for work in tick(at(1))] == [1]


def test_a_long_request_answers_at_once_and_tells_its_owner(admin, api, browse_as):
    job = make.job(admin, utcnow(), schedule={"cron": "* * * * *"})
    asked = api(
        "POST",
        f"/jobs/{job.id}/backfill",
        {"start": "2020-01-01T00:00:00Z", "end": "2020-01-01T01:59:00Z"},
        202,
    )
    task = f"/tasks/{asked['task']['id']}"
    assert "Being processed" in browse_as(admin).get(task).text
    assert runner.work_on_next(TASKS, utcnow())
    assert "is under way: 0 of" in browse_as(admin).get(f"/jobs/{job.id}").text
    assert api("GET", task).items() >= {"state": "done", "done": 120, "total": 120}.items()
    assert sum(run.trigger == "backfill" for run in runs_of(job)) == 120
