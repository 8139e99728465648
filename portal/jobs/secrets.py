"""A team's secrets. They are encrypted at rest, and only a worker ever decrypts one."""

import base64
from collections.abc import Collection, Sequence
from datetime import datetime
from typing import Annotated

import sqlalchemy as sa
from cryptography.fernet import Fernet, InvalidToken
from cryptography.hazmat.primitives.hashes import SHA256
from cryptography.hazmat.primitives.kdf.hkdf import HKDF
from sqlalchemy.orm import Mapped, mapped_column, relationship, selectinload

from portal.accounts import access, audit
from portal.accounts.models import Team, User
from portal.db import Model, db, lock, settings, transaction
from portal.errors import Conflict, Invalid, NotFound
from portal.fields import Input, Required
from portal.jobs import approvals
from portal.jobs.approvals import Approval
from portal.jobs.models import Job, JobState
from portal.jobs.spec import VariableName, size_limit

SecretValue = Annotated[str, size_limit(16_000), Required]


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


def _cipher() -> Fernet:
    key = HKDF(SHA256(), 32, salt=None, info=b"rota secrets").derive(settings().key().encode())
    return Fernet(base64.urlsafe_b64encode(key))


def of_teams(teams: Sequence[Team]) -> Sequence[Secret]:
    query = sa.select(Secret).where(Secret.team_id.in_([team.id for team in teams]))
    return db.session.scalars(query.order_by(Secret.team_id, Secret.name)).all()


@transaction()
def put(actor: User, team: Team, given: NewSecret, now: datetime) -> Approval | None:
    """A new value changes what jobs do, so it waits for approval where an edit would."""
    access.require_team(actor, team.id)
    lock(f"secrets {team.id}")
    sealed = _cipher().encrypt(given.value.encode())
    if db.session.get(Secret, (team.id, given.name)) and (need := approvals.need(actor, team, [])):
        approvals.supersede(now, team_id=team.id, secret_name=given.name)
        audit.record(actor, "secret.proposed", given.name, now, team_id=team.id)
        return approvals.ask(actor, team, need, now, secret_name=given.name, sealed=sealed)
    store(actor, team.id, given.name, sealed, now)
    return None


def store(actor: User, team_id: int, name: str, sealed: bytes, now: datetime) -> None:
    db.session.merge(
        Secret(team_id=team_id, name=name, sealed=sealed, set_by=actor.email, set_at=now)
    )
    audit.record(actor, "secret.set", name, now, team_id=team_id)


@transaction()
def delete(actor: User, team: Team, name: str, now: datetime) -> None:
    access.require_team(actor, team.id)
    secret = db.session.get(Secret, (team.id, name))
    if secret is None:
        raise NotFound("The team has no such secret.")
    jobs = sa.select(Job).where(Job.team_id == team.id, Job.state != JobState.DELETED)
    users = [
        job.name
        for job in db.session.scalars(
            jobs.options(selectinload(Job.live), selectinload(Job.current))
        )
        if any(name in each.spec.secret_names for each in (job.current, job.live) if each)
    ]
    if users:
        raise Conflict(f"{name} is in use by {', '.join(users[:10])}. Take it out of them first.")
    approvals.supersede(now, team_id=team.id, secret_name=name)
    db.session.delete(secret)
    audit.record(actor, "secret.deleted", name, now, team_id=team.id)


def require_all(team_id: int, names: Collection[str], field: str) -> Sequence[Secret]:
    if not names:
        return []
    query = sa.select(Secret).where(Secret.team_id == team_id, Secret.name.in_(names))
    found = db.session.scalars(query).all()
    if missing := sorted(set(names) - {secret.name for secret in found}):
        raise Invalid(f"The team has no secret {missing[0]}. Add it under Secrets.", field)
    return found


def reveal(team_id: int, names: Collection[str]) -> dict[str, str]:
    found = require_all(team_id, names, "secrets")
    try:
        return {secret.name: _cipher().decrypt(secret.sealed).decode() for secret in found}
    except InvalidToken:
        raise Invalid(
            "Its secrets were stored with another ROTA_SECRET_KEY. Restore that key, or set "
            "them again."
        ) from None
