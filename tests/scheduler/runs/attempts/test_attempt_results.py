import pytest

from portal.clock import utcnow
from portal.scheduler.actions import lifecycle, manual_runs
from portal.scheduler.runs.admission import wait_reasons
from portal.scheduler.runs.admission.wait_reasons import WaitReasons
from portal.scheduler.runs.attempts import recovery
from portal.scheduler.runs.models import RunState
from tests.support import make
from tests.support.make import at, end, runs_of, story, tick


def started(user, **body):
    job = make.job(user, **body)
    manual_runs.run_ad_hoc(user, job, manual_runs.AdHoc(), at(0))
    return job, *tick(at(0))


def test_retries_back_off_and_run_out(admin):
    job, work = started(admin, retries=2, retry_delay=10)
    end(work, at(1), RunState.FAILED)
    assert "Attempt 2 follows after 10 seconds" in WaitReasons(at(2))(runs_of(job)[0])
    assert tick(at(10.9)) == []
    end(*tick(at(11)), at(12), RunState.TIMED_OUT)
    assert tick(at(31.9)) == []
    end(*tick(at(32)), at(33), RunState.FAILED, exit_code=4)
    [run] = runs_of(job)
    assert (run.state, run.attempts, run.exit_code, run.started_at) == ("failed", 3, 4, at(0))
    assert run.duration == 3  # the waits between its attempts are not counted
    assert [event.state for event in run.events] == ["running", "waiting"] * 2 + [
        "running",
        "failed",
    ]


def test_a_cancelled_run_is_not_retried(admin):
    job, work = started(admin, retries=2)
    manual_runs.cancel(admin, runs_of(job)[0], at(1))
    end(work, at(2), RunState.FAILED)
    assert story(job) == [(0, "failed")]


def test_a_deleted_job_is_not_retried(admin):
    job, work = started(admin, retries=2)
    lifecycle.delete(admin, job, at(1))
    end(work, at(2), RunState.FAILED)
    assert story(job) == [(0, "failed")]


def test_an_outcome_that_is_sent_twice_counts_once(admin):
    job, work = started(admin)
    end(work, at(1))
    end(work, at(2), RunState.FAILED)
    assert story(job) == [(0, "succeeded")]


def test_a_dead_workers_run_is_lost_and_not_repeated_until_its_true_outcome_comes(admin):
    job, work = started(admin, retries=3)
    recovery.declare_lost(set, at(20))
    assert (tick(at(1000)), story(job)) == ([], [(0, "lost")])
    end(work, at(1001))
    assert story(job) == [(0, "succeeded")]


def test_a_returning_worker_cannot_overwrite_a_newer_attempt(admin):
    job, old = started(admin, safe_to_repeat=True)
    recovery.declare_lost(set, at(20))
    [new] = tick(at(20))
    end(old, at(21), RunState.FAILED)
    assert story(job) == [(0, "running")]
    end(new, at(22))
    [run] = runs_of(job)
    assert (run.state, [attempt.state for attempt in run.attempt_rows]) == (
        "succeeded",
        ["failed", "succeeded"],
    )


def test_a_payload_that_keeps_killing_workers_is_given_up(admin):
    job, _ = started(admin, safe_to_repeat=True)
    for second in range(1, 10):
        recovery.declare_lost(set, at(second))
        tick(at(second))
    assert [(run.state, run.attempts) for run in runs_of(job)] == [("lost", 4)]


def test_a_late_run_records_why(admin):
    job = make.job(admin, schedule={"every": 4})
    wait_reasons.record_late_runs(at(7))
    run = runs_of(job)[0]
    assert (run.state, run.events[0].note) == (
        "waiting",
        "No worker is running in the pool default.",
    )


@pytest.mark.parametrize("change", ["none", "replaced", "deleted"])
def test_a_callback_counts_whatever_has_become_of_the_runs_secret(admin, api, change):
    api("PUT", "/secrets/KEY", {"value": "first-value"})
    call = {"url": "http://127.0.0.1:1/{{secrets.KEY}}", "asynchronous": True}
    job, now = make.job(admin, utcnow(), http=call), utcnow()
    manual_runs.run_ad_hoc(admin, job, manual_runs.AdHoc(), now)
    [work] = tick(now)
    api("PATCH", f"/jobs/{job.id}", {"command": "true"})
    if change != "none":
        api("PUT" if change == "replaced" else "DELETE", "/secrets/KEY", {"value": "second-value"})
    key = work.callback_url.rpartition("/")[2]
    api("POST", f"/callbacks/{key}", {"state": "succeeded", "message": "Got first-value"})
    [run] = runs_of(job)
    assert (run.state, run.reason[:24]) == (
        "succeeded",
        "Got ***" if change == "none" else "Its message is not shown",
    )
