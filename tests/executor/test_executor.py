"""The executor and its four calls, when things around its payloads go wrong."""

import errno
import threading

import pytest

from portal.executor import executor as executor_module
from portal.executor import process_tree, shell
from portal.executor.attempt import AttemptState
from portal.executor.execution import Execution
from portal.executor.executor import Held
from tests.support.waiting import until


def test_it_holds_no_more_than_its_capacity(start, executor, tmp_path):
    runs = [start(command=f"until [ -e {tmp_path}/go ]; do sleep 0.1; done") for _ in range(23)]
    until(lambda: len(executor.held) == 20)
    executor.launch()
    assert sum(run.claims for run in runs) == 20
    (tmp_path / "go").touch()
    assert {run.ended().state for run in runs} == {"succeeded"}


def test_a_stop_order_comes_with_the_heartbeat(start):
    run = start(command="echo up; sleep 99")
    until(lambda: run.log)
    run.stop_reason = "Enough."
    assert (run.ended().state, run.reason) == ("cancelled", "Enough.")


@pytest.mark.parametrize("call", ["claim", "heartbeat", "append_output", "finish"])
def test_a_lost_answer_starts_nothing_twice_and_loses_no_output(start, portal, tmp_path, call):
    portal.answers_to_lose = [call]
    wait = f"until [ -e {tmp_path}/go ]; do sleep 0.05; done"
    run = start(command=f"echo started | tee -a {tmp_path}/starts; {wait}; echo done")
    until(lambda: run.log and (call == "finish" or not portal.answers_to_lose))
    (tmp_path / "go").touch()
    assert (run.ended().state, run.log) == ("succeeded", b"started\ndone\n")
    assert (tmp_path / "starts").read_text() == "started\n"
    until(lambda: not portal.answers_to_lose)


def test_payloads_and_time_limits_go_on_while_the_backend_is_away(
    start, executor, portal, tmp_path
):
    wait = f"until [ -e {tmp_path}/go ]; do sleep 0.05; done"
    quick = start(command=f"{wait}; echo late")
    slow = start(command="sleep 99", timeout=2)
    until(lambda: quick.claims and slow.claims)
    portal.is_away = True
    (tmp_path / "go").touch()
    until(lambda: quick.id in executor.held)
    until(lambda: all(each.execution.result for each in executor.held.copy().values()))
    assert quick.result is None
    portal.is_away = False
    assert (quick.ended().state, quick.log) == ("succeeded", b"late\n")
    assert slow.ended().state == "timed_out"


def test_a_claim_that_came_too_late_is_given_back_unstarted(idle_executor, portal):
    run = portal.add(command="true")
    portal.start_within = 0
    idle_executor.launch()
    assert (run.claims, idle_executor.held) == (1, {})
    idle_executor.heartbeat()
    assert run.claimed_at is None


def test_a_call_that_is_answered_during_a_heartbeat_is_not_given_back(idle_executor, portal):
    run = portal.add(http={"url": "http://127.0.0.1:1/", "asynchronous": True})
    run.claimed_at = run.attempt.due_at
    execution = Execution(run.attempt, lambda: None)
    idle_executor.held[run.id] = Held(run.attempt, execution)
    heartbeat = portal.heartbeat

    def answered_meanwhile(give_back=()):
        leases = heartbeat(give_back)
        if idle_executor.held:
            execution.end(AttemptState.AWAITING_CALLBACK, "Answered 202.")
            idle_executor.record()
        return leases

    portal.heartbeat = answered_meanwhile
    idle_executor.heartbeat()
    assert (run.state, run.claimed_at) == ("awaiting_callback", run.attempt.due_at)


@pytest.mark.parametrize(
    "payload", [{"command": "true"}, {"command": "1", "shell": "cat"}, {"file": {"path": "/"}}]
)
def test_a_kind_that_needs_a_grant_does_not_start_without_one(start, payload):
    run = start(grant=None, **payload).ended()
    assert (run.state, run.could_not_start) == ("failed", True)
    assert run.reason == "It could not start. The team may not run commands in the pool default."


def test_an_attempt_with_a_problem_runs_nothing(start):
    run = start(command="echo ran", problem="No secret.").ended()
    assert (run.state, run.reason, run.log) == ("failed", "It could not start. No secret.", b"")


def test_stopping_many_commands_lists_the_processes_a_few_times_and_not_on_the_reading_thread(
    start, executor, monkeypatch
):
    listed_by = []

    class Counted(process_tree.Snapshot):
        def __init__(self):
            listed_by.append(threading.current_thread().name)
            super().__init__()

    monkeypatch.setattr(process_tree, "Snapshot", Counted)
    runs = [start(command="echo up; sleep 99") for _ in range(20)]
    until(lambda: all(run.log for run in runs))
    executor.cancel_all("Enough.")
    assert {run.ended().state for run in runs} == {"cancelled"}
    assert set(listed_by) == {"stopping commands"} and len(listed_by) < 10


def test_an_attempt_is_given_back_when_the_machine_is_short_of_files(start, monkeypatch):
    spawn, shortages = shell.spawn, [errno.EMFILE, errno.EAGAIN]

    def short_at_first(*args):
        if shortages:
            raise OSError(shortages.pop(), "Short")
        return spawn(*args)

    monkeypatch.setattr(shell, "spawn", short_at_first)
    monkeypatch.setattr(executor_module, "PAUSE_AFTER_SHORTAGE", 0.1)
    run = start(command="echo ran").ended()
    assert (run.state, run.claims, run.log) == ("succeeded", 3, b"ran\n")
