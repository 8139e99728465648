from datetime import timedelta

import pytest
import sqlalchemy as sa

from portal.db import db, transaction
from portal.scheduler.actions import editing, lifecycle
from portal.scheduler.jobs.models import Version
from portal.scheduler.runs import planner
from portal.scheduler.runs.attempts import claims
from portal.scheduler.runs.job_status import status_of
from portal.scheduler.runs.placement import Claimer
from tests.support import make
from tests.support.make import T0, at, end, runs_of, story, tick


def test_only_the_next_few_seconds_are_planned(admin):
    job = make.job(admin, schedule={"every": 60})
    planner.Planner().plan_due(at(50))
    assert story(job) == []
    planner.Planner().plan_due(at(56))
    assert story(job) == [(60, "scheduled")]


def test_a_run_is_claimed_once_never_early_and_only_in_its_pool(admin):
    job = make.job(admin, schedule={"every": 3})
    ids = [run.id for run in runs_of(job)]
    assert claims.claim(Claimer("a", ["default"]), ids, at(3, microseconds=-1)).attempts == []
    assert claims.claim(Claimer("a", ["other"]), ids, at(3)).attempts == []
    assert len(claims.claim(Claimer("a", ["default"]), ids, at(3)).attempts) == 1
    assert claims.claim(Claimer("b", ["default"]), ids, at(3)).attempts == []


def test_a_cursor_that_goes_back_makes_no_second_run(admin):
    job = make.job(admin, schedule={"every": 60})
    end(*tick(at(60)), at(61))
    with transaction():
        status_of(job).next_slot_at = at(60)
    assert tick(at(62)) == []
    assert story(job) == [(60, "succeeded")]


def test_a_fixed_rate_does_not_drift_with_late_runs_or_edits(admin):
    job = make.job(admin, schedule={"every": 60})
    end(*tick(at(77)), at(90))
    editing.edit(admin, job, {"command": "echo new"}, at(118))
    [work] = tick(at(120))
    assert (work.due_at, work.program.script) == (at(120), "echo new")


def test_a_fixed_delay_counts_from_the_end_of_the_last_scheduled_run(admin):
    job = make.job(admin, schedule={"delay": 60})
    [work] = tick(at(60))
    assert tick(at(500)) == []
    end(work, at(510))
    assert tick(at(569)) == []
    assert [work.due_at for work in tick(at(570))] == [at(570)]
    assert len(runs_of(job)) == 2


def test_a_fixed_delay_goes_on_after_a_missed_slot(admin):
    job = make.job(admin, schedule={"delay": 60}, missed="skip")
    tick(at(1000))
    tick(at(1060))
    assert story(job) == [(60, "missed"), (1060, "running")]


def test_once_after_a_delay_is_not_restarted_by_an_edit(admin):
    job = make.job(admin, schedule={"after": 100})
    editing.edit(admin, job, {"description": "new"}, at(50))
    end(*tick(at(100)), at(101))
    assert tick(at(1000)) == []
    assert story(job) == [(100, "succeeded")]


def test_first_and_last_dates_are_inclusive(admin):
    schedule = {"cron": "* * * * *", "starts_at": at(120), "ends_at": at(180)}
    job = make.job(admin, schedule=schedule, overlap="allow")
    for second in range(60, 301, 60):
        tick(at(second))
    assert [due for due, _ in story(job)] == [120, 180]


def test_jitter_delays_the_start_but_not_the_slot(admin):
    jobs = [make.job(admin, name=f"j{n}", schedule={"every": 60, "jitter": 30}) for n in range(10)]
    planner.Planner().plan_due(at(60))
    runs = [run for job in jobs for run in runs_of(job)]
    assert {run.due_at for run in runs} == {at(60)}
    assert all(at(60) <= run.ready_at <= at(90) for run in runs)
    assert len({run.ready_at for run in runs}) > 5


@pytest.mark.parametrize(
    ("rules", "expected"),
    [
        ({}, [(600, "missed", 17), (10800, "scheduled", 1)]),
        ({"missed": "skip"}, [(600, "missed", 18)]),
        ({"max_late": 100}, [(600, "missed", 18)]),
        (
            {"missed": "all"},
            [(600, "missed", 12)] + [(s, "scheduled", 1) for s in range(7800, 10801, 600)],
        ),
        (
            {"missed": "all", "max_late": None},
            [(s, "scheduled", 1) for s in range(600, 10801, 600)],
        ),
    ],
)
def test_after_an_outage(admin, rules, expected):
    job = make.job(admin, schedule={"every": 600}, **rules)
    planner.Planner().plan_due(at(11000))
    runs = runs_of(job)
    assert [((run.due_at - T0).total_seconds(), run.state, run.slots) for run in runs] == expected
    assert all("No scheduler was running" in run.reason for run in runs)


def test_a_slot_under_a_minute_late_is_not_missed(admin):
    job = make.job(admin, schedule={"every": 600}, missed="skip")
    tick(at(659))
    assert story(job) == [(600, "running")]


def test_years_of_missed_seconds_are_one_entry(admin):
    job = make.job(admin, schedule={"cron": "* * * * * *"})
    planner.Planner().plan_due(T0 + timedelta(1000))
    runs = runs_of(job)
    assert sum(run.slots for run in runs) == 1000 * 86400 + 5
    assert sum(run.state == "missed" for run in runs) == 1


def test_an_edit_swaps_the_schedule_at_once(admin):
    job = make.job(admin, schedule={"every": 2}, overlap="allow")
    tick(at(2))
    editing.edit(admin, job, {"schedule": {"every": 100}}, at(3))
    for second in (4, 6, 103):
        tick(at(second))
    assert [(run.due_at, run.version) for run in runs_of(job)] == [(at(2), 1), (at(103), 2)]


def test_an_edit_drops_no_slot_that_was_due_but_not_yet_planned(admin):
    job = make.job(admin, schedule={"every": 60})
    editing.edit(admin, job, {"schedule": None, "command": "echo mended"}, at(70))
    assert [(work.due_at, work.program.script) for work in tick(at(71))] == [
        (at(60), "echo mended")
    ]


@pytest.mark.parametrize(
    ("stop", "start"),
    [
        (lambda *a: lifecycle.pause(*a[:2], lifecycle.Pause(), a[2]), lifecycle.resume),
        (lifecycle.delete, lambda *a: lifecycle.undelete(*a[:2], lifecycle.Undelete(), a[2])),
    ],
    ids=["pause", "delete"],
)
def test_nothing_that_fell_due_meanwhile_fires(admin, stop, start):
    job = make.job(admin, schedule={"every": 60}, missed="all")
    planner.Planner().plan_due(at(59))
    stop(admin, job, at(59.5))
    assert tick(at(120)) == []
    start(admin, job, at(190))
    assert tick(at(200)) == []
    tick(at(240))
    assert story(job) == [(240, "running")]


def test_a_pause_accounts_for_a_slot_that_was_waiting(admin):
    job = make.job(admin, schedule={"every": 60})
    lifecycle.pause(admin, job, lifecycle.Pause(reason="freeze"), at(61))
    [run] = runs_of(job)
    assert (run.state, run.reason) == ("skipped", "Paused by admin@example.com: freeze")


def test_a_pause_ends_by_itself_in_time_for_a_slot_at_that_moment(admin):
    job = make.job(admin, schedule={"every": 60})
    lifecycle.pause(admin, job, lifecycle.Pause(until=at(180)), at(1))
    lifecycle.end_pauses(at(179))
    assert job.state == "paused"
    lifecycle.end_pauses(at(181))
    tick(at(181))
    assert (job.state, story(job)) == ("active", [(180, "running")])


def test_one_bad_row_stops_no_other_job(admin):
    bad, good = (make.job(admin, name=name, schedule={"every": 60}) for name in ("bad", "good"))
    with transaction():
        db.session.execute(sa.update(Version).filter_by(job_id=bad.id).values(body={"name": 1}))
    vars(bad.live).pop("spec", None)  # what this process had already read
    tick(at(60))
    assert story(good) == [(60, "running")]
    assert "cannot read this job" in runs_of(bad)[0].reason


def test_an_edit_that_makes_a_job_name_itself_keeps_its_new_schedule(admin):
    job = make.job(admin, schedule={"every": 60})
    [work] = tick(at(60))
    end(work, at(61))
    editing.edit(admin, job, {"schedule": {"delay": 100}, "condition": "n(job)"}, at(110))
    assert status_of(job).next_slot_at == at(210)
