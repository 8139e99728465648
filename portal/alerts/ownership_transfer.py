"""Transfers one person's jobs and alert rules to another, as when someone leaves."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import NamedTuple

import sqlalchemy as sa
from sqlalchemy.orm import joinedload

from portal.accounts import audit
from portal.accounts.models import Team, User
from portal.alerts import rules
from portal.alerts.models import AlertChannel, Rule
from portal.db import db, transaction
from portal.errors import Invalid
from portal.fields import Address
from portal.scheduler.jobs import owners
from portal.scheduler.jobs.models import Job, lock_jobs


@dataclass(frozen=True)
class Ownership:
    """The jobs that one person owns, and the alert rules that email them."""

    jobs: dict[Team, int]  # counts deleted jobs too, because they can be restored
    rules: Sequence[Rule]


class Transferred(NamedTuple):
    successor: User
    jobs: int
    rules: int


def owned_by(user: User) -> Ownership:
    jobs = sa.select(Team, sa.func.count()).join(Job).where(Job.owner_id == user.id)
    theirs = sa.select(Rule).filter_by(channel=AlertChannel.EMAIL, target=user.email)
    return Ownership(
        dict(db.session.execute(jobs.group_by(Team.id).order_by(Team.name)).all()),
        db.session.scalars(theirs.options(joinedload(Rule.team))).all(),
    )


@transaction()
def transfer(actor: User, previous_owner: User, address: Address, now: datetime) -> Transferred:
    """Transfers whatever the successor's roles and teams allow them to own, and leaves the rest."""
    successor = db.session.scalar(sa.select(User).filter_by(email=address.email, active=True))
    if successor is None or successor is previous_owner:
        raise Invalid("Choose someone else whose account is active.", "email")
    owned = owned_by(previous_owner)
    counts = {team: n for team, n in owned.jobs.items() if owners.can_own(successor, team.id)}
    taken = [rule for rule in owned.rules if rules.may_manage(successor, rule)]
    detail = f"from {previous_owner.email} to {successor.email}"
    for team, count in counts.items():
        theirs = (Job.owner_id == previous_owner.id) & (Job.team_id == team.id)
        lock_jobs(sa.select(Job.id).where(theirs))
        db.session.execute(sa.update(Job).where(theirs).values(owner_id=successor.id))
        audit.record(
            actor, "team.jobs_handed_over", team.name, now, f"{count} {detail}", team_id=team.id
        )
    for rule in taken:
        rule.target = successor.email
        rules.record_audit(actor, "handed_over", rule, now, detail)
    return Transferred(successor, sum(counts.values()), len(taken))
