"""Pausing, resuming, deleting and undeleting jobs, and following their calendars' changes."""

import uuid
from collections.abc import Mapping, Sequence
from datetime import datetime, timedelta
from functools import partial
from typing import Annotated

import sqlalchemy as sa
from pydantic import Field

from portal.accounts.models import Right, Team, User
from portal.calendars.models import Calendar
from portal.db import db, table, transaction
from portal.errors import Conflict, Invalid
from portal.fields import Input, Line, Moment
from portal.isolation import isolated
from portal.runtime.sweeps import now_in_sql
from portal.scheduler.actions import backfills, editing, replanning
from portal.scheduler.jobs import approvals, job_access, job_names, references, resources
from portal.scheduler.jobs.approvals import Approval
from portal.scheduler.jobs.models import DependencyKind, Job, JobState, lock_job, users_of
from portal.scheduler.jobs.spec import JobName
from portal.scheduler.runs.failed_steps import Step, record_failed_step
from portal.text import iso
from portal.timetable.slots import TICK

_PAUSE_OVER = (
    sa.select(Job)
    .where(Job.paused_until <= sa.bindparam("now"), Job.state == JobState.PAUSED)
    .limit(200)
)
_EDITED_CALENDARS = sa.select(Calendar.name, Calendar.changed_at).where(
    Calendar.followed.is_(False)
)
# The sweep's check for work. It becomes true a little early, so that a pause ends on time.
HAS_WORK = _EDITED_CALENDARS.exists() | sa.exists().where(
    Job.paused_until <= now_in_sql(timedelta(seconds=1.5)), Job.state == JobState.PAUSED
)


class Pause(Input):
    reason: Annotated[Line, Field(max_length=500)] = ""
    until: Moment | None = None


class Undelete(Input):
    name: JobName | None = Field(None, description="A new name, if the old one is now taken.")


def _lock_undeleted(actor: User, job: Job) -> None:
    job_access.authorize_and_lock(actor, job, Right.OPERATE)
    if job.state is JobState.DELETED:
        raise Conflict(f"{job.name} is deleted. Undelete it first.")


@transaction()
def pause(actor: User, job: Job, given: Pause, now: datetime) -> bool:
    """Returns whether anything changed. It also stops the job's backfills."""
    _lock_undeleted(actor, job)
    if given.until and job.not_ready:
        raise Conflict(f"{job.name} cannot be resumed: {job.not_ready}", "until")
    if given.until and given.until <= now:
        raise Invalid("Give a time in the future.", "until")
    stopped = backfills.stop_all(actor, job, _pause_note(actor, given), now)
    if job.state is JobState.PAUSED and given == Pause():
        return stopped
    pause_all(actor, [job.id], given, now)
    return True


def _pause_note(actor: User, given: Pause) -> str:
    return f"Paused by {actor.email}" + (f": {given.reason}" if given.reason else ".")


def pause_all(actor: User, ids: Sequence[uuid.UUID], given: Pause, now: datetime) -> None:
    """The jobs must be of one team, be locked, and have no backfill under way."""
    with replanning.changing_all(dict.fromkeys(ids, _pause_note(actor, given)), now):
        pause = {
            "paused_by": actor.email,
            "pause_reason": given.reason,
            "paused_until": given.until,
        }
        _set(ids, state=JobState.PAUSED, **pause)
    until = f" (until {iso(given.until)})" if given.until else ""
    job_access.record_audit_for_all(actor, "paused", ids, now, f"{given.reason}{until}".strip())


def _set(ids: Sequence[uuid.UUID], **columns: object) -> None:
    db.session.execute(table(Job).update().where(Job.id.in_(ids)).values(columns))


@transaction()
def resume(actor: User, job: Job, now: datetime) -> bool:
    """Returns whether it was paused."""
    _lock_undeleted(actor, job)
    if job.not_ready:
        raise Conflict(f"{job.name} cannot be resumed: {job.not_ready}")
    if was_paused := job.state is JobState.PAUSED:
        _resume(actor.email, job, now, now)
    return was_paused


def _resume(who: str, job: Job, now: datetime, as_of: datetime) -> None:
    with replanning.changing(job, now, f"Resumed by {who}.", as_of):
        job.state, job.not_yet_resumed = JobState.ACTIVE, None
        job.paused_by = job.pause_reason = job.paused_until = None
    job_access.record_audit(who, "resumed", job, now)


def end_pauses(now: datetime) -> None:
    for job in db.session.scalars(_PAUSE_OVER, {"now": now}).all():
        with isolated(partial(_stay_paused, job)):
            lock_job(job)
            if job.state is JobState.PAUSED and job.paused_until and job.paused_until <= now:
                # Resume as of the pause's end, so that no slot since then is dropped.
                _resume("Rota", job, now, job.paused_until - TICK)


def _stay_paused(job: Job, cause: str) -> None:
    job.paused_until = None
    record_failed_step(Step.END_PAUSE, cause, job.id)


@transaction()
def delete(actor: User, job: Job, now: datetime) -> Approval | None:
    """If the team needs a second person's approval, this only asks, and returns the request."""
    job_access.authorize_and_lock(actor, job)
    if job.state is JobState.DELETED:
        return None
    _require_no_members(job)
    if not (required := approvals.requirement(actor.is_admin, job.team.second_approval, [])):
        delete_all(actor, [job.id], now)
        return None
    if waiting := approvals.waiting_delete(job):
        return waiting
    job_access.record_audit(actor, "delete_asked", job, now)
    return approvals.ask(actor, required, now, team_id=job.team_id, job_id=job.id, deletes=True)


def delete_as_approved(asker: User, approver: User, job: Job, now: datetime) -> None:
    _require_no_members(job)
    delete_all(asker, [job.id], now, f"approved by {approver.email}")


def _require_no_members(job: Job) -> None:
    if members := references.members_of(job.id):
        raise holds_jobs([each.name for each in members])


def holds_jobs(names: Sequence[str]) -> Conflict:
    return Conflict(f"This box still holds {', '.join(names[:10])}.")


def delete_all(actor: User, ids: Sequence[uuid.UUID], now: datetime, detail: str = "") -> None:
    """The jobs must be of one team, and locked. A box's members must be deleted too, or moved."""
    note = f"Deleted by {actor.email}."
    approvals.supersede_deletes(ids, now)
    for job in backfills.to_be_stopped(ids):
        backfills.stop_all(actor, job, note, now)
    with replanning.changing_all(dict.fromkeys(ids, note), now):
        _set(ids, state=JobState.DELETED, failed_run_id=None, failed_due_at=None)
    job_access.record_audit_for_all(actor, "deleted", ids, now, detail)


@transaction()
def undelete(actor: User, job: Job, given: Undelete, now: datetime) -> bool:
    """Returns whether it was deleted. If it was paused too, that pause goes on until its end."""
    job_access.authorize_and_lock(actor, job)
    if job.state is not JobState.DELETED:
        return False
    for name in job.live.spec.calendars if job.live else ():
        if db.session.get(Calendar, name) is None:
            raise Conflict(f"Its calendar {name} has been deleted. Add that under Calendars first.")
    named = {*job.spec.resources, *job.current.spec.resources}
    undelete_all(actor, job.team, {job.id: given.name or job.name}, now)
    resources.create_missing(actor, job.team_id, named, now)
    if given.name:
        editing.edit(actor, job, {"name": given.name}, now, confirm=True)
    return True


def undelete_all(
    actor: User, team: Team, names: Mapping[uuid.UUID, str], now: datetime, detail: str = ""
) -> None:
    """The jobs must be locked. Each comes back under the name that is given for it."""
    ids = list(names)
    with replanning.changing_all(dict.fromkeys(ids, f"Undeleted by {actor.email}."), now):
        job_names.take_names(team, names)
        over = sa.select(Job.id).where(Job.id.in_(ids), Job.paused_until <= now)
        _set(db.session.scalars(over).all(), paused_by=None, pause_reason=None, paused_until=None)
        is_paused = Job.paused_by.is_not(None)
        _set(ids, state=sa.case((is_paused, JobState.PAUSED.value), else_=JobState.ACTIVE.value))
    job_access.record_audit_for_all(actor, "undeleted", ids, now, detail)


def follow_calendars(now: datetime) -> None:
    """Plans again the jobs of each calendar that has been edited."""
    for name, changed_at in db.session.execute(_EDITED_CALENDARS).all():
        users = users_of(DependencyKind.CALENDAR, name).where(Job.state == JobState.ACTIVE)
        for job_id in db.session.scalars(users.with_only_columns(Job.id)).all():
            with isolated(
                partial(record_failed_step, Step.FOLLOW_CALENDAR, job_id=job_id, calendar=name)
            ):
                follow_calendar(db.session.get_one(Job, job_id), name, now)
        with transaction():
            db.session.execute(
                sa.update(Calendar)
                .filter_by(name=name, changed_at=changed_at)
                .values(followed=True)
            )


def follow_calendar(job: Job, name: str, now: datetime) -> None:
    lock_job(job)
    if job.state is JobState.ACTIVE:
        with replanning.changing(job, now, f"The calendar {name} changed."):
            pass  # the job is the same, and only its slots are planned again
