import pytest
import sqlalchemy as sa

from portal.calendars import editing as calendars
from portal.db import db, on_sqlite, transaction
from portal.errors import Invalid
from portal.fields import parse
from portal.scheduler.actions import backfills, lifecycle, maintenance, operator_actions
from portal.scheduler.runs.models import Run, RunState
from portal.scheduler.workflow.deadlines import judging, known_runs
from portal.scheduler.workflow.deadlines.models import Deadline, Outcome
from portal.scheduler.workflow.deadlines.status import DeadlineReader
from tests.support.night import BY_SIX, Night, clock, daily


@pytest.fixture
def night(admin):
    return Night(admin)


@pytest.fixture
def chain(night):
    night.job("a", schedule=daily("02:00"), overlap="allow")
    night.job("b", condition="s(a)", deadline=BY_SIX, overlap="allow")
    night.go("02:00")
    return night


def test_each_time_needs_a_success_for_its_own_slot(chain):
    chain.end("a", "02:10")
    chain.end("b", "02:20")
    assert chain.outcomes("b", "06:01") == ["met"]
    chain.go("1 02:00")
    chain.rerun("b", "1 03:00")
    chain.end("b", "1 03:10")
    assert chain.outcomes("b", "1 06:01") == ["met", "missed"]


def test_a_late_success_settles_only_the_time_that_it_missed(chain):
    chain.fail("a", "02:10")
    chain.go("1 02:00")
    chain.fail("a", "1 02:10")
    assert chain.outcomes("b", "1 06:01") == ["missed", "missed"]
    chain.rerun("a", "1 07:00")
    chain.end("a", "1 07:10")
    chain.end("b", "1 07:20")
    assert chain.outcomes("b") == ["missed", "late"]
    assert chain.coming("b").state != "met"


def test_backfills_and_runs_that_release_nobody_meet_none(night, admin):
    job = night.job("job", schedule=daily("02:00"), deadline=BY_SIX)
    night.go("02:00")
    night.fail("job", "02:10")
    night.run("job", "03:00")
    night.end("job", "03:10")
    given = parse(backfills.BackfillRange, {"start": clock("01:00"), "end": clock("03:00")})
    backfills.start(admin, job, given, night.now)
    night.end("job", "03:20")
    assert night.outcomes("job", "06:01") == ["missed"]


@pytest.mark.parametrize(("day", "outcome"), [("2035-01-01", "met"), ("2034-12-31", "missed")])
def test_a_run_by_hand_goes_by_its_business_date(chain, day, outcome):
    chain.fail("a", "02:10")
    chain.run("b", "03:00", business_date=day, release_dependants=True)
    chain.end("b", "03:10")
    assert chain.outcomes("b", "06:01") == [outcome]


def test_a_run_by_hand_before_the_slot_is_not_for_it(night):
    night.job("job", schedule=daily("02:00"), deadline=BY_SIX)
    night.run("job", "01:00", release_dependants=True)
    night.end("job", "01:10")
    assert night.outcomes("job", "06:01") == ["missed"]


def test_a_mark_meets_it(chain, admin):
    chain.fail("a", "02:10")
    operator_actions.mark(
        admin, chain.jobs["b"], operator_actions.Mark(state="succeeded"), chain.now
    )
    assert chain.outcomes("b", "06:01") == ["met"]


def test_a_scheduled_job_that_runs_again_for_its_date_meets_it(night):
    night.job("a", schedule=daily("01:00"))
    night.job("b", schedule=daily("02:00"), condition="s(a, date)")
    night.job("c", condition="s(b)", deadline=BY_SIX)
    night.go("01:00")
    night.end("a", "01:10")
    night.go("02:00")
    night.fail("b", "02:10")
    night.rerun("a", "03:00")
    night.end("a", "03:10")
    assert night.coming("c").state == "unknown"
    night.end("b", "03:20")
    night.end("c", "03:30")
    assert night.outcomes("c", "06:01") == ["met"]


def test_an_earlier_slot_of_the_same_day_does_not_meet_it(night):
    night.job("job", schedule={"cron": "0 2,4,6 * * *"}, deadline=BY_SIX)
    night.go("02:00")
    night.end("job", "02:10")
    night.go("04:00")
    night.fail("job", "04:10")
    night.go("06:00")
    night.end("job", "06:10")
    assert night.outcomes("job") == ["missed"]


def test_with_two_schedules_upstream_either_may_end_last(night):
    night.job("a", schedule=daily("01:00"))
    night.job("b", schedule=daily("02:00"))
    night.job("c", condition="s(a, 9999) & s(b, 9999)", deadline=BY_SIX)
    night.go("01:00")
    night.go("02:00")
    night.end("b", "02:10")
    night.end("a", "03:00")
    night.end("c", "03:10")
    night.go("1 01:00")
    night.end("a", "1 01:10")
    night.end("c", "1 01:20")
    assert night.coming("c").state == "unknown"
    night.go("1 02:00")
    night.fail("b", "1 02:10")
    assert night.outcomes("c", "1 06:01") == ["met", "missed"]


def test_a_member_with_days_of_its_own_is_due_only_on_those(night):
    night.job("box", box={}, schedule=daily("02:00"))
    night.job("monday", in_box="box", schedule={"cron": "0 0 * * MON"}, deadline=BY_SIX)
    night.go("02:00")
    night.end("monday", "02:10")
    night.go("1 02:00")
    assert night.outcomes("monday", "1 06:01") == ["met", "met"]


def test_a_success_is_remembered_after_its_run_is_removed(night):
    night.job("job", schedule={"cron": "0 2 * * MON"}, deadline=BY_SIX)
    night.go("02:00")
    night.end("job", "02:10")
    night.watch("06:01")
    with transaction():
        db.session.execute(sa.delete(Run))
    assert night.outcomes("job", "1 06:01") == ["met", "met"]


def test_with_no_slot_it_takes_a_success_since_the_time_before(night):
    night.job("job", deadline=BY_SIX)
    night.run("job", "01:00", release_dependants=True)
    night.end("job", "01:10")
    assert night.outcomes("job", "1 06:01") == ["met", "missed"]
    night.run("job", "1 06:30", release_dependants=True)
    night.end("job", "1 06:40")
    assert night.coming("job").state == "unknown"
    assert night.outcomes("job", "2 06:01") == ["met", "late", "missed"]
    night.run("job", "3 01:00", release_dependants=True)
    night.end("job", "3 01:10")
    assert night.outcomes("job", "3 06:01") == ["met", "late", "missed", "met"]


def test_a_slot_counts_though_it_passed_during_a_pause(chain, admin):
    chain.end("a", "02:10")
    chain.end("b", "02:20")
    lifecycle.pause(admin, chain.jobs["a"], lifecycle.Pause(), chain.now)
    lifecycle.resume(admin, chain.jobs["a"], clock("1 04:00"))
    assert chain.outcomes("b", "1 06:01") == ["met", "missed"]


def test_a_new_schedule_has_no_slots_before_it_was_saved(chain):
    chain.end("a", "02:10")
    chain.end("b", "02:20")
    chain.go("04:00")
    chain.edit("a", schedule=daily("03:00"))
    assert chain.outcomes("b", "06:01") == ["met"]


def test_a_new_or_edited_deadline_judges_no_earlier_time(night):
    night.go("07:00")
    night.job("job", deadline=BY_SIX)
    night.go("09:00")
    night.edit("job", deadline=daily("08:00"))
    assert night.outcomes("job", "1 07:00") == []
    assert night.outcomes("job", "1 08:01") == ["missed"]


def test_an_edit_does_not_hide_a_time_that_no_scheduler_has_judged(night):
    night.job("job", deadline=BY_SIX)
    night.go("07:00")
    night.edit("job", deadline=daily("20:00"))
    assert night.outcomes("job") == ["missed"]


def test_a_deadline_in_the_past_is_refused_but_an_old_one_may_stay(night):
    with pytest.raises(Invalid, match="no time left"):
        night.job("job", deadline={"at": clock("-1 06:00")})
    night.job("job", deadline={"at": clock("06:00")})
    night.go("07:00")
    night.edit("job", description="Edited")
    assert night.status("job", "9 00:00").shown(night.now).state == "missed"


def test_a_deleted_job_has_no_deadline_until_it_is_undeleted(night, admin):
    job = night.job("job", deadline=BY_SIX)
    lifecycle.delete(admin, job, night.now)
    night.watch("1 07:00")
    lifecycle.undelete(admin, job, lifecycle.Undelete(), night.now)
    assert night.outcomes("job", "2 06:01") == ["missed"]


@pytest.mark.parametrize("is_paused", [False, True])
def test_it_follows_its_calendar(night, admin, is_paused):
    given = calendars.NewCalendar(name="closed", dates=["2035-01-01", "2035-01-02"])
    calendar = calendars.create(admin, given, night.now)
    job = night.job("job", deadline=BY_SIX | {"except_on": "closed"})
    if is_paused:
        lifecycle.pause(admin, job, lifecycle.Pause(), night.now)
    calendars.change(admin, calendar, calendars.Contents(dates=["2035-01-03"]), clock("07:00"))
    lifecycle.follow_calendars(clock("07:00"))
    assert night.outcomes("job", "07:01") == []
    assert night.outcomes("job", "2 07:00") == ["missed"]
    assert night.status("job").passed[0].at == clock("1 06:00")


def test_times_before_a_restore_are_not_judged(night):
    night.job("job", schedule=daily("02:00"), deadline=BY_SIX)
    with transaction():
        maintenance.hold_after_restore(clock("1 12:00"))
    assert night.outcomes("job", "1 12:01") == []
    assert "after the restore" in night.coming("job").why


def test_a_time_that_has_passed_is_shown_for_a_while(night):
    night.job("job", deadline={"every": 10})
    shown = [night.status("job", f"00:00:{second}").shown(night.now) for second in (9, 10, 14, 15)]
    assert [each.state for each in shown] == ["unknown", "missed", "missed", "unknown"]


def test_only_the_last_outcomes_are_kept(night):
    night.job("job", deadline={"every": 60})
    night.watch("03:00:01")
    night.watch("03:30:01")
    times = db.session.scalars(sa.select(Outcome.at).order_by(Outcome.at)).all()
    assert (len(times), times[-1]) == (judging.KEPT, clock("03:30"))


def test_of_two_schedulers_only_one_records_a_time(night):
    job = night.job("job", deadline=BY_SIX)
    as_read = Deadline(job_id=job.id, set_at=night.now, next_at=clock("06:00"))
    night.watch("06:01")
    judging._judge([as_read], night.now, night.now)
    assert db.session.scalars(sa.select(Outcome.at)).all() == [clock("06:00")]


def test_a_clock_that_goes_back_judges_no_time_twice(night):
    night.job("job", deadline=BY_SIX)
    night.watch("06:01")
    night.watch("05:59")
    assert night.outcomes("job", "1 06:01") == ["missed", "missed"]


def test_a_time_that_cannot_be_judged_counts_as_missed(night, monkeypatch):
    night.job("job", deadline=BY_SIX)
    with monkeypatch.context() as patch:
        patch.setattr(judging.Timetable, "goal", lambda *_: 1 / 0)
        night.watch("06:01")
    assert night.outcomes("job", "1 06:01") == ["missed", "missed"]


def test_a_late_success_is_shown_before_it_is_recorded(chain, monkeypatch):
    chain.end("a", "02:10")
    assert chain.outcomes("b", "06:01") == ["missed"]
    monkeypatch.setattr(judging, "settle_late", lambda: False)
    chain.end("b", "06:10")
    missed = db.session.scalars(sa.select(Outcome).filter_by(run_id=None)).one()
    report = DeadlineReader([missed.job_id], chain.now).passed(missed)
    assert (report.state, report.why) == ("missed", "It succeeded 10 minutes late.")


def test_a_chain_that_never_began_is_given_no_expected_time(night):
    night.job("a")
    night.job("b", condition="s(a)", deadline=BY_SIX)
    assert night.outcomes("b", "06:01") == ["missed"]
    assert night.status("b").passed[0].expected_at is None


def test_with_no_history_the_critical_path_still_names_every_step(night):
    night.job("box", box={}, schedule=daily("02:00"))
    night.job("a", in_box="box")
    night.job("b", in_box="box", condition="s(a)", deadline=BY_SIX)
    assert night.coming("b").critical_path == ["a", "b"]


def test_a_failure_from_before_a_one_off_deadline_was_saved_is_a_risk(night):
    night.job("a")
    night.run("a", "02:00", release_dependants=True)
    night.end("a", "02:10", RunState.FAILED)
    night.go("03:00")
    night.job("b", condition="s(a)", deadline={"at": clock("06:00")})
    assert (night.coming("b").state, night.coming("b").why) == ("at_risk", "a failed.")
    night.rerun("a", "03:10")
    assert night.coming("b").state == "unknown"


def test_waiting_for_the_units_of_a_lost_run_is_a_risk(night):
    night.job("a", schedule=daily("02:00"), resources={"ledger": 1})
    night.job("b", schedule=daily("02:05"), resources={"ledger": 1}, deadline=BY_SIX)
    night.go("02:00")
    night.go("02:05")
    assert night.coming("b").state == "unknown"
    night.end("a", "02:10", RunState.LOST)
    assert night.coming("b").state == "at_risk"
    assert "a lost run holds" in night.coming("b").why


def test_new_successes_are_found_without_reading_other_runs(night):
    if not on_sqlite():
        pytest.skip("PostgreSQL plans from its statistics.")
    job_id, sent = night.job("job").id, []

    def note(_connection, _cursor, statement, parameters, *_):
        sent.append((statement, parameters))

    connection = db.session.connection()
    sa.event.listen(connection, "before_cursor_execute", note)
    known_runs.successes_since(job_id, 0)
    statement, parameters = sent[-1]
    steps = connection.exec_driver_sql(f"EXPLAIN QUERY PLAN {statement}", parameters)
    plan = " ".join(step.detail for step in steps)
    assert "COVERING INDEX ix_runs_results" in plan
    assert "ix_runs_state" not in plan
    assert "SCAN runs" not in plan
