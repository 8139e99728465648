"""Which changes need someone else's approval, and the requests for it."""

import uuid
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from datetime import datetime
from enum import StrEnum
from typing import NotRequired, TypedDict, Unpack

import sqlalchemy as sa
from sqlalchemy.orm import Mapped, joinedload, mapped_column, relationship, selectinload

from portal.accounts import access, tokens
from portal.accounts.models import AskedWithToken, Team, User, token_columns
from portal.db import Model, db, insert_all
from portal.errors import Conflict
from portal.scheduler.jobs.models import DependencyKind, Job, JobState, Version, users_of
from portal.scheduler.jobs.spec import JobSpec
from portal.timetable.words import plural


class Verdict(StrEnum):
    PENDING = "pending"
    APPROVED = "approved"
    REJECTED = "rejected"
    SUPERSEDED = "superseded"


class Approval(AskedWithToken, Model):
    """A request to approve a version, a delete, an apply, one-off values, or a secret or global."""

    __tablename__ = "approvals"

    id: Mapped[int] = mapped_column(primary_key=True)
    team_id: Mapped[int] = mapped_column(sa.ForeignKey("teams.id"))
    job_id: Mapped[uuid.UUID | None] = mapped_column(sa.ForeignKey("jobs.id"), index=True)
    version: Mapped[int | None]
    deletes: Mapped[bool] = mapped_column(default=False, server_default=sa.false())
    run_id: Mapped[int | None]
    secret_name: Mapped[str | None]
    variable_name: Mapped[str | None]
    apply_id: Mapped[int | None] = mapped_column(index=True)  # see importers/applies.py
    sealed: Mapped[bytes | None]  # the proposed value, encrypted, until it is decided
    # The import that it came from. The requests of one import are decided together.
    batch: Mapped[int | None] = mapped_column(index=True)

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
        return entitled and not (user.is_service or self._may_have_asked(user))

    def _may_have_asked(self, user: User) -> bool:
        """Whether this person asked, perhaps through a service account's token that they made."""
        if not self.asker.is_service:
            return user.id == self.asker_id
        if not self.team.second_approval:  # it waits for an admin, whose own change would not
            return False
        if self.token_maker_id:
            return user.id == self.token_maker_id
        return any(token.maker_id == user.id for token in tokens.of(self.asker))

    def can_be_withdrawn_by(self, user: User) -> bool:
        """Any other request is withdrawn by a newer change, or by cancelling its run."""
        return self.deletes and user.id == self.asker_id and self.verdict is Verdict.PENDING


class Subject(TypedDict):
    """The columns of a request that say what it is about."""

    team_id: int
    job_id: NotRequired[uuid.UUID]
    version: NotRequired[int]
    deletes: NotRequired[bool]
    run_id: NotRequired[int | None]
    secret_name: NotRequired[str]
    variable_name: NotRequired[str]
    apply_id: NotRequired[int]


@dataclass(frozen=True)
class Requirement:
    admin_only: bool
    why: str


def concerns(spec: JobSpec, now: datetime) -> list[str]:
    """Returns the risks in a job that its author must confirm and an admin must approve."""
    found = []
    if spec.schedule and (spec.schedule.shortest_gap(now) or 60) < 60:
        cost = plural(round(spec.schedule.runs_a_day(now)), "run")
        found.append(f"It fires more often than once a minute: {cost} a day.")
    if spec.lacks_time_limit:
        found.append("It has no time limit, so a run that hangs goes on for ever.")
    return found


def requirement(is_admin: bool, second_approval: bool, risks: list[str]) -> Requirement | None:
    if risks and not is_admin:
        return Requirement(True, " ".join(risks))
    if second_approval:
        return Requirement(False, "The team asks for a second person's approval of every change.")
    return None


def requirement_for_value(
    actor: User, team: Team, use: DependencyKind, name: str, now: datetime
) -> Requirement | None:
    """A secret or a global changes what a command does, so it needs approval as an edit does."""
    jobs = db.session.scalars(users_of(use, name, team.id).options(selectinload(Job.live))).all()
    risks = next(
        (found for job in jobs if job.live and (found := concerns(job.live.spec, now))), []
    )
    reasons = [f"A job that uses it needs an admin's approval. {risks[0]}"] if risks else []
    return requirement(actor.is_admin, team.second_approval, reasons) if jobs else None


def ask(
    actor: User,
    required: Requirement,
    now: datetime,
    sealed: bytes | None = None,
    **subject: Unpack[Subject],
) -> Approval:
    approval = Approval(
        admin_only=required.admin_only,
        why=required.why,
        sealed=sealed,
        asker_id=actor.id,
        asked_at=now,
        **token_columns(actor),
        **subject,
    )
    db.session.add(approval)
    db.session.flush()
    return approval


def ask_for_versions(
    actor: User,
    team_id: int,
    asked: Sequence[tuple[uuid.UUID, int, int, Requirement]],
    now: datetime,
    batch: int | None,
) -> None:
    """Each of `asked` is a job's id, the version's number, its author's id, and what it needs."""
    alike = {"team_id": team_id, "asked_at": now, "batch": batch}
    rows = [
        {"job_id": job_id, "version": version, "asker_id": author_id, **vars(required), **alike}
        | {"token_maker_id": actor.token_maker_id if author_id == actor.id else None}
        for job_id, version, author_id, required in asked
    ]
    insert_all(Approval, rows)


def supersede_versions(job_ids: Collection[uuid.UUID], now: datetime) -> None:
    """A request to delete a job is about the job as it was then, so it is withdrawn too."""
    _withdraw(
        sa.update(Approval).where(Approval.job_id.in_(job_ids), Approval.run_id.is_(None)), now
    )


def supersede_deletes(job_ids: Collection[uuid.UUID], now: datetime) -> None:
    _withdraw(sa.update(Approval).where(Approval.job_id.in_(job_ids), Approval.deletes), now)


def supersede(now: datetime, **subject: Unpack[Subject]) -> None:
    """Withdraws the pending requests about this subject, which a later change has outdated."""
    _withdraw(sa.update(Approval).filter_by(**subject), now)


def _withdraw(requests: sa.Update, now: datetime) -> None:
    pending = requests.filter_by(verdict=Verdict.PENDING)
    db.session.execute(pending.values(verdict=Verdict.SUPERSEDED, decided_at=now, sealed=None))


def latest_for(job: Job) -> Approval | None:
    """The request for the job's newest version, if that needed one."""
    newest = sa.select(sa.func.max(Version.number)).filter_by(job_id=job.id).scalar_subquery()
    return db.session.scalar(sa.select(Approval).filter_by(job_id=job.id, version=newest))


def waiting_delete(job: Job) -> Approval | None:
    asked = sa.select(Approval).filter_by(job_id=job.id, deletes=True, verdict=Verdict.PENDING)
    return db.session.scalar(asked)


def waiting_change(job: Job, number: int | None) -> Approval:
    """Returns the request for the job's new version or, if no version is named, for its delete."""
    approval = latest_for(job)
    has_version = approval is not None and approval.verdict is Verdict.PENDING
    if number is None and (delete := waiting_delete(job)):
        if has_version:
            raise Conflict(
                f"Both a version and a delete wait. Name the version, or decide request {delete.id}."
            )
        return delete
    if approval is None or not has_version:
        raise Conflict("No version of this job waits for approval.")
    if number not in (None, approval.version):
        raise Conflict(f"The version that waits is {approval.version}, not {number}.")
    return approval


def visible_to(user: User) -> sa.Select[Approval]:
    query = sa.select(Approval).options(
        joinedload(Approval.team), joinedload(Approval.job), joinedload(Approval.asker)
    )
    query = query.where(Approval.deletes | ~Approval.job.has(Job.state == JobState.DELETED))
    return query.where(Approval.team_id.in_(access.readable_team_ids(user)))
