"""What follows from a run's end, however it came: for its job, and for the runs behind it."""

import uuid
from collections.abc import Collection
from datetime import datetime
from itertools import takewhile
from typing import Any

import sqlalchemy as sa

from portal.db import db, table
from portal.jobs.models import Job, JobState
from portal.runs.changes import Changes, runs
from portal.runs.models import FAILURES, Hold, State

# From this many slots, a stretch that was skipped for one reason becomes one entry.
LONG_STRETCH = 10

jobs = table(Job)

_NOTE_END = (
    jobs.update()
    .where(jobs.c.id == sa.bindparam("job"))
    .values(
        busy_until=sa.func.coalesce(
            sa.bindparam("busy", type_=jobs.c.busy_until.type), jobs.c.busy_until
        ),
        failed_run_id=sa.bindparam("failed"),
    )
)
_HELD = runs.c.hold == Hold.PREVIOUS_RUN
_TO_FOLLOW_UP = sa.select(jobs.c.id, jobs.c.chained).where(
    jobs.c.id.in_(sa.bindparam("ids", expanding=True)),
    jobs.c.chained | sa.exists().where(runs.c.job_id == jobs.c.id, _HELD),
)


def conclude(changes: Changes) -> None:
    """Write these changes, and all that follows from them."""
    changes.write()
    if not changes.ended:
        return
    connection = db.session.connection()
    if notes := [_end_note(run, values) for run, values in changes.ended if run.started_at]:
        connection.execute(_NOTE_END, notes)
    skipped = {run.job_id: run for run, values in changes.ended if values["state"] is State.SKIPPED}
    for run in skipped.values():
        _fold(run.job_id, run.slot)
    slot_ends = {run.job_id: values["finished_at"] for run, values in changes.ended if run.slot}
    ids = list({run.job_id for run, _ in changes.ended})
    following = connection.execute(_TO_FOLLOW_UP, {"ids": ids}).all()
    _release_next([job.id for job in following], changes.now)
    for job in following:
        if job.chained and job.id in slot_ends:
            _chain(job.id, slot_ends[job.id])


def _end_note(run: Any, values: dict[str, Any]) -> dict[str, Any]:
    return {
        "job": run.job_id,
        "busy": run.slot and run.slot + (values["finished_at"] - run.started_at),
        "failed": run.id if values["state"] in FAILURES else None,
    }


def _release_next(job_ids: Collection[uuid.UUID], now: datetime) -> None:
    changes = Changes(now)
    for job_id in job_ids:
        held = runs.select().where(runs.c.job_id == job_id, _HELD)
        if run := db.session.execute(held.order_by(runs.c.due_at, runs.c.id).limit(1)).first():
            changes.set(run, hold=None, ready_at=now)
    changes.write()


def _chain(job_id: uuid.UUID, ended_at: datetime) -> None:
    """A fixed delay counts from the end of the last scheduled run."""
    job = db.session.get_one(Job, job_id, populate_existing=True)
    another = sa.exists().where(
        runs.c.job_id == job_id, runs.c.finished_at.is_(None), runs.c.slot.is_not(None)
    )
    schedule = job.live and job.live.spec.schedule
    if schedule and job.state is JobState.ACTIVE and not db.session.scalar(sa.select(another)):
        job.anchor_at = ended_at
        job.next_slot_at = schedule.slots(ended_at).next(ended_at)


def _fold(job_id: uuid.UUID, slot: datetime) -> None:
    before = runs.select().where(runs.c.job_id == job_id, runs.c.slot <= slot)
    recent = db.session.execute(before.order_by(runs.c.slot.desc()).limit(5 * LONG_STRETCH)).all()
    alike = (State.SKIPPED, recent[0].reason)
    *later, first = stretch = list(takewhile(lambda run: (run.state, run.reason) == alike, recent))
    size = sum(run.slots for run in stretch)
    if later and size >= LONG_STRETCH:
        db.session.execute(runs.delete().where(runs.c.id.in_([run.id for run in later])))
        whole = {"slots": size, "last_slot": later[0].last_slot or later[0].slot}
        db.session.execute(runs.update().where(runs.c.id == first.id).values(whole))
