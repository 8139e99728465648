"""Runs that are asked for from outside the job's team: through a share, or by a trigger URL.

The caller gives values for the job's parameters, and has no say in anything else.
"""

import uuid
from collections.abc import Mapping
from datetime import date, datetime

import sqlalchemy as sa

from portal.accounts import access
from portal.accounts.models import Right, User
from portal.db import db, get, settings, transaction
from portal.errors import Conflict, Forbidden, TooMany
from portal.scheduler.actions import manual_runs
from portal.scheduler.jobs import job_access, shares
from portal.scheduler.jobs.models import Job, lock_job, why_closed_to_outsiders
from portal.scheduler.jobs.spec import DAY
from portal.scheduler.runs import parameter_values
from portal.scheduler.runs.creation import NewRun
from portal.scheduler.runs.models import Run, RunState, Trigger
from portal.timetable.words import plural


def why_unavailable(job: Job) -> str | None:
    """The words are for an outsider, so they reveal nothing of the job's definition."""
    if why := why_closed_to_outsiders(job):
        return why
    if job.live is None or job.not_ready or job.spec.is_placeholder:
        return "This job cannot be run just now."
    return None


def _require_room(job: Job) -> None:
    """Outsiders get a tenth of the team's backlog for each job, so they cannot use it all up."""
    limit = max(1, settings().max_backlog // 10)
    waiting = sa.select(Run.id).filter_by(job_id=job.id, finished_at=None, state=RunState.WAITING)
    if db.session.scalar(waiting.offset(limit - 1).limit(1)):
        raise TooMany(f"This job has {plural(limit, 'run')} waiting. Try again when some have run.")


def request(
    actor: User | str,
    job: Job,
    values: Mapping[str, object],
    now: datetime,
    day: date | None = None,
    release_dependants: bool = False,
) -> Run:
    """The job must be locked."""
    if why := why_unavailable(job):
        raise Conflict(why)
    new = NewRun(
        job,
        Trigger.AD_HOC,
        now,
        date=manual_runs.date_for(job, day, now),
        parameters=parameter_values.checked(job, values),
        timeout=DAY if job.spec.lacks_time_limit else None,
        counts_for_dependants=release_dependants,
        from_outside=True,
    )
    _require_room(job)
    run = manual_runs.request(actor, new, now)
    detail = f"run {run.id}{manual_runs.describe_parameters(run)}"
    job_access.record_audit(actor, "run", job, now, detail)
    return run


def shared_job(user: User, job_id: uuid.UUID) -> Job:
    job = get(Job, job_id, "job")
    if not shares.is_shared_with(user, job.id):
        raise Forbidden("This job is not shared with you. Ask its team, if you need to run it.")
    return job


@transaction()
def run_shared(actor: User, job: Job, values: Mapping[str, object], now: datetime) -> Run:
    access.require_within_token(actor, None, Right.OPERATE)
    lock_job(job)
    return request(actor, shared_job(actor, job.id), values, now)


def run_as_allowed(actor: User, job: Job, given: manual_runs.AdHoc, now: datetime) -> Run:
    """Runs the job as one of its operators or, failing that, through a share."""
    is_an_operator = access.acts_for(actor, job.team_id, Right.OPERATE)
    if is_an_operator or not shares.is_shared_with(actor, job.id):
        return manual_runs.run_ad_hoc(actor, job, given, now)
    if option := next(iter(given.model_dump(exclude_defaults=True, exclude={"parameters"})), None):
        raise Forbidden(f"A shared job takes only its parameters, and not {option}.", option)
    return run_shared(actor, job, given.parameters, now)


def runs_of(user: User) -> sa.Select[Run]:
    """Selects the runs that this person has asked for, of the jobs that are shared with them now."""
    asked = sa.select(Run).where(Run.requested_by.is_not(None), Run.requested_by == user.email)
    return asked.where(Run.trigger == Trigger.AD_HOC, Run.job_id.in_(shares.shared_with(user)))


def find_run(user: User, run_id: int) -> Run | None:
    return db.session.scalar(runs_of(user).where(Run.id == run_id))
