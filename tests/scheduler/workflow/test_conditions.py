import pytest

from portal.errors import Conflict, Invalid
from portal.scheduler.actions import editing, lifecycle, manual_runs, operator_actions, set_values
from portal.scheduler.actions.rerun_failures import rerun_failures
from portal.scheduler.jobs.conditions import Term
from portal.scheduler.runs.attempts import recovery
from portal.scheduler.runs.models import RunState
from portal.scheduler.runs.placement import Claimer
from portal.scheduler.workflow.evaluator.terms import comparison_holds
from tests.support import make
from tests.support.make import at, end, runs_of, story, tick
from tests.support.world import World


@pytest.fixture
def world(admin):
    world = World(admin)
    world.add("a")
    world.add("b")
    return world


@pytest.mark.parametrize(
    ("condition", "state", "code", "starts"),
    [
        ("SUCCESS(a)", RunState.SUCCEEDED, 0, True),
        ("s(a)", RunState.FAILED, 1, False),
        ("f(a)", RunState.FAILED, 1, True),
        ("f(a)", RunState.TIMED_OUT, 1, False),
        ("t(a) or f(b)", RunState.TIMED_OUT, 1, True),
        ("d(a) AND n(b)", RunState.CANCELLED, 1, True),
        ("e(a) > 3", RunState.FAILED, 4, True),
        ("exitcode(a) = 3", RunState.FAILED, 4, False),
        ("d(a)", RunState.LOST, None, False),
    ],
)
def test_terms(world, condition, state, code, starts):
    world.add("then", condition)
    assert world.ran("a", state=state, code=code) == ["then"] * starts


@pytest.mark.parametrize(("age", "again"), [("", []), (", 9999", ["then"]), (", 00.01", [])])
def test_two_that_end_together_start_it_once_and_old_results_count_only_if_asked(world, age, again):
    world.add("then", f"s(a{age}) & s(b{age})")
    assert world.ran("a", "b") == ["then"]
    assert world.end("then") == []
    world.second += 100
    assert world.ran("a") == again


def test_a_result_counts_though_its_job_is_already_running_again(world):
    world.add("then", "s(a)")
    world.force("a")
    operator_actions.force_start(
        world.user, world.jobs["a"], operator_actions.ForceStart(), world.now
    )
    end(world.running["a"], world.now)
    make.claims.claim(Claimer("w", ["default"]), [world.last("a").id], world.now)
    assert world.started() == ["then"]


def test_an_ad_hoc_run_releases_only_when_asked_and_a_rerun_always(world):
    world.add("then", "s(a)")
    for asked in (False, True):
        manual_runs.run_ad_hoc(
            world.user, world.jobs["a"], manual_runs.AdHoc(release_dependants=asked), world.now
        )
        world.started()
        assert world.end("a") == ["then"] * asked
    world.end("then")
    world.ran("a", state=RunState.FAILED)
    manual_runs.rerun(world.user, world.last("a"), manual_runs.RunOptions(), world.now)
    world.started()
    assert world.end("a") == ["then"]


def test_a_slot_waits_says_for_what_and_is_missed_when_the_next_comes(world):
    job = world.add("then", "s(a) & s(b)", schedule={"cron": "* * * * *"})
    assert world.ran("a") == tick(at(60)) == []
    assert runs_of(job)[0].reason == "Waits for s(b)."
    tick(at(120))
    world.second = 120
    assert world.ran("b") == ["then"]
    assert story(job) == [(60, "missed"), (120, "running")]
    assert "Still false: s(b)" in runs_of(job)[0].reason


def test_jobs_that_exclude_each_other_take_turns_and_then_stop(world):
    world.add("x", "s(a, 9999)")
    world.add("y", "s(a, 9999) & n(x)")
    editing.edit(world.user, world.jobs["x"], {"condition": "s(a, 9999) & n(y)"}, world.now)
    assert [world.ran("a"), world.end("x"), world.end("y")] == [["x"], ["y"], []]


def test_a_global_starts_a_job_and_reaches_its_command(world):
    def put(value):
        set_values.put(
            world.user,
            world.user.teams[0],
            set_values.NewGlobal(name="MODE", value=value),
            world.now,
        )
        return world.started()

    put("draft")
    world.add("then", 'v(MODE) = "final"', globals=["MODE"])
    assert [put("other"), put("final")] == [[], ["then"]]
    assert world.running["then"].globals == {"MODE": "final"}


@pytest.mark.parametrize(
    ("value", "comparison", "wanted", "holds"),
    [
        ("10", ">", "9", True),
        ("1.50", "=", "1.5", True),
        ("0", "=", "-0.0", True),
        ("10", ">", "9a", False),
        ("Nan", "=", "Nan", True),
        ("Nan", "!=", "Nan", False),
        ("inf", "=", "Infinity", False),
        ("2027_1_11", "=", "2027_11_1", False),
    ],
)
def test_a_global_is_compared_as_a_number_only_if_it_is_one(value, comparison, wanted, holds):
    term = Term("v", "NAME", comparison=comparison, value=wanted)
    assert comparison_holds(value, term) is holds


def test_names_renaming_cycles_and_deleting(world, api, api_as):
    guest = api_as(make.person("guest", "developer", teams=["guests"]))
    theirs = guest(
        "POST",
        "/jobs",
        {"name": "t", "http": {"url": "https://example.com"}, "condition": "s(main/a)"},
    )
    editing.edit(world.user, world.jobs["a"], {"name": "first (eu)"}, world.now)
    assert guest("GET", f"/jobs/{theirs['id']}")["condition"] == 's("main/first (eu)")'
    assert world.force("a") == ["first (eu)"] and world.end("first (eu)") == ["t"]
    for condition, cause in [
        ("s(guests/t)", r"first \(eu\) → guests/t → first"),
        ("s(nobody)", "no job 'nobody'"),
        ("s(b) & s(b) | f(b)", "add brackets"),
    ]:
        with pytest.raises(Invalid, match=cause):
            editing.edit(world.user, world.jobs["a"], {"condition": condition}, world.now)
    assert api("DELETE", f"/jobs/{world.jobs['a'].id}")["dependants"] == ["guests/t"]
    assert guest("PATCH", f"/jobs/{theirs['id']}", {"retries": 1})["version"] == 2


def test_hold_ice_and_no_exec(world):
    held = world.add("held", schedule={"cron": "* * * * *"})
    world.add("then", "s(held)")
    world.mode("held", "hold")
    assert tick(at(60)) == tick(at(120)) == []
    world.second = 120
    assert [world.mode("held", None), world.end("held"), world.end("then")] == [
        ["held"],
        ["then"],
        [],
    ]
    assert [world.mode("held", "ice"), world.at(180), world.end("then")] == [[], ["then"], []]
    world.second = 239
    assert world.mode("held", "no_exec") == ["then"]
    assert story(held) == [
        (60, "skipped"),
        (120, "succeeded"),
        (180, "skipped"),
        (240, "succeeded"),
    ]


def test_a_mark_settles_a_lost_run(world):
    world.add("then", "s(a)")
    world.force("a")
    recovery.declare_lost(set, world.now)
    assert world.started() == []
    operator_actions.mark(
        world.user, world.jobs["a"], operator_actions.Mark(state="succeeded"), world.now
    )
    assert world.started() == ["then"]


@pytest.fixture
def box(world):
    world.add("box", box={})
    world.add("one", in_box="box")
    world.add("side", in_box="box")
    world.add("inner", "s(one)", box={}, in_box="box")
    world.add("two", in_box="inner")
    world.add("after", "s(box)")
    return world


def test_a_box_runs_each_member_once_in_order_every_time(box):
    for _ in range(2):
        assert [box.force("box"), box.end("one"), box.end("two"), box.end("side")] == [
            ["one", "side"],
            ["two"],
            [],
            ["after"],
        ]
        box.end("after")
    with pytest.raises(Conflict, match="still holds"):
        lifecycle.delete(box.user, box.jobs["box"], box.now)
    with pytest.raises(Invalid, match="wait for itself"):
        editing.edit(box.user, box.jobs["two"], {"condition": "s(after)"}, box.now)


def test_a_box_fails_once_nothing_more_can_run_and_reruns_from_its_failures(box, browse_as):
    box.force("box")
    box.end("one", state=RunState.FAILED)
    assert box.last("box").state == "running"
    box.end("side")
    failed = box.last("box")
    assert (failed.state, box.last("inner").state) == ("failed", "skipped")
    assert "Rerun from its failures" in browse_as(box.user).get(f"/runs/{failed.id}").text
    rerun_failures(box.user, failed, manual_runs.Rerun(), box.now)
    assert [box.started(), box.end("one"), box.end("two")] == [["one"], ["two"], ["after"]]
    assert (
        browse_as(box.user)
        .get(f"/jobs/{box.jobs['box'].id}/dependencies")
        .text.count('class="node state-')
        == 6
    )


def test_a_held_member_keeps_its_box_running(box):
    box.mode("side", "hold")
    box.mode("inner", "ice")
    assert [box.force("box"), box.end("one"), box.last("box").state] == [["one"], [], "running"]
    assert [box.mode("side", None), box.end("side")] == [["side"], ["after"]]


def test_terminators(box):
    editing.edit(box.user, box.jobs["one"], {"box_terminator": True}, box.now)
    editing.edit(box.user, box.jobs["side"], {"job_terminator": True}, box.now)
    box.force("box")
    box.end("one", state=RunState.FAILED)
    assert (box.last("box").state, box.last("side").stop_reason) == ("failed", "Its box ended.")


def test_a_boxs_own_rule_for_success(box):
    editing.edit(box.user, box.jobs["box"], {"box": {"success": "s(two)"}}, box.now)
    box.force("box")
    box.end("side", state=RunState.FAILED)
    box.end("one")
    assert box.end("two") == ["after"]


def test_cancelling_a_box_stops_all_in_it(box):
    box.force("box")
    box.end("one")
    manual_runs.cancel(box.user, box.last("box"), box.now)
    box.started()
    assert (
        box.last("box").state == "cancelled"
        and box.last("two").stop_reason
        and box.last("side").stop_reason
    )
