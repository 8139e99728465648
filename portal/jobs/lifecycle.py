"""Pausing, resuming, deleting and undeleting."""

import uuid
from datetime import datetime
from typing import Annotated

import sqlalchemy as sa
from pydantic import Field

from portal.accounts.models import User
from portal.db import db, get, transaction
from portal.errors import Conflict, Invalid
from portal.fields import Input, Line, Moment, iso
from portal.jobs import editing
from portal.jobs.models import Job, JobState, lock_jobs
from portal.jobs.spec import JobName
from portal.runs import replanning
from portal.timetable.slots import TICK

MAX_BULK = 500


class Pause(Input):
    reason: Annotated[Line, Field(max_length=500)] = ""
    until: Moment | None = None


class Undelete(Input):
    name: JobName | None = Field(None, description="A new name, if the old one is now taken.")


def _hold_undeleted(actor: User, job: Job) -> None:
    editing.hold(actor, job)
    if job.state is JobState.DELETED:
        raise Conflict(f"{job.name} is deleted. Undelete it first.")


@transaction()
def pause(actor: User, job: Job, given: Pause, now: datetime) -> None:
    _hold_undeleted(actor, job)
    if given.until and given.until <= now:
        raise Invalid("Give a time in the future.", "until")
    if job.state is JobState.PAUSED and given == Pause():
        return
    note = f"Paused by {actor.email}" + (f": {given.reason}" if given.reason else ".")
    with replanning.changing(job, now, note):
        job.state, job.paused_by = JobState.PAUSED, actor.email
        job.pause_reason, job.paused_until = given.reason, given.until
    until = f" (until {iso(given.until)})" if given.until else ""
    editing.record(actor, "paused", job, now, f"{given.reason}{until}".strip())


@transaction()
def resume(actor: User, job: Job, now: datetime) -> None:
    _hold_undeleted(actor, job)
    if job.state is JobState.PAUSED:
        _resume(actor.email, job, now)


@transaction()
def pause_or_resume_all(
    actor: User, ids: list[uuid.UUID], given: Pause | None, now: datetime
) -> None:
    """All of them or none. With no `given`, they are resumed."""
    if not 1 <= len(ids) <= MAX_BULK:
        raise Invalid(f"Choose from 1 to {MAX_BULK} jobs.")
    lock_jobs(ids)
    for job in (get(Job, job_id, "job") for job_id in dict.fromkeys(ids)):
        if given:
            pause(actor, job, given, now)
        else:
            resume(actor, job, now)


def _resume(who: str, job: Job, now: datetime) -> None:
    with replanning.changing(job, now, f"Resumed by {who}."):
        job.state = JobState.ACTIVE
        job.paused_by = job.pause_reason = job.paused_until = None
    editing.record(who, "resumed", job, now)


def end_pauses(now: datetime) -> None:
    ended = sa.select(Job).where(Job.paused_until <= now, Job.state == JobState.PAUSED)
    for job in db.session.scalars(ended.limit(200)).all():
        with transaction():
            lock_jobs([job.id])
            if job.state is JobState.PAUSED and job.paused_until and job.paused_until <= now:
                # As of the time that was set, so a slot at or since that time is not dropped.
                _resume("Rota", job, job.paused_until - TICK)


@transaction()
def delete(actor: User, job: Job, now: datetime) -> None:
    editing.hold(actor, job)
    if job.state is JobState.DELETED:
        return
    with replanning.changing(job, now, f"Deleted by {actor.email}."):
        job.state, job.paused_until, job.failed_run_id = JobState.DELETED, None, None
    editing.record(actor, "deleted", job, now)


@transaction()
def undelete(actor: User, job: Job, given: Undelete, now: datetime) -> None:
    """A job that was paused when it was deleted comes back paused."""
    editing.hold(actor, job)
    if job.state is not JobState.DELETED:
        return
    editing.take_name(job, given.name or job.name)
    with replanning.changing(job, now, f"Undeleted by {actor.email}."):
        job.state = JobState.PAUSED if job.paused_by else JobState.ACTIVE
    editing.record(actor, "undeleted", job, now)
    if given.name:
        editing.edit(actor, job, {"name": given.name}, now, confirm=True)
