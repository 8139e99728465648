"""The tables that say where definitions came from."""

import uuid
from datetime import datetime
from typing import Any

import sqlalchemy as sa
from sqlalchemy.orm import Mapped, mapped_column, relationship

from portal.accounts.models import Team, User
from portal.calendars.models import Calendar
from portal.db import Model
from portal.importers.drafts import Format
from portal.importers.planner.state import Kind
from portal.scheduler.jobs.approvals import Approval
from portal.scheduler.jobs.resources import Resource
from portal.scheduler.jobs.team_values import Global


class OriginRow(Model):
    """A stored `Origin`, which describes the columns that they share."""

    __tablename__ = "origins"
    __table_args__ = (sa.Index(None, "format", "team_id"),)

    team_id: Mapped[int] = mapped_column(sa.ForeignKey("teams.id"), primary_key=True)
    kind: Mapped[Kind] = mapped_column(primary_key=True)
    key: Mapped[str] = mapped_column(primary_key=True)
    format: Mapped[Format]
    source: Mapped[str]
    name: Mapped[str]
    definition: Mapped[dict[str, Any]]
    file: Mapped[str]
    stand_in: Mapped[bool]
    pruned: Mapped[bool]
    renamed_from: Mapped[str | None]
    pool: Mapped[str | None]
    is_pasted: Mapped[bool]
    is_update: Mapped[bool]
    owner: Mapped[str | None]
    alerts: Mapped[list[dict[str, Any]] | None] = mapped_column(sa.JSON)
    is_a_guess: Mapped[bool]
    approved: Mapped[dict[str, Any] | None]

    version: Mapped[int | None]  # the job's, when this was recorded
    commit: Mapped[str | None]
    set_at: Mapped[datetime]


_KINDS = {Calendar: Kind.CALENDAR, Global: Kind.GLOBAL, Resource: Kind.RESOURCE}


@sa.event.listens_for(Calendar, "after_delete")
@sa.event.listens_for(Global, "after_delete")
@sa.event.listens_for(Resource, "after_delete")
def _forget_origin(_: object, connection: sa.Connection, row: Calendar | Global | Resource) -> None:
    """Otherwise --prune would delete a namesake that someone later makes by hand.

    Only `session.delete` calls this, so these rows must not be deleted in bulk.
    """
    origin = sa.delete(OriginRow).filter_by(
        team_id=row.team_id, kind=_KINDS[type(row)], key=row.name
    )
    connection.execute(origin)


class ImportedJob(Model):
    """One of the jobs that an import had. A later import of the same job leaves this as it is."""

    __tablename__ = "imported_jobs"

    task_id: Mapped[int] = mapped_column(
        sa.ForeignKey("tasks.id", ondelete="CASCADE"), primary_key=True
    )
    job_id: Mapped[uuid.UUID] = mapped_column(sa.ForeignKey("jobs.id"), primary_key=True)


class Apply(Model):
    """One `rota apply`. If it needs approval, nothing of it takes effect until then."""

    __tablename__ = "applies"
    __table_args__ = (sa.Index(None, "team_id", "id"), {"sqlite_autoincrement": True})

    id: Mapped[int] = mapped_column(primary_key=True)
    team_id: Mapped[int] = mapped_column(sa.ForeignKey("teams.id"))
    author_id: Mapped[int] = mapped_column(sa.ForeignKey("users.id"))
    source: Mapped[str]
    commit: Mapped[str | None]
    created_at: Mapped[datetime]
    applied_at: Mapped[datetime | None]
    counts: Mapped[str]  # in words
    summary: Mapped[dict[str, Any]] = mapped_column(deferred=True)  # a `Summary` of its plan
    # Its `Definitions`, which are kept only while it waits.
    definitions: Mapped[dict[str, Any] | None] = mapped_column(deferred=True)

    team: Mapped[Team] = relationship()
    author: Mapped[User] = relationship()
    approval: Mapped[Approval | None] = relationship(
        primaryjoin=lambda: sa.orm.foreign(Approval.apply_id) == Apply.id, viewonly=True
    )

    @property
    def state(self) -> str:
        """One of applied, pending, rejected and superseded."""
        return self.approval.verdict if self.approval and not self.applied_at else "applied"
