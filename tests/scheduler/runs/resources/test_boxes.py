"""The units of boxes, their members and the items of fan-outs."""

import pytest

from portal.scheduler.runs.models import RunState

FAILED = RunState.FAILED


@pytest.fixture
def world(world):
    world.add("box", {"ledger": 1}, box={})
    return world


def test_a_box_waits_for_its_units_and_keeps_them_between_members(world):
    world.add("first", in_box="box")
    world.add("second", in_box="box", condition="s(first)")
    assert world.run("a", "box", "b") == ["a"]
    assert world.end("a") == ["first"]
    assert world.end("first") == ["second"]
    assert world.end("second") == ["b"]


def test_members_at_any_depth_take_turns_ahead_of_runs_outside(world):
    world.add("inner", box={}, in_box="box")
    world.add("near", {"ledger": 1}, in_box="box")
    world.add("deep", {"ledger": 1}, in_box="inner")
    assert world.run("box", "a") == ["near"]
    held_by = f"near (run {world.last('near').id})"
    assert world.why("deep") == f"Waits for 1 unit of its box’s ledger, held by {held_by}."
    assert world.end("near") == ["deep"]
    assert world.end("deep") == ["a"]
    world.end("a")
    assert world.is_clean()


def test_members_use_no_more_than_their_box_took(world):
    world.units(ledger=5)
    world.edit("box", resources={"ledger": 2})
    for name in ("m1", "m2", "m3"):
        world.add(name, {"ledger": 1}, in_box="box")
    assert len(world.run("box")) == 2
    assert world.run("a", "b", "c") == ["a", "b", "c"]


def test_a_member_goes_ahead_of_a_run_that_waits_for_its_box(world):
    world.add("both", {"ledger": 1, "tape": 1})
    world.add("first", in_box="box")
    world.add("second", {"tape": 1}, in_box="box", condition="s(first)")
    world.mode("both", "hold")
    world.add("start")
    world.edit("both", condition="s(start)")
    world.mark("start")
    world.run("box")
    assert world.mode("both", None) == []
    assert world.last("both").due_at < world.last("second").due_at
    assert world.end("first") == ["second"]
    assert world.end("second") == ["both"]


@pytest.mark.parametrize("body", [{}, {"for_each": ["x"]}])
def test_a_member_does_not_queue_behind_its_own_jobs_run_outside_the_box(world, body):
    world.add("first", in_box="box")
    world.add("second", {"ledger": 1}, in_box="box", condition="s(first)", **body)
    world.run("a", "box")
    world.end("a")
    assert world.run("second", "second") == []
    assert world.end("first") == ["second"]
    assert world.end("second") == ["second"]
    assert world.last("box").state == "succeeded"


def test_a_member_passes_an_earlier_run_of_its_job_that_waits_in_line(world):
    world.units(ledger=2)
    world.add("member", {"ledger": 1, "tape": 1}, in_box="box")
    world.add("tape", {"tape": 1})
    assert world.run("tape", "member", "box", "a") == ["tape"]
    assert world.end("tape") == ["member"]
    assert world.running[0].run_id == world.last("member").id
    assert world.end("member") == ["a", "member"]


def test_a_box_keeps_its_units_for_a_member_that_was_left_to_finish(world):
    world.add("quick", in_box="box", box_terminator=True)
    world.add("inner", box={}, in_box="box")
    world.add("slow", in_box="inner")
    world.add("slower", {"ledger": 1}, in_box="inner", condition="s(slow)")
    world.run("box", "a")
    assert world.end("quick", FAILED) == []
    assert world.last("box").state == "failed"
    assert "until its last member ends" in world.why("a")
    assert world.end("slow") == ["slower"]
    assert world.end("slower") == ["a"]


def test_a_cancelled_box_frees_its_units_once_its_members_have_stopped(world):
    world.add("m1", {"ledger": 1}, in_box="box")
    world.add("m2", {"ledger": 1}, in_box="box")
    [first] = world.run("box", "a")
    assert world.cancel(world.last("box")) == []
    assert world.end(first, RunState.CANCELLED) == ["a"]


def test_a_reopened_box_takes_its_units_again_before_any_member_starts(world):
    world.add("inner", {"tape": 1}, box={}, in_box="box")
    for name in ("m1", "m2", "m3"):
        world.add(name, in_box="inner")
    world.run("box", "a")
    for name in ("m1", "m2", "m3"):
        world.end(name, FAILED)
    assert world.mend(world.last("box")) == []
    assert world.why("m2").startswith("Its box was reopened, and must take its resources again.")
    assert world.run("b") == []
    assert world.end("a") == ["m1", "m2", "m3"]
    assert [world.end(name) for name in ("m1", "m2", "m3")] == [[], [], ["b"]]


def test_a_member_that_outgrows_its_open_box_fails_and_says_why(world):
    world.units(ledger=2)
    world.add("first", in_box="box")
    world.add("second", {"ledger": 1}, in_box="box", condition="s(first)")
    world.run("box")
    world.edit("box", resources={"ledger": 2})
    world.edit("second", resources={"ledger": 2})
    assert world.end("first") == []
    assert "It needs 2 units of ledger, and its box has only 1." in world.why("second")
    assert world.last("box").state == "failed"


def add_crossed_boxes(world):
    world.add("other", {"tape": 1}, box={})
    for box, needs in (("box", "tape"), ("other", "ledger")):
        world.add(f"{box}-1", in_box=box)
        world.add(f"{box}-2", {needs: 1}, in_box=box, condition=f"s({box}-1)")
    assert world.run("box", "other") == ["box-1", "other-1"]


def test_of_two_boxes_that_need_each_others_units_one_fails_and_can_be_mended(world):
    add_crossed_boxes(world)
    assert world.end("box-1") == []
    assert world.end("other-1") == ["box-2"]
    assert f"It needs ledger from the box box (run {world.last('box').id})" in world.why("other-2")
    world.end("box-2")
    assert world.mend(world.last("other")) == ["other-2"]


def test_crossed_boxes_fail_nothing_while_a_plain_run_can_free_enough(world):
    world.units(ledger=2)
    world.run("a")
    add_crossed_boxes(world)
    world.end("box-1")
    assert world.end("other-1") == []
    assert world.end("a") == ["other-2"]
    assert world.end("other-2") == ["box-2"]


def test_lowering_units_finds_the_boxes_that_now_wait_for_each_other(world):
    world.units(ledger=2)
    world.run("a")
    add_crossed_boxes(world)
    world.end("box-1")
    world.end("other-1")
    assert len(world.units(ledger=1) + world.end("a")) == 1
    assert sorted(world.last(name).state for name in ("box-2", "other-2")) == ["failed", "running"]


def test_each_item_of_a_fan_out_takes_its_own_units(world):
    world.units(ledger=2)
    world.add("each", {"ledger": 1}, for_each=["x", "y", "z"])
    assert world.run("each", "a") == ["each", "each"]
    assert world.end("each") == ["each"]
    assert world.end("each") == ["a"]


def test_items_in_a_box_draw_on_its_units(world):
    world.add("each", {"ledger": 1}, for_each=["x", "y"], in_box="box")
    assert world.run("box", "a") == ["each"]
    assert world.end("each") == ["each"]
    assert world.end("each") == ["a"]


def test_an_older_run_that_is_reopened_holds_up_no_member_of_the_newer(world):
    world.add("first", in_box="box")
    world.add("second", in_box="box", condition="s(first)")
    world.run("box")
    world.end("first")
    world.end("second", FAILED)
    world.run("box")
    assert world.mend(world.runs("box")[0]) == []
    assert world.end("first") == ["second"]
    assert world.end("second") == ["second"]
    assert [run.state for run in world.runs("box")] == ["running", "succeeded"]


def test_a_member_still_waits_for_its_jobs_run_in_another_run_of_the_box(world):
    world.units(ledger=2)
    world.edit("box", overlap="allow")
    world.add("each", {"ledger": 1}, for_each=["x", "y"], in_box="box")
    assert world.run("box", "box") == ["each"]
    assert [world.end("each") for _ in range(4)] == [["each"], ["each"], ["each"], []]
