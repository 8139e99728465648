"""A lost run may still be going, so it keeps its units until it is settled."""

import pytest
import sqlalchemy as sa

from portal.alerts import dead_letters, triage
from portal.alerts.models import DeadLetter
from portal.db import db
from portal.scheduler.actions import backfills
from portal.scheduler.runs.models import RunState
from tests.support import make

LOST = RunState.LOST


def settle_dead_letter(world, verb):
    triage.triage_pending(world.now)
    letter = db.session.scalars(sa.select(DeadLetter)).one()
    dead_letters.replay_or_dismiss(world.user, letter, verb, world.now)
    return world.started()


@pytest.fixture
def lost(world):
    """The attempt of a that was lost, while b waits."""
    world.run("a", "b")
    work = world.finish("a", LOST)
    assert world.after(3600) == []
    return work


def test_a_waiting_run_says_that_the_holder_is_lost(world, lost):
    assert f"a (run {lost.run_id}, which is lost and not yet settled)" in world.why("b")


def test_its_true_outcome_settles_it(world, lost):
    make.end(lost, world.now)
    assert world.started() == ["b"]


def test_a_mark_settles_it_and_no_other_jobs_run(world, lost):
    assert world.mark("c") == []
    assert world.mark("a") == ["b"]


def test_dismissing_its_dead_letter_settles_it(world, lost):
    assert settle_dead_letter(world, "dismiss") == ["b"]


def test_its_replay_gets_its_units(world, lost):
    assert settle_dead_letter(world, "replay") == ["a"]
    assert world.end("a") == ["b"]


def test_a_late_outcome_frees_nothing_that_its_rerun_holds(world, lost):
    assert world.rerun(world.last("a")) == ["a"]
    make.end(lost, world.now)
    assert world.started() == []


def test_a_rerun_that_is_lost_in_turn_keeps_the_units(world, lost):
    world.rerun(world.last("a"))
    world.end("a", LOST)
    assert world.after(60) == []
    assert world.rerun(world.runs("a")[0]) == ["a"]


def test_another_run_of_its_job_does_not_settle_it(world, lost):
    assert world.force("a") == []


def test_a_backfills_rerun_settles_it_from_behind_its_jobs_waiting_run(world):
    world.add("daily", {"ledger": 1}, schedule={"cron": "0 12 * * *"})
    past = backfills.BackfillRange(start="2020-01-01T00:00Z", end="2020-01-02T00:00Z")
    backfills.start(world.user, world.jobs["daily"], past, world.now)
    world.started()
    world.end("daily", LOST)
    assert world.run("daily") == []
    world.rerun(world.runs("daily")[0])
    assert world.after(1) == ["daily"]
    assert world.end("daily") == ["daily"]


def test_a_run_that_is_safe_to_repeat_keeps_them_only_for_its_repeats(world):
    world.edit("a", safe_to_repeat=True)
    world.run("a", "b")
    assert [world.end("a", LOST) for _ in range(4)] == [["a"], ["a"], ["a"], ["b"]]


def test_its_units_can_be_released_once_and_a_running_runs_cannot(world, lost, api):
    assert api("POST", f"/runs/{lost.run_id}/release-resources") == {"released": True}
    assert api("POST", f"/runs/{lost.run_id}/release-resources") == {"released": False}
    assert world.started() == ["b"]
    api("POST", f"/runs/{world.last('b').id}/release-resources", status=409)
    actions = [each["action"] for each in api("GET", f"/jobs/{world.jobs['a'].id}/audit")["items"]]
    assert actions.count("job.resources_released") == 1


@pytest.fixture
def lost_member(world):
    """The member of a box that holds ledger is lost, while a waits outside."""
    world.add("box", {"ledger": 1}, box={})
    world.add("member", in_box="box")
    world.force("box")
    world.run("a")
    world.end("member", LOST)
    assert world.after(60) == []
    return world.last("member")


def test_a_lost_member_keeps_its_boxs_units(world, lost_member):
    assert f"until the lost run {lost_member.id} is settled" in world.why("a")
    assert settle_dead_letter(world, "dismiss") == ["a"]


@pytest.mark.parametrize("how", ["rerun", "mend"])
def test_running_its_box_again_settles_a_lost_member(world, lost_member, how):
    assert getattr(world, how)(world.last("box")) == ["member"]
    assert world.end("member") == ["a"]


def test_marking_its_box_settles_a_lost_member(world, lost_member):
    assert world.mark("box") == ["a"]


def test_a_rerun_of_the_box_from_before_the_loss_settles_nothing(world):
    world.add("box", {"ledger": 1}, box={})
    world.add("quick", in_box="box", box_terminator=True)
    world.add("slow", in_box="box")
    world.force("box")
    world.end("quick", RunState.FAILED)
    assert world.rerun(world.last("box")) == []
    assert world.end("slow", LOST) == []
    assert world.after(60) == []


def test_rerun_from_failures_settles_a_lost_item_before_its_turn(world):
    world.add("each", {"ledger": 1}, for_each=["x", "y"], max_parallel=1)
    world.run("each")
    world.end("each", RunState.FAILED)
    world.end("each", LOST)
    assert world.mend(world.runs("each")[0]) == ["each"]
    assert world.end("each") == ["each"]
