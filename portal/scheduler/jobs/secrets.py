"""A team's secrets. They are encrypted at rest, and only a worker ever decrypts one."""

from collections.abc import Collection, Sequence
from datetime import datetime
from typing import Annotated

import sqlalchemy as sa
from pydantic import Field
from sqlalchemy.orm import Mapped, mapped_column, relationship

from portal.accounts import access, audit
from portal.accounts.models import Team, User
from portal.db import Model, db, lock, transaction
from portal.errors import Conflict, Invalid, NotFound
from portal.fields import Input, Required
from portal.runtime.encryption import decrypt, encrypt
from portal.scheduler.jobs import approvals
from portal.scheduler.jobs.approvals import Approval
from portal.scheduler.jobs.models import DependencyKind, Job, JobState, users_of
from portal.scheduler.jobs.spec import VariableName, size_limit

# A shorter one would be masked all over the output, which would give it away.
SecretValue = Annotated[str, Field(min_length=4), size_limit(16_000), Required]


class Secret(Model):
    __tablename__ = "secrets"

    team_id: Mapped[int] = mapped_column(sa.ForeignKey("teams.id"), primary_key=True)
    name: Mapped[str] = mapped_column(primary_key=True)
    sealed: Mapped[bytes]
    set_by: Mapped[str]
    set_at: Mapped[datetime]

    team: Mapped[Team] = relationship()


class NewSecret(Input):
    name: VariableName
    value: SecretValue


def of_teams(teams: Sequence[Team]) -> Sequence[Secret]:
    query = sa.select(Secret).where(Secret.team_id.in_([team.id for team in teams]))
    return db.session.scalars(query.order_by(Secret.team_id, Secret.name)).all()


@transaction()
def put(actor: User, team: Team, given: NewSecret, now: datetime) -> Approval | None:
    """A new value changes what jobs do, so it waits for approval where an edit would."""
    access.require_team(actor, team.id)
    lock(f"team values {team.id}")
    sealed = encrypt(given.value)
    if need := approvals.requirement_for_value(actor, team, DependencyKind.SECRET, given.name, now):
        approvals.supersede(now, team_id=team.id, secret_name=given.name)
        audit.record(actor, "secret.proposed", given.name, now, team_id=team.id)
        return approvals.ask(actor, team, need, now, secret_name=given.name, sealed=sealed)
    store(actor, team.id, given.name, sealed, now)
    return None


def store(actor: User, team_id: int, name: str, sealed: bytes, now: datetime) -> None:
    approvals.supersede(now, team_id=team_id, secret_name=name)  # a proposal is older than this
    db.session.merge(
        Secret(team_id=team_id, name=name, sealed=sealed, set_by=actor.email, set_at=now)
    )
    audit.record(actor, "secret.set", name, now, team_id=team_id)


@transaction()
def delete(actor: User, team: Team, name: str, now: datetime) -> None:
    access.require_team(actor, team.id)
    lock(f"team values {team.id}")
    secret = db.session.get(Secret, (team.id, name))
    if secret is None:
        raise NotFound("The team has no such secret.")
    in_use = users_of(DependencyKind.SECRET, name, team.id).where(Job.state != JobState.DELETED)
    users = [job.name for job in db.session.scalars(in_use.limit(10))]
    if users:
        raise Conflict(f"{name} is in use by {', '.join(users[:10])}. Take it out of them first.")
    approvals.supersede(now, team_id=team.id, secret_name=name)
    db.session.delete(secret)
    audit.record(actor, "secret.deleted", name, now, team_id=team.id)


def _named(team_id: int, names: Collection[str]) -> Sequence[Secret]:
    query = sa.select(Secret).where(Secret.team_id == team_id, Secret.name.in_(names))
    return db.session.scalars(query).all() if names else []


def missing(team_id: int, names: Collection[str]) -> list[str]:
    return sorted(set(names) - {secret.name for secret in _named(team_id, names)})


def require_all(team_id: int, names: Collection[str], field: str) -> Sequence[Secret]:
    found = _named(team_id, names)
    if len(found) < len(set(names)):
        name = missing(team_id, names)[0]
        raise Invalid(f"The team has no secret {name}. Add it under Secrets.", field)
    return found


def reveal(team_id: int, names: Collection[str]) -> dict[str, str]:
    return {each.name: decrypt(each.sealed) for each in require_all(team_id, names, "secrets")}


def unchanged_since(team_id: int, names: Collection[str], moment: datetime) -> list[str]:
    """The values of those of these secrets that are still as they were at that moment."""
    return [decrypt(each.sealed) for each in _named(team_id, names) if each.set_at <= moment]
