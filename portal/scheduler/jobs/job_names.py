"""A job's name is unique within its team, whatever its letter case."""

import uuid
from collections.abc import Mapping

import sqlalchemy as sa

from portal.accounts.models import Team
from portal.db import db, list_parameter, lock, update_all
from portal.errors import Conflict
from portal.scheduler.jobs.models import Job

_HOLDERS = sa.select(Job.id, Job.name_key).where(
    Job.team_id == sa.bindparam("team"),
    Job.name_key.in_(list_parameter("names")),
    sa.text("state != 'deleted'"),
)


def lock_names(team_id: int) -> None:
    """Take this after the jobs' own locks, and before the lock on dependencies."""
    lock(f"job names {team_id}")


def taken(team_name: str, name: str) -> Conflict:
    return Conflict(f"The team {team_name} already has a job called {name}.", "name")


def require_free(team: Team, names: Mapping[uuid.UUID, str]) -> None:
    """Checks the names that these jobs are to have. They may take each other's."""
    lock_names(team.id)
    wanted = {name.casefold(): name for name in names.values()}
    for holder, key in db.session.execute(_HOLDERS, {"team": team.id, "names": list(wanted)}):
        if holder not in names:
            raise taken(team.name, wanted[key])


def take_names(team: Team, names: Mapping[uuid.UUID, str]) -> None:
    require_free(team, names)
    if len(names) > 1:  # the unique index is checked row by row, and two jobs may swap names
        update_all(Job, {job_id: {"name_key": f"@{job_id}"} for job_id in names})
    update_all(
        Job, {key: {"name": name, "name_key": name.casefold()} for key, name in names.items()}
    )
