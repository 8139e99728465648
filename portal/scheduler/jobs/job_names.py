"""A job's name is unique within its team, whatever its letter case."""

import sqlalchemy as sa

from portal.db import db, lock
from portal.errors import Conflict
from portal.scheduler.jobs.models import Job

_NAME_HOLDER = sa.select(Job.id).where(
    Job.team_id == sa.bindparam("team"),
    Job.name_key == sa.bindparam("name"),
    sa.text("state != 'deleted'"),
)


def take_name(job: Job, name: str) -> None:
    require_free_name(job, name)
    job.name, job.name_key = name, name.casefold()


def require_free_name(job: Job, name: str) -> None:
    lock(f"job name {job.team.id} {name.casefold()}")
    holder = db.session.scalar(_NAME_HOLDER, {"team": job.team.id, "name": name.casefold()})
    if holder not in (None, job.id):
        raise Conflict(f"The team {job.team.name} already has a job called {name}.", "name")
