"""What a worker does when things around its payloads go wrong."""

import errno
import os
import threading
from pathlib import Path

import pytest

from portal.accounts import teams
from portal.clock import utcnow
from portal.db import settings
from portal.executor import executor as runner_module
from portal.executor import process_tree, shell
from portal.executor.execution import Execution
from portal.executor.executor import Executor
from portal.scheduler.actions import backfills, manual_runs
from portal.scheduler.runs.attempts import attempt_results, claims, recovery
from portal.scheduler.runs.models import RunState
from tests.support import make
from tests.support.make import at, runs_of, tick
from tests.support.waiting import until

on_sqlite = pytest.mark.parametrize("backend", ["sqlite"])


def asked(admin, **body):
    job = make.job(admin, **body)
    manual_runs.run_ad_hoc(admin, job, manual_runs.AdHoc(), at(0))
    return job


def test_a_call_that_is_answered_as_the_worker_looks_is_not_sent_again(admin, monkeypatch):
    job = asked(admin, http={"url": "http://127.0.0.1:1/", "asynchronous": True})
    [work], idle = tick(at(0), "tester"), Executor("tester", ["default"], 1)
    idle.held[work.attempt_id] = payload = Execution(work, lambda: None)
    look = recovery.held_by

    def answered_meanwhile(worker):
        found = look(worker)
        if idle.held:
            payload.end(RunState.RUNNING, "Answered 202.", at=at(600))
            idle.record()
        return found

    monkeypatch.setattr(recovery, "held_by", answered_meanwhile)
    idle.follow_orders()
    claims.give_back([work.attempt_id], at(1))
    idle.close()
    assert [(run.state, run.attempts) for run in runs_of(job)] == [("running", 1)]


def test_a_claim_that_its_worker_never_heard_of_is_given_back(admin):
    job, idle = asked(admin), Executor("tester", ["default"], 1)
    tick(at(0), "tester")
    idle.follow_orders()
    idle.close()
    assert [(run.state, run.attempts) for run in runs_of(job)] == [("waiting", 0)]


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
def test_stopping_many_commands_lists_the_processes_a_few_times_and_not_on_the_reading_thread(
    start, monkeypatch
):
    listed_by = []

    class Counted(process_tree.Snapshot):
        def __init__(self):
            listed_by.append(threading.current_thread().name)
            super().__init__()

    monkeypatch.setattr(process_tree, "Snapshot", Counted)
    runs = [start(name=f"job{n}", command="echo up; sleep 99") for n in range(20)]
    until(lambda: all(run.log for run in runs))
    start.runner.cancel_all("Enough.")
    assert {run.ended().state for run in runs} == {"cancelled"}
    assert set(listed_by) == {"stopping commands"} and len(listed_by) < 10


@on_sqlite
def test_a_run_waits_when_the_machine_is_short_of_files(start, monkeypatch):
    spawn, shortages = shell.spawn, [errno.EMFILE, errno.EAGAIN]

    def short_at_first(*args):
        if shortages:
            raise OSError(shortages.pop(), "Short")
        return spawn(*args)

    monkeypatch.setattr(shell, "spawn", short_at_first)
    monkeypatch.setattr(runner_module, "REST_AFTER_SHORTAGE", 0.1)
    run = start(command="echo ran").ended()
    assert (run.state, run.attempts, run.log, shortages) == ("succeeded", 1, b"ran\n", [])


def test_an_outcome_that_cannot_be_recorded_holds_up_no_other(start, monkeypatch):
    delay = attempt_results.delay_before_retry
    monkeypatch.setattr(
        attempt_results,
        "delay_before_retry",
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
    wanted = backfills.Range(start="1980-01-01T00:00Z", end="2009-01-01T00:00Z")
    backfills.start(admin, job, wanted, utcnow())
    until(lambda: len(start.runner.held) == 10)
    assert start(name="other", command="true").ended().state == "succeeded"
    assert sum(run.state == "running" for run in runs_of(job)) == 10


@on_sqlite
class TestScripts:
    @pytest.mark.parametrize(
        ("body", "state", "log"),
        [
            ({}, "failed", b""),
            ({"stop_on_error": False}, "succeeded", b"on\n"),
            ({"shell": "sh"}, "succeeded", b"on\n"),
        ],
    )
    def test_the_default_shell_stops_at_the_first_failure(self, start, body, state, log):
        run = start(command="(exit 3)\necho on", **body).ended()
        assert (run.state, run.log, run.exit_code) == (state, log, 3 * (state == "failed"))

    def test_a_failure_that_the_script_handles_does_not_stop_it(self, start):
        run = start(command="false || echo handled\nif false; then :; fi\necho on").ended()
        assert (run.state, run.log) == ("succeeded", b"handled\non\n")

    def test_an_interpreter_gets_a_real_private_file_that_is_then_removed(self, start):
        """Node, for one, resolves its script's path, which a pipe does not have."""
        script = 'test -f "$(readlink -f "$0")" && ls -l "$0" | cut -c1-10'
        assert start(command=script, shell="sh").ended().log == b"-rw-------\n"
        assert list(settings().file("scripts").iterdir()) == []

    def test_a_worker_needs_no_data_folder_for_that(self, start, monkeypatch):
        monkeypatch.setattr(settings(), "data", Path("/dev/null/none"))
        assert start(command="echo ran", shell="sh").ended().log == b"ran\n"

    @pytest.mark.skipif(os.geteuid() != 0, reason="only root can become another account")
    def test_another_account_reads_its_own_script_but_none_of_rotas_files(self, start, admin):
        user = make.person("guest", "developer", teams=["guests"])
        teams.grant(admin, user.teams[0], teams.NewGrant(account="nobody"), utcnow())
        script = (
            f"#!/bin/sh\nid -un; cat; cat {settings().file('secret-key')} 2>/dev/null || echo closed\n"
            'ls "$(dirname "$0")/.." 2>/dev/null || echo closed'
        )
        run = start(user, command=script, stdin="input\n").ended()
        assert run.log == b"nobody\ninput\nclosed\nclosed\n"
