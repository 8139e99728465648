"""Reading a job's versions, and checking and adding a new one."""

from datetime import datetime
from math import inf

import sqlalchemy as sa

from portal.accounts.models import User
from portal.db import db
from portal.errors import Forbidden, Invalid, NotFound
from portal.scheduler.jobs import references
from portal.scheduler.jobs.body import JobBody
from portal.scheduler.jobs.job_names import require_free_name, take_name
from portal.scheduler.jobs.models import Job, Tag, Version
from portal.scheduler.jobs.spec import UNREADABLE, JobSpec, UnreadablePayload


def readable(job: Job, version: Version | None = None) -> JobBody:
    """Returns a version, by default the current one, with other jobs' names in place of ids."""
    version = version or job.current
    if isinstance(version.spec.payload, UnreadablePayload):
        return JobBody.model_construct(name=job.name, description=UNREADABLE)
    return references.with_names(version.parsed_body, job.team_id)


def version_of(job: Job, number: int) -> Version:
    version = db.session.get(Version, (job.id, number))
    if version is None:
        raise NotFound(f"The job has no version {number}.")
    return version


def check(job: Job, spec: JobSpec, before: JobSpec | None, now: datetime) -> None:
    """Applies the rules that depend on the team, on other jobs or on the time.

    It also applies those that a stored version need not meet in order to be read and run.
    """
    if isinstance(spec.payload, UnreadablePayload):
        raise Invalid(UNREADABLE)
    if spec.payload.needs_grant and not job.team.grant_for(spec.pool) and not job.unmapped:
        raise Forbidden(
            f"The team {job.team.name} may not run commands in the pool {spec.pool}. "
            "An admin can grant that under Teams.",
            "command",
        )
    spec.check_values()
    references.check(job, spec)
    if spec.name != job.name:
        require_free_name(job, spec.name)
    if schedule := spec.schedule:
        if schedule.jitter and schedule.jitter >= (schedule.shortest_gap(now) or inf):
            message = "The jitter must be shorter than the gap between slots."
            raise Invalid(message, "schedule.jitter")
        unchanged = before and schedule == before.schedule
        if not unchanged and not schedule.upcoming(now, now, 1):
            raise Invalid("This schedule has no time left in the future.", "schedule")
    is_new = spec.deadline and not (before and spec.deadline == before.deadline)
    if spec.deadline and is_new and not spec.deadline.upcoming(now, now, 1):
        raise Invalid("This deadline has no time left in the future.", "deadline")


def add(author: User, job: Job, body: JobBody, now: datetime) -> Version:
    """Stores the body as the job's current version. It does not run until it is made live."""
    newest = sa.select(sa.func.max(Version.number)).filter_by(job_id=job.id)
    version = Version(
        job_id=job.id,
        number=(job.version and db.session.execute(newest).scalar_one()) + 1,
        body=body.model_dump(mode="json"),
        author_id=author.id,
        created_at=now,
    )
    db.session.add(version)
    make_current(job, version.number)
    db.session.flush()
    return version


def make_current(job: Job, number: int) -> None:
    """Makes this the version that people see and edit."""
    job.version, job.rejected = number, False
    db.session.expire(job, ["current"])


def copy_labels(job: Job, spec: JobSpec) -> None:
    """Gives the job the name and the tags by which it is listed."""
    if job.name != spec.name:
        take_name(job, spec.name)
    kept = {row.tag: row for row in job.tags}
    job.tags = [kept.get(tag) or Tag(tag=tag) for tag in sorted(set(spec.tags))]
