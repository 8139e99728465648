"""Rules that show only in deeply nested boxes, or when things happen in an unusual order."""

import pytest

from portal.scheduler.actions import manual_runs
from portal.scheduler.runs.attempts import claims, recovery
from portal.scheduler.runs.job_status import status_of
from portal.scheduler.runs.models import RunState
from portal.scheduler.runs.placement import Claimer
from portal.scheduler.workflow import inbox
from tests.support import make
from tests.support.world import World


@pytest.fixture
def world(admin):
    world = World(admin)
    world.add("box", box={})
    return world


def test_a_member_on_hold_is_not_running(world):
    world.add("held", in_box="box")
    world.add("other", "n(held)", in_box="box")
    world.mode("held", "hold")
    assert world.force("box") == ["other"]


def test_a_member_that_is_put_on_hold_while_it_queues_is_not_running(world):
    world.add("held", in_box="box")
    world.add("other", "n(held)", in_box="box")
    world.run("held")
    assert world.force("box") == []
    assert world.mode("held", "hold") == ["other"]


def test_a_job_on_hold_is_not_running_at_the_moment_that_its_condition_is_met(world):
    world.add("a")
    world.add("held", "s(a)")
    world.add("other", "s(a) & n(held)")
    world.mode("held", "hold")
    assert world.ran("a") == ["other"]


def test_a_box_waits_for_a_member_that_is_revived_two_boxes_further_in(world):
    world.add("first", in_box="box")
    world.add("middle", box={}, in_box="box")
    world.add("inner", box={}, in_box="middle")
    world.add("last", "s(first)", in_box="inner")
    world.force("box")
    world.fail("first")
    assert world.states("middle") == ["succeeded"]
    world.rerun_failures(world.last("box"))
    assert world.end("first") == ["last"]
    assert world.states("box") == ["running"]
    world.fail("last")
    assert world.states("box") == ["failed"]


def test_a_true_outcome_reaches_the_rule_of_an_outer_box_though_the_inner_stays_failed(world):
    world.add("inner", box={}, in_box="box")
    world.add("vital", in_box="inner")
    world.add("extra", in_box="inner")
    world.edit("box", box={"success": "s(vital)"})
    world.force("box")
    world.fail("extra")
    attempt = world.running["vital"]
    world.end("vital", state=RunState.LOST)
    assert world.states("box") == ["failed"]
    make.end(attempt, world.now)
    world.started()
    assert world.states("inner") == ["failed"]
    assert world.states("box") == ["succeeded"]


def test_an_inner_box_that_opens_before_its_rerun_is_noticed_revives_what_it_held_up(
    world, monkeypatch
):
    world.add("inner", box={}, in_box="box")
    world.add("first", in_box="inner")
    world.add("last", "s(first)", in_box="box")
    world.force("box")
    world.fail("first")
    manual_runs.rerun(world.user, world.last("inner"), manual_runs.Rerun(), world.now)
    claims.claim(Claimer("worker", ["default"]), [world.last("inner").id], world.now)
    monkeypatch.setattr(inbox, "SIGNALS_IN_A_BATCH", 2)
    assert world.started() == ["first"]
    assert world.end("first") == ["last"]


def test_a_box_that_ends_while_it_is_opening_leaves_no_member_waiting(world, monkeypatch):
    monkeypatch.setattr(inbox, "JOBS_IN_A_STEP", 2)
    for name in "abc":
        world.add(name, 'v(GO) = "yes"', in_box="box")
    world.set("STOP", "yes")
    world.edit("box", box={"failure": 'v(STOP) = "yes"'})
    assert world.force("box") == []
    assert world.states("box") == ["failed"]
    assert [world.states(name) for name in "abc"] == [["skipped"]] * 3


@pytest.fixture
def left_to_finish(world):
    """The outer box has failed by its terminator, while its inner box goes on."""
    world.add("stopper", in_box="box", box_terminator=True)
    world.add("inner", box={}, in_box="box")
    world.add("first", in_box="inner")
    world.add("slow", in_box="inner")
    world.add("last", "s(first)", in_box="inner")
    world.add("alarm", "f(box)")
    world.force("box")
    world.fail("stopper")
    world.end("alarm")
    return world


def test_a_true_outcome_revives_a_member_of_a_box_that_was_left_to_finish(left_to_finish):
    world, attempt = left_to_finish, left_to_finish.running["first"]
    world.end("first", state=RunState.LOST)
    make.end(attempt, world.now)
    assert world.started() == ["last"]


def test_a_true_outcome_does_not_make_an_outer_box_fail_a_second_time(left_to_finish):
    world, attempt = left_to_finish, left_to_finish.running["first"]
    world.end("first", state=RunState.LOST)
    world.end("slow")
    make.end(attempt, world.now)
    assert world.started() == ["last"]
    assert world.end("last") == []
    assert world.states("inner") == ["succeeded"]
    assert world.states("alarm") == ["succeeded"]


@pytest.mark.parametrize(("condition", "starts"), [(None, "last"), ('v(GO) = "yes"', "first")])
def test_a_box_that_opens_in_steps_keeps_members_apart(world, monkeypatch, condition, starts):
    monkeypatch.setattr(inbox, "JOBS_IN_A_STEP", 1)
    world.add("one", in_box="box")
    world.add("two", in_box="box")
    names = sorted(["one", "two"], key=lambda name: world.jobs[name].id)
    order = dict(zip(["first", "last"], names, strict=True))
    world.edit(order["first"], condition=f"n({order['last']})")
    world.edit(order["last"], condition=condition)
    assert world.force("box") == [order[starts]]


def test_a_true_outcome_starts_nothing_in_an_inner_run_that_a_rerun_has_replaced(world):
    world.add("inner", box={}, in_box="box")
    world.add("first", in_box="inner")
    world.add("last", "s(first)", in_box="inner")
    world.force("box")
    attempt = world.running["first"]
    world.end("first", state=RunState.LOST)
    world.rerun(world.last("inner"))
    world.end("first")
    world.end("last")
    make.end(attempt, world.now)
    assert world.started() == []
    assert world.states("inner") == ["failed", "succeeded"]


def test_a_member_goes_on_without_an_iced_job_once_its_last_run_is_over(world):
    world.add("iced")
    world.add("member", "s(iced, 9999)", in_box="box")
    world.force("iced", "box")
    assert world.mode("iced", "ice") == []
    assert world.fail("iced") == ["member"]


@pytest.mark.parametrize("truth", [RunState.SUCCEEDED, RunState.FAILED])
def test_a_true_outcome_after_a_rerun_is_only_recorded(world, truth):
    job = world.add("a")
    world.add("then", "d(a)")
    world.force("a")
    frozen = world.running["a"]
    recovery.declare_lost(set, world.now)
    world.rerun(world.last("a"))
    assert [world.end("a"), world.end("then")] == [["then"], []]
    make.end(frozen, world.now, truth)
    assert world.started() == []
    assert world.states("a") == [truth, "succeeded"]
    assert (status_of(job).result, status_of(job).failed_run_id) == ("succeeded", None)


def test_a_true_outcome_does_not_reopen_a_box_that_has_been_rerun_whole(world):
    world.add("a", in_box="box")
    world.add("b", "s(a)", in_box="box")
    world.force("box")
    frozen = world.running["a"]
    recovery.declare_lost(set, world.now)
    world.started()
    assert [world.rerun(world.last("box")), world.end("a"), world.end("b")] == [["a"], ["b"], []]
    make.end(frozen, world.now)
    assert world.started() == []
    assert world.states("box") == ["failed", "succeeded"]


@pytest.mark.parametrize("box_of_last", ["box", "inner"])
@pytest.mark.parametrize("is_cancelled", [False, True])
def test_a_reopened_box_acts_on_a_true_outcome_that_came_while_it_was_stopped(
    world, box_of_last, is_cancelled
):
    world.add("first", in_box="box")
    world.add("inner", box={}, in_box="box")
    world.add("last", "s(first)", in_box=box_of_last)
    world.add("vital", in_box="box", box_terminator=True)
    world.force("box")
    attempt = world.running["first"]
    world.end("first", state=RunState.LOST)
    if is_cancelled:
        world.cancel(world.last("box"))
    world.end("vital", state=RunState.CANCELLED if is_cancelled else RunState.FAILED)
    make.end(attempt, world.now)
    assert world.started() == []
    assert world.rerun_failures(world.last("box")) == ["last", "vital"]
    world.end("vital")
    assert world.states("box") == ["running"]
    world.end("last")
    assert world.states("box") == ["succeeded"]


def test_a_reopened_inner_box_acts_on_what_was_mended_around_it_while_it_was_cancelled(world):
    world.add("first", in_box="box")
    world.add("inner", box={}, in_box="box")
    world.add("slow", in_box="inner")
    world.add("last", "s(first)", in_box="inner")
    world.force("box")
    world.fail("first")
    world.cancel(world.last("inner"))
    world.end("slow", state=RunState.CANCELLED)
    world.rerun(world.last("first"))
    assert world.end("first") == []
    assert world.rerun_failures(world.last("box")) == ["last", "slow"]


def test_a_true_outcome_counts_while_the_loss_is_still_the_jobs_newest_result(world):
    world.add("first", overlap="allow")
    world.force("first")
    attempt = world.running["first"]
    world.ran("first")
    make.end(attempt, world.now, RunState.LOST)
    make.end(attempt, world.now)
    world.started()
    assert status_of(world.jobs["first"]).result == "succeeded"
