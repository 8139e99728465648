from datetime import timedelta

import pytest
import sqlalchemy as sa

from portal.db import db, transaction
from portal.errors import Conflict, Invalid
from portal.scheduler.jobs import conditions
from portal.scheduler.runs.attempts import recovery
from portal.scheduler.runs.job_status import status_of
from portal.scheduler.runs.models import RunState
from portal.scheduler.runs.signals import signal_rows
from portal.scheduler.workflow import engine, inbox, parents
from tests.support import make
from tests.support.world import DAY, TODAY, TUESDAY, World


@pytest.fixture
def world(admin):
    world = World(admin)
    world.add("box", box={})
    world.add("after", "s(box)")
    return world


def members(world, box="box", **conditions):
    for name, condition in conditions.items():
        world.add(name, condition, in_box=box)


def test_failures_are_rerun_in_dependency_order(world):
    members(world, a=None, b="d(a)", c="s(b)", fine=None)
    world.force("box")
    world.fail("a")
    world.end("fine")
    world.fail("b")
    assert world.rerun_failures(world.last("box")) == ["a"]
    assert [world.end("a"), world.end("b"), world.end("c")] == [["b"], ["c"], ["after"]]
    assert world.states("box") == world.states("fine") == ["succeeded"]


def test_an_older_run_of_a_box_is_mended_within_itself(world):
    members(world, a=None, b="s(a)")
    world.add("dated", "s(box, date)")
    world.force("box", day=TUESDAY)
    world.fail("a")
    older = world.last("box")
    world.force("box", day=TODAY)
    world.fail("a")
    assert [world.rerun_failures(older), world.end("a")] == [["a"], ["b"]]
    assert world.date_of("b") == TUESDAY
    assert world.end("b") == ["dated"]
    assert world.states("box") == ["succeeded", "failed"]
    assert status_of(world.jobs["box"]).result == "failed"


def test_an_older_run_of_a_box_can_take_its_dependants_along_as_it_is_mended(world):
    members(world, a=None)
    world.force("box", day=TUESDAY)
    world.fail("a")
    older = world.last("box")
    world.force("box", day=TODAY)
    world.fail("a")
    world.rerun_failures(older, with_dependants=True)
    assert world.end("a") == ["after"]
    assert world.date_of("after") == TUESDAY


def test_a_run_for_last_tuesday_does_not_keep_tonights_member_out_of_its_box(world):
    members(world, a=None, b="s(a)")
    world.force("box")
    world.fail("a")
    tonight = world.last("a")
    assert [world.run("box", TUESDAY), world.end("a"), world.end("b")] == [["a"], ["b"], []]
    assert [world.rerun(tonight), world.end("a"), world.end("b")] == [["a"], ["b"], ["after"]]
    assert world.date_of("after") == TODAY


def test_a_rerun_from_failures_respects_hold_and_ice(world):
    members(world, held=None, iced=None, then="s(iced)")
    world.force("box")
    world.fail("held", "iced")
    world.mode("held", "hold")
    world.mode("iced", "ice")
    assert [world.rerun_failures(world.last("box")), world.end("then")] == [["then"], []]
    assert [world.mode("held", None), world.end("held")] == [["held"], ["after"]]


def test_a_rerun_from_failures_does_not_wait_again_for_what_came_from_outside(world):
    world.add("feed")
    members(world, a="s(feed)")
    world.force("box")
    world.second += DAY - 100
    assert world.ran("feed", day=TODAY) == ["a"]
    world.fail("a")
    world.force("feed")
    assert world.rerun_failures(world.last("box")) == ["a"]


def test_a_member_that_was_forced_past_its_condition_is_rerun_past_it(world):
    members(world, a=None, b="f(a)", open=None)
    world.force("box")
    world.end("a")
    world.force("b")
    world.fail("b")
    world.end("open")
    assert world.rerun_failures(world.last("box")) == ["b"]


def test_a_cancelled_box_goes_on_from_where_it_was(world):
    members(world, a=None, b="s(a)", c="s(b)")
    world.force("box")
    world.end("a")
    world.cancel(world.last("box"))
    world.end("b", state=RunState.CANCELLED)
    assert [world.rerun_failures(world.last("box")), world.end("b")] == [["b"], ["c"]]
    assert world.end("c") == ["after"]
    with pytest.raises(Conflict, match="has succeeded"):
        world.rerun_failures(world.last("box"))


def test_mending_reaches_a_member_of_another_inner_box(world):
    world.add("one", box={}, in_box="box")
    world.add("two", box={}, in_box="box")
    members(world, "one", a=None)
    members(world, "two", b="s(a)")
    world.force("box")
    world.fail("a")
    assert [world.rerun_failures(world.last("box")), world.end("a")] == [["a"], ["b"]]
    assert world.last("box").state == "running"
    assert world.end("b") == ["after"]


@pytest.mark.parametrize("terminator", [False, True])
def test_a_box_goes_on_when_a_lost_members_true_outcome_arrives(world, terminator):
    world.add("inner", box={}, in_box="box")
    world.add("a", in_box="inner", box_terminator=terminator)
    members(world, "inner", b="s(a)")
    members(world, c="s(inner)")
    world.force("box")
    recovery.declare_lost(set, world.now)
    assert world.started() == []
    assert world.states("box") == ["failed"]
    assert [world.end("a"), world.end("b"), world.end("c")] == [["b"], ["c"], ["after"]]
    assert world.states("box") == ["succeeded"]


def test_a_true_outcome_that_changes_nothing_does_not_fail_the_box_again(world):
    members(world, a=None, b="s(a)")
    world.add("handler", "f(box)")
    world.force("box")
    recovery.declare_lost(set, world.now)
    assert [world.started(), world.end("handler"), world.fail("a")] == [["handler"], [], []]


@pytest.mark.parametrize("cron", ["0 0 * * FRI", "* * * * FRI"])
@pytest.mark.parametrize(("zone", "hour"), [("UTC", 18), ("America/Los_Angeles", 26)])
def test_a_member_with_days_and_no_time_runs_on_those_days(world, cron, zone, hour):
    world.add("friday", in_box="box", schedule={"cron": cron})
    world.second = 3 * DAY + (hour - 1) * 3600
    world.edit("box", schedule={"cron": "0 18 * * *", "timezone": zone})
    assert world.at(3 * DAY + hour * 3600) == ["after"]
    assert "Thursday 4 January" in world.last("friday").reason
    world.end("after")
    assert world.at(4 * DAY + hour * 3600) == ["friday"]
    world.end("friday")
    world.end("after")
    assert world.run("box", TODAY - timedelta(4)) == []
    assert world.run("box", TODAY - timedelta(3)) == ["friday"]


def test_a_member_with_a_time_waits_for_it_but_not_in_a_run_for_another_date(world):
    world.add("late", in_box="box", schedule={"cron": "0 0 * * *"})
    assert [world.force("box"), world.at(DAY - 10)] == [[], []]
    assert world.at(DAY) == ["late"]
    world.end("late")
    assert world.run("box", TUESDAY) == ["late"]


def test_a_box_that_waits_sends_no_signal_until_its_time_limit(world):
    members(world, a='v(GO) = "yes"')
    world.force("box")
    parents.signal_timeouts(make.at(DAY - 10))
    assert not inbox.has_any()
    world.edit("box", timeout=2 * DAY)
    world.at(DAY + 10)
    assert world.states("box") == ["running"]
    world.at(2 * DAY + 10)
    assert (world.states("box"), world.states("a")) == (["timed_out"], ["skipped"])


def test_a_large_box_opens_in_steps_between_which_other_jobs_go_on(world, monkeypatch):
    monkeypatch.setattr(inbox, "JOBS_IN_A_STEP", 2)
    members(world, **{f"m{n}": None for n in range(7)})
    members(world, last=" & ".join(f"s(m{n})" for n in range(7)))
    world.add("other")
    world.add("then", "s(other)")
    world.force("other")
    with monkeypatch.context() as paused:
        paused.setattr(engine, "act_on_next", lambda _: False)
        world.force("box")
        assert world.end("other") == []
    engine.act_on_next(world.now)
    assert len(world.runs("then")) == 1
    assert not world.last("box").members_created
    assert world.started() == [*(f"m{n}" for n in range(7)), "then"]
    assert world.end(*(f"m{n}" for n in range(7))) == ["last"]
    assert world.end("last") == ["after"]


def test_a_members_end_takes_as_many_statements_in_a_large_box_as_in_a_small_one(world):
    def statements_and_rows(box, size):
        world.add(box, box={})
        members(world, box, **{f"{box}{n}": f"s({box}{n - 1})" if n else None for n in range(size)})
        world.force(box)
        make.end(world.running[f"{box}0"], world.now)
        seen = []

        def count(_connection, _cursor, _statement, parameters, *_):
            seen.append(len(parameters))

        sa.event.listen(db.engine, "before_cursor_execute", count)
        assert engine.act_on_next(world.now)
        sa.event.remove(db.engine, "before_cursor_execute", count)
        world.started()
        return seen

    assert statements_and_rows("small", 3) == statements_and_rows("large", 30)


def test_a_signal_that_the_first_release_left_is_acted_on(world):
    members(world, a=None, b="s(a)")
    world.force("box")
    make.end(world.running["a"], world.now)
    with transaction():
        db.session.execute(
            signal_rows.update().values(run_id=None, box_run_id=None, lane=None, number=0)
        )
    assert [world.started(), world.end("b")] == [["b"], ["after"]]


def test_a_condition_works_up_to_its_limit_though_it_is_stored_longer(world, api, monkeypatch):
    monkeypatch.setattr(conditions, "MAX_TERMS", 20)
    monkeypatch.setattr(conditions, "MAX_LENGTH", 300)
    names = [f"j{n}" for n in range(21)]
    for name in names:
        world.add(name)
    job = world.add("all", "&".join(f"s({name})" for name in names[:20]))
    assert api("PATCH", f"/jobs/{job.id}", {"retries": 1})["condition"].count("&") == 19
    assert world.ran(*names[:20]) == ["all"]
    with pytest.raises(Invalid, match="at most 20 terms"):
        world.add("more", "&".join(f"s({name})" for name in names))
