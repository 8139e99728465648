import pytest

from portal.errors import Invalid
from tests.support.world import World


@pytest.fixture
def world(admin):
    """The box `outer` holds `side` and the box `inner`, which holds `member`."""
    world = World(admin)
    world.add("outer", box={})
    world.add("inner", box={}, in_box="outer")
    world.add("member", in_box="inner")
    world.add("side", in_box="outer")
    return world


def test_an_inner_box_cannot_wait_for_a_job_that_waits_for_its_member(world):
    world.edit("side", condition="s(member)")
    with pytest.raises(Invalid, match="wait for itself: inner → side → member → inner"):
        world.edit("inner", condition="s(side)")


def test_a_job_cannot_wait_for_a_member_of_an_inner_box_that_waits_for_it(world):
    world.edit("inner", condition="s(side)")
    with pytest.raises(Invalid, match="wait for itself: side → member → inner → side"):
        world.edit("side", condition='d(member, 9999) & v(GO) = "yes"')


def test_a_box_cannot_wait_for_a_job_two_boxes_within_it(world):
    world.add("innermost", box={}, in_box="inner")
    world.add("deep", in_box="innermost")
    with pytest.raises(Invalid, match="inner → deep → innermost → inner"):
        world.edit("inner", condition="s(deep)")


def test_a_new_member_cannot_make_two_inner_boxes_wait_for_each_other(world):
    world.add("other", box={}, in_box="outer")
    world.edit("inner", condition="s(other)")
    with pytest.raises(Invalid, match="new → member → inner → other → new"):
        world.add("new", "s(member)", in_box="other")


def test_a_job_cannot_be_moved_into_a_deadlock(world):
    world.add("apart", "s(member)")
    world.edit("inner", condition="s(apart)")
    with pytest.raises(Invalid, match="apart → member → inner → apart"):
        world.edit("apart", in_box="outer")


def test_a_box_cannot_bring_a_member_into_a_deadlock(world):
    world.add("apart", box={})
    world.add("its", "s(member)", in_box="apart")
    world.edit("inner", condition="s(its)")
    with pytest.raises(Invalid, match="its → member → inner → its"):
        world.edit("apart", in_box="outer")


def test_a_ring_with_another_way_in_is_accepted_and_runs(world):
    world.add("first", in_box="outer")
    world.edit("side", condition="s(member) | s(first)")
    world.edit("inner", condition="s(side)")
    assert world.force("outer") == ["first"]
    assert world.end("first") == ["side"]
    assert world.end("side") == ["member"]


def test_a_ring_through_a_box_that_can_end_early_is_accepted_until_it_cannot(world):
    world.add("other", box={}, in_box="outer")
    world.add("quick", in_box="other")
    world.add("late", "s(member)", in_box="other")
    world.edit("other", box={"success": "s(quick)"})
    world.edit("inner", condition="s(other)")
    world.force("outer")
    assert world.end("quick") == ["member"]
    with pytest.raises(Invalid, match="other → late → member → inner → other"):
        world.edit("other", box={})


def test_a_job_outside_may_follow_a_member_and_start_its_box_again(world):
    world.add("apart", "f(member)")
    world.edit("outer", condition="s(apart)")
    world.force("outer")
    world.end("side")
    assert world.fail("member") == ["apart"]
    assert world.end("apart") == ["member", "side"]


def test_keeping_out_of_a_members_way_is_not_waiting_for_it(world):
    world.edit("side", condition="n(member)")
    world.edit("inner", condition="s(side)")
    assert world.force("outer") == ["side"]
    assert world.end("side") == ["member"]
