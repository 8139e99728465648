"""A team shares a job with other people or teams, who may then run it and nothing else."""

import uuid
from collections.abc import Sequence
from datetime import datetime
from typing import Self

import sqlalchemy as sa
from pydantic import Field, model_validator
from sqlalchemy.orm import Mapped, joinedload, mapped_column, relationship

from portal.accounts import teams
from portal.accounts.models import Team, User
from portal.db import Model, db, transaction
from portal.errors import Conflict, Invalid, NotFound
from portal.fields import Email, Input, Slug
from portal.scheduler.jobs import job_access
from portal.scheduler.jobs.models import Job, JobState

MAX_SHARES = 200


class Share(Model):
    """A job is shared with one person, or with everyone in one team, whatever their role there."""

    __tablename__ = "job_shares"
    __table_args__ = ({"sqlite_autoincrement": True},)

    id: Mapped[int] = mapped_column(primary_key=True)
    job_id: Mapped[uuid.UUID] = mapped_column(sa.ForeignKey("jobs.id"), index=True)
    user_id: Mapped[int | None] = mapped_column(sa.ForeignKey("users.id"), index=True)
    team_id: Mapped[int | None] = mapped_column(sa.ForeignKey("teams.id"), index=True)
    shared_by: Mapped[str]
    shared_at: Mapped[datetime]

    user: Mapped[User | None] = relationship()
    team: Mapped[Team | None] = relationship()

    @property
    def whom(self) -> str:
        return self.user.email if self.user else f"the team {self.team and self.team.name}"


class NewShare(Input):
    email: Email | None = Field(None, description="A person who has an account.")
    team: Slug | None = None

    @model_validator(mode="after")
    def _names_one(self) -> Self:
        if (self.email is None) == (self.team is None):
            raise ValueError("Give either a person's email address or a team.")
        return self


def of_job(job: Job) -> Sequence[Share]:
    query = sa.select(Share).filter_by(job_id=job.id).order_by(Share.id.desc())
    return db.session.scalars(query.options(joinedload(Share.user), joinedload(Share.team))).all()


def shared_with(user: User) -> sa.Select[uuid.UUID]:
    """Selects jobs' ids. A token for one team reaches only what is shared with that team."""
    if user.token_team_id is not None:
        is_theirs = Share.team_id.in_([it.id for it in user.teams if it.id == user.token_team_id])
        return sa.select(Share.job_id).where(is_theirs)
    their_teams = sa.select(Team.id).where(Team.members.any(User.id == user.id))
    return sa.select(Share.job_id).where(
        (Share.user_id == user.id) | Share.team_id.in_(their_teams)
    )


def jobs_of(user: User) -> sa.Select[Job]:
    shared = sa.select(Job).where(Job.id.in_(shared_with(user)), Job.state != JobState.DELETED)
    return shared.where(Job.live_version.is_not(None))


def is_shared_with(user: User, job_id: uuid.UUID) -> bool:
    return db.session.scalar(shared_with(user).where(Share.job_id == job_id).limit(1)) is not None


@transaction()
def add(actor: User, job: Job, given: NewShare, now: datetime) -> tuple[Share, bool]:
    """Returns the share, and whether it is new."""
    job_access.authorize_and_lock(actor, job)
    if job.state is JobState.DELETED:
        raise Conflict("This job is deleted.")
    if job.spec.is_placeholder:
        raise Conflict("A placeholder runs elsewhere, so nobody can run it here.")
    user, team = _person(given.email), _team(given.team)
    existing = of_job(job)
    if same := next((it for it in existing if (it.user, it.team) == (user, team)), None):
        return same, False
    if len(existing) >= MAX_SHARES:
        raise Conflict(f"A job can have {MAX_SHARES} shares. Share it with a team instead.")
    share = Share(job_id=job.id, user=user, team=team, shared_by=actor.email, shared_at=now)
    db.session.add(share)
    db.session.flush()
    job_access.record_audit(actor, "shared", job, now, f"with {share.whom}")
    return share, True


def _person(email: str | None) -> User | None:
    user = db.session.scalar(sa.select(User).filter_by(email=email, active=True))
    if email and user is None:
        raise Invalid(
            f"There is no active account for {email}. An admin can invite them as a requester.",
            "email",
        )
    return user


def _team(name: str | None) -> Team | None:
    team = teams.by_name(name) if name else None
    if name and team is None:
        raise Invalid(f"There is no team {name}.", "team")
    return team


@transaction()
def remove(actor: User, job: Job, share_id: int, now: datetime) -> str:
    """Returns the person or the team that the job was shared with, in words."""
    job_access.authorize_and_lock(actor, job)
    share = db.session.scalar(sa.select(Share).filter_by(id=share_id, job_id=job.id))
    if share is None:
        raise NotFound("There is no such share. It may have been removed already.")
    whom = share.whom
    db.session.delete(share)
    job_access.record_audit(actor, "unshared", job, now, f"with {whom}")
    return whom
