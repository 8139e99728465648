"""A job's owner: the person who hears of its failures when no alert rule says otherwise."""

from datetime import datetime

import sqlalchemy as sa

from portal.accounts import access
from portal.accounts.models import Role, Team, User
from portal.accounts.responsible import responsible_for, with_role
from portal.db import db, transaction
from portal.errors import Invalid
from portal.fields import Address
from portal.scheduler.jobs import job_access
from portal.scheduler.jobs.models import Job


def can_own(user: User, team_id: int) -> bool:
    return user.active and not user.is_service and access.acts_for(user, team_id)


def candidates(team: Team) -> list[User]:
    return list(dict.fromkeys([*responsible_for(team), *with_role(Role.ADMIN)]))


def to_notify(job: Job) -> list[User]:
    return [job.owner] if can_own(job.owner, job.team_id) else responsible_for(job.team)


@transaction()
def change(actor: User, job: Job, given: Address, now: datetime) -> bool:
    """Returns whether the owner changed."""
    job_access.authorize_and_lock(actor, job)
    owner = db.session.scalar(sa.select(User).filter_by(email=given.email))
    if owner is None or not can_own(owner, job.team_id):
        raise Invalid(
            f"Choose an active developer of the team {job.team.name}, or an admin.", "email"
        )
    if owner is job.owner:
        return False
    job_access.record_audit(
        actor, "owner_changed", job, now, f"from {job.owner.email} to {owner.email}"
    )
    job.owner = owner
    return True
