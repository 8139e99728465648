"""What a worker of the first release records after the migration, before it is stopped."""

from datetime import date

import pytest
import sqlalchemy as sa

from portal.clock import utcnow
from portal.db import db, transaction
from portal.runtime.heartbeats import Process, ProcessKind
from portal.scheduler.actions import manual_runs
from portal.scheduler.runs import older_processes, signals
from portal.scheduler.runs.job_status import jobs, status_of
from portal.scheduler.runs.models import RunState, runs
from portal.scheduler.workflow import inbox, parents
from tests.support import make
from tests.support.make import at

# At noon UTC on 1 January, it is the 2nd there.
NOON = {"cron": "0 1 * * *", "timezone": "Pacific/Auckland"}
ITS_DATE = date(2035, 1, 2)


def forget(*columns):
    """Empties what the first release does not write."""
    with transaction():
        for rows in (runs, jobs):
            if values := {name: None for name in columns if name in rows.c}:
                db.session.execute(rows.update().values(values))


def end_in_the_old_way(attempt, now, state=RunState.SUCCEEDED):
    make.end(attempt, now, state)
    forget("business_date", "run_seconds", "result_number", "result_run_id")
    forget("newest_date", "newest_due_at", "failed_date", "failed_due_at")


@pytest.mark.parametrize("state", [RunState.SUCCEEDED, RunState.FAILED])
def test_its_result_gets_a_date_and_a_duration(admin, state):
    job = make.job(admin, schedule=NOON)
    end_in_the_old_way(*make.tick(at(hours=12)), at(5, hours=12), state)
    older_processes.catch_up(at(6, hours=12))
    [run], status = make.runs_of(job), status_of(job)
    assert (run.business_date, run.duration) == (ITS_DATE, 5)
    assert (status.result_run_id, status.newest_date) == (run.id, ITS_DATE)
    assert status.failed_date == (ITS_DATE if state is RunState.FAILED else None)


def test_a_date_term_finds_its_result(admin):
    make.job(admin, name="upstream", schedule=NOON)
    end_in_the_old_way(*make.tick(at(hours=12)), at(5, hours=12))
    older_processes.catch_up(at(6, hours=12))
    later = NOON | {"cron": "0 2 * * *"}
    make.job(admin, at(7, hours=12), condition="s(upstream, date)", schedule=later)
    assert len(make.tick(at(hours=13))) == 1


def test_a_newer_result_stays_the_current_one(admin):
    job = make.job(admin, schedule=NOON | {"cron": "* * * * *"})
    end_in_the_old_way(*make.tick(at(60)), at(61))
    make.end(*make.tick(at(120)), at(121))
    older_processes.catch_up(at(122))
    assert status_of(job).result_run_id == make.runs_of(job)[1].id


@pytest.mark.parametrize("by", ["the scheduler", "its start"])
def test_a_member_that_it_created_gets_the_date_of_its_box(admin, by):
    make.job(admin, name="box", box={}, schedule=NOON)
    make.job(admin, name="first", in_box="box")
    second = make.job(admin, name="second", in_box="box", condition="s(first)")
    [first] = make.tick(at(hours=12))
    with transaction():
        db.session.execute(runs.update().filter_by(job_id=second.id).values(business_date=None))
    if by == "the scheduler":
        older_processes.catch_up(at(1, hours=12))
    else:
        make.end(first, at(1, hours=12))
        make.tick(at(1, hours=12))
    assert make.runs_of(second)[0].business_date == ITS_DATE


def test_the_time_limit_of_a_box_that_it_ended_is_not_looked_at_for_ever(admin):
    box = make.job(admin, box={})
    manual_runs.run_ad_hoc(admin, box, manual_runs.AdHoc(), at())
    make.tick(at())
    with transaction():
        db.session.execute(runs.update().values(times_out_at=at(60)))
    parents.signal_timeouts(at(61))
    [run] = make.runs_of(box)
    assert (run.state, run.times_out_at) == (RunState.SUCCEEDED, None)


@pytest.mark.parametrize("backend", ["postgresql"])
def test_it_cannot_take_a_signal_that_a_new_worker_is_acting_on(admin):
    job = make.job(admin)
    with transaction():
        signals.reevaluate(job.id)
    its_lock = sa.select(sa.func.pg_try_advisory_xact_lock(sa.func.hashtext("conditions")))
    with transaction(), db.engine.connect() as old_worker:
        assert inbox.take()
        assert not old_worker.scalar(its_lock)


@pytest.mark.parametrize(("key_print", "pause"), [("old", older_processes.EVERY), ("", None)])
def test_the_scheduler_catches_up_only_while_there_is_such_a_process(app, key_print, pause):
    facts = {"host": "h", "pid": 1, "version": "0", "pools": [], "capacity": 1, "skew": 0}
    with transaction():
        db.session.add(
            Process(id="w", kind=ProcessKind.WORKER, key_print=key_print, seen_at=utcnow(), **facts)
        )
    assert db.session.scalar(sa.select(older_processes.ANY_IS_RUNNING)) == bool(pause)
    assert older_processes.catch_up(utcnow()) == pause
