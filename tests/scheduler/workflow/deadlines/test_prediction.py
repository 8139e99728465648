from datetime import timedelta

import pytest

from portal.db import db
from portal.executor.payloads.command import CommandPayload
from portal.fields import parse
from portal.scheduler.actions import lifecycle, maintenance
from portal.scheduler.jobs.spec import JobSpec
from portal.scheduler.runs import history
from portal.scheduler.runs.models import RunState
from portal.scheduler.workflow.deadlines.goals import Timetable
from portal.scheduler.workflow.deadlines.models import Deadline
from portal.scheduler.workflow.deadlines.prediction import Predictor
from portal.scheduler.workflow.deadlines.state import KnownJob, ScheduleSpan, State
from portal.scheduler.workflow.deadlines.status import DeadlineReader
from portal.timetable.schedule import Schedule
from tests.support import make
from tests.support.night import BY_SIX, Night, clock, daily


@pytest.fixture
def night(admin):
    return Night(admin)


@pytest.fixture
def chain(night):
    night.job("extract", 30, schedule=daily("02:00"))
    night.job("load", 60, condition="s(extract)")
    night.job("report", 10, condition="s(load)", deadline=BY_SIX)
    return night


@pytest.fixture
def box(night):
    night.job("close", box={}, schedule=daily("02:00"), deadline=BY_SIX)
    night.job("inner", box={}, in_box="close")
    night.job("a", 30, in_box="inner")
    night.job("b", 50, in_box="inner")
    night.job("c", 10, in_box="close", condition="s(inner)", deadline=BY_SIX)
    return night


def summary(report):
    return report.state, report.expected_at, report.critical_path


def test_a_quiet_chain_is_on_track_all_day(chain):
    whole = ["extract", "load", "report"]
    assert summary(chain.coming("report")) == ("on_track", clock("03:40"), whole)
    assert chain.coming("report").slack == 140 * 60
    assert summary(chain.coming("report", "02:00")) == ("on_track", clock("03:40"), whole)
    chain.end("extract", "02:20")
    assert summary(chain.coming("report")) == ("on_track", clock("03:30"), whole[1:])
    chain.end("load", "03:20")
    chain.end("report", "03:30")
    assert summary(chain.coming("report")) == ("met", clock("03:30"), [])
    for time in ("06:00", "12:00", "1 01:59:58"):
        assert summary(chain.coming("report", time)) == ("on_track", clock("1 03:40"), whole)


def test_a_last_step_that_hangs_is_at_risk_well_before_the_deadline(night):
    night.job("job", 60, schedule=daily("02:00"), deadline=BY_SIX)
    night.go("02:00")
    assert night.coming("job", "04:29").state == "on_track"
    late = night.coming("job", "04:31")
    assert (late.state, late.slack) == ("at_risk", -120)
    assert late.why == "job is taking longer than usual."


@pytest.mark.parametrize(
    ("state", "why"),
    [("failed", "a failed."), ("timed_out", "a timed out."), ("lost", "a was lost.")],
)
def test_a_failure_is_a_risk_with_no_history_but_not_for_tomorrow(night, state, why):
    night.job("a", schedule=daily("02:00"))
    night.job("b", condition="s(a)", deadline=BY_SIX)
    assert summary(night.coming("b", "02:00")) == ("unknown", None, ["a", "b"])
    assert night.coming("b").why == "There is too little history to say how long a takes."
    night.end("a", "02:10", RunState(state))
    assert summary(night.coming("b")) == ("at_risk", None, ["a", "b"])
    assert night.coming("b").why == why
    assert night.coming("b", "06:01").state == "unknown"


def test_a_rerun_ends_the_risk(chain):
    chain.go("02:00")
    chain.fail("extract", "02:10")
    chain.rerun("extract", "03:00")
    assert chain.coming("report").expected_at == clock("04:40")


def test_a_run_for_an_older_date_changes_nothing(chain):
    chain.go("02:00")
    chain.fail("extract", "02:10")
    for minute in range(20, 26):
        chain.run("extract", f"02:{minute}", business_date="2034-12-26", release_dependants=True)
        assert chain.coming("report").why == "extract failed."
        chain.end("extract", f"02:{minute}:30")
    assert chain.coming("report").why == "extract failed."


def test_hold_and_pause_need_a_person_unless_the_pause_ends_in_time(chain, admin):
    chain.mode("load", "hold")
    assert (chain.coming("report").state, chain.coming("report").why) == (
        "at_risk",
        "load is on hold.",
    )
    chain.mode("load", None)
    lifecycle.pause(admin, chain.jobs["extract"], lifecycle.Pause(), chain.now)
    assert chain.coming("report").why == "extract is paused."
    lifecycle.pause(admin, chain.jobs["extract"], lifecycle.Pause(until=clock("01:00")), chain.now)
    assert chain.coming("report").expected_at == clock("03:40")
    lifecycle.pause(admin, chain.jobs["extract"], lifecycle.Pause(until=clock("03:00")), chain.now)
    assert chain.coming("report").why.startswith("extract did not run at its turn")


@pytest.mark.parametrize("mode", ["ice", "no_exec"])
def test_a_job_on_ice_or_no_exec_takes_no_time(chain, mode):
    chain.mode("load", mode)
    assert chain.coming("report", "02:00").expected_at == clock("02:40")
    chain.end("extract", "02:30")
    assert summary(chain.coming("report")) == ("on_track", clock("02:40"), ["report"])


def test_a_box_on_ice_passes_for_its_members(box):
    box.job("after", 5, condition="s(close)", deadline=BY_SIX)
    box.mode("close", "ice")
    assert box.coming("after").expected_at == clock("02:05")
    assert box.coming("c").state == "at_risk"


def test_a_file_is_expected_at_its_usual_time_however_late_the_wait_begins(night):
    night.job("wait", 180, file={"path": "/in/a"}, schedule=daily("01:00"), deadline=BY_SIX)
    assert night.coming("wait", "01:00").expected_at == clock("04:00")
    night.fail("wait", "02:00")
    night.rerun("wait", "05:00")
    assert night.coming("wait").expected_at == clock("05:00:05")


def test_a_job_on_ice_cannot_meet_its_own_deadline(chain):
    chain.mode("report", "ice")
    assert chain.coming("report").state == "at_risk"


def test_and_takes_the_latest_and_or_the_earliest_that_can_still_happen(night):
    night.job("a", 10, schedule=daily("01:00"))
    night.job("b", 10, schedule=daily("03:00"))
    night.job("both", 5, condition="s(a) & s(b)", deadline=BY_SIX)
    night.job("either", 5, condition="s(a) | s(b)", deadline=BY_SIX)
    assert summary(night.coming("both")) == ("on_track", clock("03:15"), ["b", "both"])
    assert summary(night.coming("either", "01:00")) == ("on_track", clock("01:15"), ["a", "either"])
    night.fail("a", "01:05")
    assert summary(night.coming("both")) == ("at_risk", None, ["a", "both"])
    assert summary(night.coming("either")) == ("on_track", clock("03:15"), ["b", "either"])


def test_a_job_that_follows_a_failure_is_expected_only_after_one(night):
    night.job("a", 10, schedule=daily("01:00"))
    night.job("spare", 30, condition="f(a)")
    night.job("last", 5, condition="s(a) | s(spare)", deadline=BY_SIX)
    assert night.coming("last", "01:00").expected_at == clock("01:15")
    night.fail("a", "01:05")
    assert summary(night.coming("last")) == ("on_track", clock("01:40"), ["spare", "last"])


@pytest.mark.parametrize("age", ["", ", date", ", 12"])
@pytest.mark.parametrize(("upstream_at", "end"), [("01:00", "02:05"), ("03:00", "03:15")])
def test_a_scheduled_job_waits_for_tonights_upstream_result(night, age, upstream_at, end):
    night.job("a", 10, schedule=daily(upstream_at))
    night.job("b", 5, schedule=daily("02:00"), condition=f"s(a{age})", deadline=BY_SIX)
    assert night.coming("b").expected_at == clock(end)
    for time in sorted([upstream_at, "02:00"]):
        night.go(time)
    night.end("a", "03:20")
    night.end("b", "03:30")
    assert night.coming("b", "12:00").expected_at == clock(f"1 {end}")


def test_a_frequent_upstream_job_mends_its_own_failure_at_its_next_slot(night):
    night.job("a", 10, schedule={"cron": "0 * * * *"})
    night.job("b", 5, schedule=daily("01:30"), condition="s(a)", deadline=BY_SIX)
    assert night.coming("b", "01:00").expected_at == clock("01:35")
    night.fail("a", "01:10")
    assert night.coming("b").expected_at == clock("02:15")


def test_a_box_is_predicted_from_its_members(box):
    path = ["b", "inner", "c", "close"]
    assert summary(box.coming("close")) == ("on_track", clock("03:00"), path)
    assert summary(box.coming("c", "02:00")) == ("on_track", clock("03:00"), path[:-1])
    box.end("b", "02:05")
    assert summary(box.coming("close")) == ("on_track", clock("02:40"), ["a", *path[1:]])


def test_a_failed_member_is_a_risk_at_once_and_until_it_is_mended(box):
    box.go("02:00")
    box.fail("a", "02:05")
    assert summary(box.coming("close")) == ("at_risk", None, ["a", "inner", "close"])
    box.end("b", "02:50")
    assert summary(box.coming("close")) == ("at_risk", None, ["a", "inner", "close"])
    assert summary(box.coming("c")) == ("at_risk", None, ["a", "inner", "c"])
    box.rerun("a", "03:00")
    assert box.coming("close").expected_at == clock("03:40")
    assert box.coming("c").expected_at == clock("03:40")


def test_a_box_does_not_wait_for_members_that_will_be_skipped(box):
    box.job("friday", 600, in_box="close", schedule={"cron": "0 0 * * FRI"})
    box.job("on-failure", in_box="close", condition="f(c)")
    assert box.coming("close").expected_at == clock("03:00")
    assert box.coming("close", "02:00").expected_at == clock("03:00")
    assert box.coming("close", "3 12:00").expected_at == clock("4 12:00")


def test_a_member_waits_for_its_own_time(box):
    box.edit("c", schedule=daily("04:00"))
    assert summary(box.coming("close")) == ("on_track", clock("04:10"), ["c", "close"])
    assert summary(box.coming("close", "02:00")) == ("on_track", clock("04:10"), ["c", "close"])


def test_a_box_with_a_condition_for_success_waits_only_for_that(box):
    box.edit("close", box={"success": "s(a)"})
    assert box.coming("close").expected_at == clock("02:30")


def test_windows_maintenance_and_retries_put_the_finish_off(chain, admin):
    chain.edit("load", window={"start": "05:30", "end": "09:00"})
    assert summary(chain.coming("report"))[:2] == ("at_risk", clock("06:40"))
    chain.edit("load", window=None)
    times = {"starts_at": clock("02:15"), "ends_at": clock("04:00"), "reason": "Patching"}
    maintenance.declare(admin, parse(maintenance.Maintenance, times), chain.now)
    assert chain.coming("report").expected_at == clock("05:10")
    chain.edit("load", retries=1, retry_delay=600)
    chain.go("02:00")
    chain.end("extract", "02:30")
    chain.go("04:00")
    chain.fail("load", "04:20")
    assert chain.coming("report").expected_at == clock("05:40")
    assert chain.coming("report", "04:30").expected_at == clock("05:40")


def test_a_fan_out_counts_as_a_whole_and_a_failed_item_is_a_risk(night):
    job = night.job("each", 20, for_each=["eu", "us"], schedule=daily("02:00"), deadline=BY_SIX)
    assert history.usual_durations([job.id])[job.id].runs == 3
    night.go("02:00")
    night.end("each", "02:05")
    assert summary(night.coming("each")) == ("on_track", clock("02:20"), ["each"])
    night.edit("each", for_each=["eu", "us", "jp"])
    night.end("each", "02:20")
    night.go("1 02:00")
    night.fail("each", "1 02:05")
    assert night.coming("each").why == "An item of each did not succeed."


@pytest.mark.parametrize("condition", ["s(feed)", 'v(GO) = "yes"'])
def test_what_comes_from_outside_is_unknown_until_it_is_too_late(night, condition):
    night.job("feed", placeholder=True)
    night.job("job", 60, condition=condition, deadline=BY_SIX)
    assert night.coming("job", "04:59").state == "unknown"
    assert night.coming("job", "05:01").state == "at_risk"


def test_a_failure_is_no_risk_while_its_repair_job_runs(chain):
    chain.job("restart")
    chain.edit("extract", repair_job="restart")
    chain.go("02:00")
    chain.fail("extract", "02:10")
    chain.watch()
    assert chain.coming("report", "02:15").state == "unknown"
    chain.fail("restart", "02:20")
    assert chain.coming("report").why == "extract failed."


def test_a_chain_whose_turn_has_passed_needs_a_person(night):
    night.job("a", 10, schedule=daily("02:00"))
    night.go("02:00")
    night.end("a", "02:10")
    night.job("b", condition="s(a)", deadline=BY_SIX)
    assert night.coming("b", "02:11").why.startswith("b did not run at its turn")


def test_only_news_of_its_own_upstream_puts_off_a_warning(night):
    night.job("a", 10, schedule=daily("02:00"))
    night.job("other", 10, schedule=daily("02:00"))
    night.job("after-other", 10, condition="s(other)", deadline=BY_SIX)
    night.go("02:00")
    night.end("a", "02:10")
    night.job("b", condition="s(a)", deadline=BY_SIX)
    make.end(night.running["other"].pop(), clock("02:11"))

    # No scheduler has acted on that result for four minutes.
    deadlines = [db.session.get(Deadline, night.jobs[name].id) for name in ("b", "after-other")]
    reader = DeadlineReader([each.job_id for each in deadlines], clock("02:15"))
    assert [reader.coming(each).state for each in deadlines] == ["at_risk", "on_track"]


def test_another_teams_jobs_are_only_named(night, admin):
    other = make.person("other", "developer", teams=["markets"])
    night.job("private", user=other, schedule=daily("01:00"), http={"url": "https://example.com"})
    night.job("rates", user=other, condition="s(private)", http={"url": "https://example.com"})
    night.job("job", team="main", condition="s(markets/rates)", deadline=BY_SIX)
    assert night.coming("job", "01:00").why == "Rota cannot tell when markets/rates will finish."
    assert night.coming("job").steps[0].ends_at is None
    night.fail("private", "01:05")
    report = night.coming("job")
    assert summary(report) == ("at_risk", None, ["markets/rates", "job"])
    assert report.why == "It waits for markets/rates, which cannot finish without a person."


def test_a_chain_may_be_longer_than_the_stack_is_deep():
    def job(number):
        head = None if number else Schedule(**daily("01:00"))
        spec = JobSpec(name=str(number), payload=CommandPayload(command="true"))
        spec = spec.model_copy(update={"condition": f"s(@{number - 1})" if number else None})
        return KnownJob(spec.name, 1, "main", spec, ScheduleSpan(make.T0, head, make.T0), usual=1)

    state = State(make.T0, {f"@{number}": job(number) for number in range(2000)})
    timetable = Timetable(state)
    goal = timetable.goal("@1999", Schedule(**BY_SIX), make.T0, clock("06:00"))
    prediction = Predictor(state, timetable, goal).predict("@1999")
    assert prediction.slack == timedelta(hours=5, seconds=-2000)
    assert len(prediction.critical_path) == 2000
