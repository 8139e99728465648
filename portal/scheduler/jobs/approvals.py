"""Guard rails: which changes need a yes from someone else, and the asking for it."""

import uuid
from dataclasses import dataclass
from datetime import datetime
from enum import StrEnum
from typing import Any

import sqlalchemy as sa
from sqlalchemy.orm import Mapped, joinedload, mapped_column, relationship, selectinload

from portal.accounts import access
from portal.accounts.models import Team, User
from portal.db import Model, db
from portal.errors import Conflict
from portal.scheduler.jobs.models import DependencyKind, Job, JobState, Version, users_of
from portal.scheduler.jobs.spec import JobSpec
from portal.timetable.words import plural


class Verdict(StrEnum):
    PENDING = "pending"
    APPROVED = "approved"
    REJECTED = "rejected"
    SUPERSEDED = "superseded"


class Approval(Model):
    """For one of three things: a version, a run with one-off values, or a new value."""

    __tablename__ = "approvals"

    id: Mapped[int] = mapped_column(primary_key=True)
    team_id: Mapped[int] = mapped_column(sa.ForeignKey("teams.id"))
    job_id: Mapped[uuid.UUID | None] = mapped_column(sa.ForeignKey("jobs.id"), index=True)
    version: Mapped[int | None]
    run_id: Mapped[int | None]
    secret_name: Mapped[str | None]
    variable_name: Mapped[str | None]
    sealed: Mapped[bytes | None]
    batch: Mapped[int | None] = mapped_column(
        index=True
    )  # those of one import are decided together

    admin_only: Mapped[bool]
    why: Mapped[str]
    asker_id: Mapped[int] = mapped_column(sa.ForeignKey("users.id"))
    asked_at: Mapped[datetime]
    verdict: Mapped[Verdict] = mapped_column(default=Verdict.PENDING, index=True)
    decided_by: Mapped[str | None]
    decided_at: Mapped[datetime | None]
    reason: Mapped[str | None]

    team: Mapped[Team] = relationship()
    job: Mapped[Job | None] = relationship()
    asker: Mapped[User] = relationship()

    def open_to(self, user: User) -> bool:
        entitled = user.is_admin if self.admin_only else access.acts_for(user, self.team_id)
        return entitled and user.id != self.asker_id


@dataclass(frozen=True)
class Requirement:
    admin_only: bool
    why: str


def concerns(spec: JobSpec, now: datetime) -> list[str]:
    """What the author must confirm, and an admin approve."""
    found = []
    if spec.schedule and (spec.schedule.shortest_gap(now) or 60) < 60:
        cost = plural(round(spec.schedule.runs_a_day(now)), "run")
        found.append(f"It fires more often than once a minute: {cost} a day.")
    if spec.timeout is None and not (spec.box or spec.placeholder):
        found.append("It has no time limit, so a run that hangs goes on for ever.")
    return found


def requirement(actor: User, team: Team, raised: list[str]) -> Requirement | None:
    if raised and not actor.is_admin:
        return Requirement(True, " ".join(raised))
    if team.second_approval:
        return Requirement(False, "The team asks for a second person's approval of every change.")
    return None


def requirement_for_value(
    actor: User, team: Team, use: DependencyKind, name: str, now: datetime
) -> Requirement | None:
    """A secret or a global changes what a command does, so it is guarded as an edit is."""
    jobs = db.session.scalars(users_of(use, name, team.id).options(selectinload(Job.live))).all()
    raised = next(
        (found for job in jobs if job.live and (found := concerns(job.live.spec, now))), []
    )
    said = [f"A job that uses it needs an admin's approval. {raised[0]}"] if raised else []
    return requirement(actor, team, said) if jobs else None


def ask(actor: User, team: Team, needed: Requirement, now: datetime, **subject: Any) -> Approval:
    approval = Approval(
        team_id=team.id,
        admin_only=needed.admin_only,
        why=needed.why,
        asker_id=actor.id,
        asked_at=now,
        **subject,
    )
    db.session.add(approval)
    db.session.flush()
    return approval


def supersede(now: datetime, **subject: Any) -> None:
    pending = sa.update(Approval).filter_by(verdict=Verdict.PENDING, **subject)
    db.session.execute(pending.values(verdict=Verdict.SUPERSEDED, decided_at=now, sealed=None))


def latest_for(job: Job) -> Approval | None:
    """The request for the job's newest version, if that needed one."""
    newest = sa.select(sa.func.max(Version.number)).filter_by(job_id=job.id).scalar_subquery()
    return db.session.scalar(sa.select(Approval).filter_by(job_id=job.id, version=newest))


def waiting_version(job: Job, number: int | None) -> Approval:
    approval = latest_for(job)
    if approval is None or approval.verdict is not Verdict.PENDING:
        raise Conflict("No version of this job waits for approval.")
    if number not in (None, approval.version):
        raise Conflict(f"The version that waits is {approval.version}, not {number}.")
    return approval


def visible_to(user: User) -> sa.Select[Approval]:
    query = sa.select(Approval).options(
        joinedload(Approval.team), joinedload(Approval.job), joinedload(Approval.asker)
    )
    query = query.where(~Approval.job.has(Job.state == JobState.DELETED))
    return query.where(Approval.team_id.in_([team.id for team in access.teams_of(user)]))
