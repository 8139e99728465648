"""A worker's executor, served from SQL."""

import errno
import os
from pathlib import Path

import pytest
import sqlalchemy as sa

from portal.accounts import teams
from portal.clock import utcnow
from portal.db import db, settings
from portal.executor import executor as runner_module
from portal.executor import shell
from portal.executor.attempt import AttemptResult, AttemptState
from portal.executor.executor import Executor
from portal.executor.spool import Output
from portal.runtime.breakers import Breaker
from portal.scheduler.actions import backfills, manual_runs
from portal.scheduler.runs.attempts import attempt_results, output
from portal.scheduler.worker.sql_backend import SqlBackend
from portal.scheduler.worker.startup import this_host
from tests.support import make
from tests.support.make import at, runs_of, tick
from tests.support.waiting import until

on_sqlite = pytest.mark.parametrize("backend", ["sqlite"])


def asked(admin, **body):
    job = make.job(admin, **body)
    manual_runs.run_ad_hoc(admin, job, manual_runs.AdHoc(), at(0))
    return job


def test_a_call_that_awaits_its_callback_cannot_be_given_back(admin):
    job = asked(admin, http={"url": "http://127.0.0.1:1/", "asynchronous": True})
    [work], backend = tick(at(0), "tester"), SqlBackend("tester", ["default"])
    leases = backend.heartbeat()
    answered = AttemptResult(work.attempt_id, AttemptState.AWAITING_CALLBACK, at(1), "Answered.")
    backend.finish([answered], [])
    assert backend.heartbeat(give_back=leases) == []
    assert [(run.state, run.attempts) for run in runs_of(job)] == [("running", 1)]
    assert runs_of(job)[0].attempt_rows[0].state is AttemptState.AWAITING_CALLBACK


def test_a_claim_that_its_worker_never_heard_of_is_given_back(admin):
    job, idle = (
        asked(admin),
        Executor(SqlBackend("tester", ["default"]), 1, settings(), this_host()),
    )
    tick(at(0), "tester")
    idle.heartbeat()
    idle.close()
    assert [(run.state, run.attempts) for run in runs_of(job)] == [("waiting", 0)]


def test_giving_back_again_does_not_undo_a_later_claim(admin):
    job, backend = asked(admin), SqlBackend("tester", ["default"])
    tick(at(0), "tester")
    leases = backend.heartbeat()
    assert SqlBackend("another", ["default"]).heartbeat(give_back=leases) == []
    assert backend.heartbeat() == leases
    backend.heartbeat(give_back=leases)
    tick(at(1), "tester")
    assert len(backend.heartbeat(give_back=leases)) == 1
    assert [(run.state, run.attempts) for run in runs_of(job)] == [("running", 1)]


def test_output_and_a_result_that_are_sent_twice_count_once(admin):
    job = asked(admin, http={"url": "http://example.com/"}, retries=1)
    [work], backend = tick(at(0), "tester"), SqlBackend("tester", ["default"])
    first, last = Output(work.attempt_id, 0, b"one "), Output(work.attempt_id, 4, b"two")
    result = AttemptResult(work.attempt_id, AttemptState.FAILED, at(1), "503.", host_is_up=False)
    for _ in range(2):
        backend.append_output([first])
        backend.finish([result], [last])
    [run] = runs_of(job)
    assert [event.state for event in run.events] == ["running", "waiting"]
    assert (output.whole(work.attempt_id), run.run_seconds) == (b"one two", 1)
    assert db.session.scalar(sa.select(Breaker.failures)) == 1


@on_sqlite
def test_a_team_with_no_grant_starts_no_program_by_changing_a_jobs_kind(
    runner, admin, api_as, tmp_path
):
    api = api_as(make.person("guest", "developer", teams=["guests"]))
    job = api("POST", "/jobs", {"name": "call", "http": {"url": "http://127.0.0.1:1/"}})
    runner.drain()
    run = api("POST", f"/jobs/{job['id']}/run", {})
    for kind in ({"command": "true"}, {"file": {"path": "x"}}):
        api("PATCH", f"/jobs/{job['id']}", kind, 403)
    api("PATCH", f"/jobs/{job['id']}", {"placeholder": True, "shell": f"touch {tmp_path}/ran"})
    runner.draining.clear()
    until(lambda: api("GET", f"/runs/{run['id']}")["state"] == "cancelled")
    assert not (tmp_path / "ran").exists()


@on_sqlite
@pytest.mark.parametrize(
    "body", [{"command": "true"}, {"command": "1", "shell": "cat"}, {"file": {"path": "/"}}]
)
def test_the_grant_is_checked_where_the_process_is_started(runner, admin, body):
    job = make.job(admin, utcnow(), **body)
    teams.revoke(admin, job.team, "default", utcnow())
    manual_runs.run_ad_hoc(admin, job, manual_runs.AdHoc(), utcnow())
    until(lambda: runs_of(job)[0].state == "failed")
    assert runs_of(job)[0].reason.endswith("The team may not run commands in the pool default.")


@on_sqlite
def test_a_run_waits_when_the_machine_is_short_of_files(start, monkeypatch):
    spawn, shortages = shell.spawn, [errno.EMFILE, errno.EAGAIN]

    def short_at_first(*args):
        if shortages:
            raise OSError(shortages.pop(), "Short")
        return spawn(*args)

    monkeypatch.setattr(shell, "spawn", short_at_first)
    monkeypatch.setattr(runner_module, "PAUSE_AFTER_SHORTAGE", 0.1)
    run = start(command="echo ran").ended()
    assert (run.state, run.attempts, run.log, shortages) == ("succeeded", 1, b"ran\n", [])


def test_an_outcome_that_cannot_be_recorded_holds_up_no_other(start, monkeypatch):
    delay = attempt_results._retry_delay
    monkeypatch.setattr(
        attempt_results,
        "_retry_delay",
        lambda run, outcome: 1 / 0 if outcome.exit_code == 7 else delay(run, outcome),
    )
    bad, good = start(name="bad", command="echo kept; exit 7"), start(name="good", command="true")
    assert (bad.ended().state, bad.log, good.ended().state) == ("lost", b"kept\n", "succeeded")
    assert start(name="later", command="true").ended().state == "succeeded"


@on_sqlite
def test_a_backfill_leaves_half_of_a_worker_free(start, admin):
    job = make.job(
        admin, utcnow(), command="sleep 99", overlap="allow", schedule={"cron": "0 0 1 1 *"}
    )
    wanted = backfills.BackfillRange(start="1980-01-01T00:00Z", end="2009-01-01T00:00Z")
    backfills.start(admin, job, wanted, utcnow())
    until(lambda: len(start.runner.held) == 10)
    assert start(name="other", command="true").ended().state == "succeeded"
    assert sum(run.state == "running" for run in runs_of(job)) == 10


@on_sqlite
class TestScripts:
    def test_an_interpreter_gets_a_real_private_file_that_is_then_removed(self, start):
        """Node, for one, resolves its script's path, which a pipe does not have."""
        script = 'test -f "$(readlink -f "$0")" && ls -l "$0" | cut -c1-10'
        assert start(command=script, shell="sh").ended().log == b"-rw-------\n"
        assert not any(path.is_file() for path in settings().file("scripts").rglob("*"))

    def test_a_worker_needs_no_data_folder_for_that(self, start, monkeypatch):
        monkeypatch.setattr(settings(), "data", Path("/dev/null/none"))
        assert start(command="echo ran", shell="sh").ended().log == b"ran\n"

    @pytest.mark.skipif(os.geteuid() != 0, reason="only root can become another account")
    def test_another_account_reads_its_own_script_but_none_of_rotas_files(self, start, admin):
        user = make.person("guest", "developer", teams=["guests"])
        teams.grant(
            admin, user.teams[0], teams.NewGrant(kind="account", account="nobody"), utcnow()
        )
        script = (
            f"#!/bin/sh\nid -un; cat; cat {settings().file('secret-key')} 2>/dev/null || echo closed\n"
            'ls "$(dirname "$0")/.." 2>/dev/null || echo closed'
        )
        run = start(user, command=script, stdin="input\n").ended()
        assert run.log == b"nobody\ninput\nclosed\nclosed\n"
