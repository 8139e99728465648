"""Reading a job's versions, and adding new ones."""

import uuid
from collections.abc import Mapping, Sequence
from datetime import datetime
from typing import Any

import sqlalchemy as sa
from sqlalchemy.orm.attributes import set_committed_value

from portal.accounts.models import Team, User
from portal.db import db
from portal.errors import NotFound
from portal.scheduler.jobs import references
from portal.scheduler.jobs.body import JobBody
from portal.scheduler.jobs.job_names import take_names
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


def add_all(
    author: User, new: Sequence[tuple[Job, dict[str, Any], JobSpec]], now: datetime
) -> dict[uuid.UUID, Version]:
    """Stores each body as its job's current version, which does not run until it is made live."""
    newest = sa.select(Version.job_id, sa.func.max(Version.number)).group_by(Version.job_id)
    theirs = newest.where(Version.job_id.in_([job.id for job, _, _ in new]))
    numbers = dict(db.session.execute(theirs).all())
    added = {}
    for job, body, spec in new:
        number = numbers[job.id] + 1
        added[job.id] = Version(
            job_id=job.id, number=number, body=body, author_id=author.id, created_at=now
        )
        added[job.id].spec = spec  # so that it is not parsed a second time
        job.version, job.rejected = number, False
        set_committed_value(job, "current", added[job.id])
    db.session.add_all(added.values())
    return added


def set_live(job: Job, version: Version) -> None:
    job.live_version = version.number
    set_committed_value(job, "live", version)


def make_current(job: Job, number: int) -> None:
    """Makes this the version that people see and edit."""
    job.version, job.rejected = number, False
    db.session.expire(job, ["current"])


def copy_labels(team: Team, specs: Mapping[Job, JobSpec]) -> None:
    """Gives the jobs the names and the tags by which they are listed."""
    if renamed := {job: spec.name for job, spec in specs.items() if job.name != spec.name}:
        take_names(team, renamed)
    for job, spec in specs.items():
        kept = {row.tag: row for row in job.tags}
        if kept.keys() != {*spec.tags}:
            job.tags = [kept.get(tag) or Tag(tag=tag) for tag in sorted({*spec.tags})]
