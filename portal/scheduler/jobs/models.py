import uuid
from collections.abc import Collection
from datetime import datetime
from enum import StrEnum
from functools import cached_property
from typing import Any

import sqlalchemy as sa
from pydantic import ValidationError
from sqlalchemy.orm import Mapped, mapped_column, relationship

from portal.accounts.models import Team, User
from portal.db import Model, db, on_sqlite, partial_index
from portal.scheduler.jobs.spec import JobSpec

UNREADABLE = "Rota cannot read this job. Save it again."


class Mode(StrEnum):
    """Set by an operator."""

    HOLD = "hold"
    ICE = "ice"
    NO_EXEC = "no_exec"


class JobState(StrEnum):
    ACTIVE = "active"
    PAUSED = "paused"
    DELETED = "deleted"
    # These two are never stored. An active job shows as the first while its newest version
    # waits, and as the second if that was rejected and it has no other.
    PENDING_APPROVAL = "pending_approval"
    REJECTED = "rejected"


class Version(Model):
    """Never changed once written."""

    __tablename__ = "job_versions"

    job_id: Mapped[uuid.UUID] = mapped_column(sa.ForeignKey("jobs.id"), primary_key=True)
    number: Mapped[int] = mapped_column(primary_key=True)
    body: Mapped[dict[str, Any]]
    author_id: Mapped[int] = mapped_column(sa.ForeignKey("users.id"))
    created_at: Mapped[datetime]

    author: Mapped[User] = relationship()

    @cached_property
    def spec(self) -> JobSpec:
        """A row that has gone bad reads as an empty job, so that pages open and it can be mended."""
        try:
            return JobSpec.stored(self.body)
        except ValidationError:
            return JobSpec.model_construct(name=UNREADABLE)


class Tag(Model):
    __tablename__ = "job_tags"

    job_id: Mapped[uuid.UUID] = mapped_column(sa.ForeignKey("jobs.id"), primary_key=True)
    tag: Mapped[str] = mapped_column(primary_key=True, index=True)


def _version_at(column: str) -> Any:
    join = f"and_(foreign(Job.id) == Version.job_id, foreign(Job.{column}) == Version.number)"
    return relationship(Version, primaryjoin=join, viewonly=True)


class Job(Model):
    __tablename__ = "jobs"
    __table_args__ = (
        partial_index(
            "uq_jobs_name", "team_id", "name_key", where="state != 'deleted'", unique=True
        ),
        partial_index("ix_jobs_cursor", "next_slot_at", where="next_slot_at IS NOT NULL"),
        partial_index("ix_jobs_pause_end", "paused_until", where="paused_until IS NOT NULL"),
        partial_index("ix_jobs_failing", "failed_run_id", where="failed_run_id IS NOT NULL"),
        partial_index("ix_jobs_box", "box_id", where="box_id IS NOT NULL"),
        sa.Index(None, "pool", "team_id", "state"),
        sa.Index(None, "name_key", "id"),
        sa.Index(None, "created_at", "id"),
    )

    id: Mapped[uuid.UUID] = mapped_column(primary_key=True, default=uuid.uuid4)
    team_id: Mapped[int] = mapped_column(sa.ForeignKey("teams.id"))
    owner_id: Mapped[int] = mapped_column(sa.ForeignKey("users.id"))
    name: Mapped[str]
    name_key: Mapped[str]
    state: Mapped[JobState] = mapped_column(default=JobState.ACTIVE)
    created_at: Mapped[datetime]

    version: Mapped[int]  # the one that people see and edit
    live_version: Mapped[int | None]  # the one that runs: the last that was approved

    # Whether it has no live version, and the one that people see was rejected.
    rejected: Mapped[bool] = mapped_column(default=False, server_default=sa.false())

    paused_by: Mapped[str | None]
    pause_reason: Mapped[str | None]
    paused_until: Mapped[datetime | None]

    anchor_at: Mapped[datetime]  # what a fixed rate or delay counts from
    next_slot_at: Mapped[datetime | None]  # the cursor: the first slot that has no run yet
    chained: Mapped[bool] = mapped_column(default=False)  # each run's end sets the next slot
    busy_until: Mapped[datetime | None]  # see runs/overlap.py
    # Until a success makes up for them: the newest run that failed, and when the newest run
    # that failed or was missed was due. See runs/job_status.py.
    failed_run_id: Mapped[int | None]
    failed_due_at: Mapped[datetime | None]

    succeeded_at: Mapped[datetime | None]

    # Of the live version, to be searched by.
    pool: Mapped[str | None]
    box_id: Mapped[uuid.UUID | None]
    is_box: Mapped[bool] = mapped_column(default=False)

    # What conditions see: the last result that counts, and how many there have been.
    mode: Mapped[Mode | None]
    result: Mapped[str | None]
    result_code: Mapped[int | None]
    result_at: Mapped[datetime | None]
    results: Mapped[int] = mapped_column(default=0)

    source: Mapped[str | None]  # the file that it was imported from
    imported_as: Mapped[str | None]  # a digest of what that file last said of it
    batch: Mapped[int | None] = mapped_column(index=True)  # the last import that had it
    unmapped: Mapped[str | None]  # why an imported job may not be resumed yet

    team: Mapped[Team] = relationship()
    owner: Mapped[User] = relationship()
    tags: Mapped[list[Tag]] = relationship(cascade="all, delete-orphan", order_by=Tag.tag)
    current: Mapped[Version] = _version_at("version")
    live: Mapped[Version | None] = _version_at("live_version")

    @property
    def full_name(self) -> str:
        return f"{self.team.name}/{self.name}"

    @property
    def shown_state(self) -> JobState:
        if self.state is not JobState.ACTIVE or self.version == self.live_version:
            return self.state
        return JobState.REJECTED if self.rejected else JobState.PENDING_APPROVAL

    def next_runs(self, now: datetime, count: int) -> list[datetime]:
        schedule = self.live and self.live.spec.schedule
        start = self.paused_until if self.state is JobState.PAUSED else now
        if not schedule or not start or self.state is JobState.DELETED or self.box_id:
            return []
        return schedule.upcoming(self.anchor_at, max(start, now), count)


class DependencyKind(StrEnum):
    JOB = "job"
    VARIABLE = "variable"
    ENVIRONMENT = "environment"
    SECRET = "secret"
    CALENDAR = "calendar"


class Dependency(Model):
    """Something that a job's live version names: another job, or a thing that has a name."""

    __tablename__ = "job_needs"
    __table_args__ = (
        partial_index("ix_needs_upstream", "upstream_id", where="upstream_id IS NOT NULL"),
        sa.Index(None, "use", "name"),
    )

    job_id: Mapped[uuid.UUID] = mapped_column(sa.ForeignKey("jobs.id"), primary_key=True)
    use: Mapped[DependencyKind] = mapped_column(primary_key=True)
    name: Mapped[str] = mapped_column(primary_key=True)
    upstream_id: Mapped[uuid.UUID | None]
    # False where a condition asks only that the other job is not running.
    follows: Mapped[bool] = mapped_column(default=True)
    # How many results or values it had had when this job last ran.
    seen: Mapped[int] = mapped_column(default=0)


class Period(Model):
    """How a job stood from one moment on, so that "why didn't it run?" has an answer."""

    __tablename__ = "job_periods"
    __table_args__ = (sa.Index(None, "job_id", "since"),)

    id: Mapped[int] = mapped_column(primary_key=True)
    job_id: Mapped[uuid.UUID] = mapped_column(sa.ForeignKey("jobs.id"))
    since: Mapped[datetime]
    state: Mapped[JobState]
    version: Mapped[int | None]
    anchor_at: Mapped[datetime]
    note: Mapped[str]


def lock_jobs(ids: Collection[uuid.UUID] | sa.Select[uuid.UUID]) -> None:
    """Whoever changes a job or any of its runs holds this first, which rules out their races."""
    if not on_sqlite():
        query = sa.select(Job.id).where(Job.id.in_(ids)).order_by(Job.id)
        db.session.execute(query.with_for_update(key_share=True))


def lock_job(job: Job) -> None:
    """And read it afresh, as it may have changed while the lock was waited for."""
    lock_jobs([job.id])
    db.session.flush()
    db.session.refresh(job)


def users_of(use: DependencyKind, name: str, team_id: int | None = None) -> sa.Select[Job]:
    """Deleted jobs too, as they can come back."""
    found = (
        sa.select(Job)
        .join(Dependency, Dependency.job_id == Job.id)
        .where(Dependency.use == use, Dependency.name == name)
    )
    return found.where(Job.team_id == team_id) if team_id else found
