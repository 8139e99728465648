"""An older night is mended while newer ones come and go."""

from datetime import timedelta

import pytest

from portal.alerts import monitors, rules, triage
from portal.scheduler.actions import backfills
from portal.scheduler.runs.models import RunState
from tests.support import make
from tests.support.client import text_of
from tests.support.make import at
from tests.support.world import DAY, TODAY, TUESDAY, WEDNESDAY, World

TOMORROW = TODAY + timedelta(1)


def daily(hour):
    return {"cron": f"0 {hour} * * *"}


def hour(day, hours):
    return int(day * DAY + hours * 3600)


@pytest.fixture
def world(admin):
    return World(admin)


@pytest.mark.parametrize("age", ["", ", 12"])
def test_a_mended_box_reads_its_own_days_file_and_leaves_tonights(world, age):
    world.add("feed", schedule=daily(1))
    world.add("box", box={}, schedule=daily(2))
    world.add("first", in_box="box")
    world.add("then", f"s(first) & s(feed{age})", in_box="box", inputs={"FILE": "feed.path"})
    world.at(hour(0, 1))
    world.end("feed", path="monday")
    world.at(hour(0, 2))
    world.fail("first")
    monday = world.last("box")
    world.at(hour(1, 1))
    world.end("feed", path="tuesday")
    assert [world.rerun_failures(monday), world.end("first")] == [["first"], ["then"]]
    assert world.running["then"].inputs == {"FILE": "monday"}
    world.end("then")
    assert [world.at(hour(1, 2)), world.end("first")] == [["first"], ["then"]]
    assert world.running["then"].inputs == {"FILE": "tuesday"}


@pytest.mark.parametrize("overlap", ["skip", "replace"])
def test_tonights_slot_waits_for_a_mending_and_neither_is_dropped(world, overlap):
    world.add("box", box={}, schedule=daily(2), overlap=overlap)
    world.add("a", in_box="box")
    world.at(hour(0, 2))
    world.fail("a")
    world.second = hour(1, 1.9)
    world.rerun_failures(world.last("box"))
    assert [world.at(hour(1, 2)), world.at(hour(1, 2.5)), world.end("a")] == [[], [], ["a"]]
    assert world.states("box") == ["succeeded", "running"]


@pytest.mark.parametrize("with_dependants", [False, True])
def test_mending_yesterday_goes_with_yesterdays_partner_and_spares_tonights(world, with_dependants):
    world.add("x", schedule=daily(1))
    world.add("a", schedule=daily(5))
    world.add("b", "s(a) & s(x)", inputs={"X": "x.day"})
    world.at(hour(0, 1))
    world.end("x", day="monday")
    world.at(hour(0, 5))
    world.fail("a")
    world.at(hour(1, 1))
    world.end("x", day="tuesday")
    world.rerun(world.last("a"), with_dependants=with_dependants)
    assert world.end("a") == ["b"]
    assert (world.date_of("b"), world.running["b"].inputs) == (TODAY, {"X": "monday"})
    world.end("b")
    assert [world.at(hour(1, 5)), world.end("a")] == [["a"], ["b"]]
    assert (world.date_of("b"), world.running["b"].inputs) == (TOMORROW, {"X": "tuesday"})


def test_a_rerun_still_releases_a_job_whose_upstreams_are_a_date_apart(world):
    world.add("a", schedule=daily(23))
    world.add("x", schedule=daily(1))
    world.add("b", "s(a) & s(x)")
    world.second = hour(0, 2)
    world.edit("x", schedule=daily(1) | {"starts_at": at(hour(1, 0))})
    for day, state in enumerate((RunState.SUCCEEDED, RunState.FAILED)):
        world.at(hour(day, 23))
        world.end("a", state=state)
        world.at(hour(day + 1, 1))
        world.end(*world.end("x"))
    world.rerun(world.last("a"))
    assert world.end("a") == ["b"]


def test_a_force_start_is_for_the_date_of_a_run_that_was_cancelled(world):
    world.add("a", schedule=daily(23))
    world.at(hour(0, 23))
    world.second = hour(1, 1)
    world.cancel(world.last("a"))
    world.end("a", state=RunState.CANCELLED)
    world.force("a")
    assert world.date_of("a") == TODAY


def test_a_box_that_follows_a_late_feed_has_the_members_of_the_feeds_day(world):
    world.add("feed", schedule=daily(23))
    world.add("box", "s(feed)", box={})
    world.add("mondays", in_box="box", schedule={"cron": "0 0 * * MON"})
    world.at(hour(0, 23))
    world.second = hour(1, 0.5)
    assert world.end("feed") == ["mondays"]


def test_a_held_scheduled_job_with_date_terms_runs_each_date_on_release(world):
    world.add("a", schedule=daily(1))
    world.add("b", "s(a, date)", schedule=daily(2), overlap="queue")
    world.mode("b", "hold")
    for day in (0, 1):
        world.at(hour(day, 1))
        world.end("a")
        world.at(hour(day, 2))
    assert [world.mode("b", None), world.end("b"), world.end("b")] == [["b"], ["b"], []]
    assert [run.business_date for run in world.runs("b")] == [TODAY, TOMORROW]


def test_an_items_dead_letter_is_settled_when_its_fan_out_is_rerun(world, api):
    fan = world.add("fan", for_each=["a"])
    world.add("then", "s(fan)")
    world.force("fan")
    world.fail("fan:a")
    [item] = [run for run in make.runs_of(fan) if run.item]
    triage.triage_pending(world.now)
    assert len(api("GET", "/dead-letters")["items"]) == 1
    world.rerun(world.last("fan"))
    world.end(*world.end("fan:a"))
    triage.triage_pending(world.now)
    assert api("GET", "/dead-letters")["items"] == []
    assert [world.rerun(item), world.end("fan:a")] == [["fan:a"], []]


def test_a_marked_fan_out_gives_what_its_items_wrote(world):
    world.add("fan", for_each=["a"])
    world.add("then", "s(fan)", inputs={"N": "fan.n"})
    world.force("fan")
    world.end("fan:a", state=RunState.FAILED, n="1")
    assert world.mark("fan") == ["then"]
    assert world.running["then"].inputs == {"N": '["1"]'}


def test_each_date_gets_a_repair_of_its_own(world):
    world.add("fix", overlap="allow")
    world.add("a", repair_job="fix")
    for day in (TUESDAY, WEDNESDAY):
        world.ran("a", day=day, state=RunState.FAILED)
        triage.triage_pending(world.now)
        world.started()
    assert [run.business_date for run in world.runs("fix")] == [TUESDAY, WEDNESDAY]


def test_taking_dependants_along_starts_no_job_that_was_not_listed(world):
    world.add("a")
    world.add("aged", "s(a, 12)")
    world.run("a", with_dependants=True)
    assert world.end("a") == []


def test_cancelling_a_backfill_drops_the_dependants_that_wait(world):
    job = world.add("a", schedule=daily(2))
    world.add("b", "s(a)")
    span = backfills.BackfillRange(start=at(-2 * DAY), end=at(0), with_dependants=True)
    backfill = backfills.start(world.user, job, span, world.now)
    world.started()
    world.end("a")
    world.end("a")
    backfills.cancel(world.user, backfill, world.now)
    assert world.end("b") == []
    assert world.states("b") == ["succeeded", "cancelled"]


def test_a_box_that_is_reopened_is_not_at_once_late_or_too_long(world, api):
    world.add("box", box={}, schedule=daily(2))
    world.add("a", in_box="box")
    world.add("b", "s(a)", in_box="box")
    rules.add(world.user, rules.NewRule(events=["late", "too_long"], target="a@example.com"), at(0))
    world.at(hour(0, 2))
    world.fail("a")
    world.second = hour(0, 9)
    world.rerun_failures(world.last("box"))
    monitors.check(world.now)
    assert api("GET", "/alerts")["items"] == []
    monitors.check(at(hour(0, 11)))
    assert {each["kind"] for each in api("GET", "/alerts")["items"]} == {"too_long"}


def test_cancel_and_replay_say_what_they_start(world, browse_as):
    world.add("a")
    world.add("cleanup", "t(a)")
    world.force("a")
    pages = browse_as(world.user)
    assert "Cancelling it starts cleanup" in text_of(pages.get(f"/runs/{world.last('a').id}"))
    world.fail("a")
    triage.triage_pending(world.now)
    assert "can start main/cleanup" in text_of(pages.get("/dead-letters"))
