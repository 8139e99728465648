"""Reading a job's versions."""

from portal.db import db
from portal.errors import NotFound
from portal.scheduler.jobs import references
from portal.scheduler.jobs.models import UNREADABLE, Job, Version
from portal.scheduler.jobs.spec import JobSpec


def readable(job: Job, version: Version | None = None) -> JobSpec:
    """A version as people see and edit it: by default, the current one."""
    spec = (version or job.current).spec
    if spec.name == UNREADABLE:
        return spec.model_copy(update={"name": job.name, "description": UNREADABLE})
    return references.with_names(spec, job.team_id)


def version_of(job: Job, number: int) -> Version:
    version = db.session.get(Version, (job.id, number))
    if version is None:
        raise NotFound(f"The job has no version {number}.")
    return version
