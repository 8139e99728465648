"""Completes the records that processes of release 0.1.0 write while an upgrade is under way.

The migration filled in the new columns of the runs that it found. An old worker then goes on until
its last run ends, which may take hours, and knows nothing of those columns.
"""

from datetime import datetime, timedelta

import sqlalchemy as sa

from portal.db import db
from portal.isolation import isolated
from portal.runtime.heartbeats import Process
from portal.runtime.sweeps import now_in_sql
from portal.scheduler.jobs.models import lock_jobs
from portal.scheduler.runs import business_dates
from portal.scheduler.runs.job_status import jobs
from portal.scheduler.runs.models import (
    OPEN,
    Attempt,
    RunRow,
    RunState,
    has_a_result,
    run_rows,
    runs,
)

EVERY = 3.0
LOOK_BACK = timedelta(minutes=10)

ANY_IS_RUNNING = sa.exists().where(
    Process.key_print != "", Process.seen_at > now_in_sql(-LOOK_BACK)
)

_UNDATED = runs.c.business_date.is_(None)
# A run that was reported by a ping may have no duration on purpose.
_UNTIMED = runs.c.started_at.is_not(None) & runs.c.run_seconds.is_(None) & runs.c.ping_key.is_(None)
_UNNUMBERED = sa.and_(
    runs.c.counts_for_dependants,
    runs.c.result_number.is_(None),
    runs.c.started_at.is_not(None) | runs.c.state.in_([RunState.SUCCEEDED, RunState.FAILED]),
)


def catch_up(now: datetime) -> float | None:
    """Returns a pause while there are such processes, so that it is called once after the last."""
    any_is_running = db.session.scalar(sa.select(ANY_IS_RUNNING))
    lately_ended = runs.c.state.in_(set(RunState) - set(OPEN)), runs.c.finished_at > now - LOOK_BACK
    found = [
        *run_rows(runs.c.finished_at.is_(None), _UNDATED),
        *run_rows(*lately_ended, _UNDATED | _UNTIMED | _UNNUMBERED),
    ]
    for run in sorted(found, key=lambda run: run.id):  # so that a box is dated before its members
        with isolated():
            lock_jobs([run.job_id])
            for fresh in run_rows(runs.c.id == run.id):
                _complete(fresh)
    return EVERY if any_is_running else None


def _complete(run: RunRow) -> None:
    day = run.business_date or business_dates.of_undated(run)
    its = runs.update().where(runs.c.id == run.id)
    db.session.execute(its.values(business_date=day))
    if run.finished_at is None:
        return
    if run.started_at and run.run_seconds is None and not run.ping_key:
        db.session.execute(its.values(run_seconds=_seconds(run, run.started_at, run.finished_at)))
    job = jobs.update().where(jobs.c.id == run.job_id)
    failure = job.where(jobs.c.failed_run_id == run.id)
    db.session.execute(failure.values(failed_due_at=run.due_at, failed_date=day))
    success = job.where(jobs.c.failed_run_id.is_(None), jobs.c.succeeded_at == run.finished_at)
    db.session.execute(success.values(failed_due_at=None, failed_date=None))
    is_a_result = has_a_result(run.state, run.started_at is not None, run.reason_code)
    if run.counts_for_dependants and is_a_result and run.result_number is None:
        db.session.execute(its.values(result_number=0))  # as the migration numbered the others
        current = job.where(jobs.c.result_at == run.finished_at)
        db.session.execute(
            current.values(
                result_run_id=run.id, newest_date=day, newest_due_at=run.origin_slot or run.due_at
            )
        )


def _seconds(run: RunRow, started_at: datetime, finished_at: datetime) -> float:
    """The time that its attempts took or, for a box, the time for which it was open."""
    attempts = sa.select(Attempt.started_at, Attempt.finished_at).filter_by(run_id=run.id)
    spans = [(start, end or finished_at) for start, end in db.session.execute(attempts)]
    return sum((end - start).total_seconds() for start, end in spans or [(started_at, finished_at)])
