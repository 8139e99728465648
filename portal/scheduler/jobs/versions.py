"""Reading a job's versions, and copying their labels to it."""

import uuid
from collections.abc import Collection, Mapping
from typing import Any

import sqlalchemy as sa

from portal.accounts.models import Team
from portal.db import db, insert_all, table
from portal.errors import NotFound
from portal.scheduler.jobs import references
from portal.scheduler.jobs.body import JobBody
from portal.scheduler.jobs.job_names import take_names
from portal.scheduler.jobs.models import Job, JobState, Tag, Version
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


def newest_numbers(job_ids: Collection[uuid.UUID]) -> dict[uuid.UUID, int]:
    """After a rejection, a job's newest version is not its current one."""
    newest = sa.select(Version.job_id, sa.func.max(Version.number)).group_by(Version.job_id)
    return dict(db.session.execute(newest.where(Version.job_id.in_(job_ids))).all())


_IS_LIVE = (Version.job_id == Job.id) & (Version.number == Job.live_version)


def live_specs(job_ids: Collection[uuid.UUID]) -> dict[uuid.UUID, JobSpec]:
    """Leaves out the jobs that are deleted, or have no live version."""
    query = sa.select(Version).join(Job, _IS_LIVE).where(Job.state != JobState.DELETED)
    return {it.job_id: it.spec for it in db.session.scalars(query.where(Job.id.in_(job_ids)))}


def live_field(name: str, job_ids: Collection[uuid.UUID]) -> dict[uuid.UUID, Any]:
    """Returns one field of each job's live version, as JSON, without parsing the rest."""
    query = sa.select(Job.id, Version.body[name]).join(Version, _IS_LIVE)
    return dict(db.session.execute(query.where(Job.id.in_(job_ids))).all()) if job_ids else {}


def make_current(job: Job, number: int) -> None:
    """Makes this the version that people see and edit."""
    job.version, job.rejected = number, False
    db.session.expire(job, ["current"])


def copy_labels(team: Team, specs: Mapping[uuid.UUID, JobSpec]) -> None:
    """Gives the jobs the names and the tags by which they are listed."""
    names = db.session.execute(sa.select(Job.id, Job.name).where(Job.id.in_(specs))).all()
    if renamed := {key: specs[key].name for key, name in names if name != specs[key].name}:
        take_names(team, renamed)
    had = set(db.session.execute(sa.select(Tag.job_id, Tag.tag).where(Tag.job_id.in_(specs))))
    wanted = {(job_id, tag) for job_id, spec in specs.items() for tag in spec.tags}
    if changed := {job_id for job_id, _ in wanted.symmetric_difference(had)}:
        db.session.execute(table(Tag).delete().where(Tag.job_id.in_(changed)))
        insert_all(Tag, [{"job_id": key, "tag": tag} for key, tag in wanted if key in changed])
