"""A job's owner: the person who hears of its failures when no alert rule says otherwise."""

from datetime import datetime

import sqlalchemy as sa

from portal.accounts import access
from portal.accounts.models import Role, Team, User
from portal.db import db, transaction
from portal.errors import Invalid
from portal.fields import Address
from portal.jobs import editing
from portal.jobs.models import Job


def can_own(user: User, team_id: int) -> bool:
    return user.active and access.acts_for(user, team_id)


def with_role(role: Role) -> list[User]:
    return list(
        db.session.scalars(sa.select(User).where(User.serving_as(role)).order_by(User.name))
    )


def _members(team: Team) -> list[User]:
    return [user for user in team.members if can_own(user, team.id)]


def candidates(team: Team) -> list[User]:
    return list(dict.fromkeys([*_members(team), *with_role(Role.ADMIN)]))


def stand_ins(team: Team) -> list[User]:
    """Who is told in place of someone who has left: the team or, if nobody is in it, the admins."""
    return _members(team) or with_role(Role.ADMIN)


def to_notify(job: Job) -> list[User]:
    return [job.owner] if can_own(job.owner, job.team_id) else stand_ins(job.team)


@transaction()
def change(actor: User, job: Job, given: Address, now: datetime) -> bool:
    """Says whether that is a new owner."""
    editing.hold(actor, job)
    owner = db.session.scalar(sa.select(User).filter_by(email=given.email))
    if owner is None or not can_own(owner, job.team_id):
        raise Invalid(
            f"Choose an active developer of the team {job.team.name}, or an admin.", "email"
        )
    if owner is job.owner:
        return False
    editing.record(actor, "owner_changed", job, now, f"from {job.owner.email} to {owner.email}")
    job.owner = owner
    return True
