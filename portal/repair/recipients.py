"""Who gets an alert by email, and handing over the jobs and rules of someone who has left."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime

import sqlalchemy as sa
from sqlalchemy.orm import joinedload

from portal.accounts import audit
from portal.accounts.models import Role, Team, User
from portal.db import db, transaction
from portal.errors import Invalid
from portal.fields import Address
from portal.jobs import owners
from portal.jobs.models import Job, lock_jobs
from portal.repair import rules
from portal.repair.models import Incident, Rule, Trouble, Way

# A job's owner hears of these with no rule at all.
BY_DEFAULT = (Trouble.FAILED, Trouble.LOST, Trouble.MISSED)


def without_a_rule(incident: Incident) -> list[str]:
    if incident.job and incident.kind in BY_DEFAULT:
        people = owners.to_notify(incident.job)
    elif incident.kind is Trouble.INTERNAL:
        team = db.session.get(Team, incident.team_id) if incident.team_id else None
        people = owners.stand_ins(team) if team else owners.with_role(Role.ADMIN)
    else:
        people = []
    return [user.email for user in people]


def has_left(address: str) -> bool:
    return bool(db.session.scalar(sa.select(User.id).filter_by(email=address, active=False)))


def of_rule(rule: Rule) -> list[str]:
    """Its own address or, if that is a deactivated person's, those of the people who keep it."""
    if not has_left(rule.target):
        return [rule.target]
    if rule.team:
        return [user.email for user in owners.stand_ins(rule.team)]
    managers = owners.with_role(Role.MANAGER) if rule.for_desk else []
    return [user.email for user in managers or owners.with_role(Role.ADMIN)]


@dataclass(frozen=True)
class Duties:
    """What is in one person's name."""

    jobs: dict[Team, int]  # deleted ones too, as they can come back
    rules: Sequence[Rule]


def duties_of(user: User) -> Duties:
    jobs = sa.select(Team, sa.func.count()).join(Job).where(Job.owner_id == user.id)
    theirs = sa.select(Rule).filter_by(channel=Way.EMAIL, target=user.email)
    return Duties(
        dict(db.session.execute(jobs.group_by(Team.id).order_by(Team.name)).all()),
        db.session.scalars(theirs.options(joinedload(Rule.team))).all(),
    )


@transaction()
def hand_over(actor: User, leaver: User, given: Address, now: datetime) -> tuple[User, int, int]:
    """The successor takes all that their own roles and teams allow, and the rest stays.

    Returns the successor, and how many jobs and rules they took.
    """
    successor = db.session.scalar(sa.select(User).filter_by(email=given.email, active=True))
    if successor is None or successor is leaver:
        raise Invalid("Choose someone else whose account is active.", "email")
    duties = duties_of(leaver)
    counts = {team: n for team, n in duties.jobs.items() if owners.can_own(successor, team.id)}
    taken = [rule for rule in duties.rules if rules.keeps(successor, rule)]
    said = f"from {leaver.email} to {successor.email}"
    for team, count in counts.items():
        owned = (Job.owner_id == leaver.id) & (Job.team_id == team.id)
        lock_jobs(sa.select(Job.id).where(owned))
        db.session.execute(sa.update(Job).where(owned).values(owner_id=successor.id))
        audit.record(
            actor, "team.jobs_handed_over", team.name, now, f"{count} {said}", team_id=team.id
        )
    for rule in taken:
        rule.target = successor.email
        rules.record(actor, "handed_over", rule, now, said)
    return successor, sum(counts.values()), len(taken)
