"""The tables that hold jobs' definitions."""

import json
import uuid
from collections.abc import Collection
from datetime import datetime
from enum import StrEnum
from functools import cached_property
from typing import Any

import sqlalchemy as sa
from sqlalchemy.orm import Mapped, Relationship, mapped_column, relationship

from portal.accounts.models import Team, User
from portal.db import Model, db, on_sqlite, partial_index, table
from portal.scheduler.jobs.body import JobBody, read_stored, shared_spec
from portal.scheduler.jobs.spec import JobSpec


class Mode(StrEnum):
    """How an operator has told Rota to treat a job's runs, as in AutoSys."""

    HOLD = "hold"
    ICE = "ice"
    NO_EXEC = "no_exec"


class Incomplete(StrEnum):
    """What an imported job lacks, and a later file can supply."""

    BOX = "box"  # it stands in for a box that its members name
    CALENDAR = "calendar"  # so it has no live version


class JobState(StrEnum):
    ACTIVE = "active"
    PAUSED = "paused"
    DELETED = "deleted"
    # These two are shown, and never stored. An active job shows as pending while its newest version
    # waits for approval, and as rejected if its only version was rejected.
    PENDING_APPROVAL = "pending_approval"
    REJECTED = "rejected"


def stopped_as(state: JobState, mode: Mode | None) -> str | None:
    if state is not JobState.ACTIVE:
        return state.replace("_", " ")
    return mode and f"on {mode.replace('_', '-')}"


class Version(Model):
    """One saved edit of a job. It is never changed once it is written."""

    __tablename__ = "job_versions"

    job_id: Mapped[uuid.UUID] = mapped_column(sa.ForeignKey("jobs.id"), primary_key=True)
    number: Mapped[int] = mapped_column(primary_key=True)
    body: Mapped[dict[str, Any]]
    author_id: Mapped[int] = mapped_column(sa.ForeignKey("users.id"))
    created_at: Mapped[datetime]

    author: Mapped[User] = relationship()

    @cached_property
    def parsed_body(self) -> JobBody:
        return read_stored(self.body)

    @cached_property
    def spec(self) -> JobSpec:
        return self.parsed_body.spec()

    def use_shared_spec(self) -> None:
        """Takes `spec` from the process's cache, for a caller that reads a version often."""
        self.spec = shared_spec(json.dumps(self.body))


class Tag(Model):
    __tablename__ = "job_tags"

    job_id: Mapped[uuid.UUID] = mapped_column(sa.ForeignKey("jobs.id"), primary_key=True)
    tag: Mapped[str] = mapped_column(primary_key=True, index=True)


def _version_at(column: str) -> Relationship[Any]:
    join = f"and_(foreign(Job.id) == Version.job_id, foreign(Job.{column}) == Version.number)"
    return relationship(Version, primaryjoin=join, viewonly=True)


class Job(Model):
    """What people have said about a job. `runs/job_status.py` maps the rest of its row."""

    __tablename__ = "jobs"
    __table_args__ = (
        partial_index(
            "uq_jobs_name", "team_id", "name_key", where="state != 'deleted'", unique=True
        ),
        partial_index("ix_jobs_pause_end", "paused_until", where="paused_until IS NOT NULL"),
        partial_index("ix_jobs_box", "box_id", "id", where="box_id IS NOT NULL"),
        sa.Index(None, "pool", "team_id", "state"),
        sa.Index(None, "name_key", "id"),
        sa.Index(None, "created_at", "id"),
    )

    id: Mapped[uuid.UUID] = mapped_column(primary_key=True, default=uuid.uuid4)
    team_id: Mapped[int] = mapped_column(sa.ForeignKey("teams.id"))
    owner_id: Mapped[int] = mapped_column(sa.ForeignKey("users.id"))
    name: Mapped[str]
    name_key: Mapped[str]  # the name with its case folded
    state: Mapped[JobState] = mapped_column(default=JobState.ACTIVE)
    created_at: Mapped[datetime]

    version: Mapped[int]  # the one that people see and edit
    live_version: Mapped[int | None]  # the one that runs: the last that was approved

    # Whether it has no live version, and the one that people see was rejected.
    rejected: Mapped[bool] = mapped_column(default=False, server_default=sa.false())

    paused_by: Mapped[str | None]
    pause_reason: Mapped[str | None]
    paused_until: Mapped[datetime | None]
    mode: Mapped[Mode | None]

    # Copied from the live version, so that queries can filter by them.
    pool: Mapped[str | None]
    box_id: Mapped[uuid.UUID | None]
    is_box: Mapped[bool] = mapped_column(default=False)

    # Why an imported job may not run yet: it has no pool, or something that it needs is to come.
    unmapped: Mapped[str | None]
    incomplete: Mapped[Incomplete | None]
    # Until its first resume an imported job still runs in the old system, and has no deadline here.
    not_yet_resumed: Mapped[bool | None]

    team: Mapped[Team] = relationship()
    owner: Mapped[User] = relationship()
    tags: Mapped[list[Tag]] = relationship(cascade="all, delete-orphan", order_by=Tag.tag)
    current: Mapped[Version] = _version_at("version")
    live: Mapped[Version | None] = _version_at("live_version")

    @property
    def spec(self) -> JobSpec:
        """The spec of its live version or, until one is approved, of the one that people see."""
        return (self.live or self.current).spec

    @property
    def current_spec(self) -> JobSpec:
        return self.current.spec

    @property
    def is_live(self) -> bool:
        return self.live_version is not None

    @property
    def not_ready(self) -> str | None:
        """Why it can be neither resumed nor run, if that is so."""
        if self.incomplete is Incomplete.BOX:
            return "no file has defined this box yet. Import its definition, or edit it here."
        if self.incomplete is Incomplete.CALENDAR:
            return (
                f"a calendar that it names ({', '.join(self.current_spec.calendars)}) was missing. "
                "Import that calendar, or add it under Calendars and then save this job."
            )
        return self.unmapped

    @property
    def stopped_as(self) -> str | None:
        """Says how it has been stopped, if it has. Only its own team can then start it."""
        return stopped_as(self.state, self.mode)

    @property
    def full_name(self) -> str:
        return f"{self.team.name}/{self.name}"

    @property
    def shown_state(self) -> JobState:
        if self.state is not JobState.ACTIVE or self.version == self.live_version:
            return self.state
        return JobState.REJECTED if self.rejected else JobState.PENDING_APPROVAL


class DependencyKind(StrEnum):
    JOB = "job"  # a job that a condition tests
    OUTPUT = "output"  # a job whose output it reads
    RESOURCE = "resource"
    VARIABLE = "variable"  # a global that a condition tests
    ENVIRONMENT = "environment"  # a global that the payload is given
    SECRET = "secret"
    CALENDAR = "calendar"


class Dependency(Model):
    """Something that a job's live version names: another job, a global, a secret and so on."""

    __tablename__ = "job_needs"
    __table_args__ = (
        partial_index(
            "ix_needs_upstream", "upstream_id", "job_id", where="upstream_id IS NOT NULL"
        ),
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
    """A job's state and version from one moment on, so that "why didn't it run?" has an answer."""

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
    """Take this lock before changing a job or any of its runs. SQLite has one writer anyway."""
    if not on_sqlite():
        db.session.execute(_locking(ids))


class JobLock:
    """As `lock_jobs`, with a statement that is built once. `take` gives it its parameters."""

    def __init__(self, ids: sa.Select[uuid.UUID]) -> None:
        self._statement = _locking(ids)

    def take(self, **parameters: object) -> None:
        if not on_sqlite():
            db.session.connection().execute(self._statement, parameters)


def _locking(ids: Collection[uuid.UUID] | sa.Select[uuid.UUID]) -> sa.Select[uuid.UUID]:
    key = table(Job).c.id
    return sa.select(key).where(key.in_(ids)).order_by(key).with_for_update(key_share=True)


def tree_of(job_ids: Collection[uuid.UUID] | sa.BindParameter[Any]) -> sa.Select[uuid.UUID]:
    """Selects these jobs and all the jobs within them, at any depth."""
    tree = sa.select(Job.id).where(Job.id.in_(job_ids)).cte(recursive=True, nesting=True)
    return sa.select(tree.union(sa.select(Job.id).join(tree, Job.box_id == tree.c.id)).c.id)


def with_their_boxes(
    job_ids: Collection[uuid.UUID] | sa.BindParameter[Any],
) -> sa.Select[uuid.UUID]:
    """Selects these jobs and all the boxes that they are in, at any depth."""
    chain = sa.select(Job.id, Job.box_id).where(Job.id.in_(job_ids))
    found = chain.cte(recursive=True, nesting=True)
    above = sa.select(Job.id, Job.box_id).join(found, Job.id == found.c.box_id)
    return sa.select(found.union(above).c.id)


def boxes_around(job: Job) -> list[Job]:
    """Returns the job's box, the box that this is in, and so on outwards."""
    boxes = []
    while job.box_id:
        job = db.session.get_one(Job, job.box_id)
        boxes.append(job)
    return boxes


def why_closed_to_outsiders(job: Job) -> str | None:
    for each in (job, *boxes_around(job)):
        if how := each.stopped_as:
            return f"Its team has stopped {'this job' if each is job else 'its box'}: it is {how}."
    return None


def lock_job(job: Job) -> None:
    """Locks the job and reads it again, as it may have changed during the wait for the lock."""
    lock_jobs([job.id])
    db.session.flush()
    db.session.refresh(job)


def users_of(use: DependencyKind, name: str, team_id: int | None = None) -> sa.Select[Job]:
    """Selects the jobs that depend on this name, including deleted ones, which can come back."""
    found = (
        sa.select(Job)
        .join(Dependency, Dependency.job_id == Job.id)
        .where(Dependency.use == use, Dependency.name == name)
    )
    return found.where(Job.team_id == team_id) if team_id else found
