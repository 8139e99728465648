"""Makes a change to a job take effect at one moment: the old rules before it, the new after."""

from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime

from portal.db import db
from portal.jobs import approvals
from portal.jobs.models import Job, JobState, Period
from portal.runs import endings, planner
from portal.runs.changes import Changes, runs
from portal.runs.models import Hold, State


@contextmanager
def changing(job: Job, now: datetime, note: str) -> Iterator[None]:
    """Change the locked job's state or live version inside this block."""
    planner.plan([job], now, now)
    unstarted = (runs.c.job_id == job.id) & runs.c.finished_at.is_(None) & (runs.c.attempts == 0)
    db.session.execute(runs.delete().where(unstarted, runs.c.slot > now))
    was_active = job.state is JobState.ACTIVE

    yield

    schedule = job.live and job.live.spec.schedule
    job.chained = bool(schedule and schedule.delay)
    if job.chained and not was_active:
        job.anchor_at = now
    active = job.state is JobState.ACTIVE
    job.next_slot_at = schedule.slots(job.anchor_at).next(now) if schedule and active else None
    db.session.add(
        Period(
            job_id=job.id,
            since=now,
            state=job.state,
            version=job.live_version,
            anchor_at=job.anchor_at,
            note=note,
        )
    )
    db.session.flush()
    _revise_waiting(job, now, note)
    planner.plan([job], now, now + planner.HORIZON)


def _revise_waiting(job: Job, now: datetime, note: str) -> None:
    changes = Changes(now)
    waiting = runs.c.finished_at.is_(None) & (runs.c.state != State.RUNNING)
    for run in db.session.execute(runs.select().where(runs.c.job_id == job.id, waiting)).all():
        if job.state is JobState.DELETED or (job.state is JobState.PAUSED and run.slot):
            dropped = State.SKIPPED if run.slot and not run.attempts else State.CANCELLED
            changes.move(run, dropped, note)
            if run.hold is Hold.APPROVAL:
                approvals.supersede(now, run_id=run.id)
        elif job.live and not run.attempts and run.version != job.live_version:
            # Whoever mends a command does not want the queue to go on running the old one.
            ready_at = now if run.hold is Hold.PREVIOUS_RUN else run.ready_at
            changes.set(run, version=job.live_version, pool=job.live.spec.pool, ready_at=ready_at)
    endings.conclude(changes)
